/* The checks of `tickring check`. Each watches a running room, and fails with the first tick
 * and field that it finds wrong. */
#pragma once

#include "room/room.h"

enum { CHECK_CLIENTS_MAX = 16 };

/* ---- Runs every tick again from a copy, and every segment again from its keyframe ----------- */

typedef struct rerun {
    const match *live;
    bytes memory; /* the room's */
    match *copy;
    uint8_t *segment, *keyframe;
    size_t keyframe_size;
    uint64_t serial; /* of the segment being followed */
    size_t applied;  /* bytes of it */
} rerun;

/* `rules` is a schema of its own for the copy. Call rerun_stop even if this fails. */
bool rerun_start(rerun *self, const schema *rules, const room *live, bytes memory,
                 char error[TR_ERROR_SIZE]);
/* After each room_step. */
bool rerun_check(rerun *self, char error[TR_ERROR_SIZE]);
void rerun_stop(rerun *self);

/* ---- Judges each move that a client predicts ------------------------------------------------ */

typedef struct check_clients {
    uint32_t count;
    tr_client *clients[CHECK_CLIENTS_MAX];
    tr_player players[CHECK_CLIENTS_MAX]; /* TR_NOBODY once disconnected */
} check_clients;

/* False with rollback, where clients check themselves, or with no predicted field. */
bool prediction_is_used(const schema *schema);
/* A move has no context to hang this on, so there is one such check in the process. It wraps the
 * moves in the server's schema. Call prediction_stop even if this fails. */
bool prediction_start(schema *server, const tr_world *world, const check_clients *clients,
                      char error[TR_ERROR_SIZE]);
/* After each room_step. */
bool prediction_check(char error[TR_ERROR_SIZE]);
/* At the end: fails if next to nothing was judged. */
bool prediction_conclude(uint64_t *judged, char error[TR_ERROR_SIZE]);
void prediction_stop(void);

/* ---- Sees that no hitbox depends on a private field ----------------------------------------- */

/* After each room_step. */
bool hitboxes_check(const tr_world *world, char error[TR_ERROR_SIZE]);
