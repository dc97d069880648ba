#include "support/stage.h"

#include <err.h>
#include <stdlib.h>

#include "base/text.h"
#include "sim/tick.h"

static void count_event(void *on, const emission *emitted) {
    ((stage *)on)->events[emitted->event]++;
}

static void count_clamp(void *on, tr_entity entity) {
    (void)entity;
    ((stage *)on)->clamps++;
}

static void count_save(void *on, tr_player player) {
    (void)player;
    ((stage *)on)->saves++;
}

static void keep_result(void *context, const void *result) {
    stage *on = context;
    on->endings++;
    memcpy(on->result, result, on->schema->result.size);
}

void stage_open(stage *on, const tr_game *game, const void *settings) {
    char error[TR_ERROR_SIZE];
    *on = (stage){.schema = schema_create(game, (schema_rates){0}, error)};
    if (on->schema) {
        match_identity identity = {.seed = 1};
        const record *of = &on->schema->settings;
        memcpy(identity.settings, settings ? settings : of->initial, of->size);
        on->match = match_create(on->schema, 0, &identity, 0, error);
    }
    if (!on->match) {
        warnx("%s", error);
        abort();
    }
    on->world = on->match->world;
    on->world->observer = (world_observer){on, .event = count_event, .clamped = count_clamp,
                                           .save = count_save, .ended = keep_result};
}

void stage_close(stage *on) {
    match_destroy(on->match);
    schema_destroy(on->schema);
}

void *stage_join(stage *on, tr_player player, const void *profile) {
    bytes saved = {profile, profile ? on->schema->types[0].record.size : 0};
    world_join(on->world,
               &(arrival){player, 1 + player, text_bytes("player"), text_bytes(""), saved});
    return tr_edit(on->world, tr_player_get(on->world, player)->entity, 0);
}

void stage_input(stage *on, tr_player player, const void *input) {
    lanes_pack(&on->schema->input, input, world_input(on->world, player));
}

void stage_send(stage *on, tr_player player, uint32_t message, const void *data) {
    uint32_t lanes[LANES_MAX];
    lanes_pack(&on->schema->messages[message], data, lanes);
    world_message(on->world, player, message, lanes);
}

void stage_run(stage *on, uint32_t ticks) {
    while (ticks-- > 0) {
        world_tick(on->world, NULL, NULL);
    }
}
