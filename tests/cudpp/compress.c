/* The suffix array, and the steps of compression. */
#include "suite.h"

enum { BYTES = 256, BLOCK = 4096, WORDS_PER_BLOCK = 1537 };

static void suffixes_follow_the_end_marker(void **state) {
    const CUDPPHandle plan = simple_plan(CUDPP_SA, CUDPP_UCHAR, 0);
    unsigned *suffixes = gpu_room(8 * sizeof *suffixes);
    OK(cudppSuffixArray(plan, to_gpu("banana", 6), suffixes, 6));
    EXPECT(suffixes, unsigned, 7, 5, 3, 1, 0, 4, 2, UNTOUCHED);
    OK(cudppSuffixArray(plan, ON_GPU(uint8_t, 0, 255, 0, 0), suffixes, 4));
    EXPECT(suffixes, unsigned, 5, 3, 2, 0, 1);
    REFUSED(ILLEGAL_CONFIGURATION, "count", cudppSuffixArray(plan, NULL, suffixes, UINT32_MAX));
}

static void the_transform_sorts_suffixes(void **state) {
    const struct {
        const char *text;
        const char *transformed;
        int index;
    } known[] = {
        {"banana", "nnbaaa", 3}, {"bab", "bab", 2}, {"baa", "aba", 2}, {"aaaa", "aaaa", 3}};
    const CUDPPHandle plan = simple_plan(CUDPP_BWT, CUDPP_UCHAR, 0);
    int *index = gpu_room(sizeof *index);
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        const size_t count = strlen(known[i].text);
        uint8_t *text = to_gpu(known[i].text, count);
        uint8_t *output = i % 2 == 0 ? text : gpu_room(count);
        OK(cudppBurrowsWheelerTransform(plan, text, output, index, count));
        EXPECT_BYTES(output, known[i].transformed, count);
        EXPECT(index, int, known[i].index);
    }
}

static void the_list_starts_with_every_byte(void **state) {
    uint8_t *places = gpu_room(6);
    OK(cudppMoveToFrontTransform(simple_plan(CUDPP_MTF, CUDPP_UCHAR, 0), to_gpu("nnbaaa", 6),
                                 places, 6));
    EXPECT(places, uint8_t, 110, 0, 99, 99, 0, 0);
}

typedef struct compressed {
    int *index;
    unsigned *histogram;
    unsigned *offsets;
    unsigned *used;
    unsigned *words;
} compressed;

static compressed compress(uint8_t *text, size_t count) {
    const size_t word = sizeof(unsigned);
    const size_t blocks = (count + BLOCK - 1) / BLOCK;
    const compressed out = {gpu_room(word), gpu_room(BYTES * word), gpu_room((blocks + 1) * word),
                            gpu_room(word), gpu_room((blocks * WORDS_PER_BLOCK + 1) * word)};
    OK(cudppCompress(simple_plan(CUDPP_COMPRESS, CUDPP_UCHAR, 0), text, out.index, NULL,
                     out.histogram, out.offsets, out.used, out.words, count));
    return out;
}

/* The places 110 0 99 99 0 0 have the codes 110 0 10 10 0 0. */
static void banana_compresses_to_one_word(void **state) {
    const compressed out = compress(to_gpu("banana", 6), 6);
    EXPECT(out.index, int, 3);
    EXPECT(out.histogram, unsigned, [0] = 3, [99] = 2, [110] = 1, [BYTES - 1] = 0);
    EXPECT(out.offsets, unsigned, 0, UNTOUCHED);
    EXPECT(out.used, unsigned, 2);
    EXPECT(out.words, unsigned, 1, 0xca000000, UNTOUCHED);
}

static void nothing_compresses_to_nothing(void **state) {
    const compressed out = compress(NULL, 0);
    EXPECT(out.index, int, 0);
    EXPECT(out.histogram, unsigned, [BYTES - 1] = 0);
    EXPECT(out.used, unsigned, 0);
}

typedef struct node {
    unsigned count;
    int height;
    int symbol;
    const struct node *children[2];
} node;

static int take_least(const node **slots, const node **least) {
    int best = -1;
    for (int slot = 0; slot <= BYTES; slot++) {
        const node *next = slots[slot];
        if (next != NULL && (best < 0 || next->count < (*least)->count ||
                             (next->count == (*least)->count && next->height < (*least)->height))) {
            best = slot;
            *least = next;
        }
    }
    if (best >= 0) {
        slots[best] = NULL;
    }
    return best;
}

/* The tree as a reader rebuilds it. */
static const node *rebuild_tree(const unsigned *histogram) {
    node *unused = host_room(2 * sizeof(node[BYTES + 1]));
    const node *slots[BYTES + 1] = {NULL};
    for (int symbol = 0; symbol <= BYTES; symbol++) {
        *unused = (node){.count = symbol < BYTES ? histogram[symbol] : 1, .symbol = symbol};
        slots[symbol] = unused->count > 0 ? unused : NULL;
        unused++;
    }
    for (;;) {
        const node *a = NULL;
        const node *b = NULL;
        const int slot = take_least(slots, &a);
        if (slot < 0 || take_least(slots, &b) < 0) {
            return a;
        }
        const int height = (a->height > b->height ? a->height : b->height) + 1;
        *unused = (node){a->count + b->count, height, -1, {a, b}};
        slots[slot] = unused++;
    }
}

/* Rare bytes give many equal counts, whose order decides the tree. */
static void blocks_decode_by_the_histograms_tree(void **state) {
    enum { COUNT = 2 * BLOCK + 77, BLOCKS = 3 };
    uint8_t host[COUNT];
    for (int i = 0; i < COUNT; i++) {
        host[i] = (uint8_t)(draw() % 16 == 0 ? draw() : 'a' + draw() % 3);
    }
    uint8_t *text = to_gpu(host, COUNT);
    const compressed out = compress(text, COUNT);
    int *index = gpu_room(sizeof *index);
    OK(cudppBurrowsWheelerTransform(simple_plan(CUDPP_BWT, CUDPP_UCHAR, 0), text, text, index,
                                    COUNT));
    OK(cudppMoveToFrontTransform(simple_plan(CUDPP_MTF, CUDPP_UCHAR, 0), text, text, COUNT));
    EXPECT_BYTES(out.index, to_host(index, sizeof *index), sizeof *index);

    const uint8_t *places = to_host(text, COUNT);
    const node *root = rebuild_tree(to_host(out.histogram, BYTES * sizeof(unsigned)));
    const unsigned *words = to_host(out.words, sizeof(unsigned[BLOCKS][WORDS_PER_BLOCK]));
    unsigned offset = 0;
    for (int block = 0; block < BLOCKS; block++) {
        EXPECT(out.offsets + block, unsigned, offset);
        unsigned bit = 0;
        for (int i = block * BLOCK; i < COUNT && i < (block + 1) * BLOCK; i++) {
            const node *at = root;
            for (; at->symbol < 0; bit++) {
                at = at->children[words[offset + 1 + bit / 32] >> (31 - bit % 32) & 1];
            }
            assert_int_equal(at->symbol, places[i]);
        }
        assert_int_equal(words[offset], (bit + 31) / 32);
        offset += 1 + words[offset];
    }
    EXPECT(out.used, unsigned, offset);
}

int test_compression(void) {
    const struct CMUnitTest tests[] = {
        TEST(suffixes_follow_the_end_marker),  TEST(the_transform_sorts_suffixes),
        TEST(the_list_starts_with_every_byte), TEST(banana_compresses_to_one_word),
        TEST(nothing_compresses_to_nothing),   TEST(blocks_decode_by_the_histograms_tree)};
    return RUN(tests);
}
