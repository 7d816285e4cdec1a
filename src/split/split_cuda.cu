/* Multisplit after Ashkiani, Davidson, Meyer and Owens (2016): count, scan, and split.
 *
 * A block has the same range of the input in both kernels, so it knows where each of its buckets
 * starts and never waits for another. It groups a tile by bucket in shared memory and writes it out
 * as runs. The buckets come from the first kernel as bytes, so one kernel serves every mapper. */
#include "sort/split.cuh"
#include "split/count.cuh"

using tuning = multisplit_tuning;

enum { FEW_BUCKET_BITS = 5 };

/* Word holds the widest unit in which the keys and the values move. */
template <typename Word>
struct multisplit_shared {
    Word grouped[tuning::tile];
    /* Each warp's counts, and then where its first key of each bucket goes. */
    alignas(LWI_PACKET_BYTES) uint32_t warp_bins[tuning::warps][BINS];
    int64_t next[BINS];    /* where each bucket goes on in the output */
    int64_t offsets[BINS]; /* from a place in `grouped` to its place in the output */
    uint32_t scan_totals[tuning::warps];
    uint8_t buckets[tuning::tile]; /* of the items in `grouped` */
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
        unsigned peers = lwi_lanes_with_byte<FEW_BUCKET_BITS>(bucket);
        if constexpr (Bits > FEW_BUCKET_BITS) {
            /* In two parts, because eight votes at once leave ptxas no predicate for this kernel.
             */
            peers &=
                lwi_lanes_with_byte<Bits - FEW_BUCKET_BITS>(lwi_opaque(bucket >> FEW_BUCKET_BITS));
        }
        places[row] = take_place_among(peers, own_bins, bucket);
    }
}

/* Turns the warps' counts into places. A thread follows each bucket. */
template <int Bits, typename Word>
LWI_DEVICE void place_buckets(uint32_t buckets, multisplit_shared<Word> &shared) {
    const unsigned bucket = lwi_opaque(threadIdx.x);
    const bool used = bucket - bucket % LWI_WARP < buckets;
    uint32_t total = 0;
    uint32_t start = 0;
    if (used) {
#pragma unroll
        for (int warp = 0; warp < tuning::warps; warp++) {
            total += shared.warp_bins[warp][bucket];
        }
        start = lwi_warp_scan<LW_SUM>(total, int(bucket % LWI_WARP)) - total;
    }
    if constexpr (1 << Bits > LWI_WARP) {
        if (bucket % LWI_WARP == LWI_WARP - 1) {
            shared.scan_totals[bucket / LWI_WARP] = start + total;
        }
        __syncthreads();
        start += lwi_sum_before(shared.scan_totals, int(bucket / LWI_WARP));
    }
    if (used) {
        shared.offsets[bucket] = shared.next[bucket] - start;
        shared.next[bucket] += total;
#pragma unroll
        for (int warp = 0; warp < tuning::warps; warp++) {
            const uint32_t count = shared.warp_bins[warp][bucket];
            shared.warp_bins[warp][bucket] = start;
            start += count;
        }
    }
}

