/* Groups in capsules, and the operations of lanewise.mpi on numbers. */
#include "bindings/vector.h"
#include "mpi/group.h"

static const char capsule_name[] = "lanewise.group";

static void free_group(PyObject *capsule) {
    lw_mpi_destroy(PyCapsule_GetPointer(capsule, capsule_name));
}

/* A call that waits for other ranks lets go of the GIL, however small its arrays are. */
lw_mpi_group *lwi_py_group(py_call *call) {
    if (call->given[ARG_GROUP] == NULL || call->failed) {
        return NULL;
    }
    lw_mpi_group *group = PyCapsule_GetPointer(call->given[ARG_GROUP], capsule_name);
    call->failed = group == NULL;
    call->may_be_long = true;
    return group;
}

const char lwi_py__mpi_open_doc[] = "_mpi_open(link)\n--\n\nReturn a group, which takes the link.";

PyObject *lwi_py__mpi_open(py_call *call) {
    lwi_link *link = PyCapsule_GetPointer(call->given[ARG_LINK], "lanewise.link");
    lw_mpi_group *group = NULL;
    if (link != NULL) {
        lwi_py_check(call, lwi_create_group(link, NULL, &group));
    }
    return group != NULL ? PyCapsule_New(group, capsule_name, free_group) : NULL;
}

const char lwi_py__mpi_describe_doc[] =
    "_mpi_describe(group)\n--\n\nReturn (threads, whether MPI is CUDA-aware, bytes sent).";

PyObject *lwi_py__mpi_describe(py_call *call) {
    const lw_mpi_group *group = lwi_py_group(call);
    return group == NULL ? NULL
                         : Py_BuildValue("(iNL)", group->info.threads,
                                         PyBool_FromLong(group->info.cuda_aware),
                                         (long long)group->info.bytes_sent);
}

const char lwi_py__mpi_enter_doc[] =
    "_mpi_enter(group)\n--\n\nStart work whose failure _mpi_leave will share.";

PyObject *lwi_py__mpi_enter(py_call *call) {
    lw_mpi_group *group = lwi_py_group(call);
    if (group == NULL) {
        return NULL;
    }
    lwi_enter_group(group);
    Py_RETURN_NONE;
}

const char lwi_py__mpi_leave_doc[] =
    "_mpi_leave(group, failed)\n--\n\n"
    "Return None if no rank has failed. Otherwise return the one that did, whether all have now\n"
    "left their outermost calls and can talk, and the message.";

PyObject *lwi_py__mpi_leave(py_call *call) {
    lw_mpi_group *group = lwi_py_group(call);
    if (group == NULL) {
        return NULL;
    }
    const lw_status own = call->given[ARG_FAILED] == Py_True
                              ? LWI_FAIL(LW_ERROR_DATA, "Python raised an exception")
                              : LW_OK;
    PyThreadState *released = PyEval_SaveThread();
    const lw_status status = lwi_leave_group(group, own);
    PyEval_RestoreThread(released);
    if (status == LW_OK) {
        Py_RETURN_NONE;
    }
    return Py_BuildValue("(iNs)", group->culprit,
                         PyBool_FromLong(group->depth == 0 && !group->broken), lw_last_error());
}

static lw_mpi_share locate(py_call *call, lw_mpi_group *group, const py_array *x) {
    lw_mpi_share share = {0};
    if (!call->failed) {
        PyThreadState *released = PyEval_SaveThread();
        const lw_status status = lw_mpi_locate(group, x->count, &share);
        PyEval_RestoreThread(released);
        lwi_py_check(call, status);
    }
    return share;
}

static void refuse_empty(py_call *call, lw_mpi_group *group, const py_array *x) {
    if (locate(call, group, x).total == 0) {
        lwi_py_fail(call, PyExc_ValueError, ARG_X,
                    "is empty on every rank, so it has no least or greatest element");
    }
}

static py_array *read_line(py_call *call, py_parameter parameter) {
    py_array *array = lwi_py_input(call, parameter, NUMBERS);
    if (array->ndim != 1) {
        lwi_py_fail(call, PyExc_ValueError, parameter, "must have one axis, not %d", array->ndim);
    }
    return array;
}

const char lwi_py__mpi_reduce_doc[] =
    "_mpi_reduce(group, x, op, initial=None, device=None)\n--\n\nSee lanewise.mpi.reduce.";

PyObject *lwi_py__mpi_reduce(py_call *call) {
    lw_mpi_group *group = lwi_py_group(call);
    const py_array *x = lwi_py_input(call, ARG_X, NUMBERS);
    const py_folding folding = lwi_py_folding(call, x);
    if ((folding.op == LW_MIN || folding.op == LW_MAX) && call->given[ARG_INITIAL] == NULL) {
        refuse_empty(call, group, x);
    }
    py_array *output = lwi_py_output(call, folding.output);
    py_number initial;
    lw_reduce_options options;
    lw_reduce_options_init(&options);
    options.widen = true;
    options.initial = lwi_py_initial(call, folding.op, output, &initial);
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_mpi_reduce(call->context, group, folding.op, folding.type, x->data,
                                       x->count, output->data, &options));
    }
    return lwi_py_result(call, output);
}

