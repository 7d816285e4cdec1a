/* A block of threads packs a block of bytes in shared memory. A warp decodes one: its
 * lanes start at even distances, and start again from where the lane before ended until all agree.
 * A prefix code soon falls into step, so that usually takes two passes (Klein and Wiseman, 2003).
 */
#include "cuda/packet.cuh"
#include "cuda/warp_scan.cuh"
#include "huffman/book.h"

namespace {

constexpr int THREADS = LWI_HUFFMAN_BYTES; /* one for each byte's code */
constexpr int WARPS = THREADS / LWI_WARP;
constexpr int RESIDENT = 6;
constexpr int STAGED_WORDS = 1280; /* a longer block is decoded from global memory */
constexpr int DECODING_RESIDENT = 2;
static_assert(THREADS * LWI_PACKET_BYTES == LW_HUFFMAN_BLOCK);

struct table_shared {
    lwi_huffman_work work;
    uint64_t keys[LWI_HUFFMAN_BYTES];
    uint32_t codes[LWI_HUFFMAN_BYTES];
    uint8_t lengths[LWI_HUFFMAN_BYTES];
};

LWI_DEVICE void make_table(const lwi_huffman_table_job &job, table_shared &shared) {
    const int byte = int(threadIdx.x);
    const int64_t count = lwi_min(job.counts[byte], LW_MAX_COUNT);
    const uint64_t key = count > 0 ? lwi_huffman_key(count, byte) : UINT64_MAX;
    shared.keys[byte] = key;
    shared.lengths[byte] = 0;
    const int used = __syncthreads_count(count > 0);
    if (count > 0) {
        int place = 0;
        for (const uint64_t other : shared.keys) {
            place += int(other < key);
        }
        shared.work.keys[place] = key;
    }
    __syncthreads();
    if (byte == 0) {
        lwi_huffman_sorted_lengths(&shared.work, used, job.max_length, shared.lengths);
        lwi_huffman_canonical(shared.lengths, LWI_HUFFMAN_BYTES, shared.codes);
    }
    __syncthreads();
    job.lengths[byte] = shared.lengths[byte];
    if (job.codes != nullptr) {
        job.codes[byte] = shared.codes[byte];
    }
}

template <typename Job>
struct with_book {
    Job job;
    lwi_huffman_book *book;
    uint64_t *problem;
};

struct table_arrays {
    const uint8_t *lengths;
    const uint32_t *codes;
};

constexpr int BOOK_WORDS = sizeof(lwi_huffman_book) / sizeof(uint32_t);

/* By the whole block. With no source, it clears the target. */
LWI_DEVICE void copy_book(lwi_huffman_book *target, const lwi_huffman_book *source) {
    for (unsigned word = threadIdx.x; word < BOOK_WORDS; word += blockDim.x) {
        reinterpret_cast<uint32_t *>(target)[word] =
            source != nullptr ? reinterpret_cast<const uint32_t *>(source)[word] : 0;
    }
    __syncthreads();
}

LWI_DEVICE void make_book(const with_book<table_arrays> &arguments, lwi_huffman_book &book) {
    const table_arrays &table = arguments.job;
    const int byte = int(threadIdx.x);
    copy_book(&book, nullptr);
    book.lengths[byte] = table.lengths[byte];
    book.codes[byte] = table.codes != nullptr ? table.codes[byte] : 0;
    __syncthreads();
    bool sound =
        __syncthreads_and(byte != 0 || lwi_huffman_open_book(&book, table.codes == nullptr));
    sound = __syncthreads_and(sound && lwi_huffman_place_code(&book, byte));
    sound = __syncthreads_and(sound && lwi_huffman_check_place(&book, byte));
    if (sound) {
        lwi_huffman_index_place(&book, byte);
    }
    if (byte == 0) {
        book.sound = int(sound);
        if (!sound) {
            lwi_report(arguments.problem, LWI_BAD_CODES, 0);
        }
    }
    __syncthreads();
    copy_book(arguments.book, &book);
}

template <typename Job>
lw_status prepare(lw_context *context, const void *job_memory, with_book<Job> &arguments) {
    const auto &job = *static_cast<const Job *>(job_memory);
    void *book = nullptr;
    LWI_TRY(lwi_gpu_scratch(context, sizeof(lwi_huffman_book), &book));
    arguments = {job, static_cast<lwi_huffman_book *>(book), context->gpu->problem};
    return lwi_launch<make_book, THREADS>(
        context, 1, {{job.lengths, job.codes}, arguments.book, arguments.problem});
}

using encoding = with_book<lwi_huffman_encode_job>;

/* Calls visit(position, byte) for the input's 16 bytes from `first`, or as many as it has. */
template <typename Visit>
LWI_DEVICE void for_each_byte(const lwi_huffman_encode_job &job, int64_t first, Visit visit) {
    if (first + LWI_PACKET_BYTES <= job.count && lwi_is_aligned(job.input, LWI_PACKET_BYTES)) {
        const auto words = lwi_bit_cast<lwi_packet<uint32_t>>(lwi_read_bits(job.input + first));
#pragma unroll
        for (int i = 0; i < LWI_PACKET_BYTES; i++) {
            visit(first + i, words.items[i / 4] >> 8 * (i % 4) & 0xff);
        }
    } else {
        for (int64_t i = first; i < lwi_min(first + LWI_PACKET_BYTES, job.count); i++) {
            visit(i, job.input[i]);
        }
    }
}

/* A warp takes a block. */
LWI_DEVICE void measure_blocks(const encoding &arguments, uint8_t (&lengths)[LWI_HUFFMAN_BYTES]) {
    const lwi_huffman_encode_job &job = arguments.job;
    lengths[threadIdx.x] = job.lengths[threadIdx.x];
    __syncthreads();
    const int64_t block = int64_t(blockIdx.x) * WARPS + lwi_warp();
    if (block == 0 && lwi_lane() == 0) {
        job.offsets[0] = 0;
    }
    if (block * LW_HUFFMAN_BLOCK >= job.count) {
        return;
    }
    unsigned bits = 0;
    int missing = -1;
#pragma unroll 4
    for (int row = 0; row < WARPS; row++) {
        const int64_t first =
            block * LW_HUFFMAN_BLOCK + (row * LWI_WARP + lwi_lane()) * LWI_PACKET_BYTES;
        for_each_byte(job, first, [&](int64_t position, unsigned byte) {
            bits += lengths[byte];
            missing = lengths[byte] == 0 ? int(position - block * LW_HUFFMAN_BLOCK) : missing;
        });
    }
    if (missing >= 0 && arguments.book->sound != 0) {
        lwi_report(arguments.problem, LWI_BAD_SYMBOL, block * LW_HUFFMAN_BLOCK + missing);
    }
    bits = __reduce_add_sync(LWI_ALL_LANES, bits);
    if (lwi_lane() == 0) {
        job.offsets[block + 1] = lwi_huffman_block_words(bits);
    }
}

struct pack_shared {
    uint32_t codes[LWI_HUFFMAN_BYTES];
    uint32_t words[1 + LW_HUFFMAN_BLOCK];
    uint32_t warp_bits[WARPS];
    uint8_t lengths[LWI_HUFFMAN_BYTES];
};

LWI_DEVICE void pack_block(const lwi_huffman_encode_job &job, int64_t block, pack_shared &shared) {
    const int64_t first = block * LW_HUFFMAN_BLOCK + threadIdx.x * LWI_PACKET_BYTES;
    const int64_t begin = job.offsets[block];
    const auto word_count = unsigned(job.offsets[block + 1] - begin);
    for (unsigned word = threadIdx.x; word < word_count; word += THREADS) {
        shared.words[word] = word == 0 ? word_count - 1 : 0;
    }
    uint32_t bits = 0;
    for_each_byte(job, first, [&](int64_t, unsigned byte) { bits += shared.lengths[byte]; });
    const uint32_t through = lwi_warp_scan<LW_SUM>(bits);
    if (lwi_lane() == LWI_WARP - 1) {
        shared.warp_bits[lwi_warp()] = through;
    }
    __syncthreads();
    const uint32_t position = lwi_sum_before(shared.warp_bits, lwi_warp()) + through - bits;
    uint32_t *next = shared.words + 1 + position / 32;
    unsigned pending_count = position % 32;
    uint64_t pending = 0;
    for_each_byte(job, first, [&](int64_t, unsigned byte) {
        const unsigned length = shared.lengths[byte];
        pending = pending << length | shared.codes[byte];
        pending_count += length;
        if (pending_count >= 32) {
            pending_count -= 32;
            atomicOr(next++, uint32_t(pending >> pending_count));
        }
    });
    if (pending_count > 0) {
        atomicOr(next, uint32_t(pending << (32 - pending_count)));
    }
    __syncthreads();
    for (unsigned word = threadIdx.x; word < word_count; word += THREADS) {
        job.words[begin + word] = shared.words[word];
    }
}

LWI_DEVICE void pack_blocks(const encoding &arguments, pack_shared &shared) {
    const lwi_huffman_encode_job &job = arguments.job;
    const int64_t blocks = lwi_divide_up(job.count, LW_HUFFMAN_BLOCK);
    const int64_t used = job.offsets[blocks];
    const bool wanted = job.words != nullptr && arguments.book->sound != 0;
    if (blockIdx.x == 0 && threadIdx.x == 0) {
        *job.used = used;
        if (wanted && used > job.capacity) {
            lwi_report(arguments.problem, LWI_OUTPUT_FULL, used);
        }
    }
    if (!wanted || used > job.capacity) {
        return;
    }
    shared.codes[threadIdx.x] = arguments.book->codes[threadIdx.x];
    shared.lengths[threadIdx.x] = arguments.book->lengths[threadIdx.x];
    __syncthreads();
    for (int64_t block = blockIdx.x; block < blocks; block += gridDim.x) {
        pack_block(job, block, shared);
    }
}

using decoding = with_book<lwi_huffman_decode_job>;

struct warp_buffers {
    alignas(LWI_PACKET_BYTES) uint8_t bytes[LW_HUFFMAN_BLOCK];
    uint32_t words[STAGED_WORDS];
};

struct decode_shared {
    warp_buffers buffers[WARPS];
    lwi_huffman_book book;
};

/* The codes that a lane decodes. */
struct share {
    uint32_t first_bit;
    int count;
};

LWI_DEVICE share find_share(const lwi_huffman_book &book, const uint32_t *words, int word_count) {
    /* Odd distances spread over the banks, and codes of one length are in step from the start. */
    const uint32_t odd_words = (word_count + LWI_WARP - 1) / LWI_WARP | 1;
    const uint32_t distance = (32 * odd_words + book.shortest - 1) / book.shortest * book.shortest;
    const uint32_t limit = min((lwi_lane() + 1) * distance, 32U * word_count);
    share mine = {lwi_lane() * distance, 0};
    uint32_t end = 0;
    for (bool moved = true; __any_sync(LWI_ALL_LANES, moved);) {
        if (moved) {
            lwi_huffman_reader reader = {words, word_count, mine.first_bit, false};
            for (mine.count = 0; reader.bits < limit; mine.count++) {
                lwi_huffman_read(&book, &reader);
            }
            end = reader.bits;
        }
        const uint32_t before = __shfl_up_sync(LWI_ALL_LANES, end, 1);
        moved = lwi_lane() > 0 && before != mine.first_bit && lwi_lane() * distance < limit;
        mine.first_bit = moved ? before : mine.first_bit;
    }
    return mine;
}

LWI_DEVICE void copy_out(const uint8_t *bytes, int length, uint8_t *output) {
    const int packed =
        lwi_is_aligned(output, LWI_PACKET_BYTES) ? length - length % LWI_PACKET_BYTES : 0;
    for (int i = lwi_lane() * LWI_PACKET_BYTES; i < packed; i += LWI_WARP * LWI_PACKET_BYTES) {
        lwi_store_packet(output + i, lwi_load_packet<LWI_PACKET_BYTES>(bytes + i));
    }
    for (int i = packed + lwi_lane(); i < length; i += LWI_WARP) {
        output[i] = bytes[i];
    }
}

/* Returns whether the block is sound, to every lane. */
LWI_DEVICE bool read_block(const lwi_huffman_book &book, const uint32_t *words, int word_count,
                           uint8_t *bytes, int length) {
    const share mine = find_share(book, words, word_count);
    const int end = lwi_warp_scan<LW_SUM>(mine.count);
    const int first = end - mine.count;
    lwi_huffman_reader reader = {words, word_count, mine.first_bit, false};
    for (int i = first; i < min(end, length); i++) {
        bytes[i] = lwi_huffman_read(&book, &reader);
    }
    const bool closes = first < length && length <= end && lwi_huffman_close_block(&reader);
    return !__any_sync(LWI_ALL_LANES, reader.damaged) && __any_sync(LWI_ALL_LANES, closes);
}

LWI_DEVICE void read_blocks(const decoding &arguments, decode_shared &shared) {
    const lwi_huffman_decode_job &job = arguments.job;
    copy_book(&shared.book, arguments.book);
    warp_buffers &buffers = shared.buffers[lwi_warp()];
    for (int64_t block = int64_t(lwi_warp()) * gridDim.x + blockIdx.x;
         shared.book.sound != 0 && block * LW_HUFFMAN_BLOCK < job.count;
         block += int64_t(WARPS) * gridDim.x) {
        const uint32_t *words = nullptr;
        int word_count = 0;
        lwi_huffman_find_block(&job, block, &words, &word_count);
        const int length = lwi_huffman_block_length(job.count, block);
        const bool staged = word_count <= STAGED_WORDS;
#pragma unroll 8
        for (int word = lwi_lane(); word < (staged ? word_count : 0); word += LWI_WARP) {
            buffers.words[word] = words[word];
        }
        __syncwarp();
        /* Two calls, so that each knows which memory it reads. */
        const bool sound =
            staged ? read_block(shared.book, buffers.words, word_count, buffers.bytes, length)
                   : read_block(shared.book, words, word_count, buffers.bytes, length);
        __syncwarp();
        if (sound) {
            copy_out(buffers.bytes, length, job.output + block * LW_HUFFMAN_BLOCK);
        } else if (lwi_lane() == 0) {
            lwi_report(arguments.problem, LWI_BAD_BLOCK, block);
        }
    }
}

} // namespace

