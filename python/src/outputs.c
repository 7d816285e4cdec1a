/* Results: allocating them where the caller's library would, and handing them over. */
#include "internal.h"

#include <stdlib.h>
#include <string.h>

static PyArray_Descr *dtypes[ELEMENT_OTHER];
static PyObject *large_array_handler;

static void *allocate_zeroed(void *user, size_t count, size_t size) {
    size_t bytes = 0;
    void *memory = __builtin_mul_overflow(count, size, &bytes)
                       ? NULL
                       : lwi_py_host_allocator.allocate(user, bytes);
    return memory != NULL ? memset(memory, 0, bytes) : NULL;
}

static void *reallocate(void *user, void *old, size_t bytes) {
    void *memory = lwi_py_host_allocator.allocate(user, bytes);
    if (memory != NULL && old != NULL) {
        const size_t old_bytes = lwi_py_block_bytes(old);
        memcpy(memory, old, old_bytes < bytes ? old_bytes : bytes);
        lwi_py_host_allocator.release(user, old);
    }
    return memory;
}

static void release_sized(void *user, void *memory, size_t bytes) {
    (void)bytes;
    lwi_py_host_allocator.release(user, memory);
}

bool lwi_py_prepare_outputs(void) {
    static const int numbers[ELEMENT_OTHER] = {NPY_INT8,    NPY_UINT8,   NPY_INT16, NPY_UINT16,
                                               NPY_INT32,   NPY_UINT32,  NPY_INT64, NPY_UINT64,
                                               NPY_FLOAT32, NPY_FLOAT64, NPY_BOOL};
    static PyDataMem_Handler handler = {.name = "lanewise", .version = 1};
    for (int element = 0; element < ELEMENT_OTHER; element++) {
        dtypes[element] = PyArray_DescrFromType(numbers[element]);
    }
    handler.allocator = (PyDataMemAllocator){NULL, lwi_py_host_allocator.allocate, allocate_zeroed,
                                             reallocate, release_sized};
    large_array_handler = PyCapsule_New(&handler, "mem_handler", NULL);
    return large_array_handler != NULL;
}

static PyObject *new_ndarray(PyArray_Descr *dtype, const py_array *array) {
    Py_INCREF((PyObject *)dtype);
    return PyArray_NewFromDescr(&PyArray_Type, dtype, array->ndim, array->lengths, NULL, NULL, 0,
                                NULL);
}

/* The array owns its memory like any other, and frees it through our handler. */
static PyObject *new_large_ndarray(PyArray_Descr *dtype, const py_array *array) {
    PyObject *callers = PyDataMem_SetHandler(large_array_handler);
    if (callers == NULL) {
        return NULL;
    }
    PyObject *object = new_ndarray(dtype, array);
    PyObject *type = NULL;
    PyObject *error = NULL;
    PyObject *traceback = NULL;
    PyErr_Fetch(&type, &error, &traceback);
    Py_XDECREF(PyDataMem_SetHandler(callers));
    PyErr_Restore(type, error, traceback);
    Py_DECREF(callers);
    return object;
}

static void allocate_numpy(py_call *call, py_array *array, const py_array *model, size_t bytes) {
    const bool other = array->element == ELEMENT_OTHER;
    array->is_numpy = true;
    if (array->ndim == 0 && !other) {
        array->data = &array->scalar;
        return;
    }
    PyArray_Descr *dtype =
        other ? PyArray_DESCR((PyArrayObject *)model->object) : dtypes[array->element];
    array->object =
        bytes < LARGE_BYTES ? new_ndarray(dtype, array) : new_large_ndarray(dtype, array);
    if (array->object == NULL) {
        call->failed = true;
        return;
    }
    array->data = PyArray_DATA((PyArrayObject *)array->object);
}

/* A tensor whose memory is ours. Its consumer may delete it from any thread, without the GIL. */
typedef struct own_tensor {
    dl_managed managed;
    int gpu;
    int64_t lengths[MAX_DIMENSIONS];
} own_tensor;

static void delete_tensor(dl_managed *managed) {
    own_tensor *own = (own_tensor *)managed;
    if (own->gpu == ON_HOST) {
        lwi_py_host_allocator.release(NULL, managed->tensor.data);
    } else {
        lwi_py_gpu_free(own->gpu, managed->tensor.data);
    }
    free(own);
}

/* A consumer that takes the tensor renames the capsule. */
static void drop_capsule(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, "dltensor")) {
        delete_tensor(PyCapsule_GetPointer(capsule, "dltensor"));
    }
}

static void allocate_own(py_call *call, py_array *array, size_t bytes) {
    own_tensor *own = malloc(sizeof *own);
    if (own != NULL && array->gpu == ON_HOST) {
        array->data = lwi_py_host_allocator.allocate(NULL, bytes);
    } else if (own != NULL) {
        lwi_py_check(call, lwi_py_gpu_allocate(array->gpu, bytes != 0 ? bytes : 1, &array->data));
    }
    if (own == NULL || array->data == NULL) {
        free(own);
        lwi_py_fail(call, PyExc_MemoryError, ARG_NONE, "cannot allocate %zu bytes", bytes);
        return;
    }
    own->gpu = array->gpu;
    memcpy(own->lengths, array->lengths, (size_t)array->ndim * sizeof *own->lengths);
    own->managed = (dl_managed){.tensor = {.data = array->data,
                                           .device = array->exchanged_device,
                                           .ndim = array->ndim,
                                           .type = array->exchanged_type,
                                           .lengths = own->lengths},
                                .deleter = delete_tensor};
    array->capsule = PyCapsule_New(own, "dltensor", drop_capsule);
    if (array->capsule == NULL) {
        delete_tensor(&own->managed);
        call->failed = true;
    }
}

