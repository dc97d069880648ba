/* Mistakes in a game's rules are stopped, counted and named. */
#include <criterion/criterion.h>
#include <math.h>

#include "sim/attachment.h"
#include "support/yard_rig.h"

static rig *r;
static tr_game game;
static tr_type types[PEBBLE + 1];

static void copy_yard(void) {
    game = small_yard(false);
    game.types = memcpy(types, game.types, sizeof types);
}

static void open_yard(void) {
    r = rig_create(&game, (rig_config){0});
}

static void close_yard(void) {
    if (r) {
        rig_destroy(r);
    }
    r = NULL;
}

static void expect_told_once(const char *words) {
    const char *first = strstr(r->told, words);
    cr_assert(first && !strstr(first + 1, words), "wanted \"%s\" once in:\n%s", words, r->told);
}

TestSuite(mistakes, .init = copy_yard, .fini = close_yard);

static void start_wrongly(tr_world *world) {
    tr_log(world, "first of %d", 2);
    tr_log(world, "second");
    tr_spawn(world, PEBBLE + 1, TR_NOBODY);
    tr_spawn(world, PEBBLE, TR_NOBODY);
    tr_fill_seats(world, 1);
}

static void move_wrongly(tr_step *step, void *entity, const void *pressed) {
    (void)entity, (void)pressed;
    tr_step_emit(step, NEAR_NOTE + 1, NULL);
    tr_step_spawn(step, PEBBLE + 1);
    for (int i = 0; i <= SHOTS_PER_TICK_MAX; i++) {
        tr_step_shoot(step, &(tr_ray){.direction.z = -1, .range = 1}, 0);
    }
}

static void play_wrongly(tr_bot *bot, void *pressed) {
    (void)pressed;
    tr_bot_send(bot, SAY + 1, NULL);
    for (int i = 0; i < 5; i++) {
        tr_bot_send(bot, SAY, NULL);
    }
}

Test(mistakes, a_call_that_can_do_nothing_is_named) {
    game.start = start_wrongly;
    game.bot = play_wrongly;
    types[WALKER].move = types[PEBBLE].move = move_wrongly;
    open_yard();
    tr_emit(r->world, NEAR_NOTE + 1, 0, NULL);
    rig_run(r, 0.1);
    expect_told_once("tick 0: tr_spawn: it was given an index beyond");
    expect_told_once("tr_emit: it was given an index beyond");
    expect_told_once("tr_step_emit: it was given an index beyond");
    expect_told_once("tr_step_spawn: it was given an index beyond");
    expect_told_once("tr_bot_send: it was given an index beyond");
    expect_told_once("tr_bot_send: a bot sent more than 4");
    expect_told_once("walker: tr_step_shoot hit nothing, because this move had cast 16");
    expect_told_once("pebble: tr_step_shoot hit nothing, because no player controls");
}

Test(mistakes, what_start_logs_is_not_lost) {
    game.start = start_wrongly;
    open_yard();
    rig_run(r, 0.1);
    expect_told_once("first of 2\nsecond\n");
}

static void start_at_length(tr_world *world) {
    for (int i = 0; i < 20; i++) {
        tr_log(world, "%200d", i);
    }
    tr_log(world, "short");
}

Test(mistakes, a_start_that_logs_too_much_is_told_so) {
    game.start = start_at_length;
    open_yard();
    rig_run(r, 0.1);
    const char *warning = "start logged too much, so only its first lines follow\n";
    cr_assert_eq(strstr(r->told, warning), r->told);
    cr_assert_str_eq(r->told + strlen(warning) + 9 * 201 - 3, " 8\n");
}

static int last_line_size;

static void start_at_the_brim(tr_world *world) {
    for (int i = 0; i < 9; i++) {
        tr_log(world, "%200d", i);
    }
    tr_log(world, "%*s", last_line_size, "last");
    tr_log(world, "beyond");
}

Test(mistakes, the_warning_and_the_lines_of_start_may_fill_their_buffer) {
    game.start = start_at_the_brim;
    last_line_size = 183;
    open_yard();
    rig_run(r, 0.1);
    cr_assert_eq(strlen(r->told), START_LOG_SIZE - 1);
    expect_told_once("last\n");
    rig_destroy(r);
    last_line_size++;
    open_yard();
    rig_run(r, 0.1);
    expect_told_once(" 8\n");
    cr_assert_null(strstr(r->told, "last"));
}

static float poison;

static void push_wrongly(tr_step *step, void *entity, const void *pressed) {
    (void)entity;
    if (((const yard_input *)pressed)->shove) {
        tr_step_push(step, tr_v3(1, 0, 0));
        tr_step_push(step, tr_v3(poison, 0, 0));
    }
}

