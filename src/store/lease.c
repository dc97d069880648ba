#include "store/lease.h"

#include "store/state.h"

static const char renew_host_sql[] =
    "INSERT INTO tickring_hosts (game, fleet, address, play_url, free_seats, draining, expires_ms)"
    " VALUES ($1, $2, $3, $4, $5, $6, {now} + $7) ON CONFLICT (game, address) DO UPDATE SET"
    "  fleet = excluded.fleet, play_url = excluded.play_url, free_seats = excluded.free_seats,"
    "  draining = excluded.draining, expires_ms = excluded.expires_ms"
    " RETURNING expires_ms, (SELECT 1 FROM tickring_matches m"
    "  WHERE m.game = $1 AND m.fleet = $2 AND m.host <> $3 AND m.ordered = 1 LIMIT 1)";

static const char remove_host_sql[] = "DELETE FROM tickring_hosts WHERE game = $1 AND address = $2";

/* These expire in case a host of release 1.0.0, which writes none, takes this address. */
enum { DETAILS_KEPT_MS = 30000, DETAILS_RENEW_MS = 10000 };

static const char name_build_sql[] =
    "INSERT INTO tickring_builds (game, address, build, expires_ms)"
    " VALUES ($1, $2, $3, {now} + $4) ON CONFLICT (game, address) DO UPDATE SET"
    "  build = excluded.build, expires_ms = excluded.expires_ms";

static const char list_addresses_sql[] =
    "INSERT INTO tickring_addresses (game, address, others, expires_ms)"
    " VALUES ($1, $2, $3, {now} + $4) ON CONFLICT (game, address) DO UPDATE SET"
    "  others = excluded.others, expires_ms = excluded.expires_ms";

static const char find_company_sql[] =
    "SELECT 1 FROM tickring_hosts WHERE fleet = $1 AND address <> $2 LIMIT 1";

static bool write_detail(store *self, const char *sql, const char *text) {
    sql_statement statement = {.sql = sql,
                               .parameters = {{sql_text(self->game), sql_text(self->host.address),
                                               sql_text(text), sql_integer(DETAILS_KEPT_MS)}}};
    return database_execute(&self->db, &statement);
}

/* Before the lease, so that a host is never offered under the name of the build before. */
static bool write_details(store *self) {
    if (lease_held(&self->lease) && monotonic_ms() < self->lease.details_ms) {
        return true;
    }
    self->lease.details_ms = monotonic_ms() + DETAILS_RENEW_MS;
    return write_detail(self, name_build_sql, self->build) &&
           (!self->host.others[0] || write_detail(self, list_addresses_sql, self->host.others));
}

void lease_look_for_company(store *self) {
    store_lease *lease = &self->lease;
    if (self->profile_type->saved || self->db.driver->shared || !lease_held(lease) ||
        monotonic_ms() < lease->look_ms) {
        return;
    }
    bool first_look = lease->look_ms == 0;
    lease->look_ms = monotonic_ms() + LEASE_RENEW_MS;
    sql_statement statement = {
        .sql = find_company_sql,
        .parameters = {{sql_integer(self->fleet), sql_text(self->host.address)}},
    };
    sql_rows others;
    if (database_query(&self->db, &statement, &others)) {
        lease->alone = others.count == 0;
    }
    if (first_look && others.count > 0) { /* they have yet to see this host, and renew */
        lease->take_over_ms = lease->look_ms + LEASE_RENEW_MS;
    }
    sql_rows_free(&others);
}

bool lease_renew(store *self, const store_listing *listing) {
    assert(store_owned(self));
    sql_statement statement = {
        .sql = renew_host_sql,
        .parameters = {{sql_text(self->game), sql_integer(self->fleet),
                        sql_text(self->host.address), sql_text(self->host.play_url),
                        sql_integer(listing->free_seats),
                        sql_integer(listing->moving_out ? 2 : listing->draining),
                        sql_integer(LEASE_MS)}},
    };
    store_lease *lease = &self->lease;
    lease->sure_until_ms = monotonic_ms() + LEASE_MS;
    sql_rows renewed = {0};
    bool worked = write_details(self) && database_query(&self->db, &statement, &renewed);
    lease->expires_unix_ms = renewed.count > 0 ? (int64_t)sql_row_number(&renewed.at[0], 0) : 0;
    if (renewed.count > 0) {
        self->directory.others_take_orders = sql_row_number(&renewed.at[0], 1) != 0;
    }
    sql_rows_free(&renewed);
    if (!worked) {
        return false;
    }
    uint64_t now_ms = monotonic_ms();
    /* A host that renewed just before this one may by now have lapsed. */
    if (now_ms > lease->renewed_ms + LEASE_MS - LEASE_RENEW_MS) {
        lease->take_over_ms = now_ms + LEASE_MS;
    }
    lease->renewed_ms = now_ms;
    lease->renew_ms = now_ms + LEASE_RENEW_MS;
    return true;
}

void lease_end(store *self) {
    /* Another host could at once take a player whose save had not landed. */
    assert(store_owned(self) && lease_held(&self->lease) && self->saves.count == 0);
    sql_statement statement = {
        .sql = remove_host_sql,
        .parameters = {{sql_text(self->game), sql_text(self->host.address)}},
    };
    database_execute(&self->db, &statement);
    self->lease.expires_unix_ms = 0;
}
