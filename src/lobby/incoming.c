/* Receiving a room from another host: lobby/fleet.h has the picture. Each message is a job for a
 * builder. The room is listed only once it is whole, and is parked until the database has said that
 * it is this host's. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "lobby/move_message.h"
#include "lobby/moves.h"
#include "room/transfer.h"

enum { INCOMING_MAX = 64, TAIL_PATIENCE_S = 5 };

/* One room, from its bulk until its tail has been loaded. */
typedef struct incoming_room {
    TAILQ_ENTRY(incoming_room) in_lobby;
    uint64_t room, deadline_ns;
    uint64_t move; /* random, so that a message that is sent again by a third party fits none */
    move_message message; /* the latest. Its parts last only while its job is away */
    uint8_t *bulk;
    size_t bulk_size;
    match *opened; /* which keeps the level and the assets */

    /* While its job is away. */
    listed_room *listed;
    lobby_answer *done;
    void *context;
} incoming_room;

static void send_answer(answer_kind kind, const char *why, lobby_answer *done, void *context) {
    move_answer answer = {.kind = kind};
    fail(answer.why, "%s", why);
    move_answer_send(&answer, done, context);
}

static void free_listing(listed_room *listed) {
    if (listed) {
        room_destroy(listed->job.room);
        free(listed->holds);
        free(listed);
    }
}

static void forget(lobby *lobby, incoming_room *one) {
    TAILQ_REMOVE(&lobby->incoming, one, in_lobby);
    lobby->stats.incoming--;
    free_listing(one->listed);
    match_destroy(one->opened);
    free(one->bulk);
    free(one);
}

void incoming_forget(lobby *lobby, bool all) {
    for (incoming_room *one = TAILQ_FIRST(&lobby->incoming), *next; one; one = next) {
        next = TAILQ_NEXT(one, in_lobby);
        if (all || (!one->listed && lobby->time.now_ns >= one->deadline_ns)) {
            forget(lobby, one);
        }
    }
}

/* ---- Whether there is a place for it ------------------------------------------------------- */

/* ANSWER_READY, or a refusal with `why`. */
static answer_kind check_space(lobby *lobby, const incoming_room *coming, char *why) {
    uint64_t people = 0;
    const incoming_room *each;
    TAILQ_FOREACH(each, &lobby->incoming, in_lobby) {
        people += each->message.people;
    }
    if (lobby->moves_stopped || lobby->stats.loading > 0 || lobby->stats.incoming > INCOMING_MAX) {
        fail(why, "it is restarting, or is being sent too many rooms");
        return ANSWER_DECLINED;
    }
    if (!rooms_check_capacity(lobby, (uint32_t)MIN(people, lobby->config.max_players + 1), why)) {
        return lobby->gate_shut && lobby->stats.mode == LOBBY_OPEN ? ANSWER_LATER : ANSWER_DECLINED;
    }
    if (!coming->message.move &&
        !load_has_time_for(lobby, (float)coming->message.cpu_percent / 100)) {
        fail(why, "every worker is too busy for it; see --max-load");
        return ANSWER_DECLINED;
    }
    const listed_room *known = table_get(&lobby->rooms_by_id, coming->room);
    if ((known && known->state != LISTED_GONE) || !rooms_may_add(lobby)) {
        fail(why, "it has that room already, or as many rooms as it may have players");
        return ANSWER_DECLINED;
    }
    return ANSWER_READY;
}

static answer_kind check_members(const lobby *lobby, room *loaded, char *why) {
    for (tr_player player = 0; player < (tr_player)lobby->config.schema->members; player++) {
        const tr_player_info *info = room_member(loaded, player);
        if (!info || info->bot) {
            continue;
        }
        const connection_record *record = room_connection(loaded, player);
        if (table_get(&lobby->people_by_id, info->id)) {
            fail(why, "player %" PRIu64 " is there already", info->id);
            return ANSWER_DECLINED;
        }
        if (table_get(&lobby->admissions_by_connection, record->id)) {
            fail(why, "a connection's id happens to be taken");
            return ANSWER_LATER;
        }
    }
    return ANSWER_READY;
}

/* ---- On a builder's thread ----------------------------------------------------------------- */

/* The block only shows that there is space for one, and lets a level that hangs be noticed. */
static void load_bulk(const lobby *lobby, incoming_room *coming) {
    const lobby_config *config = &lobby->config;
    room_job *job = &coming->listed->job;
    bytes bulk = coming->message.body;
    uint64_t ids_offset;
    if (!block_allocate(lobby, coming->listed, NULL, room_memory_size(config->schema), &job->block,
                        &ids_offset)) {
        return;
    }
    match *opened = transfer_open_bulk(config->schema, config->rules, bulk, job->error);
    config->hooks.room_release(config->hooks.node.context, &job->block, ROOM_DISCARDED);
    match_destroy(coming->opened);
    free(coming->bulk);
    coming->opened = opened;
    coming->bulk = opened ? malloc(bulk.size) : NULL;
    coming->bulk_size = bulk.size;
    if (coming->bulk) {
        memcpy(coming->bulk, bulk.data, bulk.size);
        job->identity = opened->identity;
    } else if (opened) {
        fail(job->error, "out of memory");
    }
}

