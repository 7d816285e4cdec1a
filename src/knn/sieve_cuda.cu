/* Brute force on a GPU with the filter, for more pairs than are worth storing.
 *
 * The points' codes are in scattered order, so any first ones are a fair sample. A query's best
 * among a few of them give it a threshold. Each stage then sieves several times as many codes as
 * all earlier ones, compares the few that pass exactly, and so tightens the threshold. A query that
 * passes more than it has room for is listed, and searched by tiles at the end.
 *
 * For the one nearest of not too many points, the sample would cost more than scoring them twice.
 * The first time finds each query's least score, which gives its threshold. */
#include "knn/sieve.cuh"

/* Tuning. */
enum {
    FIRST_STAGE = 256,
    FAST_GROWTH = 8,
    SLOW_GROWTH = 3, /* more stages with fewer candidates, from LARGE_K on */
    LARGE_K = 32,
    ROOM_PER_KEPT = 2 * FAST_GROWTH,
    SPARE_ROOM = 512,
    LEAST_ROOM = 64,
    MOST_ROOM = 8192,         /* one warp takes all of a query's candidates */
    PAIRS_PER_CANDIDATE = 32, /* exact tiles do this many in the time of one candidate, or more */
    BATCH_CANDIDATES = 1 << 25,
    MOST_ACROSS = 2, /* tiles of queries in a block, unless each warp has its own */
    CACHED_TILES = 32,
    STEPS_PER_WARP = 256,
    LEAST_WAVES = 4
};

struct stage {
    lwi_warp_collection of;
    const void *points;
    lwi_overflow overflow;

    int64_t first_query; /* of the batch */
    int64_t queries;
    lwi_half_codes query_codes;
    lwi_candidates candidates;
    void *lists;
    int query_warps;  /* that share a query's candidates within a radius */
    int warp_queries; /* for pick_nearest */

    bool first; /* its candidates are all the codes before `end` */
    int64_t end;
};

LWI_DEVICE void set_threshold(const stage &job, int64_t number, float threshold) {
    job.candidates.counts[number] = 0;
    job.candidates.thresholds[number] = threshold;
    job.overflow.thresholds[job.first_query + number] = threshold;
}

LWI_DEVICE void list_overflowed(const stage &job, int64_t number) {
    const lwi_query_list &list = job.overflow.queries;
    list.numbers[atomicAdd(list.count, 1)] = int32_t(job.first_query + number);
}

/* A thread for each query turns its least score into its threshold. */
LWI_DEVICE void bound_by_least(const stage &job, lwi_no_shared &) {
    const int64_t number = int64_t(blockIdx.x) * LWI_CODE_TILE + threadIdx.x;
    set_threshold(job, number,
                  lwi_threshold_from_score(job.of.metric, job.overflow.points.frame,
                                           job.query_codes.half_squares[number],
                                           job.candidates.counts[number], job.of.search.limit));
}

/* Most queries have one candidate, so a warp lays those of several end to end. Each query has a
 * lane, which keeps the best of its own. */
