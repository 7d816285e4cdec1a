/* The list of operations, and the sizes at which their cases are drawn. */
#include "draw.h"

extern const operation unique, run_lengths, reduce_by_key;
extern const operation reduce, minmax, argmin, argmax, key_value, scan, compact, compact_nonzero,
    count_nonzero, fill, copy, gather, scatter, histogram, bincount, sort, sort_pairs, argsort;

extern const operation sort_columns, argsort_columns, merge, merge_pairs, search_sorted,
    argsort_strings;
extern const operation tridiagonal, spmv, list_rank, list_order;
extern const operation suffix_array, bwt, unbwt;
extern const operation mtf, unmtf, huffman_table, huffman_encode, huffman_decode;
extern const operation segmented_sort, segmented_pairs, segmented_argsort, top_k, multisplit;

extern const operation pairwise_distances, nearest_point, knn_once;
extern const operation random_numbers, vector_fill, vector_combine, vector_dots, vector_totals;

const operation *const operations[] = {&random_numbers,
                                       &vector_fill,
                                       &vector_combine,
                                       &vector_dots,
                                       &vector_totals,
                                       &segmented_sort,
                                       &segmented_pairs,
                                       &segmented_argsort,
                                       &top_k,
                                       &multisplit,
                                       &sort_columns,
                                       &argsort_columns,
                                       &merge,
                                       &merge_pairs,
                                       &search_sorted,
                                       &argsort_strings,
                                       &suffix_array,
                                       &bwt,
                                       &unbwt,
                                       &mtf,
                                       &unmtf,
                                       &huffman_table,
                                       &huffman_encode,
                                       &huffman_decode,
                                       &unique,
                                       &run_lengths,
                                       &reduce_by_key,
                                       &reduce,
                                       &minmax,
                                       &argmin,
                                       &argmax,
                                       &key_value,
                                       &scan,
                                       &compact,
                                       &compact_nonzero,
                                       &count_nonzero,
                                       &fill,
                                       &copy,
                                       &gather,
                                       &scatter,
                                       &histogram,
                                       &bincount,
                                       &sort,
                                       &sort_pairs,
                                       &argsort,
                                       &tridiagonal,
                                       &spmv,
                                       &list_rank,
                                       &list_order,
                                       &pairwise_distances,
                                       &nearest_point,
                                       &knn_once,
                                       NULL};

/* Each doubling of the size gets as many cases as fit its budget of elements, within limits. */
static const struct {
    int highest_octave;
    int64_t budget;
    int most_cases;
} tiers[] = {[SMALL] = {17, 1 << 19, 20},
             [NORMAL] = {21, 1 << 20, 60},
             [LARGE] = {24, 1 << 21, 20},
             [HUGE_ARRAYS] = {24, 1 << 21, 20}};

static int64_t cases_in_octave(const session *on, const operation *drawn, int octave) {
    const int64_t fitting = least(tiers[on->tier].budget >> octave, tiers[on->tier].most_cases);
    const int64_t cases = greatest(1, fitting) * drawn->weight * on->rounds;
    /* Host arrays reach the same kernels, so only their staging needs cases. */
    return on->kind == HOST_ARRAYS
               ? (octave < tiers[on->tier].highest_octave - 1) * greatest(1, cases / 8)
               : cases;
}

static void run_case(const session *on, const operation *drawn, int64_t index, int64_t count) {
    if (on->only_case == -1 ? index % on->every == 0 : on->only_case == index) {
        trial *t = trial_draw(on, drawn, VARIED, index, count);
        trial_run(t, on->context);
        trial_free(t);
    }
}

void run_drawn_cases(const session *on, const operation *drawn) {
    uint64_t sizes = on->seed;
    int64_t index = 0;
    for (; index < TYPE_COUNT; index++) {
        run_case(on, drawn, index, 0);
    }
    for (int octave = 2; octave <= tiers[on->tier].highest_octave; octave++) {
        for (int64_t i = 0; i < cases_in_octave(on, drawn, octave); i++) {
            run_case(on, drawn, index++, size_in_octave(&sizes, octave));
        }
    }
}

void for_every_operation(const session *on, trial_style style, int each, int64_t count,
                         void (*check)(trial *t)) {
    int64_t index = 0;
    for (const operation *const *drawn = operations; *drawn != NULL; drawn++) {
        for (int i = 0; i < each * on->rounds; i++) {
            trial *t = trial_draw(on, *drawn, style, index++, count);
            check(t);
            trial_free(t);
        }
    }
}

int64_t parallel_count(const session *on) {
    return on->tier == SMALL ? 40001 : 600001;
}
