#include "sim/record.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/text.h"
#include "sim/abi.h"
#include "sim/field.h"

enum { AIM_BITS = 16, BITS_MAX = 24 };

/* The order of a float's code. A lane is coarse if it has few bits, or few steps in a unit. */
enum { WIDE_ORDER = 4, COARSE_ORDER = 2, COARSE_BITS_MAX = 10, COARSE_STEPS_MAX = 256 };

/* Bytes that a lane is taken to need on the wire, and that all of one record's may. */
enum { BYTE_LANE_COST = 2, WIDE_LANE_COST = 5, RECORD_COST_MAX = 800 };

static const char *shape_fault(const tr_field *field, uint32_t struct_size) {
    if (!kind_size(field->kind) || field->size == 0 || field->size % kind_size(field->kind)) {
        return "its kind does not fit its size: declare it with TR_FIELD";
    }
    if (field->size > struct_size || field->offset > struct_size - field->size) {
        return "it lies outside the struct: is it from another type's table?";
    }
    if (field->offset % field_scalar_size(field) || struct_size % field_scalar_size(field)) {
        return "it is misaligned: do not pack the struct";
    }
    if ((unsigned)field->audience > TR_SERVER || (unsigned)field->blend > TR_ANGLE ||
        (unsigned)field->role > TR_OFFSET) {
        return "its audience, blend or role is unknown";
    }
    bool single = field->size == kind_size(field->kind);
    if (field->role == TR_POSITION && !(single && field->kind == TR_KIND_VEC3)) {
        return "a position must be one tr_vec3";
    }
    if (field->role == TR_OFFSET && !(single && field->kind == TR_KIND_VEC3)) {
        return "an offset must be one tr_vec3";
    }
    if (field->role == TR_PARENT && !(single && field->kind == TR_KIND_U32)) {
        return "a parent must be one tr_entity";
    }
    if (field->role == TR_ORIENTATION &&
        !(single && (field->kind == TR_KIND_QUAT || field->kind == TR_KIND_FLOAT))) {
        return "an orientation must be one tr_quat or one float";
    }
    return field->role && field->audience != TR_ALL ? "a field with a role must be TR_ALL" : NULL;
}

static const char *precision_fault(const tr_field *field) {
    bool angle = field->blend == TR_ANGLE, bounded = field->min < field->max;
    if (!field_is_float(field) &&
        (field->step || field->owner_step || field->bits || field->blend)) {
        return "only floats, vectors and quaternions take a step, bits or a blend";
    }
    if (!(field->step >= 0 && field->step < 1e9f) || (field->step && field->bits)) {
        return "give either a positive step or a number of bits";
    }
    if (!(field->owner_step >= 0 || field->owner_step == TR_EXACT) ||
        (field->owner_step && field->audience >= TR_OWNER)) {
        return "owner_step is a positive step or TR_EXACT, on a field that others receive too";
    }
    if (field->bits == 1 || field->bits > BITS_MAX) {
        return "bits go from 2 to 24";
    }
    if (angle && (field->step || field->kind == TR_KIND_QUAT)) {
        return "TR_ANGLE takes bits, not a step, and quaternions use TR_LERP";
    }
    if (!(bounded || (field->min == 0 && field->max == 0)) ||
        (field->bits && !angle && !bounded && field->kind != TR_KIND_QUAT)) {
        return "it needs a min below its max";
    }
    return NULL;
}

static const char *use_fault(const tr_field *field, record_use use) {
    bool entity = use == USE_PLAYER || use == USE_ENTITY, bounded = field->min < field->max;
    bool from_client = use == USE_INPUT || use == USE_MESSAGE;
    if (field->saved && use != USE_PLAYER) {
        return "only fields of the first entity type are saved";
    }
    if (!entity && (field->predicted || field->role || field->owner_step)) {
        return "only an entity's fields can be predicted or have a role or an owner_step";
    }
    if (field->predicted && field->audience == TR_SERVER) {
        return "a predicted field must reach its owner, so it cannot be TR_SERVER";
    }
    if (!entity && field->audience != TR_ALL &&
        !(use == USE_ROOM && field->audience == TR_SERVER)) {
        return "it has no owner, so it cannot have that audience";
    }
    if ((field->once || field->sticky) && use != USE_INPUT) {
        return "only inputs are once or sticky";
    }
    bool may_be_room = use == USE_ROOM || use == USE_RESULT; /* one table may serve as both */
    if ((field->choosable && use != USE_SETTINGS) || (field->listed && !may_be_room)) {
        return "only settings are choosable, and only the room's fields are listed";
    }
    if (field->listed && field->audience != TR_ALL) {
        return "anyone may see a listed field, so it cannot be TR_SERVER";
    }
    if (field->listed && field->length) {
        return "a list of variable length cannot be listed";
    }
    if (from_client && field_is_float(field) && !bounded && field->blend != TR_ANGLE &&
        field->kind != TR_KIND_QUAT) {
        return "a float from a client needs a min and a max";
    }
    if (from_client && bounded && (field_scalar_size(field) == 8 || field->kind == TR_KIND_TEXT)) {
        return "text and 64-bit integers take no range";
    }
    if (field->choices && (field_is_float(field) || field->size != field_scalar_size(field))) {
        return "choices need one integer";
    }
    return NULL;
}

