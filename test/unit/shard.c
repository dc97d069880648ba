/* What a server keeps, and does not, over time and across crashes. */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "support/cluster.h"

/* The sanitizer's own, which gcc ships no header for. */
size_t __sanitizer_get_current_allocated_bytes(void);
int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void *, size_t),
                                              void (*)(const volatile void *));

static cluster *net;

static void stop(void) {
    cluster_destroy(net);
}

TestSuite(shard, .fini = stop);

static _Thread_local size_t heap_calls;

static void count_malloc(const volatile void *block, size_t size) {
    (void)block;
    (void)size;
    heap_calls++;
}

static void count_free(const volatile void *block) {
    count_malloc(block, 0);
}

Test(shard, a_steady_tick_allocates_nothing) {
    net = cluster_create((cluster_options){.shards = 2, .save_interval_s = 1});
    visitor *who = NULL;
    for (uint64_t id = 1; id <= 6; id++) {
        who = cluster_play(net, (token_order){.id = id});
        tr_client_set_input(who->client, &(miner_input){1});
    }
    cr_assert(__sanitizer_install_malloc_and_free_hooks(count_malloc, count_free));
    size_t before = heap_calls;
    visitor_tell(who, MINER_CHIME, 5);
    who->address.port += 100;
    cluster_run(net, 6000);
    size_t after = heap_calls;
    cr_assert_eq(after, before);
    cr_assert(who->chimes == 5 && net->stored[6].saves >= 5);
    before = heap_calls;
    cluster_play(net, (token_order){.id = 7});
    cr_assert_gt(heap_calls, before);
}

/* All that a client need do to be seated, without the cost of making one. */
static void shake_hands(uint64_t id, address from) {
    token_public token = cluster_knock(net, id, from);
    cipher up, down;
    cipher_init(&up, CLUSTER_PROTOCOL, token.terms.up_key, false);
    cipher_init(&down, CLUSTER_PROTOCOL, token.terms.down_key, false);
    uint8_t plain[PACKET_BODY_MAX], response[TR_DATAGRAM_MAX];
    packet header;
    bytes challenge;
    cr_assert(
        packet_peek((bytes){net->buffer, 9 + PACKET_CHALLENGE_SIZE + PACKET_TAG_SIZE}, &header) &&
        packet_open(&down, &header, plain, &challenge));
    size_t size = packet_seal(&up, PACKET_RESPONSE, false, 0, challenge, response);
    cluster_inject(net, &from, (bytes){response, size});
}

Test(shard, ten_thousand_clients_that_fall_silent_leave_nothing_behind) {
    enum { COUNT = 10000 };
    net = cluster_create((cluster_options){4, COUNT, .seats = 50, .tick_hz = 10});
    net->latency_ms = 0;
    size_t before = __sanitizer_get_current_allocated_bytes();
    for (int i = 1; i <= COUNT; i++) {
        shake_hands(100 + i, (address){{9}, i, ADDRESS_IPV4});
        cluster_run(net, i % 100 == 0 ? 2 : 0);
    }
    uint32_t joined = lobby_get_stats(net->lobby).players;
    cluster_run(net, 5100);
    cr_assert_eq(__sanitizer_get_current_allocated_bytes(), before);
    cr_assert(joined == COUNT && net->blocks == 0, "%u joined", joined);
    cr_assert_eq(lobby_get_stats(net->lobby).disconnects[TR_TIMED_OUT], COUNT);
}

Test(shard, a_stall_of_the_server_evicts_nobody) {
    net = cluster_create((cluster_options){0});
    cluster_play(net, (token_order){.id = 1})->frozen = true;
    cluster_run(net, 20);
    net->time.now_ns += UINT64_C(10000000000);
    cluster_run(net, 1);
    const shard_stats *stats = shard_get_stats(net->shards[0]);
    cr_assert(stats->connections == 1 && stats->ticks_skipped >= 595 &&
              stats->ticks_skipped <= 596);
}

static void tick_slowly(tr_world *world) {
    tr_player first = tr_player_next(world, TR_NOBODY);
    if (first != TR_NOBODY && tr_player_get(world, first)->id == 1) {
        net->time.now_ns += 19000000;
    }
}

Test(shard, rooms_beside_one_that_overloads_their_worker_tick_as_often_as_it_does) {
    net = cluster_create((cluster_options){0});
    visitor *players[SHARD_PHASES];
    for (size_t i = 0; i < TR_COUNT(players); i++) {
        players[i] = cluster_play(net, (token_order){.id = 1 + i, .user.room = {'a' + i}});
    }
    net->schema->game.tick = tick_slowly;
    uint64_t before[SHARD_PHASES];
    for (size_t i = 0; i < TR_COUNT(players); i++) {
        before[i] = players[i]->status->snapshots;
    }
    cluster_run(net, 1000);
    int64_t heavy = (int64_t)(players[0]->status->snapshots - before[0]);
    cr_assert(heavy > 50 && shard_get_stats(net->shards[0])->ticks_skipped > 20);
    for (size_t i = 1; i < TR_COUNT(players); i++) {
        int64_t light = (int64_t)(players[i]->status->snapshots - before[i]);
        cr_expect_leq(labs(light - heavy), 2, "room %zu: %ld against %ld", i, light, heavy);
    }
}

