/* What a room reads from an authenticated client. An honest player shares the room, and must not
 * be harmed. The input is a run of payloads, each after its size. */
#include <assert.h>

#include "support/fuzz.h"
#include "support/yard_rig.h"
#include "wire/message.h"

static rig *open_yard(void) {
    static tr_game game;
    game = small_yard(false);
    rig *r = rig_create(&game, (rig_config){0});
    rig_join(r, (tr_client_config){.past_ms = 1}, (impair_config){0}, (room_joiner){0});
    return r;
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    rig *r = open_yard();
    tr_client_config config = {.bot = true, .past_ms = 1};
    rig_client *c = rig_join(r, config, (impair_config){0}, (room_joiner){0});
    uint8_t run[4096], payload[TR_PAYLOAD_MAX];
    writer out = {run, sizeof run};
    c->paused = true;
    for (uint32_t tick = 0; tick < 24; tick++) {
        tr_client_send(c->client, SAY, &(note){tick, 3, true, "hello"});
        size_t size = tr_client_update(c->client, r->now_ns, payload);
        write_sized(&out, payload, size);
        room_receive(r->room, c->player, (bytes){payload, size}, r->now_ns);
        rig_tick(r);
        fuzz_seed(run, out.size);
    }
    rig_destroy(r);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    rig *r = open_yard();
    char text[TR_ERROR_SIZE];
    tr_reason reason;
    tr_player player =
        room_join(r->room, &(room_joiner){99, .spectator = size % 8 == 0}, &reason, text);
    reader in = reader_of((bytes){data, size});
    for (int ticks = 0; reader_left(&in) > 0 && !in.failed && ticks < 32; ticks++) {
        uint8_t reply[TR_PAYLOAD_MAX];
        room_receive(r->room, player, read_sized(&in), r->now_ns);
        rig_tick(r);
        room_payload(r->room, player, reply);
    }
    const tr_player_info *info = tr_player_get(r->world, player);
    const walker *avatar = info ? tr_get(r->world, info->entity, WALKER) : NULL;
    assert(!avatar || (tr_abs(avatar->sum) <= 32 && tr_abs(avatar->position.x) <= 32 * 2.2f));
    assert(r->clients[0].connected && r->clients[0].status->state != TR_CLOSED);
    rig_destroy(r);
    return 0;
}
