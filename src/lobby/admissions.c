/* An admission's life. Its state decides which list it is in and which totals count it, and
 * admission_move keeps those in step. */
#include "lobby/moves.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"

enum { LINGER_S = 3, REMINDERS_PER_SECOND = 20 };
enum { REDIRECTED_S = 30 }; /* for which a browser tries to come back */
/* Nobody reads it meanwhile, so it is closed, and its client comes again. In a move, the client
 * must try the other host before that one times it out. */
enum { STREAM_HOLD_S = 4, MOVING_STREAM_HOLD_S = 2 };
/* The first comes late, since it gives a stock netcode client no true seat number. */
enum { FIRST_KEEP_ALIVE_MS = 1500, KEEP_ALIVE_MS = 500 };

#define TO(state) (1u << ADMISSION_##state)

static const unsigned legal_steps[ADMISSION_STATES] = {
    [ADMISSION_NEW] = TO(WAITING) | TO(REFUSED) | TO(RETURNING) | TO(SEATED) | TO(FREED),
    [ADMISSION_RETURNING] = TO(SEATED) | TO(REFUSED) | TO(REDIRECTED) | TO(FREED),
    [ADMISSION_WAITING] = TO(CLAIMING) | TO(JOINING) | TO(REFUSED),
    [ADMISSION_CLAIMING] = TO(WAITING) | TO(REFUSED),
    [ADMISSION_JOINING] = TO(SEATED) | TO(REFUSED) | TO(WAITING),
    [ADMISSION_SEATED] =
        TO(EVICTING) | TO(REPLACED) | TO(LEFT) | TO(FREED) | TO(WAITING) | TO(REDIRECTED),
    [ADMISSION_EVICTING] = TO(REPLACED) | TO(LEFT) | TO(FREED) | TO(REDIRECTED),
    [ADMISSION_REDIRECTED] = TO(FREED),
    [ADMISSION_REPLACED] = TO(LEFT),
    [ADMISSION_LEFT] = TO(FREED),
    [ADMISSION_REFUSED] = TO(FREED),
};

/* Longer than the store may take, and shorter than a client waits for an answer. */
static const uint64_t WAIT_NS = (STORE_CLAIM_MS + 250) * MS_NS;

admission *admission_create(lobby *lobby, uint64_t player_id, const connection_record *record) {
    hash_table *all = &lobby->admissions_by_connection;
    admission *oldest = TAILQ_FIRST(&lobby->lingering) ?: TAILQ_FIRST(&lobby->redirected);
    if (all->count == all->capacity && oldest) {
        admission_move(lobby, oldest, ADMISSION_FREED);
    }
    if (all->count == all->capacity || table_get(all, record->id)) {
        return NULL;
    }
    admission *made = malloc(sizeof *made);
    if (!made) {
        return NULL;
    }
    *made = (admission){.player_id = player_id, .record = *record, .player = TR_NOBODY};
    made->keep_alive_ns = lobby->time.now_ns + FIRST_KEEP_ALIVE_MS * MS_NS;
    while (made->record.id == 0 || table_get(all, made->record.id)) {
        made->record.id = entropy_u64(&lobby->random) & ROUTE_ID_MAX;
    }
    table_put(all, made->record.id, made);
    if (record->link.path.peer.family) { /* a stream has no address */
        made->address_key = lobby_address_key(lobby, &record->link.path.peer);
        table_put(&lobby->admissions_by_address, made->address_key, made);
    }
    return made;
}

void admission_free(admission *one) {
    if (one->signal) {
        sodium_memzero(one->signal, one->signal_size);
        free(one->signal);
    }
    sodium_memzero(one, sizeof *one);
    free(one);
}

static void destroy(lobby *lobby, admission *one) {
    table_remove(&lobby->admissions_by_connection, one->record.id, one);
    table_remove(&lobby->admissions_by_address, one->address_key, one);
    admission_free(one);
}

bool admission_is_seated(const admission *one) {
    return one->state == ADMISSION_SEATED || one->state == ADMISSION_EVICTING;
}

bool admission_takes_seat(const admission *one) {
    return admission_is_seated(one) || (one->state == ADMISSION_JOINING && !one->takeover);
}

