/* Finished matches. Each is numbered one above the highest that is visible, so numbers appear in
 * order and a reader that pages by them misses none, as it could with a sequence. When two hosts
 * pick one number, the loser's result stays in its backlog for the next round. */
#include "base/text.h"
#include "store/state.h"

static const char write_results[] =
    "INSERT INTO tickring_results (game, number, id, room, started_ms, stored_ms, result)"
    " SELECT $1, row_number() OVER (ORDER BY value->>'started_ms', key) +"
    "   coalesce((SELECT max(number) FROM tickring_results WHERE game = $1), 0),"
    "  key, value->>'room', CAST(value->>'started_ms' AS BIGINT), {now}, {to_json}(value->'result')"
    " FROM json_each($2) batch"
    " WHERE NOT EXISTS (SELECT 1 FROM tickring_results r WHERE r.game = $1 AND r.id = batch.key)"
    " ORDER BY 2 ON CONFLICT DO NOTHING";

static const char find_results[] = "SELECT id FROM tickring_results"
                                   " WHERE game = $1 AND id IN (SELECT key FROM json_each($2))";

static const char page_results[] =
    "SELECT number, id, room, started_ms, stored_ms, result FROM tickring_results"
    " WHERE game = $1 AND number > $2 ORDER BY number LIMIT $3";

void results_add(store *self, const store_request *request) {
    char id[STORE_KEY_SIZE], room[TR_NAME_SIZE];
    snprintf(id, sizeof id, "%" PRIu64, request->match);
    if (json_object_size(self->results.entries) >= STORE_RESULTS_MAX) {
        self->stats.dropped++;
        log_error(&self->config.log, "store: too many results wait; lost that of match %s", id);
        return;
    }
    text_copy(room, sizeof room, (bytes){(const uint8_t *)request->room, sizeof room});
    json_t *result = request->record
                         ? record_to_json(&self->config.schema->result, RECORD_ALL, request->record)
                         : json_object();
    json_object_set_new(self->results.entries, id,
                        json_pack("{sssIso}", "room", room, "started_ms",
                                  (json_int_t)request->started_unix_ms, "result", result));
    self->spool_stale = true;
}

bool results_write(store *self) {
    json_t *batch = backlog_batch(&self->results, NULL), *rows = NULL;
    if (rows_done(database_query(&self->db, write_results, "[sO]", self->game, batch))) {
        rows = database_query(&self->db, find_results, "[sO]", self->game, batch);
    }
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_object_del(self->results.entries, row_text(json_array_get(rows, i), 0));
        self->stats.results++;
    }
    return backlog_finish(&self->results, batch, rows_done(rows));
}

json_t *store_results(store *self, uint64_t after, uint32_t limit, char error[TR_ERROR_SIZE]) {
    pthread_mutex_lock(&self->reader_lock);
    json_t *rows =
        database_query(&self->reader, page_results, "[sII]", self->game,
                       (json_int_t)(after < INT64_MAX ? after : INT64_MAX), (json_int_t)limit);
    if (!rows) {
        fail(error, "%s", self->reader.error);
    }
    pthread_mutex_unlock(&self->reader_lock);
    json_t *page = rows ? json_array() : NULL;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        json_array_append_new(page,
                              json_pack("{sIsssssIsIso?}", "number", (json_int_t)row_number(row, 0),
                                        "match", row_text(row, 1), "room", row_text(row, 2),
                                        "started_ms", (json_int_t)row_number(row, 3), "stored_ms",
                                        (json_int_t)row_number(row, 4), "result",
                                        json_loads(row_text(row, 5), 0, NULL)));
    }
    json_decref(rows);
    return page;
}
