#include "harness/coding.h"

#include "lanewise/histogram.h"
#include "lanewise/huffman.h"
#include "lanewise/mtf.h"

enum { BYTES = 256, MAX_LENGTH = 15 };

static lw_status move_to_front(const bench_work *work) {
    return lw_mtf(work->context, work->input, work->count, work->output);
}

static lw_status move_back(const bench_work *work) {
    return lw_unmtf(work->context, work->input, work->count, work->output);
}

const bench_extension bench_mtf = {.run = move_to_front};
const bench_extension bench_unmtf = {.run = move_back};

/* The second input: the table, the offsets, and then the words. */
typedef struct coded {
    int64_t counts[BYTES];
    uint8_t lengths[BYTES];
    int64_t used;
    int64_t offsets[];
} coded;

static uint32_t *words_of(const bench_work *work) {
    return (uint32_t *)(((coded *)work->side)->offsets + lw_huffman_blocks(work->count) + 1);
}

/* The best code takes at most 8 bits a byte, and a block at most two words beyond that. */
static int64_t capacity_of(const bench_work *work) {
    return work->count / 4 + 2 * lw_huffman_blocks(work->count);
}

static lw_status encode(const bench_work *work) {
    coded *side = (coded *)work->side;
    return lw_huffman_encode(work->context, work->input, work->count, side->lengths, NULL,
                             words_of(work), capacity_of(work), side->offsets, &side->used);
}

static lw_status make_coded(const bench_work *work, void *memory) {
    coded *side = memory;
    LWI_TRY(lw_bincount(work->context, LW_U8, work->input, work->count, BYTES, side->counts));
    LWI_TRY(lw_huffman_table(work->context, side->counts, MAX_LENGTH, side->lengths, NULL));
    return encode(work);
}

static lw_status decode(const bench_work *work) {
    const coded *side = work->side;
    return lw_huffman_decode(work->context, words_of(work), capacity_of(work), side->offsets,
                             side->lengths, NULL, work->output, work->count);
}

const bench_extension bench_huffman_encode = {encode, make_coded, .side_size = 2, .alone = true};
const bench_extension bench_huffman_decode = {decode, make_coded, .side_size = 2, .alone = true};
