/* The vector operations. Each operation here draws one of several related calls. */
#include "lanewise/vector.h"
#include "draw.h"
#include "lanewise/random.h"

#include <inttypes.h>

enum { MOST_ARRAYS = 4 };

enum { SCALE, AXPY, COMBINE };
enum { DOTS, NORMS, WEIGHTED_SQUARES };
enum { DOT, NORM, LARGEST_NORM, MEASURE };

typedef struct parameters {
    int variant;
    lw_type type;
    int dimension;
    drawn_shape drawn;
    array *inputs[MOST_ARRAYS];
    array *outputs[2];
    array *factors;
    int count;
    struct {
        array *first;  /* a term's output, or a pair's x */
        array *second; /* a term's input, or a pair's y */
        double factor;
        bool find_largest;
    } items[LW_MAX_TERMS];
} parameters;

static double element(const array *of, int64_t i) {
    return load(of->type, of->values, i).f;
}

static double rounded(lw_type type, double value) {
    return type == LW_F32 ? (float)value : value;
}

static array *draw_reals(trial *t, const char *name, lw_type type, int64_t count) {
    array *input = add_input(t, name, type, count);
    for (int64_t i = 0; i < count; i++) {
        store(type, input->values, i, (number){.f = 4 * random_fraction(&t->data) - 2});
    }
    if (unusually(t, 12) && count > 0) {
        store(type, input->values, random_place(t, count), (number){.f = NAN});
    }
    return input;
}

static void draw_layout(trial *t, int variants, int first_with_shape) {
    parameters *p = t->parameters;
    p->variant = (int)draw_below(t, variants);
    p->type = t->index % 2 == 0 ? LW_F32 : LW_F64;
    p->dimension = (int)(one_in(t, 4) ? draw_size(t, t->count / 8 + 1)
                                      : 1 + draw_below(t, one_in(t, 2) ? 4 : 18));
    p->dimension = (int)least(p->dimension, LW_MAX_DIMENSION);
    note(t, " variant=%d %s dimension=%d", p->variant, lw_type_name(p->type), p->dimension);
    const int64_t elements = t->count;
    t->count /= p->dimension;
    p->drawn = p->variant >= first_with_shape ? draw_shape(t)
                                              : (drawn_shape){lw_whole(t->count), NULL, t->count};
    t->count = elements;
}

/* Long lists of terms and pairs only on few elements, to keep the oracle quick. */
static int draw_count(trial *t) {
    return (int)draw_size(t, t->count < 5000 ? LW_MAX_TERMS : 5);
}

static int64_t elements_of(const parameters *p) {
    return p->drawn.extent * p->dimension;
}

static double draw_factor(trial *t) {
    return one_in(t, 8) ? 0 : 3 * random_fraction(&t->choices) - 1;
}

/* The first run reads each input. Later ones may read outputs that have been written. */
static void draw_terms(trial *t, int inputs) {
    parameters *p = t->parameters;
    p->count = (int)greatest(inputs, draw_count(t));
    array *output = p->outputs[0];
    for (int i = 0; i < p->count; i++) {
        if (i >= inputs && one_in(t, 3)) {
            if (p->outputs[1] == NULL) {
                p->outputs[1] = add_output(t, "output", p->type, elements_of(p));
            }
            output = p->outputs[output == p->outputs[0]];
        }
        const bool feeds_back = p->outputs[1] != NULL && one_in(t, 2);
        array *input = p->inputs[i < inputs ? i : draw_below(t, inputs)];
        p->items[i].first = output;
        p->items[i].second = feeds_back ? p->outputs[0] : input;
        p->items[i].factor = draw_factor(t);
    }
    if (draw_flag(t, "factors", 2)) {
        p->factors = add_input(t, "factors", LW_F64, p->drawn.shape.groups * p->count);
        p->factors->optional = true;
        for (int64_t i = 0; i < length_of(p->factors); i++) {
            ((double *)p->factors->values)[i] = draw_factor(t);
        }
    }
}

static void draw_combine(trial *t) {
    parameters *p = t->parameters;
    draw_layout(t, COMBINE + 1, COMBINE);
    const int inputs = p->variant == COMBINE ? 1 + (int)draw_below(t, MOST_ARRAYS) : p->variant + 1;
    p->outputs[0] = add_output(t, "output", p->type, elements_of(p));
    for (int i = 0; i < inputs; i++) {
        const char *name = p->variant == COMBINE ? "input" : i == 0 ? "x" : "y";
        p->inputs[i] = draw_reals(t, name, p->type, elements_of(p));
        p->items[i].first = p->outputs[0];
        p->items[i].second = p->inputs[i];
        p->items[i].factor = i == 0 ? draw_factor(t) : 1;
    }
    p->count = inputs;
    if (p->variant == COMBINE) {
        draw_terms(t, inputs);
    }
    if (unusually(t, 2)) {
        p->outputs[0]->replaces = p->inputs[draw_below(t, inputs)];
    }
}

