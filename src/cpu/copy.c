#include "cpu/copy.h"

#include "cpu/pool.h"
#include "cpu/simd_stream.h"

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
    const int64_t begin = task * work->piece;
    lwi_stream_bytes(work->target + begin, work->source + begin,
                     lwi_min(work->piece, work->bytes - begin), PREFETCH_BYTES);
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
