/* The second input holds the values, x, the indices and the offsets. The numbers are -1, 0 and 1,
 * so that every order of summing gives the same bits. */
#include "harness/sparse.h"

#include "core/context.h"
#include "lanewise/move.h"

#include <math.h>

enum { MOST_ELEMENTS = 1 << 26, SIDE_SIZE = 2 * sizeof(double) };

static const int64_t mean_lengths[BENCH_PATTERN_COUNT] = {7, 200, 16, 16};

bool bench_is_spmv(const bench_case *what) {
    bool found = false;
    for (int pattern = 0; pattern < BENCH_PATTERN_COUNT; pattern++) {
        found |= what->extension == &bench_spmv[pattern];
    }
    return found;
}

static bench_pattern pattern_of(const bench_work *work) {
    return (bench_pattern)(work->what->extension - bench_spmv);
}

/* cuSPARSE refuses more entries than a matrix has places, so a small one has shorter rows. */
static int64_t rows_of(const bench_work *work) {
    return lwi_max(lwi_divide_up(work->count, mean_lengths[pattern_of(work)]),
                   (int64_t)ceil(sqrt((double)work->count)));
}

static bench_product lay_out(const bench_work *work, const char *side) {
    const int64_t rows = rows_of(work);
    const int64_t size = (int64_t)lw_type_size(work->what->type);
    const char *x = side + lwi_round_up(work->count * size, 256);
    const char *indices = x + lwi_round_up(rows * size, 256);
    const char *offsets = indices + lwi_round_up(work->count * (int64_t)sizeof(int32_t), 256);
    return (bench_product){
        {rows, rows, work->count, work->what->type, LW_I32, LW_I32, side, indices, offsets}, x};
}

bench_product bench_product_of(const bench_work *work) {
    return lay_out(work, work->side);
}

static void write_numbers(lw_type type, int64_t count, void *numbers) {
    for (int64_t i = 0; i < count; i++) {
        const int number = (int)(bench_hash((uint64_t)(count + i)) % 3) - 1;
        if (type == LW_F32) {
            ((float *)numbers)[i] = (float)number;
        } else {
            ((double *)numbers)[i] = number;
        }
    }
}

static void write_indices(bench_pattern pattern, int64_t rows, int64_t entries, int32_t *indices) {
    const int64_t length = lwi_divide_up(entries, rows);
    const int64_t side = llround(cbrt((double)rows));
    const int64_t stencil[] = {-side * side, -side, -1, 0, 1, side, side * side};
    for (int64_t entry = 0, row = 0; entry < entries; row++) {
        for (int64_t nth = 0; nth < length && entry < entries; nth++, entry++) {
            const int64_t near = row + (pattern == BENCH_STENCIL ? stencil[nth] : nth);
            const uint64_t anywhere = (bench_hash((uint64_t)entry) >> 32) * (uint64_t)rows >> 32;
            indices[entry] =
                (int32_t)(pattern > BENCH_BANDED ? (int64_t)anywhere
                                                 : lwi_max(0, lwi_min(near, rows - 1)));
        }
    }
}

static double weight_of(int64_t row) {
    return 1 / (1 - bench_real(bench_hash(~(uint64_t)row)));
}

static void write_offsets(bench_pattern pattern, int64_t rows, int64_t entries, int32_t *offsets) {
    double total = 0;
    for (int64_t row = 0; row < rows; row++) {
        total += weight_of(row);
    }
    double before = 0;
    for (int64_t row = 0; row < rows; row++) {
        const int64_t start = pattern == BENCH_UNEVEN_ROWS
                                  ? (int64_t)(before / total * (double)entries)
                                  : row * lwi_divide_up(entries, rows);
        offsets[row] = (int32_t)lwi_min(start, entries);
        before += weight_of(row);
    }
    offsets[rows] = (int32_t)entries;
}

static lw_status make_product(const bench_work *work, void *side) {
    enum { MARGIN = 1024 };
    void *memory = NULL;
    LWI_TRY(lwi_host_allocate(work->context, (size_t)work->count * SIDE_SIZE + MARGIN, &memory));
    const bench_product product = lay_out(work, memory);
    const lw_csr *matrix = &product.matrix;
    write_numbers(matrix->type, matrix->entries, (void *)matrix->values);
    write_numbers(matrix->type, matrix->rows, (void *)product.x);
    write_indices(pattern_of(work), matrix->rows, matrix->entries, (int32_t *)matrix->indices);
    write_offsets(pattern_of(work), matrix->rows, matrix->entries, (int32_t *)matrix->offsets);
    const char *end = (const char *)((const int32_t *)matrix->offsets + matrix->rows + 1);
    const lw_status status = lw_copy(work->context, memory, (size_t)(end - (char *)memory), side);
    lwi_host_free(work->context, memory);
    return status;
}

static lw_status multiply(const bench_work *work) {
    const bench_product product = bench_product_of(work);
    return lw_spmv(work->context, &product.matrix, product.x, work->output, NULL);
}

#define PRODUCT                                                                                    \
    { multiply, make_product, SIDE_SIZE, .most_elements = MOST_ELEMENTS }
const bench_extension bench_spmv[BENCH_PATTERN_COUNT] = {PRODUCT, PRODUCT, PRODUCT, PRODUCT};
