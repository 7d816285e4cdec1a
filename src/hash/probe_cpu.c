/* The loops of a hash table on the CPU. A visit has the later keys' buckets already on their way
 * from memory, and no branch that depends on a bucket. */
#include "cpu/simd_list.h"
#include "cpu/simd_match.h"
#include "cpu/simd_multiply.h"
#include "hash/host_probe.h"

enum { AHEAD = 32, STRAYS_AHEAD = 4, KEYS_AHEAD_BYTES = 2 << 10 };

LWI_DEFINE_HASH(hash_32_lanes, lwi_u32s, uint32_t)
LWI_DEFINE_HASH(hash_64_lanes, lwi_u64s, uint64_t)

/* The words of a table, in bytes. */
typedef struct sizes {
    int key;
    int value;
} sizes;

/* The vector of keys `at` bytes into `bytes` of them. */
LWI_INLINE lwi_vector read_keys(const char *keys, int64_t at, int64_t bytes) {
    lwi_prefetch(keys + at, KEYS_AHEAD_BYTES);
    return bytes - at >= LWI_VECTOR_BYTES ? lwi_load(keys + at)
                                          : lwi_load_part(keys + at, bytes - at);
}

LWI_INLINE lwi_vector hash_lanes(lwi_vector keys, uint64_t multiplier, int size) {
    return size == 4 ? (lwi_vector)hash_32_lanes((lwi_u32s)keys, multiplier)
                     : (lwi_vector)hash_64_lanes((lwi_u64s)keys, multiplier);
}

/* The top half of each lane's top 32 bits times `factor`. */
LWI_INLINE lwi_vector scale_tops(lwi_vector words, uint32_t factor, int size) {
    const lwi_u64s factors = (lwi_u64s)lwi_splat(factor, 8);
    const lwi_u64s odd = lwi_multiply_halves((lwi_u64s)words >> 32, factors);
    const lwi_u64s even = lwi_multiply_halves((lwi_u64s)words, factors);
    return (lwi_vector)(size == 8 ? odd >> 32 : (odd & ~(uint64_t)UINT32_MAX) | even >> 32);
}

/* Vectors of two lanes multiply and compare 64 bits more slowly than plain registers do. */
LWI_INLINE void locate_singly(const lwi_table table, const uint64_t *keys, int count,
                              uint32_t scale, uint64_t *codes, uint32_t *buckets) {
    for (int i = 0; i < count; i++) {
        lwi_prefetch(keys + i, KEYS_AHEAD_BYTES);
        uint64_t code = lwi_hash_64(keys[i], table.multiplier);
        uint32_t first = lwi_home_bucket(table.buckets, (uint32_t)(code >> 32));
        if (__builtin_expect(keys[i] + 1 <= 1, 0)) {
            code = keys[i] & 1;
            first = table.buckets;
        }
        if (codes != NULL) {
            codes[i] = code;
        }
        buckets[i] = codes != NULL ? first : lwi_home_bucket(scale, first);
    }
}

/* Writes the codes and their first buckets, or with a `scale` only the buckets' parts. */
LWI_INLINE void locate_sized(const lwi_table table, const char *keys, int count, uint32_t scale,
                             char *codes, uint32_t *buckets, int size) {
    typedef uint32_t half_vector __attribute__((vector_size(LWI_VECTOR_BYTES / 2)));
    if (LWI_VECTOR_BYTES == 2 * size) {
        locate_singly(table, (const uint64_t *)keys, count, scale, (uint64_t *)codes, buckets);
        return;
    }
    const lw_type type = size == 4 ? LW_I32 : LW_I64;
    const int64_t bytes = (int64_t)count * size;
    for (int64_t at = 0; at < bytes; at += LWI_VECTOR_BYTES, buckets += LWI_VECTOR_BYTES / size) {
        const lwi_vector given = read_keys(keys, at, bytes);
        const lwi_vector hashed = hash_lanes(given, table.multiplier, size);
        const lwi_vector aside =
            lwi_equal(given, (lwi_vector){0}, type) | lwi_equal(given, ~(lwi_vector){0}, type);
        lwi_vector first = lwi_select(aside, lwi_splat(table.buckets, size),
                                      scale_tops(hashed, table.buckets, size));
        if (codes != NULL) {
            lwi_store(codes + at, lwi_select(aside, given & lwi_splat(1, size), hashed));
        } else {
            first = scale_tops(size == 8 ? first << 32 : first, scale, size);
        }
        if (size == 4) {
            lwi_store(buckets, first);
        } else {
            const half_vector narrow = __builtin_convertvector((lwi_u64s)first, half_vector);
            memcpy(buckets, &narrow, sizeof narrow);
        }
    }
}

