/* lw_spmv. Floats are small whole numbers, whose sums are exact, unless the trial is for rounding.
 */
#include "lanewise/sparse.h"
#include "draw.h"

#include <inttypes.h>

typedef struct parameters {
    lw_csr matrix;
    lw_spmv_options options;
    array *values;
    array *indices;
    array *offsets;
    array *x;
    array *old_y;
    array *y;
} parameters;

static void draw_numbers(trial *t, array *input) {
    for (int64_t i = 0; i < length_of(input); i++) {
        const number drawn = !is_float(input->type) ? (number){.u = random_bits(&t->data)}
                             : t->style == ROUNDING
                                 ? (number){.f = random_normal(&t->data)}
                                 : (number){.f = (double)(random_below(&t->data, 7) - 3)};
        store(input->type, input->values, i, drawn);
    }
}

/* Rows have equal or similar lengths, or most are empty, or a few hold nearly everything. */
static void draw_offsets(trial *t) {
    const parameters *p = t->parameters;
    const int64_t rows = p->matrix.rows;
    const int64_t entries = p->matrix.entries;
    const int64_t giants = one_in(t, 3) ? 1 + draw_below(t, 4) : 0;
    const int64_t filled_one_in = one_in(t, 3) ? draw_size(t, 10000) : 1;
    const int64_t usual = entries * filled_one_in / (rows + 1) / (giants != 0 ? 8 : 1) + 1;
    const bool equal = one_in(t, 4);
    int64_t offset = 0;
    for (int64_t row = 0; row < length_of(p->offsets); row++) {
        store_bits(p->offsets->type, p->offsets->values, row, row < rows ? offset : entries);
        const int64_t longest = random_below(&t->data, rows) < giants        ? entries / giants
                                : random_below(&t->data, filled_one_in) == 0 ? 2 * usual
                                                                             : 0;
        offset = least(entries, offset + (equal ? usual : random_below(&t->data, longest + 1)));
    }
    note(t, " giants=%" PRId64 " filled=1/%" PRId64 " equal=%d", giants, filled_one_in, equal);
}

static void spoil(trial *t) {
    const parameters *p = t->parameters;
    const bool offsets = p->matrix.entries == 0 || one_in(t, 2);
    const array *spoilt = offsets ? p->offsets : p->indices;
    const int64_t place = random_place(t, length_of(spoilt));
    const int64_t limit = offsets ? p->matrix.entries + 1 : p->matrix.columns;
    const int64_t backwards =
        offsets && place > 0 ? (int64_t)load_bits(spoilt->type, spoilt->values, place - 1) - 1 : -1;
    const int64_t bad[] = {-1, limit, backwards, INT32_MAX,
                           width_of(spoilt->type) == 64 ? (int64_t)1 << 32 : INT32_MIN};
    const int64_t value = bad[draw_below(t, COUNT_OF(bad))];
    store_bits(spoilt->type, spoilt->values, place, (uint64_t)value);
    t->bad_array = spoilt->name;
    note(t, " %s[%" PRId64 "]=%" PRId64, spoilt->name, place, value);
}

static void draw(trial *t) {
    static const lw_type types[] = {LW_F32, LW_F64, LW_I32, LW_F32, LW_U32};
    parameters *p = t->parameters;
    lw_csr *matrix = &p->matrix;
    matrix->type = types[t->index % (t->style == ROUNDING ? 2 : COUNT_OF(types))];
    matrix->index_type = draw_index_type(t);
    matrix->offset_type = draw_index_type(t);
    matrix->rows = t->count == 0 ? draw_below(t, 3) : draw_size(t, t->count);
    matrix->columns = t->count == 0 ? draw_below(t, 3) : draw_size(t, t->count);
    matrix->entries = one_in(t, 8) && t->count > 0 ? draw_size(t, t->count) : t->count;
    note(t, " %s rows=%" PRId64 " columns=%" PRId64 " entries=%" PRId64, lw_type_name(matrix->type),
         matrix->rows, matrix->columns, matrix->entries);
    p->values = add_input(t, "values", matrix->type, matrix->entries);
    p->indices = add_input(t, "indices", matrix->index_type, matrix->entries);
    p->offsets = add_input(t, "offsets", matrix->offset_type, matrix->rows + (matrix->rows > 0));
    p->x = add_input(t, "x", matrix->type, matrix->columns);
    lw_spmv_options_init(&p->options);
    p->options.accumulate = unusually(t, 2);
    if (p->options.accumulate) {
        p->old_y = add_input(t, "y", matrix->type, matrix->rows);
        draw_numbers(t, p->old_y);
    }
    p->y = add_output(t, "y", matrix->type, matrix->rows);
    p->y->replaces = p->old_y;
    p->y->equality = ANY_NAN_OR_ZERO;
    draw_numbers(t, p->values);
    draw_numbers(t, p->x);
    if (is_float(matrix->type) && matrix->columns > 0 && unusually(t, 6)) {
        store(matrix->type, p->x->values, 0, (number){.f = INFINITY});
    }
    for (int64_t entry = 0; entry < matrix->entries; entry++) {
        store_bits(matrix->index_type, p->indices->values, entry,
                   random_below(&t->data, matrix->columns));
    }
    draw_offsets(t);
    if (unusually(t, 6) && matrix->rows > 0) {
        spoil(t);
    }
}

