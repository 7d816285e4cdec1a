#include "points.h"
#include "functions.h"
#include "internal.h"

/* Floats hold the squared differences of 8-bit integers exactly, and not those of wider ones. */
static lw_type type_for(const py_array *array) {
    return array->element == LW_F32 || array->item_size == 1 ? LW_F32 : LW_F64;
}

static py_points arrange_points(py_call *call, py_array *array, lw_type type, int dimensions) {
    if (!call->failed && array->element != (int)type) {
        lwi_py_cast(call, array, (int)type);
    }
    lwi_py_arrange(call, array, (py_move){0}, DENSE);
    const bool bare = array->ndim <= 1 && (dimensions == 1 || array->count == 0);
    const py_dims shape = dims_before(array, bare ? array->ndim : array->ndim - 1);
    if (!bare && (array->ndim == 0 || array->lengths[array->ndim - 1] != dimensions)) {
        lwi_py_expect_shape(call, array, shape, (py_dims){&(int64_t){dimensions}, 1});
    }
    return (py_points){array, shape, product_of(shape)};
}

py_points lwi_py_read_queries(py_call *call, lw_type type, int dimensions) {
    return arrange_points(call, lwi_py_read(call, ARG_QUERIES, NUMBERS), type, dimensions);
}

/* The library takes weights on the host, so those of another library go by way of a list. */
static const double *read_weights(py_call *call, int dimensions) {
    PyObject *given = call->given[ARG_WEIGHTS];
    if (given == NULL || call->failed) {
        return NULL;
    }
    const bool foreign = !PyArray_Check(given) && PyObject_HasAttrString(given, "tolist");
    PyObject *on_host = foreign ? PyObject_CallMethod(given, "tolist", NULL) : Py_NewRef(given);
    if (on_host == NULL) {
        lwi_py_blame(call, ARG_WEIGHTS);
        return NULL;
    }
    call->given[ARG_WEIGHTS] = on_host;
    py_array *weights = lwi_py_read(call, ARG_WEIGHTS, NUMBERS);
    call->given[ARG_WEIGHTS] = given;
    Py_DECREF(on_host);
    if (weights->gpu != ON_HOST) {
        lwi_py_fail(call, PyExc_TypeError, ARG_WEIGHTS, "must be on the host");
    }
    lwi_py_expect_shape(call, weights, (py_dims){&(int64_t){dimensions}, 1}, (py_dims){0});
    return arrange_points(call, weights, LW_F64, 1).array->data;
}

/* As in NumPy, Python's own numbers take the type of the array beside them. */
static bool has_own_type(PyObject *given) {
    return !Py_IS_TYPE(given, &PyList_Type) && !Py_IS_TYPE(given, &PyTuple_Type) &&
           !Py_IS_TYPE(given, &PyFloat_Type) && !Py_IS_TYPE(given, &PyLong_Type);
}

lw_space lwi_py_read_space(py_call *call, py_points *points, py_points *queries) {
    static const char *const metrics[] = {"euclidean", "sqeuclidean", "manhattan", NULL};
    py_array *array = lwi_py_read(call, ARG_POINTS, NUMBERS);
    py_array *others = queries != NULL ? lwi_py_read(call, ARG_QUERIES, NUMBERS) : NULL;
    const int64_t columns = array->ndim > 1 ? array->lengths[array->ndim - 1] : 1;
    if (array->ndim == 0 || columns < 1 || columns > LW_MAX_POINT_DIMENSIONS) {
        lwi_py_fail(call, PyExc_ValueError, ARG_POINTS,
                    "must have a row for each point and 1 to %d columns", LW_MAX_POINT_DIMENSIONS);
    }
    lw_space space = {type_for(array), .dimensions = call->failed ? 1 : (int)columns};
    if (others != NULL && !call->failed && has_own_type(call->given[ARG_QUERIES]) &&
        type_for(others) == LW_F64) {
        space.type = LW_F64;
    }
    *points = arrange_points(call, array, space.type, space.dimensions);
    if (others != NULL) {
        *queries = arrange_points(call, others, space.type, space.dimensions);
    }
    space.metric = (lw_metric)lwi_py_choice(
        call, ARG_METRIC, metrics, "'euclidean', 'sqeuclidean' or 'manhattan'", LW_EUCLIDEAN);
    space.weights = read_weights(call, space.dimensions);
    return space;
}

void lwi_py_expect_pairs(py_call *call, int64_t count, int64_t query_count) {
    enum { LONG_PAIRS = 1 << 16, INTERRUPTIBLE_PAIRS = 1 << 22 };
    const int64_t pairs = product_of((py_dims){(int64_t[]){count, query_count}, 2});
    call->may_be_long = pairs >= LONG_PAIRS;
    call->interruptible = pairs >= INTERRUPTIBLE_PAIRS;
}

const char lwi_py_rgbd_weights_doc[] =
    "rgbd_weights(color_weight, dimensions=6)\n--\n\n"
    "Return the weights for points (x, y, z, r, g, b), or (x, y, z, 1, r, g, b, 1) in 8.\n\n"
    "Position weighs 1 / (1 + color_weight), and colour, in 0..1, weighs color_weight.";

PyObject *lwi_py_rgbd_weights(py_call *call) {
    enum { USUAL = 6, MOST = 8 };
    py_number color_weight = {.real = 0};
    (void)lwi_py_number(call, ARG_COLOR_WEIGHT, LW_F64, &color_weight);
    const npy_intp dimensions = lwi_py_integer(call, ARG_DIMENSIONS, USUAL, USUAL, MOST);
    PyObject *weights = call->failed ? NULL : PyArray_SimpleNew(1, &dimensions, NPY_FLOAT64);
    if (weights != NULL) {
        lwi_py_check(call, lw_rgbd_weights(color_weight.real, (int)dimensions,
                                           PyArray_DATA((PyArrayObject *)weights)));
    }
    if (call->failed) {
        Py_CLEAR(weights);
    }
    return weights;
}
