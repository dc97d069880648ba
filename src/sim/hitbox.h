/* Shots against entities' hitboxes, where they are or where a player saw them. */
#pragma once

#include "sim/shape.h"
#include "sim/world.h"

/* Hits and misses in one tick: of one player's shots, and of all that no client predicts. */
enum { PLAYER_RESULTS_MAX = 64, UNSEEN_RESULTS_MAX = 256 };

typedef enum shot_kind { SHOT_RAY, SHOT_SWEEP, SHOT_SPLASH } shot_kind;

typedef struct shot_result {
    tr_hit hit;
    uint32_t life; /* the target's tag as the shooter saw it */
} shot_result;

/* An entity with hitboxes, as it is or as it was seen. */
typedef struct shot_target {
    const entity_type *type;
    tr_entity entity;
    uint32_t tag;
    const void *state;
} shot_target;

/* One shot, and what it has struck so far. It is shown the level first, and then each target. */
struct shot_query {
    shot_kind kind;
    uint32_t weapon;
    tr_ray ray;
    tr_shape shape;
    const tr_level *level;
    tr_entity shooter;
    tr_player owner;       /* what they own is passed over */
    tr_player viewer;      /* whose client predicts it, or TR_NOBODY */
    uint32_t ordinal;      /* among that player's shots in this tick */
    bool indirect;         /* it can reach what its viewer does not see */
    const shot_view *done; /* or NULL: the targets that it has met already */
    shot_target own;       /* of a splash: the entity that its owner controls, as it is; or zeros */
    void (*meet)(shot_query *shot, const shot_target *target);
    shot_result *results;     /* nearest first */
    uint32_t count, capacity; /* the count is 1, with a miss, until a splash finds a second */
};

/* A ray that has met the level, and no target yet. */
shot_query shot_ray(const tr_level *level, const tr_ray *ray, shot_result *result);
/* Client and server both judge a shot with this. Of the world's entities it reads only a target's
 * parents: one that is attached to a shared entity is met there, as it is drawn. */
void shot_meet_seen(shot_query *shot, const tr_world *world, const shot_view *view);
/* The same against the world as it stands. */
void shot_meet_present(shot_query *shot, const tr_world *world);

/* Shows a splash its owner's body: the fields that they predict as they are, and the rest as the
 * view has them, since a client cannot know those sooner. */
void shot_meet_own(shot_query *shot, const shot_view *view);
/* On the server: the view, and then for an indirect shot whatever was not in that, as it stands. */
void shot_meet_view(shot_query *shot, const tr_world *world, const shot_view *view);
/* Whether a target that it has come near is to be passed over. */
bool shot_ignores(const shot_query *shot, const shot_target *target);

/* One of its results, as tr_game.shot is given it. A splash's direction is towards its target. */
tr_shot shot_told(const shot_query *shot, uint32_t result);

/* Ties go to the level and then to the lower handle, so the order of targets does not matter. */
static inline bool hit_is_before(float distance, tr_entity entity, const tr_hit *other) {
    return distance < other->distance || (distance == other->distance && entity < other->seen);
}

static inline bool hitbox_is_on(const tr_hitbox *box, const void *state) {
    return !box->when || box->when(state);
}

/* How an entity is turned, by its orientation field. */
tr_quat hitbox_rotation(const entity_type *type, const void *state);
shape hitbox_shape(const tr_hitbox *box, tr_vec3 position, tr_quat rotation);
