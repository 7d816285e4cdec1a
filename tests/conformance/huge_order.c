/* Huge arrays through the operations that order and group. */
#include "huge_arrays.h"
#include "lanewise/hash.h"
#include "lanewise/listrank.h"
#include "lanewise/merge.h"
#include "lanewise/move.h"
#include "lanewise/runs.h"
#include "lanewise/scan.h"
#include "lanewise/segmented_sort.h"
#include "lanewise/split.h"
#include "lanewise/string_sort.h"
#include "lanewise/top_k.h"

static void sort_bytes(const session *on) {
    uint8_t *bytes = periodic_bytes(on, past_32_bits);
    REQUIRE_OK(lw_sort(on->context, LW_U8, bytes, past_32_bits, bytes, NULL));
    check_windows(on, LW_U8, bytes, past_32_bits, sorted_byte);
    lw_free(on->context, bytes);
}

/* A scan makes 0, 1, 2 ... in falling order, and the sort reverses them. */
static void sort_words(const session *on) {
    const int64_t count = past_31_bits;
    uint8_t *words = reserve(on, 4 * count);
    lw_scan_options options;
    lw_scan_options_init(&options);
    options.exclusive = true;
    options.reverse = true;
    REQUIRE_OK(lw_fill(on->context, LW_U32, &(uint32_t){1}, count, words));
    REQUIRE_OK(lw_scan(on->context, LW_SUM, LW_U32, words, lw_whole(count), words, &options));
    /* Two keys out of order, so that merely reversing would be wrong. */
    poke(on, words, 4 * (count - 1), 1);
    poke(on, words, 4 * (count - 2), 0);
    REQUIRE_OK(lw_sort(on->context, LW_U32, words, count, words, NULL));
    check_windows(on, LW_U32, words, count, own_index);
    lw_free(on->context, words);
}

static int64_t sorted_position(int64_t i) {
    const int64_t byte = sorted_periodic_byte(past_31_bits, i);
    return byte + (i - bytes_below(past_31_bits, byte)) * PERIOD;
}

static void check_positions(const session *on, bool as_column) {
    const int64_t count = past_31_bits;
    uint8_t *bytes = periodic_bytes(on, count);
    uint32_t *indices = zeros(on, LW_U32, count);
    const lw_sort_column column = {LW_U8, .keys = bytes};
    REQUIRE_OK(as_column ? lw_argsort_columns(on->context, &column, 1, count, LW_U32, indices)
                         : lw_argsort(on->context, LW_U8, bytes, count, LW_U32, indices, NULL));
    check_windows(on, LW_U32, indices, count, sorted_position);
    lw_free(on->context, indices);
    lw_free(on->context, bytes);
}

static void argsort_bytes(const session *on) {
    check_positions(on, false);
}

static void sort_column(const session *on) {
    check_positions(on, true);
}

static void sort_byte_pairs(const session *on) {
    uint8_t *keys = periodic_bytes(on, past_32_bits);
    uint8_t *values = periodic_bytes(on, past_32_bits);
    REQUIRE_OK(
        lw_sort_pairs(on->context, LW_U8, keys, 1, values, past_32_bits, keys, values, NULL));
    check_windows(on, LW_U8, values, past_32_bits, sorted_byte);
    lw_free(on->context, values);
    lw_free(on->context, keys);
}

static int64_t sorted_in_row(int64_t i) {
    return i / 2 % PERIOD;
}

static void many_rows(const session *on) {
    const int64_t length = 2 * (int64_t)PERIOD;
    const int64_t rows = past_32_bits / length;
    uint8_t *bytes = periodic_bytes(on, rows * length);
    REQUIRE_OK(
        lw_segmented_sort(on->context, LW_U8, bytes, lw_rows(rows, length, length), bytes, NULL));
    check_windows(on, LW_U8, bytes, rows * length, sorted_in_row);
    lw_free(on->context, bytes);
}

static void long_segment(const session *on) {
    const int64_t offsets[] = {0, 0, past_32_bits};
    uint8_t *bytes = periodic_bytes(on, past_32_bits);
    REQUIRE_OK(lw_segmented_sort(on->context, LW_U8, bytes, lw_segments(past_32_bits, offsets, 2),
                                 bytes, NULL));
    check_windows(on, LW_U8, bytes, past_32_bits, sorted_byte);
    lw_free(on->context, bytes);
}

static void far_keys(const session *on) {
    const int64_t count = past_32_bits;
    uint8_t *bytes = filled(on, LW_U8, count, &(uint8_t){9});
    poke(on, bytes, count - 1, 1);
    poke(on, bytes, past_31_bits, 2);
    int64_t indices[3];
    REQUIRE_OK(lw_top_k(on->context, LW_U8, bytes, lw_whole(count), 3, NULL, indices, NULL));
    assert_memory_equal(indices, ((int64_t[]){count - 1, past_31_bits, 0}), sizeof indices);
    const int64_t offsets[] = {0, past_31_bits, count - 1, count};
    REQUIRE_OK(
        lw_argsort_strings(on->context, bytes, count, LW_I64, offsets, 3, LW_I64, indices, NULL));
    assert_memory_equal(indices, ((int64_t[]){2, 1, 0}), sizeof indices);
    lw_free(on->context, bytes);
}

static void split_bytes(const session *on) {
    const int64_t count = past_32_bits;
    uint8_t *bytes = periodic_bytes(on, count);
    uint8_t *split = zeros(on, LW_U8, count);
    int64_t offsets[PERIOD + 1];
    REQUIRE_OK(
        lw_multisplit(on->context, LW_U8, bytes, count, lw_by_modulo(), PERIOD, split, offsets));
    for (int bucket = 0; bucket <= PERIOD; bucket++) {
        assert_int_equal(offsets[bucket], bytes_below(count, bucket));
    }
    check_windows(on, LW_U8, split, count, sorted_byte);
    lw_free(on->context, split);
    lw_free(on->context, bytes);
}

