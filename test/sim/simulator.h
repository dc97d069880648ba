/* The simulator: the production lobby, shards, rooms, links and clients in one thread and in
 * virtual time, over a bad network. One seed decides everything. docs/testing.md is the tour. */
#pragma once

#include "base/impair.h"
#include "link/signal.h"
#include "lobby/lobby.h"

#define MS UINT64_C(1000000)
#define SECOND (1000 * MS)
#define NEVER UINT64_MAX

enum {
    ACTORS_MAX = 8,
    HOSTS_MAX = 3,
    WORKERS_MAX = 4,
    BLOCKS_MAX = 128,
    SHOTS_KEPT = 64,
    HEARD_KEPT = 2048,
    SETTLED_S = 3, /* of snapshots, after which a predicted event is confirmed or cancelled */
    CHECKPOINT_STEPS_MAX = 16,
    PROTOCOL_ID = 7,
    FIRST_PLAYER_ID = 1000, /* that of actor 0 */
};

/* ---- What was checked and what happened, summed over seeds --------------------------------- */

/* clang-format off */
#define SIM_COUNTS(X) \
    X(samples) X(private_samples) X(strides) X(shots) X(hits) X(events) X(cancellations) \
    X(echoes) X(hashes) X(nonces) X(joins) X(spectators) X(streams) X(matches_ended) X(timeouts) \
    X(takeovers) X(new_ports) X(stalls) X(blackouts) X(spent_tokens) X(forwarded) X(profiles) \
    X(crashes) X(torn_ticks) X(upgrades) X(recoveries) X(faults) X(savepoints) \
    X(torn_saves) X(saves_put_off) X(item_counts) X(follows) X(torn_follows) \
    X(posts) X(posts_repeated) X(outboxes_full) X(deliveries) X(keys_repeated) \
    X(evictions) X(worker_moves) X(host_moves) X(moves_back) X(moves_undone) X(other_rules) \
    X(backlogs_moved) X(links_moved) X(streams_moved) X(tokens_exchanged) X(rooms_pinned) \
    X(drains) X(calls_lost) X(calls_late) X(calls_repeated) X(decisions_lost)

/* The steps of a move between hosts, in their order, and then the one of a move between workers. */
#define SIM_MOVE_STEPS(X) \
    X(find) X(checkpoint) X(bulk_sent) X(bulk_built) X(bulk_answered) X(park) X(tail_sent) \
    X(tail_built) X(tail_listed) X(deciding) X(decided) X(answer) X(redirect) X(release) \
    X(new_worker)
/* clang-format on */

typedef enum sim_step {
#define SIM_STEP(name) AT_##name,
    SIM_MOVE_STEPS(SIM_STEP) MOVE_STEPS
} sim_step;

/* What may happen at such a step. */
typedef enum mishap {
    SENDER_CRASHES,
    SENDER_UPGRADES,
    RECEIVER_CRASHES,
    RECEIVER_UPGRADES,
    REQUESTS_LOST, /* this and the next three are partitions between the hosts */
    ANSWERS_LOST,
    REQUESTS_LATE,
    REQUESTS_TWICE,
    DATABASE_AWAY,
    DECISIONS_LOST, /* the database decides, and its answer does not arrive */
    MISHAPS
} mishap;

typedef struct sim_counts {
#define SIM_MEMBER(name) uint64_t name;
    SIM_COUNTS(SIM_MEMBER)
    uint64_t checkpoint_steps, crashes_at_step[CHECKPOINT_STEPS_MAX];
    uint64_t mishaps[MOVE_STEPS][MISHAPS];
} sim_counts;

/* ---- subject.c: the game under test, with one message and one event added ------------------- */

/* A client sends these, numbered; the game tells the whole room of each, reliably. */
typedef struct echo {
    uint32_t actor, session, number;
    bool poisoned; /* it crashes the rules */
    uint32_t more; /* the game adds so many with the next numbers, each with all its padding */
    uint32_t padding[32];
} echo;

typedef struct subject {
    tr_game game;
    tr_event_type events[EVENTS_MAX];
    tr_record messages[MESSAGES_MAX];
    bool echoes; /* false with rollback, where clients run every rule and send no messages */
    uint32_t echo_event, echo_message;
    schema *schema;
    struct asset_files *files;
    asset_source source;
    const asset_source *files_source;
    const asset *editions[2];
    uint32_t rooms_opened;
} subject;