/* Every byte must be a field's or padding: what is undeclared would not survive a keyframe. */
static bool map_bytes(record *out, char *error) {
    uint8_t owners[RECORD_SIZE_MAX] = {0};
    uint32_t alignment = 1;
    for (uint32_t i = 0; i < out->field_count; i++) {
        const tr_field *field = &out->fields[i];
        for (uint32_t at = field->offset; at < field->offset + field->size; at++) {
            if (owners[at]) {
                return fail(error, "%s.%s: it overlaps %s", out->name, field->name,
                            out->fields[owners[at] - 1].name);
            }
            owners[at] = (uint8_t)(i + 1);
        }
        alignment = max_u32(alignment, field_scalar_size(field));
        if (field->kind == TR_KIND_TEXT) {
            out->padding[out->padding_count++] = (uint16_t)(field->offset + field->size - 1);
        }
    }
    for (uint32_t at = 0; at < out->size; at++) {
        uint32_t start = at;
        for (; at < out->size && !owners[at]; at++) {
            out->padding[out->padding_count++] = (uint16_t)at;
        }
        uint32_t next =
            at < out->size ? field_scalar_size(&out->fields[owners[at] - 1]) : alignment;
        if (at - start >= next) {
            return fail(error,
                        "%s: the member after %s (bytes %u to %u) is not in its field table: "
                        "declare it, as TR_SERVER if clients do not need it",
                        out->name, start ? out->fields[owners[start - 1] - 1].name : "its start",
                        start, at - 1);
        }
    }
    return true;
}

static lane float_lane(const tr_field *field, bool fine, record_use use) {
    lane made = {.form = LANE_STEPPED, .low = field->min, .high = field->max, .order = WIDE_ORDER};
    made.bounded = field->min < field->max;
    if (field->kind == TR_KIND_QUAT) {
        made.low = -1, made.high = 1, made.bounded = true;
    }
    float step = fine ? field->owner_step : field->step;
    uint32_t bits = field->bits ? field->bits : field->blend == TR_ANGLE ? AIM_BITS : 0;
    if (use == USE_SETTINGS || step == TR_EXACT || (step == 0 && bits == 0)) {
        made.form = LANE_EXACT;
        return made;
    }
    if (step > 0) {
        /* 0.001f is not quite a thousandth, and whole numbers should stay whole. */
        double whole = __builtin_floor(1.0 / step + 0.5);
        made.per_step = __builtin_fabs(whole * step - 1) < 1e-6 ? whole : 1.0 / step;
    } else if (field->blend == TR_ANGLE) {
        made.form = LANE_ANGLE;
        made.spare_bits = (uint8_t)(32 - bits);
        made.per_step = (1u << bits) / 6.283185307179586;
    } else {
        made.per_step = ((1u << bits) - 2) / (made.high - made.low);
    }
    if ((step <= 0 && bits <= COARSE_BITS_MAX) || made.per_step <= COARSE_STEPS_MAX) {
        made.order = made.form == LANE_ANGLE || field->kind == TR_KIND_QUAT ? 0 : COARSE_ORDER;
    }
    made.step = 1 / made.per_step;
    made.low = __builtin_ceil(made.low * made.per_step - 1e-6);
    made.high = __builtin_floor(made.high * made.per_step + 1e-6);
    made.smooth = field->blend != TR_SNAP;
    made.widens = made.smooth && made.order > 0 && use <= USE_ROOM;
    if (made.widens) {
        made.order -= COARSE_ORDER; /* the baseline's age adds to it again */
    }
    return made;
}

