/* The CPU sort, and what its files share.
 *
 * Stable splits by the leading part of each key's range (host_buckets.c) cut the input into leaves
 * that fit in cache, and a network sorts each leaf as words (host_leaf.c). Keys with a narrow range
 * and no values are counted instead (host_count.c), and so are very common keys (host_common.c).
 * Other keys without values need no stability. They are sorted by vector partitions (host_halve.c,
 * and for several threads host_tiles.c), or where vectors hold too few, split less far and
 * spread over fine cells (host_spread.c). Every step looks afresh at the range of its own keys
 * (host_survey.c, host_scale.c), so bits that do not vary cost nothing. */
#ifndef LWI_SORT_HOST_SORT_H
#define LWI_SORT_HOST_SORT_H

#include "cpu/pool.h"
#include "sort/host_kernels.h"
#include "sort/host_sample.h"
#include "sort/sort.h"

/* Tuning. Counts are in keys. */
enum {
    LWI_SORT_FEW = 24,                 /* up to this, comparing every pair beats the network */
    LWI_SORT_SMALL_LEAF = 1024,        /* splits aim no lower: a leaf has a fixed cost */
    LWI_SORT_LARGE_LEAF = 8192,        /* beyond this, another split beats the network */
    LWI_SORT_WIDE_LEAF = 1024,         /* beyond this, short words and a gather beat wide words */
    LWI_SORT_MOST_BUCKETS = 2048,      /* beyond this, two splits cost less than one */
    LWI_SORT_SPREAD_BYTES = 512 << 10, /* beyond this, a split first costs less */
    LWI_SORT_BATCH = 512, /* keys that pass from a vector loop to a scalar one at a time */
    LWI_SORT_SHARED_FROM = 1 << 16, /* one thread sorts fewer sooner than several do */
    LWI_SORT_PER_THREAD = 1 << 13,
    LWI_SORT_LONGEST_TASK = 1 << 21, /* bounds the wait after lw_cancel */
    LWI_SORT_SAMPLE = 1024,
    LWI_SORT_MOST_BINS = 1 << 16,
    LWI_SORT_CELL_BITS = 16 /* of the scale of a split */
};

enum { LWI_SORT_MOST_LANES = 16 }; /* of 32 bits, in any instruction set */

/* A split moves items from the input or the output to scratch memory, and from there to the output.
 * They keep their range of positions. */
typedef enum lwi_sort_side { LWI_IN_INPUT, LWI_IN_SCRATCH, LWI_IN_OUTPUT, LWI_SIDES } lwi_sort_side;

/* An argsort has no input values, which stand for the positions, and its scratch keys serve as its
 * output keys too. */
typedef struct lwi_sorter {
    const lwi_sort_kernels *kernels;
    size_t key_size;
    size_t value_size;
    bool argsort;
    bool floats;
    char *keys[LWI_SIDES];
    char *values[LWI_SIDES];
    size_t room_bytes;  /* each thread's memory for a leaf or for tallies */
    int64_t spare_keys; /* an argsort's threads have space for these after their rooms */
    size_t room_pitch;
} lwi_sorter;

/* Items that belong at positions begin to begin + count of the output, with equal keys in their
 * input order. */
typedef struct lwi_sort_range {
    int64_t begin;
    int64_t count;
    lwi_sort_side side;
    int depth;       /* splits, tilings and spreads so far */
    bool repetitive; /* many keys seem to have many copies */
    bool followed;   /* the same thread takes the next items next, so it may prefetch them */
    bool floats;     /* floats of one sign, with no zero or NaN, go on as integers */
    lwi_key_order order;
} lwi_sort_range;

/* The threads that sort a range. */
typedef struct lwi_sort_crew {
    const lwi_sorter *sorter;
    lw_context *context; /* NULL inside a task, where nothing fails or is cancelled */
    int workers;
    char *rooms;
    /* LWI_SORT_MOST_BUCKETS counts for each of lwi_crew_pieces. NULL inside a task. */
    int64_t *table;
} lwi_sort_crew;

lw_status lwi_sort_on_host(lw_context *context, const lwi_sort_job *job,
                           const lwi_sort_kernels *kernels);

/* For callers that sort many ranges of one job, which is not empty: takes its scratch memory. */
lw_status lwi_prepare_sort(lw_context *context, const lwi_sort_job *job,
                           const lwi_sort_kernels *kernels, lwi_sorter *prepared,
                           lwi_sort_crew *whole_crew);

#ifdef LWI_ISA
extern const lwi_sort_kernels LWI_CPU(lwi_sort_kernels);
#endif

/* The memory for sorting a job, or any shorter one of its kind: rooms, and then these parts. */
typedef struct lwi_sort_plan {
    lwi_sorter sorter; /* without its arrays */
    int workers;
    size_t keys;
    size_t values;
    size_t table;
    size_t bytes;
} lwi_sort_plan;

lwi_sort_plan lwi_plan_sort(const lwi_sort_job *job, const lwi_sort_kernels *kernels, int workers);

/* Sorts a job that is not empty. Inside a task `context` is NULL, the plan has one worker, and the
 * job has at most LWI_SORT_LONGEST_TASK keys. */
