/* Solid, shared and attached entities, played over a link with a round trip of 150 ms. */
#include <criterion/criterion.h>

#include "sim/attachment.h"
#include "support/rig.h"

#define tickring_game depot_game
#include "fixtures/depot.c" /* NOLINT(bugprone-suspicious-include) */

static tr_game game;
static rig *r;
static rig_client *c, *other;
static uint32_t clamps;

static const tr_world *view_of(const rig_client *viewer) {
    return tr_client_view(viewer->client, rig_client_ns(viewer));
}

static tr_entity entity_of(const rig_client *whom) {
    return tr_player_get(r->world, whom->player)->entity;
}

/* On the server. */
static porter *porter_of(const rig_client *whom) {
    return tr_edit(r->world, entity_of(whom), PORTER);
}

static tr_entity the(uint32_t type) {
    return tr_next(r->world, type, 0);
}

static void *edit(uint32_t type) {
    return tr_edit(r->world, the(type), type);
}

static tr_vec3 where(const tr_world *world, tr_entity entity) {
    tr_vec3 position;
    cr_assert(world_position(world, entity, &position), "entity %x is not there", entity);
    return position;
}

static void hold(rig_client *whom, input in) {
    tr_client_set_input(whom->client, &in);
}

static void tap(rig_client *whom, input pressed) {
    hold(whom, pressed);
    hold(whom, (input){0});
}

/* A teleport is no correction, and is over once this returns. */
static void put(rig_client *whom, float x, float y, float z) {
    tr_teleport(r->world, entity_of(whom), tr_v3(x, y, z));
    rig_run(r, 0.6);
}

static void count_clamp(void *context, tr_entity entity) {
    (void)context, (void)entity;
    clamps++;
}

static void open_game(void) {
    r = rig_create(&game, (rig_config){0});
    r->world->observer.clamped = count_clamp;
    c = rig_add(r, 150);
    other = rig_add(r, 150);
    rig_run(r, 2);
    put(other, FLAG_X, 0, -8);
}

static void open_depot(void) {
    game = depot_game;
    open_game();
}

static void close_depot(void) {
    rig_destroy(r);
}

static void reopen(void) {
    close_depot();
    open_game();
}

TestSuite(bodies, .init = open_depot, .fini = close_depot);

Test(bodies, a_lone_player_on_stairs_is_never_corrected) {
    put(c, STAIRS_X, 0, -2);
    for (int lap = 0; lap < 4; lap++) {
        hold(c, (input){.south = lap % 2 ? -1 : 1});
        rig_run(r, 1.5);
        cr_assert_float_eq(porter_of(c)->position.y, lap % 2 ? 0 : 1.6, 0.003);
    }
    cr_assert_eq(c->status->corrections, 0);
}

/* Calls the lift, and sees that the rider is drawn on its deck all the way. */
static void ride_lift(float to) {
    tap(c, (input){.use = true});
    for (int i = 0; i < 130; i++) {
        rig_tick(r);
        const tr_world *view = view_of(c);
        cr_assert_float_eq(where(view, entity_of(c)).y - where(view, the(LIFT)).y, 0.2, 0.002);
    }
    cr_assert_float_eq(porter_of(c)->position.y, to + 0.2, 0.002);
}

Test(bodies, a_lone_player_who_calls_the_lift_and_rides_it_is_never_corrected) {
    c->link.jitter_ms = 10;
    put(c, LIFT_X, 0, -3);
    hold(c, (input){.south = 1});
    rig_run(r, 0.6);
    ride_lift(LIFT_TOP);
    ride_lift(0);
    tr_rng rng = {1};
    float highest = 0;
    for (int i = 0; i < 1200; i++) {
        tr_vec3 at = where(view_of(c), entity_of(c));
        hold(c, (input){tr_clamp(LIFT_X - at.x + tr_random_range(&rng, -3, 3), -1, 1),
                        tr_clamp(tr_random_range(&rng, -3, 3) - at.z, -1, 1), i % 97 == 0,
                        i % 150 == 0});
        rig_tick(r);
        highest = tr_max(highest, porter_of(c)->position.y);
    }
    cr_assert_gt(highest, LIFT_TOP + 1);
    cr_assert(c->status->corrections == 0 && clamps == 0, "%d", (int)c->status->corrections);
}

