#include "runtime/runtime.h"

#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/text.h"
#include "runtime/clock.h"
#include "runtime/lifetime.h"
#include "runtime/lobby_thread.h"
#include "runtime/socket_path.h"
#include "runtime/worker.h"

enum { JOINS_PATIENCE_MS = 6000, CLOSING_PATIENCE_MS = 5000 };

struct runtime {
    runtime_config config;
    thread_group group;
    lobby_thread lobby;
    watchdog *watchdog;
    heartbeat *heartbeats; /* each worker's, the lobby's, then the builders' */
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
    lobby_stats stats = lobby_thread_get_stats(&self->lobby);
    return (runtime_lobby_stats){
        .lobby = stats,
        .io = io_thread_get_io(&self->lobby.thread),
        .advancing = heartbeat_is_recent(self->lobby.thread.heartbeat),
        .xdp = xdp_get_stats(self->config.xdp),
        .log_lines_dropped = logsink_dropped(self->config.log),
        .rooms_recovered = stats.recovered,
        .rooms_set_aside = stats.lost + self->lobby.unreadable,
    };
}

static bool all_advance(const runtime *self) {
    bool healthy = true;
    for (uint32_t member = 0; member < self->group.size; member++) {
        healthy = healthy && heartbeat_is_recent(&self->heartbeats[member]);
    }
    return healthy;
}

bool runtime_healthy(const runtime *self) {
    return all_advance(self) && lobby_thread_get_stats(&self->lobby).loading == 0;
}

void runtime_call(runtime *self, void (*job)(lobby *lobby, void *context), void *context) {
    lobby_thread_call(&self->lobby, job, context);
}

void runtime_adopt_stream(runtime *self, int socket, bytes extra) {
    lobby_thread_adopt_stream(&self->lobby, socket, extra);
}

/* ---- Starting ------------------------------------------------------------------------------ */

static datagram_path *open_path(const void *context, io_thread *thread, char error[TR_ERROR_SIZE]) {
    const runtime_config *given = context;
    socket_path_config config = {.ring = &thread->ring,
                                 .sockets = given->sockets,
                                 .member = thread->member,
                                 .counters = &thread->io,
                                 .receiver = {thread->role->receive, thread}};
    datagram_path *path = socket_path_create(&config, error);
    if (path && given->xdp && thread->member != LOBBY_MEMBER &&
        !(path = xdp_path_create(given->xdp, thread->member - 1, path, config.receiver,
                                 config.counters))) {
        fail(error, "out of memory");
    }
    return path;
}

static uint32_t builder_count(const runtime_config *config) {
    return MAX(MIN(config->lobby.shards, (uint32_t)CPU_COUNT(&config->cpus)), BUILDERS_MIN);
}

static bool make_threads(runtime *self, char error[TR_ERROR_SIZE]) {
    const runtime_config *config = &self->config;
    bool made =
        lobby_thread_init(&self->lobby, &self->group, &self->heartbeats[config->lobby.shards],
                          &config->lobby, config->live);
    self->lobby.builder_count = builder_count(config);
    int cpu = -1;
    for (uint32_t i = 0; i < config->lobby.shards; i++) {
        worker *each = &self->workers[i];
        shard_config shard = lobby_shard_config(&config->lobby, i);
        shard.save_interval_s = config->save_interval_s;
        made = worker_init(each, &self->group, &self->heartbeats[i], &shard) && made;
        do {
            cpu = (cpu + 1) % CPU_SETSIZE;
        } while (!CPU_ISSET(cpu, &config->cpus));
        each->cpu = config->pin ? cpu : -1;
    }
    return made || fail(error, "out of memory for %u workers", config->lobby.shards);
}

/* Workers first, so that no room is touched unless the server can run. */
static bool open_threads(runtime *self, char error[TR_ERROR_SIZE]) {
    for (uint32_t i = 0; i < runtime_workers(self); i++) {
        char name[24];
        snprintf(name, sizeof name, "worker %u", i);
        cpu_set_t cpus = self->config.cpus;
        if (self->config.pin) {
            CPU_ZERO(&cpus);
            CPU_SET(self->workers[i].cpu, &cpus);
        }
        if (!io_thread_open(&self->workers[i].thread, name, &cpus, error)) {
            return false;
        }
    }
    return io_thread_open(&self->lobby.thread, "lobby", NULL, error);
}

