/* Profiles, results, posts and the directory of hosts, in SQLite or PostgreSQL. One thread does the
 * writing, in batches, and retries until each write lands. store/message.h has what it is sent.
 *
 *   any thread --> queue.h --> pending.h --------> database.h --> answers --> the lobby
 *                  one order   claims.h, by player
 *                              saves.h, by player --+--> backlog.h, which keeps them in files
 *                              results.h, by match -+
 *                              posts.h, in order ---+
 *
 * In each round the thread empties the queue into those four lists, and then, in this order:
 *
 *   1. renews its lease and its rooms if that is due (lease.h, directory.h), and hears evictions
 *   2. writes a batch of saves and releases, with the posts if there are any
 *   3. writes a batch of results
 *   4. makes a batch of claims, if it has a lease
 *
 * A claim starts a round at once. Anything else waits for the next, at most 50 ms away.
 * store/state.h says which thread owns what. */
#pragma once

#include "base/log.h"
#include "sim/build.h"
#include "store/message.h"

typedef struct store store;

enum { STORE_ADDRESS_SIZE = 264, STORE_URL_SIZE = 512, STORE_PAGE_MAX = 1000 };
enum { STORE_OTHERS_SIZE = 512, STORE_OUTBOX_DAYS = 7 };

/* Strings are copied. */
typedef struct store_config {
    const schema *schema; /* borrowed */
    const char *url;      /* postgresql://..., or NULL or "" for SQLite in data_dir */
    const char *data_dir; /* exists */
    const char *run_dir;  /* exists, and is this host's alone */
    const char *address;  /* the public HOST:PORT, which is also this host's name */
    const char *others;   /* its further public addresses, with spaces between; may be NULL */
    const char *play_url; /* the WebSocket for browsers; NULL for ws://ADDRESS/v1/play */
    uint64_t fleet;       /* a hash of the key and protocol id: equal hosts share their players */
    uint32_t max_players; /* the most members and pending joins at once, over all workers */
    uint32_t outbox_days; /* for which posts and keys are kept; 0: STORE_OUTBOX_DAYS */
    bool resuming;        /* after a crash or an upgrade: leave connecting to the thread */
    logger log;
    void (*wake)(void *context); /* from the store's thread: there are answers. May be NULL */
    void *context;
} store_config;

/* Connects, creates or migrates the tables, and starts the thread. A database that is
 * merely away is no failure: the store starts as in an outage. */
store *store_open(const store_config *config, char error[TR_ERROR_SIZE]);
store_port store_get_port(store *self);

/* Call once nobody sends any more. Writes all that is waiting; what the database will not take
 * within `patience_ms` goes to the spool, which the next start writes. `returning` keeps the host's
 * lease and rooms. False if something is left only in the run directory. */
bool store_close(store *self, uint32_t patience_ms, bool returning);
/* In place of that, just before an exec. It takes little more than `patience_ms` whatever the
 * database is doing, and so may leave the store's thread running. It frees nothing. */
void store_hand_over(store *self, uint32_t patience_ms);
/* From a thread that may wait for the disk. A failure is counted. */
bool store_can_spool(store *self, char error[TR_ERROR_SIZE]);

typedef struct store_stats {
    uint64_t saves, loads, results; /* that landed */
    uint64_t posts;                 /* the same, with receipts */
    uint64_t failures;              /* attempts that failed, and were repeated */
    uint64_t spool_failures;        /* attempts to write the spool */
    uint64_t fenced;                /* saves refused because another host had claimed the player */
    uint64_t refused;               /* claims */
    uint64_t dropped;               /* requests that found the queue full */
    uint64_t waiting;               /* a gauge: saves, results and posts not yet written */
    bool healthy;                   /* the last attempt worked */
} store_stats;

/* From any thread. */
store_stats store_get_stats(const store *self);

/* Those below ask the database, on a connection and a thread of their own. None is for a worker or
 * the lobby. A question is given up if it has waited its turn for 10 s, or 2,048 are ahead of it.
 */

/* Gives up every question, now and from now on, so that whoever asks can be stopped. */
void store_stop_reading(store *self);

