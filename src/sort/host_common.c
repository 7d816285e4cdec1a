/* Sorting keys without values that are mostly copies of a few, whatever their range.
 *
 * A sample fills a hash table. Keys that are in it are only counted. The other, rare keys are
 * sorted apart, and the output is their sequence with a run of each common key put in its place. */
#include "sort/host_sort.h"
#include "sort/host_split.h"

/* A rare key is counted in the slot after the last. */
enum { SLOT_BITS = 10, SLOTS = 1 << SLOT_BITS, RARE = SLOTS, PITCH = RARE + 1 };
_Static_assert(PITCH <= (int)LWI_SORT_MOST_BUCKETS,
               "a piece's counts must fit its row of the table");

/* Comparing with each common key beats hashing if they would fill no more vectors than this. */
enum { COMPARED_VECTORS = 4, MOST_COMPARED = COMPARED_VECTORS * LWI_SORT_MOST_LANES };

/* Tuning. */
enum {
    KEYS_PER_SAMPLE = 128,
    COMMON_PERCENT = 60,   /* of a sample must repeat, for common keys to be counted apart */
    REPETITIVE_SHARE = 16, /* if one in this many does, partitions beat spreading */
    MOST_FEW = 24,         /* beyond this many common keys, partitions beat comparing with each */
    MOST_HASHES = 4
};

typedef struct common_run {
    uint64_t key;
    int64_t count;
    int64_t rare_before;
} common_run;

typedef struct common_keys {
    const lwi_sort_crew *crew;
    const lwi_sort_range *range;
    uint64_t multiplier;
    uint64_t slots[SLOTS];
    uint64_t listed[MOST_COMPARED + LWI_COPIES_AT_ONCE]; /* the first keys to get slots */
    int distinct;
    int64_t *table;         /* the crew's, or inside a task one of our own */
    const common_run *runs; /* in order, and then an empty one after all the rare keys */
    int run_count;
} common_keys;

LWI_INLINE uint64_t key_at(const void *keys, size_t i, size_t size) {
    uint64_t key = 0;
    memcpy(&key, (const char *)keys + i * size, size);
    return key;
}

static uint32_t hash_of(uint64_t key, uint64_t multiplier) {
    return (uint32_t)(key * multiplier >> (64 - SLOT_BITS));
}

static uint32_t slot_of(const common_keys *work, uint64_t key) {
    return hash_of(key, work->multiplier);
}

/* Returns how many of the sample found themselves there already. An empty slot holds a key that
 * hashes elsewhere. */
static int fill_slots(common_keys *work, const void *keys, int samples) {
    const size_t size = work->crew->sorter->key_size;
    const uint64_t first = key_at(keys, 0, size);
    for (int slot = 0; slot < SLOTS; slot++) {
        work->slots[slot] = first;
    }
    work->listed[0] = first;
    work->distinct = 1;
    int repeats = 0;
    for (int sample = 1; sample < samples; sample++) {
        const uint64_t key = key_at(keys, (size_t)sample, size);
        const uint32_t slot = slot_of(work, key);
        repeats += work->slots[slot] == key;
        if (slot != slot_of(work, work->slots[slot])) {
            work->slots[slot] = key;
            if (work->distinct < MOST_COMPARED) {
                work->listed[work->distinct] = key;
            }
            work->distinct++;
        }
    }
    memset(work->listed + lwi_min(work->distinct, MOST_COMPARED), 0,
           LWI_COPIES_AT_ONCE * sizeof *work->listed);
    return repeats;
}

/* Says whether enough of a sample repeats. */
static bool find_common_keys(common_keys *work, lwi_sort_range *range, bool only_few) {
    const lwi_sorter *sorter = work->crew->sorter;
    const int samples = (int)lwi_min(LWI_SORT_SAMPLE, range->count / KEYS_PER_SAMPLE);
    void *keys = work->crew->rooms;
    lwi_take_sample(sorter, range, samples, keys);
    work->multiplier = LWI_GOLDEN_RATIO;
    int repeats = fill_slots(work, keys, samples);
    /* If a few keys collide, another hash may give each a slot. */
    for (int hash = 1;
         hash < MOST_HASHES && work->distinct <= MOST_FEW && repeats + work->distinct < samples;
         hash++) {
        work->multiplier *= LWI_GOLDEN_RATIO;
        repeats = fill_slots(work, keys, samples);
    }
    range->repetitive = repeats * REPETITIVE_SHARE >= samples;
    /* Counting would lose the order among NaNs of different bits. */
    return (!only_few || work->distinct <= MOST_FEW) && 100 * repeats >= COMMON_PERCENT * samples &&
           !lwi_kernels_for(sorter, range)->survey(keys, samples, range->order).nan;
}

