/* The primitives of simd.h in portable C, with SSE2 where every x86-64 processor gains from it. */
#ifndef LWI_SIMD_BASELINE_H
#define LWI_SIMD_BASELINE_H

#include "cpu/simd_parts.h"

#if defined(__SSE2__) && LWI_VECTOR_BYTES == 16
#define LWI_SSE2 1
#include <emmintrin.h>
#else
#define LWI_SSE2 0
#endif

LWI_INLINE void lwi_stream(void *target, lwi_vector vector) {
#if LWI_SSE2
    _mm_stream_si128(target, vector);
#else
    lwi_store(target, vector);
#endif
}

LWI_INLINE void lwi_stream_fence(void) {
#if LWI_SSE2
    _mm_sfence();
#endif
}

LWI_INLINE void lwi_stream_cells(void *target, lwi_vector vector) {
    lwi_stream(target, vector);
}

LWI_INLINE lwi_vector lwi_lesser(lwi_vector a, lwi_vector b, lw_type type) {
    switch (type) {
    case LW_I8:
        return lwi_select((lwi_vector)((lwi_i8s)a < (lwi_i8s)b), a, b);
    case LW_I16:
        return lwi_select((lwi_vector)((lwi_i16s)a < (lwi_i16s)b), a, b);
    case LW_I32:
        return lwi_select((lwi_vector)((lwi_i32s)a < (lwi_i32s)b), a, b);
#if LWI_SSE2
    case LW_F32:
        return (lwi_vector)_mm_min_ps((__m128)a, (__m128)b);
    case LW_F64:
        return (lwi_vector)_mm_min_pd((__m128d)a, (__m128d)b);
#else
    case LW_F32:
        return lwi_select((lwi_vector)((lwi_f32s)a < (lwi_f32s)b), a, b);
    case LW_F64:
        return lwi_select((lwi_vector)((lwi_f64s)a < (lwi_f64s)b), a, b);
#endif
    default:
        return lwi_select((lwi_vector)(a < b), a, b);
    }
}

LWI_INLINE lwi_vector lwi_load_extended(const void *source, int from, int size) {
    if (from == size) {
        return lwi_load(source);
    }
#if LWI_SSE2
    const __m128i zero = _mm_setzero_si128();
    long long packed = 0;
    memcpy(&packed, source, (size_t)LWI_VECTOR_BYTES / size * from);
    __m128i extended = {packed, 0};
    extended = from == 1 ? _mm_unpacklo_epi8(extended, zero) : extended;
    extended = from <= 2 && size > 2 ? _mm_unpacklo_epi16(extended, zero) : extended;
    return size > 4 ? _mm_unpacklo_epi32(extended, zero) : extended;
#else
    lwi_vector extended = {0};
    for (ptrdiff_t lane = 0; lane < LWI_VECTOR_BYTES / size; lane++) {
        memcpy((char *)&extended + lane * size, (const char *)source + lane * from, (size_t)from);
    }
    return extended;
#endif
}

LWI_INLINE uint64_t lwi_mask_bits(lwi_vector mask, int size) {
#if LWI_SSE2
    switch (size) {
    case 1:
        return (uint32_t)_mm_movemask_epi8(mask);
    case 2:
        return (uint32_t)_mm_movemask_epi8(_mm_packs_epi16(mask, _mm_setzero_si128()));
    case 4:
        return (uint32_t)_mm_movemask_ps((__m128)mask);
    default:
        return (uint32_t)_mm_movemask_pd((__m128d)mask);
    }
#else
    uint64_t bits = 0;
    for (int lane = 0; lane < LWI_VECTOR_BYTES / size; lane++) {
        bits |= (uint64_t)(((lwi_u8s)mask)[lane * size] & 1) << lane;
    }
    return bits;
#endif
}

LWI_INLINE lwi_vector lwi_permute(lwi_vector vector, lwi_u32s indices) {
    lwi_u32s permuted = {0};
    for (int lane = 0; lane < LWI_VECTOR_BYTES / 4; lane++) {
        permuted[lane] = ((lwi_u32s)vector)[indices[lane]];
    }
    return (lwi_vector)permuted;
}

LWI_INLINE void lwi_store_kept(void *target, lwi_vector vector, uint64_t bits, int size) {
    char *next = target;
    for (ptrdiff_t lane = 0; lane < LWI_VECTOR_BYTES / size; lane++) {
        memcpy(next, (const char *)&vector + lane * size, (size_t)size);
        next += (bits >> lane & 1) * (size_t)size;
    }
}

#endif
