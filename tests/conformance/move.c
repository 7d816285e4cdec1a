/* lw_fill, lw_copy, lw_gather and lw_scatter. */
#include "lanewise/move.h"
#include "draw.h"

#include <inttypes.h>

typedef struct parameters {
    uint64_t value;
    int64_t item_size;
    int64_t count;
    int64_t indexed_count;
    lw_scatter_options options;
    array *input;
    array *indices;
    array *output;
} parameters;

static void draw_fill(trial *t) {
    parameters *p = t->parameters;
    p->output = add_output(t, "output", draw_type(t), t->count);
    p->value = one_in(t, 4) ? 0 : random_bits(&t->choices);
    note(t, " count=%" PRId64 " value=%#" PRIx64, t->count, p->value);
}

static lw_status call_fill(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    return lw_fill(context, p->output->type, &p->value, t->count, p->output->memory);
}

static void fill_oracle(trial *t) {
    const parameters *p = t->parameters;
    for (int64_t i = 0; i < t->count; i++) {
        store_bits(p->output->type, p->output->values, i, p->value);
    }
}

const operation fill = {"fill", sizeof(parameters), draw_fill, call_fill, fill_oracle, 1};

static void draw_copy(trial *t) {
    parameters *p = t->parameters;
    note(t, " bytes=%" PRId64, t->count);
    p->input = add_input(t, "input", LW_U8, t->count);
    p->output = add_output(t, "output", LW_U8, t->count);
    p->output->replaces = unusually(t, 8) ? p->input : NULL;
    draw_bytes(t, p->input);
}

static lw_status call_copy(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    return lw_copy(context, p->input->memory, p->input->bytes, p->output->memory);
}

static void copy_oracle(trial *t) {
    const parameters *p = t->parameters;
    memcpy(p->output->values, p->input->values, p->input->bytes);
}

const operation copy = {"copy", sizeof(parameters), draw_copy, call_copy, copy_oracle, 1};

static void spoil_index(trial *t) {
    const parameters *p = t->parameters;
    const lw_type type = p->indices->type;
    const uint64_t top_bit = (uint64_t)1 << (width_of(type) - 1);
    const uint64_t bad[] = {p->indexed_count, UINT64_MAX, top_bit, top_bit - 1,
                            (uint64_t)1 << (width_of(type) == 64 ? 32 : 30)};
    const int64_t place = random_place(t, p->count);
    const uint64_t index = bad[draw_below(t, COUNT_OF(bad))];
    store_bits(type, p->indices->values, place, index);
    t->bad_array = "indices";
    note(t, " indices[%" PRId64 "]=%#" PRIx64, place, index);
}

/* Stepping by a prime above any count repeats no index until all have been used. */
static void draw_indices(trial *t, bool unique) {
    const int64_t prime = 2147483659;
    parameters *p = t->parameters;
    p->item_size =
        one_in(t, 2) ? (int64_t)1 << draw_below(t, 5) : draw_size(t, one_in(t, 8) ? 3000 : 40);
    p->count = p->item_size <= 8 ? t->count : (t->count * 8 + p->item_size - 1) / p->item_size;
    p->indexed_count = unique         ? p->count + draw_below(t, p->count + 1)
                       : one_in(t, 2) ? p->count
                                      : draw_size(t, 2 * p->count);
    note(t, " item_size=%" PRId64 " count=%" PRId64 " of %" PRId64, p->item_size, p->count,
         p->indexed_count);
    p->indices = add_input(t, "indices", draw_index_type(t), p->count);
    const bool stepped = unique || draw_flag(t, "stepped", 3);
    const int64_t step = one_in(t, 3) ? 1 : prime;
    const int64_t start = random_below(&t->data, p->indexed_count);
    for (int64_t i = 0; i < p->count; i++) {
        const int64_t index = stepped ? (start + i * step) % p->indexed_count
                                      : random_below(&t->data, p->indexed_count);
        store_bits(p->indices->type, p->indices->values, i, index);
    }
    if (unusually(t, 10) && p->count > 0) {
        spoil_index(t);
    }
}

static void draw_items(trial *t, int64_t input_count, int64_t output_count) {
    parameters *p = t->parameters;
    p->input = add_input(t, "input", LW_U8, input_count * p->item_size);
    p->output = add_output(t, "output", LW_U8, output_count * p->item_size);
    draw_bytes(t, p->input);
}

static void move_item(const parameters *p, int64_t from, int64_t to) {
    memcpy((char *)p->output->values + to * p->item_size,
           (const char *)p->input->values + from * p->item_size, (size_t)p->item_size);
}

static void draw_gather(trial *t) {
    const parameters *p = t->parameters;
    draw_indices(t, false);
    draw_items(t, p->indexed_count, p->count);
}

static lw_status call_gather(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    return lw_gather(context, (size_t)p->item_size, p->input->memory, p->indexed_count,
                     p->indices->type, p->indices->memory, p->count, p->output->memory);
}

static void gather_oracle(trial *t) {
    const parameters *p = t->parameters;
    const int64_t count = excused(t) ? 0 : p->count;
    for (int64_t i = 0; i < count; i++) {
        move_item(p, load(p->indices->type, p->indices->values, i).i, i);
    }
}

const operation gather = {"gather", sizeof(parameters), draw_gather, call_gather, gather_oracle, 1};

static void draw_scatter(trial *t) {
    parameters *p = t->parameters;
    lw_scatter_options_init(&p->options);
    p->options.unique = draw_flag(t, "unique", 3);
    draw_indices(t, p->options.unique);
    draw_items(t, p->count, p->indexed_count);
}

static lw_status call_scatter(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    return lw_scatter(context, (size_t)p->item_size, p->input->memory, p->indices->type,
                      p->indices->memory, p->count, p->output->memory, p->indexed_count,
                      p->options.unique ? &p->options : NULL);
}

static void scatter_oracle(trial *t) {
    const parameters *p = t->parameters;
    const int64_t count = excused(t) ? 0 : p->count;
    for (int64_t i = 0; i < count; i++) {
        move_item(p, i, load(p->indices->type, p->indices->values, i).i);
    }
}

const operation scatter = {"scatter",    sizeof(parameters), draw_scatter,
                           call_scatter, scatter_oracle,     1};
