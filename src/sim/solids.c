#include "sim/solids.h"

#include <stdlib.h>

#include "sim/attachment.h"
#include "sim/level_shapes.h"

/* Metres added to every bounding sphere, which is more than floats round by within 8 km. */
#define SPHERE_MARGIN 0.01

/* Where a shared solid stood before its move. */
typedef struct solid_start {
    tr_entity entity;
    pose pose;
} solid_start;

typedef struct solids {
    solid_asker *asker;
    uint32_t start_count, start_capacity;
    solid_start starts[]; /* of the tick that is running */
} solids;

bool solids_create(tr_world *world) {
    uint32_t carriers = 0;
    for (uint32_t type = 0; type < world->schema->room_type; type++) {
        carriers += type_carries(&world->schema->types[type]) ? world->tables[type].count : 0;
    }
    solids *made = world->own_level->solids = malloc(sizeof *made + carriers * sizeof(solid_start));
    if (made) {
        *made = (solids){.start_capacity = carriers};
    }
    return made != NULL;
}

void solids_destroy(tr_world *world) {
    free(world->own_level ? world->own_level->solids : NULL);
}

void solids_begin_moves(const tr_level *level) {
    if (level->solids) {
        level->solids->start_count = 0;
    }
}

void solids_note_start(const tr_level *level, tr_entity entity, const void *state) {
    solids *all = level->solids;
    const entity_type *type = all ? &level->world->schema->types[entity_type_index(entity)] : NULL;
    if (type && type_carries(type)) {
        assert(all->start_count < all->start_capacity);
        all->starts[all->start_count++] = (solid_start){entity, pose_of(type, state)};
    }
}

solid_asker *solids_set_asker(const tr_level *level, solid_asker *asker) {
    solid_asker *before = level->solids ? level->solids->asker : NULL;
    if (level->solids) {
        level->solids->asker = asker;
    }
    return before;
}

/* ---- Searching ----------------------------------------------------------------------------- */

static solid_search search_of(const tr_level *level) {
    const solid_asker *asker = level->solids ? level->solids->asker : NULL;
    if (!asker) {
        return (solid_search){.world = level->solids ? level->world : NULL, .player = TR_NOBODY};
    }
    return (solid_search){.world = asker->world(asker->context),
                          .asker = asker,
                          .self = asker->step->self,
                          .player = asker->step->player};
}

solid_search solids_for_ray(const tr_level *level, const tr_ray *ray) {
    solid_search search = search_of(level);
    search.ignore = ray->ignore;
    search.filter = ray->filter;
    search.context = ray->context;
    return search;
}

solid_search solids_for_body(const tr_level *level, const tr_vec3 *position) {
    solid_search search = search_of(level);
    const tr_world *world = search.world;
    for (uint32_t type = 0; world && !search.self && type < world->schema->room_type; type++) {
        const table *entities = &world->tables[type];
        size_t size = world->schema->types[type].record.size;
        uintptr_t offset = (uintptr_t)position - (uintptr_t)entities->states;
        if (offset < entities->count * size) {
            search.self = entities->slots[offset / size].handle;
            search.player = slot_owner(&entities->slots[offset / size]);
        }
    }
    return search;
}

/* A path, ready to be tried against many spheres. */
typedef struct line {
    vec origin, span;
    double per_span_squared, reach;
} line;

static line line_of(const solid_path *path) {
    vec span = vec_scale(path->direction, path->range);
    double squared = vec_dot(span, span);
    return (line){path->origin, span, squared > 0 ? 1 / squared : 0, path->reach + SPHERE_MARGIN};
}

static inline bool line_touches(const line *of, vec centre, double radius) {
    vec apart = vec_sub(centre, of->origin);
    double share = clamp_double(vec_dot(apart, of->span) * of->per_span_squared, 0, 1);
    apart = vec_step(apart, of->span, -share);
    return vec_dot(apart, apart) <= (of->reach + radius) * (of->reach + radius);
}

static bool is_sought(const solid_search *in, tr_entity entity) {
    return entity != in->ignore && (!in->only || entity == in->only);
}

