/* What a server is to be, worked out from its settings without changing anything on the machine:
 * the game, the keys that were given, and the names that it will go by. */
#pragma once

#include "lobby/lobby.h"
#include "runtime/sockets.h"
#include "server/module.h"
#include "server/settings.h"

typedef struct plan {
    settings settings;
    module module;
    schema *schema;
    _Alignas(8) uint8_t options[PARCEL_SIZE_MAX]; /* the game's settings */
    uint8_t key[KEY_SIZE], admin_token[KEY_SIZE]; /* if their files were given */
} plan;

typedef enum plan_result { PLAN_MADE, PLAN_FAILED, PLAN_MISUSED } plan_result; /* exit statuses */

/* On a zeroed plan whose settings are loaded. `linked` may be NULL. */
plan_result plan_make(plan *self, const tr_game *linked, char error[TR_ERROR_SIZE]);
void plan_destroy(plan *self);

/* PARENT/PREFIXIP-PORT: a path that no server on another address would choose. */
bool plan_path(const plan *self, const char *parent, const char *prefix, uint16_t port,
               char path[PATH_MAX], char error[TR_ERROR_SIZE]);

/* The addresses that tokens name: those in the settings; else `fleet`, a HOST:PORT, unless it is
 * empty; else those that are bound, with a wildcard standing for the machine's own. */
bool plan_addresses(const plan *self, const char *fleet, const sockets *bound, lobby_config *into,
                    char error[TR_ERROR_SIZE]);
