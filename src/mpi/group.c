/* A group's life, and how its ranks agree. */
#include "mpi/group.h"

#include "core/check.h"
#include "core/refusals.h"
#include "mpi/steps.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    int64_t round_bytes;
    int64_t least_message_bytes;
    int64_t most_round_bytes;
} tuning = {16 << 20, 64 << 10, 1 << 30};

int64_t lwi_digest(const void *bytes, size_t count) {
    uint64_t digest = 0xcbf29ce484222325; /* FNV-1a */
    for (size_t i = 0; bytes != NULL && i < count; i++) {
        digest = (digest ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
    }
    return (int64_t)digest;
}

static lw_status repeat_verdict(const lw_mpi_group *group) {
    const lwi_verdict *verdict = &group->verdict;
    return verdict->status != LW_OK ? LWI_FAIL(verdict->status, "%s", verdict->message) : LW_OK;
}

static lw_status condemn(lw_mpi_group *group, lw_status status, const char *name, const char *why) {
    group->verdict.status = status;
    group->culprit = 0;
    (void)snprintf(group->verdict.message, LWI_VERDICT_BYTES, "%s: %s", name, why);
    return repeat_verdict(group);
}

lw_status lwi_check_link(lw_mpi_group *group, const char *problem) {
    group->broken |= problem != NULL;
    return problem != NULL ? condemn(group, LW_ERROR_DEVICE, "MPI", problem) : LW_OK;
}

static lw_status hear_failure(lw_mpi_group *group, int culprit, lw_status own) {
    lwi_verdict heard = {.status = own};
    (void)snprintf(heard.message, LWI_VERDICT_BYTES, "%.450s (on rank %d)", lw_last_error(),
                   culprit);
    LWI_TRY(
        lwi_check_link(group, group->link->broadcast(group->link, &heard, sizeof heard, culprit)));
    group->verdict = heard;
    group->culprit = culprit;
    return repeat_verdict(group);
}

/* Words are equal everywhere if their maximum is the complement of their complements' maximum. */
static lw_status vote(lw_mpi_group *group, lw_status own, const char *step,
                      const lwi_clause *clauses, int count) {
    enum { FAILURE, STEP, CLAUSES, WORDS = CLAUSES + LWI_MOST_CLAUSES };
    LWI_TRY(repeat_verdict(group));
    const int ranks = group->info.ranks;
    int64_t words[2 * WORDS] = {own != LW_OK ? ranks - group->info.rank : 0,
                                lwi_digest(step, strlen(step))};
    for (int clause = 0; clause < count; clause++) {
        words[CLAUSES + clause] = clauses[clause].value;
    }
    for (int word = 0; word < WORDS; word++) {
        words[WORDS + word] = ~words[word];
    }
    LWI_TRY(lwi_check_link(group, group->link->maximize(group->link, words, 2 * WORDS)));
    if (words[FAILURE] != 0) {
        return hear_failure(group, ranks - (int)words[FAILURE], own);
    }
    if (words[STEP] != ~words[WORDS + STEP]) {
        return condemn(group, LW_ERROR_ARGUMENT, "ranks",
                       "they made different calls, or gave different options");
    }
    for (int clause = 0; clause < count; clause++) {
        if (words[CLAUSES + clause] != ~words[WORDS + CLAUSES + clause]) {
            return condemn(group, LW_ERROR_ARGUMENT, clauses[clause].name, "differs between ranks");
        }
    }
    return LW_OK;
}

lw_status lwi_vote(lw_mpi_group *group, const char *step, const lwi_clause *clauses, int count) {
    return vote(group, LW_OK, step, clauses, count);
}

void lwi_enter_group(lw_mpi_group *group) {
    group->depth++;
}

lw_status lwi_leave_group(lw_mpi_group *group, lw_status status) {
    const bool more_votes = group->depth > 1 && status == LW_OK;
    const lw_status agreed =
        more_votes ? repeat_verdict(group) : vote(group, status, "end", NULL, 0);
    if (--group->depth == 0 && !group->broken) {
        group->verdict.status = LW_OK;
    }
    return agreed;
}

lw_status lw_mpi_agree(lw_mpi_group *group, lw_status status) {
    LWI_TRY(lwi_check_pointer("group", group));
    lwi_enter_group(group);
    return lwi_leave_group(group, status);
}

lw_status lwi_run_together(lw_context *context, lw_mpi_group *group, lwi_backend *flow,
                           const void *job) {
    LWI_TRY(lwi_check_pointer("group", group));
    lwi_enter_group(group);
    lw_status status = lwi_check_pointer("context", context);
    status = status == LW_OK ? lwi_check_may_wait(context) : status;
    if (status == LW_OK) {
        const int threads = context->threads;
        context->threads = (int)lwi_min(threads, group->info.threads);
        status = lwi_run_scoped(context, flow, job);
        context->threads = threads;
    }
    return lwi_leave_group(group, status == LW_OK ? lw_synchronize(context) : status);
}

static lw_status take(lw_status (*scratch)(lw_context *, size_t, void **), lw_context *context,
                      int64_t count, size_t item_size, void *field) {
    int64_t bytes = 0;
    if (__builtin_mul_overflow(count, item_size, &bytes)) {
        return LWI_FAIL(LW_ERROR_MEMORY, "an exchange is larger than any memory");
    }
    void *memory = NULL;
    LWI_TRY(scratch(context, (size_t)lwi_max(1, bytes), &memory));
    memcpy(field, (void *)&memory, sizeof memory);
    return LW_OK;
}

lw_status lwi_take_items(lw_context *context, int64_t count, size_t item_size, void *field) {
    return take(lwi_device_scratch, context, count, item_size, field);
}

lw_status lwi_take_host_items(lw_context *context, int64_t count, size_t item_size, void *field) {
    return take(lwi_host_scratch, context, count, item_size, field);
}

lw_status lwi_gather_all(lw_mpi_group *group, const void *own, size_t bytes) {
    LWI_TRY(lwi_vote(group, "gather", &(lwi_clause){"options", (int64_t)bytes}, 1));
    group->info.bytes_sent += (int64_t)bytes * (group->info.ranks - 1);
    return lwi_check_link(group,
                          group->link->gather(group->link, own, (int)bytes, group->gathered));
}

lw_status lwi_find_starts(lw_context *context, lw_mpi_group *group, int64_t count,
                          int64_t **starts) {
    LWI_TRY(lwi_take_host_items(context, group->info.ranks + 1, sizeof **starts, (void *)starts));
    LWI_TRY(lwi_gather_all(group, &count, sizeof count));
    const int64_t *counts = group->gathered;
    (*starts)[0] = 0;
    for (int rank = 0; rank < group->info.ranks; rank++) {
        (*starts)[rank + 1] = (*starts)[rank] + counts[rank];
    }
    return LW_OK;
}

static lw_status locate(lw_mpi_group *group, int64_t count, lw_mpi_share *share) {
    LWI_TRY(lwi_check_pointer("share", share));
    LWI_TRY(lwi_check_count("count", count));
    LWI_TRY(lwi_gather_all(group, &count, sizeof count));
    const lw_mpi_info *info = &group->info;
    const int64_t *counts = group->gathered;
    *share = (lw_mpi_share){0};
    for (int rank = 0; rank < info->ranks; rank++) {
        share->first += rank < info->rank ? counts[rank] : 0;
        share->total += counts[rank];
    }
    share->even = (share->total + info->ranks - 1 - info->rank) / info->ranks;
    return LW_OK;
}

lw_status lw_mpi_locate(lw_mpi_group *group, int64_t count, lw_mpi_share *share) {
    LWI_TRY(lwi_check_pointer("group", group));
    lwi_enter_group(group);
    return lwi_leave_group(group, locate(group, count, share));
}

lw_status lw_mpi_describe(const lw_mpi_group *group, lw_mpi_info *info) {
    LWI_TRY(lwi_check_pointer("group", group));
    LWI_TRY(lwi_check_pointer("info", info));
    *info = group->info;
    return LW_OK;
}

void lw_mpi_options_init(lw_mpi_options *options) {
    if (options != NULL) {
        *options = (lw_mpi_options){.size = sizeof *options, .cuda_aware = -1};
    }
}

static lw_status configure(lw_mpi_group *group, const lw_mpi_options *given) {
    lw_mpi_info *info = &group->info;
    lw_mpi_options options;
    lw_mpi_options_init(&options);
    LWI_TRY(lwi_take_options(&options, given));
    LWI_TRY(lwi_check_range("ranks", info->ranks, 1, LW_MPI_MAX_RANKS));
    LWI_TRY(lwi_check_range("threads", options.threads, 0, LW_MAX_THREADS));
    LWI_TRY(lwi_check_range("cuda_aware", options.cuda_aware, -1, 1));
    info->threads = options.threads != 0 ? options.threads : group->link->threads;
    info->cuda_aware = options.cuda_aware == -1 ? group->link->cuda_aware : options.cuda_aware == 1;
    const int64_t roomy =
        lwi_min(tuning.least_message_bytes * info->ranks, tuning.most_round_bytes);
    group->round_bytes =
        options.round_bytes != 0 ? options.round_bytes : lwi_max(tuning.round_bytes, roomy);
    LWI_TRY(
        lwi_check_range("round_bytes", group->round_bytes, info->ranks, tuning.most_round_bytes));
    return lwi_vote(group, "create", &(lwi_clause){"round_bytes", group->round_bytes}, 1);
}

/* The group's own memory is one block: the group, and then what it gathers. */
static lw_status equip(lw_mpi_group *draft, const lw_mpi_options *given, void **memory) {
    LWI_TRY(configure(draft, given));
    lw_context_options options;
    lw_context_options_init(&options);
    options.threads = 1;
    options.max_isa = LW_ISA_BASELINE;
    LWI_TRY(lw_context_create(&options, &draft->host));
    return lw_allocate(draft->host, sizeof *draft + (size_t)draft->info.ranks * LWI_GATHER_BYTES,
                       memory);
}

lw_status lwi_create_group(lwi_link *link, const lw_mpi_options *options, lw_mpi_group **group) {
    lw_mpi_group draft = {link, .info = {.rank = link->rank, .ranks = link->ranks}};
    void *memory = NULL;
    lwi_enter_group(&draft);
    lw_status status = lwi_check_pointer("group", (void *)group);
    status = lwi_leave_group(&draft, status == LW_OK ? equip(&draft, options, &memory) : status);
    if (status != LW_OK || memory == NULL) {
        lw_free(draft.host, memory);
        lw_context_destroy(draft.host);
        link->close(link);
        return status;
    }
    *group = memory;
    draft.gathered = *group + 1;
    **group = draft;
    return LW_OK;
}

void lw_mpi_destroy(lw_mpi_group *group) {
    if (group == NULL) {
        return;
    }
    lw_context *host = group->host;
#ifdef LWI_WITH_CUDA
    lwi_free_pinned(group->pinned);
#endif
    group->link->close(group->link);
    lw_free(host, group);
    lw_context_destroy(host);
}
