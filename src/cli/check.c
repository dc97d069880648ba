/* `tickring check`: plays a game's bots as real clients against a real room, in virtual time. */
#include <inttypes.h>
#include <stdio.h>

#include "base/impair.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/check.h"
#include "cli/cli.h"
#include "client/probe.h"
#include "server/asset_files.h"
#include "server/module.h"
#include "sim/field.h"
#include "sim/level.h"

enum {
    OPTIONS_MAX = FIELDS_MAX,
    TO_ROOM = 1 << 16, /* in a datagram's tag, beside its client */
};

typedef struct check_config {
    uint64_t bots, seconds, seed;
    const char *options[OPTIONS_MAX];
    uint32_t option_count;
    asset_flags assets;
} check_config;

typedef struct check_run {
    const tr_game *game;
    schema *served, *copied; /* the room's, and the rerun's */
    asset_files *assets;
    void *memory;
    room *room;
    room_counters counters;
    char mistake[TR_ERROR_SIZE]; /* the first grave one */
    rerun rerun;
    impair_path path;
    impair_queue network;
    uint64_t now_ns, joins;
    check_clients bots;
} check_run;

static bool add_option(const flag_spec *flag, const char *value, char error[TR_ERROR_SIZE]) {
    check_config *config = flag->context;
    if (!strchr(value, '=') || config->option_count == OPTIONS_MAX) {
        return fail(error, "give KEY=VALUE, at most %d times", OPTIONS_MAX);
    }
    config->options[config->option_count++] = value;
    return true;
}

static bool apply_options(const check_config *config, const record *settings, void *state,
                          char error[TR_ERROR_SIZE]) {
    memcpy(state, settings->initial, settings->size);
    for (uint32_t i = 0; i < config->option_count; i++) {
        const char *option = config->options[i], *equals = strchr(option, '=');
        char key[FIELD_NAME_MAX + 2]; /* one too long, so that a cut key matches no field */
        snprintf(key, sizeof key, "%.*s", (int)(equals - option), option);
        if (!settings_set(settings, state, key, equals + 1, error)) {
            return false;
        }
    }
    return true;
}

static void disconnected(void *context, tr_player player, tr_reason reason, const char *text) {
    check_run *t = context;
    for (uint32_t i = 0; i < t->bots.count; i++) {
        if (t->bots.players[i] == player) {
            t->bots.players[i] = TR_NOBODY;
            tr_client_close(t->bots.clients[i], reason, text);
        }
    }
}

static void hear_mistake(void *context, const mistake *made, const char *line) {
    check_run *t = context;
    if (mistake_is_grave(made) && !t->mistake[0]) {
        fail(t->mistake, "%s", line);
    } else {
        fprintf(stderr, "tickring: warning: %s\n", line);
    }
}

static bool join(check_run *t, uint32_t index, char error[TR_ERROR_SIZE]) {
    tr_client_config config = {.size = sizeof config,
                               .game = t->game,
                               .bot = true,
                               .bot_seed = impair_random(&t->path.seed)};
    t->bots.clients[index] = tr_client_create(&config, error);
    if (!t->bots.clients[index]) {
        return false;
    }
    const asset_set *assets = level_assets(room_match(t->room)->level);
    for (uint32_t i = 0; i < assets->count; i++) {
        client_share_asset(t->bots.clients[index], i, assets->of[i]);
    }
    char name[TR_NAME_SIZE], refusal[TR_ERROR_SIZE];
    tr_reason reason;
    snprintf(name, sizeof name, "bot %" PRIu64, ++t->joins);
    t->bots.players[index] =
        room_join(t->room, &(room_joiner){.id = t->joins, .name = name}, &reason, refusal);
    return t->bots.players[index] != TR_NOBODY ||
           fail(error, "%s could not join: %s", name, refusal);
}

