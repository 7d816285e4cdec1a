/* The work of a segmented sort on the GPU, by level: a group of level n has at most 2^n keys.
 *
 * Up to NETWORK_LEVEL a tile holds several groups of one level. A longer group is cut into chunks
 * of a tile each. Rows all have one level. Segments are put on a list for each level by a kernel,
 * because the host never sees their lengths. */
#ifndef LWI_SEGMENTED_LISTS_CUH
#define LWI_SEGMENTED_LISTS_CUH

#include "reduce/segments.h"
#include "segmented/network.cuh"
#include "segmented/segmented.h"
#include "sort/any_key.cuh"
#include "sort/methods.cuh"

struct segmented_tuning {
    static constexpr int least_level = 2;
    static constexpr int most_joined_level = 4; /* shorter segments join the mean one's level */
    static constexpr int listing_threads = 1024;
    static constexpr int64_t long_row = 1 << 21;      /* from this, a radix sort of each row wins */
    static constexpr int64_t uncrowded_row = 1 << 16; /* from this; see crowding.cuh */
    /* Keys for each multiprocessor, from which shorter rows repay the sample sort's launches. It
     * needs fewer launches for rows that one block can sort. */
    static constexpr int64_t least_sampled(int64_t length) {
        return length <= 2 * NETWORK_SLOTS ? 1 << 12 : 1 << 14;
    }
    template <typename Number>
    static constexpr int resident = sizeof(Number) == 4 ? 4 : 3;
};

enum { LEVELS = 41, ALL_ROUNDS = -1 };
static_assert(LW_MAX_COUNT == int64_t(1) << (LEVELS - 1));

/* An entry is a short segment's beginning above its length, or a long one's number above a
 * chunk's. */
enum { ENTRY_LENGTH_BITS = NETWORK_LEVEL + 1, ENTRY_CHUNK_BITS = LEVELS - 1 - NETWORK_LEVEL };

/* The listing kernel's, which leaves them all zeros. */
struct list_tallies {
    unsigned long long entries[LEVELS];
    uint32_t any_bad;
    uint32_t blocks_done;
};

/* What each kernel leaves for the next. */
struct list_summary {
    int64_t entries[LEVELS];
    int most_level; /* that has entries, or 0 after bad offsets */
    uint32_t merging_tickets;
    uint32_t merging_done;
};

struct segmented_arguments {
    lw_shape shape;
    key_format keys;
    value_format values;
    sort_arrays input;
    sort_arrays sides[2]; /* a chunk with n merges to come is in side n % 2; side 0 is the output */
    bool argsort;         /* so side 0 has keys only until the last merge, if at all */
    int least_level;
    int most_level;
    const uint32_t *earlier; /* see sort_work */
    int merging_round;       /* the only one for this launch, or ALL_ROUNDS */
    list_tallies *tallies;
    list_summary *summary;
    uint32_t row_step;  /* of a tile of short rows, or 0; see sort_tiles_shared */
    int64_t tile_bytes; /* of its keys if the rows abut, so that it can be prefetched; or 0 */
    int64_t key_bytes;
    uint64_t *entries;
    int64_t list_starts[LEVELS + 1];
    uint64_t *problem;
};

LWI_SCALAR int level_of(int64_t length) {
#ifdef __CUDA_ARCH__
    return 64 - __clzll(length - 1);
#else
    return length == 1 ? 0 : 64 - __builtin_clzll(uint64_t(length - 1));
#endif
}

LWI_SCALAR int64_t chunks_in(int64_t length) {
    return (length + NETWORK_SLOTS - 1) >> NETWORK_LEVEL;
}

LWI_SCALAR int64_t tiles_of(int64_t entries, int level) {
    const int shift = level < NETWORK_LEVEL ? NETWORK_LEVEL - level : 0;
    return (entries + (1 << shift) - 1) >> shift;
}

/* A group, and the chunk of it that is meant. */
struct list_entry {
    int64_t begin;
    int64_t length;
    int64_t skipped; /* keys in earlier chunks */
};

