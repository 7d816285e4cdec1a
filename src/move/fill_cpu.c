#include "cpu/pool.h"
#include "cpu/simd.h"
#include "move/move.h"

enum { PIECE_BYTES = 256 << 10, BYTES_PER_THREAD = 512 << 10 };

typedef struct fill_work {
    lwi_vector pattern;
    char *output;
    int64_t bytes;
} fill_work;

/* The output is aligned to its elements, so the pattern fits at every aligned address. The first
 * and last vectors overlap the aligned ones. */
static void fill_piece(void *shared, int64_t task, int worker) {
    (void)worker;
    const fill_work *work = shared;
    const lwi_vector pattern = work->pattern;
    char *output = work->output + task * PIECE_BYTES;
    const int64_t bytes = lwi_min(PIECE_BYTES, work->bytes - task * PIECE_BYTES);
    if (bytes < LWI_VECTOR_BYTES) {
        lwi_store_part(output, pattern, bytes);
        return;
    }
    const int64_t last = bytes - LWI_VECTOR_BYTES;
    int64_t at = (int64_t)(-(uintptr_t)output % LWI_VECTOR_BYTES);
    lwi_store(output, pattern);
    if (work->bytes >= LWI_STREAMING_BYTES) {
        for (; at < last; at += LWI_VECTOR_BYTES) {
            lwi_stream(output + at, pattern);
        }
        lwi_stream_fence();
    }
#pragma GCC unroll 4
    for (; at < last; at += LWI_VECTOR_BYTES) {
        lwi_store(output + at, pattern);
    }
    lwi_store(output + last, pattern);
}

lw_status LWI_CPU(lwi_fill)(lw_context *context, const void *untyped) {
    const lwi_fill_job *job = untyped;
    fill_work work = {lwi_splat(job->value.u64, (int)job->element_size), job->output,
                      job->count * (int64_t)job->element_size};
    return lwi_parallel(context, lwi_workers(context, work.bytes, BYTES_PER_THREAD),
                        lwi_divide_up(work.bytes, PIECE_BYTES), fill_piece, &work);
}
