#include "lanewise/distances.h"
#include "functions.h"
#include "points.h"

const char lwi_py_distances_doc[] =
    "distances(queries, points, metric='euclidean', weights=None, *, out=None, device=None)\n--\n\n"
    "Return the distance of every pair, with a row for each query and a column for each point.\n\n"
    "The last axes hold the coordinates. `metric` is 'euclidean', 'sqeuclidean' or 'manhattan',\n"
    "and `weights` multiply each dimension's term.";

PyObject *lwi_py_distances(py_call *call) {
    py_points points;
    py_points queries;
    const lw_space space = lwi_py_read_space(call, &points, &queries);
    py_array *matrix =
        lwi_py_output(call, (py_output){queries.array, (int)space.type, queries.shape, points.shape,
                                        .out = ARG_OUT});
    lwi_py_expect_pairs(call, points.count, queries.count);
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_distances(call->context, space, queries.array->data, queries.count,
                                      points.array->data, points.count, matrix->data));
    }
    return lwi_py_result(call, matrix);
}

const char lwi_py_nearest_doc[] =
    "nearest(queries, points, metric='euclidean', weights=None, *, device=None)\n--\n\n"
    "Return (distances, indices): each row's minimum in distances(), which is never stored.\n\n"
    "Ties go to the first point. A row with no finite distance gives inf and -1.";

PyObject *lwi_py_nearest(py_call *call) {
    py_points points;
    py_points queries;
    const lw_space space = lwi_py_read_space(call, &points, &queries);
    py_array *outputs[] = {
        lwi_py_output(call, (py_output){queries.array, (int)space.type, .outer = queries.shape}),
        lwi_py_output(call, (py_output){queries.array, LW_I64, .outer = queries.shape})};
    lwi_py_expect_pairs(call, points.count, queries.count);
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_nearest(call->context, space, queries.array->data, queries.count,
                                    points.array->data, points.count, outputs[0]->data,
                                    outputs[1]->data));
    }
    return lwi_py_results(call, outputs, 2);
}
