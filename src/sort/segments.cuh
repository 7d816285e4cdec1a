/* Before each level of the sample sort, a block for each segment samples it and chooses its
 * divider. At the second level it first cuts its bin of the first into tiles. */
#ifndef LWI_SORT_SEGMENTS_CUH
#define LWI_SORT_SEGMENTS_CUH

#include "sort/divider.cuh"
#include "sort/sample_place.h"
#include "sort/tasks.cuh"

/* Keys that differ in no more bits than this take fewer passes in the radix sort. */
enum { NARROW_BITS = 16 };

enum sort_pass { FIRST_LEVEL, SECOND_LEVEL, LEAVES, SORT_PASSES };

struct sort_control {
    task_queue queues[SORT_PASSES];
};

struct segment_arguments {
    tile_pass pass; /* the level's source; its table is null at the first level */
    row_layout rows;
    uint32_t row_segments; /* 1 at the first level, and then its bins */
    uint32_t bins;         /* the most that a divider may have */
    uint32_t most_stride;  /* of a sample, unless that would overfill shared memory */
    uint32_t bin_keys;     /* the size that the second level aims at */
    tile_task *tasks;
    sort_control *control;
    const uint32_t *earlier; /* see sort_work */
    bool may_decline;
    const segment *whole_rows;
    segment *segments;
    void *dividers;
};

template <typename Number>
struct segment_shared {
    divider_shared<Number> dividing;
    warp_words keys;
    warp_words costs;
    warp_words before;
    uint32_t first_task;
};

/* Every run costs its tile at least this many slots, so that no tile has over MOST_RUNS. */
LWI_SCALAR uint32_t least_run_cost(uint32_t tile_keys) {
    return (tile_keys - 1) / (MOST_RUNS - 2) + 1;
}

struct sample_plan {
    uint32_t bins;
    uint32_t stride;
    uint32_t count;
};

/* For the input, a power of two, which the network sorts as fast as any fewer. Its bins are mostly
 * even, and then all their time goes on reading the samples. */
LWI_DEVICE uint32_t samples_wanted(const segment_arguments &level, uint32_t keys) {
    const uint32_t least = max(keys / level.most_stride, uint32_t(LEAST_SAMPLES));
    const uint32_t rounded = 1U << (32 - __clz(int(least - 1)));
    return min(level.pass.read.edges == nullptr ? rounded : least + least / 4,
               uint32_t(MOST_SAMPLES));
}

LWI_DEVICE uint32_t own_row(const segment_arguments &level) {
    return blockIdx.x / level.row_segments;
}

LWI_DEVICE uint32_t own_bin(const segment_arguments &level) {
    return blockIdx.x % level.row_segments;
}

/* Where the block's bin starts and ends in a tile of its row. */
LWI_DEVICE uint2 run_in(const segment_arguments &level, uint32_t tile) {
    tile += own_row(level) * level.rows.tiles;
    return make_uint2(edge_of(level.pass.read, tile, own_bin(level)),
                      edge_of(level.pass.read, tile, own_bin(level) + 1));
}

/* The first level's tiles whose runs this warp reads. */
struct tile_range {
    uint32_t first;
    uint32_t end;
};

enum { WALKED_TILES = 4 * LWI_WARP }; /* at a time */

LWI_DEVICE tile_range tiles_of_warp(uint32_t tiles) {
    const uint32_t share = ((tiles - 1) / (TILE_WARPS * WALKED_TILES) + 1) * WALKED_TILES;
    return {lwi_warp() * share, min((lwi_warp() + 1) * share, tiles)};
}

LWI_DEVICE uint32_t cost_of(const segment_arguments &level, uint32_t tile, uint32_t length) {
    return tile < level.rows.tiles ? max(length, least_run_cost(level.rows.tile_keys)) : 0;
}

