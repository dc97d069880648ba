/* Taking over the rooms that another process has left in the live state. */
#pragma once

#include "runtime/guard.h"
#include "runtime/live.h"

typedef struct recovery {
    uint32_t recovered, set_aside;
} recovery;

/* Gives the lobby every room that can be rebuilt, and sets the other files aside. It works on as
 * many threads as there are `posts`: the calling one, which has entered the first, and new ones. */
recovery recovery_run(live *state, lobby *into, guard_post *posts, uint32_t threads);

/* Whether a directory has rooms in it. */
bool recovery_needed(const char *directory);
/* Whether this build could take over the rooms that another process is running there. */
bool recovery_check(const char *directory, const schema *schema, uint64_t rules,
                    char error[TR_ERROR_SIZE]);
