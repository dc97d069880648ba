/* The threads that build rooms, so that neither a handshake nor a tick waits for a level. They
 * give way to the workers. */
#pragma once

#include "lobby/lobby.h"
#include "runtime/watchdog.h"

enum { BUILDERS_MIN = 2 }; /* beyond that, no more than there are workers */

typedef struct builders builders;

typedef struct builders_config {
    void (*build)(void *context, room_job *job);
    void *context;
    int wakeup; /* an eventfd, written to when a job is done */
    heartbeat *heartbeats;
    uint32_t threads; /* one for each of those */
} builders_config;

builders *builders_start(const builders_config *config, char error[TR_ERROR_SIZE]);
/* Waits for the jobs in hand, and forgets the rest. Takes NULL. */
void builders_stop(builders *self);

/* Any thread may call these. Jobs start in their order. */
void builders_add(builders *self, room_job *job);
/* NULL if no other is done yet. */
room_job *builders_take(builders *self);
/* From now on new rooms are not built, and their jobs come back failed. */
void builders_cancel(builders *self);
