/* The calls by which a game's rules read and change a world. */
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "sim/finite.h"
#include "sim/step.h"

enum { CLOSING_SECONDS = 3 };

uint64_t tr_tick(const tr_world *world) {
    return world->header->tick;
}

float tr_dt(const tr_world *world) {
    return world->schema->dt;
}

const void *tr_settings(const tr_world *world) {
    return world->settings;
}

const tr_level *tr_world_level(const tr_world *world) {
    return world->level;
}

const void *tr_room(const tr_world *world) {
    return world_state(world, world->schema->room_type, 0);
}

void *tr_edit_room(tr_world *world) {
    return edits_begin(world, world->schema->room_type, 0);
}

const void *tr_get(const tr_world *world, tr_entity entity, uint32_t type) {
    bool found = entity_type_index(entity) == type && type < world->schema->room_type &&
                 world_slot(world, entity);
    return found ? world_state(world, type, entity_index(entity)) : NULL;
}

void *tr_edit(tr_world *world, tr_entity entity, uint32_t type) {
    return tr_get(world, entity, type) ? edits_begin(world, type, entity_index(entity)) : NULL;
}

tr_entity tr_next(const tr_world *world, uint32_t type, tr_entity after) {
    if (type >= world->schema->room_type) {
        return 0;
    }
    const table *entities = &world->tables[type];
    for (uint32_t i = after ? entity_index(after) + 1 : 0; i < entities->count; i++) {
        if (entities->slots[i].tag & SLOT_LIVE) {
            return entities->slots[i].handle;
        }
    }
    return 0;
}

uint32_t tr_type_of(tr_entity entity) {
    return entity_type_index(entity);
}

tr_player tr_owner(const tr_world *world, tr_entity entity) {
    const slot *held = world_slot(world, entity);
    return held ? slot_owner(held) : TR_NOBODY;
}

const tr_player_info *tr_player_get(const tr_world *world, tr_player player) {
    const member *found = world_member(world, player);
    return found ? &found->info : NULL;
}

tr_player tr_player_next(const tr_world *world, tr_player after) {
    while (++after < (tr_player)world->schema->members) {
        if (world_member(world, after)) {
            return after;
        }
    }
    return TR_NOBODY;
}

tr_entity tr_spawn(tr_world *world, uint32_t type, tr_player owner) {
    if (type >= world->schema->room_type) {
        world_mistake(world, MISTAKE_UNKNOWN_INDEX, "tr_spawn");
        return 0;
    }
    const table *entities = &world->tables[type];
    uint32_t index = world->header->next_index[type] % entities->count;
    for (uint32_t tries = entities->count; tries > 0; tries--) {
        uint32_t after = index + 1 < entities->count ? index + 1 : 0;
        if (!(entities->slots[index].tag & SLOT_LIVE)) {
            world->header->next_index[type] = (uint16_t)after;
            return world_occupy(world, type, index, world_member(world, owner) ? owner : TR_NOBODY);
        }
        index = after;
    }
    return 0;
}

static bool is_someones_own(const tr_world *world, tr_entity entity) {
    const member *owner = world_member(world, tr_owner(world, entity));
    return owner && owner->info.entity == entity;
}

void tr_despawn(tr_world *world, tr_entity entity) {
    if (entity_type_index(entity) >= world->schema->room_type || is_someones_own(world, entity)) {
        return;
    }
    member *owner = world_member(world, tr_owner(world, entity));
    if (owner && owner->info.controls == entity) {
        owner->info.controls = 0;
    }
    world_vacate(world, entity);
}

static tr_vec3 *position_of(tr_world *world, tr_entity entity) {
    const entity_type *type = &world->schema->types[entity_type_index(entity)];
    const void *state = tr_get(world, entity, entity_type_index(entity));
    return state && type->position ? state_position(type, state) : NULL;
}

/* For an entity that lives. */
static bool check_finite(tr_world *world, const char *call, tr_entity entity, tr_vec3 given) {
    if (vec3_is_finite(given) || world->lenient) {
        return true;
    }
    const char *type = world->schema->types[entity_type_index(entity)].record.name;
    world_field_mistake(world, MISTAKE_ARGUMENT_NOT_FINITE, type, call);
    return false;
}

void tr_teleport(tr_world *world, tr_entity entity, tr_vec3 position) {
    slot *held = world_slot(world, entity);
    tr_vec3 *now = position_of(world, entity);
    if (now && !check_finite(world, "tr_teleport", entity, position)) {
        return;
    }
    if (held) {
        held->tag = (held->tag & ~TAG_WARP_MASK) | ((held->tag + 1) & TAG_WARP_MASK);
    }
    if (now) {
        *now = position;
    }
}

bool tr_claim_position(tr_world *world, tr_entity entity, tr_vec3 claimed, float seconds) {
    tr_vec3 *now = position_of(world, entity);
    if (!now) {
        return false;
    }
    check_finite(world, "tr_claim_position", entity, claimed); /* which the clamp then refuses */
    bool clamped =
        speed_clamp(&world->schema->types[entity_type_index(entity)], *now, &claimed, seconds);
    *now = claimed;
    if (clamped && world->observer.clamped) {
        world->observer.clamped(world->observer.context, entity);
    }
    return !clamped;
}

