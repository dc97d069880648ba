/* This host's lease, the rooms that it publishes under it, and finding the host for a token. */
#include "base/text.h"
#include "store/state.h"

enum { SWEEP_MS = 60000, PROMISE_SLACK_MS = 5000 };

#define OFFERED "h.game = $1 AND h.fleet = $2 AND h.draining = 0 AND h.expires_ms > {now}"
#define ROOM_STANDS                                                                                \
    "(r.expires_ms > {now} AND EXISTS"                                                             \
    " (SELECT 1 FROM tickring_hosts h WHERE h.address = r.host AND " OFFERED "))"

static const char renew_host[] =
    "INSERT INTO tickring_hosts (game, fleet, address, play_url, free_seats, draining, expires_ms)"
    " VALUES ($1, $2, $3, $4, $5, $6, {now} + $7) ON CONFLICT (game, address) DO UPDATE SET"
    "  fleet = excluded.fleet, play_url = excluded.play_url, free_seats = excluded.free_seats,"
    "  draining = excluded.draining, expires_ms = excluded.expires_ms"
    " RETURNING expires_ms";

/* The directory is PostgreSQL's alone, so these may use its own functions. */
static const char renew_rooms[] =
    "INSERT INTO tickring_rooms AS r (game, fleet, name, host, players, free_seats, expires_ms)"
    " SELECT $1, $2, key, $3, CAST(value->>0 AS INTEGER), CAST(value->>1 AS INTEGER), {now} + $5"
    " FROM json_each($4) ORDER BY key ON CONFLICT (game, fleet, name) DO UPDATE SET"
    "  host = excluded.host, players = excluded.players, free_seats = excluded.free_seats,"
    "  expires_ms = greatest(r.expires_ms, excluded.expires_ms)"
    " WHERE r.host = excluded.host OR NOT " ROOM_STANDS;

static const char find_room[] =
    "SELECT h.address, h.play_url FROM tickring_rooms r JOIN tickring_hosts h ON h.address = r.host"
    " WHERE r.game = $1 AND r.fleet = $2 AND r.name = $3 AND r.expires_ms > {now} + $4"
    "  AND " OFFERED;

static const char promise_room[] =
    "INSERT INTO tickring_rooms AS r (game, fleet, name, host, expires_ms)"
    " VALUES ($1, $2, $3, $4, {now} + $5) ON CONFLICT (game, fleet, name) DO UPDATE SET"
    "  host = CASE WHEN " ROOM_STANDS " THEN r.host ELSE excluded.host END,"
    "  expires_ms = greatest(r.expires_ms, excluded.expires_ms)";

/* At random, in proportion to free seats, so that a rush does not all land on one host. */
static const char find_space[] = "SELECT h.address, h.play_url FROM tickring_hosts h"
                                 " WHERE h.address <> $3 AND h.free_seats > 0 AND " OFFERED
                                 " ORDER BY -ln(1 - random()) / h.free_seats LIMIT 1";

/* A token is remembered for an hour past its end, in case a host's clock is behind. */
static const char *const sweeps[] = {
    "DELETE FROM tickring_tokens WHERE expires_ms < {now} - 3600000",
    "DELETE FROM tickring_hosts WHERE expires_ms < {now} - 3600000",
    "DELETE FROM tickring_rooms WHERE expires_ms < {now} - 60000",
    "DELETE FROM tickring_evictions WHERE expires_ms < {now}",
};

void lease_publish(void *context, const store_listing *listing) {
    store *self = context;
    uint32_t limit = self->config.max_players;
    bool no_space = listing->draining || listing->free_seats == 0;
    pthread_mutex_lock(&self->listing_lock);
    if (no_space != self->no_space || listing->draining != self->listing.draining ||
        !self->listing.rooms) {
        self->listing_urgent = true;
    }
    self->no_space = no_space;
    self->listing = *listing;
    self->listing.rooms = self->rooms;
    self->listing.room_count = listing->room_count < limit ? listing->room_count : limit;
    for (uint32_t i = 0; i < self->listing.room_count; i++) {
        self->rooms[i] = listing->rooms[i];
    }
    pthread_mutex_unlock(&self->listing_lock);
}

