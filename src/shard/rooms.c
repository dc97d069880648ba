/* A room's time on a shard: attached, ticked, and then closed or detached. */
#include "shard/state.h"

#include <assert.h>
#include <stdlib.h>

#include "base/prefetch.h"
#include "base/units.h"

/* After a crash, running all of a shard's logs again takes half of REPLAY_MS on average. */
enum { GAUGES_HZ = 5, REPLAY_MS = 100 };

hosted_room *hosted_room_wrap(room *room, void *tag) {
    uint32_t members = room_match(room)->schema->members;
    size_t header = align_up(sizeof(hosted_room) + members, _Alignof(connection));
    hosted_room *made = aligned_alloc(_Alignof(connection), header + members * sizeof(connection));
    if (made) {
        memset(made, 0, header);
        made->room = room;
        made->tag = tag;
        made->connections = (connection *)((uint8_t *)made + header);
    }
    return made;
}

room *hosted_room_unwrap(hosted_room *hosted) {
    room *room = hosted->room;
    free(hosted);
    return room;
}

static const match_identity *identity_of(const hosted_room *hosted) {
    return &room_match(hosted->room)->identity;
}

/* ---- The room's hooks ---------------------------------------------------------------------- */

static void on_ended(void *context, const void *result) {
    hosted_room *hosted = context;
    if (hosted->ended) {
        return;
    }
    hosted->ended = true;
    const match_identity *identity = identity_of(hosted);
    const store_port *store = &hosted->shard->config.store;
    store_request request = {.verb = STORE_RESULT,
                             .match = identity->id,
                             .started_unix_ms = identity->started_unix_ms,
                             .record = result};
    memcpy(request.room, identity->name, sizeof request.room);
    store->send(store->context, &request, 1);
    if (!hosted->shard->config.schema->game.next_match) { /* or else progress_report does */
        shard_report_to_lobby(hosted->shard,
                              &(shard_report){.kind = REPORT_ENDED, .room = identity->id});
    }
}

static void on_barred(void *context, uint64_t id, uint32_t seconds) {
    const hosted_room *hosted = context;
    shard_report report = {
        .kind = REPORT_BARRED, .room = identity_of(hosted)->id, .bar = {id, seconds}};
    shard_report_to_lobby(hosted->shard, &report);
}

static const shard_hooks *hooks_of(const hosted_room *hosted) {
    return &hosted->shard->config.hooks;
}

static void on_log(void *hosted, const char *line) {
    /* Lines are rationed by the address of their format, which a literal could share. */
    static const char format[] = "room %s: %s";
    log_info(&hooks_of(hosted)->node.log, format, identity_of(hosted)->name, line);
}

static void on_mistake(void *hosted, const mistake *made, const char *line) {
    (void)made;
    log_warning(&hooks_of(hosted)->node.log, "room %s: a mistake in the game: %s",
                identity_of(hosted)->name, line);
}

static bool allows_message(void *context, tr_player player, uint32_t message) {
    const hosted_room *hosted = context;
    return !(hosted->connections[player].record.barred_messages >> message & 1);
}

static uint64_t read_clock(void *hosted) {
    return shard_clock(((hosted_room *)hosted)->shard);
}

static void on_event(void *context, const emission *emitted) {
    hosted_room *hosted = context;
    hooks_of(hosted)->event(hooks_of(hosted)->node.context, hosted->room, emitted);
}

static void on_shot(void *context, const shot_query *shot, const shot_view *view) {
    hosted_room *hosted = context;
    hooks_of(hosted)->shot(hooks_of(hosted)->node.context, hosted->room, shot, view);
}

static void on_crash_point(void *hosted) {
    hooks_of(hosted)->crash_point(hooks_of(hosted)->node.context);
}

static void set_hooks(hosted_room *hosted) {
    const shard_hooks *given = hooks_of(hosted);
    room_hooks hooks = {
        .context = hosted,
        .disconnected = connection_disconnected,
        .left = connection_left,
        .save = connection_save,
        .ended = on_ended,
        .barred = on_barred,
        .log = on_log,
        .mistake = on_mistake,
        .allows_message = allows_message,
        .clock = read_clock,
        .event = given->event ? on_event : NULL,
        .shot = given->shot ? on_shot : NULL,
        .crash_point = given->crash_point ? on_crash_point : NULL,
    };
    room_set_hooks(hosted->room, &hooks, &hosted->shard->stats.room);
}

