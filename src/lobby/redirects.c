/* What is left of a room that has gone to another host. Each of its clients is told where, for as
 * long as it may be asking; and a token that names the room here is exchanged for one that leads
 * there. The block stays until the clients have heard, so that they also do after a crash. */
#include "lobby/moves.h"

#include <stdlib.h>

enum {
    COPIES = 2,       /* of a signal that no datagram has asked for */
    ANSWER_MS = 50,   /* between those that one has */
    TOKEN_TOLD_S = 1, /* a client that is still asking by then cannot follow, and is told goodbye */
    BOUND_TOKEN_S = 3600, /* the longest that one lasts */
};

static void send_copies(lobby *lobby, admission *one, bytes signal) {
    for (int i = 0; i < (transport_of(&one->record)->has_streams ? 1 : COPIES); i++) {
        admission_signal(lobby, one, signal);
    }
}

static void keep_signal(admission *one, const writer *out, uint64_t until_ns) {
    if ((one->signal = malloc(out->size))) {
        memcpy(one->signal, out->data, out->size);
        one->signal_size = out->size;
        one->signal_until_ns = until_ns;
    }
}

static bytes signal_of(const admission *one) {
    return (bytes){one->signal, one->signal_size};
}

/* ---- Where rooms went ---------------------------------------------------------------------- */

static void forget_departure(lobby *lobby, departure *old) {
    table_remove(&lobby->departures_by_name, old->name_key, old);
    TAILQ_REMOVE(&lobby->departures, old, in_lobby);
    free(old);
}

void redirects_forget(lobby *lobby, const char *name) {
    departure *found = table_get(&lobby->departures_by_name, lobby_name_key(lobby, name));
    if (found) {
        forget_departure(lobby, found);
    }
}

void redirects_expire(lobby *lobby) {
    const hash_table *all = &lobby->departures_by_name;
    for (departure *first; (first = TAILQ_FIRST(&lobby->departures));) {
        if (all->count < all->capacity &&
            lobby->time.now_ns < first->left_ns + BOUND_TOKEN_S * SECOND_NS) {
            break;
        }
        forget_departure(lobby, first);
    }
}

static void note_departure(lobby *lobby, const listed_room *listed) {
    const match_identity *identity = &listed->job.identity;
    redirects_forget(lobby, identity->name);
    redirects_expire(lobby);
    departure *made = malloc(sizeof *made);
    if (made) {
        *made = (departure){.name_key = lobby_name_key(lobby, identity->name),
                            .match = identity->id,
                            .left_ns = lobby->time.now_ns,
                            .left_unix_s = lobby->time.unix_ms / SECOND_MS,
                            .to = listed->policy.mark.to};
        TAILQ_INSERT_TAIL(&lobby->departures, made, in_lobby);
        table_put(&lobby->departures_by_name, made->name_key, made);
    }
}

bool redirects_take_token(lobby *lobby, admission *waiting, goodbye *why) {
    const token_user *user = &waiting->user;
    const lobby_config *config = &lobby->config;
    uint64_t now_ns = lobby->time.now_ns;
    const departure *went =
        user->room[0] && !rooms_find(lobby, user->room)
            ? table_get(&lobby->departures_by_name, lobby_name_key(lobby, user->room))
            : NULL;
    /* One that is not bound to the match, and was made since, is for a later room of that name. */
    if (!went || (user->match ? user->match != went->match
                              : waiting->expires_unix_s > went->left_unix_s + TOKEN_LIFETIME_S)) {
        return false;
    }
    *why = goodbye_of(TR_SHUTDOWN, "That room has moved to another server. Join it again.");
    if (connection_needs(&waiting->record) & destination_offers(&went->to)) {
        uint8_t signal[REDIRECT_SIZE_MAX];
        writer out = {signal, sizeof signal};
        /* The room may have moved on again, and that host must not take this for a later one. */
        uint64_t made_unix_s = user->match ? lobby->time.unix_ms / SECOND_MS : went->left_unix_s;
        token_order order = {.protocol_id = config->protocol_id,
                             .id = waiting->player_id,
                             .now_unix_s = made_unix_s,
                             .timeout_s = (int32_t)waiting->record.timeout_s ?: -1,
                             .user = *user};
        redirect_write_token(&out, &waiting->record, order, config->key, &lobby->random, &went->to);
        keep_signal(waiting, &out, now_ns + TOKEN_TOLD_S * SECOND_NS);
    }
    return true;
}

/* ---- Its clients --------------------------------------------------------------------------- */

void redirects_warn_one(lobby *lobby, admission *seated) {
    const listed_room *listed = seated->room;
    const move_mark *mark = &listed->policy.mark;
    uint8_t signal[REDIRECT_SIZE_MAX];
    writer out = {signal, sizeof signal};
    redirect_write(&out, room_connection(listed->job.room, seated->player), mark->id, false,
                   &mark->to);
    send_copies(lobby, seated, (bytes){signal, out.size});
}

