/* A lobby's insides, file by file. */
#pragma once

#include "base/table.h"
#include "lobby/handoff.h"

enum { HANDSHAKE_PATHS = 2, COOKIE_SIZE = 16 };

/* What a valid token gives its holder. */
typedef struct pass {
    uint64_t id, fingerprint, expires_unix_s;
    int32_t timeout_s;
    uint32_t server_index;
    uint8_t up_key[KEY_SIZE], down_key[KEY_SIZE];
    token_user user;
    bool too_new; /* its user data is of a later version */
} pass;

/* A token that has been presented, whose holder has yet to prove the key. It answers at the first
 * address that it came from and at the latest, so that a copy sent from elsewhere shuts nobody out.
 * Each is sent a cookie of its own. */
typedef struct handshake {
    pass pass;
    uint64_t expires_ns; /* 0: the entry is free */
    uint64_t address_keys[HANDSHAKE_PATHS];
    uint8_t cookies[HANDSHAKE_PATHS][COOKIE_SIZE];
} handshake;

/* One player id. Its sessions take turns, so that it has one seat and one claim at a time. */
typedef struct person {
    uint64_t id;
    session *seated;  /* in a room */
    session *sent;    /* on its way to one */
    session *waiting; /* the newest, for its turn or its profile */
    bool claiming;
    bool holds_claim;  /* the lobby must release it, unless a room takes it over */
    bool returning;    /* there is a profile */
    goodbye dismissal; /* to be carried out once `sent` has arrived */
    uint64_t epoch;
    TAILQ_ENTRY(person) all;
    _Alignas(8) uint8_t profile[];
} person;

typedef struct shard_desk {
    backlog backlog;
    uint32_t weight; /* players, awaited players and rooms */
} shard_desk;

struct lobby {
    node node;
    lobby_config config;
    lobby_time time;
    lobby_stats stats;
    entropy random;
    uint8_t hash_key[crypto_shorthash_KEYBYTES];
    _Alignas(8) uint8_t settings[PARCEL_SIZE_MAX];
    bool gate_shut;
    uint64_t sweep_ns, order_waits_ns;

    handshake *handshakes; /* a ring: the oldest gives way */
    uint32_t handshake_capacity, handshake_next;
    hash_table handshakes_by_token, handshakes_by_address;
    uint64_t handshake_sequence;

    session_list sessions, waiting, lingering;
    hash_table sessions_by_id, sessions_by_address;
    TAILQ_HEAD(, person) people;
    hash_table people_by_id;

    TAILQ_HEAD(, venue) venues, vacancies;
    hash_table venues_by_name;   /* those that can be joined */
    uint32_t occupants, awaited; /* seats taken or promised, against max_players */
    store_room *listing;

    shard_desk shards[];
};

/* Keyed, so that outsiders cannot make keys collide. Never 0. */
uint64_t lobby_hash(const lobby *lobby, const void *data, size_t size);

static inline void lobby_post(lobby *lobby, uint32_t to, letter *in, letter_kind kind,
                              void *subject) {
    backlog_post(&lobby->node, &lobby->shards[to].backlog, to, in, kind, subject);
}

/* ---- door.c -------------------------------------------------------------------------------- */

void door_request(lobby *lobby, const datagram *received);
/* False if no handshake is under way at that address. */
bool door_response(lobby *lobby, const datagram *received, const packet *header);

/* ---- sessions.c ---------------------------------------------------------------------------- */

/* A session with these terms, and with a new connection id unless they have one. NULL if there is
 * no memory for it, or that id is taken. */
session *sessions_create(lobby *lobby, uint64_t id, const ticket *terms);
/* Tells a client that never got a seat why not, and closes its session. */
void sessions_refuse(lobby *lobby, session *refused, goodbye why);
/* Call when it closes, and when a letter of its comes back: frees it, or lets it linger. */
void sessions_settle(lobby *lobby, session *closed);
/* Answers a client that has not heard that its session is closed. */
void sessions_remind(lobby *lobby, session *closed, const datagram *received);
void sessions_evict(lobby *lobby, session *seated, tr_reason reason, const char *text);
void sessions_free(lobby *lobby, session *closed);

/* ---- players.c ----------------------------------------------------------------------------- */

/* NULL if there is no room for another. */
person *players_add(lobby *lobby, uint64_t id);
void players_admit(lobby *lobby, session *admitted);
/* Refuses a session that is waiting. */
void players_turn_away(lobby *lobby, session *waiting, goodbye why);
/* Does whatever is next for this player, and may free them. */
void players_advance(lobby *lobby, person *who);
void players_joined(lobby *lobby, session *answered);
void players_gone(lobby *lobby, session *returned);
/* Removes a player from their room, or from the one that they are on their way to. */
void players_dismiss(lobby *lobby, person *who, tr_reason reason, const char *text);
void players_answered(lobby *lobby, const store_answer *answer);

/* ---- venues.c ------------------------------------------------------------------------------ */

venue *venues_find(const lobby *lobby, const char *name);
/* Where a session would go: false with the refusal, or true with a room or, for a new one, NULL.
 * `leaving` is the same player's present seat, if any. */
bool venues_choose(const lobby *lobby, const session *joiner, const session *leaving,
                   venue **chosen, goodbye *refusal);
venue *venues_open(lobby *lobby, const room_order *order, char error[TR_ERROR_SIZE]);
/* Lists a new or recovered venue, and hands it to the shard in its notes. */
void venues_launch(lobby *lobby, venue *place);
uint32_t venues_lightest_shard(const lobby *lobby);
void venues_enter(lobby *lobby, venue *place, session *joiner);
void venues_pass_seat(lobby *lobby, session *from, session *to);
/* Closes the room if that leaves it empty. */
void venues_leave(lobby *lobby, session *leaver);
uint32_t venues_free_seats(const lobby *lobby, const venue *place);
/* Brings the lobby's totals up to date with a room, and closes it if it is done with. */
void venues_review(lobby *lobby, venue *place);
void venues_close(lobby *lobby, venue *place, tr_reason reason, const char *text);
/* The shard has answered the close. */
void venues_destroy(lobby *lobby, venue *place);
void venues_publish(lobby *lobby);

/* ---- build.c ------------------------------------------------------------------------------- */

/* A venue with a new room in it, which the lobby and the shards have yet to hear of. */
venue *build_venue(lobby *lobby, const match_identity *identity, const room_order *order,
                   char error[TR_ERROR_SIZE]);
