/* Reductions and scans. Each rank folds its share, and then every rank folds the ranks' results, in
 * order and with the same code, so that all get the same bits. */
#include "core/check.h"
#include "lanewise/move.h"
#include "mpi/group.h"
#include "mpi/steps.h"

#include <string.h>

typedef struct folding {
    lw_mpi_group *group;
    lw_op op;
    lw_type type;
    const void *input;
    int64_t count;
    void *output;
    const void *given; /* the caller's options */
    lw_ties ties;
    lw_scan_options options; /* of a reduction too */
} folding;

/* What a rank tells the others. */
typedef struct summary {
    lwi_value value;
    int64_t count;
    int64_t mark; /* where the value is in its share, or whether a scan's segment starts there */
} summary;

static lw_type result_type(const folding *job) {
    return job->options.widen ? lw_widened(job->op, job->type) : job->type;
}

static lw_status check_and_vote(const folding *job, const char *step) {
    LWI_TRY(lwi_check_op(job->op));
    LWI_TRY(lwi_check_type(job->type));
    LWI_TRY(lwi_check_count("count", job->count));
    const lw_scan_options *options = &job->options;
    const lwi_clause clauses[] = {
        {"elements' type", job->type},
        {"op", job->op},
        {"results' type", result_type(job)},
        {"initial", lwi_digest(options->initial, lw_type_size(result_type(job)))},
        {"exclusive", options->exclusive},
        {"reverse", options->reverse},
        {"ties", job->ties}};
    return lwi_vote(job->group, step, clauses, LWI_COUNT_OF(clauses));
}

static const void *element_at(const void *array, lw_type type, int64_t index) {
    return index > 0 ? (const char *)array + (size_t)index * lw_type_size(type) : array;
}

/* Folds the elements from `begin` up to `end`, and tells all ranks. */
static lw_status share_fold(lw_context *context, const folding *job, int64_t begin, int64_t end,
                            bool has_head) {
    summary own = {{.u64 = 0}, end - begin, has_head};
    lw_reduce_options options;
    lw_reduce_options_init(&options);
    options.widen = job->options.widen;
    LWI_TRY(lw_reduce(context, job->op, job->type, element_at(job->input, job->type, begin),
                      lw_whole(end - begin), &own.value, &options));
    return lwi_gather_all(job->group, &own, sizeof own);
}

/* Packs the values of the ranks from `begin` up to `end` that had any elements, after the gathered
 * summaries. Returns them, and sets *count. */
static const void *pack_values(const lw_mpi_group *group, lw_type type, int begin, int end,
                               int64_t *count) {
    summary *summaries = group->gathered;
    char *packed = (char *)(summaries + group->info.ranks);
    const size_t size = lw_type_size(type);
    *count = 0;
    for (int rank = begin; rank < end; rank++) {
        if (summaries[rank].count > 0) {
            memcpy(packed + (size_t)(*count)++ * size, &summaries[rank].value, size);
        }
    }
    return packed;
}

static lw_status fold_ranks(const folding *job, int begin, int end, lwi_value *result) {
    int64_t count = 0;
    const void *values = pack_values(job->group, result_type(job), begin, end, &count);
    lw_reduce_options options;
    lw_reduce_options_init(&options);
    options.initial = job->options.initial;
    return lw_reduce(job->group->host, job->op, result_type(job), values, lw_whole(count), result,
                     &options);
}

static lw_status reduce(lw_context *context, const void *untyped) {
    folding job = *(const folding *)untyped;
    lw_reduce_options options;
    lw_reduce_options_init(&options);
    LWI_TRY(lwi_take_options(&options, job.given));
    LWI_TRY(lwi_check_pointer("output", job.output));
    job.options.widen = options.widen;
    job.options.initial = options.initial;
    LWI_TRY(check_and_vote(&job, "reduce"));
    LWI_TRY(share_fold(context, &job, 0, job.count, false));
    lwi_value result;
    LWI_TRY(fold_ranks(&job, 0, job.group->info.ranks, &result));
    return lw_copy(context, &result, lw_type_size(result_type(&job)), job.output);
}

lw_status lw_mpi_reduce(lw_context *context, lw_mpi_group *group, lw_op op, lw_type type,
                        const void *input, int64_t count, void *output,
                        const lw_reduce_options *options) {
    const folding job = {group, op, type, input, count, output, .given = options};
    return lwi_run_together(context, group, reduce, &job);
}

static lw_status find_winner(lw_context *context, const void *untyped) {
    const folding *job = untyped;
    const lw_mpi_group *group = job->group;
    lw_status (*const find)(lw_context *, lw_type, const void *, lw_shape, lw_ties, int64_t *) =
        job->op == LW_MIN ? lw_argmin : lw_argmax;
    LWI_TRY(lwi_check_pointer("index", job->output));
    LWI_TRY(check_and_vote(job, "winner"));
    summary own = {{.u64 = 0}, job->count, -1};
    LWI_TRY(find(context, job->type, job->input, lw_whole(job->count), job->ties, &own.mark));
    LWI_TRY(lw_copy(context, element_at(job->input, job->type, own.mark),
                    own.mark >= 0 ? lw_type_size(job->type) : 0, &own.value));
    LWI_TRY(lwi_gather_all(job->group, &own, sizeof own));
    int64_t count = 0;
    int64_t winner = 0; /* among the ranks that have elements */
    const void *values = pack_values(group, job->type, 0, group->info.ranks, &count);
    LWI_TRY(find(group->host, job->type, values, lw_whole(count), job->ties, &winner));
    int64_t index = winner < 0 ? -1 : 0;
    for (const summary *next = group->gathered; winner >= 0; next++) {
        winner -= next->count > 0;
        index += winner < 0 ? next->mark : next->count;
    }
    return lw_copy(context, &index, sizeof index, job->output);
}

