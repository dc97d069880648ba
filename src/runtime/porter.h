/* The thread that runs the lobby. It has a ring and sockets of its own, so that a rush of joins or
 * of junk delays no tick, and it does for other threads what they want done in the lobby. */
#pragma once

#include "runtime/node.h"
#include "runtime/recovery.h"

typedef struct porter_job porter_job;

typedef struct porter {
    node node;
    lobby_config config;
    lobby *lobby;
    live *live;
    uint32_t recovery_threads; /* with as many posts, from its own on */
    recovery recovery;
    ring_op rung;
    uint64_t rings;
    bool listening;
    _Atomic(porter_job *) jobs; /* newest first; each lives on its caller's stack */
    NODE_BOARD(lobby_stats) published;
} porter;

/* On a zeroed porter; `config` needs no host. Whether or not it succeeds, call porter_destroy.
 * Opening its node recovers the rooms in `state`. */
bool porter_init(porter *self, node_group *group, guard_post *post, const lobby_config *config,
                 live *state);
void porter_destroy(porter *self);

/* From any other thread, while this one runs. */
void porter_call(porter *self, void (*job)(lobby *lobby, void *context), void *context);
void porter_adopt_stream(porter *self, int socket, bytes extra);
lobby_stats porter_get_stats(const porter *self);

/* Sets the lobby's time, and has it do what is due. */
void porter_update(porter *self);
