/* Multisplit after Ashkiani, Davidson, Meyer and Owens (2016): count, scan, and split.
 *
 * The scanned counts tell a block where each bucket of its tile goes, so it never waits for
 * another. It groups the tile by bucket in shared memory and writes it out as runs. The buckets
 * come from the first kernel as bytes, so one kernel serves every mapper. */
#include "lanewise/scan.h"
#include "sort/split.cuh"
#include "split/count.cuh"

using tuning = multisplit_tuning;

/* Word holds the widest unit in which the keys and the values move. */
template <int Bits, typename Word>
struct multisplit_shared {
    static constexpr int threads = tuning::threads<Bits>;
    static constexpr int warps = threads / LWI_WARP;
    static constexpr int tile = threads * tuning::rows;
    Word grouped[tile];
    /* Each warp's counts, and then where its first key of each bucket goes. */
    alignas(LWI_PACKET_BYTES) uint32_t warp_bins[warps][1 << Bits];
    int64_t offsets[1 << Bits]; /* in the output: of the tile's part of a bucket, then of place 0 */
    uint32_t scan_totals[warps];
    uint8_t buckets[tile]; /* of the items in `grouped` */
};

LWI_DEVICE unsigned bucket_in(const lwi_packet<uint32_t> &packed, int row) {
    return __byte_perm(lwi_opaque(packed.items[row / 4]), 0, 0x4440 + row % 4);
}

/* Each key's rank among its warp's keys of the same bucket. */
template <int Bits>
LWI_DEVICE void rank_rows(const lwi_packet<uint32_t> &packed, uint32_t (&places)[tuning::rows],
                          uint32_t *own_bins) {
    if constexpr (1 << Bits == BINS) {
        clear_bins(own_bins);
    } else {
        own_bins[lwi_lane()] = 0;
    }
    __syncwarp();
#pragma unroll
    for (int row = 0; row < tuning::rows; row++) {
        const unsigned bucket = bucket_in(packed, row);
        unsigned peers = lwi_lanes_with_byte<tuning::few_bits>(bucket);
        if constexpr (Bits > tuning::few_bits) {
            /* In two parts, because eight votes at once leave ptxas no predicate for this kernel.
             */
            peers &= lwi_lanes_with_byte<Bits - tuning::few_bits>(
                lwi_opaque(bucket >> tuning::few_bits));
        }
        places[row] = take_place_among(peers, own_bins, bucket);
    }
}

/* Turns the warps' counts into places. A thread follows each bucket. */
template <int Bits, typename Word>
LWI_DEVICE void place_buckets(uint32_t buckets, multisplit_shared<Bits, Word> &shared) {
    const unsigned bucket = threadIdx.x;
    const bool used = bucket - lwi_lane() < buckets;
    uint32_t total = 0;
    uint32_t start = 0;
    if (used) {
#pragma unroll
        for (int warp = 0; warp < shared.warps; warp++) {
            total += shared.warp_bins[warp][bucket];
        }
        start = lwi_warp_scan<LW_SUM>(total) - total;
    }
    if constexpr (1 << Bits > LWI_WARP) {
        if (lwi_lane() == LWI_WARP - 1) {
            shared.scan_totals[lwi_warp()] = start + total;
        }
        __syncthreads();
        start += lwi_sum_before(shared.scan_totals, lwi_warp());
    }
    if (used) {
        shared.offsets[bucket] -= start;
#pragma unroll
        for (int warp = 0; warp < shared.warps; warp++) {
            const uint32_t count = shared.warp_bins[warp][bucket];
            shared.warp_bins[warp][bucket] = start;
            start += count;
        }
    }
}

template <int Bits, typename Word>
LWI_DEVICE void find_places(const lwi_packet<uint32_t> &packed, uint32_t buckets,
                            uint32_t (&places)[tuning::rows],
                            multisplit_shared<Bits, Word> &shared) {
    uint32_t *own_bins = shared.warp_bins[lwi_warp()];
    rank_rows<Bits>(packed, places, own_bins);
    __syncthreads();
    place_buckets(buckets, shared);
    __syncthreads();
#pragma unroll
    for (int row = 0; row < tuning::rows; row++) {
        const unsigned bucket = bucket_in(packed, row);
        places[row] += own_bins[bucket];
        shared.buckets[places[row]] = uint8_t(bucket);
    }
}

template <typename Word>
LWI_DEVICE void read_column(const item_column &column, int64_t begin, int present,
                            Word (&held)[tuning::rows]) {
    with_unit<Word>(column.unit, [&](auto zero) {
        load_column(static_cast<const decltype(zero) *>(column.source) + begin * column.stride,
                    present, column.stride, held);
    });
}

template <typename Unit, int Bits, typename Word>
LWI_DEVICE void write_column(const item_column &column, int present,
                             multisplit_shared<Bits, Word> &shared) {
    Unit *output = static_cast<Unit *>(column.target);
    const int thread = lwi_opaque(int(threadIdx.x));
    if (present == shared.tile && column.stride == 1) {
#pragma unroll
        for (int first = 0; first < shared.tile; first += shared.threads) {
            (output + thread)[shared.offsets[shared.buckets[first + thread]] + first] =
                Unit(shared.grouped[first + thread]);
        }
        return;
    }
#pragma unroll 1
    for (int place = thread; place < present; place += shared.threads) {
        output[(shared.offsets[shared.buckets[place]] + place) * column.stride] =
            Unit(shared.grouped[place]);
    }
}

