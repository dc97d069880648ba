/* Who may know of what: the rule that snapshots and events share. */
#pragma once

#include "sim/world.h"

/* How much `viewer` may see of what belongs to `owner`. */
sight audience_sight(const tr_world *world, tr_player viewer, tr_player owner);

/* The entity around which a player's interest lies, or 0 if they have none with a position. */
tr_entity audience_viewpoint(const tr_world *world, tr_player player, tr_vec3 *position);

/* Where an event came from, fixed when it is emitted. */
typedef struct origin {
    tr_entity source;
    tr_player owner;
    bool placed;
    tr_vec3 position;
} origin;

origin audience_origin(const tr_world *world, tr_entity source);
bool audience_hears(const tr_world *world, const tr_event_type *event, const origin *from,
                    tr_player listener, tr_vec3 listener_position);
