/* A scan across all the threads of all the tiles of one launch.
 *
 * Blocks stay resident and take tile after tile. A block opens a tile, publishes its total, and
 * only then closes the tile before. By that time the totals which that one needs have long been
 * published, so blocks seldom wait, as they do in decoupled look-back. No prefixes are passed on:
 * every block reads every total. It combines them in fixed groups and folds the groups from the
 * left, so float results do not depend on which block had which tile. */
#ifndef LWI_RELAY_CUH
#define LWI_RELAY_CUH

#include "cuda/chain.cuh"
#include "cuda/warp_scan.cuh"

/* Tiles that one warp reads at once. A block's warps should cover those that are open. */
enum { LWI_GROUP_TILES = 2 * LWI_WARP };

/* What some elements add to the running value or, if it restarts among them, what it becomes. */
template <typename T>
struct lwi_stretch {
    T value;
    bool restarts;
};

/* Each has two copies that are used in turn, which spares a barrier. */
template <typename T, int Warps>
struct lwi_relay_shared {
    lwi_stretch<T> warps[2][Warps];
    lwi_stretch<T> groups[2][Warps];
    lwi_ticket tickets[2];
};

/* The running value after the groups that a block has read. */
template <typename Sum>
struct lwi_progress {
    Sum value;
    uint32_t groups;
    int turn;
};

/* Sets up the chain, and says how many blocks to launch. T is what tiles publish. */
template <typename T>
static lw_status lwi_plan_relay(lw_context *context, int64_t tiles, int resident, lwi_chain *chain,
                                int64_t *blocks) {
    *blocks = lwi_resident_blocks(context, tiles, resident);
    /* A block takes tickets until one has no tile, unless there is a block for each. */
    return lwi_open_chain(context, tiles, tiles > *blocks ? tiles + *blocks : tiles,
                          tiles * lwi_words_of<T>, chain);
}

template <lw_op Op, typename Sum, typename T>
LWI_DEVICE Sum lwi_carry_over(Sum running, lwi_stretch<T> stretch) {
    return stretch.restarts ? Sum(stretch.value) : lwi_combine<Op>(running, Sum(stretch.value));
}

template <lw_op Op, typename T>
LWI_DEVICE lwi_stretch<T> lwi_append(lwi_stretch<T> earlier, lwi_stretch<T> later) {
    return {lwi_carry_over<Op>(earlier.value, later), earlier.restarts || later.restarts};
}

/* A warp's stretches up to this lane's. */
template <lw_op Op, typename T>
LWI_DEVICE lwi_stretch<T> lwi_append_lanes(lwi_stretch<T> own) {
    const unsigned up_to_here = __ballot_sync(LWI_ALL_LANES, own.restarts)
                                << (LWI_WARP - 1 - lwi_lane());
    return {lwi_warp_scan<Op>(own.value, min(lwi_lane(), __clz(int(up_to_here)))), up_to_here != 0};
}

/* What lane `last` has, or an empty stretch if that is negative. */
template <lw_op Op, typename T>
LWI_DEVICE lwi_stretch<T> lwi_up_to_lane(lwi_stretch<T> appended, int last) {
    const T value = lwi_shuffle(appended.value, last);
    const unsigned restarts = __ballot_sync(LWI_ALL_LANES, appended.restarts);
    return last >= 0 ? lwi_stretch<T>{value, (restarts >> last & 1) != 0}
                     : lwi_stretch<T>{lwi_neutral<Op, T>(), false};
}

/* Publishes the tile's total, and returns the stretch of its threads before this one. */
template <lw_op Op, typename T, int Warps>
LWI_DEVICE lwi_stretch<T> lwi_share_tile(const lwi_chain &chain, lwi_ticket ticket,
                                         lwi_stretch<T> own, lwi_stretch<T> (&warps)[Warps]) {
    const lwi_stretch<T> in_warp = lwi_append_lanes<Op>(own);
    if (lwi_lane() == LWI_WARP - 1) {
        warps[lwi_warp()] = in_warp;
    }
    __syncthreads();
    const lwi_stretch<T> in_tile = lwi_append_lanes<Op>(warps[lwi_lane() % Warps]);
    if (threadIdx.x == Warps - 1) {
        lwi_publish(chain, ticket, in_tile.restarts ? LWI_TILE_PREFIX : LWI_TILE_AGGREGATE,
                    in_tile.value);
    }
    return lwi_append<Op>(lwi_up_to_lane<Op>(in_tile, lwi_warp() - 1),
                          lwi_up_to_lane<Op>(in_warp, lwi_lane() - 1));
}

