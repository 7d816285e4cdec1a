#include "bindings/vector.h"
#include "lanewise/vector.h"

enum { MOST_ITEMS = LW_MAX_TERMS / 2 };

py_array *lwi_py_reals(py_call *call, py_parameter parameter) {
    py_array *array = lwi_py_read(call, parameter, NUMBERS);
    if (!call->failed && array->type < LW_F32) {
        lwi_py_cast(call, array, LW_F64);
    }
    lwi_py_arrange(call, array, (py_move){0}, DENSE);
    return array;
}

static const py_array *reals_like(py_call *call, py_parameter parameter, const py_array *model,
                                  py_dims shape) {
    const py_array *array = lwi_py_reals(call, parameter);
    lwi_py_expect_element(call, array, model, model->element);
    lwi_py_expect_shape(call, array, shape, (py_dims){0});
    return array;
}

py_vectors lwi_py_vectors(py_call *call, const py_array *x) {
    const bool batched = lwi_py_flag(call, ARG_BATCHED);
    const int axes = x->ndim - batched >= 2 ? x->ndim - 1 : x->ndim;
    const int64_t dimension = product_of(dims_from(x, axes));
    if (dimension < 1 || dimension > LW_MAX_DIMENSION) {
        lwi_py_fail(call, PyExc_ValueError, x->parameter,
                    "has vectors of %lld components along its last axis, not 1 to 2^20",
                    (long long)dimension);
    }
    const py_dims each = dims_before(x, axes);
    py_vectors vectors = {(int)dimension, lw_whole(product_of(each)), each, 0};
    if (batched && x->ndim == 0) {
        lwi_py_fail(call, PyExc_ValueError, x->parameter, "is a scalar, which has no axis");
    } else if (call->given[ARG_OFFSETS] != NULL) {
        const py_array *offsets = lwi_py_input(call, ARG_OFFSETS, OFFSETS);
        if (batched || axes != 1 || offsets->ndim != 1 || offsets->count == 0) {
            lwi_py_fail(
                call, PyExc_ValueError, ARG_OFFSETS,
                "must be n + 1 integers, for an array of one or two axes that is not batched");
        }
        vectors.shape = lw_segments(product_of(each), offsets->data, offsets->count - 1);
        vectors.system_axes = 1;
        call->must_wait = true;
    } else if (batched) {
        const int64_t length = product_of((py_dims){each.lengths + 1, axes - 1});
        vectors.shape = lw_rows(x->lengths[0], length, length);
        vectors.system_axes = 1;
    }
    return vectors;
}

static double factor_of(py_call *call) {
    py_number number = {.real = 1};
    (void)lwi_py_number(call, ARG_FACTOR, LW_F64, &number);
    return number.real;
}

static py_array *output_of(py_call *call, const py_array *x, py_dims shape) {
    return lwi_py_output(
        call, (py_output){.model = x, .element = x->element, .outer = shape, .out = ARG_OUT});
}

const char lwi_py_scale_doc[] = "scale(x, factor, *, out=None, device=None)\n--\n\n"
                                "Return factor * x. `out` may be x. A factor of 0 gives zeros.";

PyObject *lwi_py_scale(py_call *call) {
    const py_array *x = lwi_py_reals(call, ARG_X);
    const double factor = factor_of(call);
    py_array *output = output_of(call, x, dims_of(x));
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_scale(call->context, x->type, x->count, factor, x->data, output->data));
    }
    return lwi_py_result(call, output);
}

const char lwi_py_axpy_doc[] = "axpy(factor, x, y, *, out=None, device=None)\n--\n\n"
                               "Return factor * x + y. With out=y, this is y += factor * x.";

PyObject *lwi_py_axpy(py_call *call) {
    const double factor = factor_of(call);
    const py_array *x = lwi_py_reals(call, ARG_X);
    const py_array *y = reals_like(call, ARG_Y, x, dims_of(x));
    py_array *output = output_of(call, x, dims_of(x));
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_axpy(call->context, x->type, x->count, factor, x->data, y->data,
                                 output->data));
    }
    return lwi_py_result(call, output);
}

