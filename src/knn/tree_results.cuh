/* How a warp keeps what its query has found.
 *
 * A keeper's `worst` is the entry that a candidate must come before. The whole warp calls `take`
 * with a candidate in each lane, and `finish` at the end. */
#ifndef LWI_KNN_TREE_RESULTS_CUH
#define LWI_KNN_TREE_RESULTS_CUH

#include "knn/tree_words.cuh"

template <typename Real>
struct keeper {
    const lwi_tree_search_job &job;
    int64_t query;
    entry<Real> worst;

    __device__ void store(int64_t rank, entry<Real> found) const {
        const auto point = uint32_t(found.point);
        lwi_store_neighbor(&job.tree.metric, &job.search, query * job.search.k + rank,
                           real_of(found.sum), point != LWI_NO_POINT ? int64_t(point) : -1);
    }
};

template <typename Real>
struct keep_one : keeper<Real> {
    static constexpr int room = 1;

    __device__ void take(entry<Real> candidate, entry<Real> *) {
        if (__any_sync(LWI_ALL_LANES, before(candidate, this->worst))) {
            const auto sum = least_word(candidate.sum);
            this->worst = {
                least_word(candidate.sum == sum ? uint32_t(candidate.point) : UINT32_MAX), sum};
        }
    }

    __device__ void finish(entry<Real> *) {
        if (lwi_lane() == 0) {
            this->store(0, this->worst);
        }
    }
};

/* Up to a warp's worth, sorted across the lanes. */
template <typename Real>
struct keep_few : keeper<Real> {
    static constexpr int room = 1;
    static constexpr int most_insertions = 8; /* more candidates are sorted and merged */
    entry<Real> list = this->worst;
    bool empty = true;

    __device__ void take(entry<Real> candidate, entry<Real> *) {
        const bool wanted = before(candidate, this->worst);
        unsigned lanes = __ballot_sync(LWI_ALL_LANES, wanted);
        if (lanes == 0) {
            return;
        }
        if (__popc(lanes) > most_insertions) {
            candidate = wanted ? candidate : this->worst;
            sort_lanes(candidate);
            if (empty) {
                list = candidate;
            } else {
                merge_lanes<false>(list, candidate);
            }
        } else {
            do {
                const int lane = LWI_WARP - 1 - __clz(lanes);
                insert_lane(list, lane_entry(candidate, lane));
                lanes ^= 1U << lane;
            } while (lanes != 0);
        }
        empty = false;
        this->worst = lane_entry(list, int(this->job.search.k) - 1);
    }

    __device__ void finish(entry<Real> *) {
        if (lwi_lane() < this->job.search.k) {
            this->store(lwi_lane(), list);
        }
    }
};

/* Any number, sorted in the query's own rows of the outputs, where a lane touches only its own
 * places. Candidates wait in shared memory until there is a warp's worth. */
template <typename Real>
struct keep_many : keeper<Real> {
    static constexpr int room = 2 * LWI_WARP;
    entry<Real> nothing = this->worst;
    int waiting = 0;
    int filled = 0; /* a multiple of the warp's size */
    int k = int(this->job.search.k);
    Real *sums = static_cast<Real *>(this->job.search.distances) + this->query * k;
    int64_t *points = this->job.search.indices + this->query * k;

    __device__ entry<Real> at(int rank) const {
        return rank < min(k, filled) ? entry<Real>{uint32_t(points[rank]), bits_of(sums[rank])}
                                     : nothing;
    }

    __device__ void merge(entry<Real> added) {
        sort_lanes(added);
        for (int first = 0; first < k && first <= filled; first += LWI_WARP) {
            const int rank = first + lwi_lane();
            entry<Real> kept = at(rank);
            if (first == filled) {
                kept = added;
            } else if (__any_sync(LWI_ALL_LANES, before(lane_entry(added, 0), kept))) {
                merge_lanes<true>(kept, added);
            } else {
                continue;
            }
            if (rank < k) {
                sums[rank] = real_of(kept.sum);
                points[rank] = int64_t(kept.point);
            }
            if (first + LWI_WARP >= k) {
                this->worst = lane_entry(kept, k - 1 - first);
            }
        }
        filled += filled < k ? LWI_WARP : 0;
    }

    __device__ void take(entry<Real> candidate, entry<Real> *queue) {
        const bool wanted = before(candidate, this->worst);
        const unsigned lanes = __ballot_sync(LWI_ALL_LANES, wanted);
        if (wanted) {
            queue[waiting + lanes_below(lanes)] = candidate;
        }
        waiting += __popc(lanes);
        if (waiting >= LWI_WARP) {
            waiting -= LWI_WARP;
            __syncwarp();
            candidate = queue[waiting + lwi_lane()];
            __syncwarp();
            merge(candidate);
        }
    }

    __device__ void finish(entry<Real> *queue) {
        __syncwarp();
        if (waiting > 0) {
            merge(lwi_lane() < waiting ? queue[lwi_lane()] : nothing);
        }
        for (int rank = lwi_lane(); rank < k; rank += LWI_WARP) {
            this->store(rank, at(rank));
        }
    }
};

/* Counts or lists all that lie within the limit. */
template <typename Real>
struct keep_all : keeper<Real> {
    static constexpr int room = 1;
    bool listing = this->job.search.task == LWI_LIST_WITHIN;
    int64_t next = listing ? this->job.search.offsets[this->query] : 0;

    __device__ void take(entry<Real> candidate, entry<Real> *) {
        const bool wanted = before(candidate, this->worst);
        const unsigned lanes = __ballot_sync(LWI_ALL_LANES, wanted);
        if (wanted && listing) {
            const int64_t place = next + lanes_below(lanes);
            static_cast<Real *>(this->job.search.sums)[place] = real_of(candidate.sum);
            this->job.search.members[place] = int32_t(candidate.point);
        }
        next += __popc(lanes);
    }

    __device__ void finish(entry<Real> *) {
        if (lwi_lane() == 0 && !listing) {
            this->job.search.offsets[this->query] = next;
        }
    }
};

#endif
