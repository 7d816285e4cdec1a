#include "lanewise/runs.h"
#include "functions.h"
#include "lanewise/sort.h"

static py_array *read_sequence(py_call *call, py_parameter parameter) {
    py_array *array = lwi_py_input(call, parameter, NUMBERS);
    if (array->ndim != 1) {
        lwi_py_fail(call, PyExc_ValueError, parameter, "must have one dimension");
    }
    return array;
}

/* Counts the runs into the options' capacity, and returns an output like `model` for their keys. */
static py_array *count_runs(py_call *call, const py_array *keys, const py_array *model,
                            lw_runs_options *options) {
    lw_runs_options_init(options);
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_unique(call->context, keys->type, keys->data, keys->count, NULL,
                                   &options->capacity, NULL));
    }
    return lwi_py_output(call, (py_output){model, keys->element, .outer = {&options->capacity, 1}});
}

static PyObject *list_runs(py_call *call, const py_array *keys, const py_array *model,
                           bool with_lengths) {
    lw_runs_options options;
    py_array *outputs[] = {count_runs(call, keys, model, &options), NULL};
    if (with_lengths) {
        outputs[1] = lwi_py_output(call, (py_output){model, LW_I64, .outer = dims_of(outputs[0])});
    }
    int64_t *runs = lwi_py_unread_word(call);
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_run_lengths(call->context, keys->type, keys->data, keys->count,
                                        outputs[0]->data, NULL,
                                        with_lengths ? outputs[1]->data : NULL, runs, &options));
    }
    return with_lengths ? lwi_py_results(call, outputs, 2) : lwi_py_result(call, outputs[0]);
}

const char lwi_py_unique_doc[] =
    "unique(x, *, return_counts=False, consecutive=False, device=None)\n--\n\n"
    "Return the distinct elements in ascending order, or (elements, counts).\n\n"
    "-0.0 equals 0.0, and all NaN are one element, which goes last. With `consecutive`, x is\n"
    "not sorted first, and only neighbours that are equal are merged.";

PyObject *lwi_py_unique(py_call *call) {
    const py_array *x = lwi_py_input(call, ARG_X, NUMBERS);
    const bool counted = lwi_py_flag(call, ARG_RETURN_COUNTS);
    if (lwi_py_flag(call, ARG_CONSECUTIVE)) {
        return list_runs(call, x, x, counted);
    }
    const py_array *sorted =
        lwi_py_output(call, (py_output){x, x->element, .outer = {&x->count, 1}});
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_sort(call->context, x->type, x->data, x->count, sorted->data, NULL));
    }
    return list_runs(call, sorted, x, counted);
}

const char lwi_py_run_lengths_doc[] =
    "run_lengths(x, *, device=None)\n--\n\n"
    "Return (elements, lengths) of the runs of equal neighbours. See unique.";

PyObject *lwi_py_run_lengths(py_call *call) {
    const py_array *x = read_sequence(call, ARG_X);
    return list_runs(call, x, x, true);
}

const char lwi_py_reduce_by_key_doc[] =
    "reduce_by_key(keys, values, op='sum', *, device=None)\n--\n\n"
    "Return (keys, results), with one of each for every run of equal neighbouring keys.\n\n"
    "A run's values are combined as by reduce. Sort by key first to have one run for each key.";

PyObject *lwi_py_reduce_by_key(py_call *call) {
    const py_array *keys = read_sequence(call, ARG_KEYS);
    const py_array *values = lwi_py_companion(call, ARG_VALUES, NUMBERS, keys);
    py_folding folding = lwi_py_folding(call, values);
    lw_runs_options options;
    py_array *outputs[] = {count_runs(call, keys, keys, &options), NULL};
    folding.output.outer = dims_of(outputs[0]);
    outputs[1] = lwi_py_output(call, folding.output);
    options.widen = outputs[1]->type != folding.type;
    int64_t *runs = lwi_py_unread_word(call);
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_reduce_by_key(call->context, folding.op, keys->type, keys->data,
                                          folding.type, values->data, keys->count, outputs[0]->data,
                                          outputs[1]->data, runs, &options));
    }
    return lwi_py_results(call, outputs, 2);
}
