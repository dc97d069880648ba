#include "sim/shot_shapes.h"

#include "sim/abi.h"
#include "sim/box.h"
#include "sim/convex.h"
#include "sim/finite.h"
#include "sim/level.h"
#include "sim/step.h"
#include "sim/surfaces.h"

/* A line to a hitbox stops this many metres short, since feet may lie in the floor. */
#define COVER_SLACK 0.02

vec shape_nearest(const shape *of, vec point) {
    vec apart = vec_sub(point, of->centre), nearest = of->centre;
    if (of->is_box) {
        const double half[3] = {of->half.x, of->half.y, of->half.z};
        for (int i = 0; i < 3; i++) {
            double at = clamp_double(vec_dot(apart, of->axes[i]), -half[i], half[i]);
            nearest = vec_step(nearest, of->axes[i], at);
        }
        return nearest;
    }
    double length = vec_dot(of->arm, of->arm);
    if (length > 0) {
        nearest = vec_step(nearest, of->arm, clamp_double(vec_dot(apart, of->arm) / length, -1, 1));
    }
    vec out = vec_sub(point, nearest);
    return vec_length(out) <= of->radius ? point : vec_step(nearest, vec_unit(out), of->radius);
}

static bool touches(const shape *body, const shape *hitbox) {
    return convex_contains(hitbox, body->centre) || convex_overlaps(body, hitbox, 0, &(contact){0});
}

/* Whether the level leaves a line open from the shot's origin. */
static bool reaches(const shot_query *shot, vec point) {
    tr_ray line = shot->ray;
    vec way = vec_sub(point, vec_of(line.origin));
    line.direction = vec_narrow(vec_unit(way));
    line.range = (float)(vec_length(way) - COVER_SLACK);
    return line.range <= 0 || !level_cast(shot->level, &line).hit;
}

/* Whether the target could lie within `range` along the ray of a shape that is at `body`. */
static bool is_near(const shot_target *target, const shape *body, vec direction, double range) {
    const tr_hitbox *bounds = &target->type->bounds;
    double reach = vec_length(vec_max(vec_of(bounds->max), vec_abs(vec_of(bounds->min)))) +
                   vec_length(shape_reach(body)) + COVER_SLACK;
    vec apart = vec_sub(vec_of(*state_position(target->type, target->state)), body->centre);
    apart = vec_step(apart, direction, -clamp_double(vec_dot(apart, direction), 0, range));
    return vec_length(apart) <= reach;
}

static shot_result result_of(const shot_target *target, const tr_hitbox *box, const contact *at) {
    tr_hit hit = {.hit = true,
                  .entity = target->entity,
                  .seen = target->entity,
                  .part = box->tag,
                  .distance = (float)at->distance,
                  .point = vec_narrow(at->point),
                  .normal = vec_narrow(at->normal)};
    return (shot_result){hit, target->tag};
}

/* The hitbox's nearest point to the shot's origin, and how far that is. */
static contact nearest_contact(const shot_query *shot, const shape *hitbox) {
    vec origin = vec_of(shot->ray.origin), point = shape_nearest(hitbox, origin);
    vec back = vec_sub(origin, point);
    double distance = vec_length(back);
    vec normal = vec_unit(distance > GAP_CLOSED ? back : vec_sub(origin, hitbox->centre));
    return (contact){.distance = distance, .point = point, .normal = normal};
}

/* A shape that starts out overlapping a hitbox strikes it at once, unless through a wall. */
static bool sweep_meets(const shot_query *shot, const shape *body, const shape *hitbox,
                        contact *at) {
    if (!touches(body, hitbox)) {
        return convex_sweep(body, vec_of(shot->ray.direction), shot->ray.range, hitbox, at);
    }
    *at = nearest_contact(shot, hitbox);
    at->distance = 0;
    return reaches(shot, at->point);
}

/* Cover must hide its nearest point, its middle and its top, so a low wall shields only the low. */
static bool splash_meets(const shot_query *shot, const shape *body, const shape *hitbox,
                         contact *at) {
    if (!touches(body, hitbox)) {
        return false;
    }
    *at = nearest_contact(shot, hitbox);
    vec above = vec_add(hitbox->centre, (vec){0, shape_reach(hitbox).y, 0});
    return reaches(shot, at->point) || reaches(shot, hitbox->centre) ||
           reaches(shot, shape_nearest(hitbox, above));
}

