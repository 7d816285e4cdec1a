/* Run-length codes a window and cuts it into blocks.
 *
 * What a byte adds to the code depends only on where its run began, so three passes over tiles find
 * each tile's last run, its code's length, and its code. Only the cuts depend on each other. Each
 * overshoots the limit by less than a token's code, so cut k lies in a short range after k limits.
 * The last pass notes the tokens that start in those ranges, and one thread hops through them. */
#include "bzip2/crc.h"
#include "bzip2/encode_gpu.cuh"
#include "bzip2/encode_team.cuh"

namespace {

enum {
    SHARE = LWI_PACKET_BYTES,
    TILE = TEAM_SIZE * SHARE,
    RESIDENT = 2,
    OVERSHOOT = LWI_BZIP2_LONGEST_TOKEN_CODE - 1
};
static_assert(int(TILE) < int(LWI_BZIP2_WINDOW_MARGIN));

enum { MAIL_BLOCKS, MAIL_LENGTH, MAIL_INPUT_END };

struct run_arguments {
    lwi_bzip2_window window;
    uint32_t tiles;
    uint32_t limit;
    uint32_t *last_heads;
    uint32_t *tile_lengths;
    uint8_t *code;
    /* Row k has, for each place in the code from k limits on, the token that starts there or 0. */
    uint32_t *candidates;
    uint32_t candidate_pitch;
    int64_t *offsets;
    int64_t *input_offsets;
    uint64_t *mailbox;
};

struct write_shared {
    team_space space;
    uint8_t code[TILE + TILE / LWI_BZIP2_RUN_START + LWI_BZIP2_LONGEST_TOKEN_CODE];
};

/* A thread's bytes. Bit i of a mask is about byte i. */
struct share {
    uint32_t first;
    uint4 bytes;
    uint32_t inside; /* of the window */
    uint32_t heads;  /* of runs, with a bit for the next share's first byte and for the end */
};

LWI_DEVICE share load_share(const lwi_bzip2_window &window) {
    const int first = window.begin / SHARE * SHARE + int(blockIdx.x * TILE + threadIdx.x * SHARE);
    const uint8_t *source = window.bytes + first;
    const uint4 bytes = lwi_read_bits(source);
    const uint4 steps = {bytes.x ^ (bytes.x << 8 | source[-1]),
                         bytes.y ^ __funnelshift_l(bytes.x, bytes.y, 8),
                         bytes.z ^ __funnelshift_l(bytes.y, bytes.z, 8),
                         bytes.w ^ __funnelshift_l(bytes.z, bytes.w, 8)};
    const uint32_t changes = lwi_nonzero_bytes(steps) | uint32_t(source[SHARE] != bytes.w >> 24)
                                                            << SHARE;
    const uint32_t inside =
        bits_below(window.end - first, SHARE + 1) & ~bits_below(window.begin - first, SHARE + 1);
    const uint32_t inner = inside & ~bits_below(window.begin + 1 - first, SHARE + 1);
    return {uint32_t(first), bytes, inside % (1U << SHARE), changes | ~inner};
}

LWI_DEVICE uint32_t last_head(const share &own) {
    const uint32_t heads = own.heads & own.inside;
    return heads != 0 ? own.first + highest_bit(heads) : 0;
}

/* The bytes of its token that come before the share, unless it starts with a head. */
LWI_DEVICE int first_phase(const run_arguments &arguments, team_space *space, const share &own) {
    const uint32_t in_tile = team_combine<LW_MAX>(space, last_head(own)).earlier;
    const uint32_t near = blockIdx.x > 0 ? arguments.last_heads[blockIdx.x - 1] : 1;
    const uint32_t before =
        near != 0 ? near : team_combine_array<LW_MAX>(space, arguments.last_heads, blockIdx.x);
    return int((own.first - max(in_tile, before)) % LWI_BZIP2_LONGEST_TOKEN);
}

/* Calls emit(place, byte, starts_token) for each byte of the share's code. */
template <typename Emit>
LWI_DEVICE void walk_share(const share &own, int phase, Emit emit) {
    const auto bytes = lwi_bit_cast<lwi_packet<uint8_t>>(own.bytes);
#pragma unroll
    for (int i = 0; i < SHARE; i++) {
        phase = (own.heads >> i & 1) != 0 || phase == LWI_BZIP2_LONGEST_TOKEN ? 1 : phase + 1;
        const bool inside = (own.inside >> i & 1) != 0;
        const bool ends = (own.heads >> (i + 1) & 1) != 0 || phase == LWI_BZIP2_LONGEST_TOKEN;
        if (inside && phase <= LWI_BZIP2_RUN_START) {
            emit(i, bytes.items[i], phase == 1);
        }
        if (inside && phase >= LWI_BZIP2_RUN_START && ends) {
            emit(i, uint8_t(phase - LWI_BZIP2_RUN_START), false);
        }
    }
}

LWI_DEVICE uint32_t code_length(const share &own, int phase) {
    uint32_t length = 0;
    walk_share(own, phase, [&](int, uint8_t, bool) { length++; });
    return length;
}

LWI_DEVICE void heads_kernel(const run_arguments &arguments, team_space &space) {
    const uint32_t head = team_combine<LW_MAX>(&space, last_head(load_share(arguments.window))).all;
    if (threadIdx.x == 0) {
        arguments.last_heads[blockIdx.x] = head;
    }
}

LWI_DEVICE void measure_kernel(const run_arguments &arguments, team_space &space) {
    const share own = load_share(arguments.window);
    const int phase = first_phase(arguments, &space, own);
    const uint32_t length = team_combine<LW_SUM>(&space, code_length(own, phase)).all;
    if (threadIdx.x == 0) {
        arguments.tile_lengths[blockIdx.x] = length;
    }
}

LWI_DEVICE void note_candidates(const run_arguments &arguments, const share &own, int phase,
                                uint32_t begin, uint32_t end) {
    const uint32_t row = end / arguments.limit;
    const uint32_t row_begin = row * arguments.limit;
    if (begin >= row_begin + arguments.candidate_pitch) {
        return;
    }
    uint32_t column = begin - row_begin; /* wraps around while it is negative */
    walk_share(own, phase, [&](int place, uint8_t, bool starts_token) {
        if (starts_token && column < arguments.candidate_pitch) {
            arguments.candidates[row * arguments.candidate_pitch + column] = own.first + place;
        }
        column++;
    });
}

LWI_DEVICE void write_kernel(const run_arguments &arguments, write_shared &shared) {
    const share own = load_share(arguments.window);
    const uint32_t tile_begin =
        team_combine_array<LW_SUM>(&shared.space, arguments.tile_lengths, blockIdx.x);
    const int phase = first_phase(arguments, &shared.space, own);
    const team_fold lengths = team_combine<LW_SUM>(&shared.space, code_length(own, phase));
    uint32_t next = lengths.earlier;
    walk_share(own, phase, [&](int, uint8_t byte, bool) { shared.code[next++] = byte; });
    note_candidates(arguments, own, phase, tile_begin + lengths.earlier, tile_begin + next);
    __syncthreads();
    for (uint32_t i = threadIdx.x; i < lengths.all; i += TEAM_SIZE) {
        arguments.code[tile_begin + i] = shared.code[i];
    }
}

LWI_DEVICE void cut_kernel(const run_arguments &arguments, team_space &space) {
    const uint32_t length =
        team_combine_array<LW_SUM>(&space, arguments.tile_lengths, arguments.tiles);
    if (threadIdx.x != 0) {
        return;
    }
    uint32_t blocks = 0;
    uint32_t cut = 0;
    uint32_t input_cut = arguments.window.begin;
    for (;; blocks++) {
        arguments.offsets[blocks] = cut;
        arguments.input_offsets[blocks] = input_cut;
        const uint32_t row = (blocks + 1) * arguments.candidate_pitch;
        uint32_t next = cut + arguments.limit;
        uint32_t token = 0;
        for (; next < length; next++) {
            token = arguments.candidates[row + next - (blocks + 1) * arguments.limit];
            if (token != 0) {
                break;
            }
        }
        if (token == 0 && (!arguments.window.last || cut == length)) {
            break;
        }
        cut = min(next, length);
        input_cut = token != 0 ? token : arguments.window.end;
    }
    arguments.mailbox[MAIL_BLOCKS] = blocks;
    arguments.mailbox[MAIL_LENGTH] = cut;
    arguments.mailbox[MAIL_INPUT_END] = input_cut;
}

} // namespace

