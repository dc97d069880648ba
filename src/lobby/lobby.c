/* The lobby's life and its inputs: time, datagrams and reports. */
#include "lobby/moves.h"

#include <assert.h>
#include <stdlib.h>

#include "base/text.h"
#include "lobby/spent.h"

enum {
    PLAYERS_PER_SHARD = 1024, /* by default */
    PLAYERS_LIMIT = 1 << 20,
    ADMISSIONS_PER_PLAYER = 3, /* seated, joining and waiting */
    HANDSHAKES_MIN = 4096,
    LINGERING_MIN = 4096,
    SWEEP_HZ = 5,
};

uint64_t lobby_hash(const lobby *lobby, const void *data, size_t size) {
    uint64_t hash;
    crypto_shorthash((uint8_t *)&hash, data, size, lobby->hash_key);
    return hash | 1;
}

static uint32_t players_max(const lobby_config *config) {
    return config->max_players ?: PLAYERS_PER_SHARD * config->shards;
}

shard_config lobby_shard_config(const lobby_config *config, uint32_t index) {
    return (shard_config){
        .schema = config->schema,
        .index = index,
        .shards = config->shards,
        .capacity = players_max(config) + ATTACH_SLACK,
        .protocol_id = config->protocol_id,
        .no_timeouts = config->no_timeouts,
        .no_aes = config->no_aes,
        .random = config->random,
        .store = config->store,
    };
}

static bool allocate_tables(lobby *made) {
    size_t players = made->config.max_players, seats = players + ATTACH_SLACK;
    size_t admissions = ADMISSIONS_PER_PLAYER * players + LINGERING_MIN;
    size_t handshakes = MAX(players, HANDSHAKES_MIN);
    uint64_t salt = entropy_u64(&made->random);
    made->handshake_capacity = (uint32_t)handshakes;
    made->handshakes = calloc(handshakes, sizeof *made->handshakes);
    made->listing = calloc(seats, sizeof *made->listing);
    return made->handshakes && made->listing &&
           table_init(&made->handshakes_by_token, handshakes, salt) &&
           table_init(&made->handshakes_by_address, handshakes * HANDSHAKE_PATHS, salt) &&
           table_init(&made->admissions_by_connection, admissions, salt) &&
           table_init(&made->admissions_by_address, admissions, salt) &&
           table_init(&made->people_by_id, players + seats, salt) &&
           table_init(&made->rooms_by_id, seats, salt) &&
           table_init(&made->departures_by_name, seats, salt) &&
           table_init(&made->rooms_by_opener, seats, salt) &&
           table_init(&made->rooms_by_name, seats, salt);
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
    lobby *made = calloc(1, sizeof *made + config->shards * sizeof(listed_shard));
    if (!made) {
        fail(error, "cannot make the lobby: out of memory");
        return NULL;
    }
    made->config = *config;
    made->stats.max_players = made->config.max_players = players_max(config);
    made->transports = (transport_context){.node = {config->hooks.node, &made->stats.node},
                                           .schema = config->schema,
                                           .protocol_id = config->protocol_id,
                                           .aes = !config->no_aes};
    made->time = time;
    made->sweep_ns = time.now_ns;
    made->proceed_ns = UINT64_MAX;
    made->gate_shut = config->gate_shut;
    made->random = entropy_fork(config->random);
    /* A random start, far from the end of the range, keeps each process's nonces apart. */
    made->handshake_sequence = SEQUENCE_HANDSHAKE | entropy_u64(&made->random) >> 2;
    entropy_fill(&made->random, made->hash_key, sizeof made->hash_key);
    const record *settings = &config->schema->settings;
    if (settings->size) {
        memcpy(made->settings, config->settings ?: settings->initial, settings->size);
    }
    TAILQ_INIT(&made->waiting);
    TAILQ_INIT(&made->lingering);
    TAILQ_INIT(&made->redirected);
    TAILQ_INIT(&made->incoming);
    TAILQ_INIT(&made->departures);
    TAILQ_INIT(&made->people);
    TAILQ_INIT(&made->rooms);
    TAILQ_INIT(&made->built);
    TAILQ_INIT(&made->vacancies);
    TAILQ_INIT(&made->doubtful);
    TAILQ_INIT(&made->messages);
    for (uint32_t i = 0; i < config->shards; i++) {
        sender_init(&made->shards[i].requests, &made->transports.node, i);
    }
    if (!allocate_tables(made)) {
        fail(error, "cannot make a lobby for %u players: out of memory", made->config.max_players);
        lobby_destroy(made);
        return NULL;
    }
    return made;
}

