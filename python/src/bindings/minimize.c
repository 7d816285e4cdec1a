/* The steps of lanewise.minimize. Its loop is in Python, so that the function may call lanewise. */
#include "lanewise/minimize.h"
#include "bindings/vector.h"
#include "lanewise/move.h"

#include <stdlib.h>

static const char capsule_name[] = "lanewise.minimizer";

typedef struct holder {
    lw_minimizer *minimizer; /* NULL once it is closed */
    int gpu;
    lw_type type;
    int64_t elements;
    int64_t systems;
    bool spread; /* over ranks, which a step waits for */
} holder;

static void free_holder(PyObject *capsule) {
    free(PyCapsule_GetPointer(capsule, capsule_name));
}

/* Also sends the call to the minimiser's device. */
static holder *holder_of(py_call *call) {
    holder *held = PyCapsule_GetPointer(call->given[ARG_MINIMIZER], capsule_name);
    call->gpu = held != NULL ? held->gpu : ON_HOST;
    return held;
}

static void read_settings(py_call *call, lw_minimize_options *options) {
    int method = 0;
    long long max_steps = 0;
    lw_minimize_options_init(options);
    if (!call->failed &&
        !PyArg_ParseTuple(call->given[ARG_SETTINGS], "idLddidd:minimize", &method,
                          &options->tolerance, &max_steps, &options->first_step, &options->max_step,
                          &options->history, &options->time_step, &options->max_time_step)) {
        call->failed = true;
    }
    options->method = (lw_method)method;
    options->max_steps = max_steps;
    options->user = lwi_py_group(call);
    options->join = options->user != NULL ? lw_mpi_join : NULL;
}

static py_array *point_like(py_call *call, const py_array *x) {
    return lwi_py_output(call, (py_output){.model = x, .element = x->element, .outer = dims_of(x)});
}

static lw_status copy_point(const py_call *call, const holder *held, const py_array *point) {
    return lw_copy(call->context, lw_minimizer_point(held->minimizer), bytes_from(point, 0),
                   point->data);
}

const char lwi_py__minimizer_open_doc[] =
    "_minimizer_open(x0, settings, offsets=None, batched=False, device=None, group=None)\n--\n\n"
    "Return a minimiser, which must be closed, and its number of systems.";

PyObject *lwi_py__minimizer_open(py_call *call) {
    const py_array *x = lwi_py_reals(call, ARG_X0);
    const py_vectors vectors = lwi_py_vectors(call, x);
    lw_minimize_options options;
    read_settings(call, &options);
    holder *held = call->failed ? NULL : calloc(1, sizeof *held);
    PyObject *capsule = held != NULL ? PyCapsule_New(held, capsule_name, free_holder) : NULL;
    if (capsule == NULL) {
        free(held);
        return call->failed ? NULL : PyErr_NoMemory();
    }
    if (lwi_py_begin(call)) {
        *held = (holder){
            NULL, call->gpu, x->type, x->count, vectors.shape.groups, options.join != NULL};
        lwi_py_end(call, lw_minimizer_create(call->context, x->type, vectors.dimension,
                                             vectors.shape, x->data, &options, &held->minimizer));
    }
    PyObject *result =
        call->failed ? NULL : Py_BuildValue("(OL)", capsule, (long long)held->systems);
    Py_DECREF(capsule);
    return result;
}

/* Reads x0, which only says what the points look like. */
static const py_array *model_for(py_call *call, const holder *held) {
    py_array *x = lwi_py_read(call, ARG_X0, NUMBERS);
    if (x->count != held->elements || held->minimizer == NULL) {
        lwi_py_fail(call, PyExc_ValueError, ARG_X0, "has changed since the minimiser started");
    }
    if (!call->failed && x->type != held->type) {
        lwi_py_cast(call, x, (int)held->type);
    }
    return x;
}

const char lwi_py__minimizer_step_doc[] =
    "_minimizer_step(minimizer, x0, energy=None, gradient=None, stop=False)\n--\n\n"
    "Take a step if there is a gradient. Return a copy of the point, how many systems are\n"
    "running, and the bytes of their lw_minimum entries.";

PyObject *lwi_py__minimizer_step(py_call *call) {
    const holder *held = holder_of(call);
    if (held == NULL) {
        return NULL;
    }
    const py_array *x = model_for(call, held);
    const py_array *energies = NULL;
    py_array *gradient = NULL;
    if (call->given[ARG_ENERGY] != NULL) {
        energies = lwi_py_input(call, ARG_ENERGY, NUMBERS);
        lwi_py_expect_element(call, energies, x, LW_F64);
        lwi_py_expect_shape(call, energies, (py_dims){&held->systems, 1}, (py_dims){0});
        gradient = lwi_py_read(call, ARG_GRADIENT, NUMBERS);
        lwi_py_expect_shape(call, gradient, dims_of(x), (py_dims){0});
        if (!call->failed && gradient->type != held->type) {
            lwi_py_cast(call, gradient, (int)held->type);
        }
        lwi_py_arrange(call, gradient, (py_move){0}, DENSE);
    }
    if (call->gpu != held->gpu) {
        lwi_py_fail(call, PyExc_ValueError, ARG_GRADIENT, "is on a GPU, and x0 is not");
    }
    py_array *point = point_like(call, x);
    int64_t running = held->systems;
    if (lwi_py_flag(call, ARG_STOP)) {
        lw_minimizer_stop(held->minimizer);
    }
    call->may_be_long = held->spread;
    if (lwi_py_begin(call)) {
        const lw_status status = gradient != NULL
                                     ? lw_minimizer_step(call->context, held->minimizer,
                                                         energies->data, gradient->data, &running)
                                     : LW_OK;
        lwi_py_end(call, status == LW_OK ? copy_point(call, held, point) : status);
    }
    PyObject *copy = lwi_py_result(call, point);
    PyObject *systems =
        copy != NULL
            ? PyBytes_FromStringAndSize((const char *)lw_minimizer_systems(held->minimizer),
                                        (Py_ssize_t)(held->systems * sizeof(lw_minimum)))
            : NULL;
    return Py_BuildValue("(NLN)", copy, (long long)running, systems);
}

const char lwi_py__minimizer_close_doc[] = "_minimizer_close(minimizer)\n--\n\n"
                                           "Free a minimiser's memory.";

PyObject *lwi_py__minimizer_close(py_call *call) {
    holder *held = holder_of(call);
    if (held == NULL || !lwi_py_begin(call)) {
        return NULL;
    }
    lw_minimizer_destroy(call->context, held->minimizer);
    held->minimizer = NULL;
    lwi_py_end(call, LW_OK);
    return call->failed ? NULL : Py_NewRef(Py_None);
}
