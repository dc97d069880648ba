/* Keeps numbers that are not finite out of a world. Rules write to structs directly, so each struct
 * is copied when they are given it, and looked at when they return. */
#pragma once

#include "sim/world.h"

static inline bool vec3_is_finite(tr_vec3 v) {
    return __builtin_isfinite(v.x) && __builtin_isfinite(v.y) && __builtin_isfinite(v.z);
}

/* Whether a walk or a bounce can be made. One that is not finite is a mistake. */
bool body_may_move(const tr_level *level, const char *call, tr_vec3 from, tr_vec3 velocity,
                   float dt);

/* True of every float that is sent or saved. The others are the game's own business. */
static inline bool state_is_finite(const record *of, const void *state) {
    bool finite = true;
    for (uint32_t i = 0; i < of->float_count; i++) {
        finite &= __builtin_isfinite(*(const float *)((const uint8_t *)state + of->floats[i]));
    }
    return finite;
}

/* Gives each NaN the value that it had `before`, and each infinity too if the engine computes with
 * it. `made` may be NULL. */
void state_undo_non_finite(const record *of, void *state, const void *before, mistakes *made,
                           uint64_t tick);
/* `data` itself if it is finite, or else `copy`, mended with the record's initial values. */
const void *finite_or_mended(tr_world *world, const record *of, const void *data, void *copy);

/* False if there is no memory. */
bool edits_create(tr_world *world);
void edits_destroy(tr_world *world);
/* A live slot's state, for rules to change. */
void *edits_begin(tr_world *world, uint32_t type, uint32_t index);
/* After each callback: mends all that it has changed. */
void edits_end(tr_world *world);