Test(bodies, a_lift_goes_on_where_a_tight_budget_leaves_it_out_of_snapshots) {
    static tr_type starved[TR_COUNT(types)];
    memcpy(starved, types, sizeof types);
    starved[LIFT].priority = 0.2f;
    game.types = starved;
    game.bytes_per_second = 64 * 60;
    reopen();
    put(c, LIFT_X, 0.2f, 0);
    for (int ride = 0; ride < 2; ride++) {
        for (tr_entity e; (e = tr_spawn(r->world, GRENADE, TR_NOBODY));) {
            *(grenade *)tr_edit(r->world, e, GRENADE) =
                (grenade){{BALL_X, 15, -5}, {(float)(e % 7), 0, (float)(e % 5)}, FUSE_TICKS};
        }
        ride_lift(ride ? 0 : LIFT_TOP);
    }
    cr_assert_gt(r->counters.snapshots_trimmed, 200);
    cr_assert_eq(c->status->corrections, 0);
}

Test(bodies, a_lift_that_someone_else_calls_is_corrected_smoothly) {
    put(c, LIFT_X, 0.2f, 0);
    put(other, LIFT_X + 3, 0, 0);
    tap(other, (input){.use = true});
    float height = 0, largest_step = 0;
    for (int i = 0; i < 150; i++) {
        rig_tick(r);
        const tr_world *view = view_of(c);
        float now = where(view, the(LIFT)).y;
        cr_assert_float_eq(where(view, entity_of(c)).y - now, 0.2, 0.003);
        largest_step = tr_max(largest_step, tr_abs(now - height));
        height = now;
    }
    cr_assert_float_eq(height, LIFT_TOP, 1e-3);
    cr_assert_lt(largest_step, 0.12f, "where a jump would be 0.4 m");
    cr_assert_eq(c->status->corrections, 1);
}

Test(bodies, one_who_is_under_a_lift_is_put_aside) {
    ((lift *)edit(LIFT))->position.y = LIFT_TOP;
    ((lift *)edit(LIFT))->up = true;
    put(c, LIFT_X, 0, 0.3f);
    tap(c, (input){.use = true});
    rig_run(r, 3);
    tr_vec3 at = porter_of(c)->position;
    tr_hit inside = tr_level_overlap(
        r->world->level, &porter_solids[0].shape,
        &(tr_ray){.origin = tr_add(at, tr_v3(0, 0.9f, 0)), .ignore = c->status->controls});
    cr_assert(!inside.hit || (inside.distance < 0.005f && tr_length(inside.normal) > 0));
    cr_assert(at.y > -0.005f && at.y < 0.205f && tr_distance(at, tr_v3(LIFT_X, 0, 0)) < 4);
    cr_assert(c->status->corrections == 0 && clamps == 0);
}

Test(bodies, a_turntable_carries_and_turns_its_rider_beyond_the_speed_clamp) {
    turntable *table = edit(TURNTABLE);
    table->rate = 4;
    put(c, TURNTABLE_X + 2.5f, 0.2f, 0);
    tr_vec3 seat = {0};
    float facing = 0;
    for (int i = 0; i < 120; i++) {
        tr_vec3 now = tr_unrotate(tr_quat_axis_angle(tr_v3(0, 1, 0), table->yaw),
                                  tr_sub(porter_of(c)->position, table->position));
        seat = i ? seat : now;
        facing = i ? facing : porter_of(c)->yaw - table->yaw;
        cr_assert_lt(tr_distance(now, seat), 0.01f);
        cr_assert_lt(tr_abs(tr_wrap_angle(porter_of(c)->yaw - table->yaw - facing)), 0.001f);
        rig_tick(r);
    }
    cr_assert_float_eq(tr_length(seat), 2.508, 0.01);
    cr_assert(c->status->corrections == 0 && clamps == 0);
}

Test(bodies, a_platform_leaves_its_rider_at_a_wall_and_carries_nobody_beside_it) {
    turntable *table = edit(TURNTABLE);
    *table = (turntable){{36, 0, 6}, 0, 0, 0};
    put(c, 36, 0.2f, 6);
    put(other, 36, 0, 2.6f);
    table->east = 2;
    rig_run(r, 2.5);
    cr_assert_float_eq(porter_of(c)->position.x, 40 - 0.35, 0.005);
    cr_assert_eq(porter_of(other)->position.x, 36);
}

