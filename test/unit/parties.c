/* Who is sent to which room: modes, parties, closed rooms and bars. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdio.h>
#include <zstd.h>

#include "runtime/files.h"
#include "support/tour.h"

static game_mode mode_of(const cluster *net, const char *text) {
    game_mode mode = {0};
    char error[TR_ERROR_SIZE];
    cr_assert(mode_parse(&net->schema->settings, &mode, text, error), "%s", error);
    return mode;
}

static visitor *play_mode(cluster *net, uint64_t id, const char *text) {
    token_order order = {.id = id};
    game_mode mode = mode_of(net, text);
    mode_pack(&net->schema->settings, &mode, order.user.mode);
    return cluster_play(net, order);
}

static bool together(const visitor *a, const visitor *b) {
    cr_assert(a->status->state == TR_PLAYING && b->status->state == TR_PLAYING);
    return a->status->seed == b->status->seed;
}

/* Of the ids from `first`. */
static party_seats seat(cluster *net, uint64_t first, uint32_t count, party_order order) {
    party_member members[6] = {0};
    for (uint32_t i = 0; i < count; i++) {
        members[i].id = first + i;
    }
    order.members = members;
    order.count = count;
    order.wait_s = 10;
    order.may_open = true;
    party_seats seats;
    char error[TR_ERROR_SIZE];
    cr_assert(party_check(net->schema, &order, error), "%s", error);
    cr_assert(lobby_seat_party(net->lobby, &order, &seats, error), "%s", error);
    return seats;
}

static visitor *arrive_at(cluster *net, uint64_t id, const char *room, uint64_t match) {
    token_order order = {.id = id, .user.match = match};
    memcpy(order.user.room, room, TR_NAME_SIZE);
    visitor *who = cluster_arrive(net, order);
    tour_run(net, 300);
    return who;
}

Test(modes, a_player_meets_those_whose_room_has_what_they_ask_for) {
    cluster *net = tour_create((cluster_options){0}, false);
    visitor *ice = play_mode(net, 1, "map:ice"), *docks = play_mode(net, 2, "MAP:docks,size:4");
    cr_assert_not(together(ice, docks));
    const tour_settings *chosen = tr_settings(tour_world(ice));
    cr_assert(chosen->map == 2 && chosen->size == 2);
    cr_assert(together(play_mode(net, 3, "size:4"), docks));
    cr_assert(together(play_mode(net, 4, ""), docks), "any mode will do, and that one is fuller");
    cr_assert_not(together(play_mode(net, 5, "map:ice,size:1"), ice));
    cr_assert(together(play_mode(net, 4, "map:ice,size:2"), ice), "a new mode leaves the old seat");
    tour_destroy(net);
}

Test(modes, a_token_for_a_mode_that_this_build_lacks_is_refused) {
    cluster *net = tour_create((cluster_options){0}, false);
    token_order order = {.id = 1};
    game_mode mode = mode_of(net, "size:4");
    mode_pack(&net->schema->settings, &mode, order.user.mode);
    for (size_t damaged = 0; damaged < 4; damaged += 2) {
        order.user.mode[damaged]++;
        visitor *who = cluster_arrive(net, order);
        cr_assert(cluster_await(net, who, TR_CLOSED, 1000));
        cr_assert(strstr(who->status->explanation, "mode"));
        order.user.mode[damaged]--;
    }
    tour_destroy(net);
}

Test(modes, one_that_another_build_has_packed_means_what_was_written) {
    typedef struct rules {
        uint8_t size, laps;
    } rules;
    tr_field fields[] = {TR_FIELD(rules, size, .choices = "2|4|8", .choosable = true),
                         TR_FIELD(rules, laps, .max = 9, .choosable = true)};
    const record type = {.fields = fields, .field_count = TR_COUNT(fields)};
    const char *texts[] = {"size:2,laps:9", "size:16", "laps:10", "laps:65537", "laps:on", "laps:"};
    for (size_t i = 0; i < TR_COUNT(texts); i++) {
        game_mode asked = {0}, got;
        uint8_t packed[MODE_PACKED_SIZE];
        cr_assert(mode_parse(NULL, &asked, texts[i], (char[TR_ERROR_SIZE]){0}));
        mode_pack(NULL, &asked, packed);
        cr_assert_eq(mode_unpack(&type, packed, &got), i == 0, "%s", texts[i]);
        cr_assert(i > 0 || (got.settings[0] == 0 && got.settings[1] == 9));
    }
}

