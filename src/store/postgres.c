/* The PostgreSQL driver. It never waits for the server without a deadline. */
#include <libpq-fe.h>
#include <poll.h>
#include <stdio.h>

#include "base/text.h"
#include "store/database.h"

static bool fail_with(char error[TR_ERROR_SIZE], const char *message) {
    return fail(error, "PostgreSQL: %.*s", (int)strcspn(message, "\n"), message);
}

static void ignore_notice(void *context, const char *message) {
    (void)context, (void)message;
}

static void *postgres_connect(const char *url, char error[TR_ERROR_SIZE]) {
    /* libpq's complaint about a URL quotes it, password and all. */
    PQconninfoOption *parsed = PQconninfoParse(url, NULL);
    if (!parsed) {
        fail(error, "libpq cannot read the URL: write postgresql://USER:PASSWORD@HOST/DATABASE, "
                    "with special characters percent-encoded");
        return NULL;
    }
    PQconninfoFree(parsed);
    /* The URL comes last, so its own settings win. */
    const char *const keys[] = {"connect_timeout", "fallback_application_name", "client_encoding",
                                "dbname", NULL};
    PGconn *db = PQconnectdbParams(keys, (const char *const[]){"2", "tickring", "UTF8", url}, 1);
    if (PQstatus(db) != CONNECTION_OK || PQsetnonblocking(db, 1) != 0) {
        fail_with(error, PQerrorMessage(db));
        PQfinish(db);
        return NULL;
    }
    PQsetNoticeProcessor(db, ignore_notice, NULL);
    return db;
}

static void postgres_disconnect(void *connection) {
    PQfinish(connection);
}

static bool send_statement(PGconn *db, const char *sql, const json_t *parameters) {
    if (!parameters) {
        return PQsendQuery(db, sql);
    }
    const char *values[DATABASE_PARAMETERS_MAX];
    char digits[DATABASE_PARAMETERS_MAX][24];
    for (size_t i = 0; i < json_array_size(parameters); i++) {
        const json_t *value = json_array_get(parameters, i);
        snprintf(digits[i], sizeof digits[i], "%" JSON_INTEGER_FORMAT, json_integer_value(value));
        values[i] = json_is_integer(value) ? digits[i] : json_string_value(value);
    }
    return PQsendQueryParams(db, sql, (int)json_array_size(parameters), NULL, values, NULL, NULL,
                             0);
}

static bool await_result(PGconn *db, uint64_t deadline_ms, char error[TR_ERROR_SIZE]) {
    while (PQisBusy(db)) {
        int unsent = PQflush(db);
        int64_t left_ms = (int64_t)(deadline_ms - monotonic_ms());
        struct pollfd socket = {.fd = PQsocket(db), .events = unsent ? POLLIN | POLLOUT : POLLIN};
        if (unsent >= 0 && poll(&socket, 1, left_ms > 0 ? (int)left_ms : 0) == 0) {
            return fail_with(error, "the server does not answer");
        }
        if (unsent < 0 || !PQconsumeInput(db)) {
            return fail_with(error, PQerrorMessage(db));
        }
    }
    return true;
}

static void read_rows(const PGresult *result, json_t *rows) {
    for (int at = 0; at < PQntuples(result); at++) {
        json_t *row = json_array();
        for (int i = 0; i < PQnfields(result); i++) {
            json_array_append_new(row, PQgetisnull(result, at, i)
                                           ? json_null()
                                           : json_string_nocheck(PQgetvalue(result, at, i)));
        }
        json_array_append_new(rows, row);
    }
}

static bool postgres_run(void *connection, const char *sql, const json_t *parameters, json_t *rows,
                         char error[TR_ERROR_SIZE]) {
    if (!send_statement(connection, sql, parameters)) {
        return fail_with(error, PQerrorMessage(connection));
    }
    uint64_t deadline_ms = monotonic_ms() + DATABASE_ANSWER_MS;
    bool worked = true;
    while (await_result(connection, deadline_ms, error)) {
        PGresult *result = PQgetResult(connection);
        if (!result) {
            return worked;
        }
        ExecStatusType status = PQresultStatus(result);
        if (worked && status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK) {
            worked = fail_with(error, PQresultErrorMessage(result));
            /* After a failover the old primary may come back as a standby: look for the new one. */
            const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
            if (state && strcmp(state, "25006") == 0) {
                PQclear(result);
                return false;
            }
        }
        read_rows(result, rows);
        PQclear(result);
    }
    return false;
}

/* True as well for a statement that was given up, and for a server that left while we were idle,
 * which says goodbye before it closes the socket. */
static bool postgres_broken(void *connection) {
    struct pollfd socket = {.fd = PQsocket(connection), .events = POLLRDHUP};
    return PQtransactionStatus(connection) != PQTRANS_IDLE || poll(&socket, 1, 0) != 0;
}

const database_driver postgres_driver = {
    .now = "CAST(extract(epoch FROM statement_timestamp()) * 1000 AS BIGINT)",
    .id = "NUMERIC(20)",
    .json = "JSONB",
    .to_json = "to_jsonb",
    .merge = "jsonb_concat",
    .is_json = "",
    .exists = "SELECT 1 WHERE to_regclass('tickring_version') IS NOT NULL",
    .begin = "BEGIN; SELECT pg_advisory_xact_lock(hashtext('tickring'))",
    .tune = "SET lock_timeout = 250; SET statement_timeout = 2500;"
            "SET default_transaction_isolation = 'read committed'",
    .shared = true,
    .connect = postgres_connect,
    .disconnect = postgres_disconnect,
    .run = postgres_run,
    .broken = postgres_broken,
};
