/* The start of a CPU sort, which takes all its memory in one block before anything is written. */
#include "sort/host_sort.h"
#include "sort/host_split.h"

_Static_assert(LWI_TALLIES *LWI_SORT_MOST_BUCKETS <= LWI_SORT_LARGE_LEAF, "tallies fit a room");

static size_t aligned(size_t bytes) {
    return (size_t)lwi_round_up((int64_t)bytes, LWI_ALIGNMENT);
}

/* Rooms grow with the input, from what one leaf needs to what the widest count does. */
static void size_rooms(lwi_sorter *sorter, int64_t count, int workers) {
    int64_t bytes = (int64_t)lwi_leaf_bytes(sorter, (int)lwi_min(count, LWI_SORT_LARGE_LEAF));
    if (count > LWI_SORT_LARGE_LEAF) {
        const int64_t share = count * (int64_t)(sorter->key_size + sorter->value_size) /
                              LWI_SORT_ROOM_SHARE / workers;
        const int64_t bins = sorter->value_size == 0 ? LWI_SORT_MOST_BINS * sizeof(uint32_t) : 0;
        bytes = lwi_max(bytes, lwi_min(share, bins));
        sorter->spare_keys =
            sorter->argsort ? lwi_min(share / (int64_t)sorter->key_size, LWI_SORT_LONGEST_TASK) : 0;
    }
    sorter->room_bytes = aligned((size_t)bytes);
    sorter->room_pitch =
        sorter->room_bytes + aligned((size_t)sorter->spare_keys * sorter->key_size);
}

lw_status lwi_prepare_sort(lw_context *context, const lwi_sort_job *job,
                           const lwi_sort_kernels *kernels, lwi_sorter *prepared,
                           lwi_sort_crew *whole_crew) {
    lwi_sorter sorter = {
        .kernels = kernels,
        .key_size = lw_type_size(job->type),
        .value_size = job->value_size,
        .argsort = job->sorted_keys == NULL,
        .keys = {[LWI_IN_INPUT] = (char *)job->keys, [LWI_IN_OUTPUT] = job->sorted_keys},
        .values = {[LWI_IN_INPUT] = (char *)job->values, [LWI_IN_OUTPUT] = job->sorted_values},
    };
    lwi_sort_crew crew = {.sorter = prepared,
                          .workers = lwi_workers(context, job->count, LWI_SORT_PER_THREAD)};
    size_rooms(&sorter, job->count, crew.workers);
    const bool splits = job->count > LWI_SORT_LARGE_LEAF;
    const size_t room_bytes = (size_t)crew.workers * sorter.room_pitch;
    const size_t key_bytes =
        splits || sorter.argsort ? aligned((size_t)job->count * sorter.key_size) : 0;
    const size_t value_bytes = splits ? aligned((size_t)job->count * sorter.value_size) : 0;
    /* A smaller crew may round a part's pieces up further than the whole crew does the input's. */
    const size_t table_rows =
        splits ? (size_t)(job->count / LWI_SORT_LONGEST_TASK + crew.workers) : 0;
    const size_t table_bytes = table_rows * LWI_SORT_MOST_BUCKETS * sizeof(int64_t);
    void *memory = NULL;
    LWI_TRY(lwi_host_scratch(context, room_bytes + key_bytes + value_bytes + table_bytes, &memory));
    crew.rooms = memory;
    sorter.keys[LWI_IN_SCRATCH] = crew.rooms + room_bytes;
    if (sorter.argsort) {
        sorter.keys[LWI_IN_OUTPUT] = sorter.keys[LWI_IN_SCRATCH];
    }
    if (value_bytes != 0) {
        sorter.values[LWI_IN_SCRATCH] = crew.rooms + room_bytes + key_bytes;
    }
    if (splits) {
        crew.context = context;
        crew.table = (int64_t *)(crew.rooms + room_bytes + key_bytes + value_bytes);
    }
    *prepared = sorter;
    *whole_crew = crew;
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
    const lwi_sort_range all = {.count = job->count,
                                .side = LWI_IN_INPUT,
                                .floats = lwi_is_float(job->type),
                                .order = job->order};
    return lwi_sort_range_with(crew, all);
}
