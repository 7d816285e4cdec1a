/* Splitting a range by its keys until the parts are leaves.
 *
 * A split counts each piece's keys by bucket, then moves the pieces to the other side in order, so
 * it is stable. Neighbouring buckets are then tasks, except that the whole crew takes any very
 * large one. */
#include "sort/host_sort.h"

#include "sort/host_split.h"

/* Tuning. Counts are in keys. */
enum {
    LEAST_BUCKETS = 64,    /* so each split settles six bits, which bounds the depth */
    CHEAP_BUCKETS = 256,   /* beyond this, doubling the leaves costs less */
    CACHED_BUCKET = 40000, /* the aim of a split that another will follow */
    SMALLEST_BUCKET = 12,
    LEAST_FILL = 128, /* extra buckets for skewed keys stop at this mean size */
    MOST_REFINEMENT = 4,
    TASKS_PER_THREAD = 16,
    KEYS_PER_TASK = 1 << 17
};

/* The buckets that suit each other way to finish. */
static const struct {
    int64_t least;
    int64_t aim;
} bucket_sizes[] = {[LWI_BY_HALVING] = {20000, 1 << 17}, [LWI_BY_SPREADING] = {6000, 1 << 14}};

typedef struct split {
    const lwi_sort_crew *crew;
    lwi_sort_range range;
    lwi_key_scale scale; /* its words are the bucket numbers */
    int buckets;
    int refinement;   /* keys are counted in this many times the buckets that even ones need */
    int64_t leaf;     /* the size aimed at, up to which neighbouring buckets are sorted as one */
    int64_t per_task; /* buckets */
    bool finishes;    /* the keys in each bucket are equal */
    lwi_sort_side target;
    char *target_keys; /* NULL if the keys are not moved */
    int64_t *table;    /* each piece's counts, and then its places */
    int64_t starts[LWI_SORT_MOST_BUCKETS + 1];
} split;

/* Each bucket has a cost of its own, so few keys get few. */
static int most_buckets(const split *work) {
    return (int)lwi_min(LWI_SORT_MOST_BUCKETS, work->range.count / SMALLEST_BUCKET);
}

static int64_t buckets_to_finish(split *work, lwi_finisher way) {
    const lwi_sorter *sorter = work->crew->sorter;
    /* A bucket of a quarter more than this is spread within a room, beside its table. */
    const int64_t fits = (int64_t)(sorter->room_bytes / (sorter->key_size + 1)) * 4 / 5;
    const int64_t aim = lwi_min(bucket_sizes[way].aim, way == LWI_BY_SPREADING ? fits : INT64_MAX);
    /* These are few, so the threads should each get as many. */
    const int64_t least = lwi_max(LEAST_BUCKETS, work->range.count / aim);
    const int64_t buckets = lwi_round_up(least + 1, work->crew->workers) - 1;
    work->leaf = work->range.count / buckets;
    return buckets;
}

static int64_t buckets_for_leaves(split *work) {
    const int64_t count = work->range.count;
    const int64_t most = most_buckets(work);
    work->leaf = LWI_SORT_SMALL_LEAF;
    while (work->leaf < LWI_SORT_LARGE_LEAF / 2 &&
           count > lwi_leaf_fill(work->leaf) * lwi_min(most, CHEAP_BUCKETS)) {
        work->leaf *= 2;
    }
    if (count > lwi_leaf_fill(work->leaf) * most) {
        work->leaf = LWI_SORT_LARGE_LEAF;
    }
    const int64_t buckets = lwi_divide_up(count, lwi_leaf_fill(work->leaf));
    return buckets <= most ? buckets : lwi_max(CHEAP_BUCKETS, count / CACHED_BUCKET);
}

