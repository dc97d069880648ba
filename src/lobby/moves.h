/* The part of a lobby that moves rooms, to another shard or another host, file by file. */
#pragma once

#include "lobby/state.h"

/* ---- moves.c: parking, and what every move has in common ----------------------------------- */

/* NULL, or why it cannot move just now. */
const char *moves_obstacle(const lobby *lobby, const listed_room *listed);
void moves_set_step(lobby *lobby, listed_room *listed, move_step step);
/* It has no obstacle. */
void moves_change_shard(lobby *lobby, listed_room *listed, uint32_t shard);
void moves_park(lobby *lobby, listed_room *listed);
void moves_parked(lobby *lobby, listed_room *listed);
/* Runs it again, and sends its shard what could not be sent meanwhile. */
void moves_unpark(lobby *lobby, listed_room *listed, uint32_t shard);
/* Tells whoever ordered it, unless they have been told. It no longer counts as `moving`. */
void moves_tell(lobby *lobby, listed_room *listed, move_result result, const char *text);
/* The same, and the room has no move any more. */
void moves_end(lobby *lobby, listed_room *listed, move_result result, const char *text);
/* In the listing and in the block. */
void moves_mark(listed_room *listed, const move_mark *mark);

/* ---- balance.c: evening out the shards' loads ---------------------------------------------- */

void balance_review(lobby *lobby);
/* For a while, since it has just been moved. */
void balance_leave_alone(const lobby *lobby, listed_room *listed);

/* ---- fleet.c: calls, and deciding a move --------------------------------------------------- */

/* With that much `data`. NULL if there is no memory. */
fleet_call *fleet_call_create(call_kind kind, size_t size);
void fleet_start(lobby *lobby, listed_room *listed, fleet_call *call);
/* Asks the database whether an undecided room has moved, until it says. */
void fleet_decide(lobby *lobby, listed_room *listed, bool takes);
/* Takes the calls that have finished. */
void fleet_update(lobby *lobby);
/* Asks again, if that is due. */
void fleet_review(lobby *lobby, listed_room *listed);

/* ---- outgoing.c: sending a room to another host -------------------------------------------- */

/* It has no obstacle. `host` may be "". */
void outgoing_start(lobby *lobby, listed_room *listed, const char *host);
void outgoing_called(lobby *lobby, listed_room *listed, const fleet_call *call);
void outgoing_checkpointed(lobby *lobby, listed_room *listed, uint32_t needs);
void outgoing_parked(lobby *lobby, listed_room *listed);
void outgoing_taken(lobby *lobby, listed_room *listed);
/* No other host has it, or ever will by this move. */
void outgoing_fail(lobby *lobby, listed_room *listed, const char *why);

/* ---- drain.c: a drain that moves rooms ----------------------------------------------------- */

/* Starts the moves that are due. */
void drain_advance(lobby *lobby);
void drain_note_failure(lobby *lobby, listed_room *listed, const char *why);
/* Whether it has failed for so long that the room is drained in the usual way as well. */
bool drain_is_stuck(const lobby *lobby, const listed_room *listed);

/* ---- incoming.c: receiving one ------------------------------------------------------------- */

void incoming_build(const lobby *lobby, room_job *job);
void incoming_built(lobby *lobby, room_job *job);
void incoming_decided(lobby *lobby, listed_room *listed, bool taken);
/* Tells the sender to ask the database, unless it has been answered. */
void incoming_undecided(listed_room *listed);
/* Forgets those whose tails have not come; or with `all`, every one, as the lobby is destroyed. */
void incoming_forget(lobby *lobby, bool all);

/* ---- redirects.c: the clients and tokens of a room that has gone ---------------------------- */

/* Tells the clients of a parked room where it may be going. */
void redirects_warn(lobby *lobby, listed_room *listed);
void redirects_warn_one(lobby *lobby, admission *seated);
/* Its block is marked as gone. Its admissions are seated, or RETURNING. */
void redirects_start(lobby *lobby, listed_room *listed);
/* A datagram for an admission that has a signal. False if it is to be told goodbye instead. */
bool redirects_answer(lobby *lobby, admission *one, const datagram *received);
void redirects_resume(lobby *lobby, admission *one, uint64_t stream);
/* Whether its token is for a room that has gone. If so it is to be refused, and it has been given
 * a signal if that is possible. */
bool redirects_take_token(lobby *lobby, admission *waiting, goodbye *why);
/* Releases a room that has GONE, once nobody is waited for. It may free it. */
void redirects_review(lobby *lobby, listed_room *listed);
/* These forget where rooms went: long ago, and by name. */
void redirects_expire(lobby *lobby);
void redirects_forget(lobby *lobby, const char *name);
