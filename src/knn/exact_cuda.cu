/* Brute force on a GPU by tiles and lists. The points are cut into as many slices as it takes to
 * fill the GPU. Each query has a list for each slice, and those are merged.
 *
 * Queries that have overflowed in the sieve come here too. Their tiles follow the order of the
 * codes, and are scored again, so that a sparse tile can leave out the pairs that do not pass. */
#include "knn/codes.cuh"
#include "knn/sparse_tile.cuh"

/* Tuning. */
enum {
    WARPS_PER_MULTIPROCESSOR = 32,
    WAVES = 3,
    POINTS_PER_KEPT_FOR_WAVES =
        8192, /* with fewer, filling more lists costs more than balance gains */
    LEAST_SLICE = LWI_BLOCK_POINTS,
    LEAST_POINTS_PER_KEPT = 32,
    FEW_POINTS_PER_KEPT = 4, /* the same for few queries */
    MERGED_AT_ONCE = 64,
    RESIDENT_MERGES = 16
};

struct exact_job {
    lwi_warp_collection of;
    const void *points;
    int64_t count;
    lwi_overflow overflow;
    int64_t tile_step;
    int group;            /* of queries that pass through a slice together */
    int64_t wanted_items; /* pairs of a group and a slice */
    int64_t most_slices;
    void *lists;
    int64_t spacing; /* between the lists that remain to be merged */
};

LWI_SCALAR int64_t slices_for(const exact_job &job, int64_t queries) {
    const int64_t groups = lwi_max(1, lwi_divide_up(queries, job.group));
    return lwi_max(1, lwi_min(job.most_slices, job.wanted_items / groups));
}

LWI_DEVICE int64_t query_count(const exact_job &job) {
    return job.overflow.queries.count != nullptr ? *job.overflow.queries.count
                                                 : job.of.search.query_count;
}

template <typename T>
LWI_DEVICE entry<T> *list_at(const exact_job &job, int64_t number) {
    return static_cast<entry<T> *>(job.lists) + number * job.of.keep;
}

template <typename T>
LWI_DEVICE void search_rows(const exact_job &job, lwi_warp_benches<T> &shared) {
    const int64_t queries = job.of.search.query_count;
    const int64_t slices = slices_for(job, queries);
    const int64_t query = lwi_bench_number() % queries;
    const int64_t slice = lwi_bench_number() / queries;
    if (slice >= slices) {
        return;
    }
    lwi_warp_bench<T> &bench = shared.of_warp[lwi_warp()];
    entry<T> *list = list_at<T>(job, query * slices + slice);
    lwi_warp_collector<T> collector = lwi_start_warp(job.of, query, list, bench);
    for (int64_t first = slice * LWI_WARP; first < job.count; first += slices * LWI_WARP) {
        const int64_t point = first + lwi_lane();
        lwi_collect_rows(job.of, collector, job.points, point, point,
                         int(lwi_min(LWI_WARP, job.count - first)), bench);
    }
    lwi_copy_best(list, collector.list, job.of.keep);
}

template <typename T>
struct tile_shared {
    lwi_sparse_stage<T> stage;
    int32_t numbers[LWI_BLOCK_POINTS];
    uint16_t passes[LWI_BLOCK_QUERIES][LWI_BLOCK_POINTS / 16];
    entry<T> worst[LWI_BLOCK_QUERIES];
    entry<T> short_lists[LWI_BLOCK_QUERIES][LWI_WARP];
};

/* A block's queries and slice. */
struct tile_item {
    lwi_tile_rows queries;
    int64_t slice;
    int64_t slices;
};

template <typename T>
LWI_DEVICE entry<T> *long_list(const exact_job &job, const tile_item &item, int place) {
    return list_at<T>(job, int64_t(item.queries.first + place) * item.slices + item.slice);
}

template <typename T>
LWI_DEVICE entry<T> *working_list(const exact_job &job, const tile_item &item, int place,
                                  tile_shared<T> &shared) {
    return job.of.keep <= LWI_WARP ? shared.short_lists[place] : long_list<T>(job, item, place);
}

