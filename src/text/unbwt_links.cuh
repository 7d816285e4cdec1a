/* The first half of the inverse transform on a GPU: short blocks whole, and long blocks' links.
 *
 * Only the device knows the blocks' lengths, so it numbers the long ones, their tiles and their
 * regions itself, and the host launches for the most that there can be. */
#ifndef LWI_UNBWT_LINKS_CUH
#define LWI_UNBWT_LINKS_CUH

#include "cuda/ptx.cuh"
#include "cuda/warp_scan.cuh"
#include "reduce/segments.h"
#include "text/unbwt.h"

enum {
    TILE_ROWS = 4096, /* one warp's; a short block has at most this many */
    REGION_TILES = LWI_REGION_ROWS / TILE_ROWS,
    SHORT_WARPS = 4,
    WARPS = 8,
    THREADS = WARPS * LWI_WARP,
    LOADS_IN_FLIGHT = 8
};
static_assert(int(THREADS) == LWI_BYTE_VALUES);

struct alignas(16) long_block {
    int64_t begin;
    int64_t length;
    int64_t head;
    uint32_t first_tile;
    uint32_t first_region;
};

struct tallies {
    uint32_t blocks;
    uint32_t tiles;
    uint32_t regions;
    uint32_t overlapping; /* bad offsets have made more of those than there is room for */
    uint32_t claimed_pieces;
    uint32_t extra_pieces;
};

struct inverse_plan {
    lwi_unbwt_job job;
    const int32_t *lengths;
    uint64_t *problem;
    tallies most;
    tallies *found;
    long_block *blocks;
    uint32_t *tile_blocks;
    uint32_t *region_blocks;
    uint32_t (*tile_counts)[LWI_BYTE_VALUES];
    int64_t (*first_rows)[LWI_BYTE_VALUES];
    uint32_t *links; /* by tile */
    uint4 *trace;
    uint8_t *piece_lengths;
    uint64_t *pieces;
    uint64_t *chains;
};

LWI_DEVICE tallies tallies_of(const inverse_plan &plan) {
    const tallies found = *plan.found;
    return found.overlapping != 0 ? tallies{} : found;
}

/* Calls visit(row, byte) with the whole warp, 32 rows at a time. Rows may pass `count`. */
template <typename Visit>
LWI_DEVICE void for_each_byte(const uint8_t *bytes, int count, Visit visit) {
    for (int first = 0; first < count; first += LOADS_IN_FLIGHT * LWI_WARP) {
        uint64_t loaded = 0;
#pragma unroll
        for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
            loaded |= uint64_t(bytes[min(first + i * LWI_WARP + lwi_lane(), count - 1)]) << 8 * i;
        }
        const int end = min(count, first + LOADS_IN_FLIGHT * LWI_WARP);
#pragma unroll 1
        for (int row = first; row < end; row += LWI_WARP, loaded >>= 8) {
            visit(row + lwi_lane(), unsigned(loaded) & 0xff);
        }
    }
}

LWI_DEVICE void count_bytes(const uint8_t *bytes, int count, uint32_t *counts) {
    for (int byte = lwi_lane(); byte < LWI_BYTE_VALUES; byte += LWI_WARP) {
        counts[byte] = 0;
    }
    __syncwarp();
    for_each_byte(bytes, count, [&](int row, unsigned byte) {
        if (row < count) {
            atomicAdd(&counts[byte], 1U);
        }
    });
    __syncwarp();
}

/* Calls take(row, link). `next` holds the link that each byte's next row gets. */
template <typename Take>
LWI_DEVICE void link_bytes(const uint8_t *bytes, int count, uint32_t *next, Take take) {
    __syncwarp();
    for_each_byte(bytes, count, [&](int row, unsigned byte) {
        const unsigned equal = __match_any_sync(LWI_ALL_LANES, byte);
        const uint32_t link = next[byte] + __popc(equal & lwi_lanes_below()) * LWI_LINK_STEP;
        __syncwarp();
        if (equal >> lwi_lane() == 1) {
            next[byte] = link + LWI_LINK_STEP;
        }
        if (row < count) {
            take(row, link);
        }
        __syncwarp();
    });
}