static void write_wrongly(tr_step *step, void *entity, const void *pressed) {
    (void)step;
    walker *self = entity;
    if (((const yard_input *)pressed)->shove) {
        self->position = tr_v3(poison, 9, 9);
        self->sum = poison;
        self->flag++;
    }
}

static void shoot_wrongly(tr_step *step, void *entity, const void *pressed) {
    (void)entity;
    if (((const yard_input *)pressed)->shove) {
        tr_step_shoot(step, &(tr_ray){.origin.x = poison, .direction.z = -1, .range = 9}, 0);
        tr_step_shoot(step, &(tr_ray){.direction.z = poison, .range = 9}, 0);
        tr_step_shoot(step, &(tr_ray){.direction.z = -1, .range = INFINITY}, 0);
    }
}

/* A walker at x = 5 whose sum is 3, after one tick of that move. Its client must foresee that. */
static const walker *after_one_shove(void (*move)(tr_step *, void *, const void *), int round) {
    close_yard();
    poison = (float[]){NAN, INFINITY, -INFINITY}[round];
    types[WALKER].move = move;
    open_yard();
    rig_client *c = rig_add(r, 50);
    *walker_of(c) = (walker){.position.x = 5, .sum = 3};
    room_checkpoint(r->room);
    rig_run(r, 1);
    tap(c, (yard_input){.shove = true}, (yard_input){0});
    rig_run(r, 1);
    cr_assert_eq(c->status->corrections, 0);
    return walker_of(c);
}

Test(mistakes, a_push_that_is_not_finite_is_left_out) {
    for (int round = 0; round < 3; round++) {
        cr_assert_eq(after_one_shove(push_wrongly, round)->position.x, 6);
        expect_told_once("walker: tr_step_push: it was given NaN or infinity");
        cr_assert_eq(r->counters.mistakes, 1);
        rig_recover(r, NULL);
        cr_assert_eq(walker_of(r->clients)->position.x, 6);
    }
}

Test(mistakes, a_move_that_writes_what_is_not_finite_loses_only_that) {
    for (int round = 0; round < 3; round++) {
        const walker *self = after_one_shove(write_wrongly, round);
        cr_assert(self->position.x == 5 && self->position.y == 0 && self->sum == 3);
        cr_assert_eq(self->flag, 1);
        expect_told_once("walker.position: it was set to NaN or infinity");
        expect_told_once("walker.sum: it was set to NaN or infinity");
    }
}

Test(mistakes, a_shot_needs_a_finite_origin_and_direction_but_may_go_on_for_ever) {
    for (int round = 0; round < 3; round++) {
        after_one_shove(shoot_wrongly, round);
        cr_assert(r->counters.shots == 1 && r->counters.mistakes == 2);
        expect_told_once("walker: tr_step_shoot: it was given NaN or infinity");
    }
}

static void walk_wrongly(tr_step *step, void *entity, const void *pressed) {
    tr_vec3 *position = &((walker *)entity)->position, velocity = {60, 60, poison};
    if (((const yard_input *)pressed)->shove) {
        tr_level_walk(step->level, &(tr_character){0}, position, &velocity, NULL, step->dt);
    }
}

static void bounce_wrongly(tr_step *step, void *entity, const void *pressed) {
    if (((const yard_input *)pressed)->shove) {
        tr_level_bounce(step->level, &(tr_ball){0}, &((walker *)entity)->position,
                        &(tr_vec3){60, 60, 0}, poison);
    }
}

Test(mistakes, a_walk_or_a_bounce_that_is_not_finite_goes_nowhere_and_is_named) {
    for (int round = 0; round < 6; round++) {
        const walker *self = after_one_shove(round < 3 ? walk_wrongly : bounce_wrongly, round % 3);
        cr_assert(self->position.x == 5 && self->position.y == 0 && self->position.z == 0);
        expect_told_once(round < 3 ? "tr_level_walk: it was given NaN or infinity"
                                   : "tr_level_bounce: it was given NaN or infinity");
        cr_assert_eq(r->counters.mistakes, 1);
    }
}

static void strike_wrongly(tr_step *step, void *entity, const void *pressed) {
    (void)entity;
    if (((const yard_input *)pressed)->shove) {
        tr_shape fist = {.radius = 1};
        tr_step_sweep(step, &fist, &(tr_ray){.origin.x = poison, .direction.z = -1, .range = 9}, 0);
        tr_step_splash(step, &fist, &(tr_ray){.direction.z = poison, .range = 9}, 0);
    }
}

