/* Sample sort. Keys are split by splitters from a sample, exchanged and sorted once. They arrive in
 * their global order, and splitters divide equal keys by that order, so the sort is stable and even
 * whatever the keys are. Passing the ends along then makes every share exact. */
#include "sort/sort.h"

#include "core/check.h"
#include "lanewise/move.h"
#include "lanewise/split.h"
#include "mpi/exchange.h"
#include "mpi/steps.h"

#include <inttypes.h>

typedef struct columns {
    void *keys;
    void *values;
} columns;

typedef struct sorting {
    lw_mpi_group *group;
    lw_type type;
    const lw_sort_options *options;
    bool pairs;
    size_t value_size;
    const void *keys;
    const void *values;
    int64_t count;
    columns sorted;
    int64_t sorted_count;

    lwi_key_order order;
    int64_t *starts; /* of the ranks' inputs */
    int64_t *goals;  /* and of their outputs */
    lwi_traffic traffic;
    columns split;
} sorting;

static lw_status take_columns(lw_context *context, const sorting *job, int64_t count,
                              columns *taken) {
    LWI_TRY(lwi_take_items(context, count, lw_type_size(job->type), (void *)&taken->keys));
    return job->pairs ? lwi_take_items(context, count, job->value_size, (void *)&taken->values)
                      : LW_OK;
}

static lw_status exchange_columns(lw_context *context, const sorting *job, columns outgoing,
                                  columns incoming) {
    LWI_TRY(lwi_exchange(context, job->group, job->traffic, lw_type_size(job->type), outgoing.keys,
                         incoming.keys));
    return job->pairs ? lwi_exchange(context, job->group, job->traffic, job->value_size,
                                     outgoing.values, incoming.values)
                      : LW_OK;
}

static lw_status sort_here(lw_context *context, const sorting *job, const void *keys,
                           const void *values, int64_t count, columns sorted) {
    return job->pairs ? lw_sort_pairs(context, job->type, keys, job->value_size, values, count,
                                      sorted.keys, sorted.values, job->options)
                      : lw_sort(context, job->type, keys, count, sorted.keys, job->options);
}

static lw_status choose_splitters(lw_context *context, const sorting *job,
                                  lwi_splitter *splitters) {
    const lw_mpi_info *info = &job->group->info;
    const lwi_key_kind kind = lwi_kind_of(job->type);
    lwi_sample sample;
    LWI_TRY(
        lwi_draw_sample(context, job->group, job->starts, (size_t)kind.size, job->keys, &sample));
    LWI_TRY(lw_sort_pairs(context, job->type, sample.items, sizeof *sample.indices, sample.indices,
                          sample.count, sample.items, sample.indices, job->options));
    for (int rank = 1; rank < info->ranks; rank++) {
        const __int128_t scaled = (__int128_t)job->goals[rank] * sample.count;
        const int64_t place =
            lwi_min((int64_t)(scaled / job->goals[info->ranks]), sample.count - 1);
        const int64_t index = lwi_max(0, sample.indices[place] - job->starts[info->rank]);
        splitters[rank - 1] =
            (lwi_splitter){lwi_number_at(sample.items, place, kind, job->order) & job->order.mask,
                           lwi_round_up(index, LWI_TIE_STRIDE)};
    }
    return LW_OK;
}

/* Fills `split` and the traffic's `sent`. */
static lw_status split_by_rank(lw_context *context, const void *untyped) {
    const sorting *job = untyped;
    const int ranks = job->group->info.ranks;
    lwi_address_job addressing = {job->type,  lwi_kind_of(job->type), job->order, job->keys,
                                  job->count, .ranks = ranks};
    lwi_splitter *splitters = NULL;
    LWI_TRY(
        lwi_take_items(context, job->count, sizeof(lwi_address), (void *)&addressing.addresses));
    LWI_TRY(lwi_take_host_items(context, ranks, sizeof *splitters, (void *)&splitters));
    LWI_TRY(choose_splitters(context, job, splitters));
    addressing.splitters = splitters;
    const lwi_array staged = lwi_items("splitters", (void *)&addressing.splitters, LWI_READ,
                                       ranks - 1, sizeof *splitters);
    LWI_TRY(lwi_run(context, LWI_BACKENDS(lwi_address_keys), &addressing, &staged, 1));
    const lw_mapper mapper = lw_by_ids(LW_U16, addressing.addresses);
    return job->pairs ? lw_multisplit_pairs(context, job->type, job->keys, job->value_size,
                                            job->values, job->count, mapper, ranks, job->split.keys,
                                            job->split.values, job->traffic.sent)
                      : lw_multisplit(context, job->type, job->keys, job->count, mapper, ranks,
                                      job->split.keys, job->traffic.sent);
}

