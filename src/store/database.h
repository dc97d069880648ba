/* One connection to SQLite or PostgreSQL, for one thread at a time. Statements are written once
 * for both, with these words in braces where the two differ:
 *
 *   {now}    the database's clock, in Unix milliseconds
 *   {id}     the type of a player id, which has 64 bits and no sign
 *   {json}   the type of a JSON column; {to_json}(x) makes one, {merge}(old, new) overlays two
 *
 * A batch is one statement over a JSON object, taken apart by json_each. No transaction stays open
 * between two statements, so a frozen host holds no lock. */
#pragma once

#include <jansson.h>
#include <time.h>

#include "tickring/game.h"

enum {
    DATABASE_VERSION = 1,
    DATABASE_LOCK_MS = 250,    /* a statement waits this long for a lock */
    DATABASE_ANSWER_MS = 3000, /* and this long for PostgreSQL, before it connects anew */
    DATABASE_RECONNECT_MS = 200,
    DATABASE_PARAMETERS_MAX = 8,
};

typedef struct database_driver {
    const char *now, *id, *json, *to_json, *merge;
    const char *is_json; /* a constraint on `profile`, where its type is not one */
    const char *exists;  /* a query with a row if the version table exists */
    const char *begin;   /* opens a transaction that no other host's can overlap */
    const char *tune;    /* run on each connection, once the version is known to be ours */
    bool shared;         /* hosts find one another here */
    void *(*connect)(const char *place, char error[TR_ERROR_SIZE]);
    void (*disconnect)(void *connection);
    /* Appends to `rows`. With no `parameters`, `sql` may be several statements. */
    bool (*run)(void *connection, const char *sql, const json_t *parameters, json_t *rows,
                char error[TR_ERROR_SIZE]);
    bool (*broken)(void *connection);
} database_driver;

extern const database_driver sqlite_driver, postgres_driver;

typedef struct database {
    const database_driver *driver;
    char *place; /* a file or a URL, which may hold a password */
    void *connection;
    uint64_t reconnect_ms;
    char error[TR_ERROR_SIZE]; /* of the last failure */
} database;

/* Only reads the URL. Close it whether or not this succeeds. */
bool database_init(database *db, const char *url, const char *data_dir);
/* Creates the tables, or checks their version. Running a statement connects too. */
bool database_connect(database *db);
void database_close(database *db);

/* `format` and what follows are json_pack's, for an array of $1, $2 and so on: strings, integers,
 * and objects, which go as JSON text. Returns rows, each an array of strings and nulls; NULL on
 * failure. */
json_t *database_query(database *db, const char *sql, const char *format, ...);

/* For a statement whose rows do not matter. */
static inline bool rows_done(json_t *rows) {
    bool done = rows != NULL;
    json_decref(rows);
    return done;
}

/* NULL for SQL's NULL. */
static inline const char *row_text(const json_t *row, size_t column) {
    return json_string_value(json_array_get(row, column));
}

uint64_t row_number(const json_t *row, size_t column);

static inline uint64_t monotonic_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

static inline uint64_t monotonic_ms(void) {
    return monotonic_us() / 1000;
}