Test(mistakes, a_sweep_or_a_splash_from_nowhere_is_as_grave_as_such_a_ray) {
    for (int round = 0; round < 3; round++) {
        after_one_shove(strike_wrongly, round);
        cr_assert(r->counters.shots == 0 && r->counters.mistakes == 2);
        const mistake *made = r->world->mistakes.first;
        cr_assert(mistake_is_grave(&made[0]) && mistake_is_grave(&made[1]));
        expect_told_once("walker: tr_step_sweep: it was given NaN or infinity");
        expect_told_once("walker: tr_step_splash: it was given NaN or infinity");
    }
}

Test(mistakes, a_teleport_or_a_claim_to_nowhere_leaves_the_entity_where_it_was) {
    open_yard();
    rig_client *c = rig_add(r, 0);
    tr_teleport(r->world, entity_of(c), tr_v3(5, 0, 0));
    tr_teleport(r->world, entity_of(c), tr_v3(NAN, 0, 0));
    tr_teleport(r->world, entity_of(c), tr_v3(0, INFINITY, 0));
    cr_assert_not(tr_claim_position(r->world, entity_of(c), tr_v3(0, 0, NAN), 1));
    rig_tick(r);
    cr_assert(walker_of(c)->position.x == 5 && walker_of(c)->position.y == 0);
    expect_told_once("walker: tr_teleport: it was given NaN");
    expect_told_once("walker: tr_claim_position: it was given NaN");
    cr_assert_eq(r->counters.mistakes, 3);
}

/* ---- A game whose every callback can write a NaN ---- */

typedef struct purse {
    float gold, best, scratch;
} purse;

static const tr_field purse_fields[] = {
    TR_FIELD(purse, gold, .audience = TR_SERVER, .saved = true, .initial = 1),
    TR_FIELD(purse, best),
    TR_FIELD(purse, scratch, .audience = TR_SERVER),
};
static const tr_field prize_fields[] = {TR_FIELD(purse, gold, .initial = 2), TR_FIELD(purse, best),
                                        TR_FIELD(purse, scratch)};
static const tr_type purse_types[] = {{TR_RECORD(purse, purse_fields), .capacity = 8}};
static const tr_event_type prize_events[] = {{TR_RECORD(purse, prize_fields), .reliable = true}};

static enum { IN_NONE, IN_START, IN_JOIN, IN_MESSAGE, IN_TICK, IN_LEAVE, CALLBACKS } wrong_in;
static purse last_stored;

static purse *purse_of(tr_world *world, tr_player player) {
    return tr_edit(world, tr_player_get(world, player)->entity, 0);
}

static void spoil(tr_world *world, tr_player player, bool now) {
    if (now) {
        ((purse *)tr_edit_room(world))->gold = NAN;
    }
    if (now && tr_player_get(world, player)) {
        purse_of(world, player)->gold = NAN;
        tr_save(world, player);
        purse_of(world, player)->gold = NAN;
    }
}

static void purse_start(tr_world *world) {
    spoil(world, 0, wrong_in == IN_START);
}

static const char *purse_join(tr_world *world, tr_player player, const tr_joining *joining) {
    (void)joining;
    spoil(world, player, wrong_in == IN_JOIN);
    return NULL;
}

static void purse_message(tr_world *world, tr_player player, uint32_t kind, const void *data) {
    (void)kind, (void)data;
    purse_of(world, player)->gold = 70;
    spoil(world, player, wrong_in == IN_MESSAGE && ((const note *)data)->echo);
}

static void purse_tick(tr_world *world) {
    spoil(world, 0, wrong_in == IN_TICK);
}

static void purse_leave(tr_world *world, tr_player player, tr_reason reason) {
    (void)reason;
    spoil(world, player, wrong_in == IN_LEAVE);
}

static void keep_profile(void *context, tr_player player, uint64_t id, const void *profile) {
    (void)context, (void)player, (void)id;
    last_stored = *(const purse *)profile;
    cr_assert(!isnan(last_stored.gold));
}

static void keep_result(void *context, const void *result) {
    (void)context;
    last_stored = *(const purse *)result;
}

static rig_client *open_purses(void) {
    game = (tr_game){TR_THIS_ABI,
                     "purses",
                     .max_players = 2,
                     TR_TYPES(purse_types),
                     TR_EVENTS(prize_events),
                     .messages = yard_game.messages,
                     .message_count = 1,
                     .room = TR_RECORD(purse, prize_fields),
                     .result = TR_RECORD(purse, prize_fields),
                     .start = purse_start,
                     .join = purse_join,
                     .message = purse_message,
                     .tick = purse_tick,
                     .leave = purse_leave};
    room_hooks hooks = {.save = keep_profile, .left = keep_profile, .ended = keep_result};
    r = rig_create(&game, (rig_config){.hooks = hooks});
    rig_client *c = rig_add(r, 0);
    rig_run(r, 0.2);
    return c;
}

