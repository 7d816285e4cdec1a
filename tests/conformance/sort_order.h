/* The oracles' order of keys. */
#ifndef SORT_ORDER_H
#define SORT_ORDER_H

#include "draw.h"
#include "lanewise/sort.h"

typedef struct ranked {
    uint64_t rank;
    int64_t position;
} ranked;

/* A number of the key's width that rises along the sorted order. */
uint64_t rank_of_key(const array *keys, const lw_sort_options *options, int64_t i);

/* Sorts stably by ranks of `bits` bits. Frees `order` or returns it. */
ranked *sort_by_rank(ranked *order, int64_t count, int bits);

/* All the keys, sorted. The caller frees the result. */
ranked *order_of_keys(const array *keys, const lw_sort_options *options);

void draw_sort_options(trial *t, lw_type type, lw_sort_options *options);

/* An input of one value for each of `count` keys. */
array *draw_values(trial *t, int64_t count, int64_t *value_size);

/* An output like `input`, and sometimes in its place. */
array *draw_sorted_output(trial *t, const char *name, array *input);

/* Copies an item to an output's expected values. */
static inline void expect_item(array *output, int64_t to, const array *input, int64_t from,
                               int64_t size) {
    memcpy((char *)output->values + to * size, (const char *)input->values + from * size,
           (size_t)size);
}

#endif
