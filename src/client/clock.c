#include "client/clock.h"

#define PERIOD_S 0.75
#define STALL_S 0.25       /* a silence, or a lasting delay, that is not jitter */
#define STALL_DELAY_S 0.04 /* beyond the jitter */
#define JITTER_MAX_S 0.2
#define JUMP_S 0.1 /* the clock jumps when it is further out than this */
#define FAST_SLEW 0.1
#define SLOW_SLEW 0.02

static double larger(double a, double b) {
    return a > b ? a : b;
}

static double clamp(double value, double limit) {
    return value > limit ? limit : value < -limit ? -limit : value;
}

static double hz(const tick_clock *clock) {
    return clock->schema->game.tick_hz;
}

static double local(const tick_clock *clock, uint64_t ns) {
    return (double)(int64_t)(ns - clock->epoch_ns) * hz(clock) * 1e-9;
}

static double peak_of(const peak *of) {
    return larger(of->current, of->previous);
}

static void peak_add(const tick_clock *clock, peak *to, double now, double sample) {
    if (now - to->since > PERIOD_S * hz(clock)) {
        *to = (peak){sample, to->current, now};
    }
    to->current = larger(to->current, sample);
}

/* How far the newest input's first tick should stay ahead of a snapshot's tick: one tick to
 * spare, allowing for the phases of an input at which snapshots look. */
static double margin(const schema *s) {
    uint32_t common = s->input_ticks;
    while (s->input_ticks % common || s->snapshot_ticks % common) {
        common--;
    }
    return 2.0 * common - s->input_ticks;
}

static void restart(tick_clock *clock, double now, double tick, float round_trip_ms) {
    double needed = tick - now + round_trip_ms * hz(clock) / 1000 + 0.5 +
                    (clock->schema->input_ticks - margin(clock->schema));
    double waited = now - tick + clock->schema->snapshot_ticks;
    /* A guess, so it lasts only until the next period. */
    clock->needed = (peak){needed, needed, now - PERIOD_S * hz(clock) / 2};
    clock->earliest = (peak){tick - now, tick - now, now};
    clock->waited = (peak){waited, waited, now};
    clock->late_since = now;
}

void clock_hear_snapshot(tick_clock *clock, uint64_t now_ns, uint64_t tick, uint64_t previous_tick,
                         bool complete, float round_trip_ms) {
    if (!clock->heard) {
        *clock = (tick_clock){clock->schema, now_ns, .heard = true, .trimmed_at = -1e9};
    }
    double now = local(clock, now_ns), second = hz(clock);
    clock->trimmed_at = complete ? clock->trimmed_at : now;
    if (now - clock->last_arrival > STALL_S * second) {
        /* Whatever was held up is about to arrive together. */
        clock->distrust_until = now + STALL_DELAY_S * second;
        clock->late_since = now;
    }
    clock->last_arrival = now;
    if (!clock->running) {
        restart(clock, now, (double)tick, round_trip_ms);
        clock->running = round_trip_ms > 0;
        clock->offset = peak_of(&clock->needed) + margin(clock->schema);
        clock->updated_ns = now_ns;
        return;
    }
    double delay = peak_of(&clock->earliest) - ((double)tick - now);
    if (delay < STALL_DELAY_S * second + clock->schema->snapshot_ticks) {
        clock->late_since = now;
    }
    /* An input clock behind the snapshots makes no inputs, and so would never hear of its error. */
    bool overtaken = (double)tick > now + peak_of(&clock->needed) + margin(clock->schema);
    if (now - clock->late_since > STALL_S * second || overtaken) {
        /* The server has lost time, as in a restart; or we have, in a suspend; or the route has
         * changed. */
        restart(clock, now, (double)tick, round_trip_ms);
        return;
    }
    peak_add(clock, &clock->earliest, now, (double)tick - now);
    if (now >= clock->distrust_until && delay < JITTER_MAX_S * second) {
        double gap = clamp((double)(tick - previous_tick), 3 * clock->schema->snapshot_ticks);
        peak_add(clock, &clock->waited, now, now - (double)tick + gap);
    }
}

void clock_hear_input(tick_clock *clock, uint64_t now_ns, uint64_t tick, uint64_t sent_ns) {
    peak_add(clock, &clock->needed, local(clock, now_ns), (double)tick - local(clock, sent_ns));
}

void clock_advance(tick_clock *clock, uint64_t now_ns) {
    double elapsed = larger(local(clock, now_ns) - local(clock, clock->updated_ns), 0);
    double error = peak_of(&clock->needed) + margin(clock->schema) - clock->offset;
    double size = __builtin_fabs(error);
    clock->updated_ns = now_ns;
    clock->offset += size > JUMP_S * hz(clock) + clock->schema->input_ticks
                         ? error
                         : clamp(error, elapsed * (size > 0.5 ? FAST_SLEW : SLOW_SLEW));
}

double clock_ticks(const tick_clock *clock, uint64_t now_ns) {
    return larger(local(clock, now_ns) + clock->offset, 0);
}

uint64_t clock_due_ns(const tick_clock *clock, uint64_t tick) {
    double error = peak_of(&clock->needed) + margin(clock->schema) - clock->offset;
    double slew = __builtin_fabs(error) > 0.5 ? FAST_SLEW : SLOW_SLEW;
    double left = clamp((double)tick - clock_ticks(clock, clock->updated_ns), hz(clock));
    left -= clamp(error, larger(left, 0) * slew / (error > 0 ? 1 + slew : 1 - slew));
    return clock->updated_ns + (uint64_t)(larger(left, 0) * 1e9 / hz(clock)) + 1000;
}

double clock_least_lag(const tick_clock *clock) {
    return peak_of(&clock->needed) + margin(clock->schema) - peak_of(&clock->earliest);
}

int32_t clock_wanted_lag(const tick_clock *clock, uint32_t rewind_ticks) {
    const schema *s = clock->schema;
    bool trimmed = clock->last_arrival - clock->trimmed_at < 2 * PERIOD_S * hz(clock);
    double lag = peak_of(&clock->needed) + margin(s) + peak_of(&clock->waited) +
                 s->snapshot_ticks * (trimmed ? 1.5 : 0.5);
    double least = clock_least_lag(clock) + s->snapshot_ticks;
    double limit = (double)rewind_ticks - s->input_ticks;
    lag = least <= limit && lag > limit ? limit : lag;
    return (int32_t)(larger(clamp(lag, 1e6), 0) * (1 << SUBTICK_BITS));
}
