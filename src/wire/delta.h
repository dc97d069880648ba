/* Lanes as their differences from what the receiver can guess. Inputs, events, messages and
 * entities all travel this way. */
#pragma once

#include "sim/sample.h"
#include "wire/bits.h"

/* What both sides hold. With no `base` the guess is zero. With `older` too, smooth lanes carry on
 * in a straight line: `base` is `age` frames old, and `older` is `spacing` frames before that. */
typedef struct baseline {
    const uint32_t *base, *older;
    uint32_t age, spacing;
} baseline;

enum { DELTA_BITS_MAX = 1 + LANES_MAX * 49 };

/* `count` is all of the record's lanes, or one of its lanes_seen. */
void delta_write(bit_writer *out, const record *record, uint32_t count, const uint32_t *lanes,
                 baseline from);
void delta_read(bit_reader *in, const record *record, uint32_t count, uint32_t *lanes,
                baseline from);
