#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

void log_line(const logger *log, log_level level, const char *format, ...) {
    if (!log || !log->sink) {
        return;
    }
    char line[LOG_LINE_SIZE] = {0};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    text_clean(line, sizeof line);
    log->sink(log->context, level, format, line);
}
