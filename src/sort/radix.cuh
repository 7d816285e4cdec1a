/* What the GPU sort's two kernels share: digits, and the plan that one makes for the other. */
#ifndef LWI_SORT_RADIX_CUH
#define LWI_SORT_RADIX_CUH

#include "cuda/warp_scan.cuh"
#include "sort/sort.h"

enum { DIGIT_BITS = 8, BINS = 1 << DIGIT_BITS, MAX_DIGITS = 64 / DIGIT_BITS };

/* The longest run of undecided keys that the finishing step can order. */
enum { LONGEST_RUN = 64 };

/* Key is an unsigned integer, float or double. Kernels move its bits and compare its number. */
template <typename Key>
using key_bits = lwi_word<sizeof(Key)>;
template <typename Key>
using key_number = lwi_word<(sizeof(Key) < 4 ? 4 : sizeof(Key))>;

template <typename Key>
LWI_DEVICE key_number<Key> number_of(key_bits<Key> bits, lwi_key_order order) {
    if constexpr (!lwi_floating<Key>) {
        return key_number<Key>(lwi_order_integer(bits, order));
    } else if constexpr (sizeof(Key) == 4) {
#ifdef __CUDA_ARCH__
        /* The same number in three instructions: the multiply-add turns -0.0 into +0.0, and on a
         * GPU every NaN into 0x7fffffff. */
        const float direction = __uint_as_float(__float_as_uint(1.0F) | uint32_t(order.flip));
        const int plain = __float_as_int(__fmaf_rn(__uint_as_float(bits), direction, 0.0F));
        return uint32_t(abs(plain)) | (~uint32_t(plain) & 0x80000000);
#else
        return lwi_order_f32(bits, order);
#endif
    } else {
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 /* those with fast arithmetic on doubles */
        const double direction = __longlong_as_double(__double_as_longlong(1.0) | order.flip);
        const double canonical = __fma_rn(__longlong_as_double(bits), direction, 0.0);
        const int64_t plain = __double_as_longlong(canonical);
        return isnan(canonical) ? UINT64_MAX
               : plain < 0      ? 0 - uint64_t(plain)
                                : uint64_t(plain) | uint64_t(1) << 63;
#else
        return lwi_order_f64(bits, order);
#endif
    }
}

/* The arrays that steps read and write. They alternate between the two spare ones so that the last
 * writes the output. The second is the output itself wherever that can hold it. */
enum sort_buffer : uint8_t { INPUT, FIRST_SPARE, SECOND_SPARE, OUTPUT, SORT_BUFFERS };

/* Hands out aligned parts of one scratch block, by their offsets. */
static inline size_t reserve(size_t &total, size_t bytes) {
    const size_t offset = total;
    total += size_t(lwi_round_up(int64_t(bytes), LWI_GPU_ALIGNMENT));
    return offset;
}

// NOLINTBEGIN(bugprone-branch-clone): the branches differ in their types
/* Calls `body` with a zero of the Key for a type. */
template <typename Body>
static auto with_key_type(lw_type type, Body body) {
    switch (lw_type_size(type)) {
    case 1:
        return body(uint8_t());
    case 2:
        return body(uint16_t());
    case 4:
        return type == LW_F32 ? body(float()) : body(uint32_t());
    default:
        return type == LW_F64 ? body(double()) : body(uint64_t());
    }
}
// NOLINTEND(bugprone-branch-clone)

struct sort_arrays {
    void *keys;   /* NULL for an argsort's output */
    void *values; /* NULL for an argsort's input, whose values are the positions */
};

struct value_format {
    int size;
    int unit; /* the widest access that the size and the arrays' addresses allow */
};

struct alignas(8) sort_step {
    bool finishes; /* orders the runs of keys that agree from `shift` upwards, instead of splitting
                    */
    sort_buffer source;
    sort_buffer target;
    uint8_t digit; /* MAX_DIGITS for a plain copy: a split with every key in bin 0 */
    uint8_t shift;
    uint8_t splits_before;
};

enum { MAX_STEPS = 2 * (MAX_DIGITS + 1) };

struct sort_plan {
    uint32_t next_ticket;
    alignas(128) uint32_t tiles_done;
    uint32_t finish_failed;
    alignas(128) uint32_t step_count;
    uint32_t certain_steps; /* the rest run only if finishing failed */
    sort_step steps[MAX_STEPS];
    int64_t bin_starts[MAX_DIGITS + 1][BINS];
};

/* A job with the memory that it works in. */
struct sort_work {
    int64_t rows; /* of `count` keys, each sorted by itself; only the sample sort takes several */
    int64_t pitch;
    sort_arrays buffers[SORT_BUFFERS];
    int64_t count;
    lw_type type;
    lwi_key_order order;
    value_format values; /* in the spare buffers */
    bool widens;         /* an argsort that holds 32-bit positions and writes 64-bit ones */
    bool any_in_place;   /* so the first step cannot write the output */
    bool all_in_place;   /* so sorted input needs no step */
    void *workspace;
    uint32_t *by_radix; /* if not null, the radix sort runs only where this is set */
};

struct sort_arguments : sort_work {
    int first_bit; /* the lowest that is compared; digits are counted from it */
    uint32_t tiles;
    sort_plan *plan;
    void *chain; /* see bin_chain.cuh */
    size_t chain_bytes;
};

LWI_DEVICE bool radix_is_idle(const sort_work &work) {
    return work.by_radix != nullptr && *work.by_radix == 0;
}

#endif
