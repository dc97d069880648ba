#include <criterion/criterion.h>

#include "base/hash.h"
#include "base/impair.h"

enum { SENT = 20000, MS = 1000000, GAP_NS = 10 * MS };

typedef struct outcome {
    uint64_t arrived, overtaken, altered, longest_silence, digest;
    uint64_t least_delay_ns, most_delay_ns;
    impair_counts counts;
} outcome;

/* Each datagram holds its own number, which is also its tag. */
static outcome send_many(impair_config config, uint64_t seed) {
    impair_path path = {&config, seed};
    impair_queue queue = {0};
    for (uint64_t i = 0; i < SENT; i++) {
        impair_send(&path, &queue, i, (bytes){(const uint8_t *)&i, sizeof(i)}, i * GAP_NS);
    }
    outcome seen = {.least_delay_ns = UINT64_MAX, .counts = path.counts};
    uint64_t newest = 0, last_ns = 0;
    for (const impair_datagram *got; (got = impair_take(&queue, UINT64_MAX)); seen.arrived++) {
        cr_assert_geq(got->due_ns, last_ns);
        uint64_t delay_ns = got->due_ns - got->tag * GAP_NS, content;
        memcpy(&content, got->data, sizeof(content));
        cr_assert_leq(__builtin_popcountll(content ^ got->tag), 1);
        seen.altered += content != got->tag;
        seen.overtaken += got->tag < newest;
        if (got->tag > newest + seen.longest_silence + 1) {
            seen.longest_silence = got->tag - newest - 1;
        }
        seen.least_delay_ns = delay_ns < seen.least_delay_ns ? delay_ns : seen.least_delay_ns;
        seen.most_delay_ns = delay_ns > seen.most_delay_ns ? delay_ns : seen.most_delay_ns;
        seen.digest = hash_bytes(&content, sizeof(content), seen.digest + got->due_ns);
        newest = got->tag > newest ? got->tag : newest;
        last_ns = got->due_ns;
    }
    impair_clear(&queue);
    return seen;
}

static double percent(uint64_t count) {
    return 100.0 * (double)count / SENT;
}

Test(impair, a_perfect_link_delivers_everything_at_once_and_in_order) {
    outcome seen = send_many((impair_config){0}, 1);
    cr_assert_eq(seen.arrived, SENT);
    cr_assert_eq(seen.overtaken + seen.altered + seen.most_delay_ns, 0);
}

Test(impair, jitter_adds_from_nothing_to_all_of_itself_to_the_delay) {
    outcome seen = send_many((impair_config){.delay_ms = 50, .jitter_ms = 30}, 1);
    cr_assert(seen.least_delay_ns >= 50 * MS && seen.least_delay_ns < 51 * MS);
    cr_assert(seen.most_delay_ns > 79 * MS && seen.most_delay_ns <= 80 * MS);
}

Test(impair, each_fault_comes_as_often_as_asked_and_is_counted) {
    outcome lossy = send_many((impair_config){.loss = 30}, 2);
    cr_assert_float_eq(percent(lossy.arrived), 70, 1);
    cr_assert_eq(lossy.counts.lost, SENT - lossy.arrived);
    outcome doubled = send_many((impair_config){.duplicate = 10}, 3);
    cr_assert_float_eq(percent(doubled.arrived), 110, 1);
    cr_assert_eq(doubled.counts.duplicated, doubled.arrived - SENT);
    outcome shuffled = send_many((impair_config){.reorder = 5}, 4);
    cr_assert_float_eq(percent(shuffled.overtaken), 5, 0.6);
    outcome noisy = send_many((impair_config){.corrupt = 5}, 5);
    cr_assert_float_eq(percent(noisy.altered), 5, 0.6);
    cr_assert_eq(noisy.counts.corrupted, noisy.altered);
}

Test(impair, bursts_and_blackouts_lose_runs_of_their_length) {
    outcome bursty = send_many((impair_config){.burst = 0.05, .burst_ms = 200}, 6);
    cr_assert_eq(bursty.longest_silence, 20);
    outcome dark = send_many((impair_config){.blackout_ms = 1000, .blackout_every_ms = 10000}, 7);
    cr_assert_eq(dark.longest_silence, 100);
    cr_assert_eq(dark.arrived, SENT / 10 * 9);
}

Test(impair, the_seed_decides_everything) {
    impair_config config = {20, 20, 5, 5, 5, 5, 1, 50};
    cr_assert_eq(send_many(config, 8).digest, send_many(config, 8).digest);
    cr_assert_neq(send_many(config, 8).digest, send_many(config, 9).digest);
}

Test(impair, nothing_leaves_early_and_ties_keep_their_order) {
    impair_path path = {&(impair_config){.delay_ms = 5}};
    impair_queue queue = {0};
    for (uint64_t i = 0; i < 100; i++) {
        impair_send(&path, &queue, i, (bytes){(const uint8_t *)"", 0}, 0);
    }
    cr_assert_eq(impair_due_ns(&queue), 5 * MS);
    cr_assert_null(impair_take(&queue, 5 * MS - 1));
    for (uint64_t i = 0; i < 100; i++) {
        cr_assert_eq(impair_take(&queue, 5 * MS)->tag, i);
    }
    cr_assert_eq(impair_due_ns(&queue), UINT64_MAX);
    impair_clear(&queue);
}

Test(impair, a_full_queue_drops_and_counts) {
    static const uint8_t large[1 << 20];
    impair_path path = {&(impair_config){0}};
    impair_queue queue = {0};
    for (size_t i = 0; i < IMPAIR_QUEUE_BYTES_MAX / sizeof(large) + 2; i++) {
        impair_send(&path, &queue, i, (bytes){large, sizeof(large)}, 0);
    }
    cr_assert_eq(path.counts.overflowed, 3);
    impair_clear(&queue);
}
