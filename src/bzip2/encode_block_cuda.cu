/* Codes a batch of blocks. One team has each block, except that runs of zeros are coded by tiles.
 */
#include "bzip2/encode_gpu.cuh"
#include "bzip2/encode_team.cuh"

#include "bzip2/encode_pack.h"
#include "bzip2/encode_search.h"
#include "lanewise/text.h"
#include "mtf/mtf.h"

namespace {

enum {
    SHARE = LWI_PACKET_BYTES,
    TILE = TEAM_SIZE * SHARE,
    TILES_RESIDENT = 4,
    MOST_RUN_DIGITS = 20
};

enum { MAIL_END, MAIL_CRC };

struct block_arguments {
    lwi_bzip2_blocks blocks;
    uint8_t *bytes; /* transformed, and then moved to front */
    int64_t *rows;
    uint8_t *lists;
    uint16_t *symbols;
    int64_t symbol_pitch;
    uint32_t tiles; /* of each block */
    uint32_t *tile_symbols;
    block_plan *plans;
    uint32_t *bits;
    uint32_t *output;
    uint32_t first_bit;
    uint32_t stream_crc;
    uint64_t *mailbox;
};

struct map_shared {
    team_space space;
    uint32_t used[LWI_MTF_SYMBOLS];
};

struct symbols_shared {
    team_space space;
    uint16_t symbols[TILE + MOST_RUN_DIGITS];
};

struct plan_shared {
    block_plan plan;
    table_work work;
};

struct pack_shared {
    team_space space;
    block_plan plan;
    code_tables codes;
};

struct extent {
    int begin;
    int end;
};

LWI_DEVICE extent extent_of(const block_arguments &arguments, uint32_t block) {
    return {int(arguments.blocks.offsets[block]), int(arguments.blocks.offsets[block + 1])};
}

LWI_DEVICE uint16_t *symbols_of(const block_arguments &arguments, uint32_t block) {
    return arguments.symbols + block * arguments.symbol_pitch;
}

/* Bit i says whether byte first + i is in the block. */
LWI_DEVICE uint32_t inside_bits(extent block, int first) {
    return bits_below(block.end - first, SHARE) & ~bits_below(block.begin - first, SHARE);
}

LWI_DEVICE void copy_plan(block_plan *target, const block_plan *source) {
    for (size_t i = threadIdx.x; i < sizeof *target / sizeof(uint32_t); i += TEAM_SIZE) {
        reinterpret_cast<uint32_t *>(target)[i] = reinterpret_cast<const uint32_t *>(source)[i];
    }
    __syncthreads();
}

/* Fills the plan's map and alphabet, and lists the bytes in use. */
LWI_DEVICE void map_kernel(const block_arguments &arguments, map_shared &shared) {
    const int byte = team_member();
    const extent block = extent_of(arguments, blockIdx.x);
    if (byte < LWI_MTF_SYMBOLS) {
        shared.used[byte] = 0;
    }
    __syncthreads();
#pragma unroll 4
    for (int first = (block.begin / SHARE + byte) * SHARE; first < block.end; first += TILE) {
        const auto packet = lwi_load_packet<SHARE>(arguments.bytes + first);
        const uint32_t inside = inside_bits(block, first);
        for (int i = 0; i < SHARE; i++) {
            if ((inside >> i & 1) != 0) {
                atomicAdd(&shared.used[packet.items[i]], 1U);
            }
        }
    }
    __syncthreads();
    const bool used = byte < LWI_MTF_SYMBOLS && shared.used[byte] != 0;
    const team_fold places = team_combine<LW_SUM>(&shared.space, used);
    const uint32_t map = __brev(__ballot_sync(LWI_ALL_LANES, used));
    block_plan &plan = arguments.plans[blockIdx.x];
    if (byte < LWI_MTF_SYMBOLS) {
        const uint32_t place = used ? places.earlier : places.all + byte - places.earlier;
        arguments.lists[blockIdx.x * LWI_MTF_SYMBOLS + place] = uint8_t(byte);
        if (byte % LWI_BZIP2_MAP_BITS == 0) {
            plan.used[byte / LWI_BZIP2_MAP_BITS] =
                uint16_t(map << lwi_lane() >> LWI_BZIP2_MAP_BITS);
        }
    }
    if (byte == 0) {
        plan.alphabet = int(places.all) + 2;
    }
}

/* A thread's ranks. Each move, a rank that is not zero or the block's end, is coded together with
 * the zeros before it. */
struct share {
    extent block;
    int first;
    uint4 ranks;
    uint32_t moves;
    int zeros_begin; /* before the first move, counted from `first` */
};

LWI_DEVICE share load_share(const block_arguments &arguments, extent block, int tile) {
    share own = {
        block, block.begin / SHARE * SHARE + tile * TILE + team_member() * SHARE, {}, 0, 0};
    if (own.first <= block.end) {
        own.ranks = lwi_read_bits(arguments.bytes + own.first);
        const uint32_t inside = inside_bits(block, own.first);
        const uint32_t end = block.end - own.first < SHARE ? 1U << (block.end - own.first) : 0;
        own.moves = (lwi_nonzero_bytes(own.ranks) & inside) | end;
    }
    return own;
}

LWI_DEVICE team_fold after_moves(team_space *space, const share &own) {
    return team_combine<LW_MAX>(space, own.moves != 0 ? own.first + highest_bit(own.moves) + 1 : 0);
}

/* False if the tile has no move. Only one tile looks back over any run, so the work is linear. */
LWI_DEVICE bool find_share(const block_arguments &arguments, team_space *space, share &own) {
    const extent block = extent_of(arguments, blockIdx.x / arguments.tiles);
    int tile = int(blockIdx.x % arguments.tiles);
    own = load_share(arguments, block, tile);
    const team_fold in_tile = after_moves(space, own);
    uint32_t before = 0;
    while (in_tile.all != 0 && before == 0 && tile > 0) {
        before = after_moves(space, load_share(arguments, block, --tile)).all;
    }
    own.zeros_begin = max(int(max(in_tile.earlier, before)), block.begin) - own.first;
    return in_tile.all != 0;
}

/* A run within the share has a digit for each of 1, 3 and 7 zeros that it reaches. */
LWI_DEVICE uint32_t count_symbols(const share &own) {
    if (own.moves == 0) {
        return 0;
    }
    const uint32_t later = own.moves & (own.moves - 1);
    const uint32_t after_1 = ~own.moves << 1;
    const uint32_t after_3 = after_1 & after_1 << 1 & after_1 << 2;
    const uint32_t after_7 = after_3 & after_3 << 3 & after_1 << 6;
    return run_digits(__ffs(own.moves) - 1 - own.zeros_begin) + __popc(own.moves) +
           __popc(later & after_1) + __popc(later & after_3) + __popc(later & after_7);
}

LWI_DEVICE void count_kernel(const block_arguments &arguments, team_space &space) {
    share own;
    const bool any = find_share(arguments, &space, own);
    const uint32_t count = any ? team_combine<LW_SUM>(&space, count_symbols(own)).all : 0;
    if (team_member() == 0) {
        arguments.tile_symbols[blockIdx.x] = count;
    }
}

LWI_DEVICE void write_symbols(const share &own, uint16_t *next) {
    int zeros_begin = own.zeros_begin;
    for (uint32_t moves = own.moves; moves != 0; moves &= moves - 1) {
        const int place = __ffs(moves) - 1;
        for (uint32_t digits = place - zeros_begin + 1; digits > 1; digits >>= 1) {
            *next++ = digits & 1;
        }
        const uint32_t word = place < 8 ? __byte_perm(own.ranks.x, own.ranks.y, place)
                                        : __byte_perm(own.ranks.z, own.ranks.w, place - 8);
        *next++ = (word & 0xff) + 1;
        zeros_begin = place + 1;
    }
}

LWI_DEVICE void symbols_kernel(const block_arguments &arguments, symbols_shared &shared) {
    share own;
    if (!find_share(arguments, &shared.space, own)) {
        return;
    }
    const uint32_t block = blockIdx.x / arguments.tiles;
    const uint32_t before =
        team_combine_array<LW_SUM>(&shared.space, arguments.tile_symbols + block * arguments.tiles,
                                   blockIdx.x % arguments.tiles);
    const team_fold counts = team_combine<LW_SUM>(&shared.space, count_symbols(own));
    write_symbols(own, shared.symbols + counts.earlier);
    __syncthreads();

    const bool ends = own.block.end < own.first - team_member() * SHARE + TILE;
    const uint32_t groups = (before + counts.all + LWI_BZIP2_GROUP - 1) / LWI_BZIP2_GROUP;
    const uint32_t count = ends ? groups * LWI_BZIP2_GROUP - before : counts.all;
    block_plan &plan = arguments.plans[block];
    for (uint32_t i = team_member(); i < count; i += TEAM_SIZE) {
        const uint32_t index = before + i;
        const int symbol = i >= counts.all               ? NO_SYMBOL
                           : ends && i == counts.all - 1 ? plan.alphabet - 1
                                                         : shared.symbols[i];
        symbols_of(arguments,
                   block)[index / LWI_BZIP2_GROUP * GROUP_PITCH + index % LWI_BZIP2_GROUP] =
            uint16_t(symbol);
    }
    if (ends && team_member() == 0) {
        plan.groups = int(groups);
    }
}

LWI_DEVICE void plan_kernel(const block_arguments &arguments, plan_shared &shared) {
    copy_plan(&shared.plan, &arguments.plans[blockIdx.x]);
    plan_block(&shared.plan, &shared.work, symbols_of(arguments, blockIdx.x));
    __syncthreads();
    copy_plan(&arguments.plans[blockIdx.x], &shared.plan);
    if (team_member() == 0) {
        arguments.bits[blockIdx.x] = block_bits(&shared.plan);
    }
}

LWI_DEVICE void pack_kernel(const block_arguments &arguments, pack_shared &shared) {
    const uint32_t block = blockIdx.x;
    const uint32_t *crcs = arguments.blocks.crcs;
    const uint32_t origin =
        arguments.first_bit + team_combine_array<LW_SUM>(&shared.space, arguments.bits, block);
    copy_plan(&shared.plan, &arguments.plans[block]);
    pack_block(open_writer(arguments.output, origin), &shared.plan, &shared.codes,
               symbols_of(arguments, blockIdx.x), crcs[block], uint32_t(arguments.rows[block]));
    if (block == gridDim.x - 1 && team_member() == 0) {
        uint32_t crc = arguments.stream_crc;
        for (uint32_t i = 0; i <= block; i++) {
            crc = lwi_bzip2_combine_crc(crc, crcs[i]);
        }
        arguments.mailbox[MAIL_END] = origin + arguments.bits[block];
        arguments.mailbox[MAIL_CRC] = crc;
    }
}

lw_status transform(lw_context *context, const block_arguments &arguments, int64_t longest) {
    const lwi_bzip2_blocks &blocks = arguments.blocks;
    const lw_shape shape = lw_segments(blocks.length, blocks.offsets, blocks.count);
    LWI_TRY(lw_bwt(context, blocks.bytes, shape, arguments.bytes, arguments.rows));
    LWI_TRY((lwi_launch<map_kernel, TEAM_SIZE>(context, blocks.count, arguments)));
    lwi_mtf_batch batch = {};
    batch.input = arguments.bytes;
    batch.output = arguments.bytes;
    batch.sequences = blocks.count;
    batch.longest = longest;
    batch.starts = blocks.offsets;
    batch.lists = arguments.lists;
    return lwi_mtf_batch_cuda(context, &batch);
}

} // namespace

