/* lw_huffman_table, lw_huffman_encode and lw_huffman_decode. */
#include "lanewise/huffman.h"
#include "draw.h"

#include <inttypes.h>

enum { BYTES = 256, LONGEST = 32 };

typedef struct parameters {
    int max_length;
    array *counts;
    array *lengths;
    array *codes;
    array *bytes;
    array *words;
    array *offsets;
    array *used;
    /* The table, some bytes, and their encoding. */
    uint8_t length_of[BYTES];
    uint32_t code_of[BYTES];
    uint64_t bytes_seed;
} parameters;

static void make_canonical(const uint8_t *lengths, uint32_t *codes) {
    uint64_t code = 0;
    memset(codes, 0, BYTES * sizeof *codes);
    for (int length = 1; length <= LONGEST; length++, code *= 2) {
        for (int byte = 0; byte < BYTES; byte++) {
            codes[byte] = lengths[byte] == length ? (uint32_t)code++ : codes[byte];
        }
    }
}

static void draw_table(trial *t) {
    parameters *p = t->parameters;
    p->max_length = 8 + (int)draw_below(t, one_in(t, 2) ? 4 : LONGEST - 7);
    const int64_t used = one_in(t, 8) ? BYTES : draw_size(t, 48) - 1;
    const int64_t bits = 1 + draw_below(t, 40);
    note(t, " max_length=%d used=%" PRId64 " bits=%" PRId64, p->max_length, used, bits);
    p->counts = add_input(t, "counts", LW_I64, BYTES);
    int64_t *counts = p->counts->values;
    for (int byte = 0; byte < BYTES; byte++) {
        const int64_t count = random_below(&t->data, (int64_t)2 << random_below(&t->data, bits));
        counts[byte] = random_below(&t->data, BYTES) < used ? count : -(count % 2);
    }
    p->lengths = add_output(t, "lengths", LW_U8, BYTES);
    if (!unusually(t, 4)) {
        p->codes = add_output(t, "codes", LW_U32, BYTES);
        p->codes->optional = true;
    }
}

static lw_status call_table(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    return lw_huffman_table(context, p->counts->memory, p->max_length, p->lengths->memory,
                            memory_of(p->codes));
}

static int descending(const void *a, const void *b) {
    return (*(const int64_t *)a < *(const int64_t *)b) -
           (*(const int64_t *)a > *(const int64_t *)b);
}

/* By dynamic programming over the depth, the counts already placed, and the free nodes there. */
static int64_t fewest_bits(int64_t *counts, int used, int max_length) {
    const int64_t impossible = INT64_MAX / 2;
    qsort(counts, (size_t)used, sizeof *counts, descending);
    int64_t(*cost)[BYTES + 1][BYTES + 1] = allocate(2 * sizeof *cost);
    for (int depth = max_length; depth >= 1; depth--) {
        int64_t unplaced = 0;
        cost[depth % 2][used][0] = 0;
        for (int placed = used - 1; placed >= 0; placed--) {
            unplaced += counts[placed];
            cost[depth % 2][placed][0] = impossible;
            for (int nodes = 1; nodes <= used - placed; nodes++) {
                const int64_t deeper =
                    depth < max_length
                        ? unplaced + cost[(depth + 1) % 2][placed][least(2 * nodes, used - placed)]
                        : impossible;
                cost[depth % 2][placed][nodes] =
                    least(deeper, cost[depth % 2][placed + 1][nodes - 1]);
            }
        }
    }
    int64_t bits = cost[1][0][least(2, used)];
    for (int i = 0; i < used; i++) {
        bits += counts[i];
    }
    free(cost);
    return bits;
}

