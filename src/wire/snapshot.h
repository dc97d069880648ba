/* The entities in a snapshot. Each client holds entities in numbered tracks, and a snapshot is a
 * list of changes to them in rising order. A change that follows the last one and shares its
 * baselines, as nearly all do, is announced by one bit. */
#pragma once

#include "sim/world.h"
#include "wire/delta.h"

typedef enum change_kind { CHANGE_END, CHANGE_GONE, CHANGE_FULL, CHANGE_DELTA } change_kind;

/* The baselines are `age` and `age + spacing` frames old; a spacing of 0 means only one. */
typedef struct change {
    uint16_t track;
    uint8_t kind;
    uint8_t age, spacing;
} change;

/* What the list has said so far. Starts as zeros. */
typedef struct change_context {
    uint32_t next_track;
    uint8_t age, spacing;
} change_context;

/* What a budget allows for announcing one change. */
enum { CHANGE_BITS_TYPICAL = 12 };

static inline bool change_follows(const change_context *context, change next) {
    return next.kind == CHANGE_DELTA && next.track == context->next_track &&
           next.age == context->age && next.spacing == context->spacing;
}

void change_write(bit_writer *out, change_context *context, change sent);
change change_read(bit_reader *in, change_context *context);

/* The body of CHANGE_FULL: the entity's handle and tag, how much of it the client may see, and
 * those lanes. That of CHANGE_DELTA is delta_write's, with all else as in its baseline. */
void full_write(bit_writer *out, const entity_type *type, const uint32_t *sample, sight level);
sight full_read(bit_reader *in, const schema *schema, uint32_t type, uint32_t *sample);
