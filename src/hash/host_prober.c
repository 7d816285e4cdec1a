/* One thread's keys on their way through a table. Most settle at their first bucket, straight from
 * the caller's arrays. The rest wait in a queue until they fill a batch. */
#include "cpu/simd.h"
#include "hash/host_probe.h"

enum {
    FOUND_FOR_EACH_ABSENT = 6, /* from here up, a batch's keys are mostly found */
    FIRST_ADDED = 128          /* a short first batch shows early whether they are */
};

typedef struct traveller {
    uint64_t code;
    uint64_t value;
    int64_t place;
    uint32_t bucket;
    uint32_t probes;
} traveller;

/* Room for a batch's keys, codes or values. */
typedef struct words {
    _Alignas(LWI_ALIGNMENT) uint64_t items[LWI_VISIT_KEYS + LWI_ALIGNMENT / sizeof(uint64_t)];
} words;

void lwi_open_prober(lwi_prober *prober, lwi_probing *step, lwi_probe_arrays arrays) {
    prober->step = step;
    prober->arrays = arrays;
    prober->first_bucket = 0;
    prober->bucket_count = step->job->table.buckets + 1;
    prober->deferred = NULL;
    prober->sketch = NULL;
    prober->tally = (lwi_table_tally){0};
    prober->batch.mostly_found = false;
    prober->queue.count = 0;
}

bool lwi_probing_stopped(const lwi_probing *step) {
    return __atomic_load_n(&step->tally.crowded, __ATOMIC_RELAXED) ||
           lwi_cancel_pending(step->context);
}

static void sketch_code(uint64_t *sketch, uint64_t code, int key_size) {
    const uint64_t bit = code >> (8 * key_size - LWI_SKETCH_LOG);
    sketch[bit / 64] |= (uint64_t)1 << bit % 64;
}

LWI_INLINE void sketch_codes(uint64_t *sketch, const void *codes, int count, int key_size) {
    for (int i = 0; i < count; i++) {
        sketch_code(sketch, lwi_word_at(codes, i, key_size), key_size);
    }
}

/* For a key that has run out of probes or left the prober's buckets. */
static void give_up(lwi_prober *prober, traveller key) {
    const lwi_table_job *job = prober->step->job;
    if (key.probes < job->probes) {
        __atomic_fetch_or(&prober->deferred[key.place / 64], (uint64_t)1 << key.place % 64,
                          __ATOMIC_RELAXED);
    } else if (job->step == LWI_SKETCH) {
        sketch_code(prober->sketch, key.code, job->table.key_size);
    } else if (lwi_adds_keys(job->step)) {
        __atomic_store_n(&prober->step->tally.crowded, true, __ATOMIC_RELAXED);
    }
}

/* What queueing needs, apart from the structures so that stores cannot seem to change it. */
typedef struct route {
    lwi_table table;
    uint32_t probes;
    uint32_t first_bucket;
    uint32_t bucket_count;
} route;

LWI_INLINE route route_of(const lwi_prober *prober, int key_size, int value_size) {
    const lwi_table_job *job = prober->step->job;
    route way = {job->table, job->probes, prober->first_bucket, prober->bucket_count};
    way.table.key_size = key_size;
    way.table.value_size = value_size;
    return way;
}

/* Puts a key at `position` in the queue, and returns the next position. */
LWI_INLINE int enqueue(lwi_prober *prober, const route *way, int position, traveller key) {
    if (key.probes == way->probes || key.bucket - way->first_bucket >= way->bucket_count) {
        give_up(prober, key);
        return position;
    }
    lwi_probe_queue *queue = &prober->queue;
    lwi_set_word(queue->codes, position, way->table.key_size, key.code);
    lwi_set_word(queue->values, position, way->table.value_size, key.value);
    queue->places[position] = key.place;
    queue->buckets[position] = key.bucket;
    queue->probes[position] = key.probes;
    return position + 1;
}

/* Queues the unsettled keys of a batch that came from the places at `begin`, or for -1 the queue.
 */
LWI_INLINE void pass_on_sized(lwi_prober *prober, const lwi_visit *batch, int64_t begin,
                              int key_size, int value_size) {
    const route way = route_of(prober, key_size, value_size);
    const lwi_probe_queue *queue = &prober->queue;
    const void *codes = batch->codes;
    const void *given = batch->given;
    const uint32_t *buckets = batch->buckets;
    int position = begin < 0 ? 0 : queue->count;
    for (int nth = 0, count = batch->unsettled_count; nth < count; nth++) {
        const int i = batch->unsettled[nth];
        traveller key = {lwi_word_at(codes, i, key_size), lwi_word_at(given, i, value_size),
                         begin < 0 ? queue->places[i] : begin + i,
                         .probes = begin < 0 ? queue->probes[i] + 1 : 1};
        key.bucket = lwi_next_bucket(&way.table, buckets[i], (uint32_t)key.code, key.probes);
        position = enqueue(prober, &way, position, key);
    }
    prober->queue.count = position;
}

