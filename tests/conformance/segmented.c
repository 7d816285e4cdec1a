/* Segmented sorts and lw_top_k. */
#include "lanewise/segmented_sort.h"
#include "lanewise/top_k.h"
#include "sort_order.h"

#include <inttypes.h>

typedef struct parameters {
    lw_sort_options options;
    drawn_shape shape;
    int64_t value_size;
    int64_t k;
    array *keys;
    array *values;
    array *sorted_keys;
    array *sorted_values;
    array *indices;
} parameters;

/* For each place, the position that its item comes from, or -1 if it is in no group. Dealing the
 * whole array's order out to the groups leaves each of them in order. */
static int64_t *find_origins(const parameters *p) {
    const int64_t extent = p->shape.extent;
    int64_t *origins = memset(allocate((size_t)extent * 8), 0xff, (size_t)extent * 8);
    int64_t *group_begins = memset(allocate((size_t)extent * 8), 0xff, (size_t)extent * 8);
    int64_t *dealt = memset(allocate((size_t)extent * 8), 0, (size_t)extent * 8);
    for (int64_t group = 0; group < p->shape.shape.groups; group++) {
        const range elements = group_range(&p->shape, group);
        for (int64_t i = elements.begin; i < elements.end; i++) {
            group_begins[i] = elements.begin;
        }
    }
    ranked *order = order_of_keys(p->keys, &p->options);
    for (int64_t i = 0; i < extent; i++) {
        const int64_t begin = group_begins[order[i].position];
        if (begin >= 0) {
            origins[begin + dealt[begin]++] = order[i].position;
        }
    }
    free(order);
    free(dealt);
    free(group_begins);
    return origins;
}

static void expect_untouched_if_in_place(array *output) {
    if (output != NULL && output->replaces != NULL) {
        memcpy(output->values, output->replaces->values, output->bytes);
        output->equality = SAME_BITS;
    }
}

static void sort_oracle(trial *t) {
    const parameters *p = t->parameters;
    const bool bad = excused(t);
    expect_untouched_if_in_place(p->sorted_keys);
    expect_untouched_if_in_place(p->sorted_values);
    if (bad) {
        return;
    }
    const bool segments = p->shape.offsets != NULL;
    int64_t *origins = find_origins(p);
    for (int64_t i = 0; i < p->shape.extent; i++) {
        const int64_t from = origins[i] < 0 && segments ? i : origins[i];
        if (from >= 0 && p->indices != NULL) {
            store_bits(p->indices->type, p->indices->values, i,
                       segments ? from : from % p->shape.shape.pitch);
        } else if (from >= 0) {
            expect_item(p->sorted_keys, i, p->keys, from, width_of(p->keys->type) / 8);
        }
        if (from >= 0 && p->values != NULL) {
            expect_item(p->sorted_values, i, p->values, from, p->value_size);
        }
    }
    free(origins);
}

/* Keys that agree in their leading bits, in clusters of any size, defeat sorting by those alone. */
static void draw_keys(trial *t, lw_type type) {
    parameters *p = t->parameters;
    draw_sort_options(t, type, &p->options);
    p->keys = add_input(t, "keys", type, p->shape.extent);
    draw_elements(t, p->keys);
    if (draw_flag(t, "clustered", 4)) {
        const int64_t clusters = draw_size(t, 1000);
        const uint64_t varying = low_bits(1 + (int)draw_below(t, width_of(type) / 2));
        for (int64_t i = 0; i < p->shape.extent; i++) {
            store_bits(type, p->keys->values, i,
                       scramble(random_below(&t->data, clusters)) ^
                           (random_bits(&t->data) & varying));
        }
    }
}

/* A GPU sorts long rows in other ways than short ones, and few drawn shapes have them. */
static drawn_shape draw_long_rows(trial *t) {
    const int64_t rows = 2 + draw_below(t, 3);
    const int64_t length = t->count / rows;
    const int64_t pitch = length + (one_in(t, 2) ? 0 : draw_size(t, 100));
    note(t, " rows(%" PRId64 ", %" PRId64 ", %" PRId64 ")", rows, length, pitch);
    return (drawn_shape){lw_rows(rows, length, pitch), NULL, (rows - 1) * pitch + length};
}

