#include "lanewise/tridiagonal.h"
#include "functions.h"

const char lwi_py_solve_tridiagonal_doc[] =
    "solve_tridiagonal(a, b, c, d, *, axis=-1, return_singular=False, out=None, device=None)\n"
    "--\n\n"
    "Return x with a[i] x[i-1] + b[i] x[i] + c[i] x[i+1] = d[i], a system along `axis`.\n\n"
    "The four arrays have one shape, and a system's first a and last c are ignored. x is\n"
    "float32 if all are, and otherwise float64. `out` may be d.\n\n"
    "Diagonally dominant systems are the fastest, and others are solved with pivoting.\n"
    "A singular one is a ValueError. With `return_singular`, its x is NaN instead, and the\n"
    "result is (x, singular), with a boolean for each system.";

PyObject *lwi_py_solve_tridiagonal(py_call *call) {
    static const py_parameter parameters[] = {ARG_A, ARG_B, ARG_C, ARG_D};
    py_array *inputs[4];
    lw_type type = LW_F32;
    for (int i = 0; i < 4; i++) {
        inputs[i] = lwi_py_read(call, parameters[i], NUMBERS);
        lwi_py_expect_shape(call, inputs[i], dims_of(inputs[0]), (py_dims){0});
        type = inputs[i]->element == LW_F32 ? type : LW_F64;
    }
    const py_array *d = inputs[3];
    py_move move = lwi_py_axis(call, d);
    lw_tridiagonal_options options;
    lw_tridiagonal_options_init(&options);
    options.interleaved = move.from == 0;
    move = options.interleaved ? (py_move){0} : move;
    for (int i = 0; i < 4; i++) {
        if (!call->failed && inputs[i]->element != (int)type) {
            lwi_py_cast(call, inputs[i], type);
            inputs[i]->counts_booleans = false;
        }
        lwi_py_arrange(call, inputs[i], move, DENSE);
    }
    const py_dims batch = options.interleaved ? dims_from(d, 1) : dims_before(d, d->ndim - 1);
    const int64_t length =
        product_of(options.interleaved ? dims_before(d, 1) : dims_from(d, d->ndim - 1));
    py_array *outputs[2] = {lwi_py_output(
        call, (py_output){
                  .model = d, .element = type, .outer = dims_of(d), .move = move, .out = ARG_OUT})};
    const bool flagged = lwi_py_flag(call, ARG_RETURN_SINGULAR);
    if (flagged) {
        outputs[1] =
            lwi_py_output(call, (py_output){.model = d, .element = ELEMENT_BOOL, .outer = batch});
        options.singular = outputs[1]->data;
    }
    call->wants_verdict = !flagged;
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_solve_tridiagonal(call->context, type, inputs[0]->data, inputs[1]->data,
                                              inputs[2]->data, d->data, length, product_of(batch),
                                              outputs[0]->data, &options));
    }
    return flagged ? lwi_py_results(call, outputs, 2) : lwi_py_result(call, outputs[0]);
}
