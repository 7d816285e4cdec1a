/* A block sorts the keys that fit its shared memory.
 *
 * It sorts 32-bit words: a key's leading bits within the tile's range, above its slot. One count
 * into as many cells as there are slots leaves each word a few places from its own, and rounds of
 * odd-even transposition in registers do the rest. Keys that crowd into a cell get stable splits
 * instead. Words that tie in their leading bits are settled by the whole keys. */
#ifndef LWI_SORT_LOCAL_SORT_CUH
#define LWI_SORT_LOCAL_SORT_CUH

#include "sort/places.cuh"

enum { SLOT_BITS = 14, SLOT_MASK = (1 << SLOT_BITS) - 1, LEADING_BITS = 32 - SLOT_BITS };

/* Beyond these, stable splits are faster. */
enum { MOST_IN_CELL = 48, MOST_TIE_ROUNDS = 40 };

/* A crowded cell often holds copies of one key, so only the others need sorting. */
enum { HOPEFUL_ROUNDS = 8 };

/* Stable splits on the leading bits, after which the rest are seldom out of order. */
enum { HOPEFUL_SPLITS = 3 };

/* Item is the wider of a key and a value. Rows is twice an odd number, so that threads can read
 * their own stretches of words without meeting in a bank. */
template <typename Number, typename Item>
struct local_shared {
    static constexpr int rows = sizeof(Item) == 4 ? 18 : 14;
    static constexpr int slots = rows * TILE_THREADS;
    static constexpr int cells = slots - rows; /* the last thread's counters take the empty slots */
    static_assert(rows % 4 == 2 && slots <= 1 << SLOT_BITS);
    union alignas(LWI_PACKET_BYTES) {
        uint32_t words[slots];
        place_shared places;
    };
    union alignas(LWI_PACKET_BYTES) {
        Number numbers[slots]; /* by slot */
        Item values[slots];
    };
    range_of_warps<Number> ranges;
    warp_words totals;
    warp_words crowds;
    uint32_t seams[2][2][TILE_WARPS];
};

template <int Rows>
LWI_DEVICE void read_stretch(const uint32_t *words, uint32_t (&own)[Rows]) {
    words += own_thread() * Rows;
#pragma unroll
    for (int i = 0; i < Rows; i += 2) {
        const uint2 pair = *reinterpret_cast<const uint2 *>(words + i);
        own[i] = pair.x;
        own[i + 1] = pair.y;
    }
}

template <int Rows>
LWI_DEVICE void write_stretch(uint32_t *words, const uint32_t (&own)[Rows]) {
    words += own_thread() * Rows;
#pragma unroll
    for (int i = 0; i < Rows; i += 2) {
        *reinterpret_cast<uint2 *>(words + i) = make_uint2(own[i], own[i + 1]);
    }
}

/* Turns the cells' counts into first places. Returns the most keys that one cell has. */
template <typename Shared>
LWI_DEVICE uint32_t add_up_cells(Shared &shared) {
    constexpr int Rows = Shared::rows;
    uint32_t *counters = shared.words;
    __syncthreads();
    /* A thread's counts fit its registers two to a word. */
    auto *pairs = reinterpret_cast<uint2 *>(counters + own_thread() * Rows);
    uint32_t own[Rows / 2];
    uint32_t sums = 0;
    uint32_t most = 0;
#pragma unroll
    for (int i = 0; i < Rows / 2; i++) {
        const uint2 pair = pairs[i];
        own[i] = lwi_opaque(pair.x + (pair.y << 16));
        sums += own[i];
        most = max(most, max(pair.x, pair.y));
    }
    leave_most(own_thread() < TILE_THREADS - 1 ? most : 0U, shared.crowds);
    uint32_t place = sum_earlier_threads(uint16_t(sums) + (sums >> 16), shared.totals);
#pragma unroll
    for (int i = 0; i < Rows / 2; i++) {
        const uint32_t second = place + uint16_t(own[i]);
        pairs[i] = make_uint2(place, second);
        place = second + (own[i] >> 16);
    }
    __syncthreads();
    return most_of_warps(shared.crowds);
}

template <int First, int Rows>
LWI_DEVICE void order_neighbours(uint32_t (&own)[Rows]) {
#pragma unroll
    for (int i = First; i + 1 < Rows; i += 2) {
        const uint32_t lesser = min(own[i], own[i + 1]);
        own[i + 1] = max(own[i], own[i + 1]);
        own[i] = lesser;
    }
}

