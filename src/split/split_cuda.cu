/* Multisplit after Ashkiani, Davidson, Meyer and Owens (2016): count, scan, and split.
 *
 * A block has the same range of the input in both kernels, so it knows where each of its buckets
 * starts and never waits for another. It groups a tile by bucket in shared memory and writes it out
 * as runs. The buckets come from the first kernel as bytes, so one kernel serves every mapper. */
#include "sort/split.cuh"
#include "split/count.cuh"

using tuning = multisplit_tuning;

enum { FEW_BUCKET_BITS = 5 };

struct multisplit_shared {
    uint64_t grouped[tuning::tile];
    /* Zero between tiles; then each warp's counts; then where its first key of each bucket goes. */
    alignas(LWI_PACKET_BYTES) uint32_t warp_bins[tuning::warps][BINS];
    int64_t offsets[BINS]; /* from a place in `grouped` to its place in the output */
    uint32_t scan_totals[tuning::warps];
    uint8_t buckets[tuning::tile]; /* of the items in `grouped` */
};

LWI_DEVICE unsigned bucket_in(const lwi_packet<uint32_t> &packed, int row) {
    return __byte_perm(packed.items[row / 4], 0, 0x4440 + row % 4);
}

/* Each key's rank among its warp's keys of the same bucket. */
template <int Bits>
LWI_DEVICE void rank_rows(const lwi_packet<uint32_t> &packed, uint32_t (&places)[tuning::rows],
                          uint32_t *own_bins) {
#pragma unroll
    for (int row = 0; row < tuning::rows; row++) {
        places[row] = take_place<Bits>(own_bins, bucket_in(packed, row));
    }
}

/* Turns the warps' counts into places. `next` is where this thread's bucket goes on in the output.
 */
LWI_DEVICE void place_buckets(uint32_t buckets, int64_t &next, multisplit_shared &shared) {
    const unsigned bucket = threadIdx.x;
    const bool used = bucket - lwi_lane() < buckets;
    uint32_t counts[tuning::warps];
    uint32_t total = 0;
    uint32_t start = 0;
    if (used) {
#pragma unroll
        for (int warp = 0; warp < tuning::warps; warp++) {
            counts[warp] = shared.warp_bins[warp][bucket];
            total += counts[warp];
        }
        start = lwi_warp_scan<LW_SUM>(total) - total;
    }
    if (buckets > LWI_WARP) {
        if (lwi_lane() == LWI_WARP - 1) {
            shared.scan_totals[lwi_warp()] = start + total;
        }
        __syncthreads();
        start += lwi_sum_before(shared.scan_totals, lwi_warp());
    }
    if (used) {
        shared.offsets[bucket] = next - start;
        next += total;
#pragma unroll
        for (int warp = 0; warp < tuning::warps; warp++) {
            shared.warp_bins[warp][bucket] = start;
            start += counts[warp];
        }
    }
}

LWI_DEVICE void find_places(const lwi_packet<uint32_t> &packed, uint32_t buckets, int64_t &next,
                            uint32_t (&places)[tuning::rows], multisplit_shared &shared) {
    uint32_t *own_bins = shared.warp_bins[lwi_warp()];
    if (buckets <= 1 << FEW_BUCKET_BITS) {
        own_bins[lwi_lane()] = 0;
        __syncwarp();
        rank_rows<FEW_BUCKET_BITS>(packed, places, own_bins);
    } else {
        clear_bins(own_bins);
        __syncwarp();
        rank_rows<DIGIT_BITS>(packed, places, own_bins);
    }
    __syncthreads();
    place_buckets(buckets, next, shared);
    __syncthreads();
#pragma unroll
    for (int row = 0; row < tuning::rows; row++) {
        const unsigned bucket = bucket_in(packed, row);
        places[row] += own_bins[bucket];
        shared.buckets[places[row]] = uint8_t(bucket);
    }
}

