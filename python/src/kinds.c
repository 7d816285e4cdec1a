/* Describing each library's arrays in the same terms. NumPy's are read through its C interface, and
 * the others through DLPack. */
#include "internal.h"

#include <stddef.h>
#include <string.h>

static const char *const method_names[KIND_METHOD_COUNT] = {
    [KIND_ACCEPT] = "accept",
    [KIND_ADOPT] = "adopt",
    [KIND_CAPTURING] = "capturing",
    [KIND_CAST] = "cast",
    [KIND_CAST_PLAIN] = "cast_plain",
    [KIND_EMPTY] = "empty",
    [KIND_EXCHANGE] = "exchange",
    [KIND_EXPORT] = "export",
    [KIND_LEND] = "lend",
    [KIND_MOVE] = "move",
    [KIND_PACK] = "pack",
    [KIND_UNPACK] = "unpack",
};

static PyObject *methods[KIND_METHOD_COUNT];
static PyObject *element_names[ELEMENT_OTHER];
static PyObject *kinds_by_type;
PyObject *lwi_py_numpy_kind;

bool lwi_py_prepare_kinds(void) {
    for (int method = 0; method < KIND_METHOD_COUNT; method++) {
        methods[method] = PyUnicode_InternFromString(method_names[method]);
        if (methods[method] == NULL) {
            return false;
        }
    }
    for (int element = 0; element < ELEMENT_OTHER; element++) {
        element_names[element] = PyUnicode_InternFromString(lwi_py_element_name(element));
        if (element_names[element] == NULL) {
            return false;
        }
    }
    PyObject *module = PyImport_ImportModule("lanewise._kinds");
    kinds_by_type = module != NULL ? PyObject_GetAttrString(module, "BY_TYPE") : NULL;
    lwi_py_numpy_kind = kinds_by_type != NULL ? PyObject_GetAttrString(module, "NUMPY") : NULL;
    Py_XDECREF(module);
    return lwi_py_numpy_kind != NULL;
}

PyObject *lwi_py_kind_of(PyObject *object) {
    PyObject *kind = PyObject_GetItem(kinds_by_type, (PyObject *)Py_TYPE(object));
    Py_XDECREF(kind); /* _kinds.py keeps every adapter for good */
    return kind;
}

PyObject *lwi_py_ask(PyObject *kind, py_method method, const char *format, ...) {
    va_list values;
    va_start(values, format);
    PyObject *arguments = Py_VaBuildValue(format, values);
    va_end(values);
    PyObject *function = arguments != NULL ? PyObject_GetAttr(kind, methods[method]) : NULL;
    PyObject *answer = function != NULL ? PyObject_CallObject(function, arguments) : NULL;
    Py_XDECREF(function);
    Py_XDECREF(arguments);
    return answer;
}

PyObject *lwi_py_accept(PyObject *kind, PyObject *given, bool written) {
    if (lwi_py_accept_quickly(kind, given, written)) {
        return Py_NewRef(given);
    }
    return PyObject_CallMethodObjArgs(kind, methods[KIND_ACCEPT], given,
                                      written ? Py_True : Py_False, NULL);
}

PyObject *lwi_py_empty(const py_array *model, py_dims shape, int element) {
    PyObject *quick = lwi_py_empty_quickly(model, shape, element);
    if (quick != NULL) {
        return quick;
    }
    PyObject *lengths = lwi_py_shape_tuple(shape, (py_dims){0});
    PyObject *dtype = element == model->element ? Py_None : element_names[element];
    PyObject *array = lengths != NULL
                          ? PyObject_CallMethodObjArgs(model->kind, methods[KIND_EMPTY],
                                                       model->object, lengths, dtype, NULL)
                          : NULL;
    Py_XDECREF(lengths);
    return array;
}

static const dl_type exchanged_types[ELEMENT_OTHER] = {
    [LW_I8] = {DL_INT, 8, 1},     [LW_U8] = {DL_UINT, 8, 1},        [LW_I16] = {DL_INT, 16, 1},
    [LW_U16] = {DL_UINT, 16, 1},  [LW_I32] = {DL_INT, 32, 1},       [LW_U32] = {DL_UINT, 32, 1},
    [LW_I64] = {DL_INT, 64, 1},   [LW_U64] = {DL_UINT, 64, 1},      [LW_F32] = {DL_FLOAT, 32, 1},
    [LW_F64] = {DL_FLOAT, 64, 1}, [ELEMENT_BOOL] = {DL_BOOL, 8, 1},
};

dl_type lwi_py_exchanged_type(int element) {
    return exchanged_types[element];
}