static lane lane_for(const tr_field *field, bool fine, record_use use) {
    static const uint8_t forms[] = {
        [TR_KIND_BOOL] = LANE_BOOL, [TR_KIND_I8] = LANE_I8,   [TR_KIND_U8] = LANE_U8,
        [TR_KIND_I16] = LANE_I16,   [TR_KIND_U16] = LANE_U16, [TR_KIND_I32] = LANE_I32,
        [TR_KIND_U32] = LANE_U32,   [TR_KIND_I64] = LANE_I32, [TR_KIND_U64] = LANE_I32,
        [TR_KIND_TEXT] = LANE_I32};
    lane made = field_is_float(field) ? float_lane(field, fine, use)
                                      : (lane){.form = forms[field->kind],
                                               .low = field->min,
                                               .high = field->max,
                                               .bounded = field->min < field->max};
    made.predicted = field->predicted && (fine || field->owner_step == 0);
    made.once = field->once;
    made.sticky = field->sticky || field->blend == TR_ANGLE || field->kind == TR_KIND_QUAT;
    return made;
}

static void add_lanes(record *out, const tr_field *field, bool fine, record_use use) {
    lane made = lane_for(field, fine, use);
    uint32_t first = out->lane_count;
    for (uint32_t at = 0; at < field->size;) {
        if (field->kind == TR_KIND_TEXT && field->size - at < 4) {
            made.form = LANE_U8;
        }
        made.offset = (uint16_t)(field->offset + at);
        out->lanes[out->lane_count++] = made;
        at += made.form <= LANE_U8 ? 1 : made.form <= LANE_U16 ? 2 : 4;
    }
    for (; first < out->lane_count; first += RUN_MAX) {
        out->lanes[first].run = (uint8_t)min_u32(out->lane_count - first, RUN_MAX);
    }
}

static void find_floats(record *out) {
    for (const tr_field *field = out->fields; field < out->fields + out->field_count; field++) {
        for (uint32_t at = 0; field_is_shared_float(field) && at < field->size;
             at += sizeof(float)) {
            out->floats[out->float_count++] = (uint16_t)(field->offset + at);
        }
    }
}

static const char *list_fault(const record *of, const list *made, record_use use) {
    const tr_field *field = made->field, *length = made->length;
    if (use == USE_INPUT || use == USE_SETTINGS || field->kind == TR_KIND_TEXT) {
        return "inputs, settings and text cannot be lists";
    }
    if (!length || length->size != kind_size(length->kind) || length->length ||
        (length->kind != TR_KIND_U8 && length->kind != TR_KIND_U16 &&
         length->kind != TR_KIND_U32)) {
        return "its length must name one uint8_t, uint16_t or uint32_t of the same struct";
    }
    if (length->kind == TR_KIND_U8 && made->capacity > UINT8_MAX) {
        return "its length is a uint8_t, which cannot count that far";
    }
    if (field->audience != length->audience || field->saved != length->saved) {
        return "a list and its length must have the same audience, and be saved together";
    }
    if (field->predicted || length->predicted || field->role || field->owner_step ||
        field->blend == TR_LERP) {
        return "a list cannot be predicted or blended, nor have a role or an owner_step";
    }
    for (const list *other = of->lists; other < made; other++) {
        if (other->length == length && other->capacity != made->capacity) {
            return "lists that share a length must have as many elements";
        }
    }
    return NULL;
}

static bool compile_lists(record *out, record_use use, char *error) {
    out->list_sight = SIGHT_LEVELS;
    for (const tr_field *field = out->fields; field < out->fields + out->field_count; field++) {
        if (!field->length) {
            continue;
        }
        uint32_t element_size = kind_size(field->kind);
        list *made = &out->lists[out->list_count++];
        *made = (list){.field = field,
                       .length = field_find(out, field->length),
                       .lane = lane_for(field, false, use),
                       .capacity = field->size / element_size,
                       .element_size = element_size,
                       .width = max_u32(element_size / sizeof(uint32_t), 1),
                       .first_element = out->list_elements};
        const char *fault = list_fault(out, made, use);
        if (fault) {
            return fail(error, "%s.%s: %s", out->name, field->name, fault);
        }
        out->list_elements += made->capacity;
        out->list_sight = (sight)min_u32(out->list_sight, field->audience);
        out->lists_in_lanes = use > USE_ROOM;
    }
    return true;
}

static bool has_lanes(const record *of, const tr_field *field) {
    for (uint32_t i = 0; !of->lists_in_lanes && i < of->list_count; i++) {
        if (of->lists[i].field == field || of->lists[i].length == field) {
            return false;
        }
    }
    return true;
}