static void choose_buckets(split *work, lwi_finisher way) {
    const int64_t buckets =
        way != LWI_BY_LEAVES && work->range.count >= LEAST_BUCKETS * bucket_sizes[way].least
            ? buckets_to_finish(work, way)
            : buckets_for_leaves(work);
    /* An odd number keeps equal buckets from starting in the same cache sets. */
    work->buckets = (int)lwi_min(most_buckets(work), lwi_max(LEAST_BUCKETS, buckets) | 1);
}

static void choose_scale(split *work, const lwi_key_survey *survey) {
    const lwi_sorter *sorter = work->crew->sorter;
    const lwi_sort_range *range = &work->range;
    const int most = most_buckets(work);
    lwi_key_scale *scale = &work->scale;
    *scale = lwi_fit_scale(sorter, range, survey, LWI_SORT_CELL_BITS);
    work->refinement = 1;
    work->finishes = scale->last_cell < (uint32_t)most;
    if (work->finishes) {
        work->buckets = (int)scale->last_cell + 1;
    } else if (lwi_choose_scale(sorter, range, survey, LWI_SORT_CELL_BITS, scale) > 1) {
        const int64_t room = lwi_min(most, range->count / LEAST_FILL) / work->buckets;
        work->refinement = (int)lwi_max(1, lwi_min(MOST_REFINEMENT, room));
    }
    lwi_aim_scale(scale, work->buckets, work->refinement);
    work->buckets *= work->refinement;
}

/* An argsort has one array of keys. They go by way of the thread's spare keys if they fit, and
 * otherwise are fetched again from the input by their positions. */
static void choose_target(split *work) {
    const lwi_sort_crew *crew = work->crew;
    const lwi_sorter *sorter = crew->sorter;
    const lwi_sort_side side = work->range.side;
    const bool output_free =
        sorter->keys[side] != sorter->keys[LWI_IN_OUTPUT] &&
        (sorter->value_size == 0 || sorter->values[side] != sorter->values[LWI_IN_OUTPUT]);
    /* Keys without values are finished in place, so they need not pass through scratch. */
    const bool direct = output_free && (work->finishes || sorter->value_size == 0);
    work->target = side == LWI_IN_SCRATCH || direct ? LWI_IN_OUTPUT : LWI_IN_SCRATCH;
    work->target_keys = lwi_keys_at(sorter, work->target, work->range.begin);
    if (sorter->argsort && work->finishes) {
        work->target_keys = NULL;
    } else if (sorter->argsort && side != LWI_IN_INPUT) {
        const bool fits = crew->workers == 1 && work->range.count <= sorter->spare_keys;
        work->target_keys = fits ? crew->rooms + sorter->room_bytes : NULL;
    }
}

static void count_piece(void *shared, int64_t task, int worker) {
    const split *work = shared;
    const lwi_sorter *sorter = work->crew->sorter;
    const lwi_sort_range piece = lwi_crew_piece(work->crew, work->range, task);
    const size_t pitch = (size_t)work->buckets;
    uint32_t *tallies = (uint32_t *)lwi_crew_room(work->crew, worker);
    memset(tallies, 0, LWI_TALLIES * pitch * sizeof *tallies);
    _Alignas(LWI_ALIGNMENT) uint32_t buckets[LWI_SORT_BATCH];
    for (int64_t done = 0; done < piece.count; done += LWI_SORT_BATCH) {
        const int count = (int)lwi_min(LWI_SORT_BATCH, piece.count - done);
        const char *keys = lwi_keys_at(sorter, piece.side, piece.begin + done);
        lwi_find_buckets(sorter, &piece, &work->scale, keys, count, buckets);
        lwi_tally(buckets, count, tallies, pitch, keys, sorter->key_size);
    }
    lwi_sum_tallies(tallies, pitch, work->table + task * LWI_SORT_MOST_BUCKETS);
}

static int64_t sum_of(const int64_t *counts, int terms) {
    int64_t sum = 0;
    for (int term = 0; term < terms; term++) {
        sum += counts[term];
    }
    return sum;
}

