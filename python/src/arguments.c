/* Matching arguments to parameters, and reading the ones that are not arrays. */
#include "internal.h"

#include <math.h>
#include <string.h>

#define NAME(constant, name) #name,
static const char *const parameter_names[ARG_COUNT] = {"result", EACH_PARAMETER(NAME)};

static PyObject *interned_names[ARG_COUNT];

const char *lwi_py_name(py_parameter parameter) {
    return parameter_names[parameter];
}

bool lwi_py_prepare_arguments(void) {
    for (int parameter = 0; parameter < ARG_COUNT; parameter++) {
        interned_names[parameter] = PyUnicode_InternFromString(parameter_names[parameter]);
        if (interned_names[parameter] == NULL) {
            return false;
        }
    }
    return true;
}

static py_parameter parameter_named(const char *name, size_t length) {
    for (int parameter = 0; parameter < ARG_COUNT; parameter++) {
        if (strlen(parameter_names[parameter]) == length &&
            strncmp(parameter_names[parameter], name, length) == 0) {
            return (py_parameter)parameter;
        }
    }
    return ARG_NONE;
}

bool lwi_py_read_signature(const PyMethodDef *method, py_signature *signature) {
    *signature = (py_signature){.name = method->ml_name};
    bool positional = true;
    const char *next = strchr(method->ml_doc, '(') + 1;
    while (*next != ')') {
        const size_t length = strcspn(next, "=,)");
        if (*next == '*') {
            positional = false;
        } else {
            const py_parameter parameter = parameter_named(next, length);
            if (parameter == ARG_NONE || signature->count == MAX_PARAMETERS) {
                PyErr_Format(PyExc_SystemError, "%s has an unlisted parameter", method->ml_name);
                return false;
            }
            signature->parameters[signature->count++] = parameter;
            signature->positional += positional;
            signature->required += next[length] != '=';
        }
        next += strcspn(next, ",)");
        next += strspn(next, ", ");
    }
    return true;
}

/* Keywords written in source are interned, so comparing addresses nearly always finds them. */
static int place_of_keyword(const py_signature *signature, PyObject *keyword) {
    for (int place = 0; place < signature->count; place++) {
        if (keyword == interned_names[signature->parameters[place]]) {
            return place;
        }
    }
    for (int place = 0; place < signature->count; place++) {
        if (PyUnicode_Compare(keyword, interned_names[signature->parameters[place]]) == 0) {
            return place;
        }
    }
    return -1;
}

bool lwi_py_match(const py_signature *signature, PyObject *const *arguments, Py_ssize_t count,
                  PyObject *keywords, PyObject **given) {
    if (count > signature->positional) {
        PyErr_Format(PyExc_TypeError, "%s() takes at most %d positional arguments (%zd given)",
                     signature->name, signature->positional, count);
        return false;
    }
    const Py_ssize_t total = count + (keywords != NULL ? PyTuple_Size(keywords) : 0);
    for (Py_ssize_t i = 0; i < total; i++) {
        Py_ssize_t place = i;
        if (i >= count) {
            PyObject *keyword = PyTuple_GetItem(keywords, i - count);
            place = place_of_keyword(signature, keyword);
            if (place < count) {
                PyErr_Format(PyExc_TypeError, "%s() got %s argument %R", signature->name,
                             place < 0 ? "an unexpected keyword" : "multiple values for", keyword);
                return false;
            }
        }
        given[signature->parameters[place]] = arguments[i] != Py_None ? arguments[i] : NULL;
    }
    for (int place = 0; place < signature->required; place++) {
        if (given[signature->parameters[place]] == NULL) {
            PyErr_Format(PyExc_TypeError, "%s: is needed, and must not be None",
                         parameter_names[signature->parameters[place]]);
            return false;
        }
    }
    return true;
}

static PyObject *argument_of(const py_call *call, py_parameter parameter) {
    return call->failed ? NULL : call->given[parameter];
}

/* Strings and arrays are refused: there they mean that the arguments are out of order. */
bool lwi_py_flag(py_call *call, py_parameter parameter) {
    PyObject *given = argument_of(call, parameter);
    if (given == NULL) {
        return false;
    }
    if (!PyLong_Check(given) && !PyArray_IsScalar(given, Bool) &&
        !PyArray_IsScalar(given, Integer)) {
        lwi_py_fail(call, PyExc_TypeError, parameter, "must be True or False, not %R",
                    Py_TYPE(given));
        return false;
    }
    return PyObject_IsTrue(given) == 1;
}

