/* What a room tells a game's author: the mistakes in the rules, and what `start` logged. Both wait
 * for a tick, since a room has no hooks while it is being made. */
#include "room/state.h"

static void tell_start_log(room *r) {
    char *line = r->match->start_log;
    for (char *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        r->hooks.log(r->hooks.context, line);
    }
    r->match->start_log[0] = '\0';
}

/* Whether a client that is acknowledging has more to come than its channel holds. What is in that
 * tells nothing: it may be lists, which fill only half, or be on its way again after a loss. */
static bool is_owed_events(room *r, tr_player player) {
    seat *s = seat_connected(r, player);
    return s && s->state == SEAT_GREETED && backlog_size(r, s) > 0 &&
           seat_channel(r, s)->waited < r->schema->game.snapshot_hz;
}

static void check_closing(room *r) {
    for (tr_player player = 0; player < (tr_player)r->schema->members; player++) {
        if (is_owed_events(r, player)) {
            world_mistake(r->world, MISTAKE_EVENTS_CUT_OFF, "tr_end_match");
        }
    }
}

void diagnostics_tell(room *r) {
    if (room_tick(r) + 1 == r->world->header->closes_at) {
        check_closing(r);
    }
    if (r->match->start_log[0] && r->hooks.log) {
        tell_start_log(r);
    }
    mistakes *made = &r->world->mistakes;
    if (made->count == 0) {
        return;
    }
    r->counters->mistakes += made->count;
    made->count = 0;
    char line[TR_ERROR_SIZE];
    for (const mistake *next; r->hooks.mistake && (next = mistakes_next(made, line));) {
        r->hooks.mistake(r->hooks.context, next, line);
    }
}