/* Leaves each warp's sums over its runs of the block's bin. */
template <typename Number>
LWI_DEVICE void measure_bin(const segment_arguments &level, segment_shared<Number> &shared) {
    const tile_range own = tiles_of_warp(level.rows.tiles);
    uint32_t keys = 0;
    uint32_t cost = 0;
    uint32_t before = 0;
#pragma unroll 8
    for (uint32_t tile = own.first + lwi_lane(); tile < own.end; tile += LWI_WARP) {
        const uint2 run = run_in(level, tile);
        const uint32_t length = run.y - run.x;
        keys += length;
        cost += cost_of(level, tile, length);
        before += run.x - tile * level.rows.tile_keys - own_row(level) * level.rows.pitch;
    }
    keys = __reduce_add_sync(LWI_ALL_LANES, keys);
    cost = __reduce_add_sync(LWI_ALL_LANES, cost);
    before = __reduce_add_sync(LWI_ALL_LANES, before);
    if (lwi_lane() == 0) {
        shared.keys[lwi_warp()] = keys;
        shared.costs[lwi_warp()] = cost;
        shared.before[lwi_warp()] = before;
    }
    __syncthreads();
}

/* A lane's runs in consecutive tiles. */
struct lane_runs {
    static constexpr int count = WALKED_TILES / LWI_WARP;
    uint2 runs[count];
};

LWI_DEVICE lane_runs read_runs(const segment_arguments &level, uint32_t tile, uint32_t end) {
    lane_runs own;
#pragma unroll
    for (int i = 0; i < lane_runs::count; i++) {
        own.runs[i] = tile + i < end ? run_in(level, tile + i) : uint2{};
    }
    return own;
}

/* Notes the tasks that start in these runs, which follow `offset` keys of the given cost. */
LWI_DEVICE void start_tasks(const segment_arguments &level, const lane_runs &own, uint32_t tile,
                            uint32_t offset, uint32_t cost_before, tile_task *tasks) {
    const uint32_t tile_keys = level.rows.tile_keys;
    uint32_t task = (cost_before + tile_keys - 1) / tile_keys;
    uint32_t into_run = task * tile_keys - cost_before;
#pragma unroll
    for (int i = 0; i < lane_runs::count; i++) {
        const uint32_t length = own.runs[i].y - own.runs[i].x;
        const uint32_t cost = cost_of(level, tile + i, length);
        if (into_run < cost) {
            tasks[task].first_run = tile + i;
            tasks[task].skip = min(into_run, length);
            tasks[task++].position = offset + min(into_run, length);
            into_run += tile_keys;
        }
        into_run -= cost;
        offset += length;
    }
}

/* Leaves the places of the samples from `offset` to `end`, which are in these runs. */
template <typename Number>
LWI_DEVICE void place_samples(const sample_plan &sample, const lane_runs &own, uint32_t offset,
                              uint32_t end, key_sample<Number> &places) {
    for (uint32_t i = offset / sample.stride; i < sample.count; i++) {
        const uint32_t place = lwi_place_in(i, sample.stride);
        if (place >= end) {
            break;
        }
        uint32_t source = own.runs[0].x + (place - offset);
        uint32_t run_end = offset;
#pragma unroll
        for (int run = 1; run < lane_runs::count; run++) {
            run_end += own.runs[run - 1].y - own.runs[run - 1].x;
            source = place >= run_end ? own.runs[run].x + (place - run_end) : source;
        }
        if (place >= offset) {
            sampled(places, i) = source;
        }
    }
}

