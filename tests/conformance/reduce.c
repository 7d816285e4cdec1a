/* lw_reduce and lw_minmax. */
#include "lanewise/reduce.h"
#include "draw.h"

typedef struct parameters {
    lw_op op;
    drawn_shape shape;
    bool widen;
    bool has_initial;
    number initial;
    array *input;
    array *output;
    array *maxima;
} parameters;

static void reduce_groups(const parameters *p, lw_op op, number start, array *output) {
    const lw_type type = p->input->type;
    for (int64_t group = 0; group < p->shape.shape.groups; group++) {
        const range elements = group_range(&p->shape, group);
        number total = start;
        for (int64_t i = elements.begin; i < elements.end; i++) {
            total =
                combine(op, type, total, load(type, p->input->values, element_place(&p->shape, i)));
        }
        store(output->type, output->values, group, total);
    }
    output->equality = equality_for(op);
}

static void draw_reduce(trial *t) {
    parameters *p = t->parameters;
    const lw_type type = draw_type(t);
    p->op = draw_op(t);
    p->shape = draw_shape_or_columns(t);
    p->widen = draw_flag(t, "widen", 2);
    const lw_type result_type = p->widen ? widened(p->op, type) : type;
    p->has_initial = one_in(t, 3);
    p->initial = p->has_initial ? draw_initial(t, p->op, result_type) : identity(p->op, type);
    p->input = add_input(t, "input", type, p->shape.extent);
    p->output = add_output(t, "output", result_type, p->shape.shape.groups);
    draw_operands(t, p->input, p->op);
}

static lw_status call_reduce(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    const uint64_t initial = bits_of(p->output->type, p->initial);
    lw_reduce_options options;
    lw_reduce_options_init(&options);
    options.widen = p->widen;
    options.initial = p->has_initial ? &initial : NULL;
    return lw_reduce(context, p->op, p->input->type, p->input->memory, placed_shape(&p->shape),
                     p->output->memory, p->widen || p->has_initial ? &options : NULL);
}

static void reduce_oracle(trial *t) {
    const parameters *p = t->parameters;
    if (!excused(t)) {
        reduce_groups(p, p->op, p->initial, p->output);
    }
}

const operation reduce = {"reduce", sizeof(parameters), draw_reduce, call_reduce, reduce_oracle, 4};

static void draw_minmax(trial *t) {
    parameters *p = t->parameters;
    const lw_type type = draw_type(t);
    p->shape = draw_shape_or_columns(t);
    p->input = add_input(t, "input", type, p->shape.extent);
    p->output = add_output(t, "minima", type, p->shape.shape.groups);
    p->maxima = add_output(t, "maxima", type, p->shape.shape.groups);
    draw_elements(t, p->input);
}

static lw_status call_minmax(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    return lw_minmax(context, p->input->type, p->input->memory, placed_shape(&p->shape),
                     p->output->memory, p->maxima->memory);
}

static void minmax_oracle(trial *t) {
    const parameters *p = t->parameters;
    if (!excused(t)) {
        reduce_groups(p, LW_MIN, identity(LW_MIN, p->input->type), p->output);
        reduce_groups(p, LW_MAX, identity(LW_MAX, p->input->type), p->maxima);
    }
}

const operation minmax = {"minmax", sizeof(parameters), draw_minmax, call_minmax, minmax_oracle, 1};
