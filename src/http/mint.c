#include "http/mint.h"

#include <sodium.h>
#include <stdlib.h>

#include "base/units.h"
#include "runtime/clock.h"

typedef struct mint_job {
    const service_config *config;
    token_order order;
    store_place place;
    build_parts build; /* that was asked for, if any */
    mint_sender *send;
    void *context;
} mint_job;

typedef struct order_search {
    token_user *user;
    bool found;
} order_search;

static void find_order(lobby *source, void *context) {
    order_search *search = context;
    search->found = lobby_holds_order(source, search->user->room, &search->user->match);
}

/* If it runs, the token is bound to that match. Otherwise its name is spent here. */
static bool is_ordered_here(const service_config *config, token_user *user) {
    order_search search = {.user = user};
    if (user->room[0]) {
        runtime_call(config->runtime, find_order, &search);
    }
    return search.found;
}

/* Clients try them in order, so the one that this client is known to reach goes first. */
static void list_own_addresses(const service_config *config, address reached, address *servers) {
    for (uint32_t i = 0; i < config->address_count; i++) {
        servers[i] = config->addresses[i];
        if (address_equal(&servers[i], &reached)) {
            servers[i] = servers[0];
            servers[0] = reached;
        }
    }
}

/* Returns how many, which is 0 if its name is no address. */
static uint32_t list_addresses_of(const store_host *host, address servers[LOBBY_ADDRESSES_MAX]) {
    uint32_t count = address_parse(host->address, &servers[0]) ? 1 : 0;
    char others[sizeof host->others], *rest = memcpy(others, host->others, sizeof others);
    while (rest && count > 0 && count < LOBBY_ADDRESSES_MAX &&
           address_parse(strsep(&rest, " "), &servers[count])) {
        count++;
    }
    return count;
}

static void refuse_build(http_request *request, const mint_job *job) {
    const tr_game *game = &job->config->schema->game;
    const char *own = store_build(job->config->store);
    if (job->place.build == BUILD_NOT_IN_ROOM) {
        http_fail(request, 409, "The room %s is being played with another version of the game.",
                  job->order.user.room);
        return;
    }
    const char *why = "No server runs this version of the game: update it.";
    if (strcmp(job->build.game, game->name) != 0) {
        why = "This server runs another game, and knows of none that runs this version of yours.";
    } else if (job->build.prediction_version > game->prediction_version) {
        why = "This version of the game is newer than the servers, which need updating.";
    }
    http_reply_json(request, 426, json_pack("{s:s, s:s}", "error", why, "build", own));
}

minted_token mint_at(const service_config *config, const http_request *request,
                     const token_order *asked, const store_place *place) {
    address servers[LOBBY_ADDRESSES_MAX];
    token_order order = *asked;
    order.protocol_id = config->protocol_id;
    order.now_unix_s = clock_read(CLOCK_REALTIME) / SECOND_NS;
    order.timeout_s = config->no_timeouts ? -1 : 0; /* never, or the default */
    order.user.match = place->match ? place->match : order.user.match;
    order.servers = servers;
    order.server_count = place->elsewhere ? list_addresses_of(&place->host, servers) : 0;
    minted_token minted = {.place = *place};
    if (order.server_count == 0) {
        minted.place = store_own_place(config->store);
        list_own_addresses(config, http_local(request), servers);
        order.server_count = config->address_count;
        address_format(&servers[0], minted.place.host.address);
    }
    token_mint(&order, config->key, NULL, minted.token);
    return minted;
}

json_t *mint_json(const minted_token *minted) {
    const store_host *host = &minted->place.host;
    char text[sodium_base64_ENCODED_LEN(TR_TOKEN_SIZE, sodium_base64_VARIANT_ORIGINAL)];
    sodium_bin2base64(text, sizeof text, minted->token, TR_TOKEN_SIZE,
                      sodium_base64_VARIANT_ORIGINAL);
    return json_pack("{s:s, s:s, s:s}", "token", text, "address", host->address, "play_url",
                     host->play_url);
}

/* Answers, unless the job has a place. */
static bool has_place(http_request *request, const mint_job *job) {
    if (job->place.unknown) {
        http_set_header(request, "Retry-After", "1");
        http_fail(request, 503, "%s", job->place.unknown);
    } else if (job->place.build != BUILD_FITS) {
        refuse_build(request, job);
    }
    return !job->place.unknown && job->place.build == BUILD_FITS;
}

static bool read_build(http_request *request, const char *build, mint_job *job) {
    bool valid = !build || build_parse(build, &job->build);
    if (!valid) {
        http_fail(request, 400, "build must be a name from tr_game_build, such as %s",
                  store_build(job->config->store));
    }
    return valid;
}

bool mint_find_build(const service_config *config, http_request *request, const char *build,
                     store_host *host) {
    mint_job job = {.config = config};
    if (!read_build(request, build, &job)) {
        return false;
    }
    store_locate(config->store, &(store_search){.room = "", .build = build}, &job.place, NULL,
                 NULL);
    *host = job.place.host;
    return has_place(request, &job);
}

static bool is_own_build(const service_config *config, const char *build) {
    return !build || strcmp(build, store_build(config->store)) == 0;
}

const record *mint_settings(const service_config *config, const char *build) {
    return is_own_build(config, build) ? &config->schema->settings : NULL;
}

static void finish_token(http_request *request, void *context) {
    const mint_job *job = context;
    if (!has_place(request, job)) {
        return;
    }
    minted_token minted = mint_at(job->config, request, &job->order, &job->place);
    job->send(request, &minted, job->context);
}

static void resume(void *request) {
    http_resume(request);
}

void mint_token(const service_config *config, http_request *request, const token_order *order,
                const char *build, mint_sender *send, void *context) {
    mint_job job = {.config = config,
                    .order = *order,
                    .place = store_own_place(config->store),
                    .send = send,
                    .context = context};
    job.order.lifetime_s = order->lifetime_s ? order->lifetime_s : TOKEN_LIFETIME_S;
    if (!read_build(request, build, &job)) {
        return;
    }
    bool own_build = is_own_build(config, build);
    const char *room = order->user.room;
    store_search search = {.room = room,
                           .build = build,
                           .seconds = job.order.lifetime_s,
                           .spent_here = own_build && is_ordered_here(config, &job.order.user)};
    if (own_build && (job.order.user.match || !store_must_locate(config->store, room))) {
        finish_token(request, &job);
        return;
    }
    mint_job *kept = malloc(sizeof *kept);
    if (!kept) {
        http_fail(request, 503, "the server is out of memory: try again shortly");
        return;
    }
    *kept = job;
    bool paused = http_pause(request, finish_token, kept);
    store_locate(config->store, &search, &kept->place, paused ? resume : NULL, request);
    if (!paused) {
        finish_token(request, kept);
    }
}
