#include "sim/match.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "sim/finite.h"
#include "sim/level.h"

static tr_level *build_level(const schema *s, const match_identity *identity, bytes asset_ids,
                             char *error) {
    asset_set assets;
    if (!assets_find(s, asset_ids, &assets, error)) {
        return NULL;
    }
    tr_level *built = level_build(&s->game, &assets, identity->settings, identity->seed, error);
    return built && s->levels ? s->levels->share(s->levels->context, built) : built;
}

static void release_level(const schema *s, tr_level *level) {
    if (s->levels) {
        s->levels->release(s->levels->context, level);
    } else {
        level_destroy(level);
    }
}

match *match_allocate(const schema *s, uint64_t rules, const match_identity *identity,
                      bytes asset_ids, tr_level *found, char error[TR_ERROR_SIZE]) {
    tr_level *level = found ? found : build_level(s, identity, asset_ids, error);
    if (!level) {
        return NULL;
    }
    match *made = calloc(1, sizeof *made);
    if (!made) {
        fail(error, "out of memory");
        release_level(s, level);
        return NULL;
    }
    *made = (match){
        .schema = s,
        .identity = *identity,
        .rules = rules,
        .revision = KEYFRAME_REVISION,
        .level = level,
    };
    text_clean(made->identity.name, TR_NAME_SIZE);
    made->world = world_create(s, made->level, made->identity.settings, 0);
    made->history = history_create(s);
    made->sightings = malloc(s->tracks * sizeof(sighting));
    made->views = malloc(s->game.max_players * sizeof(bytes));
    if (!made->world || !made->history || !made->sightings || !made->views) {
        fail(error, "out of memory");
        match_destroy(made);
        return NULL;
    }
    return made;
}

/* The warning goes first, where the log's rate is least likely to drop it. */
static void keep_start_line(void *context, const char *line) {
    static const char warning[] = "start logged too much, so only its first lines follow\n";
    match *made = context;
    char *kept = made->start_log;
    size_t used = strlen(kept), warning_size = sizeof warning - 1;
    if (warning_size + used + strlen(line) + 1 < START_LOG_SIZE) {
        snprintf(kept + used, START_LOG_SIZE - used, "%s\n", line);
        return;
    }
    memmove(kept + warning_size, kept, used + 1);
    memcpy(kept, warning, warning_size);
    made->world->observer.log = NULL;
}

match *match_create(const schema *s, uint64_t rules, const match_identity *identity,
                    uint64_t first_tick, char error[TR_ERROR_SIZE]) {
    match *made = match_allocate(s, rules, identity, (bytes){0}, NULL, error);
    if (made) {
        made->world->header->tick = first_tick;
        made->world->header->rng.state = identity->seed;
        made->history->newest = first_tick / s->snapshot_ticks;
        world_occupy(made->world, s->room_type, 0, TR_NOBODY);
        if (s->game.start) {
            made->world->observer = (world_observer){.context = made, .log = keep_start_line};
            s->game.start(made->world);
            edits_end(made->world);
            made->world->observer = (world_observer){0};
        }
    }
    return made;
}

void match_destroy(match *m) {
    if (m) {
        free(m->sightings);
        free(m->views);
        history_destroy(m->history);
        world_destroy(m->world);
        release_level(m->schema, m->level);
        free(m);
    }
}

bool entry_read(reader *log, entry *next) {
    next->kind = (entry_kind)read_uint(log, 1);
    next->body = read_span(log, read_uint(log, ENTRY_HEADER_SIZE - 1));
    return !log->failed;
}

void entry_write_join(writer *out, const arrival *joining) {
    size_t data_size = joining->data.size;
    while (data_size > 0 && joining->data.data[data_size - 1] == 0) {
        data_size--;
    }
    write_varint(out, (uint64_t)joining->player);
    write_uint(out, joining->id, 8);
    write_uint(out, joining->team, 1);
    write_uint(out, joining->bot, 1);
    write_sized(out, joining->name.data, joining->name.size);
    write_sized(out, joining->data.data, data_size);
    write_sized(out, joining->profile.data, joining->profile.size);
}