Test(shard, clients_carry_on_through_crashes_with_other_workers_and_ciphers) {
    net = cluster_create((cluster_options){.shards = 4});
    visitor *players[4];
    for (size_t i = 0; i < TR_COUNT(players); i++) {
        players[i] = cluster_arrive(net, (token_order){.id = 1 + i, .user.room = {'a' + i}});
    }
    link_disable_route(players[1]->link);
    cluster_run(net, 300);
    for (uint32_t round = 0; round < 12; round++) {
        for (size_t i = 0; i < TR_COUNT(players); i++) {
            visitor_tell(players[i], MINER_EARN, 1);
            visitor_tell(players[i], MINER_CHIME, 1);
        }
        cluster_run(net, 3 * round);
        net->options.shards = 4 - round % 4;
        net->options.no_aes = round % 3 == 1;
        cluster_restart(net, true);
        cluster_run(net, 500);
        uint64_t forwarded = shard_get_stats(net->shards[0])->node.forwarded;
        cluster_run(net, 100);
        cr_assert_eq(shard_get_stats(net->shards[0])->node.forwarded, forwarded);
    }
    for (size_t i = 0; i < TR_COUNT(players); i++) {
        cr_assert(players[i]->status->state == TR_PLAYING && players[i]->gap_max_ns < 100000000);
        cr_assert(visitor_self(net, players[i]).coins == 12 && players[i]->chimes == 12);
    }
    lobby_set_mode(net->lobby, LOBBY_STOPPING);
    cluster_run(net, 20);
    cr_assert(net->stored[1].claims == 1 && net->stored[1].profile.coins == 12);
}

Test(shard, browsers_reservations_and_handshakes_outlast_a_crash) {
    net = cluster_create((cluster_options){0});
    char error[TR_ERROR_SIZE];
    room_order order = {"cup", .reserved = (uint64_t[]){1, 2}, 2, .exclusive = true};
    room_listing cup;
    cr_assert_eq(cluster_order(net, order, &cup, error), ORDER_TAKEN);
    uint8_t token[TR_TOKEN_SIZE];
    cluster_token(net, (token_order){.id = 1, .user.room = "cup"}, token);
    visitor *browser = cluster_browse(net, token);
    cr_assert(cluster_await(net, browser, TR_PLAYING, 200));
    visitor *late = cluster_arrive(net, (token_order){.id = 2, .user.room = "cup"});
    cluster_run(net, 12);
    visitor_tell(browser, MINER_EARN, 3);

    cluster_restart(net, true);
    cr_assert(lobby_find_room(net->lobby, "cup", &cup) && cup.reserved_seats == 1 && cup.exclusive);
    cluster_open_stream(net, browser, (bytes){browser->resume, browser->resume_size});
    cr_assert(cluster_await(net, late, TR_PLAYING, 1000));
    cr_assert_eq(visitor_self(net, browser).coins, 3);
}

Test(shard, whoever_knocks_during_an_upgrade_joins_after_it) {
    net = cluster_create((cluster_options){0});
    lobby_set_mode(net->lobby, LOBBY_PAUSED);
    visitor *who = cluster_arrive(net, (token_order){.id = 1});
    cluster_run(net, 300);
    cr_assert(who->status->state == TR_CONNECTING && net->stored[1].claims == 0);
    cluster_restart(net, true);
    cr_assert(cluster_await(net, who, TR_PLAYING, 1000));
}

Test(shard, a_restart_does_not_put_off_a_save) {
    net = cluster_create((cluster_options){.save_interval_s = 100000});
    visitor_tell(cluster_play(net, (token_order){.id = 1}), MINER_EARN, 5);
    cluster_run(net, 100);
    cluster_restart(net, true);
    cluster_run(net, 1020);
    cr_assert_eq(net->stored[1].profile.coins, 5);
}

Test(shard, a_client_that_slept_past_its_timeout_learns_so_at_once_and_blames_itself) {
    net = cluster_create((cluster_options){0});
    visitor *sleeper = cluster_play(net, (token_order){.id = 1});
    sleeper->frozen = sleeper->deaf = true;
    cluster_run(net, 4000);
    sleeper->frozen = sleeper->deaf = false;
    cluster_run(net, 1000);
    cr_assert_eq(sleeper->status->state, TR_PLAYING);

    /* What has waited in its socket must not pass for a sign of life. */
    sleeper->frozen = sleeper->deaf = true;
    uint64_t before = sleeper->bytes_down;
    while (sleeper->bytes_down == before) {
        cluster_run(net, 1);
    }
    uint8_t waited[TR_DATAGRAM_MAX];
    bytes stale = {memcpy(waited, net->buffer, sizeof waited), sleeper->bytes_down - before};
    cluster_run(net, 6000);
    sleeper->frozen = sleeper->deaf = false;
    uint64_t snapshots = sleeper->status->snapshots;
    visitor_hear(net, sleeper, stale);
    cr_assert_gt(sleeper->status->snapshots, snapshots);
    cr_assert(cluster_await(net, sleeper, TR_CLOSED, 850));
    cr_assert(sleeper->status->reason == TR_TIMED_OUT &&
                  strstr(sleeper->status->explanation, "did not run for 6 s"),
              "%s", sleeper->status->explanation);
}

Test(shard, a_client_that_slept_plays_on_if_the_server_has_no_timeouts) {
    net = cluster_create((cluster_options){.no_timeouts = true});
    visitor *sleeper = cluster_play(net, (token_order){.id = 1});
    sleeper->frozen = sleeper->deaf = true;
    cluster_run(net, 6000);
    sleeper->frozen = sleeper->deaf = false;
    cr_assert_not(cluster_await(net, sleeper, TR_CLOSED, 2000));
}
