/* The character controller. It keeps nothing between calls: whether it is on the ground is found
 * again each time, so a position and a velocity are all that prediction has to restore.
 *
 * A move is cut into short pieces. Each goes across and then up or down, and every part of it is
 * swept, so no speed takes it through a wall. */
#include "sim/abi.h"
#include "sim/finite.h"
#include "sim/level_shapes.h"
#include "sim/planes.h"
#include "sim/rounding.h"
#include "sim/surfaces.h"

/* Sweeps use a capsule that is this many metres thinner, and then back off by as much. So one that
 * slides along a surface is clear of it, and never meets the edge of its next triangle. */
#define CLEARANCE 0.002
/* An overlap is left alone up to the first, which allows for rounding to a millimetre. Where there
 * is no room to push it out, it is put up with up to the second: a gap that sweeps just fit. */
#define OVERLAP_IGNORED (1.5 * CLEARANCE)
#define OVERLAP_BORNE (2 * CLEARANCE)
/* Ground this many metres below counts as underfoot, since positions are rounded between ticks. */
#define GROUND_REACH 0.03
/* An edge bears no weight unless its contact's normal points up by this much. */
#define EDGE_UP_MIN 0.1
/* How many metres beyond an edge its tread is first looked for: past a bevel, and on a rail. */
#define TREAD_NEAR 0.02
/* A stair is taken only if it gains this many metres, and not just by rounding. */
#define GAIN_MIN 1e-4

enum {
    PIECES_MAX = 16,   /* of a move; beyond 8 radii they get longer, and may stop at stairs */
    ESCAPE_RINGS = 28, /* each 1.5 times as wide: from a quarter of the radius to 14,000 radii */
};

static const vec UP = {0, 1, 0}, DOWN = {0, -1, 0};

typedef struct walker {
    surfaces world;
    double radius, height, step_height;
    double slope_cos, slope_tan; /* of the steepest ground */
} walker;

typedef struct ground {
    bool found;
    bool is_edge; /* the capsule's round end rests on a tread's edge, and so hangs below it */
    vec point, normal;
    uint32_t tag;
    tr_entity entity;
} ground;

/* Where a walker has got to. */
typedef struct stance {
    vec feet;
    ground ground;
    planes walls;        /* that its last move across ran into, upright */
    double lowest_block; /* the height of the lowest contact with one */
} stance;

static shape capsule_at(const walker *w, vec feet, double thinner) {
    return (shape){.centre = vec_step(feet, UP, w->height / 2),
                   .arm = {0, w->height / 2 - w->radius, 0},
                   .radius = w->radius - thinner};
}

/* Moves as far as it can. If stopped, hit->distance is the share of the move that it made. */
static bool is_stopped(const walker *w, vec *feet, vec by, contact *hit) {
    shape body = capsule_at(w, *feet, CLEARANCE);
    bool stopped = vec_dot(by, by) > 0 && surfaces_sweep(&w->world, &body, by, 1, hit);
    *feet = vec_step(*feet, by, stopped ? hit->distance : 1);
    return stopped;
}

/* Goes back along a move that was stopped, until the whole capsule is clear. */
static void back_off(vec *feet, vec by, const contact *hit) {
    double clear = (CLEARANCE - hit->gap) / -vec_dot(hit->normal, by);
    double most = min_double(hit->distance, GROUND_REACH / 3 / vec_length(by));
    *feet = vec_step(*feet, by, -min_double(clear, most));
}

/* ---- Sliding ------------------------------------------------------------------------------- */

/* As slide_along, while also getting `clear` metres from the newest plane if the others let it. */
static vec slide_clear(const planes *all, vec wish, double clear) {
    vec move = slide_along(all, wish);
    return clear > 0 ? slide_along(all, vec_step(move, all->normals[all->count - 1], clear)) : move;
}

/* How high a level move rises by keeping to a slope. */
static double rise_on(vec slope, vec move) {
    return -(slope.x * move.x + slope.z * move.z) / slope.y;
}

/* The upright walls that block the same moves, for a walker who keeps to a slope. So what is too
 * steep is never climbed by pushing against it. */
static planes upright_on(vec slope, const planes *met) {
    planes upright = {.count = met->count};
    for (int i = 0; i < met->count; i++) {
        vec level = vec_step(met->normals[i], slope, -met->normals[i].y / slope.y);
        upright.normals[i] = vec_unit((vec){level.x, 0, level.z});
    }
    return upright;
}

