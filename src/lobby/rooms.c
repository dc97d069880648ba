/* The lobby's list of rooms: their seats, taken and promised, and when each is to stop. */
#include "lobby/moves.h"

#include <assert.h>
#include <stdlib.h>

#include "base/hash.h"
#include "lobby/spent.h"

enum { NAME_SPENT_S = 3600 }; /* the longest that the server's own tokens last */

listed_room *rooms_find(const lobby *lobby, const char *name) {
    return table_get(&lobby->rooms_by_name, lobby_name_key(lobby, name));
}

static uint32_t left_of(uint32_t whole, uint32_t taken) {
    return whole > taken ? whole - taken : 0;
}

bool rooms_reserves(const listed_room *listed, const admission *joiner) {
    for (uint32_t i = 0; i < listed->policy.reserved_count && !joiner->user.spectator; i++) {
        if (listed->reserved[i] == joiner->player_id) {
            return true;
        }
    }
    return false;
}

static uint32_t count_followers(const listed_room *listed) {
    return listed->previous ? listed->previous->players : 0;
}

uint32_t rooms_free_seats(const lobby *lobby, const listed_room *listed) {
    if (listed->policy.exclusive || !listed_is_open(listed)) {
        return 0;
    }
    return left_of(lobby->config.schema->game.max_players,
                   listed->players + listed->awaited + count_followers(listed));
}

static bool is_changing_host(const listed_room *listed) {
    return listed->parking && listed->move.step != STEP_CHANGING_SHARD;
}

bool rooms_is_vacant(const lobby *lobby, const listed_room *listed) {
    return listed->policy.matchmade && !listed->closed && !listed->cancelled.reason &&
           !is_changing_host(listed) && rooms_free_seats(lobby, listed) > 0;
}

bool rooms_takes_parties(const listed_room *listed) {
    const room_policy *policy = &listed->policy;
    return (policy->matchmade || policy->custom) && !policy->exclusive && !listed->closed &&
           listed_is_open(listed) && !listed->cancelled.reason && !is_changing_host(listed);
}

static bool is_waiting(const lobby *lobby, const listed_room *listed) {
    return listed_is_open(listed) && lobby->time.unix_ms < listed->policy.waits_until_unix_ms;
}

/* ---- Totals -------------------------------------------------------------------------------- */

/* Adds its last count to the totals, or with a `change` of -1 takes that out. */
static void count(lobby *lobby, const listed_room *listed, int change) {
    lobby->awaited += change * listed->awaited;
    if (listed->weight > 0) {
        listed_shard *runner = &lobby->shards[listed->policy.shard];
        runner->rooms += change;
        runner->weight += change * listed->weight;
        runner->awaited += change * listed->awaited;
    }
}

static void list_vacancy(listed_room *listed, room_list *into) {
    if (listed->vacant_in == into) {
        return;
    }
    if (listed->vacant_in) {
        TAILQ_REMOVE(listed->vacant_in, listed, in_vacancies);
    }
    if (into) {
        TAILQ_INSERT_TAIL(into, listed, in_vacancies);
    }
    listed->vacant_in = into;
}

void rooms_recount(lobby *lobby, listed_room *listed) {
    uint32_t present =
        listed->reserved_present + (listed->previous ? listed->previous->reserved_present : 0);
    uint32_t absent = left_of(listed->policy.reserved_count, present);
    count(lobby, listed, -1);
    holds_forget_lapsed(lobby, listed);
    listed->awaited = is_waiting(lobby, listed) ? absent : 0;
    listed->awaited += listed_is_open(listed) ? holds_count_promises(lobby, listed) : 0;
    listed->weight = listed->state == LISTED_OPEN ? 1 + listed->players + listed->spectators : 0;
    count(lobby, listed, 1);

    room_list *kind = listed->refused_ns ? &lobby->doubtful : &lobby->vacancies;
    list_vacancy(listed, rooms_is_vacant(lobby, listed) ? kind : NULL);
    if (listed->next && !listed_is_open(listed) && listed_is_open(listed->next)) {
        rooms_recount(lobby, listed->next); /* which keeps seats for those who are here */
    }
}

