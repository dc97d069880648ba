#include "support/cluster.h"

static const tr_field miner_fields[] = {
    TR_FIELD(miner, position, .step = 0.001f, .role = TR_POSITION, .predicted = true),
    TR_FIELD(miner, coins, .saved = true),
};
static const tr_field input_fields[] = {TR_FIELD(miner_input, x, .min = -1, .max = 1)};
static const tr_field number_fields[] = {TR_FIELD(miner_number, value, .min = 0, .max = 100000)};

static void move(tr_step *step, void *entity, const void *input) {
    ((miner *)entity)->position.x += (float)((const miner_input *)input)->x * step->dt;
}

static const char *join(tr_world *world, tr_player player, const tr_joining *joining) {
    (void)joining;
    return strcmp(tr_player_get(world, player)->name, "banned") == 0 ? "You are banned." : NULL;
}

static void hear(tr_world *world, tr_player player, uint32_t kind, const void *data) {
    tr_entity self = tr_player_get(world, player)->entity;
    uint32_t value = ((const miner_number *)data)->value;
    if (kind == MINER_EARN) {
        ((miner *)tr_edit(world, self, 0))->coins += value;
    } else if (kind == MINER_CHIME) {
        for (uint32_t i = 0; i < value; i++) {
            tr_emit(world, 0, self, &(miner_number){i});
        }
    } else if (kind == MINER_END) {
        tr_end_match(world, data);
    } else {
        tr_save(world, player);
    }
}

static const tr_type types[] = {{TR_RECORD(miner, miner_fields), .move = move}};
static const tr_event_type events[] = {
    {TR_RECORD(miner_number, number_fields), .audience = TR_OWNER, .reliable = true},
};
static const tr_record messages[] = {
    {"earn", sizeof(miner_number), 1, number_fields},
    {"chime", sizeof(miner_number), 1, number_fields},
    {"end", sizeof(miner_number), 1, number_fields},
    {"save", sizeof(miner_number), 1, number_fields},
};

const tr_game miner_game = {
    .abi = TR_THIS_ABI,
    .name = "miners",
    .max_players = 4,
    .max_spectators = 1,
    .input = TR_RECORD(miner_input, input_fields),
    .result = TR_RECORD(miner_number, number_fields),
    TR_TYPES(types),
    TR_EVENTS(events),
    TR_MESSAGES(messages),
    .join = join,
    .message = hear,
};
