/* How a level is stored, for the files of src/sim that search it. */
#pragma once

#include "sim/level.h"
#include "sim/navigation.h"

enum { LEVEL_BOXES_MAX = 4096, LEVEL_SAMPLES_MAX = 1025 };

/* Positions are rounded after every tick, which can leave a body this far inside a wall. */
#define SKIN 0.02f
/* A gap this small counts as contact. */
#define TOUCH 0.001f

/* A tree of bounds, flattened: a branch is followed by its contents, and `after` skips them. */
typedef struct level_node {
    tr_box bounds;
    int32_t box; /* a leaf's index, or -1 */
    uint32_t after;
} level_node;

/* How rays and slides reach a mesh, so that a game with none has no code for one in its wasm. */
typedef struct mesh_calls {
    void (*cast)(const mesh *in, const tr_ray *ray, tr_hit *hit);
    /* If the mesh is within `travel` metres up or down an axis, moves a body to it and returns
     * true. That is backwards if the body's skin is in it already. */
    bool (*stop)(const tr_level *level, const tr_box *body, tr_vec3 *position, int axis, float sign,
                 float travel);
} mesh_calls;

/* A level asset, checked. Both point into its file. */
struct baked_asset {
    mesh mesh;
    navigation navigation;
};

struct tr_level {
    tr_box *boxes;
    level_node *nodes; /* only leaves until the building is done */
    uint32_t box_count, node_count;
    tr_heightfield terrain; /* `heights` is NULL with none */
    float terrain_top;
    tr_box open; /* the space inside the floor and outer walls; endless where there are none */
    bool cover;
    bool borrows_heights;
    const mesh_calls *mesh_calls; /* NULL with no baked file */
    uint64_t hash;
    const char *refusal;
    tr_world *world;           /* only in a world's own copy */
    struct rounding *rounding; /* likewise: see sim/rounding.h */
    struct solids *solids;     /* likewise: see sim/solids.h */
    mesh mesh;
    navigation navigation;
    asset_set assets;
};

static inline bool level_has_mesh(const tr_level *level) {
    return level->mesh_calls != NULL;
}

/* A body at a position, without its skin. */
static inline tr_box body_core(const tr_box *body, tr_vec3 position) {
    tr_vec3 skin = tr_v3(SKIN, SKIN, SKIN);
    return (tr_box){tr_add(tr_add(position, body->min), skin),
                    tr_sub(tr_add(position, body->max), skin), 0};
}

/* The nodes that a search has yet to look at. */
typedef struct level_span {
    uint32_t next, end;
} level_span;

/* Each box of the span that overlaps `region`, then NULL. */
static inline const tr_box *level_next_in(const tr_level *level, const tr_box *region,
                                          level_span *span) {
    while (span->next < span->end) {
        const level_node *node = &level->nodes[span->next];
        bool inside = boxes_overlap(&node->bounds, region);
        span->next = inside ? span->next + 1 : node->after;
        if (inside && node->box >= 0) {
            return &node->bounds;
        }
    }
    return NULL;
}

static inline size_t terrain_samples(const tr_heightfield *terrain) {
    return terrain->heights ? (size_t)terrain->columns * terrain->rows : 0;
}

/* NULL, or why no heightfield can have that shape. */
const char *terrain_refusal(const tr_heightfield *shape);
/* Works out all but `terrain_top`, once the boxes and heights are there. False with a `refusal`. */
bool level_finish(tr_level *level);
/* Sets `open` and `cover`, once the boxes are all there. */
void level_find_cover(tr_level *level);
/* Replaces `hit` if the ray meets the heightfield before hit->distance. */
void level_cast_terrain(const tr_level *level, const tr_ray *ray, tr_hit *hit);
/* Moves a body along one axis, and returns true if a box or the mesh stops it. */
bool level_advance(const tr_level *level, const tr_box *body, tr_vec3 *position, int axis,
                   float distance);
/* tr_level_slide, without and with regard to rounding. */
bool level_slide(const tr_level *level, const tr_box *body, tr_vec3 *position, tr_vec3 *velocity,
                 float dt);
bool rounding_slide(const tr_level *level, const tr_box *body, tr_vec3 *position, tr_vec3 *velocity,
                    float dt);
