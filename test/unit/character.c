#include <criterion/criterion.h>
#include <math.h>

#include "support/town.h"

#define DT (1.0f / 60)
#define DEGREES (TR_PI / 180)

static const tr_vec3 X = {1, 0, 0}, Y = {0, 1, 0}, Z = {0, 0, 1};

static model scene;
static baked world;
static tr_character person;
static tr_vec3 at, velocity;
static bool crouched;
static tr_hit ground;
static int ticks_aloft;

static void begin(void) {
    add_sheet(&scene, tr_v3(-40, 0, -40), tr_v3(0, 0, 80), tr_v3(80, 0, 0), 23,
              tr_material("floor"));
    add_box(&scene, tr_v3(39, 0, 39), tr_v3(40, 30, 40), 0); /* so that no block fills the level */
}

static void end(void) {
    model_free(&scene);
    baked_free(world);
}

TestSuite(character, .init = begin, .fini = end);

static void start_at(tr_vec3 position) {
    if (!world.level) {
        world = baked_make(&scene, NULL);
    }
    at = position;
    velocity = tr_v3(0, 0, 0);
    ticks_aloft = 0;
}

static void start_again(void) {
    end();
    world = (baked){0};
    begin();
}

static void walk(tr_vec3 wish, int ticks) {
    for (int i = 0; i < ticks; i++) {
        velocity = tr_v3(wish.x, velocity.y - 20 * DT, wish.z);
        ground = tr_level_walk(world.level, &person, &at, &velocity, &crouched, DT);
        ticks_aloft += !ground.hit;
    }
}

#define assert_near(value, expected, within)                                                       \
    cr_assert(tr_abs((value) - (expected)) <= (within), #value " is %g, not %g", (double)(value),  \
              (double)(expected))

/* From x = 0 towards +x, with a long landing. */
static void add_stairs(int count, float rise, float run) {
    for (int i = 0; i < count; i++) {
        add_box(&scene, tr_v3(run * (float)i, -1, -5),
                tr_v3(i < count - 1 ? run * (float)(i + 1) : 35, rise * (float)(i + 1), 5),
                tr_material("stairs"));
    }
}

static void add_slope(float angle) {
    add_sheet(&scene, tr_v3(0, 0, -20), tr_v3(0, 0, 40),
              tr_v3(20 * tr_cos(angle), 20 * tr_sin(angle), 0), 17, tr_material("slope"));
}

Test(character, lands_on_the_floor_and_says_what_it_is) {
    start_at(tr_v3(1, 3, 2));
    walk(tr_v3(0, 0, 0), 10);
    cr_assert(!ground.hit && velocity.y < -3);
    walk(tr_v3(0, 0, 0), 50);
    cr_assert(ground.hit && ground.part == tr_material("Floor") && ground.normal.y == 1);
    cr_assert(at.x == 1 && at.z == 2 && velocity.y == 0);
    assert_near(at.y, 0, 1e-5f);
    assert_near(tr_distance(ground.point, at), 0, 1e-5f);
    velocity.y = 6;
    walk(tr_v3(0, 0, 0), 18);
    cr_assert(!ground.hit && at.y > 0.8f);
}

Test(character, loses_nothing_at_the_seams_of_a_floor_or_of_a_wall_at_any_angle) {
    for (int degrees = 0; degrees < 90; degrees += 7) {
        tr_quat turn = tr_quat_axis_angle(Y, (float)degrees * DEGREES);
        tr_vec3 along = tr_rotate(turn, X), out = tr_rotate(turn, Z);
        start_again();
        for (int i = -2; i < 25; i++) {
            add_block(&scene, moved(tr_scale(along, (float)i), out, -0.5f), tr_v3(1, 6, 1), turn, 3,
                      0);
        }
        start_at(tr_scale(out, 0.35f));
        for (int tick = 1; tick <= 240; tick++) {
            walk(moved(tr_scale(along, 5), out, -3), 1);
            assert_near(tr_dot(at, along), 5 * DT * (float)tick, 2e-3f);
            assert_near(tr_dot(at, out), 0.35f, 1e-3f);
            assert_near(tr_distance(velocity, tr_scale(along, 5)), 0, 1e-3f);
            assert_near(at.y, 0, 1e-4f);
        }
    }
}

