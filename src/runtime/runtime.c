#include "runtime/runtime.h"

#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/text.h"
#include "runtime/clock.h"
#include "runtime/lifetime.h"
#include "runtime/porter.h"
#include "runtime/worker.h"

enum { JOINS_PATIENCE_MS = 6000, CLOSING_PATIENCE_MS = 5000 };

struct runtime {
    runtime_config config;
    node_group group;
    porter porter;
    guard *guard;
    guard_post *posts; /* each worker's, the lobby's, then those that help it to recover */
    size_t mapped;
    _Alignas(64) worker workers[];
};

uint32_t runtime_workers(const runtime *self) {
    return self->group.size - 1;
}

runtime_worker_stats runtime_get_worker_stats(const runtime *self, uint32_t index) {
    return worker_get_stats(&self->workers[index]);
}

runtime_lobby_stats runtime_get_lobby_stats(const runtime *self) {
    return (runtime_lobby_stats){
        .lobby = porter_get_stats(&self->porter),
        .io = node_get_io(&self->porter.node),
        .advancing = guard_advancing(self->porter.node.post),
        .log_lines_dropped = logsink_dropped(self->config.log),
        .rooms_recovered = self->porter.recovery.recovered,
        .rooms_set_aside = self->porter.recovery.set_aside,
    };
}

bool runtime_healthy(const runtime *self) {
    bool healthy = true;
    for (uint32_t member = 0; member < self->group.size; member++) {
        healthy = healthy && guard_advancing(&self->posts[member]);
    }
    return healthy;
}

void runtime_call(runtime *self, void (*job)(lobby *lobby, void *context), void *context) {
    porter_call(&self->porter, job, context);
}

void runtime_adopt_stream(runtime *self, int socket, bytes extra) {
    porter_adopt_stream(&self->porter, socket, extra);
}

/* ---- Starting ------------------------------------------------------------------------------ */

static bool make_nodes(runtime *self, char error[TR_ERROR_SIZE]) {
    const runtime_config *config = &self->config;
    bool made = porter_init(&self->porter, &self->group, &self->posts[config->lobby.shards],
                            &config->lobby, config->live);
    self->porter.recovery_threads = MIN(config->lobby.shards, (uint32_t)CPU_COUNT(&config->cpus));
    shard_config shard = {
        .schema = config->lobby.schema,
        .shards = config->lobby.shards,
        .max_players = config->lobby.max_players,
        .save_interval_s = config->save_interval_s,
        .store = config->lobby.store,
    };
    for (int cpu = -1; shard.index < shard.shards; shard.index++) {
        worker *each = &self->workers[shard.index];
        made = worker_init(each, &self->group, &self->posts[shard.index], &shard) && made;
        do {
            cpu = (cpu + 1) % CPU_SETSIZE;
        } while (!CPU_ISSET(cpu, &config->cpus));
        each->cpu = cpu;
    }
    return made || fail(error, "out of memory for %u workers", shard.shards);
}

/* Workers first, so that no room is touched unless the server can run. */
static bool open_nodes(runtime *self, char error[TR_ERROR_SIZE]) {
    for (uint32_t i = 0; i < runtime_workers(self); i++) {
        char name[24];
        snprintf(name, sizeof name, "worker %u", i);
        if (!node_open(&self->workers[i].node, name, self->workers[i].cpu, error)) {
            return false;
        }
    }
    return node_open(&self->porter.node, "lobby", -1, error);
}

runtime *runtime_start(const runtime_config *config, char error[TR_ERROR_SIZE]) {
    uint32_t members = config->lobby.shards + 1, post_count = 2 * config->lobby.shards;
    size_t posts_at = align_up(sizeof(runtime) + config->lobby.shards * sizeof(worker), 64);
    size_t size = posts_at + post_count * sizeof(guard_post);
    runtime *self = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (self == MAP_FAILED) {
        fail(error, "out of memory");
        return NULL;
    }
    logger log = logsink_logger(config->log);
    self->config = *config;
    self->mapped = size;
    self->posts = (guard_post *)((uint8_t *)self + posts_at);
    self->group = (node_group){config->sockets, log, members, .lobby_bell = config->lobby_bell};
    if (!make_nodes(self, error) ||
        !(self->guard = guard_start(self->posts, post_count, config->debug, log, error)) ||
        !open_nodes(self, error)) {
        runtime_destroy(self);
        return NULL;
    }
    for (uint32_t member = 0; member < members; member++) {
        node_release(self->group.members[member]);
    }
    while (!runtime_healthy(self)) {
        clock_sleep(CLOCK_MS);
    }
    return self;
}

/* ---- Stopping ------------------------------------------------------------------------------ */

static void stop_threads(runtime *self) {
    for (uint32_t member = 0; member < self->group.size; member++) {
        self->group.members[member]->stopping = true;
    }
    eventfd_write(self->group.lobby_bell, 1);
    for (uint32_t member = 0; member < self->group.size; member++) {
        node_join(self->group.members[member]);
    }
}

/* With the threads gone, carries their last messages until none is left. */
static void settle(runtime *self) {
    for (bool moving = true; moving;) {
        moving = node_read_inputs(&self->porter.node);
        porter_update(&self->porter);
        for (uint32_t i = 0; i < runtime_workers(self); i++) {
            moving |= node_read_inputs(&self->workers[i].node);
            moving |= !shard_flush(self->workers[i].shard);
            moving |= spsc_backlog(self->porter.node.inputs[i + 1]) > 0;
        }
    }
}

static void set_mode(lobby *lobby, void *mode) {
    lobby_set_mode(lobby, *(const lobby_mode *)mode);
}

bool runtime_stop(runtime *self, runtime_ending ending) {
    bool closing = ending == RUNTIME_SHUT_DOWN;
    runtime_call(self, set_mode, &(lobby_mode){closing ? LOBBY_STOPPING : LOBBY_PAUSED});
    uint64_t patience_ms = closing ? CLOSING_PATIENCE_MS : JOINS_PATIENCE_MS;
    uint64_t deadline_ns = clock_now() + patience_ms * CLOCK_MS;
    lobby_stats left = porter_get_stats(&self->porter);
    while ((closing ? left.rooms : left.joining) > 0 && clock_now() < deadline_ns) {
        clock_sleep(CLOCK_MS);
        left = porter_get_stats(&self->porter);
    }
    stop_threads(self);
    settle(self);
    live_checkpoint(self->config.live);
    return !closing || left.rooms == 0;
}

void runtime_destroy(runtime *self) {
    if (!self) {
        return;
    }
    stop_threads(self);
    guard_stop(self->guard);
    for (uint32_t i = 0; i < runtime_workers(self); i++) {
        worker_destroy(&self->workers[i]);
    }
    porter_destroy(&self->porter);
    munmap(self, self->mapped);
}
