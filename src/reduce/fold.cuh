/* The inner loop of every reduction on the GPU: a team of threads folds one range of an array.
 *
 * What to compute is said by a reducer, a struct with
 *     element                   float, double or an unsigned integer
 *     tally                     what one thread has seen of one range
 *     partial                   what threads exchange: at most 16 bytes
 *     input                     the array
 *     start()                   the tally of nothing
 *     padding(member)           an element that changes nothing in a range that holds *member
 *     add(tally, packet, place) counts a packet, in any order; places count elements
 *     close(tally, span)        the tally as a partial
 *     nothing(), merge(a, b)    the identity and the commutative operator of partials
 *     write(group, partial)     stores a group's result */
#ifndef LWI_FOLD_CUH
#define LWI_FOLD_CUH

#include "cuda/operators.cuh"
#include "lanewise/device/reduce.cuh"

#define LWI_METHOD __device__ __forceinline__

namespace lwi_reduce_tuning {
constexpr int THREADS = 256;
constexpr int RESIDENT = 4;
constexpr int IN_FLIGHT = 4; /* packets that a thread loads before it uses one */
constexpr int THREAD_BYTES = IN_FLIGHT * LWI_PACKET_BYTES;
constexpr int LONGEST_RANGE = 1 << 30; /* elements; keeps the inner loop in 32 bits */

constexpr int WARP_ROW_BYTES = 32 << 10; /* the longest row for a warp, if rows are many */
constexpr int SHORT_ROW_WAVES = 4;       /* blocks launched for each that can be resident */
constexpr int LONG_ROW_WAVES = 4;

constexpr int SEGMENT_BYTES = 32; /* a segment costs as much as this much input */
constexpr int LEAST_SHARE_BYTES = 4 << 10;
constexpr int SEGMENT_WAVES = 2;
constexpr int THREAD_SEGMENT_BYTES = 128; /* the longest segment for one thread */
constexpr int TEAM_SEGMENT_BYTES = 1024;  /* and for SEGMENT_TEAM threads */
constexpr int SEGMENT_TEAM = 4;
constexpr int SEGMENT_PREFETCH_BYTES = 8 << 10;
} // namespace lwi_reduce_tuning

struct lwi_group {
    int64_t number;
    int64_t begin; /* in the array */
    int64_t length;
};

struct lwi_range {
    int64_t begin; /* in the array */
    int count;
};

/* Place 0 is element `origin` of the array, and the range is the places from `begin` up to `end`.
 */
struct lwi_span {
    int64_t origin;
    int begin;
    int end;
};

/* Room for any partial, in shared or device memory. */
using lwi_slot = uint4;

template <typename Partial>
LWI_DEVICE lwi_slot lwi_to_slot(const Partial &partial) {
    static_assert(sizeof partial <= sizeof(lwi_slot));
    lwi_slot slot = {};
    memcpy(&slot, &partial, sizeof partial);
    return slot;
}

/* The packet at `place`, of which only a part is in the span. What is outside the span is junk, and
 * what is outside the array is not read. */
template <typename T>
LWI_DEVICE uint4 lwi_load_edge(const T *input, int64_t extent, lwi_span span, int place) {
    constexpr int items = LWI_PACKET_BYTES / sizeof(T);
    const int64_t first = span.origin + place;
    if (first >= 0 && first + items <= extent) {
        return lwi_read_bits(input + first);
    }
    lwi_packet<uint64_t> halves = {};
#pragma unroll 1
    for (int i = max(span.begin - place, 0); i < min(span.end - place, items); i++) {
        const uint64_t bits = lwi_bit_cast<lwi_word<sizeof(T)>>(input[first + i]);
        const uint64_t placed = bits << (i * 8 * sizeof(T) % 64);
        halves.items[0] |= i < items / 2 ? placed : 0;
        halves.items[1] |= i < items / 2 ? 0 : placed;
    }
    return lwi_bit_cast<uint4>(halves);
}

/* Replaces the items outside `begin` up to `end`. */
template <typename T>
LWI_DEVICE lwi_packet<T> lwi_pad(uint4 loaded, int begin, int end, T padding) {
    if constexpr (sizeof(T) >= 4) {
        auto packet = lwi_bit_cast<lwi_packet<T>>(loaded);
#pragma unroll
        for (int i = 0; i < LWI_COUNT_OF(packet.items); i++) {
            packet.items[i] = i >= begin && i < end ? packet.items[i] : padding;
        }
        return packet;
    } else {
        constexpr int bits = 8 * sizeof(T);
        const auto ones = [](int count) { return __funnelshift_lc(~0U, 0U, max(count, 0)); };
        auto words = lwi_bit_cast<lwi_packet<uint32_t>>(loaded);
#pragma unroll
        for (int i = 0; i < LWI_COUNT_OF(words.items); i++) {
            const uint32_t kept = ones(end * bits - 32 * i) & ~ones(begin * bits - 32 * i);
            words.items[i] = (words.items[i] & kept) | (lwi_repeat(padding) & ~kept);
        }
        return lwi_bit_cast<lwi_packet<T>>(words);
    }
}

