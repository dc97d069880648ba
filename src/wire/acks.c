#include "wire/acks.h"

/* A packet counts as lost once this many later ones have been sent. */
enum { LOSS_AGE = 16, HELD_BITS = 7 };

void acks_add(acks *window, uint64_t number, uint32_t earlier) {
    uint64_t marks = (uint64_t)earlier << 1 | 1;
    if (number <= window->newest) {
        window->seen |= mask_aged(marks, window->newest - number);
        return;
    }
    uint64_t advance = number - window->newest;
    window->first = window->newest ? window->first : number;
    window->seen = mask_aged(window->seen, advance) | marks;
    window->newest = number;
    for (uint64_t age = LOSS_AGE;
         age < LOSS_AGE + advance && age < 64 && age <= number - window->first; age++) {
        window->loss += ((float)(~window->seen >> age & 1) - window->loss) / 64;
    }
    /* Denormal floats are slow. */
    window->loss = window->loss < 1e-6f ? 0 : window->loss;
}

ack ack_of(const acks *window, uint64_t held_ns) {
    uint64_t held_ms = (held_ns + 500000) / 1000000;
    return (ack){window->newest != 0, (uint32_t)window->newest, (uint32_t)(window->seen >> 1),
                 held_ms < HELD_UNKNOWN ? (uint32_t)held_ms : HELD_UNKNOWN};
}

void ack_write(bit_writer *out, ack sent, uint32_t number_bits) {
    put_bits(out, sent.any, 1);
    if (sent.any) {
        bool gaps = sent.earlier != UINT32_MAX;
        put_bits(out, low_bits(sent.newest, number_bits) << HELD_BITS | sent.held_ms,
                 number_bits + HELD_BITS);
        put_bits(out, gaps ? (uint64_t)sent.earlier << 1 | 1 : 0, gaps ? 33 : 1);
    }
}

ack ack_read(bit_reader *in, uint32_t number_bits) {
    ack got = {.any = get_bits(in, 1)};
    if (got.any) {
        got.held_ms = (uint32_t)get_bits(in, HELD_BITS);
        got.newest = (uint32_t)get_bits(in, number_bits);
        got.earlier = get_bits(in, 1) ? (uint32_t)get_bits(in, 32) : UINT32_MAX;
    }
    return got;
}

void round_trip_add(float *smoothed_ms, uint64_t sent_ns, uint64_t acked_ns, uint32_t held_ms) {
    if (held_ms == HELD_UNKNOWN || sent_ns == 0) {
        return;
    }
    float measured = (float)(int64_t)(acked_ns - sent_ns) / 1e6f - (float)held_ms;
    measured = measured > 0.01f ? measured : 0.01f;
    *smoothed_ms += *smoothed_ms > 0 ? (measured - *smoothed_ms) / 16 : measured;
}
