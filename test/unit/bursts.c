/* Bursts of reliable events, savepoints, and the memory that they and empty seats take. */
#include <criterion/criterion.h>
#include <sys/mman.h>
#include <unistd.h>

#include "room/state.h"
#include "room/transfer.h"
#include "support/yard_rig.h"

enum { PAGE = 4096, BURST = 256 << 10, PLENTY = 1 << 20 };

static rig *r;
static rig_client *c;
static heard got;

/* ---- Pages that fault unless they are committed -------------------------------------------- */

static size_t pages_left = PLENTY;
static bool committed[1 << 15];
static uint8_t *base;

static size_t page_of(const void *at) {
    return (size_t)((const uint8_t *)at - base) / PAGE;
}

static bool commit(void *start, size_t size) {
    if (!base) { /* the first call is for the start of the room's memory */
        base = start;
    }
    for (size_t page = page_of(start); page <= page_of((uint8_t *)start + size - 1); page++) {
        if (!committed[page] && pages_left == 0) {
            return false;
        }
        pages_left -= committed[page] ? 0 : 1;
        committed[page] = true;
        mprotect(base + page * PAGE, PAGE, PROT_READ | PROT_WRITE);
    }
    return true;
}

static void forbid(size_t page) {
    pages_left += committed[page] ? 1 : 0;
    committed[page] = false;
    madvise(base + page * PAGE, PAGE, MADV_DONTNEED);
    mprotect(base + page * PAGE, PAGE, PROT_NONE);
}

static void discard(void *start, size_t size) {
    for (size_t page = page_of((uint8_t *)start + PAGE - 1);
         page < page_of((uint8_t *)start + size); page++) {
        forbid(page);
    }
}

static size_t pages_used(void) {
    return PLENTY - pages_left;
}

static uint64_t clock_ns, ticks_run;

static uint64_t read_clock(void *context) {
    (void)context;
    return clock_ns;
}

static void slow_tick(tr_world *world) {
    clock_ns += 10000000;
    ticks_run++;
    if (yard_game.tick) {
        yard_game.tick(world);
    }
}

static size_t greeting_bytes;
static const char *greet(tr_world *world, tr_player player, const tr_joining *joining);

static void open_yard(void) {
    static const room_pages pages = {.commit = commit, .discard = discard};
    static tr_game game;
    if (sysconf(_SC_PAGESIZE) != PAGE) {
        cr_skip_test("it needs pages of 4 KiB");
    }
    game = yard_game;
    game.tick = slow_tick;
    game.join = greet;
    r = rig_create(&game, (rig_config){.seed = 2, .pages = &pages, .hooks.clock = read_clock});
    cr_assert_lt(room_memory_size(r->schema) / PAGE, TR_COUNT(committed));
    for (size_t page = 0; page < room_memory_size(r->schema) / PAGE; page++) {
        if (!committed[page]) {
            forbid(page);
        }
    }
    c = rig_add(r, 50);
}

static void close_yard(void) {
    if (r) {
        rig_destroy(r);
    }
}

/* A crash, and a recovery in the same memory. */
static void recover(void) {
    char error[TR_ERROR_SIZE];
    uint64_t rules = room_match(r->room)->rules;
    room_destroy(r->room);
    r->room = room_attach(r->schema, rules, r->memory, room_memory_size(r->schema), r->config.pages,
                          error);
    cr_assert(r->room, "%s", error);
    r->world = room_match(r->room)->world;
    room_set_hooks(r->room, &r->config.hooks, &r->counters);
}

TestSuite(bursts, .init = open_yard, .fini = close_yard);

/* Returns how many events it takes to fill that many bytes of the game's struct. */
static uint32_t emit(size_t bytes) {
    static uint32_t number;
    note sent = {0};
    memset(sent.text, 'x', sizeof sent.text - 1);
    for (size_t size = 0; size < bytes; size += sizeof sent) {
        sent.number = ++number;
        tr_emit(r->world, NOTE, 0, &sent);
    }
    return number;
}

static const char *greet(tr_world *world, tr_player player, const tr_joining *joining) {
    emit(greeting_bytes);
    return yard_game.join(world, player, joining);
}

static void listen_for(double seconds) {
    for (int i = 0; i < seconds * 10; i++) {
        rig_run(r, 0.1);
        listen_to(c, &got);
    }
}

static void expect_all(uint32_t count) {
    cr_assert(c->connected && got.notes_out_of_order == 0);
    cr_assert_eq(got.events[NOTE], count, "heard %u of %u", got.events[NOTE], count);
}

Test(bursts, a_newcomer_gets_a_burst_of_256_kib_and_its_memory_is_given_back) {
    size_t idle = pages_used();
    uint32_t count = emit(BURST);
    cr_assert_gt(pages_used(), idle + BURST / PAGE / 2);
    listen_for(12);
    expect_all(count);
    cr_assert_leq(pages_used(), idle + 1);
}

