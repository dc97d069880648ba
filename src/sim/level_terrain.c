/* The heightfield's surface. Each cell is two triangles, which meet on the diagonal from
 * (column + 1, row) to (column, row + 1). */
#include <float.h>

#include "sim/level_shapes.h"

/* The plane under a point: its height there, and its rise per metre along x and z. */
typedef struct facet {
    float height, slope_x, slope_z;
} facet;

static facet facet_at(const tr_heightfield *terrain, float x, float z) {
    float free_u = (x - terrain->origin.x) / terrain->spacing;
    float free_v = (z - terrain->origin.z) / terrain->spacing;
    float u = tr_clamp(free_u, 0, (float)(terrain->columns - 1));
    float v = tr_clamp(free_v, 0, (float)(terrain->rows - 1));
    uint32_t column = (uint32_t)tr_min(u, (float)(terrain->columns - 2));
    uint32_t row = (uint32_t)tr_min(v, (float)(terrain->rows - 2));
    const float *first = &terrain->heights[row * terrain->columns + column];
    const float *next = first + terrain->columns;
    float across = u - (float)column, down = v - (float)row;

    bool second = across + down > 1;
    float rise_x = second ? next[1] - next[0] : first[1] - first[0];
    float rise_z = second ? next[1] - first[1] : next[0] - first[0];
    float height = second ? next[1] + rise_x * (across - 1) + rise_z * (down - 1)
                          : first[0] + rise_x * across + rise_z * down;
    return (facet){terrain->origin.y + height, u == free_u ? rise_x / terrain->spacing : 0,
                   v == free_v ? rise_z / terrain->spacing : 0};
}

float tr_level_height(const tr_level *level, float x, float z) {
    return level->terrain.heights ? facet_at(&level->terrain, x, z).height : 0;
}

/* A ray's way across one family of creases, which lie where a coordinate is 0, 1, ..., `last`. */
typedef struct creases {
    double start, per_metre;
    int32_t next, last;
} creases;

static creases creases_ahead(double start, double per_metre, uint32_t last) {
    double inside = start > last ? last : start > 0 ? start : 0;
    return (creases){start, per_metre, (int32_t)inside, (int32_t)last};
}

/* The distance of the first crease beyond `passed`. */
static double next_crease(creases *family, double passed) {
    for (; family->per_metre != 0 && family->next >= 0 && family->next <= family->last;
         family->next += family->per_metre > 0 ? 1 : -1) {
        double distance = (family->next - family->start) / family->per_metre;
        if (distance > passed) {
            return distance;
        }
    }
    return DBL_MAX;
}

static tr_vec3 point_at(const tr_ray *ray, double distance) {
    return tr_add(ray->origin, tr_scale(ray->direction, (float)distance));
}

static double clearance(const tr_heightfield *terrain, const tr_ray *ray, double distance) {
    tr_vec3 point = point_at(ray, distance);
    return (double)point.y - facet_at(terrain, point.x, point.z).height;
}

/* Between two creases the ray's height above the ground is linear, so looking at each is exact. */
void level_cast_terrain(const tr_level *level, const tr_ray *ray, tr_hit *hit) {
    const tr_heightfield *terrain = &level->terrain;
    double end = tr_min(hit->distance, 1e8f);
    if (!terrain->heights || tr_min(ray->origin.y, point_at(ray, end).y) > level->terrain_top) {
        return;
    }
    double per_metre = 1.0 / terrain->spacing;
    double u = (ray->origin.x - terrain->origin.x) * per_metre, du = ray->direction.x * per_metre;
    double v = (ray->origin.z - terrain->origin.z) * per_metre, dv = ray->direction.z * per_metre;
    creases families[] = {creases_ahead(u, du, terrain->columns - 1),
                          creases_ahead(v, dv, terrain->rows - 1),
                          creases_ahead(u + v, du + dv, terrain->columns + terrain->rows - 2)};
    double from = 0, to = 0, before = 0, after = clearance(terrain, ray, 0);
    while (after > 0 && to < end) {
        from = to;
        before = after;
        to = end;
        for (size_t i = 0; i < TR_COUNT(families); i++) {
            double crease = next_crease(&families[i], from);
            to = crease < to ? crease : to;
        }
        after = clearance(terrain, ray, to);
    }
    if (after <= 0) {
        tr_vec3 middle = point_at(ray, (from + to) / 2);
        facet struck = facet_at(terrain, middle.x, middle.z);
        hit->hit = true;
        hit->part = terrain->tag;
        hit->distance = to > 0 ? (float)(from + (to - from) * before / (before - after)) : 0;
        hit->normal = tr_normalize(tr_v3(-struck.slope_x, 1, -struck.slope_z));
    }
}
