/* What a client reads from a server. The first byte picks snapshots or rollback; then comes a run
 * of payloads, each after its size. */
#include "support/fuzz.h"
#include "support/yard_rig.h"

static tr_game games[2];

static void seed_from(uint8_t mode) {
    rig *r = rig_create(&games[mode], (rig_config){0});
    tr_client_config config = {.bot = true, .past_ms = 1};
    rig_client *c = rig_join(r, config, (impair_config){0}, (room_joiner){0});
    rig_join(r, config, (impair_config){0}, (room_joiner){0});
    uint8_t run[4096] = {mode};
    writer out = {run, sizeof run, 1};
    for (int tick = 0; tick < 32 && !out.failed; tick++) {
        fuzz_seed(run, out.size);
        tr_emit(r->world, tick % 2 ? NOTE : BANG, 0, NULL);
        rig_tick(r);
        write_sized(&out, c->last_payload, c->last_down);
    }
    rig_destroy(r);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    games[0] = small_yard(false);
    games[1] = small_yard(true);
    seed_from(0);
    seed_from(1);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char error[TR_ERROR_SIZE];
    reader in = reader_of((bytes){data, size});
    tr_client_config config = {sizeof config, &games[read_uint(&in, 1) % 2], 1, true};
    tr_client *client = tr_client_create(&config, error);
    for (uint64_t tick = 1; reader_left(&in) > 0 && !in.failed && tick <= 64; tick++) {
        uint8_t reply[TR_PAYLOAD_MAX];
        uint64_t now_ns = tick * 16666667;
        bytes payload = read_sized(&in);
        tr_client_receive(client, payload.data, payload.size, now_ns);
        tr_client_update(client, now_ns, reply);
        tr_client_due_ns(client);
        tr_client_past(client, 0.1f);
        const tr_world *view = tr_client_view(client, now_ns);
        if (view) {
            tr_raycast(view, &(tr_ray){.direction.z = -1, .range = 100});
            tr_nearby(view, CRATE, tr_v3(0, 0, 0), 50, &(tr_entity){0}, 1);
        }
        while (tr_client_notice(client)) {
        }
    }
    tr_client_destroy(client);
    return 0;
}
