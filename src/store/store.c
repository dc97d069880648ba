/* The store's thread, and the queues to and from it. */
#include <errno.h>
#include <poll.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/text.h"
#include "store/claims.h"
#include "store/results.h"
#include "store/saves.h"
#include "store/state.h"

enum {
    ROUND_MS = 50,
    HAND_OVER_SLACK_MS = 20, /* for the thread to notice that its time is up */
    SHARE_MIN = 256,         /* the answers' queue is sized in shares, of one for each player */
    /* Evictions may fill one. The other is for the answers to claims. */
    ANSWER_SHARES = 2,
};
_Static_assert((int)PENDING_BATCH_MAX <= (int)SQL_BATCH_MAX, "a batch is one statement");

/* ---- Other threads' side ------------------------------------------------------------------- */

/* How many slots may be in use once it has been put. */
static size_t space_for(const store *self, const store_request *first, const store_request *last) {
    size_t share = self->requests.slot_count / BACKLOG_SHARES;
    if (first->verb == STORE_CLAIM || first->verb == STORE_RELEASE) {
        return share * BACKLOG_SHARES_PLAYERS;
    }
    if (first->cannot_wait) {
        return share * BACKLOG_SHARES_POSTS;
    }
    return last->verb == STORE_POST && self->outbox.backed_up ? 0 : share * BACKLOG_SHARES_SAVES;
}

static void note_posts_sent(store *self) {
    uint64_t written = self->requests.written, known = self->outbox.sent_before;
    while (known < written &&
           !atomic_compare_exchange_weak(&self->outbox.sent_before, &known, written)) {
    }
}

static bool send_requests(void *context, const store_request *requests, size_t count) {
    store *self = context;
    store_verb verb = requests->verb;
    const store_request *last = &requests[count - 1];
    assert(verb >= STORE_CLAIM && verb <= STORE_POST);
    assert(count == 1 || (verb != STORE_CLAIM && verb != STORE_RESULT));
    bool sent_once = count == 1 && (verb == STORE_RELEASE || verb == STORE_RESULT);
    if (queue_put(&self->requests, requests, count,
                  sent_once ? self->requests.slot_count : space_for(self, requests, last))) {
        if (verb == STORE_CLAIM) {
            eventfd_write(self->wake_fd, 1);
        }
        if (last->verb == STORE_POST) {
            note_posts_sent(self);
        }
        return true;
    }
    self->stats.dropped++;
    if (sent_once) {
        bool result = verb == STORE_RESULT;
        log_error(&self->config.log, "store: the queue is full; lost the %s %" PRIu64,
                  result ? "result of match" : "last save of player",
                  result ? requests->match : requests->player);
    }
    return false;
}

static bool receive_answer(void *context, store_answer *answer) {
    store *self = context;
    if (self->answer_lent) {
        spsc_pop(self->answers);
    }
    const store_answer *next = spsc_peek(self->answers, NULL);
    self->answer_lent = next != NULL;
    if (!next) {
        return false;
    }
    *answer = *next;
    return true;
}

store_port store_get_port(store *self) {
    return (store_port){.context = self,
                        .send = send_requests,
                        .receive = receive_answer,
                        .publish = directory_publish,
                        .banned_until = bans_until};
}

store_stats store_get_stats(const store *self) {
    /* The queue first: a request is counted in a list before it leaves the queue. */
    uint64_t taken = self->requests.taken, queued = self->requests.written - taken;
    return (store_stats){.saves = self->stats.saves,
                         .loads = self->stats.loads,
                         .results = self->stats.results,
                         .posts = self->stats.posts,
                         .failures = self->stats.failures,
                         .spool_failures = self->stats.spool_failures,
                         .fenced = self->stats.fenced,
                         .refused = self->stats.refused,
                         .dropped = self->stats.dropped,
                         .waiting = queued + self->stats.waiting,
                         .healthy = self->stats.healthy};
}

/* ---- The thread ---------------------------------------------------------------------------- */

/* An eviction that is dropped comes again. */
void store_send_answer(store *self, const store_answer *answer) {
    assert(store_owned(self) && (!answer->profile || answer->outcome == STORE_LOADED));
    bool crowded = spsc_backlog(self->answers) > self->answers->capacity / ANSWER_SHARES;
    size_t profile_size = answer->profile ? self->profile_type->size : 0;
    store_answer *queued = crowded && answer->outcome == STORE_EVICT
                               ? NULL
                               : spsc_reserve(self->answers, sizeof *queued + profile_size);
    if (!queued) {
        self->stats.dropped++;
        return;
    }
    *queued = *answer;
    if (answer->profile) {
        queued->profile = memcpy(queued + 1, answer->profile, profile_size);
    }
    spsc_commit(self->answers);
    self->answered = true;
}

