/* Sums and scans of floats that round: the same bits every time, and accurate. */
#include "draw.h"
#include "lanewise/reduce.h"
#include "lanewise/scan.h"

#include <float.h>
#include <inttypes.h>

extern const operation reduce, scan, spmv, tridiagonal;

static array *output_of(trial *t) {
    return &t->arrays[t->array_count - 1];
}

/* Checks a call that has no oracle, and makes its output what later calls must give. */
static void adopt_output(trial *t, lw_status status) {
    array *output = output_of(t);
    t->operation = NULL;
    output->equality = UNDEFINED;
    trial_check(t, t->on->context, status);
    memcpy(output->values, output->actual, output->bytes);
    output->equality = SAME_BITS;
}

static void check_repeatable(const session *on, const operation *drawn) {
    const int threads[] = {1, 2, 7};
    lw_context *others[COUNT_OF(threads)];
    for (int i = 0; i < COUNT_OF(threads); i++) {
        lw_context_options options = on->options;
        options.threads = threads[i];
        REQUIRE_OK(lw_context_create(&options, &others[i]));
    }
    uint64_t sizes = on->seed;
    for (int index = 0; index < (on->tier == SMALL ? 8 : 20) * on->rounds; index++) {
        const int octave = (on->tier == SMALL ? 17 : 21) - (int)random_below(&sizes, 5);
        trial *t = trial_draw(on, drawn, ROUNDING, index, size_in_octave(&sizes, octave));
        adopt_output(t, drawn->call(t, on->context));
        for (int i = 0; i < COUNT_OF(others); i++) {
            trial_reset(t);
            trial_check(t, others[i], drawn->call(t, others[i]));
        }
        trial_free(t);
    }
    for (int i = 0; i < COUNT_OF(others); i++) {
        lw_context_destroy(others[i]);
    }
}

static void reduce_repeats(const session *on) {
    check_repeatable(on, &reduce);
}
static void scan_repeats(const session *on) {
    check_repeatable(on, &scan);
}
static void spmv_repeats(const session *on) {
    check_repeatable(on, &spmv);
}
static void tridiagonal_repeats(const session *on) {
    check_repeatable(on, &tridiagonal);
}

static void cancelling_scan_repeats(const session *on) {
    const float period[] = {0x1p24F, 1, 1, -0x1p24F};
    const int64_t count = on->tier == SMALL ? 100000 : 4000000;
    trial *t = trial_new(on, "scan of [2^24, 1, 1, -2^24] repeated");
    const array *input = add_input(t, "input", LW_F32, count);
    const array *output = add_output(t, "output", LW_F32, count);
    for (int64_t i = 0; i < count; i++) {
        ((float *)input->values)[i] = period[i % 4];
    }
    trial_place(t);
    for (int run = 0; run < (on->tier == SMALL ? 10 : 100); run++) {
        const lw_status status = lw_scan(on->context, LW_SUM, LW_F32, input->memory,
                                         lw_whole(count), output->memory, NULL);
        if (run == 0) {
            adopt_output(t, status);
        } else {
            trial_check(t, on->context, status);
        }
    }
    trial_free(t);
}

static double rounded(lw_type type, double value) {
    return type == LW_F32 ? (float)value : value;
}

/* The usual form, as in NumPy: eight running sums over blocks of up to 128 elements. */
static double pairwise_sum(const array *input, int64_t begin, int64_t count) {
    enum { BLOCK = 128, SUMS = 8 };
    const lw_type type = input->type;
    if (count > BLOCK) {
        return rounded(type, pairwise_sum(input, begin, count / 2) +
                                 pairwise_sum(input, begin + count / 2, count - count / 2));
    }
    double sums[SUMS] = {0};
    for (int64_t i = 0; i < count; i++) {
        sums[i % SUMS] = rounded(type, sums[i % SUMS] + load(type, input->values, begin + i).f);
    }
    for (int half = SUMS / 2; half > 0; half /= 2) {
        for (int i = 0; i < half; i++) {
            sums[i] = rounded(type, sums[i] + sums[i + half]);
        }
    }
    return sums[0];
}

/* A sum that carries its rounding errors along, and so is exact for these purposes. */
typedef struct exact_sum {
    double sum;
    double lost;
} exact_sum;

