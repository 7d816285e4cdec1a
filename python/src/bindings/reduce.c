#include "functions.h"

/* How `axis` or `offsets` divides an array. */
typedef struct grouping {
    lw_shape shape;
    py_dims dims; /* of the results */
} grouping;

static grouping by_offsets(py_call *call, py_array *x) {
    if (x->ndim != 1) {
        lwi_py_fail(call, PyExc_ValueError, x->parameter,
                    "must have one dimension when offsets are given");
    }
    lwi_py_arrange(call, x, lwi_py_axis(call, x), DENSE);
    py_array *offsets = lwi_py_input(call, ARG_OFFSETS, OFFSETS);
    if (offsets->ndim != 1 || offsets->count == 0) {
        lwi_py_fail(call, PyExc_ValueError, ARG_OFFSETS,
                    "must have one dimension, and one entry more than there are segments");
        return (grouping){0};
    }
    call->must_wait = true;
    int64_t *segments = &offsets->scalar.integer;
    *segments = offsets->count - 1;
    return (grouping){lw_segments(x->count, offsets->data, *segments), {segments, 1}};
}

lw_shape lwi_py_segments(py_call *call, py_array *x) {
    return by_offsets(call, x).shape;
}

/* `loosest` is ANY_ORDER if places do not matter, and DENSE if other arrays share the shape. The
 * shape is made in its place, because copying it at once would stall a small call. */
static void group(py_call *call, py_array *x, py_layout loosest, grouping *groups) {
    if (call->given[ARG_OFFSETS] != NULL) {
        *groups = by_offsets(call, x);
        return;
    }
    const bool whole = call->given[ARG_AXIS] == NULL;
    if (whole) {
        lwi_py_arrange(call, x, (py_move){0}, loosest == ANY_ORDER ? ANY_ORDER : DENSE);
    } else {
        lwi_py_arrange(call, x, lwi_py_axis(call, x), loosest == DENSE ? DENSE : COLUMNS);
    }
    const bool columns = x->columns > 0 && !call->failed;
    groups->dims = dims_before(x, whole ? 0 : x->ndim - 1);
    groups->shape = (lw_shape){.kind = columns ? LW_COLUMNS : LW_ROWS,
                               .groups = product_of(groups->dims),
                               .length = product_of(dims_from(x, groups->dims.count)),
                               .pitch = whole     ? x->count
                                        : columns ? x->columns
                                                  : x->pitch};
}

static void refuse_empty(py_call *call, const py_array *x, const grouping *groups) {
    if (groups->shape.kind == LW_ROWS && groups->shape.length == 0) {
        lwi_py_fail(call, PyExc_ValueError, x->parameter,
                    "is empty%s, so it has no least or greatest element",
                    call->given[ARG_AXIS] != NULL ? " along that axis" : "");
    }
}

static py_array *one_for_each(py_call *call, py_dims dims, const py_array *model, int element,
                              py_parameter out) {
    return lwi_py_output(
        call, (py_output){.model = model, .element = element, .outer = dims, .out = out});
}

/* As in NumPy, booleans add up to a signed integer. */
py_folding lwi_py_folding(py_call *call, const py_array *x) {
    const lw_op op = lwi_py_op(call, LW_SUM);
    const bool arithmetic = op == LW_SUM || op == LW_PRODUCT;
    const bool booleans = x->element == ELEMENT_BOOL;
    const lw_type type = booleans && arithmetic ? LW_I8 : x->type;
    return (py_folding){op,
                        type,
                        {.model = x,
                         .element = arithmetic ? (int)lw_widened(op, type) : x->element,
                         .out = ARG_OUT,
                         .may_narrow = !booleans}};
}

const void *lwi_py_initial(py_call *call, lw_op op, const py_array *output, py_number *number) {
    if (call->given[ARG_INITIAL] == NULL && output->element == ELEMENT_BOOL && op == LW_MIN) {
        number->integer = true;
        return number;
    }
    return lwi_py_number(call, ARG_INITIAL, output->element, number);
}

const char lwi_py_reduce_doc[] =
    "reduce(x, op='sum', axis=None, offsets=None, *, initial=None, out=None, device=None)\n--\n\n"
    "Combine the elements of x by 'sum', 'product', 'min' or 'max'.\n\n"
    "The result is one value, one for each row along `axis`, or one for each segment\n"
    "x[offsets[i]:offsets[i + 1]]. `initial` joins every group. Without it an empty\n"
    "segment gives the identity, and the min or max of an empty array is a ValueError.\n"
    "Integer sums and products are 64-bit, unless `out` has the type of x.";

