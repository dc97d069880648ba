/* Reading the directory: which host a token or a new room's name belongs to. Only PostgreSQL has
 * rooms in it, so all but the statements for builds may use what only it has. */
#include <stdio.h>

#include "base/text.h"
#include "store/state.h"

enum {
    PROMISE_SLACK_MS = 5000, /* a name is promised for this much longer than its token lasts */
    HOST_RETURN_MS = 10000,  /* a host whose lease ended this recently may yet recover its rooms */
};

/* $4 is how long a name stays spent, and $5 HOST_RETURN_MS. A result is the sure sign of an end:
 * it outlasts crashes, and the room may be gone before its host has listed it as ended.
 * $6 is set just after an outage, which lets every row lapse. A match whose row outlasts its host's
 * was running at that host's last renewal. */
static const char find_order_sql[] =
    "SELECT " HOST_COLUMNS ", m.id, m.host, CASE"
    "  WHEN EXISTS (SELECT 1 FROM tickring_results r WHERE r.game = $1 AND r.id = m.id) THEN 'over'"
    "  WHEN m.expires_ms > {now} AND h.address IS NOT NULL THEN 'running'"
    "  WHEN $6 = 1 OR (m.expires_ms >= h.expires_ms AND h.expires_ms > {now} - $5) THEN 'silent'"
    "  WHEN m.once = 0 THEN 'free'"
    "  WHEN h.expires_ms > {now} THEN 'unlisted'"
    "  WHEN h.expires_ms > {now} - $5 THEN 'silent' ELSE 'over' END"
    " FROM tickring_matches m LEFT JOIN tickring_hosts h ON h.game = $1 AND h.address = m.host"
    " WHERE m.game = $1 AND m.fleet = $2 AND m.room = $3 AND m.ordered = 1"
    "  AND m.expires_ms > {now} - $4";

static const char find_room_sql[] =
    "SELECT " HOST_COLUMNS " FROM tickring_rooms r JOIN tickring_hosts h ON h.address = r.host"
    " WHERE r.game = $1 AND r.fleet = $2 AND r.name = $3 AND r.expires_ms > {now} + $4"
    "  AND " HOST_KEEPS_NAMES;

static const char promise_room_sql[] =
    "INSERT INTO tickring_rooms AS r (game, fleet, name, host, expires_ms)"
    " VALUES ($1, $2, $3, $4, {now} + $5) ON CONFLICT (game, fleet, name) DO UPDATE SET"
    "  host = CASE WHEN " ROOM_STANDS " THEN r.host ELSE excluded.host END,"
    "  expires_ms = greatest(r.expires_ms, excluded.expires_ms)";

/* At random, in proportion to free seats, so that a rush does not all land on one host. */
static const char find_space_sql[] =
    "SELECT " HOST_COLUMNS " FROM tickring_hosts h"
    " WHERE h.address <> $3 AND h.free_seats > 0 AND " HOST_OFFERED
    " AND " HOST_BUILD("$4") " = $4"
                             " ORDER BY -ln(1 - random()) / h.free_seats LIMIT 1";

/* Another host of build $4, even a full one, or one that may be restarting. */
static const char find_build_sql[] =
    "SELECT " HOST_COLUMNS ", CASE WHEN h.expires_ms > {now} THEN 1 ELSE 0 END AS leased"
    " FROM tickring_hosts h WHERE h.game = $1 AND h.fleet = $2 AND h.address <> $3"
    "  AND " HOST_BUILD("''") " = $4 AND h.draining = 0 AND h.expires_ms > {now} - $5"
                              " ORDER BY leased DESC, h.address LIMIT 1";

static const char runs_other_build_sql[] =
    "SELECT 1 FROM tickring_hosts h WHERE h.game = $1 AND h.address = $2"
    " AND " HOST_BUILD("$3") " <> $3";

enum { COLUMN_MATCH = HOST_COLUMN_COUNT, COLUMN_ORDER_HOST, COLUMN_STATE }; /* of find_order_sql */
enum { COLUMN_LEASED = HOST_COLUMN_COUNT };                                 /* of find_build_sql */

typedef struct question {
    store_room room;
    build_parts parts; /* of `build` */
    char build[TR_BUILD_SIZE];
    bool build_given;
    int64_t for_ms;
    bool spent_here;
    store_place *place; /* the asker's */
} question;

/* ---- On the reader's thread ---------------------------------------------------------------- */

/* Leaves `host` alone if there is no such host, or no answer. */
static bool find_host(store *self, const sql_statement *statement, store_host *host) {
    sql_rows hosts;
    bool found = database_query(&self->reader.db, statement, &hosts) && hosts.count > 0;
    if (found) {
        *host = directory_read_host(&hosts.at[0]);
    }
    sql_rows_free(&hosts);
    return found;
}