Test(bodies, a_door_holds_a_player_up_and_lets_them_through_with_no_correction) {
    put(c, DOOR_X, 0, -4);
    for (int lap = 0; lap < 6; lap++) {
        float way = lap % 2 ? -1 : 1;
        bool held_up = false;
        hold(c, (input){.south = way});
        for (int i = 0; i < 240; i++) {
            float z = porter_of(c)->position.z;
            rig_tick(r);
            held_up |= tr_abs(z) < 1 && tr_abs(porter_of(c)->position.z - z) < 0.04f;
        }
        cr_assert(held_up && porter_of(c)->position.z * way > DOOR_REACH, "lap %d", lap);
    }
    cr_assert_eq(c->status->corrections, 0);
}

Test(bodies, a_door_stops_a_shot_until_it_opens) {
    put(c, DOOR_X, 0, 6);
    put(other, DOOR_X, 0, -6);
    tap(c, (input){.shoot = true});
    rig_run(r, 0.5);
    cr_assert_eq(porter_of(c)->struck, the(DOOR));
    put(other, DOOR_X, 0, -2);
    rig_run(r, 1);
    tap(c, (input){.shoot = true});
    rig_run(r, 0.5);
    cr_assert_eq(porter_of(c)->struck, entity_of(other));
    cr_assert(c->status->shots_on_target == 1 && c->status->hits_confirmed == 1);
}

Test(bodies, one_who_stands_still_blocks_with_no_correction_unless_their_solid_is_off) {
    put(c, FLAG_X - 3, 0, -8);
    hold(c, (input){.east = 1});
    rig_run(r, 2);
    cr_assert_float_eq(porter_of(c)->position.x, FLAG_X - 0.7, 0.005);
    cr_assert(porter_of(other)->position.x == FLAG_X && c->status->corrections == 0);
    porter_of(other)->ghost = porter_of(c)->ghost = true;
    rig_run(r, 1);
    cr_assert(porter_of(c)->position.x > FLAG_X + 2 && porter_of(other)->position.x == FLAG_X);
}

/* Two who go through the door and into each other without end. docs/bodies.md has the figures. */
static double corrections_per_second(bool solid) {
    tr_rng rng = {3};
    rig_client *both[] = {c, other};
    tr_vec3 goals[2] = {0};
    int rests[2] = {0}; /* ticks */
    porter_of(c)->ghost = porter_of(other)->ghost = !solid;
    put(c, DOOR_X, 0, -4);
    put(other, DOOR_X, 0, 4);
    uint64_t before = c->status->corrections + other->status->corrections, counted = 0;
    double metres = 0;
    for (int tick = 0; tick < 60 * 60; tick++) {
        for (int i = 0; i < 2; i++) {
            tr_vec3 at = where(view_of(both[i]), entity_of(both[i]));
            if (tick == 0 || tr_distance(at, goals[i]) < 0.5f || tr_random(&rng) % 600 == 0) {
                goals[i] = tr_v3(DOOR_X + tr_random_range(&rng, -0.6f, 0.6f), 0,
                                 tr_random_range(&rng, 4, 9) * (at.z < 0 ? 1.0f : -1.0f));
                rests[i] = (int)(tr_random(&rng) % 120);
            }
            tr_vec3 way = tr_scale(tr_normalize(tr_sub(goals[i], at)), rests[i]-- > 0 ? 0 : 1);
            hold(both[i], (input){way.x, way.z});
        }
        uint64_t so_far = c->status->corrections;
        rig_tick(r);
        counted += c->status->corrections - so_far;
        metres += c->status->corrections > so_far ? c->status->correction_m : 0;
        float apart = tr_distance(porter_of(c)->position, porter_of(other)->position);
        cr_assert(!solid || apart > 0.69f, "they are %f m apart", apart);
    }
    hold(c, (input){0});
    hold(other, (input){0});
    double rate = (double)(c->status->corrections + other->status->corrections - before) / 120;
    cr_log_info("%s: %.2f corrections a second, of %.3f m", solid ? "blocking" : "a door alone",
                rate, counted ? metres / (double)counted : 0);
    return rate;
}

/* The one behind is blocked on the server by nobody, but would be by the other as they are drawn.
 */
Test(bodies, one_who_follows_another_closely_is_corrected_only_as_they_set_off) {
    put(c, -35, 0, -8);
    put(other, -34, 0, -8);
    hold(other, (input){.east = 1});
    rig_run(r, 0.05);
    hold(c, (input){.east = 1});
    rig_run(r, 1);
    uint64_t setting_off = c->status->corrections;
    rig_run(r, 10);
    cr_log_info("following: %d corrections, and then %d", (int)setting_off,
                (int)(c->status->corrections - setting_off));
    cr_assert_lt(porter_of(other)->position.x - porter_of(c)->position.x, 1.5f);
    cr_assert_eq(c->status->corrections, setting_off);
}

