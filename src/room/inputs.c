/* A player's input buffer, and the view that their shots are judged in. Clients label each input
 * with the tick that it is for, so the buffer is a ring by tick: order, duplicates, stale inputs
 * and a client that sends too many all come out right by construction. */
#include "base/minmax.h"
#include "room/state.h"
#include "sim/attachment.h"

/* Inputs further ahead are ignored, so that the ring never overwrites one that is waiting. */
enum { INPUTS_AHEAD_MAX = INPUT_BUFFER - 2 };
enum { LOSS_ALLOWED = 3 /* snapshots in a row, before they count towards the rewind limit */ };

/* The frames around a view that the client had acknowledged before it sent this input. It cannot
 * disown those to freeze a target at a moment of its choosing. */
static uint32_t surely_had(const room *r, const seat *s, uint64_t tick, int32_t lag) {
    return (uint32_t)acks_from(&s->frames,
                               view_frame(r->schema, view_time(tick, lag)) + VIEW_AHEAD);
}

bool inputs_receive(room *r, seat *s, bit_reader *in) {
    const schema *sc = r->schema;
    uint32_t count = get_code(in, INPUT_COUNT_ORDER);
    if (count == 0 || count > INPUTS_REPEATED_MAX) {
        return count == 0 && !in->failed;
    }
    uint64_t spent = r->last_tick / sc->input_ticks;
    uint64_t newest = unwrap(get_bits(in, TICK_BITS), TICK_BITS, spent);
    if (newest > spent + INPUTS_AHEAD_MAX || newest < s->newest_input) {
        return !in->failed;
    }
    uint32_t scratch[2][sizeof(input) / sizeof(uint32_t) + INPUT_LANES_MAX];
    for (uint64_t i = 0; i < count && i <= newest && newest - i >= s->newest_input; i++) {
        uint64_t number = newest - i;
        input *got = (input *)scratch[i % 2], *kept = seat_input(r, s, number);
        input_read(in, sc, got, i ? (input *)scratch[(i + 1) % 2] : NULL);
        if (in->failed) {
            return false;
        }
        if (number <= spent) {
            r->counters->inputs_late++;
            continue;
        }
        kept->lag = got->lag;
        kept->missing = got->missing;
        if (got->missing) {
            kept->missing &= ~surely_had(r, s, number * sc->input_ticks, got->lag);
        }
        memcpy(kept->lanes, got->lanes, sc->input.lane_count * sizeof(uint32_t));
        __atomic_signal_fence(__ATOMIC_RELEASE); /* a crash must not leave half an input */
        kept->number = (uint32_t)number;
    }
    s->newest_input = newest + 1;
    return true;
}

/* A view's lag may change only slowly, which also keeps it from running backwards. */
static int32_t steady_lag(const seat *s, uint64_t tick, int32_t claimed) {
    int64_t lag = max_i32(claimed, 0);
    uint64_t ticks = tick - s->input_tick;
    if (s->input_tick == 0 || ticks > INT32_MAX) {
        return (int32_t)lag;
    }
    int64_t least = s->accepted_lag - (int64_t)ticks * LAG_SLEW;
    int64_t most = s->accepted_lag + (int64_t)ticks * LAG_SLEW;
    return (int32_t)min_i64(max_i64(lag, least), most);
}

void inputs_take(room *r, seat *s, uint32_t *lanes) {
    const schema *sc = r->schema;
    uint64_t tick = room_tick(r) + 1, number = tick / sc->input_ticks;
    const input *due = seat_input(r, s, number);
    bool starts = tick == number * sc->input_ticks, live = s->state == SEAT_GREETED;
    if (live && starts && due->number == (uint32_t)number && number < s->newest_input) {
        memcpy(lanes, due->lanes, sc->input.lane_count * sizeof *lanes);
        s->accepted_lag = steady_lag(s, tick, due->lag);
        s->claimed_lag = due->lag;
        s->missing = due->missing;
        s->input_tick = s->view_tick = tick;
        r->counters->inputs++;
        return;
    }
    if (starts) {
        s->view_tick = tick;
        s->missing = 0;
        if (live && s->newest_input) {
            r->counters->inputs_missed++;
        }
    }
    lanes_fade(&sc->input, lanes, !live || tick - s->input_tick >= input_patience(sc));
}

/* One of a track's masks, counted back from a frame `age` later than the track's own. */
static uint64_t mask_shifted(uint64_t mask, int32_t age) {
    return age >= 0 ? mask_aged(mask, (uint64_t)age) : mask >> -age;
}

/* The frames that a seat had for a view. In `had` and the masks below, bit n is frame `last - n`,
 * so the view falls in that of bit VIEW_AHEAD. */