/* The target's first or nearest hitbox that the shot meets; a miss if there is none. */
static shot_result meet_hitboxes(const shot_query *shot, const shot_target *target) {
    bool sweeps = shot->kind == SHOT_SWEEP;
    const entity_type *type = target->type;
    shot_result best = {0};
    shape body;
    shape_of(&body, &shot->shape, sweeps ? shot->ray.origin : splash_centre(&shot->ray));
    if (!is_near(target, &body, vec_of(shot->ray.direction), sweeps ? shot->ray.range : 0) ||
        shot_ignores(shot, target)) {
        return best;
    }
    tr_quat rotation = hitbox_rotation(type, target->state);
    for (const tr_hitbox *box = type->hitboxes; box < type->hitboxes + type->def.hitbox_count;
         box++) {
        shape hitbox = hitbox_shape(box, *state_position(type, target->state), rotation);
        contact at;
        if (hitbox_is_on(box, target->state) &&
            (sweeps ? sweep_meets : splash_meets)(shot, &body, &hitbox, &at) &&
            (!best.hit.hit || (float)at.distance < best.hit.distance)) {
            best = result_of(target, box, &at);
        }
    }
    return best;
}

/* With its back to a wall, a shape may be stopped at once by that and by a target: the target wins.
 */
static void meet_sweep(shot_query *shot, const shot_target *target) {
    shot_result met = meet_hitboxes(shot, target);
    const tr_hit *so_far = &shot->results->hit;
    if (met.hit.hit && (hit_is_before(met.hit.distance, target->entity, so_far) ||
                        (met.hit.distance == so_far->distance && !so_far->seen))) {
        *shot->results = met;
    }
}

/* Keeps the nearest, in order. */
static void meet_splash(shot_query *shot, const shot_target *target) {
    shot_result met = meet_hitboxes(shot, target);
    if (!met.hit.hit) {
        return;
    }
    uint32_t count = shot->results->hit.hit ? shot->count : 0, at = count;
    for (; at > 0 && hit_is_before(met.hit.distance, target->entity, &shot->results[at - 1].hit);
         at--) {
        if (at < shot->capacity) {
            shot->results[at] = shot->results[at - 1];
        }
    }
    if (at < shot->capacity) {
        shot->results[at] = met;
    }
    shot->count = min_u32(count + 1, shot->capacity);
}

/* False if the shot makes no sense. */
static bool begin(mover *moving, shot_query *shot, const char *call) {
    const tr_ray *ray = &shot->ray;
    bool sound = shape_of(&(shape){0}, &shot->shape, ray->origin) && in_extent(ray->direction) &&
                 ray->range >= 0 && ray->range <= EXTENT_MAX;
    bool finite = vec3_is_finite(ray->origin) && vec3_is_finite(ray->direction);
    if (!mover_refuses(moving, call, finite) && !sound) {
        mistakes_add(moving->mistakes,
                     (mistake){MISTAKE_SHOT_SHAPE, call, .tick = moving->step.tick});
    }
    shot->level = moving->step.level;
    shot->count = 1;
    *shot->results = (shot_result){{.point = ray->origin}};
    return sound;
}

tr_hit tr_step_sweep(tr_step *step, const tr_shape *given, const tr_ray *ray, uint32_t weapon) {
    mover *moving = (mover *)step;
    shot_result result;
    shot_query shot = {SHOT_SWEEP,         weapon,       abi_ray(ray), *given, .meet = meet_sweep,
                       .results = &result, .capacity = 1};
    if (!begin(moving, &shot, "tr_step_sweep")) {
        return result.hit;
    }
    if (given->radius == 0 && tr_length(given->size) == 0) {
        shot.kind = SHOT_RAY;
        shot.meet = shot_ray(step->level, &shot.ray, &result).meet;
    } else {
        result.hit = level_sweep(step->level, given, &shot.ray, true);
    }
    /* The level stops it even where no target is looked for: in someone else's client, say. */
    if (mover_may_shoot(moving, &shot)) {
        mover_shoot(moving, &shot);
    }
    return result.hit;
}

static shot_target own_body(const shot_query *shot, const tr_world *world) {
    const member *owner = world_member(world, shot->owner);
    const slot *held = owner ? world_slot(world, owner->info.controls) : NULL;
    uint32_t type = held ? entity_type_index(held->handle) : 0;
    if (!held || held->handle == shot->shooter || !world->schema->types[type].def.hitbox_count) {
        return (shot_target){0};
    }
    return (shot_target){&world->schema->types[type], held->handle, held->tag,
                         tr_get(world, held->handle, type)};
}

uint32_t tr_step_splash(tr_step *step, const tr_shape *given, const tr_ray *ray, uint32_t weapon) {
    mover *moving = (mover *)step;
    shot_result results[PLAYER_RESULTS_MAX];
    shot_query shot = {SHOT_SPLASH,
                       weapon,
                       abi_ray(ray),
                       *given,
                       .meet = meet_splash,
                       .results = results,
                       .capacity = TR_COUNT(results)};
    if (!begin(moving, &shot, "tr_step_splash") || !mover_may_shoot(moving, &shot)) {
        return 0;
    }
    shot.own = own_body(&shot, tr_step_world(step));
    mover_shoot(moving, &shot);
    return results->hit.hit ? shot.count : 0;
}
