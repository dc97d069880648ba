#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "cli/check.h"
#include "room/journal.h"
#include "sim/level.h"

#define ADVICE                                                                                     \
    "\n  Keep all state in fields: no static variable, clock, rand() or uninitialised value."

static void keep_keyframe(rerun *judge) {
    writer out = {judge->keyframe, keyframe_size_max(judge->live->schema)};
    keyframe_write(judge->live, &out);
    judge->keyframe_size = out.size;
}

bool rerun_start(rerun *judge, const schema *rules, const room *live, bytes memory,
                 char error[TR_ERROR_SIZE]) {
    const match *first = room_match(live);
    *judge = (rerun){.live = first, .memory = memory, .serial = journal_serial(memory)};
    judge->segment = malloc(2 * journal_segment_max(memory));
    judge->keyframe = malloc(keyframe_size_max(rules));
    if (!judge->segment || !judge->keyframe) {
        return fail(error, "out of memory");
    }
    judge->copy = match_create(rules, first->rules, &first->identity, 0, error);
    if (!judge->copy) {
        return false;
    }
    char difference[TR_ERROR_SIZE];
    if (level_hash(judge->copy->level) != level_hash(first->level)) {
        return fail(error, "`build` made two different levels from one seed" ADVICE);
    }
    if (world_difference(first->world, judge->copy->world, difference)) {
        return fail(error, "tick 0 differs when `start` is run again: %s" ADVICE, difference);
    }
    judge->applied = journal_copy(memory, judge->serial, judge->segment);
    keep_keyframe(judge);
    return true;
}

/* Rolls the copy back to a keyframe and runs a log, which must lead to the live room's state. */
static bool run_again(rerun *judge, bytes keyframe, bytes log, char error[TR_ERROR_SIZE]) {
    if (!keyframe_load(judge->copy, keyframe, error)) {
        return false;
    }
    reader entries = reader_of(log);
    uint64_t from = tr_tick(judge->copy->world), first_wrong = 0;
    for (apply_result result; (result = match_apply(judge->copy, &entries)) != APPLY_END;) {
        if (result == APPLY_CORRUPT) {
            return fail(error, "the room's log is corrupt: is the game writing out of bounds?");
        }
        if (result == APPLIED_DIVERGED && !first_wrong) {
            first_wrong = tr_tick(judge->copy->world);
        }
    }
    char difference[TR_ERROR_SIZE] = "in a field that has since been overwritten";
    if (world_difference(judge->live->world, judge->copy->world, difference) || first_wrong) {
        return fail(error,
                    "tick %" PRIu64 " differs when run again from tick %" PRIu64 ": %s" ADVICE,
                    first_wrong ? first_wrong : tr_tick(judge->live->world), from, difference);
    }
    return true;
}

/* The entries after a segment's keyframe. */
static bytes log_of(bytes segment) {
    keyframe_info info;
    char error[TR_ERROR_SIZE];
    size_t skip = keyframe_peek(segment, &info, error) ? info.size : segment.size;
    return (bytes){segment.data + skip, segment.size - skip};
}

bool rerun_judge(rerun *judge, char error[TR_ERROR_SIZE]) {
    size_t size = journal_copy(judge->memory, judge->serial, judge->segment),
           applied = judge->applied;
    bool turned = journal_serial(judge->memory) != judge->serial;
    judge->applied = size;
    if (turned) { /* the next segment's entries carry straight on */
        uint8_t *end = judge->segment + size;
        judge->applied = journal_copy(judge->memory, ++judge->serial, end);
        bytes more = log_of((bytes){end, judge->applied});
        memmove(end, more.data, more.size);
        size += more.size;
    }
    bytes whole = {judge->segment, size}, fresh = {judge->segment + applied, size - applied};
    bool alike = run_again(judge, (bytes){judge->keyframe, judge->keyframe_size}, fresh, error) &&
                 (!turned || run_again(judge, whole, log_of(whole), error));
    keep_keyframe(judge);
    return alike;
}

void rerun_stop(rerun *judge) {
    match_destroy(judge->copy);
    free(judge->segment);
    free(judge->keyframe);
}
