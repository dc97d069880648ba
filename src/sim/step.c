#include "sim/step.h"

#include "sim/abi.h"
#include "sim/finite.h"
#include "sim/rounding.h"

#define SPEED_SLACK_M 0.05f

static const entity_type *moving_type(const mover *moving) {
    return &moving->schema->types[entity_type_index(moving->step.self)];
}

static void note_mistake(const mover *moving, mistake_kind kind, const char *subject) {
    mistakes_add(moving->mistakes, (mistake){kind, subject, .tick = moving->step.tick});
}

bool mover_refuses(const mover *moving, const char *call, bool finite) {
    if (finite || moving->lenient) {
        return false;
    }
    mistakes_add(moving->mistakes,
                 (mistake){MISTAKE_ARGUMENT_NOT_FINITE, moving_type(moving)->record.name, call,
                           moving->step.tick});
    return true;
}

const tr_world *tr_step_world(tr_step *step) {
    mover *moving = (mover *)step;
    return moving->ops->world(moving);
}

void tr_step_emit(tr_step *step, uint32_t event, const void *data) {
    mover *moving = (mover *)step;
    if (event < moving->schema->game.event_count) {
        moving->ops->emit(moving, event, data);
    } else {
        note_mistake(moving, MISTAKE_UNKNOWN_INDEX, "tr_step_emit");
    }
}

void *tr_step_spawn(tr_step *step, uint32_t type) {
    mover *moving = (mover *)step;
    if (type >= moving->schema->room_type) {
        note_mistake(moving, MISTAKE_UNKNOWN_INDEX, "tr_step_spawn");
        return NULL;
    }
    return moving->ops->spawn(moving, type);
}

void tr_step_despawn(tr_step *step) {
    ((mover *)step)->despawned = true;
}

void tr_step_push(tr_step *step, tr_vec3 displacement) {
    mover *moving = (mover *)step;
    tr_vec3 sum = tr_add(moving->pushed, displacement);
    if (!mover_refuses(moving, "tr_step_push", vec3_is_finite(sum))) {
        moving->pushed = sum;
    }
}

bool mover_may_shoot(mover *moving, shot_query *shot) {
    const entity_type *type = moving_type(moving);
    tr_player owner = moving->step.player;
    bool is_seen = (moving->driven || type->record.predicted) &&
                   (uint32_t)owner < moving->schema->game.max_players;
    shot->shooter = moving->step.self;
    shot->owner = owner;
    shot->indirect = !moving->driven || shot->kind == SHOT_SPLASH;
    shot->viewer = is_seen ? owner : TR_NOBODY;
    const shot_tally *tally = moving->ops->tally(moving, shot->viewer);
    if (!tally) {
        return false;
    }
    uint32_t left = (is_seen ? PLAYER_RESULTS_MAX : UNSEEN_RESULTS_MAX) - tally->results;
    if (left == 0) {
        note_mistake(moving, MISTAKE_SHOT_RESULTS, type->record.name);
    }
    shot->ordinal = tally->shots;
    shot->capacity = min_u32(shot->capacity, left);
    return left > 0;
}

void mover_shoot(mover *moving, shot_query *shot) {
    moving->ops->shoot(moving, shot);
    assert(shot->count > 0 && shot->count <= shot->capacity);
    shot_tally *tally = moving->ops->tally(moving, shot->viewer);
    tally->shots++;
    tally->results = (uint16_t)(tally->results + shot->count);
}

tr_hit tr_step_shoot(tr_step *step, const tr_ray *given, uint32_t weapon) {
    mover *moving = (mover *)step;
    tr_ray ray = abi_ray(given);
    bool finite =
        vec3_is_finite(ray.origin) && vec3_is_finite(ray.direction) && !__builtin_isnan(ray.range);
    if (mover_refuses(moving, "tr_step_shoot", finite)) {
        return (tr_hit){0};
    }
    if (!moving->driven || moving->shots == SHOTS_PER_TICK_MAX) {
        note_mistake(moving, moving->driven ? MISTAKE_SHOTS : MISTAKE_SHOT_UNCONTROLLED,
                     moving_type(moving)->record.name);
        return (tr_hit){.point = ray.origin};
    }
    moving->shots++;
    shot_result result;
    shot_query shot = shot_ray(step->level, &ray, &result);
    shot.weapon = weapon;
    if (!mover_may_shoot(moving, &shot)) {
        return (tr_hit){.point = ray.origin};
    }
    mover_shoot(moving, &shot);
    return result.hit;
}

