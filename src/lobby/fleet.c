/* The lobby's calls to its fleet, and the one of them that decides a move. A room has at most one
 * call that counts, so the result of any earlier one is passed over. */
#include "lobby/moves.h"

#include <stdlib.h>

#include "base/text.h"

enum { ASK_AGAIN_MS = 200 };

fleet_call *fleet_call_create(call_kind kind, size_t size) {
    fleet_call *made = malloc(sizeof *made + size);
    if (made) {
        *made = (fleet_call){.kind = kind};
    }
    return made;
}

void fleet_start(lobby *lobby, listed_room *listed, fleet_call *call) {
    call->room = listed->job.identity.id;
    call->ticket = listed->move.ticket = ++lobby->last_ticket;
    memcpy(call->host, listed->move.host, sizeof call->host);
    lobby->config.fleet.start(lobby->config.fleet.context, call);
}

/* As the sender had them. */
static uint32_t list_claims(const listed_room *listed, moved_claim *claims) {
    uint32_t count = 0;
    const admission *one;
    TAILQ_FOREACH(one, &listed->admissions, in_list) {
        if (one->record.claimed) {
            claims[count++] = (moved_claim){one->player_id, one->record.epoch - 1};
        }
    }
    return count;
}

void fleet_decide(lobby *lobby, listed_room *listed, bool takes) {
    assert(listed->parking == PARKED && listed_is_undecided(listed));
    if (listed->move.step != STEP_DECIDING) {
        moves_set_step(lobby, listed, STEP_DECIDING);
    }
    listed->move.ask_again_ns = lobby->time.now_ns + ASK_AGAIN_MS * MS_NS;
    size_t size = lobby->config.schema->members * sizeof(moved_claim);
    fleet_call *call = lobby->config.fleet.start ? fleet_call_create(CALL_DECIDE, size) : NULL;
    if (!call) {
        return;
    }
    moved_claim *claims = (moved_claim *)call->data;
    call->move = (store_move){.id = listed->policy.mark.id,
                              .takes = takes,
                              .claims = claims,
                              .claim_count = takes ? list_claims(listed, claims) : 0,
                              .match = listed->job.identity.id};
    memcpy(call->move.room, listed->job.identity.name, sizeof call->move.room);
    fleet_start(lobby, listed, call);
}

void fleet_review(lobby *lobby, listed_room *listed) {
    if (listed->move.step == STEP_DECIDING && !listed->move.ticket &&
        lobby->time.now_ns >= listed->move.ask_again_ns) {
        fleet_decide(lobby, listed, false);
    }
}

static void note_undecided(lobby *lobby, listed_room *listed, const char *cause) {
    if (listed->move.counted) {
        fail(listed->stays, "it is paused until the database says which host has it: %s", cause);
        log_warning(lobby_log(lobby), "room %s: %s", listed->job.identity.name, listed->stays);
    }
    incoming_undecided(listed);
    moves_tell(lobby, listed, MOVE_UNDECIDED, listed->stays);
}

static void take_decision(lobby *lobby, listed_room *listed, const fleet_call *call) {
    if (call->result != CALL_DONE) {
        note_undecided(lobby, listed, call->error);
        return;
    }
    listed->stays[0] = 0;
    if (listed->policy.mark.role == ROLE_RECEIVER) {
        incoming_decided(lobby, listed, call->taken);
    } else if (call->taken) {
        outgoing_taken(lobby, listed);
    } else {
        outgoing_fail(lobby, listed, "the other host did not take it in time");
    }
}

void fleet_update(lobby *lobby) {
    const fleet_port *fleet = &lobby->config.fleet;
    for (fleet_call *call; fleet->finished && (call = fleet->finished(fleet->context));) {
        listed_room *listed = table_get(&lobby->rooms_by_id, call->room);
        if (listed && listed->move.ticket == call->ticket) {
            listed->move.ticket = 0;
            (call->kind == CALL_DECIDE ? take_decision : outgoing_called)(lobby, listed, call);
        }
        free(call);
    }
}
