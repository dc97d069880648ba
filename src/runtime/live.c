#include "runtime/live.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/text.h"
#include "runtime/clock.h"
#include "runtime/files.h"
#include "runtime/guard.h"

enum {
    FAULTS_MAX = 2,       /* once, and once more on recovery */
    FAULT_MEMORY_S = 60,  /* a fault this long after the last starts a new count */
    ASIDE_KEPT_S = 86400, /* they take memory, and hold keys */
    /* An honest recovery runs a whole segment of ticks, so only a suspect is hurried. */
    RECOVERY_PATIENCE_MS = 20000,
    SALVAGE_PATIENCE_MS = 30,
    FILE_NAME_SIZE = NAME_MAX + 1,
};

static const char magic[12] = "tickringlive";
_Static_assert(sizeof(live_header) == 128, "the room's memory follows, aligned to 64");

typedef struct live_file {
    LIST_ENTRY(live_file) link;
    live_header *header;
    char name[FILE_NAME_SIZE], title[TR_NAME_SIZE];
    room *room;
    recorded_room *recording;
} live_file;

struct live {
    char path[PATH_MAX], boot_id[LIVE_BOOT_ID_SIZE];
    int directory;
    recorder *recorder;
    logger log;
    LIST_HEAD(, live_file) files;
    const live_file *recovering; /* the old file that the next block replaces */
};

bool live_read(bytes file, const char *boot_id, bytes *memory, char error[TR_ERROR_SIZE]) {
    const live_header *header = (const live_header *)file.data;
    if (file.size < sizeof *header || memcmp(header->magic, magic, sizeof magic) != 0) {
        return fail(error, "it is not tickring's live state");
    }
    if (header->version != LIVE_VERSION) {
        return fail(error, "its format is version %u, and this build reads %d", header->version,
                    LIVE_VERSION);
    }
    if (header->size != file.size) {
        return fail(error, "it is torn: %zu bytes of %" PRIu64, file.size, header->size);
    }
    if (strncmp(header->boot_id, boot_id, sizeof header->boot_id) != 0) {
        return fail(error, "it is stale: from before this machine last started");
    }
    *memory = (bytes){file.data + sizeof *header, file.size - sizeof *header};
    return true;
}

static bool read_boot_id(char id[LIVE_BOOT_ID_SIZE], char error[TR_ERROR_SIZE]) {
    static const char path[] = "/proc/sys/kernel/random/boot_id";
    FILE *file = fopen(path, "re");
    bool read = file && fscanf(file, "%39s", id) == 1;
    if (!read) {
        fail(error, "cannot read %s: %s\n  Is /proc mounted?", path, strerror(errno));
    }
    if (file) {
        fclose(file);
    }
    return read;
}

