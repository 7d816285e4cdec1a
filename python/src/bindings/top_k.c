#include "lanewise/top_k.h"
#include "functions.h"

const char lwi_py_top_k_doc[] =
    "top_k(x, k, largest=True, *, axis=-1, device=None)\n--\n\n"
    "Return (values, indices) of the k largest or smallest elements along an axis.\n\n"
    "They are in order, best first. Ties go to the lowest index, and NaN is chosen last.";

PyObject *lwi_py_top_k(py_call *call) {
    py_array *x = lwi_py_read(call, ARG_X, NUMBERS);
    lw_sort_options options;
    lw_sort_options_init(&options);
    options.descending = call->given[ARG_LARGEST] == NULL || lwi_py_flag(call, ARG_LARGEST);
    lwi_py_arrange(call, x, lwi_py_axis(call, x), PITCHED);
    const lw_shape rows = rows_of(x);
    const int64_t k = lwi_py_integer(call, ARG_K, 0, 0, rows.length);
    py_array *outputs[2];
    for (int i = 0; i < 2; i++) {
        outputs[i] = lwi_py_output(call, (py_output){.model = x,
                                                     .element = i == 0 ? x->element : LW_I64,
                                                     .outer = dims_before(x, x->ndim - 1),
                                                     .inner = {&k, 1},
                                                     .move = x->move});
    }
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_top_k(call->context, x->type, x->data, rows, k, outputs[0]->data,
                                  outputs[1]->data, &options));
    }
    return lwi_py_results(call, outputs, 2);
}
