/* A ball that bounces, rolls and comes to rest. Like a character, it keeps nothing between calls.
 *
 * Each surface that it runs into takes its speed that way, gives some back, and slows it along the
 * surface in proportion. Gravity presses it to the ground in every call, so the same rule is what
 * slows a rolling ball and holds a resting one. */
#include "sim/abi.h"
#include "sim/finite.h"
#include "sim/level_shapes.h"
#include "sim/planes.h"
#include "sim/rounding.h"
#include "sim/surfaces.h"

/* Sweeps use a ball that is this many metres thinner, so that it rolls over seams. */
#define CLEARANCE 0.002
/* A surface this many metres away counts as touched, since positions are rounded between ticks. */
#define TOUCH_REACH 0.008
/* An overlap of up to this many metres is left alone. */
#define OVERLAP_IGNORED 0.001
/* A slower blow than this, in m/s, does not bounce. */
#define BOUNCE_MIN 1.0
/* The most that a push gives it, in m/s: a deep overlap comes from a spawn, not from a kick. */
#define PUSH_SPEED_MAX 30.0

enum { PUSHES_MAX = 4 };

static const vec UP = {0, 1, 0}, DOWN = {0, -1, 0};

typedef struct rolling {
    surfaces world;
    double radius, bounce, friction;
    vec centre, velocity;
    planes met; /* since it last bounced */
    tr_hit hardest;
} rolling;

