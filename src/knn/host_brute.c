/* Brute force on the CPU. A task takes a block of queries through a slice of the points, one run
 * at a time, and a run in batches of queries. A batch is filtered by codes, if the points have
 * them. If those keep too much, as in tight clusters, or if the queries are too few for codes, it
 * is filtered by estimates of its sums. Failing that, it is compared exactly. */
#include "knn/brute.h"

#include "cpu/pool.h"
#include "knn/distances.h"
#include "knn/host_collector.h"
#include "knn/host_filter.h"

enum {
    BATCH = LWI_CODE_LANES,
    KEPT_SHARE = 4, /* a pair on its own costs this many in a tile */
    MOST_PAIRS = BATCH * LWI_LONGEST_RUN / KEPT_SHARE + LWI_LONGEST_RUN
};

static const struct {
    int64_t block_queries;
    int64_t block_entries; /* of lists */
    int64_t slice_points;
    int64_t slice_points_per_kept;
    int64_t tasks_per_thread;
    int64_t terms_per_thread;
    int64_t queries_per_reading;       /* what bringing in a point is worth */
    int64_t estimated_points_per_kept; /* with fewer, too many are compared twice */
    int64_t encoded_terms_per_task;
} tuning = {.block_queries = 256,
            .block_entries = 1 << 16,
            .slice_points = 8192,
            .slice_points_per_kept = 256,
            .tasks_per_thread = 4,
            .terms_per_thread = 1 << 20,
            .queries_per_reading = 8,
            .estimated_points_per_kept = 64,
            .encoded_terms_per_task = 1 << 14};

/* The fixed part of a worker's memory. Panels and the queries' codes follow it. */
typedef struct workshop {
    _Alignas(LWI_ALIGNMENT) float scores[BATCH * LWI_TILE_PITCH];
    char tile[LWI_TILE_BYTES];
    char pair_sums[(MOST_PAIRS + LWI_HIT_SLACK) * sizeof(double)];
    int64_t pair_queries[MOST_PAIRS];
    int64_t pair_points[MOST_PAIRS];
} workshop;

typedef struct brute_work {
    const lw_context *context;
    const lwi_brute_job *job;
    lwi_collection collection;
    lwi_filter_kernels filter;
    const lwi_tile_kernels *score_kernels;
    lwi_precision precision;
    lwi_frame frame;
    int64_t run;
    int64_t block;
    int64_t blocks;
    int64_t slice;
    int64_t slices;
    char *workshops;
    size_t workshop_bytes;
    /* Without slices, a block's for each worker. Otherwise all the queries' for each slice, or for
     * each worker if those are fewer, and these sets are merged at the end. */
    int64_t sets;
    lwi_collector *collectors;
    char *lists;
} brute_work;

/* A batch of queries and a run of points. */
typedef struct batch {
    const brute_work *work;
    workshop *shop;
    lwi_collector *collectors;
    int queries;
    const lwi_code_panel *codes; /* the queries' */
    int64_t first;
    int64_t count;
    bool packed; /* the workshop has the run's panels */
    int64_t pairs;
} batch;

static char *point_codes(const lwi_brute_job *job, int64_t first) {
    const int dimensions = job->metric.dimensions;
    return (char *)job->codes + lwi_frame_bytes(dimensions) +
           lwi_code_panel_bytes(first, dimensions);
}

static size_t code_bytes(int64_t count, int dimensions) {
    return (size_t)lwi_frame_bytes(dimensions) + lwi_code_panel_bytes(count, dimensions);
}

static int64_t encoded_per_task(const lwi_brute_job *job) {
    return lwi_round_up(tuning.encoded_terms_per_task / job->metric.dimensions, LWI_CODE_LANES);
}

/* `packed` has room for the panels of LWI_CODE_LANES rows. */
static void encode_rows(const brute_work *work, const void *rows, int64_t count, void *packed,
                        char *panels) {
    const lwi_metric *metric = &work->job->metric;
    for (int64_t first = 0; first < count; first += LWI_CODE_LANES) {
        const int64_t lanes = lwi_min(LWI_CODE_LANES, count - first);
        void *panel = panels + lwi_code_panel_bytes(first, metric->dimensions);
        const void *some = lwi_row(metric, rows, first);
        work->collection.kernels->pack(metric, some, NULL, lanes, packed);
        work->filter.encode(metric, work->frame, some, packed, lanes, panel);
    }
}

