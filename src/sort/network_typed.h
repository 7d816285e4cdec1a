/* Sorting words as a matrix whose rows are vectors. Until the final transposition they are ordered
 * down the columns, so that nearly every comparator is between whole rows and needs no shuffle.
 *
 * The including file defines WORD: LW_I16, LW_U32 or LW_F64. */
#include "sort/network_columns.h"

enum { SIZE = WORD == LW_I16 ? 2 : WORD == LW_U32 ? 4 : 8 };
enum { LANES = LWI_VECTOR_BYTES / SIZE, LEAST_ROWS = LANES < 8 ? 8 : LANES };

/* The rows that merge_columns holds from each end, as registers and LEAST_ROWS allow. */
enum { SIDE = LWI_VECTOR_BYTES == 64 && LEAST_ROWS >= 16 ? 8 : 4 };

/* The row that pads. */
LWI_INLINE lwi_u32s highest(void) {
    return WORD == LW_F64 ? (lwi_u32s)((lwi_f64s){0} + __DBL_MAX__)
                          : (lwi_u32s)lwi_splat(WORD == LW_I16 ? INT16_MAX : UINT32_MAX, SIZE);
}

/* Reverses each group of 2 * half words. */
LWI_INLINE lwi_u32s mirror(lwi_u32s words, int half) {
    return lwi_mirror_blocks(words, half * SIZE, SIZE);
}

LWI_INLINE lwi_u32s pick(lwi_u32s low, lwi_u32s high, lwi_u32s places) {
    return (lwi_u32s)lwi_shuffle((lwi_vector)low, (lwi_vector)high, (lwi_vector)places, 4);
}

/* Rows i and 2 * SIDE - 1 - i hold the lesser and greater words of a row and another's mirror
 * image. Gives each row its own words back, and sorts their bitonic groups of `group`. */
LWI_INLINE void finish_singly(lwi_u32s *held, int group) {
    LWI_UNROLLED for (int i = 0; i < SIDE; i++) {
        const lwi_u32s low = held[i];
        const lwi_u32s high = held[2 * SIDE - 1 - i];
        held[i] = lwi_blend_blocks(low, high, group * SIZE);
        held[2 * SIDE - 1 - i] = mirror(lwi_blend_blocks(high, low, group * SIZE), group);
    }
    lwi_finish_lanes(WORD, held, 2 * SIDE, group);
}

/* The same where a shuffle can draw on two rows. Each stage then deals the words of both out to a
 * lesser and a greater row, and only the last shuffle puts them back. */
LWI_INLINE void finish_in_pairs(lwi_u32s *held, int group) {
    const lwi_u32s words = (lwi_u32s)lwi_lane_numbers(4);
    const uint32_t width = (uint32_t)group * SIZE / 4;
    /* Where the words of the front row and of the back row are now. */
    lwi_u32s front = words + (words & width) / width * LWI_WORD_LANES;
    lwi_u32s back = front ^ (2 * width - SIZE / 4);
    LWI_UNROLLED for (int stage = 1; stage <= 4; stage++) {
        const uint32_t bit = group >> stage != 0 ? width >> stage : 0;
        if (bit == 0) {
            continue;
        }
        const lwi_u32s lower = (words & ~bit) + (words & bit) / bit * LWI_WORD_LANES;
        LWI_UNROLLED for (int i = 0; i < SIDE; i++) {
            lwi_u32s *high = &held[2 * SIDE - 1 - i];
            const lwi_u32s low = held[i];
            held[i] = pick(low, *high, pick(front, back, lower));
            *high = pick(low, *high, pick(front, back, lower + bit));
            lwi_order_rows(WORD, &held[i], high);
        }
        front = lower;
        back = lower + bit;
    }
    LWI_UNROLLED for (int i = 0; i < SIDE; i++) {
        lwi_u32s *high = &held[2 * SIDE - 1 - i];
        const lwi_u32s low = held[i];
        held[i] = pick(low, *high, front);
        *high = pick(low, *high, back);
    }
}