const char *lwi_py_element_name(int element) {
    return element == ELEMENT_BOOL ? "bool" : lw_type_name((lw_type)element);
}

void lwi_py_set_element(py_array *array, dl_type type, size_t item_size) {
    int element = 0;
    while (element < ELEMENT_OTHER && memcmp(&exchanged_types[element], &type, sizeof type) != 0) {
        element++;
    }
    array->element = element;
    array->type = element < ELEMENT_BOOL ? (lw_type)element : LW_U8;
    array->exchanged_type = type;
    array->item_size = item_size;
}

py_array *lwi_py_next_array(py_call *call, py_parameter parameter) {
    py_array *array = &call->arrays[call->array_count++];
    memset(array, 0, offsetof(py_array, lengths));
    array->parameter = parameter;
    array->kind = lwi_py_numpy_kind;
    array->gpu = ON_HOST;
    return array;
}

static bool set_ndim(py_call *call, py_array *array, int ndim) {
    if (ndim < 0 || ndim > MAX_DIMENSIONS) {
        lwi_py_fail(call, PyExc_ValueError, array->parameter,
                    "has %d dimensions, and %d is the most", ndim, MAX_DIMENSIONS);
        return false;
    }
    array->ndim = ndim;
    return true;
}

static uint8_t code_of_letter(char letter) {
    switch (letter) {
    case 'i':
        return DL_INT;
    case 'u':
        return DL_UINT;
    case 'f':
        return DL_FLOAT;
    case 'c':
        return DL_COMPLEX;
    case 'b':
        return DL_BOOL;
    default:
        return DL_OPAQUE;
    }
}

static void describe_numpy(py_call *call, py_array *array) {
    PyArrayObject *source = (PyArrayObject *)array->object;
    PyArray_Descr *dtype = PyArray_DESCR(source);
    if (PyDataType_REFCHK(dtype)) {
        lwi_py_fail(call, PyExc_TypeError, array->parameter, "must hold plain data, not %R", dtype);
        return;
    }
    if (!set_ndim(call, array, PyArray_NDIM(source))) {
        return;
    }
    for (int axis = 0; axis < array->ndim; axis++) {
        array->lengths[axis] = PyArray_DIM(source, axis);
        array->strides[axis] = PyArray_STRIDE(source, axis);
    }
    /* Another package's dtype may have a built-in's letter and size but not its meaning. */
    const bool built_in = dtype->type_num < NPY_NTYPES_LEGACY;
    const size_t item_size = (size_t)PyDataType_ELSIZE(dtype);
    const dl_type type = {built_in ? code_of_letter(dtype->kind) : DL_OPAQUE,
                          (uint8_t)(8 * item_size), 1};
    lwi_py_set_element(array, type, item_size);
    array->data = PyArray_DATA(source);
    array->kind = lwi_py_numpy_kind;
    array->is_numpy = true;
    array->swapped = PyArray_ISBYTESWAPPED(source);
    array->read_only = !PyArray_ISWRITEABLE(source);
}

static void place_tensor(py_call *call, py_array *array, dl_device device) {
    array->exchanged_device = device.type == DL_CUDA_HOST ? (dl_device){DL_CPU, 0} : device;
    if (array->exchanged_device.type == DL_CPU) {
        return;
    }
    if (device.type != DL_CUDA && device.type != DL_CUDA_MANAGED) {
        lwi_py_fail(call, PyExc_ValueError, array->parameter,
                    "is neither on the host nor on a CUDA device (DLPack device type %d)",
                    device.type);
    } else if (call->gpu != ON_HOST && call->gpu != device.number) {
        lwi_py_fail(call, PyExc_ValueError, array->parameter,
                    "is on GPU %d, and an earlier argument on GPU %d", device.number, call->gpu);
    }
    lwi_py_check_gpu(call, device.number);
    if (!call->failed) {
        call->gpu = array->gpu = device.number;
    }
}

static void describe_tensor(py_call *call, py_array *array, const dl_tensor *tensor) {
    const size_t item_size = (size_t)tensor->type.bits * tensor->type.lanes / 8;
    if (tensor->type.bits % 8 != 0) {
        lwi_py_fail(call, PyExc_TypeError, array->parameter, "has elements of %d bits",
                    tensor->type.bits);
    }
    if (!set_ndim(call, array, tensor->ndim)) {
        return;
    }
    /* Unsigned, since CuPy exports a negative stride as a huge one that wraps back here. */
    uint64_t dense = 1;
    for (int axis = array->ndim - 1; axis >= 0; axis--) {
        const uint64_t stride = tensor->strides != NULL ? (uint64_t)tensor->strides[axis] : dense;
        array->lengths[axis] = tensor->lengths[axis];
        array->strides[axis] = (int64_t)(stride * item_size);
        dense *= (uint64_t)tensor->lengths[axis];
    }
    lwi_py_set_element(array, tensor->type, item_size);
    array->data = tensor->data != NULL ? (char *)tensor->data + tensor->byte_offset : NULL;
    place_tensor(call, array, tensor->device);
}

