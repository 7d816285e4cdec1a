/* Going forwards, a chunk's summary is its symbols from the latest to the earliest seen. The
 * inverse decodes each chunk from the list 0, 1, ..., 255; the list that this leaves is the
 * summary, and the chunk's true first list then renames its output. */
#include "cpu/pool.h"
#include "mtf/mtf.h"
#include "mtf/ranking.h"

enum { CHUNK = 1 << 16, CHUNKS_AT_ONCE = 256, PIECE = 1 << 14 };

typedef struct summary {
    _Alignas(LWI_ALIGNMENT) uint8_t list[LWI_MTF_SYMBOLS];
    int seen; /* going forwards, how much of the list the chunk decides */
} summary;

typedef struct stretch {
    lwi_mtf_job job;
    summary *summaries;
} stretch;

static void set_identity(uint8_t *list) {
    for (int rank = 0; rank < LWI_MTF_SYMBOLS; rank++) {
        list[rank] = (uint8_t)rank;
    }
}

static int64_t chunk_count(const lwi_mtf_job *job, int64_t chunk) {
    return lwi_min(CHUNK, job->count - chunk * CHUNK);
}

static void copy_reversed(uint8_t *target, const uint8_t *list) {
    for (int rank = 0; rank < LWI_MTF_SYMBOLS; rank++) {
        target[rank] = list[LWI_MTF_SYMBOLS - 1 - rank];
    }
}

static void encode(uint8_t *list, const uint8_t *input, int64_t count, uint8_t *output) {
    uint8_t ranks[PIECE + LWI_VECTOR_BYTES];
    uint64_t changes[PIECE / LWI_MTF_WORD];
    uint8_t reversed[LWI_MTF_SYMBOLS];
    const int64_t kept = lwi_mtf_keep_changes(input, count, list[0], ranks, changes);
    copy_reversed(reversed, list);
    lwi_mtf_rank(reversed, LWI_MTF_SYMBOLS, ranks, kept);
    copy_reversed(list, reversed);
    memset(output, 0, (size_t)count);
    const uint8_t *next = ranks;
    for (int64_t first = 0; first < count; first += LWI_MTF_WORD) {
        for (uint64_t bits = changes[first / LWI_MTF_WORD]; bits != 0; bits &= bits - 1) {
            output[first + __builtin_ctzll(bits)] = *next++;
        }
    }
}

/* Decodes up to a vector of ranks. Zeros, which repeat the front symbol, cost nothing. */
LWI_INLINE lwi_vector decode_vector(lwi_mtf_list *list, lwi_vector vector) {
    _Alignas(LWI_VECTOR_BYTES) uint8_t input[LWI_VECTOR_BYTES];
    _Alignas(LWI_VECTOR_BYTES) uint8_t output[2 * LWI_VECTOR_BYTES];
    lwi_store(input, vector);
    lwi_store(output, lwi_splat(lwi_mtf_front(list), 1));
    uint64_t moves =
        lwi_equal_bits(vector, (lwi_vector){0}, LW_U8) ^ lwi_low_bits(LWI_VECTOR_BYTES);
    for (; moves != 0; moves &= moves - 1) {
        const int place = __builtin_ctzll(moves);
        lwi_store(output + place, lwi_splat(lwi_mtf_decode(list, input[place]), 1));
    }
    return lwi_load(output);
}

static void decode(uint8_t *list_bytes, const uint8_t *input, int64_t count, uint8_t *output) {
    lwi_mtf_list list = lwi_mtf_open(list_bytes);
    int64_t done = 0;
    for (; done + LWI_VECTOR_BYTES <= count; done += LWI_VECTOR_BYTES) {
        lwi_store(output + done, decode_vector(&list, lwi_load(input + done)));
    }
    if (done < count) {
        const int64_t rest = count - done;
        lwi_store_part(output + done, decode_vector(&list, lwi_load_part(input + done, rest)),
                       rest);
    }
    lwi_mtf_close(&list);
}

/* Leaves the list as the chunk ends. */
static void transform(const lwi_mtf_job *job, int64_t chunk, uint8_t *list) {
    const int64_t end = chunk * CHUNK + chunk_count(job, chunk);
    for (int64_t first = chunk * CHUNK; first < end; first += PIECE) {
        (job->inverse ? decode : encode)(list, job->input + first, lwi_min(PIECE, end - first),
                                         job->output + first);
    }
}

/* Adds the bytes that are not yet `known` to a list, in order of `step`. */
static int add_unknown(uint8_t *list, int length, bool *known, const uint8_t *bytes, int64_t count,
                       int step) {
    for (int64_t i = 0; i < count; i++) {
        const uint8_t byte = bytes[i * step];
        if (!known[byte]) {
            known[byte] = true;
            list[length++] = byte;
        }
    }
    return length;
}

