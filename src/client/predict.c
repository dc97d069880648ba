/* Predicting a player's own entities (the one they control, and what it spawns) and the shared
 * ones. When a snapshot disagrees, they are set to it and the ticks since are run again. So a
 * predicted spawn merges with the server's by itself: it is run again only until the snapshot holds
 * the real one. */
#include <stdlib.h>

#include "base/prefetch.h"
#include "client/easing.h"
#include "client/forecast.h"
#include "client/state.h"
#include "sim/attachment.h"
#include "sim/hitbox.h"
#include "sim/step.h"

/* Spare slots between one tick's spawns, so that they seldom want those of the ticks near it. */
enum { SPAWN_SPACING = PREDICTED_MAX / 4 + 1 };

/* In the tag of what was expected: a parent placed it, as the client drew that parent. */
enum { TAG_PLACED = 1 << 28 };

typedef struct prediction {
    uint64_t tick;
    uint32_t count, shared; /* the second is how many of them are is_shared */
    bool alone; /* it has owned nothing but the controlled entity, and shared ones, since the last
                   rebuild; and has spawned nothing */
    size_t state_size, stride;
    uint64_t kept_from; /* the first tick in `expected` and `forecast` */
    uint32_t *expected; /* per tick, the controlled entity as a sample */
    forecast *forecast; /* NULL if no type is shared */
    easing *easing;
    uint8_t *storage;     /* two structs for each entity */
    predicted entities[]; /* PREDICTED_MAX, and the schema's shared_tracks */
} prediction;

prediction *prediction_create(const schema *s) {
    size_t capacity = PREDICTED_MAX + s->shared_tracks;
    prediction *p = calloc(1, sizeof *p + capacity * sizeof(predicted));
    if (!p) {
        return NULL;
    }
    p->stride = SAMPLE_LANES;
    p->state_size = 8;
    for (const entity_type *type = s->types; type < s->types + s->room_type; type++) {
        if (type->record.predicted) {
            p->state_size = max_size(p->state_size, align_up(type->record.size, 8));
            p->stride = max_size(p->stride, type->stride);
        }
    }
    p->expected = malloc(INPUT_BUFFER * p->stride * sizeof(uint32_t));
    p->storage = malloc(2 * capacity * p->state_size);
    p->easing = easing_create(s, p->state_size);
    p->forecast = s->shared_tracks ? forecast_create(s) : NULL;
    if (!p->expected || !p->storage || !p->easing || (s->shared_tracks && !p->forecast)) {
        prediction_destroy(p);
        return NULL;
    }
    for (size_t i = 0; i < capacity; i++) {
        p->entities[i].state = p->storage + 2 * i * p->state_size;
        p->entities[i].before = p->storage + (2 * i + 1) * p->state_size;
    }
    return p;
}

void prediction_destroy(prediction *p) {
    if (p) {
        free(p->expected);
        free(p->storage);
        free(p->easing);
        free(p->forecast);
        free(p);
    }
}

void prediction_warm(const prediction *p, uint64_t tick) {
    prefetch_span(p->storage, 2 * p->state_size);
    __builtin_prefetch(p->easing);
    for (uint64_t near = tick - 2; near != tick + 2; near++) {
        __builtin_prefetch(p->expected + near % INPUT_BUFFER * p->stride);
    }
}

static const entity_type *type_of(const tr_client *c, tr_entity entity) {
    return &c->schema->types[entity_type_index(entity)];
}

/* A spectator has nothing that meets a shared entity, and draws it in the past with its riders. */
bool prediction_shares(const tr_client *c, const uint32_t *sample) {
    return c->schema->shared_tracks && c->status.player < (tr_player)c->schema->game.max_players &&
           is_shared(c->schema, sample[SAMPLE_HANDLE], sample[SAMPLE_TAG]);
}

bool prediction_covers(const tr_client *c, const uint32_t *sample) {
    if (prediction_shares(c, sample)) {
        return true;
    }
    return tag_owner(sample[SAMPLE_TAG]) == c->status.player &&
           sample[SAMPLE_TAG] >> TAG_SIGHT_SHIFT == SIGHT_OWNER &&
           type_of(c, sample[SAMPLE_HANDLE])->record.predicted;
}

