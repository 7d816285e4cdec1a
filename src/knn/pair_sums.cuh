/* lwi_sum of squares between one query and the scattered points that have passed the filter. */
#ifndef LWI_KNN_PAIR_SUMS_CUH
#define LWI_KNN_PAIR_SUMS_CUH

#include "cuda/packet.cuh"
#include "cuda/ptx.cuh"
#include "knn/metric.h"

/* Adds the squares of `Packets` aligned packets of a point, which it asks for together. */
template <int Packets, typename T>
LWI_DEVICE void add_packets(const T *query, const T *point, const T *weights, int &done, T &sum) {
    constexpr int items = LWI_PACKET_BYTES / sizeof(T);
    lwi_packet<T> packets[Packets];
#pragma unroll
    for (int i = 0; i < Packets; i++) {
        packets[i] = lwi_bit_cast<lwi_packet<T>>(lwi_read_bits(point + done + i * items));
    }
    query += done;
#pragma unroll
    for (int i = 0; i < Packets * items; i++) {
        sum += lwi_term(__ldg(query + i) - packets[i / items].items[i % items],
                        weights != nullptr ? __ldg(weights + done + i) : T(1), false);
    }
    done += Packets * items;
}

/* A thread for each point. */
template <typename T>
LWI_DEVICE T sum_by_packets(const lwi_metric &metric, const T *query, const T *point) {
    constexpr int items = LWI_PACKET_BYTES / sizeof(T);
    constexpr int line = 8; /* packets */
    const auto *weights = static_cast<const T *>(metric.weights);
    const int dimensions = metric.dimensions;
    T sum = 0;
    int done = 0;
    const auto add_until = [&](int end) {
#pragma unroll 1
        for (; done < end; done++) {
            sum += lwi_term(query[done] - point[done], weights != nullptr ? weights[done] : T(1),
                            false);
        }
    };
#pragma unroll 1
    for (int ahead = line * items; ahead < dimensions; ahead += line * items) {
        lwi_prefetch(point + ahead);
    }
    add_until(min(lwi_items_before_packet(point), dimensions));
#pragma unroll 1
    while (weights == nullptr && done + line * items <= dimensions) {
        add_packets<line, T>(query, point, nullptr, done, sum);
    }
#pragma unroll 1
    while (done + 2 * items <= dimensions) {
        add_packets<2>(query, point, weights, done, sum);
    }
    add_until(dimensions);
    return sum;
}

enum { FEW_POINTS = 4, TERMS_PER_LANE = 4, TERMS_AT_ONCE = TERMS_PER_LANE * LWI_WARP };

template <typename T>
struct few_terms {
    static constexpr int packets = TERMS_AT_ONCE * sizeof(T) / LWI_PACKET_BYTES;
    lwi_packet<T> of[FEW_POINTS][packets + 1];
};

/* A warp for the points of its first `count` lanes, which are few. All lanes find the terms, and
 * those lanes add them. */
template <typename T>
LWI_DEVICE T sum_by_warp(const lwi_metric &metric, const T *query, const T *points, int64_t point,
                         int count, few_terms<T> &terms) {
    constexpr int items = LWI_PACKET_BYTES / sizeof(T);
    const auto *weights = static_cast<const T *>(metric.weights);
    const int lane = lwi_lane();
    T sum = 0;
    for (int first = 0; first < metric.dimensions; first += TERMS_AT_ONCE) {
#pragma unroll 1
        for (int row = 0; row < count; row++) {
            const T *own = points + __shfl_sync(LWI_ALL_LANES, point, row) * metric.dimensions;
            T found[TERMS_PER_LANE] = {};
#pragma unroll
            for (int i = 0; i < TERMS_PER_LANE; i++) {
                const int dimension = min(first + i * LWI_WARP + lane, metric.dimensions - 1);
                found[i] = lwi_term(__ldg(query + dimension) - __ldg(own + dimension),
                                    weights != nullptr ? __ldg(weights + dimension) : T(1), false);
            }
#pragma unroll
            for (int i = 0; i < TERMS_PER_LANE; i++) {
                const int place = i * LWI_WARP + lane;
                terms.of[row][place / items].items[place % items] =
                    first + place < metric.dimensions ? found[i] : 0;
            }
        }
        __syncwarp();
        const int packets =
            lane < count ? (min(int(TERMS_AT_ONCE), metric.dimensions - first) + items - 1) / items
                         : 0;
#pragma unroll 8
        for (int i = 0; i < packets; i++) {
            for (const T term : lwi_load_packet<items>(terms.of[lane][i].items).items) {
                sum += term;
            }
        }
        __syncwarp();
    }
    return sum;
}

#endif
