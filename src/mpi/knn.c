/* Exact nearest neighbours. Points move to their domains, each of which builds an index. A query
 * asks the domain that it lies in, and then the others that its kth distance reaches.
 *
 * A domain holds its points in global order and answers with sums, so merging by sum and index
 * gives the bits of a single search. */
#include "core/check.h"
#include "knn/metric.h"
#include "lanewise/move.h"
#include "mpi/domains.h"

/* A batch of queries fills at most this many rounds of an exchange, even if all go to one rank. */
enum { ROUNDS_PER_BATCH = 16 };

typedef struct searching {
    lw_mpi_group *group;
    lw_space space;
    const void *points;
    int64_t count;
    const void *queries;
    int64_t query_count;
    int64_t k;
    lwi_nearest_rows best;
    const lw_knn_search_options *given;

    lw_knn_search_options options;
    lwi_visits visits;
    lw_knn_index *index;
    const int64_t *labels; /* of the index's points */
} searching;

static lwi_nearest_rows rows_from(const searching *job, lwi_nearest_rows rows, int64_t row) {
    const int64_t entry = row * job->k;
    return (lwi_nearest_rows){(char *)rows.sums + (size_t)entry * lw_type_size(job->space.type),
                              rows.indices + entry};
}

static lw_status place_answers(lw_context *context, const searching *job, const lwi_route *route,
                               lwi_nearest_rows answers) {
    lw_scatter_options options;
    lw_scatter_options_init(&options);
    options.unique = true;
    const size_t k = (size_t)job->k;
    LWI_TRY(lw_scatter(context, k * lw_type_size(job->space.type), answers.sums, LW_I64,
                       route->sources, route->sent, job->best.sums, route->count, &options));
    return lw_scatter(context, k * sizeof(int64_t), answers.indices, LW_I64, route->sources,
                      route->sent, job->best.indices, route->count, &options);
}

/* A rank at a time, because each has answered a query at most once. */
static lw_status merge_answers(lw_context *context, const searching *job, const lwi_route *route,
                               lwi_nearest_rows answers) {
    const int64_t *starts = route->traffic.sent;
    for (int rank = 0; rank < job->group->info.ranks; rank++) {
        const lwi_mpi_job step = {
            LWI_MERGE_NEAREST, starts[rank + 1] - starts[rank],
            .sources = route->sources + starts[rank],
            .nearest = {job->space.type, job->k, rows_from(job, answers, starts[rank]), job->best}};
        LWI_TRY(lwi_run_mpi_step(context, &step));
    }
    return LW_OK;
}

/* Improves the best rows of a batch of queries by asking an audience. */
static lw_status ask(lw_context *context, const void *untyped) {
    const searching *job = untyped;
    const size_t sum_bytes = (size_t)job->k * lw_type_size(job->space.type);
    const size_t index_bytes = (size_t)job->k * sizeof(int64_t);
    lwi_route route;
    const void *queries = NULL;
    LWI_TRY(lwi_plan_route(context, job->group, &job->visits, job->query_count, &route));
    LWI_TRY(lwi_send_points(context, &route, &job->visits, (void *)&queries));

    lwi_mpi_job step = {LWI_LABEL_NEAREST, route.received * job->k, job->labels,
                        .nearest = {.type = job->space.type}};
    lwi_nearest_rows *found = &step.nearest.found;
    LWI_TRY(
        lwi_take_items(context, route.received, index_bytes + sum_bytes, (void *)&found->indices));
    found->sums = found->indices + step.items;
    LWI_TRY(lw_knn_query(context, job->index, queries, route.received, job->k, found->sums,
                         found->indices, &job->options));
    LWI_TRY(lwi_run_mpi_step(context, &step));
    lwi_nearest_rows answers;
    LWI_TRY(lwi_send_back(context, &route, sum_bytes, found->sums, (void *)&answers.sums));
    LWI_TRY(lwi_send_back(context, &route, index_bytes, found->indices, (void *)&answers.indices));
    return job->visits.audience == LWI_OWNER ? place_answers(context, job, &route, answers)
                                             : merge_answers(context, job, &route, answers);
}

static lw_status ask_in_batches(lw_context *context, const searching *job) {
    const lw_mpi_info *info = &job->group->info;
    const int64_t size = (int64_t)lw_type_size(job->space.type);
    const int64_t query_bytes = job->space.dimensions * size;
    const int64_t visit_bytes = query_bytes + job->k * (size + (int64_t)sizeof(int64_t));
    const int64_t length =
        lwi_max(1, ROUNDS_PER_BATCH * job->group->round_bytes / info->ranks / visit_bytes);
    int64_t *starts = NULL;
    int64_t most = 0;
    LWI_TRY(lwi_find_starts(context, job->group, job->query_count, &starts));
    for (int rank = 0; rank < info->ranks; rank++) {
        most = lwi_max(most, starts[rank + 1] - starts[rank]);
    }
    for (int64_t done = 0; done < most; done += length) {
        searching batch = *job;
        batch.query_count = lwi_max(0, lwi_min(length, job->query_count - done));
        if (batch.query_count > 0) {
            batch.best = rows_from(job, job->best, done);
            batch.visits.points = (const char *)job->queries + done * query_bytes;
        }
        batch.visits.first = starts[info->rank] + done;
        batch.visits.sums = batch.best.sums;
        LWI_TRY(lwi_run_scoped(context, ask, &batch));
        batch.visits.audience = LWI_RIVALS;
        LWI_TRY(lwi_run_scoped(context, ask, &batch));
    }
    return LW_OK;
}