static predicted_list all_of(prediction *p) {
    return (predicted_list){p->entities, p->count};
}

static predicted *driven(prediction *p) {
    for (uint32_t i = 0; i < p->count; i++) {
        if (p->entities[i].tag & TAG_DRIVEN) {
            return &p->entities[i];
        }
    }
    return NULL;
}

const void *prediction_self(const tr_client *c, tr_entity *entity) {
    const predicted *self = driven(c->prediction);
    *entity = self ? self->handle : *entity;
    return self ? self->state : NULL;
}

typedef struct stepping {
    mover moving;
    tr_client *client;
    const input *input;
    uint64_t view_time;
    uint32_t spawns;
    shot_tally tally;
    bool looked;
    _Alignas(8) uint8_t unpredicted[RECORD_SIZE_MAX]; /* a spawn that only the server will keep */
} stepping;

static const tr_world *seen_world(mover *moving) {
    stepping *t = (stepping *)moving;
    if (!t->looked) {
        t->looked = true;
        scene_fill(t->client, t->view_time, true);
        prediction_draw(t->client, 1, false);
    }
    return t->client->scene;
}

static void emit(mover *moving, uint32_t event, const void *data) {
    notices_predicted(((stepping *)moving)->client, moving->step.tick,
                      &(emission){event, moving->step.self, moving->step.player, data});
}

/* Of the players, those before this one have moved in this tick. */
static bool guess(void *moving, const slot *held, tr_vec3 *position) {
    const stepping *t = moving;
    const tr_client *c = t->client;
    tr_player owner = slot_owner(held);
    const entity_type *type = type_of(c, held->handle);
    if (is_shared(c->schema, held->handle, held->tag) ||
        (owner == c->status.player && type->record.predicted)) {
        return false;
    }
    bool has_moved =
        held->tag & TAG_DRIVEN
            ? t->moving.driven && owner < c->status.player
            : t->moving.driven || type->move_rank < type_of(c, t->moving.step.self)->move_rank;
    guesses_place(c->guesses, held, t->moving.step.tick - (has_moved ? 0 : 1), position);
    return true;
}

static void log_line(mover *moving, const char *line) {
    move_log_add(((stepping *)moving)->client, line);
}

/* Provisional handles use the scene's spare slots, and are the same each time a tick is run. */
static tr_entity provisional_handle(const stepping *t, uint32_t type) {
    const prediction *p = t->client->prediction;
    uint32_t capacity = t->moving.schema->types[type].def.capacity;
    uint64_t tick = t->moving.step.tick;
    assert(p->count - p->shared < PREDICTED_MAX); /* so some spare slot is free */
    for (uint32_t spare = (uint32_t)tick + t->spawns * SPAWN_SPACING;; spare++) {
        uint32_t index = capacity + spare % PREDICTED_MAX, i = 0;
        while (i < p->count && !entity_is_in(p->entities[i].handle, type, index)) {
            i++;
        }
        if (i == p->count) {
            return entity_handle((uint32_t)(tick % GENERATION_MAX) + 1, type, index);
        }
    }
}

static void *spawn(mover *moving, uint32_t type) {
    stepping *t = (stepping *)moving;
    prediction *p = t->client->prediction;
    const record *of = &moving->schema->types[type].record;
    if (!of->predicted || p->count - p->shared == PREDICTED_MAX ||
        moving->step.player != t->client->status.player) {
        return memcpy(t->unpredicted, of->initial, of->size);
    }
    tr_entity handle = provisional_handle(t, type);
    predicted *made = &p->entities[p->count++];
    made->handle = handle;
    made->tag = owner_tag(moving->step.player) | SLOT_NEW;
    t->spawns++;
    p->alone = false;
    return memcpy(made->state, of->initial, of->size);
}

static shot_tally *tally(mover *moving, tr_player viewer) {
    stepping *t = (stepping *)moving;
    return viewer == t->client->status.player ? &t->tally : NULL;
}