/* Most rows have nothing near enough. The others are picked out of the registers one by one, so
 * that the long code for collecting them is there only once. */
template <typename T>
LWI_DEVICE void
collect_tile(const exact_job &job, const tile_item &item, const lwi_tile_rows &points,
             const T (&sums)[LWI_WARP_QUERIES][LWI_LANE_POINTS], tile_shared<T> &shared) {
    const auto [first_place, count] = lwi_queries_of_warp(item.queries);
    unsigned rows = 0;
#pragma unroll
    for (int row = 0; row < LWI_WARP_QUERIES; row++) {
        const T *own = sums[row];
        const T least = min(min(own[0], own[1]), min(own[2], own[3]));
        rows |= unsigned(row < count && least <= real_of(shared.worst[first_place + row].sum))
                << row;
    }
    for (rows = __reduce_or_sync(LWI_ALL_LANES, rows); rows != 0; rows &= rows - 1) {
        const int chosen = __ffs(rows) - 1;
        entry<T> candidates[LWI_LANE_POINTS];
#pragma unroll
        for (int i = 0; i < LWI_LANE_POINTS; i++) {
            T sum = sums[0][i];
#pragma unroll
            for (int row = 1; row < LWI_WARP_QUERIES; row++) {
                sum = row == chosen ? sums[row][i] : sum;
            }
            const int column = i * LWI_WARP + lwi_lane();
            candidates[i] = {uint32_t(lwi_tile_row(points, column)),
                             bits_of(column < points.count ? sum : T(NAN))};
        }
        const int place = first_place + chosen;
        const entry<T> worst =
            lwi_collect(job.of, lwi_tile_row(item.queries, place),
                        working_list(job, item, place, shared), shared.worst[place], candidates);
        __syncwarp();
        if (lwi_lane() == 0) {
            shared.worst[place] = worst;
        }
    }
}

/* Returns the bits of this lane's sums that pass. A warp
 * scores a quarter of the queries against half of the points. */
template <typename T>
LWI_DEVICE uint32_t filter_tile(const exact_job &job, const lwi_tile_rows &queries, int64_t first,
                                tile_shared<T> &shared) {
    enum { BAND = 16, BANDS = LWI_BLOCK_QUERIES / BAND };
    const lwi_overflow &overflow = job.overflow;
    const int half = lwi_warp() / BANDS;
    const int first_place = lwi_warp() % BANDS * BAND;
    const int places[] = {first_place + lwi_lane() / 4, first_place + lwi_lane() / 4 + BAND / 2};
    unsigned bits[2] = {};
    if (first_place < queries.count && first + half * LWI_CODE_TILE < job.count) {
        const int32_t numbers[] = {lwi_tile_row(queries, min(places[0], queries.count - 1)),
                                   lwi_tile_row(queries, min(places[1], queries.count - 1))};
        float scores[2][16];
        lwi_score_band(overflow.codes, numbers, overflow.points.codes,
                       int(first / LWI_CODE_TILE) + half, lwi_code_steps(job.of.metric.dimensions),
                       scores);
#pragma unroll
        for (int i = 0; i < 2; i++) {
            bits[i] = lwi_passing_bits(
                scores[i], places[i] < queries.count ? overflow.thresholds[numbers[i]] : NAN);
        }
    }
    shared.passes[places[0]][4 * half + lwi_lane() % 4] = uint16_t(bits[0]);
    shared.passes[places[1]][4 * half + lwi_lane() % 4] = uint16_t(bits[1]);
    __syncthreads();
    return lwi_wanted_sums(queries, [&](int place, int i) {
        return uint32_t(shared.passes[place][2 * i + 1]) << 16 | shared.passes[place][2 * i];
    });
}