static shape sphere_of(const rolling *b, double thinner) {
    return (shape){.centre = b->centre,
                   .radius = b->radius - thinner,
                   .axes = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
}

/* Moves `*length` along a line, or less if it meets a surface by then. It also meets one that is
 * just beyond that. Sets `*length` to how far it went. */
static bool advance(rolling *b, vec way, double *length, contact *at) {
    shape body = sphere_of(b, CLEARANCE);
    bool met = surfaces_sweep(&b->world, &body, way, max_double(*length, TOUCH_REACH), at);
    if (met) {
        double back = (CLEARANCE - at->gap) / -vec_dot(at->normal, way);
        *length = clamp_double(at->distance - min_double(back, TOUCH_REACH), 0, *length);
    }
    b->centre = vec_step(b->centre, way, *length);
    return met;
}

/* Moves it without changing its velocity, along whatever is in the way. */
static void shift(rolling *b, vec by) {
    planes met = {.count = 0};
    while (met.count < PLANES_MAX) {
        vec slid = slide_along(&met, by);
        double whole = vec_length(slid), length = whole;
        contact at;
        if (whole == 0 || !advance(b, vec_unit(slid), &length, &at)) {
            return;
        }
        by = vec_scale(by, 1 - length / whole);
        met.normals[met.count++] = at.normal;
    }
}

static void note(rolling *b, const contact *at, double speed) {
    if (!b->hardest.hit || speed > b->hardest.distance) {
        b->hardest = (tr_hit){.hit = true,
                              .entity = at->struck.entity,
                              .seen = at->struck.entity,
                              .part = at->struck.tag,
                              .distance = (float)speed,
                              .point = vec_narrow(at->point),
                              .normal = vec_narrow(at->normal)};
    }
}

static void strike(rolling *b, const contact *at) {
    double blow = max_double(-vec_dot(b->velocity, at->normal), 0);
    double back = blow > BOUNCE_MIN ? blow * b->bounce : 0;
    b->met.count = back > 0 ? 0 : b->met.count;
    b->met.normals[b->met.count++] = at->normal;
    vec along = slide_along(&b->met, b->velocity);
    double speed = vec_length(along), lost = b->friction * (blow + back);
    along = speed > lost ? vec_scale(along, 1 - lost / speed) : (vec){0};
    b->velocity = vec_step(along, at->normal, back);
    note(b, at, blow > BOUNCE_MIN ? blow : 0);
}

/* Whatever has moved into the ball since the last call went at least as fast as the ball must to
 * get clear. That is all that a push needs to know, so the pusher's velocity is not asked for. */
static void get_clear(rolling *b, double dt) {
    const vec from = b->centre;
    contact at, pusher = {0};
    for (int i = 0; i < PUSHES_MAX; i++) {
        shape body = sphere_of(b, 0);
        if (!surfaces_overlap(&b->world, &body, -OVERLAP_IGNORED, &at)) {
            break;
        }
        pusher = at.struck.entity ? at : pusher;
        /* A foot presses it to the floor, along which it has further to go. */
        vec way = at.normal, level = {way.x, 0, way.z};
        way = i > 0 && way.y < 0 && vec_dot(level, level) > 0 ? vec_unit(level) : way;
        shift(b, vec_scale(way, min_double(-at.gap / vec_dot(way, at.normal), b->radius - at.gap)));
    }
    vec pushed = vec_sub(b->centre, from), way = vec_unit(pushed);
    double speed = dt > 0 ? min_double(vec_length(pushed) / dt, PUSH_SPEED_MAX) : 0;
    double blow = speed - vec_dot(b->velocity, way);
    if (pusher.struck.entity && speed > 0 && blow > 0) {
        b->velocity = vec_step(b->velocity, way, blow * (blow > BOUNCE_MIN ? 1 + b->bounce : 1));
        note(b, &pusher, blow > BOUNCE_MIN ? blow : 0);
    }
}

/* Lets the ground that it lies on act on it. Returns that ground's normal, or zero. */
static vec meet_ground(rolling *b) {
    rolling lower = *b;
    double length = TOUCH_REACH;
    contact at;
    if (!advance(&lower, DOWN, &length, &at) || vec_dot(b->velocity, at.normal) > 0) {
        return (vec){0};
    }
    /* A ball at rest keeps its place to the bit. */
    b->centre = length > OVERLAP_IGNORED ? lower.centre : b->centre;
    strike(b, &at);
    return at.normal;
}

static void fly(rolling *b, double seconds) {
    for (int i = 1; i < PLANES_MAX && vec_dot(b->velocity, b->velocity) > 0; i++) {
        double speed = vec_length(b->velocity), length = speed * seconds;
        contact at;
        if (!advance(b, vec_unit(b->velocity), &length, &at)) {
            return;
        }
        seconds = max_double(seconds - length / speed, 0);
        strike(b, &at);
    }
}

/* As if it had rolled that way, on the ground or else on the level. */
static void turn(tr_quat *rotation, vec moved, vec ground, double radius) {
    vec axis = vec_cross(vec_dot(ground, ground) > 0 ? ground : UP, moved);
    if (vec_dot(axis, axis) > 0) {
        tr_quat by =
            tr_quat_axis_angle(vec_narrow(vec_unit(axis)), (float)(vec_length(axis) / radius));
        *rotation = tr_quat_normalize(tr_quat_multiply(by, *rotation));
    }
}

static double setting(float given, double otherwise, double least, double most) {
    return clamp_double(given > 0 || given < 0 ? given : otherwise, least, most);
}

static void carry(rolling *b, solid_asker *rider) {
    shape body = sphere_of(b, CLEARANCE);
    solid_motion motion;
    vec from = b->centre;
    b->world.solids.ignore = surfaces_carrier(&b->world, &body, b->centre, TOUCH_REACH, &motion);
    if (b->world.solids.ignore) {
        shift(b, motion.by);
        b->world.solids.ignore = 0;
    }
    rider->displaced = vec_narrow(vec_sub(b->centre, from));
}

tr_hit tr_level_bounce(const tr_level *level, const tr_ball *given, tr_vec3 *position,
                       tr_vec3 *velocity, float dt) {
    if (!body_may_move(level, "tr_level_bounce", *position, *velocity, dt)) {
        return (tr_hit){0};
    }
    tr_ball ball = abi_ball(given);
    rolling b = {.world = {.level = level, .solids = solids_for_body(level, position)},
                 .radius = setting(ball.radius, 0.1, 0.02, 100),
                 .bounce = setting(ball.bounce, 0.5, 0, 1),
                 .friction = setting(ball.friction, 0.3, 0, 100),
                 .centre = vec_of(*position),
                 .velocity = vec_of(*velocity)};
    b.world.solids.filter = ball.filter;
    b.world.solids.context = ball.context;
    triangle around;
    if (surfaces_enclose(&(surfaces){.level = level}, b.centre, &around)) {
        *velocity = tr_v3(0, 0, 0);
        return (tr_hit){.hit = true, .part = around.tag, .point = *position};
    }
    solid_asker *rider = solids_rider(level, *position);
    if (rider) {
        carry(&b, rider);
    }
    const vec from = b.centre;
    get_clear(&b, dt);
    vec ground = meet_ground(&b);
    fly(&b, dt);
    if (ball.rotation) {
        turn(ball.rotation, vec_sub(b.centre, from), ground, b.radius);
    }
    const tr_vec3 start = *position;
    *position = vec_narrow(b.centre);
    rounding_keep_ball_out(level, start, position);
    *velocity = vec_narrow(b.velocity);
    return b.hardest;
}