/* Thread `rank`'s part of a range that `threads` share. Every load is an aligned packet, so the
 * range's first and last packets may be padded. They are loaded first and used last, which hides
 * their latency in a short range. */
template <typename Reducer>
LWI_DEVICE typename Reducer::partial lwi_fold(const Reducer &reducer, int64_t extent,
                                              lwi_range range, int rank, int threads) {
    using namespace lwi_reduce_tuning;
    using T = typename Reducer::element;
    constexpr int items = LWI_PACKET_BYTES / sizeof(T);
    if (range.count == 0) {
        return reducer.nothing();
    }
    const T *first = reducer.input + range.begin;
    const int skipped = int(reinterpret_cast<uintptr_t>(first) % LWI_PACKET_BYTES / sizeof(T));
    const lwi_span span = {range.begin - skipped, skipped, skipped + range.count};
    const int whole_begin = skipped != 0 ? items : 0;
    const int whole_end = span.end & -items;
    const bool has_head = rank == 0 && skipped != 0;
    const bool has_tail = rank == threads - 1 && whole_end < span.end && whole_end >= whole_begin;
    uint4 head = {};
    uint4 tail = {};
    if (has_head) {
        head = lwi_load_edge(reducer.input, extent, span, 0);
    }
    if (has_tail) {
        tail = lwi_load_edge(reducer.input, extent, span, whole_end);
    }

    typename Reducer::tally tally = reducer.start();
    const int stride = threads * items;
#pragma unroll 1
    for (int place = whole_begin + rank * items; place < whole_end; place += IN_FLIGHT * stride) {
        const T *source = first + (place - skipped);
        uint4 packets[IN_FLIGHT] = {};
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            if (place + i * stride < whole_end) {
                packets[i] = lwi_read_bits(source + i * stride);
            }
        }
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            if (place + i * stride < whole_end) {
                reducer.add(tally, lwi_bit_cast<lwi_packet<T>>(packets[i]), place + i * stride);
            }
        }
    }
    if (has_head) {
        reducer.add(tally, lwi_pad(head, skipped, span.end, reducer.padding(first)), 0);
    }
    if (has_tail) {
        reducer.add(tally, lwi_pad(tail, 0, span.end - whole_end, reducer.padding(first)),
                    whole_end);
    }
    return reducer.close(tally, span);
}

template <typename Reducer, typename Team>
LWI_DEVICE typename Reducer::partial lwi_merge_team(const Team &team,
                                                    typename Reducer::partial mine) {
    using partial = typename Reducer::partial;
    return lw_team_reduce(team, mine, [](partial a, partial b) { return Reducer::merge(a, b); });
}

/* Thread `rank`'s part of `count` stored partials. */
template <typename Reducer>
LWI_DEVICE typename Reducer::partial lwi_merge_slots(const lwi_slot *slots, int count, int rank,
                                                     int threads) {
    typename Reducer::partial merged = Reducer::nothing();
#pragma unroll 4
    for (int i = rank; i < count; i += threads) {
        const lwi_slot slot = slots[i];
        merged = Reducer::merge(merged, lwi_bit_cast<typename Reducer::partial>(slot));
    }
    return merged;
}

/* A launch runs a task: one reducer, or several that take turns among the blocks. A task of several
 * specialises this, and `visit` calls `work` with reducer `which`. */
template <typename Task>
struct lwi_reducers_of {
    static __host__ __device__ int count(const Task &) {
        return 1;
    }
    static int widest_element(const Task &) {
        return sizeof(typename Task::element);
    }
    template <typename Work>
    LWI_DEVICE void visit(const Task &task, int, const Work &work) {
        work(task);
    }
};

/* A block's place in a launch. Neighbouring blocks run different reducers on the same groups, so
 * an array that several of them read leaves device memory once. */
struct lwi_turn {
    int reducer;
    int block;
};

template <typename Task>
LWI_DEVICE lwi_turn lwi_take_turn(const Task &task) {
    const unsigned reducers = lwi_reducers_of<Task>::count(task);
    if (reducers == 1) {
        return {0, int(blockIdx.x)};
    }
    return {int(blockIdx.x % reducers), int(blockIdx.x / reducers)};
}

#endif
