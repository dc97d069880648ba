/* The matchmaker: which room a player goes to, and when rooms open and close. */
#include "lobby/state.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

static uint64_t name_key(const lobby *lobby, const char *name) {
    return lobby_hash(lobby, name, strlen(name));
}

venue *venues_find(const lobby *lobby, const char *name) {
    return table_get(&lobby->venues_by_name, name_key(lobby, name));
}

static uint32_t less(uint32_t from, uint32_t taken) {
    return from > taken ? from - taken : 0;
}

static bool is_reserved(const venue *place, const session *joiner) {
    for (uint32_t i = 0; i < place->desk.notes.reserved_count && !joiner->user.spectator; i++) {
        if (place->desk.reserved[i] == joiner->id) {
            return true;
        }
    }
    return false;
}

uint32_t venues_free_seats(const lobby *lobby, const venue *place) {
    if (place->desk.notes.exclusive || place->desk.ended || place->desk.closing) {
        return 0;
    }
    return less(lobby->config.schema->game.max_players, place->desk.players + place->desk.awaited);
}

/* ---- Choosing ------------------------------------------------------------------------------ */

static bool refuse(goodbye *refusal, tr_reason reason, const char *text) {
    *refusal = goodbye_of(reason, text);
    return false;
}

static venue *fullest_vacancy(const lobby *lobby) {
    venue *best = NULL, *place;
    /* Looking at the first few keeps a join cheap however many rooms have a seat free. */
    int looks = 32;
    for (place = TAILQ_FIRST(&lobby->vacancies); place && looks-- > 0;
         place = TAILQ_NEXT(place, desk.vacancy)) {
        best = !best || place->desk.players > best->desk.players ? place : best;
    }
    return best;
}

static bool has_gallery_seat(const lobby *lobby, const venue *place) {
    return place->desk.spectators < lobby->config.schema->game.max_spectators;
}

static venue *first_to_watch(const lobby *lobby) {
    venue *place;
    TAILQ_FOREACH(place, &lobby->venues, desk.all) {
        if (place->desk.notes.matchmade && !place->desk.ended && !place->desk.closing &&
            has_gallery_seat(lobby, place)) {
            break;
        }
    }
    return place;
}

static bool check_named(const lobby *lobby, const venue *place, const session *joiner,
                        goodbye *refusal) {
    if (joiner->user.spectator) {
        return has_gallery_seat(lobby, place) ||
               refuse(refusal, TR_FULL, "That room has no place for another spectator.");
    }
    bool reserved = is_reserved(place, joiner);
    if (place->desk.notes.exclusive && !reserved) {
        return refuse(refusal, TR_REFUSED, "That room is reserved for other players.");
    }
    bool fits = reserved ? place->desk.players < lobby->config.schema->game.max_players
                         : venues_free_seats(lobby, place) > 0;
    return fits || refuse(refusal, TR_FULL, "That room is full.");
}

bool venues_choose(const lobby *lobby, const session *joiner, const session *leaving,
                   venue **chosen, goodbye *refusal) {
    const token_user *user = &joiner->user;
    venue *named = user->room[0] ? venues_find(lobby, user->room) : NULL;
    bool expected = named && is_reserved(named, joiner);
    lobby_mode mode = lobby->stats.mode;
    if (mode == LOBBY_STOPPING || (mode == LOBBY_DRAINING && !expected)) {
        return refuse(refusal, TR_SHUTDOWN, "The server is closing and takes no new players.");
    }
    if (!(expected && named->desk.awaited) &&
        lobby->occupants + lobby->awaited - (leaving != NULL) >= lobby->config.max_players) {
        return refuse(refusal, TR_FULL, "The server is full.");
    }
    *chosen = user->room[0]     ? named
              : user->spectator ? first_to_watch(lobby)
                                : fullest_vacancy(lobby);
    return !named || check_named(lobby, named, joiner, refusal);
}

uint32_t venues_lightest_shard(const lobby *lobby) {
    uint32_t best = 0;
    for (uint32_t i = 1; i < lobby->config.shards; i++) {
        best = lobby->shards[i].weight < lobby->shards[best].weight ? i : best;
    }
    return best;
}

/* ---- Opening and closing ------------------------------------------------------------------- */

venue *venues_open(lobby *lobby, const room_order *order, char error[TR_ERROR_SIZE]) {
    if (lobby->venues_by_name.count >= lobby->config.max_players) {
        fail(error, "the server has as many rooms as it may have players; see --max-players");
        return NULL;
    }
    const schema *tables = lobby->config.schema;
    match_identity identity = {.id = entropy_u64(&lobby->random),
                               .seed = order->seed ?: entropy_u64(&lobby->random),
                               .started_unix_ms = lobby->time.unix_ms};
    memcpy(identity.settings, order->settings ?: lobby->settings, tables->settings.size);
    text_copy(identity.name, sizeof identity.name, text_bytes(order->name ?: ""));
    while (!identity.name[0] || venues_find(lobby, identity.name)) {
        /* Random, so that hosts that share a directory do not pick the same. */
        snprintf(identity.name, sizeof identity.name, "room-%010" PRIx64,
                 entropy_u64(&lobby->random) >> 24);
    }
    venue *place = build_venue(lobby, &identity, order, error);
    if (place) {
        venues_launch(lobby, place);
    }
    return place;
}

