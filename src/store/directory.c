#include "store/directory.h"

#include <stdio.h>
#include <sys/param.h>

#include "base/text.h"
#include "store/json.h"
#include "store/listing.h"
#include "store/state.h"

enum {
    MINUTE_MS = 60 * SECOND_MS,
    HOUR_MS = 60 * MINUTE_MS,
    SWEEP_MS = MINUTE_MS,
};

/* Rooms are in PostgreSQL alone, so these may use what only it has. */
static const char renew_rooms_sql[] =
    "WITH batch (name, players, free_seats) AS ({batch})"
    " INSERT INTO tickring_rooms AS r (game, fleet, name, host, players, free_seats, expires_ms)"
    " SELECT DISTINCT ON (b.name) $1, $2, b.name, $3, CAST(b.players AS INTEGER),"
    "  CAST(b.free_seats AS INTEGER), {now} + $4"
    " FROM batch b ORDER BY b.name ON CONFLICT (game, fleet, name) DO UPDATE SET"
    "  host = excluded.host, players = excluded.players, free_seats = excluded.free_seats,"
    "  expires_ms = greatest(r.expires_ms, excluded.expires_ms)"
    " WHERE r.host = excluded.host OR NOT " ROOM_STANDS;

enum { KIND_ORDERED = 1, KIND_ONCE = 2 };

/* A row gives way to an order, and to its own next match. Once it has lapsed it gives way to any
 * room, unless it is all that says that an order's name is spent. A host that a room has just left
 * may still list it. */
static const char list_matches_sql[] =
    "WITH batch (room, id, follows, kind, flags, settings, state) AS ({batch})"
    " INSERT INTO tickring_matches AS m"
    "  (game, fleet, room, host, id, ordered, once, open, settings, state, expires_ms)"
    " SELECT DISTINCT ON (b.room) $1, $2, b.room, $3, b.id, CAST(b.kind AS INTEGER) & 1,"
    "  CAST(b.kind AS INTEGER) >> 1, CAST(b.flags AS INTEGER), CAST(b.settings AS {json}),"
    "  CAST(b.state AS {json}), {now} + $4"
    " FROM batch b ORDER BY b.room ON CONFLICT (game, fleet, room) DO UPDATE SET"
    "  host = excluded.host, id = excluded.id, ordered = excluded.ordered, once = excluded.once,"
    "  open = excluded.open, settings = excluded.settings, state = excluded.state,"
    "  expires_ms = excluded.expires_ms"
    " WHERE $5 = 1 OR (m.id = excluded.id AND (m.host = $3 OR m.expires_ms <= {now}))"
    "  OR (m.ordered = 0 AND (excluded.ordered = 1 OR m.host = $3 OR m.expires_ms <= {now}))"
    "  OR (m.expires_ms <= {now} AND (excluded.ordered = 1 OR (m.once = 0 AND NOT EXISTS"
    "   (SELECT 1 FROM tickring_results r WHERE r.game = $1 AND r.id = m.id))))"
    "  OR EXISTS (SELECT 1 FROM batch b WHERE b.room = m.room AND b.follows = m.id)";

/* How long a row is kept past its end. A token's hour is in case a host's clock is behind. */
static const struct {
    const char *sql;
    int64_t kept_ms;
} sweeps[] = {
    {"DELETE FROM tickring_tokens WHERE expires_ms < {now} - $1", HOUR_MS},
    {"DELETE FROM tickring_hosts WHERE expires_ms < {now} - $1", HOUR_MS},
    {"DELETE FROM tickring_builds WHERE expires_ms < {now} - $1", 0},
    {"DELETE FROM tickring_addresses WHERE expires_ms < {now} - $1", 0},
    {"DELETE FROM tickring_rooms WHERE expires_ms < {now} - $1", MINUTE_MS},
    {"DELETE FROM tickring_matches WHERE expires_ms < {now} - $1", DIRECTORY_NAME_SPENT_MS},
    {"DELETE FROM tickring_matches WHERE ordered = 0 AND expires_ms < {now} - $1", 0},
    {"DELETE FROM tickring_moves WHERE decided_ms < {now} - $1",
     (int64_t)STORE_MOVE_KEPT_DAYS * 24 * HOUR_MS},
    {"DELETE FROM tickring_evictions WHERE expires_ms < {now} - $1", 0},
};

store_host directory_read_host(const sql_row *row) {
    store_host host;
    snprintf(host.address, sizeof host.address, "%s", sql_row_text(row, HOST_COLUMN_ADDRESS));
    snprintf(host.play_url, sizeof host.play_url, "%s", sql_row_text(row, HOST_COLUMN_PLAY_URL));
    snprintf(host.others, sizeof host.others, "%s", sql_row_text(row, HOST_COLUMN_OTHERS) ?: "");
    return host;
}

/* ---- The lobby's thread -------------------------------------------------------------------- */

void directory_publish(void *context, const store_listing *listing) {
    store *self = context;
    store_directory *directory = &self->directory;
    bool no_space = listing->draining || listing->free_seats == 0;
    pthread_mutex_lock(&directory->lock);
    if (no_space != directory->no_space || listing->draining != directory->listing.draining ||
        !directory->listing.rooms) {
        directory->urgent = true;
    }
    directory->no_space = no_space;
    directory->listing = *listing;
    directory->listing.rooms = directory->rooms;
    directory->listing.room_count = MIN(listing->room_count, self->config.max_players);
    for (uint32_t i = 0; i < directory->listing.room_count; i++) {
        directory->rooms[i] = listing->rooms[i];
    }
    pthread_mutex_unlock(&directory->lock);
}

