/* Attaching the rooms that another process has left in the live state, whether it detached them or
 * crashed. */
#pragma once

#include "runtime/live.h"

/* Gives the lobby every room that is there. Returns how many other files it had to set aside. */
uint32_t recovery_start(live *state, lobby *into);

/* Whether a directory has rooms in it. */
bool recovery_needed(const char *directory);
/* Whether this build could take over the rooms that another process is running there. */
bool recovery_check(const char *directory, const schema *schema, uint64_t rules, uint32_t workers,
                    char error[TR_ERROR_SIZE]);
