/* The store against real databases. Most promises are tested on both kinds. */
#include <criterion/criterion.h>
#include <glob.h>
#include <jansson.h>
#include <math.h>
#include <signal.h>
#include <unistd.h>

#include "store/reader.h"
#include "support/stores.h"

static site here;
static store *a, *b; /* two hosts */

static void close_all(void) {
    if (a) {
        store_close(a, 0, false);
    }
    if (b) {
        store_close(b, 0, false);
    }
    site_close(&here);
}

TestSuite(store_sqlite, .fini = close_all);
TestSuite(store_postgres, .fini = close_all);

#define ON_BOTH(promise)                                                                           \
    static void promise(void);                                                                     \
    Test(store_sqlite, promise) {                                                                  \
        site_open(&here, SITE_SQLITE);                                                             \
        promise();                                                                                 \
    }                                                                                              \
    Test(store_postgres, promise) {                                                                \
        site_open(&here, SITE_POSTGRES);                                                           \
        promise();                                                                                 \
    }                                                                                              \
    static void promise(void)

static store *open_host(const char *address) {
    return store_must_open(site_config(&here, address));
}

static store *open_game(const char *address, const schema *game) {
    store_config config = site_config(&here, address);
    config.schema = game;
    return store_must_open(config);
}

static void close_host(store **host, uint32_t patience_ms, bool returning) {
    cr_assert(store_close(*host, patience_ms, returning));
    *host = NULL;
}

static uint32_t coins_of(store_answer answer) {
    cr_assert_eq(answer.outcome, STORE_LOADED, "%s", answer.text);
    cr_assert_not_null(answer.profile);
    return ((const saved_hero *)answer.profile)->coins;
}

static void save_coins(store *host, store_verb verb, store_answer claim, uint32_t coins) {
    store_save(host, verb, claim, &(saved_hero){.coins = coins});
}

static const char *stored_coins(void) {
    return site_sql(&here, "SELECT profile->>'coins' FROM tickring_profiles WHERE player = 7");
}

static void assert_refused(store_answer answer, const char *why) {
    cr_assert_eq(answer.outcome, STORE_REFUSED);
    cr_assert(strstr(answer.text, why), "%s", answer.text);
}

/* ---- Profiles ------------------------------------------------------------------------------ */

typedef struct oddments {
    uint64_t big[2];
    int64_t low;
    float floats[64];
    tr_vec3 path[2];
    tr_quat turn;
    char motto[23];
    bool brave;
} oddments;

ON_BOTH(every_kind_of_field_comes_back_exactly) {
    static const tr_field fields[] = {
        TR_FIELD(oddments, big, .saved = true),    TR_FIELD(oddments, low, .saved = true),
        TR_FIELD(oddments, floats, .saved = true), TR_FIELD(oddments, path, .saved = true),
        TR_FIELD(oddments, turn, .saved = true),   TR_FIELD(oddments, motto, .saved = true),
        TR_FIELD(oddments, brave, .saved = true)};
    schema *game = saga_create(&(tr_type){TR_RECORD(oddments, fields)});
    oddments saved = {{UINT64_MAX, (1ull << 53) + 1},
                      INT64_MIN,
                      {INFINITY, -INFINITY, NAN, 1e-45f, 3.4028235e38f, -1e19f, 16777216},
                      {{1, 2, 3}, {0.1f, -0.2f, 1e10f}},
                      {0, 0.6f, 0, 0.8f},
                      "'); --\"\\{now} $1 é",
                      true};
    for (uint32_t i = 7, bits = 1; i < TR_COUNT(saved.floats); i++) {
        bits = bits * 1664525 + 1013904223;
        saved.floats[i] = ldexpf((float)(int32_t)bits, (int)(bits >> 8 & 127) - 80);
    }
    a = open_game("a:1", game);
    store_answer claim = store_claim(a, UINT64_MAX);
    cr_assert(claim.outcome == STORE_LOADED && !claim.profile);
    store_save(a, STORE_RELEASE, claim, &saved);
    claim = store_claim(a, UINT64_MAX);
    cr_assert_eq(claim.outcome, STORE_LOADED, "%s", claim.text);
    cr_assert_arr_eq(claim.profile, &saved, sizeof saved);
    cr_assert_str_eq(site_sql(&here, "SELECT player FROM tickring_profiles"),
                     "18446744073709551615");
    close_host(&a, 0, false);
    schema_destroy(game);
}

typedef struct sequel {
    uint32_t gems;
    float health;
    uint16_t coins[2];
} sequel;

