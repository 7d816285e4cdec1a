#include "functions.h"
#include "internal.h"
#include "lanewise/string_sort.h"

#include <string.h>

/* The bytes of a bytes object, or a str's in UTF-8. They live as long as it does. */
static const char *bytes_of(py_call *call, PyObject *string, bool text, Py_ssize_t *length) {
    char *bytes = NULL;
    if (text ? !PyUnicode_Check(string) : !PyBytes_Check(string)) {
        lwi_py_fail(call, PyExc_TypeError, ARG_DATA,
                    "without offsets, must hold only bytes or only str, and holds %R",
                    Py_TYPE(string));
        return NULL;
    }
    if (!text) {
        (void)PyBytes_AsStringAndSize(string, &bytes, length);
        return bytes;
    }
    const char *encoded = PyUnicode_AsUTF8AndSize(string, length);
    if (encoded == NULL) {
        lwi_py_blame(call, ARG_DATA);
    }
    return encoded;
}

/* A NumPy vector that lasts until the call returns. */
static py_array *new_vector(py_call *call, int element, int64_t count) {
    const py_array host = {.kind = lwi_py_numpy_kind, .is_numpy = true, .gpu = ON_HOST};
    return lwi_py_output(call,
                         (py_output){.model = &host, .element = element, .outer = {&count, 1}});
}

/* Puts a tuple of strings in Arrow's layout. */
static void join_strings(py_call *call, PyObject *strings, const py_array **data,
                         const py_array **offsets) {
    const Py_ssize_t count = PyTuple_Size(strings);
    const bool text = count > 0 && PyUnicode_Check(PyTuple_GetItem(strings, 0));
    *offsets = new_vector(call, LW_I64, count + 1);
    int64_t *starts = (*offsets)->data;
    int64_t total = 0;
    for (Py_ssize_t i = 0; i <= count && !call->failed; i++) {
        Py_ssize_t length = 0;
        if (i < count) {
            (void)bytes_of(call, PyTuple_GetItem(strings, i), text, &length);
        }
        starts[i] = total;
        total += length;
    }
    *data = new_vector(call, LW_U8, total);
    for (Py_ssize_t i = 0; i < count && !call->failed; i++) {
        Py_ssize_t length = 0;
        const char *bytes = bytes_of(call, PyTuple_GetItem(strings, i), text, &length);
        if (bytes != NULL) {
            memcpy((char *)(*data)->data + starts[i], bytes, (size_t)length);
        }
    }
}

static bool read_list(py_call *call, const py_array **data, const py_array **offsets) {
    PyObject *given = call->given[ARG_DATA];
    if (PyUnicode_Check(given) || PyBytes_Check(given) || call->given[ARG_TERMINATOR] != NULL) {
        lwi_py_fail(call, PyExc_TypeError, ARG_OFFSETS, "are needed to divide the data");
        return false;
    }
    PyObject *strings = PySequence_Tuple(given);
    if (strings == NULL) {
        lwi_py_blame(call, ARG_DATA);
        return false;
    }
    join_strings(call, strings, data, offsets);
    Py_DECREF(strings);
    return true;
}

const py_array *lwi_py_bytes(py_call *call, py_parameter parameter) {
    const py_array *bytes = lwi_py_input(call, parameter, ITEMS);
    if (bytes->ndim != 1 || bytes->item_size != 1) {
        lwi_py_fail(call, PyExc_TypeError, parameter, "must be bytes, or a vector of single bytes");
    }
    return bytes;
}

static void read_arrays(py_call *call, bool arrow, const py_array **data,
                        const py_array **offsets) {
    *data = lwi_py_bytes(call, ARG_DATA);
    *offsets = lwi_py_input(call, ARG_OFFSETS, INDICES);
    if ((*offsets)->ndim != 1 || (*offsets)->count < arrow) {
        lwi_py_fail(call, PyExc_ValueError, ARG_OFFSETS, "must have one dimension%s",
                    arrow ? ", and one more element than there are strings" : "");
    }
}

const char lwi_py_argsort_strings_doc[] =
    "argsort_strings(data, offsets=None, descending=False, *, terminator=None, out=None, "
    "device=None)\n--\n\n"
    "Return the int64 indices that put strings in the order of their bytes, stably.\n\n"
    "String i is data[offsets[i]:offsets[i + 1]], as in Arrow. With `terminator`, a number\n"
    "from 0 to 255, it runs from offsets[i] up to the first such byte or the data's end.\n"
    "Without offsets, `data` is a sequence of bytes objects, or of str, which then sort as\n"
    "Python's own comparison orders them.";

PyObject *lwi_py_argsort_strings(py_call *call) {
    lw_string_sort_options options;
    lw_string_sort_options_init(&options);
    options.descending = lwi_py_flag(call, ARG_DESCENDING);
    options.terminator = (int)lwi_py_integer(call, ARG_TERMINATOR, -1, 0, UINT8_MAX);
    const bool arrow = options.terminator < 0;
    const py_array *data = NULL;
    const py_array *offsets = NULL;
    if (call->given[ARG_OFFSETS] != NULL) {
        read_arrays(call, arrow, &data, &offsets);
    } else if (call->failed || !read_list(call, &data, &offsets)) {
        return NULL;
    }
    const int64_t count = offsets->count - arrow;
    py_array *indices = lwi_py_output(
        call,
        (py_output){.model = offsets, .element = LW_I64, .outer = {&count, 1}, .out = ARG_OUT});
    call->must_wait = true;
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_argsort_strings(call->context, data->data, data->count, offsets->type,
                                            offsets->data, count, LW_I64, indices->data, &options));
    }
    return lwi_py_result(call, indices);
}
