/* The samples of every entity in the last HISTORY_FRAMES snapshots: what deltas are made
 * against, and what shots rewind to. Frame n is the state after tick n x snapshot_ticks. */
#pragma once

#include "sim/world.h"

typedef struct history {
    const schema *schema;
    uint64_t newest;
    uint32_t frame_words;
    uint32_t first_word[TYPES_MAX];
    uint32_t *words;
} history;

history *history_create(const schema *schema);
void history_destroy(history *history);
void history_record(history *history, const tr_world *world);

/* `frame` must be one of the last HISTORY_FRAMES. */
static inline uint32_t *history_sample(const history *history, uint64_t frame, uint32_t type,
                                       uint32_t index) {
    return history->words + frame % HISTORY_FRAMES * history->frame_words +
           history->first_word[type] + (size_t)index * history->schema->types[type].stride;
}

/* How many frames a shot can reach back over, and so how many a keyframe holds. */
static inline uint32_t history_window(const schema *schema) {
    return schema->rewind_ticks / schema->snapshot_ticks + VIEW_BEHIND + 1;
}
