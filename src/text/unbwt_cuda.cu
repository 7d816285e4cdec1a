/* The inverse transform on a GPU. One walk reads every link, and leaves each piece's bytes in a
 * slot of the trace. A piece belongs as far into its block as it is from the end of the walk, back
 * at the head. Those distances come from walking the pieces in chains, and pointer jumping over the
 * chains. Pieces of other cycles never reach the end, and are dropped.
 *
 * In a block too long for the cache, splitters come in bands of neighbouring rows, whose walks stay
 * side by side for as long as their bytes agree. In a text they so share many of the sectors that
 * they read. */
#include "core/layout.h"
#include "listrank/listrank.h"
#include "text/unbwt_links.cuh"

namespace {

enum {
    RUN_SHIFT = 5, /* one band in 32 is of splitters */
    BAND_SHIFT = 4,
    CACHED_ROWS = 8 << 20, /* bands would gain nothing, and can make the longest walk longer */
    TILE_PIECES = TILE_ROWS >> RUN_SHIFT,
    SLOT_BYTES = 64, /* a longer piece goes on as an extra one */
    SLOT_PACKETS = SLOT_BYTES / LWI_PACKET_BYTES,
    WALK_RESIDENT = 4,
    BATCH_RESIDENT = 2, /* with more, the links of the blocks in progress overflow the cache */
    SHORT_RESIDENT = 3,
    CHAIN_SHIFT = 4,
    JUMPS = 15
};

/* A piece or a chain is one word: its length, and below that the next one. The last one's length
 * includes where its block begins. Once a chain has passed a piece, the piece's word holds PASSED,
 * the chain, and the bytes before it in the chain. */
constexpr int LENGTH_SHIFT = 30;
constexpr uint32_t PASSED = 1U << (LENGTH_SHIFT - 1);
constexpr uint32_t LAST = PASSED - 1;
constexpr uint32_t UNUSED = PASSED - 2;
constexpr int64_t MOST_BYTES = int64_t(1) << 33;

LWI_DEVICE uint64_t make_node(int64_t length, uint32_t next) {
    return uint64_t(length) << LENGTH_SHIFT | next;
}

LWI_DEVICE uint32_t next_of(uint64_t node) {
    return uint32_t(node) % PASSED;
}

LWI_DEVICE int64_t length_of(uint64_t node) {
    return int64_t(node >> LENGTH_SHIFT);
}

LWI_DEVICE uint32_t piece_count(const tallies &found) {
    return found.tiles * TILE_PIECES + found.extra_pieces;
}

LWI_DEVICE int band_shift(const long_block &block) {
    return block.length > CACHED_ROWS ? BAND_SHIFT : 0;
}

/* The band of splitters in the run of bands that holds `band`. */
LWI_DEVICE int64_t splitting_band(const long_block &block, int64_t band) {
    const int shift = band_shift(block);
    return lwi_splitter(band >> RUN_SHIFT, RUN_SHIFT, ((block.length - 1) >> shift) + 1,
                        block.head >> shift);
}

/* The piece that starts at a splitter, and the reverse. */
LWI_DEVICE uint32_t piece_at(const long_block &block, int64_t row) {
    const int shift = band_shift(block);
    return block.first_tile * TILE_PIECES + (uint32_t(row >> (shift + RUN_SHIFT)) << shift) +
           uint32_t(row) % (1U << shift);
}

LWI_DEVICE int64_t splitter_of(const long_block &block, uint32_t piece) {
    const uint32_t number = piece - block.first_tile * TILE_PIECES;
    const int shift = band_shift(block);
    const int64_t band = splitting_band(block, int64_t(number >> shift) << RUN_SHIFT);
    return band * (1 << shift) + number % (1U << shift);
}

LWI_DEVICE uint32_t last_piece(const long_block &block) {
    const int shift = band_shift(block);
    const int64_t band = splitting_band(block, (block.length - 1) >> shift);
    return piece_at(block, lwi_min(block.length, (band + 1) << shift) - 1);
}

struct walker {
    long_block block;
    int64_t row;
    uint32_t piece;
    int length;
    uint4 bytes; /* the latest lowest, which is their order in the output */
};

/* Returns false at a splitter. */
LWI_DEVICE bool take_step(const inverse_plan &plan, uint32_t first_extra, walker &at) {
    const long_block &block = at.block;
    const uint32_t link = __ldcg(plan.links + int64_t(block.first_tile) * TILE_ROWS + at.row);
    const int64_t *first_rows = plan.first_rows[block.first_region + (at.row >> LWI_REGION_SHIFT)];
    at.row = __ldg(first_rows + link % LWI_LINK_STEP) + link / LWI_LINK_STEP;
    at.bytes = {at.bytes.x << 8 | link % LWI_LINK_STEP, __funnelshift_l(at.bytes.x, at.bytes.y, 8),
                __funnelshift_l(at.bytes.y, at.bytes.z, 8),
                __funnelshift_l(at.bytes.z, at.bytes.w, 8)};
    const int packet = at.length++ / LWI_PACKET_BYTES;
    const int64_t band = at.row >> band_shift(block);
    const bool ends = band == splitting_band(block, band);
    if (ends || at.length % LWI_PACKET_BYTES == 0) {
        __stcs(plan.trace + int64_t(at.piece) * SLOT_PACKETS + packet, at.bytes);
    }
    if (ends || at.length == SLOT_BYTES) {
        const uint32_t next =
            ends ? piece_at(block, at.row) : first_extra + atomicAdd(&plan.found->extra_pieces, 1U);
        plan.pieces[at.piece] = at.row == block.head ? make_node(at.length + block.begin, LAST)
                                                     : make_node(at.length, next);
        plan.piece_lengths[at.piece] = uint8_t(at.length);
        at.piece = next;
        at.length = 0;
    }
    return !ends;
}

/* Warps claim pieces in order, so that a batch has only a few blocks' links in the cache at once,
 * and start a band as soon as enough lanes are idle. Its reads are then in one instruction. */
LWI_DEVICE void walk_pieces(const inverse_plan &plan, lwi_no_shared & /*shared*/) {
    const uint32_t pieces = plan.found->overlapping != 0 ? 0 : plan.found->tiles * TILE_PIECES;
    long_block claimed = {};
    uint32_t next = 0;
    uint32_t end = 0;
    walker at = {};
    bool busy = false;
    for (unsigned idle = LWI_ALL_LANES; idle != LWI_ALL_LANES || next < end || end < pieces;
         idle = __ballot_sync(LWI_ALL_LANES, !busy)) {
        if (idle != 0 && next >= end && end < pieces) {
            next = min(take_numbers(&plan.found->claimed_pieces, LWI_WARP), pieces);
            end = next;
            if (next < pieces) {
                claimed = plan.blocks[plan.tile_blocks[next / TILE_PIECES]];
                end = min(next + LWI_WARP, last_piece(claimed) + 1);
                if (next + lwi_lane() >= end) {
                    plan.pieces[next + lwi_lane()] = make_node(0, UNUSED);
                }
            }
        }
        const uint32_t piece = next + __popc(idle & lwi_lanes_below());
        next = min(next + (__popc(idle) & -(1 << band_shift(claimed))), end);
        if (!busy && piece < next) {
            at.block = claimed;
            at.row = splitter_of(claimed, piece);
            at.piece = piece;
            busy = true;
        }
        busy = busy && take_step(plan, pieces, at);
    }
}

/* The first chains start at the blocks' heads, to which no piece leads. */
LWI_DEVICE bool is_chain(const inverse_plan &plan, const tallies &found, uint32_t chain) {
    return chain < plan.most.blocks
               ? chain < found.blocks
               : int64_t(chain - plan.most.blocks) << CHAIN_SHIFT < piece_count(found);
}

LWI_DEVICE void walk_chains(const inverse_plan &plan, lwi_no_shared & /*shared*/) {
    const tallies found = tallies_of(plan);
    const uint32_t chain = blockIdx.x * THREADS + threadIdx.x;
    if (!is_chain(plan, found, chain)) {
        return;
    }
    const auto splitter = [&](uint32_t run) {
        return uint32_t(lwi_splitter(run, CHAIN_SHIFT, piece_count(found), -1));
    };
    const bool from_head = chain < plan.most.blocks;
    uint32_t piece = from_head ? piece_at(plan.blocks[chain], plan.blocks[chain].head)
                               : splitter(chain - plan.most.blocks);
    int64_t length = 0;
    for (bool starts = !from_head;
         piece < UNUSED && (starts || piece != splitter(piece >> CHAIN_SHIFT)); starts = false) {
        const uint64_t node =
            atomicExch(reinterpret_cast<unsigned long long *>(plan.pieces + piece),
                       make_node(length, PASSED | chain));
        length += length_of(node);
        piece = next_of(node);
    }
    plan.chains[chain] =
        make_node(length, piece < UNUSED ? plan.most.blocks + (piece >> CHAIN_SHIFT) : piece);
}

/* A word is always a true length up to a later chain, so others may read it at any time. */
LWI_DEVICE void jump_chains(const inverse_plan &plan, lwi_no_shared & /*shared*/) {
    const uint32_t chain = blockIdx.x * THREADS + threadIdx.x;
    if (!is_chain(plan, tallies_of(plan), chain)) {
        return;
    }
    uint64_t node = lwi_load_relaxed(plan.chains + chain);
    for (int jump = 0; jump < JUMPS && next_of(node) < UNUSED; jump++) {
        node += lwi_load_relaxed(plan.chains + next_of(node)) - next_of(node);
        lwi_store_relaxed(plan.chains + chain, node);
    }
}

union warp_slots {
    uint4 packets[LWI_WARP * SLOT_PACKETS];
    uint8_t bytes[LWI_WARP][SLOT_BYTES];
};

LWI_DEVICE void place_pieces(const inverse_plan &plan, warp_slots (&shared)[WARPS]) {
    const uint32_t piece = blockIdx.x * THREADS + threadIdx.x;
    const uint64_t node = piece < piece_count(tallies_of(plan)) ? plan.pieces[piece] : 0;
    const uint64_t chain = (node & PASSED) != 0 ? plan.chains[next_of(node)] : 0;
    const int own_length = next_of(chain) == LAST ? plan.piece_lengths[piece] : 0;
    const int64_t own_end = length_of(chain) - length_of(node);
    if (!__any_sync(LWI_ALL_LANES, own_length > 0)) {
        return;
    }
    warp_slots &slots = shared[lwi_warp()];
    const uint4 *trace = plan.trace + int64_t(piece - lwi_lane()) * SLOT_PACKETS;
#pragma unroll
    for (int i = 0; i < SLOT_PACKETS; i++) {
        const int packet = i * LWI_WARP + lwi_lane();
        if (packet % SLOT_PACKETS * LWI_PACKET_BYTES <
            __shfl_sync(LWI_ALL_LANES, own_length, packet / SLOT_PACKETS)) {
            lwi_copy_to_shared(slots.packets + packet, trace + packet);
        }
    }
    lwi_await_copies();
    __syncwarp();
    for (int slot = 0; slot < LWI_WARP; slot++) {
        const int length = __shfl_sync(LWI_ALL_LANES, own_length, slot);
        uint8_t *end = plan.job.output + __shfl_sync(LWI_ALL_LANES, length > 0 ? own_end : 0, slot);
        for (int step = lwi_lane(); step < length; step += LWI_WARP) {
            const int latest = min(step | (LWI_PACKET_BYTES - 1), length - 1);
            end[-1 - step] = slots.bytes[slot][(step & -LWI_PACKET_BYTES) + latest - step];
        }
    }
}

LWI_DEVICE void repeat_cycles(const inverse_plan &plan, lwi_no_shared & /*shared*/) {
    warp_tile tile;
    if (!find_tile(plan, tile)) {
        return;
    }
    uint8_t *output = plan.job.output + tile.block.begin;
    const int64_t cycle = length_of(plan.chains[tile.block_number]) - tile.block.begin;
    const int64_t stride = LWI_WARP % cycle;
    int64_t at = lwi_max(tile.first, cycle) + lwi_lane();
    for (int64_t from = at % cycle; at < tile.first + tile.rows; at += LWI_WARP) {
        output[at] = output[from];
        from += from + stride < cycle ? stride : stride - cycle;
    }
}

int64_t most_pieces(int64_t tiles) {
    return tiles * (TILE_PIECES + TILE_ROWS / SLOT_BYTES);
}

int64_t most_chains(const tallies &most) {
    return most.blocks + lwi_divide_up(most_pieces(most.tiles), 1 << CHAIN_SHIFT);
}

lw_status make_plan(lw_context *context, inverse_plan &plan) {
    const lw_shape &shape = plan.job.shape;
    const int64_t bytes = shape.kind == LW_ROWS ? shape.groups * shape.length : shape.length;
    const int64_t blocks = lwi_min(shape.groups, bytes / (TILE_ROWS + 1));
    const int64_t tiles = bytes / TILE_ROWS + blocks;
    const int64_t regions = bytes / LWI_REGION_ROWS + blocks;
    if (lwi_extent(shape) > MOST_BYTES || most_pieces(tiles) >= UNUSED) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "shape: is more than a GPU can invert in one call");
    }
    plan.most = {uint32_t(blocks), uint32_t(tiles), uint32_t(regions), 0, 0, 0};
    const lwi_array_part parts[] = {
        LWI_PART(plan.found, 1),
        LWI_PART(plan.blocks, blocks),
        LWI_PART(plan.tile_blocks, tiles),
        LWI_PART(plan.region_blocks, regions),
        LWI_PART(plan.tile_counts, tiles),
        LWI_PART(plan.first_rows, regions),
        LWI_PART(plan.links, tiles * TILE_ROWS),
        LWI_PART(plan.trace, most_pieces(tiles) * SLOT_PACKETS),
        LWI_PART(plan.piece_lengths, most_pieces(tiles)),
        LWI_PART(plan.pieces, most_pieces(tiles)),
        LWI_PART(plan.chains, most_chains(plan.most)),
    };
    LWI_TRY(lwi_scratch_parts(context, parts, LWI_COUNT_OF(parts)));
    return lwi_cuda_status(cudaMemsetAsync(plan.found, 0, sizeof(tallies), context->gpu->stream));
}