/* The other comes to it from the far side, up to half a second sooner. */
Test(bodies, a_door_that_someone_else_has_just_opened_costs_no_correction) {
    porter_of(c)->ghost = porter_of(other)->ghost = true;
    for (int lead = 0; lead < 30; lead++) {
        put(c, DOOR_X, 0, -3);
        put(other, DOOR_X, 0, 3);
        rig_run(r, 0.5);
        hold(other, (input){.south = -1});
        rig_run(r, lead / 60.0);
        hold(c, (input){.south = 1});
        rig_run(r, 1.2);
        cr_assert_gt(porter_of(c)->position.z, 0);
        hold(c, (input){0});
        hold(other, (input){0});
        rig_run(r, 0.3);
    }
    cr_assert_eq(c->status->corrections, 0);
}

Test(bodies, two_who_share_a_door_are_seldom_corrected) {
    cr_assert_lt(corrections_per_second(false), 0.1);
}

Test(bodies, two_who_block_each_other_never_overlap) {
    cr_assert_lt(corrections_per_second(true), 2);
    cr_assert_eq(clamps, 0);
}

Test(bodies, anyone_pushes_the_ball_and_the_pusher_sees_it_go_at_once) {
    const ball *served = edit(BALL);
    for (int turn = 0; turn < 2; turn++) {
        rig_client *pusher = turn ? other : c;
        tr_vec3 from = served->position, drawn[400];
        put(pusher, from.x - 2, 0, from.z);
        hold(pusher, (input){.east = 1});
        bool seen_first = false;
        for (int i = 0; i < 400; i++) {
            hold(pusher, (input){.east = i < 25});
            rig_tick(r);
            drawn[i] = where(view_of(pusher), the(BALL));
            seen_first |= drawn[i].x > from.x + 0.1f && served->position.x == from.x;
            cr_assert(i == 0 || drawn[i].x >= drawn[i - 1].x, "it is never drawn going back");
        }
        cr_assert(seen_first && served->position.x > from.x + 2, "%f", served->position.x);
        cr_assert_eq(tr_length(served->velocity), 0);
        cr_assert_eq(tr_distance(where(view_of(c), the(BALL)), served->position), 0);
        cr_assert_eq(tr_distance(where(view_of(other), the(BALL)), served->position), 0);
    }
}

Test(bodies, a_grenade_rides_the_lift_and_the_turntable) {
    tr_entity on_lift = tr_spawn(r->world, GRENADE, TR_NOBODY);
    tr_entity on_table = tr_spawn(r->world, GRENADE, TR_NOBODY);
    grenade *rising = tr_edit(r->world, on_lift, GRENADE);
    grenade *turning = tr_edit(r->world, on_table, GRENADE);
    *rising = (grenade){{LIFT_X, 0.3f, 0}, .age = FUSE_TICKS};
    *turning = (grenade){{TURNTABLE_X, 0.3f, -2}, .age = FUSE_TICKS};
    lift *deck = edit(LIFT);
    for (int i = 1; i <= 240; i++) {
        deck->up = i < 120;
        rig_tick(r);
        cr_assert_float_eq(rising->position.y - deck->position.y, 0.3, 0.002);
        tr_vec3 due = tr_add(tr_scale(tr_direction((float)i / 60, 0), 2), tr_v3(0, 0.3f, 0));
        cr_assert_lt(tr_distance(turning->position, due), 0.03f);
    }
}

Test(bodies, everyone_sees_a_grenade_in_one_place_and_hears_it_once_as_it_goes) {
    put(c, FLAG_X, 0, 8);
    tap(c, (input){.toss = true});
    rig_client *both[] = {c, other};
    uint32_t blasts[2] = {0}, together = 0;
    for (int tick = 0; tick < 180; tick++) {
        rig_tick(r);
        tr_vec3 places[2];
        uint32_t shown = 0;
        for (int i = 0; i < 2; i++) {
            const tr_world *view = view_of(both[i]);
            bool there = world_position(view, tr_next(view, GRENADE, 0), &places[i]);
            cr_assert(!there || blasts[i] == 0);
            shown += there;
            for (const tr_notice *n; (n = tr_client_notice(both[i]->client));) {
                cr_assert(n->kind == TR_NOTICE_EVENT && n->predicted && !there && the(GRENADE));
                blasts[i]++;
            }
        }
        together += shown == 2 && tr_distance(places[0], places[1]) < 0.15f;
    }
    cr_assert(blasts[0] == 1 && blasts[1] == 1);
    cr_assert_gt(together, FUSE_TICKS - 20);
}

