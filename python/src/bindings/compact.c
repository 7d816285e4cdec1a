#include "lanewise/compact.h"
#include "functions.h"

/* With a mask, elements are only moved, so any type can travel as an integer of its size. */
static lw_type carrier_of(py_call *call, const py_array *x) {
    for (lw_type type = LW_U8; type <= LW_U64; type++) {
        if (lw_type_size(type) == x->item_size) {
            return type;
        }
    }
    lwi_py_fail(call, PyExc_TypeError, ARG_X, "has elements of %zu bytes, not 1, 2, 4 or 8",
                x->item_size);
    return LW_U8;
}

const char lwi_py_compact_doc[] =
    "compact(x, mask=None, *, device=None)\n--\n\n"
    "Return the elements of x where `mask` is not zero, in order, in one dimension.\n\n"
    "`mask` has the shape of x. Without it, the elements that are not zero are kept.";

PyObject *lwi_py_compact(py_call *call) {
    const bool masked = call->given[ARG_MASK] != NULL;
    const py_array *x = lwi_py_input(call, ARG_X, masked ? ITEMS : TRUTHS);
    const py_array *mask = masked ? lwi_py_companion(call, ARG_MASK, FLAGS, x) : x;
    const lw_type type = masked ? carrier_of(call, x) : x->type;
    lw_compact_options options;
    lw_compact_options_init(&options);
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_count_nonzero(call->context, mask->type, mask->data, x->count,
                                          &options.capacity));
    }
    py_array *output = lwi_py_output(
        call, (py_output){.model = x, .element = ELEMENT_OTHER, .outer = {&options.capacity, 1}});
    int64_t *kept = lwi_py_unread_word(call);
    if (lwi_py_begin(call)) {
        lwi_py_end(call, masked ? lw_compact(call->context, type, x->data, mask->data, x->count,
                                             output->data, kept, &options)
                                : lw_compact_nonzero(call->context, type, x->data, x->count,
                                                     output->data, kept, &options));
    }
    return lwi_py_result(call, output);
}

const char lwi_py_count_nonzero_doc[] =
    "count_nonzero(x, *, device=None)\n--\n\n"
    "Count the elements that are not zero, as an int64. -0.0 is zero, and NaN is not.";

PyObject *lwi_py_count_nonzero(py_call *call) {
    py_array *x = lwi_py_read(call, ARG_X, TRUTHS);
    lwi_py_arrange(call, x, (py_move){0}, ANY_ORDER);
    py_array *count = lwi_py_output(call, (py_output){.model = x, .element = LW_I64});
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_count_nonzero(call->context, x->type, x->data, x->count, count->data));
    }
    return lwi_py_result(call, count);
}
