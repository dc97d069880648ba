/* Only PostgreSQL has rooms in it, so these statements may use what only it has. */
#include "store/listing.h"

#include <stdio.h>

#include "store/json.h"
#include "store/state.h"

/* $3 is this host, $4 the build that is wanted, and $5 the most rows. */
#define OTHER_HOST "h.address <> $3 AND " HOST_OFFERED " AND " HOST_BUILD("''") " = $4"
#define OTHERS_ROOMS                                                                               \
    " FROM tickring_matches m JOIN tickring_hosts h ON h.address = m.host"                         \
    "  JOIN tickring_rooms r ON r.game = $1 AND r.fleet = $2 AND r.name = m.room"                  \
    "   AND r.host = m.host"                                                                       \
    " WHERE m.game = $1 AND m.fleet = $2 AND m.expires_ms > {now}"                                 \
    "  AND m.settings IS NOT NULL AND " OTHER_HOST

static const char list_rooms_sql[] =
    "SELECT m.room, r.players, m.open, m.settings, m.state" OTHERS_ROOMS
    " AND m.open & CAST($6 AS INTEGER) <> 0 ORDER BY r.players DESC NULLS LAST, m.room LIMIT $5";

enum { COLUMN_NAME, COLUMN_PLAYERS, COLUMN_FLAGS, COLUMN_SETTINGS, COLUMN_STATE };

static_assert(STORE_ROOM_TAKES_PARTIES == 4, "this statement has no parameter left for it");
static const char find_fit_sql[] =
    "SELECT " HOST_COLUMNS OTHERS_ROOMS " AND r.free_seats >= $6"
    " AND m.settings @> CAST($7 AS JSONB) AND m.open & 4 <> 0"
    " GROUP BY h.game, h.address ORDER BY min(r.free_seats), random() LIMIT $5";

/* At random, in proportion to free seats, so that a rush does not all land on one host. */
static const char find_space_sql[] = "SELECT " HOST_COLUMNS " FROM tickring_hosts h"
                                     " WHERE h.free_seats >= $6 AND " OTHER_HOST
                                     " ORDER BY -ln(1 - random()) / h.free_seats LIMIT $5";

json_t *listing_state_json(const schema *s, const store_room *room) {
    const record *type = &s->types[s->room_type].record;
    _Alignas(8) uint8_t state[RECORD_SIZE_MAX];
    listed_unpack(type, room->state, memset(state, 0, type->size));
    return record_to_json(type, RECORD_LISTED, state);
}

static json_t *describe(const schema *s, const char *name, uint64_t players, uint64_t flags,
                        json_t *settings, json_t *state) {
    record_json_quote_wide(&s->settings, settings); /* pages read this list */
    record_json_quote_wide(&s->types[s->room_type].record, state);
    return json_pack("{ss sI si sb so so}", "name", name, "players", (json_int_t)players, "seats",
                     (int)s->game.max_players, "open", !(flags & STORE_ROOM_CLOSED), "settings",
                     settings, "state", state);
}

json_t *listing_room_json(const schema *s, const store_room *room) {
    return describe(s, room->name, room->players, room->flags,
                    record_to_json(&s->settings, RECORD_ALL, room->settings),
                    listing_state_json(s, room));
}

bool listing_has_others(store *self) {
    return self->db.driver->shared && self->directory.reachable;
}

/* ---- Every room ---------------------------------------------------------------------------- */

static void read_rooms(store *self, const void *question, void *answer) {
    (void)question;
    sql_statement statement = {
        .sql = list_rooms_sql,
        .parameters = {{sql_text(self->game), sql_integer(self->fleet),
                        sql_text(self->host.address), sql_text(self->build),
                        sql_integer(LISTING_ROOMS_MAX), sql_integer(STORE_ROOM_LISTED)}},
    };
    sql_rows rows;
    json_t *rooms = database_query(&self->reader.db, &statement, &rows) ? json_array() : NULL;
    for (size_t i = 0; i < rows.count; i++) {
        const sql_row *row = &rows.at[i];
        json_array_append_new(
            rooms, describe(self->config.schema, sql_row_text(row, COLUMN_NAME),
                            sql_row_number(row, COLUMN_PLAYERS), sql_row_number(row, COLUMN_FLAGS),
                            json_loads(sql_row_text(row, COLUMN_SETTINGS), 0, NULL),
                            json_loads(sql_row_text(row, COLUMN_STATE), 0, NULL)));
    }
    sql_rows_free(&rows);
    *(json_t **)answer = rooms;
}

static void give_rooms(const void *question, void *answer, const char *why) {
    (void)why;
    json_t **rooms = *(json_t * *const *)question;
    *rooms = answer ? json_incref(*(json_t **)answer) : NULL;
}

static void free_rooms(void *answer) {
    json_decref(*(json_t **)answer);
}

void listing_fetch(store *self, json_t **rooms, store_done *done, void *context) {
    reader_ask(self, &(reader_job){.run = read_rooms,
                                   .finish = give_rooms,
                                   .clean = free_rooms,
                                   .question = (const void *)&rooms,
                                   .question_size = sizeof rooms,
                                   .answer_size = sizeof(json_t *),
                                   .done = done,
                                   .context = context});
}

/* ---- Hosts for a party --------------------------------------------------------------------- */

enum { SETTINGS_TEXT_SIZE = 8192 };

typedef struct host_search {
    char build[TR_BUILD_SIZE];
    build_parts parts;
    uint32_t players;
    char settings[SETTINGS_TEXT_SIZE]; /* empty for any host with space */
    listing_hosts *found;              /* the asker's */
} host_search;

static void read_hosts(store *self, const void *question, void *answer) {
    const host_search *wanted = question;
    listing_hosts *found = answer;
    bool any_room = !wanted->settings[0];
    sql_statement statement = {
        .sql = any_room ? find_space_sql : find_fit_sql,
        .parameters = {{sql_text(wanted->parts.game), sql_integer(self->fleet),
                        sql_text(self->host.address), sql_text(wanted->build),
                        sql_integer(LISTING_HOSTS_MAX), sql_integer(wanted->players),
                        any_room ? (sql_value){SQL_END} : sql_text(wanted->settings)}},
    };
    sql_rows rows;
    database_query(&self->reader.db, &statement, &rows);
    for (; found->count < rows.count; found->count++) {
        found->at[found->count] = directory_read_host(&rows.at[found->count]);
    }
    sql_rows_free(&rows);
}

static void give_hosts(const void *question, void *answer, const char *why) {
    (void)why;
    if (answer) {
        *((const host_search *)question)->found = *(const listing_hosts *)answer;
    }
}

listing_hosts listing_find_hosts(store *self, const char *build, uint32_t players,
                                 const char *settings) {
    listing_hosts found = {0};
    host_search wanted = {.players = players, .found = &found};
    snprintf(wanted.settings, sizeof wanted.settings, "%s", settings ? settings : "");
    snprintf(wanted.build, sizeof wanted.build, "%s", build);
    if (listing_has_others(self) && build_parse(build, &wanted.parts)) {
        reader_ask(self, &(reader_job){.run = read_hosts,
                                       .finish = give_hosts,
                                       .question = &wanted,
                                       .question_size = sizeof wanted,
                                       .answer_size = sizeof found});
    }
    return found;
}