/* Merges neighbouring sorted groups of `group` columns. */
LWI_INLINE void merge_columns(row *rows, ptrdiff_t count, int group) {
    const ptrdiff_t step = count / SIDE;
    for (ptrdiff_t offset = 0; offset < step / 2; offset++) {
        row *front = rows + offset;
        row *back = rows + step - 1 - offset;
        lwi_u32s held[2 * SIDE];
        lwi_u32s *behind = held + SIDE;
        LWI_UNROLLED for (int i = 0; i < SIDE; i++) {
            held[i] = front[i * step];
            behind[SIDE - 1 - i] = mirror(back[(SIDE - 1 - i) * step], group);
            lwi_order_rows(WORD, &held[i], &behind[SIDE - 1 - i]);
        }
        if (LWI_VECTOR_BYTES == 64 && SIZE >= 4) {
            finish_in_pairs(held, group);
        } else {
            finish_singly(held, group);
        }
        lwi_finish_rows(WORD, held, SIDE);
        lwi_finish_rows(WORD, behind, SIDE);
        LWI_UNROLLED for (int i = 0; i < SIDE; i++) {
            front[i * step] = held[i];
            back[i * step] = behind[i];
        }
    }
    finish_spans(rows, count, step);
}

static void transpose(const row *rows, ptrdiff_t count, row *target) {
    const ptrdiff_t squares = count / LANES;
    for (ptrdiff_t square = 0; square < squares; square++) {
        lwi_u32s held[LANES];
        LWI_UNROLLED for (int i = 0; i < LANES; i++) {
            held[i] = rows[square * LANES + i];
        }
        lwi_transpose_lanes(held, SIZE);
        LWI_UNROLLED for (int i = 0; i < LANES; i++) {
            target[i * squares + square] = held[i];
        }
    }
}

/* `count` is a power of two, at least LEAST_ROWS. */
static void sort_matrix(row *rows, ptrdiff_t count, row *sorted) {
    sort_columns(rows, count);
    merge_columns(rows, count, 1);
    if (LANES > 2) {
        merge_columns(rows, count, 2);
    }
    if (LANES > 4) {
        merge_columns(rows, count, 4);
    }
    if (LANES > 8) {
        merge_columns(rows, count, 8);
    }
    if (LANES > 16) {
        merge_columns(rows, count, 16);
    }
    transpose(rows, count, sorted);
}

static void pad(row *rows, ptrdiff_t begin, ptrdiff_t end) {
    for (ptrdiff_t i = begin; i < end; i++) {
        rows[i] = highest();
    }
}

static ptrdiff_t matrix_rows(ptrdiff_t count) {
    return count <= LEAST_ROWS ? LEAST_ROWS : 2 << (31 - __builtin_clz((unsigned)count - 1));
}

/* Merges `head` rows, a power of two, with the `tail` after them, all ordered along the rows. */
static void merge_tail(row *rows, ptrdiff_t head, ptrdiff_t tail) {
    row *middle = rows + head;
    for (ptrdiff_t i = 0; i < tail; i++) {
        lwi_u32s low = middle[-1 - i];
        lwi_u32s high = mirror(middle[i], LANES / 2);
        lwi_order_rows(WORD, &low, &high);
        middle[-1 - i] = low;
        middle[i] = mirror(high, LANES / 2);
    }
    const ptrdiff_t padded = matrix_rows(tail);
    pad(middle, tail, padded);
    finish_spans(rows, head, head);
    finish_spans(middle, padded, padded);
    for (row *first = rows; first < middle + tail; first += 8) {
        lwi_u32s held[8];
        LWI_UNROLLED for (int i = 0; i < 8; i++) {
            held[i] = first[i];
        }
        lwi_finish_lanes(WORD, held, 8, LANES);
        LWI_UNROLLED for (int i = 0; i < 8; i++) {
            first[i] = held[i];
        }
    }
}

/* Where padding to a power of two would waste more than a merge costs, the rest is sorted apart. */
static void sort_rows(row *rows, ptrdiff_t count, row *sorted) {
    const ptrdiff_t padded = matrix_rows(count);
    const ptrdiff_t head = padded / 2;
    if (head <= LEAST_ROWS || 16 * count > 13 * padded) {
        pad(rows, count, padded);
        sort_matrix(rows, padded, sorted);
        return;
    }
    sort_matrix(rows, head, sorted);
    sort_rows(rows + head, count - head, sorted + head);
    merge_tail(sorted, head, count - head);
}

static void sort_words(row *rows, int count, row *sorted) {
    const int whole = count / LANES;
    if (count % LANES != 0) {
        const lwi_vector present = lwi_first_bytes((int64_t)(count % LANES) * SIZE);
        rows[whole] = (lwi_u32s)lwi_select(present, (lwi_vector)rows[whole], (lwi_vector)highest());
    }
    sort_rows(rows, lwi_divide_up(count, LANES), sorted);
}
