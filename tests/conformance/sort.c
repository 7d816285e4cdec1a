/* lw_sort, lw_sort_pairs and lw_argsort. */
#include "sort_order.h"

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

static void oracle(trial *t) {
    const parameters *p = t->parameters;
    const lw_type type = p->keys->type;
    ranked *order = order_of_keys(p->keys, &p->options);
    for (int64_t i = 0; i < t->count; i++) {
        const int64_t from = order[i].position;
        if (p->indices != NULL) {
            store_bits(p->indices->type, p->indices->values, i, from);
        } else {
            store_bits(type, p->sorted_keys->values, i, load_bits(type, p->keys->values, from));
        }
        if (p->values != NULL) {
            expect_item(p->sorted_values, i, p->values, from, p->value_size);
        }
    }
    free(order);
}

static void draw_keys(trial *t) {
    parameters *p = t->parameters;
    const lw_type type = draw_type(t);
    note(t, " count=%" PRId64, t->count);
    draw_sort_options(t, type, &p->options);
    p->keys = add_input(t, "keys", type, t->count);
    draw_elements(t, p->keys);
}

static void draw_sort(trial *t) {
    parameters *p = t->parameters;
    draw_keys(t);
    p->sorted_keys = draw_sorted_output(t, "sorted", p->keys);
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
    p->values = draw_values(t, t->count, &p->value_size);
    p->sorted_keys = draw_sorted_output(t, "sorted_keys", p->keys);
    p->sorted_values = draw_sorted_output(t, "sorted_values", p->values);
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
