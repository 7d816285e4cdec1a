/* lw_suffix_array, lw_bwt and lw_unbwt. The oracles check an answer, in linear time. */
#include "lanewise/text.h"
#include "draw.h"
#include "texts.h"

#include <inttypes.h>

typedef struct parameters {
    drawn_shape drawn;
    array *input;
    array *output;
    array *indices;
} parameters;

static const text_kind *draw_kind(trial *t) {
    const text_kind *kind = &text_kinds[draw_below(t, TEXT_KINDS)];
    note(t, " %s", kind->name);
    return kind;
}

static void accept_output(array *output) {
    memcpy(output->values, output->actual, output->bytes);
}

/* A permutation is the suffix array exactly if each suffix's first byte, followed by the rank of
 * the rest, is above its predecessor's. */
static void check_suffixes(const uint8_t *text, int64_t count, lw_type type, const void *suffixes) {
    uint32_t *ranks = memset(allocate(4 * (size_t)(count + 1)), 0, 4 * (size_t)(count + 1));
    for (int64_t k = 0; k < count; k++) {
        const uint64_t start = load_bits(type, suffixes, k);
        REQUIRE(start < (uint64_t)count && ranks[start] == 0,
                "suffix %" PRId64 " is out of range or repeated", k);
        ranks[start] = (uint32_t)k + 1;
    }
    int64_t before = -1;
    for (int64_t k = 0; k < count; k++) {
        const uint64_t start = load_bits(type, suffixes, k);
        const int64_t key = (int64_t)text[start] << 32 | ranks[start + 1];
        REQUIRE(key > before, "suffix %" PRId64 " is out of order", k);
        before = key;
    }
    free(ranks);
}

static void draw_suffixes(trial *t) {
    parameters *p = t->parameters;
    note(t, " count=%" PRId64, t->count);
    p->input = add_input(t, "text", LW_U8, t->count);
    draw_kind(t)->write(&t->data, p->input->values, t->count);
    p->output = add_output(t, "suffixes", draw_index_type(t), t->count);
}

static lw_status call_suffixes(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    return lw_suffix_array(context, p->input->memory, t->count, p->output->type, p->output->memory);
}

static void suffix_oracle(trial *t) {
    const parameters *p = t->parameters;
    check_suffixes(p->input->values, t->count, p->output->type, p->output->actual);
    accept_output(p->output);
}

/* The textbook inverse, which walks from each rotation to the one that starts a byte earlier. */
static void invert(const uint8_t *last, int64_t count, int64_t index, uint8_t *block) {
    uint32_t *earlier = allocate(4 * (size_t)count);
    uint32_t firsts[257] = {0};
    for (int64_t i = 0; i < count; i++) {
        earlier[i] = firsts[last[i] + 1]++;
    }
    for (int byte = 1; byte < 256; byte++) {
        firsts[byte] += firsts[byte - 1];
    }
    for (int64_t i = count - 1; i >= 0; i--) {
        block[i] = last[index];
        index = firsts[last[index]] + earlier[index];
    }
    free(earlier);
}

/* How many of a block's rotations equal it. */
static int64_t equal_rotations(const uint8_t *block, int64_t count) {
    for (int64_t period = 1; period <= count / 2; period++) {
        if (count % period == 0 && memcmp(block, block + period, (size_t)(count - period)) == 0) {
            return count / period;
        }
    }
    return 1;
}

/* The inverse visits one of each set of equal rotations, so the others are compared with it. */
static void check_transform(const uint8_t *block, int64_t count, const uint8_t *last,
                            int64_t index) {
    const int64_t copies = equal_rotations(block, count);
    REQUIRE(index >= 0 && index < greatest(1, count) && index % copies == 0,
            "the index of a block of %" PRId64 " is %" PRId64, count, index);
    for (int64_t i = 0; i < count && copies > 1; i++) {
        REQUIRE(last[i] == last[i - i % copies], "equal rotations end differently");
    }
    uint8_t *restored = allocate((size_t)count);
    invert(last, count, index, restored);
    REQUIRE(memcmp(restored, block, (size_t)count) == 0,
            "the transform of a block of %" PRId64 " is wrong", count);
    free(restored);
}

