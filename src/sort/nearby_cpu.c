/* Sorting keys that lie near their places.
 *
 * Each 16 neighbours are a column, and a tile is a vector of columns. A cell of up to 17 keys
 * touches two columns at most, and no more than 8 of its keys are in the wrong one. So once the
 * columns are sorted, comparing the top half of each with the next one's mirrored bottom half gives
 * each its own keys, in bitonic order. No comparator moves a key out of its cell, however large. */
#include "sort/host_network.h"
#include "sort/network_rows.h"

enum { ROWS = LWI_LARGEST_NEARBY_CELL - 1, TILE_BYTES = ROWS * LWI_VECTOR_BYTES };

/* Sorts the tile before the last column of `keys`, whose first column is the last of the previous
 * call's. `carried` takes that column from one call to the next. */
LWI_INLINE void sort_tile(lw_type type, lwi_row_coding coding, const char *keys, lwi_u32s *carried,
                          char *sorted) {
    const int size = lwi_lane_size(type);
    const int lanes = LWI_VECTOR_BYTES / size;
    lwi_u32s rows[ROWS];
    LWI_UNROLLED for (int square = 0; square < ROWS; square += lanes) {
        LWI_UNROLLED for (int i = 0; i < lanes; i++) {
            const lwi_u32s bits = (lwi_u32s)lwi_load(keys + (ptrdiff_t)(i * ROWS + square) * size);
            rows[square + i] = lwi_encode_row(size, coding, bits);
        }
        lwi_transpose_lanes(rows + square, size);
    }
    lwi_sort_rows(type, rows, ROWS);
    LWI_UNROLLED for (int low = 0; low < ROWS / 2; low++) {
        const int high = ROWS - 1 - low;
        lwi_u32s top =
            (lwi_u32s)lwi_shift_up((lwi_vector)rows[high], (lwi_vector)carried[high], size);
        lwi_u32s bottom = rows[low];
        carried[high] = rows[high];
        lwi_order_rows(type, &top, &bottom);
        rows[high] = top;
        rows[low] = (lwi_u32s)lwi_shift_up((lwi_vector)bottom, (lwi_vector)carried[low], size);
        carried[low] = bottom;
    }
    lwi_finish_rows(type, rows, ROWS);
    LWI_UNROLLED for (int square = 0; square < ROWS; square += lanes) {
        lwi_transpose_lanes(rows + square, size);
        LWI_UNROLLED for (int i = 0; i < lanes; i++) {
            lwi_store(sorted + (ptrdiff_t)(i * ROWS + square) * size,
                      (lwi_vector)lwi_decode_row(size, coding, rows[square + i]));
        }
    }
}

/* Tiles at either end go through a buffer, where they are padded with the highest key. */
LWI_INLINE void sort_nearby(lw_type type, const char *keys, int64_t count, lwi_key_order order,
                            bool floats, char *sorted) {
    const int size = lwi_lane_size(type);
    const lwi_row_coding coding = lwi_choose_coding(size, order, floats);
    const lwi_u32s lowest = (lwi_u32s)lwi_splat(type == LW_U32 ? 0 : (uint64_t)INT64_MIN, size);
    const lwi_u32s highest_key = lwi_decode_row(size, coding, ~lowest);
    lwi_u32s carried[ROWS];
    lwi_u32s edge[ROWS];
    for (int i = 0; i < ROWS; i++) {
        carried[i] = lowest;
    }
    const int64_t bytes = count * size;
    for (int64_t read = 0, written = -ROWS * size; written < bytes;
         read += TILE_BYTES, written += TILE_BYTES) {
        const bool padded = read + TILE_BYTES > bytes;
        for (int i = 0; padded && i < ROWS; i++) {
            edge[i] = highest_key;
        }
        if (padded && read < bytes) {
            memcpy(edge, keys + read, (size_t)(bytes - read));
        }
        const bool clipped = written < 0 || written + TILE_BYTES > bytes;
        sort_tile(type, coding, padded ? (const char *)edge : keys + read, carried,
                  clipped ? (char *)edge : sorted + written);
        if (clipped) {
            const int64_t begin = lwi_max(0, written);
            memcpy(sorted + begin, (const char *)edge + (begin - written),
                   (size_t)(lwi_min(bytes, written + TILE_BYTES) - begin));
        }
    }
}

void LWI_CPU(lwi_sort_nearby)(const void *keys, int64_t count, size_t size, lwi_key_order order,
                              bool floats, void *sorted) {
    if (size == sizeof(uint32_t)) {
        sort_nearby(LW_U32, keys, count, order, floats, sorted);
    } else {
        sort_nearby(LW_I64, keys, count, order, floats, sorted);
    }
}

int LWI_CPU(lwi_place_cells)(uint32_t *counts, int cells, uint32_t *large, int most_large) {
    lwi_u32s before = {0};
    int listed = 0;
    for (int first = 0; first < cells; first += LWI_WORD_LANES) {
        const lwi_u32s own = (lwi_u32s)lwi_load(counts + first);
        lwi_u32s sums = own;
        LWI_UNROLLED for (int bytes = 4; bytes < LWI_VECTOR_BYTES; bytes *= 2) {
            sums += (lwi_u32s)lwi_scan_partners((lwi_vector)sums, (lwi_vector){0}, bytes, 4);
        }
        lwi_store(counts + first, (lwi_vector)(before + sums - own));
        before += (lwi_u32s)lwi_splat_last((lwi_vector)sums, 4);
        const lwi_i32s is_large = (lwi_i32s)own > LWI_LARGEST_NEARBY_CELL;
        for (uint64_t bits = lwi_mask_bits((lwi_vector)is_large, 4);
             listed < most_large && bits != 0; bits &= bits - 1) {
            large[listed++] = (uint32_t)(first + __builtin_ctzll(bits));
        }
    }
    return listed;
}
