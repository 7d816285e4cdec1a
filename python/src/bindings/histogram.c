#include "lanewise/histogram.h"
#include "functions.h"

#include <math.h>

static py_array *new_counts(py_call *call, const py_array *x, const int64_t *bins) {
    return lwi_py_output(
        call, (py_output){.model = x, .element = LW_I64, .outer = {bins, 1}, .out = ARG_OUT});
}

void lwi_py_range(py_call *call, double *lower, double *upper) {
    PyObject *pair = PySequence_Tuple(call->given[ARG_RANGE]);
    if (pair != NULL && PyTuple_Size(pair) != 2) {
        lwi_py_fail(call, PyExc_ValueError, ARG_RANGE, "must be (lower, upper)");
    } else if (pair == NULL || !PyArg_ParseTuple(pair, "dd", lower, upper)) {
        lwi_py_blame(call, ARG_RANGE);
    }
    Py_XDECREF(pair);
}

/* As NumPy chooses it. */
static void choose_range(py_call *call, const py_array *x, double *lower, double *upper) {
    if (x->count != 0) {
        lwi_py_find_range(call, x, lower, upper);
    }
    if (!isfinite(*lower) || !isfinite(*upper)) {
        lwi_py_fail(call, PyExc_ValueError, ARG_X, "holds NaN or infinity, so give a range");
    } else if (*lower == *upper) {
        *lower -= 0.5;
        *upper += 0.5;
    }
}

const char lwi_py_histogram_doc[] =
    "histogram(x, bins=10, range=None, *, out=None, device=None)\n--\n\n"
    "Return int64 counts of the elements in `bins` bins of equal width.\n\n"
    "`range` is (lower, upper), by default the least and greatest elements, and the edges\n"
    "are numpy.linspace(lower, upper, bins + 1). A bin includes its lower edge, and the\n"
    "last includes both. NaN and elements outside the range are not counted.";

PyObject *lwi_py_histogram(py_call *call) {
    enum { DEFAULT_BINS = 10 };
    py_array *x = lwi_py_read(call, ARG_X, NUMBERS);
    const int64_t bins = lwi_py_integer(call, ARG_BINS, DEFAULT_BINS, 1, LW_MAX_BINS);
    lwi_py_arrange(call, x, (py_move){0}, ANY_ORDER);
    py_array *counts = new_counts(call, x, &bins);
    double lower = 0;
    double upper = 1;
    if (call->given[ARG_RANGE] == NULL) {
        choose_range(call, x, &lower, &upper);
    } else if (!call->failed) {
        lwi_py_range(call, &lower, &upper);
    }
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_histogram(call->context, x->type, x->data, x->count, lower, upper, bins,
                                      counts->data));
    }
    return lwi_py_result(call, counts);
}

static int64_t bins_needed(py_call *call, const py_array *x) {
    double lowest = 0;
    double highest = -1;
    if (x->count != 0) {
        lwi_py_find_range(call, x, &lowest, &highest);
    }
    if (lowest < 0 || highest >= (double)LW_MAX_BINS) {
        lwi_py_fail(call, PyExc_ValueError, ARG_X, "holds a number outside 0..%lld",
                    (long long)LW_MAX_BINS - 1);
        return 0;
    }
    return (int64_t)highest + 1;
}

const char lwi_py_bincount_doc[] =
    "bincount(x, bins=None, *, out=None, device=None)\n--\n\n"
    "Return int64 counts of how often each of 0..bins - 1 occurs among the integers x.\n\n"
    "`bins` is by default one more than the greatest. Any other element is a ValueError.";

PyObject *lwi_py_bincount(py_call *call) {
    py_array *x = lwi_py_read(call, ARG_X, NUMBERS);
    if (x->exchanged_type.code == DL_FLOAT && x->count != 0) {
        lwi_py_fail(call, PyExc_TypeError, ARG_X, "must hold integers; use histogram for floats");
    }
    lwi_py_arrange(call, x, (py_move){0}, ANY_ORDER);
    const bool bins_given = call->given[ARG_BINS] != NULL;
    const int64_t bins =
        bins_given ? lwi_py_integer(call, ARG_BINS, 0, 1, LW_MAX_BINS) : bins_needed(call, x);
    py_array *counts = new_counts(call, x, &bins);
    call->must_wait |= bins_given;
    if (bins != 0 && lwi_py_begin(call)) {
        lwi_py_end(call, lw_bincount(call->context, x->count != 0 ? x->type : LW_U8, x->data,
                                     x->count, bins, counts->data));
    }
    return lwi_py_result(call, counts);
}
