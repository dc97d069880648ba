/* Handshakes, routes, addresses and hostile clients, through a whole server in virtual time. */
#include <criterion/criterion.h>

#include "link/signal.h"
#include "support/cluster.h"

static cluster *net;

static void stop(void) {
    cluster_destroy(net);
}

TestSuite(connections, .fini = stop);

static const address stranger = {{198, 51, 100, 1}, 9, ADDRESS_IPV4};

static bytes last_up(const visitor *who) {
    return (bytes){who->last_up, who->last_up_size};
}

static lobby_stats stats(void) {
    return lobby_get_stats(net->lobby);
}

Test(connections, a_routed_client_bypasses_the_lobby_and_uses_aes_if_both_ends_can) {
    net = cluster_create((cluster_options){.shards = 4});
    visitor *both = cluster_play(net, (token_order){.id = 1, .user.room = "a"});
    visitor *plain = cluster_arrive(net, (token_order){.id = 2, .user.room = "b"});
    link_disable_aes(plain->link);
    cluster_run(net, 500);
    uint64_t forwarded = stats().node.forwarded;
    cluster_run(net, 1000);
    cr_assert_eq(stats().node.forwarded, forwarded);
    cr_assert_geq(plain->status->snapshots, 60);
    cr_assert_eq(plain->aes_up + plain->aes_down, 0);
    cr_assert_eq(both->aes_up > 60 && both->aes_down > 60, crypto_aead_aes256gcm_is_available());
}

Test(connections, a_stock_client_plays_through_the_lobby) {
    net = cluster_create((cluster_options){.shards = 4});
    cluster_play(net, (token_order){.id = 1, .user.room = "elsewhere"});
    visitor *stock = cluster_arrive(net, (token_order){.id = 2});
    link_disable_route(stock->link);
    cluster_run(net, 7000);
    cr_assert_eq(stock->status->state, TR_PLAYING);
    cr_assert_geq(stock->status->snapshots, 400);
    cr_assert(stock->last_up[0] != ROUTE_MARKER && stock->aes_down == 0);
    tr_client_close(stock->client, TR_LEFT, NULL);
    cluster_run(net, 20);
    cr_assert_eq(stats().disconnects[TR_LEFT], 1);
}

Test(connections, a_datagram_that_lands_on_the_wrong_worker_still_arrives) {
    net = cluster_create((cluster_options){.shards = 3});
    net->misdeliver = true;
    visitor *who = cluster_play(net, (token_order){.id = 1});
    visitor_tell(who, MINER_EARN, 3);
    cluster_run(net, 300);
    cr_assert_eq(visitor_self(net, who).coins, 3);
    cr_assert_gt(shard_get_stats(net->shards[1])->node.forwarded, 10);
}

Test(connections, a_client_whose_port_changes_20_times_stays_the_same_player) {
    net = cluster_create((cluster_options){.shards = 4});
    net->latency_ms = 50;
    cluster_play(net, (token_order){.id = 1, .user.room = "elsewhere"});
    visitor *who = cluster_play(net, (token_order){.id = 2});
    for (int i = 0; i < 20; i++) {
        cluster_run(net, 2000);
        who->address.port = ++net->next_port;
    }
    cluster_run(net, 500);
    cr_assert_eq(who->status->state, TR_PLAYING);
    cr_assert_eq(stats().joins, 2);
    cr_assert_eq(shard_get_stats(net->shards[1])->address_changes, 20);
    cr_assert_leq(who->gap_max_ns, 250000000);
    cr_assert_leq(net->time.now_ns - who->snapshot_ns, 20000000);
}

Test(connections, a_packet_sent_again_from_a_victims_address_draws_little_and_moves_nobody) {
    net = cluster_create((cluster_options){0});
    visitor *who = cluster_play(net, (token_order){.id = 1});
    cluster_run(net, 200);
    who->mute = true;
    cluster_run(net, 50);
    size_t size = who->last_up_size;
    for (int i = 0; i < 10; i++) {
        cluster_inject(net, &stranger, last_up(who));
    }
    cluster_run(net, 1000);
    cr_assert(net->stray_bytes > 0 && net->stray_bytes <= 3 * size);
    who->mute = false;
    cluster_run(net, 100);
    cr_assert_leq(net->time.now_ns - who->snapshot_ns, 20000000);
}

