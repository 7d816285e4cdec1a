/* A move-to-front list of 256 bytes for files named *_cpu.c. Its first vector stays in a register,
 * and most moves touch nothing else. */
#ifndef LWI_MTF_VECTOR_LIST_H
#define LWI_MTF_VECTOR_LIST_H

#include "cpu/simd_shuffle.h"
#include "mtf/mtf.h"
#include "mtf/patterns.h"

typedef struct lwi_mtf_list {
    lwi_vector head;
    uint8_t *bytes; /* the whole list, whose head is stale until lwi_mtf_close */
} lwi_mtf_list;

/* Works on the 256 `bytes`, fastest if they are aligned to a vector. A byte may repeat, so a short
 * list can be padded with anything. */
LWI_INLINE lwi_mtf_list lwi_mtf_open(uint8_t *bytes) {
    return (lwi_mtf_list){lwi_load(bytes), bytes};
}

LWI_INLINE void lwi_mtf_close(const lwi_mtf_list *list) {
    lwi_store(list->bytes, list->head);
}

LWI_INLINE uint8_t lwi_mtf_front(const lwi_mtf_list *list) {
    return ((lwi_u8s)list->head)[0];
}

/* The last byte of `before`, then all but the last of `vector`. */
LWI_INLINE lwi_vector lwi_mtf_shifted(lwi_vector before, lwi_vector vector) {
#if LWI_VECTOR_BYTES == 16 && LWI_SSE2
    return _mm_slli_si128(vector, 1) | _mm_srli_si128(before, 15);
#else
    const lwi_u8s pattern = (lwi_u8s)lwi_lane_numbers(1) + (LWI_VECTOR_BYTES - 1);
    return lwi_shuffle(before, vector, (lwi_vector)pattern, 1);
#endif
}

/* The list's vector at `first`, once the byte at `rank` has left and the earlier ones moved up. */
LWI_INLINE lwi_vector lwi_mtf_moved(lwi_vector before, lwi_vector vector, int first, int rank) {
    const lwi_u8s places = (lwi_u8s)lwi_lane_numbers(1) + (uint8_t)first;
#if LWI_VECTOR_BYTES == 64
    const __mmask64 moves = _mm512_cmple_epu8_mask((lwi_vector)places, lwi_splat(rank, 1));
    return _mm512_mask_mov_epi8(vector, moves, lwi_mtf_shifted(before, vector));
#else
    const lwi_vector moves = (lwi_vector)(places <= (uint8_t)rank);
    return lwi_select(moves, lwi_mtf_shifted(before, vector), vector);
#endif
}

/* Moves a symbol from any rank. With wide vectors, passing all beats a mispredicted exit. */
LWI_INLINE void lwi_mtf_move(lwi_mtf_list *list, uint8_t symbol, int rank) {
    lwi_vector before = list->head;
    list->head = lwi_mtf_moved(lwi_splat(symbol, 1), before, 0, rank);
    const int last = LWI_VECTOR_BYTES > 16 ? LWI_MTF_SYMBOLS - 1 : rank;
#pragma GCC unroll 8
    for (int first = LWI_VECTOR_BYTES; first <= last; first += LWI_VECTOR_BYTES) {
        const lwi_vector vector = lwi_load(list->bytes + first);
        lwi_store(list->bytes + first, lwi_mtf_moved(before, vector, first, rank));
        before = vector;
    }
}

#if LWI_VECTOR_BYTES > 16
/* lwi_shuffle of one vector, which takes a fraction of the time. */
LWI_INLINE lwi_vector lwi_shuffle_bytes(lwi_vector vector, lwi_vector pattern) {
#if LWI_VECTOR_BYTES == 64
    return _mm512_permutexvar_epi8(pattern, vector);
#else
    const lwi_vector swapped = _mm256_permute2x128_si256(vector, vector, 1);
    const lwi_vector crosses = _mm256_slli_epi16(pattern ^ lwi_lane_numbers(1), 3);
    return _mm256_blendv_epi8(_mm256_shuffle_epi8(vector, pattern),
                              _mm256_shuffle_epi8(swapped, pattern), crosses);
#endif
}
#endif

/* Moves the symbol at a rank of 0 to 255 to the front, and returns it. */
LWI_INLINE uint8_t lwi_mtf_decode(lwi_mtf_list *list, int rank) {
    if (__builtin_expect(rank >= LWI_VECTOR_BYTES, 0)) {
        const uint8_t symbol = list->bytes[rank];
        lwi_mtf_move(list, symbol, rank);
        return symbol;
    }
#if LWI_VECTOR_BYTES > 16
    list->head = lwi_shuffle_bytes(list->head, lwi_load(lwi_mtf_patterns[rank]));
#else
    lwi_mtf_close(list);
    list->head = lwi_mtf_moved(lwi_splat(list->bytes[rank], 1), list->head, 0, rank);
#endif
    return lwi_mtf_front(list);
}

#endif
