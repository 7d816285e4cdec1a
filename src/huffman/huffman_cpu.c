#include "cpu/first_bad.h"
#include "cpu/pool.h"
#include "cpu/simd.h"
#include "huffman/book.h"

enum {
    BLOCKS_PER_TASK = 16,
    BYTES_PER_THREAD = 1 << 16,
    STREAMS = 4,        /* blocks decoded at once, to overlap their look-ups */
    CODES_PER_LOAD = 3, /* quick ones, in the 33 bits that two words are sure to give */
    NO_CODE = 1 << 18   /* more bits than any block has */
};

lw_status LWI_CPU(lwi_huffman_table)(lw_context *context, const void *job_memory) {
    (void)context;
    const lwi_huffman_table_job *job = job_memory;
    lwi_huffman_work work;
    int used = 0;
    for (int byte = 0; byte < LWI_HUFFMAN_BYTES; byte++) {
        job->lengths[byte] = 0;
        if (job->counts[byte] > 0) {
            work.keys[used++] = lwi_huffman_key(lwi_min(job->counts[byte], LW_MAX_COUNT), byte);
        }
    }
    lwi_huffman_lengths(&work, used, job->max_length, job->lengths);
    if (job->codes != NULL) {
        lwi_huffman_canonical(job->lengths, LWI_HUFFMAN_BYTES, job->codes);
    }
    return LW_OK;
}

static lw_status make_book(const uint8_t *lengths, const uint32_t *codes, lwi_huffman_book *book) {
    memset(book, 0, sizeof *book);
    memcpy(book->lengths, lengths, sizeof book->lengths);
    if (codes != NULL) {
        memcpy(book->codes, codes, sizeof book->codes);
    }
    bool sound = lwi_huffman_open_book(book, codes == NULL);
    for (int byte = 0; byte < LWI_HUFFMAN_BYTES && sound; byte++) {
        sound = lwi_huffman_place_code(book, byte);
    }
    for (int place = 0; place < LWI_HUFFMAN_BYTES && sound; place++) {
        sound = lwi_huffman_check_place(book, place);
    }
    return sound ? LW_OK : lwi_bad_data(LWI_BAD_CODES, 0);
}

static lw_status for_blocks(lw_context *context, int64_t count, lwi_task *task, void *shared) {
    return lwi_parallel(context, lwi_workers(context, count, BYTES_PER_THREAD),
                        lwi_divide_up(lw_huffman_blocks(count), BLOCKS_PER_TASK), task, shared);
}

static int64_t end_of_task(int64_t count, int64_t task) {
    return lwi_min(lw_huffman_blocks(count), (task + 1) * BLOCKS_PER_TASK);
}

typedef struct encoding {
    const lwi_huffman_encode_job *job;
    lwi_huffman_book book;
    uint32_t costs[LWI_HUFFMAN_BYTES]; /* a length, or NO_CODE */
    lwi_first_bad first_bad;
} encoding;

static uint32_t cost_of(const uint32_t *costs, const uint8_t *bytes, int length) {
    uint32_t bits = 0;
    int done = 0;
    for (; done + 4 <= length; done += 4) {
        uint32_t four = 0;
        memcpy(&four, bytes + done, sizeof four);
        bits += costs[four & 0xff] + costs[four >> 8 & 0xff] + costs[four >> 16 & 0xff] +
                costs[four >> 24];
    }
    for (; done < length; done++) {
        bits += costs[bytes[done]];
    }
    return bits;
}

static void measure_blocks(void *shared, int64_t task, int worker) {
    (void)worker;
    encoding *work = shared;
    const lwi_huffman_encode_job *job = work->job;
    for (int64_t block = task * BLOCKS_PER_TASK; block < end_of_task(job->count, task); block++) {
        int64_t position = block * LW_HUFFMAN_BLOCK;
        const int length = lwi_huffman_block_length(job->count, block);
        const uint32_t bits = cost_of(work->costs, job->input + position, length);
        job->offsets[block + 1] = lwi_huffman_block_words(bits);
        if (bits >= NO_CODE) {
            while (work->costs[job->input[position]] != NO_CODE) {
                position++;
            }
            lwi_note_bad(&work->first_bad, position);
        }
    }
}

