/* The sorts, and multisplit. */
#include "suite.h"

static void radix_sort_moves_values_by_default(void **state) {
    int *keys = ON_GPU(int, 2, -1, 2, 0);
    unsigned *values = ON_GPU(unsigned, 0, 1, 2, 3);
    OK(cudppRadixSort(simple_plan(CUDPP_SORT_RADIX, CUDPP_INT, 0), keys, values, 4));
    EXPECT(keys, int, -1, 0, 2, 2);
    EXPECT(values, unsigned, 1, 3, 0, 2);
    const unsigned options = CUDPP_OPTION_KEYS_ONLY | CUDPP_OPTION_BACKWARD;
    OK(cudppRadixSort(simple_plan(CUDPP_SORT_RADIX, CUDPP_INT, options), keys, values, 4));
    EXPECT(keys, int, 2, 2, 0, -1);
    EXPECT(values, unsigned, 1, 3, 0, 2);
}

static void a_backward_sort_reverses_equal_keys(void **state) {
    double *keys = ON_GPU(double, 1, 2, 1, 2, 1);
    unsigned *values = ON_GPU(unsigned, 0, 1, 2, 3, 4);
    OK(cudppRadixSort(simple_plan(CUDPP_SORT_RADIX, CUDPP_DOUBLE, CUDPP_OPTION_BACKWARD), keys,
                      values, 5));
    EXPECT(keys, double, 2, 2, 1, 1, 1);
    EXPECT(values, unsigned, 3, 1, 4, 2, 0);
}

static void merge_sort_reads_no_options(void **state) {
    const CUDPPHandle plan =
        simple_plan(CUDPP_SORT_MERGE, CUDPP_FLOAT, CUDPP_OPTION_BACKWARD | CUDPP_OPTION_KEYS_ONLY);
    float *keys = ON_GPU(float, 3, -1, 2, -7);
    unsigned *values = ON_GPU(unsigned, 0, 1, 2);
    OK(cudppMergeSort(plan, keys, values, 3));
    EXPECT(values, unsigned, 1, 2, 0);
    OK(cudppMergeSort(plan, keys, NULL, 4));
    EXPECT(keys, float, -7, -1, 2, 3);
}

static void the_terminator_is_compared(void **state) {
    const CUDPPHandle plan = simple_plan(CUDPP_SORT_STRING, UNTOUCHED, 0);
    const char lines[] = "ab\na\na\t\n\xff\na\0\n";
    unsigned char *bytes = to_gpu(lines, 13);
    unsigned *offsets = ON_GPU(unsigned, 0, 3, 5, 8, 10);
    OK(cudppStringSort(plan, bytes, offsets, '\n', 5, 13));
    EXPECT(offsets, unsigned, 10, 5, 3, 0, 8);
    EXPECT_BYTES(bytes, lines, 13);

    unsigned *outside = ON_GPU(unsigned, 3, 14, 0);
    REFUSED(ILLEGAL_CONFIGURATION, "offset", cudppStringSort(plan, bytes, outside, 0, 3, 13));
    EXPECT(outside, unsigned, 3, 14, 0);
    OK(cudppStringSort(plan, NULL, NULL, '\n', 0, 0));
}

static int compare_strings(const uint8_t *a, const uint8_t *b, uint8_t terminator) {
    for (; *a == *b && *a != terminator; a++, b++) {
    }
    return *a - *b;
}

/* The bytes are the terminator's neighbours and the extremes. Equal strings keep their order. */
static void strings_end_with_any_byte(void **state) {
    enum { LENGTH = 3000 };
    const uint8_t terminators[] = {0, 1, '\n', 255};
    for (size_t t = 0; t < COUNT_OF(terminators); t++) {
        const uint8_t end = terminators[t];
        const uint8_t alphabet[] = {0, end - 1, end, end + 1, 255};
        uint8_t bytes[LENGTH];
        unsigned starts[LENGTH + 1] = {0};
        size_t count = 0;
        for (unsigned i = 0; i < LENGTH; i++) {
            bytes[i] = i + 1 < LENGTH ? alphabet[draw() % COUNT_OF(alphabet)] : end;
            if (bytes[i] == end) {
                starts[++count] = i + 1;
            }
        }
        unsigned *offsets = to_gpu(starts, count * sizeof *starts);
        OK(cudppStringSort(simple_plan(CUDPP_SORT_STRING, CUDPP_UINT, 0), to_gpu(bytes, LENGTH),
                           offsets, end, count, LENGTH));
        const unsigned *sorted = to_host(offsets, count * sizeof *starts);
        for (size_t i = 1; i < count; i++) {
            const int order = compare_strings(bytes + sorted[i - 1], bytes + sorted[i], end);
            assert_true(order < 0 || (order == 0 && sorted[i - 1] < sorted[i]));
            assert_true(sorted[i] == 0 || bytes[sorted[i] - 1] == end);
        }
    }
}

static void aligned_strings_compare_whole_words(void **state) {
    enum { ABCD = 0x61626364 };
    unsigned *words = ON_GPU(unsigned, ABCD, 0x6200, ABCD, 0x616200, 0x7a000000, ABCD, 0x6100, ABCD,
                             0, 0x61626300);
    unsigned *first_words = ON_GPU(unsigned, ABCD, ABCD, 0x7a000000, ABCD, ABCD, 0x61626300);
    unsigned *offsets = ON_GPU(unsigned, 0, 2, 4, 5, 7, 9);
    OK(cudppStringSortAligned(simple_plan(CUDPP_SORT_STRING, CUDPP_UINT, 0), first_words, offsets,
                              words, 6, 10));
    EXPECT(offsets, unsigned, 9, 7, 5, 0, 2, 4);
    EXPECT(first_words, unsigned, 0x61626300, ABCD, ABCD, ABCD, ABCD, 0x7a000000);
}