static void recount(lobby *lobby, venue *place) {
    bool live = !place->desk.ended && !place->desk.closing;
    bool waits = live && lobby->time.unix_ms < place->desk.notes.waits_until_unix_ms;
    uint32_t awaited =
        waits ? less(place->desk.notes.reserved_count, place->desk.reserved_present) : 0;
    uint32_t weight = live ? 1 + place->desk.players + place->desk.spectators + awaited : 0;
    lobby->awaited += awaited - place->desk.awaited;
    lobby->shards[place->desk.notes.shard].weight += weight - place->desk.weight;
    place->desk.awaited = awaited;
    place->desk.weight = weight;

    bool vacant = place->desk.notes.matchmade && venues_free_seats(lobby, place) > 0;
    if (vacant && !place->desk.vacant) {
        TAILQ_INSERT_TAIL(&lobby->vacancies, place, desk.vacancy);
    } else if (!vacant && place->desk.vacant) {
        TAILQ_REMOVE(&lobby->vacancies, place, desk.vacancy);
    }
    place->desk.vacant = vacant;
    if (!live) {
        table_remove(&lobby->venues_by_name, name_key(lobby, place->desk.identity.name), place);
    }
}

void venues_launch(lobby *lobby, venue *place) {
    const lobby_host *host = &lobby->config.host;
    TAILQ_INSERT_TAIL(&lobby->venues, place, desk.all);
    lobby->stats.rooms++;
    if (!place->desk.ended) {
        table_put(&lobby->venues_by_name, name_key(lobby, place->desk.identity.name), place);
    }
    recount(lobby, place);
    if (host->room_opened) {
        host->room_opened(host->node.context, &place->block, place->room);
    }
    log_info(&host->node.log, "room %s runs on worker %" PRIu32, place->desk.identity.name,
             place->desk.notes.shard);
    lobby_post(lobby, place->desk.notes.shard, &place->open, LETTER_OPEN, place);
}

void venues_close(lobby *lobby, venue *place, tr_reason reason, const char *text) {
    if (!place->desk.closing) {
        place->desk.closing = true;
        place->closure = goodbye_of(reason, text);
        recount(lobby, place);
        lobby_post(lobby, place->desk.notes.shard, &place->close, LETTER_CLOSE, place);
    }
}

void venues_review(lobby *lobby, venue *place) {
    recount(lobby, place);
    bool waits = !place->desk.ended && lobby->time.unix_ms < place->desk.notes.waits_until_unix_ms;
    if (TAILQ_EMPTY(&place->desk.sessions) && !waits) {
        venues_close(lobby, place, TR_MATCH_OVER, NULL);
    }
}

void venues_destroy(lobby *lobby, venue *place) {
    const lobby_host *host = &lobby->config.host;
    log_info(&host->node.log, "room %s closed", place->desk.identity.name);
    TAILQ_REMOVE(&lobby->venues, place, desk.all);
    lobby->stats.rooms--;
    host->room_release(host->node.context, &place->block, place->room);
    room_destroy(place->room);
    free(place);
}

/* ---- Members ------------------------------------------------------------------------------- */

/* A seat counts once, even while two sessions overlap in a takeover. */
static void count_member(lobby *lobby, session *one, bool counted) {
    venue *place = one->venue;
    int change = counted - one->desk.counted;
    one->desk.counted = counted;
    *(one->user.spectator ? &place->desk.spectators : &place->desk.players) += change;
    place->desk.reserved_present += one->desk.reserved ? change : 0;
    lobby->occupants += change;
}

void venues_enter(lobby *lobby, venue *place, session *joiner) {
    joiner->venue = place;
    joiner->desk.shard = place->desk.notes.shard;
    joiner->desk.reserved = is_reserved(place, joiner);
    TAILQ_INSERT_TAIL(&place->desk.sessions, joiner, desk.queue);
    count_member(lobby, joiner, !joiner->takeover);
    recount(lobby, place);
}

void venues_pass_seat(lobby *lobby, session *from, session *to) {
    count_member(lobby, from, false);
    count_member(lobby, to, true);
}

void venues_leave(lobby *lobby, session *leaver) {
    TAILQ_REMOVE(&leaver->venue->desk.sessions, leaver, desk.queue);
    count_member(lobby, leaver, false);
    venues_review(lobby, leaver->venue);
}

void venues_publish(lobby *lobby) {
    lobby_mode mode = lobby->stats.mode;
    store_listing listing = {
        .rooms = lobby->listing,
        .free_seats = less(lobby->config.max_players, lobby->occupants + lobby->awaited),
        .draining = mode == LOBBY_DRAINING || mode == LOBBY_STOPPING,
    };
    const venue *place;
    TAILQ_FOREACH(place, &lobby->venues, desk.all) {
        if (!place->desk.ended && !place->desk.closing) {
            store_room *entry = &lobby->listing[listing.room_count++];
            *entry = (store_room){.players = place->desk.players,
                                  .free_seats = venues_free_seats(lobby, place)};
            memcpy(entry->name, place->desk.identity.name, sizeof entry->name);
        }
    }
    lobby->config.store.publish(lobby->config.store.context, &listing);
}