/* A level move. Slopes add height to it and take none of its length. */
static void move_across(const walker *w, stance *s, vec wish, vec slope) {
    planes met = {.count = 0};
    double clear = 0, lift = 0;
    s->walls.count = 0;
    s->lowest_block = EXTENT_MAX;
    for (int i = 0; i < PLANES_MAX; i++) {
        vec by = slide_clear(&s->walls, wish, clear);
        by.y = rise_on(slope, by) + lift;
        contact hit;
        if (!is_stopped(w, &s->feet, by, &hit)) {
            return;
        }
        wish = vec_scale(wish, 1 - hit.distance);
        clear = lift = 0;
        if (hit.normal.y >= w->slope_cos) {
            slope = hit.normal;
            lift = (CLEARANCE - hit.gap) / slope.y;
        } else {
            met.normals[met.count++] = hit.normal;
            clear = CLEARANCE - hit.gap;
            s->lowest_block = min_double(s->lowest_block, hit.point.y);
        }
        s->walls = upright_on(slope, &met);
    }
}

/* ---- The ground ---------------------------------------------------------------------------- */

/* Looks down for ground just beyond a steep contact, from the plane that the capsule touches. */
static ground tread_beyond(const walker *w, const contact *at, double reach) {
    vec outward = {at->normal.x, 0, at->normal.z};
    double steepness = vec_length(outward) / at->normal.y;
    reach = min_double(reach, w->step_height / steepness);
    vec from = vec_step(at->point, vec_unit(outward), -reach);
    from.y += reach * steepness + CLEARANCE;
    contact tread;
    double range = reach * (steepness + w->slope_tan) + 2 * CLEARANCE;
    if (!surfaces_cast(&w->world, from, DOWN, range, &tread) || tread.normal.y < w->slope_cos) {
        return (ground){0};
    }
    vec point = tread.point.y > at->point.y + CLEARANCE ? tread.point : at->point;
    return (ground){true, true, point, tread.normal, tread.struck.tag, tread.struck.entity};
}

static ground ground_at(const walker *w, const contact *at) {
    if (at->normal.y >= w->slope_cos) {
        return (ground){true, false, at->point, at->normal, at->struck.tag, at->struck.entity};
    }
    if (at->normal.y < EDGE_UP_MIN) {
        return (ground){0};
    }
    ground near = tread_beyond(w, at, TREAD_NEAR);
    return near.found ? near : tread_beyond(w, at, w->radius / 2);
}

/* Moves up or down, sliding off up to `slides` steep surfaces. True if something holds it: a
 * ceiling, the ground, or steep sides whose crease is as flat as ground may be. */
static bool move_vertically(const walker *w, stance *s, double by_y, int slides) {
    planes met = {.count = 0};
    vec way = by_y > 0 ? UP : DOWN, wish = {0, by_y, 0};
    double clear = 0;
    s->ground.found = false;
    while (met.count < slides) {
        vec by = slide_clear(&met, wish, clear);
        contact hit;
        if (!is_stopped(w, &s->feet, by, &hit)) {
            return false;
        }
        if (by_y < 0) {
            s->ground = ground_at(w, &hit);
        }
        met.normals[met.count++] = hit.normal;
        vec onward = slide_along(&met, way);
        if (s->ground.found || vec_dot(onward, onward) <= 1 - w->slope_cos * w->slope_cos) {
            back_off(&s->feet, by, &hit);
            if (by_y < 0 && !s->ground.found) {
                s->ground = (ground){true, false, s->feet, UP, hit.struck.tag, hit.struck.entity};
            }
            return true;
        }
        wish = vec_scale(wish, 1 - hit.distance);
        clear = CLEARANCE - hit.gap;
    }
    return false;
}

/* Goes down to the ground, if there is any within `reach` whose height is at least `lowest`. */
static void keep_to_ground(const walker *w, stance *s, double reach, double lowest) {
    stance lower = *s;
    if (move_vertically(w, &lower, -reach, PLANES_MAX) && lower.ground.point.y >= lowest) {
        *s = lower;
    } else {
        s->ground.found = false;
    }
}

