/* lw_compact, lw_compact_nonzero and lw_count_nonzero. */
#include "lanewise/compact.h"
#include "draw.h"

#include <inttypes.h>

typedef struct parameters {
    lw_compact_options options;
    array *input;
    array *flags;
    array *output;
    array *kept;
} parameters;

static bool is_kept(const parameters *p, int64_t i) {
    if (p->flags != NULL) {
        return load_bits(LW_U8, p->flags->values, i) != 0;
    }
    return to_double(p->input->type, load(p->input->type, p->input->values, i)) != 0;
}

static int64_t count_kept(const trial *t) {
    int64_t kept = 0;
    for (int64_t i = 0; i < t->count; i++) {
        kept += is_kept(t->parameters, i);
    }
    return kept;
}

static void draw_input(trial *t) {
    parameters *p = t->parameters;
    p->input = add_input(t, "input", draw_type(t), t->count);
    note(t, " count=%" PRId64, t->count);
    draw_elements(t, p->input);
    p->kept = add_output(t, "kept", LW_I64, 1);
}

static void draw_output(trial *t) {
    parameters *p = t->parameters;
    lw_compact_options_init(&p->options);
    int64_t room = t->count;
    if (unusually(t, 3)) {
        const int64_t kept = count_kept(t);
        const int64_t capacities[] = {kept, kept,        greatest(0, kept - 1), draw_below(t, kept),
                                      0,    t->count + 5};
        room = capacities[draw_below(t, COUNT_OF(capacities))];
        p->options.capacity = room;
        t->bad_array = room < kept ? "capacity" : NULL;
        note(t, " capacity=%" PRId64, room);
    }
    p->output = add_output(t, "output", p->input->type, room);
}

static void draw_compact(trial *t) {
    parameters *p = t->parameters;
    draw_input(t);
    p->flags = add_input(t, "flags", LW_U8, t->count);
    draw_flags(t, p->flags->values, t->count);
    draw_output(t);
}

static void draw_count_nonzero(trial *t) {
    const parameters *p = t->parameters;
    draw_input(t);
    const lw_type type = p->input->type;
    uint8_t *survives = allocate((size_t)t->count);
    draw_flags(t, survives, t->count);
    for (int64_t i = 0; i < t->count; i++) {
        const uint64_t zero = is_float(type) ? (uint64_t)(i % 2) << (width_of(type) - 1) : 0;
        store_bits(type, p->input->values, i,
                   survives[i] != 0 ? load_bits(type, p->input->values, i) : zero);
    }
    free(survives);
}

static void draw_compact_nonzero(trial *t) {
    draw_count_nonzero(t);
    draw_output(t);
}

static lw_status call(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    const lw_type type = p->input->type;
    if (p->output == NULL) {
        return lw_count_nonzero(context, type, p->input->memory, t->count, p->kept->memory);
    }
    if (p->flags == NULL) {
        return lw_compact_nonzero(context, type, p->input->memory, t->count, p->output->memory,
                                  p->kept->memory, &p->options);
    }
    return lw_compact(context, type, p->input->memory, p->flags->memory, t->count,
                      p->output->memory, p->kept->memory, &p->options);
}

static void oracle(trial *t) {
    const parameters *p = t->parameters;
    const lw_type type = p->input->type;
    const int64_t room = p->output != NULL ? length_of(p->output) : 0;
    int64_t kept = 0;
    for (int64_t i = 0; i < t->count; i++) {
        if (is_kept(p, i) && kept++ < room) {
            store_bits(type, p->output->values, kept - 1, load_bits(type, p->input->values, i));
        }
    }
    store_bits(LW_I64, p->kept->values, 0, kept);
}

const operation compact = {"compact", sizeof(parameters), draw_compact, call, oracle, 1};
const operation compact_nonzero = {
    "compact_nonzero", sizeof(parameters), draw_compact_nonzero, call, oracle, 1};
const operation count_nonzero = {
    "count_nonzero", sizeof(parameters), draw_count_nonzero, call, oracle, 1};
