/* Short groups whose keys are sorted as they are, a group in each column. Keys of 1 or 2 bytes
 * leave room in their words for the cells that they came from, so they may have values.
 *
 * Squares of keys are transposed as words of 4 or 8 bytes. A row of narrower keys is then taken
 * apart into several rows, because their order on the way in does not matter. */
#include "segmented/host_short.h"

#include "sort/host_kernels.h"
#include "sort/host_network.h"
#include "sort/network_rows.h"

/* The groups from `first` on, one for each lane. `size` is a constant. */
typedef struct columns {
    const lwi_short_batch *batch;
    int first;
    int size;
    int rows;
    int shortest; /* of the groups, or 0 if a lane has none */
    lwi_row_coding coding;
    int cell_bits; /* below the key in a word: LWI_SHORT_CELL_BITS or 0 */
    lwi_u32s *words;
} columns;

LWI_INLINE int word_size(int key_size) {
    return key_size == 8 ? 8 : 4;
}

/* The bytes that a lane's group has in the square from `row` on. */
LWI_INLINE int64_t bytes_from(columns in, int lane, int row) {
    if ((in.shortest - row) * in.size >= LWI_VECTOR_BYTES) {
        return LWI_VECTOR_BYTES;
    }
    const int group = in.first + lane;
    const int64_t left = group < in.batch->count ? in.batch->lengths[group] - row : 0;
    return lwi_min(left * in.size, LWI_VECTOR_BYTES);
}

LWI_INLINE int64_t offset_of(columns in, int lane, int row) {
    return (in.batch->begins[in.first + lane] + row) * in.size;
}

/* A mask of the floats whose order among their equals would show: NaN and -0.0. */
LWI_INLINE lwi_vector needs_stability(lwi_vector bits, int size) {
    const lw_type type = size == 8 ? LW_I64 : LW_I32;
    const lwi_vector sign = lwi_splat((uint64_t)1 << (8 * size - 1), size);
    return lwi_equal(bits, sign, type) |
           lwi_less(lwi_splat(lwi_infinity_bits((size_t)size), size), bits & ~sign, type);
}

/* Returns false if some float needs a stable sort. */
LWI_INLINE bool load_columns(columns in, const char *keys, bool floats) {
    const int lanes = LWI_VECTOR_BYTES / word_size(in.size);
    const int packed = word_size(in.size) / in.size;
    const lwi_u32s highest = (lwi_u32s)lwi_splat(in.size == 8 ? INT64_MAX : UINT64_MAX, 8);
    lwi_vector refused = {0};
    for (int row = 0; row < in.rows; row += lanes * packed) {
        lwi_u32s square[LWI_WORD_LANES];
        LWI_UNROLLED for (int lane = 0; lane < lanes; lane++) {
            const int64_t bytes = bytes_from(in, lane, row);
            square[lane] = highest;
            if (bytes <= 0) {
                continue;
            }
            const char *source = keys + offset_of(in, lane, row);
            const bool whole = bytes == LWI_VECTOR_BYTES;
            const lwi_u32s bits =
                whole ? (lwi_u32s)lwi_load(source) : lwi_load_lanes(source, bytes, in.size);
            if (in.size >= 4 && floats) {
                refused |= needs_stability((lwi_vector)bits, in.size);
            }
            const lwi_u32s words = lwi_encode_row(in.size, in.coding, bits);
            square[lane] = whole ? words
                                 : (lwi_u32s)lwi_select(lwi_first_bytes(bytes), (lwi_vector)words,
                                                        (lwi_vector)highest);
        }
        lwi_transpose_lanes(square, word_size(in.size));
        LWI_UNROLLED for (int i = 0; i < lanes; i++) {
            LWI_UNROLLED for (int part = 0; part < packed; part++) {
                in.words[row + i * packed + part] =
                    packed == 1
                        ? square[i]
                        : square[i] >> 8 * in.size * part & (uint32_t)lwi_low_bits(8L * in.size);
            }
        }
    }
    return lwi_mask_bits(refused, 4) == 0;
}

LWI_INLINE void store_columns(columns in, char *keys) {
    const int lanes = LWI_VECTOR_BYTES / word_size(in.size);
    const int packed = word_size(in.size) / in.size;
    for (int row = 0; row < in.rows; row += lanes * packed) {
        lwi_u32s square[LWI_WORD_LANES];
        LWI_UNROLLED for (int i = 0; i < lanes; i++) {
            square[i] = in.words[row + i * packed] >> in.cell_bits;
            LWI_UNROLLED for (int part = 1; part < packed; part++) {
                square[i] |= in.words[row + i * packed + part] >> in.cell_bits
                                                                      << 8 * in.size * part;
            }
        }
        lwi_transpose_lanes(square, word_size(in.size));
        LWI_UNROLLED for (int lane = 0; lane < lanes; lane++) {
            const int64_t bytes = bytes_from(in, lane, row);
            const lwi_vector bits = (lwi_vector)lwi_decode_row(in.size, in.coding, square[lane]);
            if (bytes == LWI_VECTOR_BYTES) {
                lwi_store(keys + offset_of(in, lane, row), bits);
            } else if (bytes > 0) {
                lwi_store_part(keys + offset_of(in, lane, row), bits, bytes);
            }
        }
    }
}

/* Groups that were sorted before a refusal stay sorted, which does a stable sort no harm. */
LWI_INLINE bool sort_keys_as(const lwi_sort_job *sort, const lwi_short_batch *batch, int rows,
                             lwi_u32s *words, int size) {
    const bool floats = lwi_is_float(sort->type);
    columns in = {.batch = batch,
                  .size = size,
                  .rows = rows,
                  .shortest = batch->count == LWI_WORD_LANES ? rows : 0,
                  .coding = lwi_choose_coding(size, sort->order, floats),
                  .cell_bits = size <= 2 && sort->value_size != 0 ? LWI_SHORT_CELL_BITS : 0,
                  .words = words};
    for (int lane = 0; lane < LWI_WORD_LANES; lane++) {
        in.shortest = batch->lengths[lane] < in.shortest ? batch->lengths[lane] : in.shortest;
    }
    for (; in.first < batch->count; in.first += LWI_VECTOR_BYTES / word_size(size)) {
        if (!load_columns(in, sort->keys, floats)) {
            return false;
        }
        for (int row = 0; in.cell_bits != 0 && row < rows; row++) {
            words[row] = words[row] << LWI_SHORT_CELL_BITS |
                         ((lwi_u32s)lwi_lane_numbers(4) + (uint32_t)row * LWI_WORD_LANES);
        }
        if (size == 8) {
            LWI_CPU(lwi_sort_wide_columns)((int64_t *)words, rows);
        } else {
            LWI_CPU(lwi_sort_columns)((uint32_t *)words, rows);
        }
        if (sort->sorted_keys != NULL) {
            store_columns(in, sort->sorted_keys);
        }
    }
    return true;
}

bool LWI_CPU(lwi_sort_short_keys)(const lwi_sort_job *sort, const lwi_short_batch *batch, int rows,
                                  lwi_u32s *words) {
    const int size = lwi_lane_size(sort->type);
    if ((sort->value_size != 0 && size > 2) || sort->order.mask != lwi_low_bits(8L * size)) {
        return false;
    }
    switch (size) {
    case 1:
        return sort_keys_as(sort, batch, rows, words, 1);
    case 2:
        return sort_keys_as(sort, batch, rows, words, 2);
    case 4:
        return sort_keys_as(sort, batch, rows, words, 4);
    default:
        return sort_keys_as(sort, batch, rows, words, 8);
    }
}