/* The height from which a stair is measured. One who stands on a floor and only leans on an edge
 * measures from the floor, or any ledge could be climbed. */
static double standing_height(const walker *w, const stance *s) {
    contact floor;
    if (s->ground.is_edge &&
        surfaces_cast(&w->world, vec_step(s->feet, UP, w->radius), DOWN,
                      (w->radius + GROUND_REACH) / w->slope_cos, &floor) &&
        floor.distance * floor.normal.y <= w->radius + GROUND_REACH) {
        return floor.point.y;
    }
    return s->ground.point.y;
}

/* Lifts the feet to `lifted`, moves across and comes down. Replaces `best` if that gets further,
 * and ends on ground no higher than `highest`. */
static void try_stair(const walker *w, vec from, vec wish, double lifted, double highest,
                      stance *best) {
    stance s = {.feet = from};
    vec up = {0, lifted - from.y, 0};
    contact ceiling;
    if (is_stopped(w, &s.feet, up, &ceiling)) {
        back_off(&s.feet, up, &ceiling);
    }
    move_across(w, &s, wish, UP);
    if (vec_dot(vec_sub(s.feet, best->feet), vec_unit(wish)) > GAIN_MIN &&
        move_vertically(w, &s, min_double(from.y - s.feet.y, 0) - w->step_height, 1) &&
        s.ground.point.y <= highest) {
        *best = s;
    }
}

/* Upright walls can close all round one who hangs on an edge under a ceiling, when the way out is
 * downwards. This slides along the surfaces as they are, and replaces `best` if that gets further
 * and lower. Only one who walks away from the edge is let slip with no floor beneath. */
static void try_slipping_down(const walker *w, vec from, vec edge, vec wish, stance *best) {
    stance s = {.feet = from};
    planes met = {.count = 0};
    vec rest = wish;
    double clear = 0;
    contact hit;
    while (met.count < PLANES_MAX && is_stopped(w, &s.feet, slide_clear(&met, rest, clear), &hit)) {
        met.normals[met.count++] = hit.normal;
        rest = vec_scale(rest, 1 - hit.distance);
        clear = CLEARANCE - hit.gap;
    }
    if (s.feet.y < from.y && vec_dot(vec_sub(s.feet, best->feet), vec_unit(wish)) > GAIN_MIN &&
        (vec_dot(wish, vec_sub(from, edge)) > 0 ||
         surfaces_cast(&w->world, vec_step(s.feet, UP, w->radius), DOWN, w->radius + w->step_height,
                       &hit))) {
        keep_to_ground(w, &s, w->step_height, -DBL_MAX);
        *best = s;
    }
}

static void walk_on_ground(const walker *w, stance *s, vec wish) {
    const vec from = s->feet;
    const ground under = s->ground;
    double base = standing_height(w, s), highest = base + w->step_height + CLEARANCE;
    move_across(w, s, wish, under.is_edge ? UP : under.normal);
    double block = s->lowest_block, drop = w->step_height + vec_length(wish) * w->slope_tan;
    keep_to_ground(w, s, max_double(s->feet.y - from.y, 0) + drop + GROUND_REACH,
                   base - drop - CLEARANCE);
    if (block <= highest) {
        try_stair(w, from, wish, highest, highest, s);
    }
    /* Under a lintel there may be room for this stair, and not for the highest. */
    if (block <= highest && block > from.y && s->walls.count > 0) {
        try_stair(w, from, wish, block + CLEARANCE, highest, s);
    }
    if (under.is_edge && s->walls.count > 1 && vec_length(vec_sub(s->feet, from)) < OVERLAP_BORNE) {
        try_slipping_down(w, from, under.point, wish, s);
    }
}

/* ---- Getting out of things ----------------------------------------------------------------- */

static bool is_buried(const walker *w, vec feet) {
    return surfaces_enclose(&w->world, vec_step(feet, UP, w->height / 2), &(triangle){0});
}

/* Pushes it out of shallow overlaps, each time along the surfaces that it has left already. No push
 * is as long as the core is from anything, so none takes it through a surface. False if that does
 * not free it. */
