#include "harness/grouping.h"
#include "lanewise/move.h"
#include "lanewise/segmented_sort.h"
#include "lanewise/split.h"

enum { MOST_BUCKETS = 256 };

/* A multisplit's `side`. */
typedef struct split_side {
    uint32_t splitters[MOST_BUCKETS - 1];
    int64_t offsets[MOST_BUCKETS + 1];
} split_side;

const bench_grouping *bench_grouping_of(const bench_case *what) {
    for (int kind = 0; kind < BENCH_GROUPINGS; kind++) {
        if (what->extension == &bench_groupings[kind].extension) {
            return &bench_groupings[kind];
        }
    }
    return NULL;
}

static lw_status sort(const bench_work *work) {
    return lw_segmented_sort(work->context, LW_U32, work->input, work->shape, work->output, NULL);
}

static lw_status make_splitters(const bench_work *work, void *side) {
    const int bits = bench_grouping_of(work->what)->bits;
    split_side made = {0};
    for (uint32_t bucket = 1; bucket < 1U << bits; bucket++) {
        made.splitters[bucket - 1] = bucket << (32 - bits);
    }
    return lw_copy(work->context, &made, sizeof made, side);
}

static lw_status split(const bench_work *work) {
    const bench_grouping *kind = bench_grouping_of(work->what);
    split_side *side = (split_side *)work->side;
    const lw_mapper mapper =
        kind->by_splitters ? lw_by_splitters(side->splitters) : lw_by_bits(32 - kind->bits);
    if (kind->extension.side_output_size == 0) {
        return lw_multisplit(work->context, LW_U32, work->input, work->count, mapper,
                             1 << kind->bits, work->output, side->offsets);
    }
    return lw_multisplit_pairs(work->context, LW_U32, work->input, sizeof(uint32_t), work->input,
                               work->count, mapper, 1 << kind->bits, work->output,
                               work->side_output, side->offsets);
}

const bench_grouping bench_groupings[BENCH_GROUPINGS] = {
    [BENCH_SEGMENTED] = {.extension = {.run = sort}},
    [BENCH_SPLIT_32] = {{.run = split, .make_side = make_splitters}, .bits = 5},
    [BENCH_SPLIT_32_PAIRS] = {{split, make_splitters, .side_output_size = sizeof(uint32_t)},
                              .bits = 5},
    [BENCH_SPLIT_32_SPLITTERS] = {{.run = split, .make_side = make_splitters},
                                  .bits = 5,
                                  .by_splitters = true},
    [BENCH_SPLIT_256] = {{.run = split, .make_side = make_splitters}, .bits = 8},
};