/* Tallies a batch, appends its rare keys to `rare` and returns the new end of those. */
LWI_INLINE char *look_up(const common_keys *work, const char *keys, size_t count, size_t size,
                         uint32_t *tallies, char *rare) {
    uint32_t slots[LWI_SORT_BATCH];
    const char *fresh = rare;
    const uint64_t multiplier = work->multiplier;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        const uint64_t key = key_at(keys, i, size);
        const uint32_t slot = hash_of(key, multiplier);
        const size_t is_rare = work->slots[slot] != key;
        slots[i] = slot;
        memcpy(rare, &key, size);
        rare += is_rare * size;
    }
    lwi_tally(slots, (int)count, tallies, PITCH, keys, size);
    /* Taking the rare keys off again costs less than choosing a slot for every key. */
    const size_t rare_count = (size_t)(rare - fresh) / size;
    for (size_t i = 0; i < rare_count; i++) {
        tallies[slot_of(work, key_at(fresh, i, size))]--;
    }
    tallies[RARE] += (uint32_t)rare_count;
    return rare;
}

/* Tallies a batch if it has no rare keys, and says whether it did. */
static bool compare_batch(const common_keys *work, const char *keys, size_t count,
                          uint32_t *tallies) {
    const lwi_sorter *sorter = work->crew->sorter;
    uint32_t copies[MOST_COMPARED];
    for (size_t line = 0; line < count * sorter->key_size; line += LWI_CACHE_LINE) {
        lwi_prefetch(keys + line, 2 * count * sorter->key_size);
    }
    if (!sorter->kernels->integers[sorter->key_size]->count_copies(keys, (int)count, work->listed,
                                                                   work->distinct, copies)) {
        return false;
    }
    for (int i = 0; i < work->distinct; i++) {
        tallies[slot_of(work, work->listed[i])] += copies[i];
    }
    return true;
}

static int64_t *counts_of(const common_keys *work, int64_t piece) {
    return work->table + piece * LWI_SORT_MOST_BUCKETS;
}

/* Leaves a piece's rare keys at its start in scratch memory. */
static void count_piece(void *shared, int64_t task, int worker) {
    const common_keys *work = shared;
    const lwi_sorter *sorter = work->crew->sorter;
    const size_t size = sorter->key_size;
    const lwi_sort_range piece = lwi_crew_piece(work->crew, *work->range, task);
    uint32_t *tallies = (uint32_t *)lwi_crew_room(work->crew, worker);

    memset(tallies, 0, sizeof *tallies * LWI_TALLIES * PITCH);
    char *rare = lwi_keys_at(sorter, LWI_IN_SCRATCH, piece.begin);
    const bool few =
        work->distinct <=
        lwi_min(MOST_COMPARED, (int64_t)(COMPARED_VECTORS * sorter->kernels->vector_bytes / size));
    const char *rare_before = rare;
    for (int64_t done = 0; done < piece.count; done += LWI_SORT_BATCH) {
        const size_t count = (size_t)lwi_min(LWI_SORT_BATCH, piece.count - done);
        const char *keys = lwi_keys_at(sorter, piece.side, piece.begin + done);
        /* Comparing would be wasted on a batch with rare keys, so it waits for one without. */
        if (few && rare == rare_before && compare_batch(work, keys, count, tallies)) {
            continue;
        }
        rare_before = rare;
        rare = size == 2   ? look_up(work, keys, count, 2, tallies, rare)
               : size == 4 ? look_up(work, keys, count, 4, tallies, rare)
                           : look_up(work, keys, count, 8, tallies, rare);
    }
    lwi_sum_tallies(tallies, PITCH, counts_of(work, task));
}

static int64_t total_count(const common_keys *work, uint32_t slot, int64_t pieces) {
    int64_t total = 0;
    for (int64_t piece = 0; piece < pieces; piece++) {
        total += counts_of(work, piece)[slot];
    }
    return total;
}

/* Counting would lose the order between the two zeros. */
static bool has_negative_zero(const common_keys *work, int64_t pieces) {
    const lwi_sorter *sorter = work->crew->sorter;
    const uint64_t negative_zero = (uint64_t)1 << (8 * sorter->key_size - 1);
    bool found = work->slots[slot_of(work, negative_zero)] == negative_zero;
    for (int64_t piece = 0; piece < pieces && work->slots[slot_of(work, 0)] == 0; piece++) {
        const char *rare = lwi_keys_at(sorter, LWI_IN_SCRATCH,
                                       lwi_crew_piece(work->crew, *work->range, piece).begin);
        found |= lwi_kernels_for(sorter, work->range)
                     ->survey(rare, counts_of(work, piece)[RARE], work->range->order)
                     .negative_zero;
    }
    return found;
}

static void join_rare_keys(void *shared, int64_t task, int worker) {
    (void)worker;
    const common_keys *work = shared;
    const lwi_sorter *sorter = work->crew->sorter;
    memcpy(
        lwi_keys_at(sorter, LWI_IN_OUTPUT, total_count(work, RARE, task)),
        lwi_keys_at(sorter, LWI_IN_SCRATCH, lwi_crew_piece(work->crew, *work->range, task).begin),
        (size_t)counts_of(work, task)[RARE] * sorter->key_size);
}

