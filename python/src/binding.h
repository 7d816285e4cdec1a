/* What a binding is written with.
 *
 * A binding reads its arguments, asks for its outputs, calls the library between lwi_py_begin and
 * lwi_py_end, and returns lwi_py_result. The first failure sets the Python exception and
 * call->failed. After it every helper does nothing and returns a harmless value, so a binding has
 * no error paths, and everything that it holds is released when it returns. */
#ifndef LWI_PY_BINDING_H
#define LWI_PY_BINDING_H

#include <Python.h>

#include "dlpack.h"
#include "lanewise/context.h"
#include "lanewise/reduce.h"
#include "parameters.h"

enum {
    MAX_DIMENSIONS = 32,
    MAX_PARAMETERS = 12,
    MAX_CALL_ARRAYS = 1 + 3 * LW_MAX_KEYS + 2 * LW_MAX_COLUMNS,
    ON_HOST = -1
};

/* An element is an lw_type or one of these. */
enum { ELEMENT_BOOL = LW_F64 + 1, ELEMENT_OTHER };

/* What an input must hold. The last three are converted if they are other integers. */
typedef enum py_contents {
    ITEMS,   /* anything, which is only moved */
    NUMBERS, /* booleans count as 0 and 1 */
    TRUTHS,  /* numbers that are only compared with zero */
    FLAGS,
    INDICES,
    OFFSETS
} py_contents;

/* Which layouts can be used without a copy. */
typedef enum py_layout {
    DENSE,    /* row-major */
    PITCHED,  /* also rows that are evenly spaced */
    COLUMNS,  /* also the columns of dense matrices, as rows */
    ANY_ORDER /* also a transposed array, for a call that ignores order */
} py_layout;

/* An axis and where it is moved to, as by numpy.moveaxis. */
typedef struct py_move {
    int from;
    int to;
} py_move;

/* Some consecutive dimensions of a shape. */
typedef struct py_dims {
    const int64_t *lengths;
    int count;
} py_dims;

typedef union py_number {
    int64_t integer;
    double real;
    float single;
} py_number;

typedef struct py_array {
    py_parameter parameter;
    PyObject *kind;    /* its adapter in _kinds.py; borrowed */
    PyObject *object;  /* NULL for a scalar result, and for one that is only a capsule so far */
    PyObject *capsule; /* NULL, or the DLPack capsule that keeps `data` alive */
    PyObject *target;  /* NULL, or the caller's output; `object` may be a packed copy of it */
    PyObject *given;   /* the argument that `target` was made from; borrowed */
    void *data;
    int gpu; /* or ON_HOST */
    int element;
    lw_type type; /* LW_U8 for booleans */
    dl_type exchanged_type;
    dl_device exchanged_device;
    size_t item_size;
    bool is_numpy;
    bool swapped;
    bool read_only;
    bool counts_booleans; /* so their bytes must be 0 and 1 */
    bool packed;          /* `object` is a copy, with `move` applied */
    py_move move;
    int64_t count;
    int64_t pitch;   /* in elements, between rows along the last axis */
    int64_t columns; /* 0, or how many of those rows are the columns of one matrix */
    py_number scalar;
    int ndim;
    int64_t lengths[MAX_DIMENSIONS];
    int64_t strides[MAX_DIMENSIONS]; /* in bytes */
} py_array;

typedef struct py_call {
    PyObject *given[ARG_COUNT]; /* NULL if left out or None; borrowed */
    bool failed;
    bool must_wait;      /* set it if a kernel can find bad data, and never clear it */
    bool wants_verdict;  /* or this, if the call can say sooner that none has */
    bool may_be_long;    /* set it if small arrays can mean much work */
    bool interruptible;  /* set it if they can mean enough to watch for Ctrl-C, and no input changes
                          */
    bool waits_often;    /* set it if Ctrl-C could stop the call on a GPU too */
    bool keeps_scratch;  /* set it if the GPU memory that the call needs is bounded */
    bool writes_callers; /* some output is the caller's array */
    lw_context *context; /* between lwi_py_begin and lwi_py_end */
    int gpu;             /* or ON_HOST */
    void *stream;
    PyObject *stream_owner; /* NULL, or the object that the stream lives as long as */
    PyObject *stream_kind;  /* NULL, or the adapter of the library whose stream it is; borrowed */
    struct py_thread *thread;
    int array_count;
    py_array *arrays;
} py_call;

/* An output has the kind and the device of its model. */
typedef struct py_output {
    const py_array *model;
    int element;   /* ELEMENT_OTHER means the model's */
    py_dims outer; /* its shape is `outer` and then `inner` */
    py_dims inner;
    py_move move;     /* was applied to the input, and is undone on the result */
    py_parameter out; /* where the caller may give the array */
    bool may_narrow;  /* the caller's array may have the model's element instead */
} py_output;

/* A function's parameters are read from the signature that opens its docstring. */
typedef struct py_signature {
    const char *name;
    int count;
    int required;
    int positional;
    py_parameter parameters[MAX_PARAMETERS];
} py_signature;

typedef PyObject *py_binding(py_call *call);

/* arguments.c */

bool lwi_py_prepare_arguments(void);
bool lwi_py_read_signature(const PyMethodDef *method, py_signature *signature);
bool lwi_py_match(const py_signature *signature, PyObject *const *arguments, Py_ssize_t count,
                  PyObject *keywords, PyObject **given);
