#include "runtime/guard.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/text.h"
#include "runtime/clock.h"
#include "runtime/live.h"

enum { LOOK_MS = 100, LAST_WORDS_MS = 50 };

static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS};
static struct sigaction earlier_actions[NSIG];
static _Thread_local guard_post *own_post;
static _Thread_local stack_t earlier_stack;

struct guard {
    guard_post *posts;
    uint32_t count;
    bool patient;
    logger log;
    pthread_t thread;
    sem_t stop;
};

static void *room_in_hand(const guard_post *post) {
    const shard *running = post->shard;
    return running ? shard_running(running) : post->recovering;
}

/* Straight to stderr: the log's thread may not run again. Rules that call exit() come here too. */
static void blame_own_room(void) {
    void *handle = own_post ? room_in_hand(own_post) : NULL;
    own_post = NULL;
    if (handle) {
        char line[512];
        char *end = stpcpy(line, "tickring: the game crashed in room ");
        end = stpcpy(stpcpy(end, live_blame(handle)), "\n");
        (void)!write(STDERR_FILENO, line, (size_t)(end - line));
    }
}

/* A fault happens again on return, and then goes to whoever had it before. */
static void on_fatal_signal(int number, siginfo_t *info, void *context) {
    (void)context;
    blame_own_room();
    sigaction(number, &earlier_actions[number], NULL);
    if (info->si_code <= 0 || number == SIGTRAP || number == SIGSYS) {
        raise(number);
    }
}

static _Noreturn void give_up(const guard *self, void *handle) {
    log_error(&self->log, "the game hangs in room %s: exiting, so that a restart saves the others",
              live_blame(handle));
    clock_sleep(LAST_WORDS_MS * CLOCK_MS);
    if (sd_watchdog_enabled(false, NULL) > 0) {
        sd_notify(false, "WATCHDOG=trigger");
        clock_sleep(LAST_WORDS_MS * CLOCK_MS);
    }
    _exit(EXIT_FAILURE);
}

/* Counts looks, not time: a process that was stopped or suspended as a whole has not hung. Nor
 * has an overloaded worker, which moves from tick to tick. Returns true if the thread is advancing,
 * or is not meant to be. */
static bool look(const guard *self, guard_post *post) {
    const shard *working = post->shard;
    uint64_t beat_ns = post->beat_ns, mark = beat_ns + (working ? shard_progress(working) : 0);
    void *handle = room_in_hand(post);
    bool silent = mark == post->seen_mark && handle == post->seen_room && (beat_ns || handle);
    post->silent_ms = silent ? post->silent_ms + LOOK_MS : 0;
    post->seen_mark = mark;
    post->seen_room = handle;
    if (handle && post->silent_ms >= (post->shard ? GUARD_HANG_MS : post->patience_ms)) {
        give_up(self, handle);
    }
    if (!handle && post->silent_ms == GUARD_HANG_MS) {
        log_error(&self->log, "%s has stopped advancing", post->shard ? "a worker" : "the lobby");
    }
    return post->silent_ms < GUARD_STALL_MS / 2 || post->recovering;
}

static void *watch(void *context) {
    guard *self = context;
    for (;;) {
        struct timespec next = clock_to_timespec(clock_now() + LOOK_MS * CLOCK_MS);
        if (sem_clockwait(&self->stop, CLOCK_MONOTONIC, &next) == 0) {
            return NULL;
        }
        bool well = true;
        for (uint32_t i = 0; !self->patient && i < self->count; i++) {
            well = look(self, &self->posts[i]) && well;
        }
        if (well) {
            sd_notify(false, "WATCHDOG=1");
        }
    }
}

guard *guard_start(guard_post *posts, uint32_t count, bool patient, logger log,
                   char error[TR_ERROR_SIZE]) {
    guard *self = malloc(sizeof *self);
    if (self) {
        *self = (guard){posts, count, patient, log};
        sem_init(&self->stop, false, 0);
    }
    if (!self || pthread_create(&self->thread, NULL, watch, self) != 0) {
        fail(error, "cannot start a thread: raise the limits on memory and on processes");
        free(self);
        return NULL;
    }
    pthread_setname_np(self->thread, "tr-guard");
    struct sigaction action = {.sa_sigaction = on_fatal_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < TR_COUNT(fatal_signals); i++) {
        sigaction(fatal_signals[i], &action, &earlier_actions[fatal_signals[i]]);
    }
    atexit(blame_own_room);
    return self;
}

void guard_stop(guard *self) {
    if (!self) {
        return;
    }
    for (size_t i = 0; i < TR_COUNT(fatal_signals); i++) {
        sigaction(fatal_signals[i], &earlier_actions[fatal_signals[i]], NULL);
    }
    sem_post(&self->stop);
    pthread_join(self->thread, NULL);
    sem_destroy(&self->stop);
    free(self);
}

/* The handler has a stack of its own, for rules that overflow theirs. */
void guard_enter(guard_post *post) {
    own_post = post;
    if (post) {
        stack_t stack = {.ss_sp = post->signal_stack, .ss_size = sizeof post->signal_stack};
        sigaltstack(&stack, &earlier_stack);
    } else {
        sigaltstack(&earlier_stack, NULL);
    }
}

void guard_recovering(guard_post *post, void *handle, uint32_t patience_ms) {
    post->recovering = NULL;
    post->beat_ns = handle ? clock_now() : 0;
    post->patience_ms = patience_ms;
    post->recovering = handle;
}

bool guard_advancing(const guard_post *post) {
    uint64_t beat_ns = post->beat_ns;
    return beat_ns && clock_now() - beat_ns < GUARD_STALL_MS * CLOCK_MS;
}