static drawn_shape draw_long_rows(trial *t) {
    const int64_t rows = draw_size(t, 20);
    const int64_t length = t->count / rows;
    note(t, " rows(%" PRId64 ", %" PRId64 ")", rows, length);
    return (drawn_shape){lw_rows(rows, length, length), NULL, rows * length};
}

static void draw_blocks(trial *t) {
    parameters *p = t->parameters;
    /* Every block costs a table of counts, so large cases of tiny blocks are slow and are rare. */
    p->drawn = t->count < 1 << 12 || one_in(t, 3) ? draw_shape(t) : draw_long_rows(t);
    p->input = add_input(t, "input", LW_U8, p->drawn.extent);
    p->output = add_output(t, "output", LW_U8, p->drawn.extent);
    draw_bytes(t, p->input);
    const text_kind *kind = draw_kind(t);
    for (int64_t block = 0; block < p->drawn.shape.groups && t->bad_array == NULL; block++) {
        const range span = group_range(&p->drawn, block);
        if (span.end > span.begin) {
            kind->write(&t->data, (uint8_t *)p->input->values + span.begin, span.end - span.begin);
        }
    }
}

static void draw_forward(trial *t) {
    parameters *p = t->parameters;
    draw_blocks(t);
    p->indices = add_output(t, "indices", LW_I64, p->drawn.shape.groups);
}

static lw_status call_forward(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    return lw_bwt(context, p->input->memory, placed_shape(&p->drawn), p->output->memory,
                  p->indices->memory);
}

static void forward_oracle(trial *t) {
    const parameters *p = t->parameters;
    if (excused(t)) {
        return;
    }
    accept_output(p->indices);
    for (int64_t block = 0; block < p->drawn.shape.groups; block++) {
        const range span = group_range(&p->drawn, block);
        const int64_t index = ((const int64_t *)p->indices->values)[block];
        if (span.end == span.begin) {
            REQUIRE(index == 0, "the index of an empty block is %" PRId64, index);
            continue;
        }
        const uint8_t *last = (const uint8_t *)p->output->actual + span.begin;
        check_transform((const uint8_t *)p->input->values + span.begin, span.end - span.begin, last,
                        index);
        memcpy((uint8_t *)p->output->values + span.begin, last, (size_t)(span.end - span.begin));
    }
}

/* Replaces each block with its transform, and an index with that of any equal rotation. */
static void transform_blocks(trial *t) {
    const parameters *p = t->parameters;
    int64_t *indices = p->indices->values;
    lw_context *on_cpu = NULL;
    REQUIRE_OK(lw_context_create(NULL, &on_cpu));
    uint8_t *last = allocate(p->input->bytes);
    for (int64_t block = 0; block < p->drawn.shape.groups; block++) {
        const range span = group_range(&p->drawn, block);
        const int64_t count = span.end - span.begin;
        indices[block] = random_below(&t->data, 3) - 1;
        if (count > 0) {
            uint8_t *bytes = (uint8_t *)p->input->values + span.begin;
            REQUIRE_OK(lw_bwt(on_cpu, bytes, lw_whole(count), last, &indices[block]));
            indices[block] += random_below(&t->data, equal_rotations(bytes, count));
            memcpy(bytes, last, (size_t)count);
        }
    }
    free(last);
    lw_context_destroy(on_cpu);
}

static void spoil_index(trial *t) {
    const parameters *p = t->parameters;
    const int64_t block = draw_below(t, p->drawn.shape.groups);
    const range span = group_range(&p->drawn, block);
    const int64_t bad[] = {-1, span.end - span.begin, (int64_t)1 << 32, INT64_MIN, INT64_MAX};
    ((int64_t *)p->indices->values)[block] = bad[draw_below(t, COUNT_OF(bad))];
    t->bad_array = span.end > span.begin ? "indices" : NULL;
    note(t, " bad index of block %" PRId64, block);
}

