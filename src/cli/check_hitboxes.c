/* A shooter's client has zeros for what it is not sent, and the server judges a shot on the same.
 */
#include <inttypes.h>

#include "base/text.h"
#include "cli/check.h"
#include "sim/hitbox.h"

static uint32_t hitboxes_on(const entity_type *type, const void *state) {
    uint32_t on = 0;
    for (uint32_t i = 0; i < type->def.hitbox_count; i++) {
        on |= (uint32_t)hitbox_is_on(&type->hitboxes[i], state) << i;
    }
    return on;
}

/* Zeroes the private fields in turn, and returns the first that changes which are on; or NULL. */
static const tr_field *private_cause(const entity_type *type, const void *state) {
    const record *of = &type->record;
    uint32_t on = hitboxes_on(type, state);
    _Alignas(8) uint8_t seen[RECORD_SIZE_MAX];
    memcpy(seen, state, of->size);
    for (const tr_field *field = of->fields; field < of->fields + of->field_count; field++) {
        if (field->audience != TR_ALL) {
            memset(seen + field->offset, 0, field->size);
            if (hitboxes_on(type, seen) != on) {
                return field;
            }
        }
    }
    return NULL;
}

bool hitboxes_check(const tr_world *world, char error[TR_ERROR_SIZE]) {
    const schema *s = world->schema;
    for (uint32_t index = 0; index < s->room_type && !s->game.rollback; index++) {
        const entity_type *type = &s->types[index];
        for (tr_entity each = 0; type->def.hitbox_count && (each = tr_next(world, index, each));) {
            const tr_field *cause = private_cause(type, tr_get(world, each, index));
            if (cause) {
                return fail(error,
                            "tick %" PRIu64 ": a hitbox's `when` reads %s.%s, which a shooter is "
                            "not sent: make it TR_ALL",
                            tr_tick(world), type->record.name, cause->name);
            }
        }
    }
    return true;
}