/* Names an event that will reach more listeners than its type says. */
static void check_reach(tr_world *world, const event_type *type, tr_entity source) {
    tr_audience audience = type->def.audience;
    if (!source && (audience == TR_TEAM || audience == TR_OWNER)) {
        world_mistake(world, MISTAKE_PRIVATE_TO_ALL, type->record.name);
    } else if (source && audience < TR_OWNER && type->def.range > 0 &&
               !position_of(world, source)) {
        world_mistake(world, MISTAKE_RANGE_UNPLACED, type->record.name);
    }
}

void world_emit(tr_world *world, emission emitted) {
    if (emitted.event >= world->schema->game.event_count) {
        world_mistake(world, MISTAKE_UNKNOWN_INDEX, "tr_emit");
        return;
    }
    const event_type *type = &world->schema->events[emitted.event];
    _Alignas(8) uint8_t copy[PARCEL_SIZE_MAX];
    emitted.data = emitted.data ? finite_or_mended(world, &type->record, emitted.data, copy)
                                : type->record.initial;
    if (emitted.to == TO_AUDIENCE) {
        check_reach(world, type, emitted.source);
    }
    if (world->observer.event) {
        world->observer.event(world->observer.context, &emitted);
    }
}

void tr_emit(tr_world *world, uint32_t event, tr_entity source, const void *data) {
    world_emit(world, (emission){event, source, TR_NOBODY, data});
}

void tr_emit_to(tr_world *world, uint32_t event, tr_player player, const void *data) {
    world_emit(world, (emission){event, 0, TR_NOBODY, data, TO_PLAYER, player});
}

void tr_emit_to_team(tr_world *world, uint32_t event, uint8_t team, const void *data) {
    world_emit(world, (emission){event, 0, TR_NOBODY, data, TO_TEAM, team});
}

tr_rng *tr_world_rng(tr_world *world) {
    return &world->header->rng;
}

static void release(tr_world *world, member *driver) {
    slot *held = driver ? world_slot(world, driver->info.controls) : NULL;
    if (held) {
        bool own = driver->info.controls == driver->info.entity;
        held->tag = own ? held->tag & ~TAG_DRIVEN : tag_disowned(held->tag);
    }
    if (driver) {
        driver->info.controls = 0;
    }
}

void tr_control(tr_world *world, tr_player player, tr_entity entity) {
    member *driver = world_member(world, player);
    if (!driver || driver->info.spectator ||
        (entity != driver->info.entity && is_someones_own(world, entity))) {
        return;
    }
    release(world, driver);
    slot *held =
        tr_get(world, entity, entity_type_index(entity)) ? world_slot(world, entity) : NULL;
    if (held) {
        if (held->tag & TAG_DRIVEN) {
            release(world, world_member(world, slot_owner(held)));
        }
        held->tag = tag_disowned(held->tag) | TAG_DRIVEN | owner_tag(player);
        driver->info.controls = entity;
    }
}

void tr_set_viewpoint(tr_world *world, tr_player player, tr_entity entity) {
    member *viewer = world_member(world, player);
    if (viewer) {
        viewer->viewpoint = entity;
    }
}

void tr_set_team(tr_world *world, tr_player player, uint8_t team) {
    member *found = world_member(world, player);
    if (found) {
        found->info.team = team;
    }
}

void tr_save(tr_world *world, tr_player player) {
    if (world_member(world, player) && world->observer.save) {
        world->observer.save(world->observer.context, player);
    }
}

void tr_kick(tr_world *world, tr_player player, const char *reason) {
    member *found = world_member(world, player);
    if (found) {
        found->kicked = true;
        text_copy(world->kick_reasons[player], KICK_REASON_SIZE, text_bytes(reason ? reason : ""));
    }
}

void tr_kick_for(tr_world *world, tr_player player, const char *reason, uint32_t seconds) {
    tr_kick(world, player, reason);
    if (seconds > 0 && world_member(world, player) && world->observer.barred) {
        world->observer.barred(world->observer.context, player, seconds);
    }
}

void tr_set_open(tr_world *world, bool open) {
    world->header->flags = (world->header->flags & ~WORLD_CLOSED) | (open ? 0 : WORLD_CLOSED);
}

void tr_fill_seats(tr_world *world, uint32_t seats) {
    world->header->seats_to_fill = seats;
}

void tr_end_match(tr_world *world, const void *result) {
    const schema *s = world->schema;
    if (world->header->closes_at) {
        return;
    }
    world->header->closes_at = world->header->tick + CLOSING_SECONDS * s->game.tick_hz;
    _Alignas(8) uint8_t copy[RECORD_SIZE_MAX];
    result = result ? finite_or_mended(world, &s->result, result, copy) : s->result.initial;
    if (world->observer.ended) {
        world->observer.ended(world->observer.context, result);
    }
}

void tr_log(tr_world *world, const char *format, ...) {
    if (!world->observer.log) {
        return;
    }
    char line[TR_ERROR_SIZE] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    text_clean(line, sizeof line);
    world->observer.log(world->observer.context, line);
}
