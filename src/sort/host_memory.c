/* The start of a CPU sort, which takes all its memory in one block before anything is written. */
#include "sort/host_sort.h"
#include "sort/host_split.h"

_Static_assert(LWI_TALLIES *LWI_SORT_MOST_BUCKETS <= LWI_SORT_LARGE_LEAF, "tallies fit a room");

enum { ROOM_SHARE = 16 }; /* the threads' rooms may take the input's size over this */

static size_t aligned(size_t bytes) {
    return (size_t)lwi_round_up((int64_t)bytes, LWI_ALIGNMENT);
}

/* Rooms grow with the input, from what one leaf needs to what the widest count does. */
static void size_rooms(lwi_sorter *sorter, int64_t count, int workers) {
    int64_t bytes = (int64_t)lwi_leaf_bytes(sorter, (int)lwi_min(count, LWI_SORT_LARGE_LEAF));
    if (count > LWI_SORT_LARGE_LEAF) {
        const int64_t share =
            count * (int64_t)(sorter->key_size + sorter->value_size) / ROOM_SHARE / workers;
        const int64_t bins = sorter->value_size == 0 ? LWI_SORT_MOST_BINS * sizeof(uint32_t) : 0;
        bytes = lwi_max(bytes, lwi_min(share, bins));
        sorter->spare_keys =
            sorter->argsort ? lwi_min(share / (int64_t)sorter->key_size, LWI_SORT_LONGEST_TASK) : 0;
    }
    sorter->room_bytes = aligned((size_t)bytes);
    sorter->room_pitch =
        sorter->room_bytes + aligned((size_t)sorter->spare_keys * sorter->key_size);
}

lwi_sort_plan lwi_plan_sort(const lwi_sort_job *job, const lwi_sort_kernels *kernels, int workers) {
    lwi_sort_plan plan = {.sorter = {.kernels = kernels,
                                     .key_size = lw_type_size(job->type),
                                     .value_size = job->value_size,
                                     .argsort = job->sorted_keys == NULL,
                                     .floats = lwi_is_float(job->type)},
                          .workers = workers};
    lwi_sorter *sorter = &plan.sorter;
    size_rooms(sorter, job->count, workers);
    const bool splits = job->count > LWI_SORT_LARGE_LEAF;
    const size_t count = (size_t)job->count;
    plan.keys = (size_t)workers * sorter->room_pitch;
    plan.values = plan.keys + (splits || sorter->argsort ? aligned(count * sorter->key_size) : 0);
    plan.table = plan.values + (splits ? aligned(count * sorter->value_size) : 0);
    /* A smaller crew may round a part's pieces up further than the whole crew does the input's. */
    const size_t table_rows = splits ? count / LWI_SORT_LONGEST_TASK + (size_t)workers : 0;
    plan.bytes = plan.table + table_rows * LWI_SORT_MOST_BUCKETS * sizeof(int64_t);
    return plan;
}

static lwi_sort_crew set_up(lw_context *context, const lwi_sort_job *job, const lwi_sort_plan *plan,
                            char *memory, lwi_sorter *sorter) {
    *sorter = plan->sorter;
    sorter->keys[LWI_IN_INPUT] = (char *)job->keys;
    sorter->keys[LWI_IN_SCRATCH] = memory + plan->keys;
    sorter->keys[LWI_IN_OUTPUT] = sorter->argsort ? memory + plan->keys : job->sorted_keys;
    sorter->values[LWI_IN_INPUT] = (char *)job->values;
    sorter->values[LWI_IN_SCRATCH] = plan->table != plan->values ? memory + plan->values : NULL;
    sorter->values[LWI_IN_OUTPUT] = job->sorted_values;
    lwi_sort_crew crew = {.sorter = sorter, .workers = plan->workers, .rooms = memory};
    if (context != NULL && job->count > LWI_SORT_LARGE_LEAF) {
        crew.context = context;
        crew.table = (int64_t *)(memory + plan->table);
    }
    return crew;
}

static lwi_sort_range all_of(const lwi_sort_job *job) {
    return (lwi_sort_range){.count = job->count,
                            .side = LWI_IN_INPUT,
                            .floats = lwi_is_float(job->type),
                            .order = job->order};
}

lw_status lwi_sort_as_planned(lw_context *context, const lwi_sort_job *job,
                              const lwi_sort_plan *plan, char *memory) {
    lwi_sorter sorter;
    return lwi_sort_range_with(set_up(context, job, plan, memory, &sorter), all_of(job));
}

lw_status lwi_prepare_sort(lw_context *context, const lwi_sort_job *job,
                           const lwi_sort_kernels *kernels, lwi_sorter *prepared,
                           lwi_sort_crew *whole_crew) {
    const lwi_sort_plan plan =
        lwi_plan_sort(job, kernels, lwi_sort_workers(context->threads, job->count));
    void *memory = NULL;
    LWI_TRY(lwi_host_scratch(context, plan.bytes, &memory));
    *whole_crew = set_up(context, job, &plan, memory, prepared);
    return LW_OK;
}

lw_status lwi_sort_on_host(lw_context *context, const lwi_sort_job *job,
                           const lwi_sort_kernels *kernels) {
    if (job->count == 0) {
        return LW_OK;
    }
    lwi_sorter sorter;
    lwi_sort_crew crew;
    LWI_TRY(lwi_prepare_sort(context, job, kernels, &sorter, &crew));
    return lwi_sort_range_with(crew, all_of(job));
}