static admission_list *list_for(lobby *lobby, const admission *one, admission_state state) {
    switch (state) {
    case ADMISSION_WAITING:
    case ADMISSION_CLAIMING:
        return &lobby->waiting;
    case ADMISSION_RETURNING:
    case ADMISSION_JOINING:
    case ADMISSION_SEATED:
    case ADMISSION_EVICTING:
    case ADMISSION_REPLACED:
        return &one->room->admissions;
    case ADMISSION_LEFT:
    case ADMISSION_REFUSED:
        return &lobby->lingering;
    case ADMISSION_REDIRECTED:
        return &lobby->redirected;
    default:
        return NULL;
    }
}

/* Adds it to the totals, or with a `change` of -1 takes it out. */
static void count(lobby *lobby, const admission *one, int change) {
    if (one->state >= ADMISSION_WAITING && one->state <= ADMISSION_JOINING) {
        lobby->stats.joining += change;
    }
    if (admission_is_seated(one)) {
        lobby->stats.players += change;
    }
    if (!admission_takes_seat(one)) {
        return;
    }
    lobby->occupants += change;
    if (one->user.spectator) {
        one->room->spectators += change;
    } else {
        one->room->players += change;
    }
    if (one->reserved) {
        one->room->reserved_present += change;
    }
}

static void change_list(lobby *lobby, admission *one, admission_list *from, admission_list *to) {
    if (from) {
        TAILQ_REMOVE(from, one, in_list);
    }
    if (to) {
        TAILQ_INSERT_TAIL(to, one, in_list);
    }
    uint64_t linger_s = to == &lobby->redirected ? REDIRECTED_S : LINGER_S;
    one->deadline_ns =
        lobby->time.now_ns + (to == &lobby->waiting ? WAIT_NS : linger_s * SECOND_NS);
}

void admission_move(lobby *lobby, admission *one, admission_state next) {
    assert(legal_steps[one->state] & 1u << next);
    admission_list *from = list_for(lobby, one, one->state), *to = list_for(lobby, one, next);
    count(lobby, one, -1);
    one->state = next;
    count(lobby, one, 1);
    if (from != to) {
        change_list(lobby, one, from, to);
    }
    if (next == ADMISSION_SEATED) {
        one->seated_ns = lobby->time.now_ns;
        sodium_memzero(&one->record.link, sizeof one->record.link);
    }
    listed_room *listed = one->room;
    if (listed && to == &listed->admissions) {
        rooms_recount(lobby, listed);
    } else if (listed) {
        one->room = NULL;
        rooms_review(lobby, listed);
    }
    if (next == ADMISSION_FREED) {
        destroy(lobby, one);
    }
}

void admission_follow(lobby *lobby, admission *one, listed_room *next, tr_player player) {
    listed_room *previous = one->room;
    assert(admission_is_seated(one) && previous->next == next);
    count(lobby, one, -1);
    change_list(lobby, one, &previous->admissions, &next->admissions);
    one->room = next;
    one->player = player;
    count(lobby, one, 1);
    rooms_recount(lobby, next);
    rooms_review(lobby, previous);
}

/* ---- Words to a client that has no seat ---------------------------------------------------- */

/* A parked room's seats are the lobby's, and have their connections' sequences. */
static unseated unseated_of(lobby *lobby, admission *one) {
    bool in_handshake = one->state == ADMISSION_REFUSED && one->keep_alives == 0;
    bool parked = admission_is_seated(one);
    assert(!parked || one->room->parking == PARKED);
    return (unseated){.record =
                          parked ? room_connection(one->room->job.room, one->player) : &one->record,
                      .stream = one->stream,
                      .why = &one->why,
                      .handshake_sequence = in_handshake ? &lobby->handshake_sequence : NULL};
}

void admission_signal(lobby *lobby, admission *one, bytes signal) {
    unseated client = unseated_of(lobby, one);
    transport_of(&one->record)->tell(&lobby->transports, &client, signal);
}

void admission_close_stream(lobby *lobby, admission *one) {
    if (one->stream) {
        node_stream_close(&lobby->transports.node, one->stream);
        one->stream = 0;
    }
}

