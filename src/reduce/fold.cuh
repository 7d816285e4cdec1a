/* The inner loop of every reduction on the GPU: a team of threads folds one range of an array.
 *
 * What to compute is said by a reducer, a struct with
 *     element                   float, double or an unsigned integer
 *     tally                     what one thread has seen of one range
 *     partial                   what threads exchange: at most 16 bytes
 *     input                     the array
 *     start()                   the tally of nothing
 *     padding(member)           an element that changes nothing in a range that holds *member
 *     add(tally, packet, n)     counts the span's nth packet, in any order
 *     close(tally, span)        the tally as a partial
 *     nothing(), merge(a, b)    the identity and the commutative operator of partials
 *     write(group, partial)     stores a group's result */
#ifndef LWI_FOLD_CUH
#define LWI_FOLD_CUH

#include "reduce/least.cuh"

namespace lwi_reduce_tuning {
constexpr int THREADS = 256;
constexpr int WARPS = THREADS / LWI_WARP;
constexpr int RESIDENT = 4;
constexpr int IN_FLIGHT = 4; /* packets that a thread loads before it uses one */
constexpr int THREAD_BYTES = IN_FLIGHT * LWI_PACKET_BYTES;
constexpr int LONGEST_RANGE = 1 << 30; /* elements; keeps the inner loop in 32 bits */

/* The longest row for 1, 2, 4 ... 32 threads. A row gets the fewest. Wider teams spend more on
 * merging, and narrower ones touch more cache lines with each load. */
constexpr int TEAM_ROW_BYTES[] = {112, 240, 1 << 10, 2 << 10, 4 << 10, 32 << 10};
constexpr int SHORT_ROW_WAVES = 16; /* blocks launched for each that can be resident */
/* A warp takes a row of at most this many bytes times the number of rows: few rows need blocks. */
constexpr int WARP_BYTES_PER_ROW = 8;

constexpr int LONG_ROW_WAVES = 16;
constexpr int PARTS_IN_FLIGHT = 3; /* for each thread; enough for one wave of blocks */
constexpr int FULL_WAVE_PERCENT = 85;
constexpr int UNDIVIDED_ROW_BYTES = 48 << 10; /* one block reads it sooner than parts can merge */

constexpr int BLOCK_SEGMENT_BYTES = 256 << 10; /* the most that unequal segments may give a block */
constexpr int SEGMENT_BYTES = 64;              /* a segment costs as much as this much input */
constexpr int LEAST_SHARE_BYTES = 1792;        /* keeps scratch under 2% of the input */
constexpr int SHARE_UNIT_BYTES = 256;
constexpr int THREAD_SEGMENT_BYTES = 128;   /* the longest segment for one thread */
constexpr int TEAM_SEGMENT_BYTES = 2 << 10; /* and for SEGMENT_TEAM threads */
constexpr int SEGMENT_TEAM = 4;
constexpr int SHARES_IN_FLIGHT = 4;
constexpr int SEGMENT_PREFETCH_BYTES = 8 << 10;

/* The most for segments as short rows: on average, for each thread, and for one segment. */
constexpr int DIRECT_MEAN_BYTES = 8 << 10;
constexpr int DIRECT_THREAD_BYTES = 2 << 10;
constexpr int DIRECT_SEGMENT_BYTES = 16 << 10;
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

/* A packet of which only the items from `begin` up to `end` are in a range. */
struct lwi_edge {
    int packet;
    int begin;
    int end;
};

/* The aligned packet at `address`, which may reach outside the array. That part is not read. */
LWI_DEVICE uint4 lwi_read_clipped(uintptr_t address, uintptr_t array_begin, uintptr_t array_end) {
    if (address >= array_begin && address + LWI_PACKET_BYTES <= array_end) {
        return lwi_read_bits(reinterpret_cast<const void *>(address));
    }
    uint4 bits = {};
#pragma unroll 1
    for (uintptr_t byte = address; byte < address + LWI_PACKET_BYTES; byte++) {
        const bool inside = byte >= array_begin && byte < array_end;
        const uint32_t next = inside ? __ldg(reinterpret_cast<const uint8_t *>(byte)) : 0;
        bits = {__funnelshift_r(bits.x, bits.y, 8), __funnelshift_r(bits.y, bits.z, 8),
                __funnelshift_r(bits.z, bits.w, 8), __funnelshift_r(bits.w, next, 8)};
    }
    return bits;
}

/* An edge's items, and padding in the other places. Wide items are read one by one. */
template <typename T>
LWI_DEVICE uint4 lwi_read_edge(const T *input, int64_t extent, uintptr_t packets, lwi_edge edge,
                               T padding) {
    const uintptr_t address = packets + uintptr_t(edge.packet) * LWI_PACKET_BYTES;
    if constexpr (sizeof(T) >= 4) {
        lwi_packet<T> packet;
#pragma unroll
        for (int i = 0; i < LWI_COUNT_OF(packet.items); i++) {
            const T *item = reinterpret_cast<const T *>(address) + i;
            packet.items[i] = i >= edge.begin && i < edge.end ? __ldg(item) : padding;
        }
        return lwi_bit_cast<uint4>(packet);
    } else {
        constexpr int bits = 8 * sizeof(T);
        const auto ones = [](int count) { return __funnelshift_lc(~0U, 0U, max(count, 0)); };
        auto words = lwi_bit_cast<lwi_packet<uint32_t>>(
            lwi_read_clipped(address, uintptr_t(input), uintptr_t(input + extent)));
#pragma unroll
        for (int i = 0; i < LWI_COUNT_OF(words.items); i++) {
            const uint32_t kept =
                ones(edge.end * bits - 32 * i) & ~ones(edge.begin * bits - 32 * i);
            words.items[i] = (words.items[i] & kept) | (lwi_repeat(padding) & ~kept);
        }
        return lwi_bit_cast<uint4>(words);
    }
}

/* Adds every `stride`th packet from `first` up to `end`. The loop tests at its foot: if ptxas knows
 * that the first packet exists, it waits for that one before it loads the others. */
template <typename Reducer>
LWI_DEVICE void lwi_add_packets(const Reducer &reducer, typename Reducer::tally &tally,
                                const uint4 *packets, unsigned first, unsigned end, int stride) {
    using namespace lwi_reduce_tuning;
    using packet = lwi_packet<typename Reducer::element>;
#pragma unroll 1
    do {
        uint4 loaded[IN_FLIGHT] = {};
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            if (first + i * stride < end) {
                loaded[i] = lwi_read_bits(packets + (first + i * stride));
            }
        }
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            if (first + i * stride < end) {
                reducer.add(tally, lwi_bit_cast<packet>(loaded[i]), int(first + i * stride));
            }
        }
        first += IN_FLIGHT * stride;
    } while (first < end);
}

