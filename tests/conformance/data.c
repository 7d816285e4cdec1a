/* The distributions of elements and flags. */
#include "draw.h"

#include <inttypes.h>

/* What a distribution makes element i from. */
typedef struct source {
    lw_type type;
    int width;
    int64_t count;
    uint64_t base;  /* random, and the same for the whole array */
    int bits;       /* 1 to the width */
    int64_t groups; /* 1 to the count */
    uint64_t state;
} source;

static uint64_t float_bits(const source *from, double value) {
    return bits_of(from->type, (number){.f = value});
}

/* Clearing the top bit of the exponent leaves no NaN, which would decide every minimum. */
static uint64_t without_nan(const source *from, uint64_t bits) {
    return is_float(from->type) ? bits & ~((uint64_t)1 << (from->width - 2)) : bits;
}

static uint64_t any_bits(source *from, int64_t i) {
    return random_bits(&from->state);
}

static uint64_t uniform(source *from, int64_t i) {
    return without_nan(from, any_bits(from, i));
}

static uint64_t sorted(source *from, int64_t i) {
    const double fraction = (double)i / (double)from->count;
    if (is_float(from->type)) {
        return float_bits(from, floor(ldexp(fraction - 0.5, from->bits)) / 8);
    }
    const uint64_t step = (uint64_t)(fraction * 0x1p63) << 1 >> (64 - from->bits);
    return step - (is_signed(from->type) ? (uint64_t)1 << (from->bits - 1) : 0);
}

static uint64_t reversed(source *from, int64_t i) {
    return sorted(from, from->count - 1 - i);
}

static uint64_t nearly_sorted(source *from, int64_t i) {
    return sorted(from,
                  least(from->count - 1, i + random_below(&from->state, from->groups / 16 + 2)));
}

static uint64_t sawtooth(source *from, int64_t i) {
    return sorted(from, i * from->groups % from->count);
}

static uint64_t all_equal(source *from, int64_t i) {
    return without_nan(from, from->base);
}

static uint64_t few_valued(source *from, int64_t i) {
    return without_nan(from, scramble(from->base + random_below(&from->state, 1 + from->bits)));
}

static uint64_t mostly_one_value(source *from, int64_t i) {
    return random_below(&from->state, 2 + from->bits) == 0 ? uniform(from, i) : all_equal(from, i);
}

static uint64_t narrow(source *from, int64_t i) {
    return without_nan(from, (from->base % 2 == 0 ? 0 : from->base) +
                                 (any_bits(from, i) & low_bits(from->bits)));
}

static uint64_t around_zero(source *from, int64_t i) {
    const int64_t value = (int64_t)any_bits(from, i) >> (63 - from->bits / 2);
    return bits_of(from->type, from_integer(from->type, value));
}

static uint64_t constant_low(source *from, int64_t i) {
    return without_nan(from, from->base ^ any_bits(from, i) << (from->bits - 1));
}

static uint64_t constant_middle(source *from, int64_t i) {
    const uint64_t middle = low_bits(from->bits - 1) << (from->width - from->bits + 1) / 2;
    return without_nan(from, from->base ^ (any_bits(from, i) & ~middle));
}

static uint64_t scattered_bits(source *from, int64_t i) {
    return without_nan(from, any_bits(from, i) & from->base & scramble(from->base));
}

static uint64_t every_magnitude(source *from, int64_t i) {
    const int bits = 1 + (int)random_below(&from->state, from->width);
    return uniform(from, i) & low_bits(bits);
}

static uint64_t normal(source *from, int64_t i) {
    const double value = random_normal(&from->state);
    return is_float(from->type) ? float_bits(from, value)
                                : (uint64_t)(int64_t)(value * (double)(low_bits(from->bits) >> 3));
}

static uint64_t clustered(source *from, int free_bits) {
    const uint64_t cluster = scramble(from->base + random_below(&from->state, from->groups));
    return without_nan(from, cluster ^ (random_bits(&from->state) & low_bits(free_bits)));
}

static uint64_t shared_top_half(source *from, int64_t i) {
    return clustered(from, from->width / 2);
}
static uint64_t shared_top_three_quarters(source *from, int64_t i) {
    return clustered(from, from->width / 4);
}

static uint64_t zeros(source *from, int64_t i) {
    return any_bits(from, i) << 63 >> (64 - from->width);
}

/* For floats: zeros, infinities, the least and greatest magnitudes and NaN with payloads. */
static uint64_t extremes(source *from, int64_t i) {
    const uint64_t highest = low_bits(from->width - 1);
    const uint64_t infinity = is_float(from->type) ? float_bits(from, INFINITY) : highest - 1;
    const uint64_t magnitudes[] = {0,
                                   1,
                                   infinity - 1,
                                   infinity,
                                   infinity + 1,
                                   highest,
                                   infinity | (any_bits(from, i) & highest)};
    const uint64_t magnitude = magnitudes[random_below(&from->state, COUNT_OF(magnitudes))];
    return magnitude | zeros(from, i);
}

static const struct {
    const char *name;
    uint64_t (*element)(source *from, int64_t i);
} distributions[] = {{"any_bits", any_bits},
                     {"uniform", uniform},
                     {"sorted", sorted},
                     {"reversed", reversed},
                     {"nearly_sorted", nearly_sorted},
                     {"sawtooth", sawtooth},
                     {"all_equal", all_equal},
                     {"few_valued", few_valued},
                     {"mostly_one_value", mostly_one_value},
                     {"narrow", narrow},
                     {"around_zero", around_zero},
                     {"constant_low", constant_low},
                     {"constant_middle", constant_middle},
                     {"scattered_bits", scattered_bits},
                     {"every_magnitude", every_magnitude},
                     {"normal", normal},
                     {"shared_top_half", shared_top_half},
                     {"shared_top_three_quarters", shared_top_three_quarters},
                     {"zeros", zeros},
                     {"extremes", extremes}};

