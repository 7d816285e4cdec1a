/* The extension module: one entry point for each function, all running the same few steps. */
#define LWI_PY_DEFINES_NUMPY_API
#include "functions.h"
#include "internal.h"

#include <string.h>

#define PLACE(name) PLACE_##name,
enum { EACH_FUNCTION(PLACE) FUNCTION_COUNT };

static py_signature signatures[FUNCTION_COUNT];

static PyObject *run(int place, py_binding *binding, PyObject *const *arguments, Py_ssize_t count,
                     PyObject *keywords) {
    py_array arrays[MAX_CALL_ARRAYS];
    py_call call;
    memset(&call, 0, sizeof call);
    call.gpu = ON_HOST;
    call.arrays = arrays;
    if (!lwi_py_match(&signatures[place], arguments, count, keywords, call.given)) {
        return NULL;
    }
    PyObject *result = binding(&call);
    for (int i = 0; i < call.array_count; i++) {
        Py_XDECREF(arrays[i].capsule);
        Py_XDECREF(arrays[i].object);
        Py_XDECREF(arrays[i].target);
    }
    Py_XDECREF(call.stream_owner);
    return result;
}

#define ENTRY(name)                                                                                \
    static PyObject *enter_##name(PyObject *module, PyObject *const *arguments, Py_ssize_t count,  \
                                  PyObject *keywords) {                                            \
        (void)module;                                                                              \
        return run(PLACE_##name, lwi_py_##name, arguments, count, keywords);                       \
    }
EACH_FUNCTION(ENTRY)

#define METHOD(name)                                                                               \
    {#name, (PyCFunction)(void (*)(void))enter_##name, METH_FASTCALL | METH_KEYWORDS,              \
     lwi_py_##name##_doc},
static PyMethodDef methods[FUNCTION_COUNT + 1] = {EACH_FUNCTION(METHOD)};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "lanewise._native",
                                        .m_doc = "The functions that lanewise exports.",
                                        .m_size = -1, .m_methods = methods};

PyMODINIT_FUNC PyInit__native(void) {
    if (PyArray_ImportNumPyAPI() != 0 || !lwi_py_prepare_arguments() || !lwi_py_prepare_kinds() ||
        !lwi_py_prepare_shortcuts() || !lwi_py_prepare_outputs() || !lwi_py_prepare_contexts()) {
        return NULL;
    }
    for (int place = 0; place < FUNCTION_COUNT; place++) {
        if (!lwi_py_read_signature(&methods[place], &signatures[place])) {
            return NULL;
        }
    }
    PyObject *module = PyModule_Create(&definition);
    if (module != NULL && (PyModule_AddStringConstant(module, "__version__", lw_version()) != 0 ||
                           !lwi_py_add_following(module))) {
        Py_CLEAR(module);
    }
    return module;
}