/* Thread `rank`'s part of a range that `threads` share. The range is aligned packets between a head
 * and a tail. Those two are read first and used last, which hides their latency, and by the same
 * instructions unless one thread has both. */
template <typename Reducer>
LWI_DEVICE typename Reducer::partial lwi_fold(const Reducer &reducer, int64_t extent,
                                              lwi_range range, int rank, int threads) {
    using T = typename Reducer::element;
    constexpr unsigned items = LWI_PACKET_BYTES / sizeof(T);
    if (range.count == 0) {
        return reducer.nothing();
    }
    const T *first = reducer.input + range.begin;
    const bool only_a_tail = sizeof(T) >= 4 && range.count < int(items);
    const int skipped = only_a_tail ? 0 : int(uintptr_t(first) % LWI_PACKET_BYTES / sizeof(T));
    const uintptr_t packets = uintptr_t(first) - skipped * sizeof(T);
    const lwi_span span = {range.begin - skipped, skipped, skipped + range.count};
    const lwi_edge head = {0, skipped, span.end};
    const lwi_edge tail = {int(span.end / items), 0, int(span.end % items)};
    const int first_whole = skipped != 0 ? 1 : 0;
    const bool has_head = rank == 0 && skipped != 0;
    const bool has_tail = rank == threads - 1 && tail.end != 0 && tail.packet >= first_whole;
    const lwi_edge edge = has_head ? head : tail;
    uint4 loaded[2] = {};
    if (has_head || has_tail) {
        const T padding = reducer.padding(first);
        loaded[0] = lwi_read_edge(reducer.input, extent, packets, edge, padding);
        if (has_head && has_tail) {
            loaded[1] = lwi_read_edge(reducer.input, extent, packets, tail, padding);
        }
    }
    typename Reducer::tally tally = reducer.start();
    lwi_add_packets(reducer, tally, reinterpret_cast<const uint4 *>(packets), first_whole + rank,
                    tail.packet, threads);
    if (has_head || has_tail) {
        reducer.add(tally, lwi_bit_cast<lwi_packet<T>>(loaded[0]), edge.packet);
        if (has_head && has_tail) {
            reducer.add(tally, lwi_bit_cast<lwi_packet<T>>(loaded[1]), tail.packet);
        }
    }
    return reducer.close(tally, span);
}

/* Gives each team of `threads` lanes, a power of two, the merge of its partials. The whole warp
 * calls it. */
template <typename Reducer>
LWI_DEVICE typename Reducer::partial lwi_merge_lanes(typename Reducer::partial mine, int threads) {
    for (int distance = 1; distance < threads; distance *= 2) {
        const auto swap = [=](uint32_t word) {
            return __shfl_xor_sync(LWI_ALL_LANES, word, distance);
        };
        mine = Reducer::merge(mine, lwi_by_words(mine, swap));
    }
    return mine;
}

/* The same for one team of 32. A reducer may overload it for its own type of partial. */
template <typename Reducer, typename Partial>
LWI_DEVICE Partial lwi_merge_warp(Partial mine) {
    return lwi_merge_lanes<Reducer>(mine, LWI_WARP);
}

template <typename Reducer>
LWI_DEVICE typename Reducer::partial lwi_merge_team(typename Reducer::partial mine, int threads) {
    return threads == LWI_WARP ? lwi_merge_warp<Reducer>(mine)
                               : lwi_merge_lanes<Reducer>(mine, threads);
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
LWI_DEVICE lwi_turn lwi_take_turn(const Task &task, unsigned block) {
    const unsigned reducers = lwi_reducers_of<Task>::count(task);
    if (reducers == 1) {
        return {0, int(block)};
    }
    return {int(block % reducers), int(block / reducers)};
}

#endif
