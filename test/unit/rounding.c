/* Bodies whose positions are rounded to a coarse step, against boxes that fall between the steps.
 */
#include <criterion/criterion.h>
#include <math.h>

#include "sim/level.h"
#include "support/rig.h"
#include "support/stage.h"

/* A slide itself may clip a corner by 2 cm. A fine step is rounded to the nearest, as it always
 * was. */
static float inside_max_m(float step) {
    return 0.0201f + (step <= 0.04f ? step / 2 : 0);
}

typedef struct steering {
    int8_t x, z;
    bool jump;
} steering;

typedef struct runner {
    tr_vec3 position, velocity;
    bool grounded;
} runner;

static const tr_field steering_fields[] = {TR_FIELD(steering, x), TR_FIELD(steering, z),
                                           TR_FIELD(steering, jump)};
static tr_field fields[] = {TR_FIELD(runner, position, .predicted = true),
                            TR_FIELD(runner, velocity, .predicted = true),
                            TR_FIELD(runner, grounded, .predicted = true)};
static tr_type type = {TR_RECORD(runner, fields)};

static tr_box body, boxes[40];
static uint32_t box_count;
static enum { IN_PLACE, A_COPY, NO_ROLE, THROUGH_THE_WORLD, IN_TICK, WAYS } way;

static void build(tr_level *level, const void *settings, uint64_t seed) {
    (void)settings, (void)seed;
    for (uint32_t i = 0; i < box_count; i++) {
        tr_level_add_box(level, boxes[i].min, boxes[i].max, 0);
    }
}

static void run(const tr_level *level, runner *self, steering in, float dt) {
    self->velocity = tr_v3(7.0f * in.x, self->velocity.y - 20 * dt, 7.0f * in.z);
    self->velocity.y += in.jump && self->grounded ? 8 : 0;
    tr_vec3 copy = self->position, *slid = way == A_COPY ? &copy : &self->position;
    self->grounded = tr_level_slide(level, body.min, body.max, slid, &self->velocity, dt);
    self->position = *slid;
}

static void move(tr_step *step, void *entity, const void *pressed) {
    run(way == THROUGH_THE_WORLD ? tr_world_level(tr_step_world(step)) : step->level, entity,
        *(const steering *)pressed, step->dt);
}

static void tick(tr_world *world) {
    for (tr_entity each = 0; way == IN_TICK && (each = tr_next(world, 0, each));) {
        run(tr_world_level(world), tr_edit(world, each, 0), (steering){1}, tr_dt(world));
    }
}

static const char *join(tr_world *world, tr_player player, const tr_joining *joining) {
    (void)joining;
    ((runner *)tr_edit(world, tr_player_get(world, player)->entity, 0))->position.y = 3;
    return NULL;
}

static const tr_game *game_with(float step) {
    static tr_game game;
    fields[0].step = step;
    fields[0].role = way == NO_ROLE ? 0 : TR_POSITION;
    type.move = way == IN_TICK ? NULL : move;
    game = (tr_game){TR_THIS_ABI,
                     "runners",
                     .max_players = 1,
                     .rollback = way == IN_TICK,
                     .input = TR_RECORD(steering, steering_fields),
                     .types = &type,
                     .type_count = 1,
                     .build = build,
                     .join = join,
                     .tick = tick};
    return &game;
}

/* Two boxes, with a seam at x = 3. */
static void lay_floor(float height) {
    body = (tr_box){{-0.3f, 0, -0.3f}, {0.3f, 1.8f, 0.3f}};
    boxes[0] = (tr_box){{-50, -1, -50}, {3, height, 50}};
    boxes[1] = (tr_box){{3, -1, -50}, {50, height, 50}};
    box_count = 2;
}

Test(rounding, a_body_stands_and_runs_on_a_floor_between_two_steps_as_its_client_predicts) {
    const float heights[] = {0.25f, 0.23f, 0.24f};
    for (size_t i = 0; i < WAYS * TR_COUNT(heights); i++) {
        way = i % WAYS;
        lay_floor(heights[i / WAYS]);
        rig *r = rig_create(game_with(0.1f), (rig_config){0});
        rig_client *c = rig_add(r, 50);
        tr_client_set_input(c->client, &(steering){1});
        rig_run(r, 1);
        const runner *self = tr_get(r->world, tr_player_get(r->world, 0)->entity, 0);
        uint64_t corrections = c->status->corrections;
        for (int n = 0; n < 30; n++) {
            rig_tick(r);
            cr_assert(self->position.y == 0.3f && self->grounded, "case %zu: %g", i,
                      self->position.y);
        }
        cr_assert(self->position.x > 6 && c->status->corrections == corrections, "case %zu", i);
        cr_assert(strstr(r->told, "runner.position: its step is too coarse"), "%s", r->told);
        rig_recover(r, NULL);
        rig_destroy(r);
    }
}

Test(rounding, a_body_that_the_rules_have_put_half_a_step_into_the_floor_comes_out) {
    stage on;
    lay_floor(0.25f);
    stage_open(&on, game_with(0.1f), NULL);
    runner *self = stage_join(&on, 0, NULL);
    self->position.y = 0.2f;
    stage_run(&on, 1);
    cr_assert(self->position.y == 0.3f && self->grounded);
    stage_close(&on);
}

