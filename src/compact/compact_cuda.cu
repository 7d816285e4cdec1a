/* Compaction in one launch, by flags or of the elements that are not zero. */
#include "compact/compact.h"
#include "compact/marks.cuh"
#include "cuda/flags.cuh"

struct compact_arguments {
    lwi_compact_job job;
    const uint32_t *flag_words; /* NULL, or flags that take the place of the job's */
    uint64_t value_bits;        /* without flags, an element is kept if it has any of these */
    compact_plan plan;
};

template <typename T>
LWI_DEVICE uint32_t find_nonzero(const T *input, int64_t count, int64_t begin, T bits) {
    const int present = int(lwi_max(0, lwi_min(WARP_ELEMENTS, count - begin)));
    uint32_t own_row = 0;
    for (int first = 0; first < LWI_WARP; first += rows_in_flight<T>) {
        T elements[rows_in_flight<T>];
#pragma unroll
        for (int i = 0; i < rows_in_flight<T>; i++) {
            const int place = (first + i) * LWI_WARP + lwi_lane();
            elements[i] = place < present ? input[begin + place] : T(0);
        }
#pragma unroll
        for (int i = 0; i < rows_in_flight<T>; i++) {
            const uint32_t row = __ballot_sync(LWI_ALL_LANES, (elements[i] & bits) != 0);
            own_row = first + i == lwi_lane() ? row : own_row;
        }
    }
    return own_row;
}

template <typename T>
LWI_DEVICE void compact_tile(const compact_arguments &compact, compact_shared &shared) {
    const lwi_compact_job &job = compact.job;
    const int64_t begin = open_tile(compact.plan, shared);
    const int64_t row_begin = begin + lwi_lane() * LWI_WARP;
    uint32_t own_row =
        job.flags != nullptr
            ? uint32_t(lwi_flag_bits<LWI_WARP>(job.flags, job.count, row_begin, LWI_WARP))
        : compact.flag_words != nullptr
            ? find_nonzero(compact.flag_words, job.count, begin, UINT32_MAX)
            : find_nonzero(static_cast<const T *>(job.input), job.count, begin,
                           T(compact.value_bits));
    uint32_t row_start = 0;
    const int64_t warp_start = place_marks(compact.plan, shared, own_row, row_start);
    if (__any_sync(LWI_ALL_LANES, own_row != 0)) {
        move_kept(static_cast<const T *>(job.input) + begin,
                  static_cast<T *>(job.output) + warp_start, own_row, row_start);
    }
}

template <typename T>
static lw_status launch_compact(lw_context *context, const lwi_compact_job &job,
                                const uint32_t *flag_words) {
    compact_arguments compact = {};
    compact.job = job;
    compact.flag_words = flag_words;
    compact.value_bits = T(~T(0)) >> (lwi_is_float(job.type) ? 1 : 0);
    compact.plan.capacity = job.capacity;
    compact.plan.kept = job.kept;
    return launch_tiles<compact_tile<T>>(context, job.count, compact);
}

lw_status lwi_compact_by_words(lw_context *context, const lwi_compact_job *job,
                               const uint32_t *flag_words) {
    switch (lw_type_size(job->type)) {
    case 1:
        return launch_compact<uint8_t>(context, *job, flag_words);
    case 2:
        return launch_compact<uint16_t>(context, *job, flag_words);
    case 4:
        return launch_compact<uint32_t>(context, *job, flag_words);
    default:
        return launch_compact<uint64_t>(context, *job, flag_words);
    }
}

lw_status lwi_compact_cuda(lw_context *context, const void *untyped) {
    return lwi_compact_by_words(context, static_cast<const lwi_compact_job *>(untyped), nullptr);
}