lw_status lw_mpi_argmin(lw_context *context, lw_mpi_group *group, lw_type type, const void *input,
                        int64_t count, lw_ties ties, int64_t *index) {
    const folding job = {group, LW_MIN, type, input, count, index, .ties = ties};
    return lwi_run_together(context, group, find_winner, &job);
}

lw_status lw_mpi_argmax(lw_context *context, lw_mpi_group *group, lw_type type, const void *input,
                        int64_t count, lw_ties ties, int64_t *index) {
    const folding job = {group, LW_MAX, type, input, count, index, .ties = ties};
    return lwi_run_together(context, group, find_winner, &job);
}

/* With no head, *first is the count and *last is 0. */
static lw_status find_heads(lw_context *context, const folding *job, int64_t *first,
                            int64_t *last) {
    uint64_t ends[2] = {0, 0};
    if (job->options.heads != NULL) {
        lwi_mpi_job step = {LWI_FIND_HEADS, job->count, .heads = {job->options.heads, NULL}};
        LWI_TRY(lwi_take_items(context, 1, sizeof ends, (void *)&step.heads.ends));
        LWI_TRY(lw_copy(context, ends, sizeof ends, step.heads.ends));
        LWI_TRY(lwi_run_mpi_step(context, &step));
        LWI_TRY(lw_copy(context, step.heads.ends, sizeof ends, ends));
    }
    *first = job->count - (int64_t)ends[1];
    *last = lwi_max(0, (int64_t)ends[0] - 1);
    return LW_OK;
}

/* What the open segment brings from other ranks, as far as the first that has a head. */
static lw_status find_carry(const folding *job, lwi_value *carry) {
    const lw_mpi_info *info = &job->group->info;
    const summary *summaries = job->group->gathered;
    const int direction = job->options.reverse ? 1 : -1;
    int farthest = info->rank;
    while (farthest + direction >= 0 && farthest + direction < info->ranks) {
        farthest += direction;
        if (summaries[farthest].mark != 0) {
            break;
        }
    }
    return job->options.reverse ? fold_ranks(job, info->rank + 1, farthest + 1, carry)
                                : fold_ranks(job, farthest, info->rank, carry);
}

/* With a carry, the elements from `begin` up to `end` are one segment. */
static lw_status scan_part(lw_context *context, const folding *job, int64_t begin, int64_t end,
                           const lwi_value *carry) {
    if (begin == end) {
        return LW_OK;
    }
    lw_scan_options options = job->options;
    options.initial = carry != NULL ? carry : options.initial;
    options.heads = carry != NULL ? NULL : options.heads + begin;
    options.output_pitch = -1;
    return lw_scan(context, job->op, job->type, element_at(job->input, job->type, begin),
                   lw_whole(end - begin),
                   (char *)job->output + (size_t)begin * lw_type_size(result_type(job)), &options);
}

static lw_status scan_share(lw_context *context, const folding *job) {
    const bool reverse = job->options.reverse;
    int64_t first = 0;
    int64_t last = 0;
    LWI_TRY(find_heads(context, job, &first, &last));
    /* Nobody needs the fold of the rank where the scan ends. */
    const bool needed = job->group->info.rank != (reverse ? 0 : job->group->info.ranks - 1);
    const int64_t begin = reverse ? 0 : last;
    const int64_t end = reverse ? first : job->count;
    LWI_TRY(share_fold(context, job, begin, needed ? end : begin, first < job->count));
    lwi_value carry;
    LWI_TRY(find_carry(job, &carry));
    const int64_t border = reverse ? last : first;
    LWI_TRY(scan_part(context, job, 0, border, reverse ? NULL : &carry));
    return scan_part(context, job, border, job->count, reverse ? &carry : NULL);
}

/* No input is overwritten until every rank has its results. */
static lw_status scan_staged(lw_context *context, const void *untyped) {
    const folding *job = untyped;
    const size_t size = lw_type_size(result_type(job));
    folding apart = *job;
    if (job->output == job->input) {
        LWI_TRY(lwi_take_items(context, job->count, size, (void *)&apart.output));
    }
    LWI_TRY(scan_share(context, &apart));
    LWI_TRY(lwi_vote(job->group, "scanned", NULL, 0));
    return lw_copy(context, apart.output, (size_t)job->count * size, job->output);
}

static lw_status scan(lw_context *context, const void *untyped) {
    folding job = *(const folding *)untyped;
    lw_scan_options_init(&job.options);
    LWI_TRY(lwi_take_options(&job.options, job.given));
    LWI_TRY(check_and_vote(&job, "scan"));
    const lw_type type = result_type(&job);
    const lwi_array arrays[] = {
        lwi_elements("input", (void *)&job.input, LWI_READ, job.count, job.type),
        lwi_elements("heads", (void *)&job.options.heads, LWI_READ,
                     job.options.heads != NULL ? job.count : 0, LW_U8),
        lwi_in_place(lwi_elements("output", (void *)&job.output, LWI_WRITE, job.count, type),
                     lw_type_size(type) == lw_type_size(job.type) ? (void *)&job.input : NULL),
    };
    return lwi_run(context, LWI_PORTABLE(scan_staged), &job, arrays, LWI_COUNT_OF(arrays));
}

lw_status lw_mpi_scan(lw_context *context, lw_mpi_group *group, lw_op op, lw_type type,
                      const void *input, int64_t count, void *output,
                      const lw_scan_options *options) {
    const folding job = {group, op, type, input, count, output, .given = options};
    return lwi_run_together(context, group, scan, &job);
}
