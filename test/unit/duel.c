#include <criterion/criterion.h>

#include "client/probe.h"
#include "support/rig.h"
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

enum { ONLINE_TICKS = 60 * 60 };

static uint64_t served[ONLINE_TICKS + 1];

typedef struct tally {
    uint64_t first, last, wrong;
} tally;

static void compare_hash(void *context, uint64_t confirmed, uint64_t hash) {
    tally *seen = context;
    seen->wrong += hash != served[confirmed] || (seen->first && confirmed != seen->last + 1);
    seen->first = seen->first ? seen->first : confirmed;
    seen->last = confirmed;
}

Test(duel_online, both_clients_confirm_every_tick_with_the_servers_hash_despite_lag_and_loss) {
    rig *r = rig_create(&tickring_game, (rig_config){.seed = 1});
    tally tallies[SEATS] = {0};
    for (int i = 0; i < SEATS; i++) {
        rig_client *c = rig_join(r, (tr_client_config){.bot = true, .bot_seed = i},
                                 (impair_config){.delay_ms = 75, .loss = 10}, (room_joiner){0});
        client_set_probe(c->client, &(client_probe){&tallies[i], .confirmed = compare_hash});
    }
    while (r->ticks < ONLINE_TICKS) {
        rig_tick(r);
        served[tr_tick(r->world)] = world_hash(r->world);
    }
    const bout *state = tr_room(r->world);
    cr_assert_geq(state->wins[0] + state->wins[1], 3, "they really fought");
    for (int i = 0; i < SEATS; i++) {
        cr_assert(tallies[i].first < 60 && tallies[i].last > ONLINE_TICKS - 30);
        cr_assert(tallies[i].wrong == 0 && r->clients[i].status->desyncs == 0);
    }
    rig_destroy(r);
}
