/* What the GPU's filter and its exact search ask of each other. */
#ifndef LWI_KNN_BRUTE_CUH
#define LWI_KNN_BRUTE_CUH

#include "knn/brute.h"
#include "knn/collector.cuh"

/* Queries that a kernel has listed. */
struct lwi_query_list {
    int32_t *numbers;
    uint32_t *count;
};

/* Searches by exact tiles, for the listed queries, or for all if the list's pointers are null. */
lw_status lwi_search_exactly(lw_context *context, const lwi_brute_job &job,
                             const lwi_warp_collection &of, lwi_query_list listed);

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

#endif
