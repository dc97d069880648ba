/* A room's state: one fixed-size block with no pointers, and the handles into it. */
#pragma once

#include "sim/mistakes.h"
#include "sim/sample.h"

/* From its top bit down, a handle is a generation that is never 0, a type and an index. */
enum {
    HANDLE_GENERATION_BITS = 12,
    HANDLE_TYPE_BITS = 4,
    HANDLE_INDEX_BITS = 16,
    GENERATION_MAX = (1 << HANDLE_GENERATION_BITS) - 1,
};

static_assert(TYPES_MAX == 1 << HANDLE_TYPE_BITS, "any handle's type can index a table of types");
static_assert(CAPACITY_MAX < 1 << HANDLE_INDEX_BITS, "a handle can name every slot");

static inline tr_entity entity_handle(uint32_t generation, uint32_t type, uint32_t index) {
    return (generation << HANDLE_TYPE_BITS | type) << HANDLE_INDEX_BITS | index;
}
static inline uint32_t entity_generation(tr_entity entity) {
    return entity >> (HANDLE_TYPE_BITS + HANDLE_INDEX_BITS);
}
static inline uint32_t entity_type_index(tr_entity entity) {
    return (entity >> HANDLE_INDEX_BITS) % (1 << HANDLE_TYPE_BITS);
}
static inline uint32_t entity_index(tr_entity entity) {
    return entity % (1 << HANDLE_INDEX_BITS);
}
/* Whether the handle is that of some life in this slot. */
static inline bool entity_is_in(tr_entity entity, uint32_t type, uint32_t index) {
    return entity_type_index(entity) == type && entity_index(entity) == index;
}

typedef struct slot {
    tr_entity handle; /* of the present or last occupant */
    uint32_t tag;     /* as in a sample, with the flags below */
} slot;

enum { SLOT_LIVE = 1 << 30, SLOT_NEW = 1 << 29 /* spawned during this tick's moves */ };

/* The roster's entity for a player or a spectator; its index is their tr_player. */
typedef struct member {
    tr_player_info info;
    uint64_t held_until; /* tick */
    tr_entity viewpoint;
    bool kicked;
} member;

enum { WORLD_CLOSED = 1 /* to matchmaking */, WORLD_DRAINING = 2 /* the rules have been told */ };

typedef struct world_header {
    uint64_t tick; /* the last one run */
    tr_rng rng;
    uint64_t closes_at; /* tick, once the match has ended */
    uint32_t seats_to_fill;
    uint8_t outbox_full; /* as the last ENTRY_OUTBOX said */
    uint8_t flags;
    uint8_t reserved[2];
    uint16_t next_index[TYPES_MAX]; /* slots are used in turn, so generations wrap late */
} world_header;

typedef struct table {
    slot *slots;
    uint8_t *states;
    uint32_t count;
    struct grid *grid; /* derived from the positions; not state */
    /* For sim/finite.h, if it has floats: which states the running callback has been given, and
     * what they were then. */
    bool *edited;
    uint8_t *before;
} table;

typedef enum addressing { TO_AUDIENCE, TO_PLAYER, TO_TEAM } addressing;

typedef struct emission {
    uint32_t event;
    tr_entity source;
    tr_player predictor; /* whose move emitted it, or TR_NOBODY */
    const void *data;
    addressing to;
    int32_t addressee; /* the player or the team */
} emission;

/* What a player claimed to see, and what the server made of it. */
typedef enum view_kind { VIEW_PRESENT, VIEW_REWOUND, VIEW_TOO_OLD, VIEW_LOST } view_kind;

typedef struct shot_view {
    view_kind kind;             /* VIEW_LOST: the server stopped in the middle of that tick */
    uint64_t claimed, accepted; /* subticks */
    const sighting *sightings;
    uint32_t count;
} shot_view;

struct backend_message;

typedef struct shot_query shot_query; /* see sim/hitbox.h */

/* How a world tells its owner what happened. Any of these may be NULL. Nothing that they do may
 * change the world. */
