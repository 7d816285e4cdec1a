/* Points for the tests of distances and nearest neighbours, and the oracle's arithmetic. */
#ifndef POINTS_H
#define POINTS_H

#include "draw.h"
#include "lanewise/metric.h"

enum { MOST_DIMENSIONS = 320 };

typedef struct point_sets {
    lw_space space;
    double weights[MOST_DIMENSIONS];
    int64_t count;
    int64_t query_count;
    array *points;
    array *queries; /* may be `points` */
} point_sets;

/* Mostly few dimensions. */
void draw_space(trial *t, point_sets *sets, int most_dimensions);

/* Fills both arrays from one of several distributions, and may punch holes in them. */
void draw_points(trial *t, const point_sets *sets);

/* How many differences of coordinates a case may take on this target. */
int64_t affordable_differences(const session *on);

/* The sum between a row of one array and a row of another, as lanewise/metric.h defines it. */
double sum_between(const lw_space *space, const void *a, int64_t i, const void *b, int64_t j);
double distance_of(const lw_space *space, double sum);
bool is_hole(const lw_space *space, const void *points, int64_t i);

typedef struct neighbor {
    double sum;
    int64_t index;
} neighbor;

/* Moves the first k by sum and then by index to the front, in order, and says how many they are. */
int64_t keep_nearest(neighbor *candidates, int64_t count, int64_t k);

/* Expects `count` neighbours in a query's row of k, and then none. */
void expect_row(const lw_space *space, const neighbor *found, int64_t count, int64_t query,
                int64_t k, const array *distances, const array *indices);

#endif
