/* Shorthand for tests that play the yard on a rig. */
#pragma once

#include "support/rig.h"
#include "support/yard.h"
#include "wire/packet.h"

/* The yard with few crates and pebbles, which is quick to set up. With `rollback`, nothing in it
 * is private. */
static inline tr_game small_yard(bool rollback) {
    static tr_field fields[2][PEBBLE + 1][FIELDS_MAX];
    static tr_type types[2][PEBBLE + 1];
    for (size_t i = 0; i <= PEBBLE; i++) {
        tr_type *type = memcpy(&types[rollback][i], &yard_game.types[i], sizeof *type);
        type->capacity = 4;
        for (uint32_t field = 0; field < type->record.field_count; field++) {
            tr_field *copy = &fields[rollback][i][field];
            *copy = type->record.fields[field];
            copy->audience = rollback ? TR_ALL : copy->audience;
        }
        type->record.fields = fields[rollback][i];
    }
    tr_game game = yard_game;
    game.types = types[rollback];
    game.rollback = rollback;
    return game;
}

static inline tr_entity entity_of(const rig_client *c) {
    return tr_player_get(c->rig->world, c->player)->entity;
}

/* On the server. */
static inline walker *walker_of(const rig_client *c) {
    return tr_edit(c->rig->world, entity_of(c), WALKER);
}

static inline const tr_world *view_of(const rig_client *c) {
    return tr_client_view(c->client, rig_client_ns(c));
}

static inline uint32_t count_of(const tr_world *world, uint32_t type) {
    uint32_t count = 0;
    for (tr_entity e = 0; (e = tr_next(world, type, e));) {
        count++;
    }
    return count;
}

static inline void hold(rig_client *c, yard_input in) {
    tr_client_set_input(c->client, &in);
}

/* Presses for one tick, and goes back to `held`. */
static inline void tap(rig_client *c, yard_input pressed, yard_input held) {
    hold(c, pressed);
    hold(c, held);
}

typedef struct heard {
    uint32_t events[4], predicted, cancelled, verdicts, rejected;
    uint32_t last_note, notes_out_of_order;
} heard;

/* Adds the client's unread notices to `sum`. */
static inline void listen_to(const rig_client *c, heard *sum) {
    for (const tr_notice *n; (n = tr_client_notice(c->client));) {
        sum->cancelled += n->kind == TR_NOTICE_CANCELLED;
        sum->verdicts += n->kind == TR_NOTICE_VERDICT;
        sum->rejected += n->rejected;
        if (n->kind == TR_NOTICE_EVENT) {
            sum->events[n->event]++;
            sum->predicted += n->predicted;
        }
        if (n->kind == TR_NOTICE_EVENT && n->event == NOTE) {
            sum->notes_out_of_order += ((const note *)n->data)->number != sum->last_note + 1;
            sum->last_note = ((const note *)n->data)->number;
        }
    }
}

/* Sends what an altered client could: one input, as raw lanes, for any tick and any view. Mute
 * the real client first. Returns what room_receive does. */
static inline bool forge(rig_client *c, uint64_t tick, int32_t lag, uint32_t missing,
                         const uint32_t *lanes) {
    static uint64_t sequence = 10000;
    const schema *s = c->rig->schema;
    uint32_t storage[3 + INPUT_LANES_MAX] = {0, (uint32_t)lag, missing};
    memcpy(storage + 3, lanes, s->input.lane_count * sizeof *lanes);
    uint8_t payload[TR_PAYLOAD_MAX];
    bit_writer out = bit_writer_of(payload, sizeof payload);
    header_write(&out, &(packet_header){++sequence, SEQUENCE_BITS}, false);
    put_bits(&out, 0, 1);
    put_code(&out, 1, 1);
    put_bits(&out, low_bits(tick, TICK_BITS), TICK_BITS);
    input_write(&out, s, (const input *)storage, NULL);
    return room_receive(c->rig->room, c->player, (bytes){payload, bits_finish(&out)},
                        c->rig->now_ns);
}

static inline bool forge_input(rig_client *c, uint64_t tick, int32_t lag, yard_input in) {
    uint32_t lanes[INPUT_LANES_MAX];
    lanes_pack(&c->rig->schema->input, &in, lanes);
    return forge(c, tick, lag, 0, lanes);
}
