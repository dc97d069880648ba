#include "shard/state.h"

#include <stdlib.h>

#include "base/prefetch.h"
#include "base/text.h"

enum { KEEP_ALIVE_HZ = 10, SIGNAL_HZ = 20, SAVE_INTERVAL_S = 30, STREAM_WINDOW_MIN = 10 };

shard *shard_create(const shard_config *config, uint64_t now_ns, char error[TR_ERROR_SIZE]) {
    entropy random = entropy_fork(config->random);
    size_t capacity = lobby_players_limit(config->max_players, config->shards) + RECOVERY_SLACK;
    shard *made = calloc(1, sizeof *made);
    if (!made || !table_init(&made->connections, capacity, entropy_u64(&random))) {
        free(made);
        fail(error, "cannot make a worker for %zu players: out of memory", capacity);
        return NULL;
    }
    const tr_game *game = &config->schema->game;
    made->config = *config;
    made->config.save_interval_s = config->save_interval_s ?: SAVE_INTERVAL_S;
    made->node = (node){config->host.node, &made->stats.node};
    made->random = random;
    made->members = config->schema->members;
    made->tick_hz = game->tick_hz;
    made->keep_alive_ticks = game->tick_hz / KEEP_ALIVE_HZ;
    made->signal_ticks = game->tick_hz / SIGNAL_HZ;
    made->stream_window = MAX(game->snapshot_hz / 2, STREAM_WINDOW_MIN);
    STAILQ_INIT(&made->backlog);
    for (uint32_t i = 0; i < SHARD_PHASES; i++) {
        uint64_t offset_ns = i * SECOND_NS / SHARD_PHASES / game->tick_hz;
        made->phases[i].clock = (ticker){.start_ns = now_ns + offset_ns, .hz = game->tick_hz};
        TAILQ_INIT(&made->phases[i].venues);
    }
    return made;
}

void shard_destroy(shard *shard) {
    if (shard) {
        table_free(&shard->connections);
        free(shard);
    }
}

static void tick_venue(shard *shard, venue *place, uint64_t now_ns) {
    shard_set_running(shard, place);
    for (uint32_t i = 0; i < shard->members; i++) {
        if (place->members[i]) {
            prefetch_span(place->members[i], offsetof(session, link.up));
        }
    }
    atomic_store_explicit(&shard->room_ticks, shard_progress(shard) + 1, memory_order_relaxed);
    bool snapshot = room_step(place->room, now_ns);
    for (uint32_t i = 0; i < shard->members; i++) {
        session *member = place->members[i];
        if (!member) {
            continue;
        }
        if (member->second_ticks-- == 0) {
            member->second_ticks = shard->tick_hz - 1;
            seats_upkeep(shard, member);
        }
        if (member->connected) {
            traffic_tick(shard, member, snapshot);
        }
    }
    uint64_t tick = tr_tick(room_match(place->room)->world);
    atomic_store_explicit(&place->gauges.tick, tick, memory_order_relaxed);
    if (tick % 16 == 1) {
        atomic_store_explicit(&place->gauges.bots, room_count(place->room).bots,
                              memory_order_relaxed);
    }
    shard_set_running(shard, NULL);
}

bool shard_update(shard *shard, uint64_t now_ns) {
    shard_flush(shard);
    bool ticked = false;
    uint64_t most_skipped = 0;
    for (uint32_t i = 0; i < SHARD_PHASES; i++) {
        phase *due = &shard->phases[i];
        uint64_t skipped;
        uint32_t ticks = ticker_take(&due->clock, now_ns, &skipped);
        if (i > 0 && due->count == 0) {
            continue;
        }
        ticked |= ticks > 0;
        most_skipped = MAX(most_skipped, skipped);
        shard->stats.ticks += i == 0 ? ticks : 0;
        for (; ticks > 0; ticks--) {
            venue *place;
            TAILQ_FOREACH(place, &due->venues, phase_link) {
                tick_venue(shard, place, now_ns);
            }
        }
    }
    shard->stats.ticks_skipped += most_skipped;
    return ticked;
}

uint64_t shard_due_ns(const shard *shard) {
    uint64_t due_ns = ticker_due_ns(&shard->phases[0].clock);
    for (uint32_t i = 1; i < SHARD_PHASES; i++) {
        if (shard->phases[i].count > 0) {
            due_ns = MIN(due_ns, ticker_due_ns(&shard->phases[i].clock));
        }
    }
    return due_ns;
}

bool shard_flush(shard *shard) {
    return backlog_flush(&shard->node, &shard->backlog, NODE_LOBBY);
}

void *shard_running(const shard *shard) {
    return atomic_load_explicit(&shard->running, memory_order_relaxed);
}

uint32_t shard_progress(const shard *shard) {
    return atomic_load_explicit(&shard->room_ticks, memory_order_relaxed);
}

const shard_stats *shard_get_stats(const shard *shard) {
    return &shard->stats;
}
