/* Pieces of sorting networks on rows that are held in registers. A row is a vector of words, whose
 * type is a constant: LW_U32, a signed integer, or LW_F64 for normal numbers. */
#ifndef LWI_SORT_NETWORK_ROWS_H
#define LWI_SORT_NETWORK_ROWS_H

#include "cpu/simd_sort.h"
#include "sort/key_order.h"

#define LWI_UNROLLED _Pragma("GCC unroll 32")

/* Keys without a bit range, NaN or -0.0 become words in the same order: LW_I64 for keys of 8 bytes,
 * and unsigned ones of their own size for the rest. A word is the key's bits with `flip` inverted,
 * and `negative_flip` too if its top bit is set. */
typedef struct lwi_row_coding {
    lwi_u32s flip;
    lwi_u32s negative_flip;
} lwi_row_coding;

LWI_INLINE lwi_row_coding lwi_choose_coding(int size, lwi_key_order order, bool floats) {
    const uint64_t sign = (uint64_t)1 << (8 * size - 1);
    const uint64_t flip = !floats ? order.flip : order.flip != 0 ? ~sign : sign;
    return (lwi_row_coding){(lwi_u32s)lwi_splat(size == 8 ? flip ^ sign : flip, size),
                            (lwi_u32s)lwi_splat(floats ? ~sign : 0, size)};
}

LWI_INLINE lwi_u32s lwi_fold_signs(int size, lwi_row_coding coding, lwi_u32s bits) {
    const lwi_u32s negative =
        size == 8 ? (lwi_u32s)((lwi_i64s)bits >> 63) : (lwi_u32s)((lwi_i32s)bits >> 31);
    return size < 4 ? bits : bits ^ (negative & coding.negative_flip);
}

LWI_INLINE lwi_u32s lwi_encode_row(int size, lwi_row_coding coding, lwi_u32s bits) {
    return lwi_fold_signs(size, coding, bits) ^ coding.flip;
}

LWI_INLINE lwi_u32s lwi_decode_row(int size, lwi_row_coding coding, lwi_u32s words) {
    return lwi_fold_signs(size, coding, words ^ coding.flip);
}

/* Puts the lesser of each pair of words in the first row. */
LWI_INLINE void lwi_order_rows(lw_type type, lwi_u32s *low, lwi_u32s *high) {
    const lwi_u32s lesser = lwi_lesser_words(*low, *high, type);
    *high = lwi_greater_words(*low, *high, type);
    *low = lesser;
}

/* Sorts each bitonic group of `group` words along the rows. Shuffles are slow to finish, so all the
 * rows take each stage together. */
LWI_INLINE void lwi_finish_lanes(lw_type type, lwi_u32s *rows, int count, int group) {
    LWI_UNROLLED for (int stage = 1; stage <= 5; stage++) {
        LWI_UNROLLED for (int i = 0; i < count; i++) {
            if (group >> stage != 0) {
                rows[i] = lwi_order_blocks(rows[i], (group >> stage) * lwi_lane_size(type), type);
            }
        }
    }
}

/* Sorts the bitonic columns of up to 32 rows. */
LWI_INLINE void lwi_finish_rows(lw_type type, lwi_u32s *rows, int count) {
    LWI_UNROLLED for (int stage = 1; stage <= 5; stage++) {
        const int distance = count >> stage;
        LWI_UNROLLED for (int i = 0; i < count; i++) {
            if (distance != 0 && (i & distance) == 0) {
                lwi_order_rows(type, &rows[i], &rows[i + distance]);
            }
        }
    }
}

/* Batcher's odd-even merge of sorted runs of `run` rows, which has fewer comparators. */
LWI_INLINE void lwi_merge_rows(lw_type type, lwi_u32s *rows, int count, int run) {
    LWI_UNROLLED for (int stage = 0; stage < 5; stage++) {
        const int distance = run >> stage;
        LWI_UNROLLED for (int i = 0; i < count; i++) {
            const bool leads = ((i & distance) == 0) == (stage == 0);
            if (distance != 0 && leads && i % (2 * run) + distance < 2 * run) {
                lwi_order_rows(type, &rows[i], &rows[i + distance]);
            }
        }
    }
}

/* Sorts the columns of 8, 16 or 32 rows. */
LWI_INLINE void lwi_sort_rows(lw_type type, lwi_u32s *rows, int count) {
    LWI_UNROLLED for (int eight = 0; eight < count; eight += 8) {
        lwi_merge_rows(type, rows + eight, 8, 1);
        lwi_merge_rows(type, rows + eight, 8, 2);
        lwi_merge_rows(type, rows + eight, 8, 4);
    }
    LWI_UNROLLED for (int sixteen = 0; sixteen + 16 <= count; sixteen += 16) {
        lwi_merge_rows(type, rows + sixteen, 16, 8);
    }
    if (count == 32) {
        lwi_merge_rows(type, rows, 32, 16);
    }
}

#endif
