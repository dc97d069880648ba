#include <criterion/criterion.h>
#include <math.h>

#include "sim/level.h"
#include "support/stage.h"

#define tickring_game flight_under_test
#include "games/flight/flight.c" // NOLINT(bugprone-suspicious-include): for its structs

static stage on;

static void close_stage(void) {
    stage_close(&on);
}

TestSuite(flight, .fini = close_stage);

static plane *controlled(tr_player player) {
    return tr_edit(on.world, tr_player_get(on.world, player)->controls, PLANE);
}

static plane *put(tr_player player, tr_vec3 position, float speed) {
    plane *self = controlled(player);
    *self =
        (plane){position, {0, 0, -speed}, {0, 0, 0, 1}, .team = self->team, .health = FULL_HEALTH};
    return self;
}

/* One plane, level at 1,000 m. */
static plane *launch(float speed) {
    stage_open(&on, &tickring_game, NULL);
    stage_join(&on, 0, NULL);
    return put(0, tr_v3(0, 1000, 0), speed);
}

/* Flies on the spot, as in a wind tunnel, so that the island does not come into it. */
static void hold(plane *self, input in, int ticks) {
    stage_input(&on, 0, &in);
    while (ticks-- > 0) {
        stage_run(&on, 1);
        self->position.x = self->position.z = 0;
    }
}

static void hold_altitude(plane *self, uint8_t throttle) {
    float pull = 0.01f * (1000 - self->position.y) - 0.1f * self->velocity.y + 2 * self->attack;
    hold(self, (input){.pitch = stick(pull), .throttle = throttle}, 1);
}

static float energy(const plane *self) { /* as a height */
    return self->position.y + tr_dot(self->velocity, self->velocity) / (2 * GRAVITY);
}

Test(flight, top_speed_is_124_metres_a_second) {
    plane *self = launch(100);
    for (int i = 0; i < 180 * 60; i++) {
        hold_altitude(self, 100);
    }
    cr_assert_float_eq(tr_length(self->velocity), 124, 1, "%g", tr_length(self->velocity));
    cr_assert_float_eq(self->position.y, 1000, 10);
}

Test(flight, full_aileron_rolls_right_at_140_degrees_a_second) {
    plane *self = launch(110);
    hold(self, (input){.roll = 100, .throttle = 100}, 30);
    cr_assert_lt(tr_rotate(self->attitude, tr_v3(1, 0, 0)).y, -0.5f);
    hold(self, (input){.roll = 100, .throttle = 100}, 60);
    cr_assert_float_eq(-self->spin.z * 180 / TR_PI, 140, 4, "%g", self->spin.z * 180 / TR_PI);
}

Test(flight, full_elevator_at_top_speed_peaks_at_7_g_and_bleeds_energy) {
    plane *self = launch(124);
    float peak = 0, before = energy(self);
    for (int i = 0; i < 300; i++) {
        hold(self, (input){.pitch = 100, .throttle = 100}, 1);
        peak = fmaxf(peak, self->load);
    }
    cr_assert_float_eq(peak, 7.3, 0.3, "%g", peak);
    cr_assert_lt(energy(self), before - 50, "%g", energy(self) - before);
}

Test(flight, it_stalls_at_41_metres_a_second_and_recovers_when_let_go) {
    plane *self = launch(60);
    for (int i = 0; i < 60 * 60 && self->attack <= fighter.stall_angle; i++) {
        hold_altitude(self, 0);
    }
    cr_assert_float_eq(tr_length(self->velocity), 41, 1, "%g", tr_length(self->velocity));
    hold(self, (input){.pitch = 100}, 180);
    cr_assert(self->attack > fighter.stall_angle && self->velocity.y < -8, "%g %g", self->attack,
              self->velocity.y);
    hold(self, (input){.throttle = 100}, 120);
    cr_assert_lt(self->attack, 0.1f);
}

Test(flight, the_rudder_makes_it_sideslip_and_it_weathervanes_back) {
    plane *self = launch(110);
    hold(self, (input){.rudder = 100, .throttle = 100}, 90);
    cr_assert_lt(tr_normalize(tr_unrotate(self->attitude, self->velocity)).x, -0.15f);
    hold(self, (input){.throttle = 100}, 180);
    cr_assert_lt(fabsf(tr_normalize(tr_unrotate(self->attitude, self->velocity)).x), 0.02f);
}

Test(flight, the_air_is_the_standard_atmosphere) {
    launch(100);
    cr_assert_float_eq(air_density(0), 1.225, 1e-4);
    cr_assert_float_eq(air_density(5000), 0.7361, 1e-3);
}

Test(flight, the_island_rises_from_the_sea_and_stays_below_new_planes) {
    launch(100);
    for (uint64_t seed = 0; seed < 20; seed++) {
        char error[TR_ERROR_SIZE];
        tr_level *level = level_create(&tickring_game, NULL, seed, error);
        float highest = 0;
        for (int i = 0; i < TERRAIN_SAMPLES * TERRAIN_SAMPLES; i++) {
            highest = fmaxf(highest, tr_level_heightfield(level)->heights[i]);
        }
        cr_assert(highest > 300 && highest < 750, "%g", highest);
        cr_assert_lt(tr_level_height(level, TERRAIN_HALF, 0), 0);
        level_destroy(level);
    }
}

Test(flight, bullets_down_an_enemy_pass_a_friend_and_win_a_round_and_a_medal) {
    stage_open(&on, &tickring_game, &(settings){.rounds = 1, .round_seconds = 8});
    pilot *ace = stage_join(&on, 0, &(pilot){.medals = 2}), *enemy = stage_join(&on, 1, NULL);
    stage_join(&on, 2, NULL);
    for (tr_player seat = 0; seat < 3; seat++) {
        put(seat, tr_v3(0, 1000, seat ? -200.0f / seat : 0), 110);
        stage_input(&on, seat, &(input){.throttle = 50, .fire = seat == 0});
    }
    stage_run(&on, 90);
    cr_assert(!controlled(1) && controlled(2)->health == FULL_HEALTH);
    cr_assert(ace->kills == 1 && enemy->deaths == 1 && on.events[DOWNED] == 1);
    stage_run(&on, 390);
    cr_assert(controlled(1), "a new plane");
    cr_assert(ace->medals == 3 && enemy->medals == 0 && on.saves == 2);
    cr_assert(on.endings == 1 && ((const battle *)on.result)->rounds_won[0] == 1);
}

Test(flight, the_ground_is_fatal) {
    plane *self = launch(100);
    self->position.y = surface(on.match->level, self->position);
    stage_run(&on, 10);
    cr_assert(!controlled(0) && ((const battle *)tr_room(on.world))->score[1] == 1);
}

Test(flight, a_pilot_crews_a_gun_fires_it_and_flies_again) {
    launch(100);
    stage_send(&on, 0, CREW, &(crew){true});
    tr_entity post = tr_player_get(on.world, 0)->controls;
    const gun *crewed = tr_get(on.world, post, GUN);
    cr_assert(crewed && crewed->team == RED && !tr_next(on.world, PLANE, 0));
    stage_input(&on, 0, &(input){.roll = 100, .pitch = 100, .fire = true});
    stage_run(&on, 60);
    cr_assert(crewed->yaw < -0.8f && crewed->pitch > 1);
    cr_assert_eq(tr_owner(on.world, tr_next(on.world, BULLET, 0)), 0);
    stage_send(&on, 0, CREW, &(crew){false});
    stage_run(&on, 60);
    cr_assert(controlled(0) && tr_owner(on.world, post) == TR_NOBODY);
}
