/* Work that waits for the database, in memory and, through an outage, in a file. */
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "base/text.h"
#include "store/state.h"

enum { SPOOL_VERSION = 1 };

json_t *backlog_batch(const backlog *pending, const json_t *except) {
    json_t *batch = json_object(), *entry;
    const char *key;
    json_object_foreach(pending->entries, key, entry) {
        if (json_object_size(batch) == pending->batch) {
            break;
        }
        if (!json_object_get(except, key)) {
            json_object_set(batch, key, entry);
        }
    }
    return batch;
}

bool backlog_finish(backlog *pending, json_t *batch, bool worked) {
    const char *key;
    json_t *entry;
    json_object_foreach(batch, key, entry) {
        if (json_object_del(pending->entries, key) == 0) {
            json_object_set(pending->entries, key, entry);
        }
    }
    size_t next = worked ? 2 * pending->batch : json_object_size(batch) / 2;
    pending->batch = next < 1 ? 1 : next < STORE_BATCH_MAX ? next : STORE_BATCH_MAX;
    json_decref(batch);
    return worked;
}

static bool name_spool(store *self, const char *data_dir) {
    char name[128];
    snprintf(name, sizeof name, "%.31s-%.90s", self->game, self->address);
    for (char *at = name; *at; at++) {
        *at = isalnum((unsigned char)*at) || *at == '.' ? *at : '-';
    }
    return asprintf(&self->spool_path, "%s/unsaved-%s.json", data_dir, name) > 0;
}

bool spool_read(store *self, const char *data_dir, char error[TR_ERROR_SIZE]) {
    if (!name_spool(self, data_dir)) {
        return fail(error, "out of memory");
    }
    if (access(self->spool_path, F_OK) != 0) {
        return true;
    }
    json_error_t problem;
    json_t *spool = json_load_file(self->spool_path, 0, &problem);
    json_t *saves = json_object_get(spool, "saves"), *results = json_object_get(spool, "results");
    self->spooled = entry_number(spool, "version") == SPOOL_VERSION &&
                    json_object_update(self->saves.entries, saves) == 0 &&
                    json_object_update(self->results.entries, results) == 0;
    if (!self->spooled) {
        fail(error, "cannot read the saves in %s: %s. Move it away to start without them",
             self->spool_path, spool ? "another version of tickring wrote it" : problem.text);
    }
    const char *player;
    json_t *entry;
    json_object_foreach(saves, player, entry) {
        json_object_set(entry, "spooled", json_true());
    }
    json_decref(spool);
    return self->spooled;
}

bool spool_write(store *self, char error[TR_ERROR_SIZE]) {
    char draft[PATH_MAX];
    snprintf(draft, sizeof draft, "%s.new", self->spool_path);
    json_t *spool = json_pack("{sisOsO}", "version", SPOOL_VERSION, "saves", self->saves.entries,
                              "results", self->results.entries);
    FILE *file = fopen(draft, "we");
    bool written = file && json_dumpf(spool, file, RECORD_JSON_FLAGS) == 0 && fflush(file) == 0 &&
                   fsync(fileno(file)) == 0 && rename(draft, self->spool_path) == 0;
    if (written) {
        self->spooled = true;
        self->spool_stale = false;
    } else {
        fail(error, "%s: %s", self->spool_path, strerror(errno));
        unlink(draft);
    }
    if (file) {
        fclose(file);
    }
    json_decref(spool);
    return written;
}

void spool_remove(store *self) {
    if (self->spooled) {
        unlink(self->spool_path);
    }
    self->spooled = false;
}
