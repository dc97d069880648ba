#include "sim/audience.h"

sight audience_sight(const tr_world *world, tr_player viewer, tr_player owner) {
    if (viewer == owner) {
        return SIGHT_OWNER;
    }
    const member *a = world_member(world, viewer), *b = world_member(world, owner);
    return a && b && a->info.team && a->info.team == b->info.team ? SIGHT_TEAM : SIGHT_ALL;
}

tr_entity audience_viewpoint(const tr_world *world, tr_player player, tr_vec3 *position) {
    const member *viewer = world_member(world, player);
    if (!viewer) {
        return 0;
    }
    const tr_entity choices[] = {viewer->viewpoint, viewer->info.controls, viewer->info.entity};
    for (size_t i = 0; i < TR_COUNT(choices); i++) {
        if (choices[i] && world_position(world, choices[i], position)) {
            return choices[i];
        }
    }
    return 0;
}

origin audience_origin(const tr_world *world, tr_entity source) {
    origin from = {source, tr_owner(world, source)};
    from.placed = world_position(world, source, &from.position);
    return from;
}

bool audience_hears(const tr_world *world, const tr_event_type *event, const origin *from,
                    tr_player listener, tr_vec3 listener_position) {
    if (event->audience >= TR_SERVER) {
        return false;
    }
    if (!from->source || listener == from->owner) {
        return true;
    }
    tr_vec3 apart = tr_sub(from->position, listener_position);
    if (event->range > 0 && from->placed && tr_dot(apart, apart) > event->range * event->range) {
        return false;
    }
    return event->audience == TR_ALL ||
           (int)audience_sight(world, listener, from->owner) >= (int)event->audience;
}