ON_BOTH(a_game_may_add_drop_and_reorder_fields) {
    static const tr_field fields[] = {TR_FIELD(sequel, gems, .saved = true, .initial = 5),
                                      TR_FIELD(sequel, health, .saved = true),
                                      TR_FIELD(sequel, coins, .saved = true)};
    schema *game = saga_create(&(tr_type){TR_RECORD(sequel, fields)});
    a = open_host("a:1");
    b = open_game("b:1", game);
    store_save(a, STORE_RELEASE, store_claim(a, 7), &(saved_hero){{1, 2, 3}, 70000, {4}, 60, 9});
    store_answer claim = store_claim(b, 7);
    cr_assert_arr_eq(claim.profile, (&(sequel){5, 60, {UINT16_MAX}}), sizeof(sequel));
    store_save(b, STORE_RELEASE, claim, &(sequel){6, 55, {8}});
    const saved_hero *hero = store_claim(a, 7).profile;
    cr_assert(hero->position.z == 3 && hero->inventory[0] == 4, "unknown fields are kept");
    cr_assert(hero->coins == 8 && hero->health == 55 && hero->mood == 3);
    cr_assert_str_eq(site_sql(&here, "SELECT profile->>'gems' FROM tickring_profiles"), "6");
    close_host(&b, 0, false);
    schema_destroy(game);
}

ON_BOTH(an_unreadable_profile_refuses_the_join_and_stays) {
    a = open_host("a:1");
    site_sql(&here, "INSERT INTO tickring_profiles (game, player, profile)"
                    " VALUES ('saga', 7, '{\"coins\": \"many\"}'), ('saga', 8, '[]')");
    assert_refused(store_claim(a, 7), "field \"coins\" takes only numbers");
    assert_refused(store_claim(a, 8), "not a JSON object");
    store_settle(a);
    cr_assert_str_eq(stored_coins(), "many");
    cr_assert_str_eq(site_sql(&here, "SELECT count(host) FROM tickring_profiles"), "0");
}

ON_BOTH(no_blank_or_stale_profile_is_written_or_loaded) {
    a = open_host("a:1");
    store_save(a, STORE_RELEASE, store_claim(a, 7), NULL);
    store_answer claim = store_claim(a, 7);
    cr_assert_null(claim.profile, "one who left before playing is still new");
    site_lock(&here);
    save_coins(a, STORE_SAVE, claim, 1);
    save_coins(a, STORE_RELEASE, claim, 2);
    store_save(a, STORE_RELEASE, claim, NULL);
    store_must_send(a, (store_request){.verb = STORE_CLAIM, .player = 7});
    STORE_WAIT_FOR(store_get_stats(a).failures > 0);
    site_sql(&here, "COMMIT");
    claim = store_await(a);
    cr_assert_eq(coins_of(claim), 2);
    store_save(a, STORE_RELEASE, claim, NULL);
    cr_assert_eq(coins_of(store_claim(a, 7)), 2);
}

/* ---- Outages ------------------------------------------------------------------------------- */