lw_status invert_long_blocks(lw_context *context, const inverse_plan &plan) {
    const int64_t by_tile = lwi_divide_up(plan.most.tiles, WARPS);
    LWI_TRY((lwi_launch<count_tiles, THREADS>(context, by_tile, plan)));
    LWI_TRY((lwi_launch<sum_regions, THREADS>(context, plan.most.regions, plan)));
    LWI_TRY((lwi_launch<sum_blocks, THREADS>(context, plan.most.blocks, plan)));
    LWI_TRY((lwi_launch<link_tiles, THREADS>(context, by_tile, plan)));

    const int64_t by_splitter = lwi_divide_up(int64_t(plan.most.tiles) * TILE_PIECES, THREADS);
    const int resident = plan.job.shape.length <= LWI_REGION_ROWS ? BATCH_RESIDENT : WALK_RESIDENT;
    LWI_TRY((lwi_launch<walk_pieces, THREADS, WALK_RESIDENT>(
        context, lwi_resident_blocks(context, by_splitter, resident), plan)));
    const int64_t by_chain = lwi_divide_up(most_chains(plan.most), THREADS);
    LWI_TRY((lwi_launch<walk_chains, THREADS>(context, by_chain, plan)));
    const int64_t longest = most_pieces(lwi_divide_up(plan.job.shape.length, TILE_ROWS));
    for (int64_t reach = 1; reach <= longest; reach *= JUMPS + 1) {
        LWI_TRY((lwi_launch<jump_chains, THREADS>(context, by_chain, plan)));
    }
    const int64_t by_piece = lwi_divide_up(most_pieces(plan.most.tiles), THREADS);
    LWI_TRY((lwi_launch<place_pieces, THREADS>(context, by_piece, plan)));
    return lwi_launch<repeat_cycles, THREADS>(context, by_tile, plan);
}

