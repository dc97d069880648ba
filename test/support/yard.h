/* A game that exists to be tested: everything in it is plain enough to reason about exactly. */
#pragma once

#include "tickring/game.h"

typedef struct yard_input {
    float east;  /* of 6 m/s, or 9 with `sprint` */
    float aim_x; /* a shot runs north along this line, 1 m up */
    float exact; /* travels as raw bits, and is added to the walker's `sum` */
    bool sprint, boost /* tries 100 m/s */, shove /* 2 m of knockback */, fire, toss;
} yard_input;

typedef struct walker {
    tr_vec3 position;
    float sum;
    uint32_t secret, plan, hidden, coins; /* for the owner, the team, the server; and saved */
    uint8_t health, ammo, flag;
} walker;

typedef struct crate {
    tr_vec3 position;
    uint32_t label;
} crate;

typedef struct pebble {
    tr_vec3 position;
    uint8_t age;
} pebble;

typedef struct yard_room {
    uint32_t heard, out_of_order; /* messages, which should count up from 1 */
    uint8_t volume;
    char said[24];
} yard_room;

typedef struct note {
    uint32_t number;
    uint8_t volume; /* 0 to 10 in a message */
    bool echo;      /* as a NOTE event */
    char text[24];
} note;

enum { WALKER, CRATE, PEBBLE };
enum { BANG, NOTE, TEAM_NOTE, NEAR_NOTE };
enum { SAY };
enum { YARD_CRATES = 600, YARD_CRATE_RANGE = 100, YARD_NOTE_RANGE = 10, PEBBLE_TICKS = 40 };

/* Seat 0 starts at the origin, and the others 20 m north. A player named "nobody" is refused. */
extern const tr_game yard_game;
