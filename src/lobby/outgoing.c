/* Sending a room to another host, step by step: lobby/fleet.h has the picture. Until the block is
 * marked, any step may simply give up. */
#include <inttypes.h>

#include "base/text.h"
#include "lobby/move_message.h"
#include "lobby/moves.h"
#include "room/journal.h"
#include "room/transfer.h"

/* The receiver runs the log since the bulk's keyframe while the room is paused. So a bulk that took
 * long, as one does whose level had to be built, is sent again. */
enum { BULK_FRESH_MS = 200, BULKS_MAX = 2 };

#define SENTENCE_CANNOT_FOLLOW                                                                     \
    "someone in it has a client that cannot follow it, such as one of tickring 1.0.0"

void outgoing_fail(lobby *lobby, listed_room *listed, const char *why) {
    char text[TR_ERROR_SIZE];
    fail(text, "%s", why);
    lobby->stats.moves_failed += listed->move.step >= STEP_SENDING_BULK ? 1 : 0;
    if (listed->move.done || strcmp(text, listed->stays) != 0) {
        log_warning(lobby_log(lobby), "room %s stays on this host: %s", listed->job.identity.name,
                    text);
    }
    moves_end(lobby, listed, MOVE_STAYED, text);
    drain_note_failure(lobby, listed, text);
    if (listed->parking) {
        moves_mark(listed, &(move_mark){.role = ROLE_NONE});
        moves_unpark(lobby, listed, listed->policy.shard);
    }
}

static void fail_at_host(lobby *lobby, listed_room *listed, const char *what, const char *cause) {
    char why[TR_ERROR_SIZE];
    fail(why, "%s %s: %s", listed->move.host, what, cause);
    outgoing_fail(lobby, listed, why);
}

/* False once it has failed. */
static bool may_go_on(lobby *lobby, listed_room *listed) {
    const char *obstacle = moves_obstacle(lobby, listed);
    uint32_t needs = listed->move.needs;
    if (!obstacle && needs & REACH_NEVER) {
        obstacle = SENTENCE_CANNOT_FOLLOW;
    }
    uint32_t unmet = listed->move.mark.id ? needs & ~destination_offers(&listed->move.mark.to) : 0;
    if (!obstacle && unmet) {
        obstacle = unmet & REACH_URL    ? "it has browsers, and the other host's URL is too long"
                   : unmet & REACH_IPV6 ? "it has players on IPv6, which the other host lacks"
                                        : "it has players on IPv4, which the other host lacks";
    }
    if (obstacle) {
        outgoing_fail(lobby, listed, obstacle);
    }
    return !obstacle;
}

static move_message message_about(const listed_room *listed) {
    return (move_message){.room = listed->job.identity.id,
                          .people = listed->players + listed->spectators + listed->awaited,
                          .cpu_percent = (uint8_t)(100 * MIN(listed->gauges.cpu, 1))};
}

/* With all but the body written. NULL once it has failed. */
static fleet_call *begin_send(lobby *lobby, listed_room *listed, const move_message *message,
                              size_t body_size_max, writer *out) {
    size_t size = move_message_size_max(message) + body_size_max;
    fleet_call *call = size <= MOVE_MESSAGE_SIZE_MAX ? fleet_call_create(CALL_SEND, size) : NULL;
    if (!call) {
        outgoing_fail(lobby, listed, "it is over 128 MiB, or there is no memory to send it");
        return NULL;
    }
    *out = (writer){call->data, size};
    move_message_write(out, message);
    return call;
}

static void finish_send(lobby *lobby, listed_room *listed, fleet_call *call, const writer *out,
                        move_step step) {
    assert(!out->failed);
    call->message = (bytes){call->data, out->size};
    call->paused = step == STEP_SENDING_TAIL;
    moves_set_step(lobby, listed, step);
    fleet_start(lobby, listed, call);
}

static bytes memory_of(const listed_room *listed) {
    return (bytes){listed->job.block.memory, listed->job.block.size};
}

static void announce_turn(const lobby *lobby, const listed_room *listed) {
    const lobby_hooks *hooks = &lobby->config.hooks;
    if (hooks->room_turning) {
        hooks->room_turning(hooks->node.context, &listed->job.block);
    }
}

/* ---- While the room runs ------------------------------------------------------------------- */

void outgoing_start(lobby *lobby, listed_room *listed, const char *host) {
    assert(listed->move.step == STEP_NONE);
    fleet_call *call = lobby->config.fleet.start ? fleet_call_create(CALL_FIND, 0) : NULL;
    if (!call) {
        outgoing_fail(lobby, listed, "other hosts cannot be called");
        return;
    }
    text_copy(listed->move.host, sizeof listed->move.host, text_bytes(host));
    call->people = message_about(listed).people;
    moves_set_step(lobby, listed, STEP_FINDING);
    fleet_start(lobby, listed, call);
}

static void ask_for_checkpoint(lobby *lobby, listed_room *listed) {
    shard_request request = {.kind = REQUEST_CHECKPOINT,
                             .room = listed->job.identity.id,
                             .serial = journal_serial(memory_of(listed))};
    announce_turn(lobby, listed);
    moves_set_step(lobby, listed, STEP_CHECKPOINTING);
    lobby_request(lobby, listed, &request);
}

