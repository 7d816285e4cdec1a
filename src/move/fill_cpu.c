#include "cpu/pool.h"
#include "move/move.h"

#include <string.h>

enum { PIECE_BYTES = 256 << 10 };

/* The value repeated to fill a word. */
static uint64_t repeated(const lwi_fill_job *job) {
    uint64_t word = job->value.u64;
    for (size_t bytes = job->element_size; bytes < sizeof word; bytes *= 2) {
        word |= word << (8 * bytes);
    }
    return word;
}

static void fill_piece(void *shared, int64_t task, int worker) {
    (void)worker;
    const lwi_fill_job *job = shared;
    const int64_t begin = task * PIECE_BYTES;
    const size_t bytes =
        (size_t)lwi_min(PIECE_BYTES, job->count * (int64_t)job->element_size - begin);
    char *output = (char *)job->output + begin;
    const uint64_t word = repeated(job);
    const size_t words = bytes / sizeof word;
    for (size_t i = 0; i < words; i++) {
        memcpy(output + i * sizeof word, &word, sizeof word);
    }
    memcpy(output + words * sizeof word, &word, bytes % sizeof word);
}

lw_status LWI_CPU(lwi_fill)(lw_context *context, const void *untyped) {
    lwi_fill_job job = *(const lwi_fill_job *)untyped;
    const int64_t bytes = job.count * (int64_t)job.element_size;
    return lwi_parallel(context, lwi_workers(context, bytes, PIECE_BYTES),
                        lwi_divide_up(bytes, PIECE_BYTES), fill_piece, &job);
}
