/* Datagrams and WebSocket openings into a running server, and datagrams into its client: raw, or
 * sealed with the connection's own keys so that they get past the cipher. */
#include <assert.h>

#include "link/signal.h"
#include "support/cluster.h"
#include "support/fuzz.h"

enum { RAW_UP, RAW_DOWN, SEALED_UP, SEALED_DOWN, STREAM, WAYS, RUNS_PER_CLUSTER = 500 };

static const address stranger = {{198, 51, 100, 1}, 9, ADDRESS_IPV4};
static cluster *net;
static visitor *bystander, *target, *browser;
static uint64_t runs;

static void renew(void) {
    if (net) {
        cluster_destroy(net);
    }
    net = cluster_create((cluster_options){.shards = 2});
    net->latency_ms = 0;
    bystander = cluster_play(net, (token_order){.id = 1});
    browser = cluster_browse(net, bystander->token);
    target = NULL;
}

static void seed(uint8_t way, const uint8_t *data, size_t size) {
    uint8_t input[2 + TR_TOKEN_SIZE] = {way, PACKET_PAYLOAD};
    memcpy(input + 2, data, size);
    fuzz_seed(input, 2 + size);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc;
    (void)argv;
    renew();
    visitor *asker = cluster_arrive(net, (token_order){.id = 3});
    asker->mute = true;
    cluster_run(net, 50);
    asker->frozen = true;
    seed(RAW_UP, asker->last_up, asker->last_up_size);
    seed(RAW_UP, bystander->last_up, bystander->last_up_size);
    seed(SEALED_UP, (uint8_t[SIGNAL_PROBE_SIZE]){SIGNAL_ECHO}, SIGNAL_PROBE_SIZE);
    seed(SEALED_DOWN, (uint8_t[]){SIGNAL_ROUTE, ROUTE_MARKER, 1, 2, 3, 4, 1}, SIGNAL_ROUTE_SIZE);
    seed(STREAM, (uint8_t[SIGNAL_RESUME_SIZE]){SIGNAL_RESUME}, SIGNAL_RESUME_SIZE);
    seed(STREAM, bystander->token, TR_TOKEN_SIZE);
    return 0;
}

static void send_sealed(bool up, uint8_t choice, bytes body) {
    uint8_t wire[DATAGRAM_IN_MAX];
    const cipher *with = up ? &target->up : &target->down;
    packet_type type = PACKET_DENIED + (choice + 5) % 6;
    body.size = body.size < PACKET_BODY_MAX ? body.size : PACKET_BODY_MAX;
    size_t size = packet_seal(with, type, choice & 64 && with->has_aes, 1000000 + runs, body, wire);
    if (up) {
        cluster_inject(net, &target->address, (bytes){wire, size});
    } else {
        tr_link_receive(target->link, wire, size, net->time.now_ns);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 2) {
        return 0;
    }
    if (++runs % RUNS_PER_CLUSTER == 0) {
        renew();
    }
    if (!target || target->status->state == TR_CLOSED) {
        target = cluster_play(net, (token_order){.id = 2});
    }
    bytes rest = {data + 2, size - 2};
    int way = data[0] % WAYS;
    uint64_t stray_bytes = net->stray_bytes;
    if (way == RAW_UP) {
        cluster_inject(net, &stranger, rest);
    } else if (way == RAW_DOWN) {
        tr_link_receive(target->link, rest.data, rest.size, net->time.now_ns);
    } else if (way == STREAM) {
        cluster_open_stream(net, browser, rest);
    } else {
        send_sealed(way == SEALED_UP, data[1], rest);
    }
    cluster_run(net, 2);
    assert(net->stray_bytes - stray_bytes <= rest.size);
    assert(bystander->status->state == TR_PLAYING);
    return 0;
}
