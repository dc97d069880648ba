/* Rays and sliding bodies against a level. */
#include "sim/abi.h"
#include "sim/level_shapes.h"
#include "sim/solids.h"

bool ray_hits_box(tr_vec3 origin, tr_vec3 direction, float range, tr_vec3 min, tr_vec3 max,
                  float *distance, tr_vec3 *normal) {
    float enter = 0, leave = range;
    int face = -1;
    for (int axis = 0; axis < 3; axis++) {
        float speed = along(direction, axis);
        float low = along(min, axis) - along(origin, axis);
        float high = along(max, axis) - along(origin, axis);
        if (speed == 0) {
            if (!(low <= 0 && high >= 0)) {
                return false;
            }
            continue;
        }
        float in = (speed > 0 ? low : high) / speed, out = (speed > 0 ? high : low) / speed;
        if (!(in <= leave && out >= enter)) {
            return false;
        }
        if (in > enter) {
            enter = in;
            face = axis;
        }
        leave = tr_min(leave, out);
    }
    *distance = enter;
    *normal = tr_scale(direction, -1);
    if (face >= 0) {
        *normal = tr_v3(0, 0, 0);
        *axis_of(normal, face) = along(direction, face) > 0 ? -1.0f : 1.0f;
    }
    return enter <= leave;
}

static tr_hit cast(const tr_level *level, const tr_ray *ray, bool as_shot) {
    tr_hit hit = {.distance = ray->range};
    for (uint32_t at = 0; at < level->node_count;) {
        const level_node *node = &level->nodes[at];
        float distance;
        tr_vec3 normal;
        bool enters = ray_hits_box(ray->origin, ray->direction, hit.distance, node->bounds.min,
                                   node->bounds.max, &distance, &normal);
        at = enters ? at + 1 : node->after;
        if (enters && node->box >= 0) {
            hit.hit = true;
            hit.part = node->bounds.tag;
            hit.distance = distance;
            hit.normal = normal;
        }
    }
    if (level_has_mesh(level)) {
        level->mesh_calls->cast(&level->mesh, ray, &hit);
    }
    level_cast_terrain(level, ray, &hit);
    if (level->solids) {
        solids_cast(level, ray, as_shot, &hit);
    }
    hit.point = tr_add(ray->origin, tr_scale(ray->direction, hit.distance));
    return hit;
}

tr_hit level_cast(const tr_level *level, const tr_ray *ray) {
    return cast(level, ray, true);
}

tr_hit tr_level_raycast(const tr_level *level, const tr_ray *given) {
    tr_ray ray = abi_ray(given);
    return cast(level, &ray, false);
}

/* Moves a body along one axis, and returns true if it is stopped. Standing still counts as moving
 * down the axis, to feel the floor. A box that the body is deep inside lets it out. */
static inline bool sweep(const tr_level *level, level_span near, const tr_box *body,
                         tr_vec3 *position, int axis, float distance) {
    float sign = distance > 0 ? 1.0f : -1.0f, travel = distance * sign + TOUCH;
    float lead = along(distance > 0 ? body->max : body->min, axis);
    float front = along(*position, axis) + lead, stop = along(*position, axis) + distance;
    tr_box path = body_core(body, *position);
    *axis_of(&path.min, axis) = distance > 0 ? front - 2 * SKIN : front - travel;
    *axis_of(&path.max, axis) = distance > 0 ? front + travel : front + 2 * SKIN;

    bool blocked = false;
    for (const tr_box *box; (box = level_next_in(level, &path, &near));) {
        float face = along(distance > 0 ? box->min : box->max, axis), gap = (face - front) * sign;
        if (gap >= -2 * SKIN && gap <= travel) {
            travel = gap;
            stop = face - lead;
            blocked = true;
        }
    }
    if (level_has_mesh(level) &&
        level->mesh_calls->stop(level, body, position, axis, sign, travel)) {
        return true;
    }
    *axis_of(position, axis) = stop;
    return blocked;
}

bool level_advance(const tr_level *level, const tr_box *body, tr_vec3 *position, int axis,
                   float distance) {
    return sweep(level, (level_span){0, level->node_count}, body, position, axis, distance);
}

/* The nodes from the first to the last box that a move could touch: mostly just the floor. */
static level_span near_move(const tr_level *level, const tr_box *body, tr_vec3 from, tr_vec3 by) {
    tr_vec3 to = tr_add(from, by), slack = tr_v3(3 * SKIN, 3 * SKIN, 3 * SKIN);
    tr_box reach = {tr_sub(tr_add(lower_corner(from, to), body->min), slack),
                    tr_add(tr_add(upper_corner(from, to), body->max), slack), 0};
    level_span all = {0, level->node_count}, near = {0, 0};
    while (level_next_in(level, &reach, &all)) {
        near = (level_span){near.end ? near.next : all.next - 1, all.next};
    }
    return near;
}

bool level_slide(const tr_level *level, const tr_box *body, tr_vec3 *position, tr_vec3 *velocity,
                 float dt) {
    level_span near = near_move(level, body, *position, tr_scale(*velocity, dt));
    bool falling = velocity->y <= 0, grounded = false;
    if (velocity->x != 0 && sweep(level, near, body, position, 0, velocity->x * dt)) {
        velocity->x = 0;
    }
    if (velocity->z != 0 && sweep(level, near, body, position, 2, velocity->z * dt)) {
        velocity->z = 0;
    }
    if (sweep(level, near, body, position, 1, velocity->y * dt)) {
        velocity->y = 0;
        grounded = falling;
    }
    if (level->terrain.heights) {
        float rest = tr_level_height(level, position->x, position->z) - body->min.y;
        if (position->y <= rest + (falling ? TOUCH : 0)) {
            position->y = rest;
            velocity->y = tr_max(velocity->y, 0);
            grounded = true;
        }
    }
    return grounded;
}

bool tr_level_slide(const tr_level *level, tr_vec3 min, tr_vec3 max, tr_vec3 *position,
                    tr_vec3 *velocity, float dt) {
    tr_box body = {min, max, 0};
    return level->rounding ? rounding_slide(level, &body, position, velocity, dt)
                           : level_slide(level, &body, position, velocity, dt);
}
