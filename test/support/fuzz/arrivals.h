/* A payload fuzzer's input, after its first byte. Each payload follows a varint of twice its size,
 * plus one if another arrives in the same tick. So zeros, which a fuzzer likes to insert, let
 * time pass. */
#pragma once

#include "base/bytes.h"

static inline void arrivals_write(writer *out, bytes payload, bool ends_tick) {
    write_varint(out, 2 * payload.size + !ends_tick);
    write_bytes(out, payload.data, payload.size);
}

static inline bool arrivals_remain(const reader *in) {
    return !in->failed && reader_left(in) > 0;
}

/* The input's last payload ends its tick too. */
static inline bytes arrivals_read(reader *in, bool *ends_tick) {
    uint64_t head = read_varint(in);
    bytes payload = read_span(in, head / 2);
    *ends_tick = head % 2 == 0 || !arrivals_remain(in);
    return payload;
}