static void check_table(trial *t) {
    const parameters *p = t->parameters;
    const uint8_t *lengths = p->lengths->actual;
    int64_t counts[BYTES];
    int used = 0;
    int64_t bits = 0;
    int64_t room = (int64_t)1 << LONGEST;
    for (int byte = 0; byte < BYTES; byte++) {
        const int64_t count = ((const int64_t *)p->counts->values)[byte];
        REQUIRE((lengths[byte] > 0) == (count > 0) && lengths[byte] <= p->max_length,
                "byte %d has %d bits", byte, lengths[byte]);
        if (count > 0) {
            counts[used++] = count;
            bits += count * lengths[byte];
            room -= (int64_t)1 << (LONGEST - lengths[byte]);
        }
    }
    REQUIRE(room == 0 || used < 2, "the code is not complete");
    REQUIRE(bits == fewest_bits(counts, used, p->max_length), "the code is not the best");
    memcpy(p->lengths->values, lengths, BYTES);
    if (p->codes != NULL) {
        make_canonical(lengths, p->codes->values);
    }
}

/* Grows a tree by splitting leaves, often the newest so that it gets deep, and drops some. */
static void draw_codes(trial *t) {
    parameters *p = t->parameters;
    const int leaves = one_in(t, 4) ? BYTES : 1 + (int)draw_size(t, BYTES - 1);
    const int64_t deep = draw_below(t, 4);
    const int first = (int)draw_below(t, BYTES);
    for (int made = 1; made < leaves;) {
        const int64_t leaf = draw_below(t, 4) < deep ? made - 1 : draw_below(t, made);
        const int old = (int)(first + 37 * leaf) % BYTES;
        const int added = (first + 37 * made) % BYTES;
        if (p->length_of[old] < LONGEST) {
            p->length_of[added] = ++p->length_of[old];
            p->code_of[old] = 2 * p->code_of[old] + (uint32_t)draw_below(t, 2);
            p->code_of[added] = p->code_of[old] ^ 1;
            made++;
        }
    }
    p->length_of[first] *= !draw_flag(t, "incomplete", 3);
    p->lengths = add_input(t, "lengths", LW_U8, BYTES);
    memcpy(p->lengths->values, p->length_of, BYTES);
    if (unusually(t, 3)) {
        make_canonical(p->length_of, p->code_of);
    } else {
        p->codes = add_input(t, "codes", LW_U32, BYTES);
        p->codes->optional = true;
        memcpy(p->codes->values, p->code_of, sizeof p->code_of);
    }
    note(t, " count=%" PRId64 " leaves=%d deep=%" PRId64, t->count, leaves, deep);
}

/* Either every byte with a code is as likely, or the shorter of two is taken. The bytes come from
 * the choices, because they decide the arrays' sizes. */
static uint8_t *draw_coded_bytes(trial *t) {
    parameters *p = t->parameters;
    uint8_t coded[BYTES];
    int used = 0;
    for (int byte = 0; byte < BYTES; byte++) {
        coded[used] = (uint8_t)byte;
        used += p->length_of[byte] > 0;
    }
    const bool skewed = draw_flag(t, "skewed", 2);
    uint8_t *bytes = allocate((size_t)t->count);
    for (int64_t i = 0; i < t->count; i++) {
        const uint8_t one = coded[draw_below(t, used)];
        const uint8_t other = skewed ? coded[draw_below(t, used)] : one;
        bytes[i] = p->length_of[other] < p->length_of[one] ? other : one;
    }
    return bytes;
}

/* Returns the number of words. With no `words`, it only counts. */
static int64_t encode(const trial *t, const uint8_t *bytes, uint32_t *words, int64_t *offsets) {
    const parameters *p = t->parameters;
    int64_t begin = 0;
    for (int64_t first = 0; first < t->count; first += LW_HUFFMAN_BLOCK) {
        int64_t bit = 32 * (begin + 1);
        for (int64_t i = first; i < least(t->count, first + LW_HUFFMAN_BLOCK); i++) {
            const int length = p->length_of[bytes[i]];
            for (int done = 0; words != NULL && done < length; done++) {
                const int64_t at = bit + done;
                const uint32_t value = p->code_of[bytes[i]] >> (length - 1 - done) & 1;
                words[at / 32] = (at % 32 == 0 ? 0 : words[at / 32]) | value << (31 - at % 32);
            }
            bit += length;
        }
        const int64_t end = (bit + 31) / 32;
        if (words != NULL) {
            words[begin] = (uint32_t)(end - begin - 1);
        }
        *offsets++ = begin;
        begin = end;
    }
    return *offsets = begin;
}

