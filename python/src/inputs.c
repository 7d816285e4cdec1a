/* Array arguments: checking what they hold, and giving them a layout that the library takes. */
#include "internal.h"

#include <stdio.h>
#include <string.h>

static void refuse_element(py_call *call, const py_array *array, const char *wanted) {
    if (call->failed) {
        return;
    }
    PyObject *dtype = PyObject_GetAttrString(array->object, "dtype");
    PyErr_Clear();
    lwi_py_fail(call, PyExc_TypeError, array->parameter, "must hold %s, not %S", wanted,
                dtype != NULL ? dtype : (PyObject *)Py_TYPE(array->object));
    Py_XDECREF(dtype);
}

void lwi_py_cast(py_call *call, py_array *array, int element) {
    lwi_py_describe(
        call, array,
        lwi_py_ask(array->kind, KIND_CAST, "(Os)", array->object, lwi_py_element_name(element)));
}

static void check_contents(py_call *call, py_array *array, py_contents contents) {
    /* NumPy reads an empty list as floats. */
    const bool integers = array->element < LW_F32 || array->count == 0;
    if ((contents == NUMBERS || contents == TRUTHS) && array->element == ELEMENT_OTHER) {
        refuse_element(call, array, "booleans, integers, float32 or float64");
    } else if (contents == FLAGS && !integers && array->element != ELEMENT_BOOL) {
        refuse_element(call, array, "booleans or integers");
    } else if (contents == FLAGS && array->item_size != 1) {
        lwi_py_cast(call, array, ELEMENT_BOOL);
    } else if (contents == INDICES || contents == OFFSETS) {
        const int narrowest = contents == INDICES ? LW_I32 : LW_I64;
        if (!integers) {
            refuse_element(call, array, "integers");
        } else if (array->element < narrowest || array->element > LW_U64) {
            lwi_py_cast(call, array, LW_I64);
        }
    }
}

static py_array *read_array(py_call *call, py_parameter parameter, py_contents contents,
                            bool written) {
    py_array *array = lwi_py_next_array(call, parameter);
    PyObject *given = call->given[parameter];
    if (given == NULL) {
        lwi_py_fail(call, PyExc_TypeError, parameter, "must be an array, not None");
        return array;
    }
    if (call->failed) {
        return array;
    }
    if (PyArray_CheckExact(given)) {
        lwi_py_describe(call, array, Py_NewRef(given));
    } else {
        array->kind = lwi_py_kind_of(given);
        lwi_py_describe(call, array,
                        array->kind != NULL ? lwi_py_accept(array->kind, given, written) : NULL);
    }
    if (array->count > LW_MAX_COUNT) {
        lwi_py_fail(call, PyExc_ValueError, parameter, "has more than 2^40 elements");
    }
    if (!call->failed) {
        check_contents(call, array, contents);
        array->counts_booleans = contents == NUMBERS && array->element == ELEMENT_BOOL && !written;
    }
    return array;
}

py_array *lwi_py_read(py_call *call, py_parameter parameter, py_contents contents) {
    return read_array(call, parameter, contents, false);
}

py_array *lwi_py_read_target(py_call *call, py_parameter parameter, py_contents contents) {
    py_array *array = read_array(call, parameter, contents, true);
    if (array->read_only) {
        lwi_py_fail(call, PyExc_ValueError, parameter, "is read-only");
    }
    array->target = Py_XNewRef(array->object);
    array->given = call->given[parameter];
    call->writes_callers = true;
    return array;
}

void lwi_py_move_axis(int64_t *values, py_move move) {
    const int step = move.from < move.to ? 1 : -1;
    for (int axis = move.from; axis != move.to; axis += step) {
        const int64_t moved = values[axis];
        values[axis] = values[axis + step];
        values[axis + step] = moved;
    }
}

/* Whether axes first..last step through memory as one axis with this stride would. */
static bool steps_evenly(const py_array *array, int first, int last, int64_t stride) {
    for (int axis = last; axis >= first; axis--) {
        if ((array->lengths[axis] != 1 && array->strides[axis] != stride) ||
            __builtin_mul_overflow(stride, array->lengths[axis], &stride)) {
            return false;
        }
    }
    return true;
}

