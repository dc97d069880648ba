/* Rays against entities' hitboxes, where they are or where a player saw them. */
#pragma once

#include "sim/world.h"

/* How an entity is turned, by its orientation field. */
tr_quat hitbox_rotation(const entity_type *type, const void *state);

/* The level and the sightings, apart from those of `shooter`'s own entities. Client and server
 * both judge a shot with this. Sets `seen`; `life` gets the struck sample, or NULL. */
tr_hit hitbox_cast_seen(const schema *schema, const tr_level *level, const tr_ray *ray,
                        tr_player shooter, const shot_view *view, const uint32_t **life);

/* The same against the world as it stands. */
tr_hit hitbox_cast_present(const tr_world *world, const tr_ray *ray, tr_player shooter);
