/* lw_sort_columns, lw_argsort_columns, lw_merge, lw_merge_pairs and lw_search_sorted. */
#include "lanewise/merge.h"
#include "draw.h"

#include <inttypes.h>

#define REFUSED(words, call) REQUIRE_FAILURE(LW_ERROR_ARGUMENT, words, call)

typedef struct column {
    array *keys;
    array *sorted;
    bool descending;
} column;

/* A merge's two inputs, and a search's array and queries, are the first two columns. */
typedef struct parameters {
    column columns[LW_MAX_SORT_COLUMNS];
    int column_count;
    int64_t count;
    int64_t value_size;
    array *values[2];
    array *moved_values;
    array *indices;
    bool right;
} parameters;

/* Negative, zero or positive as key i of `one` sorts before, with or after key j of `other`. */
static int compare_keys(const column *one, int64_t i, const column *other, int64_t j) {
    const lw_type type = one->keys->type;
    const number a = load(type, one->keys->values, i);
    const number b = load(type, other->keys->values, j);
    if (is_nan(type, a) || is_nan(type, b)) {
        return is_nan(type, a) - is_nan(type, b);
    }
    const int rising = is_less(type, b, a) - is_less(type, a, b);
    return one->descending ? -rising : rising;
}

static int compare_rows(const void *left, const void *right, void *untyped) {
    const parameters *p = untyped;
    const int64_t i = *(const int64_t *)left;
    const int64_t j = *(const int64_t *)right;
    for (const column *next = p->columns; next < p->columns + p->column_count; next++) {
        const int order = compare_keys(next, i, next, j);
        if (order != 0) {
            return order;
        }
    }
    return (i > j) - (i < j);
}

static void copy_key(const array *from, int64_t i, const array *to, int64_t place) {
    store_bits(to->type, to->values, place, load_bits(from->type, from->values, i));
}

static void copy_value(const parameters *p, int input, int64_t i, int64_t place) {
    if (p->value_size != 0) {
        memcpy((char *)p->moved_values->values + place * p->value_size,
               (const char *)p->values[input]->values + i * p->value_size, (size_t)p->value_size);
    }
}

static void columns_oracle(trial *t) {
    parameters *p = t->parameters;
    int64_t *rows = allocate((size_t)p->count * sizeof *rows);
    for (int64_t i = 0; i < p->count; i++) {
        rows[i] = i;
    }
    qsort_r(rows, (size_t)p->count, sizeof *rows, compare_rows, p);
    for (int64_t place = 0; place < p->count; place++) {
        for (const column *next = p->columns; next < p->columns + p->column_count; next++) {
            if (next->sorted != NULL) {
                copy_key(next->keys, rows[place], next->sorted, place);
            }
        }
        copy_value(p, 0, rows[place], place);
        if (p->indices != NULL) {
            store_bits(p->indices->type, p->indices->values, place, rows[place]);
        }
    }
    free(rows);
}

static void draw_values(trial *t, const char *name, int input, int64_t count) {
    parameters *p = t->parameters;
    if (p->value_size == 0) {
        p->value_size = one_in(t, 2) ? 4 << draw_below(t, 2) : 1 + draw_below(t, LW_MAX_VALUE_SIZE);
        note(t, " value_size=%" PRId64, p->value_size);
    }
    p->values[input] = add_input(t, name, LW_U8, count * p->value_size);
    draw_bytes(t, p->values[input]);
}

/* Later columns matter only where earlier ones tie, so most columns repeat a few of their keys. */
static void draw_columns(trial *t, int unwanted_one_in) {
    parameters *p = t->parameters;
    p->column_count = 1 + (int)draw_below(t, one_in(t, 8) ? LW_MAX_SORT_COLUMNS : 3);
    p->count = (t->count + p->column_count + 2) / (p->column_count + 3);
    note(t, " count=%" PRId64, p->count);
    for (column *next = p->columns; next < p->columns + p->column_count; next++) {
        const lw_type type = (lw_type)draw_below(t, TYPE_COUNT);
        note(t, " %s", lw_type_name(type));
        next->descending = draw_flag(t, "descending", 3);
        next->keys = add_input(t, "keys", type, p->count);
        draw_elements(t, next->keys);
        const int64_t distinct = one_in(t, 4) ? p->count : draw_size(t, p->count);
        for (int64_t i = distinct; i < p->count; i++) {
            copy_key(next->keys, random_below(&t->data, distinct), next->keys, i);
        }
        if (!one_in(t, unwanted_one_in)) {
            next->sorted = add_output(t, "sorted", type, p->count);
            next->sorted->optional = true;
        }
    }
}

