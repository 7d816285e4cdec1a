#include "lanewise/merge.h"
#include "functions.h"

static py_array *as_vector(py_call *call, py_array *array) {
    if (array->ndim != 1) {
        lwi_py_fail(call, PyExc_ValueError, array->parameter, "must have one dimension, not %d",
                    array->ndim);
    }
    return array;
}

static py_array *read_vector(py_call *call, py_parameter parameter, py_contents contents) {
    return as_vector(call, lwi_py_input(call, parameter, contents));
}

/* A new array of the model's type and row shape, with `count` rows. */
static py_array *rows_like(py_call *call, const py_array *model, int64_t count) {
    return lwi_py_output(call, (py_output){.model = model,
                                           .element = model->element,
                                           .outer = {&count, 1},
                                           .inner = dims_from(model, 1)});
}

static py_array *read_values(py_call *call, const py_array *keys) {
    py_array *values = lwi_py_companion(call, ARG_VALUES, ITEMS, keys);
    const size_t size = bytes_from(values, 1);
    if (size < 1 || size > LW_MAX_VALUE_SIZE) {
        lwi_py_fail(call, PyExc_ValueError, ARG_VALUES, "has %zu bytes for each key, not 1 to %d",
                    size, LW_MAX_VALUE_SIZE);
    }
    return values;
}

typedef struct key_columns {
    int count;
    const py_array *keys[LW_MAX_SORT_COLUMNS];
    lw_sort_column columns[LW_MAX_SORT_COLUMNS];
} key_columns;

/* Each column's share of the arguments takes their place in turn. */
static void read_each_column(py_call *call, PyObject *keys, PyObject *directions,
                             key_columns *all) {
    const Py_ssize_t count = PyTuple_Size(keys);
    if (count < 1 || count > LW_MAX_SORT_COLUMNS) {
        lwi_py_fail(call, PyExc_ValueError, ARG_KEYS, "must be 1 to %d arrays",
                    LW_MAX_SORT_COLUMNS);
    } else if (directions != NULL && PyTuple_Size(directions) != count) {
        lwi_py_fail(call, PyExc_ValueError, ARG_DESCENDING,
                    "must have an entry for each of the %zd columns", count);
    }
    for (int i = 0; i < count && !call->failed; i++) {
        call->given[ARG_KEYS] = PyTuple_GetItem(keys, i);
        if (directions != NULL) {
            call->given[ARG_DESCENDING] = PyTuple_GetItem(directions, i);
        }
        const py_array *column = i == 0 ? read_vector(call, ARG_KEYS, NUMBERS)
                                        : lwi_py_companion(call, ARG_KEYS, NUMBERS, all->keys[0]);
        all->keys[all->count] = column;
        all->columns[all->count++] =
            (lw_sort_column){column->type, lwi_py_flag(call, ARG_DESCENDING), column->data, NULL};
    }
}

/* A new tuple of a list's or a tuple's items, or else NULL. Reading arrays could change a list. */
static PyObject *several(py_call *call, py_parameter parameter) {
    PyObject *given = call->given[parameter];
    if (call->failed || given == NULL || !(PyTuple_Check(given) || PyList_Check(given))) {
        return NULL;
    }
    PyObject *items = PySequence_Tuple(given);
    call->failed = items == NULL;
    return items;
}

static bool read_columns(py_call *call, key_columns *all) {
    PyObject *keys = several(call, ARG_KEYS);
    PyObject *directions = several(call, ARG_DESCENDING);
    if (keys == NULL) {
        lwi_py_fail(call, PyExc_TypeError, ARG_KEYS, "must be a tuple or a list of arrays");
    } else {
        read_each_column(call, keys, directions, all);
    }
    Py_XDECREF(keys);
    Py_XDECREF(directions);
    return all->count > 0 && !call->failed;
}

const char lwi_py_sort_columns_doc[] =
    "sort_columns(keys, values=None, descending=False, *, device=None)\n--\n\n"
    "Sort rows by several columns, and return a tuple of the columns, then any values.\n\n"
    "`keys` holds 1 to 16 arrays of one length, each of its own type. The first decides\n"
    "(numpy.lexsort starts from the last), the second breaks its ties, and so on. Rows\n"
    "that tie in all keep their order. `descending` is one flag, or one for each column.\n"
    "Keys compare, and `values` is, as for sort.";

