/* The SQLite driver. It needs 3.38 or later, for the JSON operators. */
#include <sqlite3.h>
#include <stdio.h>

#include "base/text.h"
#include "store/database.h"

static void *sqlite_connect(const char *file, char error[TR_ERROR_SIZE]) {
    sqlite3 *db = NULL;
    if (sqlite3_open(file, &db) != SQLITE_OK) {
        fail(error, "%s: %s", file, strerror(sqlite3_system_errno(db)));
        sqlite3_close(db);
        return NULL;
    }
    sqlite3_busy_timeout(db, DATABASE_LOCK_MS);
    return db;
}

static void sqlite_disconnect(void *connection) {
    sqlite3_close(connection);
}

/* To SQLite "$2" is a name, numbered by where it first appears. */
static void bind_all(sqlite3_stmt *statement, const json_t *parameters) {
    for (int i = 1; i <= sqlite3_bind_parameter_count(statement); i++) {
        size_t number = (size_t)(sqlite3_bind_parameter_name(statement, i)[1] - '0');
        const json_t *value = json_array_get(parameters, number - 1);
        if (json_is_integer(value)) {
            sqlite3_bind_int64(statement, i, json_integer_value(value));
        } else {
            sqlite3_bind_text(statement, i, json_string_value(value), -1, SQLITE_STATIC);
        }
    }
}

static json_t *read_row(sqlite3_stmt *statement) {
    json_t *row = json_array();
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        const char *text = (const char *)sqlite3_column_text(statement, i);
        json_array_append_new(row, text ? json_string_nocheck(text) : json_null());
    }
    return row;
}

static bool sqlite_run(void *connection, const char *sql, const json_t *parameters, json_t *rows,
                       char error[TR_ERROR_SIZE]) {
    int status = SQLITE_DONE;
    while (sql[strspn(sql, " \n")] && status == SQLITE_DONE) {
        sqlite3_stmt *statement = NULL;
        status = sqlite3_prepare_v2(connection, sql, -1, &statement, &sql);
        if (status == SQLITE_OK) {
            bind_all(statement, parameters);
            while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
                json_array_append_new(rows, read_row(statement));
            }
        }
        if (status != SQLITE_DONE) {
            fail(error, "%s: %s", sqlite3_db_filename(connection, "main"),
                 sqlite3_errmsg(connection));
        }
        sqlite3_finalize(statement);
    }
    return status == SQLITE_DONE;
}

static bool sqlite_broken(void *connection) {
    return !sqlite3_get_autocommit(connection);
}

const database_driver sqlite_driver = {
    .now = "CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)",
    .id = "TEXT",
    .json = "TEXT",
    .to_json = "json",
    .merge = "json_patch",
    .is_json = "CHECK (profile IS NULL OR json_valid(profile))",
    .exists = "SELECT 1 FROM sqlite_master WHERE name = 'tickring_version'",
    .begin = "BEGIN IMMEDIATE",
    .tune = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL",
    .connect = sqlite_connect,
    .disconnect = sqlite_disconnect,
    .run = sqlite_run,
    .broken = sqlite_broken,
};
