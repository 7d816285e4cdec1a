/* lw_random and lw_philox. */
#include "lanewise/random.h"
#include "draw.h"

#include <inttypes.h>

typedef struct parameters {
    lw_distribution distribution;
    uint64_t seed;
    uint64_t step;
    int64_t count;
    int64_t width;
    lw_random_options options;
    array *ids;
    array *output;
} parameters;

/* The known answers that come with Random123: counter, key and result. */
static void published_vectors(const session *on) {
    static const uint32_t vectors[][10] = {
        {0, 0, 0, 0, 0, 0, 0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8},
        {~0U, ~0U, ~0U, ~0U, ~0U, ~0U, 0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd},
        {0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344, 0xa4093822, 0x299f31d0, 0xd16cfe09,
         0x94fdcceb, 0x5001e420, 0x24126ea1}};
    for (int i = 0; i < COUNT_OF(vectors); i++) {
        uint32_t words[4];
        REQUIRE_OK(lw_philox(vectors[i], vectors[i] + 4, words));
        assert_memory_equal(words, vectors[i] + 6, sizeof words);
    }
}

static void draw(trial *t) {
    static const lw_type types[] = {LW_I32, LW_U64, LW_F32, LW_F64, LW_F32, LW_F64};
    parameters *p = t->parameters;
    const int64_t kind = t->index % COUNT_OF(types);
    p->distribution = (lw_distribution)(kind / 2);
    p->seed = random_bits(&t->choices);
    p->step = random_bits(&t->choices) >> draw_below(t, 64);
    p->width = unusually(t, 30) ? 0 : draw_size(t, one_in(t, 4) ? t->count / 2 + 1 : 7);
    p->count = t->count / greatest(1, p->width);
    lw_random_options_init(&p->options);
    /* Some runs cross the point where the counter's low word carries. */
    const int64_t firsts[] = {0, draw_below(t, 100), INT64_MAX,
                              greatest(0, ((int64_t)1 << 34) / greatest(1, p->width) - 5)};
    p->options.first = firsts[draw_below(t, COUNT_OF(firsts))];
    note(t, " distribution=%d %s count=%" PRId64 " width=%" PRId64 " first=%" PRId64,
         p->distribution, lw_type_name(types[kind]), p->count, p->width, p->options.first);
    if (draw_flag(t, "ids", 3)) {
        p->ids = add_input(t, "ids", LW_I64, p->count);
        p->ids->optional = true;
        draw_elements(t, p->ids);
    }
    p->output = add_output(t, "output", types[kind], p->count * p->width);
}

static lw_status call(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    lw_random_options options = p->options;
    options.ids = memory_of(p->ids);
    return lw_random(context, p->distribution, p->output->type, p->seed, p->step, p->count,
                     p->width, p->output->memory, &options);
}

static double normal_at(lw_type type, const uint32_t *block, int64_t place) {
    double fraction = 0;
    double turns = 0;
    if (type == LW_F32) {
        fraction = (float)(block[place & 2] >> 1 | 1) * 0x1p-31;
        turns = block[place | 1] * 0x1p-32;
    } else {
        fraction = 1 - (double)(load_bits(LW_U64, block, 0) >> 12) * 0x1p-52;
        turns = (double)(load_bits(LW_U64, block, 1) >> 12) * 0x1p-52 - 0.5;
    }
    return sqrt(-2 * log(fraction)) * (place % 2 == 0 ? cos : sin)(2 * M_PI * turns);
}

static void expect_number(const trial *t, int64_t i, const uint32_t *block, int64_t place) {
    const parameters *p = t->parameters;
    const lw_type type = p->output->type;
    number value = {load_bits(type, block, place)};
    if (p->distribution == LW_RANDOM_UNIFORM) {
        value.f =
            type == LW_F32 ? (double)(value.u >> 8) * 0x1p-24 : (double)(value.u >> 12) * 0x1p-52;
    } else if (p->distribution == LW_RANDOM_NORMAL) {
        const number given = load(type, p->output->actual, i);
        value.f = normal_at(type, block, place);
        value = fabs(given.f - value.f) < (type == LW_F32 ? 7e-6 : 5e-14) ? given : value;
    }
    store(type, p->output->values, i, value);
}

