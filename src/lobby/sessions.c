/* The lobby's end of a session: making it, finding it, and seeing it off. */
#include "lobby/state.h"

#include <inttypes.h>
#include <stdlib.h>

/* How long a closed session stays, to tell its client the reason again. */
enum { LINGER_S = 3 };

session *sessions_create(lobby *lobby, uint64_t id, const ticket *terms) {
    hash_table *by_id = &lobby->sessions_by_id;
    if (by_id->count == by_id->capacity && !TAILQ_EMPTY(&lobby->lingering)) {
        sessions_free(lobby, TAILQ_FIRST(&lobby->lingering));
    }
    if (by_id->count == by_id->capacity || table_get(by_id, terms->connection)) {
        return NULL;
    }
    session *made = aligned_alloc(_Alignof(session), sizeof *made);
    if (!made) {
        return NULL;
    }
    *made = (session){.id = id, .ticket = *terms, .browser = terms->browser};
    while (made->ticket.connection == 0 || table_get(by_id, made->ticket.connection)) {
        made->ticket.connection = entropy_u64(&lobby->random) & ROUTE_ID_MAX;
    }
    table_put(by_id, made->ticket.connection, made);
    TAILQ_INSERT_TAIL(&lobby->sessions, made, desk.all);
    peer_init(&made->link, &made->ticket.link, (route){.id = made->ticket.connection},
              lobby->config.protocol_id, !lobby->config.no_aes && !made->browser);
    if (!made->browser) {
        made->desk.address_key = lobby_hash(lobby, &terms->link.path.peer, sizeof(address));
        table_put(&lobby->sessions_by_address, made->desk.address_key, made);
    }
    return made;
}

void sessions_free(lobby *lobby, session *closed) {
    if (closed->desk.lingering) {
        TAILQ_REMOVE(&lobby->lingering, closed, desk.queue);
    }
    table_remove(&lobby->sessions_by_id, closed->ticket.connection, closed);
    table_remove(&lobby->sessions_by_address, closed->desk.address_key, closed);
    TAILQ_REMOVE(&lobby->sessions, closed, desk.all);
    sodium_memzero(closed, sizeof *closed);
    free(closed);
}

void sessions_settle(lobby *lobby, session *closed) {
    if (closed->desk.stage != SESSION_CLOSED || closed->desk.evicting || closed->desk.resuming) {
        return;
    }
    tr_reason reason = closed->farewell.reason;
    if (closed->browser || reason == TR_LEFT || reason == TR_TIMED_OUT) {
        sessions_free(lobby, closed);
        return;
    }
    closed->desk.lingering = true;
    closed->desk.deadline_ns = lobby->time.now_ns + LINGER_S * SECOND_NS;
    TAILQ_INSERT_TAIL(&lobby->lingering, closed, desk.queue);
}

/* A refusal takes handshake sequences, since the store may be refusing a token that was spent
 * before, with the connection's own. */
static void send_refusal(lobby *lobby, session *refused) {
    refused->link.sequence = lobby->handshake_sequence;
    node_farewell(&lobby->node, refused, PACKET_DENIED);
    lobby->handshake_sequence = refused->link.sequence;
}

void sessions_refuse(lobby *lobby, session *refused, goodbye why) {
    log_info(&lobby->node.host.log, "refused player %" PRIu64 " (%s): %s", refused->id,
             reason_name(why.reason), why.text);
    lobby->stats.refusals[MIN(why.reason, LOBBY_REASONS - 1)]++;
    refused->farewell = why;
    refused->desk.stage = SESSION_CLOSED;
    if (refused->browser) {
        node_dismiss_stream(&lobby->node, refused->stream, why.reason, why.text);
    } else {
        send_refusal(lobby, refused);
    }
    sessions_settle(lobby, refused);
}

static bool is_authentic(const session *from, bytes data) {
    route_strip(&data);
    packet header;
    uint8_t plain[PACKET_BODY_MAX];
    bytes body;
    return packet_peek(data, &header) && packet_open(&from->link.up, &header, plain, &body);
}

void sessions_remind(lobby *lobby, session *closed, const datagram *received) {
    /* Only to where the client has proved to be, and no faster than a client would need. */
    if (closed->browser || lobby->time.now_ns < closed->desk.remind_ns ||
        !address_equal(&received->from.peer, &closed->ticket.link.path.peer) ||
        !is_authentic(closed, received->data)) {
        lobby->stats.node.dropped[DROP_UNKNOWN]++;
        return;
    }
    closed->desk.remind_ns = lobby->time.now_ns + SECOND_NS / 20;
    closed->link.path = received->from;
    closed->link.unproven = false;
    if (closed->desk.played) {
        node_farewell(&lobby->node, closed, PACKET_DISCONNECT);
    } else if (received->data.size > PACKET_CHALLENGE_SIZE) {
        send_refusal(lobby, closed);
    }
}

void sessions_evict(lobby *lobby, session *seated, tr_reason reason, const char *text) {
    if (!seated->desk.evicting) {
        seated->desk.evicting = true;
        seated->eviction = goodbye_of(reason, text);
        lobby_post(lobby, seated->desk.shard, &seated->evict, LETTER_EVICT, seated);
    }
}