template <int Bits, typename Word>
LWI_DEVICE void find_places(const lwi_packet<uint32_t> &packed, uint32_t buckets,
                            uint32_t (&places)[tuning::rows], multisplit_shared<Word> &shared) {
    uint32_t *own_bins = shared.warp_bins[lwi_warp()];
    rank_rows<Bits>(packed, places, own_bins);
    __syncthreads();
    place_buckets<Bits>(buckets, shared);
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

template <typename Unit, typename Word>
LWI_DEVICE void write_column(const item_column &column, int present,
                             multisplit_shared<Word> &shared) {
    Unit *output = static_cast<Unit *>(column.target);
    const int thread = lwi_opaque(int(threadIdx.x));
    if (present == tuning::tile && column.stride == 1) {
#pragma unroll
        for (int first = 0; first < tuning::tile; first += tuning::threads) {
            (output + thread)[shared.offsets[shared.buckets[first + thread]] + first] =
                Unit(shared.grouped[first + thread]);
        }
        return;
    }
#pragma unroll 1
    for (int place = thread; place < present; place += tuning::threads) {
        output[(shared.offsets[shared.buckets[place]] + place) * column.stride] =
            Unit(shared.grouped[place]);
    }
}

template <int Bits, typename Word>
LWI_DEVICE void split_one_tile(const multisplit_arguments &split, int64_t begin, int present,
                               multisplit_shared<Word> &shared) {
    const uint4 bits = lwi_read_bits(split.packed_ids + begin / tuning::rows + threadIdx.x);
    uint32_t places[tuning::rows];
    find_places<Bits>(lwi_bit_cast<lwi_packet<uint32_t>>(bits), split.job.mapper.buckets, places,
                      shared);
#pragma unroll 1
    for (int column = 0;; column++) {
        Word held[tuning::rows];
        read_column(split.columns[column], begin, present, held);
#pragma unroll
        for (int row = 0; row < tuning::rows; row++) {
            shared.grouped[places[row]] = held[row];
        }
        __syncthreads();
        with_unit<Word>(split.columns[column].unit, [&](auto zero) {
            write_column<decltype(zero)>(split.columns[column], present, shared);
        });
        if (column + 1 == split.column_count) {
            return;
        }
        __syncthreads();
    }
}

LWI_DEVICE void prefetch_tile(const multisplit_arguments &split, int64_t begin, int64_t end) {
    const lwi_split_job &job = split.job;
    const int64_t key_size = split.columns[0].unit;
    const auto value_size = int64_t(job.value_size);
    lwi_prefetch_range(split.packed_ids, begin, end);
    lwi_prefetch_range(job.keys, begin * key_size, end * key_size);
    lwi_prefetch_range(job.values, begin * value_size, end * value_size);
}

template <int Bits, typename Word>
LWI_DEVICE void split_ranges(const multisplit_arguments &split, multisplit_shared<Word> &shared) {
    const lwi_split_job &job = split.job;
    const uint32_t buckets = job.mapper.buckets;
    if (threadIdx.x < buckets) {
        shared.next[threadIdx.x] = split.table[threadIdx.x * gridDim.x + blockIdx.x];
        if (blockIdx.x == 0) {
            job.offsets[threadIdx.x] = shared.next[threadIdx.x];
            job.offsets[buckets] = job.count;
        }
    }
    const int64_t end = lwi_min((blockIdx.x + 1) * split.range, job.count);
    for (int64_t begin = blockIdx.x * split.range; begin < end; begin += tuning::tile) {
        if (threadIdx.x == 0 && tuning::ahead >= 0) {
            const int64_t first = begin + tuning::ahead * tuning::tile;
            prefetch_tile(split, first, lwi_min(first + tuning::tile, end));
        }
        split_one_tile<Bits>(split, begin, int(lwi_min(tuning::tile, end - begin)), shared);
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

static lw_status allocate(lw_context *context, int64_t blocks, multisplit_arguments &split) {
    const lwi_mapper &mapper = split.job.mapper;
    const bool sorts = mapper.buckets > BINS;
    const auto padded = size_t(lwi_round_up(split.job.count, tuning::tile));
    size_t bytes = 0;
    const size_t ids = reserve(bytes, sorts ? 2 * padded * sizeof(uint32_t) : padded);
    const size_t table = reserve(bytes, sorts ? 0 : blocks * mapper.buckets * sizeof(int64_t));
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

template <typename Number>
static lw_status launch_counting(lw_context *context, int64_t blocks,
                                 const multisplit_arguments &split) {
    const lwi_mapper &mapper = split.job.mapper;
    if (mapper.kind == LW_BY_SPLITTERS) {
        LWI_TRY((lwi_launch<number_splitters<Number>, tuning::threads>(
            context, lwi_divide_up(mapper.buckets - 1, tuning::threads), split)));
    }
    constexpr int resident = sizeof(Number) == 8 ? tuning::resident * 3 / 4 : tuning::resident;
    return lwi_launch<count_buckets<Number>, tuning::threads, resident>(context, blocks, split);
}

template <int Bits>
static lw_status launch_splitting(lw_context *context, int64_t blocks,
                                  const multisplit_arguments &split) {
    return split.columns[0].unit == 8 || split.columns[1].unit == 8
               ? lwi_launch<split_ranges<Bits, uint64_t>, tuning::threads, tuning::resident>(
                     context, blocks, split)
               : lwi_launch<split_ranges<Bits, uint32_t>, tuning::threads, tuning::resident>(
                     context, blocks, split);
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
    const int64_t tiles = lwi_max(1, lwi_divide_up(job.count, tuning::tile));
    const int64_t most_blocks =
        lwi_resident_blocks(context, tiles, tuning::resident * tuning::waves);
    const int64_t tiles_each = lwi_min(lwi_divide_up(tiles, most_blocks), tuning::most_tiles);
    const int64_t blocks = lwi_divide_up(tiles, tiles_each);
    split.range = tiles_each * tuning::tile;
    LWI_TRY(allocate(context, blocks, split));
    LWI_TRY(split.source.size == 8 ? launch_counting<uint64_t>(context, blocks, split)
                                   : launch_counting<uint32_t>(context, blocks, split));
    if (split.ids != nullptr) {
        return lwi_split_by_sorting(context, &job, split.ids);
    }
    lw_scan_options options;
    lw_scan_options_init(&options);
    options.exclusive = true;
    LWI_TRY(lw_scan(context, LW_SUM, LW_I64, split.table, lw_whole(blocks * mapper.buckets),
                    split.table, &options));
    return mapper.buckets <= 1 << FEW_BUCKET_BITS
               ? launch_splitting<FEW_BUCKET_BITS>(context, blocks, split)
               : launch_splitting<DIGIT_BITS>(context, blocks, split);
}
