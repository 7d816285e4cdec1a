/* Runs and other tandem repeats, whose rotations would take quadratic time to compare.
 *
 * Comparisons that find one vote for its period. The block's breaks are then listed: the positions
 * whose bytes differ from those a period earlier. Rotations that share a period's bytes agree until
 * the first of them meets a break, which takes a few loads to find. */
#ifndef LWI_TEXT_PERIODS_CUH
#define LWI_TEXT_PERIODS_CUH

#include "cuda/flags.cuh"
#include "text/words.cuh"

/* For each cell of positions, `breaks` has a bit for each, and `next_breaks` the first cell from
 * there on that has any. */
enum { CELL_POSITIONS = 32 };
constexpr uint32_t NO_BREAK = UINT32_MAX;

LWI_SCALAR int64_t first_cell_of(int64_t block_index, int64_t start) {
    return start / CELL_POSITIONS + block_index;
}

LWI_DEVICE void vote_for_period(const suffix_sort &sort, const text_block &block, uint32_t period) {
    block_state &state = sort.states[block.index];
    if (period != state.period) {
        atomicMax(&state.vote, uint64_t(sort.pass) << 32 | ~period);
        sort.progress->period_pass = sort.pass;
    }
}

/* A thread for each cell, of which only those of blocks with votes in this pass change. A reverse
 * scan for minima then completes `next_breaks`. */
LWI_DEVICE void find_breaks(const suffix_sort &sort, lwi_no_shared &) {
    const int64_t cell = int64_t(blockIdx.x) * suffix_tuning::threads + threadIdx.x;
    const int64_t index = find_block(sort, cell, [&](int64_t block) {
        return first_cell_of(block + 1, block_start(sort.shape, block + 1));
    });
    if (index == sort.shape.groups || sort.states[index].vote >> 32 != sort.pass) {
        return;
    }
    const text_block block = block_at(sort, index);
    const int64_t first = (cell - first_cell_of(index, block.start)) * CELL_POSITIONS;
    if (first < 0 || first >= block.length) {
        return;
    }
    const short_text text = short_text_of(sort, block);
    const uint32_t period = ~uint32_t(sort.states[index].vote);
    uint32_t breaks = 0;
#pragma unroll
    for (int done = 0; done < CELL_POSITIONS; done += KEY_BYTES) {
        const uint32_t position = wrap(text, uint32_t(first) + done);
        const uint64_t changes =
            word_at(text, position) ^ word_at(text, position + text.length - period);
        breaks = breaks << KEY_BYTES | lwi_nonzero_bytes(uint32_t(changes >> 32)) << 4 |
                 lwi_nonzero_bytes(uint32_t(changes));
    }
    breaks = __brev(breaks) & ~0U >> lwi_max(0, first + CELL_POSITIONS - block.length);
    sort.breaks[cell] = breaks;
    sort.next_breaks[cell] = breaks != 0 ? uint32_t(cell) : NO_BREAK;
    if (first == 0) {
        sort.states[index].period = period;
    }
}

/* The first break from `position` to the block's end, or NO_BREAK. */
LWI_DEVICE uint32_t next_break(const suffix_sort &sort, const text_block &block,
                               uint32_t position) {
    const auto first = uint32_t(first_cell_of(block.index, block.start));
    const uint32_t last = first + uint32_t(block.length - 1) / CELL_POSITIONS;
    uint32_t cell = first + position / CELL_POSITIONS;
    uint32_t breaks = __ldg(&sort.breaks[cell]) & ~0U << position % CELL_POSITIONS;
    if (breaks == 0) {
        cell = cell < last ? __ldg(&sort.next_breaks[cell + 1]) : NO_BREAK;
        if (cell > last) {
            return NO_BREAK;
        }
        breaks = __ldg(&sort.breaks[cell]);
    }
    return (cell - first) * CELL_POSITIONS + __ffs(int(breaks)) - 1;
}

/* Goes around the block's end. NO_BREAK if it has none. */
LWI_DEVICE uint32_t bytes_to_break(const suffix_sort &sort, const text_block &block,
                                   uint32_t position) {
    const uint32_t ahead = next_break(sort, block, position);
    if (ahead != NO_BREAK) {
        return ahead - position;
    }
    const uint32_t behind = next_break(sort, block, 0);
    return behind != NO_BREAK ? behind + uint32_t(block.length) - position : NO_BREAK;
}

#endif