static lw_status call_combine(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    lw_term terms[LW_MAX_TERMS] = {0};
    for (int i = 0; i < p->count; i++) {
        terms[i] =
            (lw_term){p->items[i].first->memory, p->items[i].factor, p->items[i].second->memory};
    }
    if (p->variant == SCALE) {
        return lw_scale(context, p->type, elements_of(p), terms[0].factor, terms[0].input,
                        terms[0].output);
    }
    if (p->variant == AXPY) {
        return lw_axpy(context, p->type, elements_of(p), terms[0].factor, terms[0].input,
                       terms[1].input, terms[0].output);
    }
    return lw_combine(context, p->type, p->dimension, placed_shape(&p->drawn), terms, p->count,
                      memory_of(p->factors));
}

static void combine_element(const parameters *p, int64_t system, int64_t i) {
    double sum = 0;
    for (int term = 0; term < p->count; term++) {
        const array *input = p->items[term].second;
        input = input == p->outputs[0]->replaces ? p->outputs[0] : input;
        const double own = p->factors != NULL ? element(p->factors, system * p->count + term) : 1;
        const double factor = rounded(p->type, own * p->items[term].factor);
        if (factor != 0) {
            sum = rounded(p->type, sum + rounded(p->type, factor * element(input, i)));
        }
        if (term + 1 == p->count || p->items[term + 1].first != p->items[term].first) {
            store(p->type, p->items[term].first->values, i, (number){.f = sum});
            p->items[term].first->equality = ANY_NAN;
            sum = 0;
        }
    }
}

static void combine_oracle(trial *t) {
    const parameters *p = t->parameters;
    if (excused(t)) {
        return;
    }
    if (p->outputs[0]->replaces != NULL) {
        memcpy(p->outputs[0]->values, p->outputs[0]->replaces->values, p->outputs[0]->bytes);
    }
    for (int64_t system = 0; system < p->drawn.shape.groups; system++) {
        const range vectors = group_range(&p->drawn, system);
        for (int64_t i = vectors.begin * p->dimension; i < vectors.end * p->dimension; i++) {
            combine_element(p, system, i);
        }
    }
}

/* A result, and the sum of its terms' sizes, to which its rounding error is proportional. */
typedef struct estimate {
    double value;
    double size;
} estimate;

static estimate vector_dot(const parameters *p, const array *x, const array *y, int64_t vector) {
    long double sum = 0;
    double size = 0;
    for (int64_t i = vector * p->dimension; i < (vector + 1) * p->dimension; i++) {
        sum += element(x, i) * element(y, i);
        size += fabs(element(x, i) * element(y, i));
    }
    return (estimate){(double)sum, size};
}

static estimate root_of(estimate square) {
    return (estimate){sqrt(square.value), sqrt(square.size)};
}

static void expect_near(const parameters *p, int64_t i, estimate wanted) {
    array *output = p->outputs[0];
    const double slack = (p->type == LW_F32 ? 0x1p-23 : 0x1p-52) * (8 + sqrt(p->dimension) / 4);
    const number given = load(output->type, output->actual, i);
    const bool close = fabs(given.f - wanted.value) <= slack * wanted.size;
    store(output->type, output->values, i, close ? given : (number){.f = wanted.value});
    output->equality = ANY_NAN;
}

static void draw_dots(trial *t) {
    parameters *p = t->parameters;
    draw_layout(t, WEIGHTED_SQUARES + 1, WEIGHTED_SQUARES + 1);
    p->inputs[0] = draw_reals(t, "x", p->type, elements_of(p));
    p->inputs[1] = p->variant == DOTS ? draw_reals(t, "y", p->type, elements_of(p)) : p->inputs[0];
    if (p->variant == WEIGHTED_SQUARES) {
        p->factors = draw_reals(t, "weights", p->type, p->drawn.extent);
        p->items[0].factor = draw_factor(t);
    }
    p->outputs[0] = add_output(t, "output", p->type, p->drawn.extent);
}

static lw_status call_dots(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    const int64_t count = p->drawn.extent;
    const void *x = p->inputs[0]->memory;
    void *output = p->outputs[0]->memory;
    if (p->variant == WEIGHTED_SQUARES) {
        return lw_weighted_squares(context, p->type, p->dimension, count, p->items[0].factor,
                                   p->factors->memory, x, output);
    }
    return p->variant == NORMS
               ? lw_norms(context, p->type, p->dimension, count, x, output)
               : lw_dots(context, p->type, p->dimension, count, x, p->inputs[1]->memory, output);
}

