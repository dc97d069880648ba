/* A lobby's insides, file by file. All of it belongs to the lobby's thread. */
#pragma once

#include <assert.h>
#include <sys/param.h>

#include "base/table.h"
#include "base/units.h"
#include "lobby/lobby.h"

enum {
    POLICY_VERSION = 2,
    BARS_MAX = 64, /* in one room; the one that ends first gives way */
    HANDSHAKE_PATHS = 2,
    COOKIE_SIZE = 16,
    /* Players, and rooms, that may be attached beyond a limit that has since been lowered. */
    ATTACH_SLACK = 1024,
    DEFERRAL_MS = 20,       /* between looks for a new measurement of load */
    KEEP_ALIVES_MAX = 2000, /* to a client without a seat: about a quarter of an hour's */
    SEQUENCES_KEPT = KEEP_ALIVES_MAX + 256, /* of a seat's, for those and for goodbyes */
    DOUBT_S = 5,         /* a room whose rules turned a player away is left alone for this long */
    ROOMS_TRIED_MAX = 8, /* that refuse a player, before a new one is opened for them */
};

/* What a valid token gives its holder. */
typedef struct grant {
    uint64_t player_id, fingerprint, expires_unix_s;
    int32_t timeout_s;
    uint32_t server_index;
    uint8_t up_key[KEY_SIZE], down_key[KEY_SIZE];
    token_user user;
    bool too_new; /* its user data is of a later version */
} grant;

/* A token that has been presented, whose holder has yet to prove the key. It answers at the first
 * address that it came from and at the latest, so that a copy sent from elsewhere shuts nobody out.
 * Each is sent a cookie of its own. */
typedef struct handshake {
    grant grant;
    uint64_t expires_ns; /* 0: the entry is free */
    uint64_t address_keys[HANDSHAKE_PATHS];
    uint8_t cookies[HANDSHAKE_PATHS][COOKIE_SIZE];
} handshake;

/* The states of a join. The usual way runs straight down; admissions.c has every legal step. */
typedef enum admission_state {
    ADMISSION_NEW,       /* its token has just been spent, or its room has just been found */
    ADMISSION_RETURNING, /* it was connected to an image, which is being loaded */
    ADMISSION_WAITING,   /* for the gate, a shard's load, or the same player's earlier admission */
    ADMISSION_CLAIMING,  /* the store has its token, and has been asked for the profile */
    ADMISSION_JOINING,   /* REQUEST_JOIN has gone to a shard, or will once the room runs */
    ADMISSION_SEATED,
    ADMISSION_EVICTING,   /* still seated, but REQUEST_EVICT has gone */
    ADMISSION_REPLACED,   /* a newer admission has its seat, and REPORT_LEFT is on its way */
    ADMISSION_REDIRECTED, /* its room has gone to another host, and it lingers to say where */
    ADMISSION_LEFT,       /* this and the next linger, to repeat a goodbye that was lost */
    ADMISSION_REFUSED,    /* it never had a seat */
    ADMISSION_FREED,
    ADMISSION_STATES,
} admission_state;

typedef struct listed_room listed_room;

/* A spent token on its way to a seat, and afterwards only a note of who is where. */
typedef struct admission {
    TAILQ_ENTRY(admission) in_list; /* which follows from the state: waiting, a room's, lingering */
    admission_state state;
    uint64_t player_id, fingerprint, expires_unix_s;
    token_user user;
    connection_record record; /* its `link` is blank while a shard has the connection */
    uint64_t stream;          /* while no shard has adopted it */
    uint64_t address_key;     /* of the handshake, for clients that send no route */
    uint64_t deadline_ns;     /* of waiting, of lingering, or of a RETURNING stream */
    uint64_t keep_alive_ns;   /* when the next is due, if its room is still not running */
    bool deferred;            /* it has had to wait for a shard's load */
    uint32_t keep_alives;     /* after the first, its client thinks that it is connected */
    bool opened_room;         /* the one that it is joining */
    uint32_t rooms_tried;
    uint64_t refused_by[ROOMS_TRIED_MAX]; /* those rooms' ids */

    /* While RETURNING, and from JOINING to REPLACED. */
    listed_room *room;
    uint64_t seated_ns;
    tr_player player; /* once seated */
    bool takeover;    /* of the seat that the player has already */
    bool reserved;    /* its seat was kept for it */
    player_gauges gauges;

    /* While it lingers. */
    goodbye why;        /* and while it is EVICTING */
    uint64_t remind_ns; /* not again before then */
    uint8_t *signal;    /* NULL, or a redirect or a token that it is sent in place of a goodbye */
    size_t signal_size;
    uint64_t signal_until_ns;
    uint64_t awaited_by, awaited_move; /* the room that has gone, until this client has heard so */
} admission;