/* One at a time, since rules have no context to carry the original in. */
bool subject_open(subject *made, const tr_game *game, const char *module, bool ballast, bool series,
                  char error[TR_ERROR_SIZE]);
void subject_close(subject *opened);

/* ---- assets.c ------------------------------------------------------------------------------- */

/* Gives a game that has no assets one that its rules never read. */
void assets_add_ballast(tr_game *game);
bool assets_open(subject *tested, const char *module, char error[TR_ERROR_SIZE]);
struct actor;
void assets_supply(struct actor *loading);

/* ---- series.c: one match after another ----------------------------------------------------- */

/* Makes a game's matches short, and has each lead to the next. */
void series_add(tr_game *game);
/* Before any room is opened: the tick at which each will start. */
void series_start_at(uint64_t tick);
struct sim_node;
struct host;
/* Whether that request or report is a step from one match to the next. */
bool series_is_step(const struct sim_node *to, bytes message);
/* At such a step. It may start an upgrade instead. */
bool series_crashes_here(struct host *h);
/* Its client has started over. */
void series_follow(struct actor *p);

/* ---- counter.c: a growing map from keys to numbers ------------------------------------------ */

typedef struct counter {
    struct counter_slot *slots;
    size_t mask, used;
} counter;

/* Starts at 0, and lasts until the next call. */
int64_t *counter_at(counter *map, const uint64_t *key, size_t words);
#define COUNTER_AT(map, ...)                                                                       \
    counter_at(map, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))
void counter_free(counter *map);

/* ---- State ---------------------------------------------------------------------------------- */

typedef struct sim sim;
typedef struct host host;

/* What one match really was, which outlasts the processes that ran it. */
typedef struct truth {
    struct truth *next;
    uint64_t seed; /* tells it from the others */
    uint64_t id;
    char name[TR_NAME_SIZE];
    room *live;                    /* NULL while no process runs it */
    host *owner;                   /* as the database has decided */
    const void *memory[HOSTS_MAX]; /* of the copy that each host last attached */
    host *sender, *receiver;       /* of the latest move between hosts that was begun */
    host *left;                    /* its owner before this one */
    uint64_t left_ns;
    bool taken_by[HOSTS_MAX]; /* at any time */
    bool arriving;            /* it has yet to run on its new owner */
    bool closed;
    uint64_t serial, offset, logged_tick; /* how far its log has been read */
    bool ended;
    uint64_t oldest, newest; /* frames that are kept */
    uint32_t frames_kept;
    uint32_t *frames;
    uint64_t stopped_ns;
    uint64_t tick, hash; /* where its process stopped; no hash if that was within a tick */
} truth;

typedef struct shot_seen {
    uint64_t tick;
    tr_vec3 origin, direction;
    tr_entity seen;
} shot_seen;

/* An event that a client was told of, to settle against the server's once that is known. */
typedef struct heard {
    uint64_t tick;
    uint32_t event;
    tr_entity source;
    uint64_t snapshots; /* that the client had received by then */
} heard;

/* Where a browser opens its next stream, and with what. */
typedef struct dialling {
    host *at;
    uint8_t resume[SIGNAL_RESUME_SIZE];
    size_t resume_size; /* 0: with the token */
} dialling;

/* One token, and the client that presents it. */
typedef struct session {
    uint32_t serial; /* of the token */
    uint32_t stay;   /* the same at first, and a new number in each later match */
    uint8_t token[TR_TOKEN_SIZE];
    host *token_host;
    bool follows;            /* its room, to another host */
    bool moved;              /* its room has been parked */
    bool replayed;           /* the token was spent before */
    char room[TR_NAME_SIZE]; /* that the token names */
    const truth *named;      /* the match that had that name, if the lobby made it up */
    bool routed, joined;
    bool outbid;              /* by a claim that an earlier token of theirs made on another host */
    bool displaced;           /* see excuses_arrived */
    uint64_t kept_waiting_ns; /* before it joined, by a host that was recovering or unsure */
    bool faulted; /* it sent poison, or was in a room whose rules failed by themselves */
    bool excused; /* it has been through something that may fairly end it */
    tr_client *client;
    tr_link *link;        /* NULL in a browser */
    dialling dial, other; /* the second is for a host that may have the room */
    bool unsettled;       /* `dial` is only where the room may have gone */
    const tr_client_status *status;
    truth *truth;
    uint64_t newest_frame;
    uint64_t loaded_ns; /* when it will have the assets that its room has named */
    uint32_t echoes_sent;
    echo last_echo[ACTORS_MAX];
    shot_seen shots[SHOTS_KEPT];
    uint32_t shot_count;
    heard heard[HEARD_KEPT];
    uint32_t heard_count, heard_settled;
    /* In snapshots. The server's word on an event waits behind a flood, or for acknowledgements. */
    uint64_t held_up_until;
    /* A host that has its redirect in memory only, since when, and where that leads. */
    const host *owed_by, *owed_to;
    uint64_t owed_ns;
} session;

