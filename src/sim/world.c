#include "sim/world.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/minmax.h"
#include "base/text.h"
#include "sim/attachment.h"
#include "sim/field.h"
#include "sim/finite.h"
#include "sim/grid.h"
#include "sim/hitbox.h"
#include "sim/level_shapes.h"
#include "sim/rounding.h"
#include "sim/solids.h"

enum { BLOCK_ALIGNMENT = 16 };

static uint32_t slots_of(const entity_type *type, uint32_t spare) {
    return type->def.capacity + (type->record.predicted ? spare : 0);
}

static size_t inputs_size(const schema *s) {
    return align_up(sizeof(uint32_t) * s->game.max_players * s->input.lane_count, 8);
}

static size_t table_size(const entity_type *type, uint32_t spare) {
    return align_up(slots_of(type, spare) * (sizeof(slot) + type->record.size), 8);
}

size_t world_size(const schema *s, uint32_t spare) {
    size_t size = sizeof(world_header) + inputs_size(s);
    for (uint32_t type = 0; type < s->type_count; type++) {
        size += table_size(&s->types[type], spare);
    }
    return size;
}

static bool copy_level(tr_world *world) {
    tr_level *own = world->own_level = malloc(sizeof *own);
    if (!own) {
        return false;
    }
    *own = *world->level;
    own->world = world;
    own->solids = NULL;
    own->rounding = world->schema->coarse ? rounding_create(world->schema) : NULL;
    world->level = own;
    return own->rounding || !world->schema->coarse;
}

tr_world *world_create(const schema *s, const tr_level *level, const void *settings,
                       uint32_t spare) {
    size_t size = world_size(s, spare), block_offset = align_up(sizeof(tr_world), BLOCK_ALIGNMENT);
    tr_world *world = calloc(1, block_offset + size);
    if (!world) {
        return NULL;
    }
    *world = (tr_world){.schema = s, .level = level, .settings = settings, .size = size};
    world->block = (uint8_t *)world + block_offset;
    world->header = (world_header *)world->block;
    world->inputs = (uint32_t *)(world->header + 1);
    world->shots = malloc(sizeof(judged_shot) *
                          (PLAYER_RESULTS_MAX * s->game.max_players + UNSEEN_RESULTS_MAX));
    world->kick_reasons = calloc(s->members, KICK_REASON_SIZE);
    bool ok = world->shots && world->kick_reasons;
    uint8_t *at = (uint8_t *)world->inputs + inputs_size(s);
    for (uint32_t type = 0; type < s->type_count; type++) {
        const entity_type *of = &s->types[type];
        uint32_t count = slots_of(of, spare);
        world->tables[type] = (table){(slot *)at, at + count * sizeof(slot), count, NULL};
        at += table_size(of, spare);
        if (of->position && count >= GRID_CAPACITY_MIN) {
            world->tables[type].grid = grid_create(of, count);
            ok = ok && world->tables[type].grid;
        }
    }
    assert(at == world->block + size);
    if (!ok || !copy_level(world) || (s->solid_entities && !solids_create(world)) ||
        !edits_create(world)) {
        world_destroy(world);
        return NULL;
    }
    return world;
}

void world_destroy(tr_world *world) {
    if (!world) {
        return;
    }
    for (uint32_t type = 0; type < TYPES_MAX; type++) {
        free(world->tables[type].grid);
    }
    edits_destroy(world);
    solids_destroy(world);
    free(world->own_level ? world->own_level->rounding : NULL);
    free(world->own_level);
    free(world->shots);
    free(world->kick_reasons);
    free(world);
}

void world_touch(tr_world *world) {
    for (uint32_t type = 0; type < world->schema->room_type; type++) {
        if (world->tables[type].grid) {
            world->tables[type].grid->stale = true;
        }
    }
}

void world_copy(tr_world *to, const tr_world *from) {
    assert(to->size == from->size);
    memcpy(to->block, from->block, to->size);
    world_touch(to);
}

void world_blend(tr_world *shown, const tr_world *now, const tr_world *before, float weight) {
    world_copy(shown, now);
    for (uint32_t type = 0; type < shown->schema->room_type; type++) {
        for (uint32_t i = 0; i < shown->tables[type].count; i++) {
            const slot *held = &shown->tables[type].slots[i];
            const slot *was = world_slot(before, held->handle);
            if (was && held->tag & SLOT_LIVE && !teleported_between(held->tag, was->tag)) {
                state_blend(&shown->schema->types[type].record, world_state(shown, type, i),
                            world_state(before, type, i), 1 - weight);
            }
        }
    }
    attachments_place(shown);
}

