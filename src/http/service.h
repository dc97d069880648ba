/* The server's HTTP service: the routes of the public port, and those of the admin port. */
#pragma once

#include "http/assets.h"
#include "http/page.h"
#include "http/sealed.h"
#include "link/token.h"
#include "recording/recorder.h"
#include "runtime/live.h"
#include "runtime/runtime.h"
#include "store/store.h"

enum { SERVICE_NAMES_MAX = 64, SERVICE_PROXIES_MAX = 8 };

typedef struct http_service http_service;

/* Copied, but what it points to is borrowed until service_stop. */
typedef struct service_config {
    runtime *runtime;
    store *store;
    recorder *recorder; /* NULL: recordings are off */
    const live *live;
    const schema *schema;
    const void *settings; /* the game's, for rooms that are given none */
    logger log;
    page_files page;
    http_assets assets; /* `find` may be NULL */

    int sockets[HTTP_LISTENERS_MAX]; /* public: bound and listening, and still the caller's */
    uint32_t socket_count;
    int admin_socket; /* the same; -1: off */

    uint8_t key[KEY_SIZE], admin_token[KEY_SIZE];
    sealer sealer;
    address addresses[LOBBY_ADDRESSES_MAX]; /* that tokens name */
    uint32_t address_count;

    /* The rest comes from settings_http. */
    uint64_t protocol_id;
    bool guests, guest_spectators, room_list, no_timeouts;
    uint32_t token_rate;                            /* a minute, from one address */
    const char *public_url;                         /* may be empty */
    const char *origins[SERVICE_NAMES_MAX + 1];     /* ends with NULL */
    const char *admin_hosts[SERVICE_NAMES_MAX + 1]; /* ends with NULL */
    address proxies[SERVICE_PROXIES_MAX];           /* with port 0 */
    uint32_t proxy_count;
} service_config;

/* Call after runtime_start. The threads inherit the caller's signal mask and CPUs. */
http_service *service_start(const service_config *config, char error[TR_ERROR_SIZE]);
/* Call before runtime_stop. The sockets go on queueing connections. Takes NULL. */
void service_stop(http_service *self);
