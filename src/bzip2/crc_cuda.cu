/* The CRCs of ranges of bytes. A CRC is linear, so each thread takes the remainder of its own words
 * as if the rest were zeros, and the remainders are shifted to the range's end and added.
 *
 * A range's whole 16-byte cells form rows of one cell a thread, counted back from the last. */
#include "bzip2/crc.h"
#include "cuda/launch.cuh"

namespace {

enum { THREADS = 256, RESIDENT = 4, CELL = 16, WORDS = 4, ROW = THREADS * CELL, MOST_SLICES = 32 };

struct crc_arguments {
    const uint8_t *bytes;
    const int64_t *offsets;
    uint32_t *crcs;
    int slices; /* blocks to a range */
    uint32_t over_row;
};

struct crc_shared {
    uint32_t over_row[4][256]; /* [i][b] is byte i of a word, moved one row on */
    uint32_t sum;
};

LWI_DEVICE uint32_t append_bytes(uint32_t remainder, const uint8_t *bytes, int64_t begin,
                                 int64_t end) {
    for (int64_t i = begin; i < end; i++) {
        remainder ^= uint32_t(bytes[i]) << 24;
        for (int bit = 0; bit < 8; bit++) {
            remainder = lwi_crc_times_x(remainder);
        }
    }
    return remainder;
}

/* The remainder of this thread's cells in the `rows` rows that end at `end`. */
LWI_DEVICE uint32_t sum_column(const crc_shared &shared, const uint8_t *bytes, int64_t begin,
                               int64_t end, int64_t rows) {
    uint32_t sums[WORDS] = {};
#pragma unroll 4
    for (int64_t at = end - rows * ROW + int64_t(threadIdx.x) * CELL; at < end; at += ROW) {
        const uint4 cell = at >= begin ? *reinterpret_cast<const uint4 *>(bytes + at) : uint4{};
        const uint32_t words[WORDS] = {cell.x, cell.y, cell.z, cell.w};
        for (int word = 0; word < WORDS; word++) {
            uint32_t sum = __byte_perm(words[word], 0, 0x0123);
            for (int i = 0; i < 4; i++) {
                sum ^= shared.over_row[i][sums[word] >> 8 * i & 0xff];
            }
            sums[word] = sum;
        }
    }
    uint32_t remainder = 0;
    for (const uint32_t sum : sums) {
        remainder = lwi_crc_multiply(remainder ^ sum, LWI_CRC_POLYNOMIAL);
    }
    return lwi_crc_shift(remainder, int64_t(THREADS - 1 - threadIdx.x) * CELL);
}

LWI_DEVICE void crc_kernel(const crc_arguments &arguments, crc_shared &shared) {
    const int range = int(blockIdx.x) / arguments.slices;
    const int slice = int(blockIdx.x) % arguments.slices;
    const int64_t begin = arguments.offsets[range];
    const int64_t end = arguments.offsets[range + 1];
    const int64_t cells_begin = lwi_min(end, lwi_round_up(begin, CELL));
    const int64_t cells_end = lwi_max(cells_begin, end / CELL * CELL);
    const int64_t all_rows = lwi_divide_up(cells_end - cells_begin, ROW);
    const int64_t share = lwi_divide_up(all_rows, arguments.slices);
    const int64_t rows = lwi_min(share, all_rows - slice * share);
    if (rows > 0) {
        for (int i = 0; i < 4; i++) {
            shared.over_row[i][threadIdx.x] =
                lwi_crc_multiply(threadIdx.x << 8 * i, arguments.over_row);
        }
        if (threadIdx.x == 0) {
            shared.sum = 0;
        }
        __syncthreads();
        const int64_t slice_end = cells_end - slice * share * ROW;
        const uint32_t sum = __reduce_xor_sync(
            LWI_ALL_LANES, sum_column(shared, arguments.bytes, cells_begin, slice_end, rows));
        if (lwi_lane() == 0) {
            atomicXor(&shared.sum, sum);
        }
        __syncthreads();
        if (threadIdx.x == 0) {
            atomicXor(&arguments.crcs[range], lwi_crc_shift(shared.sum, end - slice_end));
        }
    }
    if (slice == 0 && threadIdx.x == LWI_WARP) {
        const uint32_t head = append_bytes(~0U, arguments.bytes, begin, cells_begin);
        const uint32_t moved = lwi_crc_shift(head, cells_end - cells_begin);
        atomicXor(&arguments.crcs[range], ~append_bytes(moved, arguments.bytes, cells_end, end));
    }
}

} // namespace

lw_status lwi_bzip2_crc_cuda(lw_context *context, const uint8_t *bytes, const int64_t *offsets,
                             int ranges, uint32_t *crcs) {
    if (ranges == 0) {
        return LW_OK;
    }
    LWI_TRY_CUDA(cudaMemsetAsync(crcs, 0, ranges * sizeof *crcs, context->gpu->stream));
    const int64_t blocks = lwi_resident_blocks(context, int64_t(ranges) * MOST_SLICES, RESIDENT);
    const int slices = int(lwi_max(1, blocks / ranges));
    return lwi_launch<crc_kernel, THREADS, RESIDENT>(
        context, int64_t(ranges) * slices, {bytes, offsets, crcs, slices, lwi_crc_shift(1, ROW)});
}