static void draw_sort_columns(trial *t) {
    parameters *p = t->parameters;
    draw_columns(t, 6);
    if (one_in(t, 2)) {
        draw_values(t, "values", 0, p->count);
        p->moved_values = add_output(t, "sorted_values", LW_U8, p->count * p->value_size);
    }
}

static void draw_argsort_columns(trial *t) {
    parameters *p = t->parameters;
    draw_columns(t, 2);
    p->indices = add_output(t, "indices", draw_index_type(t), p->count);
}

static lw_status call_columns(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    lw_sort_column columns[LW_MAX_SORT_COLUMNS];
    for (int i = 0; i < p->column_count; i++) {
        const column *next = &p->columns[i];
        columns[i] = (lw_sort_column){next->keys->type, next->descending, next->keys->memory,
                                      memory_of(next->sorted)};
    }
    if (p->indices != NULL) {
        return lw_argsort_columns(context, columns, p->column_count, p->count, p->indices->type,
                                  p->indices->memory);
    }
    return lw_sort_columns(context, columns, p->column_count, (size_t)p->value_size,
                           memory_of(p->values[0]), p->count, memory_of(p->moved_values));
}

const operation sort_columns = {"sort_columns", sizeof(parameters), draw_sort_columns,
                                call_columns,   columns_oracle,     1};
const operation argsort_columns = {"argsort_columns", sizeof(parameters), draw_argsort_columns,
                                   call_columns,      columns_oracle,     1};

/* Inputs are sorted by lw_sort, which has tests of its own and is quicker than qsort. */
static void sort_input(const column *input) {
    lw_context_options serial;
    lw_context_options_init(&serial);
    serial.threads = 1;
    lw_sort_options options;
    lw_sort_options_init(&options);
    options.descending = input->descending;
    lw_context *context = NULL;
    REQUIRE_OK(lw_context_create(&serial, &context));
    const array *keys = input->keys;
    REQUIRE_OK(lw_sort(context, keys->type, keys->values, length_of(keys), keys->values, &options));
    lw_context_destroy(context);
}

/* Two arrays of about equal or very unequal lengths, which often share keys. */
static void draw_two(trial *t, const char *first_name, const char *second_name) {
    parameters *p = t->parameters;
    const lw_type type = draw_type(t);
    const bool descending = draw_flag(t, "descending", 3);
    const int64_t shorter = unusually(t, 20) || t->count == 0 ? 0
                            : one_in(t, 2)                    ? t->count / 2
                                                              : draw_size(t, t->count / 2);
    const int64_t count = one_in(t, 2) ? shorter : t->count - shorter;
    note(t, " %s=%" PRId64 " %s=%" PRId64, first_name, count, second_name, t->count - count);
    array *first = add_input(t, first_name, type, count);
    array *second = add_input(t, second_name, type, t->count - count);
    draw_elements(t, first);
    draw_elements(t, second);
    const int64_t stride = one_in(t, 4) || count == 0 ? 0 : draw_size(t, 4);
    for (int64_t i = 0; stride != 0 && i < t->count - count; i += stride) {
        copy_key(first, random_below(&t->data, count), second, i);
    }
    p->columns[0] = (column){first, NULL, descending};
    p->columns[1] = (column){second, NULL, descending};
    sort_input(&p->columns[0]);
}

/* Copies one key over another, which may or may not break the order. */
static void disturb(trial *t, const column *input) {
    const int64_t count = length_of(input->keys);
    if (count > 0) {
        const int64_t place = random_place(t, count);
        copy_key(input->keys, random_place(t, count), input->keys, place);
        note(t, " %s[%" PRId64 "] replaced", input->keys->name, place);
    }
}

