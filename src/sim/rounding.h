/* A predicted position is rounded after every tick. With a coarse step, that could take a body
 * further into a box than tr_level_slide brings it back from. So in such a game a slide learns,
 * through its world's own copy of the level, how its position will be rounded. */
#pragma once

#include "sim/world.h"

/* Whether a predicted vector of this type has such a step. */
bool rounding_is_coarse(const entity_type *type);

/* For a world's own level. Free it. NULL without memory. */
struct rounding *rounding_create(const schema *schema);
/* Says whose move is running, or with NULL that none is. Other levels ignore this. */
void rounding_follow(const tr_level *level, const entity_type *type, const void *state);
/* After a walk from `from`: if the position has such a step, names that mistake and returns its
 * lane. */
const lane *rounding_name_coarse(const tr_level *level, tr_vec3 from, const tr_vec3 *position);
/* The same after a bounce, and rounding will not take the centre into the level. */
void rounding_keep_ball_out(const tr_level *level, tr_vec3 from, tr_vec3 *position);