__attribute__((nonnull)) static void locate(const lwi_table *table, const void *keys, int count,
                                            void *codes, uint32_t *buckets) {
    if (table->key_size == 4) {
        locate_sized(*table, keys, count, 0, codes, buckets, 4);
    } else {
        locate_sized(*table, keys, count, 0, codes, buckets, 8);
    }
}

static void find_parts(const lwi_table *table, const void *keys, int count, uint32_t scale,
                       uint32_t *parts) {
    if (table->key_size == 4) {
        locate_sized(*table, keys, count, scale, NULL, parts, 4);
    } else {
        locate_sized(*table, keys, count, scale, NULL, parts, 8);
    }
}

LWI_INLINE int sample_words(const lwi_table_job *job, const char *keys, int count, char *sampled,
                            int size) {
    const uint64_t multiplier = job->table.multiplier;
    const lwi_vector mask = lwi_splat(job->sample_mask, size);
    const int64_t bytes = (int64_t)count * size;
    int64_t kept = 0;
    for (int64_t at = 0; at < bytes; at += LWI_VECTOR_BYTES) {
        const lwi_vector given = read_keys(keys, at, bytes);
        const lwi_vector chosen = hash_lanes(given, multiplier, size) & mask;
        uint64_t taken = lwi_equal_bits(chosen, (lwi_vector){0}, size == 4 ? LW_I32 : LW_I64);
        taken &= bytes - at >= LWI_VECTOR_BYTES ? UINT64_MAX : lwi_low_bits((bytes - at) / size);
        lwi_store_kept(sampled + kept * size, given, taken, size);
        kept += __builtin_popcountll(taken);
    }
    return (int)kept;
}

static int sample(const lwi_table_job *job, const void *keys, int count, void *sampled) {
    return job->table.key_size == 4 ? sample_words(job, keys, count, sampled, 4)
                                    : sample_words(job, keys, count, sampled, 8);
}

static void count_up(int value_size, uint64_t first, int count, void *values) {
    for (int i = 0; value_size == 4 && i < count; i++) {
        ((uint32_t *)values)[i] = (uint32_t)first + (uint32_t)i;
    }
    for (int i = 0; value_size == 8 && i < count; i++) {
        ((uint64_t *)values)[i] = first + (uint64_t)i;
    }
}

static int64_t count_bits(const uint64_t *words, int count) {
    int64_t bits = 0;
    for (int i = 0; i < count; i++) {
        bits += __builtin_popcountll(words[i]);
    }
    return bits;
}

LWI_INLINE int slots_of(sizes size) {
    return LWI_CODE_BYTES / size.key;
}

LWI_INLINE uint32_t matches_in(uint32_t seen, sizes size) {
    return seen & ((1U << slots_of(size)) - 1);
}

/* The key's own slot, or else `slots` more than the first empty one, or else twice `slots`. */
LWI_INLINE size_t first_seen(uint32_t seen, sizes size) {
    return (size_t)__builtin_ctzll(seen | (uint64_t)1 << 2 * slots_of(size));
}

/* Masks of a bucket's words. The one for what first_seen gave starts that many words before the
 * word 2 * slots. The first of each pair is for buckets of four. */
static const int32_t narrow_masks[2][24] = {{[8] = -1, [4] = -1}, {[16] = -1, [8] = -1}};
static const int64_t wide_masks[2][24] = {{[8] = -1, [4] = -1}, {[16] = -1, [8] = -1}};

#define BLEND(Word, bytes)                                                                         \
    for (int at = 0; at < slots * size; at += (bytes)) {                                           \
        __typeof__(Word) __attribute__((vector_size(bytes))) held;                                 \
        __typeof__(held) mask;                                                                     \
        memcpy(&held, words + at, bytes);                                                          \
        memcpy(&mask, masks + at, bytes);                                                          \
        held ^= (held ^ (Word)word) & mask;                                                        \
        memcpy(words + at, &held, bytes);                                                          \
    }

/* Puts `word` in the slot that first_seen chose, if any. Every slot is stored, because a store
 * whose address depended on a bucket would hold up the next keys' loads. */
LWI_INLINE void put_word(char *words, int slots, int size, size_t chosen, uint64_t word) {
    enum { WIDEST = LWI_VECTOR_BYTES < LWI_CODE_BYTES ? LWI_VECTOR_BYTES : LWI_CODE_BYTES };
    const char *row =
        size == 4 ? (const char *)narrow_masks[slots / 8] : (const char *)wide_masks[slots / 8];
    const char *masks = row + (2 * (size_t)slots - chosen) * (size_t)size;
    if (size == 8) {
        BLEND(uint64_t, WIDEST)
    } else if (slots == 8) {
        BLEND(uint32_t, WIDEST)
    } else {
        BLEND(uint32_t, 16)
    }
}

