/* A block selects the least words of a row, in two passes over it.
 *
 * The first deals the words to groups. The kth least of the groups' minima bounds the row's kth
 * least, and few more than k words are within that bound. The second lists those, from the groups
 * that have any, and they are sorted in shared memory.
 *
 * A row has its `bits`, a function `to_words` that turns an array of them into unsigned words, and
 * `last`, which gives the bits of a word that no other exceeds. */
#ifndef LWI_TOP_K_SELECT_CUH
#define LWI_TOP_K_SELECT_CUH

#include "cuda/launch.cuh"

/* A block is one warp, for short rows and a small k, or several. */
enum { LWI_THREAD_GROUPS = 8, LWI_NARROW_SELECTION = LWI_WARP, LWI_WIDE_SELECTION = 256 };

constexpr int lwi_most_selected(int threads) {
    return threads * LWI_THREAD_GROUPS / 2;
}

template <typename Word, int Threads>
constexpr int lwi_resident_selections = (sizeof(Word) == 4 ? 1024 : 768) / Threads;

/* Picks are in order of word and then of place. */
template <typename Word>
struct alignas(2 * sizeof(Word)) lwi_pick {
    uint32_t place;
    Word word;
};

LWI_DEVICE bool lwi_before(lwi_pick<uint32_t> a, lwi_pick<uint32_t> b) {
    return (uint64_t(a.word) << 32 | a.place) < (uint64_t(b.word) << 32 | b.place);
}

LWI_DEVICE bool lwi_before(lwi_pick<uint64_t> a, lwi_pick<uint64_t> b) {
    return a.word < b.word || (a.word == b.word && a.place < b.place);
}

template <typename Word>
struct lwi_plain_row {
    const Word *bits;

    __device__ Word last() const {
        return ~Word(0);
    }

    template <int Count>
    __device__ void to_words(Word (&)[Count]) const {}
};

template <typename Word, int Threads>
struct lwi_selection {
    static constexpr uint32_t groups = Threads * LWI_THREAD_GROUPS;
    static constexpr uint32_t room = 2 * groups;
    lwi_pick<Word> picks[room];
    uint32_t count; /* of those that were offered; the ones past the room are lost */
};

/* Calls body(group, place, word) for this thread's words from `begin`, a multiple of the number of
 * groups, in the groups that are `wanted`. The others, and places past `end`, give the last word.
 */
template <typename Word, int Threads, typename Row, typename Body>
LWI_DEVICE void lwi_read_groups(Row row, uint32_t begin, uint32_t end, unsigned wanted, Body body) {
    constexpr int in_flight = 64 / sizeof(Word);
#pragma unroll 1
    for (uint32_t first = begin + threadIdx.x; first < end; first += in_flight * Threads) {
        Word words[in_flight];
#pragma unroll
        for (int i = 0; i < in_flight; i++) {
            const bool read =
                uint32_t(i * Threads) < end - first && (wanted >> i % LWI_THREAD_GROUPS & 1) != 0;
            words[i] = read ? __ldg(row.bits + first + size_t(i) * Threads) : row.last();
        }
        row.to_words(words);
#pragma unroll
        for (int i = 0; i < in_flight; i++) {
            body(i % LWI_THREAD_GROUPS, first + i * Threads, words[i]);
        }
    }
}

template <int Threads, typename Word, typename Row>
LWI_DEVICE void lwi_find_minima(Row row, uint32_t length, Word (&minima)[LWI_THREAD_GROUPS]) {
#pragma unroll
    for (Word &least : minima) {
        least = ~Word(0);
    }
    lwi_read_groups<Word, Threads>(row, 0, length, ~0U, [&](int group, uint32_t, Word word) {
        minima[group] = min(minima[group], word);
    });
}

/* The total of the threads' numbers, which are at most `Most`. */
template <int Threads, int Most>
LWI_DEVICE int lwi_block_total(int number) {
    if constexpr (Threads == LWI_WARP) {
        return __reduce_add_sync(LWI_ALL_LANES, number);
    } else {
        int total = 0;
#pragma unroll
        for (int bit = 1; bit <= Most; bit *= 2) {
            total += bit * __syncthreads_count(number & bit);
        }
        return total;
    }
}

/* A word that k or a few more of the block's minima do not exceed, by bisection. For a small k,
 * each thread's groups count as one. */
template <int Threads, typename Word>
LWI_DEVICE Word lwi_bound_minima(const Word (&minima)[LWI_THREAD_GROUPS], int k) {
    enum { SMALL_K = Threads / 4, KEPT_PER_SPARE = 16 };
    Word least = minima[0];
#pragma unroll
    for (const Word word : minima) {
        least = min(least, word);
    }
    Word bound = ~Word(0);
    for (Word bit = ~(~Word(0) >> 1); bit != 0; bit >>= 1) {
        const Word trial = bound ^ bit;
        int within = 0;
        if (k <= SMALL_K) {
            within = lwi_block_total<Threads, 1>(least <= trial ? 1 : 0);
        } else {
#pragma unroll
            for (const Word word : minima) {
                within += word <= trial ? 1 : 0;
            }
            within = lwi_block_total<Threads, LWI_THREAD_GROUPS>(within);
        }
        bound = within >= k ? trial : bound;
        if (within >= k && within <= k + 1 + k / KEPT_PER_SPARE) {
            break;
        }
    }
    return bound;
}

