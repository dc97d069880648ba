#include "sim/hitbox.h"

#include "sim/abi.h"
#include "sim/attachment.h"
#include "sim/convex.h"
#include "sim/level.h"

tr_quat hitbox_rotation(const entity_type *type, const void *state) {
    if (!type->direction) {
        return (tr_quat){.w = 1};
    }
    const void *value = (const uint8_t *)state + type->direction->offset;
    return type->direction->kind == TR_KIND_QUAT
               ? tr_quat_normalize(*(const tr_quat *)value)
               : tr_quat_axis_angle(tr_v3(0, 1, 0), *(const float *)value);
}

shape hitbox_shape(const tr_hitbox *box, tr_vec3 position, tr_quat rotation) {
    tr_vec3 half = tr_scale(tr_sub(box->max, box->min), 0.5f);
    shape made = {
        .centre = vec_add(vec_of(position), vec_of(tr_rotate(rotation, tr_add(box->min, half)))),
        .is_box = box->radius == 0,
        .radius = box->radius,
        .axes = {vec_of(tr_rotate(rotation, tr_v3(1, 0, 0))),
                 vec_of(tr_rotate(rotation, tr_v3(0, 1, 0))),
                 vec_of(tr_rotate(rotation, tr_v3(0, 0, 1)))},
    };
    if (made.is_box) {
        made.half = vec_of(half);
    } else {
        made.arm = vec_of(tr_rotate(rotation, half));
    }
    return made;
}

/* Whether the ray passes near enough to be worth turning into the entity's frame. The sphere that
 * it is tried against is a little too large, so that rounding never loses a hit. */
static bool passes_near(const entity_type *type, const tr_ray *ray, tr_vec3 origin, float range) {
    tr_vec3 corner = type->bounds.max;
    corner.y = corner.y > -type->bounds.min.y ? corner.y : type->bounds.min.y;
    float along = -tr_dot(origin, ray->direction);
    along = along < 0 ? 0 : along > range ? range : along;
    tr_vec3 nearest = tr_add(origin, tr_scale(ray->direction, along));
    return tr_dot(nearest, nearest) <= tr_dot(corner, corner) * 1.1f + 0.01f;
}

/* In the entity's own frame. */
static bool ray_hits(const tr_hitbox *box, tr_vec3 origin, tr_vec3 direction, float range,
                     float *distance, tr_vec3 *normal) {
    if (box->radius == 0) {
        return ray_hits_box(origin, direction, range, box->min, box->max, distance, normal);
    }
    shape capsule = hitbox_shape(box, tr_v3(0, 0, 0), (tr_quat){.w = 1});
    contact at;
    if (!convex_cast(&capsule, vec_of(origin), vec_of(direction), range, &at)) {
        return false;
    }
    *distance = (float)at.distance;
    *normal = vec_narrow(at.normal);
    return true;
}

bool shot_ignores(const shot_query *shot, const shot_target *target) {
    for (uint32_t i = 0; shot->done && i < shot->done->count; i++) {
        if (shot->done->sightings[i].from[SAMPLE_HANDLE] == target->entity) {
            return true;
        }
    }
    const tr_ray *ray = &shot->ray;
    return target->entity == ray->ignore ||
           (ray->filter && !ray->filter(target->entity, target->state, ray->context));
}

static void meet_ray(shot_query *shot, const shot_target *target) {
    const entity_type *type = target->type;
    const tr_ray *ray = &shot->ray;
    tr_vec3 origin = tr_sub(ray->origin, *state_position(type, target->state));
    if (!passes_near(type, ray, origin, ray->range) || shot_ignores(shot, target)) {
        return;
    }
    tr_quat rotation = hitbox_rotation(type, target->state);
    tr_vec3 direction = tr_unrotate(rotation, ray->direction);
    origin = tr_unrotate(rotation, origin);
    for (const tr_hitbox *box = type->hitboxes; box < type->hitboxes + type->def.hitbox_count;
         box++) {
        float distance;
        tr_vec3 normal;
        if (hitbox_is_on(box, target->state) &&
            ray_hits(box, origin, direction, ray->range, &distance, &normal) &&
            hit_is_before(distance, target->entity, &shot->results->hit)) {
            tr_hit hit = {.hit = true,
                          .entity = target->entity,
                          .seen = target->entity,
                          .part = box->tag,
                          .distance = distance,
                          .point = tr_add(ray->origin, tr_scale(ray->direction, distance)),
                          .normal = tr_rotate(rotation, normal)};
            *shot->results = (shot_result){hit, target->tag};
        }
    }
}