int64_t random_place(trial *t, int64_t count) {
    const int64_t choice = random_below(&t->data, 5);
    return choice == 0 ? 0 : choice == 1 ? count - 1 : random_below(&t->data, count);
}

void draw_elements(trial *t, array *input) {
    const lw_type type = input->type;
    source from = {.type = type, .width = width_of(type), .count = length_of(input)};
    from.base = random_bits(&t->data);
    from.state = random_bits(&t->data);
    from.bits = 1 + (int)draw_below(t, from.width);
    from.groups = draw_size(t, from.count);
    const int64_t chosen = draw_below(t, COUNT_OF(distributions));
    const int64_t outliers = one_in(t, 4) ? 1 + draw_below(t, 3) : 0;
    note(t, " %s(bits=%d groups=%" PRId64 " outliers=%" PRId64 ")", distributions[chosen].name,
         from.bits, from.groups, outliers);
    for (int64_t i = 0; i < from.count; i++) {
        store_bits(type, input->values, i, distributions[chosen].element(&from, i));
    }
    for (int64_t i = 0; i < outliers && from.count > 0; i++) {
        store_bits(type, input->values, random_place(t, from.count), extremes(&from, i));
    }
}

/* Any subset of these has an exact sum or product. */
static void draw_exact_floats(trial *t, array *input, lw_op op) {
    const lw_type type = input->type;
    const int64_t count = length_of(input);
    const int64_t limit = greatest(1, ((int64_t)1 << (type == LW_F32 ? 23 : 52)) / (count + 1));
    for (int64_t i = 0; i < count; i++) {
        const int64_t value = op == LW_SUM ? random_below(&t->data, 2 * limit + 1) - limit
                                           : 2 * random_below(&t->data, 2) - 1;
        store(type, input->values, i, from_integer(type, value));
    }
    enum { FACTORS = 40 };
    for (int i = 0; i < FACTORS && op == LW_PRODUCT && count > 0; i++) {
        store(type, input->values, random_place(t, count),
              (number){.f = i < 8        ? 3
                            : i % 2 == 0 ? 2
                                         : 0.25});
    }
    const double specials[] = {INFINITY, -INFINITY, NAN, 0.0, -0.0};
    for (int i = draw_flag(t, "specials", 5) ? 0 : 2; i < 2 && count > 0; i++) {
        const number special = {.f = specials[random_below(&t->data, COUNT_OF(specials))]};
        store(type, input->values, random_place(t, count), special);
    }
}

void draw_operands(trial *t, array *input, lw_op op) {
    const lw_type type = input->type;
    const int64_t count = length_of(input);
    if (t->style == ROUNDING) {
        for (int64_t i = 0; i < count; i++) {
            store(type, input->values, i, (number){.f = random_normal(&t->data)});
        }
    } else if (is_float(type) && (op == LW_SUM || op == LW_PRODUCT)) {
        draw_exact_floats(t, input, op);
    } else {
        draw_elements(t, input);
    }
    /* Even factors would soon make the product 0, whatever the others were. */
    if (!is_float(type) && op == LW_PRODUCT && !one_in(t, 8)) {
        for (int64_t i = 0; i < count; i++) {
            store_bits(type, input->values, i, load_bits(type, input->values, i) | 1);
        }
    }
}

number draw_initial(trial *t, lw_op op, lw_type type) {
    const double floats[] = {-2, 0.5, 4, op == LW_SUM ? 1 : -0.0, -INFINITY, NAN};
    uint64_t bits = random_bits(&t->choices);
    if (is_float(type)) {
        const double value = floats[draw_below(t, t->style == VARIED ? COUNT_OF(floats) : 3)];
        bits = bits_of(type, (number){.f = op == LW_SUM ? 2 * value : value});
    }
    note(t, " initial=%#" PRIx64, bits & low_bits(width_of(type)));
    return load(type, &bits, 0);
}

/* Whether a sum of negative zeros is negative depends on whether the identity joins it. */
equality equality_for(lw_op op) {
    return op == LW_SUM ? ANY_NAN_OR_ZERO : ANY_NAN;
}

void draw_bytes(trial *t, array *input) {
    uint64_t state = random_bits(&t->data);
    const int64_t words = (int64_t)input->bytes / 8;
    for (int64_t i = 0; i < words; i++) {
        store_bits(LW_U64, input->values, i, random_bits(&state));
    }
    for (int64_t i = 8 * words; i < (int64_t)input->bytes; i++) {
        store_bits(LW_U8, input->values, i, random_bits(&state));
    }
}

void draw_flags(trial *t, uint8_t *flags, int64_t count) {
    const int64_t odds = one_in(t, 3) ? 2 : draw_size(t, 4 * count + 1);
    const int64_t run = one_in(t, 4) ? draw_size(t, count) : 1;
    const bool inverted = one_in(t, 4);
    note(t, " flags(%s1/%" PRId64 " run=%" PRId64 ")", inverted ? "1-" : "", odds, run);
    uint64_t state = random_bits(&t->data);
    for (int64_t begin = 0; begin < count; begin += run) {
        const bool set = (random_below(&state, odds) == 0) != inverted;
        const uint8_t flag = (uint8_t)((unsigned)set << (state >> 61));
        for (int64_t i = begin; i < least(count, begin + run); i++) {
            flags[i] = flag;
        }
    }
}
