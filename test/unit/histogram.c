#include "base/histogram.h"

#include <criterion/criterion.h>

static histogram recorded;

static histogram_counts reading(void) {
    histogram_counts counts = {0};
    histogram_read(&recorded, &counts);
    return counts;
}

Test(histogram, a_round_bound_counts_itself_and_nothing_above) {
    histogram_record(&recorded, 2500000);
    histogram_record(&recorded, 2500001);
    histogram_counts counts = reading();
    cr_assert_eq(histogram_at_most(&counts, 2400000), 0);
    cr_assert_eq(histogram_at_most(&counts, 2500000), 1);
    cr_assert_eq(histogram_at_most(&counts, 2600000), 2);
    cr_assert_eq(counts.sum, 5000001);
}

Test(histogram, every_bucket_takes_the_values_between_its_bounds) {
    for (size_t i = 1; i < HISTOGRAM_BUCKETS; i++) {
        histogram_record(&recorded, histogram_bound(i - 1) + 1);
        histogram_record(&recorded, histogram_bound(i));
        cr_assert_eq(recorded.buckets[i], 2, "bucket %zu", i);
        cr_assert_leq(histogram_bound(i), (histogram_bound(i - 1) + 1) * 11 / 10);
    }
    histogram_record(&recorded, UINT64_MAX);
    cr_assert_eq(recorded.buckets[HISTOGRAM_BUCKETS - 1], 3);
}

Test(histogram, one_slow_tick_in_five_hundred_shows_at_the_999th_permille_only) {
    histogram_counts empty = reading();
    cr_assert_eq(histogram_quantile(&empty, 0.5), 0);
    for (int i = 1; i <= 10000; i++) {
        histogram_record(&recorded, i % 500 ? 60000 : 8200000);
    }
    histogram_counts counts = reading();
    cr_assert_eq(histogram_quantile(&counts, 0.99), 60000);
    cr_assert_eq(histogram_quantile(&counts, 0.999), 8200000);
}
