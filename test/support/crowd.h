/* A full room of bots over a 100 ms link, and what each of them receives of the types that have a
 * range. */
#pragma once

#include "support/rig.h"

enum { CROWD_WARM_UP_SECONDS = 5 };

typedef struct crowd_figures {
    double bytes_mean, bytes_most; /* a player a second, as sealed datagrams */
    double moving_mean;            /* entities that a player has and that moved in that tick */
    uint32_t moving_least;         /* for any player at any tick */
    /* The longest that any entity in a player's range went unsent, first appearances included. */
    double stalest_ms;
} crowd_figures;

/* Measures for `seconds` after the warm-up. The game must send a snapshot every tick. */
crowd_figures crowd_measure(const tr_game *game, uint32_t seconds);
