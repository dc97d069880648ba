#include <criterion/criterion.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/logsink.h"

static char lines[256][LOG_LINE_SIZE];
static int count;

static void keep_line(void *context, int level, const char *line) {
    (void)context, (void)level;
    snprintf(lines[count++ % 256], LOG_LINE_SIZE, "%s", line);
}

Test(logsink, a_flood_from_one_place_is_counted_and_silences_no_other) {
    char error[TR_ERROR_SIZE];
    logsink *sink = logsink_create(keep_line, NULL, false, error);
    logger log = logsink_logger(sink);
    for (int i = 0; i < 1000; i++) {
        log_info(&log, "junk %d", i);
    }
    log_debug(&log, "only for debugging");
    log_error(&log, "%s joined", "a\nb\033[2J\xff");
    uint64_t dropped = logsink_dropped(sink);
    logsink_destroy(sink);
    cr_assert_geq(dropped, 1000 - 2 * LOGSINK_LINES_PER_SECOND);
    int junk = 0, left_out = 0, others = 0;
    for (int i = 0; i < count; i++) {
        junk += strncmp(lines[i], "junk", 4) == 0;
        left_out += strncmp(lines[i], "left out ", 9) == 0 ? atoi(lines[i] + 9) : 0;
        others += strcmp(lines[i], "a?b?[2J? joined") == 0;
        cr_assert_null(strstr(lines[i], "debugging"));
    }
    cr_assert(junk + left_out == 1000 && others == 1);
}

static void wait_for_release(void *release, int level, const char *line) {
    (void)level, (void)line;
    sem_wait(release);
    sem_post(release);
}

Test(logsink, a_reader_that_never_reads_blocks_nobody) {
    static const char places[200 * 8];
    char error[TR_ERROR_SIZE];
    sem_t release;
    sem_init(&release, false, 0);
    logsink *sink = logsink_create(wait_for_release, &release, false, error);
    logger log = logsink_logger(sink);
    for (size_t i = 0; i < 4000; i++) {
        log.sink(log.context, LEVEL_INFO, places + i % 200 * 8, "line");
    }
    cr_assert_gt(logsink_dropped(sink), 0);
    cr_assert_not(logsink_flush(sink, 1));
    sem_post(&release);
    cr_assert(logsink_flush(sink, 10000));
    logsink_destroy(sink);
}

static void log_to_stderr(bool journal, char text[256]) {
    int ends[2], saved = dup(STDERR_FILENO);
    struct stat status;
    cr_assert(pipe(ends) == 0 && fstat(ends[1], &status) == 0);
    snprintf(text, 256, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino + !journal);
    setenv("JOURNAL_STREAM", text, true);
    dup2(ends[1], STDERR_FILENO);
    logsink *sink = logsink_create(NULL, NULL, false, text);
    logger log = logsink_logger(sink);
    log_warning(&log, "careful");
    logsink_destroy(sink);
    dup2(saved, STDERR_FILENO);
    cr_assert_gt(read(ends[0], memset(text, 0, 256), 255), 0);
}

Test(logsink, the_journal_gets_priorities_and_anything_else_the_time) {
    char text[256];
    log_to_stderr(true, text);
    cr_assert_str_eq(text, "<4>careful\n");
    log_to_stderr(false, text);
    cr_assert_str_eq(text + strlen("2000-01-01T00:00:00.000"), "Z warning: careful\n");
}