typedef struct view_frames {
    uint64_t last;
    uint32_t had;
} view_frames;

/* The two frames between which the client drew this track's entity. False if it did not draw it. */
static bool find_drawn(const track *t, view_frames view, uint32_t *behind, uint32_t *ahead) {
    int32_t age = (int32_t)((uint32_t)view.last - t->frame);
    if (!t->slot || age <= -HISTORY_FRAMES) {
        return false;
    }
    uint64_t sent = mask_shifted(t->sent, age) & view.had, present = mask_shifted(t->present, age);
    uint64_t before = sent >> VIEW_AHEAD, after = low_bits(sent, VIEW_AHEAD);
    if (!before) {
        return false;
    }
    *behind = (uint32_t)__builtin_ctzll(before);
    *ahead = 0;
    if (after) {
        uint32_t next = 63 - (uint32_t)__builtin_clzll(after);
        *ahead = present >> next & 1 ? VIEW_AHEAD - next : 0;
    }
    return present >> (VIEW_AHEAD + *behind) & 1;
}

static bool was_drawn(const room *r, seat *s, tr_entity entity, view_frames view) {
    uint32_t type = entity_type_index(entity), behind, ahead;
    const track *tracks = seat_tracks(s) + r->schema->types[type].first_track;
    for (const track *t = tracks; t < tracks + s->tracks_used[type]; t++) {
        if (t->slot == entity_index(entity) + 1 && find_drawn(t, view, &behind, &ahead)) {
            return true;
        }
    }
    return false;
}

static bool lacked_a_parent(const room *r, seat *s, tr_entity child, view_frames view) {
    for (int depth = 0; depth < ATTACHMENT_DEPTH_MAX; depth++) {
        child = attachment_parent(r->world, child);
        if (!child || !was_drawn(r, s, child, view)) {
            return child != 0;
        }
    }
    return false;
}

static void write_sightings(writer *body, const room *r, seat *s, uint32_t type, view_frames view) {
    const entity_type *of = &r->schema->types[type];
    const track *tracks = seat_tracks(s) + of->first_track;
    for (const track *t = tracks; t < tracks + s->tracks_used[type]; t++) {
        uint32_t index = t->slot - 1u, behind, ahead;
        if (find_drawn(t, view, &behind, &ahead)) {
            bool loose = of->parent &&
                         lacked_a_parent(r, s, r->world->tables[type].slots[index].handle, view);
            entry_write_sighting(body, type, index, behind, ahead, loose);
        }
    }
}

/* The earliest time, in subticks, that this seat's shot may be judged at. Snapshots that the client
 * says it lacked make its view older than its time, so they count against it. */
static uint64_t oldest_view(const room *r, const seat *s) {
    const schema *sc = r->schema;
    uint64_t oldest = view_time(room_tick(r), (int32_t)(sc->rewind_ticks << SUBTICK_BITS));
    uint64_t lacked = (uint64_t)__builtin_ctz(~(s->missing >> VIEW_AHEAD));
    if (oldest > 0 && lacked > LOSS_ALLOWED) {
        oldest += (lacked - LOSS_ALLOWED) * sc->snapshot_ticks << SUBTICK_BITS;
    }
    return oldest;
}

bytes inputs_view(void *context, tr_player player) {
    room *r = context;
    const schema *sc = r->schema;
    seat *s = seat_of(r, player);
    assert(r->ticking);
    shot_view view = {.kind = VIEW_PRESENT};
    if (!tr_player_get(r->world, player)->bot) {
        view.claimed = view_time(s->view_tick, s->claimed_lag);
        view.accepted = view_time(s->view_tick, s->accepted_lag);
        bool too_old = min_u64(view.claimed, view.accepted) < oldest_view(r, s);
        view.kind = too_old ? VIEW_TOO_OLD : VIEW_REWOUND;
    }
    writer body = journal_begin(r->journal);
    entry_write_view(&body, player, &view);
    uint64_t last = view_frame(sc, view.accepted) + VIEW_AHEAD;
    uint64_t unsent = last > s->last_frame_sent ? last - s->last_frame_sent : 0; /* see streak.h */
    uint32_t had = (uint32_t)(low_bits(~s->missing, VIEW_FRAMES) & mask_aged(UINT64_MAX, unsent));
    for (uint32_t type = 0; view.kind == VIEW_REWOUND && type < sc->room_type; type++) {
        if (sc->types[type].def.hitbox_count) {
            write_sightings(&body, r, s, type, (view_frames){last, had});
        }
    }
    return journal_publish(r->journal, ENTRY_VIEW, &body).body;
}