/* Sorts words that are out of order only within groups of up to `longest`. */
template <typename Shared>
LWI_DEVICE void transpose_words(uint32_t longest, Shared &shared) {
    constexpr int last = Shared::rows - 1;
    const int warp = own_warp();
    const int lane = own_lane();
    uint32_t own[Shared::rows];
    read_stretch(shared.words, own);
#pragma unroll 1
    for (uint32_t rounds = 0; rounds < longest; rounds += 2) {
        auto &seams = shared.seams[rounds / 2 % 2];
        if (lane == 0) {
            seams[0][warp] = own[0];
        } else if (lane == LWI_WARP - 1) {
            seams[1][warp] = own[last];
        }
        uint32_t before = __shfl_up_sync(LWI_ALL_LANES, own[last], 1);
        uint32_t after = __shfl_down_sync(LWI_ALL_LANES, own[0], 1);
        order_neighbours<1>(own);
        __syncthreads();
        if (lane == 0) {
            before = warp > 0 ? seams[1][warp - 1] : 0;
        } else if (lane == LWI_WARP - 1) {
            after = warp < TILE_WARPS - 1 ? seams[0][warp + 1] : UINT32_MAX;
        }
        own[0] = max(own[0], before);
        own[last] = min(own[last], after);
        if (rounds + 1 < longest) {
            order_neighbours<0>(own);
        }
    }
    write_stretch(shared.words, own);
    __syncthreads();
}

/* Whether the first `count` words rise in the bits of `compared`. */
template <typename Shared>
LWI_DEVICE bool words_rise(int count, uint32_t compared, Shared &shared) {
    bool falls = false;
#pragma unroll 2
    for (int place = int(own_thread()) + 1; place < count; place += TILE_THREADS) {
        falls |= (shared.words[place] & compared) < (shared.words[place - 1] & compared);
    }
    return __syncthreads_or(falls) == 0;
}

/* What the caller needs of the words. */
enum word_use {
    STABLE_SLOTS,
    ANY_SLOTS, /* equal keys may be in any order */
    FRACTIONS  /* likewise, and the keys' fractions tell them apart, so slots are not needed */
};

/* Thread t holds slots t, t + TILE_THREADS and so on. */
template <typename Item, int Rows>
LWI_DEVICE void stage_rows(const Item (&held)[Rows], Item *staged) {
    staged += own_thread();
#pragma unroll
    for (int row = 0; row < Rows; row++) {
        staged[row * TILE_THREADS] = held[row];
    }
}

/* The number of a word that has all of its bits. */
template <typename Number>
LWI_DEVICE Number number_in_word(const ruler<Number> &rule, uint32_t word) {
    return rule.low + (word >> rule.spare_bits % 32);
}

/* Calls body(row) for every row that has a key, and perhaps for a few more. */
template <int Rows, typename Body>
LWI_DEVICE void for_used_rows(int count, Body body) {
#pragma unroll
    for (int row = 0; row < Rows; row++) {
        if ((row % 4 == 2 || row >= Rows - 4) && row * TILE_THREADS >= count) {
            break;
        }
        body(row);
    }
}

/* Sorts the words by counting, or gives up. It stages the numbers, unless the words are `whole` and
 * it is sure to succeed. */
template <typename Number, typename Shared>
LWI_DEVICE bool count_words(const Number (&numbers)[Shared::rows], int count,
                            const ruler<Number> &rule, word_use use, bool whole, Shared &shared) {
    constexpr int rows = Shared::rows;
    const uint32_t compared = use == FRACTIONS ? UINT32_MAX : ~uint32_t(SLOT_MASK);
    const uint32_t thread = own_thread();
    const uint32_t spare_cell = Shared::cells + thread % 8;
    if (!whole) {
        stage_rows(numbers, shared.numbers);
    }
    uint32_t words[rows];
    uint32_t routes[rows]; /* cells, and then places */
#pragma unroll
    for (int row = 0; row < rows; row++) {
        const uint32_t slot = row * TILE_THREADS + thread;
        const uint32_t leading = fraction_of(rule, numbers[row]) & compared;
        const bool held = row * TILE_THREADS < count - int(thread);
        routes[row] = lwi_opaque(held ? __umulhi(leading, rule.scale) : spare_cell);
        words[row] = lwi_opaque((held ? leading : compared) | (slot & ~compared));
    }
    for_used_rows<rows>(count, [&](int row) { atomicAdd(&shared.words[routes[row]], 1U); });
    const uint32_t most = add_up_cells(shared);
    const bool crowded = most > MOST_IN_CELL;
    if (crowded && whole) {
#pragma unroll
        for (int row = 0; row < rows; row++) {
            shared.numbers[row * TILE_THREADS + thread] = number_in_word(rule, words[row]);
        }
    }
    if (crowded && use == STABLE_SLOTS) {
        __syncthreads();
        return false;
    }
    for_used_rows<rows>(count, [&](int row) {
        routes[row] = atomicAdd(&shared.words[lwi_opaque(routes[row])], 1U);
    });
    __syncthreads();
    int first_unused = 0;
    for_used_rows<rows>(count, [&](int row) {
        shared.words[routes[row]] = words[row];
        first_unused = (row + 1) * TILE_THREADS;
    });
#pragma unroll 1
    for (uint32_t slot = first_unused + thread; slot < Shared::slots; slot += TILE_THREADS) {
        shared.words[slot] = compared | slot;
    }
    __syncthreads();
    const bool one_value_in_cell = rule.high - rule.low < Number(Shared::cells - 2);
    if (use != STABLE_SLOTS && one_value_in_cell) {
        return true;
    }
    transpose_words(crowded ? uint32_t(HOPEFUL_ROUNDS) : most, shared);
    return !crowded || words_rise(count, compared, shared);
}