static float off_its_parent(const tr_world *world, tr_entity child, tr_entity parent,
                            tr_vec3 offset) {
    uint32_t type = tr_type_of(parent);
    pose above = pose_of(&world->schema->types[type], tr_get(world, parent, type));
    return tr_distance(where(world, child),
                       tr_add(above.position, tr_rotate(above.rotation, offset)));
}

Test(bodies, a_flag_is_drawn_with_its_carrier_by_everyone_and_at_every_moment) {
    rig_client *watcher = rig_join(r, (tr_client_config){0}, (impair_config){.delay_ms = 75},
                                   (room_joiner){.spectator = true});
    put(c, FLAG_X, 0, 1);
    tap(c, (input){.use = true});
    rig_run(r, 1);
    put(c, TURNTABLE_X, 0.2f, 1);
    tr_world *before = world_create(r->schema, r->world->level, r->world->settings, 0);
    tr_world *replayed = world_create(r->schema, r->world->level, r->world->settings, 0);
    const tr_vec3 offset = ((flag *)edit(FLAG))->offset;
    float worst = 0;
    c->link.jitter_ms = other->link.jitter_ms = 20;
    c->link.loss = other->link.loss = 5;
    for (int i = 0; i < 300; i++) {
        tr_vec3 way = tr_direction((float)i / 10, 0);
        hold(c, (input){way.x, way.z, i % 50 == 0});
        porter_of(c)->position.x += i == 100 ? 1 : 0; /* a correction, which is eased */
        world_copy(before, r->world);
        rig_tick(r);
        world_blend(replayed, r->world, before, 0.4f);
        const tr_world *worlds[] = {r->world, replayed, view_of(c), view_of(other),
                                    view_of(watcher)};
        for (size_t j = 0; j < TR_COUNT(worlds); j++) {
            worst = tr_max(worst, off_its_parent(worlds[j], the(FLAG), entity_of(c), offset));
            cr_assert_float_eq(
                tr_wrap_angle(((const flag *)tr_get(worlds[j], the(FLAG), FLAG))->yaw -
                              ((const porter *)tr_get(worlds[j], entity_of(c), PORTER))->yaw),
                0, 1e-3);
        }
        const tr_world *past = tr_client_past(c->client, 0.205f);
        worst = tr_max(worst, off_its_parent(past, the(FLAG), entity_of(c), offset));
    }
    cr_log_info("the flag is at most %g m off", worst);
    cr_assert(c->status->corrections > 0 && worst < 0.002f, "%f m", worst);
    world_destroy(before);
    world_destroy(replayed);
}

Test(bodies, a_passenger_sits_in_the_cart_with_no_correction_and_brings_the_flag) {
    put(c, CART_X, 0, 0);
    tap(c, (input){.use = true});
    rig_run(r, 0.5);
    *(flag *)edit(FLAG) = (flag){.offset = {0, 2, 0}, .carrier = entity_of(c)};
    rig_run(r, 1);
    uint64_t boarded = c->status->corrections;
    for (int i = 0; i < 200; i++) {
        rig_tick(r);
        const tr_world *worlds[] = {r->world, view_of(c), view_of(other)};
        for (size_t j = 0; j < TR_COUNT(worlds); j++) {
            cr_assert_lt(off_its_parent(worlds[j], entity_of(c), the(CART), porter_of(c)->seat),
                         0.002f);
            cr_assert_lt(off_its_parent(worlds[j], the(FLAG), entity_of(c), tr_v3(0, 2, 0)),
                         0.002f);
        }
    }
    cr_assert(c->status->corrections == boarded && porter_of(c)->yaw == 0 && clamps == 0);

    tr_despawn(r->world, the(CART));
    tr_vec3 left = porter_of(c)->position;
    rig_run(r, 2);
    cr_assert_eq(tr_distance(porter_of(c)->position, left), 0);
    cr_assert_lt(tr_distance(where(view_of(c), entity_of(c)), left), 0.001f);
}

