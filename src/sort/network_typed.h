/* Batcher's bitonic sort ("Sorting networks and their applications", 1968), in the form where
 * every merge opens by comparing mirrored places, so that all comparators point the same way.
 *
 * The words are a matrix whose rows are vectors. Until the final transposition they are ordered
 * down the columns, so that nearly every comparator is between whole rows and needs no shuffle.
 * A pass loads up to MOST_ROWS rows and takes them through several stages in registers.
 *
 * The including file defines WIDTH, the 32-bit lanes in a word; HIGHEST, a row that pads; and
 * `order`, which puts the lesser of each pair of words in its first row. */

#define UNROLLED _Pragma("GCC unroll 16")

typedef lwi_u32s row __attribute__((may_alias));

enum { LANES = LWI_WORD_LANES / WIDTH, MOST_ROWS = 16, LEAST_ROWS = LANES < 8 ? 8 : LANES };

#define PICK_MIRRORED_WORD(lane, bit) ((lane) ^ ((2 * (bit)-1) & (LWI_WORD_LANES - WIDTH)))

/* Reverses each group of 2 * bit words. */
LWI_INLINE lwi_u32s mirror(lwi_u32s words, int bit) {
    return LWI_SHUFFLE_BY(words, words, PICK_MIRRORED_WORD, bit * WIDTH);
}

LWI_INLINE lwi_u32s blend(lwi_u32s clear, lwi_u32s set, int bit) {
    return lwi_blend_lanes(clear, set, bit * WIDTH);
}

LWI_INLINE lwi_u32s order_lanes(lwi_u32s words, int bit) {
    lwi_u32s partners = lwi_partner_lanes(words, bit * WIDTH);
    order(&words, &partners);
    return blend(words, partners, bit);
}

/* Sorts each bitonic group of `group` lanes. */
LWI_INLINE lwi_u32s finish_lanes(lwi_u32s words, int group) {
    words = group > 8 ? order_lanes(words, 8) : words;
    words = group > 4 ? order_lanes(words, 4) : words;
    words = group > 2 ? order_lanes(words, 2) : words;
    return group > 1 ? order_lanes(words, 1) : words;
}

/* Sorts the bitonic columns of `count` held rows. */
LWI_INLINE void finish_held(lwi_u32s *held, int count) {
    UNROLLED for (int stage = 1; stage <= 4; stage++) {
        const int distance = count >> stage;
        UNROLLED for (int i = 0; i < count; i++) {
            if (distance != 0 && (i & distance) == 0) {
                order(&held[i], &held[i + distance]);
            }
        }
    }
}

/* Batcher's odd-even merge of sorted runs of `run` held rows, which has fewer comparators. */
LWI_INLINE void merge_held(lwi_u32s *held, int count, int run) {
    UNROLLED for (int stage = 0; stage < 4; stage++) {
        const int distance = run >> stage;
        UNROLLED for (int i = 0; i < count; i++) {
            const bool leads = ((i & distance) == 0) == (stage == 0);
            if (distance != 0 && leads && i % (2 * run) + distance < 2 * run) {
                order(&held[i], &held[i + distance]);
            }
        }
    }
}

/* Sorts the columns of each `run` rows, 8 or 16. */
LWI_INLINE void start_runs(row *rows, ptrdiff_t count, int run) {
    for (row *first = rows; first < rows + count; first += run) {
        lwi_u32s held[MOST_ROWS];
        UNROLLED for (int eight = 0; eight < run; eight += 8) {
            UNROLLED for (int i = eight; i < eight + 8; i++) {
                held[i] = first[i];
            }
            merge_held(held + eight, 8, 1);
            merge_held(held + eight, 8, 2);
            merge_held(held + eight, 8, 4);
        }
        if (run == 16) {
            merge_held(held, 16, 8);
        }
        UNROLLED for (int i = 0; i < run; i++) {
            first[i] = held[i];
        }
    }
}

/* Cuts bitonic columns of `span` rows into `parts` ordered bitonic ones. */
LWI_INLINE void cut_spans(row *rows, ptrdiff_t count, ptrdiff_t span, int parts) {
    const ptrdiff_t step = span / parts;
    for (row *first = rows; first < rows + count; first += span) {
        for (row *next = first; next < first + step; next++) {
            lwi_u32s held[MOST_ROWS];
            UNROLLED for (int i = 0; i < parts; i++) {
                held[i] = next[i * step];
            }
            finish_held(held, parts);
            UNROLLED for (int i = 0; i < parts; i++) {
                next[i * step] = held[i];
            }
        }
    }
}

