/* Run-length coding on the CPU. Finding where a block ends must wait for the block before, so it
 * only counts, with hardly a branch. */
#include "bzip2/encode_block.h"
#include "cpu/simd.h"

enum { WIDTH = LWI_VECTOR_BYTES, WORD = 64 };

/* Of the token at `input`, which has `count` bytes. */
LWI_INLINE int64_t token_length(const uint8_t *input, int64_t count) {
    const int64_t most = lwi_min(count, LWI_BZIP2_LONGEST_TOKEN);
    const lwi_vector byte = lwi_splat(input[0], 1);
    for (int64_t length = 0; length < most; length += WIDTH) {
        const uint64_t same = lwi_equal_bits(lwi_load(input + length), byte, LW_U8);
        if (same != lwi_low_bits(WIDTH)) {
            return lwi_min(most, length + __builtin_ctzll(~same));
        }
    }
    return most;
}

LWI_INLINE int64_t code_length(int64_t token) {
    return token < LWI_BZIP2_RUN_START ? token : LWI_BZIP2_LONGEST_TOKEN_CODE;
}

/* Bit i says whether input[i] equals the byte after it. */
LWI_INLINE uint64_t equal_pairs(const uint8_t *input) {
    uint64_t pairs = 0;
    for (int first = 0; first < WORD; first += WIDTH) {
        pairs |= lwi_equal_bits(lwi_load(input + first), lwi_load(input + first + 1), LW_U8)
                 << first;
    }
    return pairs;
}

/* Adds whole tokens to *length, but stops short of the limit and of the input's end. */
LWI_INLINE int64_t measure_words(const uint8_t *input, int64_t count, int64_t limit,
                                 int64_t *length) {
    int64_t taken = 1;
    int64_t total = *length + 1;
    int64_t token = 1; /* the bytes so far of the last one */
    uint64_t earlier = 0;
    for (; taken + WORD <= count && total + lwi_bzip2_runs_bound(WORD) < limit; taken += WORD) {
        uint64_t goes_on = equal_pairs(input + taken - 1);
        const int64_t room = LWI_BZIP2_LONGEST_TOKEN - token;
        if (room < WORD && (~goes_on & lwi_low_bits(room)) == 0) {
            goes_on &= ~((uint64_t)1 << room);
        }
        /* A token's fourth byte brings a count with it, and the later ones bring nothing. */
        const uint64_t from_fourth =
            goes_on & (goes_on << 1 | earlier >> 63) & (goes_on << 2 | earlier >> 62);
        const uint64_t from_fifth = from_fourth & (goes_on << 3 | earlier >> 61);
        total += WORD + __builtin_popcountll(from_fourth) - 2 * __builtin_popcountll(from_fifth);
        token = ~goes_on == 0 ? token + WORD : __builtin_clzll(~goes_on) + 1;
        earlier = goes_on;
    }
    *length = total - code_length(token);
    return taken - token;
}

int64_t LWI_CPU(lwi_bzip2_measure_runs)(const uint8_t *input, int64_t count, bool last,
                                        int64_t limit, int64_t *length) {
    int64_t taken = measure_words(input, count, limit, length);
    while (taken < count && *length < limit) {
        const int64_t token = token_length(input + taken, count - taken);
        if (taken + token == count && !last) {
            break;
        }
        taken += token;
        *length += code_length(token);
    }
    return taken;
}

/* Writes a token, and anything in the rest of the longest code. Returns the next place. */
LWI_INLINE uint8_t *put_token(uint8_t *code, uint8_t byte, int64_t token) {
    memset(code, byte, LWI_BZIP2_RUN_START);
    code[LWI_BZIP2_RUN_START] = (uint8_t)(token - LWI_BZIP2_RUN_START);
    return code + code_length(token);
}

int64_t LWI_CPU(lwi_bzip2_code_runs)(const uint8_t *input, int64_t count, uint8_t *code) {
    uint8_t *next = code;
    int64_t taken = 0;
    /* A vector is copied up to its first long run. This may stop inside a shorter token, whose
     * rest then passes for one. */
    while (taken + WIDTH + LWI_BZIP2_LONGEST_TOKEN < count) {
        const lwi_vector vector = lwi_load(input + taken);
        lwi_store(next, vector);
        const uint64_t pairs = lwi_equal_bits(vector, lwi_load(input + taken + 1), LW_U8);
        const uint64_t starts = pairs & pairs >> 1 & pairs >> 2;
        if (starts == 0) {
            taken += WIDTH - 2;
            next += WIDTH - 2;
            continue;
        }
        const int start = __builtin_ctzll(starts);
        const uint64_t ends = (pairs ^ lwi_low_bits(WIDTH)) >> start;
        taken += start;
        const int64_t token = ends != 0 ? __builtin_ctzll(ends) + 1
                                        : token_length(input + taken, LWI_BZIP2_LONGEST_TOKEN);
        put_token(next + start, input[taken], token);
        next += start + LWI_BZIP2_LONGEST_TOKEN_CODE;
        taken += token;
    }
    while (taken < count) {
        const int64_t token = token_length(input + taken, count - taken);
        next = put_token(next, input[taken], token);
        taken += token;
    }
    return next - code;
}