Test(bursts, a_burst_from_join_reaches_the_newcomer_and_a_bystander) {
    rig_run(r, 1);
    greeting_bytes = BURST;
    rig_client *newcomer = rig_add(r, 50);
    heard greeted = {0};
    for (int i = 0; i < 120; i++) {
        listen_for(0.1);
        listen_to(newcomer, &greeted);
    }
    uint32_t count = emit(0);
    cr_assert_geq(count, BURST / sizeof(note));
    expect_all(count);
    cr_assert(greeted.events[NOTE] == count && greeted.notes_out_of_order == 0);
}

Test(bursts, the_world_moves_on_for_a_client_meanwhile) {
    rig_run(r, 1);
    emit(BURST);
    rig_client *other = rig_add(r, 0);
    listen_for(1);
    cr_assert(other->connected && count_of(view_of(c), WALKER) == 2);
}

Test(bursts, bursts_keep_their_order_on_a_bad_link_and_through_crashes) {
    c->link = (impair_config){30, 20, .loss = 10, .duplicate = 10, .reorder = 10};
    uint32_t count = 0;
    for (int round = 0; round < 14; round++) { /* more than the ring holds, so it wraps */
        count = emit(round == 0 ? BURST : BURST / 6);
        listen_for(6);
        recover();
    }
    listen_for(60);
    expect_all(count);
}

Test(bursts, a_burst_moves_with_its_image) {
    uint32_t count = emit(BURST);
    listen_for(2);
    char error[TR_ERROR_SIZE];
    void *moved = memory_make(room_memory_size(r->schema));
    cr_assert(
        image_move(r->schema, (bytes){r->memory, room_memory_size(r->schema)}, moved, NULL, error));
    r->config.pages = NULL;
    rig_recover(r, moved);
    memory_free(moved);
    cr_assert_lt(got.events[NOTE], count);
    listen_for(12);
    expect_all(count);
}

Test(bursts, a_burst_that_wraps_its_ring_goes_with_its_room_to_another_host) {
    emit(BURST);
    listen_for(5);
    uint32_t count = emit(BURST);
    const seat *s = seat_of(r->room, c->player);
    cr_assert(!s->overflowed && s->queued - s->backlog_base > BACKLOG_SIZE);
    size_t size = transfer_tail_size_max(r->room);
    writer tail = {malloc(size), size};
    transfer_write_tail(r->room, 0, 0, &tail);
    char error[TR_ERROR_SIZE];
    void *moved = memory_make(room_memory_size(r->schema));
    cr_assert(transfer_unpack(r->schema, (bytes){tail.data}, (bytes){tail.data, tail.size}, moved,
                              NULL, error),
              "%s", error);
    r->config.pages = NULL;
    rig_recover(r, moved);
    memory_free(moved);
    free(tail.data);
    listen_for(15);
    expect_all(count);
}

Test(bursts, a_client_that_acknowledges_is_not_blamed_for_too_much) {
    rig_run(r, 1);
    size_t idle = pages_used();
    emit(4 * BACKLOG_SIZE);
    rig_run(r, 1);
    cr_assert(c->status->reason == TR_TIMED_OUT &&
              strstr(c->status->explanation, "game sent more"));
    cr_assert(r->counters.backlogs_overflowed == 1 && pages_used() <= idle + 2);
}

Test(bursts, with_no_space_a_join_is_refused_and_a_burst_drops_its_hearer) {
    rig_run(r, 1);
    pages_left = 0;
    cr_assert_eq(rig_add(r, 0)->reason, TR_FULL);
    room_limit_replay(r->room, 0);
    emit(BURST);
    rig_run(r, 1);
    cr_assert(c->status->reason == TR_TIMED_OUT && r->counters.savepoints == 0);
}

Test(bursts, a_recovery_runs_only_the_ticks_since_the_last_savepoint) {
    for (int round = 0; round < 12; round++) {
        for (int tick = 0; tick < 47; tick++) {
            rig_tick(r);
            room_limit_replay(r->room, 50000000);
        }
        uint64_t hash = world_hash(r->world);
        ticks_run = 0;
        recover();
        cr_assert(world_hash(r->world) == hash && ticks_run <= 2 * 5, "%lu ticks", ticks_run);
    }
    cr_assert(r->counters.savepoints > 0 && c->status->state == TR_PLAYING);
}

Test(bursts, a_burst_that_a_match_ends_too_soon_for_is_named) {
    rig_run(r, 1);
    uint32_t count = emit(BURST);
    tr_end_match(r->world, NULL);
    listen_for(4);
    cr_assert(got.events[NOTE] < count && c->status->reason == TR_MATCH_OVER);
    cr_assert(strstr(r->told, "tr_end_match: the match closed with reliable events"), "%s",
              r->told);
    cr_assert_eq(r->counters.mistakes, 1);
}

Test(bursts, one_that_fits_before_the_close_arrives_and_a_deaf_client_is_no_mistake) {
    rig_client *deaf = rig_add(r, 50);
    rig_run(r, 1);
    deaf->deaf = true;
    uint32_t count = emit(BURST / 4);
    tr_end_match(r->world, NULL);
    listen_for(4);
    cr_assert(got.events[NOTE] == count && c->status->reason == TR_MATCH_OVER);
    cr_assert_eq(r->counters.mistakes, 0, "%s", r->told);
}
