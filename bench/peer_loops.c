/* The loops that a C programmer would write, on one thread. Sums are kept in doubles so that they
 * can serve as a check. */
#include "harness/coding.h"
#include "harness/hashing.h"
#include "harness/ordering.h"
#include "harness/sparse.h"
#include "peers.h"

#include <string.h>

static void sum(const bench_work *work, const float *input) {
    double total = 0;
    for (int64_t i = 0; i < work->count; i++) {
        total += input[i];
    }
    *(float *)work->output = (float)total;
}

static void minmax(const bench_work *work, const float *input) {
    float least = input[0];
    float greatest = input[0];
    for (int64_t i = 1; i < work->count; i++) {
        least = input[i] < least ? input[i] : least;
        greatest = input[i] > greatest ? input[i] : greatest;
    }
    *(float *)work->output = least;
    *(float *)work->side_output = greatest;
}

static void argmin(const bench_work *work, const float *input) {
    const lw_shape shape = work->shape;
    for (int64_t group = 0; group < shape.groups; group++) {
        const int64_t begin = shape.offsets ? shape.offsets[group] : group * shape.pitch;
        const int64_t end = shape.offsets ? shape.offsets[group + 1] : begin + shape.length;
        int64_t best = -1;
        float least = __builtin_inff();
        for (int64_t i = begin; i < end; i++) {
            if (input[i] < least) {
                least = input[i];
                best = i - begin;
            }
        }
        ((int64_t *)work->output)[group] = best;
    }
}

static void scan(const bench_work *work, const float *input, float *output) {
    const uint8_t *heads = work->side;
    for (int64_t begin = 0; begin < work->count; begin += work->shape.length) {
        double total = 0;
        for (int64_t i = begin; i < begin + work->shape.length; i++) {
            total = heads != NULL && heads[i] ? input[i] : total + input[i];
            output[i] = (float)total;
        }
    }
}

/* Stores every element and advances past the kept ones, which avoids a branch. */
static void compact(const bench_work *work, const float *input, float *output) {
    const uint8_t *flags = work->side;
    int64_t end = work->count;
    while (end > 0 && !flags[end - 1]) {
        end--;
    }
    int64_t kept = 0;
    for (int64_t i = 0; i < end; i++) {
        output[kept] = input[i];
        kept += flags[i] != 0;
    }
    *(int64_t *)work->side_output = kept;
}

static void move(const bench_work *work, const float *input, float *output) {
    const bench_operation operation = work->what->operation;
    const uint32_t *indices = work->side;
    const int64_t count = work->count;
    for (int64_t i = 0; operation == BENCH_FILL && i < count; i++) {
        output[i] = BENCH_FILL_VALUE;
    }
    for (int64_t i = 0; operation == BENCH_GATHER && i < count; i++) {
        output[i] = input[indices[i]];
    }
    for (int64_t i = 0; operation == BENCH_SCATTER && i < count; i++) {
        output[indices[i]] = input[i];
    }
}

static void histogram(const bench_work *work) {
    int64_t counts[BENCH_BINS] = {0};
    for (int64_t i = 0; work->what->type == LW_U8 && i < work->count; i++) {
        counts[((const uint8_t *)work->input)[i]]++;
    }
    for (int64_t i = 0; work->what->type == LW_F32 && i < work->count; i++) {
        const float value = ((const float *)work->input)[i];
        if (value >= 0 && value < 1) {
            counts[(int)(value * BENCH_BINS)]++;
        }
    }
    memcpy(work->output, counts, sizeof counts);
}

static lw_status merge(const bench_work *work) {
    const uint32_t *keys = work->side;
    const uint32_t *values = work->what->extension == &bench_merge_pairs ? work->input : NULL;
    const int64_t count = work->count;
    int64_t a = 0;
    int64_t b = count / 2;
    for (int64_t i = 0; i < count; i++) {
        const bool takes_a = b == count || (a < count / 2 && keys[a] <= keys[b]);
        ((uint32_t *)work->output)[i] = keys[takes_a ? a : b];
        if (values != NULL) {
            ((uint32_t *)work->side_output)[i] = values[takes_a ? a : b];
        }
        a += takes_a;
        b += !takes_a;
    }
    return LW_OK;
}

