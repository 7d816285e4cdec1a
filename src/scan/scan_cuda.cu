/* Scan in one launch that reads and writes each element once.
 *
 * A block holds a tile in shared memory, and each thread owns a run of consecutive elements in it.
 * Threads total their runs, the block looks back for the tile's prefix, and threads scan their
 * runs. Rows and segments are the same thing here: places where the running value restarts. */
#include "cuda/flags.cuh"
#include "cuda/look_back.cuh"
#include "cuda/scaled.cuh"
#include "cuda/warp_scan.cuh"
#include "scan/scan.h"
#include "scan/scan_tile.cuh"

/* A run is an odd number of packets, so that threads' accesses fall in different banks. */
struct scan_tuning {
    static constexpr int threads = 256;
    static constexpr int warps = threads / LWI_WARP;
    static constexpr int resident = 4;
    static constexpr int most_packets = 11;
    static constexpr int tiles_ahead = 144;  /* prefetched; further, and the cache drops them */
    static constexpr int tiles_wanted = 128; /* a small input takes shorter runs to make so many */
};

struct scan_arguments {
    lwi_scan_job job;
    scan_layout input;
    scan_layout output;
    int64_t count;
    int packets; /* in a run */
    bool segmented;
    uint64_t flip;
    uint64_t sign;
    lwi_chain chain;
};

/* The running value after some elements, and whether it restarted among them. */
template <typename T>
struct scan_total {
    T value;
    bool restarts;
};

/* T is an element as the tile holds it, and Total a combination of them. */
template <typename T, typename Total>
struct scan_shared {
    lwi_packet<T> tile[scan_tuning::threads * scan_tuning::most_packets];
    lwi_look_back_shared<Total> look_back;
    scan_total<Total> warp_totals[scan_tuning::warps];
    Total tile_prefix;
    lwi_ticket ticket;
};

template <lw_op Op, typename T>
LWI_DEVICE scan_total<T> append(scan_total<T> earlier, scan_total<T> later) {
    return later.restarts
               ? later
               : scan_total<T>{lwi_combine<Op>(earlier.value, later.value), earlier.restarts};
}

template <lw_op Op, typename T>
LWI_DEVICE T flipped(const scan_arguments &scan, T value) {
    return Op == LW_MIN ? lwi_flip(value, scan.flip) : value;
}

/* Bit i says that a row or segment starts at element begin + i, for i below `wanted`. */
LWI_DEVICE uint64_t find_starts(const scan_arguments &scan, int64_t begin, int wanted) {
    const lwi_scan_job &job = scan.job;
    uint64_t starts = 0;
    if (job.heads != nullptr && scan.input.gap == 0) {
        starts =
            lwi_flag_bits<scan_tuning::most_packets * 4 + 1>(job.heads, scan.count, begin, wanted);
    } else if (job.heads != nullptr) {
        scan_walk walk = start_walk(scan.input, begin, 1);
        for (int i = 0; i < wanted && begin + i < scan.count; i++) {
            starts |= uint64_t(job.heads[next_offset(scan.input, walk)] != 0) << i;
        }
    }
    if (job.rows > 1) {
        const int64_t column = begin % job.length;
        for (int64_t i = column == 0 ? 0 : job.length - column; i < wanted; i += job.length) {
            starts |= uint64_t(1) << i;
        }
    }
    return starts;
}

/* Bit i says that the value restarts before the ith element that this run visits. */
LWI_DEVICE uint64_t find_restarts(const scan_arguments &scan, int64_t begin, int length) {
    if (!scan.segmented) {
        return 0;
    }
    const bool reverse = scan.job.reverse;
    const uint64_t starts = find_starts(scan, reverse ? begin + 1 : begin, length);
    return reverse ? __brevll(starts) >> (64 - length) : starts;
}

/* Goes through a run in scan order from `prefix` and returns the value after it. The run's own
 * elements are combined apart from the prefix, which may dwarf them. */