static bool open_room(check_run *t, const check_config *config, const match_identity *identity,
                      char error[TR_ERROR_SIZE]) {
    if (!t->served->game.bot) {
        return fail(error, "the game has no `bot` callback to play it with: add one");
    }
    t->copied->asset_source = t->served->asset_source;
    size_t size = align_up(room_memory_size(t->served), ROOM_ALIGNMENT);
    t->memory = calloc(1, size + ROOM_ALIGNMENT); /* most of it is never touched */
    if (!t->memory) {
        return fail(error, "out of memory");
    }
    void *memory = (void *)align_up((uintptr_t)t->memory, ROOM_ALIGNMENT);
    t->room = room_create(t->served, 0, identity, 0, memory, NULL, error);
    if (!t->room) {
        return false;
    }
    room_hooks hooks = {.context = t, .disconnected = disconnected, .mistake = hear_mistake};
    room_set_hooks(t->room, &hooks, &t->counters);
    bool ok = rerun_start(&t->rerun, t->copied, t->room, (bytes){memory, size}, error) &&
              (!prediction_is_used(t->served) ||
               prediction_start(t->served, room_match(t->room)->world, &t->bots, error));
    while (ok && t->bots.count < config->bots && t->bots.count < t->served->game.max_players) {
        ok = join(t, t->bots.count++, error);
    }
    return ok;
}

static void deliver(check_run *t) {
    for (const impair_datagram *next; (next = impair_take(&t->network, t->now_ns));) {
        uint32_t index = next->tag % TO_ROOM;
        if (t->bots.players[index] == TR_NOBODY) {
            continue;
        }
        if (next->tag & TO_ROOM) {
            room_receive(t->room, t->bots.players[index], (bytes){next->data, next->size},
                         t->now_ns);
        } else {
            tr_client_receive(t->bots.clients[index], next->data, next->size, t->now_ns);
        }
    }
}

static void send_payload(check_run *t, uint64_t tag, bytes payload) {
    if (payload.size > 0) {
        impair_send(&t->path, &t->network, tag, payload, t->now_ns);
    }
}

static bool update_client(check_run *t, uint32_t index, char error[TR_ERROR_SIZE]) {
    tr_client *client = t->bots.clients[index];
    uint8_t payload[TR_PAYLOAD_MAX];
    send_payload(t, index | TO_ROOM,
                 (bytes){payload, tr_client_update(client, t->now_ns, payload)});
    for (const tr_notice *notice; (notice = tr_client_notice(client));) {
        if (notice->kind == TR_NOTICE_DESYNC) {
            return fail(error, "tick %" PRIu64 " differs on a client that ran it with rollback",
                        notice->tick);
        }
    }
    const tr_client_status *status = tr_client_get_status(client);
    bool refused = status->reason == TR_MISMATCH || status->reason == TR_REFUSED;
    return !refused || fail(error, "a client was refused: %s", status->explanation);
}

static bool run_tick(check_run *t, char error[TR_ERROR_SIZE]) {
    t->now_ns = (tr_tick(room_match(t->room)->world) + 1) * SECOND_NS / t->served->game.tick_hz;
    deliver(t);
    bool snapshot = room_step(t->room, t->now_ns);
    bool ok = rerun_check(&t->rerun, error) && (!t->mistake[0] || fail(error, "%s", t->mistake)) &&
              (!prediction_is_used(t->served) || prediction_check(error)) &&
              hitboxes_check(room_match(t->room)->world, error);
    for (uint32_t i = 0; ok && i < t->bots.count; i++) {
        uint8_t payload[TR_PAYLOAD_MAX];
        if (snapshot && t->bots.players[i] != TR_NOBODY) {
            send_payload(t, i,
                         (bytes){payload, room_payload(t->room, t->bots.players[i], payload)});
        }
        ok = update_client(t, i, error);
    }
    return ok;
}

static bool conclude(const check_run *t, uint64_t ticks, char error[TR_ERROR_SIZE]) {
    uint64_t judged = 0, corrections = 0, snapshots = 0;
    if (prediction_is_used(t->served) && !prediction_conclude(&judged, error)) {
        return false;
    }
    for (uint32_t i = 0; i < t->bots.count; i++) {
        corrections += tr_client_get_status(t->bots.clients[i])->corrections;
        snapshots += tr_client_get_status(t->bots.clients[i])->snapshots;
    }
    printf("%s is deterministic and safe to roll back: %" PRIu64
           " ticks with %u bots ran again alike",
           t->served->game.name, ticks, t->bots.count);
    if (t->served->game.rollback) {
        printf(", on the clients too.\n");
    } else if (judged == 0) {
        printf(". It has no predicted field.\n");
    } else {
        printf(", and %" PRIu64 " undisturbed moves were predicted exactly.\n"
               "What a client cannot foresee corrected it in %" PRIu64 " of %" PRIu64
               " snapshots.\n",
               judged, corrections, snapshots);
    }
    return true;
}