static bool push_out(const walker *w, vec *feet) {
    planes left = {.count = 0};
    vec pushed = *feet;
    double least = w->radius / 2;
    while (left.count < PLANES_MAX) {
        shape body = capsule_at(w, pushed, 0);
        contact deepest;
        if (!surfaces_overlap(&w->world, &body, -OVERLAP_IGNORED, &deepest)) {
            *feet = pushed;
            return true;
        }
        if (-deepest.gap < least) {
            least = -deepest.gap;
            *feet = pushed;
        }
        vec way = slide_along(&left, deepest.normal);
        double gain = vec_length(way); /* for each metre that way */
        if (gain == 0 || -deepest.gap >= w->radius / 2) {
            break;
        }
        pushed = vec_step(pushed, way, min_double(-deepest.gap / gain, w->radius / 2) / gain);
        left.normals[left.count++] = deepest.normal;
    }
    return least <= OVERLAP_BORNE;
}

/* What a place to escape to must offer besides room, from the most choosy search to the least. */
typedef enum escape_rule { ESCAPE_SAME_SIDE, ESCAPE_OVER_FLOOR, ESCAPE_ANYWHERE } escape_rule;

static bool is_way_out(const walker *w, vec feet, vec by, escape_rule rule) {
    shape body = capsule_at(w, vec_add(feet, by), 0);
    contact hit;
    return !surfaces_overlap(&w->world, &body, -CLEARANCE, &hit) &&
           !is_buried(w, vec_add(feet, by)) &&
           (rule == ESCAPE_ANYWHERE ||
            surfaces_cast(&w->world, body.centre, DOWN, EXTENT_MAX, &hit)) &&
           (rule != ESCAPE_SAME_SIDE ||
            !surfaces_cast(&(surfaces){.level = w->world.level, .near = w->world.near},
                           vec_sub(body.centre, by), by, 1, &hit));
}

/* Tries 26 directions in ever wider rings, level ones first. False if none has room. One who is
 * caught under a lift goes a long way, or through the lift, rather than through a wall. */
static bool escape(const walker *w, vec *feet) {
    static const double steps[] = {0, 1, -1};
    const double widest[] = {[ESCAPE_SAME_SIDE] = w->world.solids.world ? 8 * w->height : w->height,
                             [ESCAPE_OVER_FLOOR] = 8 * w->height,
                             [ESCAPE_ANYWHERE] = EXTENT_MAX};
    for (escape_rule rule = ESCAPE_SAME_SIDE; rule <= ESCAPE_ANYWHERE; rule++) {
        double distance = w->radius / 4;
        for (int ring = 0; ring < ESCAPE_RINGS && distance <= widest[rule]; ring++) {
            for (int i = 1; i < 27; i++) {
                vec way = vec_unit((vec){steps[i % 3], steps[i / 9], steps[i / 3 % 3]});
                if (is_way_out(w, *feet, vec_scale(way, distance), rule)) {
                    *feet = vec_step(*feet, way, distance);
                    return true;
                }
            }
            distance *= 1.5;
        }
    }
    return false;
}

/* ---- A whole move -------------------------------------------------------------------------- */

/* Takes it along with the entity that it stood on, as far as other things let it. */
static void carry(walker *w, stance *s, float *yaw) {
    shape body = capsule_at(w, s->feet, CLEARANCE);
    solid_motion motion;
    w->world.solids.ignore = surfaces_carrier(&w->world, &body, s->feet, GROUND_REACH, &motion);
    if (!w->world.solids.ignore) {
        return;
    }
    stance carried = *s;
    move_vertically(w, &carried, motion.by.y, PLANES_MAX);
    move_across(w, &carried, (vec){motion.by.x, 0, motion.by.z}, UP);
    s->feet = carried.feet;
    w->world.solids.ignore = 0;
    if (yaw && motion.yaw != 0) {
        *yaw = tr_wrap_angle(*yaw + motion.yaw);
    }
}

/* Gathers what one piece of a move will usually ask about. */
static void look_around(walker *w, nearby *near, vec feet, vec piece) {
    double across = vec_length((vec){piece.x, 0, piece.z});
    double side = w->radius + across + GROUND_REACH;
    double stair = w->step_height + across * w->slope_tan + abs_double(piece.y) + 2 * GROUND_REACH;
    surfaces_gather(&w->world, near, vec_sub(feet, (vec){side, stair, side}),
                    vec_add(feet, (vec){side, w->height + stair, side}));
}

