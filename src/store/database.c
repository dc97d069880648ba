#include "store/database.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"
#include "store/clock.h"
#include "store/tables.h"

static const char *after_scheme(const char *url, const char *scheme) {
    return strncasecmp(url, scheme, strlen(scheme)) ? NULL : url + strlen(scheme);
}

bool database_init(database *db, const char *url, const char *data_dir) {
    *db = (database){.driver = &sqlite_driver};
    const char *rest = NULL;
    int made = 0;
    if (!url || !*url) {
        made = asprintf(&db->location, "%s/tickring.db", data_dir);
    } else if ((rest = after_scheme(url, "postgresql://")) ||
               (rest = after_scheme(url, "postgres://"))) {
        db->driver = &postgres_driver;
        made = asprintf(&db->location, "postgresql://%s", rest);
    } else {
        return fail(db->error,
                    "--store takes postgresql://USER@HOST/DATABASE, or nothing for SQLite");
    }
    return made > 0 || fail(db->error, "out of memory");
}

static void write_batch(FILE *out, const database_driver *driver, const sql_statement *statement) {
    assert(statement->batch_count > 0 && statement->batch_count <= SQL_BATCH_MAX);
    size_t width = sql_tuple_size(statement->batch);
    size_t number = sql_tuple_size(&statement->parameters);
    for (size_t i = 0; i < statement->batch_count; i++) {
        assert(sql_tuple_size(&statement->batch[i]) == width);
        fputs(i == 0 ? "VALUES " : ",", out);
        for (size_t column = 0; column < width; column++) {
            fputc(column == 0 ? '(' : ',', out);
            if (driver->numbered_batch) {
                fprintf(out, "$%zu", ++number);
            } else {
                fputc('?', out);
            }
        }
        fputc(')', out);
    }
}

static bool starts_with(const char *text, const char *word) {
    return strncmp(text, word, strlen(word)) == 0;
}

static const char *dialect_word(const database_driver *driver, const char *sql) {
    const struct {
        const char *word, *meaning;
    } words[] = {
        {"{now}", driver->now},     {"{id}", driver->id},           {"{json}", driver->json},
        {"{merge}", driver->merge}, {"{is_json}", driver->is_json}, {"{begin}", driver->begin},
    };
    size_t i = 0;
    while (!starts_with(sql, words[i].word)) {
        i++;
        assert(i < TR_COUNT(words));
    }
    return words[i].meaning;
}

/* The statement's text with its words in braces filled in, to be freed. NULL without memory. */
static char *expand(const database_driver *driver, const sql_statement *statement) {
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out) {
        return NULL;
    }
    const char *sql = statement->sql;
    for (const char *word; (word = strchr(sql, '{')); sql = strchr(word, '}') + 1) {
        fwrite(sql, 1, (size_t)(word - sql), out);
        if (starts_with(word, "{batch}")) {
            write_batch(out, driver, statement);
        } else {
            fputs(dialect_word(driver, word), out);
        }
    }
    fputs(sql, out);
    bool failed = ferror(out);
    if (fclose(out) != 0 || failed) {
        free(text);
        return NULL;
    }
    return text;
}

static bool run(database *db, const sql_statement *statement, sql_rows *rows) {
    assert(db->connection && rows->count == 0);
    char *text = expand(db->driver, statement);
    if (!text) {
        return fail(db->error, "out of memory");
    }
    sql_statement expanded = *statement;
    expanded.sql = text;
    bool worked = db->driver->run(db->connection, &expanded, rows, db->error);
    free(text);
    if (!worked) {
        sql_rows_free(rows);
    }
    return worked;
}

/* Runs SQL that takes no values. `first`, unless it is NULL, gets the first value or 0. */
static bool run_plain(database *db, const char *sql, uint64_t *first) {
    sql_rows rows = {0};
    bool worked = run(db, &(sql_statement){.sql = sql}, &rows);
    if (first) {
        *first = rows.count > 0 ? sql_row_number(&rows.at[0], 0) : 0;
    }
    sql_rows_free(&rows);
    return worked;
}

static bool has_table(database *db, const char *name, bool *has) {
    sql_rows rows = {0};
    sql_statement statement = {.sql = db->driver->exists, .parameters = {{sql_text(name)}}};
    bool worked = run(db, &statement, &rows);
    *has = rows.count > 0;
    sql_rows_free(&rows);
    return worked;
}

static bool migrate(database *db) {
    bool migrated;
    if (!has_table(db, "tickring_addresses", &migrated)) {
        return false;
    }
    if (migrated || run_plain(db, tables_version_2, NULL)) {
        return true;
    }
    char cause[TR_ERROR_SIZE];
    memcpy(cause, db->error, sizeof cause);
    db->failure = DATABASE_UNMIGRATED;
    return fail(db->error, "cannot add the tables of version %d: %s", DATABASE_VERSION, cause);
}

/* Only reads, until it knows that the tables are ours or that there are none. */
static bool prepare_tables(database *db) {
    bool exists;
    uint64_t oldest;
    if (!has_table(db, "tickring_version", &exists) ||
        (!exists && !run_plain(db, tables_version_1, NULL)) ||
        !run_plain(db, "SELECT max(version) FROM tickring_version", &oldest)) {
        return false;
    }
    if (oldest < 1 || oldest > DATABASE_VERSION) {
        return fail(db->error,
                    "its tables are of version %llu, and this tickring knows version %d: run the "
                    "tickring that made them, or give another --store",
                    (unsigned long long)oldest, DATABASE_VERSION);
    }
    return run_plain(db, db->driver->tune, NULL) && migrate(db);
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
        db->connection = db->driver->connect(db->location, db->error);
        db->failure = db->connection ? DATABASE_UNFIT : DATABASE_UNREACHED;
        if (!db->connection || !prepare_tables(db)) {
            disconnect(db);
        }
    }
    return db->connection != NULL;
}

bool database_is_away(const database *db) {
    return db->failure == DATABASE_UNMIGRATED ||
           (db->failure == DATABASE_UNREACHED && db->driver->away &&
            db->driver->away(db->location));
}

void database_close(database *db) {
    disconnect(db);
    free(db->location);
    db->location = NULL;
}

bool database_query(database *db, const sql_statement *statement, sql_rows *rows) {
    *rows = (sql_rows){0};
    if (db->connection && db->driver->broken(db->connection)) {
        disconnect(db);
        db->reconnect_ms = 0; /* it broke while idle, so a new one may well work */
    }
    if (!database_connect(db)) {
        return false;
    }
    bool worked = run(db, statement, rows);
    if (!worked && db->driver->broken(db->connection)) {
        disconnect(db);
    }
    return worked;
}

bool database_execute(database *db, const sql_statement *statement) {
    sql_rows rows;
    bool worked = database_query(db, statement, &rows);
    sql_rows_free(&rows);
    return worked;
}