/* Also sets their gauge. */
static size_t count_waiting(store *self) {
    size_t count = store_count_waiting(self);
    self->stats.waiting = count;
    return count;
}

/* Only those sent by now, so that busy senders cannot keep the thread from the database. */
static void take_requests(store *self) {
    uint64_t end = self->requests.written;
    for (queued_request next; self->requests.taken < end && queue_peek(&self->requests, &next);) {
        switch (next.request.verb) {
        case STORE_CLAIM:
            claims_add(self, &next.request, next.sent_ms);
            break;
        case STORE_SAVE:
        case STORE_RELEASE:
            saves_add(self, &next, false);
            break;
        case STORE_RESULT:
            results_add(self, &next);
            break;
        case STORE_POST:
            posts_add(self, &next, false);
            break;
        }
        count_waiting(self);
        queue_take(&self->requests);
    }
    posts_publish(self);
}

static void report_health(store *self, bool worked) {
    uint64_t now_ms = monotonic_ms();
    if (worked && !self->stats.healthy) {
        log_info(&self->config.log, "store: writing again");
    }
    if (!worked && (self->stats.healthy || now_ms >= self->log_again_ms)) {
        log_error(&self->config.log, "store: cannot write, and will keep trying (%zu waiting): %s",
                  count_waiting(self), self->db.error);
        self->log_again_ms = now_ms + STORE_LOG_AGAIN_MS;
    }
    if (!worked) {
        self->stats.failures++;
    }
    self->stats.healthy = worked;
}

static bool renewal_due(const store *self) {
    return !self->lease.alone && (self->directory.urgent || lease_due(&self->lease));
}

/* After each step, since the next may wait a long time for the database. */
static void answer_lobby(store *self) {
    claims_expire(self);
    if (self->answered && self->config.wake && !self->stop_by_ms) {
        self->config.wake(self->config.context);
    }
}

/* One batch of each kind of work, even after a failure, so that none starves the others. */
static void use_database(store *self) {
    lease_look_for_company(self);
    bool renew = renewal_due(self);
    bool busy = renew || count_waiting(self) > 0 || self->claims.count > 0;
    bool worked = true;
    if (renew) {
        worked =
            directory_renew(self) && (!self->profile_type->saved || claims_take_evictions(self));
        answer_lobby(self);
    }
    if (self->posts.count > 0) {
        worked = posts_write(self) && worked;
        answer_lobby(self);
    }
    if (self->saves.count > 0 && self->posts.count == 0) {
        worked = saves_write(self) && worked;
        answer_lobby(self);
    }
    if (self->results.count > 0) {
        worked = results_write(self) && worked;
        answer_lobby(self);
    }
    if (lease_held(&self->lease) && !self->stop_by_ms) {
        worked = claims_make(self) && worked;
    }
    answer_lobby(self);
    if (worked && !self->stop_by_ms && posts_sweep_due(self)) {
        worked = posts_sweep(self);
        busy = true;
    }
    if (busy) {
        report_health(self, worked);
    }
}

/* Clears the eventfd before the next round reads the queue, or a wake-up could be lost. */
static void await_round(store *self, bool closing) {
    bool at_once = self->stats.healthy && (count_waiting(self) > 0 || self->answered || closing);
    self->answered = false;
    poll(&(struct pollfd){.fd = self->wake_fd, .events = POLLIN}, 1, at_once ? 0 : ROUND_MS);
    eventfd_t wakes;
    eventfd_read(self->wake_fd, &wakes);
}

static void *run_store(void *context) {
    store *self = context;
    self->owner = pthread_self();
    pthread_setname_np(self->owner, "store");
    for (;;) {
        /* Read before the queue, so that all that was sent before store_close is taken. */
        uint64_t stop_by_ms = self->stop_by_ms;
        bool closing = stop_by_ms != 0;
        take_requests(self);
        backlog_update(self);
        if (closing && (count_waiting(self) == 0 || monotonic_ms() >= stop_by_ms)) {
            return NULL;
        }
        use_database(self);
        bans_renew(self);
        backlog_update(self);
        await_round(self, closing);
    }
}

/* ---- Opening and closing ------------------------------------------------------------------- */

static void destroy(store *self) {
    reader_close(self);
    database_close(&self->db);
    pending_free(&self->claims);
    pending_free(&self->saves);
    pending_free(&self->results);
    pending_free(&self->posts);
    close(self->wake_fd);
    backlog_free(self);
    free(self->answers);
    free(self->bans.copy);
    free(self->directory.rooms);
    free(self->directory.offered);
    free(self);
}

