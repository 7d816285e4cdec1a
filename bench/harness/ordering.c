#include "harness/ordering.h"

#include "core/context.h"
#include "lanewise/merge.h"
#include "lanewise/move.h"
#include "lanewise/string_sort.h"

#include <string.h>

enum { WORD_ROOM = 16, URL_ROOM = 96, VOCABULARY_BITS = 20, MOST_STRINGS = 1 << 24 };

static lw_status sort_columns(const bench_work *work) {
    const lw_sort_column columns[] = {{work->what->type, false, work->input, work->output},
                                      {LW_U32, false, work->side, work->side_output}};
    return lw_sort_columns(work->context, columns, work->side != NULL ? 2 : 1, 0, NULL, work->count,
                           NULL);
}

const bench_extension bench_one_column = {.run = sort_columns};
const bench_extension bench_two_columns = {.run = sort_columns, .side_output_size = 4};

static lw_status sort_halves(const bench_work *work, void *side) {
    const int64_t half = work->count / 2;
    LWI_TRY(lw_sort(work->context, LW_U32, work->input, half, side, NULL));
    return lw_sort(work->context, LW_U32, (const uint32_t *)work->input + half, work->count - half,
                   (uint32_t *)side + half, NULL);
}

static lw_status merge(const bench_work *work) {
    const int64_t half = work->count / 2;
    const uint32_t *keys = work->side;
    const uint32_t *values = work->input;
    if (work->what->extension == &bench_merge) {
        return lw_merge(work->context, LW_U32, keys, half, keys + half, work->count - half,
                        work->output, NULL);
    }
    return lw_merge_pairs(work->context, LW_U32, sizeof *values, keys, values, half, keys + half,
                          values + half, work->count - half, work->output, work->side_output, NULL);
}

const bench_extension bench_merge = {.run = merge, .make_side = sort_halves, .side_size = 4};
const bench_extension bench_merge_pairs = {
    .run = merge, .make_side = sort_halves, .side_size = 4, .side_output_size = 4};

static lw_status sort_whole(const bench_work *work, void *side) {
    return lw_sort(work->context, LW_U32, work->input, work->count, side, NULL);
}

static lw_status search(const bench_work *work) {
    return lw_search_sorted(work->context, LW_U32, work->side, work->count, work->input,
                            work->count, LW_U32, work->output, NULL);
}

const bench_extension bench_search = {.run = search, .make_side = sort_whole, .side_size = 4};

/* Up to 15 letters. Common syllables come more often, so words share prefixes as real ones do. */
static char *write_word(char *text, uint64_t number) {
    static const char consonants[] = "ttssnnrrlldcmphb";
    static const char vowels[] = "eeeaaiou";
    enum { SYLLABLE_BITS = 7 };
    uint64_t bits = bench_hash(number);
    const int letters = 4 + (int)(bits >> 61) + (int)((bits >> 56 & 31) % 5);
    for (int i = 0; i < letters; i++) {
        *text++ = (char)(i % 2 == 0 ? consonants[bits % 16] : vowels[bits / 16 % 8]);
        bits >>= i % 2 * SYLLABLE_BITS;
    }
    return text;
}

/* Sites and their sections have long-tailed sizes. */
static char *write_url(char *text, uint32_t number) {
    const uint64_t bits = bench_hash(number);
    const uint64_t site = (bits & 0xfffff) >> (bits >> 20 & 0xff) % 20;
    const uint64_t section = (bits >> 28 & 0xff) >> (bits >> 36 & 7);
    text = write_word(stpcpy(text, site % 3 != 0 ? "https://www." : "http://"), site);
    text = write_word(stpcpy(text, site % 4 != 0 ? ".com/" : ".org/wiki/"), site << 8 | section);
    text = write_word(stpcpy(text, "/"), number);
    return stpcpy(text, ".html");
}

/* Each input number chooses a string. They are written on the host. */
static lw_status write_strings(const bench_work *work, void *side) {
    const bench_extension *kind = work->what->extension;
    const size_t count = (size_t)work->count;
    void *memory = NULL;
    LWI_TRY(lwi_host_allocate(work->context, (count + 1) * kind->side_size, &memory));
    uint32_t *offsets = memory;
    char *data = (char *)(offsets + count + 1);
    char *end = data;
    lw_status status = lw_copy(work->context, work->input, count * sizeof *offsets, offsets);
    if (status == LW_OK) {
        for (size_t i = 0; i < count; i++) {
            const uint32_t number = offsets[i];
            offsets[i] = (uint32_t)(end - data);
            end = kind == &bench_urls ? write_url(end, number)
                                      : write_word(end, number >> (32 - VOCABULARY_BITS));
        }
        offsets[count] = (uint32_t)(end - data);
        status = lw_copy(work->context, memory, (size_t)(end - (char *)memory), side);
    }
    lwi_host_free(work->context, memory);
    return status;
}

static lw_status sort_strings(const bench_work *work) {
    const int64_t room = work->count * (int64_t)(work->what->extension->side_size - 4);
    return lw_argsort_strings(work->context, bench_string_data(work), room, LW_U32, work->side,
                              work->count, LW_U32, work->output, NULL);
}

const bench_extension bench_words = {.run = sort_strings,
                                     .make_side = write_strings,
                                     .side_size = 4 + WORD_ROOM,
                                     .most_elements = MOST_STRINGS};
const bench_extension bench_urls = {.run = sort_strings,
                                    .make_side = write_strings,
                                    .side_size = 4 + URL_ROOM,
                                    .most_elements = MOST_STRINGS};
