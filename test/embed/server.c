#include <tickring/server.h>

int main(int argc, char **argv) {
    tr_server_config config = {
        .size = sizeof config, .game = &tickring_game, .argc = argc, .argv = argv};
    return tr_server_run(&config);
}
