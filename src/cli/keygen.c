/* `tickring keygen`: a key for a server and its token backend. */
#include <stdio.h>

#include "cli/cli.h"
#include "server/keyfile.h"

static int run_keygen(int argc, char **argv) {
    cli_parse(argc, argv, NULL);
    char text[KEYFILE_TEXT_SIZE];
    keyfile_generate(text);
    puts(text);
    return EXIT_SUCCESS;
}

CLI_COMMAND(keygen, .summary = "Print a new key for --key-file",
            .details = "Whoever can read the key can join as anyone:\n"
                       "  (umask 077 && tickring keygen > key)",
            .run = run_keygen);