Test(mistakes, whichever_callback_writes_a_nan_the_value_before_it_is_kept_and_saved) {
    for (wrong_in = IN_START; wrong_in < CALLBACKS; wrong_in++) {
        rig_client *c = open_purses();
        cr_assert(tr_client_send(c->client, SAY, &(note){0}));
        cr_assert(tr_client_send(c->client, SAY, &(note){.echo = true}));
        rig_run(r, 0.2);
        room_leave(r->room, c->player, TR_LEFT, NULL);
        rig_tick(r);
        cr_assert_eq(last_stored.gold, 70, "in callback %d", wrong_in);
        cr_assert_eq(((const purse *)tr_room(r->world))->gold, 2);
        expect_told_once("tr_room.gold: it was set to NaN");
        rig_recover(r, NULL);
        close_yard();
    }
}

Test(mistakes, a_new_entity_does_not_go_back_to_the_values_of_the_last_in_its_slot) {
    open_purses();
    tr_entity last = 0;
    for (tr_entity made; (made = tr_spawn(r->world, 0, TR_NOBODY)); last = made) {
        ((purse *)tr_edit(r->world, made, 0))->gold = 70;
    }
    rig_tick(r);
    tr_edit(r->world, last, 0);
    tr_despawn(r->world, last);
    purse *reborn = tr_edit(r->world, tr_spawn(r->world, 0, TR_NOBODY), 0);
    reborn->gold = NAN;
    rig_tick(r);
    cr_assert_eq(reborn->gold, 1);
}

Test(mistakes, an_event_or_a_result_has_its_initial_value_in_place_of_a_nan) {
    rig_client *c = open_purses();
    tr_emit(r->world, 0, 0, &(purse){NAN, 3});
    tr_end_match(r->world, &(purse){NAN, INFINITY});
    rig_run(r, 0.2);
    const purse *prize = tr_client_notice(c->client)->data;
    cr_assert(prize->gold == 2 && prize->best == 3);
    cr_assert(last_stored.gold == 2 && last_stored.best == INFINITY);
    cr_assert_eq(r->counters.mistakes, 2);
}

Test(mistakes, an_infinity_that_can_be_meant_stays_and_so_does_whatever_never_leaves_the_room) {
    rig_client *c = open_purses();
    *purse_of(r->world, c->player) = (purse){INFINITY, INFINITY, NAN};
    rig_run(r, 0.2);
    const purse *kept = purse_of(r->world, c->player);
    rig_tick(r);
    cr_assert(kept->gold == INFINITY && kept->best == INFINITY && isnan(kept->scratch));
    expect_told_once("purse.best: it is infinite, and clients receive another number");
    cr_assert_eq(r->counters.mistakes, 1);
}

static bool play_on_wrongly(const tr_world *world, void *settings) {
    (void)world;
    *(purse *)settings = (purse){NAN, 5};
    return true;
}

Test(mistakes, the_next_match_keeps_a_setting_that_was_made_nan) {
    game.settings = (tr_record)TR_RECORD(purse, prize_fields);
    game.next_match = play_on_wrongly;
    r = rig_create(&game, (rig_config){.option = "gold", .value = "7"});
    tr_end_match(r->world, NULL);
    purse next;
    cr_assert(room_choose_next(r->room, &next));
    cr_assert(next.gold == 7 && next.best == 5, "%g", next.gold);
    rig_tick(r);
    expect_told_once("purse.gold: it was set to NaN");
}

typedef struct hook {
    tr_vec3 position;
    tr_entity parent;
} hook;

Test(mistakes, an_entity_with_too_many_parents_or_a_loop_of_them_is_named) {
    static const tr_field fields[] = {TR_FIELD(hook, position, .role = TR_POSITION),
                                      TR_FIELD(hook, parent, .role = TR_PARENT)};
    types[CRATE] = (tr_type){TR_RECORD(hook, fields), .capacity = 16};
    open_yard();
    tr_entity top = tr_spawn(r->world, CRATE, TR_NOBODY), last = top;
    for (int i = 0; i < ATTACHMENT_DEPTH_MAX; i++) {
        tr_entity child = tr_spawn(r->world, CRATE, TR_NOBODY);
        ((hook *)tr_edit(r->world, child, CRATE))->parent = last;
        last = child;
    }
    rig_tick(r);
    cr_assert_eq(r->counters.mistakes, 0);
    ((hook *)tr_edit(r->world, top, CRATE))->parent = last;
    rig_tick(r);
    expect_told_once("hook.parent: it leads to over 8 parents");
}
