/* A game whose tick never returns while the file /run/hang-PID exists. */
#include <stdio.h>
#include <unistd.h>

#include "tickring/game.h"

typedef struct counter {
    uint8_t value;
} counter;

static const tr_field fields[] = {TR_FIELD(counter, value)};
static const tr_type types[] = {{TR_RECORD(counter, fields)}};

static void tick(tr_world *world) {
    char path[32];
    (void)world;
    snprintf(path, sizeof path, "/run/hang-%d", (int)getpid());
    while (access(path, F_OK) == 0) {
    }
}

static void bot(tr_bot *self, void *input) {
    (void)self, (void)input;
}

TR_GAME(.name = "hang", .input = TR_RECORD(counter, fields), TR_TYPES(types), .tick = tick,
        .bot = bot);