static void encode_some(void *shared, int64_t task, int worker) {
    const brute_work *work = shared;
    const lwi_brute_job *job = work->job;
    const int64_t first = task * encoded_per_task(job);
    encode_rows(work, lwi_row(&job->metric, job->points, first),
                lwi_min(encoded_per_task(job), job->count - first),
                work->workshops + worker * work->workshop_bytes, point_codes(job, first));
}

static lw_status encode(lw_context *context, const void *untyped) {
    const lwi_brute_job *job = untyped;
    brute_work work = {.job = job,
                       .collection.kernels = lwi_tile_kernels_for(context, job->metric.type),
                       .filter = lwi_filter_kernels_for(context),
                       .frame = lwi_frame_at(job->codes, job->metric.dimensions),
                       .workshop_bytes = lwi_panel_bytes(&job->metric, LWI_CODE_LANES)};
    const int64_t tasks = lwi_divide_up(job->count, encoded_per_task(job));
    const int workers = lwi_workers(context, tasks, 4);
    void *memory = NULL;
    LWI_TRY(lwi_host_scratch(context, workers * work.workshop_bytes, &memory));
    work.workshops = memory;
    work.filter.find_frame(&job->metric, job->points, job->count, work.frame);
    return lwi_parallel(context, workers, tasks, encode_some, &work);
}

/* Adds the pairs of a query with the points at these places in the run. */
static void add_pairs(batch *b, int query, const int32_t *places, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        b->shop->pair_queries[b->pairs + i] = b->collectors[query].query;
        b->shop->pair_points[b->pairs + i] = b->first + places[i];
    }
    b->pairs += count;
}

static void compare_exactly(batch *b) {
    const lwi_brute_job *job = b->work->job;
    const lwi_metric *metric = &job->metric;
    const lwi_tile_kernels *kernels = b->work->collection.kernels;
    workshop *shop = b->shop;
    void *panels = shop + 1;
    if (!b->packed) {
        kernels->pack(metric, lwi_row(metric, job->points, b->first), NULL, b->count, panels);
        b->packed = true;
    }
    const size_t row_bytes = LWI_TILE_PITCH * lw_type_size(metric->type);
    for (int query = 0; query < b->queries; query += LWI_TILE_QUERIES) {
        const int rows = (int)lwi_min(LWI_TILE_QUERIES, b->queries - query);
        kernels->measure(metric, lwi_row(metric, job->search.queries, b->collectors[query].query),
                         rows, panels, b->count, shop->tile);
        for (int row = 0; row < rows; row++) {
            kernels->collect(&b->collectors[query + row], shop->tile + row * row_bytes, b->count,
                             b->first, NULL);
        }
    }
}

static void find_scores(batch *b) {
    const lwi_brute_job *job = b->work->job;
    const lwi_metric *metric = &job->metric;
    if (b->codes != NULL) {
        b->work->filter.score(metric->dimensions, b->codes, b->queries, point_codes(job, b->first),
                              b->count, b->shop->scores);
        return;
    }
    b->packed = false;
    b->work->collection.kernels->estimate(
        metric, lwi_row(metric, job->search.queries, b->collectors->query), b->queries,
        lwi_row(metric, job->points, b->first), b->count, b->shop + 1, b->shop->scores);
}

/* The bounds of rounding.h hold for sums in any order. So of a sum and its estimate, neither is
 * more than this, given the other. */
static double widened(const lwi_metric *metric, double sum) {
    return lwi_most_sum(metric, lwi_most_distance(metric, sum));
}

static int64_t list_passes(const batch *b, int query, int64_t enough, int32_t *places) {
    const brute_work *work = b->work;
    const lwi_metric *metric = &work->job->metric;
    const double bound = b->collectors[query].bound;
    const float threshold = b->codes != NULL
                                ? lwi_threshold(metric, work->precision, *work->frame.scale,
                                                b->codes->half_squares[query], bound)
                                : (float)widened(metric, bound);
    return work->score_kernels->list_hits(b->shop->scores + query * LWI_TILE_PITCH, b->count,
                                          threshold, enough, places);
}