typedef TAILQ_HEAD(admission_list, admission) admission_list;

typedef enum claim_state {
    CLAIM_NONE, /* or it has passed to a seat, whose shard will release it */
    CLAIM_ASKED,
    CLAIM_HELD,
} claim_state;

/* One player id. Its admissions take turns, so that it has one seat and one claim at a time. */
typedef struct person {
    TAILQ_ENTRY(person) in_lobby;
    uint64_t id;
    admission *waiting, *joining, *seated;
    goodbye eviction; /* to be carried out once `joining` has been answered */
    claim_state claim;
    uint64_t epoch;
    bool has_profile; /* the claim found one */
    _Alignas(8) uint8_t profile[];
} person;

/* The numbers are stored. */
typedef enum move_role { ROLE_NONE, ROLE_SENDER, ROLE_RECEIVER, ROLE_GONE } move_role;

/* A block with a role may not run until the move has been decided: see lobby/fleet.h. */
typedef struct move_mark {
    uint64_t id, unix_ms;
    uint8_t role; /* written last */
    destination to;
} move_mark;

/* Who may join a room, and where it runs. It lies in the room's block, at image_policy. */
typedef struct room_policy {
    uint32_t version, shard;
    uint64_t waits_until_unix_ms; /* for those with reservations, and for anyone at all */
    uint64_t reserved_offset;     /* of their ids, in the block */
    uint32_t reserved_count;
    uint8_t matchmade, exclusive;
    uint64_t opener; /* the network of the guest who named it, or 0 */

    /* Zero in version 1. */
    uint64_t follows;  /* the id of the match that played on into this one */
    uint8_t custom;    /* it is for parties, with settings that players cannot choose */
    uint8_t has_holds; /* they have been written to the block: see lobby/holds.c */
    move_mark mark;
} room_policy;

_Static_assert(sizeof(room_policy) <= ROOM_RECORD_SIZE, "a policy fits in a journal");
_Static_assert(offsetof(room_policy, mark) == 56 && offsetof(move_mark, role) == 16 &&
                   offsetof(move_mark, to) == 18 && sizeof(destination) == 168,
               "a mark is stored");

/* A promised seat, or a bar. A room has one for each seat, and then BARS_MAX. */
typedef struct hold {
    uint64_t player_id, until_unix_ms;
    uint8_t team;
} hold;

typedef enum listed_state {
    LISTED_BUILDING, /* its job is away */
    LISTED_BUILT,    /* it waits for a shard with time to spare */
    LISTED_OPEN,
    LISTED_ENDED, /* its match has a result, and its name is free */
    LISTED_CLOSING,
    LISTED_DETACHING,
    LISTED_GONE, /* to another host. It has its block, until its clients have heard */
} listed_state;

/* A parked room is the lobby's, and is paused. From the asking on, it is sent no request. */
typedef enum parking { UNPARKED, PARKING, PARKED } parking;

/* A move to another shard has one step. One to another host has the others, in their order. */
typedef enum move_step {
    STEP_NONE,
    STEP_CHANGING_SHARD,
    STEP_FINDING,
    STEP_CHECKPOINTING,
    STEP_SENDING_BULK,
    STEP_PARKING,
    STEP_SENDING_TAIL,
    STEP_DECIDING, /* the only one at the receiver, or after a restart */
} move_step;

