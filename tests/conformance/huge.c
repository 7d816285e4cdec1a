/* Huge arrays through the basic primitives and the coders. */
#include "huge_arrays.h"
#include "lanewise/bzip2.h"
#include "lanewise/compact.h"
#include "lanewise/histogram.h"
#include "lanewise/huffman.h"
#include "lanewise/move.h"
#include "lanewise/mtf.h"
#include "lanewise/reduce.h"
#include "lanewise/scan.h"
#include "lanewise/text.h"

static int64_t sum_of_first(int64_t count) {
    const int64_t rest = count % PERIOD;
    return count / PERIOD * (PERIOD * (PERIOD - 1) / 2) + rest * (rest - 1) / 2;
}

static void check_last_byte(const session *on, int64_t count) {
    lw_context *context = on->context;
    uint8_t *bytes = reserve(on, count);
    REQUIRE_OK(lw_fill(context, LW_U8, &(uint8_t){0}, count, bytes));
    poke(on, bytes, count - 1, 7);
    lw_compact_options options;
    lw_compact_options_init(&options);
    options.capacity = 1;
    uint8_t kept = 0;
    int64_t result = 0;
    REQUIRE_OK(lw_compact_nonzero(context, LW_U8, bytes, count, &kept, &result, &options));
    assert_true(result == 1 && kept == 7);
    REQUIRE_OK(lw_argmax(context, LW_U8, bytes, lw_whole(count), LW_TIES_FIRST, &result));
    assert_int_equal(result, count - 1);
    REQUIRE_OK(lw_argmin(context, LW_U8, bytes, lw_whole(count), LW_TIES_LAST, &result));
    assert_int_equal(result, count - 2);
    REQUIRE_OK(lw_bincount(context, LW_U8, bytes, count - 1, 1, &result));
    assert_int_equal(result, count - 1);
    lw_free(context, bytes);
}

static void last_byte(const session *on) {
    check_last_byte(on, past_31_bits);
    check_last_byte(on, past_32_bits);
}

static void reductions(const session *on) {
    const int64_t count = past_32_bits;
    uint8_t *bytes = periodic_bytes(on, count);
    lw_reduce_options options;
    lw_reduce_options_init(&options);
    options.widen = true;
    const int64_t offsets[] = {0, count - 9, count};
    const lw_shape shapes[] = {lw_whole(count), lw_rows(2, 9, count - 9),
                               lw_segments(count, offsets, 2)};
    int64_t results[PERIOD];
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        REQUIRE_OK(lw_reduce(on->context, LW_SUM, LW_U8, bytes, shapes[i], results, &options));
        assert_int_equal(results[0], sum_of_first(i == 0 ? count : i == 1 ? 9 : count - 9));
        assert_true(i == 0 || results[1] == sum_of_first(count) - sum_of_first(count - 9));
    }
    REQUIRE_OK(lw_count_nonzero(on->context, LW_U8, bytes, count, results));
    assert_int_equal(results[0], count - bytes_below(count, 1));
    REQUIRE_OK(lw_histogram(on->context, LW_U8, bytes, count, 0, PERIOD, PERIOD, results));
    for (int bin = 0; bin < PERIOD; bin++) {
        assert_int_equal(results[bin], bytes_below(count, bin + 1) - bytes_below(count, bin));
    }
    lw_free(on->context, bytes);
}

static void far_indices(const session *on) {
    const int64_t count = past_32_bits;
    uint8_t *bytes = periodic_bytes(on, count);
    const int64_t indices[] = {count - 1, past_31_bits, 5};
    uint8_t items[COUNT_OF(indices)];
    REQUIRE_OK(lw_gather(on->context, 1, bytes, count, LW_I64, indices, COUNT_OF(indices), items));
    for (int i = 0; i < COUNT_OF(indices); i++) {
        assert_int_equal(items[i], indices[i] % PERIOD);
        items[i] = (uint8_t)(PERIOD + i);
    }
    REQUIRE_OK(
        lw_scatter(on->context, 1, items, LW_I64, indices, COUNT_OF(indices), bytes, count, NULL));
    for (int i = 0; i < COUNT_OF(indices); i++) {
        assert_int_equal(peek(on, bytes, indices[i]), PERIOD + i);
    }
    REQUIRE_FAILURE(LW_ERROR_DATA, "indices",
                    lw_gather(on->context, 1, bytes, count, LW_I32, &(int32_t){-1}, 1, items));
    lw_free(on->context, bytes);
}