template <typename T>
LWI_DEVICE void pick_nearest(const stage &job, lwi_warp_benches<T> &shared) {
    const lwi_warp_collection &of = job.of;
    const lwi_candidates &candidates = job.candidates;
    const int lane = lwi_lane();
    const int64_t first = lwi_bench_number() * job.warp_queries;
    const bool exists = lane < job.warp_queries && first + lane < job.queries;
    const uint32_t passed = exists ? candidates.counts[first + lane] : 0;
    const int count = passed <= candidates.capacity ? int(passed) : 0;
    int end = count;
    for (int apart = 1; apart < LWI_WARP; apart *= 2) {
        const int earlier = __shfl_up_sync(LWI_ALL_LANES, end, apart);
        end += lane >= apart ? earlier : 0;
    }
    const int total = __shfl_sync(LWI_ALL_LANES, end, LWI_WARP - 1);
    lwi_warp_bench<T> &bench = shared.of_warp[lwi_warp()];
    entry<T> best = lwi_vacancy<T>(of.search);
    for (int done = 0; done < total; done += LWI_WARP) {
        const int pair = min(done + lane, total - 1);
        int owner = 0;
        for (int bit = LWI_WARP / 2; bit > 0; bit /= 2) {
            owner += __shfl_sync(LWI_ALL_LANES, end, owner + bit - 1) <= pair ? bit : 0;
        }
        const int slot = pair - __shfl_sync(LWI_ALL_LANES, end - count, owner);
        const int64_t point = lwi_coded_point(
            job.overflow.points, candidates.places[(first + owner) * candidates.capacity + slot]);
        const void *query = lwi_row(&of.metric, of.search.queries, job.first_query + first + owner);
        const T sum = lwi_warp_sums<false>(of.metric, static_cast<const T *>(query),
                                           static_cast<const T *>(job.points), point,
                                           min(int(LWI_WARP), total - done), bench);
        bench.short_list[lane] = {uint32_t(point), bits_of(sum)};
        __syncwarp();
        for (int i = max(end - count - done, 0); i < min(end - done, int(LWI_WARP)); i++) {
            best = before(bench.short_list[i], best) ? bench.short_list[i] : best;
        }
        __syncwarp();
    }
    if (passed > candidates.capacity) {
        list_overflowed(job, first + lane);
    } else if (exists) {
        lwi_store_neighbor(&of.metric, &of.search, job.first_query + first + lane,
                           real_of(best.sum), best.point != INT32_MAX ? int64_t(best.point) : -1);
    }
}

/* A warp for each query compares its candidates, and sets its next threshold. */
template <typename T>
LWI_DEVICE void refine(const stage &job, lwi_warp_benches<T> &shared) {
    const lwi_warp_collection &of = job.of;
    const lwi_candidates &candidates = job.candidates;
    const int64_t number = lwi_bench_number() / job.query_warps;
    const auto member = uint32_t(lwi_bench_number() % job.query_warps);
    const int64_t query = job.first_query + number;
    const int lane = lwi_lane();
    const uint32_t count = job.first ? uint32_t(job.end) : candidates.counts[number];
    if (number >= job.queries || count > candidates.capacity) {
        if (lane == 0 && member == 0) {
            candidates.thresholds[number] = NAN;
            if (number < job.queries && job.end == job.overflow.points.count) {
                list_overflowed(job, number);
            }
        }
        return;
    }
    lwi_warp_bench<T> &bench = shared.of_warp[lwi_warp()];
    entry<T> *list = static_cast<entry<T> *>(job.lists) + number * of.keep;
    lwi_warp_collector<T> collector = lwi_start_warp(of, query, list, bench, !job.first);
    const uint32_t *places = candidates.places + number * candidates.capacity;
    for (uint32_t done = member * LWI_WARP; done < count; done += job.query_warps * LWI_WARP) {
        const uint32_t own = min(done + lane, count - 1);
        const int64_t point = lwi_coded_point(job.overflow.points, job.first ? own : places[own]);
        lwi_collect_rows(of, collector, job.points, point, point,
                         int(min(uint32_t(LWI_WARP), count - done)), bench);
    }
    if (job.end == job.overflow.points.count) {
        if (of.keep > 0) {
            lwi_store_best(of.metric, of.search, query, collector.list, of.keep);
        }
        return;
    }
    lwi_copy_best(list, collector.list, of.keep);
    __syncwarp();
    if (lane == 0) {
        set_threshold(job, number,
                      lwi_threshold(&of.metric, lwi_half_precision(of.metric.dimensions),
                                    *job.overflow.points.frame.scale,
                                    job.query_codes.half_squares[number],
                                    real_of(collector.worst.sum)));
    }
}

