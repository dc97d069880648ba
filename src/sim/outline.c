#include "sim/outline.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "sim/type_bodies.h"

/* These numbers, and the order of each kind's facts, are stored. */
typedef enum part_kind {
    PART_GAME,
    PART_STRUCT,
    PART_FIELD,
    PART_HITBOX,
    PART_ASSET,
    PART_KINDS
} part_kind;

enum { FACTS_MAX = 14, NAME_SIZE = FIELD_NAME_MAX + 1 };

static const char *const fact_names[PART_KINDS][FACTS_MAX] = {
    [PART_GAME] = {"max_players", "max_spectators", "rollback", "input_delay_ticks", "input_hz",
                   "roster_step", "roster_audience", "spectator_message", "message"},
    [PART_STRUCT] = {"capacity", "max_visible", "max_speed", "move", "shared", "solids"},
    [PART_FIELD] = {"kind", "size", "audience", "blend", "role", "step", "owner_step", "bits",
                    "predicted", "once", "min", "max", "sticky", "length"},
    [PART_HITBOX] = {"min.x", "min.y", "min.z", "max.x", "max.y", "max.z", "tag", "radius", "when"},
    [PART_ASSET] = {"tr_asset_kind"},
};

/* Only the facts that are not zero are written. With no data, `out` just counts. */
static void write_part(writer *out, part_kind kind, const char *name,
                       const double facts[FACTS_MAX]) {
    uint32_t given = 0;
    for (uint32_t i = 0; i < FACTS_MAX; i++) {
        given |= (uint32_t)(facts[i] != 0) << i;
    }
    if (!out->data) {
        out->size += 1 + 1 + strlen(name) + 2 + (size_t)__builtin_popcount(given) * sizeof(double);
        return;
    }
    write_uint(out, kind, 1);
    write_sized(out, name, strlen(name));
    write_varint(out, given);
    for (; given; given &= given - 1) {
        write_bytes(out, &facts[__builtin_ctz(given)], sizeof(double));
    }
}

/* Of a list's length among the fields that are sent, from 1. It is 0 for any other field. */
static uint32_t length_place(const record *of, const tr_field *field) {
    uint32_t place = 0;
    for (const tr_field *f = of->fields; field->length && f < of->fields + of->field_count; f++) {
        place += f->audience != TR_SERVER ? 1 : 0;
        if (strcmp(f->name, field->length) == 0) {
            break;
        }
    }
    return place;
}

static void write_struct(writer *out, const record *of, const double facts[FACTS_MAX]) {
    write_part(out, PART_STRUCT, of->name, facts);
    for (const tr_field *f = of->fields; f < of->fields + of->field_count; f++) {
        if (f->audience != TR_SERVER) {
            write_part(out, PART_FIELD, f->name,
                       (double[FACTS_MAX]){f->kind, f->size, f->audience, f->blend, f->role,
                                           f->step, f->owner_step, f->bits, f->predicted, f->once,
                                           f->min, f->max, f->sticky, length_place(of, f)});
        }
    }
}

static void write_type(writer *out, const entity_type *type) {
    const tr_type *def = &type->def;
    write_struct(out, &type->record,
                 (double[FACTS_MAX]){def->capacity, def->max_visible, def->max_speed,
                                     def->move != NULL, def->shared, type_solids_hash(type)});
    for (uint32_t i = 0; i < def->hitbox_count; i++) {
        const tr_hitbox *box = &type->hitboxes[i];
        char name[NAME_SIZE];
        snprintf(name, sizeof name, "hitboxes[%u]", i);
        write_part(out, PART_HITBOX, name,
                   (double[FACTS_MAX]){box->min.x, box->min.y, box->min.z, box->max.x, box->max.y,
                                       box->max.z, box->tag, box->radius, box->when != NULL});
    }
}

static void write_parcel(writer *out, const record *of) {
    if (of->name[0]) {
        write_struct(out, of, (double[FACTS_MAX]){0});
    }
}

void outline_write(const schema *s, writer *out) {
    const tr_game *game = &s->game;
    bool map = game->roster_step > 0, talk = game->message_count && game->spectator_message;
    write_part(out, PART_GAME, "TR_GAME",
               (double[FACTS_MAX]){game->max_players, game->max_spectators, game->rollback,
                                   game->input_delay_ticks, game->input_hz, game->roster_step,
                                   map ? game->roster_audience : 0, talk, talk && game->message});
    write_parcel(out, &s->input);
    write_parcel(out, &s->settings);
    for (uint32_t type = 0; type < s->roster_type; type++) {
        write_type(out, &s->types[type]);
    }
    for (uint32_t i = 0; i < game->event_count; i++) {
        write_parcel(out, &s->events[i].record);
    }
    for (uint32_t i = 0; i < game->message_count; i++) {
        write_parcel(out, &s->messages[i]);
    }
    for (uint32_t i = 0; i < game->asset_count; i++) {
        const tr_asset_type *def = &s->assets[i].def;
        write_part(out, PART_ASSET, def->name, (double[FACTS_MAX]){def->kind});
        write_parcel(out, &s->assets[i].row);
    }
}

