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
    const void *keys;
    key_format format;
    row_layout rows;
    uint32_t row_segments; /* 1 at the first level, and then its bins */
    uint32_t bins;         /* the most that a divider may have */
    uint32_t most_stride;  /* of a sample, unless that would overfill shared memory */
    uint32_t bin_keys;     /* the size that the second level aims at */
    edge_table read;       /* null at the first level */
    tile_task *tasks;
    sort_control *control;
    uint32_t *by_radix;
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
    return uint32_t(lwi_divide_up(tile_keys, MOST_RUNS - 2));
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
    return min(level.read.edges == nullptr ? rounded : least + least / 4, uint32_t(MOST_SAMPLES));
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
    return make_uint2(edge_of(level.read, tile, own_bin(level)),
                      edge_of(level.read, tile, own_bin(level) + 1));
}

/* The first level's tiles whose runs this warp reads. */
struct tile_range {
    uint32_t first;
    uint32_t end;
};

LWI_DEVICE tile_range tiles_of_warp(uint32_t tiles) {
    const uint32_t share = (tiles + TILE_THREADS - 1) / TILE_THREADS * LWI_WARP;
    return {lwi_warp() * share, min((lwi_warp() + 1) * share, tiles)};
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
        cost += max(length, least_run_cost(level.rows.tile_keys));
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

/* Notes where each tile of the bin starts, and leaves the places of its sample in `words`. */
template <typename Number>
LWI_DEVICE void walk_bin(const segment_arguments &level, const sample_plan &sample,
                         tile_task *tasks, segment_shared<Number> &shared) {
    const tile_range own = tiles_of_warp(level.rows.tiles);
    const auto read_run = [&](uint32_t tile) {
        return tile < own.end ? run_in(level, tile) : uint2{};
    };
    uint32_t keys_before = lwi_sum_before(shared.keys, lwi_warp());
    uint32_t cost_before = lwi_sum_before(shared.costs, lwi_warp());
    uint2 next = read_run(own.first + lwi_lane());
    for (uint32_t first = own.first; first < own.end; first += LWI_WARP) {
        const uint32_t tile = first + lwi_lane();
        const uint32_t begin = next.x;
        const uint32_t length = next.y - begin;
        next = read_run(tile + LWI_WARP);
        const uint32_t cost =
            tile < own.end ? max(length, least_run_cost(level.rows.tile_keys)) : 0;
        const uint32_t keys_end = keys_before + lwi_warp_scan<LW_SUM>(length);
        const uint32_t cost_end = cost_before + lwi_warp_scan<LW_SUM>(cost);
        keys_before = __shfl_sync(LWI_ALL_LANES, keys_end, LWI_WARP - 1);
        cost_before = __shfl_sync(LWI_ALL_LANES, cost_end, LWI_WARP - 1);
        const uint32_t offset = keys_end - length;
        const uint32_t task = (cost_end - 1) / level.rows.tile_keys;
        const uint32_t into_run = task * level.rows.tile_keys - (cost_end - cost);
        if (into_run < cost) {
            tasks[task].first_run = tile;
            tasks[task].skip = min(into_run, length);
            tasks[task].position = offset + min(into_run, length);
        }
        for (uint32_t i = offset / sample.stride; i < sample.count; i++) {
            const uint32_t place = lwi_place_in(i, sample.stride);
            if (place >= keys_end) {
                break;
            }
            if (place >= offset) {
                sampled(shared.dividing.sample, i) = begin + (place - offset);
            }
        }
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
            lwi_store_relaxed(level.by_radix, 1U);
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
    if (threadIdx.x == 0 && level.rows.count == 1) { /* several rows bring their own word */
        *level.by_radix = 0;
    }
    const uint32_t stride =
        lwi_sample_stride(level.rows.length, samples_wanted(level, level.rows.length));
    const sample_plan sample = {level.bins, stride, level.rows.length / stride};
    for (uint32_t i = threadIdx.x; i < sample.count; i += TILE_THREADS) {
        sampled(shared.dividing.sample, i) =
            blockIdx.x * level.rows.pitch + lwi_sample_place(i, sample.stride);
    }
    return sample;
}

/* Whether the sample looks sorted already, or narrow. */
template <typename Number>
LWI_DEVICE bool suits_radix(const key_format &format, uint32_t count, const ruler<Number> &range,
                            key_sample<Number> &sample) {
    bool falls = false;
    for (uint32_t i = threadIdx.x + 1; i < count && !falls; i += TILE_THREADS) {
        falls = sampled(sample, i) < sampled(sample, i - 1);
    }
    const int first_bit = __ffsll(int64_t(format.order.mask)) - 1;
    return __syncthreads_or(falls) == 0 ||
           (range.high - range.low) >> first_bit >> NARROW_BITS == 0;
}

template <typename Number>
LWI_DEVICE void plan_segments(const segment_arguments &level, segment_shared<Number> &shared) {
    const bool first_level = level.read.edges == nullptr;
    if ((!first_level || level.rows.count > 1) &&
        __syncthreads_or(int(lwi_load_relaxed(level.by_radix))) != 0) {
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
        load_sample(level.format, level.keys, sample.count, sample.bins, keys);
    if (level.may_decline && suits_radix(level.format, sample.count, even, keys)) {
        if (threadIdx.x == 0) {
            *level.by_radix = 1;
        }
        return;
    }
    choose_divider(sample.count, even, sample.bins,
                   static_cast<divider<Number> *>(level.dividers)[blockIdx.x], part,
                   shared.dividing);
}

#endif