/* The output and scratch memory swap roles, so that the sorted keys end in scratch. */
static lw_status sort_rare_keys(const common_keys *work, int64_t count) {
    lwi_sorter sorter = *work->crew->sorter;
    sorter.keys[LWI_IN_OUTPUT] = work->crew->sorter->keys[LWI_IN_SCRATCH];
    sorter.keys[LWI_IN_SCRATCH] = work->crew->sorter->keys[LWI_IN_OUTPUT];
    lwi_sort_crew crew = *work->crew;
    crew.sorter = &sorter;
    lwi_sort_range range = *work->range;
    range.side = LWI_IN_SCRATCH;
    range.count = count;
    range.repetitive = false;
    return count == 0 ? LW_OK : lwi_sort_range_with(crew, range);
}

static int64_t rank_of(const common_keys *work, const void *key) {
    int64_t rank = 0;
    lwi_kernels_for(work->crew->sorter, work->range)->ranks(key, 1, work->range->order, &rank);
    return rank;
}

static int64_t rare_keys_before(const common_keys *work, uint64_t key, int64_t low, int64_t high) {
    const int64_t rank = rank_of(work, &key);
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        if (rank_of(work, lwi_keys_at(work->crew->sorter, LWI_IN_SCRATCH, middle)) < rank) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* Lists the runs in the first room. `totals` is by slot. */
static void list_runs(common_keys *work, const int64_t *totals) {
    const size_t size = work->crew->sorter->key_size;
    uint64_t keys[SLOTS];
    int count = 0;
    for (int slot = 0; slot < SLOTS; slot++) {
        if (totals[slot] != 0) {
            memcpy((char *)keys + (size_t)count++ * size, &work->slots[slot], size);
        }
    }
    lwi_sort_loose_keys(work->crew, work->range, keys, count);
    common_run *runs = (common_run *)work->crew->rooms;
    int64_t before = 0;
    for (int run = 0; run < count; run++) {
        const uint64_t key = key_at(keys, (size_t)run, size);
        before = rare_keys_before(work, key, before, totals[RARE]);
        runs[run] = (common_run){key, totals[slot_of(work, key)], before};
    }
    runs[count] = (common_run){.rare_before = totals[RARE]};
    work->runs = runs;
    work->run_count = count + 1;
}

static void write_piece(void *shared, int64_t task, int worker) {
    (void)worker;
    const common_keys *work = shared;
    const lwi_sorter *sorter = work->crew->sorter;
    const lwi_sort_range piece = lwi_crew_piece(work->crew, *work->range, task);
    const int64_t end = piece.begin + piece.count;
    int64_t next = piece.begin;
    int64_t common_before = 0;
    for (const common_run *run = work->runs; run < work->runs + work->run_count; run++) {
        const int64_t run_begin = lwi_min(end, common_before + run->rare_before);
        if (next < run_begin) {
            memcpy(lwi_keys_at(sorter, LWI_IN_OUTPUT, next),
                   lwi_keys_at(sorter, LWI_IN_SCRATCH, next - common_before),
                   (size_t)(run_begin - next) * sorter->key_size);
            next = run_begin;
        }
        common_before += run->count;
        const int64_t run_end = lwi_min(end, common_before + run->rare_before);
        if (next < run_end) {
            lwi_write_copies(lwi_keys_at(sorter, LWI_IN_OUTPUT, next),
                             (size_t)(run_end - next) * sorter->key_size,
                             lwi_splat(run->key, (int)sorter->key_size));
            next = run_end;
        }
    }
}

lw_status lwi_sort_by_common_keys(const lwi_sort_crew *crew, lwi_sort_range *range, bool only_few,
                                  bool *sorted) {
    int64_t own_table[PITCH];
    common_keys work; /* not cleared: it is large, and most keys do not come this way */
    work.crew = crew;
    work.range = range;
    work.table = crew->table != NULL ? crew->table : own_table;
    *sorted = false;
    if (crew->sorter->key_size == 1 || !find_common_keys(&work, range, only_few)) {
        return LW_OK;
    }
    LWI_TRY(lwi_crew_pass(crew, range, count_piece, &work));
    const int64_t pieces = lwi_crew_pieces(crew, range->count);
    if (range->floats && has_negative_zero(&work, pieces)) {
        return LW_OK;
    }
    int64_t totals[PITCH];
    for (uint32_t slot = 0; slot <= RARE; slot++) {
        totals[slot] = total_count(&work, slot, pieces);
    }
    LWI_TRY(lwi_crew_pass(crew, range, join_rare_keys, &work));
    LWI_TRY(sort_rare_keys(&work, totals[RARE]));
    list_runs(&work, totals);
    *sorted = true;
    return lwi_crew_pass(crew, range, write_piece, &work);
}
