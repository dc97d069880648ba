#include <stdio.h>
#include <tickring/server.h>

int main(int argc, char **argv) {
    tr_server_config config = {sizeof config, .game = &tickring_game, .argc = argc, .argv = argv};
    char error[TR_ERROR_SIZE];
    int status = tr_server_run(&config, error);
    if (status != 0) {
        fprintf(stderr, "%s\n", error);
    }
    return status;
}
