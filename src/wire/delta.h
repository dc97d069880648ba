/* Lanes as their differences from what the receiver can guess. Inputs, events, messages and
 * entities all travel this way. */
#pragma once

#include "sim/sample.h"
#include "wire/bits.h"

enum { BASELINES_MAX = 3 };

/* What both sides hold: `count` earlier values of the lanes, the first `age` frames old and each
 * next one `spacing` frames older. The guess from none is zero, and from one that nothing moved.
 * From two, smooth lanes carry on in a line; from three, the sender may choose a curve. */
typedef struct baseline {
    uint32_t count, age, spacing;
    const uint32_t *lanes[BASELINES_MAX];
} baseline;

/* `count` is all of the record's lanes, or one of its lanes_seen. */
void delta_write(bit_writer *out, const record *record, uint32_t count, const uint32_t *lanes,
                 const baseline *from);
void delta_read(bit_reader *in, const record *record, uint32_t count, uint32_t *lanes,
                const baseline *from);