typedef struct room_move {
    move_step step;
    uint32_t shard;
    char host[TR_ADDRESS_SIZE];
    void (*done)(void *context, move_result result, const char *text);
    void *context;
    uint64_t ticket; /* of the call that is away, or 0 */
    bool counted;    /* as `moving` */

    uint32_t needs, bulks;
    uint64_t bulk_serial, bulk_ns;
    size_t bulk_size;
    bool wants_keyframe; /* in the tail, since the log would be long or is of other rules */
    move_mark mark;      /* to be written */
    uint64_t parked_ns, ask_again_ns;
    lobby_answer *answer; /* at the receiver, with `context` */
} room_move;

typedef TAILQ_HEAD(room_list, listed_room) room_list;

/* What the lobby knows of a room, from when it is asked for until its shard gives it back. */
struct listed_room {
    TAILQ_ENTRY(listed_room) in_lobby, in_vacancies, in_built;
    listed_state state;
    room_job job;        /* for its identity and its block. Once it runs, `room` is the shard's */
    hosted_room *hosted; /* only to be unwrapped, once it has stopped */
    room_policy policy;
    room_gauges gauges;
    uint64_t started_ns;
    admission_list admissions;
    uint32_t players, spectators, reserved_present;
    uint32_t awaited, weight;     /* as last added to the lobby's totals */
    room_list *vacant_in;         /* one of the lobby's two, or NULL */
    uint64_t refused_ns;          /* when it turned a player away; 0 if it has since seated one */
    bool closed;                  /* to matchmaking, by its rules */
    bool finished;                /* everyone in it waits for the next match */
    bool postponed;               /* an image, whose job waits until all images are known */
    listed_room *previous, *next; /* the matches on either side, while both are listed */
    bool wants_next;              /* and has yet to open it, with these */
    _Alignas(8) uint8_t next_settings[PARCEL_SIZE_MAX];
    hold *holds;                     /* NULL until it has any */
    uint8_t listed[LISTED_SIZE_MAX]; /* as in listed_pack */

    parking parking;
    room_move move;
    uint64_t settled_ns; /* it is not moved for balance before then */
    uint64_t retry_ns;   /* when a drain tries again */
    uint64_t stuck_ns;   /* since when a drain has been unable to move it, or 0 */
    char stays[TR_ERROR_SIZE], retry_host[TR_ADDRESS_SIZE];

    /* Once it has GONE. */
    uint32_t unheard; /* clients that may not know, and tokens that may yet come */
    uint64_t forget_ns;

    /* Until it runs. */
    uint64_t built_ns;
    goodbye cancelled; /* it was closed; also while it is parked */
    void (*done)(void *context, const room_listing *made, const char *error);
    void *done_context;

    uint64_t reserved[];
};

typedef struct listed_shard {
    sender requests;
    uint32_t rooms, awaited; /* that are open, and in those */
    uint32_t weight;         /* those rooms, and everyone in them */
    shard_gauges gauges;
    float steady_load; /* an average of its last few */
} listed_shard;

/* Where a room went, for the tokens that still name this host. */
typedef struct departure {
    TAILQ_ENTRY(departure) in_lobby;
    uint64_t name_key, match, left_ns, left_unix_s;
    destination to;
} departure;

struct lobby {
    transport_context transports; /* which holds the node */
    lobby_config config;
    lobby_time time;
    lobby_stats stats;
    entropy random;
    uint8_t hash_key[crypto_shorthash_KEYBYTES];
    _Alignas(8) uint8_t settings[PARCEL_SIZE_MAX];
    bool gate_shut;
    bool images_arrived; /* since the last update */
    uint64_t sweep_ns, order_waits_ns;

    handshake *handshakes; /* a ring: the oldest gives way */
    uint32_t handshake_capacity, handshake_next;
    hash_table handshakes_by_token, handshakes_by_address;
    uint64_t handshake_sequence;

