/* What the lobby's thread and a worker have in common: a datagram path, a ring for WebSockets, a
 * queue from each of the other threads, and the node_hooks made of those. */
#pragma once

#include <pthread.h>

#include "base/spsc.h"
#include "runtime/await.h"
#include "runtime/datagram_path.h"
#include "runtime/published.h"
#include "runtime/stream.h"
#include "runtime/watchdog.h"

typedef struct io_thread io_thread;

enum { LOBBY_MEMBER = 0 }; /* and worker N is member N + 1, as in a group of sockets */

/* Shared by all. */
typedef struct thread_group {
    /* Called on each thread, once its ring is open. */
    datagram_path *(*open_path)(const void *context, io_thread *thread, char error[TR_ERROR_SIZE]);
    const void *context;
    logger log;
    int lobby_wakeup; /* an eventfd; workers wake only on their timers */
    uint32_t size;
    io_thread *members[1 + SHARDS_MAX];
} thread_group;

/* What makes it the lobby's or a worker. Each is given the io_thread. */
typedef struct thread_role {
    bool (*open)(void *self, char error[TR_ERROR_SIZE]);
    void (*turn)(void *self); /* waits for work, and does it */
    void (*receive)(void *self, const datagram *received, size_t count);
    void (*deliver)(void *self, bytes message);
} thread_role;

/* Embed it first. */
struct io_thread {
    thread_group *group;
    const thread_role *role;
    uint32_t member;
    heartbeat *heartbeat;
    spsc *queues[1 + SHARDS_MAX]; /* to this thread, by the sender's member number */
    ring ring;
    datagram_path *path;
    stream_set streams;
    bool wakes_lobby; /* at the end of this turn */
    runtime_io io;
    PUBLISHED(runtime_io) published;

    pthread_t thread;
    bool has_thread;
    sem_t opened, released;
    char *error; /* for the thread to fill in, if it cannot open */
    _Atomic bool stopping;
};

/* On a zeroed one. Whether or not it succeeds, call io_thread_destroy. */
bool io_thread_init(io_thread *self, thread_group *group, uint32_t member, const thread_role *role,
                    heartbeat *heartbeat);
/* Starts the thread, on `cpus` unless that is NULL, and waits for its role to open. */
bool io_thread_open(io_thread *self, const char *name, const cpu_set_t *cpus,
                    char error[TR_ERROR_SIZE]);
/* Lets it take turns. */
void io_thread_release(io_thread *self);
/* Ask with `stopping`, then wait here. It then reaches no client, and is the caller's. */
void io_thread_join(io_thread *self);
void io_thread_destroy(io_thread *self);

node_hooks io_thread_hooks(io_thread *self);
/* Hands the role what the other threads have queued. False if there was nothing. */
bool io_thread_read_queues(io_thread *self);
/* Sends what has been queued, wakes the lobby if it has something to read, and beats the heart. */
void io_thread_finish_turn(io_thread *self);
/* From any thread. */
runtime_io io_thread_get_io(const io_thread *self);