Test(character, rests_in_a_sharp_corner_and_walks_out_again) {
    add_sheet(&scene, tr_v3(10, 0, 0), tr_v3(-10, 0, 1), tr_v3(0, 3, 0), 4, 0);
    add_sheet(&scene, tr_v3(10, 0, 0), tr_v3(-10, 0, -1), tr_v3(0, 3, 0), 4, 0);
    start_at(tr_v3(0, 0, 0.3f));
    walk(tr_v3(6, 0, 0), 90);
    for (int tick = 0; tick < 30; tick++) {
        walk(tr_v3(6, 0, 0), 1);
        assert_near(at.x, 6.49f, 0.025f);
    }
    walk(tr_v3(-6, 0, 0), 60);
    assert_near(at.x, 0.49f, 0.03f);
    cr_assert_eq(ticks_aloft, 0);
}

Test(character, keeps_its_pace_and_its_footing_up_and_down_stairs) {
    const float sizes[][2] = {{0.1f, 0.4f}, {0.2f, 0.25f}, {0.3f, 0.3f}};
    const float speeds[] = {0.5f, 2, 6, 15};
    for (size_t i = 0; i < TR_COUNT(sizes) * TR_COUNT(speeds); i++) {
        float rise = sizes[i / 4][0], run = sizes[i / 4][1], speed = speeds[i % 4];
        int ticks = tr_round(6 / speed / DT);
        start_again();
        add_stairs(10, rise, run);
        start_at(tr_v3(-1, 0, 0));
        walk(tr_v3(speed, 0, speed / 4), ticks);
        cr_assert(at.x > 4.95f && ticks_aloft == 0, "%g m at %g m/s: x %g, %d aloft", rise, speed,
                  at.x, ticks_aloft);
        cr_assert_eq(ground.part, tr_material("stairs"));
        assert_near(at.y, 10 * rise, 1e-3f);
        walk(tr_v3(-speed, 0, 0), ticks);
        cr_assert(at.x < -0.95f && ticks_aloft == 0, "%g m at %g m/s: x %g, %d aloft", rise, speed,
                  at.x, ticks_aloft);
        assert_near(at.y, 0, 1e-3f);
    }
}

Test(character, climbs_a_ledge_only_up_to_its_step_height_whatever_its_radius) {
    const float radii[] = {0.2f, 0.35f, 0.6f}, steps[] = {0.25f, 0.5f};
    for (int i = 0; i < 24; i++) {
        bool too_high = i % 2;
        person = (tr_character){.radius = radii[i / 8], .step_height = steps[i / 4 % 2]};
        float height = person.step_height + (too_high ? 0.02f : 0), speed = i / 2 % 2 ? 1 : 7;
        start_again();
        add_stairs(1, height, 0);
        start_at(tr_v3(-1, 0, -4.5f));
        walk(tr_v3(speed, 0, speed / 3), 150);
        cr_assert(tr_abs(at.y - (too_high ? 0 : height)) < 1e-3f && (at.x < 0) == too_high,
                  "radius %g, ledge %g, speed %g: at %g %g", person.radius, height, speed, at.x,
                  at.y);
    }
}

Test(character, takes_a_low_stair_under_a_low_lintel) {
    add_stairs(1, 0.2f, 0);
    add_box(&scene, tr_v3(-0.2f, 2.02f, -5), tr_v3(1, 3, 5), 0);
    start_at(tr_v3(-1, 0, 0));
    walk(tr_v3(4, 0, 0), 60);
    cr_assert_gt(at.x, 2.8f);
}

Test(character, stands_still_on_a_slope_and_keeps_to_it_both_ways) {
    add_slope(48 * DEGREES);
    start_at(tr_v3(-1, 0, 0));
    walk(tr_v3(6, 0, 0), 60);
    assert_near(at.x, 5, 0.01f);
    tr_vec3 stood = at;
    walk(tr_v3(0, 0, 0), 200);
    assert_near(tr_distance(at, stood), 0, 1e-4f);
    assert_near(ground.normal.y, tr_cos(48 * DEGREES), 1e-4f);
    walk(tr_v3(-12, 0, 0), 40);
    assert_near(at.x, -3, 0.01f);
    cr_assert_eq(ticks_aloft, 0);
}

