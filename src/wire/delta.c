#include "wire/delta.h"

static void guess(const lane *of, uint32_t count, baseline from, uint32_t *lanes) {
    if (!from.base) {
        memset(lanes, 0, count * sizeof *lanes);
        return;
    }
    if (!from.older) {
        memcpy(lanes, from.base, count * sizeof *lanes);
        return;
    }
    int64_t ratio = ((from.age << 16) + from.spacing / 2) / from.spacing;
    for (uint32_t i = 0; i < count; i++) {
        int32_t moved = (int32_t)lane_wrap(&of[i], from.base[i] - from.older[i]);
        lanes[i] = from.base[i] + (of[i].smooth ? (uint32_t)((moved * ratio + 0x8000) >> 16) : 0);
    }
}

/* One bit says whether anything differs; one for each field, and within a field of several lanes
 * one for each lane. A lane that differs then gives its difference. */
void delta_write(bit_writer *out, const record *record, uint32_t count, const uint32_t *lanes,
                 baseline from) {
    const lane *of = record->lanes;
    uint32_t wrong[LANES_MAX], any = 0;
    guess(of, count, from, wrong);
    for (uint32_t i = 0; i < count; i++) {
        any |= wrong[i] = lane_wrap(&of[i], lanes[i] - wrong[i]);
    }
    /* A local copy stays in registers, which the stores through `data` would otherwise spill. */
    bit_writer to = *out;
    put_bits(&to, any != 0, 1);
    for (uint32_t i = 0; any && i < count;) {
        uint32_t end = i + of[i].run, differs = 0;
        for (uint32_t j = i; j < end; j++) {
            differs |= wrong[j];
        }
        if (!differs || end - i > 1) {
            put_bits(&to, differs != 0, 1);
        }
        for (; differs && i < end; i++) {
            uint32_t length;
            uint64_t code = code_of(zigzag(wrong[i]) - 1, of[i].order, &length);
            put_bits(&to, wrong[i] ? code << 1 | 1 : 0, wrong[i] ? length + 1 : 1);
        }
        i = end;
    }
    *out = to;
}

void delta_read(bit_reader *in, const record *record, uint32_t count, uint32_t *lanes,
                baseline from) {
    const lane *of = record->lanes;
    bit_reader source = *in;
    guess(of, count, from, lanes);
    for (uint32_t i = get_bits(&source, 1) ? 0 : count; i < count;) {
        uint32_t end = i + of[i].run;
        for (i = end - i == 1 || get_bits(&source, 1) ? i : end; i < end; i++) {
            uint64_t bits = peek_bits(&source);
            uint32_t length = 0;
            if (bits & 1) {
                lanes[i] += unzigzag(code_value(bits >> 1, of[i].order, &length) + 1);
            }
            skip_bits(&source, length + 1);
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        lanes[i] = lane_wrap(&of[i], lanes[i]);
    }
    *in = source;
}