typedef struct stream {
    uint64_t id;             /* 0: none */
    host *at;                /* NULL once it has ended there */
    struct sim_node *reader; /* the thread that reads it now, if any */
    bool paused;
    uint32_t connection;
    uint64_t last_due_ns[2], redial_ns;
    impair_queue up;
} stream;

/* One player's machine. */
typedef struct actor {
    sim *sim;
    uint32_t index;
    bool spectator, browser;
    stream stream;
    uint16_t port;
    uint64_t new_port_ns;
    bool behind_nat; /* so it hears only from hosts that its port has sent to */
    uint16_t sent_from[HOSTS_MAX];
    impair_config weather;
    impair_path up, down;
    impair_queue inbox;
    uint64_t clock_offset_ns;
    int64_t drift_ppm;
    uint64_t frame_ns; /* it looks at the network this often; 0: whenever there is work */
    uint64_t due_ns, join_ns, echo_ns, stalled_until_ns, dark_until_ns[2];
    uint64_t heard_ns[2];                   /* when a datagram last got through: up, and down */
    uint64_t unexplained_ns[2], watched_ns; /* of the silence since: see excuses.c */
    bool converged;
    bool floods;            /* with its next echo */
    bool poisons, silenced; /* its next echo; it has, and is barred from sending more */
    session session;
} actor;

typedef struct sim_node {
    sim *sim;
    host *host;
    uint32_t index; /* NODE_LOBBY, or a shard's */
    shard *shard;
    uint64_t due_ns, stalled_until_ns;
    impair_queue socket, forwarded, messages;
    uint8_t buffer[TR_DATAGRAM_MAX];
} sim_node;

typedef enum doom {
    DOOM_NONE,
    DOOM_IN_CHECKPOINT,
    DOOM_AT_SEND,
    DOOM_IN_TICK,
    DOOM_IN_RULES,
    DOOM_AT_SAVE,
    DOOM_AT_LAST_SAVE
} doom;

typedef enum upgrade { UPGRADE_NONE, UPGRADE_ASKED, UPGRADE_SETTLING, UPGRADE_PAUSED } upgrade;

enum { MESSAGES_AT_ONCE = 8 };

typedef struct sent_message {
    sim *from; /* NULL while it is free */
    message_order order;
    char key[32];
    uint64_t data[8]; /* either of its messages, whose first member is all that is set */
} sent_message;

/* A server's machine, and the process that it runs. */
struct host {
    sim *sim;
    uint32_t index;
    char name[TR_ADDRESS_SIZE]; /* in the directory */
    lobby_config config;
    entropy random;
    lobby *lobby;                    /* NULL between processes */
    sim_node nodes[WORKERS_MAX + 1]; /* the lobby's comes after the shards' */
    room_block blocks[BLOCKS_MAX];
    uint32_t block_count;
    STAILQ_HEAD(, room_job) jobs;
    uint64_t built_ns;              /* when the first of those is done */
    room_block remains[BLOCKS_MAX]; /* what the last process left */
    uint32_t remains_count;
    doom doom;
    uint32_t doom_countdown, checkpoint_step;
    bool dead; /* it has crashed, and whatever it does before returning never happened */
    upgrade upgrade;
    bool handed_over;        /* the last process did, so its sockets are still open */
    uint64_t drain_until_ns; /* 0 unless it is moving its rooms out */
    uint64_t drained_ns;     /* the last moment at which it was */
    bool receiving;          /* its lobby is listing a room that it was sent */
    bool following;          /* a shard is moving connections to their next match */
    uint32_t faults_unreported;
    uint64_t clock_ns, clock_step_ns; /* by which the shards measure their rules */
    uint64_t start_ns;
    double misrouted, refused_messages, refused_saves; /* percentages */
    impair_queue answers;                              /* the store's */
    uint64_t database_away_until_ns;
    sent_message messages[MESSAGES_AT_ONCE];
};

