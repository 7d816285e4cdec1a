/* How the vector operations and the minimisers read an array. */
#ifndef LWI_PY_VECTOR_H
#define LWI_PY_VECTOR_H

#include "functions.h"

typedef struct py_vectors {
    int dimension;
    lw_shape shape;
    py_dims each;    /* the shape of a result for each vector */
    int system_axes; /* in a result for each system: 0 or 1 */
} py_vectors;

/* Reads a dense array of floats. Other numbers become float64. */
py_array *lwi_py_reals(py_call *call, py_parameter parameter);

/* Divides x into vectors and systems, reading `offsets` and `batched`. */
py_vectors lwi_py_vectors(py_call *call, const py_array *x);

#endif
