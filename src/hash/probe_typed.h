/* The part of probe_cpu.c that depends on the keys' size. It is included once for each. */

#define LANES (LWI_VECTOR_BYTES / (int)sizeof(WORD))
#define SLOTS (LWI_CODE_BYTES / (int)sizeof(WORD))
#define EMPTY ((WORD)-1)

LWI_DEFINE_HASH(TYPED(hash_lanes), WORDS, WORD)

/* The unsettled keys: their codes, their places in the batch and the buckets to visit. */
typedef struct TYPED(block) {
    int count;
    WORD codes[BLOCK + LANES];
    WORD places[BLOCK + LANES];
    uint32_t buckets[BLOCK + LANES + AHEAD];
} TYPED(block);
#define BLOCK_TYPE TYPED(block)

/* A code is taken if (code & mask) - lowest <= span. */
typedef struct TYPED(filter) {
    WORD mask;
    WORD lowest;
    WORD span;
} TYPED(filter);

/* Fills a block from the keys at `begin`, and returns where it stopped. */
static int64_t TYPED(take)(const lwi_table_job *job, TYPED(filter) filter, int64_t begin,
                           int64_t end, BLOCK_TYPE *block) {
    const WORD *keys = job->keys;
    const uint64_t multiplier = job->table.multiplier;
    const bool assigns = job->step == LWI_ASSIGN && job->values != NULL;
    const void *values = assigns ? job->values : keys;
    const uint64_t value_size = assigns ? (uint64_t)job->table.value_size : 0;
    WORDS places;
    for (int lane = 0; lane < LANES; lane++) {
        places[lane] = (WORD)begin + lane;
    }
    int count = 0;
    for (; begin < end && count <= BLOCK - LANES; begin += LANES, places += LANES) {
        /* Every thread streams through both arrays, which limits many threads. */
        lwi_prefetch(keys, (uint64_t)begin * sizeof(WORD) + PREFETCH_BYTES);
        lwi_prefetch(values, (uint64_t)begin * value_size);
        const bool whole = end - begin >= LANES;
        const int64_t bytes = (end - begin) * (int64_t)sizeof(WORD);
        const lwi_vector given =
            whole ? lwi_load(keys + begin) : lwi_load_part(keys + begin, bytes);
        const WORDS codes = TYPED(hash_lanes)((WORDS)given, multiplier);
        uint64_t taken = lwi_mask_bits(
            (lwi_vector)((codes & filter.mask) - filter.lowest <= filter.span), sizeof(WORD));
        if (!whole) {
            taken &= lwi_low_bits(end - begin);
        }
        lwi_store_kept(block->codes + count, (lwi_vector)codes, taken, sizeof(WORD));
        lwi_store_kept(block->places + count, (lwi_vector)places, taken, sizeof(WORD));
        count += __builtin_popcountll(taken);
    }
    block->count = count;
    return begin;
}

static void TYPED(go_home)(const lwi_table *table, BLOCK_TYPE *block) {
    const uint32_t buckets = table->buckets;
    const WORD erased = (WORD)table->erased;
    const int count = block->count;
    for (int i = 0; i < count; i++) {
        const WORD code = block->codes[i];
        const bool aside = (code == EMPTY) | (code == erased);
        const uint32_t home = lwi_home_bucket(buckets, (uint32_t)(code >> (8 * sizeof code - 32)));
        block->codes[i] = aside ? code == erased : code;
        block->buckets[i] = aside ? buckets : home;
    }
}

/* What a round needs, apart from the structures so that stores cannot seem to change it. */
typedef struct TYPED(round) {
    lwi_table_step step;
    int value_size;
    bool shared; /* other threads are claiming slots */
    WORD erased;
    uint64_t first_value;
    uint64_t missing;
    probe_sink sink;
} TYPED(round);

LWI_INLINE bool TYPED(find)(TYPED(round) * round, const char *bucket, WORD code, WORD place) {
    const uint32_t matches = slots_with(bucket, code, WORD_TYPE);
    const size_t slot = (size_t)__builtin_ctz(matches | 1U << (SLOTS - 1));
    const uint64_t value = load_value(bucket + LWI_CODE_BYTES, slot, round->value_size);
    const uint64_t chosen = matches != 0 ? value : round->missing;
    store_value(round->sink.results, place, round->value_size, chosen);
    round->sink.flags[place] = matches != 0;
    return (matches | slots_with(bucket, EMPTY, WORD_TYPE)) != 0;
}

/* A bucket that has an empty slot has never been full, so no search needs to pass it. Keys that
 * other threads erase meanwhile cannot change that. */
