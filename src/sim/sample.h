/* Structs as the quantised lanes that travel, and the view between two of them.
 * A sample is an entity's handle, its tag, then its lanes; a handle of 0 means absent. */
#pragma once

#include <assert.h>

#include "sim/schema.h"

enum { SAMPLE_HANDLE, SAMPLE_TAG, SAMPLE_LANES };

/* A tag holds the teleport count, whether inputs drive the entity, and its owner + 1. */
enum { TAG_WARP_MASK = 0xff, TAG_DRIVEN = 0x100, TAG_OWNER_SHIFT = 9, TAG_BITS = 20 };
enum { TAG_MASK = (1 << TAG_BITS) - 1 };

static_assert(PLAYERS_MAX + SPECTATORS_MAX < 1 << (TAG_BITS - TAG_OWNER_SHIFT), "any owner fits");

static inline tr_player tag_owner(uint32_t tag) {
    return (tr_player)((tag & TAG_MASK) >> TAG_OWNER_SHIFT) - 1;
}

static inline uint32_t owner_tag(tr_player owner) {
    return (uint32_t)(owner + 1) << TAG_OWNER_SHIFT;
}

/* The same tag with no owner, and so not driven. */
static inline uint32_t tag_disowned(uint32_t tag) {
    return tag & (~TAG_MASK | TAG_WARP_MASK);
}

static inline bool teleported_between(uint32_t tag, uint32_t other_tag) {
    return (tag ^ other_tag) & TAG_WARP_MASK;
}

/* Whether two samples are of one life, so that the way between them means something. */
static inline bool same_life(const uint32_t *a, const uint32_t *b) {
    return a[SAMPLE_HANDLE] == b[SAMPLE_HANDLE] &&
           !teleported_between(a[SAMPLE_TAG], b[SAMPLE_TAG]);
}

/* Keeps the bits that a lane has, with their sign. */
static inline uint32_t lane_wrap(const lane *of, uint32_t value) {
    return (uint32_t)((int32_t)(value << of->spare_bits) >> of->spare_bits);
}

/* What a float is after it has travelled in this lane. */
float lane_round(const lane *of, float value);

/* One value, to and from its place in a struct. */
uint32_t lane_get(const lane *of, const void *state);
void lane_set(const lane *of, uint32_t value, void *state);

void lanes_pack(const record *record, const void *state, uint32_t *lanes);
/* Any lanes make a valid struct. Fields beyond the first `count` lanes are zero. */
void lanes_unpack(const record *record, const uint32_t *lanes, uint32_t count, void *state);
/* Brings lanes from outside within their fields' ranges. */
void lanes_clamp(const record *record, uint32_t *lanes);

/* Turns an input into its repeat, without presses; or, if `neutral`, into no input at all. */
void lanes_fade(const record *record, uint32_t *lanes, bool neutral);

/* Rounds predicted fields to what their owner receives, and zeroes the padding. */
void state_settle(const record *record, void *state);
/* Makes a struct of outside bytes safe to read: booleans are 0 or 1, and text is terminated. */
void state_repair(const record *record, void *state);
/* Moves the blended fields of `state` that far, 0 to 1, towards `to`. */
void state_blend(const record *record, void *state, const void *to, float weight);

/* An entity as one client drew it: `weight` of the way between two samples. */
typedef struct sighting {
    const uint32_t *from, *to; /* `to` is NULL when there is nothing to move towards */
    float weight;
    bool loose; /* the client lacked the shared entity that it is attached to */
} sighting;

/* Times are in 256ths of a tick. */
enum { SUBTICK_BITS = 8 };

sighting sighting_between(const schema *schema, uint64_t time, uint64_t from_frame,
                          const uint32_t *from, uint64_t to_frame, const uint32_t *to);
void sighting_state(const record *record, sighting seen, uint32_t lane_count, void *state);
