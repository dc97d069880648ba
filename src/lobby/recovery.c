/* Rooms from an image. What needs no rules is done at once, for every image before any is loaded:
 * faults are dealt with, and clients are listed so that they can be kept from timing out. Each room
 * then runs as soon as it has been loaded. */
#include "lobby/moves.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"

enum {
    FIRST_KEEP_ALIVE_MS = 100, /* the client has heard nothing for who knows how long */
    MARK_TRUSTED_DAYS = STORE_MOVE_KEPT_DAYS / 2,
    DAY_S = 24 * 60 * 60,
};

#define SENTENCE_ABANDONED "The game crashed in this room, so it was closed."
#define SENTENCE_OFFENDER                                                                          \
    "The game keeps crashing for guests at your address. Try again in ten minutes."
#define SENTENCE_LOST "The server restarted, and could not recover this room."

static bytes bytes_of(const room_block *image) {
    return (bytes){image->memory, image->size};
}

/* ---- Before it is loaded ------------------------------------------------------------------- */

static bool check_image(const lobby *lobby, const room_block *image, keyframe_info *info,
                        char error[TR_ERROR_SIZE]) {
    const lobby_config *config = &lobby->config;
    if (!image_inspect_seats(config->schema, bytes_of(image), info, error)) {
        return false;
    }
    const room_policy *policy = image_policy(image->memory);
    if (policy->mark.role != ROLE_GONE &&
        !image_inspect(config->schema, config->rules, bytes_of(image), info, error)) {
        return false;
    }
    if (policy->version < 1 || policy->version > POLICY_VERSION) {
        return fail(error, "its connections are in format %u, and this build reads format %d",
                    policy->version, POLICY_VERSION);
    }
    if (policy->reserved_count > config->schema->game.max_players ||
        policy->reserved_offset > image->size ||
        policy->reserved_count * sizeof(uint64_t) > image->size - policy->reserved_offset) {
        return fail(error, "its list of reserved seats is damaged");
    }
    if (policy->mark.role > ROLE_GONE ||
        (policy->mark.role &&
         lobby->time.unix_ms / SECOND_MS >
             policy->mark.unix_ms / SECOND_MS + (uint64_t)MARK_TRUSTED_DAYS * DAY_S)) {
        return fail(error, "it was moving to another host too long ago to know how that went");
    }
    if (lobby->stats.rooms >= config->max_players + ATTACH_SLACK) {
        return fail(error, "the server would be far over its limit; raise --max-players");
    }
    return !table_get(&lobby->rooms_by_id, info->identity.id) ||
           fail(error, "it is a second copy of room %s", info->identity.name);
}

/* Those who were following are listed last, since the next match's image may have them too. */
static void list_clients(lobby *lobby, listed_room *listed, tr_player culprit, bool following) {
    const schema *tables = lobby->config.schema;
    void *image = listed->job.block.memory;
    for (tr_player player = 0; player < (tr_player)tables->members; player++) {
        if (image_is_following(tables, image, player) != following) {
            listed->postponed = !following;
            continue;
        }
        connection_record *record = image_connection(tables, image, player);
        admission *one = record && connection_record_is_valid(record)
                             ? admission_create(lobby, record->player_id, record)
                             : NULL;
        if (!one) {
            if (following && record) { /* its keys must never be used again from here */
                *record = (connection_record){0};
            }
            continue;
        }
        record->link.reserved += SEQUENCES_KEPT; /* the admission's copy has those */
        one->room = listed;
        one->keep_alives = 1;
        one->keep_alive_ns = lobby->time.now_ns + FIRST_KEEP_ALIVE_MS * MS_NS;
        one->why =
            goodbye_of(TR_REFUSED, player == culprit ? SENTENCE_EXPELLED
                                                     : "The server restarted as you came or went.");
        admission_move(lobby, one, ADMISSION_RETURNING);
    }
}

static void describe_entry(const schema *tables, const room_fault *fault, char *text, size_t size) {
    const connection_record *record = fault->connection;
    char who[32] = "a bot";
    if (record) {
        snprintf(who, sizeof who, "player %" PRIu64, record->player_id);
    }
    if (fault->entry == ENTRY_MESSAGE && fault->message < tables->game.message_count) {
        snprintf(text, size, "in the message %s from %s", tables->messages[fault->message].name,
                 who);
    } else if (fault->entry == ENTRY_BACKEND) {
        snprintf(text, size, "in a message from the backend");
    } else if (fault->entry == ENTRY_JOIN || fault->entry == ENTRY_LEAVE) {
        snprintf(text, size, "in the %s of %s", fault->entry == ENTRY_JOIN ? "join" : "leave", who);
    } else if (fault->entry == ENTRY_DRAIN) {
        snprintf(text, size, "in its drain callback");
    } else if (fault->entry && fault->player != TR_NOBODY) {
        snprintf(text, size, "in a move or shot of %s", who);
    } else {
        snprintf(text, size, fault->entry ? "in a tick" : "between two entries, as in a bot");
    }
}