static bool is_dense(const py_array *array) {
    return steps_evenly(array, 0, array->ndim - 1, (int64_t)array->item_size);
}

static bool is_dense_in_some_order(const py_array *array) {
    const int64_t item_size = (int64_t)array->item_size;
    for (int64_t covered = 1; covered < array->count;) {
        int axis = 0;
        while (axis < array->ndim &&
               (array->lengths[axis] == 1 || array->strides[axis] != covered * item_size)) {
            axis++;
        }
        if (axis == array->ndim) {
            return false;
        }
        covered *= array->lengths[axis];
    }
    return true;
}

/* A GPU call on host data would upload the gaps too, so those rows are packed. */
static bool find_pitch(const py_call *call, py_array *array) {
    const int64_t item_size = (int64_t)array->item_size;
    const int last = array->ndim - 1;
    int outer = last - 1;
    while (outer >= 0 && array->lengths[outer] == 1) {
        outer--;
    }
    if (outer < 0 || (array->gpu == ON_HOST && call->given[ARG_DEVICE] != NULL)) {
        return false;
    }
    const int64_t stride = array->strides[outer];
    if (stride % item_size != 0 || stride / item_size < array->lengths[last] ||
        !steps_evenly(array, last, last, item_size) || !steps_evenly(array, 0, outer, stride)) {
        return false;
    }
    array->pitch = stride / item_size;
    return true;
}

/* Whether the last axis lies between the others in memory, and the array is otherwise dense. */
static bool find_columns(py_array *array) {
    const int64_t item_size = (int64_t)array->item_size;
    const int last = array->ndim - 1;
    for (int first = 0; first < last; first++) {
        const int64_t columns = product_of((py_dims){array->lengths + first, last - first});
        const int64_t row_bytes = columns * item_size;
        if (array->strides[last] == row_bytes && steps_evenly(array, first, last - 1, item_size) &&
            steps_evenly(array, 0, first - 1, row_bytes * array->lengths[last])) {
            array->columns = columns;
            return true;
        }
    }
    return false;
}

/* NumPy takes any byte but 0 as true, and Pillow's images, for one, use 255. */
static bool has_stray_booleans(const py_array *array) {
    if (!array->is_numpy || !array->counts_booleans || array->element != ELEMENT_BOOL) {
        return false;
    }
    const uint8_t *bytes = array->data;
    const lw_shape rows = rows_of(array);
    const int64_t extent = (rows.groups - 1) * rows.pitch + rows.length;
    uint8_t bits = 0;
    for (int64_t i = 0; i < extent; i++) {
        bits |= bytes[i];
    }
    return bits > 1;
}

static bool is_usable(const py_call *call, py_array *array, py_layout layout) {
    const size_t size = array->item_size;
    const bool word_sized = size == 2 || size == 4 || size == 8;
    array->pitch = product_of(dims_from(array, array->ndim - 1));
    array->columns = 0;
    if (array->count == 0 || size == 0) {
        return true;
    }
    if (array->swapped || (word_sized && ((uintptr_t)array->data & (size - 1)) != 0)) {
        return false;
    }
    const bool laid_out = is_dense(array) ||
                          ((layout == PITCHED || layout == COLUMNS) && find_pitch(call, array)) ||
                          (layout == COLUMNS && find_columns(array)) ||
                          (layout == ANY_ORDER && is_dense_in_some_order(array));
    return laid_out && !has_stray_booleans(array);
}

void lwi_py_arrange(py_call *call, py_array *array, py_move move, py_layout layout) {
    if (call->failed) {
        return;
    }
    array->move = move;
    lwi_py_move_axis(array->lengths, move);
    lwi_py_move_axis(array->strides, move);
    if (is_usable(call, array, layout)) {
        return;
    }
    array->packed = true;
    lwi_py_describe(call, array,
                    lwi_py_ask(array->kind, KIND_PACK, "(Oii)", array->object, move.from, move.to));
    if (!call->failed && !is_usable(call, array, DENSE)) {
        lwi_py_fail(call, PyExc_ValueError, array->parameter, "must be contiguous and aligned");
    }
}

