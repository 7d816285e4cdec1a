/* Turning a call's first failure into an exception. */
#include "internal.h"

#include <string.h>

void lwi_py_fail(py_call *call, PyObject *exception, py_parameter parameter, const char *format,
                 ...) {
    if (call->failed) {
        return;
    }
    call->failed = true;
    va_list arguments;
    va_start(arguments, format);
    PyObject *message = PyUnicode_FromFormatV(format, arguments);
    va_end(arguments);
    if (message != NULL) {
        PyErr_Format(exception, "%s: %U", lwi_py_name(parameter), message);
        Py_DECREF(message);
    }
}

void lwi_py_blame(py_call *call, py_parameter parameter) {
    if (PyErr_ExceptionMatches(PyExc_Exception) && !PyErr_ExceptionMatches(PyExc_MemoryError)) {
        const bool bad_value =
            PyErr_ExceptionMatches(PyExc_ValueError) || PyErr_ExceptionMatches(PyExc_OverflowError);
        PyObject *type = NULL;
        PyObject *error = NULL;
        PyObject *traceback = NULL;
        PyErr_Fetch(&type, &error, &traceback);
        PyErr_NormalizeException(&type, &error, &traceback);
        lwi_py_fail(call, bad_value ? PyExc_ValueError : PyExc_TypeError, parameter, "%S", error);
        Py_XDECREF(type);
        Py_XDECREF(error);
        Py_XDECREF(traceback);
    }
    call->failed = true;
}

/* The library's messages open with a C parameter's name. */
static const char *translate(const char *message, const char **rest) {
    static const char *const names[][2] = {
        {"input:", "x:"},    {"flags:", "mask:"},        {"output:", "out:"},
        {"sorted:", "out:"}, {"counts:", "out:"},        {"sorted_keys:", "out:"},
        {"type:", "x:"},     {"sorted_values:", "out:"}, {"lower, upper:", "range:"},
        {"gpu:", "device:"}, {"context:", "device:"},    {"chosen:", "representatives:"},
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (strncmp(message, names[i][0], strlen(names[i][0])) == 0) {
            *rest = message + strlen(names[i][0]);
            return names[i][1];
        }
    }
    *rest = message;
    return "";
}

void lwi_py_check(py_call *call, lw_status status) {
    if (status == LW_OK || call->failed) {
        return;
    }
    call->failed = true;
    if (PyErr_Occurred() || (status == LW_ERROR_CANCELLED && PyErr_CheckSignals() != 0)) {
        return;
    }
    PyObject *exception = status == LW_ERROR_ARGUMENT || status == LW_ERROR_DATA ? PyExc_ValueError
                          : status == LW_ERROR_MEMORY                            ? PyExc_MemoryError
                                                      : PyExc_RuntimeError;
    const char *rest = NULL;
    const char *name = translate(lw_last_error(), &rest);
    PyErr_Format(exception, "%s%s", name, rest);
}
