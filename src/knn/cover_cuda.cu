/* A ball cover on a GPU. Points are laid out as rows, and a warp searches for each query. */
#include "knn/cover.h"

#include "knn/collector.cuh"
#include "lanewise/move.h"

lw_status lwi_lay_out_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_layout_job *>(untyped);
    return lw_gather(context, job.metric.dimensions * lw_type_size(job.metric.type), job.points,
                     job.point_count, LW_I64, job.numbers, job.count, job.laid_out);
}

struct cover_search {
    lwi_cover_job job;
    lwi_warp_collection of;
    void *long_lists;
};

template <typename T>
LWI_DEVICE void search_members(const cover_search &search, lwi_warp_collector<T> &collector,
                               int64_t begin, int64_t end, lwi_warp_bench<T> &bench) {
    for (int64_t first = begin; first < end; first += LWI_WARP) {
        const int64_t row = lwi_min(first + lwi_lane(), end - 1);
        lwi_collect_rows(search.of, collector, search.job.balls.members, row,
                         search.job.cover.permutation[row], int(lwi_min(LWI_WARP, end - first)),
                         bench);
    }
}

/* The lanes whose lists, of the 32 from `first`, may hold a neighbour and have not been searched.
 */
template <typename T>
LWI_DEVICE unsigned reachable_lists(const lwi_cover_job &job,
                                    const lwi_warp_collector<T> &collector, int64_t first, T widest,
                                    lwi_warp_bench<T> &bench) {
    const int64_t list = first + lwi_lane();
    const T sum =
        lwi_warp_sums(job.metric, collector.coordinates, static_cast<const T *>(job.balls.centres),
                      list, int(lwi_min(LWI_WARP, job.cover.lists - first)), bench);
    const bool reachable =
        sum <= widest && list != job.probed_lists[collector.query] &&
        sum <= lwi_list_reach(&job.metric, real_of(collector.worst.sum),
                              static_cast<const T *>(job.probed_sums)[collector.query],
                              static_cast<const T *>(job.balls.radii)[list]);
    return __ballot_sync(LWI_ALL_LANES, reachable);
}

/* One loop takes the probed lists and then the others, so that its long body is there only once. */
template <typename T>
LWI_DEVICE void search_lists(const cover_search &search, lwi_warp_benches<T> &shared) {
    const lwi_cover_job &job = search.job;
    const int64_t query = lwi_bench_number();
    if (query >= job.search.query_count) {
        return;
    }
    lwi_warp_bench<T> &bench = shared.of_warp[lwi_warp()];
    auto *long_list = static_cast<entry<T> *>(search.long_lists) + query * search.of.keep;
    lwi_warp_collector<T> collector = lwi_start_warp(search.of, query, long_list, bench);

    const int64_t others = job.exact ? lwi_divide_up(job.cover.lists, LWI_WARP) : 0;
    T widest = 0;
    for (int64_t turn = -job.probes; turn < others; turn++) {
        const int64_t first =
            turn < 0 ? job.probed_lists[(query + 1) * job.probes + turn] : turn * LWI_WARP;
        unsigned lists =
            turn < 0 ? first >= 0 : reachable_lists(job, collector, first, widest, bench);
        const bool stale = turn < 0 || lists != 0;
        for (; lists != 0; lists &= lists - 1) {
            const int64_t list = first + __ffs(lists) - 1;
            search_members(search, collector, job.cover.offsets[list], job.cover.offsets[list + 1],
                           bench);
        }
        if (stale && others > 0) {
            widest = T(lwi_list_reach(&job.metric, real_of(collector.worst.sum),
                                      static_cast<const T *>(job.probed_sums)[query], INFINITY));
        }
    }
    if (search.of.keep > 0) {
        lwi_store_best(job.metric, job.search, query, collector.list, search.of.keep);
    }
}

template <typename T>
static lw_status search_cover(lw_context *context, const lwi_cover_job &job) {
    cover_search search = {job, {}, nullptr};
    LWI_TRY(lwi_start_warp_collection(context, job.metric, job.search, job.count, &search.of));
    const int64_t queries = job.search.query_count;
    LWI_TRY(
        lwi_gpu_scratch(context, queries * search.of.keep * sizeof(entry<T>), &search.long_lists));
    return lwi_launch<search_lists<T>, LWI_BENCH_THREADS, lwi_resident_benches<T>>(
        context, lwi_divide_up(queries, LWI_BENCH_WARPS), search);
}

lw_status lwi_search_cover_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_cover_job *>(untyped);
    return job.metric.type == LW_F32 ? search_cover<float>(context, job)
                                     : search_cover<double>(context, job);
}
