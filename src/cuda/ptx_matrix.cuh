/* Halves and the tensor cores' product, each with a plain twin for the SIMT stand-in. */
#ifndef LWI_PTX_MATRIX_CUH
#define LWI_PTX_MATRIX_CUH

#include "cuda/launch.cuh"

#include <math.h>

constexpr float LWI_GREATEST_HALF = 65504;

/* The bits of the half that is nearest to a value within the halves' range. */
LWI_DEVICE uint32_t lwi_to_half(float value) {
#ifdef LWI_SIMT
    const int exponent = max(ilogbf(value), -14);
    const auto digits = uint32_t(rintf(ldexpf(fabsf(value), 10 - exponent)));
    return (signbit(value) ? 0x8000 : 0) | (((exponent + 14) << 10) + digits);
#else
    uint16_t half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
    return half;
#endif
}

/* The value of the finite half in the low bits. */
LWI_DEVICE float lwi_from_half(uint32_t half) {
#ifdef LWI_SIMT
    return __uint_as_float((half & 0x8000) << 16 | (half & 0x7fff) << 13) * 0x1p112F;
#else
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(uint16_t(half)));
    return value;
#endif
}

/* A warp adds the products of 16 * Bands rows and 64 columns of 16 halves each.
 *
 * Lane 4g + t holds halves 4t to 4t + 3, as two words, of rows and columns 8i + g. rows[i] has the
 * first words of rows 16i + g and 16i + 8 + g and then their second words. columns[i] has both
 * words of column 16i + g and then both of column 16i + 8 + g. sums[i][2j + e] is for row 8i + g
 * and column 8j + 2t + e. */
template <int Bands>
LWI_DEVICE void lwi_add_matrix_product(const uint4 (&rows)[Bands], const uint4 (&columns)[4],
                                       float (&sums)[2 * Bands][16]) {
#ifdef LWI_SIMT
    float halves[8 + 16][16];
    for (int line = 0; line < 8 + 16; line++) {
        const int column = line - 8;
        const uint4 held = line < 8 ? rows[line / 2 % Bands] : columns[column / 4];
        const uint2 words = line < 8 ? (line % 2 ? uint2{held.y, held.w} : uint2{held.x, held.z})
                            : column / 2 % 2 ? uint2{held.z, held.w}
                                             : uint2{held.x, held.y};
        const int group = line < 8 ? lwi_lane() / 4 : lwi_lane() % 4 * 2 + column % 2;
        for (int part = 0; part < 4; part++) {
            const uint64_t four =
                __shfl_sync(LWI_ALL_LANES, uint64_t(words.y) << 32 | words.x, 4 * group + part);
            for (int i = 0; i < 4; i++) {
                halves[line][4 * part + i] = lwi_from_half(uint32_t(four >> 16 * i));
            }
        }
    }
    for (int row = 0; row < 2 * Bands; row++) {
        for (int column = 0; column < 16; column++) {
            float sum = sums[row][column];
            for (int i = 0; i < 16; i++) {
                sum += halves[row][i] * halves[8 + column][i];
            }
            sums[row][column] = sum;
        }
    }
#else
#pragma unroll
    for (int i = 0; i < Bands; i++) {
#pragma unroll
        for (int j = 0; j < 8; j++) {
            const uint4 column = columns[j / 2];
            asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, "
                "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                : "+f"(sums[2 * i][2 * j]), "+f"(sums[2 * i][2 * j + 1]),
                  "+f"(sums[2 * i + 1][2 * j]), "+f"(sums[2 * i + 1][2 * j + 1])
                : "r"(rows[i].x), "r"(rows[i].y), "r"(rows[i].z), "r"(rows[i].w),
                  "r"(j % 2 ? column.z : column.x), "r"(j % 2 ? column.w : column.y));
        }
    }
#endif
}

#endif