LWI_INLINE bool TYPED(erase)(TYPED(round) * round, char *bucket, WORD code) {
    const uint32_t matches = slots_with(bucket, code, WORD_TYPE);
    const bool full = slots_with(bucket, EMPTY, WORD_TYPE) == 0;
    if (matches != 0) {
        __atomic_store_n((WORD *)bucket + __builtin_ctz(matches), full ? round->erased : EMPTY,
                         __ATOMIC_RELAXED);
        round->sink.tally.changed++;
        round->sink.tally.buried += full;
    }
    return matches != 0 || !full;
}

LWI_INLINE void TYPED(sketch)(uint64_t *sketch, WORD code) {
    const WORD bit = code >> (8 * sizeof code - LWI_SKETCH_LOG);
    sketch[bit / 64] |= (uint64_t)1 << bit % 64;
}

LWI_INLINE bool TYPED(sketch_absent)(TYPED(round) * round, const char *bucket, WORD code) {
    const bool found = slots_with(bucket, code, WORD_TYPE) != 0;
    const bool absent = !found && slots_with(bucket, EMPTY, WORD_TYPE) != 0;
    if (absent) {
        TYPED(sketch)(round->sink.sketch, code);
    }
    return found || absent;
}

/* Returns the slot that now holds the code, or -1 if the bucket is full. */
LWI_INLINE int TYPED(claim)(bool shared, char *bucket, WORD code) {
    for (uint32_t free = slots_with(bucket, EMPTY, WORD_TYPE); free != 0; free &= free - 1) {
        const int slot = __builtin_ctz(free);
        WORD expected = EMPTY;
        if (!shared) {
            ((WORD *)bucket)[slot] = code;
            return slot;
        }
        if (__atomic_compare_exchange_n((WORD *)bucket + slot, &expected, code, false,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
            return slot;
        }
    }
    return -1;
}

LWI_INLINE bool TYPED(insert)(TYPED(round) * round, char *bucket, uint64_t number, WORD code,
                              WORD place) {
    probe_sink *sink = &round->sink;
    const uint32_t matches = slots_with(bucket, code, WORD_TYPE);
    if (matches != 0 && round->step == LWI_ADMIT) {
        return true;
    }
    const int slot =
        matches != 0 ? __builtin_ctz(matches) : TYPED(claim)(round->shared, bucket, code);
    if (slot < 0) {
        return false;
    }
    const bool given = round->step != LWI_ADMIT && sink->values != NULL;
    store_value(bucket + LWI_CODE_BYTES, (size_t)slot, round->value_size,
                given ? load_value(sink->values, place, round->value_size)
                      : round->first_value + place);
    if (round->step == LWI_ADMIT) {
        sink->flags[place] = 1;
    }
    sink->tally.changed += matches == 0;
    if (sink->strays != NULL && matches == 0) {
        *sink->strays++ = number * SLOTS + (uint64_t)slot;
    }
    return true;
}

/* This is apart from the visits, where a store whose address depended on a bucket would hold up the
 * next key's loads. */
static void TYPED(keep)(BLOCK_TYPE *block, uint8_t *unsettled) {
    const int count = block->count;
    lwi_store(unsettled + count, (lwi_vector){0});
    int left = 0;
    for (int first = 0; first < count; first += LWI_VECTOR_BYTES) {
        uint64_t bits = lwi_equal_bits(lwi_load(unsettled + first), lwi_splat(1, 1), LW_I8);
        for (; bits != 0; bits &= bits - 1, left++) {
            const int i = first + __builtin_ctzll(bits);
            block->codes[left] = block->codes[i];
            block->places[left] = block->places[i];
            block->buckets[left] = block->buckets[i];
        }
    }
    block->count = left;
}

/* Visits each key's bucket, and keeps in the block those that must go on. */
LWI_INLINE void TYPED(visit)(lwi_table_step step, int value_size, const probe_work *work,
                             BLOCK_TYPE *block, probe_sink *sink) {
    const lwi_table_job *job = work->job;
    char *memory = job->table.memory;
    const size_t bucket_bytes = lwi_bucket_bytes(sizeof(WORD), value_size);
    TYPED(round)
    round = {step,         value_size, work->workers > 1, (WORD)job->table.erased, job->first_value,
             job->missing, *sink};
    const int count = block->count;
    memset(block->buckets + count, 0, AHEAD * sizeof *block->buckets);
    for (int i = 0; i < AHEAD && i < count; i++) {
        prefetch_bucket(memory, block->buckets[i], bucket_bytes);
    }
    uint8_t unsettled[BLOCK + LWI_VECTOR_BYTES];
    for (int i = 0; i < count; i++) {
        prefetch_bucket(memory, block->buckets[i + AHEAD], bucket_bytes);
        const WORD code = block->codes[i];
        const WORD place = block->places[i];
        char *bucket = memory + block->buckets[i] * bucket_bytes;
        unsettled[i] =
            !(step == LWI_FIND     ? TYPED(find)(&round, bucket, code, place)
              : step == LWI_ERASE  ? TYPED(erase)(&round, bucket, code)
              : step == LWI_SKETCH ? TYPED(sketch_absent)(&round, bucket, code)
                                   : TYPED(insert)(&round, bucket, block->buckets[i], code, place));
    }
    TYPED(keep)(block, unsettled);
    *sink = round.sink;
}

static void TYPED(visit_any)(const probe_work *work, BLOCK_TYPE *block, probe_sink *sink) {
    const int size = work->job->table.value_size;
    switch (work->job->step) {
    case LWI_FIND:
        size == 4 ? TYPED(visit)(LWI_FIND, 4, work, block, sink)
                  : TYPED(visit)(LWI_FIND, 8, work, block, sink);
        break;
    case LWI_ASSIGN:
    case LWI_ADOPT:
        size == 4 ? TYPED(visit)(LWI_ASSIGN, 4, work, block, sink)
                  : TYPED(visit)(LWI_ASSIGN, 8, work, block, sink);
        break;
    case LWI_ADMIT:
        size == 4 ? TYPED(visit)(LWI_ADMIT, 4, work, block, sink)
                  : TYPED(visit)(LWI_ADMIT, 8, work, block, sink);
        break;
    default:
        TYPED(visit)
        (work->job->step == LWI_ERASE ? LWI_ERASE : LWI_SKETCH, size, work, block, sink);
    }
}

static void TYPED(settle)(probe_work *work, BLOCK_TYPE *block, probe_sink *sink) {
    const lwi_table table = work->job->table;
    const bool adding = lwi_adds_keys(work->job->step);
    uint64_t strays[BLOCK];
    TYPED(go_home)(&table, block);
    for (uint32_t probes = 1; block->count != 0 && probes <= work->job->probes; probes++) {
        sink->strays = adding && probes == LWI_NESTS + 1 ? strays : sink->strays;
        TYPED(visit_any)(work, block, sink);
        for (int i = 0, count = block->count; i < count; i++) {
            block->buckets[i] =
                lwi_next_bucket(&table, block->buckets[i], (uint32_t)block->codes[i], probes);
        }
    }
    sink->tally.crowded |= adding && block->count != 0;
    if (sink->strays != NULL) {
        list_strays(work, strays, sink->strays - strays);
        sink->strays = NULL;
    }
}

static void TYPED(evict)(void *shared, int64_t task, int worker) {
    (void)worker;
    probe_work *work = shared;
    lwi_evictor evictor = {.table = work->job->table, .locks = work->locks};
    const size_t bucket_bytes = lwi_bucket_bytes(sizeof(WORD), evictor.table.value_size);
    const int64_t end = lwi_min(work->stray_count, (task + 1) * STRAYS_PER_TASK);
    for (int64_t i = task * STRAYS_PER_TASK; i < end; i++) {
        const uint64_t later = work->strays[lwi_min(i + STRAYS_AHEAD, end - 1)];
        const uint64_t soon = work->strays[lwi_min(i + STRAYS_AHEAD / 2, end - 1)];
        const char *codes = lwi_bucket_at(&evictor.table, (uint32_t)(soon / SLOTS));
        uint32_t nests[LWI_NESTS];
        lwi_find_nests(&evictor.table, lwi_peek(codes, (int)(soon % SLOTS), sizeof(WORD)),
                       sizeof(WORD), nests);
        prefetch_bucket(evictor.table.memory, (uint32_t)(later / SLOTS), bucket_bytes);
        for (int nest = 0; nest < LWI_NESTS; nest++) {
            prefetch_bucket(evictor.table.memory, nests[nest], bucket_bytes);
        }
        lwi_bring_home(&evictor, work->strays[i], sizeof(WORD));
    }
    report(work, &(lwi_tally){.buried = evictor.buried, .overflowed = evictor.overflowed});
}

static void TYPED(sketch_range)(probe_work *work, int64_t begin, int64_t end, int worker) {
    const lwi_table_job *job = work->job;
    const TYPED(filter) sample = {(WORD)job->sample_mask, 0, 0};
    probe_sink sink = {.sketch = work->sketches + (ptrdiff_t)worker * SKETCH_WORDS};
    BLOCK_TYPE block;
    while (begin < end) {
        begin = TYPED(take)(job, sample, begin, end, &block);
        if (!job->vacant) {
            TYPED(settle)(work, &block, &sink);
        }
        for (int i = 0; i < block.count; i++) {
            TYPED(sketch)(sink.sketch, block.codes[i]);
        }
    }
}

/* Places count from the block's start, so that an output that is not wanted can go to the stack. */
static void TYPED(find_block)(probe_work *work, int64_t begin, int count) {
    const lwi_table_job *job = work->job;
    const WORD *keys = (const WORD *)job->keys + begin;
    const uint64_t multiplier = job->table.multiplier;
    BLOCK_TYPE block;
    block.count = count;
    for (int i = 0; i < count; i++) {
        block.codes[i] = TYPED(lwi_hash)(keys[i], multiplier);
        block.places[i] = (WORD)i;
    }
    uint64_t unwanted[BLOCK];
    probe_sink sink = {.results = job->results != NULL
                                      ? (char *)job->results + begin * job->table.value_size
                                      : (char *)unwanted,
                       .flags = job->flags != NULL ? job->flags + begin : (uint8_t *)unwanted};
    TYPED(settle)(work, &block, &sink);
}

static void TYPED(read_table)(void *shared, int64_t task, int worker) {
    probe_work *work = shared;
    const int64_t end = lwi_min(work->job->count, (task + 1) * KEYS_PER_TASK);
    if (work->job->step == LWI_SKETCH) {
        TYPED(sketch_range)(work, task * KEYS_PER_TASK, end, worker);
        return;
    }
    for (int64_t begin = task * KEYS_PER_TASK; begin < end; begin += BLOCK) {
        TYPED(find_block)(work, begin, (int)lwi_min(BLOCK, end - begin));
    }
}

static void TYPED(change_table)(void *shared, int64_t task, int worker) {
    (void)worker;
    probe_work *work = shared;
    const lwi_table_job *job = work->job;
    const WORD share = EMPTY / (WORD)work->workers;
    const WORD lowest = share * (WORD)task;
    const TYPED(filter) own = {EMPTY, lowest, task == work->workers - 1 ? ~lowest : share - 1};
    probe_sink sink = {.values = job->values, .flags = job->flags};
    BLOCK_TYPE block;
    for (int64_t begin = 0; begin < job->count && !sink.tally.crowded && !must_stop(work);) {
        begin = TYPED(take)(job, own, begin, job->count, &block);
        TYPED(settle)(work, &block, &sink);
    }
    report(work, &sink.tally);
}

/* Lists the pairs of one of the source's buckets. The side bucket's get their own codes back. */
LWI_INLINE void TYPED(list_pairs)(const lwi_table *source, int64_t number, BLOCK_TYPE *block,
                                  void *values) {
    const int size = source->value_size;
    const char *bucket = source->memory + number * (int64_t)lwi_bucket_bytes(sizeof(WORD), size);
    const bool side = number == source->buckets;
    int count = block->count;
    for (int slot = 0; slot < SLOTS; slot++) {
        const WORD code = ((const WORD *)bucket)[slot];
        block->codes[count] = !side ? code : code == 0 ? EMPTY : (WORD)source->erased;
        block->places[count] = (WORD)count;
        if (size == 4) {
            store_value(values, count, 4, load_value(bucket + LWI_CODE_BYTES, slot, 4));
        } else {
            store_value(values, count, 8, load_value(bucket + LWI_CODE_BYTES, slot, 8));
        }
        count += (code != EMPTY) & (side | (code != (WORD)source->erased));
    }
    block->count = count;
}

static void TYPED(adopt)(void *shared, int64_t task, int worker) {
    (void)worker;
    probe_work *work = shared;
    const lwi_table source = work->job->source;
    const int64_t end = lwi_min((int64_t)source.buckets + 1, (task + 1) * ADOPTED_BUCKETS_PER_TASK);
    uint64_t values[BLOCK];
    probe_sink sink = {.values = values};
    BLOCK_TYPE block;
    block.count = 0;
    for (int64_t number = task * ADOPTED_BUCKETS_PER_TASK; number < end; number++) {
        TYPED(list_pairs)(&source, number, &block, values);
        if (block.count > BLOCK - SLOTS || number == end - 1) {
            TYPED(settle)(work, &block, &sink);
        }
    }
    report(work, &sink.tally);
}

#undef BLOCK_TYPE
#undef EMPTY
#undef SLOTS
#undef LANES
#undef WORD_TYPE
#undef WORDS
#undef WORD
#undef TYPED
