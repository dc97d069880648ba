#include <criterion/criterion.h>

#include "support/yard_rig.h"

static tr_game game;
static rig *r;
static rig_client *c, *other;

static void open_yard(uint32_t input_delay_ticks, uint32_t prediction_ticks) {
    game = small_yard(true);
    game.input_delay_ticks = input_delay_ticks;
    game.prediction_ticks = prediction_ticks;
    r = rig_create(&game, (rig_config){0});
    c = rig_add(r, 150);
    other = rig_add(r, 150);
    rig_run(r, 2);
}

static void close_yard(void) {
    rig_destroy(r);
}

static float drawn_x(const rig_client *whom) {
    return ((const walker *)tr_get(view_of(c), entity_of(whom), WALKER))->position.x;
}

TestSuite(rollback, .fini = close_yard);

Test(rollback, a_remote_input_is_guessed_to_hold_and_run_again_when_it_does_not) {
    open_yard(0, 0);
    hold(other, (yard_input){.east = 1});
    rig_run(r, 2);
    cr_assert_gt(drawn_x(other), walker_of(other)->position.x);
    cr_assert_eq(c->status->corrections, 1);
    hold(other, (yard_input){0});
    rig_run(r, 1);
    cr_assert_eq(drawn_x(other), walker_of(other)->position.x);
    cr_assert(c->status->corrections == 2 && c->status->desyncs == 0);
}

Test(rollback, events_fire_once_on_every_client) {
    open_yard(0, 0);
    heard mine = {0}, theirs = {0};
    for (int i = 0; i < 20; i++) {
        tap(c, (yard_input){.fire = true}, (yard_input){0});
        hold(other, (yard_input){.east = i % 2 ? 1 : -1});
        rig_run(r, 0.1);
    }
    rig_run(r, 1);
    listen_to(c, &mine);
    listen_to(other, &theirs);
    cr_assert(mine.events[BANG] == 20 && mine.predicted == 20 && theirs.events[BANG] == 20);
    cr_assert_eq(mine.cancelled + theirs.cancelled, 0);
}

Test(rollback, a_mismatch_is_reported_and_repaired) {
    open_yard(0, 0);
    walker_of(other)->position.x = 5;
    rig_run(r, 2);
    const tr_notice *notice = tr_client_notice(c->client);
    cr_assert(notice && notice->kind == TR_NOTICE_DESYNC);
    cr_assert_eq(c->status->desyncs, 1);
    cr_assert_eq(drawn_x(other), 5);
}

Test(rollback, input_delay_and_the_prediction_window_bound_how_far_it_runs_ahead) {
    open_yard(4, 8);
    uint64_t ahead = tr_tick(view_of(c));
    ahead -= tr_tick(tr_client_past(c->client, 0));
    cr_assert(ahead >= 5 && ahead <= 7, "%lu ticks", (unsigned long)ahead);
    c->deaf = true;
    rig_run(r, 0.4);
    ahead = tr_tick(view_of(c));
    cr_assert_eq(ahead - tr_tick(tr_client_past(c->client, 0)), 8);
}