/* Moving to fewer buckets is faster, so the extra ones go if the first piece's keys are even. */
static void drop_extra_buckets(split *work) {
    const int refinement = work->refinement;
    const int buckets = work->buckets / refinement;
    const int64_t items = lwi_crew_piece(work->crew, work->range, 0).count;
    const int64_t crowd = items * 5 / 4 / buckets;
    int64_t crowded = 0;
    for (ptrdiff_t bucket = 0; bucket < buckets; bucket++) {
        const int64_t count = sum_of(work->table + bucket * refinement, refinement);
        crowded += count > crowd ? count : 0;
    }
    if (crowded > items / 4) {
        return;
    }
    for (int64_t piece = 0; piece < lwi_crew_pieces(work->crew, work->range.count); piece++) {
        int64_t *counts = work->table + piece * LWI_SORT_MOST_BUCKETS;
        for (ptrdiff_t bucket = 0; bucket < buckets; bucket++) {
            counts[bucket] = sum_of(counts + bucket * refinement, refinement);
        }
    }
    work->buckets = buckets;
    work->scale.multiplier /= (uint32_t)refinement;
}

static void find_places(split *work) {
    const int64_t pieces = lwi_crew_pieces(work->crew, work->range.count);
    int64_t start = 0;
    for (int bucket = 0; bucket < work->buckets; bucket++) {
        for (int64_t piece = 0; piece < pieces; piece++) {
            int64_t *entry = &work->table[piece * LWI_SORT_MOST_BUCKETS + bucket];
            const int64_t count = *entry;
            *entry = start;
            start += count;
        }
    }
}

static void move_piece(void *shared, int64_t task, int worker) {
    (void)worker;
    const split *work = shared;
    const lwi_sorter *sorter = work->crew->sorter;
    const lwi_sort_range piece = lwi_crew_piece(work->crew, work->range, task);
    char *target_values = lwi_values_at(sorter, work->target, work->range.begin);
    /* Positions that move alone take the keys' place. */
    const bool with_keys = work->target_keys != NULL;
    const lwi_split_target target = {
        .key_size = with_keys ? sorter->key_size : sorter->value_size,
        .value_size = with_keys ? sorter->value_size : 0,
        .keys = with_keys ? work->target_keys : target_values,
        .values = target_values,
        .places = work->table + task * LWI_SORT_MOST_BUCKETS,
    };
    _Alignas(LWI_ALIGNMENT) uint32_t buckets[LWI_SORT_BATCH];
    uint64_t positions[LWI_SORT_BATCH];
    for (int64_t done = 0; done < piece.count; done += LWI_SORT_BATCH) {
        const int count = (int)lwi_min(LWI_SORT_BATCH, piece.count - done);
        const void *keys = lwi_keys_at(sorter, piece.side, piece.begin + done);
        const void *values = lwi_values_at(sorter, piece.side, piece.begin + done);
        if (sorter->argsort && values == NULL) {
            lwi_write_positions(positions, sorter->value_size, piece.begin + done, count);
            values = positions;
        }
        lwi_find_buckets(sorter, &piece, &work->scale, keys, count, buckets);
        lwi_split_items(&target, buckets, with_keys ? keys : values, values, count);
    }
}

static void fetch_keys(void *shared, int64_t task, int worker) {
    (void)worker;
    const split *work = shared;
    const lwi_sorter sorter = *work->crew->sorter;
    const lwi_sort_range piece = lwi_crew_piece(work->crew, work->range, task);
    const void *positions = sorter.values[work->target];
    for (int64_t i = piece.begin; i < piece.begin + piece.count; i++) {
        const int64_t position = sorter.value_size == sizeof(uint32_t)
                                     ? ((const uint32_t *)positions)[i]
                                     : ((const int64_t *)positions)[i];
        lwi_copy_item(lwi_keys_at(&sorter, work->target, i),
                      lwi_keys_at(&sorter, LWI_IN_INPUT, position), sorter.key_size);
    }
}

