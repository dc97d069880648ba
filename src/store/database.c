#include "store/database.h"

#include <stdlib.h>
#include <strings.h>

#include "base/text.h"
#include "store/json.h"

enum { STATEMENT_SIZE = 4096 };

/* docs/storage.md describes each table. */
static const char create_tables[] =
    "{begin};"
    "CREATE TABLE IF NOT EXISTS tickring_version (version INTEGER NOT NULL);"
    "INSERT INTO tickring_version SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM tickring_version);"
    "CREATE TABLE IF NOT EXISTS tickring_profiles ("
    " game TEXT NOT NULL, player {id} NOT NULL, profile {json} {is_json}, saved_ms BIGINT,"
    " host TEXT, epoch BIGINT NOT NULL DEFAULT 0, stamp BIGINT NOT NULL DEFAULT 0,"
    " PRIMARY KEY (game, player));"
    "CREATE TABLE IF NOT EXISTS tickring_results ("
    " game TEXT NOT NULL, number BIGINT NOT NULL, id TEXT NOT NULL, room TEXT NOT NULL,"
    " started_ms BIGINT NOT NULL, stored_ms BIGINT NOT NULL, result {json} NOT NULL,"
    " PRIMARY KEY (game, number), UNIQUE (game, id));"
    "CREATE TABLE IF NOT EXISTS tickring_hosts ("
    " game TEXT NOT NULL, address TEXT NOT NULL, fleet BIGINT NOT NULL, play_url TEXT NOT NULL,"
    " free_seats INTEGER NOT NULL, draining INTEGER NOT NULL, expires_ms BIGINT NOT NULL,"
    " PRIMARY KEY (game, address));"
    "CREATE TABLE IF NOT EXISTS tickring_rooms ("
    " game TEXT NOT NULL, fleet BIGINT NOT NULL, name TEXT NOT NULL, host TEXT NOT NULL,"
    " players INTEGER, free_seats INTEGER, expires_ms BIGINT NOT NULL,"
    " PRIMARY KEY (game, fleet, name));"
    "CREATE TABLE IF NOT EXISTS tickring_evictions ("
    " game TEXT NOT NULL, host TEXT NOT NULL, player {id} NOT NULL, epoch BIGINT NOT NULL,"
    " expires_ms BIGINT NOT NULL, PRIMARY KEY (game, host, player, epoch));"
    "CREATE TABLE IF NOT EXISTS tickring_tokens ("
    " token TEXT PRIMARY KEY, spender BIGINT NOT NULL, expires_ms BIGINT NOT NULL);"
    "COMMIT";

static const char *after_scheme(const char *url, const char *scheme) {
    return strncasecmp(url, scheme, strlen(scheme)) ? NULL : url + strlen(scheme);
}

bool database_init(database *db, const char *url, const char *data_dir) {
    *db = (database){.driver = &sqlite_driver};
    const char *rest = NULL;
    int made = 0;
    if (!url || !*url) {
        made = asprintf(&db->place, "%s/tickring.db", data_dir);
    } else if ((rest = after_scheme(url, "postgresql://")) ||
               (rest = after_scheme(url, "postgres://"))) {
        db->driver = &postgres_driver;
        made = asprintf(&db->place, "postgresql://%s", rest);
    } else {
        return fail(db->error,
                    "--store takes postgresql://USER@HOST/DATABASE, or nothing for SQLite");
    }
    return made > 0 || fail(db->error, "out of memory");
}

static void write_dialect(writer *out, const database_driver *driver, const char *sql) {
    const char *const words[][2] = {
        {"{now}", driver->now},         {"{id}", driver->id},       {"{json}", driver->json},
        {"{to_json}", driver->to_json}, {"{merge}", driver->merge}, {"{is_json}", driver->is_json},
        {"{begin}", driver->begin},
    };
    while (*sql) {
        size_t word = *sql == '{' ? 0 : TR_COUNT(words);
        while (word < TR_COUNT(words) &&
               strncmp(sql, words[word][0], strlen(words[word][0])) != 0) {
            word++;
        }
        if (word < TR_COUNT(words)) {
            write_bytes(out, words[word][1], strlen(words[word][1]));
            sql += strlen(words[word][0]);
        } else {
            write_bytes(out, sql++, 1);
        }
    }
    write_uint(out, 0, 1);
}

static json_t *run(database *db, const char *sql, const json_t *parameters) {
    char text[STATEMENT_SIZE];
    writer out = {.data = (uint8_t *)text, .capacity = sizeof text};
    write_dialect(&out, db->driver, sql);
    if (out.failed) {
        abort();
    }
    json_t *rows = json_array();
    if (!db->driver->run(db->connection, text, parameters, rows, db->error)) {
        json_decref(rows);
        return NULL;
    }
    return rows;
}

/* Only reads, until it knows that the tables are ours or that there are none. */
static bool prepare_tables(database *db) {
    json_t *rows = run(db, db->driver->exists, NULL);
    bool exists = json_array_size(rows) > 0;
    if (!rows_done(rows) || (!exists && !rows_done(run(db, create_tables, NULL)))) {
        return false;
    }
    rows = run(db, "SELECT max(version) FROM tickring_version", NULL);
    uint64_t version = row_number(json_array_get(rows, 0), 0);
    if (!rows_done(rows)) {
        return false;
    }
    if (version != DATABASE_VERSION) {
        return fail(db->error,
                    "its tables are of version %llu, and this tickring knows version %d: run the "
                    "tickring that made them, or give another --store",
                    (unsigned long long)version, DATABASE_VERSION);
    }
    return rows_done(run(db, db->driver->tune, NULL));
}

static void disconnect(database *db) {
    if (db->connection) {
        db->driver->disconnect(db->connection);
    }
    db->connection = NULL;
    db->reconnect_ms = monotonic_ms() + DATABASE_RECONNECT_MS;
}

bool database_connect(database *db) {
    if (!db->connection && monotonic_ms() >= db->reconnect_ms) {
        db->connection = db->driver->connect(db->place, db->error);
        if (!db->connection || !prepare_tables(db)) {
            disconnect(db);
        }
    }
    return db->connection != NULL;
}

void database_close(database *db) {
    disconnect(db);
    free(db->place);
    db->place = NULL;
}

static void objects_to_text(json_t *parameters) {
    for (size_t i = 0; i < json_array_size(parameters); i++) {
        json_t *value = json_array_get(parameters, i);
        if (json_is_object(value)) {
            char *text = json_dumps(value, RECORD_JSON_FLAGS);
            json_array_set_new(parameters, i, json_string_nocheck(text));
            free(text);
        }
    }
}

json_t *database_query(database *db, const char *sql, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    json_error_t problem;
    json_t *parameters = json_vpack_ex(&problem, 0, format, arguments);
    va_end(arguments);
    if (!parameters) {
        fail(db->error, "%s", problem.text);
        return NULL;
    }
    if (db->connection && db->driver->broken(db->connection)) {
        disconnect(db);
        db->reconnect_ms = 0;
    }
    json_t *rows = NULL;
    if (database_connect(db)) {
        objects_to_text(parameters);
        rows = run(db, sql, parameters);
        if (!rows && db->driver->broken(db->connection)) {
            disconnect(db);
        }
    }
    json_decref(parameters);
    return rows;
}

uint64_t row_number(const json_t *row, size_t column) {
    const char *text = row_text(row, column);
    return text ? strtoull(text, NULL, 10) : 0;
}
