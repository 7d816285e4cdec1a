/* lw_argmin, lw_argmax and lw_reduce_key_value. */
#include "draw.h"
#include "lanewise/reduce.h"

typedef struct column {
    size_t size;
    array *values;
    array *winners;
} column;

typedef struct key {
    lw_op op;
    lw_ties ties;
    const drawn_shape *shape;
    array *keys;
    array *winners;
    array *indices;
    column columns[LW_MAX_COLUMNS];
    int column_count;
} key;

typedef struct parameters {
    drawn_shape shape;
    key keys[LW_MAX_KEYS];
    int key_count;
} parameters;

static key *draw_key(trial *t, const char *name, lw_op op, lw_type type) {
    static const char *const ties[] = {"first", "last", "any"};
    parameters *p = t->parameters;
    key *next = &p->keys[p->key_count++];
    next->op = op;
    next->shape = &p->shape;
    next->ties = (lw_ties)draw_below(t, COUNT_OF(ties));
    note(t, " %s ties=%s", op == LW_MIN ? "min" : "max", ties[next->ties]);
    next->keys = add_input(t, name, type, p->shape.extent);
    draw_elements(t, next->keys);
    return next;
}

static bool beats(const key *by, int64_t i, int64_t other) {
    const lw_type type = by->keys->type;
    const number a = load(type, by->keys->values, element_place(by->shape, i));
    const number b = load(type, by->keys->values, element_place(by->shape, other));
    if (is_nan(type, a) || is_nan(type, b)) {
        return !is_nan(type, b);
    }
    return by->op == LW_MIN ? is_less(type, a, b) : is_less(type, b, a);
}

/* The winner's place in the array, for a group that is not empty. */
static int64_t find_winner(const key *by, range elements, int64_t group) {
    int64_t best = elements.begin;
    for (int64_t i = elements.begin + 1; i < elements.end; i++) {
        if (by->ties == LW_TIES_LAST ? !beats(by, best, i) : beats(by, i, best)) {
            best = i;
        }
    }
    if (by->ties != LW_TIES_ANY) {
        return best;
    }
    const int64_t given = load(LW_I64, by->indices->actual, group).i;
    const bool ties = given >= 0 && given < elements.end - elements.begin &&
                      !beats(by, best, elements.begin + given);
    return ties ? elements.begin + given : best;
}

static void expect_group(const key *by, range elements, int64_t group) {
    const lw_type type = by->keys->type;
    const bool empty = elements.begin == elements.end;
    const int64_t best = empty ? -1 : find_winner(by, elements, group);
    if (by->indices != NULL) {
        store_bits(LW_I64, by->indices->values, group, empty ? -1 : best - elements.begin);
    }
    if (by->winners != NULL) {
        store_bits(type, by->winners->values, group,
                   empty ? bits_of(type, identity(by->op, type))
                         : load_bits(type, by->keys->values, best));
    }
    for (const column *next = by->columns; next < by->columns + by->column_count; next++) {
        char *winner = (char *)next->winners->values + group * next->size;
        if (empty) {
            memset(winner, 0, next->size);
        } else {
            memcpy(winner, (const char *)next->values->values + best * next->size, next->size);
        }
    }
}

static void oracle(trial *t) {
    const parameters *p = t->parameters;
    for (int k = 0; k < p->key_count && !excused(t); k++) {
        for (int64_t group = 0; group < p->shape.shape.groups; group++) {
            expect_group(&p->keys[k], group_range(&p->shape, group), group);
        }
    }
}

static void draw_indices_only(trial *t, lw_op op) {
    parameters *p = t->parameters;
    p->shape = draw_shape_or_columns(t);
    key *only = draw_key(t, "input", op, draw_type(t));
    only->indices = add_output(t, "indices", LW_I64, p->shape.shape.groups);
}

static void draw_argmin(trial *t) {
    draw_indices_only(t, LW_MIN);
}
static void draw_argmax(trial *t) {
    draw_indices_only(t, LW_MAX);
}

static lw_status call_indices_only(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    const key *only = p->keys;
    return (only->op == LW_MIN ? lw_argmin : lw_argmax)(context, only->keys->type,
                                                        only->keys->memory, placed_shape(&p->shape),
                                                        only->ties, only->indices->memory);
}

const operation argmin = {"argmin", sizeof(parameters), draw_argmin, call_indices_only, oracle, 2};
const operation argmax = {"argmax", sizeof(parameters), draw_argmax, call_indices_only, oracle, 1};

static array *add_optional_output(trial *t, const char *name, lw_type type) {
    const parameters *p = t->parameters;
    array *output = add_output(t, name, type, p->shape.shape.groups);
    output->optional = true;
    return output;
}

static void draw_column(trial *t, key *owner) {
    const parameters *p = t->parameters;
    column *next = &owner->columns[owner->column_count++];
    const int64_t size = draw_size(t, 40);
    next->size = (size_t)size;
    note(t, " column(%zu)", next->size);
    next->values = add_input(t, "values", LW_U8, p->shape.extent * size);
    next->winners = add_output(t, "winners", LW_U8, p->shape.shape.groups * size);
    draw_bytes(t, next->values);
}

static void draw_key_value(trial *t) {
    enum { MANY_ARRAYS_BELOW = 1 << 18 };
    parameters *p = t->parameters;
    p->shape = draw_shape(t);
    const bool many = t->count < MANY_ARRAYS_BELOW && one_in(t, 4);
    const int64_t keys = 1 + draw_below(t, many ? LW_MAX_KEYS : 2);
    for (int64_t k = 0; k < keys; k++) {
        const lw_type type = (lw_type)draw_below(t, TYPE_COUNT);
        note(t, " key %s", lw_type_name(type));
        key *next = draw_key(t, "keys", one_in(t, 2) ? LW_MIN : LW_MAX, type);
        if (!one_in(t, 3)) {
            next->winners = add_optional_output(t, "winners", type);
        }
        if (!one_in(t, 3) || next->ties == LW_TIES_ANY) {
            next->indices = add_optional_output(t, "indices", LW_I64);
        }
    }
    for (int64_t left = draw_below(t, many ? LW_MAX_COLUMNS + 1 : 3); left > 0; left--) {
        draw_column(t, &p->keys[draw_below(t, keys)]);
    }
}

static lw_status call_key_value(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    lw_key keys[LW_MAX_KEYS];
    lw_column columns[LW_MAX_KEYS][LW_MAX_COLUMNS];
    for (int k = 0; k < p->key_count; k++) {
        const key *next = &p->keys[k];
        for (int c = 0; c < next->column_count; c++) {
            const column *drawn = &next->columns[c];
            columns[k][c] = (lw_column){drawn->values->memory, drawn->size, drawn->winners->memory};
        }
        keys[k] = (lw_key){.op = next->op,
                           .type = next->keys->type,
                           .keys = next->keys->memory,
                           .ties = next->ties,
                           .winners = memory_of(next->winners),
                           .indices = memory_of(next->indices),
                           .columns = next->column_count > 0 ? columns[k] : NULL,
                           .column_count = next->column_count};
    }
    return lw_reduce_key_value(context, keys, p->key_count, placed_shape(&p->shape));
}

const operation key_value = {
    "key_value", sizeof(parameters), draw_key_value, call_key_value, oracle, 1};
