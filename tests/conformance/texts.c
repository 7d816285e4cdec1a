#include "texts.h"

/* From 1 to about `limit`, with every order of magnitude as likely. */
static int64_t any_scale(uint64_t *state, int64_t limit) {
    const int octaves = 64 - __builtin_clzll(limit | 1);
    return 1 + random_below(state, (int64_t)1 << random_below(state, octaves + 1));
}

/* A few letters or many, often with the lowest or the highest byte among them. */
static void letters(uint64_t *state, uint8_t *text, int64_t count) {
    const int64_t alphabet = least(256, 1 + any_scale(state, 1024));
    const int64_t firsts[] = {0, 256 - alphabet, random_below(state, 257 - alphabet)};
    const int64_t first = firsts[random_below(state, COUNT_OF(firsts))];
    for (int64_t i = 0; i < count; i++) {
        text[i] = (uint8_t)(first + random_below(state, alphabet));
    }
}

static void repeat(uint64_t *state, uint8_t *text, int64_t count, int64_t period) {
    letters(state, text, least(period, count));
    for (int64_t i = period; i < count; i++) {
        text[i] = text[i - period];
    }
}

/* Whole copies of a root, so that rotations are equal. */
static void power(uint64_t *state, uint8_t *text, int64_t count) {
    int64_t period = least(any_scale(state, count), greatest(1, count / 2));
    while (count % period != 0) {
        period--;
    }
    repeat(state, text, count, period);
}

static void nearly_periodic(uint64_t *state, uint8_t *text, int64_t count) {
    repeat(state, text, count, any_scale(state, count / 2));
    for (int64_t flaws = count > 0 ? random_below(state, 4) : 0; flaws > 0; flaws--) {
        text[random_below(state, count)] ^= 1;
    }
}

static void fibonacci(uint64_t *state, uint8_t *text, int64_t count) {
    const uint8_t first = (uint8_t)random_below(state, 256);
    for (int64_t i = 0, shorter = 1, longer = 2; i < count; i++) {
        if (i == shorter + longer) {
            shorter = longer;
            longer = i;
        }
        text[i] = i < 2 ? (uint8_t)(first ^ i) : text[i - longer];
    }
}

static void thue_morse(uint64_t *state, uint8_t *text, int64_t count) {
    const int64_t start = random_below(state, 100);
    for (int64_t i = 0; i < count; i++) {
        text[i] = (uint8_t)__builtin_parityll(start + i);
    }
}

static void runs(uint64_t *state, uint8_t *text, int64_t count) {
    const int64_t longest = any_scale(state, count);
    letters(state, text, count);
    for (int64_t i = 0; i < count;) {
        const int64_t length = least(count - i, any_scale(state, longest));
        memset(text + i, text[i], (size_t)length);
        i += length;
    }
}

/* Pieces of any length are copied from anywhere before, as in source code. */
static void copies(uint64_t *state, uint8_t *text, int64_t count) {
    const int64_t longest = any_scale(state, count);
    const int64_t fresh = any_scale(state, 100);
    letters(state, text, count);
    for (int64_t i = fresh; i < count; i += random_below(state, fresh + 1)) {
        const int64_t distance = least(i, any_scale(state, i));
        for (const int64_t end = least(count, i + any_scale(state, longest)); i < end; i++) {
            text[i] = text[i - distance];
        }
    }
}

/* Each version is the one before with a few bytes changed, added or dropped. */
static void versions(uint64_t *state, uint8_t *text, int64_t count) {
    const int64_t first = least(count, any_scale(state, count / 2));
    const int64_t between_edits = 50 * any_scale(state, 1000);
    (random_below(state, 4) == 0 ? runs : letters)(state, text, first);
    for (int64_t i = first, from = 0; i < count; i++) {
        const bool edits = random_below(state, between_edits) == 0;
        text[i] = text[edits ? random_below(state, first) : from];
        from = least(i, from + (edits ? random_below(state, 3) : 1));
    }
}

/* Stretches with a few short periods among other bytes, like the tables in a program. */
static void tables(uint64_t *state, uint8_t *text, int64_t count) {
    const uint64_t patterns = random_bits(state);
    letters(state, text, count);
    for (int64_t i = 0; i < count; i += random_below(state, count / 4 + 1)) {
        uint64_t pattern = patterns + (uint64_t)random_below(state, 3);
        const int64_t length = least(count - i, any_scale(state, count / 8));
        const int64_t period = any_scale(&pattern, 200);
        repeat(&pattern, text + i, length, period);
        i += length;
    }
}

/* A few words are common and many are rare, as in prose. */
static void words(uint64_t *state, uint8_t *text, int64_t count) {
    for (int64_t i = 0; i < count;) {
        uint64_t word = (uint64_t)any_scale(state, 5000);
        for (int64_t left = 1 + random_below(&word, 9); left >= 0 && i < count; left--) {
            text[i++] = left == 0 ? ' ' : (uint8_t)('a' + random_below(&word, 26));
        }
    }
}

/* Every second suffix is below both its neighbours, which leaves induced sorting the least room. */
static void zigzag(uint64_t *state, uint8_t *text, int64_t count) {
    (random_below(state, 2) == 0 ? letters : nearly_periodic)(state, text, count);
    for (int64_t i = 0; i < count; i++) {
        text[i] = (uint8_t)(i % 2 * 128 + text[i] % 128);
    }
}

/* Long stretches that only rise or only fall. */
static void slopes(uint64_t *state, uint8_t *text, int64_t count) {
    const int64_t width = any_scale(state, count / 64);
    const int64_t step = random_below(state, 2) == 0 ? 1 : -1;
    for (int64_t i = 0; i < count; i++) {
        text[i] = (uint8_t)(i / width * step);
    }
}

const text_kind text_kinds[TEXT_KINDS] = {{"letters", letters},
                                          {"power", power},
                                          {"nearly_periodic", nearly_periodic},
                                          {"fibonacci", fibonacci},
                                          {"thue_morse", thue_morse},
                                          {"runs", runs},
                                          {"copies", copies},
                                          {"words", words},
                                          {"zigzag", zigzag},
                                          {"slopes", slopes},
                                          [VERSIONS] = {"versions", versions},
                                          [TABLES] = {"tables", tables}};