static void scan_bytes(const session *on) {
    uint8_t *bytes = periodic_bytes(on, past_32_bits);
    lw_scan_options options;
    lw_scan_options_init(&options);
    options.exclusive = true;
    REQUIRE_OK(lw_scan(on->context, LW_SUM, LW_U8, bytes, lw_whole(past_32_bits), bytes, &options));
    check_windows(on, LW_U8, bytes, past_32_bits, sum_of_first);
    lw_free(on->context, bytes);
}

static int64_t nonzero_byte(int64_t i) {
    return 1 + i % (PERIOD - 1);
}

static void compact_bytes(const session *on) {
    const int64_t count = past_32_bits + past_32_bits / 100;
    uint8_t *bytes = periodic_bytes(on, count);
    uint8_t *output = reserve(on, count);
    int64_t kept = 0;
    REQUIRE_OK(lw_compact(on->context, LW_U8, bytes, bytes, count, output, &kept, NULL));
    assert_int_equal(kept, count - bytes_below(count, 1));
    check_windows(on, LW_U8, output, kept, nonzero_byte);
    lw_free(on->context, output);
    lw_free(on->context, bytes);
}

/* Periodic suffixes with the same first byte are prefixes of each other, so the later is lower. */
static int64_t periodic_suffix(int64_t i) {
    const int64_t byte = sorted_periodic_byte(past_31_bits, i);
    return byte + (bytes_below(past_31_bits, byte + 1) - 1 - i) * PERIOD;
}

static void check_suffix_array(const session *on, lw_type type) {
    uint8_t *bytes = periodic_bytes(on, past_31_bits);
    uint8_t *suffixes = reserve(on, past_31_bits * width_of(type) / 8);
    REQUIRE_OK(lw_suffix_array(on->context, bytes, past_31_bits, type, suffixes));
    check_windows(on, type, suffixes, past_31_bits, periodic_suffix);
    lw_free(on->context, suffixes);
    lw_free(on->context, bytes);
    REQUIRE_OK(lw_release_scratch(on->context));
}

static void narrow_suffixes(const session *on) {
    check_suffix_array(on, LW_U32);
}

static void wide_suffixes(const session *on) {
    check_suffix_array(on, LW_I64);
}

static void transform_and_back(const session *on) {
    const lw_shape shape = lw_whole(past_31_bits);
    uint8_t *bytes = periodic_bytes(on, past_31_bits);
    uint8_t *last = reserve(on, past_31_bits);
    int64_t index = -1;
    REQUIRE_OK(lw_bwt(on->context, bytes, shape, last, &index));
    REQUIRE_OK(lw_release_scratch(on->context));
    REQUIRE_OK(lw_fill(on->context, LW_U8, &(uint8_t){0}, past_31_bits, bytes));
    REQUIRE_OK(lw_unbwt(on->context, last, shape, &index, bytes));
    check_windows(on, LW_U8, bytes, past_31_bits, periodic_byte);
    lw_free(on->context, last);
    lw_free(on->context, bytes);
    REQUIRE_OK(lw_release_scratch(on->context));
}

static void many_indices(const session *on) {
    const int64_t count = past_31_bits;
    uint32_t *indices = rising_words(on, count);
    uint8_t *bytes = periodic_bytes(on, count);
    uint8_t *moved = zeros(on, LW_U8, count);
    REQUIRE_OK(lw_gather(on->context, 1, bytes, count, LW_U32, indices, count, moved));
    REQUIRE_OK(lw_fill(on->context, LW_U8, &(uint8_t){0}, count, bytes));
    REQUIRE_OK(lw_scatter(on->context, 1, moved, LW_U32, indices, count, bytes, count, NULL));
    check_windows(on, LW_U8, bytes, count, periodic_byte);
    lw_free(on->context, moved);
    lw_free(on->context, bytes);
    lw_free(on->context, indices);
}

