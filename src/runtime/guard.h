/* Watches the threads that run a game's rules. When one crashes or hangs in a room, the room's file
 * is marked and the process ends, so that the next can tell which room to distrust. Crashes are
 * caught by signal handlers, so a process has one guard at a time. While all is well it feeds
 * systemd's watchdog. */
#pragma once

#include <stdatomic.h>

#include "base/log.h"
#include "shard/shard.h"

/* Two hangs and two starts must fit in the 5 s that clients wait. */
enum { GUARD_HANG_MS = 1500, GUARD_STALL_MS = 1000 };

/* One for each thread, which stores to `beat_ns` whenever it has done a round of its work. */
typedef struct guard_post {
    _Alignas(64) _Atomic uint64_t beat_ns;
    _Atomic(const shard *) shard;
    _Atomic(void *) recovering;
    _Atomic uint32_t patience_ms;
    /* The rest is the guard's own. */
    uint64_t seen_mark, silent_ms;
    void *seen_room;
    uint8_t signal_stack[64 * 1024];
} guard_post;

typedef struct guard guard;

/* With `patient`, as under a debugger, nothing counts as a hang. */
guard *guard_start(guard_post *posts, uint32_t count, bool patient, logger log,
                   char error[TR_ERROR_SIZE]);
void guard_stop(guard *guard);

/* On the thread that is to be watched; NULL when it leaves. */
void guard_enter(guard_post *post);
/* The thread is rebuilding the room with this handle, or with NULL no longer is. */
void guard_recovering(guard_post *post, void *handle, uint32_t patience_ms);

bool guard_advancing(const guard_post *post);