static void name_host(store_host *host, const store_config *config) {
    snprintf(host->address, sizeof host->address, "%s", config->address);
    snprintf(host->others, sizeof host->others, "%s", config->others ?: "");
    if (config->play_url && *config->play_url) {
        snprintf(host->play_url, sizeof host->play_url, "%s", config->play_url);
    } else {
        snprintf(host->play_url, sizeof host->play_url, "ws://%s/v1/play", config->address);
    }
}

/* Whether or not this succeeds, the store can then be destroyed. */
static bool init(store *self, const store_config *config) {
    uint64_t now_ms = monotonic_ms();
    *self = (struct store){
        .config = *config,
        .profile_type = &config->schema->types[0].record,
        .game = config->schema->game.name,
        .fleet = (int64_t)config->fleet,
        .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .owner = pthread_self(),
        .lease.renewed_ms = now_ms,
        .directory = {.lock = PTHREAD_MUTEX_INITIALIZER,
                      .rooms = calloc(config->max_players, sizeof(store_room)),
                      .offered = calloc(config->max_players, sizeof(store_room)),
                      .reachable = config->resuming,
                      .others_take_orders = true,
                      .sweep_ms = now_ms + LEASE_MS},
        .backlog.lock = PTHREAD_MUTEX_INITIALIZER,
        .outbox.sent_before = 1, /* those of an earlier process are at 0 */
        .bans.lock = PTHREAD_MUTEX_INITIALIZER,
        .stats.healthy = true,
    };
    name_host(&self->host, config);
    build_name(config->schema, self->build);
    randombytes_buf(&self->spender, sizeof self->spender);
    pending_init(&self->claims, sizeof(pending_claim));
    pending_init(&self->saves, sizeof(pending_save));
    pending_init(&self->results, sizeof(pending_result));
    pending_init(&self->posts, sizeof(pending_post));
    size_t share = MAX(config->max_players, SHARE_MIN);
    size_t answer_size = sizeof(store_answer) + self->profile_type->size;
    self->answers = spsc_create(ANSWER_SHARES * share, answer_size);
    return self->answers && self->directory.rooms && self->directory.offered && self->wake_fd >= 0;
}

static bool start(store *self, const store_config *config, char error[TR_ERROR_SIZE]) {
    if (!init(self, config)) {
        return fail(error, "cannot open the store: %s", strerror(errno));
    }
    if (!database_init(&self->db, config->url, config->data_dir) ||
        !database_init(&self->reader.db, config->url, config->data_dir) ||
        (!config->resuming && !database_connect(&self->db) && !database_is_away(&self->db))) {
        return fail(error, "cannot open the store: %s", self->db.error);
    }
    if (!backlog_open(self, config, error) || !reader_start(self, error)) {
        return false;
    }
    count_waiting(self);
    if (!config->resuming && self->db.driver->shared) {
        /* So that the very first token can name a room. */
        report_health(self, self->db.connection && directory_renew(self));
    }
    int problem = pthread_create(&self->thread, NULL, run_store, self);
    return !problem || fail(error, "cannot start the store's thread: %s", strerror(problem));
}

store *store_open(const store_config *config, char error[TR_ERROR_SIZE]) {
    store *self = sodium_init() >= 0 ? malloc(sizeof *self) : NULL;
    if (!self) {
        fail(error, "cannot open the store: out of memory");
        return NULL;
    }
    if (!start(self, config, error)) {
        destroy(self);
        return NULL;
    }
    return self;
}

static void ask_to_stop(store *self, uint32_t patience_ms) {
    assert(self->stop_by_ms == 0);
    self->stop_by_ms = monotonic_ms() + patience_ms;
    eventfd_write(self->wake_fd, 1);
}

bool store_close(store *self, uint32_t patience_ms, bool returning) {
    ask_to_stop(self, patience_ms);
    pthread_join(self->thread, NULL);
    self->owner = pthread_self();
    bool kept = backlog_close(self);
    if (!returning && count_waiting(self) == 0 && lease_held(&self->lease)) {
        lease_end(self);
    }
    destroy(self);
    return kept;
}

/* If the thread is still busy, the exec ends it as a crash would, which loses nothing. */
void store_hand_over(store *self, uint32_t patience_ms) {
    ask_to_stop(self, patience_ms);
    uint64_t until_ms = self->stop_by_ms + HAND_OVER_SLACK_MS;
    while (pthread_tryjoin_np(self->thread, NULL) != 0) {
        if (monotonic_ms() >= until_ms) {
            return;
        }
        usleep(MS_US);
    }
    self->owner = pthread_self();
    backlog_close(self);
    database_close(&self->db);
}
