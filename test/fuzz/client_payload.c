/* What a client reads from a server. The first byte picks a moment in a session, with snapshots or
 * with rollback; then comes a run of payloads, one or more in each tick. */
#include "support/fuzz.h"
#include "support/fuzz/arrivals.h"
#include "support/fuzz/heap.h"
#include "support/yard_rig.h"

enum { TICKS_MAX = 64, SEED_PAYLOADS = 2, SESSION_TICKS = 80, TICK_NS = 16666667 };

/* The client has had that many of a real server's payloads. */
static struct moment {
    bool rollback;
    uint32_t ticks;
    tr_client *client;
    saved_heap *heap;
} moments[] = {{false, 0}, {false, 2}, {false, 3}, {false, 8}, {false, 21}, {false, 70},
               {true, 0},  {true, 2},  {true, 3},  {true, 8},  {true, 21},  {true, 70}};

static tr_game games[2];
static struct payload {
    size_t size;
    uint8_t data[TR_PAYLOAD_MAX];
} sessions[2][SESSION_TICKS];

static void record_session(bool rollback) {
    rig *r = rig_create(&games[rollback], (rig_config){0});
    tr_client_config config = {.bot = true, .past_ms = 1};
    rig_client *c = rig_join(r, config, (impair_config){0}, (room_joiner){0});
    rig_join(r, config, (impair_config){0}, (room_joiner){0});
    for (int tick = 0; tick < SESSION_TICKS; tick++) {
        tr_emit(r->world, tick % 2 ? NOTE : BANG, 0, NULL);
        rig_tick(r);
        sessions[rollback][tick].size = c->last_down;
        memcpy(sessions[rollback][tick].data, c->last_payload, c->last_down);
    }
    rig_destroy(r);
}

static void take(tr_client *client, bytes payload, uint64_t tick, bool ends_tick) {
    uint8_t reply[TR_PAYLOAD_MAX];
    tr_client_receive(client, payload.data, payload.size, (tick + 1) * TICK_NS);
    if (ends_tick) {
        tr_client_update(client, (tick + 1) * TICK_NS, reply);
    }
    tr_client_due_ns(client);
}

static void draw(tr_client *client, uint64_t now_ns) {
    tr_client_past(client, 0.1f);
    const tr_world *view = tr_client_view(client, now_ns);
    if (view) {
        tr_raycast(view, &(tr_ray){.direction.z = -1, .range = 100});
        tr_nearby(view, CRATE, tr_v3(0, 0, 0), 50, &(tr_entity){0}, 1);
    }
    while (tr_client_notice(client)) {
    }
}

static void reach(struct moment *at) {
    const struct payload *session = sessions[at->rollback];
    tr_client_config config = {sizeof config, &games[at->rollback], .past_ms = 1, .bot = true};
    at->heap = heap_begin();
    at->client = tr_client_create(&config, (char[TR_ERROR_SIZE]){0});
    for (uint32_t tick = 0; tick < at->ticks; tick++) {
        take(at->client, (bytes){session[tick].data, session[tick].size}, tick, true);
        draw(at->client, (tick + 1) * (uint64_t)TICK_NS);
    }
    assert(at->ticks == 0 || tr_client_get_status(at->client)->snapshots > 0);
    heap_save(at->heap, NULL, 0);
}

static void prepare(struct moment *at) {
    const struct payload *session = sessions[at->rollback];
    uint8_t run[4096] = {(uint8_t)(at - moments)}, burst[4096] = {run[0]};
    writer out = {run, sizeof run, 1}, at_once = {burst, sizeof burst, 1};
    for (uint32_t tick = at->ticks; tick < at->ticks + SEED_PAYLOADS; tick++) {
        bytes sent = {session[tick].data, session[tick].size};
        arrivals_write(&out, sent, true);
        arrivals_write(&at_once, sent, false);
        fuzz_seed(run, out.size);
    }
    fuzz_seed(burst, at_once.size);
    reach(at);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    fuzz_favour_quick_inputs(argc, argv);
    for (int rollback = 0; rollback < 2; rollback++) {
        games[rollback] = small_yard(rollback);
        record_session(rollback);
    }
    for (size_t i = 0; i < TR_COUNT(moments); i++) {
        prepare(&moments[i]);
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    reader in = reader_of((bytes){data, size});
    struct moment *at = &moments[read_uint(&in, 1) % TR_COUNT(moments)];
    heap_restore(at->heap);
    tr_client *client = at->client;
    uint64_t tick = at->ticks;
    while (arrivals_remain(&in) && tick < at->ticks + TICKS_MAX) {
        bool ends_tick;
        bytes payload = arrivals_read(&in, &ends_tick);
        take(client, payload, tick, ends_tick);
        tick += ends_tick;
    }
    draw(client, tick * TICK_NS);
    tr_client_destroy(client);
    assert(heap_blocks_held(at->heap) == 0);
    return 0;
}