typedef struct store_host {
    char address[STORE_ADDRESS_SIZE], play_url[STORE_URL_SIZE];
    char others[STORE_OTHERS_SIZE]; /* as in store_config */
} store_host;

typedef struct store_place {
    store_host host;
    bool elsewhere;      /* that is another host */
    uint64_t match;      /* to bind the token to, if the room was ordered; otherwise 0 */
    const char *unknown; /* NULL, or why there is no answer, in words for whoever asked */
    enum {
        BUILD_FITS,
        BUILD_NOT_SERVED, /* by any host of the fleet */
        BUILD_NOT_IN_ROOM /* which is on a host of another build */
    } build;
} store_place;

store_place store_own_place(const store *self);

/* False if a token for `room` ("" for any) leads to this host without asking: as it does with
 * SQLite, and during an outage unless the room may be another host's order. */
bool store_must_locate(store *self, const char *room);
/* This host's. A token for any other must always be located. */
const char *store_build(const store *self);

/* From any thread, perhaps the asker's own. It must not wait, nor call the store. */
typedef void store_done(void *context);

typedef struct store_search {
    const char *room;
    /* A new name is promised to the chosen host for this long, so that friends who ask different
     * hosts at once still meet. */
    uint32_t seconds;
    bool spent_here; /* the lobby refuses that name, so no other host is to be offered it */
    /* One that build_parse takes, of any game. With NULL, a room is found whatever its build, and
     * otherwise this host's is taken. */
    const char *build;
} store_search;

/* If store_must_locate. Sets `*place` to where that token should lead, and then calls `done`; if
 * that is NULL, it waits instead. */
void store_locate(store *self, const store_search *search, store_place *place, store_done *done,
                  void *context);

/* Takes the name for a room that this host is about to open, unless it is `elsewhere`. Call it
 * again once the room has its `match`, to bind every host's tokens to that. It waits. */
store_place store_take_name(store *self, const store_room *room);

/* A finished match, as the database has it. */
typedef struct store_result {
    uint64_t number; /* its place among the game's results */
    uint64_t started_unix_ms, stored_unix_ms;
    const char *match; /* the id, in decimal */
    const char *room;
    const char *text; /* the game's result, as the JSON text that is stored */
} store_result;

/* `result` and its strings are borrowed for the call. */
typedef void store_result_visitor(void *context, const store_result *result);

/* Visits at most `limit` of the results numbered above `after`, oldest first. It waits. A failure
 * visits none. */
bool store_results(store *self, uint64_t after, uint32_t limit, store_result_visitor *visit,
                   void *context, char error[TR_ERROR_SIZE]);

/* The member of a post's stored fields that has its player's id, in decimal, if it has a player. */
#define STORE_POST_PLAYER "@player"

typedef struct store_post {
    uint64_t number, stored_unix_ms;
    const char *match; /* the id, in decimal */
    const char *room, *kind;
    const char *text; /* its fields, as the JSON text that is stored */
} store_post;

typedef struct store_post_page {
    uint64_t next; /* the number to read after, which moves on */
    uint32_t limit;
    uint32_t wait_ms; /* for the first, if there is none yet */
    /* `post` and its strings are borrowed for the call. */
    void (*visit)(void *context, const store_post *post);
    void *context;

    uint32_t count; /* this and the next start at zero */
    bool missed;    /* rows after the given number had been deleted */
} store_post_page;

/* Visits posts, oldest first. It waits. A failure visits none. */
bool store_posts(store *self, store_post_page *page, char error[TR_ERROR_SIZE]);

typedef enum store_receipt { RECEIPT_NONE, RECEIPT_FOUND, RECEIPT_UNKNOWN } store_receipt;

/* Whether a backend's message with this key has been applied. It waits for the posts that this host
 * has sent so far to land or, if the receipt is `expected`, for that. `error` explains the last
 * answer. */
store_receipt store_find_receipt(store *self, const char *key, uint32_t wait_ms, bool expected,
                                 char error[TR_ERROR_SIZE]);

/* The other host that has the room or, if that is NULL, the player's profile. Else "". It waits. */
void store_find_holder(store *self, const char *room, uint64_t player,
                       char host[STORE_ADDRESS_SIZE]);
