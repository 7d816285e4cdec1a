/* Brute force on a GPU with the filter, for more pairs than are worth storing.
 *
 * The points' codes are in scattered order, so any first ones are a fair sample. A query's best
 * among a few of them give it a threshold. Each stage then sieves several times as many codes as
 * all earlier ones, compares the few that pass exactly, and so tightens the threshold. A query that
 * passes more than it has room for is listed, and searched by exact tiles at the end. */
#include "knn/sieve.cuh"

/* Tuning. */
enum {
    FIRST_STAGE = 256,
    FAST_GROWTH = 8,
    SLOW_GROWTH = 3, /* more stages with fewer candidates, from LARGE_K on */
    LARGE_K = 32,
    ROOM_PER_KEPT = 2 * FAST_GROWTH,
    SPARE_ROOM = 512,
    RADIUS_ROOM = 2048,
    MOST_ROOM = 8192,         /* one warp takes all of a query's candidates */
    PAIRS_PER_CANDIDATE = 32, /* exact tiles do this many in the time of one candidate, or more */
    BATCH_CANDIDATES = 1 << 25,
    MOST_ACROSS = 2,
    STEPS_PER_WARP = 256,
    LEAST_WAVES = 4
};

struct stage {
    lwi_warp_collection of;
    const void *points;
    lwi_coded_points coded;

    int64_t first_query; /* of the batch */
    int64_t queries;
    lwi_half_codes query_codes;
    lwi_candidates candidates;
    void *lists;
    lwi_query_list overflowed;

    bool first; /* its candidates are all the codes before `end` */
    int64_t end;
};

/* A warp for each query compares its candidates, and sets its next threshold. */
template <typename T>
LWI_DEVICE void refine(const stage &job, lwi_warp_benches<T> &shared) {
    const lwi_warp_collection &of = job.of;
    const lwi_candidates &candidates = job.candidates;
    const int64_t number = lwi_bench_number();
    const int64_t query = job.first_query + number;
    const int lane = lwi_lane();
    const uint32_t count = job.first ? uint32_t(job.end) : candidates.counts[number];
    if (number >= job.queries || count > candidates.capacity) {
        if (lane == 0) {
            candidates.thresholds[number] = NAN;
            if (number < job.queries && job.end == job.coded.count) {
                job.overflowed.numbers[atomicAdd(job.overflowed.count, 1)] = int32_t(query);
            }
        }
        return;
    }
    lwi_warp_bench<T> &bench = shared.of_warp[lwi_warp()];
    entry<T> *list = static_cast<entry<T> *>(job.lists) + number * of.keep;
    lwi_warp_collector<T> collector = lwi_start_warp(of, query, list, bench, !job.first);
    const uint32_t *places = candidates.places + number * candidates.capacity;
    for (uint32_t done = 0; done < count; done += LWI_WARP) {
        const uint32_t own = min(done + lane, count - 1);
        const int64_t point = lwi_coded_point(job.coded, job.first ? own : places[own]);
        lwi_collect_rows(of, collector, job.points, point, point,
                         int(min(uint32_t(LWI_WARP), count - done)), bench);
    }
    if (job.end == job.coded.count) {
        if (of.keep > 0) {
            lwi_store_best(of.metric, of.search, query, collector.list, of.keep);
        }
        return;
    }
    lwi_copy_best(list, collector.list, of.keep);
    __syncwarp();
    if (lane == 0) {
        candidates.counts[number] = 0;
        candidates.thresholds[number] = lwi_threshold(
            &of.metric, lwi_half_precision(of.metric.dimensions), *job.coded.frame.scale,
            job.query_codes.half_squares[number], real_of(collector.worst.sum));
    }
}

static lw_status run_refine(lw_context *context, const stage &job) {
    const int64_t blocks = lwi_round_up(job.queries, LWI_CODE_TILE) / LWI_BENCH_WARPS;
    return job.of.metric.type == LW_F32
               ? lwi_launch<refine<float>, LWI_BENCH_THREADS, lwi_resident_benches<float>>(
                     context, blocks, job)
               : lwi_launch<refine<double>, LWI_BENCH_THREADS>(context, blocks, job);
}