static void free_admissions(admission_list *list) {
    for (admission *one = TAILQ_FIRST(list), *next; one; one = next) {
        next = TAILQ_NEXT(one, in_list);
        admission_free(one);
    }
}

void lobby_destroy(lobby *lobby) {
    if (!lobby) {
        return;
    }
    free_admissions(&lobby->waiting);
    free_admissions(&lobby->lingering);
    free_admissions(&lobby->redirected);
    incoming_forget(lobby, true);
    for (departure *went = TAILQ_FIRST(&lobby->departures), *next; went; went = next) {
        next = TAILQ_NEXT(went, in_lobby);
        free(went);
    }
    for (person *who = TAILQ_FIRST(&lobby->people), *next; who; who = next) {
        next = TAILQ_NEXT(who, in_lobby);
        free(who);
    }
    for (listed_room *listed = TAILQ_FIRST(&lobby->rooms), *next; listed; listed = next) {
        next = TAILQ_NEXT(listed, in_lobby);
        free_admissions(&listed->admissions);
        room_destroy(listed->hosted ? hosted_room_unwrap(listed->hosted) : listed->job.room);
        free(listed->holds);
        free(listed);
    }
    for (uint32_t i = 0; i < lobby->config.shards; i++) {
        sender_clear(&lobby->shards[i].requests);
    }
    table_free(&lobby->handshakes_by_token);
    table_free(&lobby->handshakes_by_address);
    table_free(&lobby->admissions_by_connection);
    table_free(&lobby->admissions_by_address);
    table_free(&lobby->people_by_id);
    table_free(&lobby->rooms_by_id);
    table_free(&lobby->rooms_by_name);
    table_free(&lobby->rooms_by_opener);
    table_free(&lobby->departures_by_name);
    free(lobby->handshakes);
    free(lobby->listing);
    free(lobby);
}

/* ---- Time ---------------------------------------------------------------------------------- */

/* The first of a list in order of deadline, if that has passed. */
static admission *overdue(const lobby *lobby, const admission_list *list) {
    admission *first = TAILQ_FIRST(list);
    return first && first->deadline_ns <= lobby->time.now_ns ? first : NULL;
}

static void turn_away(lobby *lobby, admission *late) {
    goodbye why = goodbye_of(TR_REFUSED, "The server took too long to seat you. Try again.");
    if (late->deferred && late->state == ADMISSION_WAITING) {
        lobby->stats.refused_for_load++;
        why = goodbye_of(TR_FULL, SENTENCE_OVERLOADED);
    }
    players_turn_away(lobby, late, why);
}

static void keep_clients_alive(lobby *lobby, const listed_room *waiting) {
    admission *one;
    TAILQ_FOREACH(one, &waiting->admissions, in_list) {
        admission_keep_alive(lobby, one);
    }
}

static void sweep(lobby *lobby) {
    for (admission *late; !lobby->config.no_timeouts && (late = overdue(lobby, &lobby->waiting));) {
        turn_away(lobby, late);
    }
    for (admission *done;
         (done = overdue(lobby, &lobby->lingering) ?: overdue(lobby, &lobby->redirected));) {
        admission_move(lobby, done, ADMISSION_FREED);
    }
    for (listed_room *each = TAILQ_FIRST(&lobby->rooms), *next; each; each = next) {
        next = TAILQ_NEXT(each, in_lobby);
        rooms_review(lobby, each);
        fleet_review(lobby, each);
        if (!listed_is_running(each) || each->parking == PARKED) {
            keep_clients_alive(lobby, each);
        } else if (each->state == LISTED_GONE) {
            redirects_review(lobby, each);
        }
    }
    incoming_forget(lobby, false);
    redirects_expire(lobby);
    balance_review(lobby);
    drain_advance(lobby);
    players_evict_banned(lobby);
    if (lobby->config.store.publish && lobby->stats.loading == 0) {
        rooms_publish(lobby);
    }
}

