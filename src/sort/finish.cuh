/* The last step for 64-bit keys that are in order by their leading bits.
 *
 * Keys that agree in those bits form runs, nearly all short. Each key counts the neighbours in its
 * run that must pass it, and moves by the difference. A run too long to see whole is left alone if
 * it is in order, and otherwise makes the step fail, with its source intact. */
#ifndef LWI_SORT_FINISH_CUH
#define LWI_SORT_FINISH_CUH

#include "sort/split.cuh"

/* A tile, with LONGEST_RUN keys on either side, as numbers. */
struct finish_window {
    uint64_t *numbers; /* at the tile's first key */
    int lowest;        /* the places that hold keys */
    int end;
};

/* How far the key at `place` moves. */
LWI_DEVICE int find_move(const finish_window &window, int place, uint32_t shift, bool &failed) {
    const uint64_t own = window.numbers[place];
    const uint64_t trailing = (uint64_t(1) << shift) - 1;
    int move = 0;
    int before = place - 1;
    for (const int stop = max(window.lowest, place - LONGEST_RUN);
         before >= stop && window.numbers[before] >= (own & ~trailing); before--) {
        move -= window.numbers[before] > own ? 1 : 0;
    }
    int after = place + 1;
    for (const int stop = min(window.end, before + LONGEST_RUN + 2);
         after < stop && window.numbers[after] <= (own | trailing); after++) {
        move += window.numbers[after] < own ? 1 : 0;
    }
    if (after - before - 1 <= LONGEST_RUN) {
        return move;
    }
    failed |= place > window.lowest && window.numbers[place - 1] > own;
    return 0;
}

template <typename Tuning>
LWI_DEVICE void finish_tile(const sort_arguments &sort, uint32_t tile,
                            split_shared<Tuning> &shared) {
    using Key = typename Tuning::key;
    const split_stage &stage = shared.stage;
    const int64_t begin = int64_t(tile) * Tuning::tile;
    const int present = int(lwi_min(Tuning::tile, sort.count - begin));
    const uint64_t *source = lwi_global(static_cast<const uint64_t *>(stage.source.keys)) + begin;
    auto *target = static_cast<uint64_t *>(stage.target.keys);
    const finish_window window = {reinterpret_cast<uint64_t *>(shared.grouped) + LONGEST_RUN,
                                  -int(lwi_min(LONGEST_RUN, begin)),
                                  int(lwi_min(Tuning::tile + LONGEST_RUN, sort.count - begin))};
    const int thread = int(threadIdx.x);
    if (Tuning::pairs && thread == 0) {
        prefetch_values<Tuning>(sort, stage, tile);
    }
    uint64_t keys[Tuning::rows];
#pragma unroll
    for (int row = 0; row < Tuning::rows; row++) {
        keys[row] = source[min(row * Tuning::threads + thread, present - 1)];
    }
    const int margin = thread - LONGEST_RUN + (thread < LONGEST_RUN ? 0 : Tuning::tile);
    if (margin >= window.lowest && margin < window.end) {
        window.numbers[margin] = number_of<Key>(source[margin], sort.order);
    }
#pragma unroll
    for (int row = 0; row < Tuning::rows; row++) {
        window.numbers[row * Tuning::threads + thread] = number_of<Key>(keys[row], sort.order);
    }
    __syncthreads();
    bool failed = false;
#pragma unroll 1
    for (int place = thread; place < present; place += Tuning::threads) {
        /* A float's bits cannot be had back from its number. */
        const uint64_t key = lwi_floating<Key> || sort.order.mask != UINT64_MAX
                                 ? source[place]
                                 : window.numbers[place] ^ sort.order.flip;
        const int64_t index = begin + place + find_move(window, place, stage.shift, failed);
        if (target != nullptr) {
            lwi_global(target)[index] = key;
        }
        if (Tuning::pairs && stage.widens) {
            static_cast<uint64_t *>(stage.target.values)[index] =
                static_cast<const uint32_t *>(stage.source.values)[begin + place];
        } else if (Tuning::pairs) {
            copy_value(sort.values, stage.source.values, begin + place, stage.target.values, index);
        }
    }
    if (failed) {
        lwi_store_relaxed(&sort.plan->finish_failed, 1U);
    }
    draw_ticket(sort, shared);
    __syncthreads();
}

#endif