/* A score that k points do not exceed bounds the kth least sum, unless some may be wild. */
static void bound_by_scores(const batch *b, int query) {
    const brute_work *work = b->work;
    const lwi_metric *metric = &work->job->metric;
    const float *scores = b->shop->scores + query * LWI_TILE_PITCH;
    const int64_t k = work->collection.keep;
    const double least = work->score_kernels->find_cut(scores, b->count, 1);
    if (least == -INFINITY) {
        return;
    }
    const double cut = k > 1 ? work->score_kernels->find_cut(scores, b->count, k) : least;
    lwi_tighten(&b->collectors[query],
                b->codes != NULL ? lwi_scored_sum(metric, work->precision, *work->frame.scale,
                                                  b->codes->half_squares[query], (float)cut)
                                 : widened(metric, cut * (1 + (double)FLT_EPSILON) + FLT_MIN));
}

static void prefetch_points(const batch *b, const int32_t *places, int64_t count) {
    const lwi_brute_job *job = b->work->job;
    const size_t bytes = job->metric.dimensions * lw_type_size(job->metric.type);
    for (int64_t i = 0; i < count; i++) {
        const char *row = lwi_row(&job->metric, job->points, b->first + places[i]);
        for (size_t offset = 0; offset < bytes; offset += LWI_ALIGNMENT) {
            __builtin_prefetch(row + offset, 0, 2);
        }
    }
}

/* False, with nothing collected, if the filter keeps too much. */
static bool compare_filtered(batch *b) {
    const brute_work *work = b->work;
    const lwi_brute_job *job = work->job;
    const int64_t few = lwi_few_hits(&work->collection);
    find_scores(b);
    int64_t offsets[BATCH + 1] = {0};
    for (int query = 0; query < b->queries; query++) {
        int32_t places[LWI_LONGEST_RUN];
        const bool unbounded = b->collectors[query].size == 0 && b->count > few;
        int64_t passes = unbounded ? b->count : list_passes(b, query, few, places);
        if (passes > few) {
            bound_by_scores(b, query);
            passes = list_passes(b, query, b->count, places);
        }
        add_pairs(b, query, places, passes);
        prefetch_points(b, places, lwi_min(passes, few));
        offsets[query + 1] = b->pairs;
        if (b->pairs > b->queries * b->count / KEPT_SHARE) {
            b->pairs = 0;
            return false;
        }
    }
    work->collection.kernels->measure_pairs(&job->metric, job->search.queries,
                                            b->shop->pair_queries, job->points,
                                            b->shop->pair_points, b->pairs, b->shop->pair_sums);
    b->pairs = 0;
    const size_t size = lw_type_size(job->metric.type);
    for (int query = 0; query < b->queries; query++) {
        work->collection.kernels->collect(
            &b->collectors[query], b->shop->pair_sums + offsets[query] * size,
            offsets[query + 1] - offsets[query], offsets[query], b->shop->pair_points);
    }
    return true;
}

static bool can_estimate(const brute_work *work, int queries) {
    const lwi_metric *metric = &work->job->metric;
    return metric->dimensions >= LWI_ESTIMATED_DIMENSIONS &&
           (queries < LWI_TILE_QUERIES ||
            (metric->kind != LW_MANHATTAN &&
             work->job->count >= work->collection.keep * tuning.estimated_points_per_kept));
}

/* A filter that keeps failing is left out of ever more batches. */
typedef struct filter_record {
    int64_t pause;
    int64_t next_pause;
} filter_record;

static bool try_filter(batch *b, filter_record *record) {
    if (record->pause > 0) {
        record->pause--;
        return false;
    }
    const bool compared = compare_filtered(b);
    *record = compared ? (filter_record){0}
                       : (filter_record){record->next_pause, 2 * record->next_pause + 1};
    return compared;
}

static void compare_batch(batch *b, filter_record *of_codes, filter_record *of_estimates) {
    if (b->codes != NULL && try_filter(b, of_codes)) {
        return;
    }
    const bool estimates =
        (b->codes != NULL || b->work->block <= BATCH) && can_estimate(b->work, b->queries);
    b->codes = NULL;
    if (!estimates || !try_filter(b, of_estimates)) {
        compare_exactly(b);
    }
}

