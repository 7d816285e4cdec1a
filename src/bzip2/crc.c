/* The CRC on the CPU: by tables, eight bytes a step, or by folding with carry-less multiplication
 * (Gopal et al., "Fast CRC computation for generic polynomials using PCLMULQDQ", 2009). */
#include "bzip2/crc.h"

#include <pthread.h>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

enum { SLICES = 8, CELL = 16, CELLS_AT_ONCE = 4, ROW = CELL * CELLS_AT_ONCE };

static struct {
    uint32_t slices[SLICES][256]; /* [s][b] is b x^(32 + 8 s) */
    uint64_t over_cell[2];        /* what moves a cell's low and high halves that far on */
    uint64_t over_row[2];
} tables;

static void fill_tables(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t entry = byte << 24;
        for (int slice = 0; slice < SLICES; slice++) {
            for (int bit = 0; bit < 8; bit++) {
                entry = lwi_crc_times_x(entry);
            }
            tables.slices[slice][byte] = entry;
        }
    }
    for (int half = 0; half < 2; half++) {
        tables.over_cell[half] = lwi_crc_shift(1, CELL + half * CELL / 2);
        tables.over_row[half] = lwi_crc_shift(1, ROW + half * CELL / 2);
    }
}

static uint32_t by_tables(uint32_t remainder, const uint8_t *bytes, int64_t count) {
    for (; count >= SLICES; count -= SLICES, bytes += SLICES) {
        const uint64_t pending = (uint64_t)remainder << 32;
        remainder = 0;
        for (int i = 0; i < SLICES; i++) {
            const int slice = SLICES - 1 - i;
            remainder ^= tables.slices[slice][bytes[i] ^ (uint8_t)(pending >> (8 * slice))];
        }
    }
    for (int64_t i = 0; i < count; i++) {
        remainder = remainder << 8 ^ tables.slices[0][remainder >> 24 ^ bytes[i]];
    }
    return remainder;
}

#if defined(__x86_64__)
#define FOLDING static inline __attribute__((target("pclmul,avx2")))

FOLDING __m128i reversed(__m128i cell) {
    return _mm_shuffle_epi8(cell, _mm_set_epi64x(0x0001020304050607, 0x08090a0b0c0d0e0f));
}

FOLDING __m128i load_cell(const uint8_t *bytes, int64_t index) {
    return reversed(_mm_loadu_si128((const void *)(bytes + index * CELL)));
}

FOLDING __m128i fold(__m128i earlier, const uint64_t *distance, __m128i later) {
    const __m128i factors = _mm_loadu_si128((const void *)distance);
    return _mm_clmulepi64_si128(earlier, factors, 0x00) ^
           _mm_clmulepi64_si128(earlier, factors, 0x11) ^ later;
}

/* `rows` is at least 1. */
FOLDING uint32_t by_folding(uint32_t remainder, const uint8_t *bytes, int64_t rows) {
    __m128i cells[CELLS_AT_ONCE];
    for (int i = 0; i < CELLS_AT_ONCE; i++) {
        cells[i] = load_cell(bytes, i);
    }
    cells[0] ^= _mm_set_epi32((int)remainder, 0, 0, 0);
    for (int64_t row = 1; row < rows; row++) {
        for (int i = 0; i < CELLS_AT_ONCE; i++) {
            cells[i] = fold(cells[i], tables.over_row, load_cell(bytes + row * ROW, i));
        }
    }
    for (int i = 1; i < CELLS_AT_ONCE; i++) {
        cells[0] = fold(cells[0], tables.over_cell, cells[i]);
    }
    uint8_t folded[CELL];
    _mm_storeu_si128((void *)folded, reversed(cells[0]));
    return by_tables(0, folded, CELL);
}
#endif

uint32_t lwi_bzip2_crc(lw_isa isa, uint32_t crc, const uint8_t *bytes, int64_t count) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_tables);
#if defined(__x86_64__)
    if (isa >= LW_ISA_AVX2 && count >= ROW) {
        const int64_t rest = count % ROW;
        return ~by_tables(by_folding(~crc, bytes, count / ROW), bytes + count - rest, rest);
    }
#else
    (void)isa;
#endif
    return ~by_tables(~crc, bytes, count);
}
