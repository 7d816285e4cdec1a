/* Blocks on the CPU, one to a thread. A text's notes have a bit for each byte that starts a run. */
#include "bzip2/crc.h"
#include "bzip2/dec_symbols.h"

enum { WORD_BITS = 64, RUN_BYTES = LWI_BZIP2_RUN_START + 1, CRC_BYTES_AT_ONCE = 16 << 10 };

typedef struct workspace {
    _Alignas(LWI_ALIGNMENT) lwi_block_header header;
    lookup tables[LWI_BZIP2_MAX_TABLES];
    lwi_region region;
    _Alignas(LWI_ALIGNMENT) uint32_t links[]; /* and then the inverse transform's scratch */
} workspace;

static void derandomise(uint8_t *text, int64_t length) {
    int64_t at = lwi_random_gaps[0] - LWI_RANDOM_LEAD;
    for (int gap = 1; at < length; gap++) {
        text[at] ^= 1;
        at += lwi_random_gaps[gap % LWI_RANDOM_GAPS];
    }
}

/* Bit i says whether bytes i to i + 3 are equal. */
LWI_INLINE uint64_t fours_at(const uint8_t *bytes) {
    uint64_t fours = 0;
#pragma GCC unroll 4
    for (int at = 0; at < WORD_BITS; at += LWI_VECTOR_BYTES) {
        const lwi_vector first = lwi_load(bytes + at);
        const lwi_vector differences = (first ^ lwi_load(bytes + at + 1)) |
                                       (first ^ lwi_load(bytes + at + 2)) |
                                       (first ^ lwi_load(bytes + at + 3));
        fours |= lwi_equal_bits(differences, (lwi_vector){0}, LW_U8) << at;
    }
    return fours;
}

static void note_runs(uint8_t *text, lwi_candidate *block) {
    uint64_t *notes = (uint64_t *)(text + LWI_TEXT_NOTES);
    const int64_t length = block->length;
    int64_t size = length;
    int64_t after_run = 0;
    for (int64_t at = 0; at < length; at += WORD_BITS) {
        const int64_t room = lwi_max(0, length - at - (LWI_BZIP2_RUN_START - 1));
        uint64_t fours =
            fours_at(text + at) & lwi_low_bits(room) & ~lwi_low_bits(lwi_max(0, after_run - at));
        uint64_t starts = 0;
        while (fours != 0) {
            const uint64_t lowest = fours & -fours;
            after_run = at + __builtin_ctzll(fours) + RUN_BYTES;
            size += text[after_run - 1] - 1;
            starts |= lowest;
            fours &= -(lowest << RUN_BYTES);
        }
        notes[at / WORD_BITS] = starts;
    }
    block->size = (int32_t)size;
    block->verdict = after_run <= length ? LWI_SOUND : LWI_BROKEN;
}

typedef struct opening {
    const lwi_open_job *job;
    int64_t longest;
    char *scratch;
    size_t links_bytes;
    size_t worker_bytes;
} opening;

static void open_block(void *shared, int64_t task, int worker) {
    const opening *work = shared;
    const lwi_open_job *job = work->job;
    if (task < job->chores) {
        job->chore(job->chore_shared, task, worker);
        return;
    }
    workspace *space = (workspace *)(work->scratch + (size_t)worker * work->worker_bytes);
    lwi_candidate *block = &job->candidates[task - job->chores];
    uint8_t *text = job->texts + (task - job->chores) * LWI_TEXT_PITCH;
    lwi_read_block_header(&job->input, block, &space->header);
    if (block->verdict == LWI_SOUND) {
        lwi_region_start(&space->region, space->links);
        decode_symbols(&job->input, &space->header, space->tables, &space->region, work->longest,
                       block);
    }
    if (block->verdict == LWI_SOUND) {
        lwi_unbwt_region(&space->region, block->length, space->header.row, text,
                         (char *)space->links + work->links_bytes);
        if (space->header.randomised) {
            derandomise(text, block->length);
        }
        note_runs(text, block);
    }
}