typedef struct profile {
    uint64_t epoch;
    host *holder;                        /* or NULL */
    uint64_t wanted_until_ns[HOSTS_MAX]; /* by a claim that waits for the holder; or 0 */
    uint64_t ask_ns;                     /* when the holder is next asked to let go */
    bool stored;
    bool played; /* they have had a seat in this epoch, so a last save is owed */
    bool behind; /* someone whom they may have traded with has been saved without them */
    _Alignas(8) uint8_t record[RECORD_SIZE_MAX];
} profile;

/* What the store has of one player's purchases in test/fixtures/shop.c. */
typedef struct account {
    uint32_t posts, receipts;
    uint32_t settled; /* every order up to this has a receipt */
    uint64_t receipts_sum;
    bool ahead; /* of their profile, since a post went alone */
} account;

/* The store's outbox, and a studio's backend that reads it. */
typedef struct backend {
    counter stored;
    account accounts[ACTORS_MAX];
    uint64_t backed_up_until_ns; /* the store takes only posts that cannot wait */
} backend;

/* The move that the operator orders next. */
typedef struct next_move {
    uint64_t due_ns;
    host *at, *back_to; /* the second is set if it returns a room that has just moved */
    const truth *of;
} next_move;

typedef struct planned_mishap {
    bool armed;
    sim_step step;
    mishap kind;
} planned_mishap;

struct sim {
    const subject *subject;
    const schema *schema;
    sim_counts *counts;
    bool verbose;
    uint64_t random;
    uint64_t now_ns, start_ns;
    uint64_t digest; /* of every datagram and its time */
    char failure[2 * TR_ERROR_SIZE];
    bool calm, closing; /* the network has healed; everyone is leaving */

    host hosts[HOSTS_MAX];
    uint32_t host_count;
    _Alignas(8) uint8_t settings[PARCEL_SIZE_MAX];
    bool rules_have_failed; /* other than by poison */
    struct errand *errands;
    next_move next_move;
    uint64_t move_gap_ms; /* at most */
    planned_mishap planned;
    uint64_t mishap_until_ns[MISHAPS]; /* of those that last */
    bool has_old_clients;              /* which follow no redirect */
    const host *running;               /* the one whose code this is, or NULL */
    bool replaying;                    /* or that of a link with a spent token */
    actor actors[ACTORS_MAX];
    uint32_t actor_count, session_count;
    uint64_t stream_count;
    truth *truths;
    uint32_t public_lanes[TYPES_MAX]; /* leading lanes of each type that were found open to all */
    counter nonces, emitted, told, hashes, results, decisions;
    profile profiles[ACTORS_MAX];
    bool claims_lost; /* a crash may leave one held */
    backend backend;
};

/* ---- run.c: the scenario -------------------------------------------------------------------- */

/* Set the first four members and zero the rest. Returns false with `failure` set. */
bool sim_run(sim *s, uint64_t seed, uint64_t stormy_ns);
/* The first failure stands, and ends the run. */
void sim_fail(sim *s, const char *format, ...) TR_PRINTF(2, 3);
void sim_trace(const sim *s, const char *format, ...) TR_PRINTF(2, 3);
/* Like calloc, but never NULL. */
void *sim_allocate(size_t size);

static inline uint64_t sim_between(sim *s, uint64_t low, uint64_t high) {
    return low + impair_random(&s->random) % (high - low + 1);
}

static inline bool sim_chance(sim *s, double percent) {
    return percent > 0 && (double)sim_between(s, 0, 99999) < percent * 1000;
}

static inline uint64_t sim_unix_ms(const sim *s, uint64_t at_ns) {
    return UINT64_C(1800000000000) + (at_ns - s->start_ns) / MS;
}

