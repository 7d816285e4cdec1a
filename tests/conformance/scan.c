/* lw_scan. */
#include "lanewise/scan.h"
#include "draw.h"

#include <inttypes.h>

typedef struct parameters {
    lw_op op;
    lw_shape shape;
    lw_scan_options options;
    int64_t output_pitch;
    number initial;
    uint64_t initial_bits;
    array *input;
    array *heads;
    array *output;
} parameters;

static void draw_output(trial *t, lw_type type) {
    parameters *p = t->parameters;
    const lw_shape shape = p->shape;
    p->output_pitch = shape.pitch;
    if (shape.kind == LW_ROWS && one_in(t, 4)) {
        p->output_pitch = shape.length + (one_in(t, 2) ? 0 : draw_size(t, shape.length / 2 + 3));
        p->options.output_pitch = p->output_pitch;
        note(t, " output_pitch=%" PRId64, p->output_pitch);
    }
    const int64_t extent = shape.kind == LW_COLUMNS || p->input->bytes == 0
                               ? length_of(p->input)
                               : (shape.groups - 1) * p->output_pitch + shape.length;
    p->output = add_output(t, "output", type, extent);
    p->output->equality = equality_for(p->op);
    if (unusually(t, 3) && p->output_pitch == shape.pitch && p->output->bytes == p->input->bytes) {
        p->output->replaces = p->input;
        memcpy(p->output->values, p->input->values, p->input->bytes);
    }
}

static void draw_scan(trial *t) {
    parameters *p = t->parameters;
    const lw_type type = draw_type(t);
    p->op = draw_op(t);
    const drawn_shape drawn = one_in(t, 3) ? draw_matrix_columns(t) : draw_rows(t);
    p->shape = drawn.shape;
    lw_scan_options_init(&p->options);
    p->options.exclusive = draw_flag(t, "exclusive", 2);
    p->options.reverse = draw_flag(t, "reverse", 3);
    p->options.widen = draw_flag(t, "widen", 3);
    const lw_type result_type = p->options.widen ? widened(p->op, type) : type;
    p->initial = identity(p->op, type);
    if (one_in(t, 3)) {
        p->initial = draw_initial(t, p->op, result_type);
        p->initial_bits = bits_of(result_type, p->initial);
        p->options.initial = &p->initial_bits;
    }
    p->input = add_input(t, "input", type, drawn.extent);
    draw_operands(t, p->input, p->op);
    if (p->shape.kind == LW_ROWS && one_in(t, 3)) {
        p->heads = add_input(t, "heads", LW_U8, drawn.extent);
        p->heads->optional = true;
        draw_flags(t, p->heads->values, drawn.extent);
    }
    draw_output(t, result_type);
}

static lw_status call_scan(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    lw_scan_options options = p->options;
    options.heads = memory_of(p->heads);
    return lw_scan(context, p->op, p->input->type, p->input->memory, p->shape, p->output->memory,
                   &options);
}

static int64_t place_of(const parameters *p, int64_t pitch, int64_t group, int64_t i) {
    return p->shape.kind == LW_COLUMNS
               ? element_place(&(drawn_shape){.shape = p->shape}, group * p->shape.length + i)
               : group * pitch + i;
}

static void scan_segment(const parameters *p, int64_t row, range columns) {
    const lw_type type = p->input->type;
    number total = p->initial;
    for (int64_t step = 0; step < columns.end - columns.begin; step++) {
        const int64_t i = p->options.reverse ? columns.end - 1 - step : columns.begin + step;
        const number before = total;
        total = combine(p->op, type, total,
                        load(type, p->input->values, place_of(p, p->shape.pitch, row, i)));
        store(p->output->type, p->output->values, place_of(p, p->output_pitch, row, i),
              p->options.exclusive ? before : total);
    }
}

static void scan_oracle(trial *t) {
    const parameters *p = t->parameters;
    const uint8_t *heads = p->heads != NULL ? p->heads->values : NULL;
    for (int64_t row = 0; row < p->shape.groups; row++) {
        int64_t begin = 0;
        for (int64_t i = 1; heads != NULL && i < p->shape.length; i++) {
            if (heads[row * p->shape.pitch + i] != 0) {
                scan_segment(p, row, (range){begin, i});
                begin = i;
            }
        }
        scan_segment(p, row, (range){begin, p->shape.length});
    }
}

const operation scan = {"scan", sizeof(parameters), draw_scan, call_scan, scan_oracle, 4};
