/* The inside of a store, shared by the files that each look after some of its tables. */
#pragma once

#include <inttypes.h>
#include <pthread.h>

#include "base/spsc.h"
#include "store/database.h"
#include "store/json.h"
#include "store/queue.h"
#include "store/store.h"

enum {
    STORE_LEASE_MS = 3000,
    STORE_RENEW_MS = 750,
    STORE_BATCH_MAX = 500,
    STORE_RESULTS_MAX = 65536, /* waiting for the database; more are dropped and counted */
    STORE_KEY_SIZE = 24,
};

/* Work that waits for the database: a JSON object, oldest first, with one entry for each key. */
typedef struct backlog {
    json_t *entries;
    size_t batch; /* how many go into the next statement */
} backlog;

struct store {
    store_config config; /* its strings do not outlast store_open */
    const record *profile;
    const char *game;
    char address[STORE_ADDRESS_SIZE], play_url[STORE_URL_SIZE];
    json_int_t fleet, spender;

    queue requests;
    spsc *answers;
    bool answer_lent; /* the lobby's: the oldest answer is still being read */
    int doorbell;
    pthread_t thread;
    _Atomic uint64_t stop_by_ms; /* 0 until it is closing */

    /* The store's thread's own. */
    database db;
    backlog saves, results, claims;
    uint64_t stamp;
    json_int_t lease_expires;        /* by the database's clock; 0 if the last renewal failed */
    uint64_t renewed_ms, settled_ms; /* see lease_renew */
    uint64_t renew_ms, sweep_ms, complain_ms, spool_ms;
    char *spool_path;
    bool spooled, spool_stale, answered;

    pthread_mutex_t listing_lock;
    store_listing listing;
    store_room *rooms;
    atomic_bool no_space, listing_urgent, reachable;

    pthread_mutex_t reader_lock;
    database reader;

    struct {
        _Atomic uint64_t saves, loads, results, failures, fenced, refused, dropped, waiting;
        atomic_bool healthy;
    } stats;
};

/* Everything below runs on the store's thread. False means that a statement failed. */

static inline json_int_t entry_number(const json_t *entry, const char *name) {
    return json_integer_value(json_object_get(entry, name));
}

/* The oldest entries whose keys are not in `except`, which may be NULL, as a new object. */
json_t *backlog_batch(const backlog *pending, const json_t *except);
/* Frees a batch, and puts what is left of it at the back. A failure halves the next batch, so that
 * one row that somebody keeps locked does not hold up the others. Returns `worked`. */
bool backlog_finish(backlog *pending, json_t *batch, bool worked);

/* `answer->profile` is copied. */
void store_tell(store *self, const store_answer *answer);

void saves_add(store *self, const store_request *request);
bool saves_write(store *self);

void claims_add(store *self, const store_request *request, uint64_t until_ms);
bool claims_make(store *self);
void claims_expire(store *self);
bool claims_hear_evictions(store *self);

void results_add(store *self, const store_request *request);
bool results_write(store *self);

bool lease_renew(store *self);
void lease_end(store *self);
/* From the lobby's thread. */
void lease_publish(void *context, const store_listing *listing);

/* The file that holds the backlogs while the database will not take them. */
bool spool_read(store *self, const char *data_dir, char error[TR_ERROR_SIZE]);
bool spool_write(store *self, char error[TR_ERROR_SIZE]);
void spool_remove(store *self);
