/* An entity whose TR_PARENT lives goes where that does. Its position stays in the world's frame, so
 * interest, hitboxes and clients that lack the parent need to know nothing of this. */
#pragma once

#include "sim/world.h"

enum { ATTACHMENT_DEPTH_MAX = 8 }; /* parents above one entity; with more, or a loop, it is loose */

typedef struct pose {
    tr_vec3 position;
    tr_quat rotation;
} pose;

/* By its own fields, for a type that has a position. */
pose pose_of(const entity_type *type, const void *state);

bool attachment_holds(const tr_world *world, const entity_type *type, const void *state);
/* Its topmost parent, if that is one that players draw in the present; otherwise 0. */
tr_entity attachment_shared_top(const tr_world *world, const entity_type *type, const void *state);
/* Puts one entity with its parent. `tag` is its slot's. False if it has none. */
bool attachment_place(const tr_world *world, const entity_type *type, uint32_t tag, void *state);
/* The same for them all. It costs nothing in a game with no TR_PARENT. */
void attachments_place(tr_world *world);