LWI_DEVICE int64_t entry_count(const segmented_arguments &sort, int level) {
    if (sort.shape.kind == LW_SEGMENTS) {
        return sort.summary->entries[level];
    }
    return level == sort.most_level ? sort.shape.groups * chunks_in(sort.shape.length) : 0;
}

LWI_DEVICE list_entry entry_at(const segmented_arguments &sort, int level, int64_t index) {
    const lw_shape &shape = sort.shape;
    if (shape.kind == LW_ROWS && level <= NETWORK_LEVEL) {
        return {index * shape.pitch, shape.length, 0};
    }
    if (shape.kind == LW_ROWS) {
        const auto chunks = uint32_t(chunks_in(shape.length));
        return {uint32_t(index) / chunks * shape.pitch, shape.length,
                int64_t(uint32_t(index) % chunks) * NETWORK_SLOTS};
    }
    const uint64_t entry = sort.entries[sort.list_starts[level] + index];
    if (level <= NETWORK_LEVEL) {
        return {int64_t(entry >> ENTRY_LENGTH_BITS), int64_t(entry % (1 << ENTRY_LENGTH_BITS)), 0};
    }
    const int64_t *ends = shape.offsets + (entry >> ENTRY_CHUNK_BITS);
    return {ends[0], ends[1] - ends[0], int64_t(entry % (1 << ENTRY_CHUNK_BITS)) * NETWORK_SLOTS};
}

LWI_DEVICE int most_level_found(const segmented_arguments &sort) {
    if (sort.shape.kind == LW_SEGMENTS) {
        return sort.summary->most_level;
    }
    return is_needed(sort.earlier) ? sort.most_level : 0;
}

/* The tiles are numbered from the highest level down, and blocks take them in turns. */
struct tile_cursor {
    int level;
    int64_t tile; /* from the level's first, and perhaps past its last */
};

/* Moves to the tile's own level. Returns whether that is at least `least_level`. */
LWI_DEVICE bool find_level(const segmented_arguments &sort, int least_level, tile_cursor &at) {
    for (; at.level >= least_level; at.level--) {
        const int64_t tiles = tiles_of(entry_count(sort, at.level), at.level);
        if (at.tile < tiles) {
            return true;
        }
        at.tile -= tiles;
    }
    return false;
}

LWI_DEVICE void store_position(const segmented_arguments &sort, void *values, int64_t index,
                               int64_t position) {
    if (sort.values.size == 8) {
        static_cast<int64_t *>(values)[index] = position;
    } else {
        static_cast<uint32_t *>(values)[index] = uint32_t(position);
    }
}

/* The grid copies the items from `begin` to `end` to the output. */
LWI_DEVICE void keep_places(const segmented_arguments &sort, int64_t begin, int64_t end) {
    if (!lwi_is_segment(begin, end, sort.shape.length)) {
        return;
    }
    const sort_arrays &output = sort.sides[0];
    const int64_t stride = int64_t(gridDim.x) * blockDim.x;
    for (int64_t i = begin + int64_t(blockIdx.x) * blockDim.x + threadIdx.x; i < end; i += stride) {
        if (sort.argsort) {
            store_position(sort, output.values, i, i);
            continue;
        }
        copy_value({sort.keys.size, sort.keys.size}, sort.input.keys, i, output.keys, i);
        if (sort.values.size != 0) {
            copy_value(sort.values, sort.input.values, i, output.values, i);
        }
    }
}

struct listing_shared {
    uint32_t counts[LEVELS];
    int64_t starts[LEVELS];
};

/* A warp lists the chunks of each of its lanes' segments. */
LWI_DEVICE void list_chunks(uint64_t *entries, int64_t segment, int64_t chunks) {
    for (unsigned rest = __ballot_sync(LWI_ALL_LANES, chunks != 0); rest != 0; rest &= rest - 1) {
        const int owner = __ffs(int(rest)) - 1;
        uint64_t *shared_entries = lwi_shuffle(entries, owner);
        const int64_t shared_chunks = lwi_shuffle(chunks, owner);
        for (int64_t chunk = lwi_lane(); chunk < shared_chunks; chunk += LWI_WARP) {
            shared_entries[chunk] = (segment - lwi_lane() + owner) << ENTRY_CHUNK_BITS | chunk;
        }
    }
}