struct short_block_room {
    uint32_t next[LWI_BYTE_VALUES];
    uint32_t links[TILE_ROWS]; /* reversed, so that they spell the block forwards */
};

LWI_DEVICE void invert_short_block(const uint8_t *input, int length, int head, uint8_t *output,
                                   short_block_room &room) {
    count_bytes(input, length, room.next);
    uint32_t rows = 0;
    for (int byte = lwi_lane(); byte < LWI_BYTE_VALUES; byte += LWI_WARP) {
        const uint32_t count = room.next[byte];
        const uint32_t end = rows + lwi_warp_scan<LW_SUM>(count);
        room.next[byte] = (end - count) * LWI_LINK_STEP + byte;
        rows = __shfl_sync(LWI_ALL_LANES, end, LWI_WARP - 1);
    }
    link_bytes(input, length, room.next, [&](int row, uint32_t link) {
        room.links[link / LWI_LINK_STEP] = row * LWI_LINK_STEP + link % LWI_LINK_STEP;
    });
    uint32_t link = head * LWI_LINK_STEP;
    for (int first = 0; first < length; first += LWI_WARP) {
        uint32_t own = 0;
        for (int lane = 0; lane < min(int(LWI_WARP), length - first); lane++) {
            link = room.links[link / LWI_LINK_STEP];
            own = lane == lwi_lane() ? link : own;
        }
        if (first + lwi_lane() < length) {
            output[first + lwi_lane()] = uint8_t(own);
        }
    }
    __syncwarp();
}

/* The whole warp takes `count` numbers. */
LWI_DEVICE uint32_t take_numbers(uint32_t *tally, uint32_t count) {
    return __shfl_sync(LWI_ALL_LANES, lwi_lane() == 0 ? atomicAdd(tally, count) : 0, 0);
}

LWI_DEVICE void list_long_block(const inverse_plan &plan, int64_t begin, int64_t length,
                                int64_t head) {
    const auto tiles = uint32_t(lwi_divide_up(length, TILE_ROWS));
    const auto regions = uint32_t(lwi_divide_up(length, LWI_REGION_ROWS));
    const uint32_t number = take_numbers(&plan.found->blocks, 1);
    const long_block block = {begin, length, head, take_numbers(&plan.found->tiles, tiles),
                              take_numbers(&plan.found->regions, regions)};
    if (number >= plan.most.blocks || uint64_t(block.first_tile) + tiles > plan.most.tiles ||
        uint64_t(block.first_region) + regions > plan.most.regions) {
        plan.found->overlapping = 1;
        return;
    }
    if (lwi_lane() == 0) {
        plan.blocks[number] = block;
    }
    for (uint32_t tile = lwi_lane(); tile < tiles; tile += LWI_WARP) {
        plan.tile_blocks[block.first_tile + tile] = number;
    }
    for (uint32_t region = lwi_lane(); region < regions; region += LWI_WARP) {
        plan.region_blocks[block.first_region + region] = number;
    }
}

LWI_DEVICE void sort_blocks(const inverse_plan &plan, short_block_room (&rooms)[SHORT_WARPS]) {
    const lwi_unbwt_job &job = plan.job;
    const bool rows = job.shape.kind == LW_ROWS;
    for (int64_t block = int64_t(blockIdx.x) * SHORT_WARPS + lwi_warp(); block < job.shape.groups;
         block += int64_t(gridDim.x) * SHORT_WARPS) {
        const int64_t begin = rows ? block * job.shape.pitch : job.shape.offsets[block];
        const int64_t end = rows ? begin + job.shape.length : job.shape.offsets[block + 1];
        if (!rows && !lwi_is_segment(begin, end, job.shape.length)) {
            lwi_report(plan.problem, LWI_BAD_OFFSET, block);
            continue;
        }
        const int64_t length = plan.lengths != nullptr ? plan.lengths[block] : end - begin;
        if (length == 0) {
            continue;
        }
        const int64_t head = job.indices[block];
        if (head < 0 || head >= length) {
            lwi_report(plan.problem, LWI_BAD_ROTATION, block);
        } else if (length <= TILE_ROWS) {
            invert_short_block(job.input + begin, int(length), int(head), job.output + begin,
                               rooms[lwi_warp()]);
        } else {
            list_long_block(plan, begin, length, head);
        }
    }
}

