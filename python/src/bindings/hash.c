/* Hash tables in capsules, for the classes of _hash.py, which let one thread at a time use each. */
#include "lanewise/hash.h"
#include "functions.h"
#include "internal.h"
#include "lanewise/move.h"

#include <stdlib.h>

static const char capsule_name[] = "lanewise.table";

/* One of its three tables is not NULL. */
typedef struct py_table {
    lw_map *map;
    lw_id_table *ids;
    lw_multimap *multimap;
    int gpu; /* or ON_HOST */
    int key_element;
    int value_element;
    int64_t pairs;         /* in a multimap */
    bool on_other_streams; /* than the default one, which is all that its owner waits for */
} py_table;

static void free_table(PyObject *capsule) {
    py_table *table = PyCapsule_GetPointer(capsule, capsule_name);
    if (table->gpu == ON_HOST || !lwi_py_cuda_is_lost()) {
        lwi_py_keep_gpu_blocks(!table->on_other_streams);
        lw_map_destroy(table->map);
        lw_id_table_destroy(table->ids);
        lw_multimap_destroy(table->multimap);
        lwi_py_keep_gpu_blocks(false);
    }
    free(table);
}

static bool is_integer(int element) {
    return element <= LW_U64;
}

static bool fits(py_number number, lw_type from, lw_type to) {
    const int from_bits = 8 * (int)lw_type_size(from);
    const int spare_bits = 64 - 8 * (int)lw_type_size(to);
    const uint64_t top = (uint64_t)number.integer << (64 - from_bits);
    const bool to_signed = to == LW_I32 || to == LW_I64;
    if (from % 2 == LW_I8 && (int64_t)top < 0) {
        return to_signed && (int64_t)top >> (64 - from_bits) >= INT64_MIN >> spare_bits;
    }
    return top >> (64 - from_bits) <= UINT64_MAX >> (spare_bits + to_signed);
}

/* Gives an array the table's element, unless that would change an integer. */
static void convert(py_call *call, py_array *array, int element) {
    if (call->failed || array->element == element) {
        return;
    }
    if (is_integer(element) && array->count != 0) {
        if (!is_integer(array->element)) {
            lwi_py_fail(call, PyExc_TypeError, array->parameter, "must hold integers");
        }
        py_number least = {0};
        py_number greatest = {0};
        if (lwi_py_begin(call)) {
            lwi_py_end(call, lw_minmax(call->context, array->type, array->data,
                                       lw_whole(array->count), &least, &greatest));
        }
        if (!fits(least, array->type, element) || !fits(greatest, array->type, element)) {
            lwi_py_fail(call, PyExc_ValueError, array->parameter,
                        "holds a number that is outside the table's type, %s",
                        lwi_py_element_name(element));
        }
    }
    if (!call->failed) {
        lwi_py_cast(call, array, element);
        lwi_py_arrange(call, array, (py_move){0}, DENSE);
    }
}

static py_table *read_table(py_call *call) {
    static py_table none = {.gpu = ON_HOST};
    py_table *table = PyCapsule_GetPointer(call->given[ARG_TABLE], capsule_name);
    call->failed |= table == NULL;
    return table != NULL ? table : &none;
}

/* The call's arrays must have been read. */
static void join_table(py_call *call, py_table *table) {
    lwi_py_join(call, table->gpu, "table");
    table->on_other_streams |= call->stream != NULL;
}

static py_array *read_keys(py_call *call, py_table *table, py_parameter parameter) {
    py_array *keys = lwi_py_input(call, parameter, INDICES);
    join_table(call, table);
    convert(call, keys, table->key_element);
    return keys;
}

static py_array *beside(py_call *call, const py_array *keys, int element) {
    return lwi_py_output(call, (py_output){keys, element, .outer = dims_of(keys)});
}

