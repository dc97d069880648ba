#include <criterion/criterion.h>
#include <math.h>

#include "client/probe.h"
#include "sim/level.h"
#include "support/rig.h"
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

/* ---- Over a 150 ms link -------------------------------------------------------------------- */

static plane *flown_by(const rig_client *c) {
    return tr_edit(c->rig->world, tr_player_get(c->rig->world, c->player)->controls, PLANE);
}

static rig *scramble(uint32_t planes) {
    rig *r = rig_create(&tickring_game, (rig_config){.seed = 1});
    for (uint32_t i = 0; i < planes; i++) {
        flown_by(rig_add(r, 150))->position = tr_v3(50.0f * i, 4000, 0);
    }
    rig_run(r, 2);
    return r;
}

/* Loops, rolls, stall turns and bunts, each pilot at their own point, and a climb when low. */
static void fly_aerobatics(rig *r) {
    for (uint32_t i = 0; i < r->count; i++) {
        float t = (float)r->ticks / 60 + 7.0f * i;
        const plane *self = flown_by(&r->clients[i]);
        input in = {stick(0.5f + tr_sin(0.4f * t)),
                    stick(1.5f * tr_sin(0.9f * t) * tr_sin(0.23f * t)), stick(tr_sin(0.7f * t)),
                    tr_sin(0.2f * t) > -0.5f ? 100 : 20};
        if (self->position.y < 3700) {
            fly_along(self, tr_v3(-self->position.x, 5000, -self->position.z), &in);
        }
        tr_client_set_input(r->clients[i].client, &in);
    }
    rig_tick(r);
}

Test(flight_online, a_minute_of_aerobatics_is_predicted_exactly) {
    rig *r = scramble(1);
    const rig_client *c = &r->clients[0];
    uint64_t settled = c->status->corrections;
    tr_entity first = c->status->controls;
    bool inverted = false, stalled = false, strained = false;
    for (int i = 0; i < 60 * 60; i++) {
        fly_aerobatics(r);
        inverted |= tr_rotate(flown_by(c)->attitude, UP).y < -0.9f;
        stalled |= flown_by(c)->attack > fighter.stall_angle;
        strained |= flown_by(c)->load > 6;
    }
    cr_assert(inverted && stalled && strained && c->status->controls == first);
    cr_assert_eq(c->status->corrections, settled);

    flown_by(c)->position.y = nextafterf(flown_by(c)->position.y, 0);
    rig_run(r, 1);
    cr_assert_gt(c->status->corrections, settled, "an error in the last bit would have shown");
    rig_destroy(r);
}

static void count_planes(void *count, uint64_t frame, const uint32_t *sample, uint32_t lanes) {
    (void)frame;
    (void)lanes;
    *(uint64_t *)count +=
        tr_type_of(sample[SAMPLE_HANDLE]) == PLANE && tag_owner(sample[SAMPLE_TAG] & TAG_MASK) != 0;
}

/* The bytes that the first pilot receives in half a minute, and the other planes in them. */
static uint64_t bytes_among(uint32_t planes, uint64_t *others) {
    rig *r = scramble(planes);
    uint64_t before = r->clients[0].status->bytes_down;
    client_set_probe(r->clients[0].client, &(client_probe){others, count_planes});
    for (int i = 0; i < 30 * 60; i++) {
        fly_aerobatics(r);
    }
    uint64_t received = r->clients[0].status->bytes_down - before;
    rig_destroy(r);
    return received;
}

Test(flight_online, a_plane_costs_at_most_16_bytes) {
    uint64_t others = 0, alone = bytes_among(1, &others), together = bytes_among(9, &others);
    double each = (double)(together - alone) / (double)others;
    cr_log_info("a plane costs %.1f bytes", each);
    cr_assert_gt(others, 3000);
    cr_assert_leq(each, 16);
}

Test(flight_online, other_planes_arrive_within_a_centimetre_and_half_a_degree) {
    rig *r = scramble(2);
    const record *of = &r->schema->types[PLANE].record;
    for (int i = 0; i < 600; i++) {
        fly_aerobatics(r);
        const plane *real = flown_by(&r->clients[1]);
        plane sent;
        uint32_t lanes[LANES_MAX];
        lanes_pack(of, real, lanes);
        lanes_unpack(of, lanes, of->lanes_seen[SIGHT_ALL], &sent);
        tr_quat q = tr_quat_normalize(sent.attitude);
        tr_quat off = tr_quat_multiply(real->attitude, (tr_quat){-q.x, -q.y, -q.z, q.w});
        cr_assert_leq(2 * tr_length(tr_v3(off.x, off.y, off.z)), 0.5f * TR_PI / 180);
        cr_assert_leq(tr_distance(sent.position, real->position), 0.01f);
    }
    rig_destroy(r);
}

static uint32_t bullets_in(const tr_world *world) {
    uint32_t count = 0;
    for (tr_entity entity = 0; (entity = tr_next(world, BULLET, entity));) {
        count++;
    }
    return count;
}

Test(flight_online, a_bullet_appears_at_once_and_merges_with_the_servers) {
    rig *r = scramble(1);
    const rig_client *c = &r->clients[0];
    tr_client_set_input(c->client, &(input){.fire = true});
    rig_run(r, 3.0 / 60);
    tr_client_set_input(c->client, &(input){0});
    cr_assert_eq(bullets_in(r->world), 0);
    for (int i = 0; i < 60; i++) {
        cr_assert_eq(bullets_in(tr_client_view(c->client, rig_client_ns(c))), 1, "tick %d", i);
        rig_tick(r);
    }
    cr_assert_eq(bullets_in(r->world), 1);
    rig_destroy(r);
}