size_t outline_size_max(const schema *s) {
    writer counted = {0};
    outline_write(s, &counted);
    return counted.size;
}

/* A place in an outline, and the part that was last read there. */
typedef struct cursor {
    reader in;
    char owner[NAME_SIZE];    /* the struct that is being read */
    char path[2 * NAME_SIZE]; /* "runner.position"; empty beyond the last part */
    part_kind kind;
    double facts[FACTS_MAX];
} cursor;

static void next_part(cursor *at) {
    char name[NAME_SIZE];
    uint64_t kind = read_uint(&at->in, 1);
    text_copy(name, sizeof name, read_sized(&at->in));
    uint64_t given = read_varint(&at->in);
    for (uint32_t i = 0; i < FACTS_MAX; i++) {
        at->facts[i] = 0;
        if (given >> i & 1) {
            read_bytes(&at->in, &at->facts[i], sizeof(double));
        }
    }
    reader_require(&at->in, kind < PART_KINDS && given >> FACTS_MAX == 0);
    if (at->in.failed) {
        at->path[0] = '\0';
        return;
    }
    at->kind = (part_kind)kind;
    if (kind == PART_ASSET) {
        snprintf(at->path, sizeof at->path, "the asset %s", name);
    } else if (kind <= PART_STRUCT) {
        memcpy(at->owner, name, sizeof name);
        memcpy(at->path, name, sizeof name);
    } else {
        snprintf(at->path, sizeof at->path, "%s.%s", at->owner, name);
    }
}

/* Whether the other's part comes later in this outline. A field is looked for in its own struct. */
static bool comes_later(cursor at, const cursor *other) {
    bool member = other->kind == PART_FIELD || other->kind == PART_HITBOX;
    for (; at.path[0] && other->path[0] && !(member && at.kind <= PART_STRUCT); next_part(&at)) {
        if (strcmp(at.path, other->path) == 0) {
            return true;
        }
    }
    return false;
}

static void name_other_part(const cursor *old, const cursor *new, char *text) {
    bool removed = old->path[0] && !comes_later(*new, old);
    bool added = new->path[0] && !comes_later(*old, new);
    if (removed && added) {
        fail(text, "%s stands where %s did", new->path, old->path);
    } else if (removed) {
        fail(text, "%s is no longer sent", old->path);
    } else {
        fail(text, "%s %s", new->path, added ? "is new" : "has moved in its table");
    }
}

/* A field's enums go by their names. */
static const char *spell(const char *fact, double value, char number[NAME_SIZE]) {
    static const struct {
        const char *fact, *words[TR_KIND_TEXT + 1];
    } enums[] = {
        {"kind",
         {"", "bool", "int8_t", "uint8_t", "int16_t", "uint16_t", "int32_t", "uint32_t", "int64_t",
          "uint64_t", "float", "tr_vec3", "tr_quat", "text"}},
        {"audience", {"TR_ALL", "TR_TEAM", "TR_OWNER"}},
        {"blend", {"TR_SNAP", "TR_LERP", "TR_ANGLE"}},
        {"role", {"none", "TR_POSITION", "TR_ORIENTATION", "TR_PARENT", "TR_OFFSET"}},
        {"length", {"none"}},
    };
    for (size_t i = 0; i < TR_COUNT(enums) && value >= 0 && value <= TR_KIND_TEXT; i++) {
        if (strcmp(enums[i].fact, fact) == 0 && enums[i].words[(size_t)value]) {
            return enums[i].words[(size_t)value];
        }
    }
    snprintf(number, NAME_SIZE, "%s%.7g", strcmp(fact, "length") == 0 ? "sent field " : "", value);
    return number;
}

static bool name_other_fact(const cursor *old, const cursor *new, char *text) {
    for (uint32_t i = 0; i < FACTS_MAX && fact_names[new->kind][i]; i++) {
        if (old->facts[i] != new->facts[i]) {
            const char *fact = fact_names[new->kind][i];
            char was[NAME_SIZE], now[NAME_SIZE];
            return !fail(text, "%s.%s has changed from %s to %s", new->path, fact,
                         spell(fact, old->facts[i], was), spell(fact, new->facts[i], now));
        }
    }
    return false;
}

bool outline_difference(const schema *s, bytes stored, char text[TR_ERROR_SIZE]) {
    size_t size = outline_size_max(s);
    writer today = {malloc(size), size};
    bool differs = false, more = today.data && stored.size > 0;
    if (more) {
        outline_write(s, &today);
    }
    cursor old = {reader_of(stored)}, new = {reader_of((bytes){today.data, today.size})};
    while (more && !differs) {
        next_part(&old);
        next_part(&new);
        more = new.path[0] != '\0';
        if (strcmp(old.path, new.path) != 0) {
            name_other_part(&old, &new, text);
            differs = true;
        } else {
            differs = more && name_other_fact(&old, &new, text);
        }
    }
    free(today.data);
    return differs;
}
