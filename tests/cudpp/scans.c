/* Scans, reduction and compaction. */
#include "suite.h"

#include <float.h>
#include <limits.h>

enum { BACKWARD = CUDPP_OPTION_BACKWARD, EXCLUSIVE = CUDPP_OPTION_EXCLUSIVE };

static CUDPPHandle folding(CUDPPAlgorithm algorithm, CUDPPOperator op, CUDPPDatatype datatype,
                           unsigned options) {
    return plan_for((CUDPPConfiguration){algorithm, op, datatype, options, UNTOUCHED}, 1, 0);
}

static void *scanned(CUDPPOperator op, CUDPPDatatype datatype, unsigned options, void *input) {
    void *output = gpu_room(4 * sizeof(double));
    OK(cudppScan(folding(CUDPP_SCAN, op, datatype, options), output, input, 3));
    return output;
}

static void scans_run_both_ways(void **state) {
    int *input = ON_GPU(int, 1, 2, 3);
    EXPECT(scanned(CUDPP_ADD, CUDPP_INT, 0, input), int, 1, 3, 6, UNTOUCHED);
    EXPECT(scanned(CUDPP_ADD, CUDPP_INT, CUDPP_OPTION_FORWARD | EXCLUSIVE, input), int, 0, 1, 3);
    EXPECT(scanned(CUDPP_ADD, CUDPP_INT, BACKWARD | EXCLUSIVE, input), int, 5, 3, 0);
    EXPECT(scanned(CUDPP_ADD, CUDPP_INT, BACKWARD | CUDPP_OPTION_INCLUSIVE, input), int, 6, 5, 3);
    EXPECT(scanned(CUDPP_MULTIPLY, CUDPP_INT, BACKWARD | EXCLUSIVE, input), int, 6, 3, 1);
    EXPECT(scanned(CUDPP_ADD, CUDPP_UCHAR, 0, ON_GPU(uint8_t, 200, 100, 1)), uint8_t, 200, 44, 45);
}

#define CHECK_IDENTITIES(datatype, type, lowest, highest)                                          \
    EXPECT(scanned(CUDPP_MIN, datatype, EXCLUSIVE, ON_GPU(type, 2, 1, 3)), type, highest, 2, 1);   \
    EXPECT(scanned(CUDPP_MAX, datatype, EXCLUSIVE, ON_GPU(type, 2, 3, 1)), type, lowest, 2, 3)

static void identities_are_finite(void **state) {
    CHECK_IDENTITIES(CUDPP_CHAR, char, CHAR_MIN, CHAR_MAX);
    CHECK_IDENTITIES(CUDPP_UCHAR, unsigned char, 0, UCHAR_MAX);
    CHECK_IDENTITIES(CUDPP_SHORT, short, SHRT_MIN, SHRT_MAX);
    CHECK_IDENTITIES(CUDPP_USHORT, unsigned short, 0, USHRT_MAX);
    CHECK_IDENTITIES(CUDPP_INT, int, INT_MIN, INT_MAX);
    CHECK_IDENTITIES(CUDPP_UINT, unsigned, 0, UINT_MAX);
    CHECK_IDENTITIES(CUDPP_FLOAT, float, -FLT_MAX, FLT_MAX);
    CHECK_IDENTITIES(CUDPP_DOUBLE, double, -DBL_MAX, DBL_MAX);
    CHECK_IDENTITIES(CUDPP_LONGLONG, long long, LLONG_MIN, LLONG_MAX);
    CHECK_IDENTITIES(CUDPP_ULONGLONG, unsigned long long, 0, ULLONG_MAX);
}

static void rows_have_the_plans_pitch(void **state) {
    const CUDPPHandle plan = plan_for((CUDPPConfiguration){.datatype = CUDPP_INT}, 2, 3);
    int *input = ON_GPU(int, 1, 2, 9, 3, 4);
    int *output = gpu_room(5 * sizeof(int));
    OK(cudppMultiScan(plan, output, input, 2, 2));
    EXPECT(output, int, 1, 3, UNTOUCHED, 3, 7);
    REFUSED(ILLEGAL_CONFIGURATION, "pitch", cudppMultiScan(plan, output, input, 4, 2));
}

