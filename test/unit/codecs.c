#include <criterion/criterion.h>

#include "sim/record.h"
#include "wire/packet.h"
#include "wire/snapshot.h"

static tr_rng rng = {20};

/* Of any magnitude, so that short and long codes both come up. */
static uint32_t any_value(void) {
    uint32_t value = tr_random(&rng) >> tr_random(&rng) % 32;
    return tr_random(&rng) % 2 ? value : ~value;
}

typedef struct everything {
    uint64_t wide;
    tr_vec3 position;
    tr_quat attitude;
    float yaw, exact, throttle;
    int16_t list[11];
    int8_t small;
    bool on;
    char name[8];
} everything;

static const tr_field everything_fields[] = {
    TR_FIELD(everything, wide),
    TR_FIELD(everything, position, .step = 0.001f, .blend = TR_LERP, .predicted = true),
    TR_FIELD(everything, attitude, .bits = 10, .owner_step = TR_EXACT, .blend = TR_LERP),
    TR_FIELD(everything, yaw, .bits = 12, .blend = TR_ANGLE, .predicted = true),
    TR_FIELD(everything, exact, .audience = TR_TEAM),
    TR_FIELD(everything, throttle, .bits = 6, .min = -1, .max = 1, .predicted = true),
    TR_FIELD(everything, list),
    TR_FIELD(everything, small, .audience = TR_OWNER),
    TR_FIELD(everything, on),
    TR_FIELD(everything, name),
};

static record all;

static void compile(void) {
    char error[TR_ERROR_SIZE];
    tr_record source = TR_RECORD(everything, everything_fields);
    cr_assert(record_compile(&all, &source, sizeof(tr_field), USE_ENTITY, error), "%s", error);
}

static void release(void) {
    record_free(&all);
}

TestSuite(codecs, .init = compile, .fini = release);

Test(codecs, codes_and_bits_round_trip) {
    uint8_t buffer[4096];
    uint32_t values[300];
    for (uint32_t order = 0; order < 14; order++) {
        bit_writer out = bit_writer_of(buffer, sizeof buffer);
        for (uint32_t i = 0; i < TR_COUNT(values); i++) {
            put_code(&out, values[i] = i < 2 ? 0 - i : any_value(), order);
            put_bits(&out, low_bits(values[i], i % 33), i % 33);
        }
        bit_reader in = bit_reader_of((bytes){buffer, bits_finish(&out)});
        bool same = !out.failed;
        for (uint32_t i = 0; i < TR_COUNT(values); i++) {
            same &= get_code(&in, order) == values[i];
            same &= get_bits(&in, i % 33) == low_bits(values[i], i % 33);
        }
        cr_assert(same && !in.failed, "order %u", order);
        get_bits(&in, 8);
        cr_assert(in.failed);
    }
}

Test(codecs, a_writer_stops_at_its_end) {
    uint8_t *buffer = malloc(16);
    bit_writer out = bit_writer_of(buffer, 16);
    for (int i = 0; i < 10; i++) {
        put_bits(&out, 0x7f, 7);
    }
    cr_assert(out.failed && out.count == 63);
    free(buffer);
}

Test(codecs, lanes_round_trip_against_any_baselines) {
    for (int round = 0; round < 4000; round++) {
        uint32_t frames[1 + BASELINES_MAX][LANES_MAX], got[LANES_MAX];
        for (uint32_t i = 0; i < all.lane_count; i++) {
            uint32_t value = any_value(), speed = round % 2 ? any_value() % 300 : 0;
            for (uint32_t age = 0; age <= BASELINES_MAX; age++) {
                value += tr_random(&rng) % 8 ? speed * (age + 5) : any_value();
                frames[age][i] = lane_wrap(&all.lanes[i], value);
            }
        }
        baseline from = {tr_random(&rng) % 4,
                         1 + tr_random(&rng) % (round % 3 ? 2 : 63),
                         1 + tr_random(&rng) % (round % 5 ? 2 : 63),
                         {frames[1], frames[2], frames[3]}};
        uint32_t count = all.lanes_seen[round % SIGHT_LEVELS];
        uint8_t buffer[1024];
        bit_writer out = bit_writer_of(buffer, sizeof buffer);
        delta_write(&out, &all, count, frames[0], &from);
        uint32_t written = out.count;
        bit_reader in = bit_reader_of((bytes){buffer, bits_finish(&out)});
        delta_read(&in, &all, count, got, &from);
        if (in.failed || in.count != written || memcmp(got, frames[0], count * sizeof *got) != 0) {
            cr_assert_fail("round %d", round);
        }
    }
}

