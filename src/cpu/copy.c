#include "cpu/copy.h"

#include "cpu/pool.h"
#include "cpu/simd.h"

#include <string.h>

enum { BYTES_PER_THREAD = 256 << 10, LARGEST_PIECE = 256 << 20, PREFETCH_BYTES = 2048 };

typedef struct copy_work {
    char *target;
    const char *source;
    int64_t bytes;
    int64_t piece;
} copy_work;

static void copy_piece(void *shared, int64_t task, int worker) {
    (void)worker;
    const copy_work *work = shared;
    const int64_t begin = task * work->piece;
    memcpy(work->target + begin, work->source + begin,
           (size_t)lwi_min(work->piece, work->bytes - begin));
}

static void stream_piece(void *shared, int64_t task, int worker) {
    (void)worker;
    const copy_work *work = shared;
    const int64_t end = lwi_min((task + 1) * work->piece, work->bytes);
    char *target = work->target;
    const char *source = work->source;
    int64_t at = task * work->piece;
    for (; at + LWI_CACHE_LINE <= end; at += LWI_CACHE_LINE) {
        lwi_prefetch(source, (uint64_t)at + PREFETCH_BYTES);
        for (int part = 0; part < LWI_CACHE_LINE; part += LWI_VECTOR_BYTES) {
            lwi_stream(target + at + part, lwi_load(source + at + part));
        }
    }
    memcpy(target + at, source + at, (size_t)(end - at));
    lwi_stream_fence();
}

/* Pieces are as large as possible, because memcpy bypasses the cache only for large sizes. */
static lw_status copy_by(lw_context *context, lwi_task *task, copy_work work) {
    if (work.bytes == 0 || work.target == work.source) {
        return LW_OK;
    }
    const int workers = lwi_workers(context, work.bytes, BYTES_PER_THREAD);
    work.piece =
        lwi_min(LARGEST_PIECE, lwi_round_up(lwi_divide_up(work.bytes, workers), LWI_ALIGNMENT));
    return lwi_parallel(context, workers, lwi_divide_up(work.bytes, work.piece), task, &work);
}

lw_status lwi_copy_host(lw_context *context, void *target, const void *source, size_t bytes) {
    return copy_by(context, copy_piece, (copy_work){target, source, .bytes = (int64_t)bytes});
}

lw_status lwi_stream_host(lw_context *context, void *target, const void *source, size_t bytes) {
    return copy_by(context, stream_piece, (copy_work){target, source, .bytes = (int64_t)bytes});
}