Test(modes, only_what_has_few_values_is_choosable_and_only_the_room_is_listed) {
    typedef struct knobs {
        float speed;
        uint16_t limit, scores[65];
    } knobs;
    const struct {
        bool as_room;
        tr_field marked;
        const char *cause;
    } cases[] = {
        {false, TR_FIELD(knobs, speed, .max = 2, .choosable = true), "knobs.speed: what is"},
        {false, TR_FIELD(knobs, limit, .choosable = true), "knobs.limit: what is"},
        {false, TR_FIELD(knobs, limit, .listed = true), "only the room's"},
        {true, TR_FIELD(knobs, limit, .max = 3, .choosable = true), "only settings"},
        {true, TR_FIELD(knobs, scores, .listed = true), "128 bytes"},
        {true, TR_FIELD(knobs, limit, .listed = true, .audience = TR_SERVER), "anyone may see"},
    };
    for (size_t i = 0; i < TR_COUNT(cases); i++) {
        tr_field fields[] = {TR_FIELD(knobs, speed), TR_FIELD(knobs, limit),
                             TR_FIELD(knobs, scores)};
        for (size_t f = 0; f < TR_COUNT(fields); f++) {
            fields[f] = fields[f].offset == cases[i].marked.offset ? cases[i].marked : fields[f];
        }
        tr_game game = miner_game;
        *(cases[i].as_room ? &game.room : &game.settings) = (tr_record)TR_RECORD(knobs, fields);
        char error[TR_ERROR_SIZE];
        cr_assert_null(schema_create(&game, (schema_rates){0}, error));
        cr_assert(strstr(error, cases[i].cause), "%s", error);
    }
}

Test(parties, seats_are_kept_from_strangers_through_a_crash_until_they_lapse) {
    cluster *net = tour_create((cluster_options){0}, false);
    visitor *first = play_mode(net, 1, "");
    party_seats seats = seat(net, 10, 5, (party_order){0});
    cr_assert_str_eq(seats.room, first->status->room);
    cr_assert_eq(seat(net, 10, 5, (party_order){0}).match, seats.match, "asking again is harmless");
    cluster_restart(net, true);
    cr_assert_not(together(play_mode(net, 2, ""), first));
    cr_assert_eq(arrive_at(net, 3, seats.room, 0)->status->reason, TR_FULL);
    for (uint64_t id = 10; id < 14; id++) {
        cr_assert(together(arrive_at(net, id, seats.room, seats.match), first));
    }
    tour_run(net, 10000);
    cr_assert(together(play_mode(net, 4, ""), first));
    tour_destroy(net);
}

Test(parties, a_room_opened_for_one_waits_for_it_and_then_closes) {
    cluster *net = tour_create((cluster_options){0}, false);
    party_seats seats = seat(net, 10, 2, (party_order){.mode = mode_of(net, "map:ice")});
    tour_run(net, 9000);
    room_listing found;
    cr_assert(lobby_find_room(net->lobby, seats.room, &found));
    cr_assert_eq(((const tour_settings *)found.settings)->map, 2);
    cr_assert_eq(found.reserved_seats, 2);
    tour_run(net, 1500);
    cr_assert_eq(net->blocks, 0);
    cr_assert_eq(arrive_at(net, 10, seats.room, seats.match)->status->reason, TR_MATCH_OVER);
    tour_destroy(net);
}

Test(parties, a_clock_that_steps_back_revives_no_promise) {
    cluster *net = tour_create((cluster_options){0}, false);
    visitor *first = play_mode(net, 1, "");
    party_seats lapsed = seat(net, 10, 5, (party_order){0});
    tour_run(net, 11500);
    net->time.unix_ms -= 5000;
    lobby_update(net->lobby, net->time);
    cr_assert_eq(seat(net, 20, 4, (party_order){0}).match, lapsed.match);
    cluster_restart(net, true);
    cr_assert(together(play_mode(net, 2, ""), first), "the sixth seat is free");
    tour_destroy(net);
}

Test(parties, one_team_is_one_that_has_space_for_them_all) {
    cluster *net = tour_create((cluster_options){0}, false);
    party_order one_team = {.same_team = true};
    party_seats a = seat(net, 10, 2, one_team), b = seat(net, 20, 2, one_team);
    cr_assert(a.match == b.match && a.team == 1 && b.team == 2);
    cr_assert_neq(seat(net, 30, 2, one_team).match, a.match, "two seats are free, on two teams");
    cr_assert_eq(seat(net, 40, 2, (party_order){0}).match, a.match);
    party_member members[4] = {{1}, {2}, {3}, {4}};
    char error[TR_ERROR_SIZE];
    cr_assert_not(party_check(net->schema, &(party_order){members, 4, .same_team = true}, error));
    cr_assert_str_eq(error, "a team has 3 seats");
    tour_destroy(net);
}