static void fill_table(py_call *call, py_table *table, const py_array *keys, const py_array *values,
                       const lw_hash_options *options) {
    const bool repeats = lwi_py_flag(call, ARG_REPEATS);
    lw_context *owner = lwi_py_owner(call);
    if (values != NULL && !repeats && values->item_size < 4) {
        lwi_py_fail(call, PyExc_TypeError, ARG_VALUES, "must hold numbers of 32 or 64 bits");
    }
    if (!lwi_py_begin(call)) {
        return;
    }
    lw_context *context = call->context;
    lw_status status = LW_OK;
    if (values == NULL) {
        status = lw_id_table_create(owner, keys->type, LW_I64, options, &table->ids);
    } else if (!repeats) {
        status = lw_map_create(owner, keys->type, values->item_size, options, &table->map);
    } else {
        status =
            lw_multimap_create(owner, keys->type, values->item_size, options, &table->multimap);
    }
    if (status == LW_OK && values != NULL) {
        status = repeats
                     ? lw_multimap_assign(context, table->multimap, keys->data, values->data,
                                          keys->count)
                     : lw_map_insert(context, table->map, keys->data, values->data, keys->count);
    }
    lwi_py_end(call, status);
}

const char lwi_py__table_create_doc[] =
    "_table_create(keys, load, seed, values=None, repeats=False, device=None)\n--\n\n"
    "Return a map, a multimap or an empty id table, and an empty array of the keys' kind.";

PyObject *lwi_py__table_create(py_call *call) {
    const py_array *keys = lwi_py_input(call, ARG_KEYS, INDICES);
    const py_array *values =
        call->given[ARG_VALUES] != NULL ? lwi_py_companion(call, ARG_VALUES, NUMBERS, keys) : NULL;
    lw_hash_options options;
    lw_hash_options_init(&options);
    py_number number = {0};
    (void)lwi_py_number(call, ARG_LOAD, LW_F64, &number);
    options.load = number.real;
    (void)lwi_py_number(call, ARG_SEED, LW_U64, &number);
    options.seed = (uint64_t)number.integer;
    const int64_t none = 0;
    PyObject *like =
        lwi_py_result(call, lwi_py_output(call, (py_output){keys, LW_I32, .outer = {&none, 1}}));
    (void)lwi_py_unread_word(call); /* which settles the device */
    py_table *table = call->failed ? NULL : calloc(1, sizeof *table);
    PyObject *capsule = table != NULL ? PyCapsule_New(table, capsule_name, free_table) : NULL;
    if (capsule == NULL) {
        free(table);
        Py_XDECREF(like);
        return call->failed ? NULL : PyErr_NoMemory();
    }
    *table = (py_table){.gpu = call->gpu,
                        .key_element = keys->element,
                        .value_element = values != NULL ? values->element : LW_I64,
                        .pairs = keys->count,
                        .on_other_streams = call->stream != NULL};
    fill_table(call, table, keys, values, &options);
    PyObject *result = call->failed ? NULL : PyTuple_Pack(2, capsule, like);
    Py_DECREF(capsule);
    Py_DECREF(like);
    return result;
}

const char lwi_py__table_insert_doc[] =
    "_table_insert(table, keys, values=None)\n--\n\n"
    "Insert into a map, or into an id table and return the ids.";

PyObject *lwi_py__table_insert(py_call *call) {
    py_table *table = read_table(call);
    py_array *keys = lwi_py_input(call, ARG_KEYS, INDICES);
    py_array *values =
        table->ids == NULL ? lwi_py_companion(call, ARG_VALUES, NUMBERS, keys) : NULL;
    join_table(call, table);
    convert(call, keys, table->key_element);
    call->writes_callers = true; /* so Ctrl-C waits, and never leaves half an insertion */
    if (values == NULL) {
        py_array *ids = beside(call, keys, LW_I64);
        if (lwi_py_begin(call)) {
            lwi_py_end(call, lw_id_table_insert(call->context, table->ids, keys->data, keys->count,
                                                ids->data));
        }
        return lwi_py_result(call, ids);
    }
    convert(call, values, table->value_element);
    if (lwi_py_begin(call)) {
        lwi_py_end(call,
                   lw_map_insert(call->context, table->map, keys->data, values->data, keys->count));
    }
    return call->failed ? NULL : Py_NewRef(Py_None);
}