template <int Bits, typename Word>
LWI_DEVICE void split_tiles(const multisplit_arguments &split,
                            multisplit_shared<Bits, Word> &shared) {
    const lwi_split_job &job = split.job;
    const uint32_t buckets = job.mapper.buckets;
    const int64_t begin = int64_t(blockIdx.x) * shared.tile;
    const int64_t end = lwi_min(begin + shared.tile, job.count);
    const uint4 bits = lwi_read_bits(split.packed_ids + begin / tuning::rows + threadIdx.x);
    if (threadIdx.x == shared.threads - 1) {
        const int64_t key_size = split.columns[0].unit;
        const auto value_size = int64_t(job.value_size);
        lwi_prefetch_range(job.keys, begin * key_size, end * key_size);
        lwi_prefetch_range(job.values, begin * value_size, end * value_size);
    }
    if (threadIdx.x < buckets) {
        shared.offsets[threadIdx.x] = own_table_entry(split);
        if (blockIdx.x == 0) {
            job.offsets[threadIdx.x] = shared.offsets[threadIdx.x];
            job.offsets[buckets] = job.count;
        }
    }
    uint32_t places[tuning::rows];
    find_places(lwi_bit_cast<lwi_packet<uint32_t>>(bits), buckets, places, shared);
#pragma unroll 1
    for (int column = 0; column < split.column_count; column++) {
        Word held[tuning::rows];
        read_column(split.columns[column], begin, int(end - begin), held);
        if (column != 0) {
            __syncthreads();
        }
#pragma unroll
        for (int row = 0; row < tuning::rows; row++) {
            shared.grouped[places[row]] = held[row];
        }
        __syncthreads();
        with_unit<Word>(split.columns[column].unit, [&](auto zero) {
            write_column<decltype(zero)>(split.columns[column], int(end - begin), shared);
        });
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
    const bool sorts = mapper.buckets > BINS;
    const auto padded = size_t(tiles * tile);
    size_t bytes = 0;
    const size_t ids = reserve(bytes, sorts ? 2 * padded * sizeof(uint32_t) : padded);
    const size_t table = reserve(bytes, sorts ? 0 : tiles * mapper.buckets * sizeof(int64_t));
    const size_t splitters =
        reserve(bytes, (mapper.kind == LW_BY_SPLITTERS ? mapper.buckets : 1) * sizeof(uint64_t));
    void *memory = nullptr;
    LWI_TRY(lwi_gpu_scratch(context, bytes, &memory));
    char *scratch = static_cast<char *>(memory);
    split.ids = sorts ? reinterpret_cast<uint32_t *>(scratch + ids) : nullptr;
    split.packed_ids = reinterpret_cast<uint4 *>(scratch + ids);
    split.table = reinterpret_cast<int64_t *>(scratch + table);
    split.splitters = scratch + splitters;
    return LW_OK;
}

template <int Threads, typename Number>
static lw_status launch_counting(lw_context *context, int64_t tiles,
                                 const multisplit_arguments &split) {
    const lwi_mapper &mapper = split.job.mapper;
    if (mapper.kind == LW_BY_SPLITTERS) {
        LWI_TRY((lwi_launch<number_splitters<Number>, BINS>(
            context, lwi_divide_up(mapper.buckets - 1, BINS), split)));
    }
    return lwi_launch<count_buckets<Number>, Threads, tuning::resident_threads / Threads>(
        context, tiles, split);
}

template <int Bits>
static lw_status split_by_bits(lw_context *context, multisplit_arguments &split) {
    constexpr int threads = tuning::threads<Bits>;
    constexpr int resident = tuning::resident_threads / threads;
    constexpr int tile = threads * tuning::rows;
    const int64_t tiles = lwi_max(1, lwi_divide_up(split.job.count, tile));
    LWI_TRY(allocate(context, tiles, tile, split));
    LWI_TRY((split.source.size == 8 ? launch_counting<threads, uint64_t>(context, tiles, split)
                                    : launch_counting<threads, uint32_t>(context, tiles, split)));
    if (split.ids != nullptr) {
        return lwi_split_by_sorting(context, &split.job, split.ids);
    }
    lw_scan_options options;
    lw_scan_options_init(&options);
    options.exclusive = true;
    LWI_TRY(lw_scan(context, LW_SUM, LW_I64, split.table,
                    lw_whole(tiles * split.job.mapper.buckets), split.table, &options));
    return split.columns[0].unit == 8 || split.columns[1].unit == 8
               ? lwi_launch<split_tiles<Bits, uint64_t>, threads, resident>(context, tiles, split)
               : lwi_launch<split_tiles<Bits, uint32_t>, threads, resident>(context, tiles, split);
}

lw_status lwi_split_cuda(lw_context *context, const void *untyped) {
    multisplit_arguments split = {};
    split.job = *static_cast<const lwi_split_job *>(untyped);
    const lwi_split_job &job = split.job;
    lwi_mapper &mapper = split.job.mapper;
    mapper.source = mapper.kind == LW_BY_IDS ? mapper.source : job.keys;
    split.source = key_format_of(mapper.type, mapper.order);
    add_columns(split, lw_type_size(job.type), job.keys, job.split_keys);
    add_columns(split, job.value_size, job.values, job.split_values);
    split.problem = context->gpu->problem;
    return mapper.buckets <= 1 << tuning::few_bits ? split_by_bits<tuning::few_bits>(context, split)
                                                   : split_by_bits<DIGIT_BITS>(context, split);
}
