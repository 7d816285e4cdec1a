/* The module's functions. To add one, write lwi_py_NAME and lwi_py_NAME_doc, list the name here,
 * and declare it in _native.pyi and __init__.py. */
#ifndef LWI_PY_FUNCTIONS_H
#define LWI_PY_FUNCTIONS_H

#include "binding.h"
#include "lanewise/mpi/operations.h"

// clang-format off
#define EACH_FUNCTION(X) \
    X(reduce) X(minmax) X(argmin) X(argmax) X(reduce_key_value) \
    X(neighbor_list) X(count_neighbors) X(measure_pairs) \
    X(_take_snapshot) X(_particles_moved) X(_sort_into_cells) \
    X(knn) X(rgbd_weights) X(_knn_create) X(_knn_nearest) X(_knn_within) X(_knn_gather) \
    X(_knn_describe) X(_knn_cover) X(distances) X(nearest) \
    X(sort_columns) X(argsort_columns) X(merge) X(search_sorted) X(argsort_strings) \
    X(scan) \
    X(suffix_array) X(bwt) X(unbwt) \
    X(beta_divergence) X(dtw_step) \
    X(compact) X(count_nonzero) \
    X(fill) X(copy) X(gather) X(scatter) \
    X(list_rank) X(list_order) X(solve_tridiagonal) X(spmv) \
    X(random_bits) X(random_uniform) X(random_normal) \
    X(scale) X(axpy) X(combine) X(dots) X(norms) X(weighted_squares) \
    X(dot) X(norm) X(largest_norm) X(measure) \
    X(_minimizer_open) X(_minimizer_step) X(_minimizer_close) \
    X(mtf) X(unmtf) X(huffman_table) X(huffman_encode) X(huffman_decode) \
    X(_bzip2_compress) X(_bzip2_decompress) X(_bzip2_coder) X(_bzip2_encode) X(_bzip2_decode) \
    X(_mpi_open) X(_mpi_describe) X(_mpi_enter) X(_mpi_leave) X(_mpi_reduce) X(_mpi_argbest) \
    X(_mpi_dot) X(_mpi_scan) X(_mpi_sort) X(_mpi_knn) X(_mpi_neighbor_list) \
    X(histogram) X(bincount) \
    X(sort) X(argsort) X(multisplit) X(top_k) \
    X(unique) X(run_lengths) X(reduce_by_key) \
    X(_table_create) X(_table_insert) X(_table_find) X(_table_erase) X(_table_reserve) \
    X(_table_describe) X(_table_contents) \
    X(info) X(get_threads) X(set_threads) X(release_memory)
// clang-format on

#define DECLARE_FUNCTION(name)                                                                     \
    py_binding lwi_py_##name;                                                                      \
    extern const char lwi_py_##name##_doc[];
EACH_FUNCTION(DECLARE_FUNCTION)

/* How a reduction or a scan of an array is typed. */
typedef struct py_folding {
    lw_op op;
    lw_type type; /* what the input is read as */
    py_output output;
} py_folding;

/* Reads `op`. The caller gives the output its shape. */
py_folding lwi_py_folding(py_call *call, const py_array *x);

/* Reads `initial` as the output's element. Returns `number`, or NULL for the identity. */
const void *lwi_py_initial(py_call *call, lw_op op, const py_array *output, py_number *number);

/* Finds a non-empty array's least and greatest elements, and waits for them. */
void lwi_py_find_range(py_call *call, const py_array *x, double *lowest, double *highest);

/* Reads `range`, which was given. */
void lwi_py_range(py_call *call, double *lower, double *upper);

/* Makes `x` dense and reads the `offsets` that divide it. */
lw_shape lwi_py_segments(py_call *call, py_array *x);

/* Reads bytes, or a vector of single bytes. */
const py_array *lwi_py_bytes(py_call *call, py_parameter parameter);

/* Reads `group`, or gives NULL if there is none. */
lw_mpi_group *lwi_py_group(py_call *call);

/* Reads the `values` that move with arranged keys. */
py_array *lwi_py_carried(py_call *call, const py_array *keys);

#endif