typedef struct writer {
    uint32_t *next;
    uint64_t pending; /* the latest bits, at the low end */
    unsigned count;   /* of those that belong in *next */
} writer;

/* Stores the word that 1 to 32 new bits start in, full or not, which takes no branch. */
LWI_INLINE void put(writer *to, uint64_t bits, unsigned length) {
    to->pending = to->pending << length | bits;
    to->count += length;
    *to->next = (uint32_t)(to->pending << (64 - to->count) >> 32);
    to->next += to->count / 32;
    to->count %= 32;
}

static void pack_block(const lwi_huffman_book *book, const uint8_t *bytes, int length,
                       uint32_t *words) {
    writer to = {words, 0, 0};
    int done = 0;
    for (; done + 2 <= length; done += 2) {
        const unsigned lengths[] = {book->lengths[bytes[done]], book->lengths[bytes[done + 1]]};
        const uint64_t codes[] = {book->codes[bytes[done]], book->codes[bytes[done + 1]]};
        if (__builtin_expect(lengths[0] + lengths[1] <= 32, 1)) {
            put(&to, codes[0] << lengths[1] | codes[1], lengths[0] + lengths[1]);
        } else {
            put(&to, codes[0], lengths[0]);
            put(&to, codes[1], lengths[1]);
        }
    }
    if (done < length) {
        put(&to, book->codes[bytes[done]], book->lengths[bytes[done]]);
    }
    if (to.count > 0) {
        *to.next = (uint32_t)(to.pending << (32 - to.count));
    }
}

static void pack_blocks(void *shared, int64_t task, int worker) {
    (void)worker;
    const encoding *work = shared;
    const lwi_huffman_encode_job *job = work->job;
    for (int64_t block = task * BLOCKS_PER_TASK; block < end_of_task(job->count, task); block++) {
        uint32_t *words = job->words + job->offsets[block];
        words[0] = (uint32_t)(job->offsets[block + 1] - job->offsets[block] - 1);
        pack_block(&work->book, job->input + block * LW_HUFFMAN_BLOCK,
                   lwi_huffman_block_length(job->count, block), words + 1);
    }
}

lw_status LWI_CPU(lwi_huffman_encode)(lw_context *context, const void *job_memory) {
    const lwi_huffman_encode_job *job = job_memory;
    encoding work = {job, .first_bad = LWI_NONE_BAD};
    LWI_TRY(make_book(job->lengths, job->codes, &work.book));
    for (int byte = 0; byte < LWI_HUFFMAN_BYTES; byte++) {
        work.costs[byte] = job->lengths[byte] > 0 ? job->lengths[byte] : NO_CODE;
    }
    job->offsets[0] = 0;
    LWI_TRY(for_blocks(context, job->count, measure_blocks, &work));
    LWI_TRY(lwi_report_bad(&work.first_bad, LWI_BAD_SYMBOL));
    LWI_TRY(lwi_huffman_scan_offsets(context, job));
    *job->used = job->offsets[lw_huffman_blocks(job->count)];
    if (job->words == NULL) {
        return LW_OK;
    }
    return *job->used > job->capacity ? lwi_bad_data(LWI_OUTPUT_FULL, *job->used)
                                      : for_blocks(context, job->count, pack_blocks, &work);
}

typedef struct decoding {
    const lwi_huffman_decode_job *job;
    lwi_huffman_book book;
    lwi_first_bad first_bad;
} decoding;

static bool read_block(const decoding *work, int64_t block) {
    lwi_huffman_reader reader = {0};
    if (!lwi_huffman_find_block(work->job, block, &reader.words, &reader.word_count)) {
        return false;
    }
    uint8_t *output = work->job->output + block * LW_HUFFMAN_BLOCK;
    const int length = lwi_huffman_block_length(work->job->count, block);
    for (int i = 0; i < length; i++) {
        output[i] = lwi_huffman_read(&work->book, &reader);
    }
    return lwi_huffman_close_block(&reader);
}

LWI_INLINE uint64_t window_at(const uint32_t *words, uint64_t position) {
    return ((uint64_t)words[position / 32] << 32 | words[position / 32 + 1]) << position % 32;
}

