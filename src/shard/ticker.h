/* The tick accumulator. Tick n is due at start + n * 1e9 / hz, so no rounding builds up. */
#pragma once

#include <stdint.h>

enum { CATCH_UP_MAX = 5 };

typedef struct ticker {
    uint64_t start_ns;
    uint64_t next; /* ticks run or skipped */
    uint32_t hz;
} ticker;

uint64_t ticker_due_ns(const ticker *clock);
/* Returns how many ticks to run now, at most CATCH_UP_MAX, and the rest in `skipped`. */
uint32_t ticker_take(ticker *clock, uint64_t now_ns, uint64_t *skipped);