Test(codecs, what_is_settled_reaches_its_owner_bit_for_bit) {
    for (int round = 0; round < 4000; round++) {
        float scale = (float)(1 << round % 20);
        everything sent, got;
        memset(&sent, 0, sizeof sent);
        sent.wide = (uint64_t)any_value() << 32 | any_value();
        sent.position = tr_v3(tr_random_range(&rng, -scale, scale), 1 / scale, -scale);
        sent.attitude = tr_quat_axis_angle(tr_v3(0, 1, 0), tr_random_range(&rng, -3, 3));
        sent.yaw = tr_random_range(&rng, -30, 30);
        sent.exact = tr_random_range(&rng, -scale, scale);
        sent.throttle = tr_random_range(&rng, -1, 1);
        sent.list[round % 11] = (int16_t)any_value();
        sent.small = (int8_t)any_value();
        sent.on = round % 2;
        memcpy(sent.name, "na\xc3\xafve", 7);
        state_settle(&all, &sent);
        uint32_t lanes[LANES_MAX], again[LANES_MAX];
        lanes_pack(&all, &sent, lanes);
        lanes_unpack(&all, lanes, all.lane_count, &got);
        lanes_pack(&all, &got, again);
        if (memcmp((char *)&sent, (char *)&got, sizeof sent) != 0 ||
            memcmp(lanes, again, all.lane_count * sizeof *lanes) != 0) {
            cr_assert_fail("round %d", round);
        }
    }
}

Test(codecs, angles_and_quaternions_blend_the_short_way_round) {
    tr_vec3 up = {0, 1, 0};
    tr_quat far = tr_quat_axis_angle(up, 0.6f);
    everything a = {
        .yaw = 3, .attitude = tr_quat_axis_angle(up, 0.2f), .position.x = 1, .small = 1};
    everything b = {.yaw = -3, .attitude = {-far.x, -far.y, -far.z, -far.w}, .position.x = 3};
    state_blend(&all, &a, &b, 0.5f);
    cr_assert_float_eq(tr_abs(a.yaw), TR_PI, 1e-5);
    cr_assert_float_eq(a.attitude.y, tr_quat_axis_angle(up, 0.4f).y, 1e-5);
    cr_assert(a.position.x == 2 && a.small == 1);
}

Test(codecs, headers_and_changes_round_trip) {
    for (int round = 0; round < 2000; round++) {
        bool down = round % 2;
        uint32_t bits = !down ? SEQUENCE_BITS : round % 4 == 1 ? FRAME_BITS_LONG : FRAME_BITS_SHORT;
        ack acked = {true, any_value() % 256, any_value(), any_value() % 128};
        packet_header sent = {
            low_bits(any_value(), bits),    bits, acked, true, any_value() % 65536, down,
            down ? (int16_t)any_value() : 0};
        change first = {any_value() % 9000, CHANGE_DELTA,
                        basis_of(1 + round % 3, 1 + any_value() % 63, 1 + any_value() % 63)};
        change list[] = {first,
                         {first.track + 1, CHANGE_DELTA, first.basis},
                         {first.track + 9, CHANGE_GONE, first.basis}};
        uint8_t buffer[128];
        bit_writer out = bit_writer_of(buffer, sizeof buffer);
        change_context writing = {0}, reading = {0};
        header_write(&out, &sent, down);
        for (size_t i = 0; i < TR_COUNT(list); i++) {
            change_write(&out, &writing, list[i]);
        }
        bit_reader in = bit_reader_of((bytes){buffer, bits_finish(&out)});
        packet_header got = header_read(&in, down);
        bool same = got.number == sent.number && got.ack.newest == acked.newest &&
                    got.ack.earlier == acked.earlier && got.ack.held_ms == acked.held_ms &&
                    got.messages_received == sent.messages_received &&
                    got.input_lead == sent.input_lead;
        for (size_t i = 0; i < TR_COUNT(list); i++) {
            change next = change_read(&in, &reading);
            same &= next.track == list[i].track && next.kind == list[i].kind &&
                    next.basis == first.basis;
        }
        if (!same || in.failed) {
            cr_assert_fail("round %d", round);
        }
    }
}
