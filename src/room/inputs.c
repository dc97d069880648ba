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

/* What a shooter had. In `had` and the masks below, bit n is frame `last - n`, so the view falls in
 * that of bit VIEW_AHEAD. */
typedef struct shooter {
    const room *room;
    seat *seat;
    uint64_t last;
    uint32_t had;
} shooter;

/* The frames that told the shooter of a track. `present` gets those that had an entity in it. */
static uint64_t frames_told(const shooter *of, const track *t, uint64_t *present) {
    int32_t age = (int32_t)((uint32_t)of->last - t->frame);
    bool used = t->slot && age > -HISTORY_FRAMES;
    *present = used ? mask_shifted(t->present, age) : 0;
    return used ? mask_shifted(t->sent, age) & of->had : 0;
}

/* A client predicts the shared entities of its newest snapshot. There are SHARED_MAX at most. */
static bool predicts(const shooter *of, tr_entity shared) {
    uint32_t type = entity_type_index(shared);
    const track *tracks = seat_tracks(of->seat) + of->room->schema->types[type].first_track;
    for (const track *t = tracks; t < tracks + of->seat->tracks_used[type]; t++) {
        if (t->slot != entity_index(shared) + 1) {
            continue;
        }
        uint64_t present, sent = frames_told(of, t, &present);
        if (sent && present >> __builtin_ctzll(sent) & 1) {
            return true;
        }
    }
    return false;
}

/* Whether an entity rode a shared one in that frame, which the shooter lacks. */
static bool is_loose(const shooter *of, uint32_t type, uint32_t index, uint64_t frame) {
    const entity_type *rider = &of->room->schema->types[type];
    const history *past = of->room->match->history;
    if (!rider->parent || !of->room->schema->shared_tracks ||
        past->newest - frame >= HISTORY_FRAMES) {
        return false;
    }
    _Alignas(8) uint8_t state[RECORD_SIZE_MAX];
    lanes_unpack(&rider->record, history_sample(past, frame, type, index) + SAMPLE_LANES,
                 rider->record.lanes_seen[SIGHT_ALL], state);
    tr_entity top = attachment_shared_top(of->room->world, rider, state);
    return top && !predicts(of, top);
}

/* Logs the two frames between which the client drew this track's entity, if it drew it. */
static void write_sighting(writer *body, const shooter *of, uint32_t type, const track *t) {
    uint64_t present, sent = frames_told(of, t, &present);
    uint64_t before = sent >> VIEW_AHEAD, after = low_bits(sent, VIEW_AHEAD);
    if (!before) {
        return;
    }
    uint32_t behind = (uint32_t)__builtin_ctzll(before), ahead = 0;
    if (!(present >> (VIEW_AHEAD + behind) & 1)) {
        return;
    }
    if (after) {
        uint32_t next = 63 - (uint32_t)__builtin_clzll(after);
        ahead = present >> next & 1 ? VIEW_AHEAD - next : 0;
    }
    bool loose = is_loose(of, type, t->slot - 1u, of->last - VIEW_AHEAD - behind);
    entry_write_sighting(body, type, t->slot - 1u, behind, ahead, loose);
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
        const track *tracks = seat_tracks(s) + sc->types[type].first_track;
        for (uint32_t i = 0; sc->types[type].def.hitbox_count && i < s->tracks_used[type]; i++) {
            write_sighting(&body, &(shooter){r, s, last, had}, type, &tracks[i]);
        }
    }
    return journal_publish(r->journal, ENTRY_VIEW, &body).body;
}
