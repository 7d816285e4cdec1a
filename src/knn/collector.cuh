/* A warp takes the sums of one query, and does what the search asks with them. */
#ifndef LWI_KNN_COLLECTOR_CUH
#define LWI_KNN_COLLECTOR_CUH

#include "cuda/ptx.cuh"
#include "knn/warp_best.cuh"

/* What all the warps of a search share. */
struct lwi_warp_collection {
    lwi_metric metric;
    lwi_knn_search search;
    int64_t keep;               /* k or the number of points, whichever is less; 0 for a radius */
    unsigned long long *counts; /* of each query's neighbours within a radius so far */
};

static inline lw_status lwi_start_warp_collection(lw_context *context, const lwi_metric &metric,
                                                  const lwi_knn_search &search, int64_t count,
                                                  lwi_warp_collection *collection) {
    const bool nearest = search.task == LWI_NEAREST;
    *collection = {metric, search, nearest ? lwi_min(search.k, count) : 0, nullptr};
    if (nearest) {
        return LW_OK;
    }
    const size_t bytes = size_t(search.query_count) * sizeof(int64_t);
    void *counts = search.offsets;
    if (search.task == LWI_LIST_WITHIN) {
        LWI_TRY(lwi_gpu_scratch(context, bytes, &counts));
    }
    collection->counts = static_cast<unsigned long long *>(counts);
    return lwi_cuda_status(cudaMemsetAsync(counts, 0, bytes, context->gpu->stream));
}

/* Takes each lane's candidates, and returns the new `worst`, before which all wanted ones come. A
 * lane without a candidate gives a NaN sum. */
template <typename T, int Each>
LWI_DEVICE entry<T> lwi_collect(const lwi_warp_collection &of, int64_t query, entry<T> *list,
                                entry<T> worst, entry<T> (&candidates)[Each]) {
    unsigned wanted[Each];
    int total = 0;
#pragma unroll
    for (int i = 0; i < Each; i++) {
        wanted[i] = __ballot_sync(LWI_ALL_LANES, before(candidates[i], worst));
        total += __popc(wanted[i]);
    }
    if (total == 0) {
        return worst;
    }
    if (of.search.task == LWI_NEAREST) {
        return lwi_offer(list, int(of.keep), candidates);
    }
    const int lane = lwi_lane();
    /* One lane counts for the query, and one for the log. */
    const bool logs = of.search.task == LWI_COUNT_WITHIN && of.search.log.count != nullptr;
    auto *counter =
        lane == 0 ? &of.counts[query] : reinterpret_cast<unsigned long long *>(of.search.log.count);
    const auto earlier = int64_t(lane <= int(logs) ? atomicAdd(counter, total) : 0);
    const auto rank = int32_t(__shfl_sync(LWI_ALL_LANES, earlier, 0));
    const int64_t logged = __shfl_sync(LWI_ALL_LANES, earlier, 1);
#pragma unroll
    for (int i = 0, done = 0; i < Each; done += __popc(wanted[i]), i++) {
        if (wanted[i] >> lane & 1) {
            const int own = done + lanes_below(wanted[i]);
            lwi_keep_pair(sizeof(T) == sizeof(float) ? LW_F32 : LW_F64, &of.search, query,
                          {real_of(candidates[i].sum), int32_t(candidates[i].point), rank + own},
                          logged + own);
        }
    }
    return worst;
}

/* A warp's shared memory for comparing one query with rows of points. */
template <typename T>
struct lwi_warp_bench {
    T terms[LWI_WARP][LWI_WARP + 1];
    int64_t starts[LWI_WARP];
    const T *queries[LWI_WARP];
    entry<T> short_list[LWI_WARP];
};

enum { LWI_BENCH_WARPS = 4, LWI_BENCH_THREADS = LWI_BENCH_WARPS * LWI_WARP };

template <typename T>
constexpr int lwi_resident_benches = sizeof(T) == 4 ? 8 : 5;

template <typename T>
struct lwi_warp_benches {
    lwi_warp_bench<T> of_warp[LWI_BENCH_WARPS];
};

LWI_DEVICE int64_t lwi_bench_number() {
    return int64_t(blockIdx.x) * LWI_BENCH_WARPS + lwi_warp();
}

