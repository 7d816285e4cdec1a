/* Cutting a text into phrases and finding the equal ones, for phrases_cpu.c.
 *
 * A phrase starts at a mark: a valley whose next WINDOW bytes have one of some hashes. Its bytes
 * run from just before its mark to the end of the next mark's window, so they show where both marks
 * and all valleys between them are. The first phrase starts at 1, and the last ends with the text.
 */
#ifndef LWI_TEXT_HOST_PHRASES_H
#define LWI_TEXT_HOST_PHRASES_H

#include "cpu/chain.h"
#include "text/host_bytes.h"
#include "text/host_suffixes.h"

enum {
    WINDOW = 32,
    HASHES = 256,
    BLOCK = 64,
    TASK_BLOCKS = 1024,
    TASK_PHRASES = 1024,
    USUAL_VALLEYS = 16, /* in a phrase */
    LEAST_VALLEYS = 3,  /* in a phrase, on average */
    USUAL_BYTES = 128,  /* of the phrase that holds some byte */
    SAMPLED_BLOCKS = 64,
    MOST_PROBES = 128 /* in the table of phrases, which only forged collisions reach */
};

typedef struct hash_range {
    int least;
    int count;
} hash_range;

typedef struct phrasing {
    const lwi_suffix_sort *sort;
    lwi_padded_text text;
    lwi_chain chain;
    uint32_t *table; /* at the start of the suffixes */
    int64_t table_size;
    hash_range marking;
    int64_t most;
    int64_t count;
    uint32_t *starts; /* and then the text's end */
    uint32_t *models; /* the one phrase that stands for all that equal it */
    int64_t tally;    /* accessed atomically */
} phrasing;

static int64_t blocks_of(const phrasing *work) {
    return lwi_divide_up(work->sort->count, BLOCK);
}

static lw_status for_blocks(phrasing *work, lwi_task *task) {
    return lwi_suffix_tasks(work->sort, lwi_divide_up(blocks_of(work), TASK_BLOCKS), task, work);
}

LWI_INLINE lwi_u8s window_hashes(const uint8_t *bytes) {
    const int sampled[] = {0, 1, 2, 4, 7, 11, 16, 21, 26, WINDOW - 1};
    lwi_u8s hashes = {0};
#pragma GCC unroll 10
    for (int i = 0; i < LWI_COUNT_OF(sampled); i++) {
        hashes += hashes + hashes + (lwi_u8s)lwi_load(bytes + sampled[i]);
    }
    return hashes;
}

/* A run that might outlast the window would hide whether its valley is one. */
LWI_INLINE uint64_t marks_in(const phrasing *work, int64_t block, hash_range range) {
    const uint8_t *bytes = lwi_text_at(&work->text, block * BLOCK);
    uint64_t marks = 0;
    for (int i = 0; i < BLOCK; i += LWI_VECTOR_BYTES) {
        const lwi_vector first = lwi_load(bytes + i);
        const lwi_vector changes =
            (first ^ lwi_load(bytes + i + 2)) | (first ^ lwi_load(bytes + i + WINDOW - 1));
        const lwi_u8s hashes = window_hashes(bytes + i) - (uint8_t)range.least;
        marks |= (lwi_below_bits((lwi_vector)hashes, lwi_splat((uint64_t)range.count, 1)) &
                  ~lwi_equal_bits(changes, (lwi_vector){0}, LW_U8))
                 << i;
    }
    return marks & work->sort->valley_bits[block];
}

/* Of at least eight bytes. */
LWI_INLINE uint64_t hash_bytes(const uint8_t *bytes, int64_t count) {
    const uint64_t odd = 0x9e3779b97f4a7c15U;
    uint64_t hash = (uint64_t)count;
    for (int64_t i = 0; i < count; i += 8) {
        uint64_t word = 0;
        memcpy(&word, bytes + lwi_min(i, count - 8), sizeof word);
        hash = ((hash << 32 | hash >> 32) ^ word) * odd;
    }
    return (hash ^ hash >> 32) * odd;
}

static void clear_table(phrasing *work, int64_t size) {
    work->table = memset(work->sort->suffixes, 0, (size_t)size * sizeof *work->table);
    work->table_size = size;
    work->tally = 0;
}

LWI_INLINE uint32_t *slot_for(const phrasing *work, uint64_t hash) {
    return work->table + ((hash >> 32) * (uint64_t)work->table_size >> 32);
}

static void sample_task(void *shared, int64_t task, int worker) {
    (void)worker;
    phrasing *work = shared;
    const int64_t end = lwi_min(blocks_of(work), (task + 1) * TASK_BLOCKS);
    int64_t fresh = 0;
    for (int64_t block = task * TASK_BLOCKS; block < end; block++) {
        for (uint64_t bits = marks_in(work, block, (hash_range){0, 1}); bits; bits &= bits - 1) {
            const int64_t position = block * BLOCK + __builtin_ctzll(bits);
            const uint64_t hash = hash_bytes(lwi_text_at(&work->text, position), USUAL_BYTES);
            uint32_t *slot = slot_for(work, hash);
            if (__atomic_load_n(slot, __ATOMIC_RELAXED) != (uint32_t)hash) {
                __atomic_store_n(slot, (uint32_t)hash, __ATOMIC_RELAXED);
                fresh++;
            }
        }
    }
    __atomic_fetch_add(&work->tally, fresh, __ATOMIC_RELAXED);
}

/* Estimates how many valleys the distinct phrases hold, from those that have one hash. */
static lw_status guess_distinct_valleys(phrasing *work, int64_t *count) {
    enum { SLOTS_A_SAMPLE = 16 };
    clear_table(work, lwi_valley_count(work->sort) * SLOTS_A_SAMPLE / HASHES + 1);
    LWI_TRY(for_blocks(work, sample_task));
    *count = work->tally * HASHES;
    return LW_OK;
}

