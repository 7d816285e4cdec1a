/* Arrays of over 2^31 and 2^32 elements, in up to 22 GB. They are made and checked where they lie,
 * a window at a time, because a trial's copies would not fit. */
#include "lanewise/compact.h"
#include "lanewise/histogram.h"
#include "lanewise/move.h"
#include "lanewise/reduce.h"
#include "lanewise/scan.h"
#include "lanewise/sort.h"
#include "lanewise/text.h"
#include "numbers.h"

#include <inttypes.h>

enum { WINDOW = 1 << 16, WINDOWS = 300, PERIOD = 251 };

static const int64_t past_31_bits = ((int64_t)1 << 31) + 3;
static const int64_t past_32_bits = ((int64_t)1 << 32) + 100003;

static uint8_t *reserve(const session *on, int64_t bytes) {
    if (on->tier != HUGE_ARRAYS || gpu_is_stand_in) {
        skip_because("needs --size huge, and is too slow for the stand-in");
    }
    void *memory = NULL;
    REQUIRE_OK(lw_allocate(on->context, (size_t)bytes, &memory));
    return memory;
}

static void poke(const session *on, uint8_t *bytes, int64_t place, uint8_t value) {
    REQUIRE_OK(lw_copy(on->context, &value, 1, bytes + place));
}

static uint8_t peek(const session *on, const uint8_t *bytes, int64_t place) {
    uint8_t value = 0;
    REQUIRE_OK(lw_copy(on->context, bytes + place, 1, &value));
    return value;
}

/* Byte i is i % PERIOD. */
static uint8_t *periodic_bytes(const session *on, int64_t count) {
    uint8_t *bytes = reserve(on, count);
    for (int i = 0; i < PERIOD; i++) {
        poke(on, bytes, i, (uint8_t)i);
    }
    for (int64_t done = PERIOD; done < count; done *= 2) {
        REQUIRE_OK(lw_copy(on->context, bytes, (size_t)least(done, count - done), bytes + done));
    }
    return bytes;
}

/* How many of `count` periodic bytes are below `value`. */
static int64_t bytes_below(int64_t count, int64_t value) {
    return count / PERIOD * value + least(count % PERIOD, value);
}

static int64_t sum_of_first(int64_t count) {
    const int64_t rest = count % PERIOD;
    return count / PERIOD * (PERIOD * (PERIOD - 1) / 2) + rest * (rest - 1) / 2;
}

/* Compares windows at the ends, around 2^31 and 2^32, and at random. */
static void check_windows(const session *on, lw_type type, const uint8_t *array, int64_t count,
                          int64_t (*expected)(int64_t i)) {
    static uint64_t window[WINDOW];
    const int64_t size = width_of(type) / 8;
    const int64_t middles[] = {0, count, (int64_t)1 << 31, (int64_t)1 << 32};
    uint64_t state = on->seed;
    for (int w = 0; w < WINDOWS; w++) {
        const int64_t middle = w < COUNT_OF(middles) ? middles[w] : random_below(&state, count);
        const int64_t begin = greatest(0, least(count - WINDOW, middle - WINDOW / 2));
        REQUIRE_OK(lw_copy(on->context, array + begin * size, (size_t)(WINDOW * size), window));
        for (int64_t i = 0; i < WINDOW; i++) {
            const uint64_t wanted = (uint64_t)expected(begin + i) & low_bits(width_of(type));
            REQUIRE(load_bits(type, window, i) == wanted,
                    "element %" PRId64 " is %" PRIu64 ", not %" PRIu64, begin + i,
                    load_bits(type, window, i), wanted);
        }
    }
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

static int64_t sorted_byte(int64_t i) {
    const int64_t value = least(PERIOD - 1, i / (past_32_bits / PERIOD));
    return value - (bytes_below(past_32_bits, value) > i);
}

static void sort_bytes(const session *on) {
    uint8_t *bytes = periodic_bytes(on, past_32_bits);
    REQUIRE_OK(lw_sort(on->context, LW_U8, bytes, past_32_bits, bytes, NULL));
    check_windows(on, LW_U8, bytes, past_32_bits, sorted_byte);
    lw_free(on->context, bytes);
}

static int64_t own_index(int64_t i) {
    return i;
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

/* Periodic suffixes with the same first byte are prefixes of each other, so the later is lower. */
static int64_t periodic_suffix(int64_t i) {
    int64_t byte = least(PERIOD - 1, i / (past_31_bits / PERIOD));
    byte -= bytes_below(past_31_bits, byte) > i;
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

static void suffix_arrays(const session *on) {
    check_suffix_array(on, LW_U32);
    check_suffix_array(on, LW_I64);
}

static int64_t periodic_byte(int64_t i) {
    return i % PERIOD;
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

const test huge_tests[] = {{"huge.last_byte", last_byte, EACH_BACK_END},
                           {"huge.reductions", reductions, EACH_BACK_END},
                           {"huge.far_indices", far_indices, EACH_BACK_END},
                           {"huge.scan_bytes", scan_bytes, EACH_BACK_END},
                           {"huge.compact_bytes", compact_bytes, EACH_BACK_END},
                           {"huge.sort_bytes", sort_bytes, EACH_BACK_END},
                           {"huge.sort_words", sort_words, EACH_BACK_END},
                           {"huge.suffix_arrays", suffix_arrays, EACH_BACK_END},
                           {"huge.transform_and_back", transform_and_back, EACH_BACK_END},
                           {0}};