Test(connections, a_fresh_token_takes_a_killed_client_over_from_any_port) {
    net = cluster_create((cluster_options){.shards = 2});
    visitor *old = cluster_play(net, (token_order){.id = 1});
    tr_entity avatar = old->status->controls;
    for (int same_port = 0; same_port < 2; same_port++) {
        old->frozen = true;
        cluster_run(net, 200);
        visitor *fresh = cluster_arrive(net, (token_order){.id = 1});
        fresh->address = same_port ? old->address : fresh->address;
        cr_assert(cluster_await(net, fresh, TR_PLAYING, 1000));
        cluster_run(net, 15000);
        cr_assert_eq(fresh->status->state, TR_PLAYING);
        const tr_world *view = tr_client_view(fresh->client, net->time.now_ns);
        cr_assert_eq(tr_next(view, 0, 0), avatar);
        cr_assert_eq(tr_next(view, 0, avatar), 0);
        cr_assert(stats().players == 1 && net->stored[1].claims == 1);
        old = fresh;
    }
    cluster_play(net, (token_order){.id = 1});
    cr_assert_eq(old->status->reason, TR_REPLACED);
}

Test(connections, whoever_takes_a_seat_gets_nothing_that_was_queued_for_the_last_holder) {
    net = cluster_create((cluster_options){0});
    cluster_play(net, (token_order){.id = 3});
    visitor *a = cluster_play(net, (token_order){.id = 1});
    tr_player seat = a->status->player;
    tr_client_set_input(a->client, &(miner_input){1});
    a->deaf = true;
    visitor_tell(a, MINER_CHIME, 50);
    cluster_run(net, 100);
    cr_assert_gt(shard_get_stats(net->shards[0])->room.messages_out, 49);
    tr_client_close(a->client, TR_LEFT, NULL);
    visitor *b = cluster_play(net, (token_order){.id = 2});
    cluster_run(net, 1000);
    cr_assert_eq(b->status->player, seat);
    cr_assert_eq(b->chimes, 0);
    cr_assert_eq(visitor_self(net, b).position.x, 0);
    visitor_tell(b, MINER_CHIME, 2);
    cluster_run(net, 200);
    cr_assert_eq(b->chimes, 2);
}

static void expect_silence(const uint8_t *token) {
    visitor *again = cluster_visit(net, token);
    cluster_run(net, 500);
    cr_assert_eq(again->datagrams_down, 0);
    again->frozen = true;
    visitor *browser = cluster_browse(net, token);
    cr_assert(cluster_await(net, browser, TR_CLOSED, 100));
    cr_assert_eq(browser->status->reason, TR_BAD_TOKEN);
}

/* The cluster itself aborts if a nonce repeats. */
Test(connections, a_token_admits_once_to_each_server_and_never_repeats_a_nonce) {
    net = cluster_create((cluster_options){0});
    address servers[2] = {net->address};
    address_parse("10.0.0.2:7777", &servers[1]);
    visitor *first =
        cluster_play(net, (token_order){.id = 1, .servers = servers, .server_count = 2});
    expect_silence(first->token);
    tr_client_close(first->client, TR_LEFT, NULL);
    expect_silence(first->token);
    cluster_restart(net, false);
    expect_silence(first->token);

    memset(net->spent, 0, LOBBY_SPENT_SIZE);
    net->options.address = "10.0.0.2:7777";
    cluster_restart(net, false);
    visitor *second = cluster_visit(net, first->token);
    cr_assert(cluster_await(net, second, TR_PLAYING, 6000));
    cluster_run(net, 1000);
    cr_assert_str_eq(tr_link_get_status(second->link)->server, "10.0.0.2:7777");
}