lw_status lwi_sort_as_planned(lw_context *context, const lwi_sort_job *job,
                              const lwi_sort_plan *plan, char *memory);

/* Leaves the range sorted in the output. */
lw_status lwi_sort_range_with(lwi_sort_crew crew, lwi_sort_range range);

/* The same inside a task, in the room of one of the crew's workers. */
void lwi_sort_alone(const lwi_sort_crew *crew, int worker, lwi_sort_range range);

/* The same for up to LWI_SORT_LARGE_LEAF items. Touches no scratch values. */
void lwi_sort_leaf(const lwi_sorter *sorter, lwi_sort_range range, void *room);
size_t lwi_leaf_bytes(const lwi_sorter *sorter, int count);

/* Sorts up to a leaf of keys, ordered as a range's are, in the caller's memory. Uses the first
 * room. */
void lwi_sort_loose_keys(const lwi_sort_crew *crew, const lwi_sort_range *like, void *keys,
                         int count);

/* Copies a sorted range to the output. */
void lwi_settle(const lwi_sorter *sorter, lwi_sort_range range);
lw_status lwi_settle_with(const lwi_sort_crew *crew, const lwi_sort_range *range);

/* Copies floats to the output with their NaNs in place, and returns the range of the others. */
lwi_sort_range lwi_set_nans_aside(const lwi_sorter *sorter, lwi_sort_range range);

void lwi_write_positions(void *target, size_t size, int64_t first, int64_t count);

/* How one thread sorts a bucket. Only keys without values can be halved or spread. */
typedef enum lwi_finisher { LWI_BY_LEAVES, LWI_BY_HALVING, LWI_BY_SPREADING } lwi_finisher;

/* For more than a large leaf. A sampled survey must span at least LWI_SORT_MOST_BUCKETS cells. */
lw_status lwi_sort_by_splitting(const lwi_sort_crew *crew, const lwi_sort_range *range,
                                const lwi_key_survey *survey, lwi_finisher way);

bool lwi_worth_counting(const lwi_sorter *sorter, const lwi_sort_range *range,
                        const lwi_key_survey *survey);
lw_status lwi_sort_by_counting(const lwi_sort_crew *crew, const lwi_sort_range *range,
                               const lwi_key_survey *survey);

/* Sorts the whole input if it is mostly copies of a few keys. Otherwise it changes only scratch.
 * With `only_few` it declines where it would have to hash them. Sets `repetitive`. */
lw_status lwi_sort_by_common_keys(const lwi_sort_crew *crew, lwi_sort_range *range, bool only_few,
                                  bool *sorted);

/* These three take keys whose numbers suffice, and that have a partition loop. */

/* Moves the keys whose numbers are below `pivot` to the front, and cuts them off the range. */
lwi_sort_range lwi_cut_below(const lwi_sorter *sorter, lwi_sort_range *range, uint64_t pivot);

/* Uses one thread, and no scratch keys. */
void lwi_sort_by_halving(const lwi_sort_crew *crew, lwi_sort_range range,
                         const lwi_key_survey *survey);

/* Needs a context, and keys that are not in scratch memory. It finds out for itself whether floats'
 * numbers suffice, and if not, it has changed only scratch. */
lw_status lwi_sort_by_tiles(const lwi_sort_crew *crew, const lwi_sort_range *range, bool *sorted);

/* For more than a large leaf and up to LWI_SORT_SPREAD_BYTES of keys of 4 or 8 bytes whose numbers
 * suffice. Returns false, having moved nothing, if they are too uneven or there is no space. */
bool lwi_sort_by_spreading(const lwi_sort_crew *crew, const lwi_sort_range *range,
                           const lwi_key_survey *survey);

lw_status lwi_check_order(const lwi_sort_crew *crew, const lwi_sort_range *range, bool *ordered);

/* Surveys every key, and turns a range of floats into one of integers if it can. */
lw_status lwi_survey_range(const lwi_sort_crew *crew, lwi_sort_range *range,
                           lwi_key_survey *survey);
lwi_key_survey lwi_survey_alone(const lwi_sorter *sorter, lwi_sort_range *range);

/* Copies `samples` keys from all over a range that has at least as many. */
void lwi_take_sample(const lwi_sorter *sorter, const lwi_sort_range *range, int samples,
                     void *keys);

/* The sorted numbers of such a sample, of up to a leaf. Uses the first
 * room. */
void lwi_sample_numbers(const lwi_sort_crew *crew, const lwi_sort_range *range, int samples,
                        uint64_t *numbers);

/* The finest scale whose cells have up to `bits` bits. */
lwi_key_scale lwi_fit_scale(const lwi_sorter *sorter, const lwi_sort_range *range,
                            const lwi_key_survey *survey, int bits);

/* Makes such a scale logarithmic if most keys seem to lie at its very bottom. */
void lwi_allow_for_tail(const lwi_sorter *sorter, const lwi_sort_range *range,
                        lwi_key_scale *scale);