/* Sorts the words by their keys' bits from `lowest_bit` up, counted from the range's low end. */
template <typename Number, typename Shared>
LWI_DEVICE void split_words(int count, const ruler<Number> &rule, int lowest_bit, Shared &shared) {
    const int first = first_slot<Shared::rows>();
    uint32_t words[Shared::rows];
#pragma unroll
    for (int row = 0; row < Shared::rows; row++) {
        words[row] = first + row * LWI_WARP;
    }
#pragma unroll 1
    for (int bit = lowest_bit; bit < bits_of(rule); bit += BIN_BITS) {
        uint32_t routes[Shared::rows];
#pragma unroll
        for (int row = 0; row < Shared::rows; row++) {
            const uint32_t slot = words[row] & SLOT_MASK;
            const Number number = shared.numbers[slot];
            routes[row] = row * LWI_WARP < count - first
                              ? uint32_t((number - rule.low) >> bit) % ALL_BINS
                              : uint32_t(PADDING_BIN);
            words[row] = (fraction_of(rule, number) & ~SLOT_MASK) | slot;
        }
        __syncthreads();
        place_stably(routes, shared.places);
        __syncthreads();
#pragma unroll
        for (int row = 0; row < Shared::rows; row++) {
            shared.words[routes[row]] = words[row];
        }
        __syncthreads();
#pragma unroll
        for (int row = 0; row < Shared::rows; row++) {
            words[row] = shared.words[first + row * LWI_WARP];
        }
    }
}

/* Orders the words whose leading bits tie, by swapping neighbours, or gives up. */
template <typename Shared>
LWI_DEVICE bool settle_ties(int count, Shared &shared) {
    const int first = int(own_thread()) * Shared::rows;
    uint32_t own[Shared::rows];
    read_stretch(shared.words, own);
    const uint32_t after = shared.words[min(first + Shared::rows, Shared::slots - 1)];
    uint32_t ties = 0; /* of each word with the next */
#pragma unroll
    for (int i = 0; i < Shared::rows; i++) {
        ties |= (own[i] ^ (i + 1 < Shared::rows ? own[i + 1] : after)) <= SLOT_MASK ? 1U << i : 0;
    }
    ties &= (1U << min(max(count - 1 - first, 0), Shared::rows)) - 1;
    __syncthreads();
#pragma unroll 1
    for (int round = 0; round < MOST_TIE_ROUNDS; round++) {
        bool swapped = false;
        for (uint32_t rest = ties & 0x55555555U << round % 2; rest != 0; rest &= rest - 1) {
            uint32_t *words = shared.words + first + __ffs(int(rest)) - 1;
            const uint32_t pair[] = {words[0], words[1]};
            if (shared.numbers[pair[1] & SLOT_MASK] < shared.numbers[pair[0] & SLOT_MASK]) {
                words[0] = pair[1];
                words[1] = pair[0];
                swapped = true;
            }
        }
        if (__syncthreads_or(swapped) == 0 && round > 0) {
            return true;
        }
    }
    return false;
}

/* The first step of a sort. Slots that have no key must hold a copy of one. */
template <typename Number, typename Shared>
LWI_DEVICE ruler<Number> measure_numbers(const Number (&numbers)[Shared::rows], Shared &shared) {
    clear_shared<sizeof shared.words>(shared.words);
    Number low = numbers[0];
    Number high = numbers[0];
#pragma unroll
    for (const Number number : numbers) {
        low = min(low, number);
        high = max(high, number);
    }
    return ruler_of_block(low, high, Shared::cells, shared.ranges);
}

/* The second step. Returns whether the words are whole; otherwise their slots lead to `numbers`. */
template <typename Number, typename Shared>
LWI_DEVICE bool sort_numbers(const Number (&numbers)[Shared::rows], int count,
                             const ruler<Number> &rule, bool stably, Shared &shared) {
    const word_use use = stably ? STABLE_SLOTS : bits_of(rule) <= 32 ? FRACTIONS : ANY_SLOTS;
    const bool whole = use == FRACTIONS || bits_of(rule) <= LEADING_BITS;
    bool counted = count_words(numbers, count, rule, use, whole, shared);
    if (counted && whole) {
        return true;
    }
    int lowest_bit = max(bits_of(rule) - HOPEFUL_SPLITS * BIN_BITS, 0);
#pragma unroll 1
    for (;; counted = false) {
        if (!counted) {
            split_words(count, rule, lowest_bit, shared);
        }
        if ((!counted && lowest_bit == 0) || settle_ties(count, shared)) {
            return false;
        }
        lowest_bit = 0;
    }
}

#endif
