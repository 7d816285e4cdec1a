/* The k best neighbours of one query, kept by a whole warp as a sorted list in any memory. Lane i
 * alone touches entries i, i + 32 and so on. */
#ifndef LWI_KNN_WARP_BEST_CUH
#define LWI_KNN_WARP_BEST_CUH

#include "knn/search.h"
#include "knn/warp_order.cuh"

/* An empty place. Exactly the candidates within the limit come before it. */
template <typename T>
LWI_DEVICE entry<T> lwi_vacancy(const lwi_knn_search &search) {
    return {INT32_MAX, bits_of(T(search.limit))};
}

template <typename T>
LWI_DEVICE void lwi_empty_best(const lwi_knn_search &search, entry<T> *list, int64_t k) {
    for (int64_t place = lwi_lane(); place < k; place += LWI_WARP) {
        list[place] = lwi_vacancy<T>(search);
    }
}

template <typename T, int Each>
LWI_DEVICE entry<T> lwi_offer_for_one(entry<T> *list, const entry<T> (&candidates)[Each]) {
    entry<T> best = lwi_lane() == 0 ? *list : candidates[0];
#pragma unroll
    for (int i = 0; i < Each; i++) {
        best = before(candidates[i], best) ? candidates[i] : best;
    }
    const auto sum = least_word(best.sum);
    best = {least_word(best.sum == sum ? uint32_t(best.point) : UINT32_MAX), sum};
    if (lwi_lane() == 0) {
        *list = best;
    }
    return best;
}

/* Offers candidates to the sorted lanes up to `last_lane`. If `more` entries follow, those that are
 * pushed out take the candidates' places. */
template <typename T>
LWI_DEVICE void lwi_offer_to_lanes(entry<T> &kept, int last_lane, bool more, entry<T> &candidate) {
    enum { MOST_INSERTIONS = 6 };
    entry<T> last = lane_entry(kept, last_lane);
    unsigned better = __ballot_sync(LWI_ALL_LANES, before(candidate, last));
    if (__popc(better) > MOST_INSERTIONS) {
        const entry<T> below = lane_entry(candidate, max(lwi_lane() - 1, 0));
        if (__any_sync(LWI_ALL_LANES, before(candidate, below))) {
            sort_lanes(candidate);
        }
        merge_lanes<false>(kept, candidate);
        if (more) {
            sort_bitonic(candidate);
        }
        return;
    }
    for (; better != 0; better &= better - 1) {
        const int source = __ffs(better) - 1;
        const entry<T> added = lane_entry(candidate, source);
        if (more) {
            last = lane_entry(kept, last_lane);
            candidate = lwi_lane() == source && before(added, last) ? last : candidate;
        }
        insert_lane(kept, added);
    }
}

/* Offers each lane's candidates, 32 entries of the list at a time, and returns its last entry. */
template <typename T, int Each>
LWI_DEVICE entry<T> lwi_offer(entry<T> *list, int k, entry<T> (&candidates)[Each]) {
    if (k == 1) {
        return lwi_offer_for_one(list, candidates);
    }
    entry<T> kept = {};
    for (int first = 0; first < k; first += LWI_WARP) {
        const int place = first + lwi_lane();
        kept = place < k ? list[place] : entry<T>{INT32_MAX, bits_of(T(INFINITY))};
        /* The candidates rotate, so that the loop's long body is there only once. */
#pragma unroll 1
        for (int turn = 0; turn < Each; turn++) {
            entry<T> candidate = candidates[0];
            lwi_offer_to_lanes(kept, min(k - first, int(LWI_WARP)) - 1, first + LWI_WARP < k,
                               candidate);
#pragma unroll
            for (int i = 0; i < Each; i++) {
                candidates[i] = i + 1 < Each ? candidates[(i + 1) % Each] : candidate;
            }
        }
        if (place < k) {
            list[place] = kept;
        }
    }
    return lane_entry(kept, (k - 1) % LWI_WARP);
}

template <typename T>
LWI_DEVICE void lwi_copy_best(entry<T> *target, const entry<T> *list, int64_t k) {
    for (int64_t place = lwi_lane(); place < k && target != list; place += LWI_WARP) {
        target[place] = list[place];
    }
}

/* Writes a query's row of the results from a list of `kept` entries. */
template <typename T>
LWI_DEVICE void lwi_store_best(const lwi_metric &metric, const lwi_knn_search &search,
                               int64_t query, const entry<T> *list, int64_t kept) {
    for (int64_t place = lwi_lane(); place < search.k; place += LWI_WARP) {
        const entry<T> found = place < kept ? list[place] : lwi_vacancy<T>(search);
        lwi_store_neighbor(&metric, &search, query * search.k + place, real_of(found.sum),
                           found.point != INT32_MAX ? int64_t(found.point) : -1);
    }
}

#endif