static void roll(tr_step *step, void *entity, const void *pressed) {
    (void)pressed;
    runner *self = entity;
    self->velocity = tr_v3(20, self->velocity.y - 20 * step->dt, 0);
    tr_level_bounce(step->level, &(tr_ball){.radius = 0.03f}, &self->position, &self->velocity,
                    step->dt);
}

Test(rounding, a_small_ball_goes_through_no_floor_or_wall_and_its_field_is_named) {
    for (int i = 0; i < 80; i++) {
        float height = 0.2f + 0.0065f * (float)i, wall = 30 + height;
        boxes[0] = (tr_box){{-50, height - 0.02f, -50}, {50, height, 50}};
        boxes[1] = (tr_box){{wall, -5, -50}, {wall + 0.02f, 9, 50}};
        box_count = 2;
        stage on;
        const tr_game *game = game_with(i % 2 ? 0.25f : 0.5f);
        type.move = roll;
        stage_open(&on, game, NULL);
        const runner *self = stage_join(&on, 0, NULL);
        stage_run(&on, 200);
        cr_assert(self->position.y > height && self->position.x < wall &&
                      self->position.x > wall - 1,
                  "case %d: at %g, %g", i, self->position.x, self->position.y);
        char line[TR_ERROR_SIZE];
        cr_assert(mistakes_next(&on.world->mistakes, line) &&
                  strstr(line, "runner.position: its step is too coarse for tr_level_walk"));
        stage_close(&on);
    }
}

static void stroll(tr_step *step, void *entity, const void *pressed) {
    (void)pressed;
    runner *self = entity;
    self->velocity = tr_v3(2, self->velocity.y - 20 * step->dt, 0);
    tr_level_walk(step->level, &(tr_character){0}, &self->position, &self->velocity, 0, step->dt);
}

Test(rounding, a_character_stays_on_the_floor_and_its_field_is_named_if_it_is_coarse) {
    const float steps[] = {0.01f, 0.1f, 0.25f};
    for (size_t i = 0; i < TR_COUNT(steps); i++) {
        lay_floor(0.34f);
        stage on;
        const tr_game *game = game_with(steps[i]);
        type.move = stroll;
        stage_open(&on, game, NULL);
        const runner *self = stage_join(&on, 0, NULL);
        stage_run(&on, 200);
        cr_assert_float_eq(self->position.y, 0.34f, steps[i]);
        char line[TR_ERROR_SIZE];
        cr_assert_eq(mistakes_next(&on.world->mistakes, line) != NULL, i > 0);
        cr_assert(i == 0 || strstr(line, "runner.position: its step is too coarse"));
        stage_close(&on);
    }
}

static void roll_a_copy(tr_step *step, void *entity, const void *pressed) {
    runner copy = *(runner *)entity;
    copy.position.x += 0.001f;
    roll(step, &copy, pressed);
    *(runner *)entity = copy;
}

Test(rounding, a_ball_that_is_bounced_as_a_copy_goes_through_no_floor_either) {
    for (int i = 0; i < 10; i++) {
        float height = 0.2f + 0.05f * (float)i;
        boxes[0] = (tr_box){{-50, height - 0.02f, -50}, {500, height, 50}};
        box_count = 1;
        stage on;
        const tr_game *game = game_with(0.5f);
        type.move = roll_a_copy;
        stage_open(&on, game, NULL);
        const runner *self = stage_join(&on, 0, NULL);
        stage_run(&on, 200);
        cr_assert_gt(self->position.y, height, "case %d", i);
        stage_close(&on);
    }
}

static void preview_a_throw(tr_step *step, void *entity, const void *pressed) {
    (void)pressed;
    tr_vec3 hand = tr_add(((runner *)entity)->position, tr_v3(0, 1.5f, 0));
    tr_level_bounce(step->level, &(tr_ball){0}, &hand, &(tr_vec3){9, 0, 0}, step->dt);
}

Test(rounding, a_move_that_bounces_something_else_is_not_blamed_for_its_own_step) {
    stage on;
    const tr_game *game = game_with(0.1f);
    type.move = preview_a_throw;
    stage_open(&on, game, NULL);
    stage_join(&on, 0, NULL);
    stage_run(&on, 2);
    cr_assert_eq(on.world->mistakes.count, 0);
    stage_close(&on);
}

static float any(tr_rng *rng, float low, float high, float multiple) {
    float value = tr_random_range(rng, low, high);
    return multiple > 0 ? roundf(value / multiple) * multiple : value;
}

