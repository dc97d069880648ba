#include <criterion/criterion.h>
#include <math.h>

#include "sim/level.h"
#include "support/rig.h"
#include "support/stage.h"

#define tickring_game arena_under_test
#include "games/arena/arena.c" // NOLINT(bugprone-suspicious-include): for its structs

static stage on;

static void close_stage(void) {
    stage_close(&on);
}

TestSuite(arena, .fini = close_stage);

/* Two runners 10 m apart, the first facing the second. */
static runner *face_off(settings chosen, runner **target) {
    stage_open(&on, &tickring_game, &chosen);
    runner *shooter = stage_join(&on, 0, NULL);
    *target = stage_join(&on, 1, NULL);
    shooter->position = tr_v3(12, 0, -7.5f);
    (*target)->position = tr_v3(2, 0, -7.5f);
    stage_input(&on, 0, &(input){.yaw = TR_PI / 2, .fire = true});
    return shooter;
}

Test(arena, runners_walk_6_sprint_9_and_jump_a_metre) {
    stage_open(&on, &tickring_game, &(settings){.map = MAP_OPEN});
    runner *self = stage_join(&on, 0, NULL);
    self->position = tr_v3(0, 0, 0);
    stage_input(&on, 0, &(input){.right = 1});
    stage_run(&on, 60);
    cr_assert(tr_distance(self->position, tr_v3(6, 0, 0)) < 1e-3f);
    stage_input(&on, 0, &(input){.forward = 1, .sprint = true, .jump = true});
    float highest = 0;
    for (int i = 0; i < 60; i++) {
        stage_run(&on, 1);
        highest = fmaxf(highest, self->position.y);
    }
    cr_assert_float_eq(self->position.z, -9, 1e-3);
    cr_assert_float_eq(highest, 5.5 * 5.5 / (2 * 15), 0.05);
    cr_assert_eq(on.clamps, 0);
}

Test(arena, three_hits_kill_and_score_and_the_victim_comes_back) {
    runner *target;
    face_off((settings){.map = MAP_OPEN}, &target);
    stage_run(&on, 12);
    cr_assert_eq(target->health, 60, "one shot in a reload's time");
    stage_run(&on, 60);
    const scores *board = tr_room(on.world);
    cr_assert(target->health == 0 && board->kills[0] == 1 && board->deaths[1] == 1);
    cr_assert(on.events[HIT] == 3 && on.events[KILLED] == 1, "a ghost cannot be hit");
    stage_input(&on, 0, &(input){0});
    stage_run(&on, 30);
    cr_assert_eq(target->health, 100);
    cr_assert_float_eq(tr_length(target->position), SPAWN_RING, 0.01);
    cr_assert_eq(on.endings, 0);
}

Test(arena, cover_stops_shots_runners_and_sight) {
    runner *target, *shooter = face_off((settings){.map = MAP_COVER}, &target);
    tr_box a = {{9, -2, -10}, {15, 4, -5}}, b = {{-1, -2, -10}, {5, 4, -5}};
    cr_assert(level_has_cover(on.match->level) && level_hides(on.match->level, a, b));
    stage_input(&on, 0, &(input){.yaw = TR_PI / 2, .forward = 1, .fire = true});
    stage_run(&on, 120);
    cr_assert(on.events[FIRED] == 10 && target->health == 100);
    cr_assert_float_eq(shooter->position.x, 8.3, 1e-3);
}

Test(arena, nobody_spawns_inside_cover) {
    stage_open(&on, &tickring_game, NULL);
    const tr_box *box;
    for (uint32_t i = 0; (box = tr_level_box(on.match->level, i)); i++) {
        for (int degrees = 0; box->tag != FLOOR && degrees < 360; degrees++) {
            tr_vec3 at = tr_scale(tr_direction(degrees * DEGREE, 0), SPAWN_RING);
            cr_assert(at.x < box->min.x - 1 || at.x > box->max.x + 1 || at.z < box->min.z - 1 ||
                      at.z > box->max.z + 1);
        }
    }
}