static CUDPPHandle splitting(CUDPPBucketMapper mapper, unsigned options) {
    return plan_for((CUDPPConfiguration){CUDPP_MULTISPLIT, UNTOUCHED, UNTOUCHED, options, mapper},
                    2, 0);
}

static void low_bits_are_not_a_remainder(void **state) {
    const CUDPPHandle plan = splitting(CUDPP_LSB_BUCKET_MAPPER, 0);
    unsigned *keys = ON_GPU(unsigned, 2, 5, 3, 4);
    unsigned *values = ON_GPU(unsigned, 0, 1, 2, 3);
    REFUSED(ILLEGAL_CONFIGURATION, "buckets", cudppMultiSplit(plan, keys, values, 4, 0));
    OK(cudppMultiSplit(plan, keys, values, 4, 3));
    EXPECT(keys, unsigned, 3, 4, 5, 2);
    EXPECT(values, unsigned, 0, 1, 2, 3);
}

static unsigned bucket_of(unsigned mapper, unsigned key, unsigned count, unsigned buckets) {
    unsigned bits = 0;
    while (1U << bits < buckets) {
        bits++;
    }
    return mapper == CUDPP_LSB_BUCKET_MAPPER   ? key % (1U << bits) % buckets
           : mapper == CUDPP_MSB_BUCKET_MAPPER ? (unsigned)((uint64_t)key >> (32 - bits)) % buckets
                                               : key % count / ((count + buckets - 1) / buckets);
}

enum { MOST_SPLIT = 70001 };

static void check_split(CUDPPHandle plan, unsigned mapper, unsigned count, unsigned buckets) {
    static unsigned input[MOST_SPLIT];
    static unsigned places[MOST_SPLIT];
    const size_t bytes = count * sizeof *input;
    for (unsigned i = 0; i < count; i++) {
        input[i] = i == 1 ? UINT32_MAX : draw();
        places[i] = i;
    }
    unsigned *device_keys = to_gpu(input, bytes);
    unsigned *device_values = to_gpu(places, bytes);
    OK(cudppMultiSplit(plan, device_keys, device_values, count, buckets));
    const unsigned *keys = to_host(device_keys, bytes);
    const unsigned *values = to_host(device_values, bytes);
    int64_t previous = -1;
    for (unsigned i = 0; i < count; i++) {
        assert_true(values[i] < count && keys[i] == input[values[i]]);
        const int64_t rank =
            (int64_t)bucket_of(mapper, keys[i], count, buckets) * count + values[i];
        assert_true(rank > previous);
        previous = rank;
    }
}

/* In place, one block needs no copy, a few follow one, and many make it as they count. */
static void each_mapper_splits_stably(void **state) {
    const unsigned mappers[] = {CUDPP_LSB_BUCKET_MAPPER, CUDPP_MSB_BUCKET_MAPPER,
                                CUDPP_DEFAULT_BUCKET_MAPPER, UNTOUCHED};
    const unsigned buckets[] = {1, 2, 13, 32, 145, 256, 257};
    for (size_t m = 0; m < COUNT_OF(mappers); m++) {
        const CUDPPHandle plan = splitting(mappers[m], CUDPP_OPTION_KEY_VALUE_PAIRS);
        for (size_t b = 0; b < COUNT_OF(buckets); b++) {
            check_split(plan, mappers[m], 700, buckets[b]);
            check_split(plan, mappers[m], 2500, buckets[b]);
        }
        check_split(plan, mappers[m], MOST_SPLIT, buckets[2 + m]);
    }
}

static void a_device_function_gives_buckets(void **state) {
    if (tens_mapper() == NULL) {
        skip();
    }
    const CUDPPHandle plan = splitting(CUDPP_CUSTOM_BUCKET_MAPPER, CUDPP_OPTION_KEY_VALUE_PAIRS);
    unsigned *keys = ON_GPU(unsigned, 990, 25, 13, 7, 21, 10);
    unsigned *values = ON_GPU(unsigned, 0, 1, 2, 3, 4, 5);
    REFUSED(ILLEGAL_CONFIGURATION, "mapper", cudppMultiSplit(plan, keys, values, 6, 3));
    OK(cudppMultiSplitCustomBucketMapper(plan, keys, values, 6, 3, tens_mapper()));
    EXPECT(keys, unsigned, 7, 13, 10, 990, 25, 21);
    EXPECT(values, unsigned, 3, 2, 5, 0, 1, 4);
}

int test_sorts(void) {
    const struct CMUnitTest tests[] = {
        TEST(radix_sort_moves_values_by_default), TEST(a_backward_sort_reverses_equal_keys),
        TEST(merge_sort_reads_no_options),        TEST(the_terminator_is_compared),
        TEST(strings_end_with_any_byte),          TEST(aligned_strings_compare_whole_words),
        TEST(low_bits_are_not_a_remainder),       TEST(each_mapper_splits_stably),
        TEST(a_device_function_gives_buckets)};
    return RUN(tests);
}