template <lw_op Op, bool Write, bool Reverse, bool Segmented, typename T, typename Total>
LWI_DEVICE Total sweep(const scan_arguments &scan, lwi_packet<T> *run, uint64_t restarts,
                       Total initial, Total prefix) {
    constexpr int per_packet = LWI_PACKET_BYTES / sizeof(T);
    Total own = lwi_neutral<Op, Total>();
#pragma unroll 2
    for (int step = 0; step < scan.packets; step++) {
        T *place = run[Reverse ? scan.packets - 1 - step : step].items;
        lwi_packet<T> packet = lwi_load_packet<per_packet>(place);
#pragma unroll
        for (int i = 0; i < per_packet; i++) {
            T &item = packet.items[Reverse ? per_packet - 1 - i : i];
            if (Segmented && (restarts >> i & 1) != 0) {
                prefix = initial;
                own = lwi_neutral<Op, Total>();
            }
            const Total before = own;
            own = lwi_combine<Op>(own, Total(flipped<Op>(scan, item)));
            item = flipped<Op>(scan, T(lwi_combine<Op>(prefix, scan.job.exclusive ? before : own)));
        }
        restarts >>= per_packet;
        if (Write) {
            lwi_store_packet(place, packet);
        }
    }
    return lwi_combine<Op>(prefix, own);
}

template <lw_op Op, bool Write, typename T, typename Total>
LWI_DEVICE Total sweep_run(const scan_arguments &scan, lwi_packet<T> *run, uint64_t restarts,
                           Total initial, Total prefix) {
    if (scan.segmented) {
        return scan.job.reverse
                   ? sweep<Op, Write, true, true>(scan, run, restarts, initial, prefix)
                   : sweep<Op, Write, false, true>(scan, run, restarts, initial, prefix);
    }
    return scan.job.reverse ? sweep<Op, Write, true, false>(scan, run, 0, initial, prefix)
                            : sweep<Op, Write, false, false>(scan, run, 0, initial, prefix);
}

/* The running value at the start of this thread's run, given each run's total. */
template <lw_op Op, typename T, typename Total>
LWI_DEVICE Total find_prefix(const scan_arguments &scan, scan_total<Total> run, Total initial,
                             scan_shared<T, Total> &shared) {
    const scan_total<Total> nothing = {lwi_neutral<Op, Total>(), false};
    const unsigned restarting = __ballot_sync(LWI_ALL_LANES, run.restarts);
    const unsigned up_to_here = restarting << (LWI_WARP - 1 - lwi_lane());
    const Total scanned = lwi_warp_scan<Op>(run.value, min(lwi_lane(), __clz(int(up_to_here))));
    const Total previous = lwi_shuffle_up(scanned, 1);
    if (lwi_lane() == LWI_WARP - 1) {
        shared.warp_totals[lwi_warp()] = {scanned, restarting != 0};
    }
    __syncthreads();

    scan_total<Total> before = nothing;
    for (int warp = 0; warp < (lwi_warp() == 0 ? scan_tuning::warps : lwi_warp()); warp++) {
        before = append<Op>(before, shared.warp_totals[warp]);
    }
    if (lwi_warp() == 0) {
        const Total prefix = lwi_look_back<Op>(scan.chain, shared.ticket, initial, before.value,
                                               before.restarts, shared.look_back);
        if (lwi_lane() == 0) {
            shared.tile_prefix = prefix;
        }
        before = nothing;
    }
    if (lwi_lane() != 0) {
        before = append<Op>(before, {previous, (restarting & lwi_lanes_below()) != 0});
    }
    __syncthreads();
    return append<Op>({shared.tile_prefix, false}, before).value;
}

/* Every tile waits for the slowest load before it, so loads that hit the cache speed them all. */
LWI_DEVICE void prefetch_ahead(const scan_arguments &scan, int64_t tile, int64_t tile_size) {
    const int64_t begin =
        (tile + (scan.job.reverse ? -1 : 1) * scan_tuning::tiles_ahead) * tile_size;
    lwi_prefetch_range(scan.job.input, lwi_max(0, begin) * scan.input.element_size,
                       lwi_min(scan.count, begin + tile_size) * scan.input.element_size);
}

