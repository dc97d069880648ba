/* The lobby's life and its inputs: time, datagrams and messages. */
#include "lobby/state.h"

#include <stdlib.h>

#include "base/text.h"
#include "lobby/spent.h"

enum { HANDSHAKES_MIN = 4096, LINGERING_MIN = 4096, PLAYERS_LIMIT = 1 << 20, SWEEP_HZ = 5 };

uint64_t lobby_hash(const lobby *lobby, const void *data, size_t size) {
    uint64_t hash;
    crypto_shorthash((uint8_t *)&hash, data, size, lobby->hash_key);
    return hash | 1;
}

static bool allocate_tables(lobby *made) {
    size_t players = made->config.max_players;
    size_t seats = players + RECOVERY_SLACK, sessions = 3 * players + LINGERING_MIN;
    size_t handshakes = MAX(players, HANDSHAKES_MIN);
    uint64_t salt = entropy_u64(&made->random);
    made->handshake_capacity = (uint32_t)handshakes;
    made->handshakes = calloc(handshakes, sizeof *made->handshakes);
    made->listing = calloc(seats, sizeof *made->listing);
    return made->handshakes && made->listing &&
           table_init(&made->handshakes_by_token, handshakes, salt) &&
           table_init(&made->handshakes_by_address, handshakes * HANDSHAKE_PATHS, salt) &&
           table_init(&made->sessions_by_id, sessions, salt) &&
           table_init(&made->sessions_by_address, sessions, salt) &&
           table_init(&made->people_by_id, players + seats, salt) &&
           table_init(&made->venues_by_name, seats, salt);
}

static bool check_config(const lobby_config *config, char error[TR_ERROR_SIZE]) {
    if (sodium_init() < 0) {
        return fail(error, "cannot start libsodium: it has no source of entropy");
    }
    if (config->shards < 1 || config->shards > SHARDS_MAX || config->max_players > PLAYERS_LIMIT) {
        return fail(error, "a server has 1 to %d workers and at most %d players", SHARDS_MAX,
                    PLAYERS_LIMIT);
    }
    return spent_adopt(config->spent) ||
           fail(error, "the list of spent tokens is from a newer tickring: upgrade this one");
}

lobby *lobby_create(const lobby_config *config, lobby_time time, char error[TR_ERROR_SIZE]) {
    if (!check_config(config, error)) {
        return NULL;
    }
    lobby *made = calloc(1, sizeof *made + config->shards * sizeof(shard_desk));
    if (!made) {
        fail(error, "cannot make the lobby: out of memory");
        return NULL;
    }
    made->config = *config;
    made->config.max_players = lobby_players_limit(config->max_players, config->shards);
    made->stats.max_players = made->config.max_players;
    made->node = (node){config->host.node, &made->stats.node};
    made->time = time;
    made->sweep_ns = time.now_ns;
    made->gate_shut = config->gate_shut;
    made->random = entropy_fork(config->random);
    made->handshake_sequence = SEQUENCE_HANDSHAKE | entropy_u64(&made->random) >> 2;
    entropy_fill(&made->random, made->hash_key, sizeof made->hash_key);
    const record *settings = &config->schema->settings;
    if (settings->size) {
        memcpy(made->settings, config->settings ?: settings->initial, settings->size);
    }
    TAILQ_INIT(&made->sessions);
    TAILQ_INIT(&made->waiting);
    TAILQ_INIT(&made->lingering);
    TAILQ_INIT(&made->people);
    TAILQ_INIT(&made->venues);
    TAILQ_INIT(&made->vacancies);
    for (uint32_t i = 0; i < config->shards; i++) {
        STAILQ_INIT(&made->shards[i].backlog);
    }
    if (!allocate_tables(made)) {
        fail(error, "cannot make a lobby for %u players: out of memory", made->config.max_players);
        lobby_destroy(made);
        return NULL;
    }
    return made;
}

void lobby_destroy(lobby *lobby) {
    if (!lobby) {
        return;
    }
    for (session *one = TAILQ_FIRST(&lobby->sessions), *next; one; one = next) {
        next = TAILQ_NEXT(one, desk.all);
        free(one);
    }
    for (person *who = TAILQ_FIRST(&lobby->people), *next; who; who = next) {
        next = TAILQ_NEXT(who, all);
        free(who);
    }
    for (venue *place = TAILQ_FIRST(&lobby->venues), *next; place; place = next) {
        next = TAILQ_NEXT(place, desk.all);
        room_destroy(place->room);
        free(place);
    }
    table_free(&lobby->handshakes_by_token);
    table_free(&lobby->handshakes_by_address);
    table_free(&lobby->sessions_by_id);
    table_free(&lobby->sessions_by_address);
    table_free(&lobby->people_by_id);
    table_free(&lobby->venues_by_name);
    free(lobby->handshakes);
    free(lobby->listing);
    free(lobby);
}