/* Notes where each tile of the bin starts, and leaves the places of its sample. */
template <typename Number>
LWI_DEVICE void walk_bin(const segment_arguments &level, const sample_plan &sample,
                         tile_task *tasks, segment_shared<Number> &shared) {
    const tile_range range = tiles_of_warp(level.rows.tiles);
    const uint32_t skipped = lwi_lane() * lane_runs::count;
    uint32_t keys_before = lwi_sum_before(shared.keys, lwi_warp());
    uint32_t cost_before = lwi_sum_before(shared.costs, lwi_warp());
    lane_runs next = read_runs(level, range.first + skipped, range.end);
    for (uint32_t first = range.first; first < range.end; first += WALKED_TILES) {
        const uint32_t tile = first + skipped;
        const lane_runs own = next;
        next = read_runs(level, tile + WALKED_TILES, range.end);
        uint32_t keys = 0;
        uint32_t cost = 0;
#pragma unroll
        for (int i = 0; i < lane_runs::count; i++) {
            keys += own.runs[i].y - own.runs[i].x;
            cost += cost_of(level, tile + i, own.runs[i].y - own.runs[i].x);
        }
        const uint32_t keys_end = keys_before + lwi_warp_scan<LW_SUM>(keys);
        const uint32_t cost_end = cost_before + lwi_warp_scan<LW_SUM>(cost);
        keys_before = __shfl_sync(LWI_ALL_LANES, keys_end, LWI_WARP - 1);
        cost_before = __shfl_sync(LWI_ALL_LANES, cost_end, LWI_WARP - 1);
        start_tasks(level, own, tile, keys_end - keys, cost_end - cost, tasks);
        place_samples(sample, own, keys_end - keys, keys_end, shared.dividing.sample);
    }
    __syncthreads();
}

LWI_DEVICE void complete_tasks(const segment_arguments &level, const segment &part,
                               bool one_value) {
    tile_task *tasks = level.tasks + part.first_tile;
    const uint32_t tiles = part.tiles;
    for (uint32_t first = 0; first < tiles; first += TILE_THREADS) {
        const uint32_t own = first + threadIdx.x;
        tile_task task = {};
        if (own < tiles) {
            const bool last = own == tiles - 1;
            const uint32_t offset = tasks[own].position;
            const uint32_t first_run = tasks[own].first_run;
            task = {part.position + offset,
                    (last ? part.count : tasks[own + 1].position) - offset,
                    first_run + own_row(level) * level.rows.tiles,
                    tasks[own].skip,
                    part.first_tile + own,
                    uint16_t((last ? level.rows.tiles : tasks[own + 1].first_run + 1) - first_run),
                    uint16_t(own_bin(level)),
                    uint16_t(own_bin(level) + 1),
                    uint16_t(blockIdx.x),
                    one_value ? COPY_KEYS : ORDER_KEYS};
        }
        __syncthreads();
        if (own < tiles) {
            tasks[own] = task;
        }
    }
}

/* Returns a sample of no keys if the segment needs no divider. */
template <typename Number>
LWI_DEVICE sample_plan cut_bin(const segment_arguments &level, segment &part,
                               segment_shared<Number> &shared) {
    measure_bin(level, shared);
    const uint32_t count = sum_of_warps(shared.keys);
    const uint32_t position = own_row(level) * level.rows.pitch + sum_of_warps(shared.before);
    const uint32_t cost = sum_of_warps(shared.costs);
    const uint32_t tiles = count == 0 ? 0 : (cost - 1) / level.rows.tile_keys + 1;
    const bool one_value = has_one_value(level.whole_rows[own_row(level)], own_bin(level));
    if (threadIdx.x == 0) {
        part.position = position;
        part.count = count;
        part.tiles = tiles;
        part.one_value = one_value;
        part.first_tile = atomicAdd(&level.control->queues[SECOND_LEVEL].count, tiles);
        shared.first_task = part.first_tile;
        if (tiles > MOST_RUNS && !one_value) {
            decline(level.pass.outcome);
        }
    }
    if (count == 0) {
        return {};
    }
    const uint32_t stride = (count - 1) / samples_wanted(level, count) + 1;
    const sample_plan sample = {min(count / level.bin_keys + 1, level.bins), stride,
                                one_value ? 0 : count / stride};
    __syncthreads();
    walk_bin(level, sample, level.tasks + shared.first_task, shared);
    complete_tasks(level, part, one_value);
    return sample;
}

