/* The score follower's objects, as capsules. lanewise/follow.py makes classes of them, and sees to
 * it that buffers hold what they should and that one thread uses an object at a time. */
#include "internal.h"
#include "lanewise_follow.h"

#include <stdlib.h>

typedef struct py_follower {
    lw_context *context;
    lw_follower *follower;
    PyObject *score;
    lw_follower_options options;
    bool on_gpu;
} py_follower;

static PyObject *raise_status(lw_status status) {
    py_call call = {0};
    lwi_py_check(&call, status);
    return NULL;
}

static PyObject *records(const void *items, int64_t count, size_t size) {
    return PyByteArray_FromStringAndSize(items, (Py_ssize_t)((size_t)count * size));
}

static int to_score(PyObject *capsule, void **score) {
    *score = PyCapsule_GetPointer(capsule, "score");
    return *score != NULL;
}

static int to_accompanist(PyObject *capsule, void **accompanist) {
    *accompanist = PyCapsule_GetPointer(capsule, "accompanist");
    return *accompanist != NULL;
}

static int to_follower(PyObject *capsule, py_follower **held) {
    *held = PyCapsule_GetPointer(capsule, "follower");
    if (*held != NULL && (*held)->on_gpu) {
        py_call call = {0};
        lwi_py_check_gpu(&call, 0);
        return !call.failed;
    }
    return *held != NULL;
}

static void free_score(PyObject *capsule) {
    lw_score_destroy(PyCapsule_GetPointer(capsule, "score"));
}

static void free_accompanist(PyObject *capsule) {
    lw_accompanist_destroy(PyCapsule_GetPointer(capsule, "accompanist"));
}

static void free_follower(PyObject *capsule) {
    py_follower *held = PyCapsule_GetPointer(capsule, "follower");
    if (!held->on_gpu || !lwi_py_cuda_is_lost()) {
        lw_follower_destroy(held->follower);
        lw_context_destroy(held->context);
    }
    Py_DECREF(held->score);
    PyMem_Free(held);
}

static PyObject *parse_score(PyObject *Py_UNUSED(module), PyObject *bytes) {
    char *data = NULL;
    Py_ssize_t size = 0;
    if (PyBytes_AsStringAndSize(bytes, &data, &size) != 0) {
        return NULL;
    }
    lw_score *score = NULL;
    const lw_status status = lw_score_parse(data, (size_t)size, &score);
    return status == LW_OK ? PyCapsule_New(score, "score", free_score) : raise_status(status);
}

static PyObject *score_notes(PyObject *Py_UNUSED(module), PyObject *capsule) {
    void *score = NULL;
    if (!to_score(capsule, &score)) {
        return NULL;
    }
    int64_t count = 0;
    const lw_note *notes = lw_score_notes(score, &count);
    return records(notes, count, sizeof *notes);
}

static PyObject *locate(PyObject *Py_UNUSED(module), PyObject *arguments) {
    lw_score *score = NULL;
    double seconds = 0;
    if (!PyArg_ParseTuple(arguments, "O&d", to_score, &score, &seconds)) {
        return NULL;
    }
    int64_t bar = 0;
    double beat = 0;
    lw_score_locate(score, seconds, &bar, &beat);
    return Py_BuildValue("Ld", (long long)bar, beat);
}

static PyObject *write_midi(PyObject *Py_UNUSED(module), PyObject *arguments) {
    Py_buffer notes;
    if (!PyArg_ParseTuple(arguments, "y*", &notes)) {
        return NULL;
    }
    void *bytes = NULL;
    size_t size = 0;
    const lw_status status =
        lw_midi_write(notes.buf, notes.len / (Py_ssize_t)sizeof(lw_note), &bytes, &size);
    PyBuffer_Release(&notes);
    PyObject *result =
        status == LW_OK ? PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size) : raise_status(status);
    free(bytes);
    return result;
}

static PyObject *create_follower(PyObject *Py_UNUSED(module), PyObject *arguments) {
    py_follower made = {0};
    lw_follower_options *options = &made.options;
    lw_follower_options_init(options);
    lw_context_options where;
    lw_context_options_init(&where);
    void *score = NULL;
    int is_double = 0;
    if (!PyArg_ParseTuple(arguments, "Oiiizzdpii", &made.score, &options->method,
                          &options->sample_rate, &options->channels, &options->solo,
                          &options->soundfont, &options->beta, &is_double, &where.gpu,
                          &where.threads) ||
        !to_score(made.score, &score)) {
        return NULL;
    }
    options->type = is_double ? LW_F64 : LW_F32;
    made.on_gpu = where.gpu != ON_HOST;
    where.device = made.on_gpu ? LW_DEVICE_CUDA : LW_DEVICE_CPU;
    where.gpu = made.on_gpu ? where.gpu : 0;
    py_follower *held = PyMem_Malloc(sizeof *held);
    if (held == NULL) {
        return PyErr_NoMemory();
    }
    *held = made;
    Py_INCREF(held->score);
    PyObject *capsule = PyCapsule_New(held, "follower", free_follower);
    if (capsule == NULL || !to_follower(capsule, &held)) {
        Py_XDECREF(capsule);
        return NULL;
    }
    PyThreadState *released = PyEval_SaveThread();
    lw_status status = lw_context_create(&where, &held->context);
    if (status == LW_OK) {
        status = lw_follower_create(held->context, score, options, &held->follower);
    }
    PyEval_RestoreThread(released);
    if (held->on_gpu && held->context != NULL) {
        lwi_py_note_cuda();
    }
    if (status != LW_OK) {
        raise_status(status);
        Py_CLEAR(capsule);
    }
    return capsule;
}