/* Moves one unit of each of a tile's items, which are `units` long. */
template <typename Unit>
LWI_DEVICE void move_column(const Unit *tile, Unit *output, unsigned units, int present,
                            const uint32_t (&places)[tuning::rows], multisplit_shared &shared) {
    Unit *grouped = reinterpret_cast<Unit *>(shared.grouped);
    Unit held[tuning::rows];
    load_column(tile, present, units, held);
#pragma unroll
    for (int row = 0; row < tuning::rows; row++) {
        grouped[lwi_opaque(places[row])] = held[row];
    }
    __syncthreads();
    const int thread = lwi_opaque(int(threadIdx.x));
    if (present == tuning::tile && units == 1) {
#pragma unroll
        for (int first = 0; first < tuning::tile; first += tuning::threads) {
            (output + thread)[shared.offsets[shared.buckets[first + thread]] + first] =
                grouped[first + thread];
        }
        return;
    }
#pragma unroll 1
    for (int place = thread; place < present; place += tuning::threads) {
        output[(shared.offsets[shared.buckets[place]] + place) * units] = grouped[place];
    }
}

LWI_DEVICE void move_tile(const multisplit_arguments &split, int64_t begin, int present,
                          const uint32_t (&places)[tuning::rows], multisplit_shared &shared) {
    const lwi_split_job &job = split.job;
    const int bytes = split.columns[0].size + split.columns[1].size;
#pragma unroll 1
    for (int moved = 0; moved < bytes;) {
        const bool keys = moved == 0;
        const value_format format = split.columns[keys ? 0 : 1];
        const int skipped = keys ? 0 : moved - split.columns[0].size;
        const char *source = static_cast<const char *>(keys ? job.keys : job.values) + skipped;
        char *target = static_cast<char *>(keys ? job.split_keys : job.split_values) + skipped;
        if (!keys) {
            __syncthreads();
        }
        with_unit(format, [&](auto zero) {
            using Unit = decltype(zero);
            move_column(reinterpret_cast<const Unit *>(source + begin * format.size),
                        reinterpret_cast<Unit *>(target), unsigned(format.size / sizeof zero),
                        present, places, shared);
            moved += int(sizeof zero);
        });
    }
}

LWI_DEVICE void split_ranges(const multisplit_arguments &split, multisplit_shared &shared) {
    const lwi_split_job &job = split.job;
    const uint32_t buckets = job.mapper.buckets;
    int64_t next = threadIdx.x < buckets ? split.table[threadIdx.x * gridDim.x + blockIdx.x] : 0;
    if (blockIdx.x == 0 && threadIdx.x < buckets) {
        job.offsets[threadIdx.x] = next;
        job.offsets[buckets] = job.count;
    }
    const int64_t end = lwi_min((blockIdx.x + 1) * split.range, job.count);
    for (int64_t begin = blockIdx.x * split.range; begin < end; begin += tuning::tile) {
        const int present = int(lwi_min(tuning::tile, end - begin));
        const uint4 bits = lwi_read_bits(split.packed_ids + begin / tuning::rows + threadIdx.x);
        if (threadIdx.x == 0) {
            const int64_t stop = begin + present;
            const int64_t value_size = split.columns[1].size;
            lwi_prefetch_range(job.keys, begin * split.columns[0].size,
                               stop * split.columns[0].size);
            lwi_prefetch_range(job.values, begin * value_size, stop * value_size);
            lwi_prefetch_range(split.packed_ids, stop, lwi_min(stop + tuning::tile, end));
        }
        uint32_t places[tuning::rows];
        find_places(lwi_bit_cast<lwi_packet<uint32_t>>(bits), buckets, next, places, shared);
        move_tile(split, begin, present, places, shared);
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
    constexpr int resident = sizeof(Number) == 8 ? tuning::resident - 1 : tuning::resident;
    return lwi_launch<count_buckets<Number>, tuning::threads, resident>(context, blocks, split);
}

lw_status lwi_split_cuda(lw_context *context, const void *untyped) {
    multisplit_arguments split = {};
    split.job = *static_cast<const lwi_split_job *>(untyped);
    const lwi_split_job &job = split.job;
    lwi_mapper &mapper = split.job.mapper;
    mapper.source = mapper.kind == LW_BY_IDS ? mapper.source : job.keys;
    split.source = key_format_of(mapper.type, mapper.order);
    split.columns[0] = value_format_of(lw_type_size(job.type), job.keys, job.split_keys);
    split.columns[1] = value_format_of(job.value_size, job.values, job.split_values);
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
    return lwi_launch<split_ranges, tuning::threads, tuning::resident>(context, blocks, split);
}