/* `other` is the argument that says which of the three calls this is. */
static PyObject *for_each_vector(py_call *call, py_parameter other) {
    const py_array *x = lwi_py_reals(call, ARG_X);
    const py_vectors vectors = lwi_py_vectors(call, x);
    const py_array *y =
        other == ARG_NONE ? x
                          : reals_like(call, other, x, other == ARG_Y ? dims_of(x) : vectors.each);
    const double factor = factor_of(call);
    py_array *output = output_of(call, x, vectors.each);
    if (!lwi_py_begin(call)) {
        return NULL;
    }
    const int dimension = vectors.dimension;
    const int64_t count = output->count;
    if (other == ARG_Y) {
        lwi_py_end(call, lw_dots(call->context, x->type, dimension, count, x->data, y->data,
                                 output->data));
    } else if (other == ARG_WEIGHTS) {
        lwi_py_end(call, lw_weighted_squares(call->context, x->type, dimension, count, factor,
                                             y->data, x->data, output->data));
    } else {
        lwi_py_end(call, lw_norms(call->context, x->type, dimension, count, x->data, output->data));
    }
    return lwi_py_result(call, output);
}

const char lwi_py_dots_doc[] =
    "dots(x, y, *, out=None, device=None)\n--\n\n"
    "Return the dot product of each vector of x with the same vector of y.\n\n"
    "Vectors lie along the last axis. In an array of one axis, each element is a vector.";

PyObject *lwi_py_dots(py_call *call) {
    return for_each_vector(call, ARG_Y);
}

const char lwi_py_norms_doc[] = "norms(x, *, out=None, device=None)\n--\n\n"
                                "Return the length of each vector of x.";

PyObject *lwi_py_norms(py_call *call) {
    return for_each_vector(call, ARG_NONE);
}

const char lwi_py_weighted_squares_doc[] =
    "weighted_squares(x, weights, factor=1.0, *, out=None, device=None)\n--\n\n"
    "Return factor * weights[i] * |x[i]|^2 for each vector, such as its kinetic energy.";

PyObject *lwi_py_weighted_squares(py_call *call) {
    return for_each_vector(call, ARG_WEIGHTS);
}

/* `norm` is lw_norm or lw_largest_norm, or NULL for lw_dot. */
static PyObject *for_each_system(py_call *call, __typeof__(lw_norm) *norm) {
    const py_array *x = lwi_py_reals(call, ARG_X);
    const py_array *y = norm == NULL ? reals_like(call, ARG_Y, x, dims_of(x)) : x;
    const py_vectors vectors = lwi_py_vectors(call, x);
    py_array *output = output_of(call, x, (py_dims){&vectors.shape.groups, vectors.system_axes});
    if (lwi_py_begin(call)) {
        lwi_py_end(call, norm != NULL ? norm(call->context, x->type, vectors.dimension,
                                             vectors.shape, x->data, output->data)
                                      : lw_dot(call->context, x->type, vectors.dimension,
                                               vectors.shape, x->data, y->data, output->data));
    }
    return lwi_py_result(call, output);
}

const char lwi_py_dot_doc[] =
    "dot(x, y, *, offsets=None, batched=False, out=None, device=None)\n--\n\n"
    "Return the sum of x * y, with the same bits for any number of threads.\n\n"
    "There is a result for each system if `offsets` divides the vectors among systems, or\n"
    "if `batched` says that the first axis does.";

PyObject *lwi_py_dot(py_call *call) {
    return for_each_system(call, NULL);
}

const char lwi_py_norm_doc[] =
    "norm(x, *, offsets=None, batched=False, out=None, device=None)\n--\n\n"
    "Return the square root of dot(x, x).";

PyObject *lwi_py_norm(py_call *call) {
    return for_each_system(call, lw_norm);
}

const char lwi_py_largest_norm_doc[] =
    "largest_norm(x, *, offsets=None, batched=False, out=None, device=None)\n--\n\n"
    "Return the length of the longest vector: 0 if there is none, NaN if any is NaN.\n\n"
    "`offsets` and `batched` are as for dot.";

PyObject *lwi_py_largest_norm(py_call *call) {
    return for_each_system(call, lw_largest_norm);
}

