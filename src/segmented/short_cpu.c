/* The groups become the columns of a matrix, so that a network sorts them all without a shuffle.
 * As in a leaf of the plain sort, it sorts words of a key's leading bits and then its place. */
#include "segmented/host_short.h"

#include "cpu/items.h"
#include "merge/keys.h"
#include "sort/host_network.h"
#include "sort/host_sort.h"

enum { LANES = LWI_WORD_LANES, MOST_CELLS = LWI_LONGEST_SHORT * LANES };

typedef struct matrix {
    _Alignas(LWI_ALIGNMENT) uint32_t words[MOST_CELLS];
    _Alignas(LWI_ALIGNMENT) char keys[MOST_CELLS * sizeof(uint64_t)];
    int rows;
    uint32_t mask; /* the bits of a word that say which cell its key is in */
    unsigned tied; /* the columns whose words may tie where their keys do not */
} matrix;

/* Cells past a group's end repeat a key, which leaves the range of keys as it is. */
LWI_INLINE void load_columns(const char *keys, const lwi_short_batch *batch, matrix *cells,
                             size_t size) {
    const size_t rows = (size_t)cells->rows;
    for (int lane = 0; lane < LANES; lane++) {
        const int group = lane < batch->count ? lane : 0;
        const char *source = keys + (size_t)batch->begins[group] * size;
        const size_t last = (size_t)batch->lengths[group] - 1;
        char *column = cells->keys + (size_t)lane * size;
        for (size_t first = 0; first < rows; first += LWI_SHORTEST_CLASS) {
#pragma GCC unroll 8
            for (size_t row = first; row < first + LWI_SHORTEST_CLASS; row++) {
                memcpy(column + row * LANES * size, source + (row < last ? row : last) * size,
                       size);
            }
        }
    }
}

/* The same for keys of 4 bytes, a square at a time. */
static void load_squares(const char *keys, const lwi_short_batch *batch, matrix *cells) {
    for (int first = 0; first < cells->rows; first += LANES) {
        lwi_u32s square[LANES];
#pragma GCC unroll 16
        for (int lane = 0; lane < LANES; lane++) {
            const int group = lane < batch->count ? lane : 0;
            const int skipped = (int)lwi_min(first, batch->lengths[group] - 1);
            const char *source = keys + (batch->begins[group] + skipped) * 4;
            const int64_t bytes = 4 * lwi_min(batch->lengths[group] - skipped, LANES);
            square[lane] = (lwi_u32s)lwi_select(lwi_first_bytes(bytes),
                                                (lwi_vector)lwi_load_lanes(source, bytes, 4),
                                                lwi_splat(lwi_bits_at(source, 4, 0), 4));
        }
        lwi_transpose_lanes(square, sizeof(uint32_t));
        memcpy(cells->keys + (size_t)first * LWI_VECTOR_BYTES, square, sizeof square);
    }
}

static void sort_words(const lwi_short_batch *batch, matrix *cells) {
    const lwi_i32s lengths = (lwi_i32s)lwi_load(batch->lengths);
    for (int row = 0; row < cells->rows; row++) {
        uint32_t *words = cells->words + (ptrdiff_t)row * LANES;
        lwi_store(words, lwi_load(words) | (lwi_vector)(lengths <= row));
    }
    LWI_CPU(lwi_sort_columns)(cells->words, cells->rows);
}

/* Returns a bit for each column in which two neighbouring words have the same leading bits. */
static unsigned find_ties(const lwi_short_batch *batch, const matrix *cells) {
    const lwi_i32s lengths = (lwi_i32s)lwi_load(batch->lengths);
    lwi_i32s tied = {0};
    for (int row = 1; row < cells->rows; row++) {
        const uint32_t *words = cells->words + (ptrdiff_t)row * LANES;
        const lwi_u32s changed = (lwi_u32s)(lwi_load(words) ^ lwi_load(words - LANES));
        tied |= ((changed & ~cells->mask) == 0) & (lengths > row);
    }
    return (unsigned)lwi_mask_bits((lwi_vector)tied, sizeof(uint32_t));
}

LWI_INLINE bool ties_differ(const matrix *cells, int lane, int length, size_t size) {
    bool differ = false;
    for (const uint32_t *word = cells->words + lane; --length > 0; word += LANES) {
        differ |= ((word[0] ^ word[LANES]) <= cells->mask) &
                  (memcmp(cells->keys + (word[0] & cells->mask) * size,
                          cells->keys + (word[LANES] & cells->mask) * size, size) != 0);
    }
    return differ;
}

/* Item i comes from source[(words[i * LANES] & mask) / spread]. */
LWI_INLINE void gather_column(char *restrict target, const char *source, const uint32_t *words,
                              uint32_t mask, unsigned spread, size_t length, size_t size) {
#pragma GCC unroll 4
    for (size_t row = 0; row < length; row++) {
        lwi_copy_item(target + row * size, source + (words[row * LANES] & mask) / spread * size,
                      size);
    }
}

