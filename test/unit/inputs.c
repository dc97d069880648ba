#include <criterion/criterion.h>

#include "support/yard_rig.h"
#include "wire/snapshot.h"

static rig *r;
static rig_client *c;

static void open_yard(rig_config config, double round_trip_ms) {
    r = rig_create(&yard_game, config);
    c = rig_add(r, round_trip_ms);
}

static void close_yard(void) {
    rig_destroy(r);
}

static float metres_in(double seconds) {
    float from = walker_of(c)->position.x;
    rig_run(r, seconds);
    return walker_of(c)->position.x - from;
}

static double delay_ms_over(double seconds) {
    tr_client_status before = *c->status;
    rig_run(r, seconds);
    return (double)(c->status->input_delay_ns - before.input_delay_ns) /
           (double)(c->status->inputs_applied - before.inputs_applied) / 1e6;
}

/* Criterion's own macro would run the rig twice. */
#define expect_near(actual, expected, within)                                                      \
    do {                                                                                           \
        double got = (actual);                                                                     \
        cr_assert_float_eq(got, expected, within, "%s is %g", #actual, got);                       \
    } while (0)

TestSuite(inputs, .fini = close_yard);

Test(inputs, a_seconds_sprint_covers_9_metres_unflagged) {
    open_yard((rig_config){0}, 150);
    hold(c, (yard_input){.east = 1, .sprint = true});
    rig_run(r, 2);
    expect_near(metres_in(1), 9.0, 1e-3);
    cr_assert_eq(r->counters.clamps, 0);
    cr_assert_eq(c->status->corrections, 0);
}

Test(inputs, an_injected_100_metres_a_second_is_capped_and_counted) {
    open_yard((rig_config){0}, 50);
    hold(c, (yard_input){.east = 1, .boost = true});
    rig_run(r, 1);
    uint64_t clamps = r->counters.clamps;
    expect_near(metres_in(1), 9 + 60 * 0.05, 1e-2);
    cr_assert_eq(r->counters.clamps - clamps, 60);
}

Test(inputs, knockback_bypasses_the_clamp_and_a_claimed_position_does_not) {
    open_yard((rig_config){0}, 50);
    rig_run(r, 1);
    tap(c, (yard_input){.shove = true}, (yard_input){0});
    expect_near(metres_in(1), 2, 1e-3);
    cr_assert_eq(r->counters.clamps, 0);
    cr_assert(tr_claim_position(r->world, entity_of(c), tr_v3(11, 0, 0), 1));
    cr_assert_not(tr_claim_position(r->world, entity_of(c), tr_v3(111, 0, 0), 1));
    cr_assert_float_eq(walker_of(c)->position.x, 20.05, 1e-3);
    cr_assert_not(tr_claim_position(r->world, entity_of(c), tr_v3(0, __builtin_nanf(""), 0), 9));
    cr_assert_eq(r->counters.clamps, 2);
}

Test(inputs, sending_at_twice_the_tick_rate_is_no_faster) {
    open_yard((rig_config){0}, 0);
    rig_run(r, 1);
    c->mute = true;
    uint64_t next = tr_tick(r->world) + 2;
    for (int i = 0; i < 600; i++) {
        for (int twice = 0; twice < 2; twice++) {
            cr_assert(forge_input(c, next++, 0, (yard_input){.east = 1, .sprint = true}));
        }
        rig_tick(r);
    }
    cr_assert(walker_of(c)->position.x > 9 && walker_of(c)->position.x <= 90.001f);
}

Test(inputs, values_that_are_not_numbers_or_out_of_range_leave_the_state_finite) {
    open_yard((rig_config){0}, 0);
    rig_run(r, 1);
    c->mute = true;
    rig_run(r, 0.2);
    const uint32_t hostile[] = {0x7fc00000, 0x7f800000, 0xff800000, 0x7f7fffff, INT32_MAX};
    for (size_t i = 0; i < TR_COUNT(hostile); i++) {
        uint32_t lanes[INPUT_LANES_MAX] = {hostile[i], hostile[i], hostile[i]};
        walker before = *walker_of(c);
        cr_assert(forge(c, tr_tick(r->world) + 1, (int32_t)hostile[i], 0, lanes));
        rig_tick(r);
        cr_assert_float_eq(tr_abs(walker_of(c)->position.x - before.position.x), 0.1, 1e-3);
        cr_assert_leq(tr_abs(walker_of(c)->sum - before.sum), 1);
    }
}

Test(inputs, a_missing_input_repeats_briefly_without_its_presses_then_goes_neutral) {
    open_yard((rig_config){0}, 0);
    hold(c, (yard_input){.east = 1, .fire = true});
    rig_run(r, 1);
    c->mute = true;
    rig_run(r, 2 / 60.0);
    uint8_t ammo = walker_of(c)->ammo;
    float coasted = metres_in(1);
    cr_assert(coasted > 0.3f && coasted < 0.7f, "%f m", coasted);
    cr_assert_eq(walker_of(c)->ammo, ammo);
}

Test(inputs, the_delay_recovers_within_2_seconds_of_a_500_ms_hold) {
    open_yard((rig_config){0}, 60);
    rig_run(r, 3);
    double before = delay_ms_over(1);
    impair_config held = {0};
    c->up.config = &held;
    for (int tick = 0; tick < 30; tick++) {
        held.delay_ms = 30 + 500 - tick * 1000 / 60.0;
        rig_tick(r);
    }
    c->up.config = &c->link;
    rig_run(r, 1.9);
    cr_assert_gt(r->counters.inputs_missed, 20);
    expect_near(delay_ms_over(0.1), before, 2 * 1000 / 60.0);
}

Test(inputs, the_delay_follows_the_jitter_both_ways) {
    open_yard((rig_config){0}, 0);
    rig_run(r, 3);
    expect_near(delay_ms_over(1), 25, 9);
    float calm = c->status->interpolation_ms;
    c->link.jitter_ms = 60;
    rig_run(r, 3);
    uint64_t missed = r->counters.inputs_missed;
    rig_run(r, 10);
    cr_assert_leq(r->counters.inputs_missed - missed, 3);
    cr_assert_gt(c->status->interpolation_ms, calm + 30);
    c->link.jitter_ms = 0;
    rig_run(r, 5);
    expect_near(delay_ms_over(1), 25, 9);
    cr_assert_float_eq(c->status->interpolation_ms, calm, 9);
}

Test(inputs, play_resumes_promptly_after_the_server_or_the_client_loses_time) {
    open_yard((rig_config){0}, 60);
    hold(c, (yard_input){.east = 1});
    rig_run(r, 3);
    double before = delay_ms_over(1);
    const double stalls[] = {0.15, 0.4, 3};
    for (size_t i = 0; i < TR_COUNT(stalls); i++) {
        rig_stall(r, stalls[i]);
        rig_run(r, 1.2);
        expect_near(delay_ms_over(0.2), before, 40);
        expect_near(metres_in(2), 12, 1e-2);
        c->paused = true;
        rig_run(r, stalls[i] * 20);
        c->paused = false;
        rig_run(r, 0.5);
        expect_near(metres_in(3), 18, 1e-2);
    }
}

Test(inputs, play_resumes_after_the_clients_clock_stood_still) {
    open_yard((rig_config){.start_ns = 100000000000}, 60);
    hold(c, (yard_input){.east = 1});
    rig_run(r, 2);
    const double stops[] = {0.05, 0.1, 0.2, 3};
    for (size_t i = 0; i < TR_COUNT(stops); i++) {
        c->paused = c->deaf = true;
        rig_run(r, stops[i]);
        c->lost_ns += (uint64_t)(stops[i] * 1e9);
        c->paused = c->deaf = false;
        rig_run(r, 1);
        expect_near(metres_in(2), 12, 1e-2);
    }
}

Test(inputs, cadence_and_movement_are_the_same_on_old_clocks_and_fast_or_slow_ones) {
    const uint64_t day_ns = 86400 * UINT64_C(1000000000), wrap_ns = (UINT64_C(1) << 32) * 1000000;
    const struct {
        uint64_t start_ns, first_tick;
        double rate;
    } cases[] = {
        {30 * day_ns, 0, 1},
        {wrap_ns - 5000000000, 0, 1},
        {0, (1 << 16) - 300, 1},
        {0, (1 << 24) - 300, 1},
        {0, (UINT64_C(1) << 31) - 300, 1},
        {0, (UINT64_C(1) << 32) - 300, 1},
        {0, 0, 1.01},
        {0, 0, 0.99},
    };
    for (size_t i = 0; i < TR_COUNT(cases); i++) {
        if (r) {
            rig_destroy(r);
        }
        open_yard((rig_config){.start_ns = cases[i].start_ns, .first_tick = cases[i].first_tick},
                  80);
        c->clock_rate = cases[i].rate;
        hold(c, (yard_input){.east = 1});
        rig_run(r, 2);
        tr_client_status before = *c->status;
        expect_near(metres_in(10), 60, 1e-2);
        cr_assert_eq(c->status->snapshots - before.snapshots, 600);
        cr_assert_float_eq((double)(c->status->inputs_sent - before.inputs_sent), 600, 2);
        cr_assert_eq(r->counters.inputs_missed, 0, "case %zu", i);
        cr_assert_eq(c->status->corrections, 0);
        cr_assert_lt(c->last_down, 16);
    }
}

Test(inputs, one_input_may_cover_several_ticks_and_presses_once) {
    tr_game game = yard_game;
    game.input_hz = 30;
    game.snapshot_hz = 20;
    r = rig_create(&game, (rig_config){0});
    c = rig_add(r, 100);
    hold(c, (yard_input){.east = 1});
    rig_run(r, 2);
    tr_client_status before = *c->status;
    tap(c, (yard_input){.east = 1, .fire = true}, (yard_input){.east = 1});
    expect_near(metres_in(2), 12, 1e-3);
    cr_assert_eq(walker_of(c)->ammo, 199);
    cr_assert_eq(c->status->inputs_sent - before.inputs_sent, 60);
    cr_assert_eq(c->status->snapshots - before.snapshots, 40);
    cr_assert_eq(c->status->corrections, 0);
}

/* To the client, a server that ticks slowly looks as if its own clock ran fast. */
Test(inputs, they_do_not_queue_up_at_a_server_that_ticks_slowly) {
    const double loads[] = {1.05, 1.15, 1.5, 2.3};
    for (size_t i = 0; i < TR_COUNT(loads); i++) {
        if (r) {
            rig_destroy(r);
        }
        open_yard((rig_config){0}, 40);
        c->link.jitter_ms = 5;
        c->clock_rate = loads[i];
        hold(c, (yard_input){.east = 1});
        rig_run(r, 4);
        uint64_t missed = r->counters.inputs_missed;
        int32_t waiting = 0;
        for (int tick = 0; tick < 600; tick++) {
            rig_tick(r);
            waiting += room_seat_status(r->room, c->player).buffer_depth;
        }
        cr_assert_leq(waiting, 3 * 600, "at %g, %g inputs wait", loads[i], waiting / 600.0);
        cr_assert_leq(r->counters.inputs_missed - missed, 6, "at %g", loads[i]);
    }
}

/* Its number would wrap round, and the client would count every input up to the snapshot's. */
Test(inputs, a_snapshot_cannot_acknowledge_one_from_before_the_first_tick) {
    enum { FAR_FRAME = 100000 };
    open_yard((rig_config){0}, 0);
    rig_run(r, 0.5);
    tr_client_status before = *c->status;
    uint8_t payload[TR_PAYLOAD_MAX];
    bit_writer out = bit_writer_of(payload, sizeof payload);
    packet_header header = {FAR_FRAME, FRAME_BITS_LONG, .has_input = true,
                            .input_lead = -FAR_FRAME - 1};
    header_write(&out, &header, true);
    put_bits(&out, 0, 3); /* no messages, more to be told, and no events */
    change_write(&out, &(change_context){0}, (change){.kind = CHANGE_END});
    put_bits(&out, 0, 1);
    tr_client_receive(c->client, payload, bits_finish(&out), rig_client_ns(c));
    cr_assert_eq(c->status->snapshots, before.snapshots + 1);
    cr_assert_eq(c->status->buffer_depth, before.buffer_depth);
    cr_assert_eq(c->status->inputs_applied, before.inputs_applied);
}
