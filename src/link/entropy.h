/* Unpredictable bytes drawn from a seed, so that a simulated run can be repeated. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct entropy {
    uint8_t seed[32];
    uint64_t draws;
} entropy;

/* A NULL `source` draws from the system. */
void entropy_fill(entropy *source, void *out, size_t size);
uint64_t entropy_u64(entropy *source);
/* A seed for another thread. */
entropy entropy_fork(entropy *source);
