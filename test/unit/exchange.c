/* A whole connection captured from release 1, which every later client and server must still
 * understand. The file is a token, then each datagram as: direction (1 byte, 1 for up),
 * milliseconds (2), size (2), bytes. Its key is a cluster's. */
#include <criterion/criterion.h>
#include <stdio.h>

#include "support/cluster.h"
#include "wire/payload.h"

static cluster *net;
static uint8_t file[1 << 16];
static reader capture;
static const uint8_t *token;

static void start(void) {
    FILE *in = fopen("test/fixtures/exchange-1.bin", "rb");
    cr_assert(in);
    capture = reader_of((bytes){file, fread(file, 1, sizeof file, in)});
    fclose(in);
    token = read_span(&capture, TR_TOKEN_SIZE).data;
    net = cluster_create((cluster_options){0});
}

static void stop(void) {
    cluster_destroy(net);
}

TestSuite(exchange, .init = start, .fini = stop);

/* Runs the cluster up to the next datagram in that direction. */
static bool next_datagram(bool up, bytes *data) {
    static uint32_t now_ms;
    while (reader_left(&capture) > 0) {
        bool wanted = read_uint(&capture, 1) == up;
        uint32_t at_ms = (uint32_t)read_uint(&capture, 2);
        *data = read_span(&capture, read_uint(&capture, 2));
        cr_assert(!capture.failed);
        if (wanted) {
            cluster_run(net, at_ms - now_ms);
            now_ms = at_ms;
            return true;
        }
    }
    return false;
}

Test(exchange, the_client_understands_a_server_of_release_1) {
    visitor *who = cluster_visit(net, token);
    who->mute = true;
    miner last = {0};
    for (bytes data; next_datagram(false, &data);) {
        last = who->status->state == TR_PLAYING ? visitor_self(net, who) : last;
        visitor_hear(net, who, data);
    }
    cr_assert(last.coins == 12 && last.position.x > 0.4f && who->chimes == 3);
    cr_assert_eq(who->last_up[0], ROUTE_MARKER);
    cr_assert_eq(who->status->reason, TR_KICKED);
    cr_assert_str_eq(who->status->explanation, "The end.");
}

/* Cookies and connection ids are random, so the payloads go in through a stream. */
Test(exchange, the_server_understands_a_client_of_release_1) {
    visitor *keys = cluster_visit(net, token);
    keys->frozen = true;
    bytes data, body;
    cr_assert(next_datagram(true, &data));
    cluster_inject(net, &keys->address, data);
    visitor *who = cluster_browse(net, token);
    who->frozen = true;
    while (next_datagram(true, &data)) {
        packet header;
        uint8_t plain[PACKET_BODY_MAX];
        route_strip(&data);
        cr_assert(packet_peek(data, &header) && packet_open(&keys->up, &header, plain, &body));
        if (header.type == PACKET_PAYLOAD) {
            shard_stream_receive(net->shards[0], who->connection, body, net->time.now_ns);
        }
    }
    player_listing listed;
    cr_assert_eq(lobby_list_players(net->lobby, "den", &listed, 1), 1);
    cr_assert(strcmp(listed.name, "Ann") == 0 && listed.team == 2 && keys->datagrams_down == 1);
    lobby_kick(net->lobby, 1, NULL);
    cluster_run(net, 5);
    const miner *saved = &net->stored[1].profile;
    cr_assert(saved->coins == 12 && saved->position.x > 0.4f);
    cr_assert_eq(cluster_dropped(net, DROP_GARBAGE), 0);
}
