/* What one host sends another in a move. A whole room is too large to mutate well, so an input is a
 * byte that chooses the real bulk or the real tail, then a list of changes to it: 3 bytes of
 * offset, then the byte to put there. Two bytes left over cut it short. Whatever is taken then
 * runs. */
#include <assert.h>

#include "support/fuzz.h"
#include "support/move_peer.h"

enum { BULK, TAIL, RUNS_PER_CLUSTER = 200 };

typedef struct sample {
    const uint8_t *sound;
    size_t size, *used, used_count; /* where it is not zero, which is where it matters */
} sample;

static sample samples[2];
static cluster *net;
static visitor *bystander;
static move_answer answer;
static uint64_t runs;

static void renew(void) {
    if (net) {
        cluster_destroy(net);
    }
    net = cluster_create((cluster_options){0});
    bystander = cluster_play(net, (token_order){.id = 1});
}

static void keep(sample *kept, bytes message) {
    *kept = (sample){message.data, message.size, calloc(message.size, sizeof(size_t))};
    for (size_t at = 0; at < message.size; at++) {
        if (message.data[at] || (at > 0 && message.data[at - 1])) {
            kept->used[kept->used_count++] = at;
        }
    }
}

static void send_changed(int part, reader changes) {
    const sample *chosen = &samples[part];
    size_t left = reader_left(&changes);
    size_t cut = left % 4 == 2
                     ? (size_t)changes.data[changes.size - 2] << 8 | changes.data[changes.size - 1]
                     : 65536;
    uint8_t *whole = memcpy(malloc(chosen->size), chosen->sound, chosen->size);
    if (part == TAIL) {
        memcpy(whole + MOVE_ID_OFFSET, &answer.move, sizeof answer.move);
    }
    while (reader_left(&changes) >= 4) {
        size_t place = read_uint(&changes, 3);
        whole[chosen->used[place % chosen->used_count]] = (uint8_t)read_uint(&changes, 1);
    }
    size_t size = chosen->size * cut / 65536;
    uint8_t *exact = memcpy(malloc(size + 1), whole, size);
    answer = move_peer_send(net, (bytes){exact, size});
    free(exact);
    free(whole);
}

static void close_all_but_the_bystander(void) {
    room_listing rooms[2];
    size_t count = lobby_list_rooms(net->lobby, rooms, TR_COUNT(rooms));
    if (count > 1) {
        lobby_close_room(net->lobby, rooms[1].name, NULL);
    }
    cluster_run(net, 2);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    fuzz_favour_quick_inputs(argc, argv);
    renew();
    bytes bulk, tail;
    move_peer_record(&bulk, &tail);
    keep(&samples[BULK], bulk);
    keep(&samples[TAIL], tail);
    send_changed(BULK, (reader){0});
    send_changed(TAIL, (reader){0});
    assert(answer.kind == ANSWER_TAKEN && lobby_get_stats(net->lobby).players == 3);
    renew();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (++runs % RUNS_PER_CLUSTER == 0 || lobby_get_stats(net->lobby).rooms > 1) {
        renew();
    }
    reader in = reader_of((bytes){data, size});
    move_answer_read((bytes){data, size});
    bool in_bulk = read_uint(&in, 1) % 4 == 0;
    send_changed(BULK, in_bulk ? in : (reader){0});
    if (answer.kind == ANSWER_READY) {
        send_changed(TAIL, in_bulk ? (reader){0} : in);
    }
    if (answer.kind == ANSWER_TAKEN) {
        cluster_run(net, 40);
        close_all_but_the_bystander();
    }
    lobby_verify(net->lobby);
    assert(bystander->status->state == TR_PLAYING);
    return 0;
}
