/* The two requests that every call makes of an adapter, answered here for PyTorch's ordinary
 * tensors. In Python they take a tenth of a small GPU call. Anything unusual, errors included, is
 * left to the adapter. */
#include "internal.h"

/* Borrowed from the adapter, which lasts for good. See _Torch.shortcuts in _kinds.py. */
static struct {
    PyObject *kind;
    PyObject *tensor_type;
    PyObject *dtypes[ELEMENT_OTHER]; /* NULL if it has no such type */
    PyObject *mark_written;
    PyObject *current_gpu;
    PyObject *empty_here;
} torch;

static struct {
    PyObject *shortcuts;
    PyObject *dtype;
    PyObject *requires_grad;
    PyObject *is_neg;
} names;

bool lwi_py_prepare_shortcuts(void) {
    names.shortcuts = PyUnicode_InternFromString("shortcuts");
    names.dtype = PyUnicode_InternFromString("dtype");
    names.requires_grad = PyUnicode_InternFromString("requires_grad");
    names.is_neg = PyUnicode_InternFromString("is_neg");
    return PyErr_Occurred() == NULL;
}

/* Drops an answer, whose address can still be compared, or its exception. */
static const PyObject *identity_of(PyObject *answer) {
    if (answer == NULL) {
        PyErr_Clear();
    }
    Py_XDECREF(answer);
    return answer;
}

static void learn_shortcuts(PyObject *kind) {
    PyObject *found = PyObject_GetAttr(kind, names.shortcuts);
    PyObject *globals = NULL;
    if (identity_of(found) == NULL || found == Py_None ||
        !PyArg_UnpackTuple(found, "shortcuts", 5, 5, &torch.tensor_type, &globals,
                           &torch.mark_written, &torch.current_gpu, &torch.empty_here)) {
        return;
    }
    for (int element = 0; element < ELEMENT_OTHER; element++) {
        torch.dtypes[element] = PyDict_GetItemString(globals, lwi_py_element_name(element));
    }
    torch.kind = kind;
}

/* Such a tensor cannot be a conjugated view. */
static bool holds_an_element(PyObject *tensor) {
    const PyObject *dtype = identity_of(PyObject_GetAttr(tensor, names.dtype));
    int element = 0;
    while (element < ELEMENT_OTHER && torch.dtypes[element] != dtype) {
        element++;
    }
    return dtype != NULL && element < ELEMENT_OTHER;
}

static bool mark_written(PyObject *tensor) {
    PyObject *tensors = PyTuple_Pack(1, tensor);
    PyObject *answer =
        tensors != NULL ? PyObject_CallFunctionObjArgs(torch.mark_written, tensors, NULL) : NULL;
    Py_XDECREF(tensors);
    return identity_of(answer) != NULL;
}

bool lwi_py_accept_quickly(PyObject *kind, PyObject *given, bool written) {
    if (torch.kind == NULL) {
        learn_shortcuts(kind);
    }
    return (PyObject *)Py_TYPE(given) == torch.tensor_type && holds_an_element(given) &&
           identity_of(PyObject_GetAttr(given, names.requires_grad)) == Py_False &&
           identity_of(PyObject_CallMethodObjArgs(given, names.is_neg, NULL)) == Py_False &&
           (!written || mark_written(given));
}

static bool is_current(int gpu) {
    PyObject *number = PyObject_CallNoArgs(torch.current_gpu);
    const bool same = number != NULL && PyLong_AsLong(number) == gpu;
    (void)identity_of(number);
    return same;
}

PyObject *lwi_py_empty_quickly(const py_array *model, py_dims shape, int element) {
    if (model->kind != torch.kind || model->gpu == ON_HOST || element == ELEMENT_OTHER ||
        torch.dtypes[element] == NULL || !is_current(model->gpu)) {
        return NULL;
    }
    int64_t steps[MAX_DIMENSIONS];
    uint64_t step = 1;
    for (int axis = shape.count - 1; axis >= 0; axis--) {
        steps[axis] = (int64_t)step;
        step *= shape.lengths[axis] != 0 ? (uint64_t)shape.lengths[axis] : 1;
    }
    PyObject *lengths = lwi_py_shape_tuple(shape, (py_dims){0});
    PyObject *strides =
        lengths != NULL ? lwi_py_shape_tuple((py_dims){steps, shape.count}, (py_dims){0}) : NULL;
    PyObject *tensor = strides != NULL
                           ? PyObject_CallFunctionObjArgs(torch.empty_here, lengths, strides,
                                                          torch.dtypes[element], NULL)
                           : NULL;
    Py_XDECREF(lengths);
    Py_XDECREF(strides);
    if (tensor == NULL) {
        PyErr_Clear();
    }
    return tensor;
}