static void note_descents(trial *t, const column *input) {
    for (int64_t i = 1; i < length_of(input->keys); i++) {
        if (compare_keys(input, i - 1, input, i) > 0) {
            t->bad_array = "not sorted";
        }
    }
}

static void draw_merge(trial *t) {
    parameters *p = t->parameters;
    draw_two(t, "a", "b");
    if (!unusually(t, 20)) {
        sort_input(&p->columns[1]);
    }
    if (unusually(t, 8)) {
        disturb(t, &p->columns[draw_below(t, 2)]);
    }
    note_descents(t, &p->columns[0]);
    note_descents(t, &p->columns[1]);
    p->columns[0].sorted = add_output(t, "merged", p->columns[0].keys->type, t->count);
}

static void draw_merge_pairs(trial *t) {
    parameters *p = t->parameters;
    draw_merge(t);
    draw_values(t, "a_values", 0, length_of(p->columns[0].keys));
    draw_values(t, "b_values", 1, length_of(p->columns[1].keys));
    p->moved_values = add_output(t, "merged_values", LW_U8, t->count * p->value_size);
}

static lw_status call_merge(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    const array *a = p->columns[0].keys;
    const array *b = p->columns[1].keys;
    void *merged = p->columns[0].sorted->memory;
    lw_merge_options options;
    lw_merge_options_init(&options);
    options.descending = p->columns[0].descending;
    if (p->value_size == 0) {
        return lw_merge(context, a->type, a->memory, length_of(a), b->memory, length_of(b), merged,
                        options.descending ? &options : NULL);
    }
    return lw_merge_pairs(context, a->type, (size_t)p->value_size, a->memory, p->values[0]->memory,
                          length_of(a), b->memory, p->values[1]->memory, length_of(b), merged,
                          p->moved_values->memory, &options);
}

static void merge_oracle(trial *t) {
    const parameters *p = t->parameters;
    const int64_t count = excused(t) ? 0 : t->count;
    const int64_t ends[] = {length_of(p->columns[0].keys), length_of(p->columns[1].keys)};
    int64_t next[2] = {0};
    for (int64_t place = 0; place < count; place++) {
        const int input =
            next[0] == ends[0] ||
            (next[1] < ends[1] && compare_keys(&p->columns[1], next[1], p->columns, next[0]) < 0);
        copy_key(p->columns[input].keys, next[input], p->columns[0].sorted, place);
        copy_value(p, input, next[input]++, place);
    }
}

const operation merge = {"merge", sizeof(parameters), draw_merge, call_merge, merge_oracle, 1};
const operation merge_pairs = {"merge_pairs", sizeof(parameters), draw_merge_pairs,
                               call_merge,    merge_oracle,       1};

static void draw_search(trial *t) {
    parameters *p = t->parameters;
    draw_two(t, "sorted", "queries");
    if (draw_flag(t, "queries in order", 3)) {
        sort_input(&p->columns[1]);
    }
    p->right = draw_flag(t, "right", 2);
    p->indices = add_output(t, "indices", draw_index_type(t), length_of(p->columns[1].keys));
}

static lw_status call_search(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    const array *sorted = p->columns[0].keys;
    const array *queries = p->columns[1].keys;
    lw_search_options options;
    lw_search_options_init(&options);
    options.descending = p->columns[0].descending;
    options.right = p->right;
    return lw_search_sorted(context, sorted->type, sorted->memory, length_of(sorted),
                            queries->memory, length_of(queries), p->indices->type,
                            p->indices->memory, &options);
}

/* Only one place has the query between its neighbours, so the answer is checked, not found. */
static void search_oracle(trial *t) {
    const parameters *p = t->parameters;
    const column *sorted = &p->columns[0];
    const column *queries = &p->columns[1];
    const int64_t end = length_of(sorted->keys);
    for (int64_t i = 0; i < length_of(queries->keys); i++) {
        const int64_t place = load(p->indices->type, p->indices->actual, i).i;
        REQUIRE(place >= 0 && place <= end &&
                    (place == 0 || compare_keys(sorted, place - 1, queries, i) < p->right) &&
                    (place == end || compare_keys(sorted, place, queries, i) >= p->right),
                "query %" PRId64 " does not belong at %" PRId64, i, place);
    }
    p->indices->equality = UNDEFINED;
}