struct warp_tile {
    uint32_t number;
    uint32_t block_number;
    long_block block;
    int64_t first; /* row */
    int rows;
};

/* False if there is no tile for this warp. */
LWI_DEVICE bool find_tile(const inverse_plan &plan, warp_tile &tile) {
    tile.number = blockIdx.x * WARPS + lwi_warp();
    if (tile.number >= tallies_of(plan).tiles) {
        return false;
    }
    tile.block_number = plan.tile_blocks[tile.number];
    tile.block = plan.blocks[tile.block_number];
    tile.first = int64_t(tile.number - tile.block.first_tile) * TILE_ROWS;
    tile.rows = int(lwi_min(TILE_ROWS, tile.block.length - tile.first));
    return true;
}

using warp_tables = uint32_t[WARPS][LWI_BYTE_VALUES];

LWI_DEVICE void count_tiles(const inverse_plan &plan, warp_tables &tables) {
    warp_tile tile;
    if (find_tile(plan, tile)) {
        count_bytes(plan.job.input + tile.block.begin + tile.first, tile.rows, tables[lwi_warp()]);
        for (int byte = lwi_lane(); byte < LWI_BYTE_VALUES; byte += LWI_WARP) {
            plan.tile_counts[tile.number][byte] = tables[lwi_warp()][byte];
        }
    }
}

/* Replaces this thread's count in each table with the sum before it, and returns the total. */
template <typename Count>
LWI_DEVICE Count sum_tables(Count (*tables)[LWI_BYTE_VALUES], int count, Count sum) {
    constexpr int in_flight = 16;
    for (int first = 0; first < count; first += in_flight) {
        Count counts[in_flight];
#pragma unroll
        for (int i = 0; i < in_flight; i++) {
            counts[i] = first + i < count ? tables[first + i][threadIdx.x] : 0;
        }
#pragma unroll
        for (int i = 0; i < in_flight; i++) {
            if (first + i < count) {
                tables[first + i][threadIdx.x] = sum;
            }
            sum += counts[i];
        }
    }
    return sum;
}

LWI_DEVICE void sum_regions(const inverse_plan &plan, lwi_no_shared & /*shared*/) {
    if (blockIdx.x < tallies_of(plan).regions) {
        const long_block block = plan.blocks[plan.region_blocks[blockIdx.x]];
        const int64_t first = int64_t(blockIdx.x - block.first_region) * REGION_TILES;
        const int64_t tiles = lwi_min(REGION_TILES, lwi_divide_up(block.length, TILE_ROWS) - first);
        plan.first_rows[blockIdx.x][threadIdx.x] =
            sum_tables(plan.tile_counts + block.first_tile + first, int(tiles), 0U);
    }
}

LWI_DEVICE void sum_blocks(const inverse_plan &plan, int64_t (&totals)[LWI_BYTE_VALUES]) {
    if (blockIdx.x >= tallies_of(plan).blocks) {
        return;
    }
    const long_block block = plan.blocks[blockIdx.x];
    const auto tables = plan.first_rows + block.first_region;
    const int regions = int(lwi_divide_up(block.length, LWI_REGION_ROWS));
    int64_t total = 0;
#pragma unroll 8
    for (int region = 0; region < regions; region++) {
        total += tables[region][threadIdx.x];
    }
    totals[threadIdx.x] = total;
    __syncthreads();
    int64_t lower = 0;
    for (unsigned byte = 0; byte < threadIdx.x; byte++) {
        lower += totals[byte];
    }
    sum_tables(tables, regions, lower);
}

LWI_DEVICE void link_tiles(const inverse_plan &plan, warp_tables &tables) {
    warp_tile tile;
    if (!find_tile(plan, tile)) {
        return;
    }
    uint32_t *next = tables[lwi_warp()];
    for (int byte = lwi_lane(); byte < LWI_BYTE_VALUES; byte += LWI_WARP) {
        next[byte] = plan.tile_counts[tile.number][byte] * LWI_LINK_STEP + byte;
    }
    uint32_t *links = plan.links + int64_t(tile.number) * TILE_ROWS;
    link_bytes(plan.job.input + tile.block.begin + tile.first, tile.rows, next,
               [&](int row, uint32_t link) { links[row] = link; });
}

#endif