void rooms_doubt(lobby *lobby, listed_room *listed, bool doubted) {
    if (doubted) {
        list_vacancy(listed, NULL); /* so that it goes to the end */
    }
    listed->refused_ns = doubted ? lobby->time.now_ns : 0;
    rooms_recount(lobby, listed);
}

uint32_t rooms_opened_by(const lobby *lobby, uint64_t network) {
    return (uint32_t)(uintptr_t)table_get(&lobby->rooms_by_opener, network);
}

static void count_opener(lobby *lobby, uint64_t network, int change) {
    uintptr_t before = rooms_opened_by(lobby, network), after = before + change;
    if (network && after > 0) {
        table_put(&lobby->rooms_by_opener, network, (void *)after);
    } else if (network) {
        table_remove(&lobby->rooms_by_opener, network, (void *)before);
    }
}

/* ---- Names that are spent, like tokens and beside them -------------------------------------- */

static uint64_t name_fingerprint(const char *name) {
    return hash_bytes(name, strlen(name), 0);
}

bool rooms_name_is_spent(const lobby *lobby, const char *name) {
    return spent_until(lobby->config.spent, name_fingerprint(name)) > lobby->time.unix_ms / 1000;
}

static bool is_ordered(const listed_room *listed) {
    return listed->policy.waits_until_unix_ms != 0;
}

/* A room that was open to all, and merely emptied, may be opened again by naming it. */
bool rooms_runs_once(const listed_room *listed) {
    return is_ordered(listed) && (listed->state == LISTED_ENDED || listed->policy.exclusive ||
                                  listed->policy.reserved_count > 0);
}

static void spend_name(lobby *lobby, const listed_room *listed) {
    if (rooms_runs_once(listed)) {
        spent_add(lobby->config.spent, name_fingerprint(listed->job.identity.name),
                  lobby->time.unix_ms / 1000 + NAME_SPENT_S);
    }
}

bool lobby_holds_order(const lobby *lobby, const char *name, uint64_t *match) {
    const listed_room *listed = rooms_find(lobby, name);
    if (listed && listed_is_undecided(listed)) {
        return false;
    }
    if (listed && is_ordered(listed)) {
        *match = listed->job.identity.id;
    }
    return listed ? is_ordered(listed) : rooms_name_is_spent(lobby, name);
}

/* ---- A room's states ----------------------------------------------------------------------- */

bool rooms_may_add(const lobby *lobby) {
    return lobby->rooms_by_name.count < lobby->config.max_players &&
           lobby->rooms_by_id.count < lobby->rooms_by_id.capacity;
}

void rooms_add(lobby *lobby, listed_room *listed) {
    assert(listed->state == LISTED_BUILDING);
    TAILQ_INIT(&listed->admissions);
    TAILQ_INSERT_TAIL(&lobby->rooms, listed, in_lobby);
    table_put(&lobby->rooms_by_id, listed->job.identity.id, listed);
    table_put(&lobby->rooms_by_name, lobby_name_key(lobby, listed->job.identity.name), listed);
    count_opener(lobby, listed->policy.opener, 1);
    lobby->stats.rooms++;
    lobby->stats.building++;
    rooms_recount(lobby, listed);
}

/* A room's state only moves on, and once it is stopping no further. False if it has not moved. */
static bool move_on(lobby *lobby, listed_room *listed, listed_state next) {
    if (listed->state >= MIN(next, LISTED_CLOSING)) {
        return false;
    }
    if (!listed_is_running(listed)) {
        lobby->stats.building--;
    }
    listed->state = next;
    if (!listed_is_open(listed)) {
        table_remove(&lobby->rooms_by_name, lobby_name_key(lobby, listed->job.identity.name),
                     listed);
    }
    rooms_recount(lobby, listed);
    return true;
}