/* Lists the block's segments from `first` on. Neighbours of one level stay neighbours. */
LWI_DEVICE void list_batch(const segmented_arguments &sort, int64_t first, listing_shared &shared) {
    const int64_t segment = first + threadIdx.x;
    const bool exists = segment < sort.shape.groups;
    const int64_t begin = exists ? sort.shape.offsets[segment] : 0;
    const int64_t end = exists ? sort.shape.offsets[segment + 1] : 0;
    const bool valid = lwi_is_segment(begin, end, sort.shape.length);
    if (!valid) {
        lwi_report(sort.problem, LWI_BAD_OFFSET, segment);
        sort.tallies->any_bad = 1;
    }
    const int64_t length = valid ? end - begin : 0;
    const int64_t chunks = chunks_in(length);
    const int level = length == 0 ? 0 : max(level_of(length), sort.least_level);
    const unsigned peers = __match_any_sync(LWI_ALL_LANES, chunks > 1 ? ~lwi_lane() : level);
    const int rank = __popc(peers & lwi_lanes_below());
    uint32_t place = 0;
    if (rank == 0) {
        place = atomicAdd(&shared.counts[level], uint32_t(chunks) * __popc(peers));
    }
    place = __shfl_sync(LWI_ALL_LANES, place, __ffs(int(peers)) - 1) + rank;
    __syncthreads();
    if (threadIdx.x < LEVELS && shared.counts[threadIdx.x] != 0) {
        const unsigned long long count = shared.counts[threadIdx.x];
        shared.starts[threadIdx.x] = sort.list_starts[threadIdx.x] +
                                     int64_t(atomicAdd(&sort.tallies->entries[threadIdx.x], count));
        shared.counts[threadIdx.x] = 0;
    }
    __syncthreads();
    /* Only bad offsets can overfill a list. */
    const int64_t start = length == 0 ? 0 : shared.starts[level] + place;
    const bool fits = length != 0 && start + chunks <= sort.list_starts[level + 1];
    if (fits && chunks == 1) {
        sort.entries[start] = begin << ENTRY_LENGTH_BITS | length;
    }
    list_chunks(sort.entries + start, segment, fits && chunks > 1 ? chunks : 0);
}

/* The last block to finish listing moves the tallies to the summary. */
LWI_DEVICE void summarise(const segmented_arguments &sort) {
    __syncthreads();
    if (lwi_warp() != 0) {
        return;
    }
    list_tallies &tallies = *sort.tallies;
    const bool is_last = lwi_lane() == 0 && lwi_arrive(&tallies.blocks_done, gridDim.x);
    __syncwarp();
    if (__any_sync(LWI_ALL_LANES, is_last) == 0) {
        return;
    }
    const bool any_bad = lwi_lane() == 0 && atomicExch(&tallies.any_bad, 0U) != 0;
    int most_level = 0;
    for (int level = lwi_lane(); level <= sort.most_level; level += LWI_WARP) {
        const auto entries = int64_t(atomicExch(&tallies.entries[level], 0ULL));
        sort.summary->entries[level] = entries;
        most_level = entries != 0 ? level : most_level;
    }
    most_level = __reduce_max_sync(LWI_ALL_LANES, most_level);
    if (lwi_lane() == 0) {
        sort.summary->most_level = any_bad ? 0 : most_level;
    }
}

LWI_DEVICE void list_segments(const segmented_arguments &sort, listing_shared &shared) {
    const lw_shape &shape = sort.shape;
    if (threadIdx.x < LEVELS) {
        shared.counts[threadIdx.x] = 0;
    }
    __syncthreads();
    const int64_t stride = int64_t(gridDim.x) * blockDim.x;
    for (int64_t first = int64_t(blockIdx.x) * blockDim.x; first < shape.groups; first += stride) {
        list_batch(sort, first, shared);
    }
    summarise(sort);
    keep_places(sort, 0, shape.groups == 0 ? shape.length : shape.offsets[0]);
    keep_places(sort, shape.groups == 0 ? shape.length : shape.offsets[shape.groups], shape.length);
}

#endif
