/* What every move has in common: the room is parked, and then runs on a shard of this host or on
 * another host. A parked room keeps its seated admissions. Whatever would be asked of its shard is
 * only noted, in those and in the listing, and is asked once it runs again. */
#include "lobby/moves.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "base/text.h"

enum { FIRST_KEEP_ALIVE_MS = 200 };

const char *moves_obstacle(const lobby *lobby, const listed_room *listed) {
    if (lobby->moves_stopped || lobby_is_paused(lobby) || lobby->stats.mode == LOBBY_STOPPING) {
        return "the server is restarting or stopping";
    }
    if (listed->state >= LISTED_CLOSING || listed->cancelled.reason) {
        return "it is closing";
    }
    if (listed->state != LISTED_OPEN || listed->previous || listed->next) {
        return "its match is just starting or ending";
    }
    return NULL;
}

static void count_as_moving(lobby *lobby, room_move *move, bool counted) {
    if (counted != move->counted) {
        lobby->stats.moving += counted ? 1 : -1;
        move->counted = counted;
    }
}

void moves_set_step(lobby *lobby, listed_room *listed, move_step step) {
    listed->move.step = step;
    count_as_moving(lobby, &listed->move, step != STEP_NONE);
}

void moves_tell(lobby *lobby, listed_room *listed, move_result result, const char *text) {
    room_move *move = &listed->move;
    count_as_moving(lobby, move, false);
    if (move->done) {
        move->done(move->context, result, text);
        move->done = NULL;
    }
}

void moves_end(lobby *lobby, listed_room *listed, move_result result, const char *text) {
    moves_tell(lobby, listed, result, text);
    listed->move = (room_move){0};
    lobby_proceed_in(lobby, 0);
}

void moves_mark(listed_room *listed, const move_mark *mark) {
    move_mark *stored = &((room_policy *)image_policy(listed->job.block.memory))->mark;
    if (mark->role != ROLE_NONE) {
        stored->id = mark->id;
        stored->unix_ms = mark->unix_ms;
        stored->to = mark->to;
    }
    atomic_signal_fence(memory_order_seq_cst); /* a crash must find a role with its move */
    stored->role = mark->role;
    atomic_signal_fence(memory_order_seq_cst);
    listed->policy.mark = *mark;
}

/* ---- Parking ------------------------------------------------------------------------------- */

void moves_park(lobby *lobby, listed_room *listed) {
    lobby_request(lobby, listed,
                  &(shard_request){.kind = REQUEST_PARK, .room = listed->job.identity.id});
    listed->parking = PARKING;
    rooms_recount(lobby, listed);
}

void moves_unpark(lobby *lobby, listed_room *listed, uint32_t shard) {
    assert(listed->parking == PARKED && !listed->policy.mark.role);
    listed->parking = UNPARKED;
    rooms_reassign(lobby, listed, shard);
    ((room_policy *)image_policy(listed->job.block.memory))->shard = shard;
    lobby_request(lobby, listed,
                  &(shard_request){.kind = REQUEST_ATTACH, .hosted = listed->hosted});
    admission *one;
    TAILQ_FOREACH(one, &listed->admissions, in_list) {
        admission_resume(lobby, one);
        if (one->state == ADMISSION_EVICTING) {
            admission_ask_to_evict(lobby, one);
        }
    }
    if (listed->cancelled.reason) {
        rooms_close(lobby, listed, listed->cancelled);
    } else if (lobby->stats.mode == LOBBY_DETACHING) {
        rooms_detach(lobby, listed);
    }
    rooms_tell_of_drain(lobby, listed);
    series_advance(lobby, listed);
    rooms_review(lobby, listed);
    lobby_proceed_in(lobby, 0);
}

/* The next match may have been placed on the old shard meanwhile. */
static void finish_changing_shard(lobby *lobby, listed_room *listed) {
    uint32_t from = listed->policy.shard, to = series_shard(listed, listed->move.shard);
    if (to == from) {
        lobby->stats.moves_failed++;
        moves_end(lobby, listed, MOVE_STAYED, "its match is just ending");
    } else {
        lobby->stats.moved_between_shards++;
        log_info(lobby_log(lobby), "room %s moved from worker %" PRIu32 " to worker %" PRIu32,
                 listed->job.identity.name, from, to);
        moves_end(lobby, listed, MOVE_DONE, "");
    }
    moves_unpark(lobby, listed, to);
}

void moves_parked(lobby *lobby, listed_room *listed) {
    assert(listed->parking == PARKING);
    listed->parking = PARKED;
    listed->move.parked_ns = lobby->time.now_ns;
    admission *one;
    TAILQ_FOREACH(one, &listed->admissions, in_list) {
        assert(admission_is_seated(one));
        one->keep_alives = 1;
        one->keep_alive_ns = lobby->time.now_ns + FIRST_KEEP_ALIVE_MS * MS_NS;
    }
    if (listed->move.step == STEP_CHANGING_SHARD) {
        finish_changing_shard(lobby, listed);
    } else {
        outgoing_parked(lobby, listed);
    }
}

void moves_change_shard(lobby *lobby, listed_room *listed, uint32_t shard) {
    assert(listed->move.step == STEP_NONE && shard < lobby->config.shards);
    listed->move.shard = shard;
    moves_set_step(lobby, listed, STEP_CHANGING_SHARD);
    moves_park(lobby, listed);
}

/* ---- Orders -------------------------------------------------------------------------------- */

void lobby_move_room(lobby *lobby, const move_order *order) {
    listed_room *listed = rooms_find(lobby, order->room);
    const char *obstacle = !listed             ? "there is no such room on this host"
                           : listed->move.step ? "it is moving already"
                                               : moves_obstacle(lobby, listed);
    if (obstacle) {
        if (order->done) {
            order->done(order->context, listed ? MOVE_STAYED : MOVE_NO_ROOM, obstacle);
        }
        return;
    }
    listed->move.done = order->done;
    listed->move.context = order->context;
    if (order->host) {
        outgoing_start(lobby, listed, order->host);
    } else if (order->shard == listed->policy.shard) {
        moves_end(lobby, listed, MOVE_DONE, "");
    } else {
        balance_leave_alone(lobby, listed);
        moves_change_shard(lobby, listed, order->shard);
    }
}

void lobby_stop_moves(lobby *lobby) {
    lobby->moves_stopped = true;
    listed_room *each;
    TAILQ_FOREACH(each, &lobby->rooms, in_lobby) {
        if (each->move.step && !each->parking) {
            outgoing_fail(lobby, each, moves_obstacle(lobby, each));
        }
    }
}
