#include "support/crowd.h"

#include <assert.h>
#include <stdlib.h>

#include "client/probe.h"
#include "link/packet.h"

/* Ticks, of one entity for one player. */
typedef struct acquaintance {
    uint32_t in_range_from, in_range_until, received;
} acquaintance;

typedef struct observer {
    acquaintance *known[TYPES_MAX];
    uint32_t newest; /* tick received */
    uint64_t bytes;
} observer;

static void note_sample(void *context, uint64_t frame, const uint32_t *sample, uint32_t lanes) {
    (void)lanes;
    observer *self = context;
    acquaintance *known = self->known[entity_type_index(sample[SAMPLE_HANDLE])];
    self->newest = (uint32_t)frame;
    if (known) {
        known[entity_index(sample[SAMPLE_HANDLE])].received = self->newest;
    }
}

/* Returns how many moving entities of one type the player has, and raises `stalest`. */
static uint32_t look(observer *self, const rig_client *c, const tr_world *before, uint32_t type,
                     int64_t *stalest) {
    const tr_world *world = c->rig->world;
    uint32_t tick = (uint32_t)tr_tick(world), moving = 0;
    tr_entity found[VISIBLE_MAX];
    tr_vec3 centre = {0}, now, then;
    world_position(world, tr_player_get(world, c->player)->controls, &centre);
    uint32_t count =
        tr_nearby(world, type, centre, world->schema->types[type].def.range, found, VISIBLE_MAX);
    for (uint32_t i = 0; i < count; i++) {
        acquaintance *known = &self->known[type][entity_index(found[i])];
        known->in_range_from = known->in_range_until + 1 == tick ? known->in_range_from : tick;
        known->in_range_until = tick;
        bool has = known->received >= known->in_range_from;
        int64_t age = (int64_t)self->newest - (has ? known->received : known->in_range_from - 1);
        *stalest = age + 1 > *stalest ? age + 1 : *stalest; /* the next can come no sooner */
        moving += has && world_position(world, found[i], &now) &&
                  world_position(before, found[i], &then) && tr_distance(now, then) > 0;
    }
    return moving;
}

static void watch(rig *r, observer *observers, uint32_t seconds, crowd_figures *figures) {
    const schema *s = r->schema;
    tr_world *before = world_create(s, r->world->level, r->world->settings, 0);
    int64_t stalest = 0, ignored = 0, ticks = (int64_t)seconds * s->game.tick_hz;
    for (int64_t tick = -(int64_t)(CROWD_WARM_UP_SECONDS * s->game.tick_hz); tick < ticks; tick++) {
        world_copy(before, r->world);
        rig_tick(r);
        for (uint32_t i = 0; i < r->count; i++) {
            uint32_t moving = 0;
            for (uint32_t type = 0; type < s->room_type; type++) {
                if (observers[i].known[type]) {
                    moving += look(&observers[i], &r->clients[i], before, type,
                                   tick < 0 ? &ignored : &stalest);
                }
            }
            if (tick >= 0) {
                observers[i].bytes +=
                    packet_header_size(UINT16_MAX) + r->clients[i].last_down + PACKET_TAG_SIZE;
                figures->moving_mean += (double)moving / r->count / (double)ticks;
                figures->moving_least =
                    moving < figures->moving_least ? moving : figures->moving_least;
            }
        }
    }
    figures->stalest_ms = (double)stalest * 1000 / s->game.tick_hz;
    world_destroy(before);
}

crowd_figures crowd_measure(const tr_game *game, uint32_t seconds) {
    rig *r = rig_create(game, (rig_config){.seed = 1});
    const schema *s = r->schema;
    const uint32_t players = s->game.max_players;
    observer observers[RIG_CLIENTS_MAX] = {0};
    assert(s->snapshot_ticks == 1);
    for (uint32_t i = 0; i < players; i++) {
        rig_client *c =
            rig_join(r, (tr_client_config){.bot = true, .bot_seed = i},
                     (impair_config){.delay_ms = 50}, (room_joiner){.name = "a bot's name"});
        client_set_probe(c->client, &(client_probe){&observers[i], note_sample});
        for (uint32_t type = 0; type < s->room_type; type++) {
            const tr_type *def = &s->types[type].def;
            observers[i].known[type] =
                def->range > 0 ? calloc(def->capacity, sizeof(acquaintance)) : NULL;
        }
    }
    crowd_figures figures = {.moving_least = UINT32_MAX};
    watch(r, observers, seconds, &figures);
    for (uint32_t i = 0; i < players; i++) {
        double rate = (double)observers[i].bytes / seconds;
        figures.bytes_mean += rate / players;
        figures.bytes_most = rate > figures.bytes_most ? rate : figures.bytes_most;
        for (uint32_t type = 0; type < TYPES_MAX; type++) {
            free(observers[i].known[type]);
        }
    }
    rig_destroy(r);
    return figures;
}