/* Sorts bitonic columns of `span` rows. */
static void finish_spans(row *rows, ptrdiff_t count, ptrdiff_t span) {
    for (; span > 16; span /= 8) {
        cut_spans(rows, count, span, 8);
    }
    if (span == 16) {
        cut_spans(rows, count, 16, 16);
    } else if (span == 8) {
        cut_spans(rows, count, 8, 8);
    } else if (span == 4) {
        cut_spans(rows, count, 4, 4);
    } else if (span == 2) {
        cut_spans(rows, count, 2, 2);
    }
}

/* The first three stages of merging sorted columns into ones of `span` rows. */
static void open_row_merge(row *rows, ptrdiff_t count, ptrdiff_t span) {
    const ptrdiff_t step = span / 8;
    for (row *first = rows; first < rows + count; first += span) {
        for (ptrdiff_t offset = 0; offset < step; offset++) {
            row *front = first + offset;
            row *back = first + 5 * step - 1 - offset;
            lwi_u32s low[4];
            lwi_u32s high[4];
            UNROLLED for (int i = 0; i < 4; i++) {
                low[i] = front[i * step];
                high[3 - i] = back[(3 - i) * step];
                order(&low[i], &high[3 - i]);
            }
            finish_held(low, 4);
            finish_held(high, 4);
            UNROLLED for (int i = 0; i < 4; i++) {
                front[i * step] = low[i];
                back[i * step] = high[i];
            }
        }
    }
}

/* Merges neighbouring sorted groups of `group` columns. */
LWI_INLINE void merge_columns(row *rows, ptrdiff_t count, int group) {
    const ptrdiff_t step = count / 4;
    for (ptrdiff_t offset = 0; offset < step / 2; offset++) {
        row *front = rows + offset;
        row *back = rows + step - 1 - offset;
        lwi_u32s ahead[4];
        lwi_u32s behind[4];
        UNROLLED for (int i = 0; i < 4; i++) {
            lwi_u32s low = front[i * step];
            lwi_u32s high = mirror(back[(3 - i) * step], group);
            order(&low, &high);
            ahead[i] = finish_lanes(blend(low, high, group), group);
            behind[3 - i] = finish_lanes(mirror(blend(high, low, group), group), group);
        }
        finish_held(ahead, 4);
        finish_held(behind, 4);
        UNROLLED for (int i = 0; i < 4; i++) {
            front[i * step] = ahead[i];
            back[i * step] = behind[i];
        }
    }
    finish_spans(rows, count, step);
}

LWI_INLINE void transpose_square(lwi_u32s *square) {
    UNROLLED for (int stage = 0; stage < 4; stage++) {
        const int bit = 1 << stage;
        UNROLLED for (int i = 0; i < LANES; i++) {
            if (bit < LANES && (i & bit) == 0) {
                lwi_trade_lanes(&square[i], &square[i + bit], bit * WIDTH);
            }
        }
    }
}

static void transpose(const row *rows, ptrdiff_t count, row *target) {
    const ptrdiff_t squares = count / LANES;
    for (ptrdiff_t square = 0; square < squares; square++) {
        lwi_u32s held[LANES];
        UNROLLED for (int i = 0; i < LANES; i++) {
            held[i] = rows[square * LANES + i];
        }
        transpose_square(held);
        UNROLLED for (int i = 0; i < LANES; i++) {
            target[i * squares + square] = held[i];
        }
    }
}

static void sort_columns(row *rows, ptrdiff_t count) {
    if (count < MOST_ROWS) {
        start_runs(rows, 8, 8);
    } else {
        start_runs(rows, count, MOST_ROWS);
    }
    for (ptrdiff_t span = 2 * MOST_ROWS; span <= count; span *= 2) {
        open_row_merge(rows, count, span);
        finish_spans(rows, count, span / 8);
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
    transpose(rows, count, sorted);
}

static void pad(row *rows, ptrdiff_t begin, ptrdiff_t end) {
    for (ptrdiff_t i = begin; i < end; i++) {
        rows[i] = HIGHEST;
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
        order(&low, &high);
        middle[-1 - i] = low;
        middle[i] = mirror(high, LANES / 2);
    }
    const ptrdiff_t padded = matrix_rows(tail);
    pad(middle, tail, padded);
    finish_spans(rows, head, head);
    finish_spans(middle, padded, padded);
    for (ptrdiff_t i = 0; i < head + tail; i++) {
        rows[i] = finish_lanes(rows[i], LANES);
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
        const lwi_u32s absent = (lwi_u32s)(lwi_lane_numbers() >= (uint32_t)(count % LANES * WIDTH));
        rows[whole] = (rows[whole] & ~absent) | (HIGHEST & absent);
    }
    sort_rows(rows, lwi_divide_up(count, LANES), sorted);
}
