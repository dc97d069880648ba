/* How the admin routes write rooms and ids. An id has 64 bits, so in JSON it is a string. */
#pragma once

#include <jansson.h>

#include "lobby/lobby.h"

json_t *admin_id_json(uint64_t id);

/* All but its settings. */
json_t *admin_room_json(const room_listing *listed);
