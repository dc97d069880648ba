/* Keeps an Agones sidecar told of this server's state, through its REST API, from a thread of its
 * own. A server is allocated before it admits anyone, and is ready again once it is empty. */
#pragma once

#include "runtime/runtime.h"
#include "store/store.h"

typedef struct agones agones;

/* `port` is the value of AGONES_SDK_HTTP_PORT. Waits up to 30 s for the sidecar to know the
 * server's public HOST:PORT. */
agones *agones_open(const char *port, const logger *log, char public_address[STORE_ADDRESS_SIZE],
                    char error[TR_ERROR_SIZE]);
/* After runtime_start, with a lobby whose gate is shut. */
bool agones_start(agones *self, runtime *running, char error[TR_ERROR_SIZE]);
/* Before runtime_stop. It may be started again. Takes NULL. */
void agones_stop(agones *self);
/* `shutdown` has Agones delete the server: after the last save, and never for an upgrade.
 * Takes NULL. */
void agones_close(agones *self, bool shutdown);