static void shoot(mover *moving, shot_query *shot) {
    stepping *t = (stepping *)moving;
    tr_client *c = t->client;
    /* First, since filling the scene overwrites the sightings. */
    bool may_ride_shared = c->schema->attaches && c->schema->shared_tracks;
    const tr_world *parents = may_ride_shared ? seen_world(moving) : c->scene;
    uint32_t missing = t->input ? t->input->missing : 0;
    shot_view view = {VIEW_REWOUND, .sightings = c->sightings};
    for (uint32_t type = 0; type < c->schema->room_type; type++) {
        if (c->schema->types[type].def.hitbox_count) {
            view.count += frames_sightings(c->frames, type, t->view_time, &missing,
                                           c->sightings + view.count);
        }
    }
    shot_meet_own(shot, &view);
    shot_meet_seen(shot, parents, &view);
    notices_shot(c, moving->step.tick, shot);
}

static uint32_t move_order_of(const tr_client *c, const predicted *entity) {
    return type_of(c, entity->handle)->move_rank << HANDLE_INDEX_BITS |
           entity_index(entity->handle);
}

/* As the server moves them. They are seldom out of order, and then by little. */
static void sort_for_moving(const tr_client *c) {
    prediction *p = c->prediction;
    for (uint32_t i = 1; i < p->count; i++) {
        predicted next = p->entities[i];
        uint32_t at = i;
        for (; at > 0 && move_order_of(c, &p->entities[at - 1]) > move_order_of(c, &next); at--) {
            p->entities[at] = p->entities[at - 1];
        }
        p->entities[at] = next;
    }
}

static void forget(stepping *t, predicted *entity) {
    prediction *p = t->client->prediction;
    predicted spent = *entity;
    if (is_shared(t->moving.schema, spent.handle, spent.tag)) {
        p->shared--;
    }
    p->count--;
    memmove(entity, entity + 1, (size_t)(p->entities + p->count - entity) * sizeof *entity);
    p->entities[p->count] = spent;
    if (t->looked) {
        scene_remove(t->client, spent.handle);
    }
}

/* In the server's order: what moves by itself, then what the input moves. Each finds those before
 * it where they have got to. */
static void run_moves(stepping *t, bool by_input, const void *values) {
    tr_client *c = t->client;
    prediction *p = c->prediction;
    t->moving.driven = by_input;
    for (uint32_t i = 0; i < p->count; i++) {
        predicted *entity = &p->entities[i];
        bool is_driven = entity->tag & TAG_DRIVEN;
        if (entity->tag & SLOT_NEW || is_driven != by_input) {
            continue;
        }
        uint32_t size = type_of(c, entity->handle)->record.size;
        t->moving.step.self = entity->handle;
        t->moving.step.player = tag_owner(entity->tag);
        memcpy(entity->before, entity->state, size);
        if (!by_input) {
            solids_note_start(t->moving.step.level, entity->handle, entity->state);
        }
        mover_run(&t->moving, entity->state, values);
        if (t->moving.despawned && entity_type_index(entity->handle) != 0) {
            forget(t, entity);
            i--;
        } else if (t->looked) {
            memcpy(scene_place(c, entity->handle, entity->tag), entity->state, size);
        }
    }
}

static bool place_with_parent(stepping *t, predicted *entity) {
    const entity_type *type = type_of(t->client, entity->handle);
    return type->parent && *(const tr_entity *)(entity->state + type->parent->offset) &&
           attachment_place(seen_world(&t->moving), type, entity->tag, entity->state);
}

/* When others are drawn for the tick that this input, or NULL, is for. */
static uint64_t view_time_of(const tr_client *c, uint64_t tick, const input *applied) {
    return view_time(tick - tick % c->schema->input_ticks, applied ? applied->lag : c->lag);
}

bool client_has_predicted(const tr_client *c, uint64_t tick) {
    return tick <= c->tick && input_for(c, tick, (uint32_t[INPUT_LANES_MAX]){0});
}

const tr_world *client_others_at(tr_client *c, uint64_t tick) {
    scene_fill(c, view_time_of(c, tick, input_for(c, tick, (uint32_t[INPUT_LANES_MAX]){0})), true);
    return c->scene;
}

