/* Compaction in one launch, by flags or of the elements that are not zero.
 *
 * A thread marks the kept ones among some consecutive elements, as the bits of a word, and the
 * relay counts the marks before them. Only then are the elements read, four to a lane, and only if
 * one of the four is kept. A warp closes them up in shared memory, and writes aligned rows. */
#include "compact/compact.h"
#include "cuda/flags.cuh"
#include "cuda/relay.cuh"

namespace {

constexpr int WARPS = 16;
constexpr int THREADS = WARPS * LWI_WARP;
constexpr int RESIDENT = 3;
constexpr int QUAD = 4;
template <typename T>
constexpr int QUADS_IN_FLIGHT = sizeof(T) == 8 ? 2 : 4;
template <typename T>
constexpr int BATCH = QUADS_IN_FLIGHT<T> *QUAD *LWI_WARP;
constexpr int MOST_MARK_BITS = 5; /* log2 of a thread's elements */

struct compact_arguments {
    lwi_compact_job job;
    const uint32_t *flag_words; /* NULL, or flags that take the place of the job's */
    uint64_t value_bits;        /* without flags, an element is kept if it has any of these */
    int mark_bits;
    lwi_chain chain;
    uint64_t *problem;
};

template <typename T>
struct compact_shared {
    T batches[WARPS][BATCH<T>];
    lwi_relay_shared<uint32_t, WARPS> relay;
};

LWI_DEVICE int64_t warp_begin(const compact_arguments &compact, uint32_t tile) {
    return (int64_t(tile) * WARPS + lwi_warp()) * LWI_WARP << compact.mark_bits;
}

template <typename T>
LWI_DEVICE uint32_t find_marks(const compact_arguments &compact, int64_t begin) {
    const lwi_compact_job &job = compact.job;
    const int each = 1 << compact.mark_bits;
    if (job.flags != nullptr) {
        return lwi_flag_bits<LWI_WARP>(job.flags, job.count, begin + lwi_lane() * each, each);
    }
    if (sizeof(T) == 4 || sizeof(T) == 1 || compact.flag_words != nullptr) {
        return lwi_nonzero_bits<LWI_WARP>(compact.flag_words, job.count, begin, each,
                                          uint32_t(compact.value_bits));
    }
    return lwi_nonzero_bits<LWI_WARP>(static_cast<const T *>(job.input), job.count, begin, each,
                                      T(compact.value_bits));
}

/* Reads at least the items that have a mark. A `whole` quad is aligned and within the array. */
template <typename T>
LWI_DEVICE lwi_packet<T, QUAD> read_quad(const T *source, uint32_t marks, bool whole) {
    constexpr int wide = sizeof(T) == 8 ? QUAD / 2 : QUAD;
    lwi_packet<T, QUAD> quad = {};
    if (whole) {
#pragma unroll
        for (int i = 0; i < QUAD; i += wide) {
            if ((marks >> i) % (1 << wide) != 0) {
                const auto part = lwi_load_packet<wide>(source + i);
                memcpy(&quad.items[i], &part, sizeof part);
            }
        }
        return quad;
    }
#pragma unroll
    for (int i = 0; i < QUAD; i++) {
        quad.items[i] = (marks >> i & 1) != 0 ? source[i] : T(0);
    }
    return quad;
}

/* Closes up the kept elements of the batch that starts at the warp's element `first`. `start` is
 * where in `batch` this lane's marks go. */
template <typename T>
LWI_DEVICE void fill_batch(const T *input, bool whole, int mark_bits, int first, uint32_t marks,
                           int start, T *batch) {
    const int bit = lwi_lane() * QUAD & ((1 << mark_bits) - 1);
    const auto place_of = [&](int quad) { return first + (quad * LWI_WARP + lwi_lane()) * QUAD; };
    lwi_packet<T, QUAD> quads[QUADS_IN_FLIGHT<T>];
#pragma unroll
    for (int i = 0; i < QUADS_IN_FLIGHT<T>; i++) {
        const uint32_t owners = __shfl_sync(LWI_ALL_LANES, marks, place_of(i) >> mark_bits);
        quads[i] = read_quad(input + place_of(i), owners >> bit, whole);
    }
#pragma unroll
    for (int i = 0; i < QUADS_IN_FLIGHT<T>; i++) {
        const uint32_t owners = __shfl_sync(LWI_ALL_LANES, marks, place_of(i) >> mark_bits);
        T *target = batch + __shfl_sync(LWI_ALL_LANES, start, place_of(i) >> mark_bits) +
                    __popc(owners & ((1U << bit) - 1));
#pragma unroll
        for (int item = 0; item < QUAD; item++) {
            if ((owners >> bit & 1U << item) != 0) {
                *target++ = quads[i].items[item];
            }
        }
    }
}

template <typename T>
LWI_DEVICE void move_kept(const compact_arguments &compact, int64_t begin, uint32_t marks,
                          int64_t kept_before, T *batch) {
    const lwi_compact_job &job = compact.job;
    const int mark_bits = compact.mark_bits;
    const T *input = static_cast<const T *>(job.input) + begin;
    const bool whole = begin + (LWI_WARP << mark_bits) <= job.count &&
                       lwi_is_aligned(job.input, lwi_min(QUAD * sizeof(T), LWI_PACKET_BYTES));
    const int64_t warp_start = __shfl_sync(LWI_ALL_LANES, kept_before, 0);
    T *output = static_cast<T *>(job.output) + warp_start;
    const int room = int(lwi_max(0, lwi_min(job.capacity - warp_start, INT32_MAX)));
    const int start = int(kept_before - warp_start);
    int from = 0;
#pragma unroll 1
    for (int first = 0; first < LWI_WARP << mark_bits; first += BATCH<T>) {
        const int last_owner = (first + BATCH<T> - 1) >> mark_bits;
        const int to = min(room, __shfl_sync(LWI_ALL_LANES, start + __popc(marks), last_owner));
        if (from == to) {
            continue;
        }
        fill_batch(input, whole, mark_bits, first, marks, start - from, batch);
        __syncwarp();
        const int skew = int(reinterpret_cast<uintptr_t>(output + from) / sizeof(T));
#pragma unroll 2
        for (int i = (lwi_lane() - skew) & (LWI_WARP - 1); i < to - from; i += LWI_WARP) {
            output[from + i] = batch[i];
        }
        __syncwarp();
        from = to;
    }
}

template <typename T>
LWI_DEVICE void compact_kernel(const compact_arguments &compact, compact_shared<T> &shared) {
    const auto open = [&](uint32_t tile, int, uint32_t &marks) {
        marks = find_marks<T>(compact, warp_begin(compact, tile));
        return lwi_stretch<uint32_t>{uint32_t(__popc(marks)), false};
    };
    const auto close = [&](uint32_t tile, int, uint32_t marks, uint64_t kept_before) {
        if (tile == compact.chain.tiles - 1 && threadIdx.x == THREADS - 1) {
            const auto total = int64_t(kept_before + __popc(marks));
            *compact.job.kept = total;
            if (total > compact.job.capacity) {
                lwi_report(compact.problem, LWI_OUTPUT_FULL, total);
            }
        }
        move_kept(compact, warp_begin(compact, tile), marks, int64_t(kept_before),
                  shared.batches[lwi_warp()]);
    };
    lwi_relay<LW_SUM, uint32_t>(compact.chain, shared.relay, uint64_t(0), open, close);
}

template <typename T>
lw_status launch_compact(lw_context *context, compact_arguments &compact) {
    lwi_compact_job &job = compact.job;
    const bool reads_twice = job.flags == nullptr && compact.flag_words == nullptr;
    compact.value_bits = reads_twice ? T(~T(0)) >> (lwi_is_float(job.type) ? 1 : 0) : UINT64_MAX;
    if (reads_twice && sizeof(T) == 1) {
        job.flags = static_cast<const uint8_t *>(job.input);
    } else if (reads_twice && sizeof(T) == 4) {
        compact.flag_words = static_cast<const uint32_t *>(job.input);
    }
    /* Small tiles spread a small input, and keep in the cache what is read twice. */
    const int64_t threads = int64_t(context->gpu->multiprocessors) * RESIDENT * THREADS;
    const bool stays_small = reads_twice && sizeof(T) >= 4 && job.count > threads << MOST_MARK_BITS;
    compact.mark_bits = __builtin_ctz(BATCH<T> / LWI_WARP);
    while (!stays_small && compact.mark_bits < MOST_MARK_BITS &&
           job.count > threads << compact.mark_bits) {
        compact.mark_bits++;
    }
    const int64_t tiles = lwi_max(1, lwi_divide_up(job.count, THREADS << compact.mark_bits));
    int64_t blocks = 0;
    LWI_TRY(lwi_plan_relay<uint32_t>(context, tiles, RESIDENT, &compact.chain, &blocks));
    return lwi_launch<compact_kernel<T>, THREADS, RESIDENT>(context, blocks, compact);
}

} // namespace

lw_status lwi_compact_by_words(lw_context *context, const lwi_compact_job *job,
                               const uint32_t *flag_words) {
    compact_arguments compact = {};
    compact.job = *job;
    compact.flag_words = flag_words;
    compact.problem = context->gpu->problem;
    return lwi_with_element(job->type, [&](auto element) {
        return launch_compact<lwi_word<sizeof element>>(context, compact);
    });
}

lw_status lwi_compact_cuda(lw_context *context, const void *untyped) {
    return lwi_compact_by_words(context, static_cast<const lwi_compact_job *>(untyped), nullptr);
}
