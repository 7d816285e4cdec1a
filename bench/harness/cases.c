/* The cases, and how lanewise does each through its public interface. */
#include "harness/coding.h"
#include "harness/grouping.h"
#include "harness/harness.h"
#include "harness/hashing.h"
#include "harness/linear.h"
#include "harness/ordering.h"
#include "harness/sparse.h"
#include "harness/vectors.h"
#include "lanewise/compact.h"
#include "lanewise/histogram.h"
#include "lanewise/move.h"
#include "lanewise/reduce.h"
#include "lanewise/scan.h"
#include "lanewise/sort.h"

const bench_case bench_cases[] = {
    {"sum", BENCH_SUM, .type = LW_F32},
    {"minmax", BENCH_MINMAX, .type = LW_F32},
    {"argmin", BENCH_ARGMIN, .type = LW_F32},
    {"argmin-rows-8", BENCH_ARGMIN, LW_F32, .row_length = 8},
    {"argmin-rows-64", BENCH_ARGMIN, LW_F32, .row_length = 64},
    {"argmin-rows-1024", BENCH_ARGMIN, LW_F32, .row_length = 1024},
    {"argmin-rows-2^22", BENCH_ARGMIN, LW_F32, .row_length = 1 << 22},
    {"argmin-segments", BENCH_ARGMIN, LW_F32, .side = BENCH_OFFSETS},
    {"scan", BENCH_SCAN, .type = LW_F32},
    {"scan-rows-1000", BENCH_SCAN, LW_F32, .row_length = 1000},
    {"scan-segments", BENCH_SCAN, LW_F32, .side = BENCH_HEADS},
    {"compact", BENCH_COMPACT, LW_F32, .side = BENCH_FLAGS},
    {"hash-insert-u32", BENCH_EXTENDED, LW_U32, .data_dependent = true,
     .extension = &bench_map_insert},
    {"hash-insert-u64", BENCH_EXTENDED, LW_U64, .extension = &bench_map_insert},
    {"hash-find-u32", BENCH_EXTENDED, LW_U32, .data_dependent = true, .extension = &bench_map_find},
    {"hash-find-u64", BENCH_EXTENDED, LW_U64, .extension = &bench_map_find},
    {"hash-ids-u32", BENCH_EXTENDED, LW_U32, .data_dependent = true,
     .extension = &bench_number_keys},
    {"hash-ids-u64", BENCH_EXTENDED, LW_U64, .extension = &bench_number_keys},
    {"unique-2", BENCH_EXTENDED, LW_U32, .bits = 1, .extension = &bench_unique},
    {"unique-16", BENCH_EXTENDED, LW_U32, .bits = 4, .extension = &bench_unique},
    {"unique-1024", BENCH_EXTENDED, LW_U32, .bits = 10, .extension = &bench_unique},
    {"run-lengths-2", BENCH_EXTENDED, LW_U32, .bits = 1, .extension = &bench_run_lengths},
    {"run-lengths-16", BENCH_EXTENDED, LW_U32, .bits = 4, .extension = &bench_run_lengths},
    {"run-lengths-1024", BENCH_EXTENDED, LW_U32, .bits = 10, .extension = &bench_run_lengths},
    {"by-key-2", BENCH_EXTENDED, LW_U32, .bits = 1, .extension = &bench_sum_by_key},
    {"by-key-16", BENCH_EXTENDED, LW_U32, .bits = 4, .extension = &bench_sum_by_key},
    {"by-key-1024", BENCH_EXTENDED, LW_U32, .bits = 10, .extension = &bench_sum_by_key},
    {"fill", BENCH_FILL, .type = LW_F32},
    {"uniform-f32", BENCH_EXTENDED, LW_F32, .extension = &bench_uniform},
    {"uniform-f64", BENCH_EXTENDED, LW_F64, .extension = &bench_uniform},
    {"normal-f32", BENCH_EXTENDED, LW_F32, .extension = &bench_normal},
    {"normal-f64", BENCH_EXTENDED, LW_F64, .extension = &bench_normal},
    {"scale-f32", BENCH_EXTENDED, LW_F32, .extension = &bench_scale},
    {"axpy-f32", BENCH_EXTENDED, LW_F32, .extension = &bench_axpy},
    {"axpy-f64", BENCH_EXTENDED, LW_F64, .extension = &bench_axpy},
    {"dot-f32", BENCH_EXTENDED, LW_F32, .extension = &bench_dot},
    {"dot-f64", BENCH_EXTENDED, LW_F64, .extension = &bench_dot},
    {"largest-norm-f32", BENCH_EXTENDED, LW_F32, .extension = &bench_largest_norm},
    {"largest-norm-f64", BENCH_EXTENDED, LW_F64, .extension = &bench_largest_norm},
    {"norms-f32", BENCH_EXTENDED, LW_F32, .extension = &bench_norms},
    {"norms-f64", BENCH_EXTENDED, LW_F64, .extension = &bench_norms},
    {"fire-step-f32", BENCH_EXTENDED, LW_F32, .extension = &bench_fire_step},
    {"gather", BENCH_GATHER, LW_F32, .side = BENCH_INDICES},
    {"scatter", BENCH_SCATTER, LW_F32, .side = BENCH_PERMUTATION},
    {"histogram", BENCH_HISTOGRAM, LW_F32, .data_dependent = true},
    {"bincount-u8", BENCH_HISTOGRAM, LW_U8, .data_dependent = true},
    {"mtf", BENCH_EXTENDED, LW_U8, .data_dependent = true, .extension = &bench_mtf},
    {"unmtf", BENCH_EXTENDED, LW_U8, .data_dependent = true, .extension = &bench_unmtf},
    {"huffman-encode", BENCH_EXTENDED, LW_U8, .data_dependent = true,
     .extension = &bench_huffman_encode},
    {"huffman-decode", BENCH_EXTENDED, LW_U8, .data_dependent = true,
     .extension = &bench_huffman_decode},
    {"sort-i16", BENCH_SORT, LW_I16, .data_dependent = true},
    {"sort-u32", BENCH_SORT, LW_U32, .data_dependent = true},
    {"sort-f32", BENCH_SORT, LW_F32, .data_dependent = true},
    {"sort-u64", BENCH_SORT, LW_U64, .data_dependent = true},
    {"sort-f64", BENCH_SORT, LW_F64, .data_dependent = true},
    {"sort-u64-24bit", BENCH_SORT, LW_U64, .bits = 24},
    {"sort-pairs-u32", BENCH_SORT_PAIRS, LW_U32, BENCH_POSITIONS, .data_dependent = true},
    {"argsort-u32", BENCH_ARGSORT, LW_U32, .side = BENCH_POSITIONS},
    {"segsort-rows-8", BENCH_EXTENDED, LW_U32, .row_length = 8,
     .extension = &bench_groupings[BENCH_SEGMENTED].extension},
    {"segsort-rows-64", BENCH_EXTENDED, LW_U32, .row_length = 64,
     .extension = &bench_groupings[BENCH_SEGMENTED].extension},
    {"segsort-rows-1024", BENCH_EXTENDED, LW_U32, .row_length = 1024,
     .extension = &bench_groupings[BENCH_SEGMENTED].extension},
    {"segsort-rows-10000", BENCH_EXTENDED, LW_U32, .row_length = 10000,
     .extension = &bench_groupings[BENCH_SEGMENTED].extension},
    {"segsort-rows-2^22", BENCH_EXTENDED, LW_U32, .row_length = 1 << 22,
     .extension = &bench_groupings[BENCH_SEGMENTED].extension},
    {"segsort-segments", BENCH_EXTENDED, LW_U32, BENCH_OFFSETS, .data_dependent = true,
     .extension = &bench_groupings[BENCH_SEGMENTED].extension},
    {"split-32", BENCH_EXTENDED, LW_U32, .data_dependent = true,
     .extension = &bench_groupings[BENCH_SPLIT_32].extension},
    {"split-32-pairs", BENCH_EXTENDED, LW_U32,
     .extension = &bench_groupings[BENCH_SPLIT_32_PAIRS].extension},
    {"split-splitters", BENCH_EXTENDED, LW_U32,
     .extension = &bench_groupings[BENCH_SPLIT_32_SPLITTERS].extension},
    {"split-256", BENCH_EXTENDED, LW_U32, .extension = &bench_groupings[BENCH_SPLIT_256].extension},
    {"gtsv-32-f32", BENCH_EXTENDED, LW_F32, .row_length = 32, .extension = &bench_tridiagonal},
    {"gtsv-512-f32", BENCH_EXTENDED, LW_F32, .row_length = 512, .extension = &bench_tridiagonal},
    {"gtsv-512-f64", BENCH_EXTENDED, LW_F64, .row_length = 512, .extension = &bench_tridiagonal},
    {"gtsv-one-f32", BENCH_EXTENDED, LW_F32, .extension = &bench_tridiagonal},
    {"spmv-stencil-f32", BENCH_EXTENDED, LW_F32, .extension = &bench_spmv[BENCH_STENCIL]},
    {"spmv-stencil-f64", BENCH_EXTENDED, LW_F64, .extension = &bench_spmv[BENCH_STENCIL]},
    {"spmv-banded-f32", BENCH_EXTENDED, LW_F32, .extension = &bench_spmv[BENCH_BANDED]},
    {"spmv-random-f32", BENCH_EXTENDED, LW_F32, .extension = &bench_spmv[BENCH_RANDOM_COLUMNS]},
    {"spmv-random-f64", BENCH_EXTENDED, LW_F64, .extension = &bench_spmv[BENCH_RANDOM_COLUMNS]},
    {"spmv-uneven-f32", BENCH_EXTENDED, LW_F32, .extension = &bench_spmv[BENCH_UNEVEN_ROWS]},
    {"list-rank", BENCH_EXTENDED, LW_U32, .extension = &bench_list_rank},
    {"mergesort-u32", BENCH_EXTENDED, LW_U32, .extension = &bench_one_column},
    {"columns-2xu32", BENCH_EXTENDED, LW_U32, BENCH_INDICES, .data_dependent = true,
     .extension = &bench_two_columns},
    {"merge-u32", BENCH_EXTENDED, LW_U32, .extension = &bench_merge},
    {"merge-pairs-u32", BENCH_EXTENDED, LW_U32, .extension = &bench_merge_pairs},
    {"search-u32", BENCH_EXTENDED, LW_U32, .data_dependent = true, .extension = &bench_search},
    {"strings-words", BENCH_EXTENDED, LW_U32, .extension = &bench_words},
    {"strings-urls", BENCH_EXTENDED, LW_U32, .extension = &bench_urls},
};

