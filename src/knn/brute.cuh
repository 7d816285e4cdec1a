/* The GPU's ways of brute force, and what they share. */
#ifndef LWI_KNN_BRUTE_CUH
#define LWI_KNN_BRUTE_CUH

#include "knn/brute.h"
#include "knn/collector.cuh"
#include "knn/distances.h"

enum {
    LWI_MOST_MATRIX_BYTES = 1 << 28,
    LWI_FEW_PASSES = 2 * LWI_WARP, /* of a query, which are never left to tiles */
    LWI_FEW_QUERIES = 4            /* up to this, a warp for each beats exact tiles */
};

/* Queries that a kernel has listed. */
struct lwi_query_list {
    int32_t *numbers;
    uint32_t *count;
};

/* Searches by exact tiles, for all queries, or for those that have overflowed in the sieve. */
struct lwi_overflow;
lw_status lwi_search_exactly(lw_context *context, const lwi_brute_job &job,
                             const lwi_warp_collection &of, const lwi_overflow &overflow);

/* Whether the sieve finds each query's least score first, in place of its stages. */
static inline bool lwi_sieves_twice(const lwi_brute_job &job) {
    enum { MOST_POINTS = 1 << 15 };
    return job.search.task == LWI_NEAREST && job.search.k == 1 && job.count <= MOST_POINTS;
}

/* The job has codes. */
lw_status lwi_search_by_sieve(lw_context *context, const lwi_brute_job &brute,
                              const lwi_warp_collection &of);

/* For each query, a row with a bit for each point, padded to whole tiles. */
struct lwi_wanted_pairs {
    lwi_query_list queries;
    uint32_t *bits;
    int64_t pitch; /* in words */
};

/* Stores all distances if the pointers are null. Otherwise it stores a row for each listed query,
 * with NaN for some or all of the pairs that are not wanted. */
lw_status lwi_fill_matrix(lw_context *context, const lwi_distances_job &given,
                          lwi_wanted_pairs wanted);

/* Whether, without codes, the matrix has a column for each query, and a thread takes its least. */
static inline bool lwi_takes_columns(const lwi_knn_search &search, int64_t count) {
    enum { QUERIES_PER_POINT = 32 };
    return search.k == 1 && search.query_count >= QUERIES_PER_POINT * count;
}

/* lwi_brute_device's `fill_rows`. */
lwi_backend lwi_fill_rows_cuda;

/* Finds as many nearest as a block can select, from a stored matrix: of scores if there are codes.
 */
lwi_backend lwi_search_by_matrix;

#endif
