#include "reduce/reduce.h"

#include "core/check.h"

void lw_reduce_options_init(lw_reduce_options *options) {
    if (options != NULL) {
        *options = (lw_reduce_options){.size = sizeof *options};
    }
}

static lw_status run_job(lw_context *context, lwi_reduce_job *job, const char *output_name) {
    const lw_shape *shape = &job->shape;
    LWI_TRY(lwi_check_shape_or_columns(shape));
    const lwi_array arrays[] = {
        lwi_elements("input", &job->input, LWI_READ, lwi_extent(*shape), job->type),
        lwi_offsets_array(&job->shape),
        lwi_elements(output_name, &job->output, LWI_WRITE, shape->groups, job->result_type),
        lwi_elements("maxima", &job->maxima, LWI_WRITE, shape->groups, job->type),
    };
    return lwi_run(context,
                   shape->kind == LW_COLUMNS ? LWI_BACKENDS(lwi_reduce_columns)
                                             : LWI_BACKENDS(lwi_reduce),
                   job, arrays, LWI_COUNT_OF(arrays) - (job->wanted != LWI_BOUNDS));
}

lw_status lw_reduce(lw_context *context, lw_op op, lw_type type, const void *input, lw_shape shape,
                    void *output, const lw_reduce_options *options) {
    lw_reduce_options chosen;
    lw_reduce_options_init(&chosen);
    LWI_TRY(lwi_take_options(&chosen, options));
    LWI_TRY(lwi_check_op(op));
    LWI_TRY(lwi_check_type(type));
    const lw_type result_type = chosen.widen ? lw_widened(op, type) : type;
    lwi_reduce_job job = {.op = op,
                          .type = type,
                          .result_type = result_type,
                          .input = input,
                          .shape = shape,
                          .initial = lwi_initial(op, result_type, chosen.initial),
                          .output = output};
    return run_job(context, &job, "output");
}

lw_status lw_minmax(lw_context *context, lw_type type, const void *input, lw_shape shape,
                    void *minima, void *maxima) {
    LWI_TRY(lwi_check_type(type));
    lwi_reduce_job job = {.wanted = LWI_BOUNDS,
                          .op = LW_MIN,
                          .type = type,
                          .result_type = type,
                          .input = input,
                          .shape = shape,
                          .initial = lwi_identity(LW_MIN, type),
                          .output = minima,
                          .maxima = maxima};
    return run_job(context, &job, "minima");
}

static lw_status check_key(lw_op op, lw_type type, lw_ties ties) {
    if (op != LW_MIN && op != LW_MAX) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "op: a key is compared by LW_MIN or LW_MAX");
    }
    LWI_TRY(lwi_check_type(type));
    return lwi_check_range("ties", ties, LW_TIES_FIRST, LW_TIES_ANY);
}

static lw_status find_winners(lw_context *context, lw_op op, lw_type type, const void *input,
                              lw_shape shape, lw_ties ties, int64_t *indices) {
    LWI_TRY(check_key(op, type, ties));
    lwi_reduce_job job = {.wanted = ties == LW_TIES_LAST ? LWI_LAST_PLACES : LWI_FIRST_PLACES,
                          .op = op,
                          .type = type,
                          .result_type = LW_I64,
                          .input = input,
                          .shape = shape,
                          .initial = {.i64 = -1},
                          .output = indices};
    return run_job(context, &job, "indices");
}

lw_status lw_argmin(lw_context *context, lw_type type, const void *input, lw_shape shape,
                    lw_ties ties, int64_t *indices) {
    return find_winners(context, LW_MIN, type, input, shape, ties, indices);
}

lw_status lw_argmax(lw_context *context, lw_type type, const void *input, lw_shape shape,
                    lw_ties ties, int64_t *indices) {
    return find_winners(context, LW_MAX, type, input, shape, ties, indices);
}

/* A key-value job and its arrays while they are gathered. */
typedef struct key_value_call {
    lwi_key_value_job job;
    int column_count;
    lwi_array arrays[1 + 3 * LW_MAX_KEYS + 2 * LW_MAX_COLUMNS];
    int array_count;
} key_value_call;

static lw_status add_column(key_value_call *call, const lw_column *given) {
    LWI_TRY(lwi_check_item_size("value_size", given->value_size));
    lw_column *column = &call->job.columns[call->column_count++];
    *column = *given;
    const lw_shape shape = call->job.shape;
    call->arrays[call->array_count++] =
        lwi_items("values", &column->values, LWI_READ, lwi_extent(shape), column->value_size);
    call->arrays[call->array_count++] = lwi_items("a column's winners", &column->winners, LWI_WRITE,
                                                  shape.groups, column->value_size);
    return LW_OK;
}

static lw_status add_key(key_value_call *call, const lw_key *given) {
    LWI_TRY(check_key(given->op, given->type, given->ties));
    LWI_TRY(lwi_check_range("column_count", given->column_count, 0,
                            LW_MAX_COLUMNS - call->column_count));
    lwi_key *key = &call->job.keys[call->job.key_count++];
    *key = (lwi_key){.op = given->op,
                     .type = given->type,
                     .ties = given->ties,
                     .first_column = call->column_count,
                     .column_count = given->column_count,
                     .keys = given->keys,
                     .winners = given->winners,
                     .indices = given->indices};
    const lw_shape shape = call->job.shape;
    call->arrays[call->array_count++] =
        lwi_elements("keys", &key->keys, LWI_READ, lwi_extent(shape), key->type);
    call->arrays[call->array_count++] = lwi_elements(
        "winners", &key->winners, LWI_WRITE, key->winners != NULL ? shape.groups : 0, key->type);
    call->arrays[call->array_count++] = lwi_elements(
        "indices", &key->indices, LWI_WRITE, key->indices != NULL ? shape.groups : 0, LW_I64);
    for (int i = 0; i < given->column_count; i++) {
        LWI_TRY(lwi_check_pointer("columns", given->columns));
        LWI_TRY(add_column(call, &given->columns[i]));
    }
    return LW_OK;
}

lw_status lw_reduce_key_value(lw_context *context, const lw_key *keys, int key_count,
                              lw_shape shape) {
    LWI_TRY(lwi_check_pointer("keys", keys));
    LWI_TRY(lwi_check_range("key_count", key_count, 1, LW_MAX_KEYS));
    LWI_TRY(lwi_check_shape(shape));
    key_value_call call = {.job = {.shape = shape}};
    call.arrays[call.array_count++] = lwi_offsets_array(&call.job.shape);
    for (int i = 0; i < key_count; i++) {
        LWI_TRY(add_key(&call, &keys[i]));
    }
    return lwi_run(context, LWI_BACKENDS(lwi_key_value), &call.job, call.arrays, call.array_count);
}
