#include "lanewise/move.h"
#include "functions.h"

const char lwi_py_fill_doc[] = "fill(x, value, *, device=None)\n--\n\n"
                               "Set every element of x to `value`, in place, and return x.";

PyObject *lwi_py_fill(py_call *call) {
    py_array *x = lwi_py_read_target(call, ARG_X, NUMBERS);
    py_number number;
    const void *value = lwi_py_number(call, ARG_VALUE, x->element, &number);
    lwi_py_arrange(call, x, (py_move){0}, ANY_ORDER);
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_fill(call->context, x->type, value, x->count, x->data));
    }
    return lwi_py_result(call, x);
}

const char lwi_py_copy_doc[] =
    "copy(x, out=None, *, device=None)\n--\n\n"
    "Return a contiguous copy of x, or copy it into `out`.\n\n"
    "`out` has the shape and type of x, and may be of another kind or on another device.";

PyObject *lwi_py_copy(py_call *call) {
    const py_array *x = lwi_py_input(call, ARG_X, ITEMS);
    py_array *output = lwi_py_output(
        call,
        (py_output){.model = x, .element = ELEMENT_OTHER, .outer = dims_of(x), .out = ARG_OUT});
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_copy(call->context, x->data, bytes_from(x, 0), output->data));
    }
    return lwi_py_result(call, output);
}

/* Checks an array whose first axis is indexed, and returns the bytes in one of its items. */
static size_t indexed_item_size(py_call *call, const py_array *array) {
    const size_t bytes = bytes_from(array, 1);
    if (array->ndim == 0) {
        lwi_py_fail(call, PyExc_ValueError, array->parameter, "is a scalar, which has no axis");
    } else if (bytes == 0 || bytes > INT32_MAX) {
        lwi_py_fail(call, PyExc_ValueError, array->parameter,
                    "has rows of %zu bytes, not 1 to 2^31 - 1", bytes);
    }
    call->wants_verdict = true;
    return bytes;
}

const char lwi_py_gather_doc[] =
    "gather(x, indices, *, out=None, device=None)\n--\n\n"
    "Return x[indices], taking along the first axis. x may have any type.\n\n"
    "An index that is negative or too large is a ValueError.";

PyObject *lwi_py_gather(py_call *call) {
    const py_array *x = lwi_py_input(call, ARG_X, ITEMS);
    const size_t item_size = indexed_item_size(call, x);
    const py_array *indices = lwi_py_input(call, ARG_INDICES, INDICES);
    py_array *output = lwi_py_output(call, (py_output){.model = x,
                                                       .element = ELEMENT_OTHER,
                                                       .outer = dims_of(indices),
                                                       .inner = dims_from(x, 1),
                                                       .out = ARG_OUT});
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_gather(call->context, item_size, x->data, x->lengths[0], indices->type,
                                   indices->data, indices->count, output->data));
    }
    return lwi_py_result(call, output);
}

const char lwi_py_scatter_doc[] =
    "scatter(x, indices, out, *, unique=False, device=None)\n--\n\n"
    "Do out[indices] = x along the first axis, and return `out`, which has the type of x.\n\n"
    "Where an index repeats, the last one wins; `unique` promises that none does, which\n"
    "is faster. An index that is negative or too large is a ValueError, and the items\n"
    "that the others address may then have been written.";

PyObject *lwi_py_scatter(py_call *call) {
    const py_array *x = lwi_py_input(call, ARG_X, ITEMS);
    const py_array *indices = lwi_py_input(call, ARG_INDICES, INDICES);
    py_array *out = lwi_py_read_target(call, ARG_OUT, ITEMS);
    const size_t item_size = indexed_item_size(call, out);
    lwi_py_expect_element(call, out, x, ELEMENT_OTHER);
    lwi_py_expect_shape(call, x, dims_of(indices), dims_from(out, 1));
    lwi_py_arrange(call, out, (py_move){0}, DENSE);
    lw_scatter_options options;
    lw_scatter_options_init(&options);
    options.unique = lwi_py_flag(call, ARG_UNIQUE);
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_scatter(call->context, item_size, x->data, indices->type, indices->data,
                                    indices->count, out->data, out->lengths[0], &options));
    }
    return lwi_py_result(call, out);
}
