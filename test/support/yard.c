#include "support/yard.h"

#include <string.h>

static const tr_field input_fields[] = {
    TR_FIELD(yard_input, east, .bits = 8, .min = -1, .max = 1),
    TR_FIELD(yard_input, aim_x, .step = 0.001f, .min = -1000, .max = 1000),
    TR_FIELD(yard_input, exact, .min = -1, .max = 1),
    TR_FIELD(yard_input, sprint),
    TR_FIELD(yard_input, boost),
    TR_FIELD(yard_input, shove, .once = true),
    TR_FIELD(yard_input, fire, .once = true),
    TR_FIELD(yard_input, toss, .once = true),
};

#define PLACE(type, ...)                                                                           \
    TR_FIELD(type, position, .role = TR_POSITION, .step = 0.001f, .blend = TR_LERP, __VA_ARGS__)

static const tr_field walker_fields[] = {
    PLACE(walker, .predicted = true),
    TR_FIELD(walker, sum, .audience = TR_OWNER, .predicted = true),
    TR_FIELD(walker, secret, .audience = TR_OWNER),
    TR_FIELD(walker, plan, .audience = TR_TEAM),
    TR_FIELD(walker, hidden, .audience = TR_SERVER),
    TR_FIELD(walker, coins, .audience = TR_OWNER, .saved = true),
    TR_FIELD(walker, health, .initial = 100),
    TR_FIELD(walker, ammo, .audience = TR_OWNER, .predicted = true, .initial = 200),
    TR_FIELD(walker, flag),
};
static const tr_field crate_fields[] = {PLACE(crate), TR_FIELD(crate, label)};
static const tr_field pebble_fields[] = {
    PLACE(pebble, .predicted = true),
    TR_FIELD(pebble, age, .audience = TR_OWNER, .predicted = true),
};
static const tr_field room_fields[] = {TR_FIELD(yard_room, heard),
                                       TR_FIELD(yard_room, out_of_order),
                                       TR_FIELD(yard_room, volume), TR_FIELD(yard_room, said)};
static const tr_field note_fields[] = {TR_FIELD(note, number), TR_FIELD(note, volume, .max = 10),
                                       TR_FIELD(note, echo), TR_FIELD(note, text)};

static void walk(tr_step *step, void *entity, const void *pressed) {
    walker *self = entity;
    const yard_input *in = pressed;
    self->position.x += in->east * (in->boost ? 100.0f : in->sprint ? 9.0f : 6.0f) * step->dt;
    self->sum += in->exact;
    if (in->shove) {
        tr_step_push(step, tr_v3(2, 0, 0));
    }
    if (in->fire && self->ammo > 0) {
        self->ammo--;
        tr_ray ray = {.origin = {in->aim_x, 1, 0}, .direction = {0, 0, -1}, .range = 200};
        tr_step_shoot(step, &ray, 0);
        tr_step_emit(step, BANG, &(note){self->ammo});
    }
    pebble *tossed = in->toss ? tr_step_spawn(step, PEBBLE) : NULL;
    if (tossed) {
        tossed->position = self->position;
    }
}

static void fly(tr_step *step, void *entity, const void *pressed) {
    (void)pressed;
    pebble *self = entity;
    self->position.y += 30 * step->dt;
    if (++self->age == PEBBLE_TICKS) {
        tr_step_despawn(step);
    }
}

static const char *join(tr_world *world, tr_player player, const tr_joining *joining) {
    const tr_player_info *info = tr_player_get(world, player);
    walker *self = tr_edit(world, info->entity, WALKER);
    self->position.z = player == 0 ? 0 : -20;
    self->secret = self->plan = self->hidden = 1000 + (uint32_t)player;
    self->flag = joining->data[0];
    return strcmp(info->name, "nobody") == 0 ? "Nobody may not play." : NULL;
}

static void shot(tr_world *world, const tr_shot *fired) {
    walker *target = tr_edit(world, fired->hit.entity, WALKER);
    if (target) {
        target->health = target->health > 40 ? target->health - 40 : 0;
    }
}

static void message(tr_world *world, tr_player player, uint32_t kind, const void *data) {
    (void)player, (void)kind;
    const note *said = data;
    yard_room *state = tr_edit_room(world);
    state->out_of_order += said->number != ++state->heard;
    state->volume = said->volume;
    memcpy(state->said, said->text, sizeof state->said);
    if (said->echo) {
        tr_emit(world, NOTE, 0, said);
    }
}

static void bot(tr_bot *turn, void *pressed) {
    yard_input *in = pressed;
    in->east = tr_sin((float)(turn->step->tick % 3600) / 20 + (float)turn->step->player);
    in->sprint = true;
    in->fire = turn->behaviour != TR_WANDER && tr_random(turn->rng) % 30 == 0;
    in->toss = turn->behaviour != TR_WANDER && tr_random(turn->rng) % 30 == 0;
}

static const tr_hitbox body[] = {{{-0.3f, 0, -0.3f}, {0.3f, 1.8f, 0.3f}, 7}};

static const tr_type types[] = {
    [WALKER] = {TR_RECORD(walker, walker_fields), walk, TR_HITBOXES(body), .max_speed = 9},
    [CRATE] = {TR_RECORD(crate, crate_fields), .capacity = YARD_CRATES, .range = YARD_CRATE_RANGE},
    [PEBBLE] = {TR_RECORD(pebble, pebble_fields), fly, .capacity = 32},
};

static const tr_event_type events[] = {
    [BANG] = {TR_RECORD(note, note_fields)},
    [NOTE] = {TR_RECORD(note, note_fields), .reliable = true},
    [TEAM_NOTE] = {TR_RECORD(note, note_fields), TR_TEAM, .reliable = true},
    [NEAR_NOTE] = {TR_RECORD(note, note_fields), .range = YARD_NOTE_RANGE},
};

static const tr_record messages[] = {[SAY] = TR_RECORD(note, note_fields)};

const tr_game yard_game = {
    TR_THIS_ABI,
    "yard",
    .max_players = 4,
    .max_spectators = 2,
    .roster_step = 4,
    .roster_audience = TR_TEAM,
    .input = TR_RECORD(yard_input, input_fields),
    .room = TR_RECORD(yard_room, room_fields),
    TR_TYPES(types),
    TR_EVENTS(events),
    TR_MESSAGES(messages),
    .join = join,
    .shot = shot,
    .message = message,
    .bot = bot,
};
