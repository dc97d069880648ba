#include "store/json.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/text.h"
#include "sim/field.h"
#include "sim/list.h"

/* PostgreSQL would spell a larger float out as an integer that nothing can read. */
#define NUMBER_LIMIT 1e18

static bool is_wide(const tr_field *field) {
    return field->kind == TR_KIND_I64 || field->kind == TR_KIND_U64;
}

static json_t *scalar_to_json(const tr_field *field, const void *state, uint32_t scalar) {
    if (is_wide(field)) {
        int64_t value;
        memcpy(&value, (const char *)state + field->offset + scalar * sizeof value, sizeof value);
        return value < 0 && field->kind == TR_KIND_U64 ? json_sprintf("%" PRIu64, (uint64_t)value)
                                                       : json_integer(value);
    }
    double value = field_get(field, state, scalar);
    if (field->kind == TR_KIND_BOOL) {
        return json_boolean(value != 0);
    }
    if (!(fabs(value) < NUMBER_LIMIT)) {
        return isnan(value) ? json_string("nan") : json_sprintf("%.9g", value);
    }
    return field_is_float(field) ? json_real(value) : json_integer((json_int_t)value);
}

/* The `count` scalars from `first`: one number, a vector, or an array of either. */
static json_t *span_to_json(const tr_field *field, const void *state, uint32_t first,
                            uint32_t count) {
    if (count == 1) {
        return scalar_to_json(field, state, first);
    }
    uint32_t step = count > field_width(field) ? field_width(field) : 1;
    json_t *array = json_array();
    for (uint32_t at = 0; at < count; at += step) {
        json_array_append_new(array, span_to_json(field, state, first + at, step));
    }
    return array;
}

json_t *field_to_json(const tr_field *field, const void *state) {
    if (field->kind != TR_KIND_TEXT) {
        return span_to_json(field, state, 0, field_scalars(field));
    }
    char text[RECORD_SIZE_MAX];
    text_copy(text, field->size, (bytes){(const uint8_t *)state + field->offset, field->size});
    return json_string(text);
}

static json_t *list_to_json(const list *of, const void *state) {
    uint32_t width = field_width(of->field);
    json_t *array = json_array();
    for (uint32_t i = 0; i < list_length(of, state); i++) {
        json_array_append_new(array, span_to_json(of->field, state, i * width, width));
    }
    return array;
}

json_t *record_to_json(const record *type, record_part part, const void *state) {
    json_t *object = json_object();
    for (uint32_t i = 0; i < type->field_count; i++) {
        const tr_field *field = &type->fields[i];
        if (part == RECORD_ALL || (part == RECORD_SAVED ? field->saved : field->listed)) {
            const list *as_list = list_of(type, field);
            json_object_set_new(object, field->name,
                                as_list ? list_to_json(as_list, state)
                                        : field_to_json(field, state));
        }
    }
    return object;
}

/* Returns a new reference to what should stand in place of `value`. */
static json_t *quote_integers(json_t *value, bool all) {
    static const json_int_t EXACT_MAX = (1LL << 53) - 1;
    json_int_t number = json_integer_value(value);
    if (json_is_integer(value) && (all || number > EXACT_MAX || number < -EXACT_MAX)) {
        return json_sprintf("%" JSON_INTEGER_FORMAT, number);
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        json_array_set_new(value, i, quote_integers(json_array_get(value, i), all));
    }
    return json_incref(value);
}

void record_json_quote_wide(const record *type, json_t *object) {
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        bool wide = false;
        for (uint32_t i = 0; i < type->field_count; i++) {
            const tr_field *field = &type->fields[i];
            wide = wide || (is_wide(field) && strcmp(field->name, json_object_iter_key(at)) == 0);
        }
        json_object_iter_set_new(object, at, quote_integers(json_object_iter_value(at), wide));
    }
}

static bool is_all_digits(const char *text) {
    return *text && !text[strspn(text, "0123456789")];
}

bool json_to_u64(const json_t *value, uint64_t *out) {
    const char *digits = json_string_value(value);
    if (!digits) {
        *out = (uint64_t)json_integer_value(value);
        return json_is_integer(value) && json_integer_value(value) >= 0;
    }
    errno = 0;
    *out = strtoull(digits, NULL, 10);
    return is_all_digits(digits) && errno == 0;
}

bool json_to_i64(const json_t *value, int64_t *out) {
    const char *text = json_string_value(value);
    if (!text) {
        *out = json_integer_value(value);
        return json_is_integer(value);
    }
    const char *digits = text[0] == '-' ? text + 1 : text;
    errno = 0;
    *out = strtoll(text, NULL, 10);
    return is_all_digits(digits) && errno == 0;
}