const char *lwi_py_name(py_parameter parameter);

bool lwi_py_flag(py_call *call, py_parameter parameter);
int64_t lwi_py_integer(py_call *call, py_parameter parameter, int64_t fallback, int64_t lowest,
                       int64_t highest);

/* The place of an argument in a list of words that ends with NULL. */
int lwi_py_choice(py_call *call, py_parameter parameter, const char *const *words,
                  const char *listed, int fallback);
lw_op lwi_py_op(py_call *call, lw_op fallback);
lw_ties lwi_py_ties(py_call *call);

/* The move that makes `axis`, by default the last, the array's last axis. */
py_move lwi_py_axis(py_call *call, const py_array *array);

/* Stores an argument as an element and returns `number`, or NULL if it was not given. */
const void *lwi_py_number(py_call *call, py_parameter parameter, int element, py_number *number);

/* failures.c */

/* Raises "name: message", formatted as by PyUnicode_FromFormat, unless the call has failed. */
void lwi_py_fail(py_call *call, PyObject *exception, py_parameter parameter, const char *format,
                 ...);

/* Fails with the pending exception, reworded to name the parameter. */
void lwi_py_blame(py_call *call, py_parameter parameter);

/* Raises the library's last error, unless the status is LW_OK. */
void lwi_py_check(py_call *call, lw_status status);

/* inputs.c */

/* Finds out where an argument is and what it holds. lwi_py_arrange must follow. */
py_array *lwi_py_read(py_call *call, py_parameter parameter, py_contents contents);

/* The same for an array that the call writes. */
py_array *lwi_py_read_target(py_call *call, py_parameter parameter, py_contents contents);

/* Moves an axis, and copies the array if its layout is then not one that the call can use. */
void lwi_py_arrange(py_call *call, py_array *array, py_move move, py_layout layout);

/* Converts an array that has been read and not yet arranged. */
void lwi_py_cast(py_call *call, py_array *array, int element);

/* Reads an argument and makes it dense. */
py_array *lwi_py_input(py_call *call, py_parameter parameter, py_contents contents);

/* Fails unless the array's shape is `outer` and then `inner`. */
void lwi_py_expect_shape(py_call *call, const py_array *array, py_dims outer, py_dims inner);

/* Fails unless the array holds `element`, where ELEMENT_OTHER means the model's. */
void lwi_py_expect_element(py_call *call, const py_array *array, const py_array *model,
                           int element);

/* Reads numbers of the model's type, which a list or a plain number takes if it can. */
py_array *lwi_py_input_like(py_call *call, py_parameter parameter, const py_array *model);

/* Reads an array that has an item, which may be a row, for each element of `keys`, whose axes have
 * been moved already. */
py_array *lwi_py_companion(py_call *call, py_parameter parameter, py_contents contents,
                           const py_array *keys);

/* outputs.c */

py_array *lwi_py_output(py_call *call, py_output wanted);

/* A new reference to what the caller gets for an output, or NULL if the call has failed. */
PyObject *lwi_py_result(py_call *call, py_array *output);
PyObject *lwi_py_results(py_call *call, py_array *const *outputs, int count);

/* devices.c */

/* Moves the call to the device of a table or an index. Its arrays must have been read. */
void lwi_py_join(py_call *call, int gpu, const char *noun);

/* contexts.c */

/* Sets call->context and may release the GIL. If it returns true, lwi_py_end must follow. */
bool lwi_py_begin(py_call *call);
void lwi_py_end(py_call *call, lw_status status);

/* A context on the call's device that never ends and runs nothing. A thread's own contexts end with
 * it, so the memory of a table or an index belongs to this one. Ask before lwi_py_begin. */
lw_context *lwi_py_owner(py_call *call);

/* A callback from the library may ask for outputs between these two. */
void lwi_py_pause(const py_call *call);
void lwi_py_resume(const py_call *call);

/* A word on the call's device, for a count that nobody waits for. Ask before lwi_py_begin. */
int64_t *lwi_py_unread_word(py_call *call);

static inline py_dims dims_before(const py_array *array, int axis) {
    return (py_dims){array->lengths, axis < 0 ? 0 : axis < array->ndim ? axis : array->ndim};
}

static inline py_dims dims_from(const py_array *array, int axis) {
    const int first = dims_before(array, axis).count;
    return (py_dims){array->lengths + first, array->ndim - first};
}

static inline py_dims dims_of(const py_array *array) {
    return dims_from(array, 0);
}

/* Saturates, so that an impossible size is refused and does not wrap. */
static inline int64_t product_of(py_dims dims) {
    int64_t product = 1;
    for (int axis = 0; axis < dims.count; axis++) {
        if (__builtin_mul_overflow(product, dims.lengths[axis], &product)) {
            product = INT64_MAX;
        }
    }
    return product;
}

/* Bytes in the part of an array that its first `axes` indices select. */
static inline size_t bytes_from(const py_array *array, int axes) {
    return (size_t)product_of(dims_from(array, axes)) * array->item_size;
}

/* The rows along an arranged array's last axis. */
static inline lw_shape rows_of(const py_array *array) {
    const int last = array->ndim - 1;
    return lw_rows(product_of(dims_before(array, last)), product_of(dims_from(array, last)),
                   array->pitch);
}

#endif
