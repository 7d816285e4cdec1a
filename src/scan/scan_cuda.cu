/* Scan in one launch that reads and writes each element once.
 *
 * A block holds a tile in shared memory, and each thread owns a run of consecutive elements in it.
 * Threads total their runs, the relay finds what comes before each, and threads scan their runs.
 * Rows and segments are the same thing here: places where the running value restarts. */
#include "cuda/flags.cuh"
#include "cuda/relay.cuh"
#include "scan/scan_tile.cuh"

/* A run is an odd number of packets, so that threads' accesses fall in different banks. */
struct scan_tuning {
    static constexpr int threads = 256;
    static constexpr int warps = threads / LWI_WARP;
    static constexpr int resident = 3;
    static constexpr int most_packets = SCAN_MOST_PACKETS;
    static constexpr int most_packets_alone = 5; /* in the only tile */
    static constexpr int most_run = most_packets * LWI_PACKET_BYTES / 4;
    static constexpr int tiles_ahead = 80;   /* prefetched; further, and the cache drops them */
    static constexpr int tiles_wanted = 128; /* a small input takes shorter runs to make so many */
};

struct scan_arguments {
    lwi_scan_job job;
    scan_layout input;
    scan_layout output;
    int64_t count;
    int packets; /* in a run */
    int ahead;   /* tiles to prefetch, or 0 */
    bool segmented;
    uint64_t flip;
    uint64_t sign;
    lwi_chain chain;
};

/* T is an element as the tile holds it, and Total a combination of them. */
template <typename T, typename Total>
struct scan_shared {
    lwi_packet<T> tiles[2 * scan_tuning::threads * scan_tuning::most_packets];
    lwi_relay_shared<Total, scan_tuning::warps> relay;
};

/* A thread's place in a tile. Tickets and threads count in scan order, and these as memory does. */
template <typename T>
struct scan_place {
    scan_span span;
    int lane;
    int run_length;
    lwi_packet<T> *packets; /* the span's */
};

template <lw_op Op, typename T>
LWI_DEVICE T flipped(const scan_arguments &scan, T value) {
    return Op == LW_MIN ? lwi_flip(value, scan.flip) : value;
}