/* Chooses the kind of scale on which a sample of the keys lies most evenly. Returns how crowded
 * that is: the density around the average key over the mean density, which is 1 at best. */
double lwi_choose_scale(const lwi_sorter *sorter, const lwi_sort_range *range,
                        const lwi_key_survey *survey, int bits, lwi_key_scale *scale);

/* Shares the cells among `buckets`, each of which is then cut into `parts`. */
void lwi_aim_scale(lwi_key_scale *scale, int buckets, int parts);

/* How many of so many threads should sort `count` items together. */
static inline int lwi_sort_workers(int threads, int64_t count) {
    return count < LWI_SORT_SHARED_FROM ? 1 : (int)lwi_min(threads, count / LWI_SORT_PER_THREAD);
}

/* The mean size at which buckets of evenly spread keys seldom overflow a leaf. */
static inline int64_t lwi_leaf_fill(int64_t leaf) {
    return leaf - (leaf <= LWI_SORT_SMALL_LEAF ? leaf / 12 : leaf / 20);
}

/* The number's low bits that a bit range leaves out. Keys in a cell no wider are equal. */
static inline int lwi_idle_bits(lwi_key_order order) {
    return order.mask == 0 ? 0 : __builtin_ctzll(order.mask);
}

static inline int lwi_bit_length(uint64_t number) {
    return number == 0 ? 0 : 64 - __builtin_clzll(number);
}

/* Whether there are neither values nor a bit range. */
static inline bool lwi_keys_alone(const lwi_sorter *sorter, const lwi_sort_range *range) {
    return sorter->value_size == 0 &&
           range->order.mask == UINT64_MAX >> (64 - 8 * sorter->key_size);
}

/* Whether the numbers alone give back all that is being sorted. */
static inline bool lwi_numbers_suffice(const lwi_sorter *sorter, const lwi_sort_range *range,
                                       const lwi_key_survey *survey) {
    return lwi_keys_alone(sorter, range) && !survey->nan && !survey->negative_zero;
}

/* Whether they would, but for NaNs. */
static inline bool lwi_only_nans_intrude(const lwi_sorter *sorter, const lwi_sort_range *range,
                                         const lwi_key_survey *survey) {
    return lwi_keys_alone(sorter, range) && survey->nan && !survey->negative_zero;
}

static inline const lwi_key_kernels *lwi_kernels_for(const lwi_sorter *sorter,
                                                     const lwi_sort_range *range) {
    return (range->floats ? sorter->kernels->floats : sorter->kernels->integers)[sorter->key_size];
}

static inline void lwi_find_buckets(const lwi_sorter *sorter, const lwi_sort_range *range,
                                    const lwi_key_scale *scale, const void *keys, int count,
                                    uint32_t *buckets) {
    (scale->slope != 0 ? sorter->kernels->floats[sorter->key_size] : lwi_kernels_for(sorter, range))
        ->find_buckets(keys, count, scale, buckets);
}

static inline char *lwi_keys_at(const lwi_sorter *sorter, lwi_sort_side side, int64_t position) {
    return sorter->keys[side] + (size_t)position * sorter->key_size;
}

/* NULL if the side has no values. */
static inline char *lwi_values_at(const lwi_sorter *sorter, lwi_sort_side side, int64_t position) {
    char *values = sorter->values[side];
    return values == NULL ? NULL : values + (size_t)position * sorter->value_size;
}

static inline char *lwi_crew_room(const lwi_sort_crew *crew, int worker) {
    return crew->rooms + (size_t)worker * crew->sorter->room_pitch;
}

/* Whether one thread would still be at this part of a range long after the others had finished. */
static inline bool lwi_needs_crew(const lwi_sort_crew *crew, const lwi_sort_range *range,
                                  int64_t part) {
    const int64_t workers = crew->workers;
    const int64_t fair = lwi_max(range->count / (4 * workers), LWI_SORT_SHARED_FROM);
    return crew->context != NULL && (part > LWI_SORT_LONGEST_TASK || (workers > 1 && part > fair));
}

/* How many tasks a pass over `count` items takes. */
static inline int64_t lwi_crew_pieces(const lwi_sort_crew *crew, int64_t count) {
    return lwi_round_up(lwi_divide_up(count, LWI_SORT_LONGEST_TASK), crew->workers);
}

static inline lwi_sort_range lwi_crew_piece(const lwi_sort_crew *crew, lwi_sort_range range,
                                            int64_t piece) {
    if (crew->context != NULL) {
        const int64_t length = lwi_divide_up(range.count, lwi_crew_pieces(crew, range.count));
        const int64_t skipped = lwi_min(piece * length, range.count);
        range.begin += skipped;
        range.count = lwi_min(length, range.count - skipped);
    }
    return range;
}

/* Runs a task for each piece of a range. */
static inline lw_status lwi_crew_pass(const lwi_sort_crew *crew, const lwi_sort_range *range,
                                      lwi_task *task, void *shared) {
    if (crew->context == NULL) {
        task(shared, 0, 0);
        return LW_OK;
    }
    return lwi_parallel(crew->context, crew->workers, lwi_crew_pieces(crew, range->count), task,
                        shared);
}

#endif
