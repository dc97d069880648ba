#include "sim/mistakes.h"

#include "base/text.h"

/* What happened, and what to do. */
static const char *const explanations[] = {
    [MISTAKE_NOT_FINITE] =
        "it was set to NaN or infinity, which was undone: look for a division by 0",
    [MISTAKE_ARGUMENT_NOT_FINITE] =
        "it was given NaN or infinity, and did nothing: look for a division by 0",
    [MISTAKE_INFINITY_SENT] =
        "it is infinite, and clients receive another number: use a large one, or TR_SERVER",
    [MISTAKE_COARSE_STEP] = "its step is too coarse for tr_level_slide, so a body is held up to a "
                            "step away from the level: give it an .owner_step of 0.04 or less",
    [MISTAKE_PRIVATE_TO_ALL] = "this private event has a source of 0, so everyone heard it: use "
                               "tr_emit_to or tr_emit_to_team",
    [MISTAKE_RANGE_UNPLACED] = "this event's source is gone or has no position, so its range did "
                               "not apply: emit it before tr_despawn",
    [MISTAKE_UNKNOWN_INDEX] = "it was given an index beyond the game's table, and did nothing",
    [MISTAKE_SHOT_UNCONTROLLED] = "tr_step_shoot hit nothing, because no player controls this "
                                  "entity: use tr_step_sweep",
    [MISTAKE_SHOTS] = "tr_step_shoot hit nothing, because this move had cast 16 rays already",
    [MISTAKE_SHOT_RESULTS] = "a shot hit nothing, because in this tick its player's had 64 hits "
                             "and misses already, or those that nobody predicts had 256",
    [MISTAKE_SHOT_SHAPE] = "it was given NaN, infinity, or a negative or vast size or range, and "
                           "hit nothing",
    [MISTAKE_BOT_MESSAGES] = "a bot sent more than 4 messages in one turn; the rest were dropped",
    [MISTAKE_POSTS] = "tr_post refused it: a tick or a message may post 64, and 2 more for each of "
                      "max_players, and `start` may post none",
    [MISTAKE_COARSE_BODY] = "its step is too coarse for tr_level_walk or tr_level_bounce, so it "
                            "sinks into the level or hovers: give it a step of 0.01 or less",
    [MISTAKE_PARENTS] = "it leads to over 8 parents, to a loop or to one with no position, so the "
                        "entity is not attached",
    [MISTAKE_EVENTS_CUT_OFF] = "the match closed with reliable events still waiting for a client, "
                               "and they were lost: emit fewer, or end the match later",
};

void mistakes_add(mistakes *made, mistake one) {
    if (!made) {
        return;
    }
    made->count++;
    for (const mistake *known = made->first; known < made->first + made->named; known++) {
        if (known->kind == one.kind && known->subject == one.subject && known->field == one.field) {
            return;
        }
    }
    if (made->named < MISTAKES_NAMED_MAX) {
        made->first[made->named++] = one;
    }
}

const mistake *mistakes_next(mistakes *made, char text[TR_ERROR_SIZE]) {
    if (made->told == made->named) {
        return NULL;
    }
    const mistake *next = &made->first[made->told++];
    const char *joint = next->kind == MISTAKE_ARGUMENT_NOT_FINITE ? ": " : ".";
    fail(text, "tick %llu: %s%s%s: %s", (unsigned long long)next->tick, next->subject,
         next->field ? joint : "", next->field ? next->field : "", explanations[next->kind]);
    return next;
}