    admission_list waiting, lingering, redirected; /* each in order of deadline */
    hash_table admissions_by_connection, admissions_by_address;
    TAILQ_HEAD(, person) people;
    hash_table people_by_id;

    room_list rooms, built;
    room_list vacancies, doubtful; /* matchmade, with a free seat; the same, that last refused */
    hash_table rooms_by_opener;    /* counts, in place of pointers */
    uint64_t no_space_until_ns;    /* a room has just been refused its memory */
    uint64_t proceed_ns;           /* when those that wait for a shard's load are next tried */
    hash_table rooms_by_id, rooms_by_name; /* by name: only the open ones */
    uint32_t occupants, awaited;           /* seats taken or promised, against max_players */
    store_room *listing;

    TAILQ_HEAD(, message_order) messages; /* that a shard has yet to answer */
    uint64_t last_ticket;

    bool moves_stopped;
    uint64_t uneven_ns; /* since when the shards' loads have been, or 0 */
    TAILQ_HEAD(, incoming_room) incoming;
    TAILQ_HEAD(, departure) departures; /* oldest first */
    hash_table departures_by_name;

    listed_shard shards[];
};

/* Keyed, so that outsiders cannot make keys collide. Never 0. */
uint64_t lobby_hash(const lobby *lobby, const void *data, size_t size);

static inline uint64_t lobby_address_key(const lobby *lobby, const address *at) {
    return lobby_hash(lobby, at, sizeof *at);
}

static inline const logger *lobby_log(const lobby *lobby) {
    return &lobby->config.hooks.node.log;
}

static inline bool lobby_is_paused(const lobby *lobby) {
    return lobby->stats.mode == LOBBY_PAUSED || lobby->stats.mode == LOBBY_DETACHING;
}

static inline bool hold_stands(const lobby *lobby, const hold *one) {
    return one->until_unix_ms > lobby->time.unix_ms;
}

static inline void lobby_proceed_in(lobby *lobby, uint64_t delay_ns) {
    lobby->proceed_ns = MIN(lobby->proceed_ns, lobby->time.now_ns + delay_ns);
}

static inline bool listed_is_running(const listed_room *listed) {
    return listed->state >= LISTED_OPEN;
}

/* Whether its name leads to it, and players may be sent there. */
static inline bool listed_is_open(const listed_room *listed) {
    return listed->state <= LISTED_OPEN;
}

/* To the shard that runs the room. */
static inline void lobby_request(lobby *lobby, const listed_room *about,
                                 const shard_request *request) {
    assert(listed_is_running(about) && !about->parking);
    sender_post(&lobby->shards[about->policy.shard].requests, request, sizeof *request);
}

/* Whether another host may have it. */
static inline bool listed_is_undecided(const listed_room *listed) {
    return listed->policy.mark.role == ROLE_SENDER || listed->policy.mark.role == ROLE_RECEIVER;
}

static inline uint64_t lobby_name_key(const lobby *lobby, const char *name) {
    return lobby_hash(lobby, name, strlen(name));
}

/* ---- handshake.c: from a token to an admission --------------------------------------------- */

void handshake_request(lobby *lobby, const datagram *received);
/* False if no handshake is under way at that address. */
bool handshake_response(lobby *lobby, const datagram *received, const packet *header);

/* ---- admissions.c: their states, and what is counted by those ------------------------------ */

/* It gets a new connection id unless the record has one. NULL if there is no memory for it, or that
 * id is taken. */
admission *admission_create(lobby *lobby, uint64_t player_id, const connection_record *record);
/* The only way to change its state. Set `room` first if it is entering one. ADMISSION_FREED frees
 * it. */