/* A bucket that has an empty slot has never been full, so no search needs to pass it. */
LWI_INLINE bool erase_key(char *bucket, uint32_t seen, uint64_t erased, sizes size) {
    const bool full = seen >> slots_of(size) == 0;
    put_word(bucket, slots_of(size), size.key, first_seen(matches_in(seen, size), size),
             full ? erased : UINT64_MAX);
    return full & (seen != 0);
}

LWI_INLINE void insert_key(lwi_table_step step, char *bucket, uint32_t seen, uint64_t code,
                           uint64_t value, sizes size) {
    const int slots = slots_of(size);
    const size_t chosen = first_seen(seen, size);
    const bool kept = step == LWI_ADMIT && chosen < (size_t)slots;
    put_word(bucket, slots, size.key, chosen, code);
    put_word(bucket + LWI_CODE_BYTES, slots, size.value, kept ? 2 * (size_t)slots : chosen, value);
}

LWI_INLINE void prefetch_bucket(const char *bucket, sizes size) {
    const size_t bytes = lwi_bucket_bytes(size.key, size.value);
    lwi_prefetch(bucket, 0);
    if (bytes != LWI_CACHE_LINE) {
        lwi_prefetch(bucket, bytes - 1);
    }
}

/* Where keys repeat, a branch spares each copy the wait for the one before to store its bucket. */
LWI_INLINE void visit_buckets(lwi_table_step step, const lwi_table *table, char *const *buckets,
                              lwi_visit *batch, sizes size) {
    const ptrdiff_t count = batch->count;
    const void *codes = batch->codes;
    const void *given = batch->given;
    void *held = batch->held;
    const uint64_t erased = table->erased;
    const uint32_t expected = batch->mostly_found ? matches_in(UINT32_MAX, size) : 0;
    int buried = 0;
#pragma GCC unroll 2
    for (ptrdiff_t i = 0; i < count; i++) {
        prefetch_bucket(buckets[i + AHEAD], size);
        char *bucket = buckets[i];
        const uint64_t code = lwi_word_at(codes, i, size.key);
        const uint32_t seen = lwi_match_words(bucket, code, size.key);
        const int64_t slot = (int64_t)(first_seen(seen, size) % (size_t)slots_of(size));
        batch->seen[i] = (uint16_t)seen;
        if (step == LWI_ERASE) {
            buried += erase_key(bucket, seen, erased, size);
        } else if (step != LWI_FIND && __builtin_expect((seen & expected) == 0, 1)) {
            insert_key(step, bucket, seen, code, lwi_word_at(given, i, size.value), size);
        } else if (step == LWI_ASSIGN) {
            lwi_set_word(bucket + LWI_CODE_BYTES, slot, size.value,
                         lwi_word_at(given, i, size.value));
        }
        if (step == LWI_FIND || step == LWI_ADMIT) {
            const uint64_t value = lwi_word_at(bucket + LWI_CODE_BYTES, slot, size.value);
            const uint64_t waiting = step == LWI_ADMIT ? lwi_word_at(given, i, size.value) : value;
            lwi_set_word(held, i, size.value, seen != 0 ? value : waiting);
        }
    }
    batch->buried = buried;
}

static void list_unsettled(lwi_visit *batch, uint16_t matches) {
    enum { LANES = LWI_VECTOR_BYTES / sizeof(uint16_t), WORD = 64 };
    const int count = batch->count;
    for (int at = 0; at < WORD; at += LANES) {
        lwi_store(batch->seen + count + at, lwi_splat(matches, sizeof matches));
    }
    uint16_t *next = batch->unsettled;
    lwi_u16s unmatched = {0};
    for (int first = 0; first < count; first += WORD) {
        uint64_t full = 0;
#pragma GCC unroll 8
        for (int at = 0; at < WORD; at += LANES) {
            const lwi_vector seen = lwi_load(batch->seen + first + at);
            full |= lwi_equal_bits(seen, (lwi_vector){0}, LW_I16) << at;
            unmatched -= (lwi_u16s)(((lwi_u16s)seen & matches) == 0);
        }
        next = lwi_list_bits(full, first, next);
    }
    batch->unsettled_count = (int)(next - batch->unsettled);
    uint16_t total = 0;
    for (int lane = 0; lane < LANES; lane++) {
        total += unmatched[lane];
    }
    batch->absent = total - batch->unsettled_count;
}

