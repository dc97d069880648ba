/* Sampling one input for each period of the input clock, and repeating those in flight. */
#include "client/state.h"
#include "sim/step.h"

/* After a stall, older ticks get no real input: they would reach the server too late. */
enum { CATCH_UP_MS = 70 };
/* How long play goes on without a snapshot. */
enum { OVERRUN_MS = 600 };
/* In subticks. A smaller change of the lag is not worth its bits. */
enum { LAG_STEP = 16 };

void tr_client_set_input(tr_client *c, const void *values) {
    const record *of = &c->schema->input;
    lanes_pack(of, values, c->wanted);
    for (uint32_t i = 0; i < of->lane_count; i++) {
        if (of->lanes[i].once && c->wanted[i]) {
            c->pressed[i] = c->wanted[i];
        }
    }
}

static input *stored(const tr_client *c, uint64_t number) {
    return input_at(c->schema, c->inputs, number);
}

static uint64_t newest_number(const tr_client *c) {
    return c->tick / c->schema->input_ticks;
}

static bool is_stored(const tr_client *c, uint64_t number) {
    uint64_t newest = newest_number(c);
    return c->tick && number >= c->first_input && number <= newest &&
           newest - number < INPUT_BUFFER;
}

const input *input_for(const tr_client *c, uint64_t tick, uint32_t *lanes) {
    const schema *s = c->schema;
    uint64_t number = tick / s->input_ticks;
    if (!is_stored(c, number)) {
        memset(lanes, 0, s->input.lane_count * sizeof *lanes);
        return NULL;
    }
    memcpy(lanes, stored(c, number)->lanes, s->input.lane_count * sizeof *lanes);
    if (tick != number * s->input_ticks) {
        lanes_fade(&s->input, lanes, false);
    }
    return stored(c, number);
}

static const tr_world *bot_world(void *context) {
    tr_client *c = context;
    if (c->rollback) {
        return rollback_present(c);
    }
    if (!c->bot_has_looked) {
        c->bot_has_looked = true;
        scene_fill(c, view_time(c->tick + 1, c->lag), true);
        prediction_draw(c, 1, false);
    }
    return c->scene;
}

static void bot_send(void *context, uint32_t message, const void *data) {
    tr_client_send(context, message, data);
}

static void ask_bot(tr_client *c, uint32_t *lanes) {
    tr_step step = {
        .tick = c->tick + 1,
        .dt = c->schema->dt,
        .self = c->status.controls,
        .player = c->status.player,
        .settings = c->welcome.settings,
        .level = (c->rollback ? rollback_present(c) : c->scene)->level,
    };
    c->bot_has_looked = false;
    const void *self = c->prediction ? prediction_self(c, &step.self) : NULL;
    if (!self && step.self) {
        self = tr_get(bot_world(c), step.self, tr_type_of(step.self));
    }
    tr_bot bot = {&step, self, c->bot_memory, &c->bot_rng, c->config.behaviour};
    bot_play(c->schema, &(bot_call){.bot = bot, .context = c, .world = bot_world, .send = bot_send},
             lanes);
}

static void sample(tr_client *c, uint64_t tick, bool in_time, uint64_t now_ns) {
    const schema *s = c->schema;
    uint64_t number = tick / s->input_ticks;
    assert(tick == c->tick + 1 && tick == number * s->input_ticks);
    input *made = stored(c, number);
    int32_t change = clock_wanted_lag(&c->clock, c->welcome.rewind_ticks) - c->lag;
    int32_t most = LAG_SLEW * (int32_t)s->input_ticks;
    c->lag += change > most ? most : change < -most ? -most : change / LAG_STEP * LAG_STEP;
    if (!in_time || c->status.player >= (tr_player)s->game.max_players) {
        memcpy(made->lanes, stored(c, number - 1)->lanes, s->input.lane_count * sizeof(uint32_t));
        lanes_fade(&s->input, made->lanes, tick - c->sampled_tick >= input_patience(s));
    } else if (c->config.bot) {
        ask_bot(c, made->lanes);
    } else {
        for (uint32_t i = 0; i < s->input.lane_count; i++) {
            made->lanes[i] = s->input.lanes[i].once ? c->pressed[i] : c->wanted[i];
            c->pressed[i] = 0;
        }
    }
    lanes_clamp(&s->input, made->lanes);
    made->lag = c->lag;
    made->missing = c->frames ? frames_missing(c->frames, view_time(tick, c->lag)) : 0;
    c->input_ns[number % INPUT_BUFFER] = now_ns;
    if (!c->sampled_tick) {
        c->inputs_counted = number;
    }
    if (in_time) {
        c->sampled_tick = tick;
        c->status.inputs_sent++;
    }
}

