/* Mistakes in a game's rules that the engine meets as it runs them. Each is counted, and the first
 * of its kind waits here until the world's owner tells someone. None of this is state. */
#pragma once

#include "tickring/game.h"

typedef enum mistake_kind {
    MISTAKE_NOT_FINITE,
    MISTAKE_ARGUMENT_NOT_FINITE,
    MISTAKE_INFINITY_SENT,
    MISTAKE_COARSE_STEP,
    MISTAKE_PRIVATE_TO_ALL,
    MISTAKE_RANGE_UNPLACED,
    MISTAKE_UNKNOWN_INDEX,
    MISTAKE_SHOT_UNCONTROLLED,
    MISTAKE_SHOTS,
    MISTAKE_SHOT_RESULTS,
    MISTAKE_SHOT_SHAPE,
    MISTAKE_BOT_MESSAGES,
    MISTAKE_POSTS,
    MISTAKE_COARSE_BODY,
    MISTAKE_PARENTS,
    MISTAKE_EVENTS_CUT_OFF,
} mistake_kind;

/* The names must last as long as the schema. */
typedef struct mistake {
    mistake_kind kind;
    const char *subject; /* a struct or a call */
    const char *field;   /* of that struct, or the call that was made for it, or NULL */
    uint64_t tick;       /* when it was first made */
} mistake;

enum { MISTAKES_NAMED_MAX = 32 };

typedef struct mistakes {
    uint64_t count; /* for the owner to take and zero */
    uint32_t named, told;
    mistake first[MISTAKES_NAMED_MAX];
} mistakes;

/* `made` may be NULL, where nobody is listening. */
void mistakes_add(mistakes *made, mistake one);
/* Describes the next one that has not been told, and returns it, or NULL. */
const mistake *mistakes_next(mistakes *made, char text[TR_ERROR_SIZE]);

/* Whether `tickring check` fails for it. The others can be meant, or do little harm. */
static inline bool mistake_is_grave(const mistake *made) {
    return made->kind == MISTAKE_NOT_FINITE || made->kind == MISTAKE_ARGUMENT_NOT_FINITE;
}
