#include "http/backend.h"

#include "base/text.h"
#include "base/units.h"
#include "http/admin.h"
#include "http/body.h"
#include "http/mint.h"
#include "runtime/await.h"
#include "runtime/clock.h"
#include "store/json.h"

enum {
    WAIT_S_MAX = 86400,
    PAGE_DEFAULT = 100,
    GATE_WAIT_S = 10, /* for Agones to allocate this server */
    GATE_POLL_MS = 50,
};

/* ---- POST /v1/rooms ------------------------------------------------------------------------ */

typedef struct room_request {
    room_order order;
    char name[TR_NAME_SIZE];
    _Alignas(8) uint8_t settings[PARCEL_SIZE_MAX];
    uint64_t reserved[PLAYERS_MAX];

    order_result result;
    bool at_gate; /* refused only until Agones has allocated this server */
    sem_t done;   /* once the order is taken */
    bool runs;
    room_listing made;
    char error[TR_ERROR_SIZE];
} room_request;

static bool read_settings(const service_config *config, const json_t *body, room_request *out) {
    const record *type = &config->schema->settings;
    game_mode given = {0};
    if (type->size > 0) {
        memcpy(out->settings, config->settings ? config->settings : type->initial, type->size);
    }
    bool valid = body_read_mode(body, "settings", type, &given, out->error);
    mode_apply(type, &given, out->settings);
    return valid;
}

static bool read_reserved(const service_config *config, const json_t *list, room_request *out) {
    uint32_t seats = config->schema->game.max_players;
    bool valid = !list || (json_is_array(list) && json_array_size(list) <= seats);
    for (size_t i = 0; valid && i < json_array_size(list); i++) {
        valid = json_to_u64(json_array_get(list, i), &out->reserved[i]);
    }
    out->order.reserved_count = (uint32_t)json_array_size(list);
    return valid || fail(out->error, "\"reserved\" takes an array of at most %u player ids", seats);
}

static bool read_room_request(const service_config *config, json_t *body, room_request *out) {
    room_order *order = &out->order;
    *order = (room_order){.name = out->name, .settings = out->settings, .reserved = out->reserved};
    uint64_t wait_s = 0;
    bool valid = body_has_only(body, "name, settings, seed, reserved, wait_s, exclusive, matchmade",
                               out->error) &&
                 body_read_name(body, "name", out->name, out->error) &&
                 read_settings(config, body, out) &&
                 body_read_whole(body, "seed", 1, UINT64_MAX, &order->seed, out->error) &&
                 read_reserved(config, body_member(body, "reserved"), out) &&
                 body_read_whole(body, "wait_s", 1, WAIT_S_MAX, &wait_s, out->error) &&
                 body_read_boolean(body, "exclusive", &order->exclusive, out->error) &&
                 body_read_boolean(body, "matchmade", &order->matchmade, out->error);
    order->wait_s = (uint32_t)wait_s;
    return valid;
}

static void finish_order(void *context, const room_listing *made, const char *error) {
    room_request *asked = context;
    asked->runs = made != NULL;
    if (made) {
        asked->made = *made;
    } else {
        fail(asked->error, "%s", error);
    }
    sem_post(&asked->done);
}

static void place_order(lobby *target, void *context) {
    room_request *asked = context;
    asked->order.done = finish_order;
    asked->order.context = asked;
    asked->result = lobby_order_room(target, &asked->order, asked->error);
    asked->at_gate = asked->result == ORDER_UNAVAILABLE && lobby_get_stats(target).waiting > 0;
}

static void order_room(const service_config *config, room_request *asked) {
    sem_init(&asked->done, false, 0);
    uint64_t until_ns = clock_now() + GATE_WAIT_S * SECOND_NS;
    runtime_call(config->runtime, place_order, asked);
    while (asked->at_gate && clock_now() < until_ns) {
        clock_sleep(GATE_POLL_MS * MS_NS);
        runtime_call(config->runtime, place_order, asked);
    }
    if (asked->result == ORDER_TAKEN) {
        await_semaphore(&asked->done);
    }
    sem_destroy(&asked->done);
}