static bool is_met(const solid_search *in, const entity_type *type, const slot *held,
                   const void *state) {
    bool controlled = held->tag & TAG_DRIVEN && slot_owner(held) == in->player;
    return held->handle != in->self && !controlled && is_sought(in, held->handle) &&
           !attachment_holds(in->world, type, state) &&
           (!in->filter || in->filter(held->handle, state, in->context));
}

static placed_solid place(const placed_solid *part, pose at, tr_entity entity) {
    placed_solid placed = *part;
    shape *turned = &placed.shape;
    vec x = vec_unit(vec_of(tr_rotate(at.rotation, tr_v3(1, 0, 0))));
    vec y = vec_of(tr_rotate(at.rotation, tr_v3(0, 1, 0))), z = vec_unit(vec_cross(x, y));
    y = vec_cross(z, x);
    vec *vectors[] = {&turned->centre, &turned->arm, turned->axes, turned->axes + 1,
                      turned->axes + 2};
    for (size_t i = 0; i < TR_COUNT(vectors); i++) {
        vec v = *vectors[i];
        *vectors[i] = vec_step(vec_step(vec_scale(x, v.x), y, v.y), z, v.z);
    }
    turned->centre = vec_add(turned->centre, vec_of(at.position));
    placed.entity = entity;
    return placed;
}

static void visit_type(const solid_search *in, uint32_t index, const line *path,
                       void (*meet)(void *context, const placed_solid *solid), void *context) {
    const entity_type *type = &in->world->schema->types[index];
    const table *entities = &in->world->tables[index];
    const solid_asker *asker = in->asker;
    const uint8_t *state = entities->states;
    const vec middle = vec_step(path->origin, path->span, 0.5);
    const double around = path->reach + type->solid_reach;
    const double x = abs_double(path->span.x) / 2 + around,
                 z = abs_double(path->span.z) / 2 + around;
    for (uint32_t i = 0; i < entities->count; i++, state += type->record.size) {
        const slot *held = &entities->slots[i];
        if (!(held->tag & SLOT_LIVE)) {
            continue;
        }
        pose at = {*state_position(type, state)};
        bool guessed_player = asker && asker->guess &&
                              asker->guess(asker->context, held, &at.position) &&
                              held->tag & TAG_DRIVEN;
        if (max_double(abs_double(at.position.x - middle.x) - x,
                       abs_double(at.position.z - middle.z) - z) > 0 ||
            !line_touches(path, vec_of(at.position), type->solid_reach) ||
            (guessed_player && in->without_guessed_players) || !is_met(in, type, held, state)) {
            continue;
        }
        at.rotation = pose_of(type, state).rotation;
        for (uint32_t part = 0; part < type->def.solid_count; part++) {
            const solid_part *each = &type->solids[part];
            if (!each->def.when || each->def.when(state)) {
                placed_solid placed = place(&each->placed, at, held->handle);
                placed.is_guessed_player = guessed_player;
                if (line_touches(path, placed.shape.centre, placed.reach)) {
                    meet(context, &placed);
                }
            }
        }
    }
}

static bool is_within(const nearby_solids *near, const line *path) {
    double room = near->radius - path->reach;
    vec from = vec_sub(path->origin, near->centre), to = vec_add(from, path->span);
    return room > 0 && max_double(vec_dot(from, from), vec_dot(to, to)) <= room * room;
}

void solids_visit(const solid_search *in, const solid_path *path,
                  void (*meet)(void *context, const placed_solid *solid), void *context) {
    if (!in->world) {
        return;
    }
    const line along = line_of(path);
    if (in->near && is_within(in->near, &along)) {
        for (const placed_solid *each = in->near->solids; each < in->near->solids + in->near->count;
             each++) {
            if (is_sought(in, each->entity) &&
                !(each->is_guessed_player && in->without_guessed_players) &&
                line_touches(&along, each->shape.centre, each->reach)) {
                meet(context, each);
            }
        }
        return;
    }
    for (uint32_t type = 0; type < in->world->schema->room_type; type++) {
        const tr_type *def = &in->world->schema->types[type].def;
        if (def->solid_count && !(in->as_shot && def->hitbox_count)) {
            visit_type(in, type, &along, meet, context);
        }
    }
}

