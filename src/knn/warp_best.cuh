/* The k best neighbours of one query, kept by a whole warp as a sorted list in any memory. Lane i
 * alone touches entries i, i + 32 and so on. */
#ifndef LWI_KNN_WARP_BEST_CUH
#define LWI_KNN_WARP_BEST_CUH

#include "cuda/launch.cuh"
#include "knn/search.h"

template <typename T>
struct alignas(2 * sizeof(T)) lwi_neighbor {
    T sum;
    int32_t point;
};

/* An empty place. Exactly the candidates within the limit come before it. */
template <typename T>
LWI_DEVICE lwi_neighbor<T> lwi_vacancy(const lwi_knn_search &search) {
    return {T(search.limit), INT32_MAX};
}

template <typename T>
LWI_DEVICE bool lwi_precedes(lwi_neighbor<T> a, lwi_neighbor<T> b) {
    return a.sum < b.sum || (a.sum == b.sum && a.point < b.point);
}

template <typename T>
LWI_DEVICE lwi_neighbor<T> lwi_neighbor_of_lane(lwi_neighbor<T> own, int lane) {
    return {__shfl_sync(LWI_ALL_LANES, own.sum, lane), __shfl_sync(LWI_ALL_LANES, own.point, lane)};
}

template <typename T>
LWI_DEVICE void lwi_empty_best(const lwi_knn_search &search, lwi_neighbor<T> *list, int64_t k) {
    for (int64_t place = lwi_lane(); place < k; place += LWI_WARP) {
        list[place] = lwi_vacancy<T>(search);
    }
}

/* Offers each lane's candidates, and returns the list's last entry. The list is taken 32 entries
 * at a time. An entry that is pushed out takes its candidate's place, to meet the next 32. */
template <typename T, int Each>
LWI_DEVICE lwi_neighbor<T> lwi_offer(lwi_neighbor<T> *list, int64_t k,
                                     lwi_neighbor<T> (&candidates)[Each]) {
    const int lane = lwi_lane();
    lwi_neighbor<T> last = {};
    for (int64_t first = 0; first < k; first += LWI_WARP) {
        const int last_lane = int(lwi_min(LWI_WARP, k - first)) - 1;
        lwi_neighbor<T> entry = lane <= last_lane ? list[first + lane] : last;
        last = lwi_neighbor_of_lane(entry, last_lane);
#pragma unroll
        for (int i = 0; i < Each; i++) {
            while (const unsigned better =
                       __ballot_sync(LWI_ALL_LANES, lwi_precedes(candidates[i], last))) {
                const int source = __ffs(better) - 1;
                const lwi_neighbor<T> newcomer = lwi_neighbor_of_lane(candidates[i], source);
                const lwi_neighbor<T> previous = lwi_neighbor_of_lane(entry, lane - 1);
                if (lwi_precedes(newcomer, entry)) {
                    entry = lane > 0 && lwi_precedes(newcomer, previous) ? previous : newcomer;
                }
                if (lane == source) {
                    candidates[i] = last;
                }
                last = lwi_neighbor_of_lane(entry, last_lane);
            }
        }
        if (lane <= last_lane) {
            list[first + lane] = entry;
        }
    }
    return last;
}

template <typename T>
LWI_DEVICE void lwi_copy_best(lwi_neighbor<T> *target, const lwi_neighbor<T> *list, int64_t k) {
    for (int64_t place = lwi_lane(); place < k && target != list; place += LWI_WARP) {
        target[place] = list[place];
    }
}

/* Writes a query's row of the results from a list of `kept` entries. */
template <typename T>
LWI_DEVICE void lwi_store_best(const lwi_metric &metric, const lwi_knn_search &search,
                               int64_t query, const lwi_neighbor<T> *list, int64_t kept) {
    for (int64_t place = lwi_lane(); place < search.k; place += LWI_WARP) {
        const lwi_neighbor<T> entry = place < kept ? list[place] : lwi_vacancy<T>(search);
        lwi_store_neighbor(&metric, &search, query * search.k + place, entry.sum,
                           entry.point != INT32_MAX ? entry.point : -1);
    }
}

#endif
