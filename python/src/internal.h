/* What the files beneath the bindings share. */
#ifndef LWI_PY_INTERNAL_H
#define LWI_PY_INTERNAL_H

#include "binding.h"
#include "memory.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL lwi_py_numpy_api
#ifndef LWI_PY_DEFINES_NUMPY_API
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

/* The attributes of an adapter; see Kind in _kinds.py. */
typedef enum py_method {
    KIND_ACCEPT,
    KIND_ADOPT,
    KIND_CAPTURING,
    KIND_CAST,
    KIND_CAST_PLAIN,
    KIND_EMPTY,
    KIND_EXCHANGE,
    KIND_EXPORT,
    KIND_LEND,
    KIND_MOVE,
    KIND_PACK,
    KIND_UNPACK,
    KIND_METHOD_COUNT
} py_method;

/* kinds.c */

extern PyObject *lwi_py_numpy_kind;

bool lwi_py_prepare_kinds(void);

/* Borrowed, or NULL with an exception. */
PyObject *lwi_py_kind_of(PyObject *object);

/* Calls an adapter's method with arguments as for Py_BuildValue, in parentheses. */
PyObject *lwi_py_ask(PyObject *kind, py_method method, const char *format, ...);

/* The same for the two methods that every call needs, without building a tuple. */
PyObject *lwi_py_accept(PyObject *kind, PyObject *given, bool written);
PyObject *lwi_py_empty(const py_array *model, py_dims shape, int element);

/* NumPy's name for an element; NULL for ELEMENT_OTHER. */
const char *lwi_py_element_name(int element);

dl_type lwi_py_exchanged_type(int element);
void lwi_py_set_element(py_array *array, dl_type type, size_t item_size);

/* The call's next array, holding nothing. */
py_array *lwi_py_next_array(py_call *call, py_parameter parameter);

/* Makes the array describe `object`, whose reference it takes. NULL means an exception. */
void lwi_py_describe(py_call *call, py_array *array, PyObject *object);

/* shortcuts.c */

bool lwi_py_prepare_shortcuts(void);

/* These give false or NULL, without an exception, if the adapter must be asked. */
bool lwi_py_accept_quickly(PyObject *kind, PyObject *given, bool written);
PyObject *lwi_py_empty_quickly(const py_array *model, py_dims shape, int element);

/* inputs.c */

PyObject *lwi_py_shape_tuple(py_dims outer, py_dims inner);

/* Applies a move to lengths or strides. */
void lwi_py_move_axis(int64_t *values, py_move move);

/* outputs.c */

bool lwi_py_prepare_outputs(void);

/* devices.c */

/* Fails unless this process can use that GPU's number. */
void lwi_py_check_gpu(py_call *call, int64_t gpu);

/* Applies the `device` argument. */
void lwi_py_choose_device(py_call *call);

/* contexts.c */

bool lwi_py_prepare_contexts(void);

/* This thread's context on a GPU or ON_HOST, or NULL if the call has failed. */
lw_context *lwi_py_context(py_call *call, int gpu);

/* For every thread's later calls. 0 means the library's default. */
void lwi_py_choose_threads(int threads);

void lwi_py_release_scratch(py_call *call);

/* follow.c */

bool lwi_py_add_following(PyObject *module);

/* interrupt.c */

/* Until lwi_py_disarm, Ctrl-C cancels the context, if it would raise KeyboardInterrupt in this
 * thread. Says whether that is so. */
bool lwi_py_arm(lw_context *context);
void lwi_py_disarm(void);

#endif
