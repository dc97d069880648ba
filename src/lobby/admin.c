/* What operators and a studio's backend ask of the lobby. */
#include "lobby/state.h"

#include "base/text.h"

enum { WAIT_S = 120 };

lobby_stats lobby_get_stats(const lobby *lobby) {
    lobby_stats stats = lobby->stats;
    bool ordering = lobby->time.now_ns < lobby->order_waits_ns;
    stats.waiting = lobby->gate_shut ? stats.joining + ordering : 0;
    return stats;
}

static room_listing describe(const lobby *lobby, const venue *place) {
    const match_identity *identity = &place->desk.identity;
    room_listing listing = {
        .id = identity->id,
        .seed = identity->seed,
        .started_unix_ms = identity->started_unix_ms,
        .tick = atomic_load_explicit(&place->gauges.tick, memory_order_relaxed),
        .settings = identity->settings,
        .shard = place->desk.notes.shard,
        .players = place->desk.players,
        .spectators = place->desk.spectators,
        .bots = atomic_load_explicit(&place->gauges.bots, memory_order_relaxed),
        .seats = lobby->config.schema->game.max_players,
        .free_seats = venues_free_seats(lobby, place),
        .reserved_seats = place->desk.awaited,
        .matchmade = place->desk.notes.matchmade,
        .exclusive = place->desk.notes.exclusive,
        .ended = place->desk.ended,
    };
    memcpy(listing.name, identity->name, sizeof listing.name);
    return listing;
}

static bool check_order(const lobby *lobby, const room_order *order, char error[TR_ERROR_SIZE]) {
    const char *name = order->name ?: "";
    char clean[TR_NAME_SIZE];
    text_copy(clean, sizeof clean, text_bytes(name));
    if (strcmp(clean, name) != 0) {
        return fail(error, "a room's name is up to %d bytes of printable UTF-8", TR_NAME_SIZE - 1);
    }
    uint32_t seats = lobby->config.schema->game.max_players;
    if (order->reserved_count > seats) {
        return fail(error, "cannot reserve %u seats: a room has %u", order->reserved_count, seats);
    }
    for (uint32_t i = 0; i < order->reserved_count; i++) {
        for (uint32_t j = 0; j < i; j++) {
            if (order->reserved[i] == order->reserved[j]) {
                return fail(error, "player %llu is listed twice",
                            (unsigned long long)order->reserved[i]);
            }
        }
    }
    return true;
}

static bool check_capacity(lobby *lobby, const room_order *order, char error[TR_ERROR_SIZE]) {
    if (lobby->stats.mode != LOBBY_OPEN) {
        return fail(error, "the server is draining or restarting, and opens no rooms");
    }
    if (lobby->gate_shut) {
        lobby->order_waits_ns = lobby->time.now_ns + SECOND_NS;
        return fail(error, "the server is not allocated yet; try again in a moment");
    }
    if (lobby->occupants + lobby->awaited + order->reserved_count > lobby->config.max_players) {
        return fail(error, "the server has no room for %u more players", order->reserved_count);
    }
    return true;
}

order_result lobby_order_room(lobby *lobby, const room_order *order, room_listing *made,
                              char error[TR_ERROR_SIZE]) {
    if (!check_order(lobby, order, error)) {
        return ORDER_INVALID;
    }
    if (order->name && venues_find(lobby, order->name)) {
        fail(error, "there is already a room named %s", order->name);
        return ORDER_NAME_TAKEN;
    }
    room_order filled = *order;
    filled.wait_s = order->wait_s ?: WAIT_S;
    venue *place = check_capacity(lobby, order, error) ? venues_open(lobby, &filled, error) : NULL;
    if (!place) {
        return ORDER_UNAVAILABLE;
    }
    *made = describe(lobby, place);
    return ORDER_DONE;
}

bool lobby_close_room(lobby *lobby, const char *name, const char *text) {
    venue *place = venues_find(lobby, name);
    if (place) {
        venues_close(lobby, place, TR_KICKED, text ?: "An operator closed the room.");
    }
    return place != NULL;
}

bool lobby_kick(lobby *lobby, uint64_t id, const char *text) {
    person *who = table_get(&lobby->people_by_id, id);
    if (!who || !(who->seated || who->sent || who->waiting)) {
        return false;
    }
    players_dismiss(lobby, who, TR_KICKED, text);
    if (who->waiting) {
        players_turn_away(lobby, who->waiting, goodbye_of(TR_KICKED, text));
    }
    return true;
}

bool lobby_find_room(const lobby *lobby, const char *name, room_listing *found) {
    const venue *place = venues_find(lobby, name);
    if (place) {
        *found = describe(lobby, place);
    }
    return place != NULL;
}

size_t lobby_list_rooms(const lobby *lobby, room_listing *rooms, size_t capacity) {
    size_t count = 0;
    const venue *place;
    TAILQ_FOREACH(place, &lobby->venues, desk.all) {
        if (!place->desk.closing && count++ < capacity) {
            rooms[count - 1] = describe(lobby, place);
        }
    }
    return count;
}

static player_listing describe_player(const session *one) {
    player_listing listing = {
        .id = one->id,
        .player = one->player,
        .team = atomic_load_explicit(&one->gauges.team, memory_order_relaxed),
        .spectator = one->user.spectator,
        .browser = one->ticket.browser,
        .away = atomic_load_explicit(&one->gauges.away, memory_order_relaxed),
        .round_trip_ms = atomic_load_explicit(&one->gauges.round_trip_ms, memory_order_relaxed),
        .loss_down = atomic_load_explicit(&one->gauges.loss_down, memory_order_relaxed),
        .loss_up = atomic_load_explicit(&one->gauges.loss_up, memory_order_relaxed),
    };
    memcpy(listing.name, one->user.name, sizeof listing.name);
    return listing;
}

size_t lobby_list_players(const lobby *lobby, const char *name, player_listing *players,
                          size_t capacity) {
    const venue *place = venues_find(lobby, name);
    size_t count = 0;
    for (const session *one = place ? TAILQ_FIRST(&place->desk.sessions) : NULL; one;
         one = TAILQ_NEXT(one, desk.queue)) {
        if (one->desk.stage == SESSION_SEATED && count++ < capacity) {
            players[count - 1] = describe_player(one);
        }
    }
    return count;
}
