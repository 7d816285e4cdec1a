/* lw_sort, lw_sort_pairs and lw_argsort. */
#include "draw.h"

#include <inttypes.h>

typedef struct parameters {
    lw_sort_options options;
    int64_t value_size;
    array *keys;
    array *values;
    array *sorted_keys;
    array *sorted_values;
    array *indices;
} parameters;

typedef struct ranked {
    uint64_t rank;
    int64_t position;
} ranked;

/* A number of the key's width that rises along the sorted order. */
static uint64_t rank_of(const parameters *p, int64_t i) {
    const lw_type type = p->keys->type;
    const uint64_t all = low_bits(width_of(type));
    const uint64_t sign = all - all / 2;
    uint64_t bits = load_bits(type, p->keys->values, i);
    if (is_float(type)) {
        const double value = load(type, p->keys->values, i).f;
        if (isnan(value)) {
            return all;
        }
        bits = value < 0 ? all - bits : bits | sign;
    } else {
        const int end_bit = p->options.end_bit == -1 ? width_of(type) : p->options.end_bit;
        bits = (is_signed(type) ? bits + sign : bits) & low_bits(end_bit) &
               ~low_bits(p->options.begin_bit);
    }
    return p->options.descending ? all - bits : bits;
}

/* Counting sorts from the lowest byte up: a merge sort would take most of the suite's time. */
static ranked *stable_order(const parameters *p, int64_t count) {
    ranked *order = allocate((size_t)count * sizeof *order);
    ranked *spare = allocate((size_t)count * sizeof *spare);
    for (int64_t i = 0; i < count; i++) {
        order[i] = (ranked){rank_of(p, i), i};
    }
    for (int shift = 0; shift < width_of(p->keys->type); shift += 8) {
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

static void oracle(trial *t) {
    const parameters *p = t->parameters;
    const lw_type type = p->keys->type;
    ranked *order = stable_order(p, t->count);
    for (int64_t i = 0; i < t->count; i++) {
        const int64_t from = order[i].position;
        if (p->indices != NULL) {
            store_bits(p->indices->type, p->indices->values, i, from);
        } else {
            store_bits(type, p->sorted_keys->values, i, load_bits(type, p->keys->values, from));
        }
        if (p->values != NULL) {
            memcpy((char *)p->sorted_values->values + i * p->value_size,
                   (const char *)p->values->values + from * p->value_size, (size_t)p->value_size);
        }
    }
    free(order);
}

static void draw_keys(trial *t) {
    parameters *p = t->parameters;
    const lw_type type = draw_type(t);
    note(t, " count=%" PRId64, t->count);
    lw_sort_options_init(&p->options);
    p->options.descending = draw_flag(t, "descending", 3);
    if (!is_float(type) && one_in(t, 5)) {
        p->options.end_bit = one_in(t, 3) ? width_of(type) : (int)draw_below(t, width_of(type) + 1);
        p->options.begin_bit = one_in(t, 3) ? 0 : (int)draw_below(t, p->options.end_bit + 1);
        note(t, " bits=%d..%d", p->options.begin_bit, p->options.end_bit);
    }
    p->keys = add_input(t, "keys", type, t->count);
    draw_elements(t, p->keys);
}

static array *draw_output(trial *t, const char *name, array *input) {
    array *output = add_output(t, name, input->type, length_of(input));
    output->replaces = unusually(t, 2) ? input : NULL;
    return output;
}

static void draw_sort(trial *t) {
    parameters *p = t->parameters;
    draw_keys(t);
    p->sorted_keys = draw_output(t, "sorted", p->keys);
}

static lw_status call_sort(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    return lw_sort(context, p->keys->type, p->keys->memory, t->count, p->sorted_keys->memory,
                   &p->options);
}

const operation sort = {"sort", sizeof(parameters), draw_sort, call_sort, oracle, 3};

static void draw_sort_pairs(trial *t) {
    parameters *p = t->parameters;
    draw_keys(t);
    p->value_size = one_in(t, 2) ? 4 << draw_below(t, 2) : 1 + draw_below(t, LW_MAX_VALUE_SIZE);
    note(t, " value_size=%" PRId64, p->value_size);
    p->values = add_input(t, "values", LW_U8, t->count * p->value_size);
    draw_bytes(t, p->values);
    p->sorted_keys = draw_output(t, "sorted_keys", p->keys);
    p->sorted_values = draw_output(t, "sorted_values", p->values);
}

static lw_status call_sort_pairs(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    return lw_sort_pairs(context, p->keys->type, p->keys->memory, (size_t)p->value_size,
                         p->values->memory, t->count, p->sorted_keys->memory,
                         p->sorted_values->memory, &p->options);
}

const operation sort_pairs = {
    "sort_pairs", sizeof(parameters), draw_sort_pairs, call_sort_pairs, oracle, 2};

static void draw_argsort(trial *t) {
    parameters *p = t->parameters;
    draw_keys(t);
    p->indices = add_output(t, "indices", draw_index_type(t), t->count);
}

static lw_status call_argsort(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    return lw_argsort(context, p->keys->type, p->keys->memory, t->count, p->indices->type,
                      p->indices->memory, &p->options);
}

const operation argsort = {"argsort", sizeof(parameters), draw_argsort, call_argsort, oracle, 1};