/* One whole row is the plain sort, which has its own tests. */
static void draw_groups(trial *t) {
    parameters *p = t->parameters;
    const lw_type type = draw_type(t);
    p->shape = t->count > 10000 && one_in(t, 3) ? draw_long_rows(t) : draw_shape(t);
    if (p->shape.offsets == NULL && p->shape.shape.groups == 1 && !one_in(t, 4)) {
        p->shape = draw_shape(t);
    }
    draw_keys(t, type);
}

static void draw_sort(trial *t) {
    parameters *p = t->parameters;
    draw_groups(t);
    p->sorted_keys = draw_sorted_output(t, "sorted", p->keys);
}

static lw_status call_sort(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    return lw_segmented_sort(context, p->keys->type, p->keys->memory, placed_shape(&p->shape),
                             p->sorted_keys->memory, &p->options);
}

const operation segmented_sort = {"segmented_sort", sizeof(parameters), draw_sort,
                                  call_sort,        sort_oracle,        1};

static void draw_pairs(trial *t) {
    parameters *p = t->parameters;
    draw_groups(t);
    p->values = draw_values(t, p->shape.extent, &p->value_size);
    p->sorted_keys = draw_sorted_output(t, "sorted_keys", p->keys);
    p->sorted_values = draw_sorted_output(t, "sorted_values", p->values);
}

static lw_status call_pairs(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    return lw_segmented_sort_pairs(context, p->keys->type, p->keys->memory, (size_t)p->value_size,
                                   p->values->memory, placed_shape(&p->shape),
                                   p->sorted_keys->memory, p->sorted_values->memory, &p->options);
}

const operation segmented_pairs = {"segmented_pairs", sizeof(parameters), draw_pairs,
                                   call_pairs,        sort_oracle,        1};

static void draw_argsort(trial *t) {
    parameters *p = t->parameters;
    draw_groups(t);
    p->indices = add_output(t, "indices", draw_index_type(t), p->shape.extent);
}

static lw_status call_argsort(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    return lw_segmented_argsort(context, p->keys->type, p->keys->memory, placed_shape(&p->shape),
                                p->indices->type, p->indices->memory, &p->options);
}

const operation segmented_argsort = {"segmented_argsort", sizeof(parameters), draw_argsort,
                                     call_argsort,        sort_oracle,        1};

static void draw_top_k(trial *t) {
    parameters *p = t->parameters;
    const lw_type type = draw_type(t);
    p->shape = draw_rows(t);
    const lw_shape shape = p->shape.shape;
    p->k = unusually(t, 30) ? 0 : least(shape.length, draw_size(t, shape.length));
    note(t, " k=%" PRId64, p->k);
    draw_keys(t, type);
    if (!unusually(t, 6)) {
        p->sorted_keys = add_output(t, "top_keys", type, shape.groups * p->k);
        p->sorted_keys->optional = true;
    }
    if (!unusually(t, 6)) {
        p->indices = add_output(t, "indices", LW_I64, shape.groups * p->k);
        p->indices->optional = true;
    }
}

static lw_status call_top_k(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    return lw_top_k(context, p->keys->type, p->keys->memory, p->shape.shape, p->k,
                    memory_of(p->sorted_keys), memory_of(p->indices), &p->options);
}

static void top_k_oracle(trial *t) {
    const parameters *p = t->parameters;
    int64_t *origins = find_origins(p);
    for (int64_t i = 0; i < p->shape.shape.groups * p->k; i++) {
        const int64_t begin = i / p->k * p->shape.shape.pitch;
        const int64_t from = origins[begin + i % p->k];
        if (p->sorted_keys != NULL) {
            expect_item(p->sorted_keys, i, p->keys, from, width_of(p->keys->type) / 8);
        }
        if (p->indices != NULL) {
            store_bits(LW_I64, p->indices->values, i, from - begin);
        }
    }
    free(origins);
}

const operation top_k = {"top_k", sizeof(parameters), draw_top_k, call_top_k, top_k_oracle, 1};
