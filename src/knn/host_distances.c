/* The matrix of distances on the CPU: a task packs a run of points and passes queries over it. */
#include "knn/distances.h"

#include "cpu/pool.h"
#include "knn/host_tiles.h"

static const struct {
    int64_t queries_per_task;
    int64_t terms_per_thread;
    int64_t terms_per_store;       /* what writing a distance is worth */
    int64_t coordinates_used_once; /* in a run, which then stays in the nearest cache */
} tuning = {256, 1 << 19, 8, 1 << 11};

typedef struct matrix_work {
    const lwi_distances_job *job;
    const lwi_tile_kernels *kernels;
    int64_t run; /* of points */
    int64_t runs;
    char *memory;
    size_t worker_bytes; /* panels, then sums */
} matrix_work;

static void fill_block(void *shared, int64_t task, int worker) {
    const matrix_work *work = shared;
    const lwi_distances_job *job = work->job;
    const lwi_metric *metric = &job->metric;
    const int64_t size = (int64_t)lw_type_size(metric->type);
    const int64_t first = task % work->runs * work->run;
    const int64_t count = lwi_min(work->run, job->count - first);
    char *panels = work->memory + worker * work->worker_bytes;
    char *sums = panels + lwi_panel_bytes(metric, work->run);
    work->kernels->pack(metric, lwi_row(metric, job->points, first), NULL, count, panels);
    const int64_t begin = task / work->runs * tuning.queries_per_task;
    const int64_t end = lwi_min(job->query_count, begin + tuning.queries_per_task);
    for (int64_t query = begin; query < end; query += LWI_TILE_QUERIES) {
        const int rows = (int)lwi_min(LWI_TILE_QUERIES, end - query);
        work->kernels->measure(metric, lwi_row(metric, job->queries, query), rows, panels, count,
                               sums);
        for (int row = 0; row < rows; row++) {
            work->kernels->find_distances(metric->kind, sums + size * row * LWI_TILE_PITCH, count,
                                          (char *)job->distances +
                                              size * ((query + row) * job->count + first));
        }
    }
}

lw_status lwi_distances_host(lw_context *context, const void *untyped) {
    const lwi_distances_job *job = untyped;
    const lwi_metric *metric = &job->metric;
    matrix_work work = {job, lwi_tile_kernels_for(context, metric->type),
                        .run = lwi_run_length(metric)};
    if (job->query_count <= LWI_TILE_QUERIES) {
        const int64_t near = lwi_divide_up(tuning.coordinates_used_once, metric->dimensions);
        work.run = lwi_min(work.run, lwi_round_up(near, lwi_panel_points(metric)));
    }
    work.runs = lwi_divide_up(job->count, work.run);
    work.worker_bytes = lwi_panel_bytes(metric, work.run) + LWI_TILE_BYTES;
    const int64_t tasks = work.runs * lwi_divide_up(job->query_count, tuning.queries_per_task);
    const int64_t terms =
        job->query_count * job->count * (metric->dimensions + tuning.terms_per_store);
    const int workers = (int)lwi_min(tasks, lwi_workers(context, terms, tuning.terms_per_thread));
    void *memory = NULL;
    LWI_TRY(lwi_host_scratch(context, workers * work.worker_bytes, &memory));
    work.memory = memory;
    return lwi_parallel(context, workers, tasks, fill_block, &work);
}