/* The range that marks fewest valleys, but enough. A text may have only a few windows. */
static hash_range choose_marks(const phrasing *work) {
    enum { ODD_STRIDE = 1000003 };
    int tallies[HASHES] = {0};
    int total = 0;
    for (int64_t sample = 0; sample < SAMPLED_BLOCKS; sample++) {
        const int64_t block = sample * sample * sample * ODD_STRIDE % blocks_of(work);
        const uint8_t *bytes = lwi_text_at(&work->text, block * BLOCK);
        uint8_t hashes[BLOCK];
        for (int i = 0; i < BLOCK; i += LWI_VECTOR_BYTES) {
            lwi_store(hashes + i, (lwi_vector)window_hashes(bytes + i));
        }
        for (uint64_t bits = marks_in(work, block, (hash_range){0, HASHES - 1}); bits;
             bits &= bits - 1, total++) {
            tallies[hashes[__builtin_ctzll(bits)]]++;
        }
    }
    hash_range best = {0, HASHES / USUAL_VALLEYS};
    for (int least = 0, fewest = total; least < HASHES; least++) {
        int marked = 0;
        int count = 0;
        while (count < HASHES - 1 && marked * USUAL_VALLEYS < total) {
            marked += tallies[(least + count++) % HASHES];
        }
        if (marked < fewest) {
            best = (hash_range){least, count};
            fewest = marked;
        }
    }
    return best;
}

static void cut_task(void *shared, int64_t task, int worker) {
    (void)worker;
    phrasing *work = shared;
    const int64_t first = task * TASK_BLOCKS;
    const int64_t blocks = lwi_min(TASK_BLOCKS, blocks_of(work) - first);
    uint64_t marks[TASK_BLOCKS];
    int64_t count = 0;
    for (int64_t i = 0; i < blocks; i++) {
        const int64_t room = work->sort->count - (first + i) * BLOCK - (WINDOW - 1);
        marks[i] = marks_in(work, first + i, work->marking) & lwi_low_bits(lwi_max(0, room)) &
                   ~lwi_low_bits(first + i == 0 ? 2 : 0);
        count += __builtin_popcountll(marks[i]);
    }
    int64_t next = lwi_chain_receive(&work->chain, task).i64;
    work->count = next + count;
    lwi_chain_pass(&work->chain, task, (lwi_value){.i64 = next + count});
    for (int64_t i = next + count <= work->most ? 0 : blocks; i < blocks; i++) {
        for (uint64_t bits = marks[i]; bits != 0; bits &= bits - 1) {
            work->starts[next++] = (uint32_t)((first + i) * BLOCK + __builtin_ctzll(bits));
        }
    }
}

/* Counts the phrases, and lists them unless there are over `most`. */
static lw_status cut_phrases(phrasing *work) {
    work->marking = choose_marks(work);
    work->starts[0] = 1;
    lwi_chain_start(&work->chain, (lwi_value){.i64 = 1});
    LWI_TRY(for_blocks(work, cut_task));
    work->starts[lwi_min(work->count, work->most)] = (uint32_t)work->sort->count;
    return LW_OK;
}

/* These two are not for the last phrase. */
LWI_INLINE int64_t phrase_length(const phrasing *work, int64_t phrase) {
    return 1 + (int64_t)(work->starts[phrase + 1] - work->starts[phrase]) + WINDOW;
}

LWI_INLINE const uint8_t *phrase_bytes(const phrasing *work, int64_t phrase) {
    return work->sort->text + work->starts[phrase] - 1;
}

/* A slot holds a phrase's number plus one. Returns -1 after too many probes. */
LWI_INLINE int64_t find_model(const phrasing *work, int64_t phrase, uint32_t *slot) {
    const int64_t length = phrase_length(work, phrase);
    for (int probe = 0; probe < MOST_PROBES; probe++) {
        uint32_t held = __atomic_load_n(slot, __ATOMIC_RELAXED);
        if (held == 0 && __atomic_compare_exchange_n(slot, &held, (uint32_t)phrase + 1, false,
                                                     __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
            return phrase;
        }
        if (phrase_length(work, held - 1) == length &&
            memcmp(phrase_bytes(work, held - 1), phrase_bytes(work, phrase), (size_t)length) == 0) {
            return held - 1;
        }
        slot = slot + 1 < work->table + work->table_size ? slot + 1 : work->table;
    }
    return -1;
}

static void match_task(void *shared, int64_t task, int worker) {
    (void)worker;
    phrasing *work = shared;
    const int64_t first = task * TASK_PHRASES;
    const int64_t count = lwi_min(TASK_PHRASES, work->count - 1 - first);
    uint32_t *slots[TASK_PHRASES];
    for (int64_t i = 0; i < count; i++) {
        slots[i] = slot_for(
            work, hash_bytes(phrase_bytes(work, first + i), phrase_length(work, first + i)));
        __builtin_prefetch(slots[i]);
    }
    for (int64_t i = 0; i < count; i++) {
        const int64_t model = find_model(work, first + i, slots[i]);
        if (model < 0) {
            __atomic_store_n(&work->tally, 1, __ATOMIC_RELAXED);
        }
        work->models[first + i] = (uint32_t)model;
    }
}

static lw_status match_phrases(phrasing *work, bool *matched) {
    clear_table(work, 3 * work->count);
    work->models[work->count - 1] = (uint32_t)work->count - 1;
    LWI_TRY(lwi_suffix_tasks(work->sort, lwi_divide_up(work->count - 1, TASK_PHRASES), match_task,
                             work));
    *matched = work->tally == 0;
    return LW_OK;
}

#endif