/* ---- Coming and going ---------------------------------------------------------------------- */

static uint32_t emptiest_phase(const shard *shard) {
    uint32_t best = 0;
    for (uint32_t i = 1; i < SHARD_PHASES; i++) {
        if (shard->phases[i].count < shard->phases[best].count) {
            best = i;
        }
    }
    return best;
}

/* The lobby has cleared the id in the record of anyone whom it would not take back. */
static void attach_members(hosted_room *hosted) {
    for (tr_player player = 0; player < (tr_player)hosted->shard->members; player++) {
        const tr_player_info *info = room_member(hosted->room, player);
        const connection_record *record = room_connection(hosted->room, player);
        if (info && !info->bot && record->id) {
            connection_attach(hosted, player);
        }
    }
    /* Only now may rules run, since they can remove anyone. */
    for (tr_player player = 0; player < (tr_player)hosted->shard->members; player++) {
        const tr_player_info *info = room_member(hosted->room, player);
        if (info && !info->bot && hosted->states[player] == CONNECTION_NONE) {
            room_leave(hosted->room, player, TR_REPLACED, NULL);
        }
    }
}

void hosted_room_attach(shard *shard, hosted_room *hosted) {
    assert(!hosted->shard && !table_get(&shard->rooms, identity_of(hosted)->id));
    hosted->shard = shard;
    hosted->phase = emptiest_phase(shard);
    TAILQ_INSERT_TAIL(&shard->phases[hosted->phase].rooms, hosted, in_phase);
    if (shard->phases[hosted->phase].count++ == 0) { /* its clock has not been running */
        shard->phases[hosted->phase].clock.next = shard->phases[0].clock.next;
    }
    table_put(&shard->rooms, identity_of(hosted)->id, hosted);
    shard->stats.rooms++;

    hosted->told.closed = room_get_progress(hosted->room).closed; /* the lobby has seen that */
    void *outer = shard_enter_rules(shard, hosted);
    set_hooks(hosted);
    attach_members(hosted);
    shard_leave_rules(shard, outer);
}

void hosted_room_drain(hosted_room *hosted) {
    void *outer = shard_enter_rules(hosted->shard, hosted);
    room_drain(hosted->room);
    shard_leave_rules(hosted->shard, outer);
}

void hosted_room_give_back(hosted_room *hosted, report_kind kind) {
    shard *shard = hosted->shard;
    uint64_t id = identity_of(hosted)->id;
    for (uint32_t player = 0; player < shard->members; player++) {
        if (hosted->states[player] != CONNECTION_NONE) {
            connection_detach(&hosted->connections[player]);
        }
    }
    TAILQ_REMOVE(&shard->phases[hosted->phase].rooms, hosted, in_phase);
    shard->phases[hosted->phase].count--;
    table_remove(&shard->rooms, id, hosted);
    shard->stats.rooms--;
    room_set_hooks(hosted->room, &(room_hooks){0}, NULL);
    hosted->shard = NULL;
    shard_report_to_lobby(shard, &(shard_report){.kind = kind, .room = id});
}

void hosted_room_close(hosted_room *hosted, const goodbye *why) {
    for (uint32_t player = 0; player < hosted->shard->members; player++) {
        if (hosted->states[player] != CONNECTION_NONE) {
            connection_remove(&hosted->connections[player], why->reason, why->text);
        }
    }
    saves_close(hosted);
    hosted_room_give_back(hosted, REPORT_STOPPED);
}

void hosted_room_detach(hosted_room *hosted) {
    saves_detach(hosted);
    hosted_room_give_back(hosted, REPORT_STOPPED);
}

/* ---- Each tick ----------------------------------------------------------------------------- */

