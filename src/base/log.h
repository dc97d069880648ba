/* One line for each event, handed to whatever sink the program supplies. */
#pragma once

#include "tickring/game.h"

enum { LOG_LINE_SIZE = 512 };

/* The numbers are syslog's priorities. */
typedef enum log_level {
    LEVEL_ERROR = 3,
    LEVEL_WARNING = 4,
    LEVEL_INFO = 6,
    LEVEL_DEBUG = 7,
} log_level;

/* Copy it freely. One that is all zeros discards its lines. The server's may be used from any
 * thread and never blocks. */
typedef struct logger {
    /* `kind` is the same pointer for every line from one place in the code, for rate limiting. */
    void (*sink)(void *context, log_level level, const void *kind, const char *line);
    void *context;
} logger;

/* The line is cut to LOG_LINE_SIZE and made printable UTF-8, so users' text may go in as it is. */
void log_line(const logger *log, log_level level, const char *format, ...) TR_PRINTF(3, 4);

#define log_error(log, ...) log_line(log, LEVEL_ERROR, __VA_ARGS__)
#define log_warning(log, ...) log_line(log, LEVEL_WARNING, __VA_ARGS__)
#define log_info(log, ...) log_line(log, LEVEL_INFO, __VA_ARGS__)
#define log_debug(log, ...) log_line(log, LEVEL_DEBUG, __VA_ARGS__)
