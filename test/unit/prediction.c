#include <criterion/criterion.h>

#include "support/yard_rig.h"

static rig *r;
static rig_client *c, *other;

static void open_yard(void) {
    r = rig_create(&yard_game, (rig_config){0});
    c = rig_add(r, 150);
    other = rig_add(r, 20);
    rig_run(r, 2);
}

static void close_yard(void) {
    rig_destroy(r);
}

static float drawn_x(const rig_client *viewer, const rig_client *whom) {
    return ((const walker *)tr_get(view_of(viewer), entity_of(whom), WALKER))->position.x;
}

TestSuite(prediction, .init = open_yard, .fini = close_yard);

Test(prediction, a_player_moves_at_once_and_is_never_corrected) {
    hold(c, (yard_input){.east = 1});
    rig_run(r, 3 / 60.0);
    cr_assert_gt(drawn_x(c, c), 0.1f);
    cr_assert_eq(walker_of(c)->position.x, 0);
    tr_rng rng = {1};
    for (int i = 0; i < 1200; i++) {
        hold(c, (yard_input){tr_random_range(&rng, -1, 1), .exact = tr_random_range(&rng, -1, 1)});
        rig_tick(r);
    }
    cr_assert_eq(c->status->corrections, 0);
}

Test(prediction, a_correction_is_counted_once_and_eased_out) {
    walker_of(c)->position.x = 1;
    float x = 0, largest_step = 0;
    for (int i = 0; i < 70; i++) {
        rig_tick(r);
        float now = drawn_x(c, c);
        cr_assert_geq(now, x - 1e-6);
        largest_step = tr_max(largest_step, now - x);
        x = now;
    }
    cr_assert_eq(c->status->corrections, 1);
    cr_assert_float_eq(c->status->correction_m, 1, 1e-3);
    cr_assert_lt(largest_step, 0.3f);
    cr_assert_float_eq(x, 1, 1e-3);
}

Test(prediction, others_move_smoothly_at_any_frame_time) {
    c->link.jitter_ms = 20;
    hold(other, (yard_input){.east = 1});
    rig_run(r, 3);
    float x = drawn_x(c, other);
    for (int i = 0; i < 300; i++) {
        rig_tick(r);
        float now = drawn_x(c, other);
        cr_assert_float_eq(now - x, 0.1, 0.035);
        x = now;
    }
}

Test(prediction, a_predicted_event_fires_once_however_often_its_tick_is_run) {
    heard mine = {0}, theirs = {0};
    tap(c, (yard_input){.fire = true}, (yard_input){0});
    rig_run(r, 2 / 60.0);
    listen_to(c, &mine);
    cr_assert_eq(mine.predicted, 1);
    for (int i = 0; i < 60; i++) {
        walker_of(c)->position.x += 0.01f;
        rig_tick(r);
    }
    listen_to(c, &mine);
    listen_to(other, &theirs);
    cr_assert_gt(c->status->corrections, 5);
    cr_assert(mine.events[BANG] == 1 && mine.cancelled == 0 && mine.verdicts == 1);
    cr_assert(theirs.events[BANG] == 1 && theirs.predicted == 0);
}

Test(prediction, a_predicted_event_that_proves_wrong_is_cancelled) {
    heard mine = {0};
    walker_of(c)->ammo = 0;
    tap(c, (yard_input){.fire = true}, (yard_input){0});
    rig_run(r, 1);
    listen_to(c, &mine);
    cr_assert(mine.events[BANG] == 1 && mine.cancelled == 1 && mine.verdicts == 0);
}

Test(prediction, a_projectile_appears_at_once_and_merges_with_the_servers) {
    tap(c, (yard_input){.toss = true}, (yard_input){0});
    rig_tick(r);
    cr_assert_eq(count_of(r->world, PEBBLE), 0);
    float height = -1;
    bool merged = false;
    for (int i = 0; i < PEBBLE_TICKS - 1; i++) {
        const tr_world *view = view_of(c);
        cr_assert_eq(count_of(view, PEBBLE), 1, "on tick %d", i);
        tr_entity drawn = tr_next(view, PEBBLE, 0);
        float now = ((const pebble *)tr_get(view, drawn, PEBBLE))->position.y;
        cr_assert(i < 2 || tr_abs(now - height - 0.5f) < 0.02f, "it jumped %f m", now - height);
        merged |= tr_get(r->world, drawn, PEBBLE) != NULL;
        height = now;
        rig_tick(r);
    }
    cr_assert(merged);
    for (int i = 0; i < 30; i++) {
        rig_tick(r);
        cr_assert_eq(count_of(view_of(c), PEBBLE), 0);
    }
}

Test(prediction, control_can_move_to_another_entity_and_to_none) {
    tr_entity turret = tr_spawn(r->world, WALKER, TR_NOBODY);
    cr_assert(turret);
    hold(c, (yard_input){.east = 1});
    tr_control(r->world, c->player, turret);
    rig_run(r, 1);
    const walker *driven = tr_get(r->world, turret, WALKER);
    cr_assert(driven->position.x > 5 && walker_of(c)->position.x == 0);
    cr_assert_eq(c->status->controls, turret);
    cr_assert_gt(((const walker *)tr_get(view_of(c), turret, WALKER))->position.x,
                 driven->position.x);
    tr_control(r->world, c->player, 0);
    float stopped = driven->position.x;
    rig_run(r, 1);
    cr_assert(c->status->controls == 0 && tr_owner(r->world, turret) == TR_NOBODY);
    cr_assert_eq(((const walker *)tr_get(view_of(c), turret, WALKER))->position.x, stopped);
}

Test(prediction, the_past_can_be_sampled_for_a_killcam) {
    hold(other, (yard_input){.east = 1});
    rig_run(r, 5);
    tr_entity whom = entity_of(other);
    float newest = ((const walker *)tr_get(tr_client_past(c->client, 0), whom, WALKER))->position.x;
    const walker *then = tr_get(tr_client_past(c->client, 3.005f), whom, WALKER);
    cr_assert_float_eq(newest - then->position.x, 6 * 3.005, 0.005);
    cr_assert(tr_get(tr_client_past(c->client, 1e9f), whom, WALKER));
}