static lw_status run_refine(lw_context *context, stage job) {
    enum { WARPS_TO_FILL = 128 /* a multiprocessor */ };
    const int64_t to_fill =
        lwi_divide_up(WARPS_TO_FILL * context->gpu->multiprocessors, job.queries);
    const bool shares = job.of.keep == 0 && !job.first;
    job.query_warps =
        shares ? int(lwi_min(to_fill, lwi_divide_up(job.candidates.capacity, LWI_WARP))) : 1;
    const int64_t blocks =
        lwi_round_up(job.queries, LWI_CODE_TILE) / LWI_BENCH_WARPS * job.query_warps;
    return job.of.metric.type == LW_F32
               ? lwi_launch<refine<float>, LWI_BENCH_THREADS, lwi_resident_benches<float>>(
                     context, blocks, job)
               : lwi_launch<refine<double>, LWI_BENCH_THREADS>(context, blocks, job);
}

/* Blocks that run together differ in their queries, so they share the points' codes in the L2. */
template <auto Kernel>
static lw_status run_sieve(lw_context *context, const stage &job, int64_t begin) {
    lwi_sieve sieve = {};
    sieve.queries = job.query_codes.words;
    sieve.points = job.overflow.points.codes;
    sieve.candidates = job.candidates;
    sieve.steps = lwi_code_steps(job.of.metric.dimensions);
    sieve.query_tiles = int(lwi_divide_up(job.queries, LWI_CODE_TILE));
    sieve.begin_tile = int(begin / LWI_CODE_TILE);
    sieve.end_tile = int(lwi_divide_up(job.end, LWI_CODE_TILE));
    const bool few_points = sieve.end_tile - sieve.begin_tile < LWI_SIEVE_WARPS / MOST_ACROSS;
    const bool many_queries =
        sieve.query_tiles >= LWI_SIEVE_WARPS * context->gpu->multiprocessors &&
        sieve.end_tile - sieve.begin_tile <= CACHED_TILES;
    sieve.across = int(few_points || many_queries ? int64_t(LWI_SIEVE_WARPS)
                                                  : lwi_min(sieve.query_tiles, MOST_ACROSS));
    const int64_t groups = lwi_divide_up(sieve.query_tiles, sieve.across);
    const int64_t turns =
        lwi_divide_up(sieve.end_tile - sieve.begin_tile, LWI_SIEVE_WARPS / sieve.across);
    const int64_t to_fill =
        lwi_divide_up(turns * groups, LEAST_WAVES * context->gpu->multiprocessors);
    sieve.tiles_per_warp = int(lwi_min(to_fill, lwi_divide_up(STEPS_PER_WARP, sieve.steps)));
    return lwi_launch<Kernel, LWI_SIEVE_THREADS>(
        context, groups * lwi_divide_up(turns, sieve.tiles_per_warp), sieve);
}

static lw_status search_by_least(lw_context *context, stage job) {
    enum { WARPS_TO_FILL = 16 /* a multiprocessor */ };
    const int64_t tiles = lwi_divide_up(job.queries, LWI_CODE_TILE);
    job.end = job.overflow.points.count;
    LWI_TRY_CUDA(cudaMemsetAsync(job.candidates.counts, UINT8_MAX,
                                 size_t(tiles) * LWI_CODE_TILE * sizeof(uint32_t),
                                 context->gpu->stream));
    LWI_TRY(run_sieve<lwi_find_least_scores>(context, job, 0));
    LWI_TRY((lwi_launch<bound_by_least, LWI_CODE_TILE>(context, tiles, job)));
    LWI_TRY(run_sieve<lwi_sieve_tiles>(context, job, 0));
    job.warp_queries = int(lwi_min(
        LWI_WARP, lwi_divide_up(job.queries, WARPS_TO_FILL * context->gpu->multiprocessors)));
    const int64_t blocks = lwi_divide_up(job.queries, job.warp_queries * LWI_BENCH_WARPS);
    return job.of.metric.type == LW_F32
               ? lwi_launch<pick_nearest<float>, LWI_BENCH_THREADS, 6>(context, blocks, job)
               : lwi_launch<pick_nearest<double>, LWI_BENCH_THREADS>(context, blocks, job);
}

