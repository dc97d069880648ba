/* A match runs on one host at a time: the one that the database last gave it to. Other hosts may
 * have copies meanwhile, so it counts as running only once a copy is unmarked or is given to a
 * shard, and until it has been parked. */
#include "simulator.h"

#include "lobby/state.h"
#include "room/state.h"
#include "shard/state.h"

static bool is_undecided(const void *memory) {
    uint8_t role = ((const room_policy *)image_policy((void *)memory))->mark.role;
    return role == ROLE_SENDER || role == ROLE_RECEIVER;
}

bool ownership_is_unsure(const host *h, const truth *of) {
    return of->memory[h->index] && is_undecided(of->memory[h->index]);
}

static void check_arrivals(sim *s, const truth *of) {
    for (tr_player player = 0; player < (tr_player)s->schema->members; player++) {
        const tr_player_info *info = room_member(of->live, player);
        if (!info || info->bot || !seat_connected(of->live, player)) {
            continue;
        }
        actor *p = &s->actors[info->id - FIRST_PLAYER_ID];
        const connection_record *record = room_connection(of->live, player);
        excuses_arrived(p, of->owner, record->link.path.peer.port);
        if (!actor_is_playing(p) || truth_of_actor(p) != of) {
            continue; /* the seat is of an earlier session */
        }
        if (!p->session.follows) {
            sim_fail(s, "room %s has moved, and actor %u cannot follow it", of->name, p->index);
        }
        ++*(p->browser ? &s->counts->streams_moved : &s->counts->links_moved);
        s->counts->backlogs_moved += backlog_size(of->live, seat_of(of->live, player)) > 0;
    }
}

static void start_running(host *h, truth *of, room *copy) {
    sim *s = h->sim;
    if (of->live || of->closed || of->owner != h) {
        sim_fail(s, "room %s is run by %s, though it %s %s", of->name, h->name,
                 of->live     ? "is running on"
                 : of->closed ? "has closed on"
                              : "belongs to",
                 of->owner->name);
        host_die(h);
        return;
    }
    truth_opened(s, of, copy);
    if (of->arriving) {
        of->arriving = false;
        check_arrivals(s, of);
    }
}

void ownership_attached(host *h, const room_block *block, room *attached) {
    truth *of = truth_for(h, attached);
    of->memory[h->index] = block->memory;
    if (!is_undecided(block->memory)) {
        start_running(h, of, attached);
    }
}

static void note_request(host *h, const shard_request *request) {
    sim *s = h->sim;
    if (request->kind == REQUEST_CHECKPOINT) {
        mishap_at(s, AT_checkpoint, truth_of_match(s, request->room));
    } else if (request->kind == REQUEST_ATTACH) {
        room *copy = request->hosted->room;
        truth *of = truth_for(h, copy);
        if (of->live != copy) {
            start_running(h, of, copy);
        }
    }
}

static void note_parked(host *h, truth *of) {
    sim *s = h->sim;
    const listed_room *listed = table_get(&h->lobby->rooms_by_id, of->id);
    for (actor *p = s->actors; p < s->actors + s->actor_count; p++) {
        p->session.moved |= p->session.client && truth_of_actor(p) == of;
    }
    truth_stopped(s, of);
    mishap_at(s, listed->move.step == STEP_CHANGING_SHARD ? AT_new_worker : AT_park, of);
}

void ownership_note(sim_node *to, bytes message) {
    const shard_report *report = (const shard_report *)message.data;
    if (to->host->dead) {
        return;
    }
    if (to->shard) {
        note_request(to->host, (const shard_request *)message.data);
    } else if (report->kind == REPORT_PARKED) {
        note_parked(to->host, truth_of_match(to->sim, report->room));
    } else if (report->kind == REPORT_CHECKPOINTED && report->needs & REACH_NEVER) {
        to->sim->counts->rooms_pinned++;
    }
}

void ownership_pass(sim *s, truth *of, host *to) {
    if (of->live || of->closed) {
        sim_fail(s, "%s took room %s, which %s had carried on with", to->name, of->name,
                 of->owner->name);
        return;
    }
    s->counts->host_moves++;
    s->counts->other_rules += to->config.rules != of->owner->config.rules;
    of->left = of->owner;
    of->left_ns = s->now_ns;
    of->owner = to;
    of->arriving = of->taken_by[to->index] = true;
}

const truth *ownership_paused(const sim *s) {
    const truth *each = s->truths;
    while (each && (each->live || each->closed)) {
        each = each->next;
    }
    return each;
}