static inline uint64_t earliest(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static inline uint64_t latest(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

/* Queues something that the network cannot touch. */
static inline void sim_queue(impair_queue *queue, uint64_t tag, bytes data, uint64_t due_ns) {
    impair_send(&(impair_path){.config = &(impair_config){0}}, queue, tag, data, due_ns);
}

/* ---- host.c: a server ------------------------------------------------------------------------ */

/* Opens them all. */
void hosts_open(sim *s);
void host_close(host *h);
uint64_t host_due_ns(const host *h);
void host_run(host *h);
/* The process crashes at this instant, unless it has ended. For a hook too. */
void host_die(host *h);
void host_crash(host *h, doom when);
/* Not for a lobby's hook, which sets UPGRADE_ASKED instead. */
void host_upgrade(host *h);
/* It moves its rooms out, and then starts again empty; or in the end gives that up. */
void host_drain(host *h);
/* Whether it has a process that is done with recovering, and is not handing over. */
bool host_is_serving(const host *h);
sim_node *host_node(host *h, uint32_t index);
/* NULL unless that is a host's address or URL. */
host *host_named(sim *s, bytes name);
/* The queue of the socket that the kernel would pick. */
impair_queue *host_socket(host *h, bytes sealed);
/* NULL if the server holds nothing for anyone, and otherwise what it holds. */
const char *host_leftover(const host *h);

/* ---- hooks.c: what a lobby and its shards ask of their machine ------------------------------- */

lobby_hooks hooks_for_lobby(sim_node *self);
shard_hooks hooks_for_shard(sim_node *self);
uint64_t hooks_build_due_ns(const host *h);
void hooks_build_rooms(host *h);
/* Just before or after the store takes something: the server may crash here. `last` is true of a
 * result, or a release with a profile. */
void hooks_at_save(host *h, bool last);

/* ---- calls.c: the way from a lobby to other hosts, and to the database ----------------------- */

fleet_port calls_port(host *h);
/* When that host's lobby next has something to take or, for NULL, the database has. */
uint64_t calls_due_ns(const sim *s, const host *h);
/* On the lobby's thread, after its update. */
void calls_deliver(host *h);
void calls_decide(sim *s);
/* Whether another host waits for its lobby's answer. */
bool calls_are_open(const host *h);
/* When its process has been freed. */
void calls_hang_up(host *h);
void calls_free(sim *s);

/* ---- operator.c: ordering moves, and the directory that tokens follow ------------------------ */

/* On the lobby's thread, after its update. */
void operator_act(host *h);
/* Sets a new session's host and room. Returns how long ago its token was made. */
uint64_t operator_direct(sim *s, session *made);
/* When it has joined. */
void operator_check_arrival(actor *p);

/* ---- mishaps.c: what goes wrong at each step of a move --------------------------------------- */

void mishap_plan(sim *s, bool between_hosts);
/* The latest move of that match has come to this step. A host may crash here. */
void mishap_at(sim *s, sim_step step, const truth *of);
/* Whether one of those that last is under way. */
bool mishap_lasts(const sim *s, mishap kind);
/* Returns how many steps and kinds never occurred. */
int mishap_print(const sim_counts *counts);

/* ---- ownership.c: checks on where a match runs ----------------------------------------------- */

void ownership_attached(host *h, const room_block *block, room *attached);
/* Just before a request or a report is delivered. */
void ownership_note(sim_node *to, bytes message);
/* The database has given the match to that host. */
void ownership_pass(sim *s, truth *of, host *to);
/* Whether that host has a copy of the match, and does not know whose it is. */
bool ownership_is_unsure(const host *h, const truth *of);
/* NULL if every match that has not closed is running, and otherwise one that is not. */
const truth *ownership_paused(const sim *s);

/* ---- store.c: profiles, behind the production messages -------------------------------------- */

store_port store_fake(host *h);
/* As moves_decide. */
bool store_decide(host *asker, const store_move *move);
/* When a process ends, with the claims that it had made and the answers to them. */
void store_hang_up(host *h);
/* Between two entries of every room. */
void store_note_players(host *h);
/* Once everyone has left. */
void store_check_all_saved(sim *s);

/* ---- backend.c: posts, and the messages that answer them ------------------------------------ */

/* Whether the store turns these away for now. */
bool backend_is_backed_up(sim *s, const store_request *requests, size_t count);
void backend_take(sim *s, const store_request *requests, size_t count);
/* On the lobby's thread. */
void backend_send(host *h);
/* When a process ends, with whatever it had yet to answer. */
void backend_hang_up(host *h);
/* Once everyone has left. */
void backend_close(sim *s);

/* ---- actor.c: the players -------------------------------------------------------------------- */

enum { UP, DOWN };

void actor_open(sim *s, uint32_t index);
void actor_close(actor *p);
void actor_run(actor *p);
/* Politely, or as by a crash. It comes back after `away_ns`. */
void actor_leave(actor *p, bool polite, uint64_t away_ns);
/* Leaves, and presents the same token again. */
void actor_replay_token(actor *p);
void actor_send_down(host *from, const address *to, bytes sealed);
/* The sender of a datagram that has reached the server with this tag. */
address actor_arrived(host *at, uint64_t tag);
bool actor_is_playing(const actor *p);
/* The one that its client is sending to. */
host *actor_host(const actor *p);

/* ---- excuses.c: whether a client was dropped or refused fairly ------------------------------- */

/* Something got through, that way, to or from that host. */
void excuses_heard(actor *p, int way, const host *end);
/* The match is coming back to that host, which gives up the block that it was redirecting from. */
void excuses_released(const host *old, const truth *of);
/* A connection of theirs, from that port, has come to that host with its room. */
void excuses_arrived(actor *p, const host *at, uint16_t port);
/* Whenever its client runs. */
void excuses_watch(actor *p);
/* Its client has closed. */
bool excuses_justify(actor *p);

/* ---- stream.c: WebSockets ------------------------------------------------------------------- */

void stream_dial(actor *p);
/* Its stream is lost. With two hosts that may have the room, it dials them in turn. */
void stream_retry(actor *p, uint64_t delay_ns);
void stream_break(actor *p); /* at the browser's end */
void stream_end(actor *p);   /* at the server's */
void stream_send_up(actor *p, bytes payload);
void stream_receive(actor *p, const impair_datagram *arrived, uint64_t local_ns);
uint64_t stream_due_ns(const sim_node *self);
void stream_read(sim_node *self);
void stream_on_send(void *context, uint64_t id, bytes payload);
void stream_on_close(void *context, uint64_t id);
void stream_on_adopt(void *context, uint64_t id, uint32_t connection);
bool stream_on_pause(void *context, uint64_t id);
void stream_on_return(void *context, uint64_t id);

/* ---- truth.c: checks on state --------------------------------------------------------------- */

/* A match that is new is that host's. */
truth *truth_for(host *h, room *attached);
/* It is about to run on its owner. */
void truth_opened(sim *s, truth *of, room *opened);
void truth_stopped(sim *s, truth *of);
/* Keeps what its live rooms have done since the last call. */
void truth_capture(const host *h);
void truth_process_stopped(const host *h);
void truth_free(sim *s);
tr_vec3 truth_position(const entity_type *type, const uint32_t *sample);
truth *truth_of_room(const sim *s, const room *live);
truth *truth_of_match(const sim *s, uint64_t id);
truth *truth_of_block(const sim *s, const void *memory);
/* NULL until the client is in a room. */
truth *truth_of_actor(actor *p);
/* NULL unless that frame is kept. */
const uint32_t *truth_sample(const sim *s, const truth *of, uint64_t frame, uint32_t type,
                             uint32_t index);
void truth_check_sample(void *actor, uint64_t frame, const uint32_t *sample, uint32_t lanes);
void truth_check_hash(void *actor, uint64_t tick, uint64_t hash);
/* NULL if the client holds the room as it is, and otherwise how it does not. */
const char *truth_divergence(actor *p);

/* ---- ledger.c: checks on things that happen once -------------------------------------------- */

void ledger_emitted(sim *s, const room *source, const emission *emitted);
void ledger_torn(sim *s, const truth *of, uint64_t tick);
/* Anyone in that room may be removed for a fault that no message caused. */
void ledger_fault(sim *s, const room *failing);
void ledger_notice(actor *p, const tr_notice *notice);
void ledger_settle(actor *p);
void ledger_client_shot(void *actor, uint64_t tick, const shot_query *shot);
void ledger_server_shot(sim *s, const room *source, const shot_query *shot, const shot_view *view);
/* From now on, every packet that is sealed is that run's. */
void ledger_watch_nonces(sim *s);
