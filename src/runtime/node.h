/* What the lobby's thread and a worker's have in common: a ring with its sockets and streams, an
 * input queue from each of the others, and the node_host made of those. */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "base/spsc.h"
#include "runtime/datagrams.h"
#include "runtime/guard.h"
#include "runtime/stream.h"

typedef struct node node;

/* Shared by all. The lobby is member 0 and worker N is member N + 1, as in a group of sockets. */
typedef struct node_group {
    const sockets *sockets;
    logger log;
    uint32_t size;
    node *members[SOCKETS_GROUP_MAX];
    int lobby_bell; /* an eventfd */
} node_group;

/* A struct of counters that one thread publishes for others to read, a word at a time. */
#define NODE_BOARD(type)                                                                           \
    struct {                                                                                       \
        _Atomic uint64_t words[(sizeof(type) + 7) / 8];                                            \
    }
void node_publish(_Atomic uint64_t *words, const void *from, size_t size);
void node_read(const _Atomic uint64_t *words, void *into, size_t size);

/* The thread's own part. Each is given the node. */
typedef struct node_role {
    bool (*open)(node *self, char error[TR_ERROR_SIZE]);
    void (*turn)(node *self); /* waits for work, and does it */
    void (*receive)(void *self, const datagram *received);
    void (*deliver)(node *self, message letter);
} node_role;

struct node {
    node_group *group;
    const node_role *role;
    uint32_t member;
    guard_post *post;
    spsc *inputs[SOCKETS_GROUP_MAX]; /* by sender */
    ring ring;
    datagrams *datagrams;
    stream_set streams;
    bool wrote_to_lobby;
    runtime_io io;
    NODE_BOARD(runtime_io) published;

    pthread_t thread;
    bool has_thread;
    sem_t opened, released;
    char *error; /* for the thread to fill in, if it cannot open */
    _Atomic bool stopping;
};

/* On a zeroed node. Whether or not it succeeds, call node_destroy. */
bool node_init(node *self, node_group *group, uint32_t member, const node_role *role,
               guard_post *post);
/* Starts the thread, on `cpu` unless that is negative, and waits for it to set up its ring. */
bool node_open(node *self, const char *name, int cpu, char error[TR_ERROR_SIZE]);
/* Lets it run. */
void node_release(node *self);
/* Ask with `stopping`, then wait here. The node then sends nothing, and is the caller's. */
void node_join(node *self);
void node_destroy(node *self);

node_host node_make_host(node *self);
/* Hands the role what the other threads have queued. False if there was nothing. */
bool node_read_inputs(node *self);
/* Ends a turn: sends what has been queued, wakes the lobby if it has mail, and shows life. */
void node_finish_turn(node *self);
runtime_io node_get_io(const node *self);

/* sem_wait, through any signal. */
void node_await(sem_t *signal);
