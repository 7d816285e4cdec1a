/* The steps of a hash table on the CPU, in three layers: probe_cpu.c has the loops that visit one
 * bucket for each key of a batch, host_prober.c takes one thread's keys from bucket to bucket, and
 * host_probe.c and host_parts.c share the keys among threads. */
#ifndef LWI_HASH_HOST_PROBE_H
#define LWI_HASH_HOST_PROBE_H

#include "hash/evict.h"

enum { LWI_VISIT_KEYS = 1024 };

/* A batch of keys, each at one bucket. Codes and values have the table's sizes. */
typedef struct lwi_visit {
    int count;
    const void *codes;
    const uint32_t *buckets;
    const void *given; /* the values to store */
    void *held;        /* receives the values found or admitted; it may be `given` */
    uint8_t *found;    /* NULL, or receives whether each key was there */
    bool mostly_found; /* a hint */

    int absent; /* keys that were not there, in buckets that had an empty slot */
    int buried; /* slots marked as erased */
    int unsettled_count;
    uint16_t unsettled[LWI_VISIT_KEYS + LWI_ALIGNMENT]; /* the keys that must go on */
    /* For each key, a bit for the slot that held it, and above those a bit for each empty slot. */
    uint16_t seen[LWI_VISIT_KEYS + LWI_ALIGNMENT];
} lwi_visit;

/* Those with keys take up to LWI_VISIT_KEYS. Each may round its output up to LWI_ALIGNMENT bytes.
 */
typedef struct lwi_probe_loops {
    /* Finds the keys' codes as they are stored, and their first buckets. */
    void (*locate)(const lwi_table *table, const void *keys, int count, void *codes,
                   uint32_t *buckets);
    /* Finds the top half of each key's first bucket times `scale`. */
    void (*find_parts)(const lwi_table *table, const void *keys, int count, uint32_t scale,
                       uint32_t *parts);
    /* Copies the sampled keys, with up to a vector more, and returns how many. */
    int (*sample)(const lwi_table_job *job, const void *keys, int count, void *sampled);
    /* Writes the values first, first + 1 and so on. */
    void (*count_up)(int value_size, uint64_t first, int count, void *values);
    int64_t (*count_bits)(const uint64_t *words, int count);
    void (*visit)(const lwi_table_job *job, lwi_visit *batch);
    void (*evict)(lwi_evictor *evictor, const uint64_t *strays, int64_t count);
} lwi_probe_loops;

/* What the threads of one step share. */
typedef struct lwi_probing {
    const lwi_table_job *job;
    const lwi_probe_loops *loops;
    lw_context *context;
    lwi_table_tally tally; /* accessed atomically */
    int64_t stray_count;   /* likewise; it may pass the list's room */
    uint64_t *strays;
} lwi_probing;

/* Arrays in which a key has a place. The last three may be NULL. */
typedef struct lwi_probe_arrays {
    const char *keys;
    const char *values; /* NULL for the job's first value plus the place */
    char *results;
    uint8_t *found;
} lwi_probe_arrays;

/* The keys whose searches go on. Copies of a key stay in order, so the last one writes last. */
typedef struct lwi_probe_queue {
    int count;
    uint64_t codes[LWI_VISIT_KEYS];
    uint64_t values[LWI_VISIT_KEYS];
    int64_t places[LWI_VISIT_KEYS];
    uint32_t buckets[LWI_VISIT_KEYS];
    uint32_t probes[LWI_VISIT_KEYS]; /* made so far */
} lwi_probe_queue;

/* One thread's share of a step. It touches only its own buckets. A key that leaves them is
 * deferred, and so are its later copies, which meet the same full buckets. */
typedef struct lwi_prober {
    lwi_probing *step;
    lwi_probe_arrays arrays;
    uint32_t first_bucket;
    uint32_t bucket_count;
    uint64_t *deferred; /* a bit for each place */
    uint64_t *sketch;
    lwi_table_tally tally;
    lwi_visit batch;
    lwi_probe_queue queue;
} lwi_prober;

/* It starts with the whole table as its own. */
void lwi_open_prober(lwi_prober *prober, lwi_probing *step, lwi_probe_arrays arrays);

/* Both start keys on their way: those at places begin..end, or the pair in a slot of the job's
 * source, whose place is the slot's number. The first stops early if the step is to stop. */
void lwi_probe_keys(lwi_prober *prober, int64_t begin, int64_t end);
void lwi_probe_slots(lwi_prober *prober, int64_t begin, int64_t end);

/* Starts the keys that other probers have deferred, among the first `places`. */
void lwi_probe_deferred(lwi_prober *prober, const uint64_t *deferred, int64_t places);

/* Settles the keys that are on their way, and adds to the step's tally. */
void lwi_close_prober(lwi_prober *prober);

bool lwi_probing_stopped(const lwi_probing *step);

/* Runs a step that changes the table and has keys. */
lw_status lwi_change_table(lwi_probing *step);

lw_status lwi_probe_host(lw_context *context, const lwi_table_job *job,
                         const lwi_probe_loops *loops);

#endif