lw_status lwi_bzip2_code_cuda(lw_context *context, int level, const lwi_bzip2_blocks &blocks,
                              uint8_t *output, int64_t *end, uint32_t *stream_crc) {
    const lwi_gpu *gpu = context->gpu;
    const int64_t count = blocks.count;
    const int64_t longest = lwi_min(blocks.length, lwi_bzip2_longest_block(level));
    block_arguments arguments = {};
    arguments.blocks = blocks;
    arguments.symbol_pitch = lwi_divide_up(longest + 1, LWI_BZIP2_GROUP) * GROUP_PITCH;
    arguments.tiles = uint32_t(lwi_divide_up(longest + SHARE, TILE));
    arguments.output = reinterpret_cast<uint32_t *>(output);
    arguments.first_bit = uint32_t(*end);
    arguments.stream_crc = *stream_crc;
    arguments.mailbox = gpu->mailbox;
    const lwi_array_part parts[] = {
        LWI_PART(arguments.bytes, blocks.length + SHARE),
        LWI_PART(arguments.tile_symbols, count * arguments.tiles),
        LWI_PART(arguments.rows, count),
        LWI_PART(arguments.lists, count * LWI_MTF_SYMBOLS),
        LWI_PART(arguments.symbols, count * arguments.symbol_pitch),
        LWI_PART(arguments.plans, count),
        LWI_PART(arguments.bits, count),
    };
    LWI_TRY(lwi_scratch_parts(context, parts, LWI_COUNT_OF(parts)));
    LWI_TRY(transform(context, arguments, longest));
    LWI_TRY_CUDA(
        cudaMemsetAsync(output, 0, lwi_bzip2_packed_bound(level, blocks.length), gpu->stream));
    const int64_t tiles = count * arguments.tiles;
    LWI_TRY((lwi_launch<count_kernel, TEAM_SIZE, TILES_RESIDENT>(context, tiles, arguments)));
    LWI_TRY((lwi_launch<symbols_kernel, TEAM_SIZE, TILES_RESIDENT>(context, tiles, arguments)));
    LWI_TRY((lwi_launch<plan_kernel, TEAM_SIZE>(context, count, arguments)));
    LWI_TRY((lwi_launch<pack_kernel, TEAM_SIZE>(context, count, arguments)));
    LWI_TRY(lwi_gpu_wait(context));
    *end = int64_t(gpu->mailbox[MAIL_END]);
    *stream_crc = uint32_t(gpu->mailbox[MAIL_CRC]);
    return LW_OK;
}
