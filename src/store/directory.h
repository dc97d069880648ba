/* Which host has which room, and which have space. The lobby publishes a listing, the store's
 * thread writes it under the host's lease, and locate.c reads what all hosts have written.
 * Only a shared database has rooms in it.
 *
 * A room that is ordered, listed or open to parties also has a row in tickring_matches, which
 * listing.c reads. That is renewed even while its host drains. An ordered room's is kept for an
 * hour afterwards, so that no token for that match opens another room. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/units.h"
#include "store/database.h"
#include "store/store.h"

enum { DIRECTORY_NAME_SPENT_MS = 3600 * SECOND_MS }; /* as in the lobby */

/* Of a host `h` and a room `r`, where $1 is the game and $2 the fleet. */
#define HOST_OFFERED "h.game = $1 AND h.fleet = $2 AND h.draining = 0 AND h.expires_ms > {now}"
/* Its `draining` is 2 while it moves its rooms to other hosts. */
#define HOST_KEEPS_NAMES "h.game = $1 AND h.fleet = $2 AND h.draining <> 1 AND h.expires_ms > {now}"
/* The build of a host `h`, or `unknown` for one of release 1.0.0. */
#define HOST_BUILD(unknown)                                                                        \
    "coalesce((SELECT b.build FROM tickring_builds b"                                              \
    " WHERE b.game = h.game AND b.address = h.address AND b.expires_ms > {now}), " unknown ")"
/* What a statement that finds a host `h` returns first. */
#define HOST_COLUMNS                                                                               \
    "h.address, h.play_url, (SELECT a.others FROM tickring_addresses a"                            \
    " WHERE a.game = h.game AND a.address = h.address AND a.expires_ms > {now})"
enum { HOST_COLUMN_ADDRESS, HOST_COLUMN_PLAY_URL, HOST_COLUMN_OTHERS, HOST_COLUMN_COUNT };
#define ROOM_STANDS                                                                                \
    "(r.expires_ms > {now} AND EXISTS"                                                             \
    " (SELECT 1 FROM tickring_hosts h WHERE h.address = r.host AND " HOST_KEEPS_NAMES "))"

typedef struct store_directory {
    /* From the lobby's thread to the store's. The lock is never held while the database works. */
    pthread_mutex_t lock;
    store_listing listing; /* the latest; its `rooms` is NULL until there is one */
    store_room *rooms;     /* where those are kept, with space for config.max_players */

    /* Any thread reads these. */
    atomic_bool urgent;    /* the listing has changed too much to wait for the next renewal */
    atomic_bool no_space;  /* this host is full or draining */
    atomic_bool reachable; /* no renewal of the lease has failed since the last that worked */
    /* Another host has had an ordered room of late, or the database has yet to say. */
    atomic_bool others_take_orders;

    /* The store's thread's own. */
    store_room *offered; /* its copy of `rooms`, as large */
    uint64_t sweep_ms;
} store_directory;

store_host directory_read_host(const sql_row *row);

/* From the lobby's thread: store_port's `publish`. */
void directory_publish(void *context, const store_listing *listing);
/* From any thread: whether the latest listing has that room. */
bool directory_lists(store_directory *directory, const char *room);
/* On the thread that owns `db`: writes those rows, for at most SQL_BATCH_MAX rooms. Unless
 * `just_ordered`, another running match of the same name keeps its row. */
bool directory_list_orders(store *self, database *db, const store_room *rooms, size_t count,
                           bool just_ordered);
/* Renews the lease and the listing's rooms, and now and then deletes every table's expired rows. */
bool directory_renew(store *self);
