/* What the lobby does when shards are busy, and while rooms are being built. */
#include <criterion/criterion.h>
#include <stdio.h>

#include "support/cluster.h"

static cluster *net;
static char error[TR_ERROR_SIZE];

static void tear_down(void) {
    cluster_destroy(net);
}

TestSuite(load, .fini = tear_down);

static lobby_stats stats(void) {
    return lobby_get_stats(net->lobby);
}

static token_order naming(uint64_t id) {
    token_order order = {.id = id};
    snprintf(order.user.room, sizeof order.user.room, "room %d", (int)id);
    return order;
}

static uint32_t count_visitors(tr_client_state state, tr_reason reason) {
    uint32_t count = 0;
    for (const visitor *who = net->visitors; who; who = who->next) {
        count += who->status->state == state && who->status->reason == reason;
    }
    return count;
}

/* Twice as many as fit come at once, to an empty server. */
static void rush(uint32_t seats) {
    net = cluster_create((cluster_options){.max_load = 0.85f, .seats = seats});
    net->player_load = 0.01f;
    for (uint64_t id = 100; id < 300; id++) {
        cluster_arrive(net, (token_order){.id = id});
    }
    uint32_t most = 0;
    for (int i = 0; i < 60; i++) {
        cluster_run(net, 100);
        most = stats().players > most ? stats().players : most;
    }
    cr_assert(most >= 80 && most <= 100, "%u got in", most);
    cr_assert_eq(count_visitors(TR_PLAYING, TR_REASON_NONE), most);
    cr_assert_eq(count_visitors(TR_CLOSED, TR_FULL), 200 - most);
    cr_assert_eq(stats().refused_for_load, 200 - most);
    cr_assert(strstr(net->log, "takes nobody new"));
}

Test(load, a_rush_on_small_rooms_is_let_in_as_far_as_there_is_time) {
    rush(16);
}

Test(load, so_is_a_rush_on_one_large_room) {
    rush(200);
}

Test(load, a_rush_that_fits_is_let_in_whole) {
    net = cluster_create((cluster_options){.max_load = 0.85f, .seats = 16});
    net->player_load = 0.002f;
    for (uint64_t id = 100; id < 300; id++) {
        cluster_arrive(net, (token_order){.id = id});
    }
    cluster_run(net, 1000);
    cr_assert_eq(stats().players, 200);
    cr_assert_eq(stats().rooms, 13);
}

Test(load, a_busy_shard_refuses_all_but_those_who_have_a_seat) {
    net = cluster_create((cluster_options){.max_load = 0.85f});
    room_listing made;
    cluster_order(net, (room_order){"cup", .reserved = (uint64_t[]){2}, 1}, &made, error);
    cluster_play(net, (token_order){.id = 1});
    net->other_load[0] = 1;
    cluster_run(net, 1500);
    cr_assert_eq(stats().overloaded, 1);
    visitor *late = cluster_arrive(net, (token_order){.id = 3});
    cr_assert(cluster_await(net, late, TR_CLOSED, 100));
    cr_assert_eq(late->status->reason, TR_FULL);
    cr_assert_eq(cluster_order(net, (room_order){0}, &made, error), ORDER_UNAVAILABLE);
    cr_assert(strstr(error, "--max-load"));
    cluster_play(net, (token_order){.id = 1});
    cluster_play(net, (token_order){.id = 2, .user.room = "cup"});

    net->other_load[0] = 0.3f;
    cluster_run(net, 500);
    cluster_play(net, (token_order){.id = 3});
}

Test(load, one_stall_turns_nobody_away) {
    net = cluster_create((cluster_options){.max_load = 0.85f});
    cluster_play(net, (token_order){.id = 1});
    net->other_load[0] = 1;
    cluster_run(net, 250);
    visitor *who = cluster_arrive(net, (token_order){.id = 2});
    cluster_run(net, 50);
    net->other_load[0] = 0;
    cr_assert(cluster_await(net, who, TR_PLAYING, 500));
}

Test(load, one_who_is_kept_waiting_is_not_seated_once_another_host_has_their_profile) {
    net = cluster_create((cluster_options){.max_load = 0.85f, .seats = 20});
    net->build_ms = 500;
    for (uint64_t id = 1; id <= 16; id++) {
        cluster_arrive(net, (token_order){.id = id});
    }
    cluster_run(net, 100);
    visitor *who = cluster_arrive(net, (token_order){.id = 17});
    cluster_run(net, 100);
    cr_assert(net->stored[17].held && stats().joining == 17);
    cluster_claim_elsewhere(net, 17);
    cluster_run(net, 1500);
    cr_assert_eq(who->status->reason, TR_REPLACED);
    cr_assert(stats().players == 16 && net->stored[17].releases == 1);
}

