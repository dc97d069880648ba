/* A game's rules alone, with no room, clients or network: for testing the rules themselves. */
#pragma once

#include "sim/match.h"

typedef struct stage {
    schema *schema;
    match *match;
    tr_world *world;
    uint32_t events[EVENTS_MAX], saves, clamps, endings; /* counts */
    _Alignas(8) uint8_t result[RECORD_SIZE_MAX];
} stage;

/* `settings` is the game's struct, or NULL for the defaults. Aborts if the game is refused. */
void stage_open(stage *on, const tr_game *game, const void *settings);
void stage_close(stage *on);

/* Returns the player's own entity's state. `profile` may be NULL. */
void *stage_join(stage *on, tr_player player, const void *profile);
/* Held until set again, presses included. */
void stage_input(stage *on, tr_player player, const void *input);
void stage_send(stage *on, tr_player player, uint32_t message, const void *data);
void stage_run(stage *on, uint32_t ticks);