static bool apply_join(match *m, tr_player player, reader *in, const char **refusal) {
    arrival joining = {.player = player, .id = read_uint(in, 8)};
    joining.team = (uint8_t)read_uint(in, 1);
    joining.bot = read_uint(in, 1);
    joining.name = read_sized(in);
    joining.data = read_sized(in);
    joining.profile = read_sized(in);
    if (!in->failed) {
        *refusal = world_join(m->world, &joining);
    }
    return !in->failed;
}

void entry_write_leave(writer *out, tr_player player, tr_reason reason, const char *explanation) {
    write_varint(out, (uint64_t)player);
    write_uint(out, reason, 1);
    write_sized(out, explanation, explanation ? strnlen(explanation, KICK_REASON_SIZE) : 0);
}

static bool apply_leave(match *m, tr_player player, reader *in) {
    tr_reason reason = (tr_reason)read_uint(in, 1);
    char explanation[KICK_REASON_SIZE];
    text_copy(explanation, sizeof explanation, read_sized(in));
    if (!in->failed) {
        world_leave(m->world, player, reason, explanation);
    }
    return !in->failed;
}

void entry_write_message(writer *out, const schema *s, tr_player player, uint32_t message,
                         const uint32_t *lanes) {
    write_varint(out, (uint64_t)player);
    write_uint(out, message, 1);
    for (uint32_t i = 0; i < s->messages[message].lane_count; i++) {
        write_varint(out, zigzag(lanes[i]));
    }
}

static bool apply_message(match *m, tr_player player, reader *in) {
    uint32_t message = (uint32_t)read_uint(in, 1), lanes[LANES_MAX];
    if (message >= m->schema->game.message_count) {
        return false;
    }
    for (uint32_t i = 0; i < m->schema->messages[message].lane_count; i++) {
        lanes[i] = unzigzag((uint32_t)read_varint(in));
    }
    if (!in->failed) {
        world_message(m->world, player, message, lanes);
    }
    return !in->failed;
}

bool match_command(match *m, entry command, const char **refusal) {
    reader in = reader_of(command.body);
    *refusal = NULL;
    m->world->posts_left = posts_at_once(m->schema);
    if (command.kind == ENTRY_BACKEND) {
        return entry_apply_backend(m->world, command.body, refusal);
    }
    if (command.kind == ENTRY_DRAIN) {
        world_drain(m->world);
        return true;
    }
    if (command.kind == ENTRY_OUTBOX) {
        m->world->header->outbox_full = read_uint(&in, 1) != 0;
        return !in.failed;
    }
    uint64_t player = read_varint(&in);
    if (player >= m->schema->members) {
        return false;
    }
    switch (command.kind) {
    case ENTRY_JOIN:
        return apply_join(m, (tr_player)player, &in, refusal);
    case ENTRY_LEAVE:
        return apply_leave(m, (tr_player)player, &in);
    case ENTRY_MESSAGE:
        return apply_message(m, (tr_player)player, &in);
    default:
        return false;
    }
}

void entry_write_view(writer *out, tr_player player, const shot_view *view) {
    write_varint(out, (uint64_t)player);
    write_uint(out, view->kind, 1);
    write_varint(out, view->claimed);
    write_varint(out, view->accepted);
}

/* A sighting is two bytes of index, one for its type and `loose`, and one for both its frames. */
enum { SIGHTING_TYPE_SHIFT = 16, SIGHTING_LOOSE = 1 << 23, SIGHTING_FRAMES_SHIFT = 24 };

static_assert((VIEW_AHEAD + 1) * VIEW_BEHIND <= UINT8_MAX + 1, "both frames fit in a byte");

void entry_write_sighting(writer *out, uint32_t type, uint32_t index, uint32_t behind,
                          uint32_t ahead, bool loose) {
    uint32_t frames = ahead * VIEW_BEHIND + behind;
    uint32_t word = index | type << SIGHTING_TYPE_SHIFT | frames << SIGHTING_FRAMES_SHIFT;
    write_uint(out, loose ? word | SIGHTING_LOOSE : word, SIGHTING_SIZE);
}