static void run_tick(tr_client *c, uint64_t tick) {
    static const mover_ops ops = {.world = seen_world,
                                  .emit = emit,
                                  .spawn = spawn,
                                  .tally = tally,
                                  .shoot = shoot,
                                  .guess = guess,
                                  .log = log_line};
    const schema *s = c->schema;
    prediction *p = c->prediction;
    uint32_t lanes[INPUT_LANES_MAX];
    _Alignas(8) uint8_t values[PARCEL_SIZE_MAX];
    stepping t; /* too large to zero for each tick */
    t.moving = (mover){
        .step = {.tick = tick,
                 .dt = s->dt,
                 .player = c->status.player,
                 .settings = c->welcome.settings,
                 .level = c->scene->level},
        .schema = s,
        .ops = &ops,
    };
    t.client = c;
    t.input = input_for(c, tick, lanes);
    t.view_time = view_time_of(c, tick, t.input);
    t.spawns = 0;
    t.tally = (shot_tally){0};
    t.looked = false;
    notices_begin_run(c, tick);
    solids_begin_moves(c->scene->level);
    if (p->shared) {
        sort_for_moving(c);
    }
    memset(values, 0, s->input.size);
    run_moves(&t, false, values);
    lanes_unpack(&s->input, lanes, s->input.lane_count, values);
    run_moves(&t, true, values);
    uint32_t *expected = p->expected + tick % INPUT_BUFFER * p->stride;
    expected[SAMPLE_HANDLE] = 0;
    for (predicted *entity = p->entities; entity < p->entities + p->count; entity++) {
        const record *of = &type_of(c, entity->handle)->record;
        bool placed = place_with_parent(&t, entity);
        state_settle(of, entity->state);
        if (entity->tag & SLOT_NEW) {
            entity->tag &= ~SLOT_NEW;
            memcpy(entity->before, entity->state, of->size);
        }
        if (entity->tag & TAG_DRIVEN) {
            expected[SAMPLE_HANDLE] = entity->handle;
            expected[SAMPLE_TAG] = entity->tag | (placed ? TAG_PLACED : 0);
            lanes_pack(of, entity->state, expected + SAMPLE_LANES);
        }
    }
    if (p->forecast) {
        forecast_note(p->forecast, tick, all_of(p));
    }
    p->tick = tick;
}

void prediction_doubt(prediction *p) {
    p->alone = false;
}

void prediction_step(tr_client *c, uint64_t tick) {
    prediction *p = c->prediction;
    if (tick <= p->tick) {
        return;
    }
    run_tick(c, tick);
    easing_fade(p->easing);
}

static bool is_kept(const prediction *p, uint64_t tick) {
    return tick >= p->kept_from && tick <= p->tick && p->tick - tick < INPUT_BUFFER;
}

/* Whether every lane of the sample is what was expected at its tick. Counts any correction. */
static bool was_predicted(tr_client *c, const uint32_t *sample) {
    const prediction *p = c->prediction;
    const entity_type *type = type_of(c, sample[SAMPLE_HANDLE]);
    uint64_t tick = snapshot_tick(c);
    const uint32_t *expected = p->expected + tick % INPUT_BUFFER * p->stride;
    if (!is_kept(p, tick) || !same_life(expected, sample)) {
        return false;
    }
    bool same = true, wrong = false;
    for (uint32_t i = 0; i < type->record.lane_count; i++) {
        /* A passenger is drawn with a parent that may be in the past, and that is no mistake. */
        bool by_parent = expected[SAMPLE_TAG] & TAG_PLACED &&
                         type->record.lanes[i].offset - type->position->offset < sizeof(tr_vec3);
        if (expected[SAMPLE_LANES + i] != sample[SAMPLE_LANES + i] && !by_parent) {
            same = false;
            wrong = wrong || type->record.lanes[i].predicted;
        }
    }
    if (wrong) {
        _Alignas(8) uint8_t ours[RECORD_SIZE_MAX], theirs[RECORD_SIZE_MAX];
        lanes_unpack(&type->record, expected + SAMPLE_LANES, type->record.lane_count, ours);
        lanes_unpack(&type->record, sample + SAMPLE_LANES, type->record.lane_count, theirs);
        c->status.corrections++;
        c->status.correction_m =
            type->position
                ? tr_length(tr_sub(*state_position(type, ours), *state_position(type, theirs)))
                : 0;
    }
    return same;
}