const char lwi_py__table_find_doc[] = "_table_find(table, queries, missing=None)\n--\n\n"
                                      "Return (values, found), ids, or (starts, lengths).";

PyObject *lwi_py__table_find(py_call *call) {
    py_table *table = read_table(call);
    const py_array *keys = read_keys(call, table, ARG_QUERIES);
    const bool is_map = table->map != NULL;
    py_number number;
    const void *missing = lwi_py_number(call, ARG_MISSING, table->value_element, &number);
    py_array *outputs[] = {beside(call, keys, is_map ? table->value_element : LW_I64), NULL};
    if (table->ids != NULL) {
        if (lwi_py_begin(call)) {
            lwi_py_end(call, lw_id_table_find(call->context, table->ids, keys->data, keys->count,
                                              outputs[0]->data));
        }
        return lwi_py_result(call, outputs[0]);
    }
    outputs[1] = beside(call, keys, is_map ? ELEMENT_BOOL : LW_I64);
    if (lwi_py_begin(call)) {
        void *first = outputs[0]->data;
        void *second = outputs[1]->data;
        lwi_py_end(call, is_map ? lw_map_find(call->context, table->map, keys->data, keys->count,
                                              first, second, missing)
                                : lw_multimap_find(call->context, table->multimap, keys->data,
                                                   keys->count, first, second));
    }
    return lwi_py_results(call, outputs, 2);
}

const char lwi_py__table_erase_doc[] = "_table_erase(table, keys)\n--\n\nRemove keys from a map.";

PyObject *lwi_py__table_erase(py_call *call) {
    py_table *table = read_table(call);
    const py_array *keys = read_keys(call, table, ARG_KEYS);
    call->writes_callers = true;
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_map_erase(call->context, table->map, keys->data, keys->count));
    }
    return call->failed ? NULL : Py_NewRef(Py_None);
}

const char lwi_py__table_reserve_doc[] = "_table_reserve(table, count)\n--\n\nResize a map.";

PyObject *lwi_py__table_reserve(py_call *call) {
    py_table *table = read_table(call);
    const int64_t count = lwi_py_integer(call, ARG_HOW_MANY, 0, 0, LW_MAX_COUNT);
    join_table(call, table);
    call->may_be_long = true;
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_map_reserve(call->context, table->map, count));
    }
    return call->failed ? NULL : Py_NewRef(Py_None);
}

static lw_hash_info describe(py_call *call, const py_table *table) {
    lw_hash_info info = {0};
    lwi_py_check(call, table->map != NULL   ? lw_map_describe(table->map, &info)
                       : table->ids != NULL ? lw_id_table_describe(table->ids, &info)
                                            : lw_multimap_describe(table->multimap, &info));
    return info;
}

const char lwi_py__table_describe_doc[] = "_table_describe(table)\n--\n\nReturn (keys, bytes).";

PyObject *lwi_py__table_describe(py_call *call) {
    const lw_hash_info info = describe(call, read_table(call));
    return call->failed ? NULL
                        : Py_BuildValue("(Ln)", (long long)info.keys, (Py_ssize_t)info.bytes);
}

const char lwi_py__table_contents_doc[] =
    "_table_contents(table, x)\n--\n\n"
    "Return a copy of an id table's keys or a multimap's values, in an array of the kind of x.";

PyObject *lwi_py__table_contents(py_call *call) {
    py_table *table = read_table(call);
    const py_array *like = lwi_py_input(call, ARG_X, ITEMS);
    join_table(call, table);
    const bool keys = table->ids != NULL;
    const int64_t count = keys ? describe(call, table).keys : table->pairs;
    py_array *output =
        lwi_py_output(call, (py_output){like, keys ? table->key_element : table->value_element,
                                        .outer = {&count, 1}});
    /* The table's array may be freed by the next call, on any stream. */
    call->must_wait = true;
    if (lwi_py_begin(call)) {
        const void *held =
            keys ? lw_id_table_keys(table->ids) : lw_multimap_values(table->multimap);
        lwi_py_end(call, lw_copy(call->context, held, bytes_from(output, 0), output->data));
    }
    return lwi_py_result(call, output);
}