/* Near the end one player leaves, so that those rules are run too. */
static bool play(check_run *t, uint64_t ticks, char error[TR_ERROR_SIZE]) {
    for (uint64_t tick = 1; tick <= ticks; tick++) {
        if (tick == ticks - ticks / 8 && t->bots.players[0] != TR_NOBODY) {
            room_leave(t->room, t->bots.players[0], TR_LEFT, NULL);
        }
        if (!run_tick(t, error)) {
            return false;
        }
    }
    return conclude(t, ticks, error);
}

static void close_run(check_run *t) {
    for (uint32_t i = 0; i < t->bots.count; i++) {
        tr_client_destroy(t->bots.clients[i]);
    }
    impair_clear(&t->network);
    prediction_stop();
    rerun_stop(&t->rerun);
    room_destroy(t->room);
    free(t->memory);
    asset_files_close(t->assets);
    schema_destroy(t->served);
    schema_destroy(t->copied);
}

static int check(const module *loaded, const char *name, const check_config *config) {
    const tr_game *game = loaded->game;
    static const impair_config link = {.delay_ms = 50};
    char error[TR_ERROR_SIZE];
    check_run t = {.game = game, .path = {.config = &link, .seed = config->seed}};
    t.served = schema_create(game, (schema_rates){0}, error);
    t.copied = t.served ? schema_create(game, (schema_rates){0}, error) : NULL;
    match_identity identity = {.id = 1, .seed = config->seed, .name = "check"};
    int status = EXIT_SUCCESS;
    if (t.copied && !apply_options(config, &t.served->settings, identity.settings, error)) {
        status = cli_misuse("--option: %s", error);
    } else if (t.copied &&
               !(t.assets = asset_files_open(t.served, loaded->path, &config->assets, error))) {
        status = cli_misuse("--asset: %s", error);
    } else if (!t.copied || !open_room(&t, config, &identity, error) ||
               !play(&t, config->seconds * t.served->game.tick_hz, error)) {
        status = cli_fail("%s: %s", name, error);
    }
    close_run(&t);
    return status;
}

static int run_check(int argc, char **argv) {
    check_config config = {.bots = 8, .seconds = 60, .seed = 1};
    const flag_spec flags[] = {
        {"bots", "N", "players, as far as the room has seats (8)", .integer = &config.bots,
         .min = 1, .max = CHECK_CLIENTS_MAX},
        {"duration", "S", "seconds of play, in virtual time (60)", .integer = &config.seconds,
         .min = 1, .max = 86400},
        {"seed", "N", "of the room and the bots (1)", .integer = &config.seed},
        {"option", "KEY=VALUE", "one of the game's settings; repeatable", .call = add_option,
         .context = &config},
        {"asset", "NAME=FILE", "a file for one of the game's assets; repeatable",
         .call = asset_flags_add, .context = &config.assets},
        {0},
    };
    int first = cli_parse(argc, argv, flags);
    if (first != argc - 1) {
        return cli_misuse("name one game: a bundled one, or a FILE.so");
    }
    module loaded;
    char error[TR_ERROR_SIZE];
    if (!module_open(&loaded, argv[first], error)) {
        return cli_fail("%s", error);
    }
    int status = check(&loaded, argv[first], &config);
    module_close(&loaded);
    return status;
}

CLI_COMMAND(
    check, .operands = "GAME", .summary = "Test that a game is deterministic and safe to roll back",
    .details = "Plays the game's bots over a 100 ms link, runs every tick again from a copy, and\n"
               "judges each move against the world as its client had it. Names the first tick "
               "and\nfield that differ.",
    .run = run_check);
