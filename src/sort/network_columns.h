/* Sorting each column of a matrix whose rows are vectors, by Batcher's bitonic sort ("Sorting
 * networks and their applications", 1968), in the form where every merge opens by comparing
 * mirrored places, so that all comparators point the same way. A pass loads up to MOST_ROWS rows
 * and takes them through several stages in registers.
 *
 * The including file defines WORD, a type that network_rows.h takes. */
#include "sort/network_rows.h"

typedef lwi_u32s row __attribute__((may_alias));

enum { MOST_ROWS = LWI_VECTOR_BYTES == 64 ? 32 : 16 }; /* as many as there are registers */

/* Sorts the columns of each `run` rows, from 8 to MOST_ROWS. */
LWI_INLINE void start_runs(row *rows, ptrdiff_t count, int run) {
    for (row *first = rows; first < rows + count; first += run) {
        lwi_u32s held[MOST_ROWS];
        LWI_UNROLLED for (int i = 0; i < run; i++) {
            held[i] = first[i];
        }
        lwi_sort_rows(WORD, held, run);
        LWI_UNROLLED for (int i = 0; i < run; i++) {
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
            LWI_UNROLLED for (int i = 0; i < parts; i++) {
                held[i] = next[i * step];
            }
            lwi_finish_rows(WORD, held, parts);
            LWI_UNROLLED for (int i = 0; i < parts; i++) {
                next[i * step] = held[i];
            }
        }
    }
}

/* Sorts bitonic columns of `span` rows. */
static void finish_spans(row *rows, ptrdiff_t count, ptrdiff_t span) {
    for (; span > MOST_ROWS; span /= 8) {
        cut_spans(rows, count, span, 8);
    }
    if (span == MOST_ROWS) {
        cut_spans(rows, count, MOST_ROWS, MOST_ROWS);
    } else if (span == 16) {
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
            LWI_UNROLLED for (int i = 0; i < 4; i++) {
                low[i] = front[i * step];
                high[3 - i] = back[(3 - i) * step];
                lwi_order_rows(WORD, &low[i], &high[3 - i]);
            }
            lwi_finish_rows(WORD, low, 4);
            lwi_finish_rows(WORD, high, 4);
            LWI_UNROLLED for (int i = 0; i < 4; i++) {
                front[i * step] = low[i];
                back[i * step] = high[i];
            }
        }
    }
}

static void sort_columns(row *rows, ptrdiff_t count) {
    if (count == 8) {
        start_runs(rows, 8, 8);
    } else if (count < MOST_ROWS) {
        start_runs(rows, 16, 16);
    } else {
        start_runs(rows, count, MOST_ROWS);
    }
    for (ptrdiff_t span = 2 * MOST_ROWS; span <= count; span *= 2) {
        open_row_merge(rows, count, span);
        finish_spans(rows, count, span / 8);
    }
}
