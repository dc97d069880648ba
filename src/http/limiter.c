#include "http/limiter.h"

#include <sodium.h>

#include "runtime/clock.h"

static const uint64_t MINUTE_NS = 60 * CLOCK_SECOND;

void limiter_init(limiter *limit, uint32_t per_minute) {
    crypto_shorthash_keygen(limit->key);
    limit->interval_ns = MINUTE_NS / per_minute;
}

uint32_t limiter_take(limiter *limit, const address *from, uint64_t now_ns) {
    uint64_t hash;
    crypto_shorthash((uint8_t *)&hash, from->ip, from->family == ADDRESS_IPV4 ? 4 : 8, limit->key);
    _Atomic uint64_t *slot = &limit->rested_ns[hash % LIMITER_SLOTS];
    uint64_t before = atomic_load(slot), after;
    do {
        after = (before > now_ns ? before : now_ns) + limit->interval_ns;
        if (after - now_ns > MINUTE_NS) {
            return (uint32_t)((after - now_ns - MINUTE_NS + CLOCK_SECOND - 1) / CLOCK_SECOND);
        }
    } while (!atomic_compare_exchange_weak(slot, &before, after));
    return 0;
}
