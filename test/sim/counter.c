#include <stdlib.h>

#include "base/hash.h"
#include "simulator.h"

/* Keys are known only by their 64-bit hash, which is as good as exact for a run's few. */
typedef struct counter_slot {
    uint64_t hash;
    int64_t value;
} counter_slot;

static counter_slot *find(const counter *map, uint64_t hash) {
    size_t at = hash & map->mask;
    while (map->slots[at].hash && map->slots[at].hash != hash) {
        at = (at + 1) & map->mask;
    }
    return &map->slots[at];
}

static void grow(counter *map) {
    counter larger = {.mask = map->mask ? map->mask * 4 + 3 : 1023, .used = map->used};
    larger.slots = sim_allocate((larger.mask + 1) * sizeof(counter_slot));
    for (size_t i = 0; map->slots && i <= map->mask; i++) {
        if (map->slots[i].hash) {
            *find(&larger, map->slots[i].hash) = map->slots[i];
        }
    }
    free(map->slots);
    *map = larger;
}

int64_t *counter_at(counter *map, const uint64_t *key, size_t words) {
    if (map->used * 2 >= map->mask) {
        grow(map);
    }
    uint64_t hash = hash_bytes(key, words * sizeof(*key), 0) | UINT64_C(1) << 63;
    counter_slot *found = find(map, hash);
    map->used += !found->hash;
    found->hash = hash;
    return &found->value;
}

void counter_free(counter *map) {
    free(map->slots);
    *map = (counter){0};
}
