/* A pinned thread that runs one shard. It wakes on its timer and never on a datagram: it reads what
 * has arrived, runs the ticks that are due, and sends their snapshots in batches. */
#pragma once

#include "runtime/node.h"

typedef struct worker {
    node node;
    shard_config config;
    shard *shard;
    int cpu, timer;
    NODE_BOARD(shard_stats) published;
    histogram tick_ns, lateness_ns, round_trip_ns, loss_ppm;
} worker;

/* On a zeroed worker; `config` needs no host. Whether or not it succeeds, call worker_destroy. */
bool worker_init(worker *self, node_group *group, guard_post *post, const shard_config *config);
void worker_destroy(worker *self);

/* From any thread. */
runtime_worker_stats worker_get_stats(const worker *self);
