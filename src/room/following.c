/* How a client follows its match into the next, which is another room. As the ended match lets its
 * members go, each connected seat becomes SEAT_FOLLOWING and keeps the join that the next room will
 * need, as a loading seat does. The client then takes a loading seat there, and is told to start
 * over; its next hello brings it into that world.
 *
 * The new seat is taken before the old one is freed. If a crash leaves both, the new one counts. */
#include "base/text.h"
#include "room/state.h"
#include "sim/field.h"
#include "sim/finite.h"

room_progress room_get_progress(const room *r) {
    const world_header *header = r->world->header;
    return (room_progress){
        .closed = (header->flags & WORLD_CLOSED) != 0,
        .ended = header->closes_at && !r->abandoned,
        .finished = header->closes_at && header->tick >= header->closes_at && !r->abandoned,
    };
}

void room_drain(room *r) {
    if (r->schema->game.drain && !r->abandoned && !(r->world->header->flags & WORLD_DRAINING)) {
        writer body = command_begin(r);
        command_apply(r, ENTRY_DRAIN, &body);
    }
}

static void keep_within_limits(const record *of, void *settings) {
    state_repair(of, settings);
    for (const tr_field *field = of->fields; field < of->fields + of->field_count; field++) {
        for (uint32_t i = 0; field->min < field->max && i < field_scalars(field); i++) {
            double value = field_get(field, settings, i);
            if (value < field->min || value > field->max) {
                field_set(field, settings, i, value < field->min ? field->min : field->max);
            }
        }
    }
}

bool room_choose_next(room *r, void *settings) {
    const schema *s = r->schema;
    assert(s->game.next_match && room_get_progress(r).ended);
    memcpy(settings, r->match->identity.settings, s->settings.size);
    if (!s->game.next_match(r->world, settings)) {
        return false;
    }
    keep_within_limits(&s->settings, settings);
    state_undo_non_finite(&s->settings, settings, r->match->identity.settings, &r->world->mistakes,
                          room_tick(r));
    return true;
}

bool following_begin(room *r, tr_player player, tr_reason reason) {
    seat *s = seat_connected(r, player);
    if (!r->schema->game.next_match || reason != TR_MATCH_OVER || !s || r->abandoned) {
        return false;
    }
    loading_note_member(r, player);
    if (s->state == SEAT_GREETED && s->match_number == 0) { /* by an earlier build */
        s->match_number = MATCH_NUMBER_NONE;
    }
    __atomic_signal_fence(__ATOMIC_RELEASE);
    s->state = SEAT_FOLLOWING;
    r->any_loading = true;
    return true;
}

bool room_is_following(const room *r, tr_player player) {
    return r->opened[player] && seat_checked(r, player)->state == SEAT_FOLLOWING;
}

tr_player room_follow(room *from, tr_player player, room *next, goodbye *why) {
    assert(room_is_following(from, player));
    seat *s = seat_of(from, player);
    if (s->match_number == MATCH_NUMBER_NONE) {
        *why = (goodbye){TR_MATCH_OVER, "The next match is starting. Join again to play in it."};
        return TR_NOBODY;
    }
    const tr_player_info *info = room_member(from, player);
    room_joiner joiner = {
        .id = info->id,
        .name = info->name,
        .team = info->team,
        .spectator = info->spectator,
        .data = loading_data(from, player),
        .profile = room_profile(from, player),
        .connection = s->connection,
        .follows = true,
        /* A client that has yet to say hello has nothing to forget. */
        .match_number = s->match_number ? match_number_after(s->match_number) : 0,
    };
    char text[TR_ERROR_SIZE] = "";
    tr_player seated = room_join(next, &joiner, &why->reason, text);
    if (seated == TR_NOBODY) {
        text_copy(why->text, sizeof why->text, text_bytes(text));
        return TR_NOBODY;
    }
    if (from->hooks.crash_point) {
        from->hooks.crash_point(from->hooks.context);
    }
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    s->state = SEAT_DISCONNECTED;
    if (backlog_size(from, s) > 0) {
        backlog_discard(from, player);
    }
    return seated;
}
