#include "functions.h"

static py_array *read_keys(py_call *call, lw_sort_options *options) {
    py_array *keys = lwi_py_read(call, ARG_KEYS, NUMBERS);
    const int64_t width = 8 * (int64_t)keys->item_size;
    lw_sort_options_init(options);
    options->descending = lwi_py_flag(call, ARG_DESCENDING);
    options->end_bit = (int)lwi_py_integer(call, ARG_END_BIT, width, 0, width);
    options->begin_bit = (int)lwi_py_integer(call, ARG_BEGIN_BIT, 0, 0, options->end_bit);
    lwi_py_arrange(call, keys, lwi_py_axis(call, keys), DENSE);
    return keys;
}

static py_array *shaped_like(py_call *call, const py_array *model, int element) {
    return lwi_py_output(call, (py_output){.model = model,
                                           .element = element,
                                           .outer = dims_of(model),
                                           .move = model->move,
                                           .out = ARG_OUT});
}

static void *row_of(const py_array *array, const py_array *keys, int64_t row) {
    return array != NULL ? (char *)array->data + (size_t)row * bytes_from(array, keys->ndim - 1)
                         : NULL;
}

/* Without values, `carried` is NULL or receives the indices. */
static void sort_rows(py_call *call, const py_array *keys, const py_array *values,
                      const py_array *sorted, const py_array *carried,
                      const lw_sort_options *options) {
    if (!lwi_py_begin(call)) {
        return;
    }
    const lw_shape rows = rows_of(keys);
    lw_status status = LW_OK;
    for (int64_t row = 0; row < rows.groups && rows.length != 0 && status == LW_OK; row++) {
        const void *input = row_of(keys, keys, row);
        if (values != NULL) {
            status = lw_sort_pairs(call->context, keys->type, input, bytes_from(values, keys->ndim),
                                   row_of(values, keys, row), rows.length,
                                   row_of(sorted, keys, row), row_of(carried, keys, row), options);
        } else if (carried != NULL) {
            status = lw_argsort(call->context, keys->type, input, rows.length, carried->type,
                                row_of(carried, keys, row), options);
        } else {
            status = lw_sort(call->context, keys->type, input, rows.length,
                             row_of(sorted, keys, row), options);
        }
    }
    lwi_py_end(call, status);
}

static PyObject *sort_pairs(py_call *call, const py_array *keys, const lw_sort_options *options) {
    const py_array *values = lwi_py_companion(call, ARG_VALUES, ITEMS, keys);
    const size_t value_size = bytes_from(values, keys->ndim);
    if (value_size < 1 || value_size > LW_MAX_VALUE_SIZE) {
        lwi_py_fail(call, PyExc_ValueError, ARG_VALUES,
                    "has %zu bytes for each key, not 1 to %d; use argsort and gather", value_size,
                    LW_MAX_VALUE_SIZE);
    }
    PyObject *out = call->given[ARG_OUT];
    if (out != NULL && (!PyTuple_Check(out) || PyTuple_Size(out) != 2)) {
        lwi_py_fail(call, PyExc_TypeError, ARG_OUT, "must be a tuple (keys, values)");
        return NULL;
    }
    py_array *outputs[2];
    for (int i = 0; i < 2; i++) {
        call->given[ARG_OUT] = out != NULL ? PyTuple_GetItem(out, i) : NULL;
        outputs[i] = shaped_like(call, i == 0 ? keys : values, ELEMENT_OTHER);
    }
    sort_rows(call, keys, values, outputs[0], outputs[1], options);
    return lwi_py_results(call, outputs, 2);
}

const char lwi_py_sort_doc[] =
    "sort(keys, values=None, descending=False, *, axis=-1, begin_bit=0, end_bit=None, out=None, "
    "device=None)\n--\n\n"
    "Return the keys in order along an axis, or (keys, values).\n\n"
    "The sort is stable in both directions, NaN goes last, and -0.0 equals 0.0. `values`\n"
    "has the keys' shape and perhaps further axes, with 1 to 16 bytes of any type for each\n"
    "key. Integer keys can be compared by bits begin_bit up to end_bit alone. `out` may be\n"
    "the input; with values it is a tuple of two arrays.";

PyObject *lwi_py_sort(py_call *call) {
    lw_sort_options options;
    const py_array *keys = read_keys(call, &options);
    if (call->given[ARG_VALUES] != NULL) {
        return sort_pairs(call, keys, &options);
    }
    py_array *sorted = shaped_like(call, keys, keys->element);
    sort_rows(call, keys, NULL, sorted, NULL, &options);
    return lwi_py_result(call, sorted);
}

const char lwi_py_argsort_doc[] =
    "argsort(keys, descending=False, *, axis=-1, begin_bit=0, end_bit=None, out=None, "
    "device=None)\n--\n\n"
    "Return the int64 indices that put the keys in order along an axis. See sort.";

PyObject *lwi_py_argsort(py_call *call) {
    lw_sort_options options;
    const py_array *keys = read_keys(call, &options);
    py_array *indices = shaped_like(call, keys, LW_I64);
    sort_rows(call, keys, NULL, NULL, indices, &options);
    return lwi_py_result(call, indices);
}