void lobby_update(lobby *lobby, lobby_time time) {
    lobby->time = time;
    if (lobby->images_arrived) {
        recovery_compare(lobby);
    }
    for (uint32_t i = 0; i < lobby->config.shards; i++) {
        sender_flush(&lobby->shards[i].requests);
    }
    if (lobby->stats.mode != LOBBY_DETACHING) {
        fleet_update(lobby);
    }
    if (time.now_ns >= lobby->proceed_ns) {
        lobby->proceed_ns = UINT64_MAX;
        players_advance_all(lobby); /* first, so that new rooms do not hold up joins to old ones */
        rooms_place(lobby);
        drain_advance(lobby);
    }
    /* Detached rooms and their claims are still this host's, and the store must not hear otherwise.
     */
    if (lobby->stats.mode == LOBBY_DETACHING) {
        lobby->sweep_ns = time.now_ns + SECOND_NS / SWEEP_HZ;
        return;
    }
    const store_port *store = &lobby->config.store;
    /* An answer may be about someone in an image, who is not listed yet. */
    for (store_answer answer;
         lobby->stats.loading == 0 && store->receive(store->context, &answer);) {
        players_store_answered(lobby, &answer);
    }
    if (time.now_ns >= lobby->sweep_ns) {
        lobby->sweep_ns = time.now_ns + SECOND_NS / SWEEP_HZ;
        sweep(lobby);
    }
}

uint64_t lobby_due_ns(const lobby *lobby) {
    uint64_t due_ns = MIN(lobby->sweep_ns, lobby->proceed_ns);
    for (uint32_t i = 0; i < lobby->config.shards; i++) {
        if (sender_is_holding(&lobby->shards[i].requests)) {
            return MIN(due_ns, lobby->time.now_ns + MS_NS);
        }
    }
    return due_ns;
}

/* ---- Datagrams and reports ----------------------------------------------------------------- */

/* From a client that has no route, or a wrong one, or whose connection is over. */
static void pass_to_connection(lobby *lobby, const datagram *received, route taken, bool response) {
    admission *found = taken.id ? table_get(&lobby->admissions_by_connection, taken.id)
                                : table_get(&lobby->admissions_by_address,
                                            lobby_address_key(lobby, &received->from.peer));
    if (!found) {
        lobby->stats.node.dropped[DROP_UNKNOWN]++;
    } else if (found->state >= ADMISSION_REDIRECTED) {
        admission_remind(lobby, found, received);
    } else if (found->room && listed_is_running(found->room) && found->room->parking != PARKED &&
               !response) {
        datagram sealed = *received;
        sealed.connection = found->record.id;
        node_forward(&lobby->transports.node, found->room->policy.shard, &sealed);
    }
}

void lobby_receive(lobby *lobby, const datagram *received) {
    bytes data = received->data;
    if (data.size > 0 && data.data[0] == PACKET_REQUEST) {
        handshake_request(lobby, received);
        return;
    }
    route taken = route_strip(&data);
    packet header;
    if (!packet_peek(data, &header) || header.type < PACKET_RESPONSE) {
        lobby->stats.node.dropped[DROP_MALFORMED]++;
        return;
    }
    bool response = header.type == PACKET_RESPONSE;
    if (!response || !handshake_response(lobby, received, &header)) {
        pass_to_connection(lobby, received, taken, response);
    }
}