py_array *lwi_py_input(py_call *call, py_parameter parameter, py_contents contents) {
    py_array *array = lwi_py_read(call, parameter, contents);
    lwi_py_arrange(call, array, (py_move){0}, DENSE);
    return array;
}

PyObject *lwi_py_shape_tuple(py_dims outer, py_dims inner) {
    PyObject *shape = PyTuple_New(outer.count + inner.count);
    for (int axis = 0; shape != NULL && axis < outer.count + inner.count; axis++) {
        PyObject *length = PyLong_FromLongLong(
            axis < outer.count ? outer.lengths[axis] : inner.lengths[axis - outer.count]);
        if (length == NULL || PyTuple_SetItem(shape, axis, length) != 0) {
            Py_CLEAR(shape);
        }
    }
    return shape;
}

static bool dims_equal(py_dims one, py_dims other) {
    bool equal = one.count == other.count;
    for (int axis = 0; equal && axis < one.count; axis++) {
        equal = one.lengths[axis] == other.lengths[axis];
    }
    return equal;
}

void lwi_py_expect_shape(py_call *call, const py_array *array, py_dims outer, py_dims inner) {
    if (call->failed || (dims_equal(dims_before(array, outer.count), outer) &&
                         dims_equal(dims_from(array, outer.count), inner))) {
        return;
    }
    PyObject *found = lwi_py_shape_tuple(dims_of(array), (py_dims){0});
    PyObject *wanted = found != NULL ? lwi_py_shape_tuple(outer, inner) : NULL;
    if (wanted != NULL) {
        lwi_py_fail(call, PyExc_ValueError, array->parameter, "has shape %S, and must have %S",
                    found, wanted);
    }
    call->failed = true;
    Py_XDECREF(found);
    Py_XDECREF(wanted);
}

static bool has_element_of(const py_array *array, const py_array *model) {
    const dl_type type = array->exchanged_type;
    if (array->item_size != model->item_size ||
        memcmp(&type, &model->exchanged_type, sizeof type) != 0) {
        return false;
    }
    return type.code != DL_OPAQUE ||
           (array->is_numpy && model->is_numpy &&
            PyArray_CanCastTypeTo(PyArray_DESCR((PyArrayObject *)array->object),
                                  PyArray_DESCR((PyArrayObject *)model->object),
                                  NPY_EQUIV_CASTING));
}

void lwi_py_expect_element(py_call *call, const py_array *array, const py_array *model,
                           int element) {
    if (call->failed) {
        return;
    }
    if (element != ELEMENT_OTHER && array->element != element) {
        refuse_element(call, array, lwi_py_element_name(element));
    } else if (element == ELEMENT_OTHER && !has_element_of(array, model)) {
        char wanted[64];
        (void)snprintf(wanted, sizeof wanted, "the same type as %s", lwi_py_name(model->parameter));
        refuse_element(call, array, wanted);
    }
}

py_array *lwi_py_input_like(py_call *call, py_parameter parameter, const py_array *model) {
    PyObject *given = call->given[parameter];
    py_array *array = lwi_py_read(call, parameter, NUMBERS);
    if (!call->failed && array->element != model->element &&
        (PyList_Check(given) || PyTuple_Check(given) || PyLong_Check(given) ||
         PyFloat_CheckExact(given))) {
        lwi_py_describe(call, array,
                        lwi_py_ask(array->kind, KIND_CAST_PLAIN, "(Os)", array->object,
                                   lwi_py_element_name(model->element)));
    }
    lwi_py_arrange(call, array, (py_move){0}, DENSE);
    lwi_py_expect_element(call, array, model, model->element);
    return array;
}

py_array *lwi_py_companion(py_call *call, py_parameter parameter, py_contents contents,
                           const py_array *keys) {
    py_array *array = lwi_py_read(call, parameter, contents);
    int64_t as_given[MAX_DIMENSIONS];
    memcpy(as_given, keys->lengths, (size_t)keys->ndim * sizeof *as_given);
    lwi_py_move_axis(as_given, (py_move){keys->move.to, keys->move.from});
    lwi_py_expect_shape(call, array, (py_dims){as_given, keys->ndim},
                        contents == ITEMS ? dims_from(array, keys->ndim) : (py_dims){0});
    lwi_py_arrange(call, array, keys->move, DENSE);
    return array;
}