static void report_gauges(hosted_room *hosted, uint64_t now_ns) {
    shard_report report = {.kind = REPORT_ROOM_GAUGES, .room = identity_of(hosted)->id};
    report.room_gauges = (room_gauges){
        .tick = tr_tick(room_match(hosted->room)->world),
        .bots = room_count(hosted->room).bots,
        .cpu = (float)hosted->spent_ns / (float)(now_ns - hosted->gauged_ns + 1),
    };
    const schema *tables = hosted->shard->config.schema;
    _Alignas(8) uint8_t message[REPORT_GAUGES_SIZE + LISTED_SIZE_MAX];
    memcpy(message, &report, REPORT_GAUGES_SIZE);
    size_t listed_size =
        listed_pack(&tables->types[tables->room_type].record,
                    tr_room(room_match(hosted->room)->world), message + REPORT_GAUGES_SIZE);
    shard_post_gauges(hosted->shard, (bytes){message, REPORT_GAUGES_SIZE + listed_size});
    hosted->gauged_ns = now_ns;
    hosted->spent_ns = 0;
}

/* While one room ticks, the next one's memory is asked for, a little with each snapshot. A large
 * room also looks this many seats ahead among its own. */
enum { SEATS_AHEAD = 16, STAGES_EARLY = 2 };

static void warm_member(const hosted_room *hosted, uint32_t player) {
    if (player < hosted->shard->members && hosted->states[player] != CONNECTION_NONE) {
        const connection *one = &hosted->connections[player];
        prefetch_span(one, CONNECTION_HOT_SIZE);
        room_warm_seat(hosted->room, (tr_player)player);
    }
}

static void warm_stage(const hosted_room *hosted, uint32_t stage) {
    if (hosted && stage < ROOM_WARM_STAGES) {
        room_warm(hosted->room, stage);
    }
}

/* Steps count up to SEATS_AHEAD, after the early stages. */
static void warm_step(const hosted_room *hosted, uint32_t step) {
    static_assert(STAGES_EARLY + SEATS_AHEAD >= ROOM_WARM_STAGES, "every stage has a step");
    warm_stage(hosted, STAGES_EARLY + step);
    if (hosted) {
        warm_member(hosted, step);
    }
}

static void tick_connections(hosted_room *hosted, const hosted_room *next, bool snapshot) {
    uint32_t members = hosted->shard->members;
    for (uint32_t player = 0; player < members || player < SEATS_AHEAD; player++) {
        if (player < SEATS_AHEAD) {
            warm_step(next, player);
        }
        warm_member(hosted, player + SEATS_AHEAD);
        if (player < members && hosted->states[player] != CONNECTION_NONE) {
            connection_tick(&hosted->connections[player], snapshot);
        }
    }
}

static void tick_room(hosted_room *hosted, const hosted_room *next, uint64_t now_ns) {
    shard *shard = hosted->shard;
    void *outer = shard_enter_rules(shard, hosted);
    uint64_t began_ns = shard_clock(shard);
    atomic_store_explicit(&shard->room_ticks, shard_progress(shard) + 1, memory_order_relaxed);
    warm_stage(next, 0);
    bool snapshot = room_step(hosted->room, now_ns);
    warm_stage(next, 1);
    tick_connections(hosted, next, snapshot);
    if (shard->saves_profiles || shard->has_outbox) {
        saves_tick(hosted);
    }
    progress_report(hosted);
    room_limit_replay(hosted->room, REPLAY_MS * MS_NS / shard->stats.rooms);
    uint64_t ended_ns = shard_clock(shard);
    hosted->spent_ns += ended_ns - began_ns;
    if (hosted->gauge_ticks-- == 0) {
        hosted->gauge_ticks = shard->tick_hz / GAUGES_HZ - 1;
        report_gauges(hosted, ended_ns);
    }
    shard_leave_rules(shard, outer);
}

void hosted_rooms_tick(phase *due, uint64_t now_ns) {
    hosted_room *hosted = TAILQ_FIRST(&due->rooms);
    for (uint32_t stage = 0; stage < STAGES_EARLY; stage++) {
        warm_stage(hosted, stage);
    }
    for (uint32_t step = 0; step < SEATS_AHEAD; step++) {
        warm_step(hosted, step);
    }
    for (hosted_room *next; hosted; hosted = next) {
        next = TAILQ_NEXT(hosted, in_phase);
        prefetch_span(next ? TAILQ_NEXT(next, in_phase) : NULL, sizeof *next + SEATS_AHEAD);
        tick_room(hosted, next, now_ns);
        if (hosted->parking) {
            parking_finish(hosted);
        }
    }
}