/* How far along each axis a distance of 1 goes, by the weights as the search rounds them. */
static lw_status find_stretches(lw_context *context, lw_space space, double **stretches) {
    if (space.weights == NULL) {
        return LW_OK;
    }
    LWI_TRY(lwi_take_host_items(context, space.dimensions, sizeof(double), (void *)stretches));
    for (int axis = 0; axis < space.dimensions; axis++) {
        const double weight =
            fabs(space.type == LW_F32 ? (float)space.weights[axis] : space.weights[axis]);
        (*stretches)[axis] = 1 / (space.metric == LW_MANHATTAN ? weight : sqrt(weight));
    }
    return LW_OK;
}

/* Sets the job's visits, index and labels. */
static lw_status index_domain(lw_context *context, searching *job) {
    lw_space space = job->space;
    int64_t *starts = NULL;
    double *stretches = NULL;
    LWI_TRY(lwi_find_starts(context, job->group, job->count, &starts));
    LWI_TRY(find_stretches(context, space, &stretches));
    job->visits = (lwi_visits){{space.type, .dimensions = space.dimensions},
                               LWI_OWNER,
                               job->points,
                               starts[job->group->info.rank],
                               .reach = job->options.max_distance,
                               .k = job->k,
                               .squares = space.metric != LW_MANHATTAN};
    LWI_TRY(
        lwi_cut_domains(context, job->group, starts, job->points, stretches, &job->visits.domains));
    lwi_route route;
    const void *points = NULL;
    LWI_TRY(lwi_plan_route(context, job->group, &job->visits, job->count, &route));
    LWI_TRY(lwi_send_labels(context, &route, (void *)&job->labels));
    LWI_TRY(lwi_send_points(context, &route, &job->visits, (void *)&points));
    space.metric = space.metric == LW_EUCLIDEAN ? LW_SQEUCLIDEAN : space.metric;
    return lw_knn_create(context, space, points, route.received, NULL, &job->index);
}

static lw_status search_staged(lw_context *context, const void *untyped) {
    searching job = *(const searching *)untyped;
    const lw_type type = job.space.type;
    const int64_t entries = job.query_count * job.k;
    const lwi_value far =
        type == LW_F32 ? (lwi_value){.f32 = INFINITY} : (lwi_value){.f64 = INFINITY};
    LWI_TRY(lw_fill(context, type, &far, entries, job.best.sums));
    LWI_TRY(lw_fill(context, LW_I64, &(int64_t){-1}, entries, job.best.indices));
    const lwi_metric metric = {type, job.space.dimensions, job.space.metric, NULL};
    job.options.max_distance = lwi_sum_limit(&metric, job.options.max_distance);
    lw_status status = index_domain(context, &job);
    if (status == LW_OK) {
        status = ask_in_batches(context, &job);
    }
    lw_knn_destroy(job.index);
    if (status != LW_OK || job.space.metric != LW_EUCLIDEAN) {
        return status;
    }
    return lwi_run_mpi_step(
        context, &(lwi_mpi_job){LWI_TAKE_ROOTS, entries, .nearest = {type, .best = job.best}});
}

static lw_status check_and_vote(searching *job) {
    const lw_space space = job->space;
    lw_knn_search_options_init(&job->options);
    LWI_TRY(lwi_take_options(&job->options, job->given));
    LWI_TRY(lwi_check_space(space));
    LWI_TRY(lwi_check_range("count", job->count, 0, LW_KNN_MAX_POINTS));
    LWI_TRY(lwi_check_range("query_count", job->query_count, 0, LW_KNN_MAX_POINTS));
    LWI_TRY(lwi_check_range("k", job->k, 0, LW_KNN_MAX_POINTS));
    LWI_TRY(lwi_check_count("query_count x k", job->query_count * job->k));
    if (!(job->options.max_distance >= 0)) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "max_distance: must not be negative or NaN");
    }
    const lwi_clause clauses[] = {
        {"points' type", space.type},
        {"dimensions", space.dimensions},
        {"metric", space.metric},
        {"weights", lwi_digest(space.weights, (size_t)space.dimensions * sizeof(double))},
        {"k", job->k},
        {"max_distance", lwi_digest(&job->options.max_distance, sizeof(double))}};
    return lwi_vote(job->group, "knn", clauses, LWI_COUNT_OF(clauses));
}

static lw_status search(lw_context *context, const void *untyped) {
    searching job = *(const searching *)untyped;
    LWI_TRY(check_and_vote(&job));
    const lw_space space = job.space;
    if (job.group->info.ranks == 1 || job.k == 0) {
        return lw_knn(context, space, job.points, job.count, job.queries, job.query_count, job.k,
                      job.best.sums, job.best.indices, NULL, &job.options);
    }
    const int64_t entries = job.query_count * job.k;
    const lwi_array arrays[] = {
        lwi_elements("points", (void *)&job.points, LWI_READ, job.count * space.dimensions,
                     space.type),
        lwi_elements("queries", (void *)&job.queries, LWI_READ, job.query_count * space.dimensions,
                     space.type),
        lwi_elements("distances", (void *)&job.best.sums, LWI_WRITE, entries, space.type),
        lwi_elements("indices", (void *)&job.best.indices, LWI_WRITE, entries, LW_I64),
    };
    return lwi_run(context, LWI_PORTABLE(search_staged), &job, arrays, LWI_COUNT_OF(arrays));
}

lw_status lw_mpi_knn(lw_context *context, lw_mpi_group *group, lw_space space, const void *points,
                     int64_t count, const void *queries, int64_t query_count, int64_t k,
                     void *distances, int64_t *indices, const lw_knn_search_options *options) {
    const searching job = {group,           space,       points, count,
                           queries,         query_count, k,      {distances, indices},
                           .given = options};
    return lwi_run_together(context, group, search, &job);
}