static void move_piece(const walker *w, stance *s, vec *velocity, double seconds) {
    vec wish = {velocity->x * seconds, 0, velocity->z * seconds};
    s->walls.count = 0;
    if (!s->ground.found) {
        if (velocity->y > 0 && move_vertically(w, s, velocity->y * seconds, PLANES_MAX)) {
            velocity->y = 0;
        }
        move_across(w, s, wish, UP);
        if (velocity->y < 0) {
            move_vertically(w, s, velocity->y * seconds, PLANES_MAX);
        }
    } else if (vec_dot(wish, wish) > 0) {
        walk_on_ground(w, s, wish);
    }
    vec level = slide_along(&s->walls, (vec){velocity->x, 0, velocity->z});
    *velocity = (vec){level.x, s->ground.found ? 0 : velocity->y, level.z};
}

static double setting(float given, double otherwise, double least, double most) {
    return clamp_double(given > 0 ? given : otherwise, least, most);
}

/* Standing. Sizes that make no capsule become the nearest that do. */
static walker walker_of(const tr_level *level, const tr_character *given) {
    walker w = {.world = {.level = level}, .radius = setting(given->radius, 0.35, 0.05, 100)};
    w.height = setting(given->height, 1.8, 2 * w.radius, 1000);
    w.step_height = setting(given->step_height, 0.3, 0, w.height);
    float slope = (float)setting(given->max_slope, 50 * TR_PI / 180, 0.01, 80 * TR_PI / 180);
    w.slope_cos = tr_cos(slope);
    w.slope_tan = tr_sin(slope) / w.slope_cos;
    return w;
}

tr_hit tr_level_walk(const tr_level *level, const tr_character *given, tr_vec3 *position,
                     tr_vec3 *velocity, bool *crouched, float dt) {
    if (!body_may_move(level, "tr_level_walk", *position, *velocity, dt)) {
        return (tr_hit){0};
    }
    tr_character character = abi_character(given);
    walker w = walker_of(level, &character);
    w.world.solids = solids_for_body(level, position);
    w.world.solids.filter = character.filter;
    w.world.solids.context = character.context;
    stance s = {.feet = vec_of(*position)};
    vec speed = vec_of(*velocity);
    int pieces = 1 + (int)min_double(vec_length(speed) * dt / (w.radius / 2), PIECES_MAX - 1);
    double seconds = (double)dt / pieces, standing = w.height;
    nearby near;
    look_around(&w, &near, s.feet, vec_scale(speed, seconds));

    if (crouched && (*crouched || character.crouch)) {
        w.height = setting(character.crouch_height, standing * 2 / 3, 2 * w.radius, standing);
    }
    solid_asker *rider = solids_rider(level, *position);
    if (rider) {
        carry(&w, &s, character.yaw);
    }
    w.world.solids.without_guessed_players = true;
    if ((is_buried(&w, s.feet) || !push_out(&w, &s.feet)) && !escape(&w, &s.feet)) {
        *velocity = tr_v3(0, 0, 0);
        return (tr_hit){0};
    }
    w.world.solids.without_guessed_players = false;
    if (rider) {
        rider->displaced = vec_narrow(vec_sub(s.feet, vec_of(*position)));
    }
    if (crouched) {
        vec risen = s.feet;
        contact ceiling;
        *crouched =
            character.crouch || is_stopped(&w, &risen, (vec){0, standing - w.height, 0}, &ceiling);
        w.height = *crouched ? w.height : standing;
    }

    if (speed.y <= 0) {
        keep_to_ground(&w, &s, GROUND_REACH, -DBL_MAX);
    }
    for (int piece = 0; piece < pieces; piece++) {
        if (piece > 0) {
            look_around(&w, &near, s.feet, vec_scale(speed, seconds));
        }
        move_piece(&w, &s, &speed, seconds);
    }
    rounding_name_coarse(level, *position, position);
    *position = vec_narrow(s.feet);
    *velocity = vec_narrow(speed);
    if (!s.ground.found) {
        return (tr_hit){0};
    }
    return (tr_hit){.hit = true,
                    .entity = s.ground.entity,
                    .seen = s.ground.entity,
                    .part = s.ground.tag,
                    .point = vec_narrow(s.ground.point),
                    .normal = vec_narrow(s.ground.normal)};
}
