#include <criterion/criterion.h>

#include "sim/box.h"
#include "support/town.h"

#define GRAVITY 10.0f
#define RADIUS 0.1f

static model scene;
static baked world;

static void end(void) {
    model_free(&scene);
    baked_free(world);
}

TestSuite(ball, .fini = end);

typedef struct thrown {
    tr_vec3 position, velocity;
    tr_ball kind;
    float hz, step; /* by default 60, and a millimetre */
} thrown;

static tr_hit fly(thrown *self) {
    float dt = 1 / (self->hz ? self->hz : 60), per_step = self->step ? 1 / self->step : 1000;
    self->velocity.y -= GRAVITY * dt;
    tr_hit hit = tr_level_bounce(world.level, &self->kind, &self->position, &self->velocity, dt);
    for (int axis = 0; axis < 3; axis++) {
        *axis_of(&self->position, axis) =
            (float)tr_round(along(self->position, axis) * per_step) / per_step;
    }
    return hit;
}

/* Whether it comes to rest within that many ticks, and then keeps every bit. */
static bool comes_to_rest(thrown *self, int ticks) {
    int still = 0;
    for (int i = 0; i < ticks && still < 30; i++) {
        tr_vec3 before = self->position;
        fly(self);
        bool stayed = tr_distance(before, self->position) == 0 && tr_length(self->velocity) == 0;
        still = stayed ? still + 1 : 0;
    }
    return still == 30;
}

/* In many triangles, and rising that much for each metre along x. */
static void make_slope(float rise) {
    add_sheet(&scene, tr_v3(-40, -40 * rise, -40), tr_v3(0, 0, 80), tr_v3(80, 80 * rise, 0), 100,
              MESH_TAG | 1);
    world = baked_make(&scene, NULL);
}

Test(ball, each_bounce_is_as_high_as_its_share_of_the_speed_gives) {
    make_slope(0);
    thrown self = {{0, 5 + RADIUS, 0}, .kind.bounce = 0.8f};
    tr_hit hit;
    while (!(hit = fly(&self)).hit) {
    }
    cr_assert_float_eq(hit.distance, 10, 0.2);
    cr_assert(hit.part == (MESH_TAG | 1) && hit.normal.y == 1 && tr_abs(hit.point.y) < 1e-5f);
    while (self.velocity.y > 0) {
        fly(&self);
    }
    cr_assert_float_eq(self.position.y - RADIUS, 5 * 0.8 * 0.8, 0.15);
}

Test(ball, it_comes_to_rest_at_any_tick_rate_and_step) {
    make_slope(0.2f);
    const float rates[] = {20, 30, 60, 128}, steps[] = {1e-5f, 0.001f, 0.01f};
    for (int i = 0; i < 12; i++) {
        thrown self = {{0, 3, 0}, {2, 0, 1}, .hz = rates[i % 4], .step = steps[i / 4]};
        cr_assert(comes_to_rest(&self, 10 * (int)self.hz), "%g Hz, %g m", self.hz, self.step);
        tr_hit lying = fly(&self);
        cr_assert(lying.hit && lying.distance == 0);
        cr_assert_float_eq(tr_distance(lying.point, self.position), RADIUS, 0.002 + self.step);
    }
}

Test(ball, it_rolls_straight_over_seams_as_far_as_its_friction_gives_and_turns) {
    make_slope(0);
    tr_quat rotation = {.w = 1};
    thrown self = {{-20, RADIUS, 0.3f}, {6, 0, 0}, {.friction = 0.1f, .rotation = &rotation}};
    while (self.velocity.x > 0) {
        cr_assert_eq(fly(&self).distance, 0);
        cr_assert(self.position.y == RADIUS && self.position.z == 0.3f);
    }
    float rolled = self.position.x + 20;
    cr_assert_float_eq(rolled, 6 * 6 / (2 * 0.1 * GRAVITY), 0.1);
    tr_quat due = tr_quat_axis_angle(tr_v3(0, 0, -1), rolled / RADIUS);
    cr_assert_lt(tr_distance(tr_rotate(rotation, tr_v3(1, 0, 0)), tr_rotate(due, tr_v3(1, 0, 0))),
                 0.1f);
}

Test(ball, it_rolls_down_a_slope_that_is_steeper_than_its_friction) {
    make_slope(0.35f);
    thrown loose = {{0, 0.106f, 0}}, held = {{0, 0.106f, 0}, .kind.friction = 0.4f};
    cr_assert(!comes_to_rest(&loose, 300) && loose.position.x < -4, "%f", loose.position.x);
    cr_assert(comes_to_rest(&held, 60) && held.position.x == 0);
}

Test(ball, it_rests_in_a_crease_of_steep_sides) {
    add_sheet(&scene, tr_v3(0, 0, -5), tr_v3(0, 0, 10), tr_v3(3, 5, 0), 3, MESH_TAG);
    add_sheet(&scene, tr_v3(0, 0, -5), tr_v3(0, 0, 10), tr_v3(-4, 5, 0), 3, MESH_TAG);
    world = baked_make(&scene, NULL);
    thrown self = {{1, 4, 0}, {0, 0, 1}};
    cr_assert(comes_to_rest(&self, 600) && self.position.y < 0.2f && self.position.y > 0.1f);
}

Test(ball, nonsense_leaves_it_where_it_is) {
    add_box(&scene, tr_v3(-1, -1, -1), tr_v3(1, 1, 1), MESH_TAG | 2);
    make_slope(1);
    thrown buried = {{0, 0.5f, 0}, {1, 0, 0}}, wild = {{0, 5, 0}, {__builtin_nanf(""), 0, 0}};
    cr_assert(fly(&buried).part == (MESH_TAG | 2) && buried.position.x == 0);
    cr_assert(!fly(&wild).hit && wild.position.y == 5);
}

Test(ball, thrown_at_any_speed_in_a_town_it_goes_through_nothing_gains_nothing_and_stops) {
    scene = town_make(2, 1, 1);
    world = baked_make(&scene, NULL);
    tr_rng rng = {5};
    int thrown_count = 0;
    while (thrown_count < 150) {
        thrown self = {random_between(&rng, tr_v3(1, 0.5f, 1), tr_v3(31, 3, 31))};
        const tr_shape body = {.radius = RADIUS};
        if (tr_level_overlap(world.level, &body, &(tr_ray){.origin = self.position}).hit) {
            continue;
        }
        float speed = thrown_count++ % 10 ? 8 : 300;
        self.velocity = tr_scale(
            tr_direction(tr_random_range(&rng, -TR_PI, TR_PI), tr_random_range(&rng, -1, 0)),
            speed);
        for (int tick = 0; tick < 300 && self.position.y < 5; tick++) {
            thrown before = self;
            fly(&self);
            tr_hit inside =
                tr_level_overlap(world.level, &body, &(tr_ray){.origin = self.position});
            cr_assert(!inside.hit || (inside.distance < 0.005f && tr_length(inside.normal) > 0));
            cr_assert_gt(self.position.y, -0.5f);
            cr_assert_leq(tr_length(self.velocity), tr_length(before.velocity) + GRAVITY / 59);
        }
        cr_assert(self.position.y >= 5 || comes_to_rest(&self, 1200), "throw %d, at %f %f %f",
                  thrown_count, self.position.x, self.position.y, self.position.z);
    }
}
