/* What the benchmark programs share. `make bench` builds each bench/NAME.c with the engine, runs it
 * with no arguments, and collects the figures that it prints. */
#pragma once

#include <err.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define NS_PER_S UINT64_C(1000000000)

static inline uint64_t bench_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static inline void bench_sleep_until(uint64_t due_ns) {
    struct timespec due = {(time_t)(due_ns / NS_PER_S), (long)(due_ns % NS_PER_S)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL) == EINTR) {
    }
}

/* For calls that return a negative number on failure: -1 with errno, or liburing's -errno. */
static inline int bench_must(int result, const char *what) {
    if (result < 0) {
        errno = result == -1 ? errno : -result;
        err(1, "%s", what);
    }
    return result;
}

static inline void *bench_alloc(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) {
        err(1, "calloc");
    }
    return memory;
}

static inline void bench_figure(const char *what, double value, const char *unit) {
    printf("%s\t%.6g\t%s\n", what, value, unit);
}
