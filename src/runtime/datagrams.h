/* Datagrams through a ring: a multishot receive on each socket from one ring of buffers, and sends
 * that are queued and submitted together. */
#pragma once

#include "runtime/ring.h"
#include "runtime/runtime.h"
#include "runtime/sockets.h"

typedef struct datagrams datagrams;

typedef struct datagrams_config {
    ring *ring;
    const sockets *sockets;
    uint32_t member;  /* which socket of each group */
    uint32_t buffers; /* a power of two; 0 takes the default */
    runtime_io *counters;
    void (*receive)(void *context, const datagram *received);
    void *context;
} datagrams_config;

datagrams *datagrams_create(const datagrams_config *config, char error[TR_ERROR_SIZE]);
/* After ring_close. */
void datagrams_destroy(datagrams *self);

/* Starts the receives that have stopped and could not be restarted then. Call on each wake. */
void datagrams_listen(datagrams *self);

/* As in node_host. A datagram that the socket has no room for is dropped and counted. */
uint8_t *datagrams_buffer(datagrams *self);
void datagrams_send(datagrams *self, const address_pair *to, size_t size);