/* Tiles come in scattered order, because sorted points would each be better than the last. */
template <typename T>
LWI_DEVICE void search_slice(const exact_job &job, const tile_item &item, tile_shared<T> &shared) {
    const auto [first_place, count] = lwi_queries_of_warp(item.queries);
    const int end_place = first_place + count;
    __syncthreads(); /* places may have been another warp's */
    if (lwi_lane() < count) {
        shared.worst[first_place + lwi_lane()] = lwi_vacancy<T>(job.of.search);
    }
    for (int place = first_place; place < end_place; place++) {
        lwi_empty_best(job.of.search, working_list(job, item, place, shared), job.of.keep);
    }
    const int64_t tiles = lwi_divide_up(job.count, LWI_BLOCK_POINTS);
    const int begin = int(tiles * item.slice / item.slices);
    const int end = int(tiles * (item.slice + 1) / item.slices);
    int tile = int(begin * job.tile_step % tiles);
    const bool filtered = job.overflow.queries.count != nullptr;
    bool sparse = filtered; /* until a tile has not been */
    for (int turn = begin; turn < end; turn++) {
        const int64_t first = int64_t(tile) * LWI_BLOCK_POINTS;
        if (filtered) {
            __syncthreads();
            if (threadIdx.x < LWI_BLOCK_POINTS) {
                shared.numbers[threadIdx.x] =
                    int32_t(lwi_coded_point(job.overflow.points, uint32_t(first) + threadIdx.x));
            }
            __syncthreads();
        }
        const lwi_tile_rows points = {job.points, filtered ? shared.numbers : nullptr,
                                      filtered ? 0 : int32_t(first),
                                      int(lwi_min(LWI_BLOCK_POINTS, job.count - first))};
        T sums[LWI_WARP_QUERIES][LWI_LANE_POINTS] = {};
        sparse = sparse && lwi_measure_wanted(job.of.metric, item.queries, points,
                                              filter_tile(job, item.queries, first, shared),
                                              shared.stage, sums);
        if (!sparse) {
            lwi_measure_tile(job.of.metric, item.queries, points, shared.stage.rows, sums);
        }
        collect_tile(job, item, points, sums, shared);
        tile += int(job.tile_step);
        tile -= tile >= tiles ? int(tiles) : 0;
    }
    for (int place = first_place; place < end_place; place++) {
        lwi_copy_best(long_list<T>(job, item, place), working_list(job, item, place, shared),
                      job.of.keep);
    }
    __syncwarp();
}

template <typename T>
LWI_DEVICE void search_tiles(const exact_job &job, tile_shared<T> &shared) {
    const int64_t queries = query_count(job);
    const auto groups = unsigned(lwi_divide_up(queries, job.group));
    const auto slices = unsigned(slices_for(job, queries));
    for (unsigned number = blockIdx.x; number < groups * slices; number += gridDim.x) {
        const int64_t first = int64_t(number % groups) * job.group;
        const tile_item item = {{job.of.search.queries, job.overflow.queries.numbers,
                                 int32_t(first), int(lwi_min(job.group, queries - first))},
                                number / groups,
                                slices};
        search_slice(job, item, shared);
    }
}

LWI_SCALAR bool is_last_round(const exact_job &job) {
    return job.spacing * MERGED_AT_ONCE >= job.most_slices;
}

/* A warp merges up to MERGED_AT_ONCE lists into the first of them. */
template <typename T>
LWI_DEVICE void merge_lists(const exact_job &job, lwi_warp_benches<T> &shared) {
    enum { EACH = 4 };
    const int64_t queries = query_count(job);
    const int64_t slices = slices_for(job, queries);
    const int64_t span = job.spacing * MERGED_AT_ONCE;
    const int64_t merges = lwi_divide_up(slices, span);
    const int keep = int(job.of.keep);
    const int64_t warps = int64_t(gridDim.x) * LWI_BENCH_WARPS;
    for (int64_t merge = lwi_bench_number(); merge < queries * merges; merge += warps) {
        const int64_t place = merge / merges;
        const int64_t first = merge % merges * span;
        const int lists = int(lwi_divide_up(lwi_min(span, slices - first), job.spacing));
        entry<T> *target = list_at<T>(job, place * slices + first);
        entry<T> *list = keep <= LWI_WARP ? shared.of_warp[lwi_warp()].short_list : target;
        lwi_copy_best(list, target, keep);
        entry<T> worst = lwi_vacancy<T>(job.of.search);
        /* Every list's best comes first, then every second best, until a round brings nothing. */
        const int others = lists - 1;
        for (int done = 0; done < others * keep; done += EACH * LWI_WARP) {
            entry<T> candidates[EACH];
            bool wanted = false;
#pragma unroll
            for (int i = 0; i < EACH; i++) {
                const int number = done + i * LWI_WARP + lwi_lane();
                candidates[i] =
                    number < others * keep
                        ? target[(number % others + 1) * job.spacing * keep + number / others]
                        : lwi_vacancy<T>(job.of.search);
                wanted |= before(candidates[i], worst);
            }
            if (!__any_sync(LWI_ALL_LANES, wanted)) {
                break;
            }
            worst = lwi_offer(list, keep, candidates);
        }
        if (is_last_round(job)) {
            const int64_t query = job.overflow.queries.numbers != nullptr
                                      ? job.overflow.queries.numbers[place]
                                      : place;
            lwi_store_best(job.of.metric, job.of.search, query, list, keep);
        } else {
            lwi_copy_best(target, list, keep);
        }
    }
}