static PyObject *index_of(PyObject *given) {
    return PyArray_IsScalar(given, Bool) ? PyNumber_Long(given) : PyNumber_Index(given);
}

int64_t lwi_py_integer(py_call *call, py_parameter parameter, int64_t fallback, int64_t lowest,
                       int64_t highest) {
    PyObject *given = argument_of(call, parameter);
    if (given == NULL) {
        return fallback;
    }
    PyObject *index = index_of(given);
    if (index == NULL) {
        lwi_py_blame(call, parameter);
        return fallback;
    }
    int overflow = 0;
    const int64_t value = PyLong_AsLongLongAndOverflow(index, &overflow);
    Py_DECREF(index);
    if (overflow != 0 || value < lowest || value > highest) {
        lwi_py_fail(call, PyExc_ValueError, parameter, "%S is outside %lld..%lld", given,
                    (long long)lowest, (long long)highest);
        return fallback;
    }
    return value;
}

int lwi_py_choice(py_call *call, py_parameter parameter, const char *const *words,
                  const char *listed, int fallback) {
    PyObject *given = argument_of(call, parameter);
    if (given == NULL) {
        return fallback;
    }
    const bool is_text = PyUnicode_Check(given);
    for (int place = 0; is_text && words[place] != NULL; place++) {
        if (PyUnicode_CompareWithASCIIString(given, words[place]) == 0) {
            return place;
        }
    }
    lwi_py_fail(call, is_text ? PyExc_ValueError : PyExc_TypeError, parameter, "must be %s, not %R",
                listed, given);
    return fallback;
}

lw_op lwi_py_op(py_call *call, lw_op fallback) {
    static const char *const words[] = {"sum", "product", "min", "max", NULL};
    return (lw_op)lwi_py_choice(call, ARG_OP, words, "'sum', 'product', 'min' or 'max'",
                                (int)fallback);
}

lw_ties lwi_py_ties(py_call *call) {
    static const char *const words[] = {"first", "last", "any", NULL};
    return (lw_ties)lwi_py_choice(call, ARG_TIES, words, "'first', 'last' or 'any'", LW_TIES_FIRST);
}

py_move lwi_py_axis(py_call *call, const py_array *array) {
    const int ndim = array->ndim;
    if (ndim == 0) {
        lwi_py_fail(call, PyExc_ValueError, array->parameter, "is a scalar, which has no axis");
        return (py_move){0};
    }
    const int axis = (int)lwi_py_integer(call, ARG_AXIS, -1, -ndim, ndim - 1);
    return (py_move){axis < 0 ? axis + ndim : axis, ndim - 1};
}

static void store_real(py_call *call, py_parameter parameter, int element, py_number *number) {
    PyObject *given = call->given[parameter];
    if (PyArray_IsScalar(given, ComplexFloating)) {
        lwi_py_fail(call, PyExc_TypeError, parameter, "must be a real number, not %R", given);
        return;
    }
    const double value = PyFloat_AsDouble(given);
    if (PyErr_Occurred()) {
        lwi_py_blame(call, parameter);
    } else if (element == LW_F64) {
        number->real = value;
    } else if (isfinite(value) && isinf((float)value)) {
        lwi_py_fail(call, PyExc_ValueError, parameter, "%S is too large for float32", given);
    } else {
        number->single = (float)value;
    }
}

/* Only little-endian machines are supported, so a narrow integer is the start of a wide one. */
static void store_integer(py_call *call, py_parameter parameter, int element, py_number *number) {
    if (element == LW_U64) {
        PyObject *index = index_of(call->given[parameter]);
        number->integer = index != NULL ? (int64_t)PyLong_AsUnsignedLongLong(index) : 0;
        Py_XDECREF(index);
        if (PyErr_Occurred()) {
            lwi_py_blame(call, parameter);
        }
        return;
    }
    const dl_type type = lwi_py_exchanged_type(element);
    const bool is_signed = type.code == DL_INT;
    const int bits = element == ELEMENT_BOOL ? 1 : type.bits - is_signed;
    const int64_t highest = (int64_t)(((uint64_t)1 << bits) - 1);
    number->integer = lwi_py_integer(call, parameter, 0, is_signed ? -highest - 1 : 0, highest);
}

const void *lwi_py_number(py_call *call, py_parameter parameter, int element, py_number *number) {
    if (argument_of(call, parameter) == NULL) {
        return NULL;
    }
    if (element == LW_F32 || element == LW_F64) {
        store_real(call, parameter, element, number);
    } else {
        store_integer(call, parameter, element, number);
    }
    return number;
}