bool speed_clamp(const entity_type *type, tr_vec3 from, tr_vec3 *to, float seconds) {
    float x = to->x - from.x, z = to->z - from.z, squared = x * x + z * z;
    if (!__builtin_isfinite(squared + to->y)) {
        *to = from;
        return true;
    }
    float allowed = type->def.max_speed * (seconds > 0 ? seconds : 0) + SPEED_SLACK_M;
    if (type->def.max_speed == 0 || squared <= allowed * allowed) {
        return false;
    }
    float share = allowed / tr_sqrt(squared);
    *to = tr_v3(from.x + x * share, to->y, from.z + z * share);
    return true;
}

/* A move that only tried a walk, and stayed where it was, was not carried. */
bool mover_clamp(const mover *moving, tr_vec3 from, tr_vec3 *to) {
    const entity_type *type = moving_type(moving);
    tr_vec3 uncarried = *to;
    if (moving->asker.has_started && speed_clamp(type, from, &uncarried, moving->step.dt)) {
        from = tr_add(from, moving->asker.displaced);
    }
    return speed_clamp(type, from, to, moving->step.dt);
}

static const tr_world *world_of_mover(void *moving) {
    return tr_step_world(moving);
}

static void move_among_solids(mover *moving, const entity_type *type, void *state,
                              const void *input) {
    moving->asker = (solid_asker){&moving->step, world_of_mover, moving, .is_move = true,
                                  .guess = moving->ops->guess};
    solid_asker *outer = solids_set_asker(moving->step.level, &moving->asker);
    type->def.move(&moving->step, state, input);
    solids_set_asker(moving->step.level, outer);
}

static void call_move(mover *moving, const entity_type *type, void *state, const void *input) {
    const record *of = &type->record;
    _Alignas(8) uint8_t before[RECORD_SIZE_MAX];
    memcpy(before, state, of->float_count ? of->size : 0);
    rounding_follow(moving->step.level, type, state);
    if (moving->schema->solid_entities) {
        move_among_solids(moving, type, state, input);
    } else {
        type->def.move(&moving->step, state, input);
    }
    rounding_follow(moving->step.level, NULL, NULL);
    if (!state_is_finite(of, state) && !moving->lenient) {
        state_undo_non_finite(of, state, before, moving->mistakes, moving->step.tick);
    }
}

bool mover_run(mover *moving, void *state, const void *input) {
    const entity_type *type = moving_type(moving);
    tr_vec3 nowhere = {0}, *position = type->position ? state_position(type, state) : &nowhere;
    tr_vec3 from = *position;
    moving->despawned = false;
    moving->shots = 0;
    moving->pushed = nowhere;
    call_move(moving, type, state, input);
    bool clamped = moving->asker.has_started ? mover_clamp(moving, from, position)
                                             : speed_clamp(type, from, position, moving->step.dt);
    tr_vec3 pushed = tr_add(*position, moving->pushed);
    if (!mover_refuses(moving, "tr_step_push", vec3_is_finite(pushed))) {
        *position = pushed;
    }
    /* What it carries must go as far as it will be seen to have gone. */
    if (type_carries(type)) {
        state_settle(&type->record, state);
    }
    return clamped;
}

const tr_world *tr_bot_world(tr_bot *bot) {
    bot_call *call = (bot_call *)bot;
    return call->world(call->context);
}

void tr_bot_send(tr_bot *bot, uint32_t message, const void *data) {
    bot_call *call = (bot_call *)bot;
    call->send(call->context, message, data);
}

void bot_play(const schema *schema, bot_call *call, uint32_t *lanes) {
    _Alignas(8) uint8_t input[PARCEL_SIZE_MAX];
    memset(input, 0, schema->input.size);
    const tr_step *step = call->bot.step;
    if (schema->game.bot && schema->solid_entities) {
        solids_set_asker(step->level, &(solid_asker){step, call->world, call->context});
        schema->game.bot(&call->bot, input);
        solids_set_asker(step->level, NULL);
    } else if (schema->game.bot) {
        schema->game.bot(&call->bot, input);
    }
    lanes_pack(&schema->input, input, lanes);
}