static void draw_inverse(trial *t) {
    parameters *p = t->parameters;
    draw_blocks(t);
    const int64_t blocks = p->drawn.shape.groups;
    p->indices = add_input(t, "indices", LW_I64, blocks);
    memset(p->indices->values, 0, p->indices->bytes);
    if (t->bad_array != NULL || blocks == 0) {
        return;
    }
    if (unusually(t, 6)) {
        note(t, " untransformed");
        p->output->equality = UNDEFINED;
        return;
    }
    transform_blocks(t);
    if (unusually(t, 8)) {
        spoil_index(t);
    }
}

static lw_status call_inverse(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    return lw_unbwt(context, p->input->memory, placed_shape(&p->drawn), p->indices->memory,
                    p->output->memory);
}

static void inverse_oracle(trial *t) {
    const parameters *p = t->parameters;
    for (int64_t block = excused(t) ? INT64_MAX : 0; block < p->drawn.shape.groups; block++) {
        const range span = group_range(&p->drawn, block);
        if (span.end > span.begin) {
            invert((const uint8_t *)p->input->values + span.begin, span.end - span.begin,
                   ((const int64_t *)p->indices->values)[block],
                   (uint8_t *)p->output->values + span.begin);
        }
    }
}

const operation suffix_array = {"suffix_array", sizeof(parameters), draw_suffixes,
                                call_suffixes,  suffix_oracle,      1};
const operation bwt = {"bwt", sizeof(parameters), draw_forward, call_forward, forward_oracle, 1};
const operation unbwt = {"unbwt",      sizeof(parameters), draw_inverse,
                         call_inverse, inverse_oracle,     1};

static void known_suffixes(const session *on) {
    lw_context *context = on->context;
    int32_t order[4];
    REQUIRE_OK(lw_suffix_array(context, "abab", 4, LW_I32, order));
    assert_memory_equal(order, ((int32_t[]){2, 0, 3, 1}), sizeof order);
    REQUIRE_OK(lw_suffix_array(context, "aaaa", 4, LW_I32, order));
    assert_memory_equal(order, ((int32_t[]){3, 2, 1, 0}), sizeof order);
    REQUIRE_OK(lw_suffix_array(context, "\377\0\377\0", 4, LW_I32, order));
    assert_memory_equal(order, ((int32_t[]){3, 1, 2, 0}), sizeof order);
    REQUIRE_FAILURE(LW_ERROR_ARGUMENT, "index_type",
                    lw_suffix_array(context, "abab", 4, LW_U16, order));
    REQUIRE_FAILURE(LW_ERROR_ARGUMENT, "count",
                    lw_suffix_array(context, "abab", ((int64_t)1 << 31) + 1, LW_I32, order));
}

static const struct {
    const char *block;
    const char *last;
    int64_t index;
} known[] = {{"bab", "bba", 1}, {"banana", "nnbaaa", 3}, {"baba", "bbaa", 2}, {"aaa", "aaa", 0}};

static void known_transforms(const session *on) {
    for (int i = 0; i < COUNT_OF(known); i++) {
        char last[8] = "";
        int64_t index = -1;
        const lw_shape shape = lw_whole((int64_t)strlen(known[i].block));
        REQUIRE_OK(lw_bwt(on->context, known[i].block, shape, last, &index));
        assert_string_equal(last, known[i].last);
        assert_int_equal(index, known[i].index);
    }
}

static void known_inverses(const session *on) {
    for (int i = 0; i < COUNT_OF(known); i++) {
        char block[8] = "";
        const lw_shape shape = lw_whole((int64_t)strlen(known[i].last));
        REQUIRE_OK(lw_unbwt(on->context, known[i].last, shape, &known[i].index, block));
        assert_string_equal(block, known[i].block);
        REQUIRE_FAILURE(LW_ERROR_DATA, "index of block 0",
                        lw_unbwt(on->context, known[i].last, shape, &shape.length, block));
    }
}

