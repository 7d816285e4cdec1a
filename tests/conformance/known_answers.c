/* Inputs that have broken other libraries, with answers worked out beforehand. */
#include "draw.h"
#include "lanewise/reduce.h"
#include "lanewise/scan.h"
#include "lanewise/sort.h"

#include <inttypes.h>

static array *given(trial *t, lw_type type, const void *values, int64_t count) {
    array *input = add_input(t, "input", type, count);
    memcpy(input->values, values, input->bytes);
    return input;
}

static array *wanted(trial *t, lw_type type, const void *values, int64_t count) {
    array *output = add_output(t, "output", type, count);
    memcpy(output->values, values, output->bytes);
    return output;
}

static void conclude(trial *t, lw_status status) {
    trial_check(t, t->on->context, status);
    trial_free(t);
}

static void check_sum_scan(const session *on, const char *name, lw_type type, int count,
                           const void *values, const void *answer, lw_scan_options options) {
    trial *t = trial_new(on, name);
    const array *input = given(t, type, values, count);
    const array *heads = options.heads != NULL ? given(t, LW_U8, options.heads, count) : NULL;
    const array *output = wanted(t, type, answer, count);
    trial_place(t);
    options.heads = memory_of(heads);
    conclude(t, lw_scan(on->context, LW_SUM, type, input->memory, lw_whole(count), output->memory,
                        &options));
}

static void scans(const session *on) {
    const int64_t big = (int64_t)1 << 32;
    lw_scan_options options;
    lw_scan_options_init(&options);
    check_sum_scan(on, "overflow", LW_F64, 3, (double[]){1e308, 1e308, 1},
                   (double[]){1e308, INFINITY, INFINITY}, options);
    options.exclusive = true;
    check_sum_scan(on, "past 32 bits", LW_I64, 3, (int64_t[]){big, 1, 0},
                   (int64_t[]){0, big, big + 1}, options);
    options.reverse = true;
    check_sum_scan(on, "backward", LW_I32, 3, (int32_t[]){1, 2, 3}, (int32_t[]){5, 3, 0}, options);
    options.exclusive = false;
    const uint8_t heads[] = {1, 0, 1, 0};
    options.heads = heads;
    check_sum_scan(on, "backward with heads", LW_I32, 4, (int32_t[]){1, 2, 3, 4},
                   (int32_t[]){3, 2, 7, 4}, options);
}

static void lowest_maximum(const session *on) {
    const double lowest = -INFINITY;
    trial *t = trial_new(on, "max of [-inf]");
    const array *input = given(t, LW_F64, &lowest, 1);
    const array *output = wanted(t, LW_F64, &lowest, 1);
    trial_place(t);
    conclude(t, lw_reduce(on->context, LW_MAX, LW_F64, input->memory, lw_whole(1), output->memory,
                          NULL));
}

static void ties(const session *on) {
    for (int last = 0; last <= 1; last++) {
        trial *t = trial_new(on, "argmin of [5, 1, 1, 9]");
        const array *input = given(t, LW_I32, (int32_t[]){5, 1, 1, 9}, 4);
        const array *output = wanted(t, LW_I64, (int64_t[]){1 + last}, 1);
        trial_place(t);
        conclude(t, lw_argmin(on->context, LW_I32, input->memory, lw_whole(4),
                              last ? LW_TIES_LAST : LW_TIES_FIRST, output->memory));
    }
}

/* Four keys stand after `before` copies of 0.5, which sort after the first `below` of them. */
static void check_float_order(const session *on, const uint32_t *bits, const int *order, int below,
                              int before) {
    const int count = before + 4;
    trial *t = trial_new(on, "argsort of special floats");
    const array *keys = add_input(t, "keys", LW_F32, count);
    const array *indices = add_output(t, "indices", LW_I32, count);
    for (int i = 0; i < before; i++) {
        store(LW_F32, keys->values, i, (number){.f = 0.5});
        store_bits(LW_I32, indices->values, below + i, i);
    }
    for (int i = 0; i < 4; i++) {
        store_bits(LW_F32, keys->values, before + i, bits[i]);
        store_bits(LW_I32, indices->values, i < below ? i : before + i, before + order[i]);
    }
    trial_place(t);
    conclude(t,
             lw_argsort(on->context, LW_F32, keys->memory, count, LW_I32, indices->memory, NULL));
}