/* A closed room with thin walls, and boxes in it that leave the middle free. */
static void scatter(tr_rng *rng, float multiple) {
    float half = any(rng, 0.15f, 0.5f, multiple),
          thick = any(rng, 0.01f, 0.3f, multiple) + multiple;
    body = (tr_box){{-half, -any(rng, 0, 0.6f, multiple), -half},
                    {half, any(rng, 0.3f, 1, multiple), half}};
    float floor = any(rng, 0, 1, multiple), side = any(rng, 4, 5, multiple);
    boxes[0] = (tr_box){{-9, floor - thick, -9}, {9, floor, 9}};
    boxes[1] = (tr_box){{-9, side, -9}, {9, side + thick, 9}};
    boxes[2] = (tr_box){{side, -9, -9}, {side + thick, 9, 9}};
    boxes[3] = (tr_box){{-side - thick, -9, -9}, {-side, 9, 9}};
    boxes[4] = (tr_box){{-9, -9, side}, {9, 9, side + thick}};
    boxes[5] = (tr_box){{-9, -9, -side - thick}, {9, 9, -side}};
    for (box_count = 6; box_count < TR_COUNT(boxes);) {
        tr_vec3 min = {any(rng, -5, 4, multiple), any(rng, -1, 4, multiple),
                       any(rng, -5, 4, multiple)};
        tr_vec3 size = {any(rng, 0.2f, 1.5f, multiple), any(rng, 0.2f, 1.5f, multiple),
                        any(rng, 0.2f, 1.5f, multiple)};
        if (min.x > 1 || min.z > 1 || min.x < -2.6f || min.z < -2.6f) {
            boxes[box_count++] = (tr_box){min, tr_add(min, size)};
        }
    }
}

static steering steer(tr_rng *rng, steering last) {
    if (tr_random(rng) % 15 == 0) {
        last.x = (int8_t)((int)(tr_random(rng) % 3) - 1);
        last.z = (int8_t)((int)(tr_random(rng) % 3) - 1);
    }
    last.jump = tr_random(rng) % 20 == 0;
    return last;
}

static float depth_in(const tr_box *box, tr_vec3 position) {
    tr_vec3 under = tr_sub(box->max, tr_add(position, body.min));
    tr_vec3 over = tr_sub(tr_add(position, body.max), box->min);
    return fminf(fminf(fminf(under.x, over.x), fminf(under.y, over.y)), fminf(under.z, over.z));
}

Test(rounding, no_step_takes_a_body_into_a_box_or_out_of_a_closed_room) {
    const float steps[] = {0.01f, 0.04f, 0.05f, 0.0625f, 0.1f, 0.2f};
    for (uint64_t seed = 0; seed < 120; seed++) {
        tr_rng rng = {seed};
        stage on;
        scatter(&rng, 0);
        stage_open(&on, game_with(steps[seed % TR_COUNT(steps)]), NULL);
        const runner *self = stage_join(&on, 0, NULL);
        steering in = {1};
        float travelled = 0;
        for (int n = 0; n < 1500; n++) {
            tr_vec3 before = self->position;
            in = steer(&rng, in);
            stage_input(&on, 0, &in);
            stage_run(&on, 1);
            float deepest = -1;
            for (uint32_t i = 0; i < box_count; i++) {
                deepest = fmaxf(deepest, depth_in(&boxes[i], self->position));
            }
            cr_assert(deepest <= inside_max_m(fields[0].step) && self->position.y > -0.1f &&
                          fmaxf(fabsf(self->position.x), fabsf(self->position.z)) < 5,
                      "seed %lu, tick %d: %g m inside", (unsigned long)seed, n, deepest);
            travelled += tr_distance(before, self->position);
        }
        cr_assert_gt(travelled, 30, "seed %lu: it was stuck", (unsigned long)seed);
        stage_close(&on);
    }
}

/* Runs a body in the world, and a copy in the bare level, as a client of release 1.0.0 would. */
static void expect_plain_slides(stage *on, tr_rng *rng) {
    const runner *self = stage_join(on, 0, NULL);
    runner plain = *self;
    steering in = {1};
    for (int n = 0; n < 1500; n++) {
        in = steer(rng, in);
        stage_input(on, 0, &in);
        stage_run(on, 1);
        run(on->match->level, &plain, in, tr_dt(on->world));
        state_settle(&on->schema->types[0].record, &plain);
        cr_assert_arr_eq(&plain, self, sizeof plain, "tick %d, with a step of %g", n,
                         fields[0].step);
    }
}

Test(rounding, where_every_face_is_on_a_step_a_slide_is_the_plain_one) {
    const float steps[] = {0.05f, 0.1f, 0.125f};
    for (uint64_t seed = 0; seed < 60; seed++) {
        tr_rng rng = {seed};
        stage on;
        scatter(&rng, steps[seed % TR_COUNT(steps)]);
        stage_open(&on, game_with(steps[seed % TR_COUNT(steps)]), NULL);
        expect_plain_slides(&on, &rng);
        cr_assert_eq(on.world->mistakes.count, 0);
        stage_close(&on);
    }
}

Test(rounding, where_the_nearest_step_is_above_the_floor_it_is_too_but_the_field_is_named) {
    stage on;
    char line[TR_ERROR_SIZE];
    lay_floor(0.27f);
    stage_open(&on, game_with(0.1f), NULL);
    expect_plain_slides(&on, &(tr_rng){1});
    cr_assert(mistakes_next(&on.world->mistakes, line) && strstr(line, "runner.position"));
    stage_close(&on);
}