Test(arena, the_kill_limit_ends_the_match_with_its_scores) {
    runner *target;
    face_off((settings){.map = MAP_OPEN, .kill_limit = 1}, &target);
    stage_run(&on, 30);
    const result *outcome = (const result *)on.result;
    cr_assert(on.endings == 1 && outcome->kills[0] == 1 && outcome->deaths[1] == 1);
    cr_assert(outcome->players[1] == 2 && strcmp(outcome->winner, "player") == 0);
}

Test(arena, the_benchmarks_bot_keeps_to_its_definition_on_a_map_with_no_cover) {
    enum { SECONDS = 300, TICKS = SECONDS * 60 };
    stage_open(&on, &tickring_game, &(settings){.map = MAP_OPEN});
    cr_assert(!level_has_cover(on.match->level));
    runner *self = stage_join(&on, 0, NULL);
    tr_bot turn = {&(tr_step){.dt = 1.0f / 60}, self, &(brain){0}, &(tr_rng){1}, TR_BENCH};
    input last = {0};
    int jumps = 0, slow = 0, sprinting = 0;
    for (int i = 0; i < TICKS; i++) {
        input in = {0};
        bot(&turn, &in);
        float turned = fabsf(tr_wrap_angle(in.yaw - last.yaw)) * 60 / DEGREE;
        cr_assert(turned > 29.9f && turned < 120.1f);
        cr_assert(fabsf(in.pitch - last.pitch) * 60 / DEGREE < 15.1f);
        tr_vec3 from = self->position;
        stage_input(&on, 0, &in);
        stage_run(&on, 1);
        slow += hypotf(self->position.x - from.x, self->position.z - from.z) * 60 < 5.9f;
        jumps += in.jump;
        sprinting += in.sprint;
        last = in;
    }
    cr_assert_eq(slow, 0);
    cr_assert(abs((int)on.events[FIRED] - SECONDS) <= 1 && abs(jumps - SECONDS / 3) < 10);
    cr_assert(abs(sprinting - TICKS / 2) < TICKS / 10);
}

Test(arena_online, an_enemy_behind_a_wall_is_neither_sent_nor_on_the_roster) {
    rig *r = rig_create(&tickring_game, (rig_config){0});
    const rig_client *viewer = rig_add(r, 150);
    tr_entity enemy = tr_player_get(r->world, rig_add(r, 150)->player)->entity;
    tr_teleport(r->world, tr_player_get(r->world, 0)->entity, tr_v3(12, 0, -9));
    for (int hidden = 0; hidden < 2; hidden++) {
        tr_teleport(r->world, enemy, tr_v3(hidden ? 3 : 20, 0, -9));
        rig_run(r, 2);
        const tr_world *seen = tr_client_past(viewer->client, 0);
        cr_assert_eq(!tr_get(seen, enemy, RUNNER), hidden);
        cr_assert(!tr_player_get(seen, 1)->located);
    }
    rig_destroy(r);
}

Test(arena_online, sixteen_bots_land_500_confirmed_hits_in_half_a_minute_at_150_ms) {
    rig *r = rig_create(&tickring_game, (rig_config){.seed = 1});
    for (int i = 0; i < SEATS; i++) {
        rig_join(r, (tr_client_config){.bot = true, .bot_seed = i}, (impair_config){.delay_ms = 75},
                 (room_joiner){0});
    }
    rig_run(r, 30);
    uint64_t confirmed = 0;
    for (int i = 0; i < SEATS; i++) {
        confirmed += r->clients[i].status->hits_confirmed;
    }
    cr_log_info("%d hits", (int)confirmed);
    cr_assert_geq(confirmed, 500);
    cr_assert_eq(r->counters.clamps, 0);
    rig_destroy(r);
}