static void add_exactly(exact_sum *total, double value) {
    const double sum = total->sum + value;
    const double added = sum - total->sum;
    total->lost += (total->sum - (sum - added)) + (value - added);
    total->sum = sum;
}

static double relative_error(exact_sum exact, double value) {
    return fabs(value - exact.sum - exact.lost) / exact.sum;
}

typedef struct errors {
    double ours;
    double usual;
} errors;

/* Positive terms, whose errors add up: uniform in even rows, and one value in odd ones. */
static void fill_positive(trial *t, const array *input, int64_t length) {
    for (int64_t row = 0; row < length_of(input) / length; row++) {
        const double constant = 0.1 + random_fraction(&t->data);
        for (int64_t i = row * length; i < (row + 1) * length; i++) {
            store(input->type, input->values, i,
                  (number){.f = (t->index + row) % 2 == 0 ? random_fraction(&t->data) : constant});
        }
    }
}

static void add_errors(const session *on, bool scanning, lw_type type, lw_shape shape, int index,
                       errors *total) {
    trial *t = trial_new(on, lw_type_name(type));
    note(t, " rows(%" PRId64 ", %" PRId64 ")", shape.groups, shape.length);
    t->index = index;
    t->data += index;
    const int64_t count = shape.groups * shape.length;
    const array *input = add_input(t, "input", type, count);
    const array *output = add_output(t, "output", type, scanning ? count : shape.groups);
    fill_positive(t, input, shape.length);
    trial_place(t);
    adopt_output(
        t, scanning
               ? lw_scan(on->context, LW_SUM, type, input->memory, shape, output->memory, NULL)
               : lw_reduce(on->context, LW_SUM, type, input->memory, shape, output->memory, NULL));
    for (int64_t row = 0; row < shape.groups; row++) {
        const int64_t begin = row * shape.length;
        exact_sum exact = {0};
        double running = 0;
        for (int64_t i = begin; i < begin + shape.length; i++) {
            add_exactly(&exact, load(type, input->values, i).f);
            running = rounded(type, running + load(type, input->values, i).f);
        }
        total->ours += relative_error(
            exact, load(type, output->values, scanning ? begin + shape.length - 1 : row).f);
        total->usual +=
            relative_error(exact, scanning ? running : pairwise_sum(input, begin, shape.length));
    }
    trial_free(t);
}

/* Mean errors are compared, with half a unit in the last place for luck. A scan's peer is a running
 * sum, as in NumPy. */
static void check_accurate(const session *on, bool scanning) {
    const int64_t longest = on->tier == SMALL ? 50000 : on->tier == NORMAL ? 500000 : 2000000;
    const lw_shape shapes[] = {lw_rows(40, 100, 100), lw_rows(20, 3000, 3000),
                               lw_rows(3, longest / 5, longest / 5), lw_whole(longest)};
    enum { CALLS = 6 };
    for (lw_type type = LW_F32; type <= LW_F64; type++) {
        for (int i = 0; i < COUNT_OF(shapes); i++) {
            errors total = {0};
            for (int index = 0; index < CALLS; index++) {
                add_errors(on, scanning, type, shapes[i], index, &total);
            }
            const double unit =
                (type == LW_F32 ? FLT_EPSILON : DBL_EPSILON) * CALLS * (double)shapes[i].groups;
            REQUIRE(total.ours <= total.usual + unit / 2,
                    "the mean error is %.2f epsilon, and the usual method's %.2f",
                    total.ours / unit, total.usual / unit);
        }
    }
}

static void reduce_is_accurate(const session *on) {
    check_accurate(on, false);
}
static void scan_is_accurate(const session *on) {
    check_accurate(on, true);
}

const test float_tests[] = {{"floats.reduce_repeats", reduce_repeats, EACH_BACK_END},
                            {"floats.reduce_is_accurate", reduce_is_accurate, EACH_BACK_END},
                            {"floats.scan_repeats", scan_repeats, EACH_BACK_END},
                            {"floats.scan_is_accurate", scan_is_accurate, EACH_BACK_END},
                            {"floats.spmv_repeats", spmv_repeats, EACH_BACK_END},
                            {"floats.tridiagonal_repeats", tridiagonal_repeats, EACH_BACK_END},
                            {"known.scan_cancelling_terms", cancelling_scan_repeats, EACH_BACK_END},
                            {0}};