/* The C exchange interface, if the library has one that we know. */
static const dl_exchange *exchange_of(PyObject *kind) {
    PyObject *capsule = PyObject_GetAttr(kind, methods[KIND_EXCHANGE]);
    const dl_exchange *exchange = capsule != NULL && capsule != Py_None
                                      ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api")
                                      : NULL;
    Py_XDECREF(capsule);
    while (exchange != NULL && exchange->version.major != DL_MAJOR_VERSION) {
        exchange = exchange->previous;
    }
    return exchange != NULL && exchange->view != NULL ? exchange : NULL;
}

/* This orders nothing, so the call must run on the library's own current stream. */
static void describe_by_exchange(py_call *call, py_array *array, const dl_exchange *exchange) {
    dl_tensor tensor;
    if (exchange->view(array->object, &tensor) != 0) {
        lwi_py_blame(call, array->parameter);
        return;
    }
    describe_tensor(call, array, &tensor);
    if (array->gpu != ON_HOST && call->stream_kind == NULL) {
        call->stream_kind = array->kind;
        if (exchange->current_stream(DL_CUDA, array->gpu, &call->stream) != 0) {
            call->failed = true;
        }
    }
}

/* The capsule is never marked as used: it owns the tensor until the call drops it. */
static void describe_capsule(py_call *call, py_array *array) {
    if (PyCapsule_IsValid(array->capsule, "dltensor")) {
        const dl_managed *managed = PyCapsule_GetPointer(array->capsule, "dltensor");
        describe_tensor(call, array, &managed->tensor);
        return;
    }
    const dl_versioned *managed = PyCapsule_GetPointer(array->capsule, "dltensor_versioned");
    if (managed == NULL) {
        lwi_py_blame(call, array->parameter);
    } else if (managed->version.major != DL_MAJOR_VERSION) {
        lwi_py_fail(call, PyExc_TypeError, array->parameter, "uses DLPack %u",
                    managed->version.major);
    } else {
        /* What is written to a copy would be lost. */
        array->read_only = (managed->flags & (DL_READ_ONLY | DL_IS_COPIED)) != 0;
        describe_tensor(call, array, &managed->tensor);
    }
}

static void describe_by_export(py_call *call, py_array *array) {
    PyObject *answer = call->stream_kind == NULL
                           ? lwi_py_ask(array->kind, KIND_EXPORT, "(OO)", array->object, Py_None)
                           : lwi_py_ask(array->kind, KIND_EXPORT, "(OK)", array->object,
                                        (unsigned long long)(uintptr_t)call->stream);
    PyObject *capsule = NULL;
    PyObject *stream = NULL;
    PyObject *owner = NULL;
    if (answer == NULL || !PyArg_UnpackTuple(answer, "export", 3, 3, &capsule, &stream, &owner)) {
        lwi_py_blame(call, array->parameter);
        Py_XDECREF(answer);
        return;
    }
    array->capsule = Py_NewRef(capsule);
    describe_capsule(call, array);
    if (array->gpu != ON_HOST) {
        if (call->stream_kind == NULL) {
            call->stream_kind = array->kind;
            call->stream = PyLong_AsVoidPtr(stream);
            call->stream_owner = Py_NewRef(owner);
        }
        /* A library that is not working on the call's stream may reuse the memory at any time. */
        call->must_wait |= call->stream_kind != array->kind || call->stream_owner == Py_None;
    }
    Py_DECREF(answer);
}

void lwi_py_describe(py_call *call, py_array *array, PyObject *object) {
    if (object == NULL) {
        lwi_py_blame(call, array->parameter);
        return;
    }
    Py_CLEAR(array->capsule);
    Py_XDECREF(array->object);
    array->object = object;
    if (PyArray_Check(object)) {
        describe_numpy(call, array);
    } else {
        const bool own_stream = call->stream_kind == NULL || call->stream_kind == array->kind;
        const dl_exchange *exchange = own_stream ? exchange_of(array->kind) : NULL;
        if (PyErr_Occurred()) {
            call->failed = true;
        } else if (exchange != NULL) {
            describe_by_exchange(call, array, exchange);
        } else {
            describe_by_export(call, array);
        }
    }
    array->count = product_of(dims_of(array));
}