static void dots_oracle(trial *t) {
    const parameters *p = t->parameters;
    for (int64_t i = 0; i < p->drawn.extent; i++) {
        const estimate dot = vector_dot(p, p->inputs[0], p->inputs[1], i);
        const double weight = p->factors != NULL ? p->items[0].factor * element(p->factors, i) : 1;
        expect_near(p, i,
                    p->variant == NORMS ? root_of(dot)
                                        : (estimate){weight * dot.value, fabs(weight) * dot.size});
    }
}

static void draw_totals(trial *t) {
    parameters *p = t->parameters;
    draw_layout(t, MEASURE + 1, DOT);
    const bool squares = p->variant == NORM || p->variant == LARGEST_NORM;
    p->inputs[0] = draw_reals(t, "x", p->type, elements_of(p));
    p->inputs[1] = squares ? p->inputs[0] : draw_reals(t, "y", p->type, elements_of(p));
    p->count = p->variant == MEASURE ? draw_count(t) : 1;
    for (int i = 0; i < p->count; i++) {
        p->items[i].first = p->inputs[i > 0 && one_in(t, 2)];
        p->items[i].second = p->inputs[i == 0 || one_in(t, 2)];
        p->items[i].find_largest = one_in(t, 2);
    }
    const int64_t systems = p->drawn.shape.groups;
    p->outputs[0] = p->variant == MEASURE ? add_output(t, "totals", LW_F64, 2 * systems * p->count)
                                          : add_output(t, "output", p->type, systems);
}

static lw_status call_totals(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    const lw_shape shape = placed_shape(&p->drawn);
    void *output = p->outputs[0]->memory;
    lw_pair pairs[LW_MAX_TERMS] = {0};
    for (int i = 0; i < p->count; i++) {
        pairs[i] = (lw_pair){p->items[i].first->memory, p->items[i].second->memory,
                             p->items[i].find_largest};
    }
    switch (p->variant) {
    case DOT:
        return lw_dot(context, p->type, p->dimension, shape, pairs[0].x, pairs[0].y, output);
    case NORM:
        return lw_norm(context, p->type, p->dimension, shape, pairs[0].x, output);
    case LARGEST_NORM:
        return lw_largest_norm(context, p->type, p->dimension, shape, pairs[0].x, output);
    default:
        return lw_measure(context, p->type, p->dimension, shape, pairs, p->count, output);
    }
}

static void expect_total(const parameters *p, int64_t system, int pair) {
    const range vectors = group_range(&p->drawn, system);
    long double exact = 0;
    estimate sum = {0, 0};
    estimate largest = {0, 0};
    for (int64_t i = vectors.begin; i < vectors.end; i++) {
        const estimate dot = vector_dot(p, p->items[pair].first, p->items[pair].second, i);
        exact += dot.value;
        sum.size += dot.size;
        largest.value = dot.value > largest.value ? dot.value : largest.value;
        largest.size = dot.size > largest.size ? dot.size : largest.size;
    }
    sum.value = (double)exact;
    largest.value = isnan(sum.value) ? NAN : largest.value;
    if (p->variant == MEASURE) {
        const int64_t place = 2 * (system * p->count + pair);
        expect_near(p, place, sum);
        expect_near(p, place + 1, p->items[pair].find_largest ? largest : (estimate){0, 0});
    } else {
        expect_near(p, system,
                    p->variant == DOT ? sum : root_of(p->variant == NORM ? sum : largest));
    }
}

static void totals_oracle(trial *t) {
    const parameters *p = t->parameters;
    const int64_t systems = excused(t) ? 0 : p->drawn.shape.groups;
    for (int64_t i = 0; i < systems * p->count; i++) {
        expect_total(p, i / p->count, (int)(i % p->count));
    }
}

