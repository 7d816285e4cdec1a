#include "sort_order.h"

#include <inttypes.h>

uint64_t rank_of_key(const array *keys, const lw_sort_options *options, int64_t i) {
    const lw_type type = keys->type;
    const uint64_t all = low_bits(width_of(type));
    const uint64_t sign = all - all / 2;
    uint64_t bits = load_bits(type, keys->values, i);
    if (is_float(type)) {
        const double value = load(type, keys->values, i).f;
        if (isnan(value)) {
            return all;
        }
        bits = value < 0 ? all - bits : bits | sign;
    } else {
        const int end_bit = options->end_bit == -1 ? width_of(type) : options->end_bit;
        bits = (is_signed(type) ? bits + sign : bits) & low_bits(end_bit) &
               ~low_bits(options->begin_bit);
    }
    return options->descending ? all - bits : bits;
}

/* Counting sorts from the lowest byte up: a merge sort would take most of the suite's time. */
ranked *sort_by_rank(ranked *order, int64_t count, int bits) {
    ranked *spare = allocate((size_t)count * sizeof *spare);
    for (int shift = 0; shift < bits; shift += 8) {
        int64_t starts[256 + 1] = {0};
        for (int64_t i = 0; i < count; i++) {
            starts[(uint8_t)(order[i].rank >> shift) + 1]++;
        }
        for (int digit = 1; digit < 256; digit++) {
            starts[digit] += starts[digit - 1];
        }
        for (int64_t i = 0; i < count; i++) {
            spare[starts[(uint8_t)(order[i].rank >> shift)]++] = order[i];
        }
        ranked *previous = order;
        order = spare;
        spare = previous;
    }
    free(spare);
    return order;
}

ranked *order_of_keys(const array *keys, const lw_sort_options *options) {
    const int64_t count = length_of(keys);
    ranked *order = allocate((size_t)count * sizeof *order);
    for (int64_t i = 0; i < count; i++) {
        order[i] = (ranked){rank_of_key(keys, options, i), i};
    }
    return sort_by_rank(order, count, width_of(keys->type));
}

void draw_sort_options(trial *t, lw_type type, lw_sort_options *options) {
    lw_sort_options_init(options);
    options->descending = draw_flag(t, "descending", 3);
    if (!is_float(type) && one_in(t, 5)) {
        options->end_bit = one_in(t, 3) ? width_of(type) : (int)draw_below(t, width_of(type) + 1);
        options->begin_bit = one_in(t, 3) ? 0 : (int)draw_below(t, options->end_bit + 1);
        note(t, " bits=%d..%d", options->begin_bit, options->end_bit);
    }
}

array *draw_values(trial *t, int64_t count, int64_t *value_size) {
    *value_size = one_in(t, 2) ? 4 << draw_below(t, 2) : 1 + draw_below(t, LW_MAX_VALUE_SIZE);
    note(t, " value_size=%" PRId64, *value_size);
    array *values = add_input(t, "values", LW_U8, count * *value_size);
    draw_bytes(t, values);
    return values;
}

array *draw_sorted_output(trial *t, const char *name, array *input) {
    array *output = add_output(t, name, input->type, length_of(input));
    output->replaces = unusually(t, 2) ? input : NULL;
    return output;
}
