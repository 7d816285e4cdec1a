/* A panel holds several segments side by side, one in each lane, so that a row of it is a few
 * vectors. This file moves segments in and out, for files named *_cpu.c. */
#ifndef LWI_TRIDIAGONAL_PANEL_H
#define LWI_TRIDIAGONAL_PANEL_H

#include "cpu/items.h"
#include "cpu/simd_shuffle.h"
#include "tridiagonal/tridiagonal.h"

enum { PANEL_ROW_BYTES = 256, MOST_LANES = PANEL_ROW_BYTES / 4, ROWS_PREFETCHED = 8 };

typedef struct segment {
    int64_t system;
    int64_t number; /* within its system */
    int64_t at;     /* its first row's place in the arrays */
    int64_t rows;
} segment;

typedef struct panel {
    const lwi_tridiagonal_job *job;
    int64_t rows;              /* of a full segment */
    int64_t width;             /* vectors in a row */
    int64_t filled;            /* lanes that have their own segment; the others repeat the last */
    lwi_vector *a, *b, *c, *d; /* with room to round the rows up to a vector's lanes */
    segment segments[MOST_LANES];
} panel;

LWI_INLINE void transpose(lwi_vector *square, int size) {
    const int lanes = LWI_VECTOR_BYTES / size;
#pragma GCC unroll 4
    for (int round = 0; round < __builtin_ctz(lanes); round++) {
        lwi_vector before[LWI_VECTOR_BYTES / 4];
#pragma GCC unroll 16
        for (int i = 0; i < lanes; i++) {
            before[i] = square[i];
        }
#pragma GCC unroll 16
        for (int i = 0; i < lanes; i++) {
            const int pair = 2 * i % lanes;
            square[i] =
                lwi_unzipped(lwi_unzip(before[pair], before[pair + 1], 2 * i >= lanes, size));
        }
    }
}

/* Loads run on past a segment's end if the array does, and the caller replaces those rows. */
LWI_INLINE void load_contiguous(const panel *target, lwi_vector *rows, const char *array,
                                int size) {
    const int64_t lanes = LWI_VECTOR_BYTES / size;
    const int64_t width = target->width;
    const int64_t count = target->job->length * target->job->systems;
    for (int64_t column = 0; column < width; column++) {
        const segment *own = target->segments + column * lanes;
        for (int64_t row = 0; row < target->rows; row += lanes) {
            lwi_vector square[LWI_VECTOR_BYTES / 4];
            if (own[lanes - 1].at + row + lanes <= count) {
#pragma GCC unroll 16
                for (int lane = 0; lane < lanes; lane++) {
                    square[lane] = lwi_load(array + (own[lane].at + row) * size);
                }
            } else {
                lwi_vector parts[LWI_VECTOR_BYTES / 4];
#pragma GCC unroll 1
                for (int lane = 0; lane < lanes; lane++) {
                    const int64_t at = lwi_min(own[lane].at + row, count);
                    parts[lane] =
                        lwi_load_part(array + at * size, lwi_min(lanes, count - at) * size);
                }
#pragma GCC unroll 16
                for (int lane = 0; lane < lanes; lane++) {
                    square[lane] = parts[lane];
                }
            }
            transpose(square, size);
#pragma GCC unroll 16
            for (int lane = 0; lane < lanes; lane++) {
                rows[(row + lane) * width + column] = square[lane];
            }
        }
    }
}

/* Stores d to x, for the lanes whose bits are set. */
LWI_INLINE void store_contiguous(const panel *source, uint64_t wanted, int size) {
    const int64_t lanes = LWI_VECTOR_BYTES / size;
    const int64_t width = source->width;
    const lwi_vector *rows = source->d;
    char *x = source->job->x;
    for (int64_t column = 0; column < width; column++) {
        const segment *own = source->segments + column * lanes;
        int64_t kept[LWI_VECTOR_BYTES / 4];
        int64_t fewest = source->rows;
        for (int lane = 0; lane < lanes; lane++) {
            kept[lane] = (wanted >> (column * lanes + lane) & 1) != 0 ? own[lane].rows : 0;
            fewest = lwi_min(fewest, kept[lane]);
        }
        for (int64_t row = 0; row < source->rows; row += lanes) {
            lwi_vector square[LWI_VECTOR_BYTES / 4];
#pragma GCC unroll 16
            for (int lane = 0; lane < lanes; lane++) {
                square[lane] = rows[(row + lane) * width + column];
            }
            transpose(square, size);
            if (row + lanes <= fewest) {
#pragma GCC unroll 16
                for (int lane = 0; lane < lanes; lane++) {
                    lwi_store(x + (own[lane].at + row) * size, square[lane]);
                }
                continue;
            }
            lwi_vector parts[LWI_VECTOR_BYTES / 4];
#pragma GCC unroll 16
            for (int lane = 0; lane < lanes; lane++) {
                parts[lane] = square[lane];
            }
#pragma GCC unroll 1
            for (int lane = 0; lane < lanes; lane++) {
                if (row < kept[lane]) {
                    lwi_store_part(x + (own[lane].at + row) * size, parts[lane],
                                   lwi_min(lanes, kept[lane] - row) * size);
                }
            }
        }
    }
}

/* Copies between an interleaved array and the panel's rows, for the lanes whose bits are set. Lanes
 * with the same segment of consecutive systems move together. */
LWI_INLINE void move_interleaved(const panel *held, lwi_vector *rows, char *array, uint64_t wanted,
                                 bool storing, int size) {
    const int64_t array_pitch = held->job->systems * size;
    const int64_t panel_pitch = held->width * LWI_VECTOR_BYTES;
    while (wanted != 0) {
        const int first = __builtin_ctzll(wanted);
        const segment *own = held->segments + first;
        int run = 1;
        while (first + run < MOST_LANES && (wanted >> (first + run) & 1) != 0 &&
               own[run].system == own->system + run) {
            run++;
        }
        wanted &= ~lwi_low_bits(first + run);
        const int64_t bytes = (int64_t)run * size;
        for (int64_t row = 0; row < own->rows; row++) {
            char *outside = array + own->at * size + row * array_pitch;
            char *inside = (char *)rows + (int64_t)first * size + row * panel_pitch;
            int64_t done = 0;
            for (; done + LWI_VECTOR_BYTES <= bytes; done += LWI_VECTOR_BYTES) {
                lwi_prefetch(outside + done, ROWS_PREFETCHED * array_pitch);
                lwi_store((storing ? outside : inside) + done,
                          lwi_load((storing ? inside : outside) + done));
            }
            if (done < bytes) {
                lwi_copy_item((storing ? outside : inside) + done,
                              (storing ? inside : outside) + done, (size_t)(bytes - done));
            }
        }
    }
}

#endif
