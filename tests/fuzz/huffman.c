/* Huffman blocks, beside a decoder that takes one bit at a time. */
#include "lanewise/huffman.h"
#include "formats.h"

enum { BYTES = 256, LONGEST = 32, BLOCKS = 5, MOST_COUNT = BLOCKS * LW_HUFFMAN_BLOCK };

/* A call's arguments, which the words follow. */
typedef struct heading {
    uint16_t count;
    uint16_t offsets[BLOCKS + 1];
    uint16_t inverted; /* if odd, the codes are the canonical ones with every bit changed */
    uint8_t lengths[BYTES];
} heading;

typedef struct code_book {
    uint32_t codes[BYTES];
    uint8_t in_order[BYTES];
    uint64_t first[LONGEST + 1]; /* each length's first canonical code */
    int ends[LONGEST + 1];       /* of each length in `in_order` */
} code_book;

/* False if no codes have such lengths. */
static bool make_book(const heading *head, code_book *book) {
    *book = (code_book){0};
    bool possible = true;
    uint64_t code = 0;
    for (int length = 1; length <= LONGEST; length++, code *= 2) {
        book->first[length] = code;
        book->ends[length] = book->ends[length - 1];
        for (const uint8_t *at = head->lengths;
             (at = memchr(at, length, (size_t)(head->lengths + BYTES - at))) != NULL; at++) {
            const uint8_t byte = (uint8_t)(at - head->lengths);
            book->codes[byte] = (uint32_t)(code++ ^ (head->inverted % 2 * low_bits(length)));
            book->in_order[book->ends[length]++] = byte;
        }
        possible &= code <= UINT64_C(1) << length;
    }
    for (int byte = 0; byte < BYTES; byte++) {
        possible &= head->lengths[byte] <= LONGEST;
    }
    return possible;
}

static void write_blocks(uint64_t *state, buffer *file) {
    static uint8_t text[MOST_COUNT];
    static uint32_t words[UINT16_MAX];
    lw_context *context = context_for(&(lwi_input){0});
    heading head = {(uint16_t)(random_below(state, MOST_COUNT) >> random_below(state, 12)),
                    .inverted = (uint16_t)random_below(state, 2)};
    const int64_t alphabet = 1 + (random_below(state, BYTES) >> random_below(state, 8));
    const int64_t skew = 1 + random_below(state, 40);
    int64_t counts[BYTES] = {0};
    for (int64_t byte = 0; byte < alphabet; byte++) {
        counts[byte] = INT64_C(1) << byte % skew;
    }
    for (int i = 0; i < head.count; i++) {
        text[i] = (uint8_t)random_below(state, alphabet);
    }
    code_book book;
    int64_t offsets[BLOCKS + 1] = {0};
    int64_t used = 0;
    CHECK(lw_huffman_table(context, counts, 8 + (int)random_below(state, LONGEST - 7), head.lengths,
                           NULL) == LW_OK);
    CHECK(make_book(&head, &book));
    CHECK(lw_huffman_encode(context, text, head.count, head.lengths, book.codes, words, UINT16_MAX,
                            offsets, &used) == LW_OK);
    for (int block = 0; block <= BLOCKS; block++) {
        head.offsets[block] = (uint16_t)offsets[block];
    }
    append(file, &head, sizeof head);
    append(file, words, used * (int64_t)sizeof *words);
}

static bool decode_block(const code_book *book, unsigned inverted, const uint32_t *words,
                         int64_t word_count, uint8_t *text, int64_t count) {
    if (word_count < 1 || words[0] != word_count - 1) {
        return false;
    }
    int64_t place = 32;
    for (int64_t i = 0; i < count; i++) {
        uint64_t code = 0;
        int length = 0;
        do {
            if (length++ == LONGEST || place == 32 * word_count) {
                return false;
            }
            code = code << 1 | ((words[place / 32] >> (31 - place % 32) ^ inverted) & 1);
            place++;
        } while (code - book->first[length] >=
                 (uint64_t)(book->ends[length] - book->ends[length - 1]));
        text[i] = book->in_order[book->ends[length - 1] + (int)(code - book->first[length])];
    }
    const int64_t spare = 32 * word_count - place;
    return spare < 32 && (words[word_count - 1] & low_bits((int)spare)) == 0;
}

static bool read_blocks(const lwi_input *file, bool sound) {
    (void)sound;
    heading head;
    if (file->size < sizeof head) {
        return false;
    }
    memcpy(&head, file->bytes, sizeof head);
    const int64_t count = head.count % MOST_COUNT;
    const int64_t word_count = (int64_t)((file->size - sizeof head) / sizeof(uint32_t));
    const size_t bytes = (size_t)word_count * sizeof(uint32_t);
    uint32_t *words = memcpy(allocate(bytes), file->bytes + sizeof head, bytes);
    uint8_t *wanted = allocate((size_t)count);
    uint8_t *got = allocate((size_t)count);
    code_book book;
    bool valid = make_book(&head, &book);
    const uint32_t *codes = valid && head.inverted % 2 ? book.codes : NULL;
    int64_t offsets[BLOCKS + 1] = {(int16_t)head.offsets[0]};
    for (int64_t block = 0; block < lw_huffman_blocks(count); block++) {
        const int64_t begin = offsets[block];
        const int64_t end = offsets[block + 1] = (int16_t)head.offsets[block + 1];
        const int64_t done = block * LW_HUFFMAN_BLOCK;
        valid = valid && begin >= 0 && begin < end && end <= word_count &&
                decode_block(&book, head.inverted, words + begin, end - begin, wanted + done,
                             least(LW_HUFFMAN_BLOCK, count - done));
    }
    const bool taken = accepted(lw_huffman_decode(context_for(file), words, word_count, offsets,
                                                  head.lengths, codes, got, count));
    CHECK(taken == valid || count == 0);
    CHECK(!taken || memcmp(got, wanted, (size_t)count) == 0);
    free(words);
    free(wanted);
    free(got);
    return taken;
}

const format huffman_format = {"huffman", write_blocks, read_blocks, 3000};