lw_status lwi_huffman_table_cuda(lw_context *context, const void *job) {
    return lwi_launch<make_table, THREADS>(context, 1,
                                           *static_cast<const lwi_huffman_table_job *>(job));
}

lw_status lwi_huffman_encode_cuda(lw_context *context, const void *job) {
    encoding arguments = {};
    LWI_TRY(prepare(context, job, arguments));
    const int64_t blocks = lwi_max(1, lw_huffman_blocks(arguments.job.count));
    LWI_TRY(
        (lwi_launch<measure_blocks, THREADS>(context, lwi_divide_up(blocks, WARPS), arguments)));
    LWI_TRY(lwi_huffman_scan_offsets(context, &arguments.job));
    const int64_t packed = arguments.job.words != nullptr ? blocks : 1;
    return lwi_launch<pack_blocks, THREADS, RESIDENT>(
        context, lwi_resident_blocks(context, packed, RESIDENT), arguments);
}

lw_status lwi_huffman_decode_cuda(lw_context *context, const void *job) {
    decoding arguments = {};
    LWI_TRY(prepare(context, job, arguments));
    const int64_t blocks = lw_huffman_blocks(arguments.job.count);
    return lwi_launch<read_blocks, THREADS, DECODING_RESIDENT>(
        context, lwi_resident_blocks(context, blocks, DECODING_RESIDENT), arguments);
}