Test(parties, settings_that_are_not_choosable_make_a_room_for_like_parties_only) {
    cluster *net = tour_create((cluster_options){0}, false);
    party_order custom = {.mode = mode_of(net, "last:3")};
    party_seats seats = seat(net, 10, 1, custom);
    cr_assert_eq(seat(net, 20, 1, custom).match, seats.match);
    cr_assert_neq(seat(net, 30, 1, (party_order){.mode = mode_of(net, "last:4")}).match,
                  seats.match);
    cr_assert_neq(seat(net, 40, 1, (party_order){0}).match, seats.match);
    cr_assert_str_neq(play_mode(net, 1, "")->status->room, seats.room);

    token_order stranger = {.id = 2, .user.guest = true};
    memcpy(stranger.user.room, seats.room, TR_NAME_SIZE);
    visitor *guest = cluster_arrive(net, stranger);
    cr_expect(cluster_await(net, guest, TR_CLOSED, 1000), "a guest got in by naming it");
    cr_assert_eq(arrive_at(net, 10, seats.room, seats.match)->status->state, TR_PLAYING);
    cr_assert_eq(arrive_at(net, 3, seats.room, 0)->status->state, TR_PLAYING, "a backend's may");
    store_room rooms[3];
    cr_assert_eq(lobby_publish_rooms(net->lobby, rooms), TR_COUNT(rooms));
    cr_assert_not(rooms[0].flags & STORE_ROOM_LISTED);
    cr_assert(rooms[2].flags & STORE_ROOM_LISTED);
    tour_destroy(net);
}

Test(parties, asking_again_needs_no_more_of_a_full_server) {
    cluster *net = tour_create((cluster_options){.max_players = 4}, false);
    party_seats seats = seat(net, 10, 3, (party_order){0});
    cr_assert_eq(seat(net, 10, 3, (party_order){0}).match, seats.match);
    cr_assert_eq(seat(net, 10, 4, (party_order){0}).match, seats.match);
    party_order more = {(party_member[]){{10}, {20}}, 2, .wait_s = 10, .may_open = true};
    char error[TR_ERROR_SIZE];
    cr_assert_not(lobby_seat_party(net->lobby, &more, &seats, error));
    cr_assert_str_eq(error, "the server has no room for 1 more players");
    tour_destroy(net);
}

Test(parties, promised_seats_pass_to_the_next_match) {
    cluster *net = tour_create((cluster_options){0}, false);
    visitor *first = play_mode(net, 1, "");
    party_seats seats = seat(net, 10, 3, (party_order){0});
    visitor_tell(first, MINER_END, 0);
    tour_run(net, 500);
    party_seats between = seat(net, 20, 2, (party_order){0});
    cluster_restart(net, true);
    tour_run(net, 2800);
    cr_assert(together(arrive_at(net, 20, between.room, between.match), first));
    cr_assert_eq(first->follows, 1);
    cr_assert_not(together(play_mode(net, 2, ""), first));
    cr_assert(together(arrive_at(net, 10, seats.room, seats.match), first));
    tour_destroy(net);
}

Test(closing, a_closed_room_is_sent_nobody_but_can_be_named_and_opened_again) {
    cluster *net = tour_create((cluster_options){0}, false);
    visitor *first = play_mode(net, 1, "");
    visitor_tell(first, MINER_CHIME, TOUR_CLOSE);
    tour_run(net, 100);
    for (uint64_t id = 2; id <= 3; id++) {
        cr_assert_not(together(play_mode(net, id, ""), first));
        cluster_restart(net, true);
    }
    cr_assert_str_neq(seat(net, 10, 1, (party_order){0}).room, first->status->room);
    cr_assert(together(arrive_at(net, 4, first->status->room, 0), first));
    cr_assert(together(arrive_at(net, 5, first->status->room, 0), first));
    visitor_tell(first, MINER_CHIME, TOUR_OPEN);
    tour_run(net, 100);
    cr_assert(together(play_mode(net, 6, ""), first));
    tour_destroy(net);
}

Test(closing, the_listing_has_each_rooms_settings_and_listed_state) {
    cluster *net = tour_create((cluster_options){0}, false);
    visitor *first = play_mode(net, 1, "map:docks");
    visitor_tell(first, MINER_CHIME, TOUR_BE_PICKY);
    visitor_tell(first, MINER_CHIME, TOUR_CLOSE);
    arrive_at(net, 2, (char[TR_NAME_SIZE]){".hidden"}, 0);
    store_room rooms[2];
    cr_assert_eq(lobby_publish_rooms(net->lobby, rooms), 2);
    cr_assert_eq(rooms[0].flags, STORE_ROOM_LISTED | STORE_ROOM_CLOSED);
    cr_assert_eq(((tour_settings *)rooms[0].settings)->map, 1);
    cr_assert_arr_eq(rooms[0].state, ((uint8_t[]){0, 1, 0}), 3);
    cr_assert_eq(rooms[1].flags, 0);
    tour_destroy(net);
}

