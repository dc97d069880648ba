/* From a token to an admission: the netcode handshake, and a WebSocket's first message. */
#include "lobby/moves.h"

#include <inttypes.h>
#include <stdio.h>

#include "lobby/spent.h"

enum { HANDSHAKE_S = 10, TIMEOUT_MAX_S = 24 * 60 * 60 };

static const char *const token_problems[] = {
    [TOKEN_MALFORMED] = "it is not a netcode 1.02 token",
    [TOKEN_OTHER_PROTOCOL] = "it is for another protocol id; see --protocol-id",
    [TOKEN_EXPIRED] = "it has expired, or its issuer's clock differs from the server's",
    [TOKEN_FORGED] = "it was made with another key; see --key-file",
};

static bool find_own_address(const lobby *lobby, const token_terms *terms, uint32_t *index) {
    for (*index = 0; *index < terms->server_count; ++*index) {
        for (uint32_t i = 0; i < lobby->config.address_count; i++) {
            if (address_equal(&terms->servers[*index], &lobby->config.addresses[i])) {
                return true;
            }
        }
    }
    return false;
}

/* Returns NULL, or why the token is no good. */
static const char *check_token(lobby *lobby, bytes request, grant *granted) {
    const lobby_config *config = &lobby->config;
    uint64_t *dropped = lobby->stats.node.dropped;
    token_private token;
    token_status status =
        token_open(request, config->protocol_id, config->key, lobby->time.unix_ms / 1000, &token);
    if (status != TOKEN_VALID) {
        dropped[status == TOKEN_MALFORMED ? DROP_MALFORMED : DROP_BAD_TOKEN]++;
        if (status != TOKEN_MALFORMED) {
            log_warning(lobby_log(lobby), "ignored a token: %s", token_problems[status]);
        }
        return token_problems[status];
    }
    *granted = (grant){.player_id = token.id,
                       .fingerprint = token.fingerprint,
                       .expires_unix_s = token.expires_unix_s,
                       .timeout_s = token.terms.timeout_s};
    if (!find_own_address(lobby, &token.terms, &granted->server_index)) {
        char named[TR_ADDRESS_SIZE], own[TR_ADDRESS_SIZE];
        log_warning(lobby_log(lobby),
                    "ignored a token for player %" PRIu64 ": it names %s, but this server is %s; "
                    "see --public-address",
                    token.id, address_format(&token.terms.servers[0], named),
                    address_format(&config->addresses[0], own));
        dropped[DROP_BAD_TOKEN]++;
        return "it names another server";
    }
    if (spent_has(config->spent, token.fingerprint, token.expires_unix_s)) {
        dropped[DROP_SPENT_TOKEN]++;
        return "it has been used already";
    }
    memcpy(granted->up_key, token.terms.up_key, KEY_SIZE);
    memcpy(granted->down_key, token.terms.down_key, KEY_SIZE);
    granted->too_new = !token_user_read(token.user, &granted->user);
    return NULL;
}

/* Spends the token. `record` has the transport and, over UDP, the path. False if there is no
 * memory. */
static bool admit(lobby *lobby, const grant *granted, connection_record record, uint64_t stream) {
    if (!lobby->config.no_timeouts && granted->timeout_s >= 0) {
        record.timeout_s = MIN(granted->timeout_s ?: TOKEN_TIMEOUT_S, TIMEOUT_MAX_S);
    }
    record.player_id = granted->player_id;
    record.network = granted->user.network;
    record.link.reserved = sequence_first(granted->server_index);
    memcpy(record.link.up_key, granted->up_key, KEY_SIZE);
    memcpy(record.link.down_key, granted->down_key, KEY_SIZE);
    entropy_fill(&lobby->random, record.secret, sizeof record.secret);
    admission *made = admission_create(lobby, granted->player_id, &record);
    if (!made) {
        return false;
    }
    spent_add(lobby->config.spent, granted->fingerprint, granted->expires_unix_s);
    made->stream = stream;
    made->user = granted->user;
    made->fingerprint = granted->fingerprint;
    made->expires_unix_s = granted->expires_unix_s;
    if (granted->too_new) {
        admission_refuse(lobby, made,
                         goodbye_of(TR_BAD_TOKEN,
                                    "The token's user data has a version or role that "
                                    "this server does not know."));
    } else {
        players_admit(lobby, made);
    }
    return true;
}