static bool scalar_from_json(const tr_field *field, const json_t *value, void *state,
                             uint32_t scalar) {
    uint64_t whole;
    if ((field->kind == TR_KIND_I64 && json_to_i64(value, (int64_t *)&whole)) ||
        (field->kind == TR_KIND_U64 && json_to_u64(value, &whole))) {
        memcpy((char *)state + field->offset + scalar * sizeof whole, &whole, sizeof whole);
        return true;
    }
    const char *word = field_is_float(field) ? json_string_value(value) : NULL;
    if (word) {
        char *end;
        float special = strtof(word, &end);
        memcpy((char *)state + field->offset + scalar * sizeof special, &special, sizeof special);
        return *word && !*end;
    }
    if (!json_is_number(value) && !json_is_boolean(value)) {
        return false;
    }
    field_set(field, state, scalar, json_is_true(value) ? 1 : json_number_value(value));
    return true;
}

static bool element_from_json(const tr_field *field, const json_t *value, void *state,
                              uint32_t element) {
    uint32_t width = field_width(field);
    if (width == 1) {
        return scalar_from_json(field, value, state, element);
    }
    bool fits = json_array_size(value) == width;
    for (uint32_t i = 0; fits && i < width; i++) {
        fits = scalar_from_json(field, json_array_get(value, i), state, element * width + i);
    }
    return fits;
}

/* A lone element reads as an array of one, so a field may grow into an array and back. */
static bool field_from_json(const tr_field *field, const json_t *value, void *state) {
    if (field->kind == TR_KIND_TEXT) {
        if (json_is_string(value)) {
            text_copy((char *)state + field->offset, field->size,
                      text_bytes(json_string_value(value)));
        }
        return json_is_string(value);
    }
    const json_t *first = json_array_get(value, 0);
    if (!json_is_array(value) || (field_width(field) > 1 && first && !json_is_array(first))) {
        return element_from_json(field, value, state, 0);
    }
    uint32_t elements = field_scalars(field) / field_width(field);
    bool fits = true;
    for (uint32_t i = 0; fits && i < elements && i < json_array_size(value); i++) {
        fits = element_from_json(field, json_array_get(value, i), state, i);
    }
    return fits;
}

/* A length that is given is believed, since another build may have left an array longer than that.
 * Otherwise it is that of the longest array that shares it. */
static bool lengths_from_json(const record *type, record_part part, const json_t *object,
                              void *state, char *error) {
    for (const list *each = type->lists; each < type->lists + type->list_count; each++) {
        const json_t *given = json_object_get(object, each->length->name);
        double length =
            json_is_number(given)
                ? json_number_value(given)
                : MAX(list_length(each, state),
                      (double)json_array_size(json_object_get(object, each->field->name)));
        if (part != RECORD_ALL && !each->field->saved) {
            continue;
        }
        if (length > each->capacity) {
            return fail(error, "list \"%s\" holds %u elements, not %.0f", each->field->name,
                        each->capacity, length);
        }
        field_set(each->length, state, 0, length);
    }
    return true;
}

bool record_from_json(const record *type, record_part part, const json_t *object, void *state,
                      char error[TR_ERROR_SIZE]) {
    static const char *const shape_by_width[] = {
        [1] = "numbers", [3] = "vectors, as [x, y, z]", [4] = "quaternions, as [x, y, z, w]"};
    if (!json_is_object(object)) {
        return fail(error, "it is not a JSON object");
    }
    for (uint32_t i = 0; i < type->field_count; i++) {
        const tr_field *field = &type->fields[i];
        const json_t *value = json_object_get(object, field->name);
        bool wanted = value && !json_is_null(value) && (part == RECORD_ALL || field->saved);
        if (wanted && !field_from_json(field, value, state)) {
            return fail(error, "field \"%s\" takes only %s", field->name,
                        field->kind == TR_KIND_TEXT ? "text" : shape_by_width[field_width(field)]);
        }
    }
    return lengths_from_json(type, part, object, state, error);
}

char *record_to_text(const record *type, record_part part, const void *state) {
    json_t *object = record_to_json(type, part, state);
    char *text = json_dumps(object, RECORD_JSON_FLAGS);
    json_decref(object);
    return text;
}

bool record_from_text(const record *type, record_part part, const char *text, void *state,
                      char error[TR_ERROR_SIZE]) {
    json_error_t problem;
    json_t *object = json_loads(text, JSON_DECODE_ANY, &problem);
    if (!object) {
        return fail(error, "%s", problem.text);
    }
    bool read = record_from_json(type, part, object, state, error);
    json_decref(object);
    return read;
}