const int bench_case_count = LWI_COUNT_OF(bench_cases);

const char *const bench_distribution_names[BENCH_DISTRIBUTION_COUNT] = {
    "uniform", "normal", "sorted", "reversed", "skewed", "few-valued"};

static lw_status scan(const bench_work *work) {
    lw_scan_options options;
    lw_scan_options_init(&options);
    options.heads = work->side;
    return lw_scan(work->context, LW_SUM, work->what->type, work->input, work->shape, work->output,
                   &options);
}

static lw_status scatter(const bench_work *work) {
    lw_scatter_options options;
    lw_scatter_options_init(&options);
    options.unique = true;
    return lw_scatter(work->context, lw_type_size(work->what->type), work->input, LW_U32,
                      work->side, work->count, work->output, work->count, &options);
}

lw_status bench_run_ours(const bench_work *work) {
    static const float fill_value = BENCH_FILL_VALUE;
    lw_context *context = work->context;
    const lw_type type = work->what->type;
    const void *input = work->input;
    const int64_t count = work->count;
    void *output = work->output;
    switch (work->what->operation) {
    case BENCH_EXTENDED:
        return work->what->extension->run(work);
    case BENCH_SUM:
        return lw_reduce(context, LW_SUM, type, input, work->shape, output, NULL);
    case BENCH_MINMAX:
        return lw_minmax(context, type, input, work->shape, output, work->side_output);
    case BENCH_ARGMIN:
        return lw_argmin(context, type, input, work->shape, LW_TIES_FIRST, output);
    case BENCH_SCAN:
        return scan(work);
    case BENCH_COMPACT:
        return lw_compact(context, type, input, work->side, count, output, work->side_output, NULL);
    case BENCH_FILL:
        return lw_fill(context, type, &fill_value, count, output);
    case BENCH_GATHER:
        return lw_gather(context, lw_type_size(type), input, count, LW_U32, work->side, count,
                         output);
    case BENCH_SCATTER:
        return scatter(work);
    case BENCH_HISTOGRAM:
        return lwi_is_float(type)
                   ? lw_histogram(context, type, input, count, 0, 1, BENCH_BINS, output)
                   : lw_bincount(context, type, input, count, BENCH_BINS, output);
    case BENCH_SORT:
        return lw_sort(context, type, input, count, output, NULL);
    case BENCH_SORT_PAIRS:
        return lw_sort_pairs(context, type, input, sizeof(uint32_t), work->side, count, output,
                             work->side_output, NULL);
    default:
        return lw_argsort(context, type, input, count, LW_U32, output, NULL);
    }
}

size_t bench_output_bytes(const bench_work *work) {
    const size_t element = lw_type_size(work->what->type);
    switch (work->what->operation) {
    case BENCH_SUM:
    case BENCH_MINMAX:
        return (size_t)work->shape.groups * element;
    case BENCH_ARGMIN:
        return (size_t)work->shape.groups * sizeof(int64_t);
    case BENCH_HISTOGRAM:
        return BENCH_BINS * sizeof(int64_t);
    case BENCH_ARGSORT:
        return (size_t)work->count * sizeof(uint32_t);
    default:
        return (size_t)work->count * element;
    }
}

size_t bench_side_output_bytes(const bench_work *work) {
    switch (work->what->operation) {
    case BENCH_MINMAX:
        return bench_output_bytes(work);
    case BENCH_EXTENDED:
        return (size_t)work->count * work->what->extension->side_output_size;
    case BENCH_COMPACT:
        return sizeof(int64_t);
    case BENCH_SORT_PAIRS:
        return (size_t)work->count * sizeof(uint32_t);
    default:
        return 0;
    }
}