static bool compile_lanes(record *out, record_use use, char *error) {
    for (int level = SIGHT_ALL; level < SIGHT_LEVELS; level++) {
        for (uint32_t i = 0; use != USE_RESULT && i < out->field_count; i++) {
            const tr_field *field = &out->fields[i];
            bool fine = level == SIGHT_OWNER && field->owner_step != 0;
            if (((int)field->audience == level || fine) && has_lanes(out, field)) {
                add_lanes(out, field, fine, use);
            }
        }
        out->lanes_seen[level] = out->lane_count;
    }
    uint32_t limit = use == USE_INPUT ? INPUT_LANES_MAX : LANES_MAX, cost = 0;
    for (uint32_t i = 0; i < out->lane_count; i++) {
        cost += out->lanes[i].form <= LANE_U8 ? BYTE_LANE_COST : WIDE_LANE_COST;
    }
    /* However its values fall, one entity must fit in a datagram. */
    return (out->lane_count <= limit && cost <= RECORD_COST_MAX) ||
           fail(error, "%s: it sends %u values; the limit is %u, or %d wider than a byte",
                out->name, out->lane_count, limit, RECORD_COST_MAX / WIDE_LANE_COST);
}

static bool adopt_field(record *out, const tr_field *field, record_use use, char *error) {
    if (!field->name || !field->name[0] || strlen(field->name) > FIELD_NAME_MAX) {
        return fail(error, "%s: field %u needs a name of 1 to %d characters", out->name,
                    out->field_count, FIELD_NAME_MAX);
    }
    const char *fault = field_find(out, field->name) ? "it is declared twice" : NULL;
    fault = fault ? fault : shape_fault(field, out->size);
    fault = fault ? fault : precision_fault(field);
    fault = fault ? fault : use_fault(field, use);
    if (fault) {
        return fail(error, "%s.%s: %s", out->name, field->name, fault);
    }
    out->fields[out->field_count++] = *field;
    out->predicted |= field->predicted;
    out->saved |= field->saved;
    out->blended |= field->blend != TR_SNAP;
    out->has_text |= field->kind == TR_KIND_TEXT;
    for (uint32_t i = 0; field->kind != TR_KIND_TEXT && i < field_scalars(field); i++) {
        double unrotated = i % 4 == 3 ? 1 : 0; /* x, y, z, w */
        field_set(field, out->initial, i, field->kind == TR_KIND_QUAT ? unrotated : field->initial);
    }
    return true;
}

bool record_compile(record *out, const tr_record *source, size_t field_stride, record_use use,
                    char error[TR_ERROR_SIZE]) {
    *out = (record){.name = source->name ? source->name : "", .size = source->size};
    uint32_t limit = use <= USE_ROOM || use == USE_RESULT ? RECORD_SIZE_MAX : PARCEL_SIZE_MAX;
    if (strlen(out->name) > FIELD_NAME_MAX || source->size > limit ||
        source->field_count > FIELDS_MAX || (source->field_count && !source->fields)) {
        return fail(error, "%.60s: the limits are %u bytes, %d fields and a name of %d characters",
                    out->name, limit, FIELDS_MAX, FIELD_NAME_MAX);
    }
    out->fields = calloc(source->field_count + 1, sizeof(tr_field));
    out->initial = calloc(source->size + 1, 1);
    out->padding = calloc(source->size + 1, sizeof(uint16_t));
    out->lanes = calloc(source->size + 1, sizeof(lane));
    out->floats = calloc(source->size / sizeof(float) + 1, sizeof(uint16_t));
    out->lists = calloc(source->field_count + 1, sizeof(list));
    if (!out->fields || !out->initial || !out->padding || !out->floats || !out->lanes ||
        !out->lists) {
        return fail(error, "out of memory");
    }
    for (uint32_t i = 0; i < source->field_count; i++) {
        tr_field field;
        if (!abi_read(&field, sizeof field, source->fields, field_stride, i)) {
            return fail(error, "%s.%.60s: " ABI_TOO_NEW, out->name, field.name ? field.name : "");
        }
        if (!adopt_field(out, &field, use, error)) {
            return false;
        }
    }
    if (!map_bytes(out, error) || !compile_lists(out, use, error)) {
        return false;
    }
    find_floats(out);
    return compile_lanes(out, use, error);
}

void record_free(record *record) {
    free(record->fields);
    free(record->initial);
    free(record->padding);
    free(record->floats);
    free(record->lanes);
    free(record->lists);
}

uint64_t record_hash(const record *record, uint64_t seed) {
    seed = hash_bytes(record->name, strlen(record->name), seed);
    for (uint32_t i = 0; i < record->field_count; i++) {
        const tr_field *f = &record->fields[i];
        const double facts[] = {f->size, f->kind,       f->audience, f->blend,     f->role,
                                f->step, f->owner_step, f->bits,     f->predicted, f->once,
                                f->min,  f->max,        f->sticky};
        if (f->audience != TR_SERVER) {
            seed = hash_bytes(facts, sizeof facts, hash_bytes(f->name, strlen(f->name), seed));
            seed = f->length ? hash_bytes(f->length, strlen(f->length), seed) : seed;
        }
    }
    return seed;
}