static void allocate_foreign(py_call *call, py_array *array, const py_array *model, size_t bytes) {
    if (model->gpu != ON_HOST || bytes < LARGE_BYTES) {
        PyObject *object = lwi_py_empty(model, dims_of(array), array->element);
        if (object != Py_None) {
            lwi_py_describe(call, array, object);
            return;
        }
        Py_DECREF(object);
    }
    array->gpu = model->gpu;
    array->exchanged_device = model->exchanged_device;
    allocate_own(call, array, bytes);
}

static py_array *take_callers(py_call *call, const py_output *wanted, py_dims shape) {
    int64_t as_given[MAX_DIMENSIONS];
    memcpy(as_given, shape.lengths, (size_t)shape.count * sizeof *as_given);
    lwi_py_move_axis(as_given, (py_move){wanted->move.to, wanted->move.from});
    py_array *array = lwi_py_read_target(call, wanted->out, ITEMS);
    if (!wanted->may_narrow || array->element != wanted->model->element) {
        lwi_py_expect_element(call, array, wanted->model, wanted->element);
    }
    lwi_py_expect_shape(call, array, (py_dims){as_given, shape.count}, (py_dims){0});
    lwi_py_arrange(call, array, wanted->move, DENSE);
    return array;
}

py_array *lwi_py_output(py_call *call, py_output wanted) {
    const py_array *model = wanted.model;
    const int outer = wanted.outer.count;
    const int ndim = outer + wanted.inner.count;
    if (ndim > MAX_DIMENSIONS) {
        lwi_py_fail(call, PyExc_ValueError, ARG_NONE, "would have %d dimensions", ndim);
    }
    if (call->failed) {
        return lwi_py_next_array(call, ARG_NONE);
    }
    int64_t lengths[MAX_DIMENSIONS];
    for (int axis = 0; axis < ndim; axis++) {
        lengths[axis] =
            axis < outer ? wanted.outer.lengths[axis] : wanted.inner.lengths[axis - outer];
    }
    if (call->given[wanted.out] != NULL) {
        return take_callers(call, &wanted, (py_dims){lengths, ndim});
    }

    py_array *array = lwi_py_next_array(call, ARG_NONE);
    if (wanted.element == ELEMENT_OTHER) {
        lwi_py_set_element(array, model->exchanged_type, model->item_size);
    } else {
        const dl_type type = lwi_py_exchanged_type(wanted.element);
        lwi_py_set_element(array, type, type.bits / 8U);
    }
    array->kind = model->kind;
    array->move = wanted.move;
    array->ndim = ndim;
    memcpy(array->lengths, lengths, (size_t)ndim * sizeof *lengths);
    array->count = product_of(dims_of(array));
    Py_ssize_t bytes = 0;
    if (__builtin_mul_overflow(array->count, array->item_size, &bytes)) {
        lwi_py_fail(call, PyExc_MemoryError, ARG_NONE, "is larger than any memory");
    } else if (model->is_numpy) {
        allocate_numpy(call, array, model, (size_t)bytes);
    } else {
        allocate_foreign(call, array, model, (size_t)bytes);
    }
    return array;
}

static PyObject *finish_callers(py_call *call, const py_array *output) {
    if (output->packed) {
        PyObject *done = lwi_py_ask(output->kind, KIND_UNPACK, "(OOii)", output->target,
                                    output->object, output->move.from, output->move.to);
        if (done == NULL) {
            lwi_py_blame(call, output->parameter);
            return NULL;
        }
        Py_DECREF(done);
    }
    return Py_NewRef(output->given);
}

static PyObject *finish_own(py_array *output) {
    if (output->object == NULL && output->capsule == NULL) {
        return PyArray_Scalar(&output->scalar, dtypes[output->element], NULL);
    }
    const dl_device device = output->exchanged_device;
    PyObject *result = output->object != NULL
                           ? Py_NewRef(output->object)
                           : lwi_py_ask(output->kind, KIND_ADOPT, "(O(ii))", output->capsule,
                                        device.type, device.number);
    if (result == NULL || output->move.from == output->move.to) {
        return result;
    }
    return lwi_py_ask(output->kind, KIND_MOVE, "(Nii)", result, output->move.to, output->move.from);
}

PyObject *lwi_py_result(py_call *call, py_array *output) {
    if (call->failed) {
        return NULL;
    }
    PyObject *result = output->target != NULL ? finish_callers(call, output) : finish_own(output);
    call->failed = result == NULL;
    return result;
}

PyObject *lwi_py_results(py_call *call, py_array *const *outputs, int count) {
    PyObject *results = call->failed ? NULL : PyTuple_New(count);
    for (int i = 0; results != NULL && i < count; i++) {
        PyObject *result = lwi_py_result(call, outputs[i]);
        if (result == NULL || PyTuple_SetItem(results, i, result) != 0) {
            Py_CLEAR(results);
        }
    }
    call->failed = results == NULL;
    return results;
}
