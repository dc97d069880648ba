#include <criterion/criterion.h>
#include <stdlib.h>

#include "base/hash.h"
#include "lobby/lobby.h"
#include "lobby/spent.h"

static void *memory;

static void start(void) {
    memory = calloc(1, LOBBY_SPENT_SIZE);
    cr_assert(spent_adopt(memory));
}

static void stop(void) {
    free(memory);
}

TestSuite(spent, .init = start, .fini = stop);

static uint64_t fingerprint(uint64_t serial) {
    return hash_bytes(&serial, sizeof serial, 0);
}

Test(spent, no_token_is_forgotten_however_many_follow) {
    enum { COUNT = 300000 };
    for (uint64_t i = 0; i < COUNT; i++) {
        spent_add(memory, fingerprint(i), 1 + fingerprint(~i) % 1000);
    }
    uint64_t forgotten = 0;
    for (uint64_t i = 0; i < COUNT; i++) {
        forgotten += !spent_has(memory, fingerprint(i), 1 + fingerprint(~i) % 1000);
    }
    cr_assert_eq(forgotten, 0);
}

Test(spent, no_fresh_token_is_refused_at_1000_joins_a_second) {
    uint64_t refused = 0;
    for (uint64_t i = 0; i < 300000; i++) {
        /* Each is used at any age up to its 30 s. */
        uint64_t expires_s = i / 1000 + 1 + fingerprint(~i) % 30;
        refused += spent_has(memory, fingerprint(i), expires_s);
        spent_add(memory, fingerprint(i), expires_s);
    }
    cr_assert_eq(refused, 0);
}

Test(spent, a_later_version_is_refused_untouched) {
    *(uint64_t *)memory = 2;
    cr_assert(!spent_adopt(memory));
    cr_assert_eq(*(uint64_t *)memory, 2);
}
