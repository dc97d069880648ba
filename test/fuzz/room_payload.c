/* What a room reads from an authenticated client. An honest player shares the room, and must not
 * be harmed. The first byte picks a moment in that client's session; then comes a run of payloads,
 * one or more in each tick. */
#include "support/fuzz.h"
#include "support/fuzz/arrivals.h"
#include "support/fuzz/heap.h"
#include "support/yard_rig.h"
#include "wire/message.h"

enum { TICKS_MAX = 32, SEED_PAYLOADS = 3 };

/* The client has behaved for that many ticks: not at all, up to its welcome, up to its first input,
 * and so on until the room's history has wrapped. */
static struct moment {
    uint32_t ticks;
    bool spectator;
    rig *rig;
    saved_heap *heap;
} moments[] = {{0}, {2}, {4}, {12}, {70}, {0, true}, {4, true}};

static tr_game game;

/* A tick of what a real client does. Returns what it has sent. */
static bytes behave(rig *r, uint8_t payload[TR_PAYLOAD_MAX]) {
    rig_client *c = &r->clients[1];
    tr_client_send(c->client, SAY, &(note){(uint32_t)r->ticks, 3, true, "hello"});
    tr_client_watch(c->client, r->ticks % 2 ? 0 : TR_NOBODY, tr_v3(1, 2, 3));
    bytes sent = {payload, tr_client_update(c->client, r->now_ns, payload)};
    room_receive(r->room, c->player, sent, r->now_ns);
    rig_tick(r);
    return sent;
}

static rig *open_yard(const struct moment *at) {
    uint8_t payload[TR_PAYLOAD_MAX];
    rig *r = rig_create(&game, (rig_config){.unverified = true});
    rig_join(r, (tr_client_config){.past_ms = 1}, (impair_config){0}, (room_joiner){0});
    rig_run(r, 0.05);
    rig_client *c = rig_join(r, (tr_client_config){.bot = true, .past_ms = 1}, (impair_config){0},
                             (room_joiner){.spectator = at->spectator});
    c->paused = true;
    for (uint32_t tick = 0; tick < at->ticks; tick++) {
        behave(r, payload);
    }
    return r;
}

/* The real client goes on for a few ticks, which gives the seeds. Runs do without it. */
static void prepare(struct moment *at) {
    uint8_t run[4096] = {(uint8_t)(at - moments)}, burst[4096] = {run[0]}, payload[TR_PAYLOAD_MAX];
    writer out = {run, sizeof run, 1}, at_once = {burst, sizeof burst, 1};
    rig *r = open_yard(at);
    for (uint32_t i = 0; i < SEED_PAYLOADS; i++) {
        bytes sent = behave(r, payload);
        arrivals_write(&out, sent, true);
        arrivals_write(&at_once, sent, false);
        fuzz_seed(run, out.size);
    }
    fuzz_seed(burst, at_once.size);
    rig_destroy(r);

    at->heap = heap_begin();
    r = at->rig = open_yard(at);
    tr_client_destroy(r->clients[1].client);
    r->count--;
    impair_clear(&r->network);
    heap_save(at->heap, r->memory, room_memory_size(r->schema));
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    fuzz_favour_quick_inputs(argc, argv);
    game = small_yard(false);
    game.spectator_message = game.message;
    for (size_t i = 0; i < TR_COUNT(moments); i++) {
        prepare(&moments[i]);
    }
    return 0;
}

static const walker *walker_in_seat(const rig *r, tr_player player) {
    const tr_player_info *info = tr_player_get(r->world, player);
    return info ? tr_get(r->world, info->entity, WALKER) : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    reader in = reader_of((bytes){data, size});
    const struct moment *at = &moments[read_uint(&in, 1) % TR_COUNT(moments)];
    heap_restore(at->heap);
    rig *r = at->rig;
    tr_player player = r->clients[1].player;
    const walker *avatar = walker_in_seat(r, player), start = avatar ? *avatar : (walker){0};
    for (int ticks = 0; arrivals_remain(&in) && ticks < TICKS_MAX; ticks++) {
        uint8_t reply[TR_PAYLOAD_MAX];
        for (bool ends_tick = false; !ends_tick;) {
            room_receive(r->room, player, arrivals_read(&in, &ends_tick), r->now_ns);
        }
        rig_tick(r);
        room_payload(r->room, player, reply);
    }
    room_verify(r->room);
    avatar = walker_in_seat(r, player);
    assert(!avatar || (tr_abs(avatar->sum - start.sum) <= TICKS_MAX &&
                       tr_abs(avatar->position.x - start.position.x) <= TICKS_MAX * 2.2f));
    assert(r->clients[0].connected && r->clients[0].status->state != TR_CLOSED);
    impair_clear(&r->network);
    return 0;
}