/* Adds the picks before `worst` among some places to the `held` ones, and returns the new count. */
template <typename Word, typename Row, typename Held, int Threads>
LWI_DEVICE uint32_t lwi_add_picks(Row row, uint32_t begin, uint32_t end,
                                  const Word (&minima)[LWI_THREAD_GROUPS], lwi_pick<Word> worst,
                                  uint32_t held, lwi_selection<Held, Threads> &shared) {
    __syncthreads();
    if (threadIdx.x == 0) {
        shared.count = held;
    }
    __syncthreads();
    unsigned wanted = 0;
#pragma unroll
    for (int group = 0; group < LWI_THREAD_GROUPS; group++) {
        wanted |= unsigned(minima[group] <= worst.word) << group;
    }
    const auto offer = [&](int, uint32_t place, Word word) {
        if (word <= worst.word && place < end && lwi_before({place, word}, worst)) {
            const uint32_t slot = atomicAdd(&shared.count, 1U);
            if (slot < shared.room) {
                shared.picks[slot] = {place, word};
            }
        }
    };
    lwi_read_groups<Word, Threads>(row, begin, wanted != 0 ? end : 0, wanted, offer);
    __syncthreads();
    return shared.count;
}

/* Batcher's bitonic sort, in the form whose comparisons all face one way and so need no padding. A
 * warp has its 64 picks to itself until comparisons reach further. It starts after a barrier, and
 * ends with one. */
template <typename Word, int Threads>
LWI_DEVICE void lwi_sort_picks(lwi_selection<Word, Threads> &shared, uint32_t count) {
    for (uint32_t run = 1; run < count; run *= 2) {
        for (uint32_t bit = run; bit > 0; bit /= 2) {
            const uint32_t partner = bit == run ? 2 * run - 1 : bit;
#pragma unroll 1
            for (uint32_t pair = threadIdx.x;; pair += Threads) {
                const uint32_t low = pair + (pair & (0 - bit));
                if (low >= count) {
                    break;
                }
                if (const uint32_t high = low ^ partner; high < count) {
                    const lwi_pick<Word> first = shared.picks[low];
                    const lwi_pick<Word> second = shared.picks[high];
                    if (lwi_before(second, first)) {
                        shared.picks[low] = second;
                        shared.picks[high] = first;
                    }
                }
            }
            if (bit > LWI_WARP || (bit == 1 && run >= LWI_WARP)) {
                __syncthreads();
            } else {
                __syncwarp();
            }
        }
    }
    __syncthreads();
}

/* Leaves the k least of at least k words as the first picks. If more are within the bound than
 * there is room for, as ties can be, the row is taken a part at a time. */
template <typename Word, typename Row, int Threads>
LWI_DEVICE void lwi_select_least(Row row, uint32_t length, int k,
                                 lwi_selection<Word, Threads> &shared) {
    Word minima[LWI_THREAD_GROUPS];
    lwi_find_minima<Threads>(row, length, minima);
    lwi_pick<Word> worst = {UINT32_MAX, lwi_bound_minima<Threads>(minima, k)};
    uint32_t span = length;
    uint32_t held = 0;
    for (uint32_t begin = 0; begin < length;) {
        const uint32_t end = min(begin + span, length);
        held = lwi_add_picks(row, begin, end, minima, worst, held, shared);
        if (held > shared.room) {
            span = shared.groups;
            held = 0;
            continue;
        }
        if (end == length || held + span > shared.room) {
            lwi_sort_picks(shared, held);
            held = k;
            worst = shared.picks[k - 1];
        }
        begin = end;
    }
}

/* Whether so much of a short row is wanted that the segmented sort is faster. */
static inline bool lwi_is_better_sorted(int64_t length, int64_t k) {
    enum { SHORT_ROW = 4096, WORDS_PER_PICK = 8 };
    return length <= SHORT_ROW && length < k * WORDS_PER_PICK;
}

/* The threads for each of some rows. */
static inline int lwi_selection_threads(const lw_context *context, int64_t rows, int64_t length,
                                        int64_t k) {
    enum { SHORT_ROW = 2048, NARROW_K = 64, ROWS_TO_FILL = 16 /* a multiprocessor */ };
    const bool many = rows >= int64_t(ROWS_TO_FILL) * context->gpu->multiprocessors;
    const bool narrow =
        many ? k <= lwi_most_selected(LWI_NARROW_SELECTION) : k <= NARROW_K && length <= SHORT_ROW;
    return narrow ? LWI_NARROW_SELECTION : LWI_WIDE_SELECTION;
}

#endif