Test(character, cannot_walk_or_jump_up_what_is_too_steep) {
    add_slope(53 * DEGREES);
    start_at(tr_v3(-1, 0, -15));
    walk(tr_v3(8, 0, 3), 120);
    cr_assert(at.y < 0.01f && ticks_aloft == 0);
    assert_near(at.z, -9, 0.01f);
    for (int tick = 0; tick < 300; tick++) {
        velocity.y = ground.hit ? 6 : velocity.y;
        walk(tr_v3(8, 0, 1), 1);
        cr_assert_lt(at.y, 0.95f);
    }
    start_at(tr_v3(6, 10, 0));
    walk(tr_v3(8, 0, 0), 120);
    cr_assert(ground.hit && ground.part == tr_material("floor"));
    person.max_slope = 55 * DEGREES;
    walk(tr_v3(3, 0, 0), 60);
    cr_assert_gt(at.y, 3);
}

Test(character, can_jump_from_a_crevice_between_steep_sides) {
    add_sheet(&scene, tr_v3(0, 1, -5), tr_v3(0, 0, 10), tr_v3(2, 6, 0), 3, 0);
    add_sheet(&scene, tr_v3(0, 1, -5), tr_v3(0, 0, 10), tr_v3(-2, 6, 0), 3, 0);
    start_at(tr_v3(0.5f, 5, 0));
    walk(tr_v3(0, 0, 0), 90);
    ticks_aloft = 0;
    walk(tr_v3(0, 0, 3), 60);
    cr_assert(ticks_aloft == 0 && at.y > 1.7f && velocity.y == 0);
    assert_near(at.z, 3, 0.05f);
}

Test(character, falls_from_a_ledge_and_is_not_pulled_down_it) {
    add_stairs(1, 1, 0);
    start_at(tr_v3(1, 1, 0));
    walk(tr_v3(-6, 0, 0), 60);
    cr_assert(ticks_aloft > 12 && ground.hit && at.y < 1e-3f);
}

Test(character, crouches_under_a_roof_and_stands_only_beyond_it) {
    add_box(&scene, tr_v3(0, 1.3f, -5), tr_v3(4, 2, 5), 0);
    start_at(tr_v3(-2, 0, 0));
    walk(tr_v3(4, 0, 0), 60);
    cr_assert(at.x < -0.3f && !crouched);
    person.crouch = true;
    walk(tr_v3(4, 0, 0), 30);
    person.crouch = false;
    walk(tr_v3(4, 0, 0), 30);
    cr_assert(at.x > 3.6f && crouched);
    velocity.y = 8;
    walk(tr_v3(0, 0, 0), 1);
    cr_assert(velocity.y == 0 && at.y < 0.101f, "its head stops the jump");
    walk(tr_v3(4, 0, 0), 20);
    cr_assert(!crouched);
}

Test(character, walks_back_out_from_between_a_kerb_a_low_roof_and_a_wall) {
    tr_quat roof = tr_quat_axis_angle(Y, 290 * DEGREES),
            wall = tr_quat_axis_angle(Y, 240 * DEGREES);
    add_box(&scene, tr_v3(-5, -1, -10), tr_v3(5, 0.2f, -0.25f), 0);
    add_block(&scene, tr_rotate(roof, tr_v3(2.15f, 1.75f, 0)), tr_v3(4, 1, 10), roof, 1, 0);
    add_block(&scene, tr_rotate(wall, tr_v3(2.35f, 1, 0)), tr_v3(4, 2, 10), wall, 1, 0);
    person.crouch = true;
    start_at(tr_v3(1, 0, 0.5f));
    walk(tr_v3(-3, 0, -1), 60);
    cr_assert(at.x < 0.1f && at.y > 0.05f, "it hangs on the kerb's edge");
    walk(tr_v3(3, 0, 1), 30);
    cr_assert_gt(at.x, 1);
}

Test(character, no_speed_takes_it_through_a_sheet) {
    const tr_vec3 sides[] = {{8, 0, 0}, {0, 8, 0}, {0, 0, 8}}, low = {-4, 1, -4};
    for (int i = 0; i < 6; i++) {
        add_sheet(&scene, moved(low, sides[i % 3], i < 3 ? 0 : 1), sides[(i + 1) % 3],
                  sides[(i + 2) % 3], 3, 0);
    }
    tr_rng rng = {1};
    start_at(tr_v3(0, 3, 0));
    for (int i = 0; i < 2000; i++) {
        velocity = tr_scale(tr_rotate(random_turn(&rng), X), tr_pow(10, (float)(1 + i % 7)));
        tr_level_walk(world.level, &person, &at, &velocity, NULL, DT);
        cr_assert(tr_abs(at.x) < 3.66f && tr_abs(at.z) < 3.66f && at.y > 0.99f && at.y < 7.21f);
    }
}