/* The first of a list in order of deadline, if that has passed. */
static session *overdue(const lobby *lobby, const session_list *list) {
    session *first = TAILQ_FIRST(list);
    return first && first->desk.deadline_ns <= lobby->time.now_ns ? first : NULL;
}

static void sweep(lobby *lobby) {
    for (session *late; !lobby->config.no_timeouts && (late = overdue(lobby, &lobby->waiting));) {
        players_turn_away(
            lobby, late,
            goodbye_of(TR_REFUSED, "The server took too long to seat you. Try again."));
    }
    for (session *done; (done = overdue(lobby, &lobby->lingering));) {
        sessions_free(lobby, done);
    }
    venue *place;
    TAILQ_FOREACH(place, &lobby->venues, desk.all) {
        venues_review(lobby, place);
    }
    if (lobby->config.store.publish) {
        venues_publish(lobby);
    }
}

void lobby_update(lobby *lobby, lobby_time time) {
    lobby->time = time;
    for (uint32_t i = 0; i < lobby->config.shards; i++) {
        backlog_flush(&lobby->node, &lobby->shards[i].backlog, i);
    }
    const store_port *port = &lobby->config.store;
    for (store_answer answer; port->receive(port->context, &answer);) {
        players_answered(lobby, &answer);
    }
    if (time.now_ns >= lobby->sweep_ns) {
        lobby->sweep_ns = time.now_ns + SECOND_NS / SWEEP_HZ;
        sweep(lobby);
    }
}

uint64_t lobby_due_ns(const lobby *lobby) {
    for (uint32_t i = 0; i < lobby->config.shards; i++) {
        if (!STAILQ_EMPTY(&lobby->shards[i].backlog)) {
            return MIN(lobby->sweep_ns, lobby->time.now_ns + SECOND_NS / 1000);
        }
    }
    return lobby->sweep_ns;
}

static void pass_to_session(lobby *lobby, const datagram *received, route taken, bool response) {
    session *found = taken.id ? table_get(&lobby->sessions_by_id, taken.id)
                              : table_get(&lobby->sessions_by_address,
                                          lobby_hash(lobby, &received->from.peer, sizeof(address)));
    if (!found) {
        lobby->stats.node.dropped[DROP_UNKNOWN]++;
    } else if (found->desk.stage == SESSION_CLOSED) {
        sessions_remind(lobby, found, received);
    } else if (found->desk.stage != SESSION_WAITING && !response) {
        datagram sealed = *received;
        sealed.connection = found->ticket.connection;
        node_forward(&lobby->node, found->desk.shard, &sealed);
    }
}

void lobby_receive(lobby *lobby, const datagram *received) {
    bytes data = received->data;
    if (data.size > 0 && data.data[0] == PACKET_REQUEST) {
        door_request(lobby, received);
        return;
    }
    route taken = route_strip(&data);
    packet header;
    if (!packet_peek(data, &header) || header.type < PACKET_RESPONSE) {
        lobby->stats.node.dropped[DROP_MALFORMED]++;
        return;
    }
    bool response = header.type == PACKET_RESPONSE;
    if (!response || !door_response(lobby, received, &header)) {
        pass_to_session(lobby, received, taken, response);
    }
}

void lobby_deliver(lobby *lobby, message received) {
    session *one = received.subject;
    venue *place = received.subject;
    switch (received.kind) {
    case LETTER_JOIN:
        players_joined(lobby, one);
        break;
    case LETTER_GONE:
        players_gone(lobby, one);
        break;
    case LETTER_EVICT:
        one->desk.evicting = false;
        sessions_settle(lobby, one);
        break;
    case LETTER_RESUME:
        one->desk.resuming = false;
        sessions_settle(lobby, one);
        break;
    case LETTER_ENDED:
        place->desk.ended = true;
        venues_review(lobby, place);
        break;
    case LETTER_CLOSE:
        venues_destroy(lobby, place);
        break;
    default:
        break;
    }
}

void lobby_set_mode(lobby *lobby, lobby_mode mode) {
    if (lobby->stats.mode == LOBBY_STOPPING) {
        return;
    }
    lobby->stats.mode = mode;
    if (mode == LOBBY_STOPPING) {
        while (!TAILQ_EMPTY(&lobby->waiting)) {
            players_turn_away(lobby, TAILQ_FIRST(&lobby->waiting), goodbye_of(TR_SHUTDOWN, NULL));
        }
        venue *place;
        TAILQ_FOREACH(place, &lobby->venues, desk.all) {
            venues_close(lobby, place, TR_SHUTDOWN, NULL);
        }
    }
    sweep(lobby);
}

bool lobby_set_gate(lobby *lobby, bool open) {
    if (!open && !lobby->gate_shut && (lobby->stats.rooms || lobby->stats.joining)) {
        return false;
    }
    lobby->gate_shut = !open;
    for (session *one = TAILQ_FIRST(&lobby->waiting), *next; one; one = next) {
        next = TAILQ_NEXT(one, desk.queue);
        players_advance(lobby, table_get(&lobby->people_by_id, one->id));
    }
    return true;
}