void rooms_start(lobby *lobby, listed_room *listed, uint32_t shard, bool ended) {
    assert(!listed_is_running(listed) && shard < lobby->config.shards);
    listed->policy.shard = shard;
    listed->started_ns = lobby->time.now_ns;
    move_on(lobby, listed, ended ? LISTED_ENDED : LISTED_OPEN);
    if (!ended) { /* the image of an ended match may have had the same name */
        table_put(&lobby->rooms_by_name, lobby_name_key(lobby, listed->job.identity.name), listed);
    }
    spend_name(lobby, listed); /* already, in case the room is lost with the machine */
}

void rooms_reassign(lobby *lobby, listed_room *listed, uint32_t shard) {
    count(lobby, listed, -1);
    listed->policy.shard = shard;
    count(lobby, listed, 1);
    rooms_recount(lobby, listed);
}

void rooms_start_closing(lobby *lobby, listed_room *listed) {
    assert(!listed_is_running(listed));
    move_on(lobby, listed, LISTED_CLOSING);
}

void rooms_remove(lobby *lobby, listed_room *listed) {
    assert(listed->state >= LISTED_CLOSING && TAILQ_EMPTY(&listed->admissions));
    incoming_undecided(listed);
    moves_tell(lobby, listed, listed_is_undecided(listed) ? MOVE_UNDECIDED : MOVE_STAYED,
               "it has closed, or the server is restarting");
    TAILQ_REMOVE(&lobby->rooms, listed, in_lobby);
    table_remove(&lobby->rooms_by_id, listed->job.identity.id, listed);
    count_opener(lobby, listed->policy.opener, -1);
    lobby->stats.rooms--;
    series_unlink(lobby, listed);
    free(listed->holds);
    free(listed);
}

void rooms_ended(lobby *lobby, listed_room *listed) {
    move_on(lobby, listed, LISTED_ENDED);
    spend_name(lobby, listed);
    rooms_review(lobby, listed);
}

void rooms_close(lobby *lobby, listed_room *listed, goodbye why) {
    if (!listed_is_running(listed) || listed->parking) {
        listed->cancelled = why;
        rooms_recount(lobby, listed);
        lobby_proceed_in(lobby, 0);
    } else if (move_on(lobby, listed, LISTED_CLOSING)) {
        spend_name(lobby, listed);
        shard_request request = {
            .kind = REQUEST_CLOSE, .room = listed->job.identity.id, .why = why};
        lobby_request(lobby, listed, &request);
    }
}

void rooms_detach(lobby *lobby, listed_room *listed) {
    if (!listed_is_running(listed) && listed->job.from_image) {
        return; /* once it has been attached */
    }
    if (!listed_is_running(listed)) {
        rooms_close(lobby, listed, goodbye_of(TR_REFUSED, "The server is restarting. Try again."));
    } else if (listed->state == LISTED_GONE) {
        rooms_release(lobby, listed, ROOM_DETACHED);
    } else if (listed->parking == PARKED) {
        move_on(lobby, listed, LISTED_DETACHING);
        rooms_stopped(lobby, listed);
    } else if (!listed->parking && move_on(lobby, listed, LISTED_DETACHING)) {
        shard_request request = {.kind = REQUEST_DETACH, .room = listed->job.identity.id};
        lobby_request(lobby, listed, &request);
    }
}

bool rooms_is_draining(const lobby *lobby, const listed_room *listed) {
    return lobby->stats.mode == LOBBY_DRAINING &&
           (!lobby->stats.moving_out || drain_is_stuck(lobby, listed));
}

void rooms_tell_of_drain(lobby *lobby, const listed_room *listed) {
    if (rooms_is_draining(lobby, listed) && listed->state == LISTED_OPEN && !listed->parking) {
        lobby_request(lobby, listed,
                      &(shard_request){.kind = REQUEST_DRAIN, .room = listed->job.identity.id});
    }
}

void rooms_review(lobby *lobby, listed_room *listed) {
    rooms_recount(lobby, listed);
    if (listed_is_running(listed) && !listed->parking && TAILQ_EMPTY(&listed->admissions) &&
        !is_waiting(lobby, listed) && listed->awaited == 0 &&
        !(listed->previous && listed_is_open(listed))) {
        rooms_close(lobby, listed, goodbye_of(TR_MATCH_OVER, NULL));
    }
}