/* ---- UDP ----------------------------------------------------------------------------------- */

static void forget(lobby *lobby, handshake *entry) {
    table_remove(&lobby->handshakes_by_token, entry->grant.fingerprint, entry);
    for (size_t i = 0; i < HANDSHAKE_PATHS; i++) {
        table_remove(&lobby->handshakes_by_address, entry->address_keys[i], entry);
    }
    sodium_memzero(entry, sizeof *entry);
}

static handshake *remember(lobby *lobby, const grant *granted) {
    handshake *entry = table_get(&lobby->handshakes_by_token, granted->fingerprint);
    if (!entry) {
        entry = &lobby->handshakes[lobby->handshake_next];
        lobby->handshake_next = (lobby->handshake_next + 1) % lobby->handshake_capacity;
        if (entry->expires_ns > lobby->time.now_ns) {
            lobby->stats.handshakes_evicted++;
        }
        forget(lobby, entry);
        entry->grant = *granted;
        table_put(&lobby->handshakes_by_token, granted->fingerprint, entry);
    }
    entry->expires_ns = lobby->time.now_ns + HANDSHAKE_S * SECOND_NS;
    return entry;
}

/* The first address keeps place 0, and every other takes place 1. */
static size_t path_of(const handshake *entry, uint64_t address_key) {
    return entry->address_keys[0] == 0 || entry->address_keys[0] == address_key ? 0 : 1;
}

static const uint8_t *cookie_for(lobby *lobby, handshake *entry, uint64_t address_key) {
    size_t path = path_of(entry, address_key);
    if (entry->address_keys[path] != address_key) {
        table_remove(&lobby->handshakes_by_address, entry->address_keys[path], entry);
        entry->address_keys[path] = address_key;
        entropy_fill(&lobby->random, entry->cookies[path], COOKIE_SIZE);
    }
    table_put(&lobby->handshakes_by_address, address_key, entry);
    return entry->cookies[path];
}

void handshake_request(lobby *lobby, const datagram *received) {
    grant granted = {0};
    if (check_token(lobby, received->data, &granted)) {
        return;
    }
    uint64_t address_key = lobby_address_key(lobby, &received->from.peer);
    /* Clients only echo a challenge, and the entry holds all else, so a cookie is enough. */
    uint8_t challenge[PACKET_CHALLENGE_SIZE] = {0};
    memcpy(challenge + sizeof challenge - COOKIE_SIZE,
           cookie_for(lobby, remember(lobby, &granted), address_key), COOKIE_SIZE);
    uint8_t *buffer = node_buffer(&lobby->transports.node);
    if (buffer) {
        cipher down;
        cipher_init(&down, lobby->config.protocol_id, granted.down_key, false);
        size_t size = packet_seal(&down, PACKET_CHALLENGE, false, lobby->handshake_sequence++,
                                  (bytes){challenge, sizeof challenge}, buffer);
        node_send(&lobby->transports.node, &received->from, size);
    }
}

