/* After the sample sort's last level, a block for each segment packs its bins into leaves. */
#ifndef LWI_SORT_LEAF_PLAN_CUH
#define LWI_SORT_LEAF_PLAN_CUH

#include "sort/leaves.cuh"
#include "sort/segments.cuh"

struct leaf_arguments {
    const segment *segments;
    uint32_t bins;
    uint32_t slots;       /* of a leaf */
    uint32_t most_packed; /* keys, in a leaf of several bins */
    uint32_t most_ranked; /* keys, in one bin, beyond which the job is declined */
    tile_task *tasks;
    task_queue *queue;
    uint32_t *outcome;
};

struct leaf_plan_shared {
    uint32_t starts[ALL_BINS];
    uint16_t jumps[ALL_BINS];
    bool leads[ALL_BINS];
    warp_words totals;
    uint32_t first_task;
};

/* The bin after the last that would share a leaf led by this thread's. */
LWI_DEVICE uint32_t end_of_leaf(const leaf_arguments &plan, const uint32_t *starts) {
    const uint32_t own = threadIdx.x;
    uint32_t end = min(own + 1, plan.bins);
#pragma unroll
    for (uint32_t step = ALL_BINS / 2; step != 0; step /= 2) {
        const uint32_t further = min(end + step, plan.bins);
        end = starts[further] - starts[own] <= plan.most_packed ? further : end;
    }
    return end;
}

/* Whether the chain of leaves from bin 0 reaches this thread's bin, by pointer doubling. */
LWI_DEVICE bool leads_leaf(uint32_t bins, uint32_t end, leaf_plan_shared &shared) {
    const uint32_t own = threadIdx.x;
    bool leads = own == 0;
    shared.leads[own] = leads;
    for (uint32_t reach = 1; reach < bins; reach *= 2) {
        shared.jumps[own] = uint16_t(end);
        __syncthreads();
        if (leads && end < bins) {
            shared.leads[end] = true;
        }
        end = shared.jumps[end];
        __syncthreads();
        leads = shared.leads[own];
    }
    return leads && own < bins;
}

LWI_DEVICE tile_task *add_tasks(const leaf_arguments &plan, uint32_t count,
                                leaf_plan_shared &shared) {
    if (threadIdx.x == 0) {
        shared.first_task = atomicAdd(&plan.queue->count, count);
    }
    __syncthreads();
    return plan.tasks + shared.first_task;
}

LWI_DEVICE void plan_copies(const leaf_arguments &plan, const segment &part,
                            leaf_plan_shared &shared) {
    const uint32_t count = (part.count + plan.slots - 1) / plan.slots;
    tile_task *tasks = add_tasks(plan, count, shared);
    for (uint32_t i = threadIdx.x; i < count; i += TILE_THREADS) {
        tile_task task = {};
        task.position = part.position + i * plan.slots;
        task.count = min(part.count - i * plan.slots, plan.slots);
        task.kind = COPY_KEYS;
        tasks[i] = task;
    }
}

struct row_leaf_arguments {
    row_layout rows;
    tile_task *tasks;
    task_queue *queue;
};

/* The kernel for rows that fit a leaf each, and so need no level. */
LWI_DEVICE void plan_row_leaves(const row_leaf_arguments &plan, lwi_no_shared & /*shared*/) {
    const uint32_t row = blockIdx.x * TILE_THREADS + threadIdx.x;
    if (row < plan.rows.count) {
        tile_task task = {};
        task.position = row * plan.rows.pitch;
        task.count = plan.rows.length;
        plan.tasks[row] = task;
    }
    if (row == 0) {
        *plan.queue = {plan.rows.count, 0};
    }
}

LWI_DEVICE void plan_leaves(const leaf_arguments &plan, leaf_plan_shared &shared) {
    const segment &part = plan.segments[blockIdx.x];
    const uint32_t own = threadIdx.x;
    const uint32_t bin_count = part.bin_counts[own];
    if (!is_under_way(plan.outcome) || part.count == 0) {
        return;
    }
    if (part.one_value != 0) {
        plan_copies(plan, part, shared);
        return;
    }
    const uint32_t start = sum_earlier_threads(bin_count, shared.totals);
    shared.starts[own] = start;
    __syncthreads();
    const uint32_t end = end_of_leaf(plan, shared.starts);
    const uint32_t count = leads_leaf(plan.bins, end, shared) ? shared.starts[end] - start : 0;
    const bool copies = count == bin_count && has_one_value(part, own);
    const task_kind kind = copies ? COPY_KEYS : count > plan.slots ? RANK_KEYS : ORDER_KEYS;
    const uint32_t slice = kind == RANK_KEYS ? uint32_t(RANKED_KEYS) : plan.slots;
    if (kind == RANK_KEYS && count > plan.most_ranked) {
        decline(plan.outcome);
    }
    const uint32_t earlier = sum_earlier_threads((count + slice - 1) / slice, shared.totals);
    tile_task *tasks = add_tasks(plan, sum_of_warps(shared.totals), shared) + earlier;
    for (uint32_t skip = 0; skip < count; skip += slice) {
        *tasks++ = {part.position + start + (kind == RANK_KEYS ? 0 : skip),
                    kind == RANK_KEYS ? count : min(count - skip, slice),
                    part.first_tile,
                    skip,
                    0,
                    uint16_t(part.tiles),
                    uint16_t(own),
                    uint16_t(end),
                    0,
                    kind};
    }
}

#endif