LWI_INLINE void pass_on(lwi_prober *prober, const lwi_visit *batch, int64_t begin) {
    const lwi_table *table = &prober->step->job->table;
    if (table->key_size == 4 && table->value_size == 4) {
        pass_on_sized(prober, batch, begin, 4, 4);
    } else if (table->key_size == 8 && table->value_size == 8) {
        pass_on_sized(prober, batch, begin, 8, 8);
    } else {
        pass_on_sized(prober, batch, begin, table->key_size, table->value_size);
    }
}

/* The first empty slot that a key saw if it was absent, or else -1. */
static int slot_offered(uint32_t seen, int key_size) {
    const int slots = key_size == 4 ? LWI_CODE_BYTES / 4 : LWI_CODE_BYTES / 8;
    const int first = __builtin_ctz(seen | 1U << 2 * slots);
    return first >= slots && first < 2 * slots ? first - slots : -1;
}

static void visit(lwi_prober *prober, lwi_visit *batch) {
    const lwi_table_job *job = prober->step->job;
    prober->step->loops->visit(job, batch);
    const int found = batch->count - batch->unsettled_count - batch->absent;
    prober->tally.changed += job->step == LWI_ERASE ? found : batch->absent;
    prober->tally.buried += batch->buried;
    batch->mostly_found = found > FOUND_FOR_EACH_ABSENT * (batch->count - found);
    for (int i = 0; job->step == LWI_SKETCH && i < batch->count; i++) {
        if (slot_offered(batch->seen[i], job->table.key_size) >= 0) {
            sketch_code(prober->sketch, lwi_word_at(batch->codes, i, job->table.key_size),
                        job->table.key_size);
        }
    }
}

/* Lists the queued keys that took a slot beyond their nests. Those are the oldest in the queue. */
static void list_strays(lwi_prober *prober, const lwi_visit *batch) {
    lwi_probing *step = prober->step;
    const lwi_probe_queue *queue = &prober->queue;
    const int key_size = step->job->table.key_size;
    uint64_t strays[LWI_VISIT_KEYS];
    int64_t count = 0;
    for (int i = 0; i < queue->count && queue->probes[i] >= LWI_NESTS; i++) {
        const int slot = slot_offered(batch->seen[i], key_size);
        strays[count] = (uint64_t)queue->buckets[i] * (LWI_CODE_BYTES / key_size) + (uint64_t)slot;
        count += slot >= 0;
    }
    if (count != 0) {
        const int64_t first = __atomic_fetch_add(&step->stray_count, count, __ATOMIC_RELAXED);
        const int64_t listed = lwi_min(count, lwi_stray_room(step->job->count) - first);
        if (listed > 0) {
            memcpy(step->strays + first, strays, (size_t)listed * sizeof *strays);
        }
    }
}

static void deliver(const lwi_prober *prober, const lwi_visit *batch) {
    const int64_t *places = prober->queue.places;
    const lwi_probe_arrays arrays = prober->arrays;
    const int size = prober->step->job->table.value_size;
    const int count = batch->count;
    const void *held = batch->held;
    const uint8_t *found = batch->found;
    for (int i = 0; arrays.results != NULL && i < count; i++) {
        lwi_set_word(arrays.results, places[i], size, lwi_word_at(held, i, size));
    }
    for (int i = 0; found != NULL && i < count; i++) {
        arrays.found[places[i]] = found[i];
    }
}

/* Takes every queued key to its next bucket. */
static void advance_queue(lwi_prober *prober) {
    lwi_probe_queue *queue = &prober->queue;
    words held;
    uint8_t found[LWI_VISIT_KEYS];
    lwi_visit batch;
    batch.count = queue->count;
    batch.codes = queue->codes;
    batch.buckets = queue->buckets;
    batch.given = queue->values;
    batch.held = held.items;
    batch.found = prober->arrays.found != NULL ? found : NULL;
    batch.mostly_found = prober->batch.mostly_found;
    visit(prober, &batch);
    if (lwi_adds_keys(prober->step->job->step)) {
        list_strays(prober, &batch);
    }
    deliver(prober, &batch);
    pass_on(prober, &batch, -1);
}

static void make_room(lwi_prober *prober, int keys) {
    while (prober->queue.count + keys > LWI_VISIT_KEYS) {
        advance_queue(prober);
    }
}

static void start_batch(lwi_prober *prober, const void *keys, int64_t begin, int count) {
    const lwi_table_job *job = prober->step->job;
    const lwi_probe_loops *loops = prober->step->loops;
    const lwi_probe_arrays *arrays = &prober->arrays;
    const int64_t offset = begin * job->table.value_size;
    words codes;
    words values;
    _Alignas(LWI_ALIGNMENT) uint32_t buckets[LWI_VISIT_KEYS];
    loops->locate(&job->table, keys, count, codes.items, buckets);
    if (job->step == LWI_SKETCH && job->vacant) {
        job->table.key_size == 4 ? sketch_codes(prober->sketch, codes.items, count, 4)
                                 : sketch_codes(prober->sketch, codes.items, count, 8);
        return;
    }
    if (arrays->values == NULL && lwi_adds_keys(job->step)) {
        loops->count_up(job->table.value_size, job->first_value + (uint64_t)begin, count,
                        values.items);
    }
    lwi_visit *batch = &prober->batch;
    batch->count = count;
    batch->codes = codes.items;
    batch->buckets = buckets;
    batch->given = arrays->values != NULL ? arrays->values + offset : (char *)values.items;
    batch->held = arrays->results != NULL ? arrays->results + offset : (char *)values.items;
    batch->found = arrays->found != NULL ? arrays->found + begin : NULL;
    visit(prober, batch);
    make_room(prober, batch->unsettled_count);
    pass_on(prober, batch, begin);
}