PyObject *lwi_py_reduce(py_call *call) {
    py_array *x = lwi_py_read(call, ARG_X, NUMBERS);
    py_folding folding = lwi_py_folding(call, x);
    grouping groups;
    group(call, x, ANY_ORDER, &groups);
    if ((folding.op == LW_MIN || folding.op == LW_MAX) && call->given[ARG_INITIAL] == NULL) {
        refuse_empty(call, x, &groups);
    }
    folding.output.outer = groups.dims;
    py_array *output = lwi_py_output(call, folding.output);
    py_number initial;
    lw_reduce_options options;
    lw_reduce_options_init(&options);
    options.widen = output->type != folding.type;
    options.initial = lwi_py_initial(call, folding.op, output, &initial);
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_reduce(call->context, folding.op, folding.type, x->data, groups.shape,
                                   output->data, &options));
    }
    return lwi_py_result(call, output);
}

const char lwi_py_minmax_doc[] = "minmax(x, axis=None, offsets=None, *, device=None)\n--\n\n"
                                 "Return (minimum, maximum), reading x once.\n\n"
                                 "`axis` and `offsets` make groups as they do for reduce.";

PyObject *lwi_py_minmax(py_call *call) {
    py_array *x = lwi_py_read(call, ARG_X, NUMBERS);
    grouping groups;
    group(call, x, ANY_ORDER, &groups);
    refuse_empty(call, x, &groups);
    py_array *bounds[2];
    bounds[0] = one_for_each(call, groups.dims, x, x->element, ARG_NONE);
    bounds[1] = one_for_each(call, groups.dims, x, x->element, ARG_NONE);
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_minmax(call->context, x->type, x->data, groups.shape, bounds[0]->data,
                                   bounds[1]->data));
    }
    return lwi_py_results(call, bounds, 2);
}

static double as_double(const py_array *x, py_number number) {
    const int unused_bits = 64 - 8 * (int)x->item_size;
    const uint64_t bits = (uint64_t)number.integer;
    switch (x->exchanged_type.code) {
    case DL_FLOAT:
        return x->type == LW_F32 ? number.single : number.real;
    case DL_INT:
        return (double)((int64_t)(bits << unused_bits) >> unused_bits);
    default:
        return (double)bits;
    }
}

void lwi_py_find_range(py_call *call, const py_array *x, double *lowest, double *highest) {
    py_number least = {0};
    py_number greatest = {0};
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_minmax(call->context, x->type, x->data, lw_whole(x->count), &least,
                                   &greatest));
        *lowest = as_double(x, least);
        *highest = as_double(x, greatest);
    }
}

static PyObject *find_places(py_call *call, lw_op op) {
    py_array *x = lwi_py_read(call, ARG_X, NUMBERS);
    const lw_ties ties = lwi_py_ties(call);
    grouping groups;
    group(call, x, COLUMNS, &groups);
    refuse_empty(call, x, &groups);
    py_array *places = one_for_each(call, groups.dims, x, LW_I64, ARG_OUT);
    if (lwi_py_begin(call)) {
        lwi_py_end(call, (op == LW_MIN ? lw_argmin : lw_argmax)(call->context, x->type, x->data,
                                                                groups.shape, ties, places->data));
    }
    return lwi_py_result(call, places);
}

const char lwi_py_argmin_doc[] =
    "argmin(x, axis=None, offsets=None, ties='first', *, out=None, device=None)\n--\n\n"
    "Return the int64 index of the least element, or of a NaN if there is one.\n\n"
    "`axis` and `offsets` make groups as they do for reduce. An index counts from the\n"
    "start of its group, and an empty segment gives -1. `ties` is 'first', 'last' or 'any'.";

PyObject *lwi_py_argmin(py_call *call) {
    return find_places(call, LW_MIN);
}

const char lwi_py_argmax_doc[] =
    "argmax(x, axis=None, offsets=None, ties='first', *, out=None, device=None)\n--\n\n"
    "Return the int64 index of the greatest element, or of a NaN. See argmin.";

PyObject *lwi_py_argmax(py_call *call) {
    return find_places(call, LW_MAX);
}

/* A key-value reduction while its arguments are gathered. */
typedef struct contest {
    const py_array *first;
    grouping groups;
    lw_key keys[LW_MAX_KEYS];
    lw_column columns[LW_MAX_COLUMNS];
    py_array *outputs[2 * LW_MAX_KEYS + LW_MAX_COLUMNS];
    int key_count;
    int column_count;
    int output_count;
} contest;

static Py_ssize_t count_several(PyObject *given) {
    return given == NULL ? 0 : PyTuple_Check(given) ? PyTuple_Size(given) : 1;
}

/* Item i of a tuple, or else the argument itself. */
static PyObject *one_of_several(PyObject *given, Py_ssize_t i) {
    PyObject *item = given != NULL && PyTuple_Check(given) ? PyTuple_GetItem(given, i) : given;
    return item != Py_None ? item : NULL;
}

static void *add_output(py_call *call, contest *all, const py_array *model, int element) {
    const py_output wanted = {.model = model,
                              .element = element,
                              .outer = all->groups.dims,
                              .inner = dims_from(model, all->first->ndim)};
    all->outputs[all->output_count] = lwi_py_output(call, wanted);
    return all->outputs[all->output_count++]->data;
}