static int64_t count_words(const trial *t, const uint8_t *bytes) {
    int64_t *offsets = allocate((size_t)(lw_huffman_blocks(t->count) + 1) * sizeof *offsets);
    const int64_t words = encode(t, bytes, NULL, offsets);
    free(offsets);
    return words;
}

static void draw_encode(trial *t) {
    parameters *p = t->parameters;
    draw_codes(t);
    uint8_t *bytes = draw_coded_bytes(t);
    p->bytes = add_input(t, "input", LW_U8, t->count);
    memcpy(p->bytes->values, bytes, (size_t)t->count);
    const int64_t needed = count_words(t, bytes);
    free(bytes);
    const uint8_t *uncoded = memchr(p->length_of, 0, BYTES);
    int64_t capacity = needed + draw_below(t, 3);
    if (unusually(t, 10) && t->count > 0 && uncoded != NULL) {
        ((uint8_t *)p->bytes->values)[random_place(t, t->count)] =
            (uint8_t)(uncoded - p->length_of);
        t->bad_array = "input";
    } else if (unusually(t, 10) && needed > 1) {
        capacity = needed - 1;
        t->bad_array = "capacity";
    }
    if (t->bad_array != NULL || !unusually(t, 6)) {
        p->words = add_output(t, "words", LW_U32, capacity);
        p->words->optional = true;
    }
    p->offsets = add_output(t, "offsets", LW_I64, lw_huffman_blocks(t->count) + 1);
    p->used = add_output(t, "used", LW_I64, 1);
}

static lw_status call_encode(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    return lw_huffman_encode(context, p->bytes->memory, t->count, p->lengths->memory,
                             memory_of(p->codes), memory_of(p->words),
                             p->words != NULL ? length_of(p->words) : 0, p->offsets->memory,
                             p->used->memory);
}

static void expect_words(trial *t) {
    const parameters *p = t->parameters;
    if (!excused(t)) {
        *(int64_t *)p->used->values = encode(
            t, p->bytes->values, p->words != NULL ? p->words->values : NULL, p->offsets->values);
    }
}

/* A block's offset or first word goes wrong. */
static void spoil_block(trial *t) {
    const parameters *p = t->parameters;
    int64_t *offset = (int64_t *)p->offsets->values + random_place(t, length_of(p->offsets) - 1);
    const int64_t wrong[] = {-1, INT64_MIN, INT64_MAX, length_of(p->words) + 1, offset[1]};
    if (one_in(t, 3)) {
        ((uint32_t *)p->words->values)[*offset] ^= 1U << draw_below(t, 32);
    } else {
        *offset = wrong[draw_below(t, COUNT_OF(wrong))];
    }
    t->bad_array = "words";
}

static void draw_decode(trial *t) {
    parameters *p = t->parameters;
    draw_codes(t);
    p->bytes_seed = t->choices;
    uint8_t *bytes = draw_coded_bytes(t);
    p->words = add_input(t, "words", LW_U32, count_words(t, bytes));
    p->offsets = add_input(t, "offsets", LW_I64, lw_huffman_blocks(t->count) + 1);
    encode(t, bytes, p->words->values, p->offsets->values);
    free(bytes);
    if (unusually(t, 6) && t->count > 0) {
        spoil_block(t);
    }
    p->bytes = add_output(t, "output", LW_U8, t->count);
}

static lw_status call_decode(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    return lw_huffman_decode(context, p->words->memory, length_of(p->words), p->offsets->memory,
                             p->lengths->memory, memory_of(p->codes), p->bytes->memory, t->count);
}

static void expect_bytes(trial *t) {
    const parameters *p = t->parameters;
    if (!excused(t)) {
        t->choices = p->bytes_seed;
        uint8_t *bytes = draw_coded_bytes(t);
        memcpy(p->bytes->values, bytes, (size_t)t->count);
        free(bytes);
    }
}

const operation huffman_table = {"huffman_table", sizeof(parameters), draw_table,
                                 call_table,      check_table,        1};
const operation huffman_encode = {"huffman_encode", sizeof(parameters), draw_encode,
                                  call_encode,      expect_words,       1};
