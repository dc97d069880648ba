/* What the lobby and the shards both ask of whatever runs them: real threads and sockets, or a
 * simulator. Each calls its own host, on its own thread, and no callback may call back in. */
#pragma once

#include "base/log.h"
#include "link/packet.h"

enum { NODE_LOBBY = 255, SHARDS_MAX = 255 }; /* shards count from 0 */

/* Between the lobby and a shard. The host copies it, and keeps each pair's in order. */
typedef struct message {
    uint32_t kind;
    void *subject;
} message;

typedef struct datagram {
    address_pair from;
    uint64_t received_ns; /* when it reached this machine */
    uint32_t connection;  /* 0 from a socket; the lobby sets it when forwarding */
    bytes data;           /* borrowed for the call; at most DATAGRAM_IN_MAX matter */
} datagram;

typedef struct node_host {
    void *context;
    /* Room for TR_DATAGRAM_MAX bytes, or NULL if there is none: the datagram is then counted as
     * dropped. A buffer that is not sent may be handed out again. */
    uint8_t *(*buffer)(void *context);
    /* Sends the first `size` bytes of the latest buffer. */
    void (*send)(void *context, const address_pair *to, size_t size);
    /* Copies a datagram to another node, which is given it like one from its own socket.
     * False if the queue is full: it is dropped. */
    bool (*forward)(void *context, uint32_t node, const datagram *sealed);
    /* False if the queue is full: the message is kept, and offered again at each update. */
    bool (*post)(void *context, uint32_t node, message sent);
    /* A stream is a WebSocket, named by any number but 0. One payload is one binary message. A
     * stream that has gone or is too far behind loses it. */
    void (*stream_send)(void *context, uint64_t stream, bytes payload);
    /* Closes it after what has been sent. Nothing more is said of it, by either side. */
    void (*stream_close)(void *context, uint64_t stream);
    logger log;
} node_host;

typedef enum drop_reason {
    DROP_MALFORMED,   /* not a packet */
    DROP_UNKNOWN,     /* from no connection */
    DROP_FORGED,      /* its seal is wrong */
    DROP_REPLAYED,    /* a duplicate, or too old */
    DROP_BAD_TOKEN,   /* forged, expired, or for another game or server */
    DROP_SPENT_TOKEN, /* it has admitted someone already */
    DROP_FLOOD,       /* over its connection's rate */
    DROP_GARBAGE,     /* authentic, and no payload of ours */
    DROP_QUEUE_FULL,  /* on its way to another thread */
    DROP_SEND_FULL,   /* outgoing: no buffer */
    DROP_UNPROVEN,    /* outgoing: to a new address that has yet to answer */
    DROP_STALLED,     /* outgoing: a snapshot for a stream that is not reading */
    DROP_REASONS,
} drop_reason;

/* One word, for the `reason` label. */
const char *drop_name(drop_reason reason);

/* Totals. Datagrams and bytes count what was accepted and what was sent, streams included. */
typedef struct node_counters {
    uint64_t datagrams_in, bytes_in, datagrams_out, bytes_out;
    uint64_t forwarded;
    uint64_t dropped[DROP_REASONS];
} node_counters;