static lw_status find_runs(const bench_work *work) {
    const uint32_t *keys = work->side;
    const uint32_t *values = work->input;
    const bench_extension *kind = work->what->extension;
    for (int64_t begin = 0, end = 0, run = 0; begin < work->count; begin = end, run++) {
        uint32_t sum = 0;
        for (; end < work->count && keys[end] == keys[begin]; end++) {
            sum += kind == &bench_sum_by_key ? values[end] : 0;
        }
        ((uint32_t *)work->output)[run] = keys[begin];
        if (kind == &bench_run_lengths) {
            ((int64_t *)work->side_output)[run] = end - begin;
        } else if (kind == &bench_sum_by_key) {
            ((uint32_t *)work->side_output)[run] = sum;
        }
    }
    return LW_OK;
}

static lw_status move_to_front(const bench_work *work) {
    const uint8_t *input = work->input;
    const bool inverse = work->what->extension == &bench_unmtf;
    uint8_t list[UINT8_MAX + 1];
    for (size_t place = 0; place < sizeof list; place++) {
        list[place] = (uint8_t)place;
    }
    for (int64_t i = 0; i < work->count; i++) {
        const size_t place =
            inverse ? input[i] : (uint8_t *)memchr(list, input[i], sizeof list) - list;
        const uint8_t symbol = list[place];
        memmove(list + 1, list, place);
        list[0] = symbol;
        ((uint8_t *)work->output)[i] = inverse ? symbol : (uint8_t)place;
    }
    return LW_OK;
}

static lw_status run_loop(const bench_work *work) {
    switch (work->what->operation) {
    case BENCH_SUM:
        sum(work, work->input);
        break;
    case BENCH_MINMAX:
        minmax(work, work->input);
        break;
    case BENCH_ARGMIN:
        argmin(work, work->input);
        break;
    case BENCH_SCAN:
        scan(work, work->input, work->output);
        break;
    case BENCH_COMPACT:
        compact(work, work->input, work->output);
        break;
    case BENCH_HISTOGRAM:
        histogram(work);
        break;
    default:
        move(work, work->input, work->output);
    }
    return LW_OK;
}

#define DEFINE_PRODUCT(name, Number)                                                               \
    static void name(const lw_csr *matrix, const Number *x, Number y[]) {                          \
        const Number *values = matrix->values;                                                     \
        const int32_t *indices = matrix->indices;                                                  \
        const int32_t *offsets = matrix->offsets;                                                  \
        for (int64_t row = 0; row < matrix->rows; row++) {                                         \
            Number total = 0;                                                                      \
            for (int32_t at = offsets[row]; at < offsets[row + 1]; at++) {                         \
                total += values[at] * x[indices[at]];                                              \
            }                                                                                      \
            y[row] = total;                                                                        \
        }                                                                                          \
    }

DEFINE_PRODUCT(multiply_floats, float)
DEFINE_PRODUCT(multiply_doubles, double)

static lw_status multiply(const bench_work *work) {
    const bench_product product = bench_product_of(work);
    if (product.matrix.type == LW_F32) {
        multiply_floats(&product.matrix, product.x, work->output);
    } else {
        multiply_doubles(&product.matrix, product.x, work->output);
    }
    return LW_OK;
}

static const bench_peer *peer_for(const bench_case *what) {
    static const bench_peer loop = {"loop", .run = run_loop};
    static const bench_peer merging_loop = {"loop", .run = merge};
    static const bench_peer runs_loop = {"loop", .run = find_runs};
    static const bench_peer list_loop = {"loop", .run = move_to_front};
    if (what->extension == &bench_mtf || what->extension == &bench_unmtf) {
        return &list_loop;
    }
    static const bench_peer product_loop = {"loop", .run = multiply};
    if (bench_is_spmv(what)) {
        return &product_loop;
    }
    if (bench_is_runs(what)) {
        return &runs_loop;
    }
#ifdef BENCH_WITH_ABSEIL
    if (bench_is_hashing(what)) {
        return bench_abseil_peer(what);
    }
#endif
    if (what->operation == BENCH_EXTENDED) {
        const bool merges =
            what->extension == &bench_merge || what->extension == &bench_merge_pairs;
        return merges ? &merging_loop : NULL;
    }
    if (what->operation < BENCH_SORT) {
        return &loop;
    }
#ifdef BENCH_WITH_VQSORT
    return &bench_vqsort;
#else
    return NULL;
#endif
}

static lw_status compare(const bench_comparison *comparison, int64_t *word) {
    int64_t agreed = 0;
    while (agreed < comparison->words && bench_words_agree(comparison, agreed)) {
        agreed++;
    }
    *word = agreed;
    return LW_OK;
}

const bench_rivals bench_cpu_rivals = {peer_for, compare, NULL};
