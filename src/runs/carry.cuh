/* What passes from tile to tile: the number of heads, and the open run's length or total. They
 * pass by decoupled look-back (Merrill and Garland, 2016). A whole warp calls each function. */
#ifndef LWI_RUNS_CARRY_CUH
#define LWI_RUNS_CARRY_CUH

#include "cuda/chain.cuh"

/* A window must span the tiles that finish during one round trip to memory, or it caps the rate. */
enum { LOOKS_PER_LANE = 2, LOOK_WINDOW = LOOKS_PER_LANE * LWI_WARP };

/* Tells later tiles what this one adds or, if it `restarts`, what they continue from. The
 * last lane speaks for the warp. */
LWI_DEVICE void announce(const lwi_chain &chain, lwi_ticket ticket, uint64_t own, bool restarts) {
    if (lwi_lane() == LWI_WARP - 1) {
        lwi_publish(chain, ticket, restarts ? LWI_TILE_PREFIX : LWI_TILE_AGGREGATE, own);
    }
}

/* The sum that earlier tiles pass on. Counts can be added in any order, so unlike total_back
 * this walks on past a window that has no prefix, and small tiles do not cap the rate. */
LWI_DEVICE uint64_t count_back(const lwi_chain &chain, lwi_ticket ticket) {
    const auto distance = unsigned(lwi_lane());
    uint64_t sum = 0;
    for (uint32_t unseen = ticket.tile; unseen != 0; lwi_spin()) {
        uint64_t count = 0;
        const uint32_t tile = distance < unseen ? unseen - 1 - distance : 0;
        const uint32_t state = lwi_read_tile(chain, tile, ticket.tag, count);
        const unsigned prefixes = __ballot_sync(LWI_ALL_LANES, state == LWI_TILE_PREFIX);
        const unsigned others = __ballot_sync(LWI_ALL_LANES, state != LWI_TILE_AGGREGATE);
        const unsigned aggregates = (others - 1) & ~others; /* up to the nearest other tile */
        const unsigned prefix = (aggregates + 1) & prefixes;
        sum += ((aggregates | prefix) >> distance & 1) != 0 ? count : 0;
        unseen = prefix != 0 ? 0 : unseen - __popc(aggregates);
    }
    constexpr int low_bits = 24;
    const uint64_t high = __reduce_add_sync(LWI_ALL_LANES, uint32_t(sum >> low_bits));
    return (high << low_bits) + __reduce_add_sync(LWI_ALL_LANES, uint32_t(sum % (1 << low_bits)));
}

/* Totals are carried as the bits of a double or of a 64-bit integer. */
struct run_operator {
    lw_op op; /* not LW_MAX */
    bool floats;
};

template <lw_op Op>
struct op_constant {
    static constexpr lw_op value = Op;
};

/* Calls `work` with the operator as a constant and a zero of the operands' type. */
template <typename Integer, typename Float, typename Work>
LWI_DEVICE void with_operator(run_operator how, const Work &work) {
    const auto with_type = [&](auto op) { how.floats ? work(op, Float{}) : work(op, Integer{}); };
    how.op == LW_SUM       ? with_type(op_constant<LW_SUM>{})
    : how.op == LW_PRODUCT ? with_type(op_constant<LW_PRODUCT>{})
                           : with_type(op_constant<LW_MIN>{});
}

/* Combines `total` with each of totals[from..to) in turn. */
template <int Unrolled = 1>
LWI_DEVICE uint64_t fold_totals(run_operator how, uint64_t total, const uint64_t *totals, int from,
                                int to) {
    with_operator<uint64_t, double>(how, [&](auto op, auto zero) {
        using T = decltype(zero);
#pragma unroll Unrolled
        for (int i = from; i < to; i++) {
            total = lwi_bit_cast<uint64_t>(lwi_combine<decltype(op)::value>(
                lwi_bit_cast<T>(total), lwi_bit_cast<T>(totals[i])));
        }
    });
    return total;
}

/* Waits until a prefix and every aggregate after it are in the window. Returns how far back the
 * prefix is. */
LWI_DEVICE int await_window(const lwi_chain &chain, lwi_ticket ticket,
                            uint64_t (&values)[LOOKS_PER_LANE]) {
    for (;;) {
        /* Twice the distance of the first tile that is no aggregate, plus 1 unless it is a prefix.
         */
        unsigned stop = 2 * LOOK_WINDOW + 1;
#pragma unroll
        for (int look = LOOKS_PER_LANE - 1; look >= 0; look--) {
            const unsigned distance = look * LWI_WARP + lwi_lane();
            const uint32_t tile = distance < ticket.tile ? ticket.tile - 1 - distance : 0;
            const uint32_t state = lwi_read_tile(chain, tile, ticket.tag, values[look]);
            if (state != LWI_TILE_AGGREGATE) {
                stop = 2 * distance + (state == LWI_TILE_PREFIX ? 0 : 1);
            }
        }
        stop = __reduce_min_sync(LWI_ALL_LANES, stop);
        if (stop % 2 == 0) {
            return int(stop / 2);
        }
        lwi_spin();
    }
}

/* The total that earlier tiles pass on, as the same left fold whichever prefix is found. */
LWI_DEVICE uint64_t total_back(const lwi_chain &chain, lwi_ticket ticket, run_operator how,
                               uint64_t (&window)[LOOK_WINDOW]) {
    /* Unless a run spans it, the tile just before has the answer. */
    for (uint64_t total = 0;; lwi_spin()) {
        const uint32_t state = lwi_read_tile(chain, ticket.tile - 1, ticket.tag, total);
        if (__all_sync(LWI_ALL_LANES, state == LWI_TILE_PREFIX)) {
            return total;
        }
        if (__any_sync(LWI_ALL_LANES, state == LWI_TILE_AGGREGATE)) {
            break;
        }
    }
    uint64_t totals[LOOKS_PER_LANE];
    const int prefix = LOOK_WINDOW - 1 - await_window(chain, ticket, totals);
#pragma unroll
    for (int look = 0; look < LOOKS_PER_LANE; look++) {
        window[LOOK_WINDOW - 1 - look * LWI_WARP - lwi_lane()] = totals[look];
    }
    __syncwarp();
    return fold_totals<4>(how, window[prefix], window, prefix + 1, LOOK_WINDOW);
}

#endif