static lw_status open_blocks(lw_context *context, const lwi_open_job *job, int64_t longest) {
    const int tasks = job->chores + job->count;
    const int workers = (int)lwi_min(context->threads, tasks);
    opening work = {.job = job, .longest = longest};
    work.links_bytes = (size_t)(longest + LINKS_AT_ONCE) * sizeof(uint32_t);
    work.worker_bytes = sizeof(workspace) + work.links_bytes + lwi_unbwt_region_scratch(longest);
    void *scratch = NULL;
    LWI_TRY(lwi_host_scratch(context, (size_t)workers * work.worker_bytes, &scratch));
    work.scratch = scratch;
    return lwi_parallel(context, workers, tasks, open_block, &work);
}

/* Room for a whole block is in huge pages, and clearing one takes longer than a small file does. */
lw_status LWI_CPU(lwi_bzip2_open)(lw_context *context, const void *untyped) {
    enum { FEW_BITS = 256 << 10, LIKELY_LONGEST = 256 << 10 };
    _Static_assert((LIKELY_LONGEST | LWI_BZIP2_MAX_BLOCK) % LINKS_AT_ONCE == 0, "for alignment");
    const lwi_open_job *job = untyped;
    const lwi_candidate *first = job->candidates;
    if (job->count == 1 && job->chores == 0 && first->limit - first->start <= FEW_BITS) {
        LWI_TRY(open_blocks(context, job, LIKELY_LONGEST));
        if (first->verdict != LWI_BROKEN) {
            return LW_OK;
        }
    }
    return open_blocks(context, job, LWI_BZIP2_MAX_BLOCK);
}

/* Writes `plain` bytes, and repeats the last. Whole vectors overshoot, so they stop short of `end`,
 * where another thread's block begins. */
LWI_INLINE uint8_t *write_run(uint8_t *target, const uint8_t *end, const uint8_t *source,
                              int64_t plain, int64_t repeats) {
    if (__builtin_expect(plain + repeats + LWI_VECTOR_BYTES > end - target, 0)) {
        memcpy(target, source, (size_t)plain);
        memset(target + plain, source[plain - 1], (size_t)repeats);
        return target + plain + repeats;
    }
    int64_t done = 0;
    do {
        lwi_store(target + done, lwi_load(source + done));
        done += LWI_VECTOR_BYTES;
    } while (done < plain);
    const lwi_vector repeated = lwi_splat(source[plain - 1], 1);
    done = 0;
    do {
        lwi_store(target + plain + done, repeated);
        done += LWI_VECTOR_BYTES;
    } while (done < repeats);
    return target + plain + repeats;
}

typedef struct expansion {
    const lwi_expand_job *job;
    lw_isa isa;
} expansion;

/* The CRC follows closely, while the output is in the cache. */
static void expand_block(void *shared, int64_t task, int worker) {
    (void)worker;
    const expansion *work = shared;
    const lwi_expand_job *job = work->job;
    const int64_t length = job->candidates[job->chosen[task]].length;
    const uint8_t *text = job->texts + (int64_t)job->chosen[task] * LWI_TEXT_PITCH;
    const uint64_t *notes = (const uint64_t *)(text + LWI_TEXT_NOTES);
    uint8_t *target = job->output + job->offsets[task];
    const uint8_t *end = job->output + job->offsets[task + 1];
    const uint8_t *checked = target;
    uint32_t crc = 0;
    int64_t done = 0;
    for (int64_t at = 0; at < length; at += WORD_BITS) {
        for (uint64_t starts = notes[at / WORD_BITS]; starts != 0; starts &= starts - 1) {
            const int64_t count_at = at + __builtin_ctzll(starts) + LWI_BZIP2_RUN_START;
            target = write_run(target, end, text + done, count_at - done, text[count_at]);
            done = count_at + 1;
        }
        if (target - checked >= CRC_BYTES_AT_ONCE) {
            crc = lwi_bzip2_crc(work->isa, crc, checked, CRC_BYTES_AT_ONCE);
            checked += CRC_BYTES_AT_ONCE;
        }
    }
    memcpy(target, text + done, (size_t)(length - done));
    job->crcs[task] = lwi_bzip2_crc(work->isa, crc, checked, end - checked);
}

lw_status LWI_CPU(lwi_bzip2_expand)(lw_context *context, const void *untyped) {
    enum { BYTES_PER_THREAD = 64 << 10 };
    const lwi_expand_job *job = untyped;
    expansion work = {job, context->isa};
    const int workers = lwi_workers(context, job->offsets[job->count], BYTES_PER_THREAD);
    return lwi_parallel(context, workers, job->count, expand_block, &work);
}
