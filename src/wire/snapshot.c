#include "wire/snapshot.h"

enum { GENERATION_BITS = 12, INDEX_ORDER = 4 };

void change_write(bit_writer *out, change_context *context, change sent) {
    if (change_follows(context, sent)) {
        put_bits(out, 1, 1);
        context->next_track++;
        return;
    }
    put_bits(out, (uint64_t)sent.kind << 1, 3);
    if (sent.kind == CHANGE_END) {
        return;
    }
    put_code(out, sent.track - context->next_track, 0);
    context->next_track = sent.track + 1u;
    if (sent.kind == CHANGE_DELTA) {
        bool moved = sent.basis != context->basis;
        put_bits(out, moved, 1);
        if (moved) {
            baseline from = basis_shape(context->basis = sent.basis);
            put_code(out, from.age - 1, 2);
            put_code(out, from.spacing ? 2 * from.spacing + from.count - 3 : 0, 2);
        }
    }
}

change change_read_spelled(bit_reader *in, change_context *context) {
    change_kind kind = (change_kind)get_bits(in, 2);
    uint64_t track = (uint64_t)context->next_track + (kind == CHANGE_END ? 0 : get_code(in, 0));
    if (kind == CHANGE_DELTA && get_bits(in, 1)) {
        uint32_t age = get_code(in, 2), more = get_code(in, 2);
        in->failed |= age >= HISTORY_FRAMES - 1 || more >= 2 * HISTORY_FRAMES - 1;
        context->basis = basis_of(more ? 3 - more % 2 : 1, age + 1, (more + 1) / 2);
    }
    in->failed |= track >= UINT16_MAX;
    context->next_track = (uint32_t)track + 1;
    return (change){(uint16_t)track, in->failed ? CHANGE_END : kind, context->basis};
}

void full_write(bit_writer *out, const entity_type *type, const uint32_t *sample, sight level) {
    put_bits(out, sample[SAMPLE_HANDLE] >> 20, GENERATION_BITS);
    put_code(out, entity_index(sample[SAMPLE_HANDLE]), INDEX_ORDER);
    put_code(out, sample[SAMPLE_TAG] & TAG_WARP_MASK, 0);
    put_code(out, sample[SAMPLE_TAG] / TAG_DRIVEN, 0);
    put_bits(out, level, 2);
    delta_write(out, &type->record, type->record.lanes_seen[level], sample + SAMPLE_LANES,
                &(baseline){0});
}

sight full_read(bit_reader *in, const schema *s, uint32_t type, uint32_t *sample) {
    const entity_type *of = &s->types[type];
    uint32_t generation = (uint32_t)get_bits(in, GENERATION_BITS);
    uint32_t index = get_code(in, INDEX_ORDER), warp = get_code(in, 0), holder = get_code(in, 0);
    sight level = (sight)get_bits(in, 2);
    in->failed |= generation == 0 || index >= of->def.capacity || warp > TAG_WARP_MASK ||
                  holder / 2 > s->members || level >= SIGHT_LEVELS;
    if (in->failed) {
        return SIGHT_ALL;
    }
    sample[SAMPLE_HANDLE] = entity_handle(generation, type, index);
    sample[SAMPLE_TAG] = warp | holder * TAG_DRIVEN;
    delta_read(in, &of->record, of->record.lanes_seen[level], sample + SAMPLE_LANES,
               &(baseline){0});
    return level;
}