static void start_collectors(const brute_work *work, int64_t slot, int64_t first_query,
                             int64_t queries) {
    for (int64_t i = 0; i < queries; i++) {
        lwi_start_collector(&work->collection, first_query + i,
                            work->lists + (slot + i) * work->collection.list_bytes,
                            &work->collectors[slot + i]);
    }
}

/* A worker's slices come in rising order, as its collectors need. */
static void search_block(void *shared, int64_t task, int worker) {
    const brute_work *work = shared;
    const lwi_brute_job *job = work->job;
    const lwi_metric *metric = &job->metric;
    const int64_t first_query = task % work->blocks * work->block;
    const int64_t queries = lwi_min(work->block, job->search.query_count - first_query);
    const int64_t set = work->sets < work->slices ? worker : task / work->blocks;
    const int64_t slot =
        work->slices > 1 ? set * job->search.query_count + first_query : worker * work->block;
    lwi_collector *collectors = work->collectors + slot;
    start_collectors(work, slot, first_query, work->slices == 1 ? queries : 0);
    void *shop = work->workshops + worker * work->workshop_bytes;
    char *codes = (char *)shop + sizeof(workshop) + lwi_panel_bytes(metric, work->run);
    if (job->codes != NULL) {
        encode_rows(work, lwi_row(metric, job->search.queries, first_query), queries,
                    (workshop *)shop + 1, codes);
    }
    filter_record of_codes = {0};
    filter_record of_estimates = {0};
    const int64_t begin = task / work->blocks * work->slice;
    const int64_t end = lwi_min(job->count, begin + work->slice);
    for (int64_t first = begin; first < end && !lwi_cancel_pending(work->context);
         first += work->run) {
        batch b = {work, shop, .first = first, .count = lwi_min(work->run, end - first)};
        for (int64_t done = 0; done < queries; done += BATCH) {
            b.collectors = collectors + done;
            b.queries = (int)lwi_min(BATCH, queries - done);
            b.codes = job->codes != NULL
                          ? (void *)(codes + lwi_code_panel_bytes(done, metric->dimensions))
                          : NULL;
            compare_batch(&b, &of_codes, &of_estimates);
        }
    }
    for (int64_t i = 0; i < queries && work->slices == 1; i++) {
        work->collection.kernels->finish(&collectors[i]);
    }
}

/* Large blocks reuse a run most, so threads first share out the points, if there are many. */
static void plan_tasks(brute_work *work, int workers) {
    const int64_t queries = work->job->search.query_count;
    const int64_t count = work->job->count;
    const int64_t keep = work->collection.keep;
    const int64_t wanted = workers > 1 ? workers * tuning.tasks_per_thread : 1;
    const int64_t most_block =
        lwi_max(1, lwi_min(tuning.block_queries, tuning.block_entries / lwi_max(1, keep)));
    const int64_t most_slices =
        lwi_max(1, count / lwi_max(tuning.slice_points, keep * tuning.slice_points_per_kept));
    const int64_t slices =
        lwi_min(most_slices, lwi_divide_up(wanted, lwi_divide_up(queries, most_block)));
    work->slice = lwi_round_up(lwi_divide_up(count, slices), work->run);
    work->slices = lwi_divide_up(count, work->slice);
    const int64_t share = lwi_round_up(lwi_divide_up(queries * work->slices, wanted), BATCH);
    work->block = lwi_min(queries, lwi_min(most_block, share));
    work->blocks = lwi_divide_up(queries, work->block);
}

static lw_status take_memory(lw_context *context, brute_work *work, int workers) {
    const lwi_metric *metric = &work->job->metric;
    const int64_t coded = work->job->codes != NULL ? work->block : 0;
    work->workshop_bytes = sizeof(workshop) + lwi_panel_bytes(metric, work->run) +
                           lwi_code_panel_bytes(coded, metric->dimensions);
    void *memory = NULL;
    LWI_TRY(lwi_host_scratch(context, workers * work->workshop_bytes, &memory));
    work->workshops = memory;
    const size_t slots =
        work->slices > 1 ? work->sets * work->job->search.query_count : workers * work->block;
    const size_t slot_bytes = work->collection.list_bytes + sizeof(lwi_collector);
    LWI_TRY(lwi_host_scratch(context, slots * slot_bytes, &memory));
    work->lists = memory;
    work->collectors = (void *)(work->lists + slots * work->collection.list_bytes);
    return LW_OK;
}