/* The bytes are two of each of `half` periodic ones, in order. */
static void check_long_runs(const session *on, const uint8_t *bytes, int64_t half) {
    lw_runs_options options;
    lw_runs_options_init(&options);
    options.capacity = PERIOD;
    options.widen = true;
    uint8_t keys[PERIOD];
    int64_t starts[PERIOD];
    int64_t lengths[PERIOD];
    int64_t sums[PERIOD];
    int64_t places[PERIOD];
    int64_t runs = 0;
    REQUIRE_OK(lw_run_lengths(on->context, LW_U8, bytes, 2 * half, keys, starts, lengths, &runs,
                              &options));
    REQUIRE_OK(lw_reduce_by_key(on->context, LW_SUM, LW_U8, bytes, LW_U8, bytes, 2 * half, NULL,
                                sums, &runs, &options));
    REQUIRE_OK(
        lw_search_sorted(on->context, LW_U8, bytes, 2 * half, keys, PERIOD, LW_I64, places, NULL));
    assert_int_equal(runs, PERIOD);
    for (int key = 0; key < PERIOD; key++) {
        assert_int_equal(starts[key], 2 * bytes_below(half, key));
        assert_int_equal(lengths[key], 2 * bytes_below(half, key + 1) - starts[key]);
        assert_int_equal(sums[key], key * lengths[key]);
        assert_int_equal(places[key], starts[key]);
    }
}

/* The last run starts beyond 2^32. */
static const int64_t merged_half = ((int64_t)1 << 31) + (1 << 24);

static int64_t merged_byte(int64_t i) {
    return sorted_periodic_byte(merged_half, i / 2);
}

static void merge_and_search(const session *on) {
    const int64_t half = merged_half;
    uint8_t *bytes = periodic_bytes(on, half);
    REQUIRE_OK(lw_sort(on->context, LW_U8, bytes, half, bytes, NULL));
    uint8_t *merged = zeros(on, LW_U8, 2 * half);
    REQUIRE_OK(lw_merge(on->context, LW_U8, bytes, half, bytes, half, merged, NULL));
    check_windows(on, LW_U8, merged, 2 * half, merged_byte);
    check_long_runs(on, merged, half);
    lw_free(on->context, merged);
    lw_free(on->context, bytes);
}

static void many_runs(const session *on) {
    const int64_t count = past_32_bits;
    uint8_t *bytes = periodic_bytes(on, count);
    uint8_t *output = zeros(on, LW_U8, count);
    int64_t runs = 0;
    REQUIRE_OK(lw_unique(on->context, LW_U8, bytes, count, output, &runs, NULL));
    assert_int_equal(runs, count);
    check_windows(on, LW_U8, output, count, periodic_byte);
    REQUIRE_OK(lw_fill(on->context, LW_U8, &(uint8_t){0}, count, output));
    REQUIRE_OK(lw_reduce_by_key(on->context, LW_SUM, LW_U8, bytes, LW_U8, bytes, count, NULL,
                                output, &runs, NULL));
    assert_int_equal(runs, count);
    check_windows(on, LW_U8, output, count, periodic_byte);
    lw_free(on->context, output);
    lw_free(on->context, bytes);
}

static void long_list(const session *on) {
    const int64_t count = past_31_bits;
    uint32_t *words = rising_words(on, count + 1);
    REQUIRE_OK(lw_fill(on->context, LW_U32, &(uint32_t){UINT32_MAX}, 1, words + count));
    uint32_t *ranks = zeros(on, LW_U32, count);
    REQUIRE_OK(lw_list_rank(on->context, LW_U32, words + 1, count, 0, ranks));
    check_windows(on, LW_U32, ranks, count, own_index);
    lw_free(on->context, ranks);
    lw_free(on->context, words);
}

static void large_map(const session *on) {
    const int64_t count = past_31_bits;
    uint32_t *words = rising_words(on, count);
    lw_map *map = NULL;
    REQUIRE_OK(lw_map_create(on->context, LW_U32, sizeof *words, NULL, &map));
    REQUIRE_OK(lw_map_insert(on->context, map, words, words, count));
    lw_hash_info info;
    REQUIRE_OK(lw_map_describe(map, &info));
    assert_int_equal(info.keys, count);
    uint32_t *values = zeros(on, LW_U32, count);
    REQUIRE_OK(lw_map_find(on->context, map, words, count, values, NULL, NULL));
    check_windows(on, LW_U32, values, count, own_index);
    lw_map_destroy(map);
    lw_free(on->context, values);
    lw_free(on->context, words);
}

const test huge_order_tests[] = {{"huge.sort_bytes", sort_bytes, EACH_BACK_END},
                                 {"huge.sort_words", sort_words, EACH_BACK_END},
                                 {"huge.argsort_bytes", argsort_bytes, EACH_BACK_END},
                                 {"huge.sort_column", sort_column, EACH_BACK_END},
                                 {"huge.sort_byte_pairs", sort_byte_pairs, EACH_BACK_END},
                                 {"huge.many_rows", many_rows, EACH_BACK_END},
                                 {"huge.long_segment", long_segment, EACH_BACK_END},
                                 {"huge.far_keys", far_keys, EACH_BACK_END},
                                 {"huge.split_bytes", split_bytes, EACH_BACK_END},
                                 {"huge.merge_and_search", merge_and_search, EACH_BACK_END},
                                 {"huge.many_runs", many_runs, EACH_BACK_END},
                                 {"huge.long_list", long_list, EACH_BACK_END},
                                 {"huge.large_map", large_map, EACH_BACK_END},
                                 {0}};
