/* Cut a row into groups. Its top k keys lie in the k groups whose least keys come first, because
 * any other key has one from each of those before it. So top-k of the groups' minima, and then of
 * those groups' keys, gives the answer. Both are much shorter rows, and short rows are sorted.
 *
 * The keys are read once, and the time hardly depends on their order or their values. */
#include "top_k/top_k.h"

#include "core/check.h"
#include "core/portable.h"
#include "lanewise/top_k.h"

/* Tuning. */
enum {
    LEAST_KEYS_PER_PICK = 16, /* with fewer, the two shorter rows save too little */
    TINY_ROW = 32,
    SHORT_ROW = 4096,
    SMALL_SHARE = 16 /* a short row that is this much shorter than the input's costs little */
};

typedef struct selection {
    lw_context *context;
    const lwi_top_k_job *job;
    const lwi_top_k_device *device;
    char *unused; /* scratch memory */
} selection;

/* Makes the two shorter rows about equal. 0 if the row is to be sorted. */
static int choose_group_bits(const selection *work, int64_t length) {
    const lw_shape input = work->job->rows.shape;
    const int64_t keys_per_pick = length / work->job->k;
    const bool cheap =
        length <= input.length / SMALL_SHARE || length * input.groups <= work->device->few_keys;
    if (keys_per_pick < LEAST_KEYS_PER_PICK || length <= (cheap ? SHORT_ROW : TINY_ROW)) {
        return 0;
    }
    return (int)lwi_min((64 - __builtin_clzll((uint64_t)keys_per_pick)) / 2, LWI_MOST_GROUP_BITS);
}

static lw_type number_type(const selection *work) {
    return lw_type_size(work->job->rows.type) == 8 ? LW_U64 : LW_U32;
}

static size_t row_bytes(const selection *work, int64_t length, lw_type type) {
    const int64_t count = work->job->rows.shape.groups * length;
    return (size_t)lwi_round_up(count * (int64_t)lw_type_size(type), LWI_ALIGNMENT);
}

/* An argsort's output has its input's pitch. */
static size_t scratch_bytes(const selection *work, int64_t length, int64_t pitch) {
    const int bits = choose_group_bits(work, length);
    if (bits == 0) {
        return row_bytes(work, pitch, LW_I64);
    }
    const int64_t groups = lwi_group_count(length, bits);
    const int64_t kept = work->job->k << bits;
    return row_bytes(work, groups, number_type(work)) + scratch_bytes(work, groups, groups) +
           row_bytes(work, kept, number_type(work)) + scratch_bytes(work, kept, kept);
}

static void *take_rows(selection *work, int64_t length, lw_type type) {
    void *memory = work->unused;
    work->unused += row_bytes(work, length, type);
    return memory;
}

/* Keys alone are sorted in place. */
static lw_status sort_rows(const selection *work, lwi_key_rows rows, int64_t *indices) {
    const lwi_segmented_job sort = {{.type = rows.type,
                                     .order = rows.order,
                                     .count = lwi_extent(rows.shape),
                                     .keys = rows.keys,
                                     .sorted_keys = indices == NULL ? (void *)rows.keys : NULL,
                                     .value_size = indices == NULL ? 0 : sizeof *indices,
                                     .sorted_values = indices},
                                    rows.shape};
    return work->device->sort(work->context, &sort);
}

static lwi_key_rows unsigned_rows(lw_type type, const void *keys, lw_shape shape) {
    return (lwi_key_rows){type, {0, type == LW_U64 ? UINT64_MAX : UINT32_MAX}, keys, shape};
}

static lw_status pick_numbers(selection *work, const void *numbers, int64_t length,
                              lwi_picks *picks);

/* Does all but the step's write_picks. */
static lw_status narrow_down(selection *work, lwi_top_k_step *step) {
    const lw_shape shape = step->job.rows.shape;
    step->group_bits = choose_group_bits(work, shape.length);
    if (step->group_bits == 0) {
        step->picks = (lwi_picks){take_rows(work, shape.pitch, LW_I64), shape.pitch};
        return sort_rows(work, step->job.rows, step->picks.positions);
    }
    const int64_t k = step->job.k;
    const int64_t groups = lwi_group_count(shape.length, step->group_bits);
    step->numbers = take_rows(work, groups, number_type(work));
    LWI_TRY(work->device->find_minima(work->context, step));
    LWI_TRY(pick_numbers(work, step->numbers, groups, &step->groups));
    if (k > 1) {
        const lw_shape chosen = lw_rows(shape.groups, k, step->groups.pitch);
        LWI_TRY(sort_rows(work, unsigned_rows(LW_U64, step->groups.positions, chosen), NULL));
    }
    step->numbers = take_rows(work, k << step->group_bits, number_type(work));
    LWI_TRY(work->device->gather_groups(work->context, step));
    return pick_numbers(work, step->numbers, k << step->group_bits, &step->picks);
}

static lw_status pick_numbers(selection *work, const void *numbers, int64_t length,
                              lwi_picks *picks) {
    const lw_shape shape = lw_rows(work->job->rows.shape.groups, length, length);
    lwi_top_k_step step = {
        .job = {.rows = unsigned_rows(number_type(work), numbers, shape), .k = work->job->k}};
    LWI_TRY(narrow_down(work, &step));
    *picks = step.picks;
    step.job.indices = step.picks.positions;
    step.index_pitch = step.picks.pitch;
    return step.group_bits == 0 ? LW_OK : work->device->write_picks(work->context, &step);
}

lw_status lwi_select_top_k(lw_context *context, const lwi_top_k_job *job,
                           const lwi_top_k_device *device) {
    const lw_shape shape = job->rows.shape;
    if (shape.groups == 0 || job->k == 0) {
        return LW_OK;
    }
    selection work = {context, job, device, NULL};
    void *memory = NULL;
    LWI_TRY(lwi_device_scratch(context, scratch_bytes(&work, shape.length, shape.pitch), &memory));
    work.unused = memory;
    lwi_top_k_step step = {.job = *job, .index_pitch = job->k};
    LWI_TRY(narrow_down(&work, &step));
    return device->write_picks(context, &step);
}

lw_status lw_top_k(lw_context *context, lw_type type, const void *keys, lw_shape shape, int64_t k,
                   void *top_keys, int64_t *indices, const lw_sort_options *options) {
    lwi_top_k_job job = {{.type = type, .keys = keys, .shape = shape}, k, top_keys, indices};
    LWI_TRY(lwi_choose_order(type, options, &job.rows.order));
    LWI_TRY(lwi_check_shape(shape));
    if (shape.kind != LW_ROWS) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "shape: top-k takes rows, not segments");
    }
    LWI_TRY(lwi_check_range("k", k, 0, shape.length));
    if (shape.groups == 1) {
        job.rows.shape.pitch = shape.length;
    }
    const int64_t count = shape.groups * k;
    const lwi_array arrays[] = {
        lwi_elements("keys", &job.rows.keys, LWI_READ, lwi_extent(shape), type),
        lwi_elements("top_keys", &job.top_keys, LWI_WRITE, top_keys != NULL ? count : 0, type),
        lwi_elements("indices", &job.indices, LWI_WRITE, indices != NULL ? count : 0, LW_I64),
    };
    return lwi_run(context, LWI_BACKENDS(lwi_top_k), &job, arrays, LWI_COUNT_OF(arrays));
}
