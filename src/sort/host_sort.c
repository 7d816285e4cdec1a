/* Splitting a range by its keys until the parts are leaves.
 *
 * A split counts each piece's keys by bucket, then moves the pieces to the other side in order, so
 * it is stable. Neighbouring buckets are then tasks, except that the whole crew takes any very
 * large one. */
#include "sort/host_sort.h"

#include "sort/host_split.h"

/* With fewer keys in a vector, partitions pay only on keys that repeat or are very uneven. */
enum { PARTITION_LANES = 16 };

/* A sample may mislead, so only the first few levels are parted at one's pivots. */
enum { TILED_DEPTH = 3 };

enum { CELL_BITS = 16, LEAST_BUCKET = 12, TASKS_PER_THREAD = 16, KEYS_PER_TASK = 1 << 17 };

/* A way for one thread to finish keys without values, in place of splitting them down to leaves. */
typedef struct finisher {
    int64_t least_bucket;
    int64_t bucket; /* the size that a split aims at */
} finisher;

static const finisher halving = {20000, 1 << 17};
static const finisher spreading = {6000, 1 << 14};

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
    return (int)lwi_min(LWI_SORT_MOST_BUCKETS, work->range.count / LEAST_BUCKET);
}

static bool can_partition(const lwi_sorter *sorter) {
    return sorter->kernels->integers[sorter->key_size]->partition != NULL;
}

/* NULL if there is none for such keys. */
static const finisher *finisher_for(const lwi_sorter *sorter, const lwi_sort_range *range) {
    if (!lwi_keys_alone(sorter, range)) {
        return NULL;
    }
    if (can_partition(sorter) &&
        (range->repetitive ||
         sorter->kernels->vector_bytes / sorter->key_size >= PARTITION_LANES)) {
        return &halving;
    }
    return sorter->key_size >= sizeof(uint32_t) ? &spreading : NULL;
}

/* NULL unless the crew can finish this very range with it. */
static const finisher *finisher_at_hand(const lwi_sort_crew *crew, const lwi_sort_range *range) {
    const finisher *way = finisher_for(crew->sorter, range);
    if (way == NULL || crew->workers > 1) {
        return NULL;
    }
    const int64_t most = way == &halving ? LWI_SORT_LONGEST_TASK
                                         : LWI_SORT_SPREAD_BYTES / (int64_t)crew->sorter->key_size;
    return range->count <= most ? way : NULL;
}

static int64_t buckets_to_finish(split *work, const finisher *way) {
    const lwi_sorter *sorter = work->crew->sorter;
    /* A bucket of a quarter more than this is spread within a room, beside its table. */
    const int64_t fits = (int64_t)(sorter->room_bytes / (sorter->key_size + 1)) * 4 / 5;
    const int64_t aim = way == &spreading ? lwi_min(way->bucket, fits) : way->bucket;
    /* These are few, so the threads should each get as many. */
    const int64_t least = lwi_max(LWI_SORT_LEAST_BUCKETS, work->range.count / aim);
    const int64_t buckets = lwi_round_up(least + 1, work->crew->workers) - 1;
    work->leaf = work->range.count / buckets;
    return buckets;
}

static int64_t buckets_for_leaves(split *work) {
    const int64_t count = work->range.count;
    const int64_t most = most_buckets(work);
    work->leaf = LWI_SORT_SMALL_LEAF;
    while (work->leaf < LWI_SORT_LARGE_LEAF / 2 &&
           count > lwi_leaf_fill(work->leaf) * lwi_min(most, LWI_SORT_CHEAP_BUCKETS)) {
        work->leaf *= 2;
    }
    if (count > lwi_leaf_fill(work->leaf) * most) {
        work->leaf = LWI_SORT_LARGE_LEAF;
    }
    const int64_t buckets = lwi_divide_up(count, lwi_leaf_fill(work->leaf));
    return buckets <= most ? buckets
                           : lwi_max(LWI_SORT_CHEAP_BUCKETS, count / LWI_SORT_CACHED_BUCKET);
}

static void choose_buckets(split *work) {
    const finisher *way = finisher_for(work->crew->sorter, &work->range);
    const int64_t buckets =
        way != NULL && work->range.count >= LWI_SORT_LEAST_BUCKETS * way->least_bucket
            ? buckets_to_finish(work, way)
            : buckets_for_leaves(work);
    /* An odd number keeps equal buckets from starting in the same cache sets. */
    work->buckets = (int)lwi_min(most_buckets(work), lwi_max(LWI_SORT_LEAST_BUCKETS, buckets) | 1);
}

