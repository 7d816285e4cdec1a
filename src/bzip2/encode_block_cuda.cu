/* Codes a batch of blocks. After the transform and the moves to front, one team has each block. */
#include "bzip2/encode_gpu.h"
#include "bzip2/encode_team.cuh"

#include "bzip2/encode_pack.h"
#include "bzip2/encode_search.h"
#include "lanewise/text.h"
#include "mtf/mtf.h"

namespace {

enum { SHARE = LWI_PACKET_BYTES, TILE = TEAM_SIZE * SHARE };

enum { MAIL_END, MAIL_CRC };

struct block_arguments {
    lwi_bzip2_blocks blocks;
    uint8_t *bytes; /* transformed, and then moved to front */
    int64_t *rows;
    uint8_t *lists;
    uint16_t *symbols;
    int64_t symbol_pitch;
    block_plan *plans;
    uint32_t *bits;
    uint32_t *output;
    uint32_t first_bit;
    uint32_t stream_crc;
    uint64_t *mailbox;
};

struct map_shared {
    team_space space;
    uint32_t used[LWI_MTF_LIST_BYTES];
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

LWI_DEVICE extent own_extent(const block_arguments &arguments) {
    const int64_t *offsets = arguments.blocks.offsets + blockIdx.x;
    return {int(offsets[0]), int(offsets[1])};
}

LWI_DEVICE uint16_t *own_symbols(const block_arguments &arguments) {
    return arguments.symbols + blockIdx.x * arguments.symbol_pitch;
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
    const extent block = own_extent(arguments);
    if (byte < LWI_MTF_LIST_BYTES) {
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
    const bool used = byte < LWI_MTF_LIST_BYTES && shared.used[byte] != 0;
    const team_fold places = team_combine<LW_SUM>(&shared.space, used);
    const uint32_t map = __brev(__ballot_sync(LWI_ALL_LANES, used));
    block_plan &plan = arguments.plans[blockIdx.x];
    if (byte < LWI_MTF_LIST_BYTES) {
        const uint32_t place = used ? places.earlier : places.all + byte - places.earlier;
        arguments.lists[blockIdx.x * LWI_MTF_LIST_BYTES + place] = uint8_t(byte);
        if (byte % LWI_BZIP2_MAP_BITS == 0) {
            plan.used[byte / LWI_BZIP2_MAP_BITS] =
                uint16_t(map << lwi_lane() >> LWI_BZIP2_MAP_BITS);
        }
    }
    if (byte == 0) {
        plan.alphabet = int(places.all) + 2;
    }
}

LWI_DEVICE void put_symbol(uint16_t *symbols, uint32_t index, uint32_t symbol) {
    symbols[index + index / LWI_BZIP2_GROUP * (GROUP_PITCH - LWI_BZIP2_GROUP)] = uint16_t(symbol);
}

/* Calls emit(zeros before it, symbol) for each rank of a share that `moves` marks. */
template <typename Emit>
LWI_DEVICE void walk_moves(uint4 ranks, uint32_t moves, int zeros_begin, Emit emit) {
    for (; moves != 0; moves &= moves - 1) {
        const int place = __ffs(moves) - 1;
        const uint32_t word = place < 8 ? __byte_perm(ranks.x, ranks.y, place)
                                        : __byte_perm(ranks.z, ranks.w, place - 8);
        emit(uint32_t(place - zeros_begin), (word & 0xff) + 1);
        zeros_begin = place + 1;
    }
}

LWI_DEVICE uint32_t put_run(uint16_t *symbols, uint32_t next, uint32_t zeros, uint32_t symbol) {
    for (uint32_t digits = zeros + 1; digits > 1; digits >>= 1) {
        put_symbol(symbols, next++, digits & 1);
    }
    put_symbol(symbols, next, symbol);
    return next + 1;
}

/* Codes the runs of zeros. Each rank that is not zero writes the run before it. */
LWI_DEVICE void symbols_kernel(const block_arguments &arguments, team_space &space) {
    const extent block = own_extent(arguments);
    uint16_t *symbols = own_symbols(arguments);
    uint32_t run_begin = block.begin;
    uint32_t count = 0;
    const auto load = [&](int first) {
        return first < block.end ? lwi_read_bits(arguments.bytes + first) : uint4{};
    };
    const int first_tile = block.begin / SHARE * SHARE;
    uint4 ahead = load(first_tile + team_member() * SHARE);
    for (int tile = first_tile; tile < block.end; tile += TILE) {
        const int first = tile + team_member() * SHARE;
        const uint4 ranks = ahead;
        ahead = load(first + TILE);
        const uint32_t moves = differing_bytes(ranks, uint4{}) & inside_bits(block, first);
        const team_fold runs =
            team_combine<LW_MAX>(&space, moves != 0 ? first + highest_bit(moves) + 1 : 0);
        const int zeros_begin = int(max(runs.earlier, run_begin)) - first;
        uint32_t own = 0;
        walk_moves(ranks, moves, zeros_begin,
                   [&](uint32_t zeros, uint32_t) { own += run_digits(zeros) + 1; });
        const team_fold counts = team_combine<LW_SUM>(&space, own);
        uint32_t next = count + counts.earlier;
        walk_moves(ranks, moves, zeros_begin, [&](uint32_t zeros, uint32_t symbol) {
            next = put_run(symbols, next, zeros, symbol);
        });
        run_begin = max(run_begin, runs.all);
        count += counts.all;
    }
    if (team_member() == 0) {
        block_plan &plan = arguments.plans[blockIdx.x];
        count = put_run(symbols, count, block.end - run_begin, plan.alphabet - 1);
        for (; count % LWI_BZIP2_GROUP != 0; count++) {
            put_symbol(symbols, count, NO_SYMBOL);
        }
        plan.groups = int(count / LWI_BZIP2_GROUP);
    }
}

LWI_DEVICE void plan_kernel(const block_arguments &arguments, plan_shared &shared) {
    copy_plan(&shared.plan, &arguments.plans[blockIdx.x]);
    plan_block(&shared.plan, &shared.work, own_symbols(arguments));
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
               own_symbols(arguments), crcs[block], uint32_t(arguments.rows[block]));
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
    arguments.output = reinterpret_cast<uint32_t *>(output);
    arguments.first_bit = uint32_t(*end);
    arguments.stream_crc = *stream_crc;
    arguments.mailbox = gpu->mailbox;
    LWI_TRY(lwi_bzip2_scratch(context, [&](lwi_bzip2_layout &layout) {
        layout.place(arguments.bytes, blocks.length);
        layout.place(arguments.rows, count);
        layout.place(arguments.lists, count * LWI_MTF_LIST_BYTES);
        layout.place(arguments.symbols, count * arguments.symbol_pitch);
        layout.place(arguments.plans, count);
        layout.place(arguments.bits, count);
    }));
    LWI_TRY(transform(context, arguments, longest));
    LWI_TRY_CUDA(
        cudaMemsetAsync(output, 0, lwi_bzip2_packed_bound(level, blocks.length), gpu->stream));
    LWI_TRY((lwi_launch<symbols_kernel, TEAM_SIZE>(context, count, arguments)));
    LWI_TRY((lwi_launch<plan_kernel, TEAM_SIZE>(context, count, arguments)));
    LWI_TRY((lwi_launch<pack_kernel, TEAM_SIZE>(context, count, arguments)));
    LWI_TRY(lwi_gpu_wait(context));
    *end = int64_t(gpu->mailbox[MAIL_END]);
    *stream_crc = uint32_t(gpu->mailbox[MAIL_CRC]);
    return LW_OK;
}
