#include "sim/finite.h"

#include <stdlib.h>

#include "sim/field.h"
#include "sim/level_shapes.h"

/* Whether one float, vector or quaternion of a field may stay. Elsewhere than in what is predicted
 * or has a role, an infinity can be meant: as a best time that nobody has set, for example. */
static bool is_tolerable(const tr_field *field, const float *values) {
    bool strict = field->predicted || field->role;
    for (uint32_t i = 0; i < field_width(field); i++) {
        if (strict ? !__builtin_isfinite(values[i]) : __builtin_isnan(values[i])) {
            return false;
        }
    }
    return true;
}

static bool has_become_infinite(const tr_field *field, const float *now, const float *before) {
    for (uint32_t i = 0; i < field_width(field); i++) {
        if (__builtin_isinf(now[i]) && now[i] != before[i]) {
            return true;
        }
    }
    return false;
}

void state_undo_non_finite(const record *of, void *state, const void *before, mistakes *made,
                           uint64_t tick) {
    for (const tr_field *field = of->fields; field < of->fields + of->field_count; field++) {
        uint32_t size = kind_size(field->kind);
        uint32_t end = field->offset + (field_is_shared_float(field) ? field->size : 0);
        for (uint32_t at = field->offset; at < end; at += size) {
            float *now = (float *)((uint8_t *)state + at);
            const float *was = (const float *)((const uint8_t *)before + at);
            if (!is_tolerable(field, now)) {
                memcpy(now, is_tolerable(field, was) ? (const void *)was : of->initial + at, size);
                mistakes_add(made, (mistake){MISTAKE_NOT_FINITE, of->name, field->name, tick});
            } else if (field->audience != TR_SERVER && of->lane_count > 0 &&
                       has_become_infinite(field, now, was)) {
                mistakes_add(made, (mistake){MISTAKE_INFINITY_SENT, of->name, field->name, tick});
            }
        }
    }
}

const void *finite_or_mended(tr_world *world, const record *of, const void *data, void *copy) {
    if (state_is_finite(of, data)) {
        return data;
    }
    state_undo_non_finite(of, memcpy(copy, data, of->size), of->initial, &world->mistakes,
                          world->header->tick);
    return copy;
}

bool edits_create(tr_world *world) {
    const schema *s = world->schema;
    size_t slots = 0, states_size = 0;
    for (uint32_t type = 0; type < s->type_count; type++) {
        const record *of = &s->types[type].record;
        size_t count = of->float_count ? world->tables[type].count : 0;
        slots += count;
        states_size += count * of->size;
    }
    world->edits = malloc(slots * (sizeof(tr_entity) + sizeof(bool)) + states_size + 1);
    if (!world->edits) {
        return false;
    }
    uint8_t *before = (uint8_t *)(world->edits + slots);
    bool *edited = memset(before + states_size, 0, slots * sizeof(bool));
    for (uint32_t type = 0; type < s->type_count; type++) {
        table *entities = &world->tables[type];
        if (s->types[type].record.float_count) {
            entities->before = before;
            entities->edited = edited;
            before += (size_t)entities->count * s->types[type].record.size;
            edited += entities->count;
        }
    }
    return true;
}

void edits_destroy(tr_world *world) {
    free(world->edits);
}

void *edits_begin(tr_world *world, uint32_t type, uint32_t index) {
    const table *entities = &world->tables[type];
    void *state = world_state(world, type, index);
    if (entities->edited && !entities->edited[index]) {
        size_t size = world->schema->types[type].record.size;
        memcpy(entities->before + index * size, state, size);
        entities->edited[index] = true;
        world->edits[world->edit_count++] = entity_handle(0, type, index);
    }
    return state;
}

void edits_end(tr_world *world) {
    for (const tr_entity *each = world->edits; each < world->edits + world->edit_count; each++) {
        uint32_t type = entity_type_index(*each), index = entity_index(*each);
        const table *entities = &world->tables[type];
        const record *of = &world->schema->types[type].record;
        void *state = world_state(world, type, index);
        if (!state_is_finite(of, state) && !world->lenient) {
            state_undo_non_finite(of, state, entities->before + (size_t)index * of->size,
                                  &world->mistakes, world->header->tick);
        }
        entities->edited[index] = false;
    }
    world->edit_count = 0;
}

bool body_may_move(const tr_level *level, const char *call, tr_vec3 from, tr_vec3 velocity,
                   float dt) {
    tr_vec3 by = tr_scale(velocity, dt);
    if (level->world && !(vec3_is_finite(from) && vec3_is_finite(by))) {
        world_mistake(level->world, MISTAKE_ARGUMENT_NOT_FINITE, call);
    }
    return in_extent(from) && in_extent(by) && dt >= 0;
}