bool handshake_response(lobby *lobby, const datagram *received, const packet *header) {
    uint64_t address_key = lobby_address_key(lobby, &received->from.peer);
    handshake *entry = table_get(&lobby->handshakes_by_address, address_key);
    if (!entry || entry->expires_ns <= lobby->time.now_ns) {
        return false;
    }
    const grant *granted = &entry->grant;
    connection_record record = {.transport = TRANSPORT_UDP,
                                .link.path = pair_store(&received->from)};
    const uint8_t *cookie = entry->cookies[path_of(entry, address_key)];
    uint8_t plain[PACKET_BODY_MAX];
    bytes body;
    cipher up;
    cipher_init(&up, lobby->config.protocol_id, granted->up_key, false);
    if (!packet_open(&up, header, plain, &body) ||
        sodium_memcmp(body.data + body.size - COOKIE_SIZE, cookie, COOKIE_SIZE) != 0) {
        lobby->stats.node.dropped[DROP_FORGED]++;
    } else if (spent_has(lobby->config.spent, granted->fingerprint, granted->expires_unix_s)) {
        lobby->stats.node.dropped[DROP_SPENT_TOKEN]++; /* on a WebSocket, since the request */
    } else if (!lobby_is_paused(lobby) && admit(lobby, granted, record, 0)) {
        forget(lobby, entry);
    }
    return true;
}

/* ---- WebSockets ---------------------------------------------------------------------------- */

static void resume_stream(lobby *lobby, uint64_t stream, bytes first) {
    const node *self = &lobby->transports.node;
    reader in = reader_of(first);
    read_uint(&in, 1);
    uint32_t id = (uint32_t)read_uint(&in, sizeof id);
    bytes secret = read_span(&in, SIGNAL_SECRET_SIZE);
    admission *found = table_get(&lobby->admissions_by_connection, id);
    bool over = !found || found->state == ADMISSION_LEFT || found->state == ADMISSION_REFUSED;
    if (over || !transport_of(&found->record)->has_streams ||
        sodium_memcmp(secret.data, found->record.secret, secret.size) != 0) {
        lobby->stats.node.dropped[DROP_UNKNOWN]++;
        websocket_dismiss(self, stream, TR_TIMED_OUT, "That connection is over.");
    } else if (found->state == ADMISSION_REDIRECTED) {
        redirects_resume(lobby, found, stream);
    } else if (!found->room || found->state == ADMISSION_JOINING ||
               found->room->parking == PARKING) {
        node_stream_close(self, stream); /* it will try again */
    } else {
        lobby->stats.resumes++;
        admission_hold_stream(lobby, found, stream);
        if (found->state == ADMISSION_RETURNING || found->room->parking) {
            websocket_send_secret(self, stream, &found->record);
        } else {
            admission_resume(lobby, found);
        }
    }
}

static const char *check_stream_token(lobby *lobby, bytes first, grant *granted) {
    token_public token;
    char error[TR_ERROR_SIZE];
    if (first.size != TR_TOKEN_SIZE || !token_read(first.data, &token, error)) {
        lobby->stats.node.dropped[DROP_MALFORMED]++;
        return token_problems[TOKEN_MALFORMED];
    }
    uint8_t request[TOKEN_REQUEST_SIZE];
    token_request(&token, request);
    const char *problem = check_token(lobby, (bytes){request, sizeof request}, granted);
    /* The sealed part crosses UDP in the clear. Only the token's holder has the key beside it. */
    if (!problem && sodium_memcmp(token.terms.up_key, granted->up_key, KEY_SIZE) != 0) {
        lobby->stats.node.dropped[DROP_BAD_TOKEN]++;
        return "its two parts do not match";
    }
    return problem;
}

void lobby_stream(lobby *lobby, uint64_t stream, bytes first) {
    const node *self = &lobby->transports.node;
    if (lobby_is_paused(lobby)) {
        node_stream_close(self, stream);
        return;
    }
    if (first.size == SIGNAL_RESUME_SIZE && first.data[0] == SIGNAL_RESUME) {
        resume_stream(lobby, stream, first);
        return;
    }
    grant granted = {0};
    const char *problem = check_stream_token(lobby, first, &granted);
    if (problem) {
        char text[GOODBYE_TEXT_SIZE];
        snprintf(text, sizeof text, "The token was refused: %s.", problem);
        websocket_dismiss(self, stream, TR_BAD_TOKEN, text);
    } else if (!admit(lobby, &granted, (connection_record){.transport = TRANSPORT_WEBSOCKET},
                      stream)) {
        websocket_dismiss(self, stream, TR_FULL, NULL);
    }
}