void lwi_probe_keys(lwi_prober *prober, int64_t begin, int64_t end) {
    const lwi_probing *step = prober->step;
    const lwi_table_job *job = step->job;
    int most = lwi_adds_keys(job->step) ? FIRST_ADDED : LWI_VISIT_KEYS;
    for (; begin < end && !lwi_probing_stopped(step); begin += most, most = LWI_VISIT_KEYS) {
        const int count = (int)lwi_min(most, end - begin);
        const char *keys = prober->arrays.keys + begin * job->table.key_size;
        if (job->step == LWI_SKETCH) {
            words sampled;
            start_batch(prober, sampled.items, begin,
                        step->loops->sample(job, keys, count, sampled.items));
        } else {
            start_batch(prober, keys, begin, count);
        }
    }
}

LWI_INLINE void probe_slots_sized(lwi_prober *prober, int64_t begin, int64_t end, int key_size) {
    const lwi_table source = prober->step->job->source;
    const route way = route_of(prober, key_size, source.value_size);
    const uint64_t empty = lwi_low_bits(8 * key_size);
    const int slots = LWI_CODE_BYTES / key_size;
    int position = prober->queue.count;
    for (int64_t place = begin; place < end; place++) {
        const uint32_t number = (uint32_t)((uint64_t)place / slots);
        const int slot = (int)((uint64_t)place % slots);
        const char *bucket = source.memory + number * lwi_bucket_bytes(key_size, source.value_size);
        const uint64_t code = lwi_word_at(bucket, slot, key_size);
        const bool side = number == source.buckets;
        if (code != empty && (side || code != source.erased)) {
            const uint32_t top = (uint32_t)(code >> (8 * key_size - 32));
            const traveller pair = {
                code, lwi_word_at(bucket + LWI_CODE_BYTES, slot, source.value_size), place,
                side ? way.table.buckets : lwi_home_bucket(way.table.buckets, top), 0};
            position = enqueue(prober, &way, position, pair);
        }
    }
    prober->queue.count = position;
}

void lwi_probe_slots(lwi_prober *prober, int64_t begin, int64_t end) {
    enum { AT_ONCE = LWI_VISIT_KEYS / 2 };
    for (; begin < end; begin += AT_ONCE) {
        const int count = (int)lwi_min(AT_ONCE, end - begin);
        make_room(prober, count);
        if (prober->step->job->table.key_size == 4) {
            probe_slots_sized(prober, begin, begin + count, 4);
        } else {
            probe_slots_sized(prober, begin, begin + count, 8);
        }
    }
}

/* Queues one key at its first bucket. */
static void queue_key(lwi_prober *prober, int64_t place) {
    const lwi_table *table = &prober->step->job->table;
    const lwi_probe_arrays *arrays = &prober->arrays;
    const route way = route_of(prober, table->key_size, table->value_size);
    words codes;
    uint32_t buckets[LWI_ALIGNMENT / sizeof(uint32_t)];
    prober->step->loops->locate(table, arrays->keys + place * table->key_size, 1, codes.items,
                                buckets);
    traveller key = {lwi_word_at(codes.items, 0, table->key_size), .place = place,
                     .bucket = buckets[0]};
    key.value = arrays->values != NULL ? lwi_word_at(arrays->values, place, table->value_size) : 0;
    make_room(prober, 1);
    prober->queue.count = enqueue(prober, &way, prober->queue.count, key);
}

void lwi_probe_deferred(lwi_prober *prober, const uint64_t *deferred, int64_t places) {
    const bool adopting = prober->step->job->step == LWI_ADOPT;
    for (int64_t word = 0; word < lwi_divide_up(places, 64); word++) {
        for (uint64_t bits = deferred[word]; bits != 0; bits &= bits - 1) {
            const int64_t place = word * 64 + __builtin_ctzll(bits);
            if (lwi_probing_stopped(prober->step)) {
                return;
            }
            adopting ? lwi_probe_slots(prober, place, place + 1) : queue_key(prober, place);
        }
    }
}

void lwi_close_prober(lwi_prober *prober) {
    make_room(prober, LWI_VISIT_KEYS);
    lwi_table_tally *total = &prober->step->tally;
    if (prober->step->job->step != LWI_FIND) {
        __atomic_fetch_add(&total->changed, prober->tally.changed, __ATOMIC_RELAXED);
        __atomic_fetch_add(&total->buried, prober->tally.buried, __ATOMIC_RELAXED);
    }
}