template <typename T>
static lw_status search_exactly(lw_context *context, exact_job &job) {
    const int64_t queries = job.of.search.query_count;
    const bool listed = job.overflow.queries.count != nullptr;
    const bool few = queries <= LWI_FEW_QUERIES && !listed;
    const int64_t multiprocessors = context->gpu->multiprocessors;
    job.group = few ? 1 : LWI_BLOCK_QUERIES;
    const int waves = job.count >= job.of.keep * POINTS_PER_KEPT_FOR_WAVES ? WAVES : 1;
    job.wanted_items =
        multiprocessors * (few ? WARPS_PER_MULTIPROCESSOR : waves * lwi_resident_tiles<T>);
    const int64_t least_slice = few ? lwi_max(LWI_WARP, job.of.keep * FEW_POINTS_PER_KEPT)
                                    : lwi_max(LEAST_SLICE, job.of.keep * LEAST_POINTS_PER_KEPT);
    job.most_slices = lwi_divide_up(job.count, least_slice);
    while (job.group > LWI_LEAST_TILE_QUERIES &&
           2 * lwi_divide_up(queries, job.group) * job.most_slices <= multiprocessors) {
        job.group /= 2;
    }
    job.most_slices = slices_for(job, listed ? 1 : queries);
    const int64_t groups = lwi_divide_up(queries, job.group);
    const int64_t items = lwi_min(groups * job.most_slices, lwi_max(groups, job.wanted_items));
    const int64_t lists = lwi_min(queries * job.most_slices, items * job.group);
    LWI_TRY(lwi_gpu_scratch(context, lists * job.of.keep * sizeof(entry<T>), &job.lists));
    if (few) {
        LWI_TRY((lwi_launch<search_rows<T>, LWI_BENCH_THREADS>(
            context, lwi_divide_up(items, LWI_BENCH_WARPS), job)));
    } else {
        LWI_TRY((lwi_launch<search_tiles<T>, LWI_TILE_THREADS, lwi_resident_tiles<T>>(context,
                                                                                      items, job)));
    }
    for (job.spacing = 1; job.of.keep > 0; job.spacing *= MERGED_AT_ONCE) {
        const int64_t merges = lwi_max(queries, lists / (job.spacing * MERGED_AT_ONCE));
        LWI_TRY((lwi_launch<merge_lists<T>, LWI_BENCH_THREADS>(
            context,
            lwi_resident_blocks(context, lwi_divide_up(merges, LWI_BENCH_WARPS), RESIDENT_MERGES),
            job)));
        if (is_last_round(job)) {
            break;
        }
    }
    return LW_OK;
}

lw_status lwi_search_exactly(lw_context *context, const lwi_brute_job &job,
                             const lwi_warp_collection &of, const lwi_overflow &overflow) {
    exact_job exact = {};
    exact.of = of;
    exact.points = job.points;
    exact.count = job.count;
    exact.overflow = overflow;
    exact.tile_step = lwi_scattering_step(lwi_divide_up(job.count, LWI_BLOCK_POINTS));
    return job.metric.type == LW_F32 ? search_exactly<float>(context, exact)
                                     : search_exactly<double>(context, exact);
}
