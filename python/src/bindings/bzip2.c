/* bzip2 for bz2.py, which lets one thread at a time use each coder. */
#include "lanewise/bzip2.h"
#include "functions.h"
#include "internal.h"
#include "lanewise/move.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A few compressed bytes can hold a million times as many. */
enum { INTERRUPTIBLE_PLAIN = 1 << 20, INTERRUPTIBLE_PACKED = 1 << 9 };

static const char capsule_name[] = "lanewise.bzip2";

/* It has a context of its own, because it may outlive the thread that made it. */
typedef struct py_coder {
    lw_context *context;
    bool on_gpu;
    lw_bzip2_encoder *encoder; /* either this */
    lw_bzip2_decoder *decoder; /* or this */
} py_coder;

/* Release the view whether or not the call has failed. */
static lw_bzip2_input read_data(py_call *call, Py_buffer *view) {
    *view = (Py_buffer){0};
    call->failed =
        call->failed || PyObject_GetBuffer(call->given[ARG_DATA], view, PyBUF_SIMPLE) != 0;
    return (lw_bzip2_input){.bytes = view->buf, .count = view->len};
}

static lw_bzip2_options read_options(py_call *call) {
    lw_bzip2_options options;
    lw_bzip2_options_init(&options);
    options.level = (int)lwi_py_integer(call, ARG_COMPRESSLEVEL, options.level, 1, 9);
    options.max_size = lwi_py_integer(call, ARG_MAX_SIZE, options.max_size, 0, INT64_MAX);
    options.one_stream = lwi_py_flag(call, ARG_ONE_STREAM);
    return options;
}

/* Touching new memory costs more than copying to it, so threads share that, in huge pages. */
static void fill_large(py_call *call, char *target, const lw_bzip2_output *output) {
    const size_t skipped = -(uintptr_t)target % (size_t)getpagesize();
    (void)madvise(target + skipped, (size_t)output->count - skipped - (size_t)getpagesize(),
                  MADV_HUGEPAGE);
    call->given[ARG_DEVICE] = NULL;
    call->gpu = ON_HOST;
    call->may_be_long = true;
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_copy(call->context, output->bytes, (size_t)output->count, target));
    }
}

/* Frees the output. Returns its bytes, or NULL if the call has failed. */
static PyObject *take_bytes(py_call *call, lw_context *owner, lw_bzip2_output *output) {
    const bool large = output->count >= LARGE_BYTES;
    const char *contents = large ? NULL : (const char *)output->bytes;
    PyObject *bytes = call->failed ? NULL : PyBytes_FromStringAndSize(contents, output->count);
    if (bytes != NULL && large) {
        fill_large(call, PyBytes_AsString(bytes), output);
    }
    lw_bzip2_output_free(owner, output);
    if (call->failed) {
        Py_CLEAR(bytes);
    }
    return bytes;
}

static void free_block(PyObject *capsule) {
    lwi_py_host_allocator.release(NULL, PyCapsule_GetPointer(capsule, NULL));
}

/* The same, except that a large output is not copied: a NumPy array takes over its memory. */
static PyObject *take_array(py_call *call, lw_context *owner, lw_bzip2_output *output) {
    PyObject *block = call->failed || output->count < LARGE_BYTES
                          ? NULL
                          : PyCapsule_New(output->bytes, NULL, free_block);
    if (block == NULL) {
        call->failed = PyErr_Occurred() != NULL;
        return take_bytes(call, owner, output);
    }
    const npy_intp count = output->count;
    PyObject *array = PyArray_SimpleNewFromData(1, &count, NPY_UINT8, output->bytes);
    if (array == NULL) {
        Py_DECREF(block);
    } else if (PyArray_SetBaseObject((PyArrayObject *)array, block) != 0) {
        Py_CLEAR(array);
    }
    return array;
}

/* The exception that Python's bz2 would raise, with the library's message. */
static PyObject *exception_for(lw_bzip2_fault fault, PyObject *when_truncated) {
    static const char parameter[] = "input: ";
    const char *message = lw_last_error();
    message += strncmp(message, parameter, strlen(parameter)) == 0 ? strlen(parameter) : 0;
    if (fault == LW_BZIP2_TOO_LARGE) {
        return PyObject_CallFunction(PyExc_ValueError, "s", message);
    }
    if (fault == LW_BZIP2_TRUNCATED) {
        return PyObject_CallFunction(
            when_truncated, "s",
            "Compressed data ended before the end-of-stream marker was reached");
    }
    return PyObject_CallFunction(PyExc_OSError, "N",
                                 PyUnicode_FromFormat("Invalid data stream: %s", message));
}