shot_query shot_ray(const tr_level *level, const tr_ray *ray, shot_result *result) {
    *result = (shot_result){level_cast(level, ray)};
    return (shot_query){.kind = SHOT_RAY,
                        .ray = *ray,
                        .level = level,
                        .owner = TR_NOBODY,
                        .viewer = TR_NOBODY,
                        .meet = meet_ray,
                        .results = result,
                        .count = 1,
                        .capacity = 1};
}

static bool is_own(const shot_query *shot, tr_entity entity, uint32_t tag) {
    return shot->owner == TR_NOBODY ? entity == shot->shooter : tag_owner(tag) == shot->owner;
}

void shot_meet_present(shot_query *shot, const tr_world *world) {
    for (uint32_t type = 0; type < world->schema->room_type; type++) {
        const entity_type *of = &world->schema->types[type];
        for (uint32_t i = 0; of->def.hitbox_count && i < world->tables[type].count; i++) {
            const slot *held = &world->tables[type].slots[i];
            if (held->tag & SLOT_LIVE && !is_own(shot, held->handle, held->tag)) {
                shot->meet(
                    shot, &(shot_target){of, held->handle, held->tag, world_state(world, type, i)});
            }
        }
    }
}

void shot_meet_seen(shot_query *shot, const tr_world *world, const shot_view *view) {
    for (const sighting *seen = view->sightings; seen < view->sightings + view->count; seen++) {
        tr_entity entity = seen->from[SAMPLE_HANDLE];
        const entity_type *type = &world->schema->types[entity_type_index(entity)];
        if (type->def.hitbox_count && !is_own(shot, entity, seen->from[SAMPLE_TAG])) {
            _Alignas(8) uint8_t state[RECORD_SIZE_MAX];
            sighting_state(&type->record, *seen, type->record.lanes_seen[SIGHT_ALL], state);
            if (type->parent && !seen->loose && attachment_shared_top(world, type, state)) {
                attachment_place(world, type, seen->from[SAMPLE_TAG], state);
            }
            shot->meet(shot, &(shot_target){type, entity, seen->from[SAMPLE_TAG], state});
        }
    }
}

void shot_meet_own(shot_query *shot, const shot_view *view) {
    shot_target body = shot->own;
    if (!body.entity) {
        return;
    }
    const record *of = &body.type->record;
    _Alignas(8) uint8_t state[RECORD_SIZE_MAX];
    for (uint32_t i = 0; i < view->count && body.type->position->predicted; i++) {
        if (same_life(view->sightings[i].from, (const uint32_t[]){body.entity, body.tag})) {
            sighting_state(of, view->sightings[i], of->lanes_seen[SIGHT_ALL], state);
            for (const tr_field *field = of->fields; field < of->fields + of->field_count;
                 field++) {
                memcpy(state + field->offset, (const uint8_t *)shot->own.state + field->offset,
                       field->predicted ? field->size : 0);
            }
            body.state = state;
        }
    }
    shot->meet(shot, &body);
}

void shot_meet_view(shot_query *shot, const tr_world *world, const shot_view *view) {
    if (view->kind <= VIEW_REWOUND) {
        shot_meet_own(shot, view);
    }
    if (view->kind == VIEW_REWOUND) {
        shot_meet_seen(shot, world, view);
    }
    if (view->kind == VIEW_PRESENT || (view->kind == VIEW_REWOUND && shot->indirect)) {
        shot->done = view;
        shot_meet_present(shot, world);
        shot->done = NULL;
    }
}

tr_shot shot_told(const shot_query *shot, uint32_t result) {
    const tr_hit *hit = &shot->results[result].hit;
    bool spreads = shot->kind == SHOT_SPLASH && hit->hit;
    return (tr_shot){.player = shot->owner,
                     .shooter = shot->shooter,
                     .weapon = shot->weapon,
                     .origin = shot->ray.origin,
                     .direction = spreads ? tr_scale(hit->normal, -1) : shot->ray.direction,
                     .hit = *hit};
}

tr_hit tr_raycast(const tr_world *world, const tr_ray *given) {
    tr_ray ray = abi_ray(given);
    shot_result result;
    shot_query shot = shot_ray(world->level, &ray, &result);
    shot_meet_present(&shot, world);
    return result.hit;
}
