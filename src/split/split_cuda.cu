/* Multisplit after Ashkiani, Davidson, Meyer and Owens (2016): count, scan, and split.
 *
 * The scanned counts tell a block where each bucket of its tile goes, so it never waits for
 * another. It groups the tile by bucket in shared memory and writes it out as runs. Buckets that
 * are not just bits of the keys come from the first kernel as bytes, so one kernel serves every
 * mapper. */
#include "core/layout.h"
#include "lanewise/scan.h"
#include "split/count.cuh"
#include "split/few.cuh"
#include "split/many.cuh"
#include "split/small.cuh"

struct split_tuning {
    static constexpr int64_t small_up_to = 1 << 15;
    static constexpr int64_t slowly_mapped_small_up_to = 1 << 13;
    static constexpr int64_t large_tiles_from = 1 << 14; /* keys for each multiprocessor */
};

template <typename Number>
constexpr int RESIDENT_COUNTERS = sizeof(Number) == 4 ? 1536 : 1024; /* threads */

template <typename Word, int Rows>
LWI_DEVICE void read_column(const item_column &column, int64_t begin, int present,
                            Word (&held)[Rows]) {
    with_unit<Word>(column.unit, [&](auto zero) {
        load_column(static_cast<const decltype(zero) *>(column.source) + begin * column.stride,
                    present, column.stride, held);
    });
}

template <typename Word, int Rows>
LWI_DEVICE void find_buckets(const multisplit_arguments &split, int64_t begin, int present,
                             const Word (&keys)[Rows], uint32_t (&buckets)[Rows]) {
    if (split.packed_ids == nullptr) {
#pragma unroll
        for (int row = 0; row < Rows; row++) {
            buckets[row] = bucket_by_bits(split.job.mapper, keys[row]);
        }
        pad_buckets(split.job.mapper, present, buckets);
        return;
    }
    const uint4 *packets =
        split.packed_ids + (begin + lwi_warp() * Rows * LWI_WARP) / PACKET_ROWS + lwi_lane();
#pragma unroll
    for (int first = 0; first < Rows; first += PACKET_ROWS) {
        const auto packed = lwi_bit_cast<lwi_packet<uint32_t>>(
            lwi_read_bits(packets + first / PACKET_ROWS * LWI_WARP));
#pragma unroll
        for (int row = 0; row < PACKET_ROWS; row++) {
            buckets[first + row] = __byte_perm(packed.items[row / 4], 0, 0x4440 + row % 4);
        }
    }
}

LWI_DEVICE void prefetch_items(const multisplit_arguments &split, int64_t begin, int tile) {
    const lwi_split_job &job = split.job;
    const auto prefetch = [&](const void *items, int64_t size, int64_t first) {
        lwi_prefetch_range(items, first * size, lwi_min(first + tile, job.count) * size);
    };
    prefetch(job.values, int64_t(job.value_size), begin);
    if (split.tiles_ahead != 0) {
        prefetch(job.keys, split.columns[0].unit, begin + int64_t(split.tiles_ahead) * tile);
    }
}

/* A Grouping's word holds the widest unit in which the keys and the values move. One of more than
 * PACKET_ROWS takes keys alone, because it has no registers to keep their places. */