static lw_status move_to_buckets(split *work) {
    const lwi_sort_crew *crew = work->crew;
    work->table = crew->context != NULL ? crew->table : work->starts + 1;
    LWI_TRY(lwi_crew_pass(crew, &work->range, count_piece, work));
    if (work->refinement > 1) {
        drop_extra_buckets(work);
    }
    find_places(work);
    LWI_TRY(lwi_crew_pass(crew, &work->range, move_piece, work));
    /* The last piece stopped where the buckets end. */
    const int64_t *ends =
        work->table + (lwi_crew_pieces(crew, work->range.count) - 1) * LWI_SORT_MOST_BUCKETS;
    memmove(work->starts + 1, ends, (size_t)work->buckets * sizeof *ends);
    work->starts[0] = 0;
    work->range.side = work->target;
    work->range.depth++;
    char *keys = lwi_keys_at(crew->sorter, work->target, work->range.begin);
    if (work->finishes || work->target_keys == keys) {
        return LW_OK;
    }
    if (work->target_keys == NULL) {
        return lwi_crew_pass(crew, &work->range, fetch_keys, work);
    }
    memcpy(keys, work->target_keys, (size_t)work->range.count * crew->sorter->key_size);
    return LW_OK;
}

static void join_small_buckets(split *work) {
    int joined = 0;
    for (int bucket = 1; bucket < work->buckets; bucket++) {
        const int64_t start = work->starts[bucket];
        if (start > work->starts[joined] &&
            work->starts[bucket + 1] - work->starts[joined] > work->leaf) {
            work->starts[++joined] = start;
        }
    }
    work->starts[++joined] = work->range.count;
    work->buckets = joined;
}

static lwi_sort_range bucket_range(const split *work, int64_t bucket) {
    lwi_sort_range range = work->range;
    range.begin += work->starts[bucket];
    range.count = work->starts[bucket + 1] - work->starts[bucket];
    return range;
}

static void sort_some_buckets(void *shared, int64_t task, int worker) {
    const split *work = shared;
    const int64_t end = lwi_min(work->buckets, (task + 1) * work->per_task);
    for (int64_t bucket = task * work->per_task; bucket < end; bucket++) {
        lwi_sort_range range = bucket_range(work, bucket);
        range.followed = bucket + 1 < end;
        if (!lwi_needs_crew(work->crew, &work->range, range.count)) {
            lwi_sort_alone(work->crew, worker, range);
        }
    }
}

static lw_status sort_buckets(split *work) {
    const lwi_sort_crew *crew = work->crew;
    join_small_buckets(work);
    if (crew->context == NULL) {
        work->per_task = work->buckets;
        sort_some_buckets(work, 0, 0);
        return LW_OK;
    }
    const int64_t tasks =
        lwi_max((int64_t)crew->workers * TASKS_PER_THREAD, work->range.count / KEYS_PER_TASK);
    work->per_task = lwi_max(1, work->buckets / tasks);
    LWI_TRY(lwi_parallel(crew->context, crew->workers, lwi_divide_up(work->buckets, work->per_task),
                         sort_some_buckets, work));
    for (int bucket = 0; bucket < work->buckets; bucket++) {
        const lwi_sort_range range = bucket_range(work, bucket);
        if (lwi_needs_crew(crew, &work->range, range.count)) {
            LWI_TRY(lwi_sort_range_with(*crew, range));
        }
    }
    return LW_OK;
}

lw_status lwi_sort_by_splitting(const lwi_sort_crew *crew, const lwi_sort_range *range,
                                const lwi_key_survey *survey, lwi_finisher way) {
    split work; /* not cleared: it is large */
    work.crew = crew;
    work.range = *range;
    choose_buckets(&work, way);
    choose_scale(&work, survey);
    choose_target(&work);
    LWI_TRY(move_to_buckets(&work));
    return work.finishes ? lwi_settle_with(crew, &work.range) : sort_buckets(&work);
}