/* The query's sum with each of the first `count` lanes' rows, and NaN in the other lanes. Long rows
 * are read by the whole warp, which then turns the terms so that each lane adds those of its row.
 */
template <bool SameQuery = true, typename T>
LWI_DEVICE T lwi_warp_sums(const lwi_metric &metric, const T *query, const T *points, int64_t row,
                           int count, lwi_warp_bench<T> &bench) {
    enum { LONG_ROW = 12, ROWS_IN_FLIGHT = 16, PREFETCHED = 256, LINE_BYTES = 128 };
    const int lane = lwi_lane();
    const int dimensions = metric.dimensions;
    if (dimensions < LONG_ROW) {
        return lane < count ? lwi_sum(&metric, query, points + row * dimensions) : T(NAN);
    }
    bench.starts[lane] = lane < count ? row * dimensions : 0;
    if constexpr (!SameQuery) {
        bench.queries[lane] = query;
    }
    for (int ahead = LWI_WARP; ahead < min(dimensions, int(PREFETCHED)) && lane < count;
         ahead += LINE_BYTES / sizeof(T)) {
        lwi_prefetch(points + row * dimensions + ahead);
        if constexpr (!SameQuery) {
            lwi_prefetch(query + ahead);
        }
    }
    __syncwarp();
    const T *weights = static_cast<const T *>(metric.weights);
    T sum = 0;
    for (int first = 0; first < dimensions; first += LWI_WARP) {
        const int dimension = min(first + lane, dimensions - 1);
        const T coordinate = query[dimension];
        const T weight = weights != nullptr ? weights[dimension] : T(1);
        for (int done = 0; done < count; done += ROWS_IN_FLIGHT) {
            T differences[ROWS_IN_FLIGHT];
#pragma unroll
            for (int i = 0; i < ROWS_IN_FLIGHT; i++) {
                differences[i] =
                    (SameQuery ? coordinate : __ldg(bench.queries[done + i] + dimension)) -
                    __ldg(points + bench.starts[done + i] + dimension);
            }
#pragma unroll
            for (int i = 0; i < ROWS_IN_FLIGHT; i++) {
                bench.terms[done + i][lane] =
                    lwi_term(differences[i], weight, metric.kind == LW_MANHATTAN);
            }
        }
        __syncwarp();
        const int width = lane < count ? min(int(LWI_WARP), dimensions - first) : 0;
#pragma unroll 8
        for (int i = 0; i < width; i++) {
            sum += bench.terms[lane][i];
        }
        __syncwarp();
    }
    return lane < count ? sum : T(NAN);
}

/* One query in the hands of one warp. */
template <typename T>
struct lwi_warp_collector {
    int64_t query;
    const T *coordinates;
    entry<T> *list;
    entry<T> worst;
};

/* A list of over 32 entries is kept in `long_list`. To resume, any list must be there. */
template <typename T>
LWI_DEVICE lwi_warp_collector<T> lwi_start_warp(const lwi_warp_collection &of, int64_t query,
                                                entry<T> *long_list, lwi_warp_bench<T> &bench,
                                                bool resume = false) {
    lwi_warp_collector<T> collector = {
        query, static_cast<const T *>(of.search.queries) + query * of.metric.dimensions,
        of.keep <= LWI_WARP ? bench.short_list : long_list, lwi_vacancy<T>(of.search)};
    if (resume && of.keep > 0) {
        lwi_copy_best(collector.list, long_list, of.keep);
        collector.worst = long_list[of.keep - 1];
    } else {
        lwi_empty_best(of.search, collector.list, of.keep);
    }
    return collector;
}

/* Compares the query with the first `count` lanes' rows, which are those points. */
template <typename T>
LWI_DEVICE void lwi_collect_rows(const lwi_warp_collection &of, lwi_warp_collector<T> &collector,
                                 const void *points, int64_t row, int64_t point, int count,
                                 lwi_warp_bench<T> &bench) {
    const T sum = lwi_warp_sums(of.metric, collector.coordinates, static_cast<const T *>(points),
                                row, count, bench);
    entry<T> candidates[1] = {{uint32_t(point), bits_of(sum)}};
    collector.worst = lwi_collect(of, collector.query, collector.list, collector.worst, candidates);
}

#endif