static void add_columns(py_call *call, contest *all, lw_key *key, PyObject *columns) {
    const Py_ssize_t count = count_several(columns);
    if (count > LW_MAX_COLUMNS - all->column_count) {
        lwi_py_fail(call, PyExc_ValueError, ARG_VALUES, "has more than %d columns", LW_MAX_COLUMNS);
    }
    key->columns = &all->columns[all->column_count];
    for (; key->column_count < count && !call->failed; key->column_count++) {
        call->given[ARG_VALUES] = one_of_several(columns, key->column_count);
        const py_array *values = lwi_py_companion(call, ARG_VALUES, ITEMS, all->first);
        all->columns[all->column_count++] =
            (lw_column){values->data, bytes_from(values, all->first->ndim),
                        add_output(call, all, values, ELEMENT_OTHER)};
    }
}

static void add_key(py_call *call, contest *all) {
    if (all->first == NULL) {
        py_array *first = lwi_py_read(call, ARG_KEYS, NUMBERS);
        if (first->ndim == 0) {
            lwi_py_fail(call, PyExc_ValueError, ARG_KEYS, "must be an array or a tuple of arrays");
        }
        all->first = first;
        group(call, first, DENSE, &all->groups);
        refuse_empty(call, first, &all->groups);
    }
    const py_array *keys =
        all->key_count == 0 ? all->first : lwi_py_companion(call, ARG_KEYS, NUMBERS, all->first);
    lw_key *key = &all->keys[all->key_count++];
    *key = (lw_key){.op = lwi_py_op(call, LW_MIN), .type = keys->type, .keys = keys->data};
    if (key->op != LW_MIN && key->op != LW_MAX) {
        lwi_py_fail(call, PyExc_ValueError, ARG_OP, "must be 'min' or 'max'");
    }
    key->ties = lwi_py_ties(call);
    key->winners = add_output(call, all, keys, keys->element);
    key->indices = add_output(call, all, keys, LW_I64);
    add_columns(call, all, key, call->given[ARG_VALUES]);
}

/* Each key's share of the arguments takes their place in turn. */
static void add_several_keys(py_call *call, contest *all) {
    static const py_parameter shared_out[] = {ARG_KEYS, ARG_VALUES, ARG_OP, ARG_TIES};
    enum { SHARED_COUNT = sizeof shared_out / sizeof *shared_out };
    PyObject *given[SHARED_COUNT];
    const Py_ssize_t count = PyTuple_Size(call->given[ARG_KEYS]);
    if (count < 1 || count > LW_MAX_KEYS) {
        lwi_py_fail(call, PyExc_ValueError, ARG_KEYS, "must be 1 to %d arrays", LW_MAX_KEYS);
    }
    for (int i = 0; i < SHARED_COUNT; i++) {
        given[i] = call->given[shared_out[i]];
        if (given[i] != NULL && PyTuple_Check(given[i]) && PyTuple_Size(given[i]) != count) {
            lwi_py_fail(call, PyExc_ValueError, shared_out[i],
                        "must have an entry for each of the %zd keys", count);
        }
    }
    for (Py_ssize_t key = 0; key < count && !call->failed; key++) {
        for (int i = 0; i < SHARED_COUNT; i++) {
            call->given[shared_out[i]] = one_of_several(given[i], key);
        }
        add_key(call, all);
    }
}

static PyObject *results_by_key(py_call *call, const contest *all) {
    PyObject *results = call->failed ? NULL : PyTuple_New(all->key_count);
    py_array *const *outputs = all->outputs;
    for (int key = 0; results != NULL && key < all->key_count; key++) {
        const int count = 2 + all->keys[key].column_count;
        PyObject *result = lwi_py_results(call, outputs, count);
        if (result == NULL || PyTuple_SetItem(results, key, result) != 0) {
            Py_CLEAR(results);
        }
        outputs += count;
    }
    return results;
}

const char lwi_py_reduce_key_value_doc[] =
    "reduce_key_value(keys, values=None, op='min', axis=None, offsets=None, ties='first', *, "
    "device=None)\n--\n\n"
    "Find the least or greatest key, and return (key, index, *its values).\n\n"
    "`values` is an array or a tuple of arrays, of any type, each with the keys' shape\n"
    "and perhaps further axes. `axis`, `offsets` and `ties` are as for argmin.\n\n"
    "A tuple of up to 10 key arrays is searched in one pass and gives a result for each.\n"
    "`values`, `op` and `ties` are then tuples with an entry for each key, or one value\n"
    "for all. There may be 10 value arrays in total.";

PyObject *lwi_py_reduce_key_value(py_call *call) {
    const bool several = PyTuple_Check(call->given[ARG_KEYS]);
    contest all = {0};
    if (several) {
        add_several_keys(call, &all);
    } else {
        add_key(call, &all);
    }
    if (lwi_py_begin(call)) {
        lwi_py_end(call,
                   lw_reduce_key_value(call->context, all.keys, all.key_count, all.groups.shape));
    }
    return several ? results_by_key(call, &all)
                   : lwi_py_results(call, all.outputs, all.output_count);
}