static void oracle(trial *t) {
    const parameters *p = t->parameters;
    const uint64_t per_block = 128 / width_of(p->output->type);
    const uint32_t key[] = {(uint32_t)p->seed, (uint32_t)(p->seed >> 32)};
    uint32_t block[4] = {0};
    uint64_t held = UINT64_MAX;
    for (int64_t row = 0; row < p->count; row++) {
        const uint64_t id = p->ids != NULL ? load_bits(LW_I64, p->ids->values, row) : (uint64_t)row;
        for (int64_t column = 0; column < p->width; column++) {
            const uint64_t position = (p->options.first + id) * p->width + column;
            if (position / per_block != held) {
                held = position / per_block;
                const uint32_t counter[] = {(uint32_t)held, (uint32_t)(held >> 32),
                                            (uint32_t)p->step, (uint32_t)(p->step >> 32)};
                REQUIRE_OK(lw_philox(counter, key, block));
            }
            expect_number(t, row * p->width + column, block, (int64_t)(position % per_block));
        }
    }
}

static void same_normals_on_every_cpu(const session *on) {
    enum { COUNT = 1 << 16 };
    lw_context_options options = on->options;
    options.max_isa = LW_ISA_BASELINE;
    options.threads = 1;
    lw_context *plain = NULL;
    REQUIRE_OK(lw_context_create(&options, &plain));
    char *ours = allocate(COUNT * sizeof(double));
    char *theirs = allocate(COUNT * sizeof(double));
    for (lw_type type = LW_F32; type <= LW_F64; type++) {
        REQUIRE_OK(lw_random(on->context, LW_RANDOM_NORMAL, type, 1, 2, COUNT, 1, ours, NULL));
        REQUIRE_OK(lw_random(plain, LW_RANDOM_NORMAL, type, 1, 2, COUNT, 1, theirs, NULL));
        assert_memory_equal(ours, theirs, COUNT * lw_type_size(type));
    }
    free(ours);
    free(theirs);
    lw_context_destroy(plain);
}

static void bad_arguments(const session *on) {
    const struct {
        const char *name;
        lw_distribution distribution;
        lw_type type;
        int64_t count;
        int64_t width;
        int64_t first;
    } cases[] = {{"distribution", (lw_distribution)3, LW_F32, 1, 1, 0},
                 {"type", LW_RANDOM_BITS, LW_F32, 1, 1, 0},
                 {"type", LW_RANDOM_BITS, LW_U8, 1, 1, 0},
                 {"type", LW_RANDOM_NORMAL, LW_I64, 1, 1, 0},
                 {"count", LW_RANDOM_UNIFORM, LW_F32, -1, 1, 0},
                 {"width", LW_RANDOM_UNIFORM, LW_F32, LW_MAX_COUNT, LW_MAX_COUNT, 0},
                 {"first", LW_RANDOM_UNIFORM, LW_F32, 1, 1, -1}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        double output = 0;
        const lw_random_options options = {sizeof options, cases[i].first, NULL};
        REQUIRE_FAILURE(LW_ERROR_ARGUMENT, cases[i].name,
                        lw_random(on->context, cases[i].distribution, cases[i].type, 0, 0,
                                  cases[i].count, cases[i].width, &output, &options));
    }
}

const operation random_numbers = {"random", sizeof(parameters), draw, call, oracle, 1};

const test random_tests[] = {{"random.published_vectors", published_vectors, SERIAL},
                             {"random.same_normals", same_normals_on_every_cpu, THREADED},
                             {"random.bad_arguments", bad_arguments, SERIAL},
                             {0}};
