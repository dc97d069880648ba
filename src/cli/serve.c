/* tickring serve: the server, with its game loaded from a module. */
#include "cli/cli.h"
#include "tickring/server.h"

static int run_serve(int argc, char **argv) {
    char error[TR_ERROR_SIZE];
    int status = tr_server_run(
        &(tr_server_config){.size = sizeof(tr_server_config), .argc = argc, .argv = argv}, error);
    if (status == EXIT_SUCCESS) {
        return status;
    }
    return status == EXIT_USAGE ? cli_misuse("%s", error) : cli_fail("%s", error);
}

CLI_COMMAND(serve, .summary = "Run the server", .run = run_serve);
