/* The radix sort's first kernel reads the keys once, for each digit's histogram, their range and
 * whether they are in order already. The last block to finish turns that into the plan. */
#ifndef LWI_SORT_SURVEY_CUH
#define LWI_SORT_SURVEY_CUH

#include "sort/plan.cuh"

struct survey_tuning {
    static constexpr int threads = 512;
    static constexpr int resident = 2;
    static constexpr int keys_in_flight = 16;
    static constexpr int batch = threads * keys_in_flight;
    static constexpr int most_batches = 64; /* for one block, so that no counter passes 16 bits */
};

struct survey_arguments {
    sort_arguments sort;
    survey_totals *totals;
};

/* A word counts a bin of two digits, one in each half. Lanes have copies in different banks, so the
 * speed does not depend on the keys. */
template <typename Key>
struct survey_shared {
    static constexpr int words = (sizeof(Key) + 1) / 2 * BINS;
    static constexpr int copies = sizeof(Key) == 8 ? 16 : 32;
    static_assert(survey_tuning::most_batches * survey_tuning::batch / copies < 1 << 16);
    alignas(LWI_PACKET_BYTES) uint32_t counts[words][copies];
    unsigned long long highest;
    unsigned long long highest_inverted;
    plan_shared plan;
};

template <typename Key>
struct survey_findings {
    key_number<Key> highest;
    key_number<Key> lowest;
    bool unsorted;
};

template <typename Key>
LWI_DEVICE void survey_key(const sort_arguments &sort, key_bits<Key> key,
                           survey_findings<Key> &found, survey_shared<Key> &shared) {
    const key_number<Key> number = number_of<Key>(key, sort.order) >> sort.first_bit;
    found.highest = number > found.highest ? number : found.highest;
    found.lowest = number < found.lowest ? number : found.lowest;
#pragma unroll
    for (int digit = 0; digit < int(sizeof(Key)); digit++) {
        const unsigned bin = unsigned(number >> (digit * DIGIT_BITS)) % BINS;
        atomicAdd(&shared.counts[digit / 2 * BINS + bin][threadIdx.x % shared.copies],
                  1U << (digit % 2 * 16));
    }
}

template <typename Key>
LWI_DEVICE void survey_batch(const sort_arguments &sort, int64_t begin, survey_findings<Key> &found,
                             survey_shared<Key> &shared) {
    const auto *keys = static_cast<const key_bits<Key> *>(sort.buffers[INPUT].keys) + begin;
    const int present = int(lwi_min(survey_tuning::batch, sort.count - begin));
    const int thread = int(threadIdx.x);
    if (present == survey_tuning::batch) {
        key_bits<Key> held[survey_tuning::keys_in_flight];
#pragma unroll
        for (int i = 0; i < survey_tuning::keys_in_flight; i++) {
            held[i] = keys[i * survey_tuning::threads + thread];
        }
#pragma unroll
        for (int i = 0; i < survey_tuning::keys_in_flight; i++) {
            survey_key(sort, held[i], found, shared);
        }
    } else {
#pragma unroll 4
        for (int i = thread; i < present; i += survey_tuning::threads) {
            survey_key(sort, keys[i], found, shared);
        }
    }
    if (!found.unsorted) {
        const int pairs = int(lwi_min(present, sort.count - begin - 1));
        bool falls = false;
#pragma unroll 8
        for (int i = thread; i < pairs; i += survey_tuning::threads) {
            falls |= number_of<Key>(keys[i + 1], sort.order) < number_of<Key>(keys[i], sort.order);
        }
        found.unsorted = __any_sync(LWI_ALL_LANES, falls);
    }
}

LWI_DEVICE void raise_to_warp_highest(unsigned long long *highest, uint64_t value) {
    value = warp_highest(value);
    if (lwi_lane() == 0) {
        atomicMax(highest, (unsigned long long)value);
    }
}

template <typename Key>
LWI_DEVICE void add_to_totals(const survey_findings<Key> &found, survey_totals &totals,
                              survey_shared<Key> &shared) {
    raise_to_warp_highest(&shared.highest, found.highest);
    raise_to_warp_highest(&shared.highest_inverted, ~uint64_t(found.lowest));
    const bool unsorted = __syncthreads_or(found.unsorted) != 0;
    if (threadIdx.x == 0) {
        atomicMax(&totals.highest, shared.highest);
        atomicMax(&totals.highest_inverted, shared.highest_inverted);
        atomicOr(&totals.unsorted, unsigned(unsorted));
    }
    for (int word = int(threadIdx.x); word < shared.words; word += survey_tuning::threads) {
        uint32_t halves[2] = {0, 0};
#pragma unroll 8
        for (int i = 0; i < shared.copies; i++) {
            const uint32_t both =
                shared.counts[word][(word * shared.copies / LWI_WARP + i) % shared.copies];
            halves[0] += both & 0xffff;
            halves[1] += both >> 16;
        }
        for (int half = 0; half < 2; half++) {
            if (halves[half] != 0) {
                atomicAdd(&totals.counts[word / BINS * 2 + half][word % BINS],
                          (unsigned long long)halves[half]);
            }
        }
    }
}

LWI_DEVICE void clear_packets(void *memory, int64_t count, int64_t first, int64_t stride) {
    for (int64_t i = first; i < count; i += stride) {
        static_cast<uint4 *>(memory)[i] = uint4{};
    }
}

template <typename Key>
LWI_DEVICE void survey_keys(const survey_arguments &survey, survey_shared<Key> &shared) {
    const sort_arguments &sort = survey.sort;
    if (!is_needed(sort.earlier)) {
        return;
    }
    clear_packets(shared.counts, sizeof shared.counts / LWI_PACKET_BYTES, threadIdx.x,
                  survey_tuning::threads);
    if (threadIdx.x == 0) {
        shared.highest = 0;
        shared.highest_inverted = 0;
    }
    __syncthreads();

    survey_findings<Key> found = {0, ~key_number<Key>(0), false};
    const int64_t stride = int64_t(gridDim.x) * survey_tuning::batch;
    for (int64_t begin = int64_t(blockIdx.x) * survey_tuning::batch; begin < sort.count;
         begin += stride) {
        survey_batch(sort, begin, found, shared);
    }
    clear_packets(sort.chain, int64_t(sort.chain_bytes / LWI_PACKET_BYTES),
                  int64_t(blockIdx.x) * survey_tuning::threads + threadIdx.x,
                  int64_t(gridDim.x) * survey_tuning::threads);
    add_to_totals(found, *survey.totals, shared);

    __threadfence();
    __syncthreads();
    const bool last =
        threadIdx.x == 0 && atomicAdd(&survey.totals->blocks_done, 1U) == gridDim.x - 1;
    if (__syncthreads_or(last) != 0) {
        __threadfence();
        make_plan<sizeof(Key)>(sort, *survey.totals, shared.plan);
    }
}

#endif