static int64_t place_in_list(int64_t i) {
    return least(i, PERIOD - 1);
}

static void move_to_front(const session *on) {
    uint8_t *bytes = periodic_bytes(on, past_32_bits);
    REQUIRE_OK(lw_mtf(on->context, bytes, past_32_bits, bytes));
    check_windows(on, LW_U8, bytes, past_32_bits, place_in_list);
    REQUIRE_OK(lw_unmtf(on->context, bytes, past_32_bits, bytes));
    check_windows(on, LW_U8, bytes, past_32_bits, periodic_byte);
    lw_free(on->context, bytes);
}

/* Codes of 16 bits make over 2^31 words. */
static void huffman(const session *on) {
    const int64_t count = past_32_bits;
    const int64_t blocks = lw_huffman_blocks(count);
    const int64_t word_count = blocks + (count + 1) / 2;
    uint8_t lengths[256];
    memset(lengths, 16, sizeof lengths);
    uint8_t *bytes = periodic_bytes(on, count);
    uint32_t *words = reserve(on, 4 * word_count);
    int64_t *offsets = reserve(on, 8 * (blocks + 1));
    int64_t used = 0;
    REQUIRE_OK(lw_huffman_encode(on->context, bytes, count, lengths, NULL, words, word_count,
                                 offsets, &used));
    assert_int_equal(used, word_count);
    REQUIRE_OK(lw_fill(on->context, LW_U8, &(uint8_t){0}, count, bytes));
    REQUIRE_OK(lw_huffman_decode(on->context, words, used, offsets, lengths, NULL, bytes, count));
    check_windows(on, LW_U8, bytes, count, periodic_byte);
    lw_free(on->context, offsets);
    lw_free(on->context, words);
    lw_free(on->context, bytes);
}

/* Gives zeros and then a last byte of 1. `user` counts the bytes that are left. */
static int64_t read_zeros(void *user, void *bytes, int64_t room) {
    int64_t *left = user;
    const int64_t count = least(room, *left);
    memset(bytes, 0, (size_t)count);
    *left -= count;
    if (count > 0 && *left == 0) {
        ((uint8_t *)bytes)[count - 1] = 1;
    }
    return count;
}

static bool take_zeros(void *user, const void *bytes, int64_t count) {
    int64_t *left = user;
    *left -= count;
    return ((const uint8_t *)bytes)[count - 1] == (*left == 0);
}

static void bzip2(const session *on) {
    (void)reserve(on, 0);
    int64_t left = past_32_bits;
    lw_bzip2_output packed = {0};
    REQUIRE_OK(lw_bzip2_compress(on->context, &(lw_bzip2_input){.read = read_zeros, .user = &left},
                                 &packed, NULL));
    left = past_32_bits;
    lw_bzip2_report report;
    REQUIRE_OK(lw_bzip2_decompress(
        on->context, &(lw_bzip2_input){.bytes = packed.bytes, .count = packed.count},
        &(lw_bzip2_output){.write = take_zeros, .user = &left}, NULL, &report));
    assert_true(left == 0 && report.output_bytes == past_32_bits);
    lw_bzip2_output_free(on->context, &packed);
}

const test huge_tests[] = {{"huge.last_byte", last_byte, EACH_BACK_END},
                           {"huge.reductions", reductions, EACH_BACK_END},
                           {"huge.far_indices", far_indices, EACH_BACK_END},
                           {"huge.scan_bytes", scan_bytes, EACH_BACK_END},
                           {"huge.compact_bytes", compact_bytes, EACH_BACK_END},
                           {"huge.many_indices", many_indices, EACH_BACK_END},
                           {"huge.move_to_front", move_to_front, EACH_BACK_END},
                           {"huge.huffman", huffman, EACH_BACK_END},
                           {"huge.bzip2", bzip2, EACH_BACK_END},
                           {"huge.narrow_suffixes", narrow_suffixes, EACH_BACK_END},
                           {"huge.wide_suffixes", wide_suffixes, EACH_BACK_END},
                           {"huge.transform_and_back", transform_and_back, EACH_BACK_END},
                           {0}};