/* Blocks that run together differ in their queries, so they share the points' codes in the L2. */
static lw_status run_sieve(lw_context *context, const stage &job, int64_t begin) {
    lwi_sieve sieve = {};
    sieve.queries = job.query_codes.words;
    sieve.points = job.coded.codes;
    sieve.candidates = job.candidates;
    sieve.steps = lwi_code_steps(job.of.metric.dimensions);
    sieve.query_tiles = int(lwi_divide_up(job.queries, LWI_CODE_TILE));
    sieve.across = int(lwi_min(sieve.query_tiles, MOST_ACROSS));
    sieve.begin_tile = int(begin / LWI_CODE_TILE);
    sieve.end_tile = int(lwi_divide_up(job.end, LWI_CODE_TILE));
    const int64_t groups = lwi_divide_up(sieve.query_tiles, sieve.across);
    const int64_t turns =
        lwi_divide_up(sieve.end_tile - sieve.begin_tile, LWI_SIEVE_WARPS / sieve.across);
    const int64_t to_fill =
        lwi_divide_up(turns * groups, LEAST_WAVES * context->gpu->multiprocessors);
    sieve.tiles_per_warp = int(lwi_min(to_fill, lwi_divide_up(STEPS_PER_WARP, sieve.steps)));
    return lwi_launch<lwi_sieve_tiles, LWI_SIEVE_THREADS>(
        context, groups * lwi_divide_up(turns, sieve.tiles_per_warp), sieve);
}

static lw_status search_batch(lw_context *context, stage job) {
    const lwi_metric &metric = job.of.metric;
    const void *queries = lwi_row(&metric, job.of.search.queries, job.first_query);
    LWI_TRY(lwi_encode_queries(context, metric, job.coded.frame, queries, job.queries,
                               job.query_codes));
    const int64_t sample = lwi_round_up(lwi_max(FIRST_STAGE, 2 * job.of.keep), LWI_CODE_TILE);
    job.first = true;
    job.end = job.of.keep > 0 ? lwi_min(sample, job.coded.count) : 0;
    LWI_TRY(run_refine(context, job));
    job.first = false;
    const int growth = job.of.keep < LARGE_K ? FAST_GROWTH : SLOW_GROWTH;
    while (job.end < job.coded.count) {
        const int64_t begin = job.end;
        job.end = begin > 0 ? lwi_min(job.coded.count, begin * growth) : job.coded.count;
        LWI_TRY(run_sieve(context, job, begin));
        LWI_TRY(run_refine(context, job));
    }
    return LW_OK;
}

static void take_stage_memory(lwi_parts &parts, int64_t batch, stage &job) {
    job.query_codes = lwi_take_codes(parts, batch, job.of.metric.dimensions);
    job.candidates.thresholds = lwi_take_part<float>(parts, batch);
    job.candidates.counts = lwi_take_part<uint32_t>(parts, batch);
    job.candidates.places = lwi_take_part<uint32_t>(parts, batch * job.candidates.capacity);
    job.lists = lwi_take_part<entry<double>>(parts, batch * job.of.keep);
    job.overflowed = {lwi_take_part<int32_t>(parts, job.of.search.query_count),
                      lwi_take_part<uint32_t>(parts, 1)};
}

lw_status lwi_search_by_sieve(lw_context *context, const lwi_brute_job &brute,
                              const lwi_warp_collection &of) {
    stage job = {};
    job.of = of;
    job.points = brute.points;
    job.coded = lwi_coded_points_of(brute);
    const int64_t queries = of.search.query_count;
    const int64_t needed = of.keep > 0 ? of.keep * ROOM_PER_KEPT + SPARE_ROOM : int(RADIUS_ROOM);
    const int64_t affordable = lwi_min(BATCH_CANDIDATES / lwi_round_up(queries, LWI_CODE_TILE),
                                       brute.count / PAIRS_PER_CANDIDATE);
    job.candidates.capacity = uint32_t(lwi_max(needed, lwi_min(affordable, MOST_ROOM)));
    const int64_t batches = lwi_divide_up(queries * job.candidates.capacity, BATCH_CANDIDATES);
    const int64_t batch = lwi_round_up(lwi_divide_up(queries, batches), LWI_CODE_TILE);
    lwi_parts parts = {};
    take_stage_memory(parts, batch, job);
    LWI_TRY(lwi_find_parts(context, parts));
    take_stage_memory(parts, batch, job);
    LWI_TRY_CUDA(cudaMemsetAsync(job.overflowed.count, 0, sizeof(uint32_t), context->gpu->stream));
    for (; job.first_query < queries; job.first_query += batch) {
        job.queries = lwi_min(batch, queries - job.first_query);
        LWI_TRY(search_batch(context, job));
    }
    return lwi_search_exactly(context, brute, of, job.overflowed);
}