/* Returns a new tuple of an argument's items, each a tuple of two, and sets *count. */
static PyObject *couples_of(py_call *call, py_parameter parameter, int *count) {
    PyObject *items = PySequence_Tuple(call->given[parameter]);
    if (items == NULL) {
        lwi_py_blame(call, parameter);
        return NULL;
    }
    const Py_ssize_t size = PyTuple_Size(items);
    bool right = size >= 1 && size <= MOST_ITEMS;
    for (Py_ssize_t i = 0; right && i < size; i++) {
        PyObject *item = PyTuple_GetItem(items, i);
        right = PyTuple_Check(item) && PyTuple_Size(item) == 2;
    }
    if (!right) {
        lwi_py_fail(call, PyExc_ValueError, parameter, "must be 1 to %d tuples of two", MOST_ITEMS);
        Py_CLEAR(items);
    }
    *count = (int)size;
    return items;
}

/* Makes half of a couple stand for the whole argument. */
static void select_half(py_call *call, py_parameter parameter, PyObject *items, int item,
                        int half) {
    call->given[parameter] = PyTuple_GetItem(PyTuple_GetItem(items, item), half);
}

/* Reads that half as an array like *first, which is NULL for the first. */
static const void *read_half(py_call *call, py_parameter parameter, const py_array **first) {
    if (*first == NULL) {
        *first = lwi_py_reals(call, parameter);
        return (*first)->data;
    }
    return reals_like(call, parameter, *first, dims_of(*first))->data;
}

const char lwi_py_combine_doc[] =
    "combine(terms, *, out=None, device=None)\n--\n\n"
    "Return the sum of factor * x over up to 24 terms (factor, x), in one pass.\n\n"
    "`out` may be any of the arrays. A term whose factor is 0 is left out.";

PyObject *lwi_py_combine(py_call *call) {
    int count = 0;
    PyObject *items = couples_of(call, ARG_TERMS, &count);
    if (items == NULL) {
        return NULL;
    }
    lw_term terms[MOST_ITEMS];
    const py_array *x = NULL;
    int i = 0;
    do {
        py_number factor = {0};
        select_half(call, ARG_TERMS, items, i, 0);
        (void)lwi_py_number(call, ARG_TERMS, LW_F64, &factor);
        select_half(call, ARG_TERMS, items, i, 1);
        terms[i] = (lw_term){NULL, factor.real, read_half(call, ARG_TERMS, &x)};
    } while (++i < count);
    Py_DECREF(items);
    py_array *output = output_of(call, x, dims_of(x));
    for (i = 0; i < count; i++) {
        terms[i].output = output->data;
    }
    if (lwi_py_begin(call)) {
        lwi_py_end(call,
                   lw_combine(call->context, x->type, 1, lw_whole(x->count), terms, count, NULL));
    }
    return lwi_py_result(call, output);
}

const char lwi_py_measure_doc[] =
    "measure(pairs, *, offsets=None, batched=False, out=None, device=None)\n--\n\n"
    "Return a float64 row for each of up to 24 pairs of arrays (x, y), in one pass.\n\n"
    "A row holds the sum of dots(x, y), and the greatest of those and 0. With `offsets` or\n"
    "`batched`, as for dot, the result has a first axis for the systems.";

PyObject *lwi_py_measure(py_call *call) {
    int count = 0;
    PyObject *items = couples_of(call, ARG_PAIRS, &count);
    if (items == NULL) {
        return NULL;
    }
    lw_pair pairs[MOST_ITEMS];
    const py_array *x = NULL;
    int i = 0;
    do {
        select_half(call, ARG_PAIRS, items, i, 0);
        const void *first = read_half(call, ARG_PAIRS, &x);
        select_half(call, ARG_PAIRS, items, i, 1);
        pairs[i] = (lw_pair){first, read_half(call, ARG_PAIRS, &x), true};
    } while (++i < count);
    Py_DECREF(items);
    const py_vectors vectors = lwi_py_vectors(call, x);
    const int64_t table[] = {count, 2};
    py_array *output =
        lwi_py_output(call, (py_output){.model = x,
                                        .element = LW_F64,
                                        .outer = {&vectors.shape.groups, vectors.system_axes},
                                        .inner = {table, 2},
                                        .out = ARG_OUT});
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_measure(call->context, x->type, vectors.dimension, vectors.shape, pairs,
                                    count, output->data));
    }
    return lwi_py_result(call, output);
}
