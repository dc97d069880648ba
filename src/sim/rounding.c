#include "sim/rounding.h"

#include <stdlib.h>

#include "sim/finite.h"
#include "sim/level_shapes.h"

typedef struct rounding {
    const entity_type *moving; /* or NULL */
    const void *moving_state;
    float coarsest_step; /* of any type's position */
} rounding;

/* A vector in a struct. `lane` is NULL unless it will be rounded coarsely. */
typedef struct coarse_field {
    const record *record;
    const tr_field *field;
    const lane *lane;
} coarse_field;

static coarse_field coarse_field_at(const record *of, size_t offset) {
    const lane *rounded = of->lanes;
    while (rounded < of->lanes + of->lane_count &&
           !(rounded->predicted && rounded->offset == offset)) {
        rounded++;
    }
    if (rounded == of->lanes + of->lane_count || rounded->form != LANE_STEPPED ||
        (float)rounded->step <= 2 * SKIN) {
        return (coarse_field){of};
    }
    const tr_field *field = of->fields;
    while (offset - field->offset >= field->size) {
        field++;
    }
    return (coarse_field){of, field, field->kind == TR_KIND_VEC3 ? rounded : NULL};
}

static coarse_field coarse_position(const entity_type *type) {
    return type->position ? coarse_field_at(&type->record, type->position->offset)
                          : (coarse_field){0};
}

bool rounding_is_coarse(const entity_type *type) {
    const record *of = &type->record;
    for (const tr_field *field = of->fields; field < of->fields + of->field_count; field++) {
        if (field->predicted && coarse_field_at(of, field->offset).lane) {
            return true;
        }
    }
    return false;
}

rounding *rounding_create(const schema *s) {
    rounding *made = calloc(1, sizeof *made);
    if (!made) {
        return NULL;
    }
    for (uint32_t type = 0; type < s->room_type; type++) {
        const lane *rounded = coarse_position(&s->types[type]).lane;
        made->coarsest_step = tr_max(made->coarsest_step, rounded ? (float)rounded->step : 0);
    }
    return made;
}

void rounding_follow(const tr_level *level, const entity_type *type, const void *state) {
    if (level->rounding) {
        level->rounding->moving = type;
        level->rounding->moving_state = state;
    }
}

/* A move that slides a copy is taken to be sliding its own position. */
static coarse_field field_being_slid(const tr_level *level, const tr_vec3 *position) {
    const rounding *self = level->rounding;
    const tr_world *world = level->world;
    if (self->moving) {
        uintptr_t offset = (uintptr_t)position - (uintptr_t)self->moving_state;
        return offset < self->moving->record.size ? coarse_field_at(&self->moving->record, offset)
                                                  : coarse_position(self->moving);
    }
    for (uint32_t type = 0; type < world->schema->room_type; type++) {
        const record *of = &world->schema->types[type].record;
        const table *entities = &world->tables[type];
        uintptr_t offset = (uintptr_t)position - (uintptr_t)entities->states;
        if (offset < (size_t)entities->count * of->size) {
            return coarse_field_at(of, offset % of->size);
        }
    }
    return (coarse_field){0};
}

/* Takes a body out of the boxes that rounding alone can have put it in, as it does after a teleport
 * to the floor. Returns true if there were any. */
static bool lift_out(const tr_level *level, const tr_box *body, tr_vec3 *position, float step) {
    const tr_box core = body_core(body, *position);
    level_span all = {0, level->node_count};
    bool lifted = false;
    for (const tr_box *box; (box = level_next_in(level, &core, &all));) {
        tr_vec3 out = *position;
        float least = step / 2 + SKIN;
        for (int axis = 0; axis < 3; axis++) {
            const float exits[] = {along(box->max, axis) - along(body->min, axis),
                                   along(box->min, axis) - along(body->max, axis)};
            for (size_t i = 0; i < TR_COUNT(exits); i++) {
                if (tr_abs(exits[i] - along(*position, axis)) < least) {
                    least = tr_abs(exits[i] - along(*position, axis));
                    out = *position;
                    *axis_of(&out, axis) = exits[i];
                }
            }
        }
        tr_box now = body_core(body, *position);
        if (least < step / 2 + SKIN && boxes_overlap(box, &now)) {
            *position = out;
            lifted = true;
        }
    }
    return lifted;
}

