/* With a thousand players, each one's memory is cold by the time its turn comes again. Asking for
 * it early lets those misses overlap. */
#pragma once

#include <stddef.h>

static inline void prefetch_span(const void *start, size_t size) {
    for (size_t at = 0; at < size; at += 64) {
        __builtin_prefetch((const char *)start + at);
    }
}