typedef struct world_observer {
    void *context;
    void (*event)(void *context, const emission *emitted);
    void (*shot)(void *context, const shot_query *shot, const shot_view *view);
    void (*clamped)(void *context, tr_entity entity);
    void (*save)(void *context, tr_player player);
    void (*barred)(void *context, tr_player player, uint32_t seconds);
    /* The member and their entity are still there to read. */
    void (*leaving)(void *context, tr_player player, tr_reason reason, const char *explanation);
    void (*ended)(void *context, const void *result);
    void (*post)(void *context, uint32_t post, tr_player player, const void *data);
    /* After the rules have had it. `refusal` is NULL if they applied it. */
    void (*backend)(void *context, const struct backend_message *got, const char *refusal);
    void (*log)(void *context, const char *line);
    /* A client's. Without it, a move's lines go to `log` as the server's. */
    void (*move_log)(void *context, const char *line);
    /* In a tick, it is kept at one more than the player whose move or shot is running, or at 0. */
    volatile uint16_t *acting;
} world_observer;

typedef struct judged_shot {
    tr_shot shot;
    uint32_t life; /* the target's tag as the shooter saw it */
} judged_shot;

enum { KICK_REASON_SIZE = 160 };

struct tr_world {
    const schema *schema;
    const tr_level *level;
    const void *settings;
    world_observer observer;
    /* It is running a log of revision 0, and so must let through the mistakes that its writer did.
     */
    bool lenient;

    uint8_t *block; /* the state: everything below points into it */
    size_t size;
    world_header *header;
    uint32_t *inputs; /* each player's lanes in the last tick */
    table tables[TYPES_MAX];

    /* None of the rest is state. */
    struct judged_shot *shots;              /* of the running tick */
    char (*kick_reasons)[KICK_REASON_SIZE]; /* by player */
    tr_level *own_level;                    /* a copy of the level, which leads here */
    tr_entity *edits; /* the slots that are `edited`, as handles with no generation */
    uint32_t edit_count;
    uint32_t posts_left; /* to the running entry */
    mistakes mistakes;
};

/* An empty world. `spare` adds slots to each predicted type, for a client's own spawns. */
tr_world *world_create(const schema *schema, const tr_level *level, const void *settings,
                       uint32_t spare);
size_t world_size(const schema *schema, uint32_t spare);
void world_destroy(tr_world *world);
void world_copy(tr_world *to, const tr_world *from);
/* Makes `shown` the world as it is drawn `weight`, 0 to 1, of the way from `before` to `now`. */
void world_blend(tr_world *shown, const tr_world *now, const tr_world *before, float weight);
uint64_t world_hash(const tr_world *world);
/* Call after writing to the block, or to positions, from outside a callback. */
void world_touch(tr_world *world);

/* Makes a block of outside bytes safe to run. A valid one is not changed. */
void world_repair(tr_world *world);

/* Describes the first difference between two worlds, as "runner[3].health: 60 against 100".
 * False if there is none. */
bool world_difference(const tr_world *a, const tr_world *b, char text[TR_ERROR_SIZE]);

static inline void *world_state(const tr_world *world, uint32_t type, uint32_t index) {
    return world->tables[type].states + (size_t)index * world->schema->types[type].record.size;
}

/* NULL unless the entity lives. */
static inline slot *world_slot(const tr_world *world, tr_entity entity) {
    const table *of_type = &world->tables[entity_type_index(entity)];
    slot *found = entity_index(entity) < of_type->count ? &of_type->slots[entity_index(entity)] : 0;
    return found && found->handle == entity && found->tag & SLOT_LIVE ? found : NULL;
}

static inline void world_field_mistake(tr_world *world, mistake_kind kind, const char *subject,
                                       const char *field) {
    mistakes_add(&world->mistakes, (mistake){kind, subject, field, world->header->tick});
}

static inline void world_mistake(tr_world *world, mistake_kind kind, const char *subject) {
    world_field_mistake(world, kind, subject, NULL);
}

/* NULL for a free seat. */
static inline member *world_member(const tr_world *world, tr_player player) {
    const table *roster = &world->tables[world->schema->roster_type];
    bool present = (uint32_t)player < roster->count && roster->slots[player].tag & SLOT_LIVE;
    return present ? (member *)roster->states + player : NULL;
}

/* False if the entity is gone or its type has no position. */
bool world_position(const tr_world *world, tr_entity entity, tr_vec3 *position);
/* Starts a life in a given free slot. */
tr_entity world_occupy(tr_world *world, uint32_t type, uint32_t index, tr_player owner);
void world_vacate(tr_world *world, tr_entity entity);
/* Tells the observer. Its data may be NULL, for the event's initial values. */
void world_emit(tr_world *world, emission emitted);

static inline tr_player slot_owner(const slot *held) {
    return tag_owner(held->tag);
}

static inline tr_vec3 *state_position(const entity_type *type, const void *state) {
    return (tr_vec3 *)((const uint8_t *)state + type->position->offset);
}