static void mark_missing(const lwi_table_job *job, lwi_visit *batch, uint16_t matches) {
    const int count = batch->count;
    const uint64_t missing = job->missing;
    const uint16_t *seen = batch->seen;
    uint8_t *restrict found = batch->found;
    uint32_t *restrict narrow = job->table.value_size == 4 ? batch->held : NULL;
    uint64_t *restrict wide = job->table.value_size == 8 ? batch->held : NULL;
    for (int i = 0; found != NULL && i < count; i++) {
        found[i] = (seen[i] & matches) != 0;
    }
    for (int i = 0; narrow != NULL && i < count; i++) {
        narrow[i] ^= (narrow[i] ^ (uint32_t)missing) & -(uint32_t)((seen[i] & matches) == 0);
    }
    for (int i = 0; wide != NULL && i < count; i++) {
        wide[i] ^= (wide[i] ^ missing) & -(uint64_t)((seen[i] & matches) == 0);
    }
}

LWI_INLINE void visit_sized(const lwi_table_job *job, lwi_visit *batch, sizes size) {
    char *memory = job->table.memory;
    const int count = batch->count;
    char *buckets[LWI_VISIT_KEYS + AHEAD];
    for (int i = 0; i < count; i++) {
        buckets[i] = memory + batch->buckets[i] * lwi_bucket_bytes(size.key, size.value);
    }
    for (int i = 0; i < AHEAD; i++) {
        buckets[count + i] = memory;
        prefetch_bucket(buckets[i], size);
    }
    switch (job->step) {
    case LWI_FIND:
    case LWI_SKETCH:
        visit_buckets(LWI_FIND, &job->table, buckets, batch, size);
        break;
    case LWI_ERASE:
        visit_buckets(LWI_ERASE, &job->table, buckets, batch, size);
        break;
    case LWI_ADMIT:
        visit_buckets(LWI_ADMIT, &job->table, buckets, batch, size);
        break;
    default:
        visit_buckets(LWI_ASSIGN, &job->table, buckets, batch, size);
    }
}

static void visit(const lwi_table_job *job, lwi_visit *batch) {
    const int key_size = job->table.key_size;
    const bool narrow = job->table.value_size == 4;
    if (key_size == 4) {
        narrow ? visit_sized(job, batch, (sizes){4, 4}) : visit_sized(job, batch, (sizes){4, 8});
    } else {
        narrow ? visit_sized(job, batch, (sizes){8, 4}) : visit_sized(job, batch, (sizes){8, 8});
    }
    const uint16_t matches = (uint16_t)lwi_low_bits(LWI_CODE_BYTES / key_size);
    list_unsettled(batch, matches);
    if (job->step == LWI_FIND) {
        mark_missing(job, batch, matches);
    }
}

/* A stray's own bucket is fetched first, and then, once its code can be read, its nests. */
LWI_INLINE void evict_sized(lwi_evictor *given, const uint64_t *strays, int64_t count, sizes size) {
    lwi_evictor evictor = *given;
    const lwi_table *table = &evictor.table;
    const uint64_t slots = (uint64_t)slots_of(size);
    evictor.table.key_size = size.key;
    for (int64_t i = 0; i < count + 2 * STRAYS_AHEAD; i++) {
        if (i < count) {
            prefetch_bucket(lwi_bucket_at(table, (uint32_t)(strays[i] / slots)), size);
        }
        if (i >= STRAYS_AHEAD && i < count + STRAYS_AHEAD) {
            const uint64_t soon = strays[i - STRAYS_AHEAD];
            const char *codes = lwi_bucket_at(table, (uint32_t)(soon / slots));
            uint32_t nests[LWI_NESTS];
            lwi_find_nests(table, lwi_peek(codes, (int)(soon % slots), size.key), size.key, nests);
            for (int nest = 0; nest < LWI_NESTS; nest++) {
                prefetch_bucket(lwi_bucket_at(table, nests[nest]), size);
            }
        }
        if (i >= 2 * STRAYS_AHEAD) {
            lwi_start_stray(&evictor, strays[i - 2 * STRAYS_AHEAD]);
            while (!lwi_move_stray(&evictor, size.key)) {
            }
        }
    }
    *given = evictor;
}

__attribute__((flatten)) static void evict(lwi_evictor *evictor, const uint64_t *strays,
                                           int64_t count) {
    if (evictor->table.key_size == 4) {
        evict_sized(evictor, strays, count, (sizes){4, evictor->table.value_size});
    } else {
        evict_sized(evictor, strays, count, (sizes){8, evictor->table.value_size});
    }
}

lw_status LWI_CPU(lwi_probe)(lw_context *context, const void *untyped) {
    static const lwi_probe_loops loops = {locate,     find_parts, sample, count_up,
                                          count_bits, visit,      evict};
    return lwi_probe_host(context, untyped, &loops);
}