template <typename Grouping>
LWI_DEVICE void split_tiles(const multisplit_arguments &split, Grouping &shared) {
    using Word = typename Grouping::word;
    constexpr int tile = Grouping::threads * Grouping::rows;
    const lwi_split_job &job = split.job;
    const int64_t begin = int64_t(blockIdx.x) * tile;
    const int present = int(lwi_min(tile, job.count - begin));
    Word held[Grouping::rows];
    read_column(split.columns[0], begin, present, held);
    if (threadIdx.x == Grouping::threads - 1) {
        prefetch_items(split, begin, tile);
    }
    const bool follows = threadIdx.x < job.mapper.buckets;
    const int64_t offset = follows ? table_entry(split, threadIdx.x, blockIdx.x) : 0;
    uint32_t places[Grouping::rows];
    find_buckets(split, begin, present, held, places);
    if (follows) {
        shared.offsets[threadIdx.x] = offset;
        if (blockIdx.x == 0) {
            job.offsets[threadIdx.x] = offset;
            job.offsets[job.mapper.buckets] = job.count;
        }
    }
    find_places(split, present, places, shared);
#pragma unroll 1
    for (int index = 0;; index++) {
        const item_column &column = split.columns[index];
        const bool is_last = Grouping::rows > PACKET_ROWS || index + 1 == split.column_count;
        with_unit<Word>(column.unit,
                        [&](auto zero) { group_column<decltype(zero)>(held, places, shared); });
        __syncthreads();
        if (!is_last) {
            read_column(split.columns[index + 1], begin, present, held);
        }
        with_unit<Word>(column.unit,
                        [&](auto zero) { write_column<decltype(zero)>(column, present, shared); });
        if (is_last) {
            return;
        }
        __syncthreads();
    }
}

/* Adds a column for each unit of some items. */
static void add_columns(multisplit_arguments &split, size_t size, const void *source,
                        void *target) {
    const int unit = int(lwi_min(value_format_of(size, source, target).unit, sizeof(uint64_t)));
    for (size_t skipped = 0; skipped < size; skipped += unit) {
        split.columns[split.column_count++] = {static_cast<const char *>(source) + skipped,
                                               static_cast<char *>(target) + skipped, unit,
                                               unsigned(size / unit)};
    }
}

static lw_status allocate(lw_context *context, int64_t tiles, int tile,
                          multisplit_arguments &split) {
    const lwi_mapper &mapper = split.job.mapper;
    if (split.job.keys == split.job.split_keys && split.job.count != 0) {
        const lwi_array_part copies = LWI_PART(split.copies, split.job.count);
        LWI_TRY(lwi_scratch_parts(context, &copies, 1));
    }
    if (mapper.buckets > MANY_BUCKETS) {
        const int64_t splitters = mapper.kind == LW_BY_SPLITTERS ? mapper.buckets : 0;
        const lwi_array_part parts[] = {
            LWI_PART(split.ids, 2 * tiles * tile),
            {&split.splitters, splitters * int64_t(sizeof(uint64_t))},
        };
        return lwi_scratch_parts(context, parts, LWI_COUNT_OF(parts));
    }
    const lwi_array_part parts[] = {
        LWI_PART(split.table, tiles * mapper.buckets),
        LWI_PART(split.packed_ids, tiles * tile / PACKET_ROWS),
    };
    return lwi_scratch_parts(context, parts, mapper.kind == LW_BY_BITS ? 1 : 2);
}

template <int Threads, typename Number>
static lw_status launch_counting(lw_context *context, int64_t tiles,
                                 const multisplit_arguments &split) {
    const lwi_mapper &mapper = split.job.mapper;
    if (mapper.kind == LW_BY_SPLITTERS && mapper.buckets > MANY_BUCKETS) {
        LWI_TRY((lwi_launch<number_splitters<Number>, Threads>(
            context, lwi_divide_up(mapper.buckets - 1, Threads), split)));
    }
    return lwi_launch<count_buckets<Number>, Threads, RESIDENT_COUNTERS<Number> / Threads>(
        context, tiles, split);
}

