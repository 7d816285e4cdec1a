/* The suffix array, and the steps of compression. */
#include "core/check.h"
#include "cudpp/adapt.h"
#include "cudpp/code_tree.h"
#include "cudpp/plan.h"
#include "lanewise/histogram.h"
#include "lanewise/huffman.h"
#include "lanewise/move.h"
#include "lanewise/mtf.h"
#include "lanewise/text.h"

static CUDPPResult open_text(CUDPPHandle handle, int kind, size_t count, int64_t longest,
                             lwi_plan **plan) {
    LWI_TRY_CUDPP(lwi_plan_find(handle, kind, plan));
    return lwi_cudpp_result(lwi_check_range("count", (int64_t)count, 0, longest));
}

static lw_status suffix_array(lw_context *context, const uint8_t *text, int64_t count,
                              uint32_t *suffixes) {
    const uint32_t end_marker = (uint32_t)count + 1;
    LWI_TRY(lwi_check_pointer("suffixes", suffixes));
    LWI_TRY(lw_suffix_array(context, text, count, LW_U32, suffixes + 1));
    return lw_fill(context, LW_U32, &end_marker, 1, suffixes);
}

CUDPPResult cudppSuffixArray(CUDPPHandle plan, unsigned char *text, unsigned int *suffixes,
                             size_t count) {
    lwi_plan *found = NULL;
    LWI_TRY_CUDPP(open_text(plan, CUDPP_SA, count, UINT32_MAX - 1, &found));
    return lwi_cudpp_result(suffix_array(found->context, text, (int64_t)count, suffixes));
}

CUDPPResult cudppMoveToFrontTransform(CUDPPHandle plan, unsigned char *input, unsigned char *output,
                                      size_t count) {
    lwi_plan *found = NULL;
    LWI_TRY_CUDPP(lwi_plan_open(plan, CUDPP_MTF, count, &found));
    return lwi_cudpp_result(lw_mtf(found->context, input, (int64_t)count, output));
}

typedef struct transform_job {
    const void *input;
    int64_t count;
    void *output;
    int32_t *index;
} transform_job;

static lw_status transform(lw_context *context, const void *untyped) {
    const transform_job *job = untyped;
    if (job->count == 0) {
        return lw_fill(context, LW_I32, &(const int32_t){0}, 1, job->index);
    }
    void *suffixes = NULL;
    LWI_TRY(lwi_gpu_scratch(context, (size_t)job->count * sizeof(uint32_t), &suffixes));
    LWI_TRY(lw_suffix_array(context, job->input, job->count, LW_U32, suffixes));
    return lwi_bytes_before(context, job->input, suffixes, job->count, job->output, job->index);
}

CUDPPResult cudppBurrowsWheelerTransform(CUDPPHandle plan, unsigned char *input,
                                         unsigned char *output, int *index, size_t count) {
    lwi_plan *found = NULL;
    LWI_TRY_CUDPP(open_text(plan, CUDPP_BWT, count, INT32_MAX, &found));
    transform_job job = {input, (int64_t)count, output, index};
    LWI_TRY_CUDPP(lwi_plan_spare_input(found, &job.input, count, output));
    const lwi_array arrays[] = {
        lwi_elements("input", &job.input, LWI_READ, job.count, LW_U8),
        lwi_elements("output", &job.output, LWI_WRITE, job.count, LW_U8),
        lwi_elements("index", &job.index, LWI_WRITE, 1, LW_I32),
    };
    return LWI_RUN_PLAN(found, transform, &job, arrays);
}

typedef struct compress_job {
    const void *input;
    int64_t count;
    int32_t *index;
    uint32_t *histogram;
    uint32_t *offsets;
    uint32_t *used;
    uint32_t *words;
} compress_job;

/* What lanewise reads and writes beside the blocks, on the device. */
typedef struct coding_tables {
    int64_t counts[LWI_TREE_BYTES];
    lwi_code_tree tree;
    int64_t used;
    int64_t offsets[];
} coding_tables;

static lw_status encode(lw_context *context, const compress_job *job, const uint8_t *places,
                        coding_tables *tables) {
    int64_t counts[LWI_TREE_BYTES];
    lwi_code_tree tree;
    LWI_TRY(lw_bincount(context, LW_U8, places, job->count, LWI_TREE_BYTES, tables->counts));
    LWI_TRY(lwi_narrow_numbers(context, tables->counts, LWI_TREE_BYTES, job->histogram));
    LWI_TRY(lwi_gpu_copy(context, counts, tables->counts, sizeof counts));
    LWI_TRY(lwi_build_code_tree(counts, &tree));
    LWI_TRY(lwi_gpu_copy(context, &tables->tree, &tree, sizeof tree));

    /* A block adds its count, and less than a word of padding. */
    const int64_t blocks = lw_huffman_blocks(job->count);
    const int64_t most_words = tree.bits / 32 + 2 * blocks;
    LWI_TRY(lw_huffman_encode(context, places, job->count, tables->tree.lengths, tables->tree.codes,
                              job->words, most_words, tables->offsets, &tables->used));
    LWI_TRY(lwi_narrow_numbers(context, tables->offsets, blocks, job->offsets));
    return lwi_narrow_numbers(context, &tables->used, 1, job->used);
}

static lw_status compress(lw_context *context, const void *untyped) {
    const compress_job *job = untyped;
    const size_t offset_bytes = (size_t)(lw_huffman_blocks(job->count) + 1) * sizeof(int64_t);
    void *bytes = NULL;
    void *tables = NULL;
    LWI_TRY(lwi_gpu_scratch(context, (size_t)job->count, &bytes));
    LWI_TRY(lwi_gpu_scratch(context, sizeof(coding_tables) + offset_bytes, &tables));
    LWI_TRY(transform(context, &(const transform_job){job->input, job->count, bytes, job->index}));
    LWI_TRY(lw_mtf(context, bytes, job->count, bytes));
    return encode(context, job, bytes, tables);
}

CUDPPResult cudppCompress(CUDPPHandle plan, unsigned char *input, int *index, unsigned int *unused,
                          unsigned int *histogram, unsigned int *offsets, unsigned int *used,
                          unsigned int *words, size_t count) {
    (void)unused;
    lwi_plan *found = NULL;
    LWI_TRY_CUDPP(open_text(plan, CUDPP_COMPRESS, count, INT32_MAX, &found));
    LWI_TRY_CUDPP(lwi_cudpp_result(count != 0 ? lwi_check_pointer("words", words) : LW_OK));
    compress_job job = {input, (int64_t)count, index, histogram, offsets, used, words};
    const lwi_array arrays[] = {
        lwi_elements("input", &job.input, LWI_READ, job.count, LW_U8),
        lwi_elements("index", &job.index, LWI_WRITE, 1, LW_I32),
        lwi_elements("histogram", &job.histogram, LWI_WRITE, LWI_TREE_BYTES, LW_U32),
        lwi_elements("offsets", &job.offsets, LWI_WRITE, lw_huffman_blocks(job.count), LW_U32),
        lwi_elements("used", &job.used, LWI_WRITE, 1, LW_U32),
    };
    return LWI_RUN_PLAN(found, compress, &job, arrays);
}
