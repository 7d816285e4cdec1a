#include "functions.h"
#include "lanewise/segmented_sort.h"

typedef struct sorting {
    py_array *keys;
    lw_shape shape;
    lw_sort_options options;
} sorting;

static sorting read_keys(py_call *call) {
    sorting how = {.keys = lwi_py_read(call, ARG_KEYS, NUMBERS)};
    const int64_t width = 8 * (int64_t)how.keys->item_size;
    lw_sort_options *options = &how.options;
    lw_sort_options_init(options);
    options->descending = lwi_py_flag(call, ARG_DESCENDING);
    options->end_bit = (int)lwi_py_integer(call, ARG_END_BIT, width, 0, width);
    options->begin_bit = (int)lwi_py_integer(call, ARG_BEGIN_BIT, 0, 0, options->end_bit);
    if (call->given[ARG_OFFSETS] != NULL) {
        how.shape = lwi_py_segments(call, how.keys);
    } else {
        lwi_py_arrange(call, how.keys, lwi_py_axis(call, how.keys), DENSE);
        how.shape = rows_of(how.keys);
    }
    return how;
}

static py_array *shaped_like(py_call *call, const py_array *model, int element) {
    return lwi_py_output(call, (py_output){.model = model,
                                           .element = element,
                                           .outer = dims_of(model),
                                           .move = model->move,
                                           .out = ARG_OUT});
}

py_array *lwi_py_carried(py_call *call, const py_array *keys) {
    py_array *values = lwi_py_companion(call, ARG_VALUES, ITEMS, keys);
    const size_t value_size = bytes_from(values, keys->ndim);
    if (value_size < 1 || value_size > LW_MAX_VALUE_SIZE) {
        lwi_py_fail(call, PyExc_ValueError, ARG_VALUES,
                    "has %zu bytes for each key, not 1 to %d; use argsort and gather", value_size,
                    LW_MAX_VALUE_SIZE);
    }
    return values;
}

static PyObject *sort_pairs(py_call *call, const sorting *how) {
    const py_array *keys = how->keys;
    const py_array *values = lwi_py_carried(call, keys);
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
    if (lwi_py_begin(call)) {
        lwi_py_end(call,
                   lw_segmented_sort_pairs(call->context, keys->type, keys->data,
                                           bytes_from(values, keys->ndim), values->data, how->shape,
                                           outputs[0]->data, outputs[1]->data, &how->options));
    }
    return lwi_py_results(call, outputs, 2);
}

const char lwi_py_sort_doc[] =
    "sort(keys, values=None, descending=False, offsets=None, *, axis=-1, begin_bit=0, "
    "end_bit=None, "
    "out=None, device=None)\n--\n\n"
    "Return the keys in order along an axis, or (keys, values).\n\n"
    "The sort is stable in both directions, NaN goes last, and -0.0 equals 0.0. `values`\n"
    "has the keys' shape and perhaps further axes, with 1 to 16 bytes of any type for each\n"
    "key. Integer keys can be compared by bits begin_bit up to end_bit alone. `out` may be\n"
    "the input; with values it is a tuple of two arrays. With `offsets`, each segment\n"
    "keys[offsets[i]:offsets[i + 1]] is sorted on its own, and keys in none stay in place.";

PyObject *lwi_py_sort(py_call *call) {
    const sorting how = read_keys(call);
    const py_array *keys = how.keys;
    if (call->given[ARG_VALUES] != NULL) {
        return sort_pairs(call, &how);
    }
    py_array *sorted = shaped_like(call, keys, keys->element);
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_segmented_sort(call->context, keys->type, keys->data, how.shape,
                                           sorted->data, &how.options));
    }
    return lwi_py_result(call, sorted);
}

const char lwi_py_argsort_doc[] =
    "argsort(keys, descending=False, offsets=None, *, axis=-1, begin_bit=0, end_bit=None, "
    "out=None, device=None)\n--\n\n"
    "Return the int64 indices that put the keys in order along an axis. See sort.\n\n"
    "With `offsets` the indices are into the whole array, so keys[indices] is sorted by segment.";

PyObject *lwi_py_argsort(py_call *call) {
    const sorting how = read_keys(call);
    const py_array *keys = how.keys;
    py_array *indices = shaped_like(call, keys, LW_I64);
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_segmented_argsort(call->context, keys->type, keys->data, how.shape,
                                              indices->type, indices->data, &how.options));
    }
    return lwi_py_result(call, indices);
}