void admission_move(lobby *lobby, admission *one, admission_state next);
/* For a seated one, whose shard has moved it to the next match. */
void admission_follow(lobby *lobby, admission *one, listed_room *next, tr_player player);
/* Only its memory. */
void admission_free(admission *one);
bool admission_is_seated(const admission *one);
/* Whether its room counts it. A seat counts once, even while two overlap in a takeover. */
bool admission_takes_seat(const admission *one);
/* Tells a client that never got a seat why not. This and the next may free it. */
void admission_refuse(lobby *lobby, admission *one, goodbye why);
void admission_left(lobby *lobby, admission *one, const shard_report *report);
/* Stops a client from giving up while its room is built or parked. Call it often. */
void admission_keep_alive(lobby *lobby, admission *one);
/* To a client that has no endpoint. */
void admission_signal(lobby *lobby, admission *one, bytes signal);
/* Keeps the stream that a client has come back on, until its room runs. */
void admission_hold_stream(lobby *lobby, admission *one, uint64_t stream);
/* Passes that on to the shard, if there is one. */
void admission_resume(lobby *lobby, admission *seated);
void admission_close_stream(lobby *lobby, admission *one);
/* Answers a client that has not heard its goodbye. */
void admission_remind(lobby *lobby, admission *one, const datagram *received);
void admission_evict(lobby *lobby, admission *seated, goodbye why);
/* For one that is EVICTING. It does nothing until its room is unparked. */
void admission_ask_to_evict(lobby *lobby, const admission *seated);

/* ---- players.c: from an admission to a seat, and back -------------------------------------- */

/* NULL if there is no space for another. */
person *players_add(lobby *lobby, uint64_t id);
void players_admit(lobby *lobby, admission *admitted);
/* Refuses an admission that is in the waiting list. */
void players_turn_away(lobby *lobby, admission *waiting, goodbye why);
/* Lets all who are waiting go on, as far as they can. */
void players_advance_all(lobby *lobby);
/* Gives up the claim that a connection record has, if any. `profile` may be NULL. */
void players_release(lobby *lobby, uint64_t id, const connection_record *record,
                     const void *profile);
/* Asks the shard for a seat, for each who was waiting for the room to run. */
void players_enter(lobby *lobby, const listed_room *started);
/* Refuses one whose room will never run. */
void players_strand(lobby *lobby, admission *joining, goodbye why);
/* Their shard has answered REQUEST_JOIN. */
void players_joined(lobby *lobby, admission *joining, const shard_report *answer);
void players_left(lobby *lobby, admission *leaver, const shard_report *report);
/* Forgets one whose room has been detached. The seat keeps the claim. */
void players_detached(lobby *lobby, admission *seated);
/* The same for one whose room another host has. `next` is REDIRECTED or FREED. */
void players_moved(lobby *lobby, admission *one, admission_state next);
/* Removes a player from their room, or from the one that they are on their way to. */
void players_evict(lobby *lobby, person *who, goodbye why);
/* Those whom an operator has kicked for a time, perhaps on another host. */
void players_evict_banned(lobby *lobby);
void players_store_answered(lobby *lobby, const store_answer *answer);

/* ---- load.c: how much more each shard can take --------------------------------------------- */

#define SENTENCE_OVERLOADED "The server is too busy to take anyone else."

typedef enum spare_time {
    SPARE_NOW,
    SPARE_UNKNOWN, /* until those who have just come have been measured */
    SPARE_NONE,
} spare_time;

void load_note(lobby *lobby, const shard_gauges *measured);
/* For one more player. */
spare_time load_spare_for_player(const lobby *lobby, uint32_t shard);
/* For a room, with that many in it. `shard` gets the one with most time to spare. */
spare_time load_spare_for_room(const lobby *lobby, uint32_t people, uint32_t *shard);
/* For one whose share of a CPU is known, since it has been running elsewhere. */
bool load_has_time_for(const lobby *lobby, float cpu);

/* ---- matchmaker.c: which room -------------------------------------------------------------- */

typedef struct placement {
    enum { PLACE_IN_ROOM, PLACE_IN_NEW_ROOM, PLACE_LATER, PLACE_NOWHERE } where;
    listed_room *room;
    goodbye refusal;
    bool overloaded; /* is the cause of that */
} placement;

