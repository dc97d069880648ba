/* Programs compiled with older or newer headers. Each older struct is in an allocation of exactly
 * its size, so that the sanitizer sees any read beyond it. */
#include <criterion/criterion.h>
#include <criterion/redirect.h>

#include "sim/asset.h"
#include "sim/solids.h"
#include "support/yard_rig.h"
#include "tickring/server.h"
#include "tickring/session.h"
#include "tickring/test.h"

enum { GROWTH = 8 };

static void *allocations[32];
static size_t allocation_count;

/* A table whose elements are cut or padded from `size` to `stride`. */
static void *resized(const void *table, size_t count, size_t size, size_t stride) {
    uint8_t *made = allocations[allocation_count++] = calloc(count, stride);
    for (size_t i = 0; i < count; i++) {
        memcpy(made + i * stride, (const uint8_t *)table + i * size, size < stride ? size : stride);
    }
    return made;
}

static void free_allocations(void) {
    while (allocation_count > 0) {
        free(allocations[--allocation_count]);
    }
}

TestSuite(sizes, .fini = free_allocations);

static void resize_fields(tr_record *of, tr_abi abi) {
    of->fields = resized(of->fields, of->field_count, sizeof(tr_field), abi.field);
}

static tr_game *yard_built_with(tr_abi abi) {
    tr_game game = small_yard(false);
    tr_type types[PEBBLE + 1];
    tr_event_type events[NEAR_NOTE + 1];
    tr_record *messages = resized(game.messages, 1, sizeof(tr_record), sizeof(tr_record));
    for (size_t i = 0; i < TR_COUNT(types); i++) {
        types[i] = game.types[i];
        resize_fields(&types[i].record, abi);
    }
    for (size_t i = 0; i < TR_COUNT(events); i++) {
        events[i] = game.events[i];
        resize_fields(&events[i].record, abi);
    }
    resize_fields(messages, abi);
    resize_fields(&game.input, abi);
    resize_fields(&game.room, abi);
    types[WALKER].hitboxes = resized(types[WALKER].hitboxes, 1, sizeof(tr_hitbox), abi.hitbox);
    game.types = resized(types, TR_COUNT(types), sizeof(tr_type), abi.type);
    game.events = resized(events, TR_COUNT(events), sizeof(tr_event_type), abi.event);
    game.messages = messages;
    game.abi = abi;
    return resized(&game, 1, sizeof game, abi.game);
}

static tr_game *newer_yard(void) {
    return yard_built_with((tr_abi){TR_ABI, sizeof(tr_game) + GROWTH, sizeof(tr_type) + GROWTH,
                                    sizeof(tr_event_type) + GROWTH, sizeof(tr_field) + GROWTH,
                                    sizeof(tr_hitbox) + GROWTH});
}

static void expect_play(const tr_game *game) {
    rig *r = rig_create(game, (rig_config){0});
    rig_client *shooter = rig_add(r, 20), *target = rig_add(r, 20);
    rig_run(r, 0.5);
    tap(shooter, (yard_input){.fire = true}, (yard_input){0});
    rig_run(r, 0.5);
    cr_assert_eq(walker_of(target)->health, 60);
    rig_destroy(r);
}

Test(sizes, a_game_with_shorter_tables_plays) {
    expect_play(yard_built_with((tr_abi){
        TR_ABI, offsetof(tr_game, bot), offsetof(tr_type, line_of_sight),
        offsetof(tr_event_type, reliable), offsetof(tr_field, choices), offsetof(tr_hitbox, tag)}));
}

Test(sizes, a_game_with_longer_tables_plays_if_it_sets_nothing_new) {
    expect_play(newer_yard());
}

static void expect_refusal_for(const tr_game *game, const void *end_of_known, const char *name) {
    char error[TR_ERROR_SIZE];
    *(uint8_t *)end_of_known = 1;
    cr_assert_null(schema_create(game, (schema_rates){0}, error), "%s", name);
    cr_assert(strstr(error, name) && strstr(error, "newer tickring"), "%s", error);
    *(uint8_t *)end_of_known = 0;
}

Test(sizes, a_game_that_sets_a_member_which_the_engine_lacks_is_refused) {
    const tr_game *game = newer_yard();
    expect_refusal_for(game, game + 1, "TR_GAME");
    expect_refusal_for(game, game->types + 1, "types[0]");
    expect_refusal_for(game, game->events + 1, "events[0]");
    expect_refusal_for(game, game->types->record.fields + 1, "walker.position");
    expect_refusal_for(game, game->types->hitboxes + 1, "walker: hitbox 0");
}