template <lw_op Op, typename T, typename Total>
LWI_DEVICE void scan_tile(const scan_arguments &scan, scan_shared<T, Total> &shared) {
    using word = lwi_word<sizeof(T)>;
    constexpr bool narrow = !lwi_floating<T>;
    if (threadIdx.x == 0) {
        shared.ticket = lwi_take_ticket<Total>(scan.chain);
    }
    __syncthreads();

    /* Tickets and threads count in scan order, and spans and runs in memory order. */
    const bool reverse = scan.job.reverse;
    const int64_t tile = reverse ? gridDim.x - 1 - shared.ticket.tile : shared.ticket.tile;
    const int warp = reverse ? scan_tuning::warps - 1 - lwi_warp() : lwi_warp();
    const int lane = reverse ? LWI_WARP - 1 - lwi_lane() : lwi_lane();
    const int run_length = scan.packets * int(LWI_PACKET_BYTES / sizeof(T));
    scan_span span;
    span.size = run_length * LWI_WARP;
    span.begin = (tile * scan_tuning::warps + warp) * span.size;
    span.present = int(lwi_max(0, lwi_min(span.size, scan.count - span.begin)));
    lwi_packet<T> *packets = shared.tile + warp * LWI_WARP * scan.packets;
    lwi_packet<T> *run = packets + lane * scan.packets;

    const T neutral = lwi_neutral<Op, T>();
    load_span<narrow>(scan.job.input, scan.input, span, word(scan.sign),
                      lwi_bit_cast<word>(flipped<Op>(scan, neutral)),
                      reinterpret_cast<word *>(packets));
    if (threadIdx.x == 0 && scan.input.gap == 0) {
        prefetch_ahead(scan, tile, scan_tuning::warps * span.size);
    }
    const uint64_t restarts = find_restarts(scan, span.begin + lane * run_length, run_length);
    lwi_await_copies();
    __syncwarp();

    const auto initial = Total(flipped<Op>(scan, lwi_bit_cast<T>(scan.job.initial)));
    const Total total = sweep_run<Op, false>(scan, run, restarts, initial, Total(neutral));
    const Total prefix = find_prefix<Op>(scan, {total, restarts != 0}, initial, shared);
    sweep_run<Op, true>(scan, run, restarts, initial, prefix);
    __syncwarp();
    store_span<narrow>(scan.job.output, scan.output, span, reinterpret_cast<word *>(packets));
}

static scan_layout lay_out(const lwi_scan_job &job, const void *memory, int64_t pitch, lw_type type,
                           size_t held_size) {
    const int64_t gap = job.rows > 1 ? pitch - job.length : 0;
    const size_t size = lw_type_size(type);
    return {job.length, gap, int(size),
            gap == 0 && size == held_size && lwi_is_aligned(memory, LWI_PACKET_BYTES)};
}

template <lw_op Op, typename T, typename Total = T>
static lw_status launch_scan(lw_context *context, const lwi_scan_job &job) {
    scan_arguments scan = {};
    scan.job = job;
    scan.input = lay_out(job, job.input, job.pitch, job.type, sizeof(T));
    scan.output = lay_out(job, job.output, job.output_pitch, job.result_type, sizeof(T));
    scan.count = job.rows * job.length;
    scan.segmented = job.heads != nullptr || job.rows > 1;
    scan.flip = lwi_order_flip(job.op, job.type);
    if (job.result_type == LW_I64) {
        scan.sign = uint64_t(1) << (8 * scan.input.element_size - 1);
    }
    constexpr int64_t across_block = scan_tuning::threads * (LWI_PACKET_BYTES / sizeof(T));
    const int64_t tiles_wanted =
        scan.count <= across_block * scan_tuning::most_packets ? 1 : scan_tuning::tiles_wanted;
    scan.packets = int(lwi_min(scan_tuning::most_packets,
                               lwi_divide_up(scan.count, across_block * tiles_wanted) | 1));
    const int64_t tiles = lwi_divide_up(scan.count, across_block * scan.packets);
    if (tiles > 1) {
        LWI_TRY(lwi_open_chain(context, tiles, &scan.chain));
    }
    return lwi_launch<scan_tile<Op, T, Total>, scan_tuning::threads, scan_tuning::resident>(
        context, tiles, scan);
}

template <typename T>
static lw_status scan_as(lw_context *context, const lwi_scan_job &job) {
    switch (job.op) {
    case LW_SUM:
        return launch_scan<LW_SUM, T>(context, job);
    case LW_PRODUCT:
        if constexpr (lwi_floating<T>) {
            return launch_scan<LW_PRODUCT, T, lwi_scaled<T>>(context, job);
        } else {
            return launch_scan<LW_PRODUCT, T>(context, job);
        }
    default:
        return launch_scan<LW_MIN, T>(context, job);
    }
}

lw_status lwi_scan_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_scan_job *>(untyped);
    switch (job.result_type) {
    case LW_F32:
        return scan_as<float>(context, job);
    case LW_F64:
        return scan_as<double>(context, job);
    case LW_I64:
    case LW_U64:
        return scan_as<uint64_t>(context, job);
    default:
        return scan_as<uint32_t>(context, job);
    }
}
