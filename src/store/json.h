/* A record's struct as a JSON object, by field name. A vector or quaternion is an array of numbers,
 * and an array of them is an array of arrays. What a JSON number cannot hold is a string: "nan",
 * "inf", "-inf", floats from 1e18, and integers from 2^63. */
#pragma once

#include <jansson.h>

#include "sim/schema.h"

/* For json_dumps: nine digits bring every float back exactly. */
#define RECORD_JSON_FLAGS (JSON_COMPACT | JSON_REAL_PRECISION(9))

typedef enum record_part { RECORD_ALL, RECORD_SAVED, RECORD_LISTED } record_part;

/* Both return a new reference. */
json_t *field_to_json(const tr_field *field, const void *state);
json_t *record_to_json(const record *type, record_part part, const void *state);

/* For readers whose numbers are doubles: turns each integer of a 64-bit field in `object` into a
 * string of its digits. A member that `type` lacks is another build's, so its size decides. */
void record_json_quote_wide(const record *type, json_t *object);

/* Sets the fields that `object` names and leaves the rest, so start from `type->initial`.
 * Unknown names and surplus elements are passed over, and numbers saturate. A value of the wrong
 * shape fails, naming its field. */
bool record_from_json(const record *type, record_part part, const json_t *object, void *state,
                      char error[TR_ERROR_SIZE]);

/* The same two for the text that the database keeps. Free the text; it is NULL without memory. */
char *record_to_text(const record *type, record_part part, const void *state);
bool record_from_text(const record *type, record_part part, const char *text, void *state,
                      char error[TR_ERROR_SIZE]);

/* A whole number that is not negative, or a string of its digits. */
bool json_to_u64(const json_t *value, uint64_t *out);
/* The same, and it may be negative. */
bool json_to_i64(const json_t *value, int64_t *out);
