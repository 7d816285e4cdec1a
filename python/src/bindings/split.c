#include "lanewise/split.h"
#include "functions.h"

static void require(py_call *call, py_parameter parameter, bool wanted, const char *mapper) {
    if (wanted != (call->given[parameter] != NULL)) {
        lwi_py_fail(call, PyExc_TypeError, parameter, "%s buckets='%s'",
                    wanted ? "is needed with" : "goes only with", mapper);
    }
}

static lw_mapper read_ids(py_call *call, const py_array *keys) {
    const py_array *ids = lwi_py_input(call, ARG_BUCKETS, NUMBERS);
    if (ids->exchanged_type.code == DL_FLOAT && ids->count != 0) {
        lwi_py_fail(call, PyExc_TypeError, ARG_BUCKETS, "must hold integers");
    }
    lwi_py_expect_shape(call, ids, dims_of(keys), (py_dims){0});
    return lw_by_ids(ids->count != 0 ? ids->type : LW_U8, ids->data);
}

static lw_mapper read_splitters(py_call *call, const py_array *keys, int64_t count) {
    const py_array *splitters = lwi_py_input_like(call, ARG_SPLITTERS, keys);
    const int64_t needed = count - 1;
    lwi_py_expect_shape(call, splitters, (py_dims){&needed, 1}, (py_dims){0});
    return lw_by_splitters(splitters->data);
}

static lw_mapper read_mapper(py_call *call, const py_array *keys, int64_t count) {
    static const char *const words[] = {"bits", "modulo", "ranges", "splitters", NULL};
    PyObject *given = call->given[ARG_BUCKETS];
    lw_mapper mapper = {.kind = LW_BY_IDS};
    if (given != NULL && PyUnicode_Check(given)) {
        mapper.kind =
            LW_BY_BITS + lwi_py_choice(call, ARG_BUCKETS, words,
                                       "ids, 'bits', 'modulo', 'ranges' or 'splitters'", 0);
    }
    require(call, ARG_RANGE, mapper.kind == LW_BY_RANGES, "ranges");
    require(call, ARG_SPLITTERS, mapper.kind == LW_BY_SPLITTERS, "splitters");
    if (mapper.kind != LW_BY_BITS) {
        require(call, ARG_BEGIN_BIT, false, "bits");
    }
    mapper.begin_bit = (int)lwi_py_integer(call, ARG_BEGIN_BIT, 0, 0, 64);
    if (mapper.kind == LW_BY_RANGES && !call->failed) {
        lwi_py_range(call, &mapper.lower, &mapper.upper);
    }
    call->must_wait |= mapper.kind == LW_BY_IDS || mapper.kind == LW_BY_SPLITTERS;
    return mapper.kind == LW_BY_IDS         ? read_ids(call, keys)
           : mapper.kind == LW_BY_SPLITTERS ? read_splitters(call, keys, count)
                                            : mapper;
}

static py_array *new_array(py_call *call, const py_array *model, int element, py_dims dims) {
    return lwi_py_output(call, (py_output){.model = model, .element = element, .outer = dims});
}

const char lwi_py_multisplit_doc[] =
    "multisplit(keys, buckets, count, values=None, *, begin_bit=None, range=None, splitters=None, "
    "device=None)\n--\n\n"
    "Group keys into `count` buckets, and return (keys, offsets) or (keys, values, offsets).\n\n"
    "Bucket b is keys[offsets[b]:offsets[b + 1]], in input order. `buckets` is an array with\n"
    "each key's bucket, or the name of a mapper:\n"
    "  'bits'       (key >> begin_bit) % count, where count is a power of two\n"
    "  'modulo'     key % count\n"
    "  'ranges'     equal parts of range=(lower, upper); keys outside go to the ends\n"
    "  'splitters'  the number of the count - 1 sorted `splitters` that are <= key\n"
    "`values` has 1 to 16 bytes of any type for each key.";

PyObject *lwi_py_multisplit(py_call *call) {
    const py_array *keys = lwi_py_input(call, ARG_KEYS, NUMBERS);
    if (keys->ndim != 1) {
        lwi_py_fail(call, PyExc_ValueError, ARG_KEYS, "must have one dimension");
    }
    const int64_t count = lwi_py_integer(call, ARG_HOW_MANY, 1, 1, LW_MAX_BINS);
    const int64_t offset_count = count + 1;
    const lw_mapper mapper = read_mapper(call, keys, count);
    const py_array *values = call->given[ARG_VALUES] != NULL ? lwi_py_carried(call, keys) : NULL;
    py_array *outputs[3] = {new_array(call, keys, keys->element, dims_of(keys))};
    int output_count = 1;
    if (values != NULL) {
        outputs[output_count++] = new_array(call, values, ELEMENT_OTHER, dims_of(values));
    }
    py_array *offsets = new_array(call, keys, LW_I64, (py_dims){&offset_count, 1});
    outputs[output_count++] = offsets;
    if (lwi_py_begin(call)) {
        lwi_py_end(call, values == NULL
                             ? lw_multisplit(call->context, keys->type, keys->data, keys->count,
                                             mapper, count, outputs[0]->data, offsets->data)
                             : lw_multisplit_pairs(call->context, keys->type, keys->data,
                                                   bytes_from(values, 1), values->data, keys->count,
                                                   mapper, count, outputs[0]->data,
                                                   outputs[1]->data, offsets->data));
    }
    return lwi_py_results(call, outputs, output_count);
}
