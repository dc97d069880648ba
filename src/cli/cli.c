#include "cli/cli.h"

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#include "base/text.h"

enum { FLAGS_MAX = 96, FIRST_FLAG = 256 /* beyond getopt's own characters */, HELP_COLUMN = 30 };

static const cli_command *running;

int cli_run(const cli_command *command, int argc, char **argv) {
    running = command;
    return command->run(argc, argv);
}

/* Messages quote what the user typed, which must not reach a terminal as control codes. */
TR_PRINTF(1, 0) static void complain(const char *format, va_list arguments) {
    char message[2048];
    vsnprintf(message, sizeof(message), format, arguments);
    fputs("tickring: ", stderr);
    for (char *rest = message, *line; (line = strsep(&rest, "\n"));) {
        char clean[sizeof(message)];
        text_copy(clean, sizeof(clean), text_bytes(line));
        fprintf(stderr, "%s\n", clean);
    }
}

int cli_fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    return EXIT_FAILURE;
}

int cli_misuse(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    fprintf(stderr, "  See: tickring %s%s--help\n", running ? running->name : "",
            running ? " " : "");
    return EXIT_USAGE;
}

static void print_help(const cli_flag *const *flags, int count) {
    printf("Usage: tickring %s%s%s%s\n\n%s.\n", running->name, count ? " [FLAGS]" : "",
           running->operands ? " " : "", running->operands ? running->operands : "",
           running->summary);
    if (running->details) {
        printf("\n%s\n", running->details);
    }
    for (int i = 0; i < count; i++) {
        const cli_flag *flag = flags[i];
        fputs(i == 0 ? "\nFlags:\n" : "", stdout);
        int width = printf("  --%s %s", flag->name, flag->value ? flag->value : "");
        if (width >= HELP_COLUMN) {
            putchar('\n');
            width = 0;
        }
        printf("%*s%s%s\n", HELP_COLUMN - width, "", flag->help,
               flag->required ? " (required)" : "");
    }
}

static int find_word(const char *words, const char *word) {
    for (int index = 0;; index++) {
        size_t length = strcspn(words, "|");
        if (length == strlen(word) && strncasecmp(words, word, length) == 0) {
            return index;
        }
        if (!words[length]) {
            return -1;
        }
        words += length + 1;
    }
}

static bool set_numeric(const cli_flag *flag, const char *value, char error[TR_ERROR_SIZE]) {
    char *end;
    double number;
    errno = 0;
    if (flag->integer) {
        *flag->integer = strtoull(value, &end, strncasecmp(value, "0x", 2) == 0 ? 16 : 10);
        number = isdigit((unsigned char)value[0]) ? (double)*flag->integer : NAN;
    } else {
        number = *flag->number = strtod(value, &end);
    }
    bool within = isfinite(number) && number >= flag->min && (!flag->max || number <= flag->max);
    if (within && end != value && !*end && !errno) {
        return true;
    }
    const char *kind = flag->integer ? "a whole number" : "a number";
    if (flag->max) {
        return fail(error, "'%.64s' is not %s from %.15g to %.15g", value, kind, flag->min,
                    flag->max);
    }
    return fail(error, "'%.64s' is not %s of %.15g or more", value, kind, flag->min);
}

bool cli_set_name(const cli_flag *flag, const char *value, char error[TR_ERROR_SIZE]) {
    text_copy(flag->context, TR_NAME_SIZE, text_bytes(value));
    return strcmp(flag->context, value) == 0 ||
           fail(error, "a name is at most %d bytes of printable UTF-8", TR_NAME_SIZE - 1);
}

static bool set_flag(const cli_flag *flag, const char *value, char error[TR_ERROR_SIZE]) {
    if (flag->call) {
        return flag->call(flag, value, error);
    }
    if (flag->on) {
        int word = value ? find_word("false|true|no|yes|off|on|0|1", value) : 1;
        *flag->on = word % 2 == 1;
        return word >= 0 || fail(error, "'%.64s' is neither true nor false", value);
    }
    assert(value);
    if (flag->text) {
        *flag->text = value;
        return true;
    }
    if (flag->choice) {
        *flag->choice = find_word(flag->value, value);
        return *flag->choice >= 0 || fail(error, "'%.64s' is not one of %s", value, flag->value);
    }
    return set_numeric(flag, value, error);
}

static int list_flags(const cli_flag *table, const cli_flag **flags, struct option *options) {
    int count = 0;
    for (const cli_flag *flag = table; flag; flag = flag->name ? flag + 1 : flag->more) {
        if (flag->name) {
            assert(count < FLAGS_MAX);
            int argument = flag->value ? required_argument : optional_argument;
            options[count] = (struct option){flag->name, argument, NULL, FIRST_FLAG + count};
            flags[count++] = flag;
        }
    }
    options[count] = (struct option){"help", no_argument, NULL, 'h'};
    return count;
}

/* getopt takes any unique prefix, which would break scripts on the day that a flag is added. */
static bool spelled_out(const char *typed, const char *name) {
    typed += strspn(typed, "-");
    return strcspn(typed, "=") == strlen(name);
}

int cli_parse(int argc, char **argv, const cli_flag *table) {
    const cli_flag *flags[FLAGS_MAX];
    struct option options[FLAGS_MAX + 2] = {0};
    bool given[FLAGS_MAX] = {0};
    int count = list_flags(table, flags, options);
    optind = 0;
    for (int code; (code = getopt_long_only(argc, argv, ":h", options, NULL)) != -1;) {
        bool apart = code >= FIRST_FLAG && optarg == argv[optind - 1];
        const char *typed = argv[optind - (apart ? 2 : 1)];
        char error[TR_ERROR_SIZE];
        if (code == 'h') {
            print_help(flags, count);
            exit(EXIT_SUCCESS);
        } else if (code == ':') {
            exit(cli_misuse("%s needs a value", typed));
        } else if (code < FIRST_FLAG || !spelled_out(typed, options[code - FIRST_FLAG].name)) {
            exit(cli_misuse("%s has no flag %s", running->name, typed));
        } else if (!set_flag(flags[code - FIRST_FLAG], optarg, error)) {
            exit(cli_misuse("--%s: %s", options[code - FIRST_FLAG].name, error));
        }
        given[code - FIRST_FLAG] = true;
    }
    if (optind < argc && !running->operands) {
        exit(cli_misuse("%s does not expect '%s'", running->name, argv[optind]));
    }
    for (int i = 0; i < count; i++) {
        if (flags[i]->required && !given[i]) {
            exit(cli_misuse("%s needs --%s %s", running->name, flags[i]->name, flags[i]->value));
        }
    }
    return optind;
}