static void change_keys(const schema *tables, room *loaded, uint64_t move) {
    for (tr_player player = 0; player < (tr_player)tables->members; player++) {
        const tr_player_info *info = room_member(loaded, player);
        if (info && !info->bot) {
            connection_record *record = room_connection(loaded, player);
            *record = connection_moved(record, move);
        }
    }
}

static void load_tail(const lobby *lobby, incoming_room *coming) {
    const lobby_config *config = &lobby->config;
    room_job *job = &coming->listed->job;
    bytes tail = coming->message.body, bulk = {coming->bulk, coming->bulk_size};
    size_t size = transfer_memory_size(config->schema, tail);
    uint64_t ids_offset;
    if (size == 0) {
        fail(job->error, SENTENCE_BAD_MESSAGE);
        return;
    }
    if (!block_allocate(lobby, coming->listed, NULL, size, &job->block, &ids_offset)) {
        return;
    }
    if (transfer_unpack(config->schema, bulk, tail, job->block.memory, config->pages, job->error)) {
        job->room = room_attach(config->schema, config->rules, job->block.memory, size,
                                config->pages, job->error);
    }
    if (!job->room) {
        config->hooks.room_release(config->hooks.node.context, &job->block, ROOM_DISCARDED);
        return;
    }
    job->identity = room_match(job->room)->identity;
    ((room_policy *)image_policy(job->block.memory))->reserved_offset = ids_offset;
    change_keys(config->schema, job->room, coming->move);
}

void incoming_build(const lobby *lobby, room_job *job) {
    (job->incoming->message.move ? load_tail : load_bulk)(lobby, job->incoming);
}

/* ---- Afterwards ---------------------------------------------------------------------------- */

static destination own_destination(const lobby_config *config) {
    destination own = {0};
    memcpy(own.play_url, config->play_url, sizeof own.play_url);
    for (uint32_t i = config->address_count; i-- > 0;) {
        const address *at = &config->addresses[i];
        *(at->family == ADDRESS_IPV6 ? &own.ipv6 : &own.ipv4) = *at;
    }
    return own;
}

static answer_kind check_built(lobby *lobby, const incoming_room *coming, room_job *job) {
    if (job->error[0] && !job->room) {
        return ANSWER_DECLINED;
    }
    if (job->identity.id != coming->room || (job->room && room_count(job->room).ended)) {
        fail(job->error, SENTENCE_BAD_MESSAGE);
        return ANSWER_DECLINED;
    }
    if (rooms_find(lobby, job->identity.name)) {
        fail(job->error, "it has another room of that name");
        return ANSWER_DECLINED;
    }
    answer_kind found = check_space(lobby, coming, job->error);
    return found == ANSWER_READY && job->room ? check_members(lobby, job->room, job->error) : found;
}

/* False, with the job's error, if there is no memory. */
static bool list_parked(lobby *lobby, incoming_room *coming) {
    listed_room *listed = coming->listed, *gone = table_get(&lobby->rooms_by_id, coming->room);
    uint32_t shard;
    if (gone) { /* it is coming back, and a room has one block */
        rooms_release(lobby, gone, ROOM_MOVED);
    }
    listed->job.incoming = NULL;
    listed->policy.mark =
        (move_mark){.id = coming->move, .unix_ms = lobby->time.unix_ms, .role = ROLE_RECEIVER};
    load_spare_for_room(lobby, coming->message.people, &shard);
    rooms_add(lobby, listed);
    coming->listed = NULL;
    if (!rooms_attach(lobby, listed, shard)) {
        room_destroy(listed->job.room);
        rooms_start_closing(lobby, listed);
        rooms_release(lobby, listed, ROOM_DISCARDED);
        return false;
    }
    listed->move.answer = coming->done;
    listed->move.context = coming->context;
    fleet_decide(lobby, listed, true);
    return true;
}

void incoming_built(lobby *lobby, room_job *job) {
    const lobby_config *config = &lobby->config;
    incoming_room *coming = job->incoming;
    lobby->stats.moving--;
    answer_kind found = check_built(lobby, coming, job);
    if (found == ANSWER_READY && !job->room) {
        coming->move = entropy_u64(&lobby->random) | 1;
        coming->deadline_ns = lobby->time.now_ns + TAIL_PATIENCE_S * SECOND_NS;
        free_listing(coming->listed);
        coming->listed = NULL;
        move_answer ready = {ANSWER_READY, coming->move, config->rules, own_destination(config)};
        move_answer_send(&ready, coming->done, coming->context);
        return;
    }
    if (found != ANSWER_READY) {
        log_warning(lobby_log(lobby), "declined a room from another host: %s", job->error);
        send_answer(found, job->error, coming->done, coming->context);
        if (job->room) {
            room_destroy(job->room);
            job->room = NULL;
            config->hooks.room_release(config->hooks.node.context, &job->block, ROOM_DISCARDED);
        }
    } else if (!list_parked(lobby, coming)) {
        send_answer(ANSWER_DECLINED, "out of memory", coming->done, coming->context);
    }
    forget(lobby, coming);
}

