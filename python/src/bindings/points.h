/* Reading points and their space, for the bindings of distances and nearest neighbours. */
#ifndef LWI_PY_POINTS_H
#define LWI_PY_POINTS_H

#include "binding.h"
#include "lanewise/metric.h"

/* An arranged array whose last axis holds coordinates, or which is a list of points on a line. */
typedef struct py_points {
    py_array *array;
    py_dims shape; /* without the coordinates' axis */
    int64_t count;
} py_points;

/* Reads points, the metric and the weights, and also `queries` unless that is NULL. The space has
 * the wider type of the two arrays. */
lw_space lwi_py_read_space(py_call *call, py_points *points, py_points *queries);

/* Reads `queries` as points of a space's type and dimensions. */
py_points lwi_py_read_queries(py_call *call, lw_type type, int dimensions);

/* Lets Ctrl-C stop a call that may compare this many pairs. */
void lwi_py_expect_pairs(py_call *call, int64_t count, int64_t query_count);

#endif