static void report_fault(lobby *lobby, const listed_room *listed, const room_fault *fault) {
    const lobby_hooks *hooks = &lobby->config.hooks;
    char where[TR_ERROR_SIZE], advice[TR_ERROR_SIZE] = "";
    const char *outcome = fault->outcome == FAULT_ABANDONED ? "its players are saved and it closes"
                          : fault->player == TR_NOBODY      ? "it goes on"
                                                            : "it goes on without them";
    describe_entry(lobby->config.schema, fault, where, sizeof where);
    if (hooks->room_faulted && fault->entry) {
        hooks->room_faulted(hooks->node.context, &listed->job.block, fault, advice);
    }
    log_error(lobby_log(lobby), "the rules of room %s failed after tick %" PRIu64 ", %s: %s%s%s",
              listed->job.identity.name, fault->tick, where, outcome, advice[0] ? ". " : "",
              advice);
}

static void lose(lobby *lobby, const room_block *image, const char *why) {
    const lobby_hooks *hooks = &lobby->config.hooks;
    lobby->stats.lost++;
    hooks->room_lost(hooks->node.context, image, why);
}

void lobby_recover(lobby *lobby, room_block image, uint32_t shard) {
    const lobby_config *config = &lobby->config;
    char error[TR_ERROR_SIZE] = "out of memory";
    keyframe_info info;
    const room_policy *policy =
        check_image(lobby, &image, &info, error) ? image_policy(image.memory) : NULL;
    listed_room *listed = policy ? listed_create(&info.identity, policy,
                                                 (uint8_t *)image.memory + policy->reserved_offset)
                                 : NULL;
    if (!listed) {
        lose(lobby, &image, error);
        return;
    }
    listed->job.block = image;
    listed->job.from_image = true;
    listed->policy.shard = shard == SHARD_AS_BEFORE ? policy->shard : shard;
    if (policy->mark.role == ROLE_GONE) {
        listed->policy.shard = 0;
        holds_load(lobby, listed);
        rooms_add(lobby, listed);
        list_clients(lobby, listed, TR_NOBODY, false);
        listed->postponed = false;
        redirects_start(lobby, listed);
        return;
    }
    lobby->stats.loading++;
    lobby->gate_shut = false;
    lobby->images_arrived = true;
    lobby_proceed_in(lobby, 0);
    holds_load(lobby, listed);
    rooms_add(lobby, listed);
    room_fault fault = fault_read(config->schema, bytes_of(&image));
    list_clients(lobby, listed, fault.player, false);
    if (fault.outcome != FAULT_NONE) {
        lobby->stats.faults++;
    }
    if (fault.outcome == FAULT_FATAL) {
        fail(listed->job.error, "its rules failed again as it was being recovered or closed");
        listed->postponed = false;
        lobby_built(lobby, &listed->job);
        return;
    }
    if (fault.outcome != FAULT_NONE) {
        report_fault(lobby, listed, &fault);
        offenders_note(lobby, image.memory, &fault);
        fault_mend(config->schema, image.memory, &fault);
    }
    if (!listed->postponed) {
        config->hooks.room_build(config->hooks.node.context, &listed->job);
    }
}

void recovery_compare(lobby *lobby) {
    const lobby_hooks *hooks = &lobby->config.hooks;
    lobby->images_arrived = false;
    series_relink(lobby);
    listed_room *each;
    TAILQ_FOREACH(each, &lobby->rooms, in_lobby) {
        if (each->postponed) {
            list_clients(lobby, each, TR_NOBODY, true);
            each->postponed = false;
            hooks->room_build(hooks->node.context, &each->job);
        }
    }
}

/* ---- While it is ---------------------------------------------------------------------------- */

static bool move_image(const lobby *lobby, listed_room *listed, size_t room_size) {
    const lobby_config *config = &lobby->config;
    room_job *job = &listed->job;
    room_block moved;
    uint64_t ids_offset;
    if (!block_allocate(lobby, listed, &job->block, room_size, &moved, &ids_offset)) {
        return false;
    }
    if (!image_move(config->schema, bytes_of(&job->block), moved.memory, config->pages,
                    job->error)) {
        config->hooks.room_release(config->hooks.node.context, &moved, ROOM_DISCARDED);
        return false;
    }
    ((room_policy *)image_policy(moved.memory))->reserved_offset = ids_offset;
    job->block = moved;
    return true;
}

void recovery_build(const lobby *lobby, listed_room *listed) {
    const lobby_config *config = &lobby->config;
    room_job *job = &listed->job;
    room_block found = job->block;
    size_t moved_size = image_moved_size(config->schema, bytes_of(&found));
    if (moved_size > 0 && !move_image(lobby, listed, moved_size)) {
        return;
    }
    config->hooks.room_loading(config->hooks.node.context, &job->block,
                               moved_size > 0 ? &found : NULL);
    job->room = room_attach(config->schema, config->rules, job->block.memory, job->block.size,
                            config->pages, job->error);
}