/* ---- Any thread ---------------------------------------------------------------------------- */

bool directory_lists(store_directory *directory, const char *room) {
    bool listed = false;
    pthread_mutex_lock(&directory->lock);
    for (uint32_t i = 0; i < directory->listing.room_count && !listed; i++) {
        listed = strncmp(directory->rooms[i].name, room, TR_NAME_SIZE) == 0;
    }
    pthread_mutex_unlock(&directory->lock);
    return listed;
}

enum { VALUE_SETTINGS = 5, VALUE_STATE };

/* Free the text of those two values. */
static sql_tuple match_tuple(const schema *tables, const store_room *room) {
    json_t *state = listing_state_json(tables, room);
    sql_tuple made = {{sql_text(room->name), sql_id(room->match ?: room->id), sql_id(room->follows),
                       sql_integer((room->match ? KIND_ORDERED : 0) | (room->once ? KIND_ONCE : 0)),
                       sql_integer(room->flags),
                       sql_text(record_to_text(&tables->settings, RECORD_ALL, room->settings)),
                       sql_text(json_dumps(state, RECORD_JSON_FLAGS))}};
    json_decref(state);
    return made;
}

bool directory_list_orders(store *self, database *db, const store_room *rooms, size_t count,
                           bool just_ordered) {
    sql_tuple *batch = calloc(count, sizeof *batch);
    if (!batch) {
        return fail(db->error, "out of memory");
    }
    sql_statement statement = {
        .sql = list_matches_sql,
        .parameters = {{sql_text(self->game), sql_integer(self->fleet),
                        sql_text(self->host.address), sql_integer(LEASE_MS),
                        sql_flag(just_ordered)}},
        .batch = batch,
    };
    for (const store_room *room = rooms; room < rooms + count; room++) {
        if (room->match || room->flags) {
            batch[statement.batch_count++] = match_tuple(self->config.schema, room);
        }
    }
    bool worked = statement.batch_count == 0 || database_execute(db, &statement);
    for (size_t i = 0; i < statement.batch_count; i++) {
        free((void *)batch[i].values[VALUE_SETTINGS].text);
        free((void *)batch[i].values[VALUE_STATE].text);
    }
    free(batch);
    return worked;
}

/* ---- The store's thread -------------------------------------------------------------------- */

/* Copies the listing, with only the rooms that have names. */
static store_listing take_listing(store_directory *directory) {
    pthread_mutex_lock(&directory->lock);
    directory->urgent = false;
    store_listing taken = {.rooms = directory->offered,
                           .free_seats = directory->listing.free_seats,
                           .draining = directory->listing.draining,
                           .moving_out = directory->listing.moving_out};
    for (uint32_t i = 0; i < directory->listing.room_count; i++) {
        store_room room = directory->rooms[i];
        text_clean(room.name, sizeof room.name);
        if (room.name[0]) {
            directory->offered[taken.room_count++] = room;
        }
    }
    pthread_mutex_unlock(&directory->lock);
    return taken;
}

static bool renew_batch(store *self, const store_room *rooms, size_t count) {
    sql_tuple *batch = calloc(count, sizeof *batch);
    if (!batch) {
        return fail(self->db.error, "out of memory");
    }
    for (size_t i = 0; i < count; i++) {
        batch[i] = (sql_tuple){{sql_text(rooms[i].name), sql_integer(rooms[i].players),
                                sql_integer(rooms[i].free_seats)}};
    }
    sql_statement statement = {
        .sql = renew_rooms_sql,
        .parameters = {{sql_text(self->game), sql_integer(self->fleet),
                        sql_text(self->host.address), sql_integer(LEASE_MS)}},
        .batch = batch,
        .batch_count = count,
    };
    bool worked = database_execute(&self->db, &statement);
    free(batch);
    return worked;
}

static bool renew_rooms(store *self, const store_listing *listing) {
    bool worked = true;
    for (size_t first = 0; worked && first < listing->room_count; first += SQL_BATCH_MAX) {
        size_t count = MIN(listing->room_count - first, SQL_BATCH_MAX);
        const store_room *rooms = listing->rooms + first;
        worked = ((listing->draining && !listing->moving_out) || renew_batch(self, rooms, count)) &&
                 directory_list_orders(self, &self->db, rooms, count, false);
    }
    return worked;
}

static bool sweep(store *self) {
    self->directory.sweep_ms = monotonic_ms() + SWEEP_MS;
    bool worked = true;
    for (size_t i = 0; worked && i < TR_COUNT(sweeps); i++) {
        sql_statement statement = {.sql = sweeps[i].sql,
                                   .parameters = {{sql_integer(sweeps[i].kept_ms)}}};
        worked = database_execute(&self->db, &statement);
    }
    return worked;
}

bool directory_renew(store *self) {
    assert(store_owned(self));
    store_listing listing = take_listing(&self->directory);
    bool renewed = lease_renew(self, &listing);
    self->directory.reachable = renewed;
    if (!renewed || (self->db.driver->shared && !renew_rooms(self, &listing))) {
        return false;
    }
    return monotonic_ms() < self->directory.sweep_ms || sweep(self);
}
