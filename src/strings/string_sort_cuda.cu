/* The string sort, in rounds.
 *
 * A round radix-sorts every string that is still in a large group, by its group's number above its
 * code. Blocks then finish the short runs of equal keys in shared memory, and list the long ones as
 * the next round's groups. The host waits once a round, to learn how many strings are left. */
#include "core/layout.h"
#include "core/refusals.h"
#include "cuda/ptx.cuh"
#include "lanewise/sort.h"
#include "strings/string_sort.h"

struct string_tuning {
    static constexpr int encoding_threads = 256;
    static constexpr int threads = 512; /* a string each */
    static constexpr int resident = 3;
    static constexpr int short_run_bits = 7;
    static constexpr int short_run = 1 << short_run_bits;
    static constexpr int tile = threads - short_run; /* a block takes the runs that start in it */
    /* Strings that last more rounds share longer prefixes, so their codes reach further. */
    static constexpr int first_parting_bits = 5;
    static constexpr int parting_bits_per_round = 2;
    static constexpr int most_parting_bits = 16;
    static constexpr int block_parting_bits = 12;
};

struct string_group {
    int64_t depth;
    uint32_t begin; /* among this round's strings */
    uint32_t count;
    uint32_t source; /* where it began in the last round's sorted strings */
    uint32_t place;  /* in the output */
};

struct string_round {
    lwi_string_job job;
    lwi_code_format format;
    int code_bits;
    uint32_t count;
    uint32_t group_count;
    const string_group *groups; /* NULL in the first round, whose one group is the input */
    string_group *next_groups;
    unsigned long long *next_totals; /* the groups above the strings */
    uint64_t *keys;
    uint32_t *strings;
    uint64_t *sorted_keys;
    uint32_t *sorted_strings;
    uint64_t *problem;
};

LWI_DEVICE string_group group_numbered(const string_round &round, uint32_t number) {
    return round.groups != nullptr ? round.groups[number] : string_group{0, 0, round.count, 0, 0};
}

LWI_DEVICE uint64_t code_of(const lwi_string_job &job, lwi_code_format format, uint32_t string,
                            uint32_t pivot, int64_t depth, uint64_t *problem) {
    lwi_string own;
    lwi_string other;
    if (!lwi_find_string(&job, string, depth, &own)) {
        lwi_report(problem, LWI_BAD_OFFSET, string);
    }
    (void)lwi_find_string(&job, pivot, depth, &other);
    return lwi_string_code(&job, format, own, other);
}

LWI_DEVICE void make_keys(const string_round &round, lwi_no_shared &) {
    const uint64_t slot = uint64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (slot == 0) {
        *round.next_totals = 0;
    }
    if (slot >= round.count) {
        return;
    }
    uint32_t number = 0;
    for (uint32_t rest = round.group_count - 1; rest > 0; rest /= 2) {
        const uint32_t probe = number + rest - rest / 2;
        number = round.groups[probe].begin <= slot ? probe : number;
    }
    const string_group group = group_numbered(round, number);
    uint32_t string = group.source + (uint32_t(slot) - group.begin);
    uint32_t pivot = group.source + group.count / 2;
    if (round.groups != nullptr) {
        string = round.sorted_strings[string];
        pivot = round.sorted_strings[pivot];
    }
    round.strings[slot] = string;
    round.keys[slot] = uint64_t(number) << (round.code_bits - 1) << 1 |
                       code_of(round.job, round.format, string, pivot, group.depth, round.problem);
}

struct runs_shared {
    uint64_t codes[string_tuning::threads];
    uint64_t ranked[string_tuning::threads]; /* a code above its place in its run */
    uint32_t strings[string_tuning::threads];
    uint32_t heads[string_tuning::threads / LWI_WARP]; /* a bit for each slot that starts a run */
};

/* Slots of a block. `begin` is -1 for a run that starts before them. */
struct string_run {
    int begin;
    int end;
};

LWI_DEVICE string_run find_run(const uint32_t *heads) {
    constexpr int words = string_tuning::threads / LWI_WARP;
    const uint32_t up_to_own = LWI_ALL_LANES >> (LWI_WARP - 1 - lwi_lane());
    int first = lwi_warp();
    uint32_t earlier = heads[first] & up_to_own;
    while (earlier == 0 && first > 0) {
        earlier = heads[--first];
    }
    int last = lwi_warp();
    uint32_t later = heads[last] & ~up_to_own;
    while (later == 0 && last < words - 1) {
        later = heads[++last];
    }
    return {(first + 1) * LWI_WARP - 1 - __clz(int(earlier)),
            later == 0 ? string_tuning::threads : last * LWI_WARP + __ffs(int(later)) - 1};
}

/* One word counts groups and strings, so groups' numbers and beginnings rise together. */
LWI_DEVICE void add_group(const string_round &round, uint32_t slot, uint32_t limit, uint32_t place,
                          int64_t depth) {
    const int64_t end = lwi_bisect(round.sorted_keys, slot, limit, round.sorted_keys[slot], true,
                                   {sizeof(uint64_t), false}, {0, UINT64_MAX});
    const auto count = uint32_t(end - slot);
    const uint64_t before = atomicAdd(round.next_totals, 1ULL << 32 | count);
    round.next_groups[before >> 32] = {depth, uint32_t(before), count, slot, place};
}