PyObject *lwi_py_sort_columns(py_call *call) {
    key_columns all = {0};
    if (!read_columns(call, &all)) {
        return NULL;
    }
    const int64_t count = all.keys[0]->count;
    const py_array *values =
        call->given[ARG_VALUES] != NULL ? read_values(call, all.keys[0]) : NULL;
    py_array *outputs[LW_MAX_SORT_COLUMNS + 1];
    for (int i = 0; i < all.count; i++) {
        outputs[i] = rows_like(call, all.keys[i], count);
        all.columns[i].sorted = outputs[i]->data;
    }
    outputs[all.count] = values != NULL ? rows_like(call, values, count) : NULL;
    if (lwi_py_begin(call)) {
        lwi_py_end(call, values == NULL ? lw_sort_columns(call->context, all.columns, all.count, 0,
                                                          NULL, count, NULL)
                                        : lw_sort_columns(call->context, all.columns, all.count,
                                                          bytes_from(values, 1), values->data,
                                                          count, outputs[all.count]->data));
    }
    return lwi_py_results(call, outputs, all.count + (values != NULL));
}

static py_array *indices_like(py_call *call, const py_array *model, py_dims dims) {
    return lwi_py_output(
        call, (py_output){.model = model, .element = LW_I64, .outer = dims, .out = ARG_OUT});
}

const char lwi_py_argsort_columns_doc[] =
    "argsort_columns(keys, descending=False, *, out=None, device=None)\n--\n\n"
    "Return the int64 indices that put rows in order by several columns. See sort_columns.";

PyObject *lwi_py_argsort_columns(py_call *call) {
    key_columns all = {0};
    if (!read_columns(call, &all)) {
        return NULL;
    }
    py_array *indices = indices_like(call, all.keys[0], dims_of(all.keys[0]));
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_argsort_columns(call->context, all.columns, all.count, indices->count,
                                            LW_I64, indices->data));
    }
    return lwi_py_result(call, indices);
}

static PyObject *merge_pairs(py_call *call, const py_array *a, const py_array *b, py_array *merged,
                             const lw_merge_options *options) {
    PyObject *given = call->given[ARG_VALUES];
    if (!PyTuple_Check(given) || PyTuple_Size(given) != 2) {
        lwi_py_fail(call, PyExc_TypeError, ARG_VALUES, "must be a tuple (a's, b's)");
        return NULL;
    }
    call->given[ARG_VALUES] = PyTuple_GetItem(given, 0);
    const py_array *a_values = read_values(call, a);
    call->given[ARG_VALUES] = PyTuple_GetItem(given, 1);
    const py_array *b_values = read_values(call, b);
    lwi_py_expect_element(call, b_values, a_values, a_values->element);
    lwi_py_expect_shape(call, b_values, dims_of(b), dims_from(a_values, 1));
    py_array *outputs[] = {merged, rows_like(call, a_values, merged->count)};
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_merge_pairs(call->context, a->type, bytes_from(a_values, 1), a->data,
                                        a_values->data, a->count, b->data, b_values->data, b->count,
                                        merged->data, outputs[1]->data, options));
    }
    return lwi_py_results(call, outputs, 2);
}

const char lwi_py_merge_doc[] =
    "merge(a, b, values=None, descending=False, *, device=None)\n--\n\n"
    "Merge two sorted arrays of one type, and return the keys, or (keys, values).\n\n"
    "Among equal keys, those of `a` come first. `values` is a tuple of an array for each.\n"
    "An input that is not in the order that sort gives is a ValueError.";

PyObject *lwi_py_merge(py_call *call) {
    const py_array *a = read_vector(call, ARG_A, NUMBERS);
    const py_array *b = as_vector(call, lwi_py_input_like(call, ARG_B, a));
    lw_merge_options options;
    lw_merge_options_init(&options);
    options.descending = lwi_py_flag(call, ARG_DESCENDING);
    py_array *merged = rows_like(call, a, a->count + b->count);
    call->must_wait = true;
    if (call->given[ARG_VALUES] != NULL) {
        return merge_pairs(call, a, b, merged, &options);
    }
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_merge(call->context, a->type, a->data, a->count, b->data, b->count,
                                  merged->data, &options));
    }
    return lwi_py_result(call, merged);
}

const char lwi_py_search_sorted_doc[] =
    "search_sorted(keys, queries, right=False, descending=False, *, out=None, device=None)\n--\n\n"
    "Return the int64 places where the queries could be inserted in the sorted keys.\n\n"
    "A query goes before the keys that equal it, or with `right` after them. The queries\n"
    "have any shape and the keys' type. The keys' order is not checked.";

PyObject *lwi_py_search_sorted(py_call *call) {
    const py_array *keys = read_vector(call, ARG_KEYS, NUMBERS);
    const py_array *queries = lwi_py_input_like(call, ARG_QUERIES, keys);
    lw_search_options options;
    lw_search_options_init(&options);
    options.right = lwi_py_flag(call, ARG_RIGHT);
    options.descending = lwi_py_flag(call, ARG_DESCENDING);
    py_array *indices = indices_like(call, queries, dims_of(queries));
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_search_sorted(call->context, keys->type, keys->data, keys->count,
                                          queries->data, queries->count, LW_I64, indices->data,
                                          &options));
    }
    return lwi_py_result(call, indices);
}