/* Leaves its block as an image. */
static void free_room(const lobby *lobby, listed_room *listed, room_fate fate) {
    const lobby_hooks *hooks = &lobby->config.hooks;
    room *stopped = hosted_room_unwrap(listed->hosted);
    listed->hosted = NULL;
    listed->job.room = NULL;
    if (hooks->room_stopped) {
        hooks->room_stopped(hooks->node.context, &listed->job.block, stopped, fate);
    }
    room_detach(stopped); /* for a closed room too: its recording ends with that keyframe */
}

void rooms_release(lobby *lobby, listed_room *listed, room_fate fate) {
    const lobby_hooks *hooks = &lobby->config.hooks;
    hooks->room_release(hooks->node.context, &listed->job.block, fate);
    rooms_remove(lobby, listed);
}

void rooms_stopped(lobby *lobby, listed_room *listed) {
    assert(listed->state == LISTED_CLOSING || listed->state == LISTED_DETACHING);
    room_fate fate = listed->state == LISTED_CLOSING ? ROOM_CLOSED : ROOM_DETACHED;
    if (fate == ROOM_CLOSED) {
        assert(TAILQ_EMPTY(&listed->admissions));
        log_info(lobby_log(lobby), "room %s closed", listed->job.identity.name);
    }
    while (!TAILQ_EMPTY(&listed->admissions)) {
        admission_close_stream(lobby, TAILQ_FIRST(&listed->admissions));
        players_detached(lobby, TAILQ_FIRST(&listed->admissions));
    }
    free_room(lobby, listed, fate);
    rooms_release(lobby, listed, fate);
}

void rooms_gone(lobby *lobby, listed_room *listed) {
    listed->parking = UNPARKED;
    move_on(lobby, listed, LISTED_GONE);
    if (listed->hosted) {
        free_room(lobby, listed, ROOM_MOVED);
    }
}

static uint8_t flags_of(const listed_room *listed) {
    const room_policy *policy = &listed->policy;
    bool shown = !policy->exclusive && !policy->custom && listed->job.identity.name[0] != '.' &&
                 (listed_is_running(listed) || listed->previous);
    return (shown ? STORE_ROOM_LISTED : 0) | (listed->closed ? STORE_ROOM_CLOSED : 0) |
           (rooms_takes_parties(listed) ? STORE_ROOM_TAKES_PARTIES : 0);
}

size_t lobby_publish_rooms(const lobby *lobby, store_room *rooms) {
    size_t count = 0;
    const listed_room *each;
    TAILQ_FOREACH(each, &lobby->rooms, in_lobby) {
        if (!listed_is_open(each) || listed_is_undecided(each)) {
            continue;
        }
        const match_identity *identity = &each->job.identity;
        store_room *entry = &rooms[count++];
        *entry = (store_room){.players = each->players + count_followers(each),
                              .free_seats = rooms_free_seats(lobby, each),
                              .match = is_ordered(each) ? identity->id : 0,
                              .once = rooms_runs_once(each),
                              .flags = flags_of(each),
                              .id = identity->id,
                              .follows = each->policy.follows};
        memcpy(entry->name, identity->name, sizeof entry->name);
        memcpy(entry->settings, identity->settings, sizeof entry->settings);
        memcpy(entry->state, each->listed, sizeof entry->state);
    }
    return count;
}

void rooms_publish(lobby *lobby) {
    lobby_mode mode = lobby->stats.mode;
    bool full = lobby->stats.overloaded == lobby->config.shards ||
                lobby->time.now_ns < lobby->no_space_until_ns;
    uint32_t taken = lobby->occupants + lobby->awaited;
    store_listing listing = {
        .rooms = lobby->listing,
        .room_count = (uint32_t)lobby_publish_rooms(lobby, lobby->listing),
        .free_seats = full ? 0 : left_of(lobby->config.max_players, taken),
        .draining = mode == LOBBY_DRAINING || mode == LOBBY_STOPPING,
        .moving_out = mode == LOBBY_DRAINING && lobby->stats.moving_out,
    };
    lobby->config.store.publish(lobby->config.store.context, &listing);
}