/* Orders each run of the `active` threads by new codes, and marks where those differ. */
LWI_DEVICE void refine_runs(const string_round &round, lwi_code_format format, bool active,
                            string_run run, int64_t depth, runs_shared &shared) {
    const int own = int(threadIdx.x);
    const uint32_t string = shared.strings[own];
    uint64_t ranked = 0;
    if (active) {
        const uint32_t pivot = shared.strings[(run.begin + run.end) / 2];
        ranked = code_of(round.job, format, string, pivot, depth, round.problem)
                     << string_tuning::short_run_bits |
                 uint64_t(own - run.begin);
        shared.ranked[own] = ranked;
    }
    __syncthreads();
    if (active) {
        int target = run.begin;
#pragma unroll 4
        for (int other = run.begin; other < run.end; other++) {
            target += shared.ranked[other] < ranked ? 1 : 0;
        }
        shared.codes[target] = ranked >> string_tuning::short_run_bits;
        shared.strings[target] = string;
    }
    __syncthreads();
    const bool head = active && own > run.begin && shared.codes[own] != shared.codes[own - 1];
    const uint32_t heads = __ballot_sync(LWI_ALL_LANES, head);
    if (lwi_lane() == 0) {
        shared.heads[lwi_warp()] |= heads;
    }
    __syncthreads();
}

/* A thread keeps its slot, and so its place in the output, while strings move between slots. */
LWI_DEVICE void finish_runs(const string_round &round, runs_shared &shared) {
    using tuning = string_tuning;
    const int own = int(threadIdx.x);
    const uint64_t slot = uint64_t(blockIdx.x) * tuning::tile + own;
    const bool present = slot < round.count;
    const uint64_t key = present ? round.sorted_keys[slot] : 0;
    shared.strings[own] = present ? round.sorted_strings[slot] : 0;
    const bool head = !present || slot == 0 || key != round.sorted_keys[slot - 1];
    shared.heads[lwi_warp()] = __ballot_sync(LWI_ALL_LANES, head);
    const string_group group = group_numbered(round, uint32_t(key >> (round.code_bits - 1) >> 1));
    const uint32_t place = group.place + (uint32_t(slot) - group.begin);
    int64_t depth = group.depth + lwi_code_depth(round.format, key);
    __syncthreads();

    string_run run = find_run(shared.heads);
    bool active = present && lwi_undecided(round.format, key);
    const bool starts_here = run.begin >= 0 && run.begin < tuning::tile;
    const bool is_short = run.end - run.begin <= tuning::short_run;
    const bool writes = active ? starts_here && is_short : present && own < tuning::tile;
    if (active && head && starts_here && !is_short) {
        add_group(round, uint32_t(slot), group.begin + group.count, place, depth);
    }
    active = active && writes && run.end - run.begin > 1;
    const lwi_code_format format =
        lwi_code_format_for(&round.job, 64 - tuning::short_run_bits, tuning::block_parting_bits);
    while (__syncthreads_or(active) != 0) {
        refine_runs(round, format, active, run, depth, shared);
        if (active) {
            run = find_run(shared.heads);
            depth += lwi_code_depth(format, shared.codes[own]);
            active = run.end - run.begin > 1 && lwi_undecided(format, shared.codes[own]);
        }
    }
    if (writes) {
        lwi_set_bits(round.job.indices, round.job.index_size, place, shared.strings[own]);
    }
}

/* Leaves bad data for the caller's next wait to report, as any other call does. */
static lw_status run_round(lw_context *context, const string_round &round, uint64_t *totals) {
    using tuning = string_tuning;
    LWI_TRY((lwi_launch<make_keys, tuning::encoding_threads>(
        context, lwi_divide_up(round.count, tuning::encoding_threads), round)));
    LWI_TRY(lw_sort_pairs(context, LW_U64, round.keys, sizeof(uint32_t), round.strings, round.count,
                          round.sorted_keys, round.sorted_strings, nullptr));
    LWI_TRY((lwi_launch<finish_runs, tuning::threads, tuning::resident>(
        context, lwi_divide_up(round.count, tuning::tile), round)));
    LWI_TRY_CUDA(cudaMemcpyAsync(totals, round.next_totals, sizeof *totals, cudaMemcpyDefault,
                                 context->gpu->stream));
    return lwi_cuda_status(cudaStreamSynchronize(context->gpu->stream));
}

lw_status lwi_sort_strings_cuda(lw_context *context, const void *untyped) {
    using tuning = string_tuning;
    const auto &job = *static_cast<const lwi_string_job *>(untyped);
    LWI_TRY(lwi_check_may_wait(context));
    if (job.count > UINT32_MAX) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "count: a GPU sorts fewer than 2^32 strings");
    }
    string_round round = {};
    round.job = job;
    round.count = uint32_t(job.count);
    round.group_count = 1;
    round.problem = context->gpu->problem;
    const int64_t most_groups = job.count / tuning::short_run;
    string_group *lists = nullptr;
    const lwi_array_part parts[] = {
        LWI_PART(round.keys, job.count),    LWI_PART(round.sorted_keys, job.count),
        LWI_PART(round.strings, job.count), LWI_PART(round.sorted_strings, job.count),
        LWI_PART(lists, 2 * most_groups),   LWI_PART(round.next_totals, 1)};
    LWI_TRY(lwi_scratch_parts(context, parts, LWI_COUNT_OF(parts)));
    for (int64_t number = 0; round.count > 0; number++) {
        const int64_t parting_bits =
            lwi_min(tuning::first_parting_bits + number * tuning::parting_bits_per_round,
                    tuning::most_parting_bits);
        round.code_bits = round.group_count == 1 ? 64 : __builtin_clzll(round.group_count - 1);
        round.format = lwi_code_format_for(&job, round.code_bits, int(parting_bits));
        round.groups = round.next_groups;
        round.next_groups = lists + number % 2 * most_groups;
        uint64_t totals = 0;
        LWI_TRY(run_round(context, round, &totals));
        round.group_count = uint32_t(totals >> 32);
        round.count = uint32_t(totals);
    }
    return LW_OK;
}