static size_t count_spools(void) {
    char pattern[128];
    snprintf(pattern, sizeof pattern, "%s/unsaved-*.json", here.dir);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

ON_BOTH(a_full_queue_and_a_stop_in_an_outage_lose_no_last_save) {
    enum { PLAYERS = 256 };
    a = open_host("a:1");
    for (uint64_t player = 0; player < PLAYERS; player++) {
        cr_assert_eq(store_claim(a, player).epoch, 1);
    }
    site_lock(&here);
    store_request save = {.verb = STORE_SAVE, .epoch = 1, .record = &(saved_hero){.coins = 1}};
    while (store_get_port(a).send(a, &save, 1)) {
    }
    cr_assert_eq(store_get_stats(a).dropped, 1);
    for (uint32_t player = 0; player < PLAYERS; player++) {
        save_coins(a, STORE_RELEASE, (store_answer){.player = player, .epoch = 1}, 10);
        store_must_send(a, (store_request){.verb = STORE_RESULT, .match = player});
    }
    STORE_WAIT_FOR(count_spools() == 1);
    close_host(&a, 0, false);
    site_sql(&here, "COMMIT");
    a = open_host("a:1");
    STORE_WAIT_FOR(count_spools() == 0);
    cr_assert_str_eq(site_sql(&here, "SELECT sum(CAST(profile->>'coins' AS INTEGER))"
                                     " FROM tickring_profiles WHERE host IS NULL"),
                     "2560");
    cr_assert_str_eq(site_sql(&here, "SELECT count(*) FROM tickring_results"), "256");
}

static const char *spool_path(void) {
    static char path[128];
    snprintf(path, sizeof path, "%s/unsaved-saga-a-1.json", here.dir);
    return path;
}

static void write_spool(const char *text) {
    FILE *file = fopen(spool_path(), "w");
    fputs(text, file);
    fclose(file);
}

ON_BOTH(an_old_save_that_comes_late_changes_nothing) {
    a = open_host("a:1");
    save_coins(a, STORE_SAVE, store_claim(a, 7), 2);
    close_host(&a, 10000, true);
    write_spool("{\"version\": 1, \"results\": {}, \"saves\": {\"7\": {\"epoch\": 1, \"stamp\": 1,"
                " \"host\": \"a:1\", \"profile\": {\"coins\": 1}}}}");
    a = open_host("a:1");
    STORE_WAIT_FOR(count_spools() == 0);
    cr_assert_str_eq(stored_coins(), "2");
    cr_assert_eq(store_get_stats(a).fenced, 0);
}

ON_BOTH(a_save_that_comes_twice_undoes_no_edit) {
    for (int time = 0; time < 2; time++) {
        write_spool("{\"version\": 1, \"results\": {}, \"saves\": {\"7\": {\"epoch\": 1,"
                    " \"stamp\": 1, \"profile\": {\"coins\": 1}}}}");
        a = open_host("a:1");
        close_host(&a, 10000, false);
        cr_assert_str_eq(stored_coins(), time == 0 ? "1" : "5");
        site_sql(&here, "UPDATE tickring_profiles SET profile = '{\"coins\": 5}'");
    }
}

Test(store_postgres, one_locked_row_holds_up_no_other) {
    site_open(&here, SITE_POSTGRES);
    a = open_host("a:1");
    store_answer locked = store_claim(a, 7), other = store_claim(a, 8);
    store_save(a, STORE_RELEASE, store_claim(a, 9), NULL);
    store_settle(a);
    site_sql(&here, "BEGIN; SELECT 1 FROM tickring_profiles WHERE player IN (7, 9) FOR UPDATE");
    store_must_send(a, (store_request){.verb = STORE_CLAIM, .player = 9});
    save_coins(a, STORE_SAVE, locked, 1);
    save_coins(a, STORE_RELEASE, other, 2);
    cr_assert_eq(coins_of(store_claim(a, 8)), 2);
    site_sql(&here, "COMMIT");
    store_settle(a);
    cr_assert_str_eq(stored_coins(), "1");
}

Test(store_postgres, a_silent_server_is_given_up_for_a_new_connection) {
    site_open(&here, SITE_POSTGRES);
    a = open_host("a:1");
    store_answer claim = store_claim(a, 7);
    site_sql(&here, "SELECT pid FROM pg_stat_activity"
                    " WHERE application_name = 'tickring' AND pid <> pg_backend_pid()");
    pid_t backend = (pid_t)strtol(here.value, NULL, 10);
    cr_assert(backend > 1 && kill(backend, SIGSTOP) == 0);
    save_coins(a, STORE_SAVE, claim, 1);
    STORE_WAIT_FOR(store_get_stats(a).failures > 0);
    save_coins(a, STORE_SAVE, claim, 2);
    store_settle(a);
    kill(backend, SIGCONT);
    STORE_WAIT_FOR(kill(backend, 0) != 0);
    cr_assert_str_eq(stored_coins(), "2");
}

/* Each insert into it then takes 2 s. */
static void slow_down(const char *table) {
    char sql[256];
    snprintf(sql, sizeof sql,
             "CREATE OR REPLACE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql"
             " AS 'BEGIN PERFORM pg_sleep(2); RETURN NULL; END';"
             "CREATE TRIGGER slow AFTER INSERT ON %s EXECUTE FUNCTION dawdle()",
             table);
    site_sql(&here, sql);
}

Test(store_postgres, a_claim_that_outlasts_the_lease_blames_the_database_and_no_other_host) {
    site_open(&here, SITE_POSTGRES);
    a = open_host("a:1");
    slow_down("tickring_tokens");
    slow_down("tickring_evictions");
    store_must_send(a, (store_request){.verb = STORE_CLAIM, .player = 7, .token = 1});
    assert_refused(store_await(a), "database is unavailable");
}

/* ---- Versions ------------------------------------------------------------------------------ */

ON_BOTH(newer_tables_are_refused_untouched) {
    site_sql(&here, "CREATE TABLE tickring_version (version INTEGER);"
                    "INSERT INTO tickring_version VALUES (3)");
    store_config config = site_config(&here, "a:1");
    char error[TR_ERROR_SIZE];
    cr_assert_null(store_open(&config, error));
    cr_assert(strstr(error, "version 3"), "%s", error);
    cr_assert_str_eq(site_sql(&here, here.kind == SITE_SQLITE
                                         ? "SELECT count(*) FROM sqlite_master, pragma_journal_mode"
                                           " WHERE journal_mode = 'delete'"
                                         : "SELECT count(*) FROM pg_stat_user_tables"),
                     "1");
}

Test(store_sqlite, a_bad_url_or_spool_is_named_and_no_password_is) {
    site_open(&here, SITE_SQLITE);
    const char *const cases[][2] = {{"mysql://me:hunter2@db", "--store takes"},
                                    {"postgresql://me:hunter2%zz@/db", "percent-encoded"},
                                    {"", "another version of tickring"}};
    write_spool("{\"version\": 2}");
    for (size_t i = 0; i < TR_COUNT(cases); i++) {
        store_config config = site_config(&here, "a:1");
        config.url = cases[i][0];
        char error[TR_ERROR_SIZE];
        cr_assert_null(store_open(&config, error));
        cr_assert(strstr(error, cases[i][1]) && !strstr(error, "hunter2"), "%s", error);
    }
    cr_assert_eq(count_spools(), 1);
}

Test(store_sqlite, a_damaged_spool_entry_is_named_and_the_file_stays) {
    site_open(&here, SITE_SQLITE);
    const char *const cases[][2] = {
        {"{\"version\": 1, \"results\": {}, \"saves\": {\"7\": {\"stamp\": 1}}}",
         "the save of player 7"},
        {"{\"version\": 1, \"results\": {}, \"saves\": {\"x\": {\"epoch\": 1, \"stamp\": 1}}}",
         "the save of player x"},
        {"{\"version\": 1, \"saves\": {}, \"results\": {\"2\": []}}", "the result of match 2"},
    };
    for (size_t i = 0; i < TR_COUNT(cases); i++) {
        write_spool(cases[i][0]);
        store_config config = site_config(&here, "a:1");
        char error[TR_ERROR_SIZE];
        cr_assert_null(store_open(&config, error));
        cr_assert(strstr(error, cases[i][1]), "%s", error);
        cr_assert_eq(count_spools(), 1);
    }
}

/* Until the next call. */
static const char *read_text(const char *path) {
    static char text[16384];
    FILE *file = fopen(path, "r");
    cr_assert_not_null(file, "%s", path);
    size_t size = fread(text, 1, sizeof text - 1, file);
    cr_assert(size > 0 && feof(file));
    fclose(file);
    text[size] = '\0';
    return text;
}

/* It has a save, a release with no profile and one with, and results with and without fields. */
static const char spool_1[] = "test/fixtures/spool-1.json";

ON_BOTH(a_spool_of_release_1_lands_whole) {
    write_spool(read_text(spool_1));
    a = open_host("a:1");
    STORE_WAIT_FOR(count_spools() == 0);
    cr_assert_str_eq(site_sql(&here, "SELECT count(*) FROM tickring_profiles WHERE epoch = 1 AND ("
                                     " (player = 7 AND stamp = 649280870 AND host = 'a:1') OR"
                                     " (player = 8 AND stamp = 649280873 AND host IS NULL) OR"
                                     " (player = '18446744073709551615' AND stamp = 649280876"
                                     "  AND host IS NULL))"),
                     "3");
    store_answer claim = store_claim(a, 7);
    cr_assert_eq(coins_of(claim), 1234);
    const saved_hero *hero = claim.profile;
    cr_assert(hero->position.x == 0.1f && hero->position.y == 0 && hero->position.z == 1e20f);
    cr_assert(hero->inventory[0] == 4 && hero->inventory[1] == 5 && hero->health == 80);
    claim = store_claim(a, 8);
    cr_assert(claim.outcome == STORE_LOADED && claim.epoch == 2 && !claim.profile);
    cr_assert_eq(coins_of(store_claim(a, UINT64_MAX)), 9);

    results_page page = store_must_page(a, 0, 10);
    cr_assert_eq(page.count, 2);
    cr_assert_str_eq(page.at[0].match, "18446744073709551615");
    cr_assert_str_eq(page.at[0].room, "it's \"on\" é");
    cr_assert(page.at[0].started_unix_ms == 1700000000000 && page.at[0].result.winner == 7);
    cr_assert_str_eq(page.at[1].match, "2");
    cr_assert_str_eq(page.at[1].room, "den");
    cr_assert_eq(page.at[1].started_unix_ms, 1700000000001);
    cr_assert_str_eq(site_sql(&here, "SELECT result FROM tickring_results WHERE id = '2'"), "{}");
}

Test(store_sqlite, a_spool_that_cannot_land_is_written_again_as_release_1_wrote_it) {
    site_open(&here, SITE_SQLITE);
    a = open_host("a:1");
    close_host(&a, 0, false);
    site_lock(&here);
    write_spool(read_text(spool_1));
    a = open_host("a:1");
    STORE_WAIT_FOR(store_get_stats(a).failures > 0);
    cr_assert_eq(unlink(spool_path()), 0);
    close_host(&a, 0, false);
    json_t *released = json_load_file(spool_1, 0, NULL);
    json_t *written = json_load_file(spool_path(), 0, NULL);
    cr_assert(json_equal(released, written), "%s", read_text(spool_path()));
    json_decref(released);
    json_decref(written);
}

static void load_fixture(int version) {
    char path[64];
    snprintf(path, sizeof path, "test/fixtures/store-%d.%s.sql", version,
             here.kind == SITE_SQLITE ? "sqlite" : "postgres");
    site_sql(&here, read_text(path));
}

static void assert_fixture_serves(int version) {
    load_fixture(version);
    a = open_host("a:1");
    store_answer claim = store_claim(a, 7);
    cr_assert_eq(coins_of(claim), 1234);
    const saved_hero *hero = claim.profile;
    cr_assert(hero->position.x == 0.1f && hero->inventory[1] == 5 && hero->health == 80);
    save_coins(a, STORE_RELEASE, claim, 1235);
    store_must_send(a, (store_request){.verb = STORE_RESULT, .match = 1});
    store_settle(a);
    cr_assert_str_eq(stored_coins(), "1235");
    results_page page = store_must_page(a, 0, 10);
    cr_assert(page.at[0].result.winner == 7 && page.at[1].number == 2);
    cr_assert_str_eq(site_sql(&here, "SELECT max(version) FROM tickring_migrations"), "2");
    cr_assert_str_eq(site_sql(&here, "SELECT max(version) FROM tickring_version"), "1");
}

ON_BOTH(a_database_of_version_1_is_migrated_and_serves) {
    assert_fixture_serves(1);
}

ON_BOTH(a_database_of_version_2_serves) {
    assert_fixture_serves(2);
    cr_assert_str_eq(site_sql(&here, "SELECT id FROM tickring_matches"), "11474092412792202773");
}

Test(store_sqlite, a_migration_that_finds_a_lock_is_tried_again) {
    site_open(&here, SITE_SQLITE);
    load_fixture(1);
    site_sql(&here, "PRAGMA journal_mode = WAL");
    site_lock(&here);
    a = open_host("a:1");
    STORE_WAIT_FOR(!store_get_stats(a).healthy);
    site_sql(&here, "COMMIT");
    cr_assert_eq(coins_of(store_claim(a, 7)), 1234);
}

Test(store_postgres, a_migration_does_not_wait_for_a_backup) {
    site_open(&here, SITE_POSTGRES);
    load_fixture(1);
    site_sql(&here,
             "BEGIN; LOCK tickring_version, tickring_hosts, tickring_rooms, tickring_profiles"
             " IN ACCESS SHARE MODE");
    a = open_host("a:1");
    cr_assert_eq(coins_of(store_claim(a, 7)), 1234);
}

/* ---- Several hosts ------------------------------------------------------------------------- */

ON_BOTH(a_player_moves_once_their_host_has_let_go) {
    a = open_host("a:1");
    b = open_host("b:1");
    store_answer first = store_claim(a, 7);
    store_must_send(b, (store_request){.verb = STORE_CLAIM, .player = 7});
    store_answer asked = store_await(a);
    cr_assert(asked.outcome == STORE_EVICT && asked.player == 7 && asked.epoch == first.epoch);
    cr_assert_eq(store_get_stats(b).loads, 0);
    save_coins(a, STORE_RELEASE, first, 5);
    cr_assert_eq(coins_of(store_await(b)), 5);
}

ON_BOTH(a_host_that_has_rebooted_lets_its_players_go_with_their_last_saves) {
    a = open_host("a:1");
    close_host(&a, 0, false);
    site_sql(&here, "INSERT INTO tickring_profiles (game, player, profile, host, epoch, stamp)"
                    " VALUES ('saga', 7, '{\"coins\": 1}', 'a:1', 1, 900000000000000),"
                    "  ('saga', 8, '{\"coins\": 1}', 'a:1', 1, 900000000000000)");
    write_spool("{\"version\": 1, \"results\": {}, \"saves\": {\"8\": {\"epoch\": 1, \"stamp\":"
                " 900000000000001, \"host\": \"a:1\", \"profile\": {\"coins\": 2}}}}");
    site_lock(&here);
    a = open_host("a:1");
    store_save(a, STORE_RELEASE, (store_answer){.player = 7, .epoch = 1}, NULL);
    store_save(a, STORE_RELEASE, (store_answer){.player = 8, .epoch = 1}, NULL);
    STORE_WAIT_FOR(store_get_stats(a).failures > 1);
    site_sql(&here, "COMMIT");
    store_settle(a);
    b = open_host("b:1");
    cr_assert_eq(coins_of(store_claim(b, 7)), 1);
    cr_assert_eq(coins_of(store_claim(b, 8)), 2);
}

ON_BOTH(a_host_that_lost_a_player_overwrites_nothing) {
    a = open_host("a:1");
    b = open_host("b:1");
    store_answer old = store_claim(a, 7), kept = store_claim(a, 8);
    close_host(&a, 0, true);
    site_sql(&here, "UPDATE tickring_hosts SET expires_ms = 0 WHERE address = 'a:1'");
    save_coins(b, STORE_SAVE, store_claim(b, 7), 2);
    store_settle(b);
    a = open_host("a:1");
    save_coins(a, STORE_SAVE, old, 1);
    save_coins(a, STORE_RELEASE, kept, 3);
    cr_assert_eq(store_await(a).outcome, STORE_EVICT);
    cr_assert_eq(coins_of(store_claim(a, 8)), 3, "a lapsed lease alone rejects no save");
    cr_assert_eq(store_get_stats(a).fenced, 1);
    cr_assert_str_eq(stored_coins(), "2");
}

Test(store_postgres, after_an_outage_a_host_is_given_time_to_write_what_it_held) {
    site_open(&here, SITE_POSTGRES);
    a = open_host("a:1");
    b = open_host("b:1");
    store_answer claim = store_claim(a, 7);
    site_postgres(&here, "stop");
    save_coins(a, STORE_RELEASE, claim, 9);
    assert_refused(store_claim(b, 8), "database is unavailable");
    close_host(&a, 0, true);
    site_postgres(&here, "start");
    store_must_send(b, (store_request){.verb = STORE_CLAIM, .player = 7});
    STORE_WAIT_FOR(*site_sql(&here, "SELECT 1 FROM tickring_evictions"));
    a = open_host("a:1");
    cr_assert_eq(coins_of(store_await(b)), 9);
}

ON_BOTH(a_token_is_spent_on_every_host) {
    a = open_host("a:1");
    b = open_host("b:1");
    store_request claim = {
        .verb = STORE_CLAIM, .player = 7, .token = 1, .token_expires = UINT64_MAX};
    store_must_send(a, claim);
    store_answer first = store_await(a);
    cr_assert_eq(first.outcome, STORE_LOADED);
    store_save(a, STORE_RELEASE, first, NULL);
    store_must_send(b, claim);
    assert_refused(store_await(b), "used already");
    claim.token = 2;
    store_must_send(b, claim);
    cr_assert_eq(store_await(b).outcome, STORE_LOADED);
}

ON_BOTH(a_reader_pages_through_each_result_once_while_hosts_write) {
    enum { MATCHES = 300 };
    a = open_host("a:1");
    b = open_host("b:1");
    uint32_t seen[MATCHES] = {0};
    uint64_t after = 0;
    uint64_t since_ms = monotonic_ms();
    for (uint32_t sent = 0; after < MATCHES; store_pause(since_ms, "results")) {
        for (int i = 0; i < 3 && sent < MATCHES; i++, sent++) {
            store_request result = {.verb = STORE_RESULT,
                                    .match = sent,
                                    .room = "it's \"on\"",
                                    .record = &(saved_result){sent}};
            store_must_send(sent % 2 ? a : b, result);
            store_must_send(sent % 3 ? a : b, result);
        }
        results_page page = store_must_page(a, after, 7);
        cr_assert_leq(page.count, 7);
        for (size_t i = 0; i < page.count; i++) {
            const paged_result *read = &page.at[i];
            cr_assert_lt(read->result.winner, MATCHES);
            cr_assert_str_eq(read->room, "it's \"on\"");
            cr_assert_eq(read->number, after + 1, "a gap could be filled behind a reader");
            seen[read->result.winner]++;
            after = read->number;
        }
    }
    for (size_t i = 0; i < MATCHES; i++) {
        cr_assert_eq(seen[i], 1, "match %zu was read %u times", i, seen[i]);
    }
}

Test(store_postgres, a_host_that_loses_a_race_to_write_results_leaves_no_gap) {
    site_open(&here, SITE_POSTGRES);
    a = open_host("a:1");
    site_sql(&here, "BEGIN; INSERT INTO tickring_results VALUES ('saga', 1, '2', '', 0, 0, '{}')");
    /* Once the statement that waits has all three, the first clashes by number and the second by
     * id. */
    for (uint64_t match = 1; match <= 3; match++) {
        store_must_send(a, (store_request){.verb = STORE_RESULT, .match = match, .room = ""});
    }
    STORE_WAIT_FOR(*site_sql(&here, "SELECT pg_stat_clear_snapshot();") ||
                   *site_sql(&here, "SELECT 1 FROM pg_stat_activity"
                                    " WHERE wait_event_type = 'Lock' AND query LIKE '%$13%'"));
    site_sql(&here, "COMMIT");
    store_settle(a);
    cr_assert_str_eq(
        site_sql(&here, "SELECT count(*) || ' up to ' || max(number) FROM tickring_results"),
        "3 up to 3");
}

static store_place locate(store *asked, const char *room) {
    store_place place;
    store_locate(asked, &(store_search){room, 30}, &place, NULL, NULL);
    return place;
}

static bool leads_to(store *asked, const char *room, const char *address) {
    return strcmp(locate(asked, room).host.address, address) == 0;
}

static void publish(store *host, store_listing listing) {
    store_get_port(host).publish(host, &listing);
}

Test(store_postgres, a_token_leads_to_the_room_or_to_space) {
    site_open(&here, SITE_POSTGRES);
    a = open_host("a:1");
    b = open_host("b:1");
    publish(a, (store_listing){&(store_room){"den", 3, 13}, 1, .free_seats = 50});
    publish(b, (store_listing){.free_seats = 50});
    STORE_WAIT_FOR(*site_sql(&here, "SELECT 1 FROM tickring_rooms WHERE free_seats = 13"));
    cr_assert(leads_to(b, "den", "a:1") && leads_to(b, "", "b:1"));
    cr_assert(leads_to(b, "new", "b:1") && leads_to(a, "new", "b:1"), "before the room exists");
    cr_assert(store_take_name(a, &(store_room){"new"}).elsewhere &&
              !store_take_name(b, &(store_room){"new"}).elsewhere);

    publish(b, (store_listing){.free_seats = 0});
    cr_assert(leads_to(b, "", "a:1") && leads_to(b, "other", "a:1") && leads_to(b, "new", "b:1"));
    publish(a, (store_listing){.free_seats = 50, .draining = true});
    STORE_WAIT_FOR(leads_to(b, "", "b:1") && leads_to(b, "den", "b:1"));

    close_host(&a, 0, false);
    store_config stranger = site_config(&here, "c:1");
    stranger.fleet = 2;
    a = store_must_open(stranger);
    cr_assert(leads_to(a, "den", "c:1"), "a host with another key shares no rooms");
}

static bool is_bound(store_place place, const char *address, uint64_t match) {
    return !place.unknown && strcmp(place.host.address, address) == 0 && place.match == match;
}

static void age(const char *table, int seconds) {
    char sql[160];
    snprintf(sql, sizeof sql, "UPDATE tickring_%s SET expires_ms = expires_ms - %d", table,
             seconds * SECOND_MS);
    site_sql(&here, sql);
}

Test(store_postgres, a_token_for_an_ordered_room_is_bound_to_its_match_from_any_host) {
    site_open(&here, SITE_POSTGRES);
    a = open_host("a:1");
    b = open_host("b:1");
    store_room rooms[] = {
        {"final", .match = UINT64_MAX, .once = true}, {"ended", .match = 2}, {"world", .match = 3}};
    store_take_name(a, &rooms[0]);
    cr_assert(is_bound(locate(b, "final"), "a:1", UINT64_MAX), "before any listing");
    publish(a, (store_listing){rooms, TR_COUNT(rooms), .draining = true});
    STORE_WAIT_FOR(strcmp(site_sql(&here, "SELECT count(*) FROM tickring_matches"), "3") == 0);
    cr_assert(is_bound(locate(b, "world"), "a:1", 3), "while its host drains");
    store_must_send(a, (store_request){.verb = STORE_RESULT, .match = 2});
    store_settle(a);
    cr_assert(is_bound(locate(b, "ended"), "b:1", 2), "which refuses it");

    close_host(&a, 0, true);
    age("matches", 4);
    site_sql(&here, "UPDATE tickring_hosts SET expires_ms = expires_ms + 60000");
    cr_assert(is_bound(locate(b, "final"), "a:1", UINT64_MAX), "its host knows best");
    cr_assert(is_bound(locate(b, "world"), "b:1", 0), "open to all, and it had no end");
    site_sql(&here, "UPDATE tickring_hosts SET expires_ms ="
                    " extract(epoch FROM now()) * 1000 - 1 WHERE address = 'a:1'");
    cr_assert(strstr(locate(b, "final").unknown, "not answering"));
    site_sql(&here, "UPDATE tickring_hosts SET expires_ms = 0 WHERE address = 'a:1'");
    cr_assert(is_bound(locate(b, "final"), "b:1", UINT64_MAX));
    age("matches", 3600);
    cr_assert(is_bound(locate(b, "final"), "b:1", 0), "after an hour the name is free");
}

/* Host a lists a reserved and an open order, and then stops as for a restart. */
static void lose_host_of_two_orders(void) {
    site_open(&here, SITE_POSTGRES);
    a = open_host("a:1");
    b = open_host("b:1");
    store_room rooms[] = {{"final", .match = 1, .once = true}, {"world", .match = 2}};
    publish(a, (store_listing){rooms, TR_COUNT(rooms), .free_seats = 9});
    STORE_WAIT_FOR(strcmp(site_sql(&here, "SELECT count(*) FROM tickring_matches"), "2") == 0);
    close_host(&a, 0, true);
}

static void age_host_a(int seconds) {
    char sql[160];
    snprintf(sql, sizeof sql,
             "UPDATE tickring_hosts SET expires_ms = expires_ms - %d WHERE address = 'a:1'",
             seconds * SECOND_MS);
    site_sql(&here, sql);
    age("matches", seconds);
    age("rooms", seconds);
}

static bool is_put_off(store_place place) {
    return place.unknown && strstr(place.unknown, "not answering");
}

Test(store_postgres, an_ordered_room_that_is_open_to_all_is_not_opened_again_as_its_host_restarts) {
    lose_host_of_two_orders();
    age_host_a(4);
    cr_assert(is_put_off(locate(b, "world")));
    age_host_a(10);
    cr_assert(is_bound(locate(b, "world"), "b:1", 0));
}

Test(store_postgres, after_an_outage_a_host_is_given_time_to_list_its_orders_again) {
    lose_host_of_two_orders();
    age_host_a(60); /* as the outage would, if it were that long */
    site_postgres(&here, "stop");
    assert_refused(store_claim(b, 8), "database is unavailable");
    site_postgres(&here, "start");
    STORE_WAIT_FOR(store_get_stats(b).healthy);
    /* The reader has a connection of its own, which may come back after the writer's. */
    store_place first;
    STORE_WAIT_FOR(!strstr((first = locate(b, "final")).unknown ?: "", "database is away"));
    cr_assert(is_put_off(first) && is_put_off(locate(b, "world")));
    STORE_WAIT_FOR(is_bound(locate(b, "final"), "b:1", 1));
}

Test(store_postgres, a_new_order_takes_the_name_from_one_that_still_runs_on_a_draining_host) {
    site_open(&here, SITE_POSTGRES);
    a = open_host("a:1");
    b = open_host("b:1");
    publish(a, (store_listing){&(store_room){"final", .match = 1}, 1, .draining = true});
    STORE_WAIT_FOR(*site_sql(&here, "SELECT 1 FROM tickring_matches"));
    store_room second = {"final", .match = 2};
    publish(b, (store_listing){&second, 1, .free_seats = 9});
    cr_assert(!store_take_name(b, &second).elsewhere);
    for (int renewal = 0; renewal < 2; renewal++) {
        site_sql(&here, "UPDATE tickring_hosts SET free_seats = 1 WHERE address = 'a:1'");
        STORE_WAIT_FOR(!*site_sql(&here, "SELECT 1 FROM tickring_hosts WHERE free_seats = 1"));
    }
    cr_assert(is_bound(locate(a, "final"), "b:1", 2));
}

static void count_answer(void *answers) {
    ++*(_Atomic int *)answers;
}

Test(store_postgres, questions_beyond_the_limit_and_at_a_stop_are_given_up_with_the_reason) {
    enum { ASKED = READER_WAITING_MAX + 2 };
    static store_place places[ASKED];
    static _Atomic int answers;
    site_open(&here, SITE_POSTGRES);
    a = open_host("a:1");
    slow_down("tickring_rooms");
    store_locate(a, &(store_search){"den", 30}, &places[0], count_answer, (void *)&answers);
    STORE_WAIT_FOR(*site_sql(&here, "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"));
    for (int i = 1; i < ASKED; i++) {
        store_locate(a, &(store_search){"den", 30}, &places[i], count_answer, (void *)&answers);
    }
    cr_assert(strstr(places[ASKED - 1].unknown, "too slow"));
    store_stop_reading(a);
    cr_assert_eq(answers, ASKED);
    cr_assert(strstr(places[0].unknown, "stopping") && strstr(places[1].unknown, "stopping"));
    cr_assert(strstr(store_take_name(a, &(store_room){"den"}).unknown, "stopping"));
}
