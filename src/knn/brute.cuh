/* The GPU's ways of brute force, and what they share. */
#ifndef LWI_KNN_BRUTE_CUH
#define LWI_KNN_BRUTE_CUH

#include "knn/brute.h"
#include "knn/collector.cuh"
#include "knn/distances.h"

enum {
    LWI_MOST_MATRIX_BYTES = 1 << 28,
    LWI_FEW_QUERIES = 4 /* up to this, a warp for each beats exact tiles */
};

/* Queries that a kernel has listed. */
struct lwi_query_list {
    int32_t *numbers;
    uint32_t *count;
};

/* Searches by exact tiles, for the listed queries, or for all if the list's pointers are null. */
lw_status lwi_search_exactly(lw_context *context, const lwi_brute_job &job,
                             const lwi_warp_collection &of, lwi_query_list listed);

/* The job has codes. */
lw_status lwi_search_by_sieve(lw_context *context, const lwi_brute_job &brute,
                              const lwi_warp_collection &of);

/* Stores the distances of the listed queries, a row for each, or of all. */
lw_status lwi_fill_matrix(lw_context *context, const lwi_distances_job &given,
                          lwi_query_list listed);

/* Finds as many nearest as a block can select, from a stored matrix: of scores if there are codes.
 */
lw_status lwi_search_by_matrix(lw_context *context, const lwi_brute_job &brute);

/* Hands out parts of one block of memory. Without a block it only adds up their sizes. */
struct lwi_parts {
    char *block;
    size_t bytes;
};

template <typename T>
static T *lwi_take_part(lwi_parts &parts, int64_t count) {
    char *part = parts.block != nullptr ? parts.block + parts.bytes : nullptr;
    parts.bytes += size_t(lwi_round_up(count * int64_t(sizeof(T)), LWI_GPU_ALIGNMENT));
    return reinterpret_cast<T *>(part);
}

/* Gives parts that have been added up a block of scratch memory, so that they can be taken. */
static inline lw_status lwi_find_parts(lw_context *context, lwi_parts &parts) {
    void *memory = nullptr;
    LWI_TRY(lwi_gpu_scratch(context, parts.bytes, &memory));
    parts = {static_cast<char *>(memory), 0};
    return LW_OK;
}

#endif