uint64_t world_hash(const tr_world *world) {
    return hash_bytes(world->block, world->size, 0);
}

void world_repair(tr_world *world) {
    const schema *s = world->schema;
    for (uint32_t type = 0; type < s->type_count; type++) {
        for (uint32_t i = 0; i < world->tables[type].count; i++) {
            slot *held = &world->tables[type].slots[i];
            if (held->handle || held->tag) {
                held->handle = entity_handle(max_u32(entity_generation(held->handle), 1), type, i);
            }
            if (slot_owner(held) >= (tr_player)s->members) {
                held->tag &= SLOT_LIVE;
            }
            state_repair(&s->types[type].record, world_state(world, type, i));
        }
    }
    for (tr_player player = TR_NOBODY; (player = tr_player_next(world, player)) != TR_NOBODY;) {
        tr_player_info *info = &world_member(world, player)->info;
        info->spectator = player >= (tr_player)s->game.max_players;
        if (!info->spectator && !tr_get(world, info->entity, 0)) {
            world_vacate(world, world->tables[s->roster_type].slots[player].handle);
        }
    }
    world_touch(world);
}

static bool field_difference(const record *of, uint32_t index, const uint8_t *a, const uint8_t *b,
                             char *text) {
    for (const tr_field *field = of->fields; field < of->fields + of->field_count; field++) {
        uint32_t size = field_scalar_size(field);
        for (uint32_t i = 0; i < field_scalars(field); i++) {
            if (memcmp(a + field->offset + i * size, b + field->offset + i * size, size) == 0) {
                continue;
            }
            char part[16] = "";
            if (field->size > kind_size(field->kind)) {
                snprintf(part, sizeof part, "[%u]", i / field_width(field));
            }
            if (field_width(field) > 1) {
                snprintf(part + strlen(part), 3, ".%c", "xyzw"[i % field_width(field)]);
            }
            return !fail(text, "%s[%u].%s%s: %.9g against %.9g", of->name, index, field->name, part,
                         field_get(field, a, i), field_get(field, b, i));
        }
    }
    return false;
}

bool world_difference(const tr_world *a, const tr_world *b, char text[TR_ERROR_SIZE]) {
    for (uint32_t type = 0; type < a->schema->type_count; type++) {
        const record *of = &a->schema->types[type].record;
        for (uint32_t i = 0; i < a->tables[type].count; i++) {
            const slot *in_a = &a->tables[type].slots[i], *in_b = &b->tables[type].slots[i];
            if (in_a->handle != in_b->handle || (in_a->tag ^ in_b->tag) & SLOT_LIVE) {
                return !fail(text, "%s[%u]: spawned or destroyed in one only", of->name, i);
            }
            if (field_difference(of, i, world_state(a, type, i), world_state(b, type, i), text)) {
                return true;
            }
            if (in_a->tag != in_b->tag) {
                return !fail(text, "%s[%u]: its owner or its teleports", of->name, i);
            }
        }
    }
    if (a->header->rng.state != b->header->rng.state) {
        return !fail(text, "the room's random numbers: one drew more than the other");
    }
    return memcmp(a->block, b->block, a->size) != 0 &&
           !fail(text, "the tick, the players' inputs or the end of the match");
}

bool world_position(const tr_world *world, tr_entity entity, tr_vec3 *position) {
    uint32_t type = entity_type_index(entity);
    const entity_type *of = &world->schema->types[type];
    if (!world_slot(world, entity) || !of->position) {
        return false;
    }
    *position = *state_position(of, world_state(world, type, entity_index(entity)));
    return true;
}

tr_entity world_occupy(tr_world *world, uint32_t type, uint32_t index, tr_player owner) {
    slot *held = &world->tables[type].slots[index];
    const record *of = &world->schema->types[type].record;
    assert(index < world->tables[type].count && !(held->tag & SLOT_LIVE));
    held->handle = entity_handle(entity_generation(held->handle) % GENERATION_MAX + 1, type, index);
    held->tag = SLOT_LIVE | owner_tag(owner);
    memcpy(world_state(world, type, index), of->initial, of->size);
    const table *entities = &world->tables[type];
    if (entities->edited && entities->edited[index]) { /* in its last life */
        memcpy(entities->before + (size_t)index * of->size, of->initial, of->size);
    }
    return held->handle;
}

void world_vacate(tr_world *world, tr_entity entity) {
    slot *held = world_slot(world, entity);
    if (held) {
        uint32_t type = entity_type_index(entity);
        held->tag = 0;
        memset(world_state(world, type, entity_index(entity)), 0,
               world->schema->types[type].record.size);
    }
}