static void add_crate_and_hill(tr_level *level) {
    tr_level_add_box(level, tr_v3(-12, 0, -3), tr_v3(-6, 4, 3), 7);
    float *heights = tr_level_add_heightfield(level, tr_v3(10, -1, 10), 5, 3, 3, 8);
    heights[4] = 4;
}

Test(character, gets_out_of_whatever_it_is_put_in) {
    add_box(&scene, tr_v3(2, 0, -3), tr_v3(8, 5, 3), 0);
    add_sheet(&scene, tr_v3(0, 0, -5), tr_v3(0, 0, 10), tr_v3(0, 4, 0), 2, 0);
    world = baked_make(&scene, add_crate_and_hill);
    const tr_vec3 places[] = {{5, 0, 0},      {2.1f, 0, 1},  {0, 0, 0},   {0.05f, 0, 0},
                              {-2, -0.7f, 0}, {-9, 0.5f, 0}, {15, 0, 15}, {-2, -1.5f, 9}};
    for (size_t i = 0; i < TR_COUNT(places); i++) {
        start_at(places[i]);
        walk(tr_v3(0, 0, 0), 1);
        tr_shape body = {.radius = 0.345f, .height = 1.79f};
        cr_assert(
            !tr_level_overlap(world.level, &body, &(tr_ray){.origin = moved(at, Y, 0.9f)}).hit,
            "%zu", i);
        cr_assert(tr_distance(at, places[i]) < 5.1f && (i != 3 || at.x > 0), "%zu", i);
        walk(tr_v3(0, 0, 0), 90);
        cr_assert(ground.hit && at.y > -0.01f, "%zu", i);
    }
}

Test(character, stays_in_a_room_whose_faces_point_outwards) {
    model_free(&scene);
    add_box(&scene, tr_v3(-5, 0, -5), tr_v3(5, 3, 5), 0);
    start_at(tr_v3(0, 0, 0));
    walk(tr_v3(6, 0, 0), 90);
    assert_near(at.x, 4.65f, 1e-3f);
    assert_near(at.y, 0, 1e-3f);
}

Test(character, walks_on_boxes_and_terrain_too) {
    world = baked_make(&scene, add_crate_and_hill);
    start_at(tr_v3(-9, 5, 0));
    walk(tr_v3(0, 0, 0), 40);
    cr_assert(ground.hit && ground.part == 7);
    start_at(tr_v3(9, 0, 15));
    walk(tr_v3(6, 0, 0), 60);
    cr_assert(ground.part == 8 && ticks_aloft == 0);
    assert_near(at.y, 3, 0.01f);
}

Test(character, ignores_what_is_not_a_number) {
    start_at(tr_v3(1, 2, 3));
    velocity.x = NAN;
    cr_assert(!tr_level_walk(world.level, &person, &at, &velocity, NULL, DT).hit && at.x == 1);
    velocity.x = 1;
    cr_assert(!tr_level_walk(world.level, &person, &at, &velocity, NULL, NAN).hit && at.x == 1);
    person = (tr_character){0, NAN, -1, INFINITY, NAN, INFINITY};
    walk(tr_v3(0, 0, 0), 60);
    cr_assert(ground.hit);
}

Test(character, random_walkers_never_leave_a_town_or_end_in_it_or_stick) {
    model_free(&scene);
    scene = town_make(2, 1, 5);
    world = baked_make(&scene, NULL);
    int grounded = 0, high = 0;
    for (uint64_t seed = 0; seed < 40; seed++) {
        wanderer w = {{seed}};
        w.position = random_between(&w.rng, tr_v3(1, 0.3f, 1), tr_v3(31, 3, 31));
        wanderer_step(&w, world.level);
        for (int step = 0; step < 1000; step++) {
            wanderer before = w;
            wanderer_step(&w, world.level);
            const char *fault = wanderer_fault(&w, &before, world.level);
            cr_assert(!fault, "walker %d, step %d: %s", (int)seed, step, fault);
            cr_assert(w.position.y > -0.31f && tr_abs(w.position.x - 16) < 15.66f &&
                      tr_abs(w.position.z - 16) < 15.66f);
            grounded += w.grounded;
            high += w.grounded && w.position.y > 1.2f;
        }
    }
    cr_assert(grounded > 25000 && high > 400, "%d %d", grounded, high);
}