/* In the last lane, the stretch of a group's tiles before the ticket's. It must have one. */
template <lw_op Op, typename T>
LWI_DEVICE lwi_stretch<T> lwi_await_group(const lwi_chain &chain, lwi_ticket ticket,
                                          uint32_t group) {
    const uint32_t first = group * LWI_GROUP_TILES + 2 * lwi_lane();
    for (;; lwi_spin()) {
        lwi_stretch<T> pair[2];
        bool ready = true;
#pragma unroll
        for (uint32_t i = 0; i < 2; i++) {
            T value;
            const uint32_t state =
                lwi_read_tile(chain, min(first + i, ticket.tile - 1), ticket.tag, value);
            ready &= state == LWI_TILE_AGGREGATE || state == LWI_TILE_PREFIX;
            pair[i] = first + i < ticket.tile ? lwi_stretch<T>{value, state == LWI_TILE_PREFIX}
                                              : lwi_stretch<T>{lwi_neutral<Op, T>(), false};
        }
        if (__all_sync(LWI_ALL_LANES, ready)) {
            return lwi_append_lanes<Op>(lwi_append<Op>(pair[0], pair[1]));
        }
    }
}

/* The running value where the ticket's tile begins. */
template <lw_op Op, typename Sum, typename T, int Warps>
LWI_DEVICE Sum lwi_catch_up(const lwi_chain &chain, lwi_ticket ticket, lwi_progress<Sum> &progress,
                            lwi_relay_shared<T, Warps> &shared) {
    while (progress.groups * LWI_GROUP_TILES < ticket.tile) {
        lwi_stretch<T> *groups = shared.groups[progress.turn ^= 1];
        const uint32_t group = progress.groups + lwi_warp();
        if (group * LWI_GROUP_TILES < ticket.tile) {
            const lwi_stretch<T> stretch = lwi_await_group<Op, T>(chain, ticket, group);
            if (lwi_lane() == LWI_WARP - 1) {
                groups[lwi_warp()] = stretch;
            }
        }
        __syncthreads();
        const int whole = min(Warps, int(ticket.tile / LWI_GROUP_TILES - progress.groups));
#pragma unroll 1
        for (int i = 0; i < whole; i++) {
            progress.value = lwi_carry_over<Op>(progress.value, groups[i]);
        }
        progress.groups += whole;
        if (whole < Warps && ticket.tile % LWI_GROUP_TILES != 0) {
            return lwi_carry_over<Op>(progress.value, groups[whole]);
        }
    }
    return progress.value;
}

/* The body of a kernel of `Warps` warps. For each of the block's tiles, every thread calls
 *     open(tile, stage, note)             which fills in a Note and returns the thread's stretch
 *     close(tile, stage, note, running)   with the running value where that stretch begins
 * Two tiles are open at most, and `stage` is 0 for one and 1 for the other. A Sum is a T or wider:
 * T need only hold the total of a group. */
template <lw_op Op, typename Note, typename Sum, typename T, int Warps, typename Open,
          typename Close>
LWI_DEVICE void lwi_relay(const lwi_chain &chain, lwi_relay_shared<T, Warps> &shared, Sum initial,
                          const Open &open, const Close &close) {
    struct opened {
        uint32_t tile;
        Note note;
        lwi_stretch<T> before;
    };
    if (threadIdx.x == 0) {
        shared.tickets[0] = lwi_take_ticket(chain);
    }
    __syncthreads();
    lwi_progress<Sum> progress = {initial, 0, 0};
    opened held = {chain.tiles, {}, {}};
    int stage = 0;
    do {
        const lwi_ticket ticket = shared.tickets[stage];
        opened next = {ticket.tile, {}, {}};
        if (next.tile < chain.tiles) {
            const bool asks = threadIdx.x == 0 && chain.tickets > chain.tiles;
            const uint64_t answer = asks ? lwi_ask_for_ticket(chain) : 0;
            const lwi_stretch<T> own = open(next.tile, stage, next.note);
            if (threadIdx.x == 0) {
                shared.tickets[stage ^ 1] =
                    asks ? lwi_receive_ticket(chain, answer) : lwi_ticket{chain.tiles, ticket.tag};
            }
            next.before = lwi_share_tile<Op>(chain, ticket, own, shared.warps[stage]);
        }
        stage ^= 1;
        if (held.tile < chain.tiles) {
            const Sum running = lwi_catch_up<Op>(chain, {held.tile, ticket.tag}, progress, shared);
            close(held.tile, stage, held.note, lwi_carry_over<Op>(running, held.before));
        }
        held = next;
    } while (held.tile < chain.tiles);
}

#endif