/* `leaving` is the same player's present seat, if any. */
placement matchmaker_choose(const lobby *lobby, const admission *joiner, const admission *leaving);
/* Tells one who was kicked `from` something how long is left. */
goodbye matchmaker_barred(const lobby *lobby, const char *from, uint64_t until_unix_ms);
spare_time matchmaker_spare_in(const lobby *lobby, const listed_room *listed);

/* ---- rooms.c: the list of rooms ------------------------------------------------------------ */

listed_room *rooms_find(const lobby *lobby, const char *name);
bool rooms_reserves(const listed_room *listed, const admission *joiner);
uint32_t rooms_free_seats(const lobby *lobby, const listed_room *listed);
/* Whether the matchmaker may send anyone there. */
bool rooms_is_vacant(const lobby *lobby, const listed_room *listed);
bool rooms_takes_parties(const listed_room *listed);
/* Whether the server may open a room, and expect that many more players. */
bool rooms_check_capacity(lobby *lobby, uint32_t players, char error[TR_ERROR_SIZE]);
bool rooms_may_add(const lobby *lobby);
void rooms_add(lobby *lobby, listed_room *listed);
/* Hands a built room to a shard, in the lobby's totals. */
void rooms_start(lobby *lobby, listed_room *listed, uint32_t shard, bool ended);
/* Counts a parked room as another shard's. */
void rooms_reassign(lobby *lobby, listed_room *listed, uint32_t shard);
/* Frees the name of a parked room that another host has, and the room itself, but not its block. */
void rooms_gone(lobby *lobby, listed_room *listed);
/* Releases its block, and frees it. */
void rooms_release(lobby *lobby, listed_room *listed, room_fate fate);
/* Nobody else is sent to a room that will never run. */
void rooms_start_closing(lobby *lobby, listed_room *listed);
/* Frees it. Nobody is in it, and its block has been released. */
void rooms_remove(lobby *lobby, listed_room *listed);
room_listing rooms_describe(const lobby *lobby, const listed_room *listed);
uint32_t rooms_opened_by(const lobby *lobby, uint64_t network);
/* Whether it was ordered, and its name is spent when it closes. */
bool rooms_runs_once(const listed_room *listed);
/* Whether that was an ordered room's name so lately that its tokens may still come. */
bool rooms_name_is_spent(const lobby *lobby, const char *name);
/* Sends the matchmaker elsewhere for a while, or stops doing so. */
void rooms_doubt(lobby *lobby, listed_room *listed, bool doubted);
/* Brings the lobby's totals up to date with a room's own counts and state. */
void rooms_recount(lobby *lobby, listed_room *listed);
/* The same, and closes it if it is done with. */
void rooms_review(lobby *lobby, listed_room *listed);
void rooms_ended(lobby *lobby, listed_room *listed);
/* These two do nothing to a room that is stopping already. */
void rooms_close(lobby *lobby, listed_room *listed, goodbye why);
void rooms_detach(lobby *lobby, listed_room *listed);
/* Whether the server is draining, and is not about to move this room. */
bool rooms_is_draining(const lobby *lobby, const listed_room *listed);
/* Tells its rules, if so. */
void rooms_tell_of_drain(lobby *lobby, const listed_room *listed);
/* Its shard has let go of it. */
void rooms_stopped(lobby *lobby, listed_room *listed);
/* Tells the store's directory. */
void rooms_publish(lobby *lobby);

/* ---- series.c: one match after another ----------------------------------------------------- */

/* Opens the room after one that has ended, unless it has one or the server is closing. */
void series_plan(lobby *lobby, listed_room *ended, const void *settings);
/* An upgrade waits for a next room to start only if newcomers do. Otherwise the new process opens
 * it again. */
void series_pause(lobby *lobby, listed_room *ended);
/* Does whatever is due: opens the next room, starts it, moves everyone on, or closes this one. */
void series_advance(lobby *lobby, listed_room *ended);
/* That of the room before or after it, if either runs. */
uint32_t series_shard(const listed_room *listed, uint32_t otherwise);
/* Links images as their policies say. */
void series_relink(lobby *lobby);
void series_unlink(lobby *lobby, listed_room *gone);

