/* The program: finds the subcommand that was named among those that registered themselves. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"

/* The linker gathers every CLI_COMMAND between these. */
extern const cli_command *const __start_cli_commands[], *const __stop_cli_commands[];

static void print_overview(FILE *out) {
    fputs("tickring: an authoritative multiplayer game server\n\n"
          "Usage: tickring COMMAND [FLAGS]\n\nCommands:\n",
          out);
    for (const cli_command *const *at = __start_cli_commands; at < __stop_cli_commands; at++) {
        fprintf(out, "  %-9s%s\n", (*at)->name, (*at)->summary);
    }
    fputs("\n`tickring COMMAND --help` lists a command's flags, which take one dash or two.\n",
          out);
}

static int run_named(int argc, char **argv) {
    for (const cli_command *const *at = __start_cli_commands; at < __stop_cli_commands; at++) {
        if (strcmp((*at)->name, argv[0]) == 0) {
            return cli_run(*at, argc, argv);
        }
    }
    return cli_misuse("there is no command '%s'", argv[0]);
}

static int run_help(int argc, char **argv) {
    int first = cli_parse(argc, argv, NULL);
    if (first < argc) {
        return run_named(2, (char *[]){argv[first], "--help", NULL});
    }
    print_overview(stdout);
    return EXIT_SUCCESS;
}

CLI_COMMAND(help, .operands = "[COMMAND]", .summary = "Describe the program or one command",
            .run = run_help);

static int dispatch(int argc, char **argv) {
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    const char *word = argv[1] + strspn(argv[1], "-");
    if (strcmp(word, "version") == 0) {
        puts("tickring " TICKRING_VERSION);
        return EXIT_SUCCESS;
    }
    if (strcmp(word, "help") == 0 || strcmp(word, "h") == 0) {
        return cli_run(&help_command, argc - 1, argv + 1);
    }
    return run_named(argc - 1, argv + 1);
}

int main(int argc, char **argv) {
    int status = dispatch(argc, argv);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_SUCCESS) {
        return cli_fail("cannot write the output: %s", strerror(errno));
    }
    return status;
}
