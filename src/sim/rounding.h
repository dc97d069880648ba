/* A predicted position is rounded after every tick. With a coarse step, that could take a body
 * further into a box than tr_level_slide brings it back from. So the worlds of such a game give
 * their rules a copy of the level, through which a slide learns how its position will be rounded.
 */
#pragma once

#include "sim/world.h"

/* Whether a predicted vector of this type has such a step. */
bool rounding_is_coarse(const entity_type *type);

/* The copy for a world whose `level` is still the real one. Free it. NULL without memory. */
tr_level *rounding_level_create(tr_world *world);
/* Says whose move is running, or with NULL that none is. Other levels ignore this. */
void rounding_follow(const tr_level *level, const entity_type *type, const void *state);
/* After a walk: if the position has such a step, names that mistake and returns its lane. */
const lane *rounding_name_coarse(const tr_level *level, const tr_vec3 *position);
/* The same after a bounce from `from`, and rounding will not take the centre into the level. */
void rounding_keep_ball_out(const tr_level *level, tr_vec3 from, tr_vec3 *position);