static lw_status search_by_stages(lw_context *context, stage job) {
    const int64_t sample = lwi_round_up(lwi_max(FIRST_STAGE, 2 * job.of.keep), LWI_CODE_TILE);
    job.first = true;
    job.end = job.of.keep > 0 ? lwi_min(sample, job.overflow.points.count) : 0;
    LWI_TRY(run_refine(context, job));
    job.first = false;
    const int growth = job.of.keep < LARGE_K ? FAST_GROWTH : SLOW_GROWTH;
    while (job.end < job.overflow.points.count) {
        const int64_t begin = job.end;
        job.end = begin > 0 ? lwi_min(job.overflow.points.count, begin * growth)
                            : job.overflow.points.count;
        LWI_TRY(run_sieve<lwi_sieve_tiles>(context, job, begin));
        LWI_TRY(run_refine(context, job));
    }
    return LW_OK;
}

static lw_status take_memory(lw_context *context, int64_t batch, stage &job) {
    const int64_t queries = lwi_round_up(job.of.search.query_count, LWI_CODE_TILE);
    lwi_overflow &overflow = job.overflow;
    const lwi_array_part parts[] = {
        lwi_words_part(overflow.codes, queries, job.of.metric.dimensions),
        lwi_squares_part(overflow.codes, queries),
        LWI_PART(overflow.thresholds, queries),
        LWI_PART(overflow.queries.numbers, queries),
        LWI_PART(overflow.queries.count, 1),
        LWI_PART(job.candidates.thresholds, batch),
        LWI_PART(job.candidates.counts, batch),
        LWI_PART(job.candidates.places, batch * job.candidates.capacity),
        {&job.lists, batch * job.of.keep * int64_t(sizeof(entry<double>))}};
    return lwi_scratch_parts(context, parts, LWI_COUNT_OF(parts));
}

lw_status lwi_search_by_sieve(lw_context *context, const lwi_brute_job &brute,
                              const lwi_warp_collection &of) {
    stage job = {};
    job.of = of;
    job.points = brute.points;
    job.overflow.points = lwi_coded_points_of(brute);
    const int64_t queries = of.search.query_count;
    const bool by_least = lwi_sieves_twice(brute);
    const int64_t needed =
        by_least || of.keep == 0 ? int(LEAST_ROOM) : of.keep * ROOM_PER_KEPT + SPARE_ROOM;
    const int64_t affordable = lwi_min(BATCH_CANDIDATES / lwi_round_up(queries, LWI_CODE_TILE),
                                       brute.count / PAIRS_PER_CANDIDATE);
    job.candidates.capacity = uint32_t(lwi_max(needed, lwi_min(affordable, MOST_ROOM)));
    const int64_t batches = lwi_divide_up(queries * job.candidates.capacity, BATCH_CANDIDATES);
    const int64_t batch = lwi_round_up(lwi_divide_up(queries, batches), LWI_CODE_TILE);
    LWI_TRY(take_memory(context, batch, job));
    const lwi_overflow &overflow = job.overflow;
    LWI_TRY_CUDA(
        cudaMemsetAsync(overflow.queries.count, 0, sizeof(uint32_t), context->gpu->stream));
    LWI_TRY(lwi_encode_queries(context, of.metric, overflow.points.frame, of.search.queries,
                               queries, overflow.codes));
    const int steps = lwi_code_steps(of.metric.dimensions);
    for (; job.first_query < queries; job.first_query += batch) {
        job.queries = lwi_min(batch, queries - job.first_query);
        job.query_codes = {overflow.codes.words +
                               job.first_query / LWI_CODE_TILE * steps * LWI_STEP_WORDS,
                           overflow.codes.half_squares + job.first_query};
        LWI_TRY(by_least ? search_by_least(context, job) : search_by_stages(context, job));
    }
    return lwi_search_exactly(context, brute, of, overflow);
}