/* Only if the name is that host's for another `for_ms`. */
static bool find_room(store *self, const question *wanted, int64_t for_ms, store_host *host) {
    sql_statement statement = {
        .sql = find_room_sql,
        .parameters = {{sql_text(wanted->parts.game), sql_integer(self->fleet),
                        sql_text(wanted->room.name), sql_integer(for_ms)}},
    };
    return find_host(self, &statement, host);
}

static void find_space(store *self, const question *wanted, store_host *host) {
    sql_statement statement = {
        .sql = find_space_sql,
        .parameters = {{sql_text(wanted->parts.game), sql_integer(self->fleet),
                        sql_text(self->host.address), sql_text(wanted->build)}},
    };
    find_host(self, &statement, host);
}

/* A name that another host has already stays that host's, for at least as long. */
static bool promise_room(store *self, const question *wanted, int64_t for_ms,
                         const store_host *host) {
    sql_statement statement = {
        .sql = promise_room_sql,
        .parameters = {{sql_text(wanted->parts.game), sql_integer(self->fleet),
                        sql_text(wanted->room.name), sql_text(host->address),
                        sql_integer(for_ms + PROMISE_SLACK_MS)}},
    };
    return database_execute(&self->reader.db, &statement);
}

static void choose_host(store *self, const question *wanted, int64_t for_ms, bool prefer_another,
                        store_host *host) {
    const char *room = wanted->room.name;
    if (*room && find_room(self, wanted, for_ms, host)) {
        return;
    }
    if (prefer_another) {
        find_space(self, wanted, host);
    }
    if (*room && promise_room(self, wanted, for_ms, host)) {
        find_room(self, wanted, 0, host);
    }
}

/* False if the order no longer holds the name. A token that is bound to a match is refused, with
 * the reason, by any host that does not run it. */
static bool follow_order(store *self, const question *wanted, const sql_row *order,
                         store_place *place) {
    const char *state = sql_row_text(order, COLUMN_STATE);
    if (strcmp(state, "free") == 0) {
        return false;
    }
    /* A host of release 1.0.0 may have taken a new order of that name, and lists none. */
    store_host holder;
    if (strcmp(state, "running") != 0 && find_room(self, wanted, 0, &holder) &&
        strcmp(holder.address, sql_row_text(order, COLUMN_ORDER_HOST)) != 0) {
        place->host = holder;
        return true;
    }
    place->match = sql_row_number(order, COLUMN_MATCH);
    if (strcmp(state, "silent") == 0) {
        place->unknown = "the host of that match is not answering: try again shortly";
    } else if (strcmp(state, "over") != 0) {
        place->host = directory_read_host(order);
    }
    return true;
}

/* Without the database, a room that is not here may be another host's order. */
static bool is_in_doubt(store *self, const char *room) {
    return *room && self->directory.others_take_orders && !directory_lists(&self->directory, room);
}

/* None for a token that names no room. */
static bool find_order(store *self, const question *wanted, sql_rows *orders) {
    sql_statement statement = {
        .sql = find_order_sql,
        .parameters = {{sql_text(wanted->parts.game), sql_integer(self->fleet),
                        sql_text(wanted->room.name), sql_integer(DIRECTORY_NAME_SPENT_MS),
                        sql_integer(HOST_RETURN_MS), sql_flag(!lease_may_take_over(&self->lease))}},
    };
    *orders = (sql_rows){0};
    return !wanted->room.name[0] || database_query(&self->reader.db, &statement, orders);
}

static void place_own_build(store *self, const question *wanted, store_place *place) {
    const char *room = wanted->room.name;
    sql_rows orders = {0};
    /* `reachable` before the lease, which is set ahead of it. */
    if (!self->directory.reachable || !find_order(self, wanted, &orders)) {
        place->unknown = is_in_doubt(self, room) ? "the database is away, so only the host of that "
                                                   "room can give tokens for it: try again shortly"
                                                 : NULL;
    } else if (orders.count == 0 || !follow_order(self, wanted, &orders.at[0], place)) {
        if (wanted->spent_here) {
            find_room(self, wanted, 0, &place->host);
        } else {
            choose_host(self, wanted, wanted->for_ms, self->directory.no_space, &place->host);
        }
    }
    sql_rows_free(&orders);
}

/* Sets `host` to one that runs the build, or else says why there is none. */
static bool find_build(store *self, const question *wanted, store_place *place) {
    sql_statement statement = {
        .sql = find_build_sql,
        .parameters = {{sql_text(wanted->parts.game), sql_integer(self->fleet),
                        sql_text(self->host.address), sql_text(wanted->build),
                        sql_integer(HOST_RETURN_MS)}},
    };
    sql_rows hosts;
    bool answered = database_query(&self->reader.db, &statement, &hosts);
    bool found = hosts.count > 0 && sql_row_number(&hosts.at[0], COLUMN_LEASED);
    if (found) {
        place->host = directory_read_host(&hosts.at[0]);
    } else if (answered && hosts.count == 0 && lease_may_take_over(&self->lease)) {
        place->build = BUILD_NOT_SERVED;
    } else {
        place->unknown = "no host of that build is answering: try again shortly";
    }
    sql_rows_free(&hosts);
    return found;
}