static void write_values(const lwi_segmented_job *job, int64_t begin, size_t length,
                         const uint32_t *words, uint32_t mask) {
    const size_t size = job->sort.value_size;
    char *target = (char *)job->sort.sorted_values + (size_t)begin * size;
    if (job->sort.values == NULL) {
        const int64_t first = job->shape.kind == LW_SEGMENTS ? begin : 0;
        for (size_t row = 0; row < length; row++) {
            const int64_t position = first + (words[row * LANES] & mask) / LANES;
            if (size == sizeof(int64_t)) {
                ((int64_t *)target)[row] = position;
            } else {
                ((uint32_t *)target)[row] = (uint32_t)position;
            }
        }
        return;
    }
    const char *source = (const char *)job->sort.values + (size_t)begin * size;
    char spare[LWI_LONGEST_SHORT * LW_MAX_VALUE_SIZE];
    if (source == target) {
        source = memcpy(spare, source, length * size);
    }
    if (size == 4) {
        gather_column(target, source, words, mask, LANES, length, 4);
    } else if (size == 8) {
        gather_column(target, source, words, mask, LANES, length, 8);
    } else {
        gather_column(target, source, words, mask, LANES, length, size);
    }
}

static void order_columns(const lwi_sort_job *sort, lwi_short_batch *batch, matrix *cells) {
    const lwi_sorter sorter = {.kernels = &LWI_CPU(lwi_sort_kernels),
                               .key_size = (size_t)lwi_lane_size(sort->type),
                               .keys = {[LWI_IN_INPUT] = cells->keys}};
    const int count = cells->rows * LANES;
    lwi_sort_range range = {
        .count = count, .floats = lwi_is_float(sort->type), .order = sort->order};
    const lwi_key_survey survey = lwi_survey_alone(&sorter, &range);
    const lwi_key_kernels *kernels = lwi_kernels_for(&sorter, &range);
    const int position_bits = __builtin_ctz((unsigned)count);
    lwi_key_scale scale = lwi_fit_scale(&sorter, &range, &survey, 32 - position_bits);
    const bool may_tie = scale.shift > lwi_idle_bits(range.order);
    if (may_tie && batch->uneven) {
        lwi_allow_for_tail(&sorter, &range, &scale);
    }
    batch->uneven = scale.logarithmic;
    scale.position_bits = position_bits;
    cells->mask = (uint32_t)count - 1;
    kernels->find_cells(cells->keys, count, &scale, cells->words);
    sort_words(batch, cells);
    cells->tied = may_tie ? find_ties(batch, cells) : 0;
}

LWI_INLINE unsigned sort_short_as(const lwi_segmented_job *job, lwi_short_batch *batch,
                                  matrix *cells, size_t size) {
    if (size == 4) {
        load_squares(job->sort.keys, batch, cells);
    } else {
        load_columns(job->sort.keys, batch, cells, size);
    }
    order_columns(&job->sort, batch, cells);
    unsigned left = 0;
    for (int lane = 0; lane < batch->count; lane++) {
        const int64_t begin = batch->begins[lane];
        const int length = batch->lengths[lane];
        if ((cells->tied >> lane & 1) != 0 && ties_differ(cells, lane, length, size)) {
            left |= 1U << lane;
            continue;
        }
        if (job->sort.sorted_keys != NULL) {
            gather_column((char *)job->sort.sorted_keys + (size_t)begin * size, cells->keys,
                          cells->words + lane, cells->mask, 1, (size_t)length, size);
        }
        if (job->sort.value_size != 0) {
            write_values(job, begin, (size_t)length, cells->words + lane, cells->mask);
        }
    }
    batch->uneven |= left != 0;
    return left;
}

unsigned LWI_CPU(lwi_sort_short)(const lwi_segmented_job *job, lwi_short_batch *batch, int rows) {
    matrix cells;
    if (LWI_CPU(lwi_sort_short_keys)(&job->sort, batch, rows, (lwi_u32s *)cells.words)) {
        for (int lane = 0; job->sort.value_size != 0 && lane < batch->count; lane++) {
            write_values(job, batch->begins[lane], (size_t)batch->lengths[lane], cells.words + lane,
                         (1U << LWI_SHORT_CELL_BITS) - 1);
        }
        return 0;
    }
    cells.rows = rows;
    switch (lwi_lane_size(job->sort.type)) {
    case 1:
        return sort_short_as(job, batch, &cells, 1);
    case 2:
        return sort_short_as(job, batch, &cells, 2);
    case 4:
        return sort_short_as(job, batch, &cells, 4);
    default:
        return sort_short_as(job, batch, &cells, 8);
    }
}
