/* A move-to-front list of 256 bytes for files named *_cpu.c. Its first vector stays in a register,
 * and most moves touch nothing else. */
#ifndef LWI_MTF_VECTOR_LIST_H
#define LWI_MTF_VECTOR_LIST_H

#include "cpu/simd_shuffle.h"

enum { LWI_MTF_SYMBOLS = 256 };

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

/* The rank of a symbol that is in the list, but not in its head. */
LWI_INLINE int lwi_mtf_far_rank(const lwi_mtf_list *list, lwi_vector symbol) {
    int rank = 0;
#pragma GCC unroll 4
    for (int word = LWI_MTF_SYMBOLS - 64; word >= 0; word -= 64) {
        uint64_t found = 0;
#pragma GCC unroll 4
        for (int first = word > 0 ? 0 : LWI_VECTOR_BYTES; first < 64; first += LWI_VECTOR_BYTES) {
            found |= lwi_equal_bits(lwi_load(list->bytes + word + first), symbol, LW_U8) << first;
        }
        const int here = word + __builtin_ctzll(found | (uint64_t)1 << 63);
        rank ^= (rank ^ here) & -(int)(found != 0);
    }
    return rank;
}

/* Moves a symbol, which must be in the list, to the front. Returns the rank that it had. */
LWI_INLINE int lwi_mtf_encode(lwi_mtf_list *list, uint8_t symbol) {
    const lwi_vector wanted = lwi_splat(symbol, 1);
    const uint64_t found = lwi_equal_bits(list->head, wanted, LW_U8);
    if (__builtin_expect(found == 0, 0)) {
        const int rank = lwi_mtf_far_rank(list, wanted);
        lwi_mtf_move(list, symbol, rank);
        return rank;
    }
    const int rank = __builtin_ctzll(found);
#if LWI_VECTOR_BYTES == 64
    const lwi_vector shifted = lwi_mtf_shifted(wanted, list->head);
    list->head = _mm512_mask_mov_epi8(list->head, _blsmsk_u64(found), shifted);
#else
    list->head = lwi_mtf_moved(wanted, list->head, 0, rank);
#endif
    return rank;
}

/* Moves the symbol at a rank of 0 to 255 to the front, and returns it. */
LWI_INLINE uint8_t lwi_mtf_decode(lwi_mtf_list *list, int rank) {
    if (__builtin_expect(rank >= LWI_VECTOR_BYTES, 0)) {
        const uint8_t symbol = list->bytes[rank];
        lwi_mtf_move(list, symbol, rank);
        return symbol;
    }
#if LWI_VECTOR_BYTES > 16
    /* The pattern does not depend on the list, so successive moves wait for one shuffle only. */
    const lwi_vector pattern = lwi_mtf_moved(lwi_splat(rank, 1), lwi_lane_numbers(1), 0, rank);
    list->head = lwi_shuffle(list->head, list->head, pattern, 1);
#else
    lwi_mtf_close(list);
    list->head = lwi_mtf_moved(lwi_splat(list->bytes[rank], 1), list->head, 0, rank);
#endif
    return lwi_mtf_front(list);
}

/* Transforms up to a vector of bytes. Repeats of the front symbol, which are rank 0, cost nothing.
 */
LWI_INLINE lwi_vector lwi_mtf_vector(lwi_mtf_list *list, lwi_vector vector, int64_t count,
                                     bool inverse) {
    _Alignas(LWI_VECTOR_BYTES) uint8_t input[LWI_VECTOR_BYTES];
    _Alignas(LWI_VECTOR_BYTES) uint8_t output[2 * LWI_VECTOR_BYTES];
    const lwi_vector front = lwi_splat(lwi_mtf_front(list), 1);
    const lwi_vector zeros = {0};
    lwi_store(input, vector);
    lwi_store(output, inverse ? front : zeros);
    const lwi_vector idle = inverse ? zeros : lwi_mtf_shifted(front, vector);
    uint64_t moves = ~lwi_equal_bits(vector, idle, LW_U8) & lwi_low_bits(count);
    for (; moves != 0; moves &= moves - 1) {
        const int place = __builtin_ctzll(moves);
        if (inverse) {
            lwi_store(output + place, lwi_splat(lwi_mtf_decode(list, input[place]), 1));
        } else {
            output[place] = (uint8_t)lwi_mtf_encode(list, input[place]);
        }
    }
    return lwi_load(output);
}

/* Turns symbols into ranks, or back, and leaves the list as it ends. `output` may be `input`. */
LWI_INLINE void lwi_mtf_bytes(uint8_t *list_bytes, const uint8_t *input, int64_t count,
                              uint8_t *output, bool inverse) {
    lwi_mtf_list list = lwi_mtf_open(list_bytes);
    int64_t done = 0;
    for (; done + LWI_VECTOR_BYTES <= count; done += LWI_VECTOR_BYTES) {
        const lwi_vector vector = lwi_load(input + done);
        lwi_store(output + done, lwi_mtf_vector(&list, vector, LWI_VECTOR_BYTES, inverse));
    }
    if (done < count) {
        const int64_t rest = count - done;
        const lwi_vector vector = lwi_load_part(input + done, rest);
        lwi_store_part(output + done, lwi_mtf_vector(&list, vector, rest, inverse), rest);
    }
    lwi_mtf_close(&list);
}

#endif
