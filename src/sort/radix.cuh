/* What the radix sort's two kernels share: digits, and the plan that one makes for the other. */
#ifndef LWI_SORT_RADIX_CUH
#define LWI_SORT_RADIX_CUH

#include "sort/key_number.cuh"
#include "sort/methods.cuh"

enum { DIGIT_BITS = 8, BINS = 1 << DIGIT_BITS, MAX_DIGITS = 64 / DIGIT_BITS };

/* The longest run of undecided keys that the finishing step can order. */
enum { LONGEST_RUN = 64 };

struct alignas(8) sort_step {
    bool finishes; /* orders the runs that agree from `shift` upwards, instead of splitting */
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

struct sort_arguments : sort_work {
    int first_bit; /* the lowest that is compared; digits are counted from it */
    uint32_t tiles;
    sort_plan *plan;
    void *chain; /* see bin_chain.cuh */
    size_t chain_bytes;
};

#endif