template <typename Grouping, int Resident>
static lw_status split_with(lw_context *context, multisplit_arguments &split) {
    constexpr int tile = Grouping::threads * Grouping::rows;
    constexpr int counters = tile / PACKET_ROWS;
    const int64_t tiles = lwi_max(1, lwi_divide_up(split.job.count, tile));
    LWI_TRY(allocate(context, tiles, tile, split));
    LWI_TRY((split.source.size == 8 ? launch_counting<counters, uint64_t>(context, tiles, split)
                                    : launch_counting<counters, uint32_t>(context, tiles, split)));
    if (split.copies != nullptr) {
        split.job.keys = split.columns[0].source = split.copies;
    }
    if (split.ids != nullptr) {
        return lwi_split_by_sorting(context, &split.job, split.ids);
    }
    lw_scan_options options;
    lw_scan_options_init(&options);
    options.exclusive = true;
    LWI_TRY(lw_scan(context, LW_SUM, LW_I64, split.table,
                    lw_whole(tiles * split.job.mapper.buckets), split.table, &options));
    return lwi_launch<split_tiles<Grouping>, Grouping::threads, Resident>(context, tiles, split);
}

/* If the input is the output, points it to a copy. */
static lw_status spare(lw_context *context, const void **input, const void *output, size_t bytes) {
    if (*input != output || bytes == 0) {
        return LW_OK;
    }
    void *copy = nullptr;
    LWI_TRY(lwi_gpu_scratch(context, bytes, &copy));
    *input = copy;
    return lwi_gpu_copy(context, copy, output, bytes);
}

static bool is_small(const lwi_split_job &job) {
    const bool quickly_mapped = job.mapper.kind == LW_BY_IDS || job.mapper.kind == LW_BY_BITS;
    return job.mapper.buckets <= MANY_BUCKETS &&
           job.count <= (quickly_mapped ? split_tuning::small_up_to
                                        : split_tuning::slowly_mapped_small_up_to);
}

lw_status lwi_split_cuda(lw_context *context, const void *untyped) {
    multisplit_arguments split = {};
    split.job = *static_cast<const lwi_split_job *>(untyped);
    lwi_split_job &job = split.job;
    lwi_mapper &mapper = job.mapper;
    const bool small = is_small(job);
    if (!small ||
        job.count > SMALL_TILE) { /* a lone block reads keys and values before it writes */
        const auto count = size_t(job.count);
        LWI_TRY(spare(context, &job.values, job.split_values, count * job.value_size));
        LWI_TRY(spare(context, &job.keys, job.split_keys, small ? count * sizeof(uint32_t) : 0));
    }
    mapper.source = mapper.kind == LW_BY_IDS ? mapper.source : job.keys;
    split.source = key_format_of(mapper.type, mapper.order);
    add_columns(split, lw_type_size(job.type), job.keys, job.split_keys);
    add_columns(split, job.value_size, job.values, job.split_values);
    split.problem = context->gpu->problem;
    if (small) {
        const int64_t tiles = lwi_max(1, lwi_divide_up(job.count, SMALL_TILE));
        return split.source.size == 8
                   ? lwi_launch<split_small<uint64_t>, SMALL_TILE>(context, tiles, split)
                   : lwi_launch<split_small<uint32_t>, SMALL_TILE>(context, tiles, split);
    }
    split.tiles_ahead = job.value_size == 0 ? context->gpu->multiprocessors : 0;
    const bool wide = split.columns[0].unit == 8 || split.columns[1].unit == 8;
    if (mapper.buckets > LWI_WARP) {
        return wide ? split_with<many_buckets<uint64_t>, 2>(context, split)
                    : split_with<many_buckets<uint32_t>, 2>(context, split);
    }
    if (wide) {
        return split_with<few_buckets<uint64_t, 256, PACKET_ROWS>, 3>(context, split);
    }
    /* Large tiles write longer runs, but there must be enough of them to fill the GPU. */
    if (job.count < int64_t(context->gpu->multiprocessors) * split_tuning::large_tiles_from) {
        return split_with<few_buckets<uint32_t, 256, PACKET_ROWS>, 4>(context, split);
    }
    return job.value_size != 0
               ? split_with<few_buckets<uint32_t, 512, PACKET_ROWS>, 2>(context, split)
               : split_with<few_buckets<uint32_t, 256, 2 * PACKET_ROWS>, 3>(context, split);
}