/* Turns the logged frame numbers into samples from history. */
static uint32_t read_sightings(match *m, reader *in, uint64_t time) {
    const schema *s = m->schema;
    uint64_t frame = (time >> SUBTICK_BITS) / s->snapshot_ticks, newest = m->history->newest;
    uint32_t count = 0;
    while (reader_left(in) >= SIGHTING_SIZE && count < s->tracks) {
        uint32_t word = (uint32_t)read_uint(in, SIGHTING_SIZE);
        uint32_t index = (uint16_t)word, type = (word % SIGHTING_LOOSE) >> SIGHTING_TYPE_SHIFT;
        uint32_t frames = word >> SIGHTING_FRAMES_SHIFT, ahead = frames / VIEW_BEHIND;
        uint64_t from = frame - frames % VIEW_BEHIND, to = frame + ahead;
        if (type >= s->room_type || !s->types[type].def.hitbox_count ||
            index >= s->types[type].def.capacity || newest - from >= history_window(s) ||
            (ahead && to > newest)) {
            continue;
        }
        const uint32_t *before = history_sample(m->history, from, type, index);
        const uint32_t *after = ahead ? history_sample(m->history, to, type, index) : NULL;
        if (before[SAMPLE_HANDLE]) {
            m->sightings[count] = sighting_between(s, time, from, before, to, after);
            m->sightings[count++].loose = word & SIGHTING_LOOSE;
        }
    }
    return count;
}

typedef struct stepping {
    match *match;
    bytes (*views)(void *context, tr_player player);
    void *context;
} stepping;

static shot_view view_from_entry(void *context, tr_player player, bool again) {
    stepping *step = context;
    if (!again) {
        step->match->views[player] = step->views(step->context, player);
    }
    reader in = reader_of(step->match->views[player]);
    bool theirs = read_varint(&in) == (uint64_t)player;
    uint64_t kind = read_uint(&in, 1);
    shot_view view = {.claimed = read_varint(&in), .sightings = step->match->sightings};
    view.accepted = read_varint(&in);
    view.kind = in.failed || !theirs || kind > VIEW_LOST ? VIEW_LOST : (view_kind)kind;
    view.count = view.kind == VIEW_REWOUND ? read_sightings(step->match, &in, view.accepted) : 0;
    return view;
}

bool match_step(match *m, bytes inputs, bytes (*views)(void *context, tr_player player),
                void *context) {
    if (!inputs_read(inputs, m->world)) {
        return false;
    }
    stepping step = {m, views, context};
    world_tick(m->world, m->schema->game.rollback ? NULL : view_from_entry, &step);
    if (m->world->header->tick % m->schema->snapshot_ticks == 0) {
        history_record(m->history, m->world);
    }
    return true;
}

/* Consumes the next entry only if it is of that kind. */
static bytes take_entry(reader *log, entry_kind kind) {
    reader ahead = *log;
    entry next;
    if (!entry_read(&ahead, &next) || next.kind != kind) {
        return (bytes){NULL, 0};
    }
    *log = ahead;
    return next.body;
}

static bytes logged_view(void *log, tr_player player) {
    (void)player;
    return take_entry(log, ENTRY_VIEW);
}

static apply_result apply_next(match *m, reader *log) {
    entry next;
    const char *refusal;
    if (reader_left(log) == 0) {
        return APPLY_END;
    }
    if (!entry_read(log, &next)) {
        return APPLY_CORRUPT;
    }
    if (next.kind != ENTRY_STEP) {
        return match_command(m, next, &refusal) ? APPLIED_COMMAND : APPLY_CORRUPT;
    }
    if (!match_step(m, next.body, logged_view, log)) {
        return APPLY_CORRUPT;
    }
    /* Views are left over only when the run has diverged, which the hash will show. */
    while (take_entry(log, ENTRY_VIEW).data) {
    }
    reader hash = reader_of(take_entry(log, ENTRY_HASH));
    return !hash.data || read_uint(&hash, 8) == world_hash(m->world) ? APPLIED_TICK
                                                                     : APPLIED_DIVERGED;
}

apply_result match_apply(match *m, reader *log) {
    m->world->lenient = m->revision == 0;
    apply_result result = apply_next(m, log);
    m->world->lenient = false;
    return result;
}