lw_status invert(lw_context *context, inverse_plan plan) {
    const lw_shape &shape = plan.job.shape;
    if (shape.length > TILE_ROWS) {
        LWI_TRY(make_plan(context, plan));
    }
    const int64_t blocks =
        lwi_resident_blocks(context, lwi_divide_up(shape.groups, SHORT_WARPS), SHORT_RESIDENT);
    LWI_TRY((lwi_launch<sort_blocks, SHORT_WARPS * LWI_WARP>(context, blocks, plan)));
    return shape.length > TILE_ROWS ? invert_long_blocks(context, plan) : LW_OK;
}

} // namespace

lw_status lwi_unbwt_batch_cuda(lw_context *context, const lwi_unbwt_job *job,
                               const int32_t *lengths) {
    inverse_plan plan = {};
    plan.job = *job;
    plan.lengths = lengths;
    plan.problem = context->gpu->problem;
    const int scratch_used = context->gpu->scratch.used;
    const lw_status status = job->shape.groups > 0 ? invert(context, plan) : LW_OK;
    context->gpu->scratch.used = scratch_used;
    return status;
}

lw_status lwi_unbwt_cuda(lw_context *context, const void *job) {
    return lwi_unbwt_batch_cuda(context, static_cast<const lwi_unbwt_job *>(job), nullptr);
}
