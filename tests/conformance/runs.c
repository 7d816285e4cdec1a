/* lw_unique, lw_run_lengths and lw_reduce_by_key. */
#include "lanewise/runs.h"
#include "draw.h"

#include <inttypes.h>

typedef struct parameters {
    lw_runs_options options;
    lw_op op;
    array *keys;
    array *values;
    array *unique;
    array *starts;
    array *lengths;
    array *results;
    array *runs;
} parameters;

static bool is_head(const array *keys, int64_t i) {
    if (i == 0) {
        return true;
    }
    const lw_type type = keys->type;
    const number own = load(type, keys->values, i);
    const number before = load(type, keys->values, i - 1);
    return is_float(type) ? own.f != before.f && !(isnan(own.f) && isnan(before.f))
                          : own.u != before.u;
}

/* Draws the keys, and returns the room that outputs have. */
static int64_t draw_keys(trial *t) {
    parameters *p = t->parameters;
    p->keys = add_input(t, "keys", draw_type(t), t->count);
    note(t, " count=%" PRId64, t->count);
    draw_elements(t, p->keys);
    uint8_t *fresh = allocate((size_t)t->count);
    draw_flags(t, fresh, t->count);
    int64_t runs = t->count != 0;
    for (int64_t i = 1; i < t->count; i++) {
        const lw_type type = p->keys->type;
        store_bits(type, p->keys->values, i, load_bits(type, p->keys->values, i - (fresh[i] == 0)));
        runs += is_head(p->keys, i);
    }
    free(fresh);
    p->runs = add_output(t, "runs", LW_I64, 1);
    lw_runs_options_init(&p->options);
    if (!unusually(t, 3)) {
        return t->count;
    }
    const int64_t capacities[] = {runs, runs, greatest(0, runs - 1), draw_below(t, runs),
                                  t->count + 5};
    p->options.capacity = capacities[draw_below(t, COUNT_OF(capacities))];
    t->bad_array = p->options.capacity < runs ? "capacity" : NULL;
    note(t, " capacity=%" PRId64, p->options.capacity);
    return p->options.capacity;
}

static array *add_run_output(trial *t, const char *name, lw_type type, int64_t room) {
    array *added = add_output(t, name, type, room);
    added->equality = t->bad_array != NULL ? UNDEFINED : SAME_BITS;
    return added;
}

static array *maybe_add(trial *t, const char *name, lw_type type, int64_t room) {
    if (unusually(t, 4)) {
        note(t, " no %s", name);
        return NULL;
    }
    array *added = add_run_output(t, name, type, room);
    added->optional = true;
    return added;
}

static void draw_unique(trial *t) {
    parameters *p = t->parameters;
    const int64_t room = draw_keys(t);
    p->unique = maybe_add(t, "unique", p->keys->type, room);
}

static void draw_run_lengths(trial *t) {
    parameters *p = t->parameters;
    const int64_t room = draw_keys(t);
    p->unique = maybe_add(t, "unique", p->keys->type, room);
    p->starts = maybe_add(t, "starts", LW_I64, room);
    p->lengths = maybe_add(t, "lengths", LW_I64, room);
}

static void draw_reduce_by_key(trial *t) {
    parameters *p = t->parameters;
    const int64_t room = draw_keys(t);
    p->unique = maybe_add(t, "unique", p->keys->type, room);
    const lw_type type = (lw_type)draw_below(t, TYPE_COUNT);
    p->op = draw_op(t);
    p->options.widen = draw_flag(t, "widen", 2);
    note(t, " values=%s", lw_type_name(type));
    p->values = add_input(t, "values", type, t->count);
    draw_operands(t, p->values, p->op);
    p->results = add_run_output(t, "results", p->options.widen ? widened(p->op, type) : type, room);
    p->results->equality = t->bad_array != NULL ? UNDEFINED : equality_for(p->op);
}

static lw_status call_unique(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    return lw_unique(context, p->keys->type, p->keys->memory, t->count, memory_of(p->unique),
                     p->runs->memory, &p->options);
}

static lw_status call_run_lengths(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    return lw_run_lengths(context, p->keys->type, p->keys->memory, t->count, memory_of(p->unique),
                          memory_of(p->starts), memory_of(p->lengths), p->runs->memory,
                          &p->options);
}

static lw_status call_reduce_by_key(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    return lw_reduce_by_key(context, p->op, p->keys->type, p->keys->memory, p->values->type,
                            p->values->memory, t->count, memory_of(p->unique), p->results->memory,
                            p->runs->memory, &p->options);
}

static void expect(const array *optional, int64_t run, uint64_t bits) {
    if (optional != NULL && run < length_of(optional)) {
        store_bits(optional->type, optional->values, run, bits);
    }
}

static uint64_t combined(const parameters *p, int64_t begin, int64_t end) {
    const lw_type type = p->values->type;
    number total = identity(p->op, type);
    for (int64_t i = begin; i < end; i++) {
        total = combine(p->op, type, total, load(type, p->values->values, i));
    }
    return bits_of(p->results->type, total);
}

static void oracle(trial *t) {
    const parameters *p = t->parameters;
    int64_t run = 0;
    for (int64_t begin = 0, end = 1; begin < t->count; begin = end++, run++) {
        while (end < t->count && !is_head(p->keys, end)) {
            end++;
        }
        expect(p->unique, run, load_bits(p->keys->type, p->keys->values, begin));
        expect(p->starts, run, (uint64_t)begin);
        expect(p->lengths, run, (uint64_t)(end - begin));
        expect(p->results, run, p->results != NULL ? combined(p, begin, end) : 0);
    }
    expect(p->runs, 0, (uint64_t)run);
}

const operation unique = {"unique", sizeof(parameters), draw_unique, call_unique, oracle, 1};
const operation run_lengths = {
    "run_lengths", sizeof(parameters), draw_run_lengths, call_run_lengths, oracle, 1};
const operation reduce_by_key = {
    "reduce_by_key", sizeof(parameters), draw_reduce_by_key, call_reduce_by_key, oracle, 1};