/* Decodes a long code, and returns the position after it. */
static __attribute__((noinline, cold)) uint64_t read_long(const lwi_huffman_book *book,
                                                          const uint32_t *words, uint64_t position,
                                                          uint8_t *output, bool *damaged) {
    const unsigned entry = lwi_huffman_search(book, (uint32_t)(window_at(words, position) >> 32));
    *damaged |= entry == 0;
    *output = (uint8_t)(entry >> 8);
    return position + entry % 256;
}

LWI_INLINE uint64_t read_codes(const lwi_huffman_book *book, const uint32_t *words,
                               uint64_t position, uint8_t *output, int count, bool *damaged) {
    uint64_t window = window_at(words, position);
#pragma GCC unroll 3
    for (int i = 0; i < count; i++) {
        const unsigned entry = book->quick[window >> (64 - LWI_HUFFMAN_QUICK_BITS)];
        if (__builtin_expect(entry == 0, 0)) {
            position = read_long(book, words, position, output + i, damaged);
            window = window_at(words, position);
        } else {
            output[i] = (uint8_t)(entry >> 8);
            position += entry % 256;
            window <<= entry % 64;
        }
    }
    return position;
}

/* Decodes several whole blocks without watching for their ends. False if one is damaged, or lies so
 * near the end of the words that damage could lead past it. */
static bool read_streams(const decoding *work, int64_t first) {
    const lwi_huffman_decode_job *job = work->job;
    const uint32_t *words = job->words;
    const uint32_t *blocks[STREAMS];
    int word_counts[STREAMS];
    uint64_t positions[STREAMS];
    for (int stream = 0; stream < STREAMS; stream++) {
        if (!lwi_huffman_find_block(job, first + stream, &blocks[stream], &word_counts[stream]) ||
            blocks[stream] - words + LW_HUFFMAN_BLOCK + 2 > job->word_count) {
            return false;
        }
        positions[stream] = (uint64_t)(blocks[stream] - words) * 32;
    }
    uint8_t *output = job->output + first * LW_HUFFMAN_BLOCK;
    bool damaged = false;
    int done = 0;
    for (; done + CODES_PER_LOAD <= LW_HUFFMAN_BLOCK; done += CODES_PER_LOAD) {
#pragma GCC unroll 4
        for (int stream = 0; stream < STREAMS; stream++) {
            positions[stream] =
                read_codes(&work->book, words, positions[stream],
                           output + stream * LW_HUFFMAN_BLOCK + done, CODES_PER_LOAD, &damaged);
        }
    }
#pragma GCC unroll 4
    for (int stream = 0; stream < STREAMS; stream++) {
        const uint64_t end = read_codes(&work->book, words, positions[stream],
                                        output + stream * LW_HUFFMAN_BLOCK + done,
                                        LW_HUFFMAN_BLOCK % CODES_PER_LOAD, &damaged);
        const uint32_t bits = (uint32_t)(end - (uint64_t)(blocks[stream] - words) * 32);
        damaged |= !lwi_huffman_fills(blocks[stream], word_counts[stream], bits);
    }
    return !damaged;
}

static void read_blocks(void *shared, int64_t task, int worker) {
    (void)worker;
    decoding *work = shared;
    const int64_t count = work->job->count;
    for (int64_t first = task * BLOCKS_PER_TASK; first < end_of_task(count, task);
         first += STREAMS) {
        if ((first + STREAMS) * LW_HUFFMAN_BLOCK <= count && read_streams(work, first)) {
            continue;
        }
        for (int64_t block = first; block < lwi_min(first + STREAMS, end_of_task(count, task));
             block++) {
            if (!read_block(work, block)) {
                lwi_note_bad(&work->first_bad, block);
            }
        }
    }
}

lw_status LWI_CPU(lwi_huffman_decode)(lw_context *context, const void *job_memory) {
    const lwi_huffman_decode_job *job = job_memory;
    decoding work = {job, .first_bad = LWI_NONE_BAD};
    LWI_TRY(make_book(job->lengths, job->codes, &work.book));
    for (int place = 0; place < LWI_HUFFMAN_BYTES; place++) {
        lwi_huffman_index_place(&work.book, place);
    }
    LWI_TRY(for_blocks(context, job->count, read_blocks, &work));
    return lwi_report_bad(&work.first_bad, LWI_BAD_BLOCK);
}
