/* The machine's clocks, in integer nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define CLOCK_MS INT64_C(1000000)
#define CLOCK_SECOND INT64_C(1000000000)

static inline uint64_t clock_from_timespec(struct timespec time) {
    return (uint64_t)time.tv_sec * CLOCK_SECOND + (uint64_t)time.tv_nsec;
}

static inline struct timespec clock_to_timespec(uint64_t ns) {
    return (struct timespec){(time_t)(ns / CLOCK_SECOND), (long)(ns % CLOCK_SECOND)};
}

static inline uint64_t clock_read(clockid_t clock) {
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return clock_from_timespec(time);
}

static inline uint64_t clock_now(void) {
    return clock_read(CLOCK_MONOTONIC);
}

static inline void clock_sleep(uint64_t ns) {
    struct timespec time = clock_to_timespec(ns);
    nanosleep(&time, NULL);
}
