/* The queue between threads, under TSan. */
#undef NDEBUG
#include <assert.h>
#include <pthread.h>
#include <sched.h>

#include "base/spsc.h"

enum { RECORDS = 50000, SIZE_MOST = 200 };

static size_t size_of(uint32_t number) {
    return number * 2654435761u % (SIZE_MOST + 1);
}

static void *produce(void *queue) {
    for (uint32_t number = 0; number < RECORDS; number++) {
        uint8_t *record;
        while (!(record = spsc_reserve(queue, size_of(number)))) {
            sched_yield();
        }
        memset(record, (uint8_t)number, size_of(number));
        spsc_commit(queue);
    }
    return NULL;
}

static void records_cross_threads_whole_and_in_order(void) {
    spsc *queue = spsc_create(64, SIZE_MOST);
    pthread_t producer;
    assert(pthread_create(&producer, NULL, produce, queue) == 0);
    uint32_t wrong = 0;
    for (uint32_t number = 0; number < RECORDS; number++) {
        const uint8_t *record;
        size_t size;
        while (!(record = spsc_peek(queue, &size))) {
            sched_yield();
        }
        uint8_t expected[SIZE_MOST];
        memset(expected, (uint8_t)number, sizeof expected);
        wrong += size != size_of(number) || memcmp(record, expected, size) != 0;
        spsc_pop(queue);
    }
    pthread_join(producer, NULL);
    assert(wrong == 0);
    assert(!spsc_peek(queue, NULL));
    free(queue);
}

static void holds_what_it_promised_wherever_it_starts_then_refuses_and_counts(void) {
    spsc *queue = spsc_create(7, 120);
    const uint8_t record[120] = {0};
    for (uint64_t round = 1; round <= 300; round++) {
        int pushed = 0;
        while (spsc_push(queue, record, sizeof record)) {
            pushed++;
        }
        assert(pushed >= 7);
        assert(spsc_refused(queue) == round);
        for (; spsc_peek(queue, NULL); pushed--) {
            spsc_pop(queue);
        }
        assert(pushed == 0);
        assert(spsc_backlog(queue) == 0);
        assert(spsc_push(queue, record, round % 50) && spsc_peek(queue, NULL));
        spsc_pop(queue);
    }
    free(queue);
}

int main(void) {
    records_cross_threads_whole_and_in_order();
    holds_what_it_promised_wherever_it_starts_then_refuses_and_counts();
    return 0;
}
