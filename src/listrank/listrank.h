/* Both devices cut the list at splitters, walk the pieces at once, and rank the shorter list of
 * pieces (Helman and JaJa, 1999). A walk notices a node that it has passed, so it ends even in a
 * cycle. The list is sound exactly if the pieces lead from the head to the tail and hold `count`
 * nodes. */
#ifndef LWI_LISTRANK_H
#define LWI_LISTRANK_H

#include "core/call.h"

LWI_BEGIN_C

typedef struct lwi_list_job {
    lw_type index_type;
    const void *next;
    int64_t count;
    int64_t head;
    void *output;
    size_t item_size;   /* 0 if the output is the ranks */
    const void *values; /* otherwise, what it puts in order */
} lwi_list_job;

/* Each run of 2^shift nodes has one splitter: the head, or else a hashed choice, so that regular
 * strides through memory meet splitters as often as random lists do. */
LWI_SCALAR int64_t lwi_splitter(int64_t run, int shift, int64_t count, int64_t head) {
    uint32_t bits = (uint32_t)run * 0x9e3779b1U;
    bits = (bits ^ bits >> 15) * 0x85ebca6bU;
    return run == head >> shift ? head
                                : lwi_min((run << shift) + (bits >> (32 - shift)), count - 1);
}

/* Moves the job's values to their ranks. Even after bad data, every rank must be in range. */
lw_status lwi_place_by_rank(lw_context *context, const lwi_list_job *job, const void *ranks);

lwi_backend lwi_list_rank_host, lwi_list_rank_cuda;

LWI_END_C
#endif