void admission_hold_stream(lobby *lobby, admission *one, uint64_t stream) {
    admission_close_stream(lobby, one);
    one->stream = stream;
    bool moving = one->room->parking || listed_is_undecided(one->room);
    one->deadline_ns =
        lobby->time.now_ns + (moving ? MOVING_STREAM_HOLD_S : STREAM_HOLD_S) * SECOND_NS;
}

void admission_resume(lobby *lobby, admission *seated) {
    if (seated->stream) {
        shard_request request = {
            .kind = REQUEST_RESUME, .connection = seated->record.id, .stream = seated->stream};
        lobby_request(lobby, seated->room, &request);
        seated->stream = 0;
    }
}

void admission_keep_alive(lobby *lobby, admission *one) {
    bool seated = admission_is_seated(one);
    if ((seated || one->state == ADMISSION_RETURNING) && lobby->time.now_ns >= one->deadline_ns) {
        admission_close_stream(lobby, one);
    }
    if (seated && !room_seat_status(one->room->job.room, one->player).connected) {
        return;
    }
    if (lobby->time.now_ns >= one->keep_alive_ns && one->keep_alives < KEEP_ALIVES_MAX) {
        one->keep_alive_ns = lobby->time.now_ns + KEEP_ALIVE_MS * MS_NS;
        one->keep_alives++;
        admission_signal(lobby, one, text_bytes(""));
        if (seated && one->room->policy.mark.role == ROLE_SENDER) {
            redirects_warn_one(lobby, one); /* it may have missed the first */
        }
    }
}

/* It lingers only if its client may be there still, and may not have heard. */
static void linger_or_free(lobby *lobby, admission *one) {
    tr_reason reason = one->why.reason;
    if (!transport_of(&one->record)->remind || reason == TR_LEFT || reason == TR_TIMED_OUT) {
        admission_move(lobby, one, ADMISSION_FREED);
    }
}

void admission_refuse(lobby *lobby, admission *one, goodbye why) {
    log_info(lobby_log(lobby), "refused player %" PRIu64 " (%s): %s", one->player_id,
             reason_name(why.reason), why.text);
    lobby->stats.refusals[MIN(why.reason, LOBBY_REASONS - 1)]++;
    one->why = why;
    admission_move(lobby, one, ADMISSION_REFUSED);
    const transport *carrier = transport_of(&one->record);
    if (one->signal) {
        admission_signal(lobby, one, (bytes){one->signal, one->signal_size});
    }
    if (!one->signal || carrier->has_streams) { /* or the goodbye could arrive without it */
        unseated client = unseated_of(lobby, one);
        carrier->refuse(&lobby->transports, &client);
    }
    linger_or_free(lobby, one);
}

void admission_left(lobby *lobby, admission *one, const shard_report *report) {
    lobby->stats.disconnects[MIN(report->why.reason, LOBBY_REASONS - 1)]++;
    one->why = report->why;
    one->record.link = report->link;
    admission_move(lobby, one, ADMISSION_LEFT);
    linger_or_free(lobby, one);
}

void admission_remind(lobby *lobby, admission *one, const datagram *received) {
    if (one->signal && redirects_answer(lobby, one, received)) {
        return;
    }
    unseated client = unseated_of(lobby, one);
    bool due = lobby->time.now_ns >= one->remind_ns;
    if (due) { /* whether or not it is authentic, since finding out costs a key's set-up */
        one->remind_ns = lobby->time.now_ns + SECOND_NS / REMINDERS_PER_SECOND;
    }
    if (!due || !transport_of(&one->record)->remind(&lobby->transports, &client, received)) {
        lobby->stats.node.dropped[DROP_UNKNOWN]++;
    }
}

void admission_evict(lobby *lobby, admission *seated, goodbye why) {
    if (seated->state != ADMISSION_EVICTING) {
        admission_move(lobby, seated, ADMISSION_EVICTING);
        seated->why = why;
        admission_ask_to_evict(lobby, seated);
    }
}

void admission_ask_to_evict(lobby *lobby, const admission *seated) {
    if (!seated->room->parking) {
        shard_request request = {
            .kind = REQUEST_EVICT, .connection = seated->record.id, .why = seated->why};
        lobby_request(lobby, seated->room, &request);
    }
}
