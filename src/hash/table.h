/* The slots of a hash table, and the steps that each device can take on them.
 *
 * A table stores codes: keys after a hash that is a bijection. A bucket is 32 bytes of codes, which
 * is one vector or one GPU memory sector, and then their values. A code lives in one of the first
 * LWI_NESTS buckets of its probe sequence, and never after one that has an empty slot.
 *
 * A batch goes in without moving anything, so copies of a key meet in one slot. The few keys whose
 * nests are full stray further along their sequences, and evict.h then brings them home.
 *
 * The codes of the keys 0 and -1 mark empty and erased slots. Those two keys live under other codes
 * in a side bucket after the last, which never fills. An empty slot is all ones, value included. */
#ifndef LWI_HASH_TABLE_H
#define LWI_HASH_TABLE_H

#include "core/call.h"

LWI_BEGIN_C

enum {
    LWI_CODE_BYTES = 32,
    LWI_NESTS = 4,
    /* After this many strides, probes take every bucket in turn. */
    LWI_STRIDED_PROBES = 32,
    LWI_SKETCH_LOG = 16,
    LWI_SKETCH_BITS = 1 << LWI_SKETCH_LOG,
    LWI_LARGEST_BATCH = 1 << 30,
};

typedef struct lwi_table {
    char *memory;     /* NULL if there are no buckets */
    uint32_t buckets; /* without the side bucket */
    uint32_t stride_mask;
    uint32_t leap_mask; /* for the stride to the last nest */
    int key_size;
    int value_size;
    uint64_t multiplier; /* odd */
    uint64_t erased;     /* the code of the key -1 */
} lwi_table;

typedef enum lwi_table_step {
    LWI_FIND,
    LWI_ERASE,
    LWI_ASSIGN, /* the last of a key's values replaces what it had */
    LWI_ADMIT,  /* a new key takes its first value, and old keys, whose values are lower, stay */
    LWI_SKETCH, /* each sampled key that is absent sets the bit that its code's top bits name */
    LWI_ADOPT   /* takes every pair of `source` into an empty table */
} lwi_table_step;

/* What a step did. It is right even if the step was cancelled. */
typedef struct lwi_table_tally {
    int64_t changed; /* keys added or removed, or bits set */
    int64_t buried;  /* slots marked as erased, less those reused */
    bool overflowed; /* a stray was not brought home */
    bool crowded;    /* a key ran out of probes, and others may have been left out too */
} lwi_table_tally;

typedef struct lwi_table_job {
    lwi_table_step step;
    lwi_table table;
    const void *keys;
    int64_t count;          /* 1 to LWI_LARGEST_BATCH, or the pairs to adopt */
    uint32_t probes;        /* the most for one key */
    lwi_table_tally *tally; /* on the host and zeroed; NULL for LWI_FIND */

    const void *values; /* to assign; NULL means first_value + i, as always for LWI_ADMIT */
    uint64_t first_value;
    bool vacant;    /* the table has only empty slots */
    uint8_t *flags; /* NULL, or which keys are found */
    void *results;  /* the values found, or NULL; for LWI_ADMIT, those that the keys end up with */
    uint64_t missing;
    uint64_t sample_mask; /* a code is sampled if it has none of these bits */
    lwi_table source;
} lwi_table_job;

LWI_DECLARE_BACKENDS(lwi_probe);

LWI_SCALAR bool lwi_adds_keys(lwi_table_step step) {
    return step == LWI_ASSIGN || step == LWI_ADMIT || step == LWI_ADOPT;
}

/* Defines name(key, multiplier) for a word, or a vector of them. Each line is a bijection. */
#define LWI_DEFINE_HASH(name, Words, Word)                                                         \
    LWI_SCALAR Words name(Words key, uint64_t multiplier) {                                        \
        const int half = 4 * (int)sizeof(Word);                                                    \
        key = (key ^ key >> half) * (Word)multiplier;                                              \
        key = (key ^ key >> (half - 1)) * (Word)0x94d049bb846ca68bU;                               \
        return ~(key ^ key >> half);                                                               \
    }

LWI_DEFINE_HASH(lwi_hash_32, uint32_t, uint32_t)
LWI_DEFINE_HASH(lwi_hash_64, uint64_t, uint64_t)

/* Arrays of keys, codes or values, whose size is 4 or 8. */
LWI_SCALAR uint64_t lwi_word_at(const void *words, int64_t index, int size) {
    return size == 4 ? ((const uint32_t *)words)[index] : ((const uint64_t *)words)[index];
}

LWI_SCALAR void lwi_set_word(void *words, int64_t index, int size, uint64_t word) {
    if (size == 4) {
        ((uint32_t *)words)[index] = (uint32_t)word;
    } else {
        ((uint64_t *)words)[index] = word;
    }
}

LWI_SCALAR size_t lwi_bucket_bytes(int key_size, int value_size) {
    return LWI_CODE_BYTES + (size_t)(LWI_CODE_BYTES / key_size) * (size_t)value_size;
}

LWI_SCALAR size_t lwi_table_bytes(const lwi_table *table) {
    const size_t buckets = table->buckets == 0 ? 0 : (size_t)table->buckets + 1;
    return buckets * lwi_bucket_bytes(table->key_size, table->value_size);
}

/* The side bucket's are included. */
LWI_SCALAR int64_t lwi_slot_count(const lwi_table *table) {
    return ((int64_t)table->buckets + 1) * (LWI_CODE_BYTES / table->key_size);
}

/* So many visit every bucket. */
LWI_SCALAR uint32_t lwi_enough_probes(const lwi_table *table) {
    return LWI_STRIDED_PROBES + table->buckets;
}

/* Home buckets rise with the code, so codes in order sweep through memory. */
LWI_SCALAR uint32_t lwi_home_bucket(uint32_t buckets, uint32_t top_of_code) {
    return (uint32_t)((uint64_t)top_of_code * buckets >> 32);
}

/* Short strides keep that locality, and one leap lets evictions even out crowded stretches. */
LWI_SCALAR uint32_t lwi_next_bucket(const lwi_table *table, uint32_t bucket, uint32_t code,
                                    uint32_t probes_made) {
    const uint32_t mask = probes_made == LWI_NESTS - 1 ? table->leap_mask : table->stride_mask;
    const uint32_t next = bucket + 1 + (probes_made <= LWI_STRIDED_PROBES ? code & mask : 0);
    return next < table->buckets ? next : next - table->buckets;
}

LWI_END_C
#endif
