/* Keeps an Agones sidecar told of this server's state, through its REST API, from a thread of its
 * own. A server is allocated before it admits anyone, and is ready again once it is empty. */
#pragma once

#include "store/store.h"

typedef struct agones agones;

typedef struct agones_census {
    uint32_t players, rooms;
    uint32_t waiting; /* joins held at the shut gate */
    bool ticking;     /* every worker is advancing */
    bool draining;
} agones_census;

/* Called from the Agones thread, 20 times a second. */
typedef struct agones_host {
    void *context;
    agones_census (*census)(void *context);
    /* The gate starts shut, and joins wait at it. Shutting it fails, changing nothing, unless the
     * server has no room and no join in progress. */
    bool (*gate)(void *context, bool open);
    uint32_t max_players, max_rooms;
} agones_host;

/* `port` is the value of AGONES_SDK_HTTP_PORT. Waits up to 30 s for the sidecar to know the
 * server's public HOST:PORT. */
agones *agones_open(const char *port, char address[STORE_ADDRESS_SIZE], char error[TR_ERROR_SIZE]);
/* Once the workers tick. */
bool agones_start(agones *agones, const agones_host *host, char error[TR_ERROR_SIZE]);
/* `shutdown` has Agones delete the server: after the last save, and never for an upgrade. */
void agones_close(agones *agones, bool shutdown);
