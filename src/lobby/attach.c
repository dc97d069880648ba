/* From a built room to a running one. A room is first built in a block, away from the lobby's
 * thread, from an order (opening.c) or from an image (recovery.c). Attaching then reads the block
 * alone. A block holds the room's memory, the ids of the reserved players, and the holds. */
#include "lobby/moves.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"

listed_room *listed_create(const match_identity *identity, const room_policy *policy,
                           const void *reserved) {
    size_t reserved_size = policy->reserved_count * sizeof(uint64_t);
    listed_room *made = malloc(sizeof *made + reserved_size);
    if (made) {
        *made = (listed_room){.job.identity = *identity, .policy = *policy};
    }
    if (made && reserved_size > 0) {
        memcpy(made->reserved, reserved, reserved_size);
    }
    return made;
}

bool block_allocate(const lobby *lobby, listed_room *listed, const room_block *from,
                    size_t room_size, room_block *block, uint64_t *ids_offset) {
    const lobby_hooks *hooks = &lobby->config.hooks;
    const room_pages *pages = lobby->config.pages;
    room_job *job = &listed->job;
    size_t ids_size = listed->policy.reserved_count * sizeof(uint64_t);
    *ids_offset = align_up(room_size, ROOM_ALIGNMENT);
    *block = (room_block){.size = *ids_offset + align_up(ids_size, ROOM_ALIGNMENT) +
                                  align_up(holds_size(lobby), ROOM_ALIGNMENT)};
    if (!hooks->room_allocate(hooks->node.context, job->identity.id, from, block, job->error)) {
        return false;
    }
    uint8_t *ids = (uint8_t *)block->memory + *ids_offset;
    if (pages && ids_size > 0 && !pages->commit(ids, ids_size)) {
        hooks->room_release(hooks->node.context, block, ROOM_DISCARDED);
        return fail(job->error, SENTENCE_NO_SPACE);
    }
    memcpy(ids, listed->reserved, ids_size);
    return true;
}

void lobby_build(const lobby *lobby, room_job *job) {
    if (job->incoming) {
        incoming_build(lobby, job);
    } else if (job->from_image) {
        recovery_build(lobby, listed_of_job(job));
    } else {
        opening_build(lobby, listed_of_job(job));
    }
}

void lobby_built(lobby *lobby, room_job *job) {
    listed_room *listed = listed_of_job(job);
    assert(listed->state == LISTED_BUILDING);
    if (job->incoming) {
        incoming_built(lobby, job);
        return;
    }
    listed->state = LISTED_BUILT;
    listed->built_ns = lobby->time.now_ns;
    TAILQ_INSERT_TAIL(&lobby->built, listed, in_built);
    lobby_proceed_in(lobby, 0);
}

void rooms_place(lobby *lobby) {
    for (listed_room *listed = TAILQ_FIRST(&lobby->built), *next; listed; listed = next) {
        next = TAILQ_NEXT(listed, in_built);
        if (listed->job.from_image) {
            recovery_place(lobby, listed);
        } else {
            opening_place(lobby, listed);
        }
    }
}

/* The one that was kept waiting while the room was loaded, or else a new one, as for a held seat.
 * NULL if the record is damaged. */
static admission *admission_for(lobby *lobby, const listed_room *listed,
                                const connection_record *record) {
    admission *known = table_get(&lobby->admissions_by_connection, record->id);
    if (known) {
        return known->state == ADMISSION_RETURNING && known->room == listed ? known : NULL;
    }
    return connection_record_is_valid(record) ? admission_create(lobby, 0, record) : NULL;
}

/* False if the record is damaged, or the player is here already. */
static bool list_member(lobby *lobby, listed_room *listed, tr_player player,
                        const tr_player_info *info, connection_record *record) {
    person *who = table_get(&lobby->people_by_id, info->id);
    if (who && (who->seated || who->joining || who->claim != CLAIM_NONE)) {
        return false;
    }
    admission *found = admission_for(lobby, listed, record);
    who = found ? (who ?: players_add(lobby, info->id)) : NULL;
    if (!who) {
        if (found && found->state == ADMISSION_NEW) {
            admission_move(lobby, found, ADMISSION_FREED);
        }
        return false;
    }
    record->player_id = found->player_id = info->id;
    record->barred_messages = offenders_barred_messages(lobby, record);
    found->user = (token_user){.spectator = info->spectator, .team = info->team};
    memcpy(found->user.name, info->name, sizeof found->user.name);
    found->room = listed;
    found->player = player;
    found->gauges.team = info->team;
    found->reserved = rooms_reserves(listed, found);
    admission_move(lobby, found, ADMISSION_SEATED);
    who->seated = found;
    who->epoch = record->epoch;
    return true;
}

static void list_members(lobby *lobby, listed_room *listed, room *built) {
    for (tr_player player = 0; player < (tr_player)lobby->config.schema->members; player++) {
        const tr_player_info *info = room_member(built, player);
        if (!info || info->bot) {
            continue;
        }
        connection_record *record = room_connection(built, player);
        if (!list_member(lobby, listed, player, info, record)) {
            record->id = 0; /* so the shard removes them */
        }
    }
}

bool rooms_attach(lobby *lobby, listed_room *listed, uint32_t shard) {
    const lobby_hooks *hooks = &lobby->config.hooks;
    room_job *job = &listed->job;
    listed->hosted = hosted_room_wrap(job->room, job->block.tag);
    if (!listed->hosted) {
        return fail(job->error, "out of memory");
    }
    room_census census = room_count(job->room);
    listed->gauges = (room_gauges){.tick = tr_tick(room_match(job->room)->world), census.bots};
    listed->closed = room_get_progress(job->room).closed;
    const schema *tables = lobby->config.schema;
    listed_pack(&tables->types[tables->room_type].record, tr_room(room_match(job->room)->world),
                listed->listed);
    listed->parking = listed_is_undecided(listed) ? PARKED : UNPARKED;
    rooms_start(lobby, listed, shard, census.ended);
    room_policy *stored = image_policy(job->block.memory);
    listed->policy.reserved_offset = stored->reserved_offset;
    listed->policy.version = POLICY_VERSION;
    *stored = listed->policy;
    holds_store(lobby, listed);
    list_members(lobby, listed, job->room);
    lobby->gate_shut = false;
    if (hooks->room_attached) {
        hooks->room_attached(hooks->node.context, &job->block, job->room);
    }
    if (listed->parking) {
        return true;
    }
    log_info(lobby_log(lobby), "room %s runs on worker %" PRIu32, job->identity.name, shard);
    lobby_request(lobby, listed,
                  &(shard_request){.kind = REQUEST_ATTACH, .hosted = listed->hosted});
    rooms_tell_of_drain(lobby, listed);
    if (listed->previous) {
        series_advance(lobby, listed->previous);
    }
    players_enter(lobby, listed);
    if (listed->done) {
        room_listing made = rooms_describe(lobby, listed);
        listed->done(listed->done_context, &made, NULL);
    }
    return true;
}
