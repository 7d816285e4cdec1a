#include "lanewise/sparse.h"
#include "functions.h"

static const py_array *read_vector(py_call *call, py_parameter parameter, py_contents contents) {
    const py_array *array = lwi_py_input(call, parameter, contents);
    lwi_py_expect_shape(call, array, (py_dims){&array->count, 1}, (py_dims){0});
    return array;
}

const char lwi_py_spmv_doc[] =
    "spmv(values, indices, offsets, x, *, out=None, accumulate=False, device=None)\n--\n\n"
    "Return a matrix in compressed sparse rows times the vector x.\n\n"
    "The first three are SciPy's data, indices and indptr. `values` and x have one type:\n"
    "float32, float64, int32 or uint32. With `accumulate`, the product is added to `out`.\n"
    "A column outside x, or offsets that do not rise from 0 to len(values), is a ValueError.";

PyObject *lwi_py_spmv(py_call *call) {
    const py_array *values = read_vector(call, ARG_VALUES, NUMBERS);
    if (values->item_size != 4 && values->element != LW_F64) {
        lwi_py_fail(call, PyExc_TypeError, ARG_VALUES,
                    "must hold float32, float64, int32 or uint32");
    }
    const py_array *indices = lwi_py_companion(call, ARG_INDICES, INDICES, values);
    const py_array *offsets = read_vector(call, ARG_OFFSETS, INDICES);
    if (offsets->count == 0) {
        lwi_py_fail(call, PyExc_ValueError, ARG_OFFSETS, "needs one more element than the rows");
    }
    const py_array *x = read_vector(call, ARG_X, NUMBERS);
    lwi_py_expect_element(call, x, values, ELEMENT_OTHER);
    lw_spmv_options options;
    lw_spmv_options_init(&options);
    options.accumulate = lwi_py_flag(call, ARG_ACCUMULATE);
    if (options.accumulate && call->given[ARG_OUT] == NULL) {
        lwi_py_fail(call, PyExc_ValueError, ARG_ACCUMULATE, "needs `out`");
    }
    const lw_csr matrix = {offsets->count - 1, x->count,      values->count,
                           values->type,       indices->type, offsets->type,
                           values->data,       indices->data, offsets->data};
    py_array *y = lwi_py_output(call, (py_output){.model = x,
                                                  .element = ELEMENT_OTHER,
                                                  .outer = {&matrix.rows, 1},
                                                  .out = ARG_OUT});
    call->wants_verdict = true;
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_spmv(call->context, &matrix, x->data, y->data, &options));
    }
    return lwi_py_result(call, y);
}
