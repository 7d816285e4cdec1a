/* Blocks on a GPU. The host's threads read their headers, and do the chores while kernels run. */
#include "bzip2/crc.h"
#include "bzip2/dec_runs.cuh"
#include "core/layout.h"
#include "mtf/mtf.h"
#include "text/unbwt.h"

namespace {

enum { INVERTED_AT_ONCE = 128 }; /* each block takes 7 MB of scratch */

/* What the host prepares for a round, in the order in which it goes to the device. */
struct prepared {
    lwi_candidate candidates[LWI_MOST_CANDIDATES];
    uint8_t lists[LWI_MOST_CANDIDATES][LWI_MTF_SYMBOLS];
    lwi_block_header headers[LWI_MOST_CANDIDATES];
};

struct preparation {
    const lwi_open_job *job;
    prepared *host;
};

size_t prepared_bytes(int count) {
    return offsetof(prepared, headers) + count * sizeof(lwi_block_header);
}

void read_header(void *shared, int64_t block, int /*worker*/) {
    const auto &work = *static_cast<const preparation *>(shared);
    prepared &host = *work.host;
    host.candidates[block] = work.job->candidates[block];
    lwi_read_block_header(&work.job->input, &host.candidates[block], &host.headers[block]);
    memcpy(host.lists[block], host.headers[block].list, LWI_MTF_SYMBOLS);
}

lw_status upload(lw_context *context, const lwi_open_job &job, const prepared *host,
                 open_plan &plan) {
    const int64_t begin = job.candidates[0].start / 8;
    const int64_t bytes = lwi_divide_up(job.candidates[job.count - 1].limit, 8) - begin;
    const int64_t count = job.count;
    uint8_t *input = nullptr;
    uint8_t *copy = nullptr;
    const lwi_array_part parts[] = {
        LWI_PART(input, bytes + INPUT_PADDING),
        LWI_PART(copy, int64_t(prepared_bytes(job.count))),
        LWI_PART(plan.group_starts, count),
        LWI_PART(plan.group_counts, count),
        LWI_PART(plan.stops, count),
        LWI_PART(plan.ranks, count * SYMBOL_PITCH),
        LWI_PART(plan.digits, count * SYMBOL_PITCH),
        LWI_PART(plan.symbol_counts, count),
        LWI_PART(plan.chunk_lengths, count * CHUNKS),
        LWI_PART(plan.last_bytes, count * LWI_TEXT_PITCH),
        LWI_PART(plan.lengths, count),
        LWI_PART(plan.rows, count),
    };
    LWI_TRY(lwi_scratch_parts(context, parts, LWI_COUNT_OF(parts)));
    plan.input = reinterpret_cast<const uint32_t *>(input);
    plan.input_start = begin * 8;
    plan.candidates = reinterpret_cast<lwi_candidate *>(copy);
    plan.lists = copy + offsetof(prepared, lists);
    plan.headers = reinterpret_cast<const lwi_block_header *>(copy + offsetof(prepared, headers));
    plan.texts = job.texts;
    LWI_TRY(lwi_gpu_copy(context, copy, host, prepared_bytes(job.count)));
    return lwi_gpu_copy(context, input, job.input.bytes + (begin - job.input.begin), bytes);
}

lw_status queue_last_bytes(lw_context *context, const open_plan &plan, int64_t count) {
    const int64_t by_chunk = count * CHUNKS / CHUNK_WARPS;
    LWI_TRY((lwi_launch<find_groups, FIND_THREADS>(context, count, plan)));
    LWI_TRY((lwi_launch<decode_groups, GROUP_THREADS>(context, count * GROUP_BLOCKS, plan)));
    LWI_TRY((lwi_launch<measure_symbols, CHUNK_THREADS>(context, by_chunk, plan)));
    LWI_TRY((lwi_launch<judge_blocks, LWI_WARP>(context, count, plan)));
    lwi_mtf_batch batch = {};
    batch.inverse = true;
    batch.input = batch.output = plan.ranks;
    batch.sequences = count;
    batch.longest = LWI_BZIP2_MAX_BLOCK;
    batch.pitch = SYMBOL_PITCH;
    batch.lengths = plan.symbol_counts;
    batch.lists = plan.lists;
    LWI_TRY(lwi_mtf_batch_cuda(context, &batch));
    return lwi_launch<expand_symbols, CHUNK_THREADS>(context, by_chunk, plan);
}

lw_status queue_texts(lw_context *context, const open_plan &plan, const prepared *host, int count) {
    for (int64_t first = 0; first < count; first += INVERTED_AT_ONCE) {
        const lwi_unbwt_job inverse = {
            plan.last_bytes + first * LWI_TEXT_PITCH,
            lw_rows(lwi_min(INVERTED_AT_ONCE, count - first), LWI_BZIP2_MAX_BLOCK, LWI_TEXT_PITCH),
            plan.rows + first, plan.texts + first * LWI_TEXT_PITCH};
        LWI_TRY(lwi_unbwt_batch_cuda(context, &inverse, plan.lengths + first));
    }
    for (int64_t block = 0; block < count; block++) {
        if (host->headers[block].randomised) {
            random_plan random = {plan.texts + block * LWI_TEXT_PITCH, plan.lengths + block, {}};
            memcpy(random.gaps, lwi_random_gaps, sizeof random.gaps);
            LWI_TRY((lwi_launch<derandomise, LWI_RANDOM_GAPS>(context, 1, random)));
        }
    }
    return lwi_launch<note_runs, NOTE_THREADS>(context, count, plan);
}

} // namespace

lw_status lwi_bzip2_open_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_open_job *>(untyped);
    void *memory = nullptr;
    LWI_TRY(lwi_host_scratch(context, prepared_bytes(job.count), &memory));
    preparation work = {&job, static_cast<prepared *>(memory)};
    LWI_TRY(lwi_parallel(context, context->threads, job.count, read_header, &work));
    open_plan plan = {};
    LWI_TRY(upload(context, job, work.host, plan));
    LWI_TRY(queue_last_bytes(context, plan, job.count));
    LWI_TRY(queue_texts(context, plan, work.host, job.count));
    LWI_TRY(lwi_parallel(context, context->threads, job.chores, job.chore, job.chore_shared));
    return lwi_gpu_copy(context, job.candidates, plan.candidates,
                        job.count * sizeof(lwi_candidate));
}

lw_status lwi_bzip2_expand_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_expand_job *>(untyped);
    expand_plan plan = {};
    plan.texts = job.texts;
    for (int i = 0; i < job.count; i++) {
        plan.offsets[i + 1] = job.offsets[i + 1];
        plan.lengths[i] = job.candidates[job.chosen[i]].length;
        plan.chosen[i] = uint8_t(job.chosen[i]);
    }
    uint32_t *crcs = nullptr;
    const lwi_array_part parts[] = {
        LWI_PART(plan.output, job.offsets[job.count]),
        LWI_PART(plan.device_offsets, job.count + 1),
        LWI_PART(crcs, job.count),
    };
    LWI_TRY(lwi_scratch_parts(context, parts, LWI_COUNT_OF(parts)));
    LWI_TRY((lwi_launch<expand_texts, CHUNK_THREADS>(
        context, int64_t(job.count) * CHUNKS / CHUNK_WARPS, plan)));
    LWI_TRY(lwi_bzip2_crc_cuda(context, plan.output, plan.device_offsets, job.count, crcs));
    LWI_TRY(lwi_gpu_copy(context, job.output, plan.output, job.offsets[job.count]));
    return lwi_gpu_copy(context, job.crcs, crcs, job.count * sizeof *crcs);
}