runtime *runtime_start(const runtime_config *config, char error[TR_ERROR_SIZE]) {
    uint32_t members = config->lobby.shards + 1, heartbeat_count = members + builder_count(config);
    size_t heartbeats_at = align_up(sizeof(runtime) + config->lobby.shards * sizeof(worker), 64);
    size_t size = heartbeats_at + heartbeat_count * sizeof(heartbeat);
    runtime *self = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (self == MAP_FAILED) {
        fail(error, "out of memory");
        return NULL;
    }
    logger log = logsink_logger(config->log);
    self->config = *config;
    self->mapped = size;
    self->heartbeats = (heartbeat *)((uint8_t *)self + heartbeats_at);
    self->group = (thread_group){.open_path = open_path,
                                 .context = &self->config,
                                 .log = log,
                                 .lobby_wakeup = config->lobby_wakeup,
                                 .size = members};
    if (!make_threads(self, error) ||
        !(self->watchdog =
              watchdog_start(self->heartbeats, heartbeat_count, config->debug, log, error)) ||
        !open_threads(self, error)) {
        runtime_destroy(self);
        return NULL;
    }
    for (uint32_t member = 0; member < members; member++) {
        io_thread_release(self->group.members[member]);
    }
    while (!all_advance(self)) {
        clock_sleep(MS_NS);
    }
    return self;
}

/* ---- Stopping ------------------------------------------------------------------------------ */

static void stop_threads(runtime *self) {
    for (uint32_t member = 0; member < self->group.size; member++) {
        self->group.members[member]->stopping = true;
    }
    eventfd_write(self->group.lobby_wakeup, 1);
    for (uint32_t member = 0; member < self->group.size; member++) {
        io_thread_join(self->group.members[member]);
    }
}

/* With the threads gone, carries their messages until every room has been closed or detached. */
static void stop_rooms(runtime *self) {
    lobby_set_mode(self->lobby.lobby, LOBBY_DETACHING);
    while (lobby_get_stats(self->lobby.lobby).rooms > 0) {
        lobby_thread_update(&self->lobby);
        for (uint32_t i = 0; i < runtime_workers(self); i++) {
            io_thread_read_queues(&self->workers[i].thread);
            shard_flush(self->workers[i].shard);
        }
        io_thread_read_queues(&self->lobby.thread);
    }
}

static void set_mode(lobby *lobby, void *mode) {
    lobby_set_mode(lobby, *(const lobby_mode *)mode);
}

static bool are_closed(const lobby_stats *stats) {
    return stats->rooms == 0;
}

static bool are_seated(const lobby_stats *stats) {
    return stats->joining == 0 && stats->building == 0;
}

static bool are_built(const lobby_stats *stats) {
    return stats->building == 0;
}

/* Matches go on meanwhile. */
static bool await(runtime *self, bool (*done)(const lobby_stats *stats), uint64_t patience_ms) {
    uint64_t deadline_ns = clock_now() + patience_ms * MS_NS;
    lobby_stats now = lobby_thread_get_stats(&self->lobby);
    while (!done(&now) && clock_now() < deadline_ns) {
        clock_sleep(MS_NS);
        now = lobby_thread_get_stats(&self->lobby);
    }
    return done(&now);
}

bool runtime_stop(runtime *self, runtime_ending ending) {
    bool closing = ending == RUNTIME_SHUT_DOWN;
    runtime_call(self, set_mode, &(lobby_mode){closing ? LOBBY_STOPPING : LOBBY_PAUSED});
    if (!closing) {
        await(self, are_seated, JOINS_PATIENCE_MS);
    }
    builders_cancel(self->lobby.builders);
    await(self, are_built, WATCHDOG_BUILD_MS);
    bool closed = closing && await(self, are_closed, CLOSING_PATIENCE_MS);
    stop_threads(self);
    stop_rooms(self);
    return !closing || closed;
}

void runtime_destroy(runtime *self) {
    if (!self) {
        return;
    }
    stop_threads(self);
    watchdog_stop(self->watchdog);
    for (uint32_t i = 0; i < runtime_workers(self); i++) {
        worker_destroy(&self->workers[i]);
    }
    lobby_thread_destroy(&self->lobby);
    munmap(self, self->mapped);
}