template <typename Number>
LWI_DEVICE sample_plan open_input(const segment_arguments &level, segment &part,
                                  segment_shared<Number> &shared) {
    if (threadIdx.x == 0) {
        part.position = blockIdx.x * level.rows.pitch;
        part.count = level.rows.length;
        part.first_tile = blockIdx.x * level.rows.tiles;
        part.tiles = level.rows.tiles;
        part.one_value = 0;
    }
    if (threadIdx.x == 0 && blockIdx.x == 0) {
        *level.control = {{{gridDim.x * level.rows.tiles, 0}, {}, {}}};
    }
    const uint32_t stride =
        lwi_sample_stride(level.rows.length, samples_wanted(level, level.rows.length));
    const sample_plan sample = {level.bins, stride, level.rows.length / stride};
    const uint32_t words_per_key = level.pass.narrows_keys ? 2 : 1;
    for (uint32_t i = threadIdx.x; i < sample.count; i += TILE_THREADS) {
        sampled(shared.dividing.sample, i) =
            (blockIdx.x * level.rows.pitch + lwi_sample_place(i, sample.stride)) * words_per_key;
    }
    return sample;
}

/* What becomes of keys whose sample is sorted already, or spans few bits. */
template <typename Number>
LWI_DEVICE sort_outcome judge_sample(const tile_pass &pass, uint32_t count,
                                     const ruler<Number> &range, key_sample<Number> &sample) {
    bool falls = false;
    for (uint32_t i = threadIdx.x + 1; i < count && !falls; i += TILE_THREADS) {
        falls = sampled(sample, i) < sampled(sample, i - 1);
    }
    if (__syncthreads_or(falls) == 0) {
        return pass.narrows_keys ? DECLINED : LOOKS_SORTED;
    }
    const int first_bit = __ffsll(int64_t(pass.format.order.mask)) - 1;
    return (range.high - range.low) >> first_bit >> NARROW_BITS == 0 ? DECLINED : UNDER_WAY;
}

/* Whether a few of the keys fit 32 bits. */
LWI_DEVICE bool look_narrow(const segment_arguments &level) {
    const uint32_t stride = level.rows.length / TILE_THREADS / LWI_SAMPLE_GRAIN * LWI_SAMPLE_GRAIN;
    const uint64_t key = static_cast<const uint64_t *>(
        level.pass.source.keys)[lwi_sample_place(threadIdx.x, stride)];
    return __syncthreads_or(key != widened(level.pass, uint32_t(key))) == 0;
}

/* The first kernel for a whole array sets the outcome. Several rows bring theirs. */
LWI_DEVICE bool begin_sort(const segment_arguments &level) {
    const sort_outcome outcome = !is_needed(level.earlier)                        ? NOT_NEEDED
                                 : level.pass.narrows_keys && !look_narrow(level) ? DECLINED
                                                                                  : UNDER_WAY;
    if (threadIdx.x == 0) {
        *level.pass.outcome = outcome;
    }
    return outcome == UNDER_WAY;
}

template <typename Number>
LWI_DEVICE void plan_segments(const segment_arguments &level, segment_shared<Number> &shared) {
    const bool first_level = level.pass.read.edges == nullptr;
    if (!(first_level && level.rows.count == 1 ? begin_sort(level)
                                               : is_under_way(level.pass.outcome))) {
        return;
    }
    segment &part = level.segments[blockIdx.x];
    part.bin_counts[threadIdx.x] = 0;
    const sample_plan sample =
        first_level ? open_input(level, part, shared) : cut_bin(level, part, shared);
    if (sample.count == 0) {
        return;
    }
    key_sample<Number> &keys = shared.dividing.sample;
    const ruler<Number> even =
        load_sample(level.pass.format, level.pass.source.keys, sample.count, sample.bins, keys);
    const sort_outcome outcome =
        level.may_decline ? judge_sample(level.pass, sample.count, even, keys) : UNDER_WAY;
    if (outcome != UNDER_WAY) {
        if (threadIdx.x == 0) {
            *level.pass.outcome = outcome;
        }
        return;
    }
    choose_divider(sample.count, even, sample.bins, level.pass.format.floats,
                   static_cast<divider<Number> *>(level.dividers)[blockIdx.x], part,
                   shared.dividing);
}

#endif
