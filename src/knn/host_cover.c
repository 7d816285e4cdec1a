/* A ball cover on the CPU. Points are laid out as brute force's panels, and a query meets each of
 * its lists as a few runs of them. */
#include "knn/cover.h"

#include "cpu/pool.h"
#include "knn/host_collector.h"

static const struct {
    int64_t runs_per_thread;
    int64_t most_queries_per_task;
    int64_t tasks_per_thread;
    int64_t terms_per_thread;
} tuning = {8, 256, 8, 1 << 18};

typedef struct layout_work {
    const lwi_layout_job *job;
    const lwi_tile_kernels *kernels;
} layout_work;

static void pack_run(void *shared, int64_t task, int worker) {
    (void)worker;
    const layout_work *work = shared;
    const lwi_layout_job *job = work->job;
    const int64_t first = task * LWI_LONGEST_RUN;
    work->kernels->pack(&job->metric, job->points, job->numbers + first,
                        lwi_min(LWI_LONGEST_RUN, job->count - first),
                        (char *)job->laid_out + lwi_panel_bytes(&job->metric, first));
}

lw_status lwi_lay_out_host(lw_context *context, const void *untyped) {
    const lwi_layout_job *job = untyped;
    layout_work work = {job, lwi_tile_kernels_for(context, job->metric.type)};
    const int64_t runs = lwi_divide_up(job->count, LWI_LONGEST_RUN);
    return lwi_parallel(context, lwi_workers(context, runs, tuning.runs_per_thread), runs, pack_run,
                        &work);
}

typedef struct cover_work {
    const lw_context *context;
    const lwi_cover_job *job;
    lwi_collection collection;
    int64_t queries_per_task;
    char *lists; /* one for each worker */
} cover_work;

typedef struct run_sums {
    _Alignas(LWI_ALIGNMENT) char bytes[LWI_TILE_PITCH * sizeof(double)];
} run_sums;

/* The query's sums with the laid-out points from `first`, which starts a panel. */
static void measure_run(const lwi_collector *collector, const void *panels, int64_t first,
                        int64_t count, run_sums *sums) {
    const lwi_collection *of = collector->of;
    of->kernels->measure(of->metric, lwi_row(of->metric, of->search->queries, collector->query), 1,
                         lwi_row(of->metric, panels, first), count, sums);
}

static void search_list(const lwi_cover_job *job, lwi_collector *collector, int64_t list) {
    const int64_t end = job->cover.offsets[list + 1];
    const int64_t size = job->metric.type == LW_F32 ? sizeof(float) : sizeof(double);
    run_sums sums;
    for (int64_t begin = job->cover.offsets[list]; begin < end;) {
        const int64_t first = begin & -lwi_panel_points(&job->metric);
        const int64_t stop = lwi_min(end, first + LWI_LONGEST_RUN);
        measure_run(collector, job->balls.members, first, stop - first, &sums);
        collector->of->kernels->collect(collector, sums.bytes + (begin - first) * size,
                                        stop - begin, begin, job->cover.permutation);
        begin = stop;
    }
}

static void search_other_lists(const lwi_cover_job *job, lwi_collector *collector) {
    const lwi_metric *metric = &job->metric;
    const int64_t own = job->probed_lists[collector->query];
    const double nearest = lwi_read_real(metric->type, job->probed_sums, collector->query);
    for (int64_t first = 0; first < job->cover.lists; first += LWI_LONGEST_RUN) {
        const int64_t count = lwi_min(LWI_LONGEST_RUN, job->cover.lists - first);
        run_sums sums;
        measure_run(collector, job->balls.centres, first, count, &sums);
        int32_t hits[LWI_LONGEST_RUN];
        const int64_t found = collector->of->kernels->list_hits(
            &sums, count, lwi_list_reach(metric, collector->bound, nearest, INFINITY), count, hits);
        for (int64_t i = 0; i < found; i++) {
            const int64_t list = first + hits[i];
            const double radius = lwi_read_real(metric->type, job->balls.radii, list);
            if (list != own && lwi_read_real(metric->type, &sums, hits[i]) <=
                                   lwi_list_reach(metric, collector->bound, nearest, radius)) {
                search_list(job, collector, list);
            }
        }
    }
}

static void search_query(const lwi_cover_job *job, lwi_collector *collector) {
    const int64_t *lists = job->probed_lists + collector->query * job->probes;
    for (int64_t probe = 0; probe < job->probes && lists[probe] >= 0; probe++) {
        search_list(job, collector, lists[probe]);
    }
    if (job->exact) {
        search_other_lists(job, collector);
    }
}

static void search_some(void *shared, int64_t task, int worker) {
    const cover_work *work = shared;
    const int64_t end = lwi_min(work->job->search.query_count, (task + 1) * work->queries_per_task);
    for (int64_t query = task * work->queries_per_task;
         query < end && !lwi_cancel_pending(work->context); query++) {
        lwi_collector collector;
        lwi_start_collector(&work->collection, query,
                            work->lists + worker * work->collection.list_bytes, &collector);
        search_query(work->job, &collector);
        work->collection.kernels->finish(&collector);
    }
}

lw_status lwi_search_cover_host(lw_context *context, const void *untyped) {
    const lwi_cover_job *job = untyped;
    const int64_t queries = job->search.query_count;
    cover_work work = {context, .job = job};
    LWI_TRY(lwi_start_collection(context, &job->metric, &job->search, job->count, false,
                                 &work.collection));
    const int64_t rows = job->cover.lists + job->count / lwi_max(1, job->cover.lists);
    const int workers = lwi_workers(
        context, queries, lwi_divide_up(tuning.terms_per_thread, rows * job->metric.dimensions));
    work.queries_per_task = lwi_min(tuning.most_queries_per_task,
                                    lwi_divide_up(queries, workers * tuning.tasks_per_thread));

    void *memory = NULL;
    LWI_TRY(lwi_host_scratch(context, workers * work.collection.list_bytes, &memory));
    work.lists = memory;
    LWI_TRY(lwi_parallel(context, workers, lwi_divide_up(queries, work.queries_per_task),
                         search_some, &work));
    return lwi_check_cancelled(context);
}