/* ---- holds.c: promised seats, and bars. Call rooms_recount after changing them -------------- */

size_t holds_size(const lobby *lobby);
/* From an image; and to a block that is being attached. */
void holds_load(const lobby *lobby, listed_room *listed);
void holds_store(const lobby *lobby, listed_room *listed);
void holds_inherit(const lobby *lobby, listed_room *next, const listed_room *previous);
/* Before holds_promise. False without memory. */
bool holds_prepare(const lobby *lobby, listed_room *listed);
/* The room has a free seat, or has promised that player one already. */
void holds_promise(const lobby *lobby, listed_room *listed, hold promise);
bool holds_promised(const lobby *lobby, const listed_room *listed, uint64_t player_id);
/* Before their seats are counted as free, or a clock that steps back would revive them. */
void holds_forget_lapsed(const lobby *lobby, listed_room *listed);
uint32_t holds_count_promises(const lobby *lobby, const listed_room *listed);
void holds_redeem(const lobby *lobby, listed_room *listed, uint64_t player_id);
void holds_bar(const lobby *lobby, listed_room *listed, uint64_t player_id, uint32_t seconds);
/* In Unix milliseconds, or 0. */
uint64_t holds_barred_until(const lobby *lobby, const listed_room *listed, uint64_t player_id);

/* ---- attach.c: from a built room to a running one ------------------------------------------ */

/* In no list yet. NULL if there is no memory. */
listed_room *listed_create(const match_identity *identity, const room_policy *policy,
                           const void *reserved);

static inline listed_room *listed_of_job(room_job *job) {
    return (listed_room *)((uint8_t *)job - offsetof(listed_room, job));
}

/* A block with `room_size` bytes for the room, and its reserved ids in place at `*ids_offset`. */
bool block_allocate(const lobby *lobby, listed_room *listed, const room_block *from,
                    size_t room_size, room_block *block, uint64_t *ids_offset);
/* Lists whoever is in a built room, all as its block says, and hands it to a shard; or parks it, if
 * its move is undecided. False, with the job's error, if there is no memory. */
bool rooms_attach(lobby *lobby, listed_room *listed, uint32_t shard);
/* Starts the built rooms that the shards have time for, and gives up on those that they never will.
 */
void rooms_place(lobby *lobby);

/* ---- opening.c: rooms from an order -------------------------------------------------------- */

/* Lists a new room, and has it built. NULL, with the cause, if there may be no more. */
listed_room *rooms_open(lobby *lobby, const room_order *order, uint64_t opener,
                        char error[TR_ERROR_SIZE]);
/* The same from a policy, with the order's name, settings, seed, reserved ids and `done`. */
listed_room *rooms_open_as(lobby *lobby, const room_order *order, const room_policy *policy,
                           char error[TR_ERROR_SIZE]);
/* These two are lobby_build and rooms_place, for such a room. The second may leave it waiting. */
void opening_build(const lobby *lobby, listed_room *listed);
void opening_place(lobby *lobby, listed_room *listed);

/* ---- recovery.c: rooms from an image ------------------------------------------------------- */

/* Once every image has been handed over: what could not be settled from one alone. */
void recovery_compare(lobby *lobby);
void recovery_build(const lobby *lobby, listed_room *listed);
void recovery_place(lobby *lobby, listed_room *listed);

/* ---- messages.c: from the backend to a room ------------------------------------------------- */

void messages_answered(lobby *lobby, const shard_report *report);

/* ---- offenders.c: those who keep crashing the rules ---------------------------------------- */

/* Counts a fault against whoever may have caused it. */
void offenders_note(lobby *lobby, void *image, const room_fault *fault);
bool offenders_may_join(const lobby *lobby, const connection_record *record);
bool offenders_may_stay(const lobby *lobby, const connection_record *record);
uint64_t offenders_barred_messages(const lobby *lobby, const connection_record *record);
