#include "runtime/recovery.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "runtime/builders.h"
#include "runtime/files.h"
#include "runtime/live_state.h"

enum {
    ASIDE_KEPT_S = 86400, /* they take memory, and hold keys */
    FAULT_FLUSH_MS = 30,
};

static int is_room(const struct dirent *file) {
    return fnmatch("*.room", file->d_name, 0) == 0;
}

static void remove_stale_files(const live *state) {
    struct dirent **files = NULL;
    for (int count = scandir(state->path, &files, NULL, NULL); count-- > 0; free(files[count])) {
        const char *name = files[count]->d_name;
        struct stat status;
        if (fnmatch("*.new", name, 0) == 0 ||
            (fnmatch("*.aside", name, 0) == 0 &&
             fstatat(state->directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
             status.st_ctime + ASIDE_KEPT_S < time(NULL))) {
            unlinkat(state->directory, name, 0);
        }
    }
    free(files);
}

static void free_listing(struct dirent **files, int count) {
    while (count-- > 0) {
        free(files[count]);
    }
    free(files);
}

uint32_t recovery_start(live *state, lobby *into) {
    remove_stale_files(state);
    struct dirent **rooms = NULL;
    int count = scandirat(state->directory, ".", &rooms, is_room, alphasort);
    uint32_t set_aside = 0;
    for (int i = 0; i < count; i++) {
        room_block image;
        if (live_find(state, rooms[i]->d_name, &image)) {
            lobby_recover(into, image, SHARD_AS_BEFORE);
        } else {
            set_aside++;
        }
    }
    free_listing(rooms, count);
    lobby_stats found = lobby_get_stats(into);
    if (found.faults + found.lost > 0) { /* what was copied of those is now nowhere else */
        recorder_flush(state->recorder, FAULT_FLUSH_MS);
    }
    return set_aside;
}

bool recovery_needed(const char *directory) {
    struct dirent **rooms = NULL;
    int count = scandir(directory, &rooms, is_room, NULL);
    free_listing(rooms, count);
    return count > 0;
}

/* An image that must move is copied beside its old file, by each builder at once. */
static bool has_space(const char *path, uint32_t builders, char *error) {
    struct stat file;
    struct statvfs disk;
    if (stat(path, &file) != 0 || statvfs(path, &disk) != 0) {
        return errno == ENOENT || fail(error, "%s: %s", path, strerror(errno));
    }
    uint64_t needed = builders * (uint64_t)file.st_blocks * S_BLKSIZE;
    return disk.f_blocks == 0 || disk.f_bavail * disk.f_frsize >= needed ||
           fail(error, "the run directory needs %" PRIu64 " bytes free, to rebuild its rooms in",
                needed);
}

bool recovery_check(const char *directory, const schema *schema, uint64_t rules, uint32_t workers,
                    char error[TR_ERROR_SIZE]) {
    char boot_id[LIVE_BOOT_ID_SIZE];
    if (!live_read_boot_id(boot_id, error)) {
        return false;
    }
    struct dirent **rooms = NULL;
    int count = scandir(directory, &rooms, is_room, NULL);
    bool fit = count >= 0 || fail(error, "cannot open %s: %s", directory, strerror(errno));
    uint32_t builders = MIN((uint32_t)count, MAX(workers, BUILDERS_MIN));
    for (int i = 0; fit && i < count; i++) {
        char path[PATH_MAX + FILE_NAME_SIZE];
        snprintf(path, sizeof path, "%s/%s", directory, rooms[i]->d_name);
        bytes view = files_view(AT_FDCWD, path), memory = {0};
        fit = view.data
                  ? live_read(view, boot_id, &memory, error) &&
                        room_can_attach(schema, rules, memory, error) &&
                        (image_moved_size(schema, memory) == 0 || has_space(path, builders, error))
                  : errno == ENOENT || fail(error, "%s: %s", path, strerror(errno));
        files_unview(view);
    }
    free_listing(rooms, count);
    return fit;
}