/* The turntable goes by at 10 m/s, so its past is over 2 m behind it. */
static void shoot_at_a_passenger_and_behind(void) {
    put(c, CART_X - 5, 0, 9);
    porter_of(other)->cart = the(TURNTABLE);
    porter_of(other)->seat = tr_v3(0, 0.2f, 0);
    for (uint64_t behind = 0; behind < 3; behind++) {
        *(turntable *)edit(TURNTABLE) = (turntable){.position = {0, 0, 5}, .east = 10};
        room_checkpoint(r->room);
        rig_run(r, 1);
        while (where(view_of(c), entity_of(other)).x < CART_X - 5.3f + (float)behind * 1.2f) {
            rig_tick(r);
        }
        tap(c, (input){.shoot = true});
        rig_run(r, 0.5);
        rig_recover(r, NULL);
        cr_assert_eq(porter_of(c)->struck, behind ? 0 : entity_of(other));
    }
    cr_assert(c->status->shots_on_target == 1 && c->status->hits_confirmed == 1);
}

Test(bodies, a_passenger_of_a_shared_vehicle_is_hit_where_they_are_drawn) {
    shoot_at_a_passenger_and_behind();
}

Test(bodies, so_is_one_whose_vehicle_the_shooter_is_not_sent) {
    static tr_type near_types[TR_COUNT(types)];
    game.types = memcpy(near_types, types, sizeof types);
    near_types[TURNTABLE].range = 1;
    reopen();
    shoot_at_a_passenger_and_behind();
    cr_assert_not(tr_next(view_of(c), TURNTABLE, 0));
}

Test(bodies, parents_in_a_loop_hold_nothing) {
    tr_entity second = tr_spawn(r->world, FLAG, TR_NOBODY);
    *(flag *)edit(FLAG) = (flag){.position = {1, 0, 0}, .offset = {0, 1, 0}, .carrier = second};
    *(flag *)tr_edit(r->world, second, FLAG) = (flag){.offset = {0, 1, 0}, .carrier = the(FLAG)};
    rig_run(r, 1);
    cr_assert_eq(tr_distance(where(view_of(c), the(FLAG)), tr_v3(1, 0, 0)), 0);
    cr_assert_eq(tr_length(where(r->world, second)), 0);
}

Test(bodies, a_spectator_draws_a_rider_on_the_lift) {
    rig_client *watcher = rig_join(r, (tr_client_config){0}, (impair_config){.delay_ms = 75},
                                   (room_joiner){.spectator = true});
    put(c, LIFT_X, 0.2f, 0);
    rig_run(r, 1);
    tap(c, (input){.use = true});
    for (int i = 0; i < 150; i++) {
        rig_tick(r);
        const tr_world *view = view_of(watcher);
        cr_assert_float_eq(where(view, entity_of(c)).y - where(view, the(LIFT)).y, 0.2, 0.002);
    }
    cr_assert_eq(where(view_of(watcher), the(LIFT)).y, LIFT_TOP);
}

static void add_bots(void) {
    for (uint64_t seed = 1; seed <= 4; seed++) {
        rig_join(r, (tr_client_config){.bot = true, .bot_seed = seed},
                 (impair_config){.delay_ms = 40, .jitter_ms = 10, .loss = 2}, (room_joiner){0});
    }
}

Test(bodies, with_rollback_every_client_gets_the_servers_bits) {
    static tr_field open_fields[TR_COUNT(porter_fields)];
    static tr_type open_types[TR_COUNT(types)];
    memcpy(open_fields, porter_fields, sizeof porter_fields);
    for (size_t i = 0; i < TR_COUNT(open_fields); i++) {
        open_fields[i].audience = TR_ALL;
    }
    memcpy(open_types, types, sizeof types);
    open_types[PORTER].record.fields = open_fields;
    game.types = open_types;
    game.rollback = true;
    close_depot();
    r = rig_create(&game, (rig_config){0});
    add_bots();
    bool lifted = false;
    for (int i = 0; i < 900; i++) {
        rig_tick(r);
        lifted |= where(r->world, the(DOOR)).y > 1;
    }
    for (uint32_t i = 0; i < r->count; i++) {
        cr_assert(r->clients[i].status->desyncs == 0 && r->clients[i].status->corrections > 0);
    }
    cr_assert(lifted);
}

Test(bodies, a_room_is_recovered_from_its_log_to_the_bit) {
    close_depot();
    r = rig_create(&game, (rig_config){0});
    add_bots();
    for (int i = 0; i < 5; i++) {
        rig_run(r, 2.3);
        uint64_t hash = world_hash(r->world);
        rig_recover(r, NULL);
        cr_assert_eq(world_hash(r->world), hash);
    }
}