static void rebuild(tr_client *c, const uint32_t *const *own, uint32_t count) {
    prediction *p = c->prediction;
    assert(count <= PREDICTED_MAX + c->schema->shared_tracks);
    p->count = count;
    p->shared = 0;
    for (uint32_t i = 0; i < count; i++) {
        predicted *entity = &p->entities[i];
        const record *of = &type_of(c, own[i][SAMPLE_HANDLE])->record;
        entity->handle = own[i][SAMPLE_HANDLE];
        entity->tag = own[i][SAMPLE_TAG] & TAG_MASK;
        p->shared += is_shared(c->schema, entity->handle, entity->tag);
        lanes_unpack(of, own[i] + SAMPLE_LANES, sample_lanes(type_of(c, entity->handle), own[i]),
                     entity->state);
        if (c->lists) {
            client_lists_overlay(c, entity->handle, entity->state);
        }
        memcpy(entity->before, entity->state, of->size);
    }
    p->alone = count - p->shared == 1;
    p->tick = snapshot_tick(c);
    p->kept_from = p->tick + 1;
    while (p->tick < c->tick && c->tick - p->tick <= INPUT_BUFFER) {
        run_tick(c, p->tick + 1);
    }
}

static bool lists(const uint32_t *const *samples, uint32_t count, tr_entity entity) {
    while (count > 0 && samples[count - 1][SAMPLE_HANDLE] != entity) {
        count--;
    }
    return count > 0;
}

/* A shared entity that the snapshot had no room for goes on as it was predicted. */
static uint32_t add_left_out(tr_client *c, const uint32_t **own, uint32_t count) {
    const prediction *p = c->prediction;
    const uint32_t sent = count;
    uint64_t tick = snapshot_tick(c);
    for (uint32_t type = 0; type < c->schema->room_type; type++) {
        uint32_t held =
            c->schema->types[type].def.shared
                ? frames_sightings(c->frames, type, tick << SUBTICK_BITS, 0, c->sightings)
                : 0;
        for (const sighting *seen = c->sightings; seen < c->sightings + held; seen++) {
            tr_entity entity = seen->from[SAMPLE_HANDLE];
            if (prediction_shares(c, seen->from) && !lists(own, sent, entity)) {
                own[count] =
                    is_kept(p, tick) ? forecast_find(p->forecast, tick, entity) : seen->from;
                count += own[count] != NULL;
            }
        }
    }
    return count;
}

void prediction_reconcile(tr_client *c, const uint32_t **own, uint32_t count, bool complete) {
    prediction *p = c->prediction;
    bool as_predicted = false;
    uint32_t unshared = 0;
    for (uint32_t i = 0; i < count; i++) {
        unshared += !prediction_shares(c, own[i]);
        if (own[i][SAMPLE_TAG] & TAG_DRIVEN && was_predicted(c, own[i])) {
            as_predicted = true;
        }
    }
    if (p->forecast && !complete) {
        count = add_left_out(c, own, count);
    }
    if (as_predicted && p->alone && unshared == 1 &&
        (!p->forecast || forecast_agrees(p->forecast, snapshot_tick(c), own, count))) {
        return;
    }
    if (p->tick == c->tick && c->tick >= snapshot_tick(c)) {
        easing_remember(p->easing, all_of(p));
    }
    rebuild(c, own, count);
    easing_absorb(p->easing, all_of(p));
}

void prediction_draw(tr_client *c, float weight, bool eased) {
    const prediction *p = c->prediction;
    for (const predicted *entity = p->entities; entity < p->entities + p->count; entity++) {
        const record *of = &type_of(c, entity->handle)->record;
        uint8_t *shown =
            memcpy(scene_place(c, entity->handle, entity->tag), entity->state, of->size);
        if (eased) {
            state_blend(of, shown, entity->before, 1 - weight);
        }
    }
    if (eased) {
        easing_draw(p->easing, c->scene, weight);
    }
    attachments_place(c->scene);
}