static void create_room(http_request *request, void *context) {
    static const unsigned statuses[] = {[ORDER_TAKEN] = 503,
                                        [ORDER_INVALID] = 400,
                                        [ORDER_NAME_TAKEN] = 409,
                                        [ORDER_UNAVAILABLE] = 503};
    const service_config *config = context;
    json_t *body = http_json(request);
    room_request asked = {0};
    bool quoted;
    if (!body) {
        return;
    }
    if (!query_read_int64_form(request, &quoted, asked.error) ||
        !read_room_request(config, body, &asked)) {
        http_fail(request, 400, "%s", asked.error);
        return;
    }
    store_room listed = {0};
    memcpy(listed.name, asked.name, sizeof listed.name);
    store_place place = store_take_name(config->store, &listed);
    if (place.unknown) {
        http_fail(request, 503, "%s", place.unknown);
        return;
    }
    if (place.elsewhere) {
        http_fail(request, 409, "a room named \"%s\" is on %s", asked.name, place.host.address);
        return;
    }
    order_room(config, &asked);
    if (!asked.runs) {
        http_fail(request, statuses[asked.result], "%s", asked.error);
        return;
    }
    listed = (store_room){.match = asked.made.id, .once = asked.made.once};
    memcpy(listed.name, asked.made.name, sizeof listed.name); /* the lobby may have made it up */
    store_take_name(config->store, &listed);
    json_t *made = admin_room_json(&asked.made);
    json_t *settings = record_to_json(&config->schema->settings, RECORD_ALL, asked.settings);
    if (quoted) {
        record_json_quote_wide(&config->schema->settings, settings);
    }
    json_object_set_new(made, "settings", settings);
    http_reply_json(request, 201, made);
}

/* ---- POST /v1/tokens ----------------------------------------------------------------------- */

static bool read_token_order(const record *settings, json_t *body, token_order *order,
                             char error[TR_ERROR_SIZE]) {
    uint64_t lifetime_s = TOKEN_LIFETIME_S;
    game_mode mode = {0};
    bool valid =
        body_has_only(body, "id, name, room, team, spectator, data, lifetime_s, build, settings",
                      error) &&
        body_read_player(body, order, error) &&
        body_read_name(body, "room", order->user.room, error) &&
        body_read_boolean(body, "spectator", &order->user.spectator, error) &&
        body_read_whole(body, "lifetime_s", 1, MINT_LIFETIME_S_MAX, &lifetime_s, error) &&
        body_read_mode(body, "settings", settings, &mode, error) &&
        mode_is_choosable(settings, &mode, error);
    if (valid) {
        mode_pack(settings, &mode, order->user.mode);
    }
    order->lifetime_s = (uint32_t)lifetime_s;
    return valid;
}

static void send_token(http_request *request, const minted_token *minted, void *context) {
    (void)context;
    http_reply_json(request, 201, mint_json(minted));
}

static void create_token(http_request *request, void *context) {
    json_t *body = http_json(request);
    token_order order = {0};
    char error[TR_ERROR_SIZE];
    if (!body) {
        return;
    }
    const json_t *named = body_member(body, "build");
    const char *build = named ? json_string_value(named) ?: "" : NULL;
    if (!read_token_order(mint_settings(context, build), body, &order, error)) {
        http_fail(request, 400, "%s", error);
        return;
    }
    mint_token(context, request, &order, build, send_token, NULL);
}

/* ---- GET /v1/results ----------------------------------------------------------------------- */

typedef struct result_page {
    const record *quoted; /* the results' type, if their 64-bit fields are wanted as strings */
    json_t *results;
    uint64_t next; /* the `after` that gives the page after this one */
} result_page;

static void add_result(void *context, const store_result *result) {
    result_page *page = context;
    json_t *fields = json_loads(result->text, 0, NULL);
    if (page->quoted) {
        record_json_quote_wide(page->quoted, fields);
    }
    json_array_append_new(page->results,
                          json_pack("{s:I, s:s, s:s, s:I, s:I, s:o?}", "number",
                                    (json_int_t)result->number, "match", result->match, "room",
                                    result->room, "started_ms", (json_int_t)result->started_unix_ms,
                                    "stored_ms", (json_int_t)result->stored_unix_ms, "result",
                                    fields));
    page->next = result->number;
}

static void list_results(http_request *request, void *context) {
    const service_config *config = context;
    json_t *query = json_pack("{s:s?, s:s?}", "after", http_query(request, "after"), "limit",
                              http_query(request, "limit"));
    uint64_t after = 0, limit = PAGE_DEFAULT;
    char error[TR_ERROR_SIZE] = "the query is not UTF-8";
    bool quoted;
    bool valid = query && query_read_int64_form(request, &quoted, error) &&
                 body_read_whole(query, "after", 0, INT64_MAX, &after, error) &&
                 body_read_whole(query, "limit", 1, STORE_PAGE_MAX, &limit, error);
    json_decref(query);
    if (!valid) {
        http_fail(request, 400, "%s", error);
        return;
    }
    result_page page = {
        .quoted = quoted ? &config->schema->result : NULL, .results = json_array(), .next = after};
    if (!store_results(config->store, after, (uint32_t)limit, add_result, &page, error)) {
        json_decref(page.results);
        http_fail(request, 503, "%s", error);
        return;
    }
    http_reply_json(
        request, 200,
        json_pack("{s:o, s:I}", "results", page.results, "next", (json_int_t)page.next));
}

void backend_add_routes(http_server *admin, const service_config *config) {
    http_add(admin, "POST", "/v1/rooms", create_room, (void *)config);
    http_add(admin, "POST", "/v1/tokens", create_token, (void *)config);
    http_add(admin, "GET", "/v1/results", list_results, (void *)config);
}
