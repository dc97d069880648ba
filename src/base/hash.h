/* The one hash of states, schemas, levels and files: XXH64, compiled in so that the client
 * library and the wasm module link nothing for it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Chain calls by passing the last result as the seed. */
uint64_t hash_bytes(const void *data, size_t size, uint64_t seed);