/* Ticks that the server has already run need no input. */
static void skip_to(tr_client *c, uint64_t tick) {
    if (c->tick == 0) {
        c->lag = clock_wanted_lag(&c->clock, c->welcome.rewind_ticks);
        c->status.state = TR_PLAYING;
    }
    c->tick = tick;
    c->first_input = c->inputs_counted = newest_number(c) + 1;
}

/* Inputs cannot be taken back, so those made while the server stands still delay all later ones. */
uint64_t input_limit(const tr_client *c) {
    double ahead = clock_least_lag(&c->clock) + OVERRUN_MS * c->schema->game.tick_hz / 1000.0;
    return snapshot_tick(c) + (ahead > 0 && ahead < AHEAD_MAX ? (uint64_t)ahead : AHEAD_MAX);
}

bool input_advance(tr_client *c, uint64_t now_ns) {
    const schema *s = c->schema;
    if (!c->clock.running || (c->rollback && !rollback_present(c))) {
        return false;
    }
    clock_advance(&c->clock, now_ns);
    if (c->tick < snapshot_tick(c)) {
        skip_to(c, snapshot_tick(c));
    }
    uint64_t now = (uint64_t)clock_ticks(&c->clock, now_ns), limit = input_limit(c);
    uint64_t grace = c->sampled_tick ? CATCH_UP_MS * s->game.tick_hz / 1000 : 0;
    bool sampled = false;
    while (c->tick < now && c->tick < limit) {
        uint64_t tick = c->tick + 1;
        if (tick % s->input_ticks == 0) {
            sample(c, tick, now - tick < grace + s->input_ticks, now_ns);
            sampled = true;
        }
        c->tick = tick;
        if (c->prediction) {
            prediction_step(c, tick);
        }
    }
    if (c->rollback) {
        rollback_predict(c);
    }
    return sampled;
}

void input_send(tr_client *c, bit_writer *out) {
    uint64_t newest = newest_number(c), spent = snapshot_tick(c) / c->schema->input_ticks;
    uint64_t oldest = max_u64(max_u64(c->server_has, spent + 1), c->first_input);
    uint64_t count = c->tick && newest >= oldest ? newest - oldest + 1 : 0;
    const bit_writer start = *out;
    for (count = min_u64(count, INPUTS_REPEATED_MAX);; count /= 2) {
        *out = start;
        put_code(out, (uint32_t)count, INPUT_COUNT_ORDER);
        if (count > 0) {
            put_bits(out, low_bits(newest, TICK_BITS), TICK_BITS);
        }
        for (uint64_t i = 0; i < count; i++) {
            input_write(out, c->schema, stored(c, newest - i),
                        i ? stored(c, newest - i + 1) : NULL);
        }
        if (!out->failed || count == 0) {
            return;
        }
    }
}

void input_hear(tr_client *c, const packet_header *header, uint64_t now_ns) {
    const schema *s = c->schema;
    uint64_t tick = snapshot_tick(c);
    uint64_t number = (tick + (uint64_t)(int64_t)header->input_lead) / s->input_ticks;
    if (!header->has_input || !is_stored(c, number)) {
        return;
    }
    /* A long wait for the next input says that the link stalled, not how slow it is. */
    bool advanced = number + 1 != c->server_has;
    if (advanced ? header->input_lead > -AHEAD_MAX
                 : header->input_lead >= -(int32_t)s->input_ticks) {
        /* If we sent the next input late, its absence says nothing about the link. */
        uint64_t sent = c->input_ns[number % INPUT_BUFFER], period = input_period_ns(c);
        uint64_t next =
            is_stored(c, number + 1) ? c->input_ns[(number + 1) % INPUT_BUFFER] : now_ns;
        clock_hear_input(&c->clock, now_ns, tick, next > sent + period ? next - period : sent);
    }
    c->server_has = number + 1;
    c->status.buffer_depth = header->input_lead + (int32_t)s->input_ticks - 1;
    c->status.interpolation_ms =
        (float)((double)c->lag / (1 << SUBTICK_BITS) - clock_least_lag(&c->clock)) * s->dt * 1000;
    for (; c->inputs_counted <= number && c->inputs_counted * s->input_ticks <= tick;
         c->inputs_counted++) {
        if (is_stored(c, c->inputs_counted)) {
            c->status.input_delay_ns += now_ns - c->input_ns[c->inputs_counted % INPUT_BUFFER];
            c->status.inputs_applied++;
        }
    }
}
