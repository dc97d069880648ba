/* One entity's move and one bot's decision. The server and a predicting client run the same ones,
 * and differ only in what stands behind them. */
#pragma once

#include "sim/hitbox.h"
#include "sim/solids.h"

typedef struct mover mover;

/* What one player has shot in this tick. */
typedef struct shot_tally {
    uint16_t shots, results;
} shot_tally;

typedef struct mover_ops {
    const tr_world *(*world)(mover *moving);
    void (*emit)(mover *moving, uint32_t event, const void *data);
    void *(*spawn)(mover *moving, uint32_t type);
    /* For a shot's viewer. NULL if their shots are not judged here, and so hit nothing. */
    shot_tally *(*tally)(mover *moving, tr_player viewer);
    /* Shows the shot its targets. */
    void (*shoot)(mover *moving, shot_query *shot);
    bool (*guess)(void *moving, const slot *held, tr_vec3 *position); /* see solid_asker */
    void (*log)(mover *moving, const char *line);                     /* may be NULL */
} mover_ops;

struct mover {
    tr_step step;
    const schema *schema;
    const mover_ops *ops;
    void *context;
    mistakes *mistakes; /* or NULL */
    bool lenient;       /* as its world is */
    bool driven;        /* by its owner's input */
    bool despawned;     /* by the last move */
    uint32_t shots;     /* in the last move */
    tr_vec3 pushed;
    solid_asker asker;
};

/* Runs the move of `moving->step.self`. Returns true if the speed clamp cut it short. */
bool mover_run(mover *moving, void *state, const void *input);

/* Says whose shot it is, and cuts its capacity to what they have left. False if that is nothing. */
bool mover_may_shoot(mover *moving, shot_query *shot);
/* Judges a shot that may be made, once it has met the level. */
void mover_shoot(mover *moving, shot_query *shot);

/* Puts which run of the move it is from before a line of tr_step_log's. */
void move_log_mark(char marked[TR_ERROR_SIZE], const char *run, const char *line);

/* Pulls `to` back within the type's speed of `from`. Returns true if it had to. */
bool speed_clamp(const entity_type *type, tr_vec3 from, tr_vec3 *to, float seconds);

/* The same for the move that has just run. How far solids carried or pushed it does not count. */
bool mover_clamp(const mover *moving, tr_vec3 from, tr_vec3 *to);

/* What stands behind the tr_bot that a game's bot is given. */
typedef struct bot_call {
    tr_bot bot;
    void *context;
    const tr_world *(*world)(void *context);
    void (*send)(void *context, uint32_t message, const void *data);
} bot_call;

/* Asks the game's bot for an input. */
void bot_play(const schema *schema, bot_call *call, uint32_t *lanes);

/* Whether to ignore a call, given whether its arguments are finite. If so, that is a mistake. */
bool mover_refuses(const mover *moving, const char *call, bool finite);
