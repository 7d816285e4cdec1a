/* What passes from tile to tile: the number of heads, and the open run's length or total. A whole
 * warp calls each function. */
#ifndef LWI_RUNS_CARRY_CUH
#define LWI_RUNS_CARRY_CUH

#include "cuda/look_back.cuh"

/* Tells later tiles what this one adds or, if it `restarts`, what they continue from. */
LWI_DEVICE void announce(const lwi_chain &chain, lwi_ticket ticket, uint64_t own, bool restarts) {
    if (lwi_lane() == 0) {
        lwi_publish(chain, ticket, restarts ? LWI_TILE_PREFIX : LWI_TILE_AGGREGATE, own);
    }
}

/* The sum that earlier tiles pass on. Counts can be added in any order, so unlike lwi_look_back
 * this walks on past a window that has no prefix, and small tiles do not cap the rate. */
template <int Looks>
LWI_DEVICE uint64_t count_back(const lwi_chain &chain, lwi_ticket ticket) {
    uint64_t sum = 0;
    for (uint32_t unseen = ticket.tile; unseen != 0; lwi_spin()) {
        uint64_t counts[Looks];
        unsigned stop = 2 * Looks * LWI_WARP + 1; /* as in lwi_await_window */
#pragma unroll
        for (int look = Looks - 1; look >= 0; look--) {
            const unsigned distance = look * LWI_WARP + lwi_lane();
            const uint32_t tile = distance < unseen ? unseen - 1 - distance : 0;
            const uint32_t state = lwi_read_tile(chain, tile, ticket.tag, counts[look]);
            if (state != LWI_TILE_AGGREGATE) {
                stop = 2 * distance + (state == LWI_TILE_PREFIX ? 0 : 1);
            }
        }
        stop = __reduce_min_sync(LWI_ALL_LANES, stop);
#pragma unroll
        for (int look = 0; look < Looks; look++) {
            sum += 2U * (look * LWI_WARP + lwi_lane()) + stop % 2 * 2 <= stop ? counts[look] : 0;
        }
        unseen = stop % 2 == 0 ? 0 : unseen - stop / 2;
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

/* The total that earlier tiles pass on, as the same left fold whichever prefix is found. */
LWI_DEVICE uint64_t total_back(const lwi_chain &chain, lwi_ticket ticket, run_operator how,
                               uint64_t (&window)[LWI_LOOK_WINDOW]) {
    uint64_t totals[LWI_LOOKS_PER_LANE];
    const int prefix = LWI_LOOK_WINDOW - 1 - lwi_await_window(chain, ticket, totals);
#pragma unroll
    for (int look = 0; look < LWI_LOOKS_PER_LANE; look++) {
        window[LWI_LOOK_WINDOW - 1 - look * LWI_WARP - lwi_lane()] = totals[look];
    }
    __syncwarp();
    return fold_totals<4>(how, window[prefix], window, prefix + 1, LWI_LOOK_WINDOW);
}

#endif
