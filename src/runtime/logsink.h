/* Where the server's log lines go. Any thread drops a line into a pipe without waiting, and one
 * thread writes them out, so a slow reader of the log costs lines and never ticks. */
#pragma once

#include "base/log.h"

enum { LOGSINK_LINES_PER_SECOND = 50 }; /* from each place in the code; the rest are counted */

typedef struct logsink logsink;
typedef void logsink_writer(void *context, int level, const char *line);

/* With no `writer`, lines go to stderr: with a priority if that is the journal, else the time. */
logsink *logsink_create(logsink_writer *writer, void *context, bool debug,
                        char error[TR_ERROR_SIZE]);
logger logsink_logger(logsink *sink);
/* Waits for what has been logged to be written. False if that took too long. */
bool logsink_flush(logsink *sink, uint32_t patience_ms);
uint64_t logsink_dropped(const logsink *sink);
void logsink_destroy(logsink *sink);
