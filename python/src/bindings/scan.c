#include "lanewise/scan.h"
#include "functions.h"

#include <stdlib.h>

const char lwi_py_scan_doc[] =
    "scan(x, op='sum', exclusive=False, reverse=False, heads=None, *, axis=-1, initial=None, "
    "out=None, device=None)\n--\n\n"
    "Return the running 'sum', 'product', 'min' or 'max' along an axis.\n\n"
    "An exclusive scan leaves out each element itself, and a reverse one runs from the\n"
    "end. `heads` has the shape of x and flags each segment's first element. Every row\n"
    "and segment starts from `initial`. Integer sums and products are 64-bit, unless\n"
    "`out`, which may be x, has the type of x.";

/* Moves an axis to where its stride belongs, so that a transposed array needs no copy. */
static py_move to_place_in_memory(const py_array *x, int axis) {
    py_move move = {axis, axis};
    for (int other = 0; other < x->ndim; other++) {
        const int64_t longer = llabs(x->strides[other]) - llabs(x->strides[axis]);
        const bool out_of_order = other < axis ? longer < 0 && move.to == axis : longer > 0;
        if (out_of_order && x->lengths[other] > 1 && x->lengths[axis] > 1) {
            move.to = other;
        }
    }
    return move;
}

PyObject *lwi_py_scan(py_call *call) {
    const bool segmented = call->given[ARG_HEADS] != NULL;
    py_array *x = lwi_py_read(call, ARG_X, NUMBERS);
    py_folding folding = lwi_py_folding(call, x);
    lw_scan_options options;
    lw_scan_options_init(&options);
    options.exclusive = lwi_py_flag(call, ARG_EXCLUSIVE);
    options.reverse = lwi_py_flag(call, ARG_REVERSE);
    const py_move to_last = lwi_py_axis(call, x);
    const py_move move = segmented || call->failed ? to_last : to_place_in_memory(x, to_last.from);
    const bool columns = move.to != to_last.to;
    /* Rows with gaps would look as if they overlapped an output that lies between them. */
    const bool dense = columns || segmented || call->given[ARG_OUT] != NULL;
    lwi_py_arrange(call, x, move, dense ? DENSE : PITCHED);
    options.heads = segmented ? lwi_py_companion(call, ARG_HEADS, FLAGS, x)->data : NULL;
    folding.output.outer = dims_of(x);
    folding.output.move = x->move;
    py_array *output = lwi_py_output(call, folding.output);
    const lw_shape shape =
        columns ? lw_columns(product_of(dims_before(x, move.to)), x->lengths[move.to],
                             product_of(dims_from(x, move.to + 1)))
                : rows_of(x);
    py_number initial;
    options.widen = output->type != folding.type;
    options.initial = lwi_py_initial(call, folding.op, output, &initial);
    options.output_pitch = columns ? -1 : shape.length;
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_scan(call->context, folding.op, folding.type, x->data, shape,
                                 output->data, &options));
    }
    return lwi_py_result(call, output);
}
