#include "functions.h"
#include "lanewise_follow.h"

static void expect_floats(py_call *call, const py_array *array) {
    if (array->element != LW_F32 && array->element != LW_F64) {
        lwi_py_fail(call, PyExc_TypeError, array->parameter, "must hold float32 or float64");
    }
}

const char lwi_py_beta_divergence_doc[] =
    "beta_divergence(spectra, bases, beta=1.5, *, out=None, device=None)\n--\n\n"
    "Return the beta-divergence of each spectrum from each basis at its best gain.\n\n"
    "Bands lie along the last axis. `bases` is positive, with the shape (units, bands),\n"
    "and the result has units along its last axis. beta is from -2 to 4.";

PyObject *lwi_py_beta_divergence(py_call *call) {
    const py_array *spectra = lwi_py_input(call, ARG_SPECTRA, NUMBERS);
    const py_array *bases = lwi_py_input(call, ARG_BASES, NUMBERS);
    const int last = spectra->ndim - 1;
    py_number beta = {.real = 1.5};
    (void)lwi_py_number(call, ARG_BETA, LW_F64, &beta);
    expect_floats(call, spectra);
    lwi_py_expect_element(call, bases, spectra, ELEMENT_OTHER);
    if (bases->ndim != 2 || last < 0) {
        lwi_py_fail(call, PyExc_ValueError, ARG_BASES, "must have two axes, and spectra some");
    }
    const py_dims frames = dims_before(spectra, last);
    const py_dims units = dims_before(bases, 1);
    const py_dims bands = dims_from(spectra, last);
    lwi_py_expect_shape(call, bases, units, bands);
    py_array *output =
        lwi_py_output(call, (py_output){spectra, ELEMENT_OTHER, frames, units, .out = ARG_OUT});
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_beta_divergence(call->context, spectra->type, beta.real, spectra->data,
                                            product_of(frames), bases->data, product_of(units),
                                            product_of(bands), output->data));
    }
    return lwi_py_result(call, output);
}

const char lwi_py_dtw_step_doc[] =
    "dtw_step(costs, state, step, *, device=None)\n--\n\n"
    "Compute row `step` of ReMAS's online DTW, and return its first least column.\n\n"
    "`state` has the type of `costs` and the shape (5, len(costs) + 1). Step 0 sets it\n"
    "up, and each later step updates it in place.";

PyObject *lwi_py_dtw_step(py_call *call) {
    const py_array *costs = lwi_py_input(call, ARG_COSTS, NUMBERS);
    py_array *state = lwi_py_read_target(call, ARG_STATE, NUMBERS);
    const int64_t step = lwi_py_integer(call, ARG_STEP, 0, 0, LW_MAX_COUNT);
    const int64_t shape[] = {LW_DTW_ROWS, costs->count + 1};
    expect_floats(call, costs);
    lwi_py_expect_shape(call, costs, (py_dims){&costs->count, 1}, (py_dims){0});
    lwi_py_arrange(call, state, (py_move){0}, DENSE);
    lwi_py_expect_element(call, state, costs, ELEMENT_OTHER);
    lwi_py_expect_shape(call, state, (py_dims){shape, 2}, (py_dims){0});
    py_array *position = lwi_py_output(call, (py_output){costs, .element = LW_I64});
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_dtw_step(call->context, costs->type, costs->data, costs->count, step,
                                     state->data, position->data));
    }
    Py_XDECREF(lwi_py_result(call, state));
    return lwi_py_result(call, position);
}
