#include "link/entropy.h"

#include <sodium.h>
#include <string.h>

void entropy_fill(entropy *source, void *out, size_t size) {
    if (!source) {
        randombytes_buf(out, size);
        return;
    }
    uint8_t nonce[crypto_stream_chacha20_NONCEBYTES];
    memcpy(nonce, &source->draws, sizeof nonce);
    source->draws++;
    crypto_stream_chacha20(out, size, nonce, source->seed);
}

uint64_t entropy_u64(entropy *source) {
    uint64_t value;
    entropy_fill(source, &value, sizeof value);
    return value;
}

entropy entropy_fork(entropy *source) {
    entropy fork = {.draws = 0};
    entropy_fill(source, fork.seed, sizeof fork.seed);
    return fork;
}