void outgoing_checkpointed(lobby *lobby, listed_room *listed, uint32_t needs) {
    room_move *move = &listed->move;
    if (move->step != STEP_CHECKPOINTING) {
        return;
    }
    move->needs = needs;
    move_message message = message_about(listed);
    bytes memory = memory_of(listed);
    writer out;
    fleet_call *call = may_go_on(lobby, listed)
                           ? begin_send(lobby, listed, &message, journal_segment_max(memory), &out)
                           : NULL;
    if (!call) {
        return;
    }
    move->bulks++;
    move->bulk_ns = lobby->time.now_ns;
    move->bulk_serial = journal_serial(memory);
    move->bulk_size = journal_copy(memory, move->bulk_serial, out.data + out.size);
    out.size += move->bulk_size;
    finish_send(lobby, listed, call, &out, STEP_SENDING_BULK);
}

static void take_ready(lobby *lobby, listed_room *listed, const move_answer *answer) {
    room_move *move = &listed->move;
    move->mark = (move_mark){.id = answer->move, .role = ROLE_SENDER, .to = answer->to};
    bool stale = lobby->time.now_ns > move->bulk_ns + BULK_FRESH_MS * MS_NS;
    if (!may_go_on(lobby, listed)) {
        return;
    }
    if (stale && move->bulks < BULKS_MAX) {
        ask_for_checkpoint(lobby, listed);
        return;
    }
    move->wants_keyframe = stale || answer->rules != lobby->config.rules;
    moves_set_step(lobby, listed, STEP_PARKING);
    moves_park(lobby, listed);
}

/* ---- While it is parked -------------------------------------------------------------------- */

static bool is_evicting(const listed_room *listed) {
    const admission *one;
    TAILQ_FOREACH(one, &listed->admissions, in_list) {
        if (one->state == ADMISSION_EVICTING) {
            return true;
        }
    }
    return false;
}

void outgoing_parked(lobby *lobby, listed_room *listed) {
    room_move *move = &listed->move;
    room *parked = listed->job.room;
    assert(move->step == STEP_PARKING);
    move->needs = room_needs(parked);
    if (!may_go_on(lobby, listed)) {
        return;
    }
    if (is_evicting(listed)) {
        outgoing_fail(lobby, listed, "someone is just being removed from it");
        return;
    }
    if (move->wants_keyframe) {
        announce_turn(lobby, listed);
        room_checkpoint(parked);
    }
    move_message message = message_about(listed);
    message.move = move->mark.id;
    message.policy = (bytes){(const uint8_t *)&listed->policy, offsetof(room_policy, mark)};
    message.reserved = (bytes){(const uint8_t *)listed->reserved,
                               listed->policy.reserved_count * sizeof(uint64_t)};
    message.holds = (bytes){(const uint8_t *)listed->holds, listed->holds ? holds_size(lobby) : 0};
    writer out;
    fleet_call *call = begin_send(lobby, listed, &message, transfer_tail_size_max(parked), &out);
    if (call) {
        transfer_write_tail(parked, move->bulk_serial, move->bulk_size, &out);
        move->mark.unix_ms = lobby->time.unix_ms;
        moves_mark(listed, &move->mark);
        finish_send(lobby, listed, call, &out, STEP_SENDING_TAIL);
        redirects_warn(lobby, listed);
    }
}

void outgoing_taken(lobby *lobby, listed_room *listed) {
    move_mark mark = listed->policy.mark;
    char host[TR_ADDRESS_SIZE];
    mark.role = ROLE_GONE;
    moves_mark(listed, &mark);
    if (listed->move.host[0]) {
        memcpy(host, listed->move.host, sizeof host);
        log_info(lobby_log(lobby),
                 "room %s moved to %s with %" PRIu32 " players, in a pause of %" PRIu64 " ms",
                 listed->job.identity.name, host, listed->players + listed->spectators,
                 (uint64_t)((lobby->time.now_ns - listed->move.parked_ns) / MS_NS));
    } else {
        address_format(mark.to.ipv4.family ? &mark.to.ipv4 : &mark.to.ipv6, host);
        log_info(lobby_log(lobby), "room %s had moved to %s", listed->job.identity.name, host);
    }
    lobby->stats.moved_out++;
    moves_end(lobby, listed, MOVE_DONE, host);
    redirects_start(lobby, listed);
}

/* ---- Calls that have finished -------------------------------------------------------------- */

static void take_answer(lobby *lobby, listed_room *listed, const move_answer *answer) {
    bool parked = listed->move.step == STEP_SENDING_TAIL;
    if (answer->kind == ANSWER_DECLINED || answer->kind == ANSWER_LATER) {
        if (answer->kind == ANSWER_LATER) {
            memcpy(listed->retry_host, listed->move.host, sizeof listed->retry_host);
        }
        fail_at_host(lobby, listed, "declines it", answer->why);
    } else if (parked && answer->kind == ANSWER_TAKEN) {
        outgoing_taken(lobby, listed);
    } else if (parked) {
        fleet_decide(lobby, listed, false);
    } else if (answer->kind == ANSWER_READY && answer->move && destination_offers(&answer->to)) {
        take_ready(lobby, listed, answer);
    } else {
        fail_at_host(lobby, listed, "did not answer", answer->why);
    }
}

void outgoing_called(lobby *lobby, listed_room *listed, const fleet_call *call) {
    if (call->kind == CALL_FIND && call->result == CALL_DONE) {
        memcpy(listed->move.host, call->host, sizeof call->host);
        if (may_go_on(lobby, listed)) {
            ask_for_checkpoint(lobby, listed);
        }
    } else if (call->kind == CALL_FIND || call->result == CALL_UNSENT) {
        outgoing_fail(lobby, listed, call->error);
    } else {
        move_answer answer = {.kind = ANSWER_UNSURE};
        fail(answer.why, "%s", call->error);
        if (call->result == CALL_DONE) {
            answer = move_answer_read((bytes){call->answer, call->answer_size});
        }
        take_answer(lobby, listed, &answer);
    }
}
