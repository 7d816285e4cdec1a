#include "huge_arrays.h"

#include "lanewise/move.h"
#include "lanewise/scan.h"

#include <inttypes.h>

enum { WINDOW = 1 << 16, WINDOWS = 40 };

void *reserve(const session *on, int64_t bytes) {
    if (on->tier != HUGE_ARRAYS || gpu_is_stand_in) {
        skip_because("needs --size huge, and is too slow for the stand-in");
    }
    void *memory = NULL;
    REQUIRE_OK(lw_allocate(on->context, (size_t)bytes, &memory));
    return memory;
}

void poke(const session *on, uint8_t *bytes, int64_t place, uint8_t value) {
    REQUIRE_OK(lw_copy(on->context, &value, 1, bytes + place));
}

uint8_t peek(const session *on, const uint8_t *bytes, int64_t place) {
    uint8_t value = 0;
    REQUIRE_OK(lw_copy(on->context, bytes + place, 1, &value));
    return value;
}

uint8_t *periodic_bytes(const session *on, int64_t count) {
    uint8_t *bytes = reserve(on, count);
    for (int i = 0; i < PERIOD; i++) {
        poke(on, bytes, i, (uint8_t)i);
    }
    for (int64_t done = PERIOD; done < count; done *= 2) {
        REQUIRE_OK(lw_copy(on->context, bytes, (size_t)least(done, count - done), bytes + done));
    }
    return bytes;
}

int64_t bytes_below(int64_t count, int64_t value) {
    return count / PERIOD * value + least(count % PERIOD, value);
}

void check_windows(const session *on, lw_type type, const void *array, int64_t count,
                   int64_t (*expected)(int64_t i)) {
    static uint64_t window[WINDOW];
    const int64_t size = width_of(type) / 8;
    const int64_t middles[] = {0, count, (int64_t)1 << 31, (int64_t)1 << 32};
    uint64_t state = on->seed;
    for (int w = 0; w < WINDOWS; w++) {
        const int64_t middle = w < COUNT_OF(middles) ? middles[w] : random_below(&state, count);
        const int64_t begin = greatest(0, least(count - WINDOW, middle - WINDOW / 2));
        REQUIRE_OK(lw_copy(on->context, (const char *)array + begin * size, (size_t)(WINDOW * size),
                           window));
        for (int64_t i = 0; i < WINDOW; i++) {
            const uint64_t wanted = (uint64_t)expected(begin + i) & low_bits(width_of(type));
            REQUIRE(load_bits(type, window, i) == wanted,
                    "element %" PRId64 " is %" PRIu64 ", not %" PRIu64, begin + i,
                    load_bits(type, window, i), wanted);
        }
    }
}

int64_t sorted_periodic_byte(int64_t count, int64_t i) {
    const int64_t value = least(PERIOD - 1, i / (count / PERIOD));
    return value - (bytes_below(count, value) > i);
}

int64_t periodic_byte(int64_t i) {
    return i % PERIOD;
}

int64_t sorted_byte(int64_t i) {
    return sorted_periodic_byte(past_32_bits, i);
}

int64_t own_index(int64_t i) {
    return i;
}

void *filled(const session *on, lw_type type, int64_t count, const void *value) {
    void *array = reserve(on, count * width_of(type) / 8);
    REQUIRE_OK(lw_fill(on->context, type, value, count, array));
    return array;
}

void *zeros(const session *on, lw_type type, int64_t count) {
    return filled(on, type, count, &(int64_t){0});
}

uint32_t *rising_words(const session *on, int64_t count) {
    uint32_t *words = filled(on, LW_U32, count, &(uint32_t){1});
    lw_scan_options options;
    lw_scan_options_init(&options);
    options.exclusive = true;
    REQUIRE_OK(lw_scan(on->context, LW_SUM, LW_U32, words, lw_whole(count), words, &options));
    return words;
}
