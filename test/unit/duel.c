#include <criterion/criterion.h>

#include "support/stage.h"

#define tickring_game duel_under_test
#include "games/duel/duel.c" // NOLINT(bugprone-suspicious-include): for its structs

static stage on;

static void close_stage(void) {
    stage_close(&on);
}

TestSuite(duel, .fini = close_stage);

static fighter *pair[SEATS];

/* A round under way, with the fighters a metre apart at `x`. */
static void square_up(uint8_t wins, float x) {
    stage_open(&on, &tickring_game, &(settings){.wins = wins});
    pair[0] = stage_join(&on, 0, NULL);
    pair[1] = stage_join(&on, 1, NULL);
    stage_run(&on, 100);
    cr_assert_eq(((const bout *)tr_room(on.world))->phase, FIGHTING);
    pair[0]->position.x = x;
    pair[1]->position.x = x + 1;
}

static void exchange(input first, input second) {
    stage_input(&on, 0, &first);
    stage_input(&on, 1, &second);
    stage_run(&on, 20);
}

Test(duel, a_block_beats_a_strike) {
    square_up(0, 0);
    exchange((input){.strike = true}, (input){.block = true});
    cr_assert(pair[1]->health == FULL_HEALTH && pair[0]->action == STUNNED);
}

Test(duel, a_strike_beats_a_push) {
    square_up(0, 0);
    exchange((input){.push = true}, (input){.strike = true});
    cr_assert(pair[0]->health == FULL_HEALTH - COUNTER_DAMAGE && pair[1]->action == STRIKE);
}

Test(duel, two_strikes_trade_evenly) {
    square_up(0, 0);
    exchange((input){.strike = true}, (input){.strike = true});
    cr_assert(pair[0]->health == FULL_HEALTH - DAMAGE && pair[1]->health == pair[0]->health);
}

Test(duel, a_push_beats_a_block_and_a_ring_out_wins_the_match) {
    square_up(1, 3);
    exchange((input){.push = true}, (input){.block = true});
    cr_assert_eq(pair[1]->action, STUNNED);
    stage_run(&on, 240);
    const result *outcome = (const result *)on.result;
    cr_assert(on.endings == 1 && outcome->wins[0] == 1 && outcome->wins[1] == 0);
}

Test(duel, a_knockout_starts_a_new_round) {
    square_up(0, 0);
    pair[0]->health = DAMAGE;
    exchange((input){0}, (input){.strike = true});
    stage_run(&on, 130);
    const bout *state = tr_room(on.world);
    cr_assert(state->wins[1] == 1 && state->phase == COUNTDOWN && on.endings == 0);
    cr_assert(pair[0]->health == FULL_HEALTH && pair[0]->position.x == -2);
}

Test(duel, a_walker_shoves_and_never_passes_through) {
    square_up(0, 0);
    exchange((input){.right = 1}, (input){0});
    cr_assert_gt(pair[1]->position.x, 1.3f);
    cr_assert_float_eq(pair[1]->position.x - pair[0]->position.x, BODY_WIDTH, 1e-4);
}