static void answer_sender(listed_room *listed, answer_kind kind, const char *why) {
    if (listed->move.answer) {
        send_answer(kind, why, listed->move.answer, listed->move.context);
        listed->move.answer = NULL;
    }
}

void incoming_undecided(listed_room *listed) {
    answer_sender(listed, ANSWER_UNSURE, "");
}

void incoming_decided(lobby *lobby, listed_room *listed, bool taken) {
    const char *name = listed->job.identity.name;
    answer_sender(listed, taken ? ANSWER_TAKEN : ANSWER_DECLINED,
                  taken ? "" : "a player has been claimed elsewhere, or it came too late");
    moves_end(lobby, listed, MOVE_DONE, "");
    if (taken) {
        lobby->stats.moved_in++;
        log_info(lobby_log(lobby), "room %s came from another host, and runs on worker %" PRIu32,
                 name, listed->policy.shard);
        redirects_forget(lobby, name);
        moves_mark(listed, &(move_mark){.role = ROLE_NONE});
        moves_unpark(lobby, listed, listed->policy.shard);
        return;
    }
    log_warning(lobby_log(lobby), "room %s stays on the host that was sending it", name);
    rooms_gone(lobby, listed);
    while (!TAILQ_EMPTY(&listed->admissions)) {
        admission_close_stream(lobby, TAILQ_FIRST(&listed->admissions));
        players_moved(lobby, TAILQ_FIRST(&listed->admissions), ADMISSION_FREED);
    }
    rooms_release(lobby, listed, ROOM_MOVED);
}

/* ---- A message ----------------------------------------------------------------------------- */

/* NULL if it is damaged, or there is no memory. */
static listed_room *listing_for(const lobby *lobby, const move_message *message) {
    room_policy policy = {0};
    match_identity identity = {.id = message->room};
    if (!message->move) {
        return listed_create(&identity, &policy, NULL);
    }
    reader in = reader_of(message->policy);
    read_bytes(&in, &policy, offsetof(room_policy, mark));
    if (in.failed || policy.version != POLICY_VERSION ||
        policy.reserved_count > lobby->config.schema->game.max_players ||
        message->reserved.size != policy.reserved_count * sizeof(uint64_t) ||
        (message->holds.size > 0 && message->holds.size != holds_size(lobby))) {
        return NULL;
    }
    listed_room *made = listed_create(&identity, &policy, message->reserved.data);
    if (made && message->holds.size > 0 && !holds_prepare(lobby, made)) {
        free(made);
        return NULL;
    }
    if (made && made->holds) {
        memcpy(made->holds, message->holds.data, message->holds.size);
    }
    return made;
}

static incoming_room *find(const lobby *lobby, uint64_t room) {
    incoming_room *each = TAILQ_FIRST(&lobby->incoming);
    while (each && each->room != room) {
        each = TAILQ_NEXT(each, in_lobby);
    }
    return each;
}

static incoming_room *add(lobby *lobby, uint64_t room) {
    incoming_room *made = calloc(1, sizeof *made);
    if (made) {
        made->room = room;
        TAILQ_INSERT_TAIL(&lobby->incoming, made, in_lobby);
        lobby->stats.incoming++;
    }
    return made;
}

void lobby_receive_room(lobby *lobby, bytes sent, lobby_answer *done, void *context) {
    move_message message;
    if (!move_message_read(sent, &message) || !lobby->config.fleet.start) {
        send_answer(ANSWER_DECLINED, SENTENCE_BAD_MESSAGE, done, context);
        return;
    }
    incoming_room *coming = find(lobby, message.room);
    /* A tail that fits nothing may be a copy of one that is being taken. */
    if ((coming && coming->listed) || (message.move && (!coming || coming->move != message.move))) {
        send_answer(ANSWER_UNSURE, "it was not expecting that", done, context);
        return;
    }
    if (!coming && !(coming = add(lobby, message.room))) {
        send_answer(ANSWER_DECLINED, "out of memory", done, context);
        return;
    }
    char why[TR_ERROR_SIZE] = SENTENCE_BAD_MESSAGE;
    coming->message = message;
    answer_kind found = check_space(lobby, coming, why);
    if (found != ANSWER_READY || !(coming->listed = listing_for(lobby, &message))) {
        send_answer(found == ANSWER_READY ? ANSWER_DECLINED : found, why, done, context);
        forget(lobby, coming);
        return;
    }
    coming->done = done;
    coming->context = context;
    coming->listed->job.incoming = coming;
    lobby->stats.moving++;
    lobby->config.hooks.room_build(lobby->config.hooks.node.context, &coming->listed->job);
}