void redirects_warn(lobby *lobby, listed_room *listed) {
    admission *one;
    TAILQ_FOREACH(one, &listed->admissions, in_list) {
        if (room_seat_status(listed->job.room, one->player).connected) {
            redirects_warn_one(lobby, one);
        }
    }
}

/* As a recovery does: the admission takes some of the seat's sequences. A held seat has none. */
static void take_links(listed_room *listed) {
    admission *one;
    TAILQ_FOREACH(one, &listed->admissions, in_list) {
        one->keep_alives = 0;
        if (room_seat_status(listed->job.room, one->player).connected) {
            connection_record *record = room_connection(listed->job.room, one->player);
            one->record.link = record->link;
            one->keep_alives = 1;
            record->link.reserved += SEQUENCES_KEPT;
        }
    }
}

static void redirect(lobby *lobby, listed_room *listed, admission *one) {
    const move_mark *mark = &listed->policy.mark;
    uint8_t signal[REDIRECT_SIZE_MAX];
    writer out = {signal, sizeof signal};
    if (one->keep_alives > 0 && connection_needs(&one->record) & destination_offers(&mark->to)) {
        redirect_write(&out, &one->record, mark->id, true, &mark->to);
        keep_signal(one, &out, UINT64_MAX);
    }
    if (!one->signal) {
        admission_close_stream(lobby, one);
        players_moved(lobby, one, ADMISSION_FREED);
        return;
    }
    /* A browser never says that it has heard, and its stream may have been dead. */
    one->awaited_by = listed->job.identity.id;
    one->awaited_move = mark->id;
    listed->unheard++;
    players_moved(lobby, one, ADMISSION_REDIRECTED);
    send_copies(lobby, one, signal_of(one));
    admission_close_stream(lobby, one);
}

void redirects_start(lobby *lobby, listed_room *listed) {
    assert(listed->policy.mark.role == ROLE_GONE);
    /* Whoever has a seat kept may hold a token that names this host. */
    uint64_t wait_s = listed->awaited > 0 ? TOKEN_LIFETIME_S : TOKEN_TIMEOUT_S;
    listed->unheard = listed->awaited;
    listed->forget_ns = lobby->time.now_ns + wait_s * SECOND_NS;
    if (listed->job.room) {
        take_links(listed);
    }
    note_departure(lobby, listed);
    rooms_gone(lobby, listed);
    while (!TAILQ_EMPTY(&listed->admissions)) {
        redirect(lobby, listed, TAILQ_FIRST(&listed->admissions));
    }
    redirects_review(lobby, listed);
}

void redirects_review(lobby *lobby, listed_room *listed) {
    if (listed->unheard == 0 || lobby->time.now_ns >= listed->forget_ns ||
        lobby->stats.mode == LOBBY_STOPPING) {
        rooms_release(lobby, listed, ROOM_MOVED);
    }
}

/* The room may have come back and gone again since. */
static void note_heard(lobby *lobby, admission *one) {
    listed_room *gone = table_get(&lobby->rooms_by_id, one->awaited_by);
    one->awaited_by = 0;
    if (gone && gone->state == LISTED_GONE && gone->policy.mark.id == one->awaited_move) {
        gone->unheard--;
        redirects_review(lobby, gone);
    }
}

bool redirects_answer(lobby *lobby, admission *one, const datagram *received) {
    const transport *carrier = transport_of(&one->record);
    if (lobby->time.now_ns >= one->signal_until_ns || !carrier->listen) {
        return one->state == ADMISSION_REDIRECTED;
    }
    /* Finding out whether it is authentic costs a key's set-up, so few are looked at. */
    bytes data = received->data;
    packet header;
    route_strip(&data);
    bool farewell =
        one->awaited_by && packet_peek(data, &header) && header.type == PACKET_DISCONNECT;
    if (!farewell && (lobby->time.now_ns < one->remind_ns || one->keep_alives >= KEEP_ALIVES_MAX)) {
        return true;
    }
    one->remind_ns = lobby->time.now_ns + ANSWER_MS * MS_NS;
    peer_result heard =
        carrier->listen(&lobby->transports, &(unseated){.record = &one->record}, received);
    if (heard == PEER_GOODBYE) {
        note_heard(lobby, one);
    } else if (heard == PEER_ALIVE) {
        one->keep_alives += one->keep_alives > 0 ? 1 : 0;
        admission_signal(lobby, one, signal_of(one));
    }
    return true;
}

void redirects_resume(lobby *lobby, admission *one, uint64_t stream) {
    one->stream = stream;
    admission_signal(lobby, one, signal_of(one));
    admission_close_stream(lobby, one);
    note_heard(lobby, one);
}