Test(connections, a_copied_request_neither_spends_the_token_nor_logs_in) {
    net = cluster_create((cluster_options){0});
    visitor *who = cluster_arrive(net, (token_order){.id = 1});
    uint8_t request[TOKEN_REQUEST_SIZE], sniffed[TR_TOKEN_SIZE];
    token_public read;
    char error[TR_ERROR_SIZE];
    token_read(who->token, &read, error);
    token_request(&read, request);
    cluster_inject(net, &stranger, (bytes){request, sizeof request});

    memcpy(sniffed, who->token, sizeof sniffed);
    *(uint8_t *)memmem(sniffed, sizeof sniffed, read.terms.up_key, KEY_SIZE) ^= 1;
    visitor *thief = cluster_browse(net, sniffed);
    cr_assert(cluster_await(net, who, TR_PLAYING, 100));
    cr_assert_eq(thief->status->reason, TR_BAD_TOKEN);
}

Test(connections, a_response_counts_only_from_the_address_that_was_challenged) {
    net = cluster_create((cluster_options){0});
    visitor *who = cluster_arrive(net, (token_order){.id = 1});
    cluster_run(net, 2);
    cluster_inject(net, &stranger, last_up(who));
    who->mute = true;
    cluster_run(net, 50);
    cr_assert_eq(who->last_up[0] & 15, PACKET_RESPONSE);
    cluster_inject(net, &stranger, last_up(who));
    cluster_run(net, 20);
    cr_assert_eq(stats().joins, 0);
    who->mute = false;
    cr_assert(cluster_await(net, who, TR_PLAYING, 300));
}

Test(connections, a_token_for_another_address_is_logged_with_both) {
    net = cluster_create((cluster_options){.address = "[2001:db8::1]:7777"});
    cluster_play(net, (token_order){.id = 1});
    visitor *lost =
        cluster_arrive(net, (token_order){.id = 2, .servers = &stranger, .server_count = 1});
    cluster_run(net, 1);
    cluster_inject(net, &lost->address, last_up(lost));
    cr_assert(strstr(net->log, "198.51.100.1:9") && strstr(net->log, "[2001:db8::1]:7777"));
    cr_assert(cluster_await(net, lost, TR_CLOSED, 5100));
    cr_assert(lost->datagrams_down == 0 && strstr(lost->status->explanation, "198.51.100.1:9"));
}

Test(connections, junk_draws_no_reply_and_a_request_a_smaller_one) {
    net = cluster_create((cluster_options){.shards = 2});
    visitor *who = cluster_play(net, (token_order){.id = 1});
    cluster_run(net, 100);
    uint8_t junk[2 * DATAGRAM_IN_MAX];
    for (size_t size = 0; size < sizeof junk; size++) {
        entropy_fill(&net->random, junk, size);
        memcpy(junk, who->last_up, size % 8);
        cluster_inject(net, &stranger, (bytes){junk, size});
        cluster_run(net, size % 16 == 0);
    }
    cr_assert(net->stray_bytes == 0 && cluster_dropped(net, DROP_FORGED) > 0);
    cr_assert_leq(who->gap_max_ns, 17000000);

    visitor *asker = cluster_arrive(net, (token_order){.id = 2});
    asker->deaf = true;
    cluster_run(net, 1000);
    cr_assert(asker->bytes_down > 0 &&
              asker->bytes_down < tr_link_get_status(asker->link)->bytes_up / 3);
}

Test(connections, handshakes_left_hanging_give_way_to_new_ones) {
    net = cluster_create((cluster_options){0});
    for (uint16_t i = 0; i < 5000; i++) {
        cluster_knock(net, 100 + i, (address){{9}, i, ADDRESS_IPV4});
    }
    cr_assert_eq(stats().handshakes_evicted, 5000 - 4096);
    cluster_play(net, (token_order){.id = 1});
}

static void send_payload(visitor *from, bytes payload) {
    uint8_t out[TR_DATAGRAM_MAX];
    cluster_inject(net, &from->address, (bytes){out, link_seal(from->link, payload, out)});
}

Test(connections, a_client_that_floods_is_limited_and_then_dropped) {
    net = cluster_create((cluster_options){0});
    visitor *honest = cluster_play(net, (token_order){.id = 1});
    visitor *rogue = cluster_play(net, (token_order){.id = 2});
    for (int ms = 0; ms < 1000 && rogue->status->state == TR_PLAYING; ms++) {
        for (int i = 0; i < 10; i++) {
            send_payload(rogue, (bytes){(uint8_t[]){SIGNAL_ASK}, 1});
        }
        cluster_run(net, 1);
        cr_assert(ms != 150 || (cluster_dropped(net, DROP_FLOOD) > 0 && stats().players == 2));
    }
    cr_assert_eq(rogue->status->reason, TR_MISBEHAVED);
    cr_assert_lt(rogue->datagrams_down, 50);
    cr_assert(honest->status->state == TR_PLAYING && honest->gap_max_ns <= 17000000);
}