const char lwi_py__mpi_argbest_doc[] =
    "_mpi_argbest(group, x, largest, ties, device=None)\n--\n\nSee lanewise.mpi.argmin.";

PyObject *lwi_py__mpi_argbest(py_call *call) {
    lw_mpi_group *group = lwi_py_group(call);
    const py_array *x = lwi_py_input(call, ARG_X, NUMBERS);
    const bool largest = lwi_py_flag(call, ARG_LARGEST);
    const lw_ties ties = lwi_py_ties(call);
    refuse_empty(call, group, x);
    py_array *index = lwi_py_output(call, (py_output){.model = x, .element = LW_I64});
    if (lwi_py_begin(call)) {
        lwi_py_end(call, (largest ? lw_mpi_argmax : lw_mpi_argmin)(
                             call->context, group, x->type, x->data, x->count, ties, index->data));
    }
    return lwi_py_result(call, index);
}

const char lwi_py__mpi_dot_doc[] =
    "_mpi_dot(group, x, y, device=None)\n--\n\nSee lanewise.mpi.dot.";

PyObject *lwi_py__mpi_dot(py_call *call) {
    lw_mpi_group *group = lwi_py_group(call);
    const py_array *x = lwi_py_reals(call, ARG_X);
    const py_array *y = lwi_py_reals(call, ARG_Y);
    lwi_py_expect_element(call, y, x, x->element);
    lwi_py_expect_shape(call, y, dims_of(x), (py_dims){0});
    py_array *sum = lwi_py_output(call, (py_output){.model = x, .element = x->element});
    if (lwi_py_begin(call)) {
        lwi_py_end(
            call, lw_mpi_dot(call->context, group, x->type, x->count, x->data, y->data, sum->data));
    }
    return lwi_py_result(call, sum);
}

const char lwi_py__mpi_scan_doc[] =
    "_mpi_scan(group, x, op, exclusive, reverse, heads=None, initial=None, out=None, device=None)"
    "\n--\n\nSee lanewise.mpi.scan.";

PyObject *lwi_py__mpi_scan(py_call *call) {
    lw_mpi_group *group = lwi_py_group(call);
    const py_array *x = read_line(call, ARG_X);
    py_folding folding = lwi_py_folding(call, x);
    folding.output.outer = dims_of(x);
    lw_scan_options options;
    lw_scan_options_init(&options);
    if (call->given[ARG_HEADS] != NULL) {
        options.heads = lwi_py_companion(call, ARG_HEADS, FLAGS, x)->data;
    }
    py_array *output = lwi_py_output(call, folding.output);
    py_number initial;
    options.initial = lwi_py_initial(call, folding.op, output, &initial);
    options.exclusive = lwi_py_flag(call, ARG_EXCLUSIVE);
    options.reverse = lwi_py_flag(call, ARG_REVERSE);
    options.widen = output->type != folding.type;
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_mpi_scan(call->context, group, folding.op, folding.type, x->data,
                                     x->count, output->data, &options));
    }
    return lwi_py_result(call, output);
}

static py_array *share_like(py_call *call, const py_array *model, const int64_t *count) {
    return lwi_py_output(
        call, (py_output){model, ELEMENT_OTHER, {count, 1}, .inner = dims_from(model, 1)});
}

const char lwi_py__mpi_sort_doc[] =
    "_mpi_sort(group, keys, values=None, descending=False, device=None)\n--\n\n"
    "See lanewise.mpi.sort.";

PyObject *lwi_py__mpi_sort(py_call *call) {
    lw_mpi_group *group = lwi_py_group(call);
    const py_array *keys = read_line(call, ARG_KEYS);
    const py_array *values = call->given[ARG_VALUES] != NULL ? lwi_py_carried(call, keys) : NULL;
    lw_sort_options options;
    lw_sort_options_init(&options);
    options.descending = lwi_py_flag(call, ARG_DESCENDING);
    const int64_t count = locate(call, group, keys).even;
    py_array *outputs[] = {share_like(call, keys, &count), NULL};
    if (values == NULL) {
        if (lwi_py_begin(call)) {
            lwi_py_end(call, lw_mpi_sort(call->context, group, keys->type, keys->data, keys->count,
                                         outputs[0]->data, count, &options));
        }
        return lwi_py_result(call, outputs[0]);
    }
    outputs[1] = share_like(call, values, &count);
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_mpi_sort_pairs(call->context, group, keys->type, keys->data,
                                           bytes_from(values, 1), values->data, keys->count,
                                           outputs[0]->data, outputs[1]->data, count, &options));
    }
    return lwi_py_results(call, outputs, 2);
}