void lobby_deliver(lobby *lobby, bytes message) {
    const shard_report *report = (const shard_report *)message.data;
    size_t size = report->kind >= REPORT_ROOM_GAUGES ? REPORT_GAUGES_SIZE : sizeof *report;
    assert(message.size >= size);
    bytes rest = {message.data + size, message.size - size};
    admission *one = table_get(&lobby->admissions_by_connection, report->connection);
    listed_room *listed = table_get(&lobby->rooms_by_id, report->room);
    /* Whatever a report names is kept until its shard's last word on it. */
    assert(report->connection ? one != NULL : listed || report->kind == REPORT_SHARD_GAUGES);
    switch (report->kind) {
    case REPORT_SEATED:
    case REPORT_REFUSED:
    case REPORT_TOO_LATE:
        players_joined(lobby, one, report);
        break;
    case REPORT_LEFT:
        players_left(lobby, one, report);
        break;
    case REPORT_ENDED:
        rooms_ended(lobby, listed);
        break;
    case REPORT_PLAYS_ON:
        rooms_ended(lobby, listed);
        series_plan(lobby, listed, rest.data);
        break;
    case REPORT_FINISHED:
        listed->finished = true;
        series_advance(lobby, listed);
        break;
    case REPORT_FOLLOWED:
        admission_follow(lobby, one, listed, report->player);
        break;
    case REPORT_CLOSED:
    case REPORT_OPENED:
        listed->closed = report->kind == REPORT_CLOSED;
        rooms_recount(lobby, listed);
        break;
    case REPORT_BARRED:
        holds_bar(lobby, listed, report->bar.player_id, report->bar.seconds);
        rooms_recount(lobby, listed);
        break;
    case REPORT_STOPPED:
        rooms_stopped(lobby, listed);
        break;
    case REPORT_ANSWERED:
        messages_answered(lobby, report);
        break;
    case REPORT_CHECKPOINTED:
        outgoing_checkpointed(lobby, listed, report->needs);
        break;
    case REPORT_STREAM:
        admission_hold_stream(lobby, one, report->stream);
        break;
    case REPORT_PARKED:
        moves_parked(lobby, listed);
        break;
    case REPORT_ROOM_GAUGES:
        listed->gauges = report->room_gauges;
        memcpy(listed->listed, rest.data, rest.size);
        break;
    case REPORT_PLAYER_GAUGES:
        one->gauges = report->player_gauges;
        break;
    case REPORT_SHARD_GAUGES:
        load_note(lobby, &report->shard_gauges);
        break;
    }
}

/* ---- Modes --------------------------------------------------------------------------------- */

/* After a stop, only those that could not be closed since they may be another host's. */
static void detach_rooms(lobby *lobby) {
    for (listed_room *each = TAILQ_FIRST(&lobby->rooms), *next; each; each = next) {
        next = TAILQ_NEXT(each, in_lobby);
        if (lobby->stats.mode != LOBBY_STOPPING || each->parking == PARKED) {
            rooms_detach(lobby, each);
        }
    }
}

void lobby_set_mode(lobby *lobby, lobby_mode mode) {
    bool stopping = lobby->stats.mode == LOBBY_STOPPING;
    lobby->stats.mode = stopping ? LOBBY_STOPPING : mode;
    if (mode == LOBBY_DETACHING) {
        detach_rooms(lobby);
    }
    if (stopping || mode == LOBBY_DETACHING) {
        return;
    }
    listed_room *each;
    if (mode == LOBBY_STOPPING) {
        while (!TAILQ_EMPTY(&lobby->waiting)) {
            players_turn_away(lobby, TAILQ_FIRST(&lobby->waiting), goodbye_of(TR_SHUTDOWN, NULL));
        }
        TAILQ_FOREACH(each, &lobby->rooms, in_lobby) {
            rooms_close(lobby, each, goodbye_of(TR_SHUTDOWN, NULL));
        }
    } else if (mode == LOBBY_OPEN) {
        players_advance_all(lobby);
    }
    TAILQ_FOREACH(each, &lobby->rooms, in_lobby) {
        rooms_tell_of_drain(lobby, each);
        if (mode == LOBBY_PAUSED) {
            series_pause(lobby, each);
        } else {
            series_advance(lobby, each);
        }
    }
    sweep(lobby);
}

bool lobby_set_gate(lobby *lobby, bool open) {
    if (!open && !lobby->gate_shut &&
        (lobby->stats.rooms || lobby->stats.joining || lobby->stats.incoming)) {
        return false;
    }
    lobby->gate_shut = !open;
    players_advance_all(lobby);
    return true;
}