Test(connections, a_client_that_sends_garbage_is_dropped) {
    net = cluster_create((cluster_options){0});
    visitor *honest = cluster_play(net, (token_order){.id = 1});
    visitor *rogue = cluster_play(net, (token_order){.id = 2});
    for (int i = 0; i < 1000 && rogue->status->state == TR_PLAYING; i++) {
        uint8_t garbage[200];
        entropy_fill(&net->random, garbage, sizeof garbage);
        garbage[0] &= ~3;
        send_payload(rogue, (bytes){garbage, sizeof garbage});
        cluster_run(net, 10);
    }
    cr_assert_eq(rogue->status->reason, TR_MISBEHAVED);
    cr_assert(honest->status->state == TR_PLAYING && honest->gap_max_ns <= 17000000);
}

Test(connections, a_client_that_misses_its_goodbye_is_told_again) {
    net = cluster_create((cluster_options){0});
    visitor *who = cluster_play(net, (token_order){.id = 1});
    cluster_run(net, 100);
    who->deaf = true;
    cr_assert(lobby_kick(net->lobby, 1, "Be nice."));
    cluster_run(net, 1000);
    who->deaf = false;
    cr_assert(cluster_await(net, who, TR_CLOSED, 200));
    cr_assert_eq(who->status->reason, TR_KICKED);
    cr_assert_str_eq(who->status->explanation, "Be nice.");
}

Test(connections, silence_ends_a_connection_after_5_s_unless_timeouts_are_off) {
    net = cluster_create((cluster_options){0});
    visitor *who = cluster_play(net, (token_order){.id = 1});
    who->deaf = who->mute = true;
    cluster_run(net, 4950);
    cr_assert(stats().players == 1 && who->status->state == TR_PLAYING);
    cluster_run(net, 100);
    cr_assert(stats().disconnects[TR_TIMED_OUT] == 1 && who->status->reason == TR_TIMED_OUT);

    net->options.no_timeouts = true;
    cluster_restart(net, false);
    cluster_play(net, (token_order){.id = 1})->frozen = true;
    cluster_run(net, 10000);
    cr_assert_eq(stats().players, 1);
}

Test(connections, a_browser_resumes_with_its_secret_and_nobody_does_without) {
    net = cluster_create((cluster_options){.shards = 2});
    uint8_t token[TR_TOKEN_SIZE];
    cluster_token(net, (token_order){.id = 1}, token);
    visitor *who = cluster_browse(net, token);
    cr_assert(cluster_await(net, who, TR_PLAYING, 200));
    cluster_cut_stream(net, who);
    visitor_tell(who, MINER_EARN, 4);
    cluster_run(net, 2000);

    who->resume[20] ^= 1;
    visitor *guesser = cluster_browse(net, token);
    cluster_open_stream(net, guesser, (bytes){who->resume, who->resume_size});
    cr_assert(guesser->stream == 0 && stats().resumes == 0);

    who->resume[20] ^= 1;
    cluster_open_stream(net, who, (bytes){who->resume, who->resume_size});
    cluster_run(net, 500);
    cr_assert(stats().joins == 1 && visitor_self(net, who).coins == 4);
}

Test(connections, a_browser_that_stops_reading_is_sent_no_backlog) {
    net = cluster_create((cluster_options){0});
    uint8_t token[TR_TOKEN_SIZE];
    cluster_token(net, (token_order){.id = 1}, token);
    visitor *who = cluster_browse(net, token);
    cluster_run(net, 500);
    uint64_t before = who->datagrams_down;
    who->deaf = true;
    cluster_run(net, 4000);
    cr_assert_leq(who->datagrams_down - before, 40);
    who->deaf = false;
    cluster_run(net, 1200);
    before = who->status->snapshots;
    cluster_run(net, 1000);
    cr_assert_geq(who->status->snapshots - before, 59);
}