static void choose_scale(split *work, const lwi_key_survey *survey) {
    const lwi_sorter *sorter = work->crew->sorter;
    const lwi_sort_range *range = &work->range;
    const int most = most_buckets(work);
    lwi_key_scale *scale = &work->scale;
    *scale = lwi_fit_scale(sorter, range, survey, CELL_BITS);
    work->refinement = 1;
    if (scale->last_cell < (uint32_t)most) {
        work->buckets = (int)scale->last_cell + 1;
        work->finishes = true;
    } else if (lwi_choose_scale(sorter, range, survey, CELL_BITS, scale) > 1) {
        const int64_t room = lwi_min(most, range->count / LWI_SORT_LEAST_FILL) / work->buckets;
        work->refinement = (int)lwi_max(1, lwi_min(LWI_SORT_MOST_REFINEMENT, room));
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

static void settle_piece(void *shared, int64_t task, int worker) {
    (void)worker;
    const split *work = shared;
    lwi_settle(work->crew->sorter, lwi_crew_piece(work->crew, work->range, task));
}

/* A sample saves a pass over memory, unless it hints at a shortcut that needs the true range. */
static bool sample_suffices(const split *work, lwi_key_survey *survey) {
    const lwi_sorter *sorter = work->crew->sorter;
    if (work->range.side != LWI_IN_INPUT || work->range.count < LWI_SORT_SAMPLED_FROM) {
        return false;
    }
    uint64_t *keys = (uint64_t *)work->crew->rooms;
    lwi_take_sample(sorter, &work->range, LWI_SORT_SAMPLE, keys);
    *survey =
        lwi_kernels_for(sorter, &work->range)->survey(keys, LWI_SORT_SAMPLE, work->range.order);
    survey->sampled = true;
    const lwi_key_scale scale = lwi_fit_scale(sorter, &work->range, survey, CELL_BITS);
    return scale.last_cell >= (uint32_t)most_buckets(work) &&
           !lwi_worth_counting(sorter, &work->range, survey);
}

/* Tries the ways for keys whose numbers seem to suffice, and sets `sorted` if one of them served.
 */
static lw_status try_shortcuts(split *work, const lwi_key_survey *survey, bool *sorted) {
    const lwi_sort_crew *crew = work->crew;
    lwi_sort_range *range = &work->range;
    if (range->side == LWI_IN_INPUT) {
        const bool only_few = finisher_for(crew->sorter, range) == &halving;
        LWI_TRY(lwi_sort_by_common_keys(crew, range, only_few, sorted));
    }
    const finisher *way = survey->sampled ? NULL : finisher_at_hand(crew, range);
    if (!*sorted && way == &spreading) {
        *sorted = lwi_sort_by_spreading(crew, range, survey);
    }
    if (!*sorted && way != NULL && can_partition(crew->sorter)) {
        lwi_sort_by_halving(crew, *range, survey);
        *sorted = true;
    }
    if (!*sorted && finisher_for(crew->sorter, range) == &halving && crew->context != NULL &&
        range->side != LWI_IN_SCRATCH && range->depth < TILED_DEPTH) {
        return lwi_sort_by_tiles(crew, range, sorted);
    }
    return LW_OK;
}

static lw_status sort_after_survey(split *work) {
    const lwi_sort_crew *crew = work->crew;
    const bool finishable = finisher_at_hand(crew, &work->range) != NULL;
    lwi_key_survey survey;
    if (finishable || !sample_suffices(work, &survey)) {
        LWI_TRY(lwi_survey_range(crew, &work->range, &survey));
        if (lwi_worth_counting(crew->sorter, &work->range, &survey)) {
            return lwi_sort_by_counting(crew, &work->range, &survey);
        }
    }
    if (finishable && lwi_only_nans_intrude(crew->sorter, &work->range, &survey)) {
        lwi_sort_alone(crew, 0, lwi_set_nans_aside(crew->sorter, work->range));
        return LW_OK;
    }
    bool sorted = false;
    if (lwi_numbers_suffice(crew->sorter, &work->range, &survey)) {
        LWI_TRY(try_shortcuts(work, &survey, &sorted));
    }
    if (sorted) {
        return LW_OK;
    }
    choose_buckets(work);
    choose_scale(work, &survey);
    choose_target(work);
    LWI_TRY(move_to_buckets(work));
    return work->finishes ? lwi_crew_pass(crew, &work->range, settle_piece, work)
                          : sort_buckets(work);
}

lw_status lwi_sort_range_with(lwi_sort_crew crew, lwi_sort_range range) {
    crew.workers = lwi_sort_workers(crew.workers, range.count);
    split work;
    work.crew = &crew;
    work.range = range;
    LWI_TRY(lwi_check_order(&crew, &range, &work.finishes));
    if (work.finishes) {
        return lwi_crew_pass(&crew, &range, settle_piece, &work);
    }
    if (range.count > LWI_SORT_LARGE_LEAF) {
        return sort_after_survey(&work);
    }
    lwi_sort_leaf(crew.sorter, range, crew.rooms);
    return LW_OK;
}

void lwi_sort_alone(const lwi_sort_crew *crew, int worker, lwi_sort_range range) {
    const lwi_sort_crew alone = {
        .sorter = crew->sorter, .workers = 1, .rooms = lwi_crew_room(crew, worker)};
    if (range.count != 0) {
        (void)lwi_sort_range_with(alone, range);
    }
}
