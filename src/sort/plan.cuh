/* Choosing the radix sort's steps from the survey, on the device, so that the host never waits.
 *
 * Digits that cannot change the order are dropped. For 64-bit keys, the top few digits usually
 * leave only short runs undecided, which one finishing step orders; the plan then also holds the
 * full list of splits, in case a long run turns up. */
#ifndef LWI_SORT_PLAN_CUH
#define LWI_SORT_PLAN_CUH

#include "sort/radix.cuh"

/* The mean length of undecided runs up to which finishing beats another split. */
constexpr float LONGEST_MEAN_RUN = 4.0F;

/* All zeros between sorts. The numbers are shifted down to the first bit that is compared. */
struct survey_totals {
    unsigned long long counts[MAX_DIGITS][BINS];
    unsigned long long highest;
    unsigned long long highest_inverted;
    unsigned unsorted;
    unsigned blocks_done;
};

struct digit_summary {
    bool varies;
    float agreement; /* the chance that two keys share this digit */
    /* Chi-squared per degree of freedom against even bins. Keys that come in groups of m with equal
     * digits raise it to about m, so it bounds the runs that correlated digits can hide. */
    float clumping;
};

struct plan_shared {
    digit_summary digits[MAX_DIGITS];
};

LWI_DEVICE float warp_total(float value) {
    return __shfl_sync(LWI_ALL_LANES, lwi_warp_scan<LW_SUM>(value), LWI_WARP - 1);
}

/* A warp turns a digit's counts into bin starts, in order from `first_bin` and around. */
LWI_DEVICE digit_summary summarise_digit(unsigned long long *counts, int64_t count,
                                         unsigned first_bin, int64_t *starts) {
    constexpr int per_lane = BINS / LWI_WARP;
    const unsigned own_bin = first_bin + lwi_lane() * per_lane;
    const float even_share = float(count) / BINS;
    uint64_t own[per_lane];
    uint64_t sum = 0;
    float squares = 0;
    bool holds_all = false;
#pragma unroll
    for (int i = 0; i < per_lane; i++) {
        own[i] = __ldcg(&counts[(own_bin + i) % BINS]);
        sum += own[i];
        squares += (float(own[i]) - even_share) * (float(own[i]) - even_share);
        holds_all |= own[i] == uint64_t(count);
    }
    uint64_t start = lwi_warp_scan<LW_SUM>(sum) - sum;
#pragma unroll
    for (int i = 0; i < per_lane; i++) {
        counts[(own_bin + i) % BINS] = 0;
        starts[(own_bin + i) % BINS] = int64_t(start);
        start += own[i];
    }
    const float clumping = warp_total(squares) / float(count);
    return {!__any_sync(LWI_ALL_LANES, holds_all), 1.0F / BINS + clumping / float(count), clumping};
}

/* The top digits of `needed` that leave short runs, if finishing then saves steps; otherwise 0. */
LWI_DEVICE unsigned choose_leading_digits(unsigned needed, int64_t count,
                                          const digit_summary *digits) {
    float run_if_independent = float(count);
    float run_bound = float(count);
    for (unsigned rest = needed; __popc(rest) > 2;) {
        const int digit = 31 - __clz(int(rest));
        rest ^= 1U << digit;
        run_if_independent *= digits[digit].agreement;
        run_bound = fminf(run_bound, digits[digit].clumping);
        if (fmaxf(run_if_independent, run_bound) <= LONGEST_MEAN_RUN) {
            return needed ^ rest;
        }
    }
    return 0;
}

struct plan_writer {
    sort_step *steps;
    int count;
    int splits;
};

/* Adds a split for each digit, and copies to make `length` steps with the finishing one if any. */
LWI_DEVICE void add_steps(const sort_arguments &sort, plan_writer &writer, unsigned digits,
                          int length, bool finishes, sort_buffer source) {
    const int lowest = __ffs(int(digits)) - 1;
    for (int left = length - 1; left >= 0; left--) {
        const bool finishing = finishes && left == 0;
        const int digit = finishing ? lowest : digits != 0 ? __ffs(int(digits)) - 1 : MAX_DIGITS;
        const sort_buffer target = left == 0 ? OUTPUT : left % 2 == 1 ? FIRST_SPARE : SECOND_SPARE;
        const int shift = digit == MAX_DIGITS ? 0 : sort.first_bit + digit * DIGIT_BITS;
        writer.steps[writer.count++] = {finishing,      source,         target,
                                        uint8_t(digit), uint8_t(shift), uint8_t(writer.splits)};
        writer.splits += finishing ? 0 : 1;
        digits &= digits - 1;
        source = target;
    }
}

LWI_DEVICE void write_steps(const sort_arguments &sort, unsigned needed, unsigned leading) {
    plan_writer writer = {sort.plan->steps, 0, 0};
    const bool finishes = leading != 0;
    if (finishes && sort.any_in_place && __popc(leading) % 2 == 0) {
        leading |= 1U << (31 - __clz(int(needed ^ leading))); /* more use than a copy */
    }
    int length = finishes ? __popc(leading) + 1 : __popc(needed);
    if (!sort.all_in_place) {
        length = max(length, 1);
    }
    if (sort.any_in_place) {
        length += length % 2;
    }
    add_steps(sort, writer, finishes ? leading : needed, length, finishes, INPUT);
    sort.plan->certain_steps = writer.count;
    if (finishes) {
        add_steps(sort, writer, needed, __popc(needed) | 1, false, FIRST_SPARE);
    }
    sort.plan->step_count = writer.count;
    sort.plan->next_ticket = 0;
    sort.plan->tiles_done = 0;
    sort.plan->finish_failed = 0;
}

/* A block of at least BINS threads calls this. It leaves the totals zero. */
template <int Digits>
LWI_DEVICE void make_plan(const sort_arguments &sort, survey_totals &totals, plan_shared &shared) {
    const uint64_t highest = __ldcg(&totals.highest);
    const uint64_t lowest = ~__ldcg(&totals.highest_inverted);
    const bool unsorted = __ldcg(&totals.unsorted) != 0;
    /* Once the range spans under 256 values of a digit, that digit read from the lowest key's
     * onwards decides all above it. So small signed numbers need no more steps than unsigned. */
    int top = 0;
    while ((highest >> (top * DIGIT_BITS)) - (lowest >> (top * DIGIT_BITS)) >= BINS) {
        top++;
    }
    const int digit = lwi_warp();
    if (digit < Digits) {
        const unsigned first_bin = digit == top ? unsigned(lowest >> (top * DIGIT_BITS)) % BINS : 0;
        const digit_summary summary = summarise_digit(totals.counts[digit], sort.count, first_bin,
                                                      sort.plan->bin_starts[digit]);
        if (lwi_lane() == 0) {
            shared.digits[digit] = summary;
        }
    }
    if (threadIdx.x < BINS) {
        sort.plan->bin_starts[MAX_DIGITS][threadIdx.x] = 0;
    }
    __syncthreads();
    if (threadIdx.x != 0) {
        return;
    }
    totals.highest = 0;
    totals.highest_inverted = 0;
    totals.unsorted = 0;
    totals.blocks_done = 0;
    unsigned needed = 0;
    for (int i = 0; unsorted && i <= top; i++) {
        needed |= unsigned(shared.digits[i].varies) << i;
    }
    write_steps(sort, needed,
                Digits == MAX_DIGITS ? choose_leading_digits(needed, sort.count, shared.digits)
                                     : 0);
}

#endif