static lw_status call(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    lw_csr matrix = p->matrix;
    matrix.values = p->values->memory;
    matrix.indices = p->indices->memory;
    matrix.offsets = p->offsets->memory;
    return lw_spmv(context, &matrix, p->x->memory, p->y->memory, &p->options);
}

static void oracle(trial *t) {
    const parameters *p = t->parameters;
    const lw_type type = p->matrix.type;
    int64_t entry = 0;
    for (int64_t row = excused(t) ? p->matrix.rows : 0; row < p->matrix.rows; row++) {
        number sum = p->old_y != NULL ? load(type, p->old_y->values, row) : from_integer(type, 0);
        for (; entry < load(p->offsets->type, p->offsets->values, row + 1).i; entry++) {
            const int64_t column = load(p->indices->type, p->indices->values, entry).i;
            sum = combine(LW_SUM, type, sum,
                          combine(LW_PRODUCT, type, load(type, p->values->values, entry),
                                  load(type, p->x->values, column)));
        }
        store(type, p->y->values, row, sum);
    }
}

const operation spmv = {"spmv", sizeof(parameters), draw, call, oracle, 1};

static void bad_arguments(const session *on) {
    const int32_t in[2] = {0, 1};
    int32_t y[1];
    const lw_csr good = {1, 1, 1, LW_I32, LW_I32, LW_I32, in, in, in};
    const char *const words[] = {"type", "index_type", "offset_type", "rows", "columns", "entries"};
    lw_csr bad[] = {good, good, good, good, good, good};
    bad[0].type = LW_I64;
    bad[1].index_type = LW_F32;
    bad[2].offset_type = LW_U16;
    bad[3].rows = -1;
    bad[4].columns = -1;
    bad[5].entries = (int64_t)1 << 31;
    for (int i = 0; i < COUNT_OF(bad); i++) {
        REQUIRE_FAILURE(LW_ERROR_ARGUMENT, words[i], lw_spmv(on->context, &bad[i], in, y, NULL));
    }
    REQUIRE_FAILURE(LW_ERROR_ARGUMENT, "matrix", lw_spmv(on->context, NULL, in, y, NULL));
}

/* The CPU holds sums back when x and y have the same place in their pages. */
static void aligned_vectors(const session *on) {
    enum { ROWS = 1000, APART = 1 << 14 };
    int32_t *x = allocate((APART + ROWS) * sizeof *x);
    int32_t *y = x + APART;
    int32_t offsets[ROWS + 1];
    for (int32_t i = 0; i <= ROWS; i++) {
        offsets[i] = x[i] = i;
    }
    const lw_csr diagonal = {ROWS, ROWS, ROWS, LW_I32, LW_I32, LW_I32, x, x, offsets};
    lw_spmv_options options;
    lw_spmv_options_init(&options);
    for (int times = 1; times <= 2; times++, options.accumulate = true) {
        REQUIRE_OK(lw_spmv(on->context, &diagonal, x, y, &options));
        for (int32_t i = 0; i < ROWS; i++) {
            assert_int_equal(y[i], times * i * i);
        }
    }
    free(x);
}

const test sparse_tests[] = {{"spmv.aligned_vectors", aligned_vectors, THREADED},
                             {"spmv.bad_arguments", bad_arguments, EACH_BACK_END},
                             {0}};