static void meet_gathering(void *context, const placed_solid *solid) {
    nearby_solids *near = context;
    if (near->count++ < NEARBY_SOLIDS_MAX) {
        near->solids[near->count - 1] = *solid;
    }
}

void solids_gather(solid_search *in, nearby_solids *near, vec centre, double radius) {
    in->near = NULL;
    near->centre = centre;
    near->radius = radius;
    near->count = 0;
    solids_visit(in, &(solid_path){.origin = centre, .reach = radius}, meet_gathering, near);
    in->near = near->count <= NEARBY_SOLIDS_MAX ? near : NULL;
}

typedef struct casting {
    solid_path path;
    tr_hit *hit;
} casting;

static void meet_casting(void *context, const placed_solid *solid) {
    casting *cast = context;
    contact at;
    if (convex_cast(&solid->shape, cast->path.origin, cast->path.direction, cast->path.range,
                    &at) &&
        (float)at.distance < cast->hit->distance) {
        *cast->hit = (tr_hit){.hit = true,
                              .entity = solid->entity,
                              .seen = solid->entity,
                              .part = solid->tag,
                              .distance = (float)at.distance,
                              .normal = vec_narrow(at.normal)};
    }
}

void solids_cast(const tr_level *level, const tr_ray *ray, bool as_shot, tr_hit *hit) {
    if (!in_extent(ray->origin) || !in_extent(ray->direction) || !(hit->distance >= 0)) {
        return;
    }
    solid_search search = solids_for_ray(level, ray);
    search.as_shot = as_shot;
    casting cast = {
        {vec_of(ray->origin), vec_of(ray->direction), min_double(hit->distance, 4 * EXTENT_MAX)},
        hit};
    solids_visit(&search, &cast.path, meet_casting, &cast);
}

/* ---- Carrying ------------------------------------------------------------------------------ */

solid_asker *solids_rider(const tr_level *level, tr_vec3 position) {
    solid_asker *asker = level->solids ? level->solids->asker : NULL;
    if (!asker || !asker->is_move) {
        return NULL;
    }
    if (!asker->has_started) {
        asker->has_started = true;
        asker->start = position;
    }
    tr_vec3 start = asker->start;
    return start.x == position.x && start.y == position.y && start.z == position.z ? asker : NULL;
}

static solid_motion motion_between(pose from, pose to, vec point) {
    solid_motion motion = {vec_sub(vec_of(to.position), vec_of(from.position))};
    tr_quat a = from.rotation, b = to.rotation;
    if (a.x != b.x || a.y != b.y || a.z != b.z || a.w != b.w) {
        tr_quat turn = tr_quat_multiply(b, (tr_quat){-a.x, -a.y, -a.z, a.w});
        tr_vec3 arm = vec_narrow(vec_sub(point, vec_of(from.position)));
        motion.by = vec_add(motion.by, vec_sub(vec_of(tr_rotate(turn, arm)), vec_of(arm)));
        motion.yaw = tr_yaw(tr_rotate(turn, tr_v3(0, 0, -1)));
    }
    return motion;
}

void solids_visit_moved(const tr_level *level, const solid_search *in, vec point, double reach,
                        void (*meet)(void *context, tr_entity entity, solid_motion motion),
                        void *context) {
    const solids *all = level->solids;
    const line near = line_of(&(solid_path){.origin = point, .reach = reach});
    for (const solid_start *each = all->starts; each < all->starts + all->start_count; each++) {
        uint32_t index = entity_type_index(each->entity);
        const entity_type *type = &in->world->schema->types[index];
        const void *state = tr_get(in->world, each->entity, index);
        if (!state || !line_touches(&near, vec_of(each->pose.position), type->solid_reach)) {
            continue;
        }
        solid_motion motion = motion_between(each->pose, pose_of(type, state), point);
        if (vec_dot(motion.by, motion.by) > 0 || motion.yaw != 0) {
            meet(context, each->entity, motion);
        }
    }
}