static void float_order(const session *on) {
    const int lengths[] = {0, 1000, 70001};
    for (int i = 0; i < COUNT_OF(lengths); i++) {
        check_float_order(on, (uint32_t[]){0x3f800000, 0xffc00000, 0xff800000, 0x7fc00000},
                          (int[]){2, 0, 1, 3}, 1, lengths[i]);
        check_float_order(on, (uint32_t[]){0, 0x80000000, 0, 0xbf800000}, (int[]){3, 0, 1, 2}, 4,
                          lengths[i]);
    }
}

static void set_real(array *of, int64_t index, double value) {
    if (of->type == LW_F32) {
        ((float *)of->values)[index] = (float)value;
    } else {
        ((double *)of->values)[index] = value;
    }
}

/* The running product stays in range, though that of every other element, or of the elements after
 * the zero, does not. */
static void check_products(const session *on, lw_type type, int64_t count, bool zero,
                           bool reverse) {
    trial *t = trial_new(on, zero ? "zero, then large factors" : "large and small factors");
    array *input = add_input(t, "input", type, count);
    array *scanned = add_output(t, "output", type, count);
    array *total = reverse ? NULL : add_output(t, "total", type, 1);
    double product = 1;
    for (int64_t step = 0; step < count; step++) {
        const double factor = zero ? (double)step * 0x1p60 : step % 2 == 0 ? 0x1p100 : 0x1p-100;
        product *= factor;
        set_real(input, reverse ? count - 1 - step : step, factor);
        set_real(scanned, reverse ? count - 1 - step : step, product);
    }
    if (total != NULL) {
        set_real(total, 0, product);
    }
    trial_place(t);
    lw_scan_options options;
    lw_scan_options_init(&options);
    options.reverse = reverse;
    const lw_shape shape = lw_whole(count);
    REQUIRE_OK(
        lw_scan(on->context, LW_PRODUCT, type, input->memory, shape, scanned->memory, &options));
    conclude(t, total == NULL ? LW_OK
                              : lw_reduce(on->context, LW_PRODUCT, type, input->memory, shape,
                                          total->memory, NULL));
}

static void products(const session *on) {
    for (int variant = 0; variant < 16; variant++) {
        check_products(on, variant & 1 ? LW_F64 : LW_F32, variant & 2 ? 100001 : 1000, variant & 4,
                       variant & 8);
    }
}

/* Without a trial's copies of the array, which would take 1.6 GB. */
static void stepped_keys(const session *on) {
    const uint32_t count = on->tier == SMALL ? 100000 : 100000000;
    const size_t bytes = count * sizeof(uint32_t);
    uint32_t *keys = allocate(bytes);
    for (uint32_t i = 0; i < count; i++) {
        keys[i] = (7 * i + 3) % count;
    }
    REQUIRE_OK(lw_sort(on->context, LW_U32, keys, count, keys, NULL));
    for (uint32_t i = 0; i < count; i++) {
        REQUIRE(keys[i] == i, "keys[%" PRIu32 "] is %" PRIu32, i, keys[i]);
    }
    free(keys);
}

const test known_answer_tests[] = {{"known.scans", scans, EVERYWHERE},
                                   {"known.reduce_lowest_maximum", lowest_maximum, EVERYWHERE},
                                   {"known.scan_and_reduce_products", products, EVERYWHERE},
                                   {"known.argmin_ties", ties, EVERYWHERE},
                                   {"known.argsort_floats", float_order, EVERYWHERE},
                                   {"known.sort_stepped_keys", stepped_keys, EACH_BACK_END},
                                   {0}};