static lw_status search(lw_context *context, const void *untyped) {
    const lwi_brute_job *job = untyped;
    const int dimensions = job->metric.dimensions;
    const int64_t queries = job->search.query_count;
    brute_work work = {.context = context,
                       .job = job,
                       .filter = lwi_filter_kernels_for(context),
                       .score_kernels = lwi_tile_kernels_for(context, LW_F32),
                       .precision = lwi_host_precision(dimensions),
                       .run = lwi_run_length(&job->metric)};
    if (job->codes != NULL) {
        work.frame = lwi_frame_at(job->codes, dimensions);
    }
    LWI_TRY(lwi_start_collection(context, &job->metric, &job->search, job->count, true,
                                 &work.collection));
    const int64_t terms = lwi_min(queries + tuning.queries_per_reading, tuning.terms_per_thread) *
                          job->count * dimensions;
    int workers = lwi_workers(context, terms, tuning.terms_per_thread);
    plan_tasks(&work, workers);
    const int64_t tasks = work.blocks * work.slices;
    workers = (int)lwi_min(workers, tasks);
    work.sets = lwi_min(work.slices, workers);
    LWI_TRY(take_memory(context, &work, workers));
    for (int64_t set = 0; set < work.sets && work.slices > 1; set++) {
        start_collectors(&work, set * queries, 0, queries);
    }
    LWI_TRY(lwi_parallel(context, workers, tasks, search_block, &work));
    LWI_TRY(lwi_check_cancelled(context));
    for (int64_t query = 0; query < queries && work.slices > 1; query++) {
        lwi_collector *collector = &work.collectors[query];
        for (int64_t set = 1; set < work.sets; set++) {
            work.collection.kernels->merge(collector, collector + set * queries);
        }
        work.collection.kernels->finish(collector);
    }
    return LW_OK;
}

/* Both weigh times that were fitted to measurements. Each query's list takes about k^2 steps, and
 * its candidates' terms some more. A row takes a few steps a point, and more for its terms. */
static bool takes_rows(const lwi_brute_job *job) {
    enum { SHORT_LIST = 64, TERMS_PER_STEP = 3, POINT_STEPS = 4, ROW_TERMS_PER_STEP = 30 };
    const int64_t k = lwi_min(job->search.k, job->count);
    const int dimensions = job->metric.dimensions;
    return job->search.task == LWI_NEAREST && k > SHORT_LIST &&
           k * (k + dimensions / TERMS_PER_STEP) >
               job->count * (POINT_STEPS + dimensions / ROW_TERMS_PER_STEP);
}

static bool repays_codes(const lwi_brute_job *job) {
    enum {
        PAIRS_PER_CODE = 22,
        CACHED_TERMS = 1 << 22,
        POINTS_PER_KEPT = 16,
        TERMS_PER_QUERY = 6000
    };
    const int64_t queries = job->search.query_count;
    const bool cached = job->count * job->metric.dimensions <= CACHED_TERMS;
    return queries * job->count >= PAIRS_PER_CODE * (queries + job->count) &&
           (cached || queries > BATCH) && job->count >= POINTS_PER_KEPT * job->search.k &&
           job->count * job->metric.dimensions >= TERMS_PER_QUERY;
}

static lwi_brute_way choose(const lw_context *context, const lwi_brute_job *job) {
    (void)context;
    if (takes_rows(job)) {
        return (lwi_brute_way){false, NULL};
    }
    return (lwi_brute_way){
        job->codes != NULL || (lwi_can_filter(&lwi_brute_host, job) && repays_codes(job)), search};
}

static lw_status fill_rows(lw_context *context, const void *untyped) {
    const lwi_brute_job *job = untyped;
    const lwi_distances_job sums = {lwi_without_root(job->metric),
                                    job->search.queries,
                                    job->search.query_count,
                                    job->points,
                                    job->count,
                                    job->rows};
    return lwi_distances_host(context, &sums);
}

const lwi_brute_device lwi_brute_host = {choose,
                                         encode,
                                         fill_rows,
                                         code_bytes,
                                         .least_dimensions = 12,
                                         .least_points = 64,
                                         .most_row_entries = 1 << 24};