static json_t *copy_listing(store *self, store_listing *listing) {
    json_t *rooms = json_object();
    pthread_mutex_lock(&self->listing_lock);
    self->listing_urgent = false;
    *listing = self->listing;
    for (uint32_t i = 0; i < listing->room_count && !listing->draining; i++) {
        store_room *room = &self->rooms[i];
        text_clean(room->name, sizeof room->name);
        if (room->name[0]) {
            json_object_set_new(rooms, room->name,
                                json_pack("[ii]", (int)room->players, (int)room->free_seats));
        }
    }
    pthread_mutex_unlock(&self->listing_lock);
    return rooms;
}

static bool sweep(store *self) {
    bool worked = true;
    self->sweep_ms = monotonic_ms() + SWEEP_MS;
    for (size_t i = 0; worked && i < TR_COUNT(sweeps); i++) {
        worked = rows_done(database_query(&self->db, sweeps[i], "[]"));
    }
    return worked;
}

/* An outage ends every host's lease at once. So a host that has been without its own takes nobody
 * from another until `settled_ms`, by when the others have had their chance to renew and to write
 * the saves that they were holding. */
bool lease_renew(store *self) {
    store_listing listing;
    json_t *rooms = copy_listing(self, &listing);
    json_t *rows = database_query(&self->db, renew_host, "[sIssiii]", self->game, self->fleet,
                                  self->address, self->play_url, (int)listing.free_seats,
                                  (int)listing.draining, STORE_LEASE_MS);
    self->lease_expires = (json_int_t)row_number(json_array_get(rows, 0), 0);
    bool worked = rows_done(rows);
    self->reachable = worked;
    uint64_t now_ms = monotonic_ms();
    if (worked) {
        if (now_ms > self->renewed_ms + STORE_LEASE_MS - STORE_RENEW_MS) {
            self->settled_ms = now_ms + STORE_LEASE_MS;
        }
        self->renewed_ms = now_ms;
        self->renew_ms = now_ms + STORE_RENEW_MS;
    }
    if (worked && self->db.driver->shared && json_object_size(rooms) > 0) {
        worked = rows_done(database_query(&self->db, renew_rooms, "[sIsOi]", self->game,
                                          self->fleet, self->address, rooms, STORE_LEASE_MS));
    }
    json_decref(rooms);
    return worked && (now_ms < self->sweep_ms || sweep(self));
}

void lease_end(store *self) {
    json_decref(database_query(&self->db,
                               "DELETE FROM tickring_hosts WHERE game = $1 AND address = $2",
                               "[ss]", self->game, self->address));
}

static bool read_host(json_t *rows, store_host *host) {
    const json_t *row = json_array_get(rows, 0);
    bool found = row != NULL;
    if (found) {
        snprintf(host->address, sizeof host->address, "%s", row_text(row, 0));
        snprintf(host->play_url, sizeof host->play_url, "%s", row_text(row, 1));
    }
    json_decref(rows);
    return found;
}

static bool host_of_room(store *self, const char *room, json_int_t for_ms, store_host *host) {
    return read_host(
        database_query(&self->reader, find_room, "[sIsI]", self->game, self->fleet, room, for_ms),
        host);
}

static void choose_host(store *self, const char *room, json_int_t for_ms, bool any_host,
                        store_host *host) {
    if (*room && host_of_room(self, room, for_ms, host)) {
        return;
    }
    if (any_host) {
        read_host(database_query(&self->reader, find_space, "[sIs]", self->game, self->fleet,
                                 self->address),
                  host);
    }
    if (*room &&
        rows_done(database_query(&self->reader, promise_room, "[sIssI]", self->game, self->fleet,
                                 room, host->address, for_ms + PROMISE_SLACK_MS))) {
        host_of_room(self, room, 0, host);
    }
}

static bool locate(store *self, const char *room, uint32_t seconds, bool any_host,
                   store_host *host) {
    snprintf(host->address, sizeof host->address, "%s", self->address);
    snprintf(host->play_url, sizeof host->play_url, "%s", self->play_url);
    if (self->reachable && self->reader.driver->shared && (*room || any_host)) {
        pthread_mutex_lock(&self->reader_lock);
        if (self->reachable) {
            choose_host(self, room, (json_int_t)seconds * 1000, any_host, host);
        }
        pthread_mutex_unlock(&self->reader_lock);
    }
    return strcmp(host->address, self->address) != 0;
}

bool store_locate(store *self, const char *room, uint32_t seconds, store_host *host) {
    return locate(self, room, seconds, self->no_space, host);
}

bool store_take_name(store *self, const char *room, store_host *host) {
    return !locate(self, room, 0, false, host);
}