lw_status lwi_bzip2_cut_cuda(lw_context *context, int level, const lwi_bzip2_window &window,
                             int64_t bound, lwi_bzip2_blocks *blocks) {
    const lwi_gpu *gpu = context->gpu;
    const int64_t most_blocks = lwi_bzip2_most_blocks(level, bound);
    const int64_t tiles = lwi_divide_up(window.end - window.begin / SHARE * SHARE, TILE);
    run_arguments runs = {};
    runs.window = window;
    runs.tiles = uint32_t(tiles);
    runs.limit = lwi_bzip2_block_limit(level);
    runs.candidate_pitch = uint32_t(most_blocks * OVERSHOOT + 1);
    runs.mailbox = gpu->mailbox;
    const int64_t candidates = most_blocks * runs.candidate_pitch;
    const lwi_array_part parts[] = {
        LWI_PART(runs.code, bound),
        LWI_PART(runs.last_heads, tiles),
        LWI_PART(runs.tile_lengths, tiles),
        LWI_PART(runs.candidates, candidates),
        LWI_PART(runs.offsets, most_blocks + 1),
        LWI_PART(runs.input_offsets, most_blocks + 1),
        LWI_PART(blocks->crcs, most_blocks),
    };
    LWI_TRY(lwi_scratch_parts(context, parts, LWI_COUNT_OF(parts)));
    LWI_TRY_CUDA(cudaMemsetAsync(runs.candidates, 0, candidates * sizeof(uint32_t), gpu->stream));
    LWI_TRY((lwi_launch<heads_kernel, TEAM_SIZE, RESIDENT>(context, tiles, runs)));
    LWI_TRY((lwi_launch<measure_kernel, TEAM_SIZE, RESIDENT>(context, tiles, runs)));
    LWI_TRY((lwi_launch<write_kernel, TEAM_SIZE, RESIDENT>(context, tiles, runs)));
    LWI_TRY((lwi_launch<cut_kernel, TEAM_SIZE>(context, 1, runs)));
    LWI_TRY(lwi_gpu_wait(context));
    blocks->count = int(gpu->mailbox[MAIL_BLOCKS]);
    blocks->bytes = runs.code;
    blocks->length = int64_t(gpu->mailbox[MAIL_LENGTH]);
    blocks->offsets = runs.offsets;
    blocks->input_end = int32_t(gpu->mailbox[MAIL_INPUT_END]);
    return lwi_bzip2_crc_cuda(context, window.bytes, runs.input_offsets, blocks->count,
                              blocks->crcs);
}