/* ---- Afterwards ----------------------------------------------------------------------------- */

typedef struct settling {
    lobby *lobby;
    room *room;
} settling;

/* They left in the entry that a crash interrupted, so the store may never have heard. */
static void save_leaver(void *context, tr_player player, uint64_t id, const void *profile) {
    const settling *self = context;
    const connection_record *record = room_connection(self->room, player);
    saves_send_posts_alone(self->room, &self->lobby->config.store);
    players_release(self->lobby, id, record, profile);
    admission *known = table_get(&self->lobby->admissions_by_connection, record->id);
    if (known && known->state == ADMISSION_RETURNING) {
        known->record.claimed = false;
    }
}

/* Passes on the streams that were held, and refuses whoever turns out to have no seat. */
static void settle_clients(lobby *lobby, listed_room *listed) {
    for (admission *one = TAILQ_FIRST(&listed->admissions), *next; one; one = next) {
        next = TAILQ_NEXT(one, in_list);
        if (one->state == ADMISSION_RETURNING) {
            if (one->player_id) {
                players_release(lobby, one->player_id, &one->record, NULL);
            }
            admission_refuse(lobby, one, one->why);
        } else if (!listed->parking) {
            admission_resume(lobby, one);
        }
    }
}

static void evict_offenders(lobby *lobby, const listed_room *listed) {
    admission *one;
    TAILQ_FOREACH(one, &listed->admissions, in_list) {
        if (admission_is_seated(one) && !offenders_may_stay(lobby, &one->record)) {
            admission_evict(lobby, one, goodbye_of(TR_KICKED, SENTENCE_OFFENDER));
        }
    }
}

/* Another room's rules may crash as soon as they run, at start after start. Each of those lives is
 * too short for a snapshot, so every client hears from it before any room does. */
static void reassure_clients(lobby *lobby) {
    listed_room *listed;
    admission *one;
    TAILQ_FOREACH(listed, &lobby->rooms, in_lobby) {
        TAILQ_FOREACH(one, &listed->admissions, in_list) {
            if (one->state == ADMISSION_RETURNING) {
                one->keep_alive_ns = 0;
                admission_keep_alive(lobby, one);
            }
        }
    }
}

static bool attach(lobby *lobby, listed_room *listed) {
    room_job *job = &listed->job;
    room_census census = room_count(job->room);
    if (lobby->occupants + census.players + census.spectators >
        lobby->config.max_players + ATTACH_SLACK) {
        return fail(job->error, "the server would be far over its limit; raise --max-players");
    }
    job->identity = room_match(job->room)->identity;
    if (room_posts_dropped(job->room) > 0) {
        log_error(lobby_log(lobby),
                  "room %s: this build has no outbox; lost %" PRIu32
                  " posts and receipts of match %" PRIu64,
                  job->identity.name, room_posts_dropped(job->room), job->identity.id);
    }
    settling context = {lobby, job->room};
    room_set_hooks(job->room, &(room_hooks){.context = &context, .left = save_leaver}, NULL);
    room_set_hooks(job->room, &(room_hooks){0}, NULL);
    uint32_t shard = listed->policy.shard;
    if (shard >= lobby->config.shards) {
        load_spare_for_room(lobby, 0, &shard);
    }
    if (!rooms_attach(lobby, listed, series_shard(listed, shard))) {
        return false;
    }
    settle_clients(lobby, listed);
    if (listed->parking) {
        fleet_decide(lobby, listed, false);
    }
    if (census.abandoned || listed->cancelled.reason) {
        rooms_close(lobby, listed,
                    census.abandoned ? goodbye_of(TR_SHUTDOWN, SENTENCE_ABANDONED)
                                     : listed->cancelled);
    } else if (lobby->stats.mode == LOBBY_DETACHING) {
        rooms_detach(lobby, listed);
    } else {
        evict_offenders(lobby, listed);
    }
    return true;
}

void recovery_place(lobby *lobby, listed_room *listed) {
    room_job *job = &listed->job;
    TAILQ_REMOVE(&lobby->built, listed, in_built);
    if (--lobby->stats.loading == 0) {
        lobby_proceed_in(lobby, 0);
    }
    if (job->room && lobby->stats.faults > 0 && lobby->stats.recovered == 0) {
        reassure_clients(lobby);
    }
    if (job->room && attach(lobby, listed)) {
        lobby->stats.recovered++;
        return;
    }
    room_destroy(job->room);
    lose(lobby, &job->block, job->error);
    rooms_start_closing(lobby, listed);
    while (!TAILQ_EMPTY(&listed->admissions)) {
        admission_refuse(lobby, TAILQ_FIRST(&listed->admissions),
                         goodbye_of(TR_SHUTDOWN, SENTENCE_LOST));
    }
    rooms_remove(lobby, listed);
}