const operation search_sorted = {"search_sorted", sizeof(parameters), draw_search,
                                 call_search,     search_oracle,      2};

/* Enough tiles for a GPU to find their splits beforehand, which the stand-in's drawn cases lack. */
static void many_tiles(const session *on) {
    for (int index = 0; index < 3 * on->rounds; index++) {
        trial *t = trial_draw(on, &merge, VARIED, index, 3100000 + index);
        trial_run(t, on->context);
        trial_free(t);
    }
}

static void unsorted_search(const session *on) {
    const int64_t sorted_count = 70001;
    const int64_t count = parallel_count(on);
    trial *t = trial_new(on, "a search of an array that is not sorted");
    array *sorted = add_input(t, "sorted", LW_U32, sorted_count);
    array *queries = add_input(t, "queries", LW_U32, count);
    array *indices = add_output(t, "indices", LW_U32, count);
    draw_bytes(t, sorted);
    draw_bytes(t, queries);
    indices->equality = UNDEFINED;
    trial_place(t);
    trial_check(t, on->context,
                lw_search_sorted(on->context, LW_U32, sorted->memory, sorted_count, queries->memory,
                                 count, LW_U32, indices->memory, NULL));
    for (int64_t i = 0; i < count; i++) {
        assert_in_range(load_bits(LW_U32, indices->actual, i), 0, sorted_count);
    }
    trial_free(t);
}

static void bad_arguments(const session *on) {
    lw_context *context = on->context;
    const int64_t in[4] = {0};
    int64_t out[8];
    lw_sort_column keys = {LW_I64, false, in, NULL};
    REFUSED("column_count", lw_sort_columns(context, &keys, 0, 0, NULL, 4, NULL));
    REFUSED("column_count",
            lw_argsort_columns(context, &keys, LW_MAX_SORT_COLUMNS + 1, 4, LW_I64, out));
    REFUSED("columns", lw_argsort_columns(context, NULL, 1, 4, LW_I64, out));
    REFUSED("count", lw_argsort_columns(context, &keys, 1, -1, LW_I64, out));
    REFUSED("index_type", lw_argsort_columns(context, &keys, 1, 4, LW_F32, out));
    REFUSED("value_size", lw_sort_columns(context, &keys, 1, LW_MAX_VALUE_SIZE + 1, in, 1, out));
    keys.type = (lw_type)TYPE_COUNT;
    REFUSED("type", lw_argsort_columns(context, &keys, 1, 4, LW_I64, out));
    REFUSED("type", lw_merge(context, keys.type, in, 4, in, 4, out, NULL));
    REFUSED("a_count", lw_merge(context, LW_I64, in, -1, in, 4, out, NULL));
    REFUSED("b_count", lw_merge(context, LW_I64, in, 4, in, LW_MAX_COUNT, out, NULL));
    REFUSED("options", lw_merge(context, LW_I64, in, 4, in, 4, out, &(lw_merge_options){0}));
    REFUSED("value_size",
            lw_merge_pairs(context, LW_I64, 0, in, in, 1, in, in, 1, out, out + 2, NULL));
    REFUSED("type", lw_search_sorted(context, keys.type, in, 4, in, 4, LW_I64, out, NULL));
    REFUSED("sorted_count", lw_search_sorted(context, LW_I64, in, -1, in, 4, LW_I64, out, NULL));
    REFUSED("index_type",
            lw_search_sorted(context, LW_U8, in, (int64_t)INT32_MAX + 1, in, 4, LW_I32, out, NULL));
}

const test merge_tests[] = {{"merge.many_tiles", many_tiles, DEVICE_ARRAYS},
                            {"search_sorted.unsorted", unsorted_search, EACH_BACK_END},
                            {"merge.arguments", bad_arguments, EACH_BACK_END},
                            {0}};
