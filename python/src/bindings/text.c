/* Suffix arrays and the Burrows-Wheeler transform. */
#include "lanewise/text.h"
#include "functions.h"
#include "lanewise/move.h"

static void expect_long(py_call *call, const py_array *data) {
    enum { INTERRUPTIBLE_TEXT = 1 << 22 };
    call->may_be_long = true;
    call->interruptible = data->count >= INTERRUPTIBLE_TEXT;
    call->waits_often = true;
}

const char lwi_py_suffix_array_doc[] =
    "suffix_array(data, *, index_bits=None, out=None, device=None)\n--\n\n"
    "Return where each suffix of some bytes starts, from the lowest suffix to the highest.\n\n"
    "The indices are int32 for up to 2**31 bytes and int64 for more, unless `index_bits`\n"
    "is 32 or 64.";

PyObject *lwi_py_suffix_array(py_call *call) {
    const py_array *data = lwi_py_bytes(call, ARG_DATA);
    const int64_t needed = data->count - 1 > INT32_MAX ? 64 : 32;
    const int64_t bits = lwi_py_integer(call, ARG_INDEX_BITS, needed, INT64_MIN, INT64_MAX);
    if (bits != needed && bits != 64) {
        lwi_py_fail(call, PyExc_ValueError, ARG_INDEX_BITS, "must be %s",
                    needed == 64 ? "64 for this many bytes" : "32 or 64");
    }
    const lw_type type = bits == 32 ? LW_I32 : LW_I64;
    py_array *suffixes =
        lwi_py_output(call, (py_output){data, type, .outer = dims_of(data), .out = ARG_OUT});
    expect_long(call, data);
    if (lwi_py_begin(call)) {
        lwi_py_end(call,
                   lw_suffix_array(call->context, data->data, data->count, type, suffixes->data));
    }
    return lwi_py_result(call, suffixes);
}

/* A transform's input, and its output, which is an array or else a bytes object. */
typedef struct blocks {
    const py_array *data;
    lw_shape shape;
    bool is_batch;
    py_array *array;
    PyObject *bytes;
    void *output;
} blocks;

static blocks read_blocks(py_call *call) {
    py_array *data = lwi_py_read(call, ARG_DATA, ITEMS);
    if (data->ndim == 0 || data->item_size != 1) {
        lwi_py_fail(call, PyExc_TypeError, ARG_DATA, "must be bytes, or an array of single bytes");
    }
    const bool segmented = call->given[ARG_OFFSETS] != NULL;
    blocks given = {.data = data, .is_batch = segmented || data->ndim > 1};
    if (segmented) {
        given.shape = lwi_py_segments(call, data);
    } else {
        lwi_py_arrange(call, data, (py_move){0}, DENSE);
        const int64_t length = product_of(dims_from(data, data->ndim - 1));
        given.shape = lw_rows(product_of(dims_before(data, data->ndim - 1)), length, length);
    }
    expect_long(call, data);
    return given;
}

/* The shape of a batch's indices. */
static py_dims batch_dims(const blocks *given) {
    return given->shape.kind == LW_SEGMENTS ? (py_dims){&given->shape.groups, 1}
                                            : dims_before(given->data, given->data->ndim - 1);
}

static void make_output(py_call *call, blocks *given) {
    PyObject *data = call->given[ARG_DATA];
    if (call->failed) {
        return;
    }
    if ((PyBytes_Check(data) || PyByteArray_Check(data) || PyMemoryView_Check(data)) &&
        given->data->ndim == 1 && call->given[ARG_OUT] == NULL) {
        given->bytes = PyBytes_FromStringAndSize(NULL, given->data->count);
        call->failed = given->bytes == NULL;
        given->output = call->failed ? NULL : PyBytes_AsString(given->bytes);
        return;
    }
    given->array = lwi_py_output(
        call, (py_output){given->data, LW_U8, .outer = dims_of(given->data), .out = ARG_OUT});
    given->output = given->array->data;
}

/* A new output gets the input's bytes wherever the segments do not reach. */
static lw_status prepare_output(const py_call *call, const blocks *given) {
    if (given->shape.kind != LW_SEGMENTS || call->given[ARG_OUT] != NULL) {
        return LW_OK;
    }
    return lw_copy(call->context, given->data->data, (size_t)given->data->count, given->output);
}

static PyObject *finish_output(py_call *call, blocks *given) {
    if (call->failed) {
        Py_XDECREF(given->bytes);
        return NULL;
    }
    return given->bytes != NULL ? given->bytes : lwi_py_result(call, given->array);
}

const char lwi_py_bwt_doc[] =
    "bwt(data, offsets=None, *, out=None, device=None)\n--\n\n"
    "Return (last, index), the Burrows-Wheeler transform of some bytes.\n\n"
    "`last` has the last byte of each rotation, in the rotations' order, and `index` is the\n"
    "lowest place of the data itself among them. A bytes, bytearray or memoryview gives bytes,\n"
    "and an array gives uint8. Each row of an array, or each data[offsets[i]:offsets[i + 1]],\n"
    "is a block of its own, and `index` is then an array.";

PyObject *lwi_py_bwt(py_call *call) {
    blocks given = read_blocks(call);
    int64_t index = 0;
    py_array *indices =
        given.is_batch
            ? lwi_py_output(call, (py_output){given.data, LW_I64, .outer = batch_dims(&given)})
            : NULL;
    make_output(call, &given);
    if (lwi_py_begin(call)) {
        const lw_status status = prepare_output(call, &given);
        lwi_py_end(call, status != LW_OK
                             ? status
                             : lw_bwt(call->context, given.data->data, given.shape, given.output,
                                      given.is_batch ? indices->data : &index));
    }
    PyObject *last = finish_output(call, &given);
    if (last == NULL) {
        return NULL;
    }
    return Py_BuildValue(
        "(NN)", last, given.is_batch ? lwi_py_result(call, indices) : PyLong_FromLongLong(index));
}

const char lwi_py_unbwt_doc[] =
    "unbwt(data, index, offsets=None, *, out=None, device=None)\n--\n\n"
    "Return the bytes whose Burrows-Wheeler transform is (data, index).\n\n"
    "Blocks and the result's kind are as for bwt. An index outside its block is a ValueError.\n"
    "Data that is the transform of nothing gives some bytes, and no error.";

PyObject *lwi_py_unbwt(py_call *call) {
    blocks given = read_blocks(call);
    int64_t index = 0;
    const int64_t *indices = &index;
    if (call->given[ARG_INDEX] == NULL) {
        lwi_py_fail(call, PyExc_TypeError, ARG_INDEX, "must not be None");
    } else if (given.is_batch) {
        const py_array *array = lwi_py_input(call, ARG_INDEX, OFFSETS);
        lwi_py_expect_shape(call, array, batch_dims(&given), (py_dims){0});
        indices = array->data;
    } else {
        index = lwi_py_integer(call, ARG_INDEX, 0, 0, Py_MAX(given.data->count - 1, 0));
    }
    make_output(call, &given);
    call->must_wait = true;
    if (lwi_py_begin(call)) {
        const lw_status status = prepare_output(call, &given);
        lwi_py_end(call, status != LW_OK ? status
                                         : lw_unbwt(call->context, given.data->data, given.shape,
                                                    indices, given.output));
    }
    return finish_output(call, &given);
}
