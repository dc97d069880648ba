/* A bad network, from a seed: the one link model of the bots, the chaos proxy, the simulator and
 * the tests. A path decides each datagram's fate, and a queue holds it until it is due. */
#pragma once

#include "base/bytes.h"

/* One direction. All zero is a perfect link. Chances are percentages of datagrams. */
typedef struct impair_config {
    double delay_ms;  /* one way: half of a round trip */
    double jitter_ms; /* a further 0 to this, drawn for each datagram, so it can reorder */
    double loss, duplicate;
    double reorder;         /* held back for one or two of the path's gaps between datagrams */
    double corrupt;         /* one bit flipped */
    double burst, burst_ms; /* the chance that a datagram starts that long a run of total loss */
    double blackout_ms, blackout_every_ms; /* total loss at the end of each period of the clock */
} impair_config;

typedef struct impair_counts {
    uint64_t offered, bytes;
    uint64_t lost, duplicated, reordered, corrupted; /* lost includes bursts and blackouts */
    uint64_t overflowed;                             /* the queue was full */
} impair_counts;

/* Set `config` and `seed`, and zero the rest. The config may be changed at any time. */
typedef struct impair_path {
    const impair_config *config;
    uint64_t seed; /* any value; it advances */
    uint64_t last_ns, burst_until_ns;
    impair_counts counts;
} impair_path;

typedef struct impair_datagram {
    uint64_t due_ns;
    uint64_t tag; /* the sender's own: whose it is, or where it goes */
    size_t size;
    uint8_t data[];
} impair_datagram;

/* Zero is an empty queue. Any number of paths may share one. Datagrams due at the same time
 * leave in the order in which they came. */
typedef struct impair_queue {
    struct impair_entry *heap;
    size_t count, capacity, bytes;
    uint64_t serial;
    impair_datagram *taken;
} impair_queue;

enum { IMPAIR_QUEUE_BYTES_MAX = 256 << 20 };

/* Queues none, one or two copies of `datagram`. */
void impair_send(impair_path *path, impair_queue *queue, uint64_t tag, bytes datagram,
                 uint64_t now_ns);
/* The next datagram that is due, which lasts until the next impair_take or impair_clear; or
 * NULL. */
impair_datagram *impair_take(impair_queue *queue, uint64_t now_ns);
/* UINT64_MAX when the queue is empty. */
uint64_t impair_due_ns(const impair_queue *queue);
/* Frees everything, and leaves an empty queue. */
void impair_clear(impair_queue *queue);

/* True if a datagram might as well skip the queue. */
bool impair_is_perfect(const impair_config *config);
/* The model's generator (SplitMix64), which also makes well-spread seeds from one. */
uint64_t impair_random(uint64_t *seed);