Test(bars, a_timed_kick_outlasts_a_crash_and_the_match_and_then_ends) {
    cluster *net = tour_create((cluster_options){0}, false);
    visitor *rude = play_mode(net, 1, ""), *judge = play_mode(net, 2, "");
    visitor_tell(judge, MINER_CHIME, TOUR_KICK);
    visitor_tell(judge, MINER_END, 0);
    tour_run(net, 100);
    cr_assert_str_eq(rude->status->explanation, "Cool off.");
    cluster_restart(net, true);
    tour_run(net, 3300);
    cr_assert_eq(judge->follows, 1);
    rude = arrive_at(net, 1, judge->status->room, 0);
    cr_assert_eq(rude->status->reason, TR_KICKED);
    cr_assert(strstr(rude->status->explanation, "in 7 s"), "%s", rude->status->explanation);
    cr_assert_not(together(play_mode(net, 1, ""), judge));
    cr_assert_str_neq(seat(net, 1, 1, (party_order){0}).room, judge->status->room);
    tour_run(net, 6500);
    cr_assert(together(arrive_at(net, 1, judge->status->room, 0), judge));
    tour_destroy(net);
}

/* WRITE_FIXTURE=1 makes it anew, which only a new version of the policy calls for. */
Test(bars, a_room_of_policy_version_2_keeps_its_promises_and_bars) {
    static const char path[] = "test/fixtures/holds-2.room.zst";
    cluster *net = tour_create((cluster_options){0}, false);
    if (getenv("WRITE_FIXTURE")) {
        play_mode(net, 1, "");
        visitor_tell(play_mode(net, 2, ""), MINER_CHIME, TOUR_KICK);
        seat(net, 10, 3, (party_order){0});
        tour_run(net, 100);
        bytes image = cluster_detach(net);
        uint8_t packed[16384];
        FILE *out = fopen(path, "w");
        fwrite(packed, 1, ZSTD_compress(packed, sizeof packed, image.data, image.size, 9), out);
        fclose(out);
        cr_skip_test("written");
    }
    bytes packed = files_view(AT_FDCWD, path);
    size_t size = ZSTD_getFrameContentSize(packed.data, packed.size);
    void *image = malloc(size);
    cr_assert_eq(ZSTD_decompress(image, size, packed.data, packed.size), size);
    cluster_adopt(net, (bytes){image, size});
    net->stored[2] = (stored_player){.held = true, .epoch = 1};
    room_listing found;
    cr_assert_eq(lobby_list_rooms(net->lobby, &found, 1), 1, "%s", net->log);
    cr_assert(found.players == 1 && found.reserved_seats == 3);
    cr_assert_eq(arrive_at(net, 1, found.name, 0)->status->reason, TR_KICKED);
    free(image);
    files_unview(packed);
    tour_destroy(net);
}

Test(bars, an_operators_ban_removes_a_player_and_keeps_them_from_every_room) {
    cluster *net = tour_create((cluster_options){0}, false);
    visitor *rude = play_mode(net, 1, "");
    net->banned = 1;
    net->banned_until_unix_ms = net->time.unix_ms + 2000;
    cr_assert(cluster_await(net, rude, TR_CLOSED, 500));
    cr_assert_eq(arrive_at(net, 1, (char[TR_NAME_SIZE]){"mine"}, 0)->status->reason, TR_KICKED);
    tour_run(net, 2000);
    play_mode(net, 1, "");
    tour_destroy(net);
}

Test(refusals, a_player_whom_a_room_refuses_after_loading_is_taken_to_another) {
    for (int browser = 0; browser < 2; browser++) {
        cluster *net = tour_create((cluster_options){.shards = 2}, true);
        visitor *first = cluster_arrive(net, (token_order){.id = 1});
        tour_run(net, 400);
        visitor_tell(first, MINER_CHIME, TOUR_BE_PICKY);
        tour_set_edition(1);
        uint8_t token[TR_TOKEN_SIZE];
        cluster_token(net, (token_order){.id = 2}, token);
        visitor *second = browser ? cluster_browse(net, token) : cluster_visit(net, token);
        tour_run(net, 1000);
        cr_assert_not(together(second, first));

        uint64_t joins = lobby_get_stats(net->lobby).joins;
        visitor *third = cluster_arrive(net, (token_order){.id = 3});
        tour_run(net, 400);
        cr_assert(together(third, second));
        cr_assert_eq(lobby_get_stats(net->lobby).joins, joins + 1, "the first is left alone");

        cluster_token(net, (token_order){.id = 4, .user.name = "banned"}, token);
        visitor *banned = browser ? cluster_browse(net, token) : cluster_visit(net, token);
        tour_run(net, 1500);
        cr_assert_str_eq(banned->status->explanation, "You are banned.");
        cr_assert_not(net->stored[4].held);
        tour_destroy(net);
    }
}
