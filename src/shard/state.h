/* A shard's insides. shard.c keeps time, traffic.c moves each connection's datagrams, and
 * seats.c handles those who come and go. */
#pragma once

#include "base/table.h"
#include "lobby/handoff.h"
#include "shard/shard.h"
#include "shard/ticker.h"

/* Rooms that tick together. Phases are spread over the tick, so that sends do not burst. */
typedef struct phase {
    ticker clock;
    TAILQ_HEAD(, venue) venues;
    uint32_t count;
} phase;

struct shard {
    node node;
    hash_table connections; /* by id, while connected */
    void *_Atomic running;
    _Atomic uint32_t room_ticks;
    uint32_t members, tick_hz;
    uint32_t keep_alive_ticks, signal_ticks, stream_window;
    shard_stats stats;
    phase phases[SHARD_PHASES];
    backlog backlog;
    entropy random;
    shard_config config;
};

/* Around anything that may run a room's rules; NULL afterwards. */
static inline void shard_set_running(shard *shard, const venue *place) {
    atomic_store_explicit(&shard->running, place ? place->block.handle : NULL,
                          memory_order_relaxed);
}

static inline void shard_post(shard *shard, letter *in, letter_kind kind, void *subject) {
    backlog_post(&shard->node, &shard->backlog, NODE_LOBBY, in, kind, subject);
}

/* One tick of a connected session: its timeout, then whatever is to be sent to it. */
void traffic_tick(shard *shard, session *member, bool snapshot);
/* Sends a client the first thing that it is waiting for, on UDP or on its new stream. */
void traffic_greet(shard *shard, session *member);

/* A seated session's upkeep, once a second: its gauges, and its profile when that is due. */
void seats_upkeep(shard *shard, session *member);
/* `text` may be NULL. Unless the game holds the seat, the session is then the lobby's. */
void seats_remove(shard *shard, session *member, tr_reason reason, const char *text);