Test(load, one_who_waits_to_watch_is_let_in_though_another_host_takes_their_profile) {
    net = cluster_create((cluster_options){.max_load = 0.85f, .seats = 20});
    net->build_ms = 500;
    token_order order = {.user.room = "den"};
    for (order.id = 1; order.id <= 16; order.id++) {
        cluster_arrive(net, order);
    }
    cluster_run(net, 100);
    cluster_arrive(net, order);
    cluster_run(net, 100);
    order.user.spectator = true;
    visitor *who = cluster_arrive(net, order);
    cluster_run(net, 100);
    cr_assert(net->stored[17].held && stats().joining == 17);
    cluster_claim_elsewhere(net, 17);
    cluster_run(net, 20);
    cr_assert(net->stored[17].releases == 1 && stats().joining == 17);
    cr_assert(cluster_await(net, who, TR_PLAYING, 1500));
    cr_assert_eq(net->stored[17].releases, 1);
}

Test(load, rooms_go_to_the_shard_with_time_to_spare) {
    net = cluster_create((cluster_options){.shards = 2, .max_load = 0.85f});
    cluster_play(net, naming(1));
    net->other_load[0] = 0.7f;
    cluster_run(net, 500);
    for (uint64_t id = 2; id < 8; id++) {
        cluster_play(net, naming(id));
    }
    cr_assert_eq(shard_get_stats(net->shards[0])->rooms, 1);
    cr_assert_eq(shard_get_stats(net->shards[1])->rooms, 6);
}

Test(load, one_heavy_room_does_not_keep_light_ones_out) {
    net = cluster_create((cluster_options){.max_load = 0.85f});
    net->other_load[0] = 0.6f;
    for (uint64_t id = 1; id < 8; id++) {
        cluster_play(net, naming(id));
    }
    cr_assert_eq(stats().refused_for_load, 0);
}

Test(load, a_running_room_is_joined_while_others_are_built_and_their_players_wait) {
    net = cluster_create((cluster_options){.max_load = 0.85f});
    cluster_play(net, naming(1));
    net->build_ms = 400;
    uint8_t token[TR_TOKEN_SIZE];
    for (uint64_t id = 100; id < 130; id++) {
        cluster_arrive(net, naming(id));
    }
    cluster_run(net, 50);
    cluster_token(net, naming(130), token);
    visitor *browser = cluster_browse(net, token);
    token_order quick = naming(1);
    quick.id = 2;
    cr_assert(cluster_await(net, cluster_arrive(net, quick), TR_PLAYING, 100));
    cluster_run(net, 4000);
    cr_assert_gt(browser->datagrams_down, 3);
    cluster_run(net, 9000);
    cr_assert_eq(count_visitors(TR_PLAYING, TR_REASON_NONE), 33);
}

Test(load, those_who_wait_for_a_room_that_fails_are_told) {
    net = cluster_create((cluster_options){0});
    net->build_ms = 3000;
    net->no_memory = true;
    visitor *who = cluster_arrive(net, (token_order){.id = 1});
    cr_assert(cluster_await(net, who, TR_CLOSED, 3200));
    cr_assert_eq(who->status->reason, TR_REFUSED);
    cr_assert_not(net->stored[1].held);
    cr_assert_eq(stats().refused_for_space, 1);
}

Test(load, a_room_may_be_closed_and_its_player_replaced_while_it_is_built) {
    net = cluster_create((cluster_options){0});
    net->build_ms = 500;
    visitor *first = cluster_arrive(net, naming(1));
    cluster_run(net, 100);
    visitor *second = cluster_arrive(net, naming(1));
    cr_assert(cluster_await(net, first, TR_CLOSED, 100));
    cr_assert_eq(first->status->reason, TR_REPLACED);
    cr_assert(lobby_close_room(net->lobby, "room 1", "No."));
    cr_assert(cluster_await(net, second, TR_CLOSED, 500));
    cr_assert_str_eq(second->status->explanation, "No.");
    cr_assert(stats().rooms == 0 && net->blocks == 0 && !net->stored[1].held);
}
