#include "sim/attachment.h"

#include "sim/finite.h"
#include "sim/hitbox.h"

/* One entity of a chain of parents. */
typedef struct link {
    const entity_type *type;
    const uint8_t *state;
    uint32_t tag;
    tr_entity entity; /* of a parent */
} link;

pose pose_of(const entity_type *type, const void *state) {
    return (pose){*state_position(type, state), hitbox_rotation(type, state)};
}

/* Fills in the parents of chain[0], and returns how many. */
static uint32_t find_parents(const tr_world *world, link chain[ATTACHMENT_DEPTH_MAX + 1]) {
    uint32_t count = 0;
    while (chain[count].type->parent) {
        tr_entity parent =
            *(const tr_entity *)(chain[count].state + chain[count].type->parent->offset);
        uint32_t type = entity_type_index(parent);
        const void *state = tr_get(world, parent, type);
        if (!state || !world->schema->types[type].position) {
            break;
        }
        if (count == ATTACHMENT_DEPTH_MAX) {
            return 0;
        }
        chain[++count] =
            (link){&world->schema->types[type], state, world_slot(world, parent)->tag, parent};
    }
    return count;
}

bool attachment_holds(const tr_world *world, const entity_type *type, const void *state) {
    link chain[ATTACHMENT_DEPTH_MAX + 1];
    chain[0] = (link){type, state};
    return find_parents(world, chain) > 0;
}

tr_entity attachment_shared_top(const tr_world *world, const entity_type *type, const void *state) {
    link chain[ATTACHMENT_DEPTH_MAX + 1];
    chain[0] = (link){type, state};
    const link *top = &chain[find_parents(world, chain)];
    return top->type->def.shared && !(top->tag & TAG_DRIVEN) ? top->entity : 0;
}

/* A passenger goes on facing their own way. */
static pose pose_under(pose parent, const link *child) {
    const tr_field *field = child->type->offset;
    tr_vec3 offset = field ? *(const tr_vec3 *)(child->state + field->offset) : tr_v3(0, 0, 0);
    return (pose){tr_add(parent.position, tr_rotate(parent.rotation, offset)),
                  child->tag & TAG_DRIVEN ? hitbox_rotation(child->type, child->state)
                                          : parent.rotation};
}

/* It starts from the top of the chain, so the order in which entities are placed does not matter.
 */
bool attachment_place(const tr_world *world, const entity_type *type, uint32_t tag, void *state) {
    link chain[ATTACHMENT_DEPTH_MAX + 1];
    chain[0] = (link){type, state, tag};
    uint32_t count = find_parents(world, chain);
    if (count == 0) {
        return false;
    }
    pose at = pose_of(chain[count].type, chain[count].state);
    while (count-- > 0) {
        at = pose_under(at, &chain[count]);
    }
    if (vec3_is_finite(at.position)) {
        *state_position(type, state) = at.position;
    }
    if (type->direction && !(tag & TAG_DRIVEN)) {
        void *value = (uint8_t *)state + type->direction->offset;
        if (type->direction->kind == TR_KIND_QUAT) {
            *(tr_quat *)value = at.rotation;
        } else {
            *(float *)value = tr_yaw(tr_rotate(at.rotation, tr_v3(0, 0, -1)));
        }
    }
    return true;
}

static void place_or_name(tr_world *world, uint32_t type, uint32_t index) {
    const entity_type *of = &world->schema->types[type];
    uint8_t *state = world_state(world, type, index);
    tr_entity parent = *(const tr_entity *)(state + of->parent->offset);
    if (!attachment_place(world, of, world->tables[type].slots[index].tag, state) &&
        tr_get(world, parent, entity_type_index(parent))) {
        world_field_mistake(world, MISTAKE_PARENTS, of->record.name, of->parent->name);
    }
}

void attachments_place(tr_world *world) {
    const schema *s = world->schema;
    if (!s->attaches) {
        return;
    }
    for (uint32_t type = 0; type < s->room_type; type++) {
        const table *entities = &world->tables[type];
        for (uint32_t i = 0; s->types[type].parent && i < entities->count; i++) {
            if (entities->slots[i].tag & SLOT_LIVE) {
                place_or_name(world, type, i);
            }
        }
    }
    world_touch(world);
}