static void segments_are_the_same_both_ways(void **state) {
    int *numbers = ON_GPU(int, 1, 2, 3, 4);
    int *output = gpu_room(4 * sizeof(int));
    const unsigned *flags = ON_GPU(unsigned, 1, 0, 1, 0);
    OK(cudppSegmentedScan(folding(CUDPP_SEGMENTED_SCAN, CUDPP_ADD, CUDPP_INT, EXCLUSIVE), output,
                          numbers, flags, 4));
    EXPECT(output, int, 0, 1, 0, 3);
    OK(cudppSegmentedScan(folding(CUDPP_SEGMENTED_SCAN, CUDPP_ADD, CUDPP_INT, BACKWARD), numbers,
                          numbers, flags, 4));
    EXPECT(numbers, int, 3, 2, 7, 4);
}

static void reductions_write_one_element(void **state) {
    float *numbers = ON_GPU(float, 2, -5, 3);
    float *output = ON_GPU(float, 0, 7);
    const CUDPPHandle greatest = folding(CUDPP_REDUCE, CUDPP_MAX, CUDPP_FLOAT, UINT_MAX);
    OK(cudppReduce(greatest, output, numbers, 3));
    EXPECT(output, float, 3, 7);
    OK(cudppReduce(greatest, output, NULL, 0));
    EXPECT(output, float, -FLT_MAX);
    OK(cudppReduce(folding(CUDPP_REDUCE, CUDPP_MULTIPLY, CUDPP_FLOAT, 0), numbers, numbers, 3));
    EXPECT(numbers, float, -30, -5, 3);
}

static void compaction_goes_by_flags(void **state) {
    const CUDPPHandle plan = simple_plan(CUDPP_COMPACT, CUDPP_INT, 0);
    int *output = gpu_room(4 * sizeof(int));
    size_t *kept = gpu_room(sizeof *kept);
    OK(cudppCompact(plan, output, kept, ON_GPU(int, 5, 0, 7, 8), ON_GPU(unsigned, 1, 1, 0, 256),
                    4));
    EXPECT(output, int, 5, 0, 8, UNTOUCHED);
    EXPECT(kept, size_t, 3);
    OK(cudppCompact(plan, NULL, kept, NULL, NULL, 0));
    EXPECT(kept, size_t, 0);
}

static void an_output_needs_room_only_for_the_kept(void **state) {
    const CUDPPHandle plan = simple_plan(CUDPP_COMPACT, CUDPP_INT, 0);
    int *output_and_input = ON_GPU(int, 0, 5, 6, 7);
    const unsigned *flags = ON_GPU(unsigned, 0, 0, 1);
    size_t *kept = gpu_room(sizeof *kept);
    OK(cudppCompact(plan, output_and_input, kept, output_and_input + 1, flags, 3));
    EXPECT(output_and_input, int, 7, 5, 6, 7);
    REFUSED(ILLEGAL_CONFIGURATION, "output",
            cudppCompact(plan, host_room(sizeof(int)), kept, output_and_input, flags, 3));
}

static void backward_compaction_reverses(void **state) {
    const CUDPPDatatype datatypes[] = {CUDPP_UCHAR, CUDPP_SHORT, CUDPP_FLOAT, CUDPP_ULONGLONG};
    for (size_t i = 0; i < COUNT_OF(datatypes); i++) {
        const size_t size = (size_t)1 << i;
        const size_t count = 9000 + i;
        uint8_t *input = host_room(count * size);
        uint8_t *expected = host_room(count * size);
        unsigned *flags = host_room(count * sizeof *flags);
        size_t wanted = 0;
        for (size_t at = count; at-- > 0;) {
            memcpy(input + at * size, &(uint64_t){(uint64_t)draw() << 32 | draw()}, size);
            flags[at] = draw() % 4 != 0;
            memcpy(expected + wanted * size, input + at * size, size);
            wanted += flags[at];
        }
        void *elements = to_gpu(input, count * size);
        size_t *kept = gpu_room(sizeof *kept);
        OK(cudppCompact(simple_plan(CUDPP_COMPACT, datatypes[i], BACKWARD), elements, kept,
                        elements, to_gpu(flags, count * sizeof *flags), count));
        EXPECT(kept, size_t, wanted);
        memcpy(input, expected, wanted * size);
        EXPECT_BYTES(elements, input, count * size);
    }
}

int test_scans(void) {
    const struct CMUnitTest tests[] = {TEST(scans_run_both_ways),
                                       TEST(identities_are_finite),
                                       TEST(rows_have_the_plans_pitch),
                                       TEST(segments_are_the_same_both_ways),
                                       TEST(reductions_write_one_element),
                                       TEST(compaction_goes_by_flags),
                                       TEST(an_output_needs_room_only_for_the_kept),
                                       TEST(backward_compaction_reverses)};
    return RUN(tests);
}