const operation huffman_decode = {"huffman_decode", sizeof(parameters), draw_decode,
                                  call_decode,      expect_bytes,       1};

/* CUDPP's codes for the move-to-front transform of nnbaaa, which leave 111 unused. */
static void known_answers(const session *on) {
    lw_context *context = on->context;
    const uint8_t input[] = {110, 0, 99, 99, 0, 0};
    uint8_t lengths[BYTES] = {[0] = 1, [99] = 2, [110] = 3};
    uint32_t codes[BYTES] = {[0] = 0, [99] = 2, [110] = 6};
    uint32_t words[2];
    int64_t offsets[2];
    int64_t used = 0;
    uint8_t output[6];
    REQUIRE_OK(lw_huffman_encode(context, input, 6, lengths, codes, words, 2, offsets, &used));
    assert_memory_equal(words, ((uint32_t[]){1, 0xca000000}), sizeof words);
    REQUIRE_OK(lw_huffman_decode(context, words, used, offsets, lengths, codes, output, 6));
    assert_memory_equal(output, input, sizeof input);

    const uint32_t damaged[] = {0xea000000, 0xca000001};
    for (int i = 0; i < COUNT_OF(damaged); i++) {
        REQUIRE_FAILURE(LW_ERROR_DATA, "block 0",
                        lw_huffman_decode(context, (uint32_t[]){1, damaged[i]}, 2, offsets, lengths,
                                          codes, output, 6));
    }
    const struct {
        uint8_t length;
        uint32_t code;
    } invalid[] = {{4, 0xc}, {1, 1}, {3, 6}, {3, 0xf}, {33, 0}, {32, 0x7fffffff}};
    for (int i = 0; i < COUNT_OF(invalid); i++) {
        lengths[7] = invalid[i].length;
        codes[7] = invalid[i].code;
        REQUIRE_FAILURE(LW_ERROR_DATA, "prefix",
                        lw_huffman_decode(context, words, 2, offsets, lengths, codes, output, 6));
    }
    lengths[7] = 1;
    REQUIRE_FAILURE(LW_ERROR_DATA, "prefix",
                    lw_huffman_encode(context, input, 6, lengths, NULL, words, 2, offsets, &used));
    REQUIRE_FAILURE(LW_ERROR_ARGUMENT, "max_length",
                    lw_huffman_table(context, (int64_t[BYTES]){0}, 7, lengths, codes));
}

/* Blocks of random words, of any length, are refused. The sanitizers watch what is read. */
static void random_blocks(const session *on) {
    enum { BLOCKS = 12, COUNT = BLOCKS * LW_HUFFMAN_BLOCK };
    uint64_t state = on->seed;
    uint8_t lengths[BYTES] = {0};
    for (int byte = 0; byte <= LONGEST; byte++) {
        lengths[byte] = (uint8_t)least(byte + 1, LONGEST);
    }
    uint8_t *output = allocate(COUNT);
    for (int round = 0; round < 8; round++) {
        int64_t offsets[BLOCKS + 1] = {0};
        for (int block = 0; block < BLOCKS; block++) {
            offsets[block + 1] = offsets[block] + 1 + random_below(&state, 32 << round);
        }
        uint32_t *words = allocate((size_t)offsets[BLOCKS] * sizeof *words);
        for (int64_t i = 0; i < offsets[BLOCKS]; i++) {
            words[i] = round % 2 == 0 ? (uint32_t)random_below(&state, UINT32_MAX) : UINT32_MAX;
        }
        for (int block = 0; block < BLOCKS; block++) {
            words[offsets[block]] = (uint32_t)(offsets[block + 1] - offsets[block] - 1);
        }
        REQUIRE_FAILURE(LW_ERROR_DATA, "damaged",
                        lw_huffman_decode(on->context, words, offsets[BLOCKS], offsets, lengths,
                                          NULL, output, COUNT));
        free(words);
    }
    free(output);
}

const test huffman_tests[] = {{"huffman.known_answers", known_answers, EACH_BACK_END},
                              {"huffman.random_blocks", random_blocks, EACH_BACK_END},
                              {0}};