static bool claim_directory(live *state, char error[TR_ERROR_SIZE]) {
    struct stat status;
    struct statfs system;
    state->directory = open(state->path, O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
    if (state->directory < 0 || fstat(state->directory, &status) != 0) {
        return fail(error, "cannot open %s: %s", state->path, strerror(errno));
    }
    if (status.st_uid != geteuid() || status.st_mode & (S_IWGRP | S_IWOTH)) {
        return fail(error,
                    "%s belongs to, or can be changed by, another user\n"
                    "  Live state holds keys: give a private --run-dir",
                    state->path);
    }
    /* A killed server may hold it a moment longer than it holds its port. */
    for (int tries = 0; flock(state->directory, LOCK_EX | LOCK_NB) != 0; tries++) {
        if (tries == 200) {
            return fail(error,
                        "another server keeps its live state in %s\n"
                        "  Give this one its own --run-dir",
                        state->path);
        }
        clock_sleep(2 * CLOCK_MS);
    }
    if (fstatfs(state->directory, &system) == 0 && system.f_type != TMPFS_MAGIC &&
        system.f_type != (typeof(system.f_type))RAMFS_MAGIC) {
        log_warning(&state->log,
                    "%s is not on tmpfs, so ticks may wait for the disk, and keys "
                    "reach it: give a --run-dir under /run or /dev/shm",
                    state->path);
    }
    return true;
}

live *live_open(const char *directory, recorder *recorder, logger log, char error[TR_ERROR_SIZE]) {
    live *state = malloc(sizeof *state);
    if (!state) {
        fail(error, "out of memory");
        return NULL;
    }
    *state = (live){.directory = -1, .recorder = recorder, .log = log};
    snprintf(state->path, sizeof state->path, "%s", directory);
    if (read_boot_id(state->boot_id, error) && files_make_directory(directory, error) &&
        claim_directory(state, error)) {
        return state;
    }
    if (state->directory >= 0) {
        close(state->directory);
    }
    free(state);
    return NULL;
}

static void forget_file(live *state, live_file *file) {
    if (file->room) {
        recorder_close(state->recorder, file->recording);
    }
    LIST_REMOVE(file, link);
    munmap(file->header, file->header->size);
    free(file);
}

void live_close(live *state) {
    if (!state) {
        return;
    }
    for (live_file *file = LIST_FIRST(&state->files), *next; file; file = next) {
        next = LIST_NEXT(file, link);
        forget_file(state, file);
    }
    rmdir(state->path); /* if it is empty */
    close(state->directory);
    free(state);
}

/* ---- Rooms --------------------------------------------------------------------------------- */

static const char *with_suffix(const char *name, const char *suffix, char out[FILE_NAME_SIZE]) {
    snprintf(out, FILE_NAME_SIZE, "%.*s%s", (int)(strrchr(name, '.') - name), name, suffix);
    return out;
}

bool live_allocate(live *state, const match_identity *identity, room_block *block,
                   char error[TR_ERROR_SIZE]) {
    live_file *file = calloc(1, sizeof *file);
    if (!file) {
        return fail(error, "out of memory");
    }
    const live_file *old = state->recovering;
    if (old) {
        memcpy(file->name, old->name, sizeof file->name);
    } else {
        snprintf(file->name, sizeof file->name, "%016" PRIx64 ".room", identity->id);
    }
    char draft[FILE_NAME_SIZE];
    size_t size = sizeof(live_header) + block->size;
    file->header =
        files_map(state->directory, with_suffix(file->name, ".new", draft), O_TRUNC, size);
    if (!file->header) {
        fail(error, "cannot keep a room's %zu bytes in %s: %s", size, state->path, strerror(errno));
        unlinkat(state->directory, draft, 0);
        free(file);
        return false;
    }
    *file->header = (live_header){.version = LIVE_VERSION, .size = size};
    memcpy(file->header->magic, magic, sizeof magic);
    memcpy(file->header->boot_id, state->boot_id, LIVE_BOOT_ID_SIZE);
    file->header->faults = old ? old->header->faults : 0;
    file->header->faulted_ns = old ? old->header->faulted_ns : 0;
    LIST_INSERT_HEAD(&state->files, file, link);
    block->memory = file->header + 1;
    block->handle = file;
    return true;
}

void live_opened(live *state, const room_block *block, room *opened) {
    live_file *file = block->handle;
    char draft[FILE_NAME_SIZE];
    if (renameat(state->directory, with_suffix(file->name, ".new", draft), state->directory,
                 file->name) != 0) {
        log_error(&state->log, "%s/%s will not survive a restart: %s", state->path, draft,
                  strerror(errno));
        unlinkat(state->directory, file->name, 0); /* or its nonces would be used again */
    }
    file->room = opened;
    memcpy(file->title, room_match(opened)->identity.name, sizeof file->title);
    file->recording = recorder_open(state->recorder, (bytes){block->memory, block->size});
}

static void checkpoint(live *state, live_file *file) {
    if (file->room) {
        recorder_collect(state->recorder, file->recording);
        room_checkpoint(file->room);
    }
}

void live_release(live *state, const room_block *block, room *stopped) {
    (void)stopped;
    live_file *file = block->handle;
    char draft[FILE_NAME_SIZE];
    checkpoint(state, file);
    unlinkat(state->directory, file->room ? file->name : with_suffix(file->name, ".new", draft), 0);
    forget_file(state, file);
}

void live_checkpoint(live *state) {
    for (live_file *file = LIST_FIRST(&state->files); file; file = LIST_NEXT(file, link)) {
        checkpoint(state, file);
    }
}

const char *live_blame(void *handle) {
    live_file *file = handle;
    uint64_t now_ns = clock_now();
    bool again = now_ns - file->header->faulted_ns < FAULT_MEMORY_S * CLOCK_SECOND;
    file->header->faults = again ? file->header->faults + 1 : 1;
    file->header->faulted_ns = now_ns;
    return file->title[0] ? file->title : file->name;
}

/* ---- Taking over --------------------------------------------------------------------------- */

static bool matches(const char *name, const char *pattern) {
    return fnmatch(pattern, name, 0) == 0;
}

static bool rebuild(live *state, live_file *old, bytes memory, lobby *into, guard_post *post,
                    char error[TR_ERROR_SIZE]) {
    recorder_salvage(state->recorder, memory);
    if (old->header->faults >= FAULTS_MAX) {
        /* The process may be brought down again at once, by another room. */
        recorder_flush(state->recorder, 200);
        return fail(error, "its rules crashed or hung the server again, so the room is closed; %s",
                    state->recorder ? "its recording, which has this file's id, reproduces that"
                                    : "run with --record to get a reproduction");
    }
    state->recovering = old;
    guard_recovering(post, old, old->header->faults ? GUARD_HANG_MS : RECOVERY_PATIENCE_MS);
    bool recovered = lobby_recover(into, memory, error);
    guard_recovering(post, NULL, 0);
    state->recovering = NULL;
    return recovered;
}

static bool recover_file(live *state, const char *name, lobby *into, guard_post *post,
                         char error[TR_ERROR_SIZE]) {
    bytes view = files_view(state->directory, name), memory = {0};
    if (!view.data) {
        return fail(error, "it cannot be read: %s", strerror(errno));
    }
    bool recovered = live_read(view, state->boot_id, &memory, error);
    if (recovered) {
        /* Only its header is ever written to, and only by live_blame. */
        live_file old = {.header = files_map(state->directory, name, 0, sizeof(live_header))};
        snprintf(old.name, sizeof old.name, "%s", name);
        recovered = old.header ? rebuild(state, &old, memory, into, post, error)
                               : fail(error, "it cannot be opened: %s", strerror(errno));
        files_unview((bytes){(const uint8_t *)old.header, sizeof(live_header)});
    }
    files_unview(view);
    return recovered;
}

static void set_aside(live *state, const char *name, const char *why) {
    char aside[FILE_NAME_SIZE];
    renameat(state->directory, name, state->directory, with_suffix(name, ".aside", aside));
    log_warning(&state->log, "set aside %s/%s: %s", state->path, aside, why);
}

static bool is_litter(const live *state, const char *name) {
    struct stat status;
    return matches(name, "*.new") ||
           (matches(name, "*.aside") &&
            fstatat(state->directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            status.st_ctime + ASIDE_KEPT_S < time(NULL));
}

live_recovery live_recover(live *state, lobby *into, guard_post *post) {
    live_recovery outcome = {0};
    struct dirent **entries = NULL;
    int count = scandirat(state->directory, ".", &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char why[TR_ERROR_SIZE];
        if (!matches(name, "*.room")) {
            if (is_litter(state, name)) {
                unlinkat(state->directory, name, 0);
            }
        } else if (recover_file(state, name, into, post, why)) {
            outcome.recovered++;
        } else {
            set_aside(state, name, why);
            outcome.set_aside++;
        }
        free(entries[i]);
    }
    free(entries);
    /* What was salvaged is now nowhere else, should the process end again at once. */
    recorder_flush(state->recorder, SALVAGE_PATIENCE_MS);
    return outcome;
}

static const char *next_room(DIR *listing) {
    const struct dirent *entry = NULL;
    do {
        entry = listing ? readdir(listing) : NULL;
    } while (entry && !matches(entry->d_name, "*.room"));
    return entry ? entry->d_name : NULL;
}

bool live_any(const char *directory) {
    DIR *listing = opendir(directory);
    bool any = next_room(listing) != NULL;
    if (listing) {
        closedir(listing);
    }
    return any;
}

bool live_check(const char *directory, const schema *schema, uint64_t rules,
                char error[TR_ERROR_SIZE]) {
    char boot_id[LIVE_BOOT_ID_SIZE];
    if (!read_boot_id(boot_id, error)) {
        return false;
    }
    DIR *listing = opendir(directory);
    if (!listing) {
        return fail(error, "cannot open %s: %s", directory, strerror(errno));
    }
    bool fit = true;
    for (const char *name; fit && (name = next_room(listing));) {
        bytes view = files_view(dirfd(listing), name), memory = {0};
        fit = view.data ? live_read(view, boot_id, &memory, error) &&
                              room_can_recover(schema, rules, memory, error)
                        : errno == ENOENT || fail(error, "%s: %s", name, strerror(errno));
        files_unview(view);
    }
    closedir(listing);
    return fit;
}
