/* What a room and a client are told when the other side is another build. */
#include <criterion/criterion.h>

#include "support/yard_rig.h"

static rig *r;
static tr_game first, game;
static tr_type types[PEBBLE + 1];
static tr_field fields[FIELDS_MAX];
static tr_hitbox hitboxes[2];

enum { POSITION, SUM, SECRET, PLAN, HIDDEN };

static void copy_yard(void) {
    game = first;
    game.types = memcpy(types, game.types, sizeof types);
    tr_record *of = &types[WALKER].record;
    of->fields = memcpy(fields, of->fields, of->field_count * sizeof *fields);
    types[WALKER].hitboxes = memcpy(hitboxes, types[WALKER].hitboxes, sizeof *hitboxes);
}

static void open_yard(void) {
    first = small_yard(false);
    first.prediction_version = 5;
    r = rig_create(&first, (rig_config){0});
    copy_yard();
}

static void close_yard(void) {
    rig_destroy(r);
}

TestSuite(changes, .init = open_yard, .fini = close_yard);

static void expect_refusal(const char *change) {
    char error[TR_ERROR_SIZE];
    schema *s = schema_create(&game, (schema_rates){0}, error);
    cr_assert(s, "%s", error);
    cr_assert_not(room_can_attach(s, 1, (bytes){r->memory, room_memory_size(r->schema)}, error));
    cr_expect(strstr(error, change) == error && strstr(error, "drain"), "wanted %s: %s", change,
              error);
    schema_destroy(s);
    copy_yard();
}

Test(changes, a_refused_upgrade_names_the_type_and_the_member) {
    types[WALKER].max_speed = 9.5f;
    expect_refusal("walker.max_speed has changed from 9 to 9.5");
    types[PEBBLE].capacity = 5;
    expect_refusal("pebble.capacity has changed from 4 to 5");
    types[CRATE].max_visible = 2;
    expect_refusal("crate.max_visible has changed from 4 to 2");
    types[CRATE].move = types[PEBBLE].move;
    expect_refusal("crate.move has changed from 0 to 1");
    hitboxes[0].max.y = 2;
    expect_refusal("walker.hitboxes[0].max.y has changed from 1.8 to 2");
    types[WALKER].hitbox_count = 2;
    expect_refusal("walker.hitboxes[1] is new");
    fields[POSITION].step = 0.01f;
    expect_refusal("walker.position.step has changed from 0.001 to 0.01");
    fields[SECRET].audience = TR_ALL;
    expect_refusal("walker.secret.audience has changed from TR_OWNER to TR_ALL");
    fields[SECRET].kind = TR_KIND_FLOAT;
    expect_refusal("walker.secret.kind has changed from uint32_t to float");
    fields[SUM].predicted = false;
    expect_refusal("walker.sum.predicted has changed from 1 to 0");
}

Test(changes, a_refused_upgrade_names_what_has_come_or_gone) {
    fields[HIDDEN].audience = TR_ALL;
    expect_refusal("walker.hidden is new");
    fields[PLAN].audience = TR_SERVER;
    expect_refusal("walker.plan is no longer sent");
    fields[PLAN].name = "scheme";
    expect_refusal("walker.scheme stands where walker.plan did");
    fields[PLAN] = first.types[WALKER].record.fields[SECRET];
    fields[SECRET] = first.types[WALKER].record.fields[PLAN];
    expect_refusal("walker.plan has moved in its table");
    game.type_count--;
    expect_refusal("pebble is no longer sent");
    game.event_count--;
    expect_refusal("note is no longer sent");
}

typedef struct shelf {
    uint8_t few, many, items[8];
} shelf;

Test(changes, a_refused_upgrade_names_an_array_whose_length_has_changed) {
    static tr_field of[] = {TR_FIELD(shelf, few), TR_FIELD(shelf, many),
                            TR_FIELD(shelf, items, .length = "few")};
    close_yard();
    first.room = (tr_record)TR_RECORD(shelf, of);
    r = rig_create(&first, (rig_config){0});
    copy_yard();
    of[2].length = "many";
    expect_refusal("tr_room.items.length has changed from sent field 1 to sent field 2");
    of[2].length = NULL;
    expect_refusal("tr_room.items.length has changed from sent field 1 to none");
}

Test(changes, a_refused_upgrade_names_the_games_own_member) {
    game.max_spectators = TR_NO_SPECTATORS;
    expect_refusal("TR_GAME.max_spectators has changed from 2 to 0");
    game.roster_step = 8;
    expect_refusal("TR_GAME.roster_step has changed from 4 to 8");
    game.input_hz = 30;
    expect_refusal("TR_GAME.input_hz has changed from 60 to 30");
    game.spectator_message = game.message;
    expect_refusal("TR_GAME.spectator_message has changed from 0 to 1");
    game.snapshot_hz = 20;
    expect_refusal("the snapshot rate has changed from 60 to 20");
    game.prediction_version = 6;
    expect_refusal("the game's prediction_version has changed from 5 to 6");
}

static const char *explanation_to_client(void) {
    rig_client *c =
        rig_join(r, (tr_client_config){.game = &game}, (impair_config){0}, (room_joiner){0});
    rig_run(r, 0.2);
    cr_assert_eq(c->status->reason, TR_MISMATCH);
    return c->status->explanation;
}

Test(changes, a_client_is_told_which_side_is_older_if_that_can_be_known) {
    types[WALKER].max_speed = 8;
    cr_assert_str_eq(explanation_to_client(),
                     "The client has another game, or other field tables. Both have the same "
                     "prediction version, so either may be the older: update the client first.");
    game.prediction_version = 4;
    cr_assert_str_eq(explanation_to_client(),
                     "The client is older than the server, and needs updating: "
                     "the client has prediction version 4, and the server 5.");
    game.prediction_version = 6;
    cr_assert(strstr(explanation_to_client(), "The server is older than the client"));
}

Test(changes, a_client_of_another_protocol_is_told_which_side_is_older) {
    for (uint32_t version = PROTOCOL_VERSION - 1; version <= PROTOCOL_VERSION + 1; version += 2) {
        rig_client *c = rig_add(r, 0);
        uint8_t payload[TR_PAYLOAD_MAX];
        bytes sent = {payload, hello_write(&(hello){version, 5, r->schema->hash}, payload)};
        room_receive(r->room, c->player, sent, r->now_ns);
        rig_run(r, 0.2);
        const char *older =
            version < PROTOCOL_VERSION ? "The client is older" : "The server is older";
        cr_assert(strstr(c->status->explanation, older), "%s", c->status->explanation);
    }
}