static PyObject *code_whole(py_call *call, bool decompressing) {
    const lw_bzip2_options options = read_options(call);
    Py_buffer view;
    const lw_bzip2_input input = read_data(call, &view);
    lw_bzip2_output output = {0};
    lw_bzip2_report report = {0};
    call->may_be_long = true;
    call->keeps_scratch = true;
    call->interruptible =
        input.count >= (decompressing ? INTERRUPTIBLE_PACKED : INTERRUPTIBLE_PLAIN);
    call->waits_often = true;
    if (lwi_py_begin(call)) {
        const lw_status status =
            !decompressing ? lw_bzip2_compress(call->context, &input, &output, &options)
            : input.count > 0
                ? lw_bzip2_decompress(call->context, &input, &output, &options, &report)
                : LW_OK;
        lwi_py_end(call, report.fault == LW_BZIP2_NO_FAULT ? status : LW_OK);
    }
    PyBuffer_Release(&view);
    if (report.fault != LW_BZIP2_NO_FAULT && !call->failed) {
        PyObject *exception = exception_for(report.fault, PyExc_ValueError);
        if (exception != NULL) {
            PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
            Py_DECREF(exception);
        }
        call->failed = true;
    }
    return take_bytes(call, call->context, &output);
}

const char lwi_py__bzip2_compress_doc[] =
    "_bzip2_compress(data, compresslevel, device=None)\n--\n\n"
    "Return `data` as one bzip2 stream.";

PyObject *lwi_py__bzip2_compress(py_call *call) {
    return code_whole(call, false);
}

const char lwi_py__bzip2_decompress_doc[] =
    "_bzip2_decompress(data, max_size=None, device=None)\n--\n\n"
    "Return the contents of every stream in `data`.";

PyObject *lwi_py__bzip2_decompress(py_call *call) {
    return code_whole(call, true);
}

static void destroy_coder(py_coder *coder) {
    if (!coder->on_gpu || !lwi_py_cuda_is_lost()) {
        lw_bzip2_encoder_destroy(coder->encoder);
        lw_bzip2_decoder_destroy(coder->decoder);
        lw_context_destroy(coder->context);
    }
    free(coder);
}

static void free_coder(PyObject *capsule) {
    destroy_coder(PyCapsule_GetPointer(capsule, capsule_name));
}

/* Gives the coder a context like the thread's. */
static lw_status start_coder(const lw_context *model, const lw_bzip2_options *options, bool encodes,
                             py_coder *coder) {
    lw_context_info info;
    lw_status status = lw_context_describe(model, &info);
    if (status == LW_OK) {
        lw_context_options like;
        lw_context_options_init(&like);
        coder->on_gpu = info.device == LW_DEVICE_CUDA;
        like.device = info.device;
        like.gpu = coder->on_gpu ? info.gpu : 0;
        like.threads = info.threads;
        like.host_allocator = lwi_py_host_allocator;
        status = lw_context_create(&like, &coder->context);
    }
    return status != LW_OK ? status
           : encodes       ? lw_bzip2_encoder_create(coder->context, options, &coder->encoder)
                           : lw_bzip2_decoder_create(coder->context, options, &coder->decoder);
}

const char lwi_py__bzip2_coder_doc[] =
    "_bzip2_coder(device=None, compresslevel=None, max_size=None, one_stream=False)\n--\n\n"
    "Return a new encoder, or without `compresslevel` a decoder.";

PyObject *lwi_py__bzip2_coder(py_call *call) {
    const lw_bzip2_options options = read_options(call);
    py_coder *coder = calloc(1, sizeof *coder);
    if (coder == NULL) {
        return PyErr_NoMemory();
    }
    if (lwi_py_begin(call)) {
        const bool encodes = call->given[ARG_COMPRESSLEVEL] != NULL;
        lwi_py_end(call, start_coder(call->context, &options, encodes, coder));
    }
    PyObject *capsule = call->failed ? NULL : PyCapsule_New(coder, capsule_name, free_coder);
    if (capsule == NULL) {
        destroy_coder(coder);
    }
    return capsule;
}

