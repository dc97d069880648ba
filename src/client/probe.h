/* A look inside a client, for the simulator, the tests and the browser's glue. */
#pragma once

#include "sim/world.h"
#include "tickring/client.h"

/* Any of these may be NULL. */
typedef struct client_probe {
    void *context;
    /* Each decoded sample, to compare with history_sample; `lanes` of them were received. */
    void (*sample)(void *context, uint64_t frame, const uint32_t *sample, uint32_t lanes);
    /* Each shot as first predicted. `ordinal` counts the shots of that tick. */
    void (*shot)(void *context, uint64_t tick, uint32_t ordinal, const tr_ray *ray,
                 const tr_hit *hit);
    /* Rollback: each confirmed tick, with the hash that this client computed. */
    void (*confirmed)(void *context, uint64_t tick, uint64_t hash);
} client_probe;

void client_set_probe(tr_client *client, const client_probe *probe);

/* The tables are there from the start. The pointer changes, with the rates, on being welcomed. */
const schema *client_schema(const tr_client *client);
