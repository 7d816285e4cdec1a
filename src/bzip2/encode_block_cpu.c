#include "bzip2/encode_block.h"
#include "bzip2/encode_team.h"

#include "bzip2/encode_pack.h"
#include "bzip2/encode_search.h"
#include "mtf/ranking.h"
#include "text/text.h"

/* Fills the plan's map and alphabet, and lists the bytes in use downwards. Returns how many. */
static int map_bytes(const uint8_t *bytes, int64_t count, block_plan *plan, uint8_t *list) {
    bool used[LWI_MTF_SYMBOLS] = {false};
#pragma GCC unroll 8
    for (int64_t i = 0; i < count; i++) {
        used[bytes[i]] = true;
    }
    memset(plan->used, 0, sizeof plan->used);
    int listed = 0;
    for (int byte = LWI_MTF_SYMBOLS - 1; byte >= 0; byte--) {
        if (used[byte]) {
            plan->used[byte / LWI_BZIP2_MAP_BITS] |= map_bit(byte);
            list[listed++] = (uint8_t)byte;
        }
    }
    plan->alphabet = listed + 2;
    return listed;
}

/* Writes the digits of a run of zeros, and anything in the eight symbols after them. */
LWI_INLINE uint16_t *put_zeros(uint16_t *next, uint32_t zeros) {
    typedef uint16_t eight __attribute__((vector_size(16)));
    const eight places = {1, 2, 4, 8, 16, 32, 64, 128};
    const int digits = run_digits(zeros);
    int done = 0;
    do {
        const eight some = (eight)((places & (uint16_t)((zeros + 1) >> done)) == places) & 1;
        memcpy(next + done, &some, sizeof some);
        done += 8;
    } while (__builtin_expect(done < digits, 0));
    return next + digits;
}

/* Moves to front and codes the runs of zeros. The bytes are lost. */
static void make_symbols(uint8_t *bytes, int64_t length, uint64_t *changes, block_plan *plan,
                         uint16_t *symbols) {
    uint8_t list[LWI_MTF_SYMBOLS];
    const int64_t kept = lwi_mtf_keep_changes(bytes, length, (uint8_t)~bytes[0], bytes, changes);
    lwi_mtf_rank(list, map_bytes(bytes, kept, plan, list), bytes, kept);
    /* The first byte was kept whatever it was. */
    const uint8_t *rank = bytes + (bytes[0] == 0);
    changes[0] ^= bytes[0] == 0;
    uint16_t *next = symbols;
    int64_t run_start = 0;
    for (int64_t first = 0; first < length; first += LWI_MTF_WORD) {
        for (uint64_t bits = changes[first / LWI_MTF_WORD]; bits != 0; bits &= bits - 1) {
            const int64_t place = first + __builtin_ctzll(bits);
            next = put_zeros(next, (uint32_t)(place - run_start));
            *next++ = (uint16_t)(*rank++ + 1);
            run_start = place + 1;
        }
    }
    next = put_zeros(next, (uint32_t)(length - run_start));
    *next++ = (uint16_t)(plan->alphabet - 1);
    plan->groups = (int)lwi_divide_up(next - symbols, LWI_BZIP2_GROUP);
    for (int i = 0; i < LWI_BZIP2_GROUP; i++) {
        next[i] = NO_SYMBOL;
    }
}

/* It takes the place of the transform's scratch memory. */
typedef struct coding_scratch {
    block_plan plan;
    table_work work;
    code_tables codes;
    uint64_t changes[LWI_BZIP2_MAX_BLOCK / LWI_MTF_WORD + 1];
    uint16_t symbols[];
} coding_scratch;

size_t LWI_CPU(lwi_bzip2_block_scratch)(int64_t longest) {
    const size_t coding =
        sizeof(coding_scratch) + (size_t)longest * sizeof(uint16_t) + LWI_BZIP2_PADDING;
    return (size_t)lwi_max((int64_t)coding, (int64_t)lwi_bwt_block_scratch(longest));
}

int64_t LWI_CPU(lwi_bzip2_code_block)(const lw_context *context, const lwi_bzip2_block *block,
                                      void *scratch, uint8_t *output) {
    const int64_t row = lwi_bwt_block(context, block->bytes, block->length, block->bytes, scratch);
    coding_scratch *coding = scratch;
    make_symbols(block->bytes, block->length, coding->changes, &coding->plan, coding->symbols);
    plan_block(&coding->plan, &coding->work, coding->symbols);
    pack_block((bit_writer){.next = output}, &coding->plan, &coding->codes, coding->symbols,
               block->crc, (uint32_t)row);
    return block_bits(&coding->plan);
}