static void check_kind(const session *on, const text_kind *kind, uint64_t *state, int64_t count,
                       lw_type type) {
    uint8_t *text = allocate((size_t)count);
    uint8_t *last = allocate((size_t)count);
    void *suffixes = allocate(lw_type_size(type) * (size_t)count);
    set_current_case(kind->name);
    kind->write(state, text, count);
    REQUIRE_OK(lw_suffix_array(on->context, text, count, type, suffixes));
    check_suffixes(text, count, type, suffixes);
    int64_t index = 0;
    REQUIRE_OK(lw_bwt(on->context, text, lw_whole(count), last, &index));
    check_transform(text, count, last, index);
    REQUIRE_OK(lw_unbwt(on->context, last, lw_whole(count), &index, suffixes));
    REQUIRE(memcmp(suffixes, text, (size_t)count) == 0, "the inverse differs");
    free(suffixes);
    free(last);
    free(text);
}

/* Quadratic time on any of these would look like a hang. */
static void every_kind(const session *on) {
    const int64_t counts[] = {
        [SMALL] = 20000, [NORMAL] = 300000, [LARGE] = 3000000, [HUGE_ARRAYS] = 100000000};
    uint64_t state = on->seed;
    for (int kind = 0; kind < TEXT_KINDS; kind++) {
        check_kind(on, &text_kinds[kind], &state, counts[on->tier], LW_U32);
    }
}

/* Long enough for the CPU to cut them into phrases, and to meet long periodic stretches. */
static void repeats(const session *on) {
    const int64_t least_count = on->tier == SMALL ? 70000 : 330000;
    uint64_t state = on->seed;
    for (int64_t round = 0; round < 6 * (int64_t)on->rounds; round++) {
        const text_kind *kind = &text_kinds[round % 3 == 0 ? TABLES : VERSIONS];
        check_kind(on, kind, &state, least_count + random_below(&state, 1000),
                   round % 2 == 0 ? LW_U32 : LW_I64);
    }
}

/* Long enough for three threads to share each step. */
static void shared_texts(const session *on) {
    const int64_t least_count = on->tier == SMALL ? 330000 : 1600000;
    uint64_t state = on->seed;
    for (int round = 0; round < TEXT_KINDS * on->rounds; round++) {
        check_kind(on, &text_kinds[round % TEXT_KINDS], &state,
                   least_count + random_below(&state, 1000),
                   random_below(&state, 2) == 0 ? LW_U32 : LW_I64);
    }
}

static uint8_t *write_stretch(uint64_t *state, uint8_t *text, int period, int count) {
    for (int i = 0; i < count; i++) {
        text[i] = i < period ? (uint8_t)random_bits(state) : text[i - period];
    }
    return text + count;
}

/* A GPU stops comparing the first block, for its long stretches of many periods, and sorts it by
 * doubling, in which its rotations stay tied in pairs. The second has long groups that need no
 * order. */
static void mixed_batch(const session *on) {
    enum { BLOCKS = 2, REPEATS = 2000, EASY_PERIOD = 9, EASY_LENGTH = 40000, ROOM = 1 << 19 };
    const int periods[] = {2, 3, 5, 7, 11, 13, 17};
    uint8_t *text = allocate(ROOM);
    uint8_t *last = allocate(ROOM);
    uint64_t state = on->seed;
    uint8_t *end = text;
    for (int i = 0; i < COUNT_OF(periods); i++) {
        end = write_stretch(&state, end, periods[i], periods[i] * REPEATS);
    }
    const int64_t half = end - text;
    memcpy(end, text, (size_t)half);
    end = write_stretch(&state, end + half, EASY_PERIOD, EASY_LENGTH);
    const int64_t offsets[BLOCKS + 1] = {0, 2 * half, end - text};
    int64_t indices[BLOCKS];
    REQUIRE_OK(lw_bwt(on->context, text, lw_segments(end - text, offsets, BLOCKS), last, indices));
    for (int block = 0; block < BLOCKS; block++) {
        check_transform(text + offsets[block], offsets[block + 1] - offsets[block],
                        last + offsets[block], indices[block]);
    }
    free(last);
    free(text);
}