static PyObject *push(PyObject *Py_UNUSED(module), PyObject *arguments) {
    py_follower *held = NULL;
    Py_buffer samples;
    if (!PyArg_ParseTuple(arguments, "O&y*", to_follower, &held, &samples)) {
        return NULL;
    }
    const int64_t frames = samples.len / (Py_ssize_t)sizeof(float) / held->options.channels;
    lw_position *positions =
        PyMem_Calloc((size_t)lw_follower_capacity(held->follower, frames), sizeof *positions);
    int64_t count = 0;
    PyThreadState *released = PyEval_SaveThread();
    const lw_status status =
        lw_follower_push(held->follower, samples.buf, frames, positions, &count);
    PyEval_RestoreThread(released);
    PyBuffer_Release(&samples);
    PyObject *result = positions == NULL ? PyErr_NoMemory()
                       : status == LW_OK ? records(positions, count, sizeof *positions)
                                         : raise_status(status);
    PyMem_Free(positions);
    return result;
}

static PyObject *inspect(PyObject *Py_UNUSED(module), PyObject *arguments) {
    py_follower *held = NULL;
    int stage = 0;
    if (!PyArg_ParseTuple(arguments, "O&i", to_follower, &held, &stage)) {
        return NULL;
    }
    int64_t count = 0;
    lw_status status = lw_follower_inspect(held->follower, stage, NULL, &count);
    PyObject *result = records(NULL, count, lw_type_size(held->options.type));
    if (status == LW_OK && result != NULL) {
        status = lw_follower_inspect(held->follower, stage, PyByteArray_AsString(result), &count);
    }
    if (status != LW_OK) {
        Py_CLEAR(result);
        raise_status(status);
    }
    return result;
}

static PyObject *create_accompanist(PyObject *Py_UNUSED(module), PyObject *arguments) {
    lw_score *score = NULL;
    const char *solo = NULL;
    if (!PyArg_ParseTuple(arguments, "O&z", to_score, &score, &solo)) {
        return NULL;
    }
    lw_accompanist *accompanist = NULL;
    const lw_status status = lw_accompanist_create(score, solo, &accompanist);
    return status == LW_OK ? PyCapsule_New(accompanist, "accompanist", free_accompanist)
                           : raise_status(status);
}

static PyObject *accompany(PyObject *Py_UNUSED(module), PyObject *arguments) {
    lw_accompanist *accompanist = NULL;
    Py_buffer positions;
    if (!PyArg_ParseTuple(arguments, "O&y*", to_accompanist, &accompanist, &positions)) {
        return NULL;
    }
    const int64_t count = positions.len / (Py_ssize_t)sizeof(lw_position);
    PyObject *result = records(NULL, count, sizeof(lw_cue));
    for (int64_t i = 0; result != NULL && i < count; i++) {
        const lw_status status =
            lw_accompanist_step(accompanist, (const lw_position *)positions.buf + i,
                                (lw_cue *)PyByteArray_AsString(result) + i);
        if (status != LW_OK) {
            Py_CLEAR(result);
            raise_status(status);
        }
    }
    PyBuffer_Release(&positions);
    return result;
}

static PyObject *played_notes(PyObject *Py_UNUSED(module), PyObject *capsule) {
    void *accompanist = NULL;
    if (!to_accompanist(capsule, &accompanist)) {
        return NULL;
    }
    int64_t count = 0;
    const lw_note *notes = lw_accompanist_notes(accompanist, &count);
    return records(notes, count, sizeof *notes);
}

bool lwi_py_add_following(PyObject *module) {
    static PyMethodDef methods[] = {
        {"_parse_score", parse_score, METH_O, NULL},
        {"_score_notes", score_notes, METH_O, NULL},
        {"_locate", locate, METH_VARARGS, NULL},
        {"_write_midi", write_midi, METH_VARARGS, NULL},
        {"_create_follower", create_follower, METH_VARARGS, NULL},
        {"_push", push, METH_VARARGS, NULL},
        {"_inspect", inspect, METH_VARARGS, NULL},
        {"_create_accompanist", create_accompanist, METH_VARARGS, NULL},
        {"_accompany", accompany, METH_VARARGS, NULL},
        {"_played_notes", played_notes, METH_O, NULL},
        {0},
    };
    return PyModule_AddFunctions(module, methods) == 0;
}