static const py_coder *read_coder(py_call *call) {
    static const py_coder none = {0};
    const py_coder *coder = PyCapsule_GetPointer(call->given[ARG_CODER], capsule_name);
    call->failed |= coder == NULL;
    if (coder != NULL && coder->on_gpu) {
        lwi_py_check_gpu(call, 0);
    }
    return coder != NULL ? coder : &none;
}

/* A call on a coder's own context, without the GIL. */
typedef struct coding {
    bool armed;
    PyThreadState *released;
} coding;

static bool begin_coding(py_call *call, const py_coder *coder, bool interruptible, coding *now) {
    now->armed = !call->failed && interruptible && lwi_py_arm(coder->context);
    call->failed = PyErr_Occurred() != NULL;
    now->released = call->failed ? NULL : PyEval_SaveThread();
    return !call->failed;
}

static void end_coding(py_call *call, const coding *now, lw_status status) {
    if (now->armed) {
        lwi_py_disarm();
    }
    PyEval_RestoreThread(now->released);
    lwi_py_check(call, status);
}

const char lwi_py__bzip2_encode_doc[] =
    "_bzip2_encode(coder, data, last, out)\n--\n\n"
    "Give an encoder a piece, and append anything that it writes to the list `out`.\n\n"
    "A KeyboardInterrupt as the call returned would lose a result.";

PyObject *lwi_py__bzip2_encode(py_call *call) {
    const py_coder *coder = read_coder(call);
    const bool last = lwi_py_flag(call, ARG_LAST);
    Py_buffer view;
    const lw_bzip2_input input = read_data(call, &view);
    lw_bzip2_output output = {0};
    coding now;
    if (begin_coding(call, coder, false, &now)) {
        end_coding(call, &now, lw_bzip2_encode(coder->encoder, &input, last, &output));
    }
    PyBuffer_Release(&view);
    const bool wrote = output.count > 0;
    PyObject *bytes = take_bytes(call, coder->context, &output);
    const bool kept = bytes != NULL && (!wrote || PyList_Append(call->given[ARG_OUT], bytes) == 0);
    Py_XDECREF(bytes);
    return kept ? Py_NewRef(Py_None) : NULL;
}

const char lwi_py__bzip2_decode_doc[] =
    "_bzip2_decode(coder, data, last, max_length, as_array)\n--\n\n"
    "Give a decoder a piece, and return (output, needs_input, unused, error).\n\n"
    "`unused` is None until the decoder has ended. `error` is None, or the exception for bad data\n"
    "that follows the output. With `as_array`, the output may be an array instead of bytes.";

PyObject *lwi_py__bzip2_decode(py_call *call) {
    const py_coder *coder = read_coder(call);
    const bool last = lwi_py_flag(call, ARG_LAST);
    const bool as_array = lwi_py_flag(call, ARG_AS_ARRAY);
    const int64_t max_length = lwi_py_integer(call, ARG_MAX_LENGTH, -1, INT64_MIN, INT64_MAX);
    Py_buffer view;
    const lw_bzip2_input input = read_data(call, &view);
    lw_bzip2_output output = {0};
    lw_bzip2_report report = {0};
    coding now;
    if (begin_coding(call, coder, !as_array && input.count >= INTERRUPTIBLE_PACKED, &now)) {
        const lw_status status =
            lw_bzip2_decode(coder->decoder, &input, last, max_length < 0 ? INT64_MAX : max_length,
                            &output, &report);
        end_coding(call, &now, report.fault == LW_BZIP2_NO_FAULT ? status : LW_OK);
    }
    PyBuffer_Release(&view);
    PyObject *error = report.fault != LW_BZIP2_NO_FAULT
                          ? exception_for(report.fault, PyExc_EOFError)
                          : Py_NewRef(Py_None);
    call->failed |= error == NULL;
    PyObject *bytes = (as_array ? take_array : take_bytes)(call, coder->context, &output);
    if (bytes == NULL) {
        Py_XDECREF(error);
        return NULL;
    }
    int64_t count = 0;
    const char *rest = report.ended ? lw_bzip2_decoder_unused(coder->decoder, &count) : NULL;
    PyObject *unused = report.ended ? PyBytes_FromStringAndSize(rest, count) : Py_NewRef(Py_None);
    return Py_BuildValue("NNNN", bytes, PyBool_FromLong(report.needs_input), unused, error);
}
