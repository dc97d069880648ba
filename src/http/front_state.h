/* What the files behind http/front.h share. */
#pragma once

#include "http/front.h"
#include "http/limiter.h"

typedef enum front_refusal {
    REFUSED_RATE,
    REFUSED_ORIGIN,
    REFUSED_HOST,
    REFUSED_BEARER,
    FRONT_REFUSALS,
} front_refusal;

struct front {
    front_config config;
    http_server *public, *admin;
    uint64_t started_ns;
    _Atomic uint64_t guest_tokens, refusals[FRONT_REFUSALS];
    limiter token_limit, play_limit;
};

/* Whether `name` is in a list that ends with NULL, in any letter case. */
bool front_listed(const char *const *list, const char *name, size_t length);
/* Whether the request comes from no page at all, or from one that this same listener served. */
bool front_same_origin(const http_request *request);

void public_add_routes(front *self);
void admin_add_routes(front *self);
http_handler admin_guard, metrics_serve, status_serve; /* their context is the front */