/* Whether going to `to` along an axis would take the body too far into a box, or through one. */
static bool sinks(const tr_level *level, const tr_box *body, tr_vec3 from, int axis, float to) {
    float distance = to - along(from, axis);
    return distance != 0 && level_advance(level, body, &from, axis, distance) &&
           (to - along(from, axis)) * (distance > 0 ? 1.0f : -1.0f) > SKIN - TOUCH;
}

/* On each axis where the nearest step is inside a box, takes the step on the other side. Where both
 * are, as in a gap too narrow for the steps, the body goes back to `from`. True if it did either.
 */
static bool round_clear(const tr_level *level, const tr_box *body, const lane *rounded,
                        tr_vec3 from, tr_vec3 *position) {
    tr_vec3 settled = *position;
    bool changed = false;
    for (int axis = 0; axis < 3; axis++) {
        float exact = along(settled, axis), near = lane_round(rounded, exact);
        if (sinks(level, body, settled, axis, near)) {
            near =
                lane_round(rounded, near + (float)(near > exact ? -rounded->step : rounded->step));
            if (sinks(level, body, settled, axis, near)) {
                *position = from;
                return true;
            }
            *axis_of(position, axis) = near;
            changed = true;
        }
        *axis_of(&settled, axis) = near;
    }
    return changed;
}

/* Whether the body is on the lowest step above a floor, and so can get no nearer to it. If so,
 * moves it to the floor. */
static bool hovers(const tr_level *level, const tr_box *body, const lane *rounded,
                   tr_vec3 *position) {
    return lane_round(rounded, position->y) == position->y &&
           level_advance(level, body, position, 1, SKIN - (float)rounded->step);
}

/* This gives the same bits as level_slide unless the nearest step is inside a box, so that clients
 * from before revision 1 go on predicting every game in which that does not happen. */
bool rounding_slide(const tr_level *level, const tr_box *body, tr_vec3 *position, tr_vec3 *velocity,
                    float dt) {
    const rounding *self = level->rounding;
    coarse_field slid = field_being_slid(level, position);
    if (level->world->lenient) {
        return level_slide(level, body, position, velocity, dt);
    }
    if (!slid.lane) {
        /* Outside a move, a copy could be of anything's position. */
        if (!self->moving && !slid.record && self->coarsest_step > 0) {
            lift_out(level, body, position, self->coarsest_step);
        }
        return level_slide(level, body, position, velocity, dt);
    }
    bool lifted = lift_out(level, body, position, (float)slid.lane->step);
    const tr_vec3 from = *position;
    bool falling = velocity->y <= 0, grounded = level_slide(level, body, position, velocity, dt);
    if (!vec3_is_finite(*position)) {
        return grounded;
    }
    tr_vec3 floor = tr_v3(position->x, from.y, position->z);
    bool hovering = falling && !grounded && hovers(level, body, slid.lane, &floor);
    if (hovering && lane_round(slid.lane, floor.y) < from.y) { /* round_clear holds it up there */
        position->y = from.y;
        velocity->y = 0;
        grounded = true;
    }
    if (round_clear(level, body, slid.lane, from, position) || lifted || hovering) {
        world_field_mistake(level->world, MISTAKE_COARSE_STEP, slid.record->name, slid.field->name);
    }
    return grounded;
}

/* A move may also try a walk or a bounce for something else, such as the preview of a throw. */
static bool may_be_anothers(const rounding *self, tr_vec3 from, const tr_vec3 *position) {
    return self->moving && self->moving->position &&
           (uintptr_t)position - (uintptr_t)self->moving_state >= self->moving->record.size &&
           tr_distance(from, *state_position(self->moving, self->moving_state)) > 0;
}

const lane *rounding_name_coarse(const tr_level *level, tr_vec3 from, const tr_vec3 *position) {
    const rounding *self = level->rounding;
    coarse_field moved = self ? field_being_slid(level, position) : (coarse_field){0};
    if (moved.lane && !may_be_anothers(self, from, position)) {
        world_field_mistake(level->world, MISTAKE_COARSE_BODY, moved.record->name,
                            moved.field->name);
    }
    return moved.lane;
}

void rounding_keep_ball_out(const tr_level *level, tr_vec3 from, tr_vec3 *position) {
    /* A box may sink by SKIN, which leaves the centre of this one outside. */
    static const float half = 1.25f * SKIN;
    const tr_box centre = {{-half, -half, -half}, {half, half, half}};
    const lane *rounded = rounding_name_coarse(level, from, position);
    if (rounded) {
        round_clear(level, &centre, rounded, from, position);
    }
}