static void place_other_build(store *self, const question *wanted, store_place *place) {
    bool served = find_build(self, wanted, place);
    if (!self->db.driver->shared) {
        return;
    }
    sql_rows orders;
    store_place ordered = {.host = place->host};
    if (!find_order(self, wanted, &orders)) {
        place->unknown = "the database is away: try again shortly";
    } else if (orders.count > 0 && follow_order(self, wanted, &orders.at[0], &ordered) &&
               (served || ordered.unknown ||
                strcmp(ordered.host.address, self->host.address) != 0)) {
        *place = ordered; /* even on the build's last host, which is draining */
    } else if (served) {
        choose_host(self, wanted, wanted->for_ms, true, &place->host);
    }
    sql_rows_free(&orders);
}

static bool runs_other_build(store *self, const question *wanted, const store_host *host) {
    if (strcmp(host->address, self->host.address) == 0) {
        return strcmp(wanted->build, self->build) != 0;
    }
    sql_statement statement = {
        .sql = runs_other_build_sql,
        .parameters = {{sql_text(wanted->parts.game), sql_text(host->address),
                        sql_text(wanted->build)}},
    };
    sql_rows others;
    bool other = database_query(&self->reader.db, &statement, &others) && others.count > 0;
    sql_rows_free(&others);
    return other;
}

static void place_token(store *self, const void *asked, void *answer) {
    const question *wanted = asked;
    store_place *place = answer;
    *place = store_own_place(self);
    if (strcmp(wanted->build, self->build) == 0) {
        place_own_build(self, wanted, place);
    } else {
        place_other_build(self, wanted, place);
    }
    place->elsewhere = strcmp(place->host.address, self->host.address) != 0;
    if (wanted->build_given && wanted->room.name[0] && !place->unknown && !place->build &&
        runs_other_build(self, wanted, &place->host)) {
        place->build = BUILD_NOT_IN_ROOM;
    }
}

static void place_name(store *self, const void *asked, void *answer) {
    const question *wanted = asked;
    const store_room *room = &wanted->room;
    store_place *place = answer;
    *place = store_own_place(self);
    if (self->directory.reachable) { /* an outage may have begun during the wait */
        choose_host(self, wanted, 0, false, &place->host);
        directory_list_orders(self, &self->reader.db, room, 1, true);
    }
    place->elsewhere = strcmp(place->host.address, self->host.address) != 0;
}

/* ---- On any thread ------------------------------------------------------------------------- */

static void give_place(const void *asked, void *answer, const char *why) {
    store_place *place = ((const question *)asked)->place;
    *place = answer ? *(const store_place *)answer : (store_place){.unknown = why};
}

static reader_job job_for(void (*run)(store *, const void *, void *), const question *asked) {
    return (reader_job){.run = run,
                        .finish = give_place,
                        .question = asked,
                        .question_size = sizeof *asked,
                        .answer_size = sizeof(store_place)};
}

static void set_build(question *asked, const char *build) {
    snprintf(asked->build, sizeof asked->build, "%s", build);
    bool named = build_parse(build, &asked->parts);
    assert(named);
    (void)named;
}

const char *store_build(const store *self) {
    return self->build;
}

store_place store_own_place(const store *self) {
    return (store_place){.host = self->host};
}

bool store_must_locate(store *self, const char *room) {
    if (!self->db.driver->shared) {
        return false;
    }
    return self->directory.reachable ? *room || self->directory.no_space : is_in_doubt(self, room);
}

void store_locate(store *self, const store_search *search, store_place *place, store_done *done,
                  void *context) {
    question asked = {.for_ms = (int64_t)search->seconds * SECOND_MS,
                      .build_given = search->build != NULL,
                      .spent_here = search->spent_here,
                      .place = place};
    snprintf(asked.room.name, sizeof asked.room.name, "%s", search->room);
    set_build(&asked, search->build ?: self->build);
    assert(self->db.driver->shared || strcmp(asked.build, self->build) != 0);
    reader_job job = job_for(place_token, &asked);
    job.done = done;
    job.context = context;
    reader_ask(self, &job);
}

store_place store_take_name(store *self, const store_room *room) {
    store_place place = store_own_place(self);
    question asked = {.room = *room, .place = &place};
    set_build(&asked, self->build);
    reader_job job = job_for(place_name, &asked);
    if (room->name[0] && self->db.driver->shared && self->directory.reachable) {
        reader_ask(self, &job);
    }
    return place;
}