/* Bit i says that a row or segment starts `shift` after element i of the run. */
template <typename T>
LWI_DEVICE uint64_t find_starts(const scan_arguments &scan, const scan_place<T> &place, int shift) {
    const lwi_scan_job &job = scan.job;
    const int wanted = place.run_length;
    const int64_t begin = place.span.begin + place.lane * wanted + shift;
    uint64_t starts = 0;
    if (job.head_words != nullptr) {
        starts = lwi_nonzero_bits<scan_tuning::most_run>(
            job.head_words, scan.count, place.span.begin + shift, wanted, UINT32_MAX);
        starts = __shfl_sync(LWI_ALL_LANES, starts, place.lane);
    } else if (job.heads != nullptr && scan.input.gap == 0) {
        starts = lwi_flag_bits<scan_tuning::most_run>(job.heads, scan.count, begin, wanted);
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
template <typename T>
LWI_DEVICE uint64_t find_restarts(const scan_arguments &scan, const scan_place<T> &place) {
    if (!scan.segmented) {
        return 0;
    }
    const bool reverse = scan.job.reverse;
    const uint64_t starts = find_starts(scan, place, reverse ? 1 : 0);
    return reverse ? __brevll(starts) >> (64 - place.run_length) : starts;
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

template <typename T>
LWI_DEVICE scan_place<T> place_in(const scan_arguments &scan, uint32_t ticket, int stage,
                                  lwi_packet<T> *tiles) {
    const bool reverse = scan.job.reverse;
    const int64_t tile = reverse ? scan.chain.tiles - 1 - ticket : ticket;
    const int warp = reverse ? scan_tuning::warps - 1 - lwi_warp() : lwi_warp();
    scan_place<T> place;
    place.lane = reverse ? LWI_WARP - 1 - lwi_lane() : lwi_lane();
    place.run_length = scan.packets * int(LWI_PACKET_BYTES / sizeof(T));
    place.span.size = place.run_length * LWI_WARP;
    place.span.begin = (tile * scan_tuning::warps + warp) * place.span.size;
    place.span.present = int(lwi_max(0, lwi_min(place.span.size, scan.count - place.span.begin)));
    place.packets = tiles + (stage * scan_tuning::warps + warp) * LWI_WARP * scan.packets;
    return place;
}

/* Asks for this warp's span of a later tile. */
LWI_DEVICE void prefetch_ahead(const scan_arguments &scan, scan_span span) {
    const int64_t begin =
        span.begin + (scan.job.reverse ? -1 : 1) * scan.ahead * scan_tuning::warps * span.size;
    lwi_prefetch_range(scan.job.input, lwi_max(0, begin) * scan.input.element_size,
                       lwi_min(scan.count, begin + span.size) * scan.input.element_size);
}

template <lw_op Op, typename T, typename Total>
LWI_DEVICE void scan_kernel(const scan_arguments &scan, scan_shared<T, Total> &shared) {
    using word = lwi_word<sizeof(T)>;
    constexpr bool narrow = !lwi_floating<T>;
    const T neutral = lwi_neutral<Op, T>();
    const auto initial = Total(flipped<Op>(scan, lwi_bit_cast<T>(scan.job.initial)));
    const auto open = [&](uint32_t tile, int stage, uint64_t &restarts) {
        const scan_place<T> place = place_in(scan, tile, stage, shared.tiles);
        load_span<narrow>(scan.job.input, scan.input, place.span, word(scan.sign),
                          lwi_bit_cast<word>(flipped<Op>(scan, neutral)),
                          reinterpret_cast<word *>(place.packets));
        if (scan.ahead != 0 && lwi_lane() == 0) {
            prefetch_ahead(scan, place.span);
        }
        restarts = find_restarts(scan, place);
        lwi_await_copies();
        __syncwarp();
        lwi_packet<T> *run = place.packets + place.lane * scan.packets;
        return lwi_stretch<Total>{
            sweep_run<Op, false>(scan, run, restarts, initial, Total(neutral)), restarts != 0};
    };
    const auto close = [&](uint32_t tile, int stage, uint64_t restarts, Total prefix) {
        const scan_place<T> place = place_in(scan, tile, stage, shared.tiles);
        lwi_packet<T> *run = place.packets + place.lane * scan.packets;
        sweep_run<Op, true>(scan, run, restarts, initial, prefix);
        __syncwarp();
        store_span<narrow>(scan.job.output, scan.output, place.span,
                           reinterpret_cast<word *>(place.packets));
        __syncwarp();
    };
    lwi_relay<Op, uint64_t>(scan.chain, shared.relay, initial, open, close);
}

static scan_layout lay_out(const lwi_scan_job &job, const void *memory, int64_t pitch, lw_type type,
                           size_t held_size) {
    const int64_t gap = job.rows > 1 ? pitch - job.length : 0;
    const size_t size = lw_type_size(type);
    return {job.length, gap, int(size),
            gap == 0 && lwi_is_aligned(memory, LWI_PACKET_BYTES / held_size * size)};
}

/* The length of a run, for an input that gives one block's threads so many packets each. */
static int choose_packets(const lw_context *context, int64_t packets) {
    if (packets <= scan_tuning::most_packets_alone) {
        return int(packets | 1);
    }
    /* If blocks take only a few turns, the last should be as full as the others. */
    const int64_t blocks = lwi_resident_blocks(context, packets, scan_tuning::resident);
    const int64_t turns = lwi_divide_up(packets, blocks * scan_tuning::most_packets);
    const int64_t tiles = turns > 1 ? turns * blocks : lwi_min(scan_tuning::tiles_wanted, blocks);
    return int(lwi_min(scan_tuning::most_packets, lwi_divide_up(packets, tiles) | 1));
}

template <lw_op Op, typename T, typename Total>
static lw_status launch_scan(lw_context *context, const lwi_scan_job &job,
                             scan_arithmetic<Op, T, Total>) {
    scan_arguments scan = {};
    scan.job = job;
    scan.input = lay_out(job, job.input, job.pitch, job.type, sizeof(T));
    scan.output = lay_out(job, job.output, job.output_pitch, job.result_type, sizeof(T));
    scan.count = job.rows * job.length;
    scan.segmented = job.heads != nullptr || job.head_words != nullptr || job.rows > 1;
    scan.flip = lwi_order_flip(job.op, job.type);
    scan.sign = sign_to_extend(job);
    constexpr int64_t across_block = scan_tuning::threads * (LWI_PACKET_BYTES / sizeof(T));
    scan.packets = choose_packets(context, lwi_divide_up(scan.count, across_block));
    const int64_t tiles = lwi_divide_up(scan.count, across_block * scan.packets);
    int64_t blocks = 0;
    LWI_TRY(lwi_plan_relay<Total>(context, tiles, scan_tuning::resident, &scan.chain, &blocks));
    scan.ahead = tiles > blocks && scan.input.gap == 0 ? scan_tuning::tiles_ahead : 0;
    return lwi_launch<scan_kernel<Op, T, Total>, scan_tuning::threads, scan_tuning::resident>(
        context, blocks, scan);
}

lw_status lwi_scan_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_scan_job *>(untyped);
    return with_arithmetic(job, [&](auto kind) { return launch_scan(context, job, kind); });
}
