#include "vector/fill.h"

#include "core/portable.h"
#include "cpu/pool.h"
#include "vector/vector.h"

#include <string.h>

enum { PIECE_BYTES = 256 << 10, BYTES_PER_THREAD = 512 << 10, CACHED_BYTES = 8 << 10 };

static int64_t vector_bytes(const lwi_vector_fill_job *job) {
    return (int64_t)job->element_size * job->dimension;
}

static int64_t vectors_in_piece(const lwi_vector_fill_job *job) {
    return lwi_divide_up(PIECE_BYTES, vector_bytes(job));
}

/* A piece's start doubles while it fits the fastest cache, and is then copied along. */
static void fill_piece(void *shared, int64_t piece, int worker) {
    (void)worker;
    const lwi_vector_fill_job *job = shared;
    const int64_t first = piece * vectors_in_piece(job);
    const int64_t bytes = lwi_min(vectors_in_piece(job), job->count - first) * vector_bytes(job);
    char *output = (char *)job->output + first * vector_bytes(job);
    int64_t pattern = vector_bytes(job);
    memcpy(output, job->vector, (size_t)pattern);
    for (int64_t done = pattern; done < bytes;) {
        memcpy(output + done, output, (size_t)lwi_min(pattern, bytes - done));
        done += pattern;
        pattern = done <= CACHED_BYTES ? done : pattern;
    }
}

lw_status lwi_fill_vectors_host(lw_context *context, const void *untyped) {
    lwi_vector_fill_job job = *(const lwi_vector_fill_job *)untyped;
    const int workers = lwi_workers(context, job.count * vector_bytes(&job), BYTES_PER_THREAD);
    return lwi_parallel(context, workers, lwi_divide_up(job.count, vectors_in_piece(&job)),
                        fill_piece, &job);
}

lw_status lw_fill_vectors(lw_context *context, lw_type type, int dimension, int64_t count,
                          const void *vector, void *output) {
    LWI_TRY(lwi_check_vectors(
        (lwi_vectors){.type = type, .dimension = dimension, .shape = lw_whole(count)}));
    lwi_vector_fill_job job = {lw_type_size(type), dimension, count, vector, output};
    const lwi_array arrays[] = {
        lwi_elements("vector", &job.vector, LWI_READ, dimension, type),
        lwi_elements("output", &job.output, LWI_WRITE, count * dimension, type),
    };
    return lwi_run(context, LWI_SCALAR_BACKENDS(lwi_fill_vectors), &job, arrays,
                   LWI_COUNT_OF(arrays));
}