/* A system's totals have the same bits on one thread, and after it moves into a batch. */
static void repeatable_totals(const session *on) {
    const int64_t count = parallel_count(on) / 2;
    const int64_t offsets[] = {0, 5, 5 + count};
    lw_context_options options = on->options;
    options.threads = 1;
    lw_context *serial = NULL;
    REQUIRE_OK(lw_context_create(&options, &serial));
    for (lw_type type = LW_F32; type <= LW_F64; type++) {
        char *x = allocate(3 * (size_t)offsets[2] * lw_type_size(type));
        const char *later = x + 3 * offsets[1] * lw_type_size(type);
        lw_total alone;
        lw_total batched[2];
        REQUIRE_OK(lw_random(serial, LW_RANDOM_NORMAL, type, on->seed, 0, offsets[2], 3, x, NULL));
        REQUIRE_OK(lw_measure(serial, type, 3, lw_whole(count), &(lw_pair){later, later, true}, 1,
                              &alone));
        REQUIRE_OK(lw_measure(on->context, type, 3, lw_segments(offsets[2], offsets, 2),
                              &(lw_pair){x, x, true}, 1, batched));
        assert_memory_equal(&alone, &batched[1], sizeof alone);
        free(x);
    }
    lw_context_destroy(serial);
}

/* An output that is long enough to go past the CPU's cache, and is not aligned. */
static void streamed_output(const session *on) {
    const int64_t count = (3 << 20) + 5;
    double *x = allocate((size_t)(2 * count + 3) * sizeof *x);
    double *output = x + count + 2;
    for (int64_t i = 0; i < 2 * count + 3; i++) {
        x[i] = (double)i;
    }
    REQUIRE_OK(lw_axpy(on->context, LW_F64, count, 2, x, x + 1, output));
    for (int64_t i = -1; i <= count; i++) {
        const int64_t expected = i >= 0 && i < count ? 3 * i + 1 : count + 2 + i;
        REQUIRE(output[i] == (double)expected, "element %lld is wrong", (long long)i);
    }
    free(x);
}

#define REFUSED(words, call) REQUIRE_FAILURE(LW_ERROR_ARGUMENT, words, call)

static void bad_arguments(const session *on) {
    lw_context *context = on->context;
    const lw_shape one = lw_whole(1);
    double x[2 * LW_MAX_TERMS] = {0};
    lw_total totals[LW_MAX_TERMS];
    lw_pair pairs[LW_MAX_TERMS];
    for (int i = 0; i < LW_MAX_TERMS; i++) {
        pairs[i] = (lw_pair){&x[i], &x[i + LW_MAX_TERMS], false};
    }
    REFUSED("type", lw_scale(context, LW_I64, 1, 2, x, x));
    REFUSED("count", lw_axpy(context, LW_F64, -1, 2, x, x, x));
    REFUSED("dimension", lw_norms(context, LW_F64, 0, 1, x, x + 1));
    REFUSED("dimension", lw_norms(context, LW_F64, 3, LW_MAX_COUNT, x, x + 1));
    REFUSED("shape", lw_norm(context, LW_F64, 1, lw_rows(2, 2, 1), x, x + 4));
    REFUSED("terms", lw_combine(context, LW_F64, 1, one, NULL, 1, NULL));
    REFUSED("term_count", lw_combine(context, LW_F64, 1, one, &(lw_term){x, 1, x}, 0, NULL));
    REFUSED("pair_count", lw_measure(context, LW_F64, 1, one, pairs, LW_MAX_TERMS + 1, totals));
    REFUSED("different arrays", lw_measure(context, LW_F64, 1, one, pairs, LW_MAX_TERMS, totals));
}

const operation vector_combine = {"vector_combine", sizeof(parameters), draw_combine,
                                  call_combine,     combine_oracle,     1};
const operation vector_dots = {"vector_dots", sizeof(parameters), draw_dots,
                               call_dots,     dots_oracle,        1};
const operation vector_totals = {"vector_totals", sizeof(parameters), draw_totals,
                                 call_totals,     totals_oracle,      1};

const test vector_tests[] = {{"vector.repeatable_totals", repeatable_totals, EACH_BACK_END},
                             {"vector.streamed_output", streamed_output, THREADED},
                             {"vector.bad_arguments", bad_arguments, SERIAL},
                             {0}};

static void draw_fill(trial *t) {
    parameters *p = t->parameters;
    draw_layout(t, 1, 1);
    p->inputs[0] = draw_reals(t, "vector", p->type, p->dimension);
    p->outputs[0] = add_output(t, "output", p->type, elements_of(p));
}

static lw_status call_fill(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    return lw_fill_vectors(context, p->type, p->dimension, p->drawn.extent, p->inputs[0]->memory,
                           p->outputs[0]->memory);
}

static void fill_oracle(trial *t) {
    const parameters *p = t->parameters;
    for (int64_t i = 0; i < elements_of(p); i++) {
        store(p->type, p->outputs[0]->values, i,
              load(p->type, p->inputs[0]->values, i % p->dimension));
    }
}

const operation vector_fill = {"vector_fill", sizeof(parameters), draw_fill,
                               call_fill,     fill_oracle,        1};