/* With the widest indices. The scratch also holds the copies of the two host arrays. */
static void gpu_scratch_limit(const session *on) {
    enum { COUNT = 1 << 17, STAGED_BYTES = 1 + sizeof(int64_t), MOST_BYTES = 20 };
    uint8_t *text = allocate(COUNT);
    int64_t *suffixes = allocate(COUNT * sizeof *suffixes);
    uint64_t state = on->seed;
    for (int64_t i = 0; i < COUNT; i++) {
        text[i] = (uint8_t)random_bits(&state);
    }
    REQUIRE_OK(lw_release_scratch(on->context));
    REQUIRE_OK(lw_suffix_array(on->context, text, COUNT, LW_I64, suffixes));
    lw_context_info info;
    REQUIRE_OK(lw_context_describe(on->context, &info));
    assert_in_range(info.scratch_held, 1, (STAGED_BYTES + MOST_BYTES) * COUNT);
    free(suffixes);
    free(text);
}

static void scratch_limit(const session *on) {
    const int64_t count = 1 << 21;
    uint8_t *text = allocate((size_t)count);
    int32_t *suffixes = allocate(4 * (size_t)count);
    uint64_t state = on->seed;
    text_kinds[random_below(&state, TEXT_KINDS)].write(&state, text, count);
    REQUIRE_OK(lw_release_scratch(on->context));
    REQUIRE_OK(lw_suffix_array(on->context, text, count, LW_I32, suffixes));
    lw_context_info info;
    REQUIRE_OK(lw_context_describe(on->context, &info));
    assert_in_range(info.scratch_held, 1, count);
    free(suffixes);
    free(text);
}

/* Copies of a text have each byte of its transform as many times. These are enough for a GPU to
 * walk in bands. */
static void long_inverse(const session *on) {
    enum { PERIOD = 300007, COPIES = 29, COUNT = PERIOD * COPIES };
    if (on->tier == SMALL) {
        skip_because("it needs --size normal");
    }
    uint8_t *text = allocate(PERIOD);
    uint8_t *last = allocate(COUNT);
    uint8_t *restored = allocate(COUNT);
    uint64_t state = on->seed;
    for (int64_t i = 0; i < PERIOD; i++) {
        text[i] = (uint8_t)random_bits(&state);
    }
    int64_t index = 0;
    REQUIRE_OK(lw_bwt(on->context, text, lw_whole(PERIOD), restored, &index));
    for (int64_t i = 0; i < COUNT; i++) {
        last[i] = restored[i / COPIES];
    }
    index = index * COPIES + random_below(&state, COPIES);
    REQUIRE_OK(lw_unbwt(on->context, last, lw_whole(COUNT), &index, restored));
    for (int64_t copy = 0; copy < COPIES; copy++) {
        REQUIRE(memcmp(restored + copy * PERIOD, text, PERIOD) == 0, "a copy differs");
    }
    free(restored);
    free(last);
    free(text);
}

const test text_tests[] = {{"suffix_array.known_answers", known_suffixes, EACH_BACK_END},
                           {"suffix_array.every_kind", every_kind, EACH_BACK_END},
                           {"suffix_array.repeats", repeats, THREADED},
                           {"suffix_array.shared_texts", shared_texts, THREADED},
                           {"suffix_array.scratch_limit", scratch_limit, SERIAL},
                           {"suffix_array.gpu_scratch_limit", gpu_scratch_limit, DEVICE_ARRAYS},
                           {"bwt.mixed_batch", mixed_batch, EACH_BACK_END},
                           {"bwt.known_answers", known_transforms, EACH_BACK_END},
                           {"unbwt.known_answers", known_inverses, EACH_BACK_END},
                           {"unbwt.long_block", long_inverse, EACH_BACK_END},
                           {0}};
