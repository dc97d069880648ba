/* Wiring: a server's parts, opened in order and closed in reverse. */
#pragma once

#include "http/agones.h"
#include "http/front.h"
#include "runtime/handover.h"
#include "runtime/lifetime.h"
#include "server/plan.h"

typedef struct parts {
    plan *plan;
    logsink *sink;
    logger log;
    char live_directory[PATH_MAX], web_directory[PATH_MAX], spent_file[PATH_MAX];
    sockets sockets;
    agones *agones;
    store *store;
    recorder *recorder;
    runtime_config config; /* holds the live state, the spent tokens and the lobby's bell */
    runtime *runtime;
    front *front;
} parts;

/* Whether or not it succeeds, call parts_close. */
bool parts_open(parts *self, plan *plan, logsink *sink, handover *before,
                char error[TR_ERROR_SIZE]);
/* Stops the server, and leaves its rooms and sockets for the exec that must follow. */
void parts_hand_over(parts *self);
/* False if something could not be saved. */
bool parts_close(parts *self, char error[TR_ERROR_SIZE]);