Test(sizes, solids_and_assets_may_be_shorter_or_longer_but_set_no_unknown_member) {
    const tr_solid solids[] = {{{.radius = 1}}, {{.radius = 2}}};
    const tr_asset_type assets[] = {{"map"}, {"notes"}};
    tr_game game = small_yard(false);
    tr_type *type = (tr_type *)&game.types[CRATE];
    type->solid_count = game.asset_count = 2;
    for (int newer = 0; newer < 2; newer++) {
        type->solid_stride = newer ? sizeof *solids + GROWTH : offsetof(tr_solid, when);
        game.asset_stride = newer ? sizeof *assets + GROWTH : offsetof(tr_asset_type, row);
        type->solids = resized(solids, 2, sizeof *solids, type->solid_stride);
        game.assets = resized(assets, 2, sizeof *assets, game.asset_stride);
        char error[TR_ERROR_SIZE];
        schema *s = schema_create(&game, (schema_rates){0}, error);
        cr_assert(s, "%s", error);
        cr_assert_eq(s->types[CRATE].solids[1].def.shape.radius, 2);
        cr_assert_str_eq(s->assets[1].def.name, "notes");
        schema_destroy(s);
    }
    expect_refusal_for(&game, type->solids + 1, "crate: solid 0");
    expect_refusal_for(&game, game.assets + 1, "assets[0]");
}

static void *sized(const void *config, size_t size, size_t given_size) {
    uint32_t *made = resized(config, 1, size, given_size);
    *made = (uint32_t)given_size;
    return made;
}

Test(sizes, a_client_takes_a_shorter_or_longer_config_but_no_unknown_member) {
    char error[TR_ERROR_SIZE];
    tr_client_config config = {.game = &yard_game};
    tr_client_config *newer = sized(&config, sizeof config, sizeof config + GROWTH);
    tr_client_config *given[] = {sized(&config, sizeof config, offsetof(tr_client_config, past_ms)),
                                 newer};
    for (size_t i = 0; i < TR_COUNT(given); i++) {
        tr_client *client = tr_client_create(given[i], error);
        cr_assert(client, "%s", error);
        tr_client_destroy(client);
    }
    *(uint8_t *)(newer + 1) = 1;
    cr_assert_null(tr_client_create(newer, error));
    cr_assert(strstr(error, "newer tickring"), "%s", error);
}

Test(sizes, a_server_takes_a_shorter_or_longer_config_but_no_unknown_member,
     .init = cr_redirect_stdout) {
    char error[TR_ERROR_SIZE];
    tr_server_config config = {.argc = 2, .argv = (char *[]){"server", "--help"}};
    tr_server_config *older = sized(&config, sizeof config, offsetof(tr_server_config, ready));
    tr_server_config *newer = sized(&config, sizeof config, sizeof config + GROWTH);
    cr_assert_eq(tr_server_run(older, error), 0, "%s", error);
    cr_assert_eq(tr_server_run(newer, error), 0, "%s", error);
    *(uint8_t *)(newer + 1) = 1;
    cr_assert_eq(tr_server_run(newer, error), 2);
    cr_assert(strstr(error, "newer tickring"), "%s", error);
    cr_assert_eq(tr_server_run(&config, error), 2, "it gave no size");
}

Test(sizes, so_does_a_session) {
    char error[TR_ERROR_SIZE];
    tr_client_config client = {sizeof client, &yard_game};
    tr_session_config config = {.client = &client};
    tr_session_config *newer = sized(&config, sizeof config, sizeof config + GROWTH);
    tr_session_config *given[] = {sized(&config, sizeof config, offsetof(tr_session_config, mode)),
                                  newer};
    for (size_t i = 0; i < TR_COUNT(given); i++) {
        tr_session *session = tr_session_create(given[i], error);
        cr_assert(session, "%s", error);
        tr_session_destroy(session);
    }
    *(uint8_t *)(newer + 1) = 1;
    cr_assert_null(tr_session_create(newer, error));
    cr_assert(strstr(error, "newer tickring"), "%s", error);
}

Test(sizes, so_does_a_test) {
    char error[TR_ERROR_SIZE];
    tr_test_config config = {.game = &yard_game};
    tr_test_config *newer = sized(&config, sizeof config, sizeof config + GROWTH);
    tr_test_config *given[] = {sized(&config, sizeof config, offsetof(tr_test_config, assets)),
                               newer};
    tr_test_player who = {0}, *stranger = sized(&who, sizeof who, sizeof who + GROWTH);
    for (size_t i = 0; i < TR_COUNT(given); i++) {
        tr_test *test = tr_test_create(given[i], error);
        cr_assert(test, "%s", error);
        *(uint8_t *)(stranger + 1) = (uint8_t)i;
        cr_assert_eq(tr_test_join(test, stranger, NULL), i ? TR_NOBODY : 0);
        tr_test_destroy(test);
    }
    *(uint8_t *)(newer + 1) = 1;
    cr_assert_null(tr_test_create(newer, error));
    cr_assert(strstr(error, "newer tickring"), "%s", error);
}

static tr_ray *short_ray;

static void shoot_short_ray(tr_step *step, void *entity, const void *pressed) {
    (void)entity;
    if (((const yard_input *)pressed)->fire) {
        tr_level_raycast(step->level, short_ray);
        cr_assert(tr_raycast(tr_step_world(step), short_ray).hit);
        tr_step_shoot(step, short_ray, 0);
    }
}

Test(sizes, a_shorter_ray_hits) {
    tr_ray ray = {.origin = {0, 1, -1}, .direction.z = -1, .range = 100};
    short_ray = sized(&ray, sizeof ray, offsetof(tr_ray, filter));
    tr_game game = small_yard(false);
    ((tr_type *)game.types)[WALKER].move = shoot_short_ray;
    expect_play(&game);
}