static void summarise(void *shared, int64_t chunk, int worker) {
    (void)worker;
    const stretch *work = shared;
    summary *mine = &work->summaries[chunk];
    if (work->job.inverse) {
        set_identity(mine->list);
        transform(&work->job, chunk, mine->list);
        return;
    }
    const uint8_t *input = work->job.input + chunk * CHUNK;
    bool known[LWI_MTF_SYMBOLS] = {false};
    mine->seen = 0;
    for (int64_t end = chunk_count(&work->job, chunk); end > 0 && mine->seen < LWI_MTF_SYMBOLS;
         end -= LWI_VECTOR_BYTES) {
        const uint8_t *last = input + end - 1;
        const bool one_run =
            end >= LWI_VECTOR_BYTES &&
            lwi_equal_bits(lwi_load(input + end - LWI_VECTOR_BYTES), lwi_splat(*last, 1), LW_U8) ==
                lwi_low_bits(LWI_VECTOR_BYTES);
        const int64_t count = one_run ? 1 : lwi_min(end, LWI_VECTOR_BYTES);
        mine->seen = add_unknown(mine->list, mine->seen, known, last, count, -1);
    }
}

static void rename_bytes(const uint8_t *names, uint8_t *bytes, int64_t count) {
    int64_t done = 0;
#if LWI_VECTOR_BYTES == 64
    const lwi_vector table[] = {lwi_load(names), lwi_load(names + 64), lwi_load(names + 128),
                                lwi_load(names + 192)};
    for (; done + LWI_VECTOR_BYTES <= count; done += LWI_VECTOR_BYTES) {
        const lwi_vector old = lwi_load(bytes + done);
        const lwi_vector low_bits = (lwi_vector)((lwi_u8s)old & 127);
        lwi_store(bytes + done, lwi_select((lwi_vector)((lwi_i8s)old < 0),
                                           lwi_shuffle(table[2], table[3], low_bits, 1),
                                           lwi_shuffle(table[0], table[1], low_bits, 1)));
    }
#endif
    for (; done < count; done++) {
        bytes[done] = names[bytes[done]];
    }
}

/* Replaces a summary with the list before its chunk, and advances `list` past the chunk. */
static void compose(bool inverse, summary *chunk, uint8_t *list) {
    summary after = *chunk;
    if (inverse) {
        rename_bytes(list, after.list, LWI_MTF_SYMBOLS);
    } else {
        bool known[LWI_MTF_SYMBOLS] = {false};
        add_unknown(after.list, 0, known, chunk->list, chunk->seen, 1);
        add_unknown(after.list, chunk->seen, known, list, LWI_MTF_SYMBOLS, 1);
    }
    memcpy(chunk->list, list, LWI_MTF_SYMBOLS);
    memcpy(list, after.list, LWI_MTF_SYMBOLS);
}

static void finish(void *shared, int64_t chunk, int worker) {
    (void)worker;
    const stretch *work = shared;
    uint8_t *list = work->summaries[chunk].list;
    if (work->job.inverse) {
        rename_bytes(list, work->job.output + chunk * CHUNK, chunk_count(&work->job, chunk));
    } else {
        transform(&work->job, chunk, list);
    }
}

lw_status LWI_CPU(lwi_mtf)(lw_context *context, const void *job_memory) {
    const lwi_mtf_job *job = job_memory;
    _Alignas(LWI_ALIGNMENT) uint8_t list[LWI_MTF_SYMBOLS];
    set_identity(list);
    const int workers = lwi_workers(context, job->count, CHUNK);
    if (workers == 1) {
        for (int64_t chunk = 0; chunk * CHUNK < job->count; chunk++) {
            LWI_TRY(lwi_check_cancelled(context));
            transform(job, chunk, list);
        }
        return LW_OK;
    }
    void *summaries = NULL;
    LWI_TRY(lwi_host_scratch(context, CHUNKS_AT_ONCE * sizeof(summary), &summaries));
    for (int64_t first = 0; first < job->count; first += CHUNKS_AT_ONCE * CHUNK) {
        const int64_t count = lwi_min(CHUNKS_AT_ONCE * CHUNK, job->count - first);
        const int64_t chunks = lwi_divide_up(count, CHUNK);
        stretch work = {{job->inverse, job->input + first, count, job->output + first}, summaries};
        LWI_TRY(lwi_parallel(context, workers, chunks, summarise, &work));
        for (int64_t chunk = 0; chunk < chunks; chunk++) {
            compose(job->inverse, &work.summaries[chunk], list);
        }
        LWI_TRY(lwi_parallel(context, workers, chunks, finish, &work));
    }
    return LW_OK;
}