/* Where each rank's range of `theirs` starts within our range of `ours`. */
static void find_overlaps(const lw_mpi_info *info, const int64_t *ours, const int64_t *theirs,
                          int64_t *starts) {
    const int64_t first = ours[info->rank];
    for (int rank = 0; rank <= info->ranks; rank++) {
        starts[rank] = lwi_max(first, lwi_min(theirs[rank], ours[info->rank + 1])) - first;
    }
}

static lw_status sort_across(lw_context *context, sorting *job) {
    const lw_mpi_info *info = &job->group->info;
    LWI_TRY(lwi_take_traffic(context, job->group, &job->traffic));
    job->split = job->sorted; /* which is idle until the end */
    if (job->count > job->sorted_count) {
        LWI_TRY(take_columns(context, job, job->count, &job->split));
    }
    LWI_TRY(lwi_run_scoped(context, split_by_rank, job));
    LWI_TRY(lwi_announce(job->group, job->traffic));
    const int64_t count = job->traffic.received[info->ranks];
    columns held = {0};
    int64_t *held_starts = NULL;
    LWI_TRY(take_columns(context, job, count, &held));
    LWI_TRY(lwi_find_starts(context, job->group, count, &held_starts));
    LWI_TRY(exchange_columns(context, job, job->split, held));
    LWI_TRY(sort_here(context, job, held.keys, held.values, count, held));
    find_overlaps(info, held_starts, job->goals, job->traffic.sent);
    find_overlaps(info, job->goals, held_starts, job->traffic.received);
    return exchange_columns(context, job, held, job->sorted);
}

static lw_status sort_staged(lw_context *context, const void *untyped) {
    sorting job = *(const sorting *)untyped;
    const int ranks = job.group->info.ranks;
    const lwi_clause clauses[] = {{"keys' type", job.type},
                                  {"values' size", (int64_t)job.value_size},
                                  {"descending", (int64_t)job.order.flip},
                                  {"begin_bit, end_bit", (int64_t)job.order.mask}};
    LWI_TRY(lwi_vote(job.group, "sort", clauses, LWI_COUNT_OF(clauses)));
    LWI_TRY(lwi_find_starts(context, job.group, job.count, &job.starts));
    LWI_TRY(lwi_find_starts(context, job.group, job.sorted_count, &job.goals));
    if (job.goals[ranks] != job.starts[ranks]) {
        return LWI_FAIL(LW_ERROR_ARGUMENT,
                        "sorted_count: the ranks ask for %" PRId64 " keys, and have %" PRId64,
                        job.goals[ranks], job.starts[ranks]);
    }
    return ranks == 1 || job.starts[ranks] == 0
               ? sort_here(context, &job, job.keys, job.values, job.count, job.sorted)
               : sort_across(context, &job);
}

static lw_status sort(lw_context *context, const void *untyped) {
    sorting job = *(const sorting *)untyped;
    LWI_TRY(lwi_choose_order(job.type, job.options, &job.order));
    LWI_TRY(lwi_check_count("count", job.count));
    LWI_TRY(lwi_check_count("sorted_count", job.sorted_count));
    LWI_TRY(lwi_check_range("value_size", (int64_t)job.value_size, job.pairs, LW_MAX_VALUE_SIZE));
    const lwi_array arrays[] = {
        lwi_elements("keys", (void *)&job.keys, LWI_READ, job.count, job.type),
        lwi_elements(job.pairs ? "sorted_keys" : "sorted", (void *)&job.sorted.keys, LWI_WRITE,
                     job.sorted_count, job.type),
        lwi_items("values", (void *)&job.values, LWI_READ, job.count, job.value_size),
        lwi_items("sorted_values", (void *)&job.sorted.values, LWI_WRITE, job.sorted_count,
                  job.value_size),
    };
    return lwi_run(context, LWI_PORTABLE(sort_staged), &job, arrays, job.pairs ? 4 : 2);
}

lw_status lw_mpi_sort(lw_context *context, lw_mpi_group *group, lw_type type, const void *keys,
                      int64_t count, void *sorted, int64_t sorted_count,
                      const lw_sort_options *options) {
    const sorting job = {group,
                         type,
                         options,
                         .keys = keys,
                         .count = count,
                         .sorted = {sorted, NULL},
                         .sorted_count = sorted_count};
    return lwi_run_together(context, group, sort, &job);
}

lw_status lw_mpi_sort_pairs(lw_context *context, lw_mpi_group *group, lw_type type,
                            const void *keys, size_t value_size, const void *values, int64_t count,
                            void *sorted_keys, void *sorted_values, int64_t sorted_count,
                            const lw_sort_options *options) {
    const sorting job = {group,
                         type,
                         options,
                         true,
                         value_size,
                         keys,
                         values,
                         count,
                         {sorted_keys, sorted_values},
                         .sorted_count = sorted_count};
    return lwi_run_together(context, group, sort, &job);
}
