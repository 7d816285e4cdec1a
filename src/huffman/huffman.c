#include "huffman/huffman.h"

#include "core/check.h"
#include "huffman/book.h"
#include "lanewise/scan.h"

int64_t lw_huffman_blocks(int64_t count) {
    return count > 0 ? (count - 1) / LW_HUFFMAN_BLOCK + 1 : 0;
}

static lwi_array lengths_array(void *field, lwi_access access) {
    return lwi_elements("lengths", field, access, LWI_HUFFMAN_BYTES, LW_U8);
}

static lwi_array codes_array(void *field, lwi_access access, const uint32_t *given) {
    return lwi_elements("codes", field, access, given != NULL ? LWI_HUFFMAN_BYTES : 0, LW_U32);
}

lw_status lw_huffman_table(lw_context *context, const int64_t *counts, int max_length,
                           uint8_t *lengths, uint32_t *codes) {
    LWI_TRY(lwi_check_range("max_length", max_length, 8, LWI_HUFFMAN_MAX_LENGTH));
    lwi_huffman_table_job job = {counts, max_length, lengths, codes};
    const lwi_array arrays[] = {
        lwi_elements("counts", &job.counts, LWI_READ, LWI_HUFFMAN_BYTES, LW_I64),
        lengths_array(&job.lengths, LWI_WRITE),
        codes_array(&job.codes, LWI_WRITE, codes),
    };
    return lwi_run(context, LWI_BACKENDS(lwi_huffman_table), &job, arrays, LWI_COUNT_OF(arrays));
}

lw_status lw_huffman_encode(lw_context *context, const uint8_t *input, int64_t count,
                            const uint8_t *lengths, const uint32_t *codes, uint32_t *words,
                            int64_t capacity, int64_t *offsets, int64_t *used) {
    LWI_TRY(lwi_check_count("count", count));
    LWI_TRY(lwi_check_count("capacity", capacity));
    lwi_huffman_encode_job job = {input, count, lengths, codes, words, capacity, offsets, used};
    lwi_array words_array =
        lwi_elements("words", &job.words, LWI_WRITE, words != NULL ? capacity : 0, LW_U32);
    words_array.returned = (const int64_t *const *)&job.used;
    const lwi_array arrays[] = {
        lwi_elements("input", &job.input, LWI_READ, count, LW_U8),
        lengths_array(&job.lengths, LWI_READ),
        codes_array(&job.codes, LWI_READ, codes),
        lwi_elements("offsets", &job.offsets, LWI_WRITE, lw_huffman_blocks(count) + 1, LW_I64),
        lwi_elements("used", &job.used, LWI_WRITE, 1, LW_I64),
        words_array,
    };
    return lwi_run(context, LWI_BACKENDS(lwi_huffman_encode), &job, arrays, LWI_COUNT_OF(arrays));
}

lw_status lw_huffman_decode(lw_context *context, const uint32_t *words, int64_t word_count,
                            const int64_t *offsets, const uint8_t *lengths, const uint32_t *codes,
                            uint8_t *output, int64_t count) {
    LWI_TRY(lwi_check_count("word_count", word_count));
    LWI_TRY(lwi_check_count("count", count));
    lwi_huffman_decode_job job = {words, word_count, offsets, lengths, codes, output, count};
    const lwi_array arrays[] = {
        lwi_elements("words", &job.words, LWI_READ, word_count, LW_U32),
        lwi_elements("offsets", &job.offsets, LWI_READ, lw_huffman_blocks(count) + 1, LW_I64),
        lengths_array(&job.lengths, LWI_READ),
        codes_array(&job.codes, LWI_READ, codes),
        lwi_elements("output", &job.output, LWI_WRITE, count, LW_U8),
    };
    return lwi_run(context, LWI_BACKENDS(lwi_huffman_decode), &job, arrays, LWI_COUNT_OF(arrays));
}

lw_status lwi_huffman_scan_offsets(lw_context *context, const lwi_huffman_encode_job *job) {
    return lw_scan(context, LW_SUM, LW_I64, job->offsets,
                   lw_whole(lw_huffman_blocks(job->count) + 1), job->offsets, NULL);
}
