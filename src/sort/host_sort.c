/* Choosing how to sort a range. */
#include "sort/host_sort.h"

/* Tuning. */
enum {
    PARTITION_LANES = 16, /* with fewer, partitions pay only on keys that repeat or are uneven */
    SAMPLED_FROM = 1 << 18,
    TILED_DEPTH =
        3 /* a sample may mislead, so deeper ranges are split, which always narrows them */
};

static bool can_partition(const lwi_sorter *sorter) {
    return sorter->kernels->integers[sorter->key_size]->partition != NULL;
}

static lwi_finisher finisher_for(const lwi_sorter *sorter, const lwi_sort_range *range) {
    if (!lwi_keys_alone(sorter, range)) {
        return LWI_BY_LEAVES;
    }
    const size_t lanes = sorter->kernels->vector_bytes / sorter->key_size;
    if (can_partition(sorter) && (lanes >= PARTITION_LANES || range->repetitive)) {
        return LWI_BY_HALVING;
    }
    return sorter->key_size >= sizeof(uint32_t) ? LWI_BY_SPREADING : LWI_BY_LEAVES;
}

/* Whether the crew can halve or spread this very range. */
static bool can_finish(const lwi_sort_crew *crew, const lwi_sort_range *range) {
    const lwi_finisher way = finisher_for(crew->sorter, range);
    const int64_t most = way == LWI_BY_HALVING
                             ? LWI_SORT_LONGEST_TASK
                             : LWI_SORT_SPREAD_BYTES / (int64_t)crew->sorter->key_size;
    return way != LWI_BY_LEAVES && crew->workers == 1 && range->count <= most;
}

/* A sample saves a pass over memory, unless it hints at a shortcut that needs the true range. */
static bool sample_suffices(const lwi_sort_crew *crew, const lwi_sort_range *range,
                            lwi_key_survey *survey) {
    const lwi_sorter *sorter = crew->sorter;
    const bool halved = finisher_for(sorter, range) == LWI_BY_HALVING; /* which needs no scale */
    if (range->side != LWI_IN_INPUT ||
        range->count < (halved ? LWI_SORT_SHARED_FROM : SAMPLED_FROM)) {
        return false;
    }
    lwi_take_sample(sorter, range, LWI_SORT_SAMPLE, crew->rooms);
    *survey = lwi_kernels_for(sorter, range)->survey(crew->rooms, LWI_SORT_SAMPLE, range->order);
    survey->sampled = true;
    const lwi_key_scale scale = lwi_fit_scale(sorter, range, survey, LWI_SORT_CELL_BITS);
    return scale.last_cell >= LWI_SORT_MOST_BUCKETS && !lwi_worth_counting(sorter, range, survey);
}

/* Tries the ways for keys whose numbers seem to suffice, and says whether one of them served. */
static lw_status try_shortcuts(const lwi_sort_crew *crew, lwi_sort_range *range,
                               const lwi_key_survey *survey, bool *sorted) {
    if (range->side == LWI_IN_INPUT) {
        const bool only_few = finisher_for(crew->sorter, range) == LWI_BY_HALVING;
        LWI_TRY(lwi_sort_by_common_keys(crew, range, only_few, sorted));
        if (*sorted) {
            return LW_OK;
        }
    }
    const lwi_finisher way = finisher_for(crew->sorter, range);
    if (survey->sampled || !can_finish(crew, range)) {
        /* Tiles take one more pass over memory than a split, which a lone thread waits for. */
        const bool tiles = way == LWI_BY_HALVING && crew->context != NULL &&
                           (crew->workers > 1 || range->repetitive) &&
                           range->side != LWI_IN_SCRATCH && range->depth < TILED_DEPTH;
        return tiles ? lwi_sort_by_tiles(crew, range, sorted) : LW_OK;
    }
    *sorted = way == LWI_BY_SPREADING && lwi_sort_by_spreading(crew, range, survey);
    if (!*sorted && can_partition(crew->sorter)) {
        lwi_sort_by_halving(crew, *range, survey);
        *sorted = true;
    }
    return LW_OK;
}

static lw_status sort_after_survey(const lwi_sort_crew *crew, lwi_sort_range range) {
    const lwi_sorter *sorter = crew->sorter;
    const bool finishable = can_finish(crew, &range);
    lwi_key_survey survey;
    if (finishable || !sample_suffices(crew, &range, &survey)) {
        LWI_TRY(lwi_survey_range(crew, &range, &survey));
        if (lwi_worth_counting(sorter, &range, &survey)) {
            return lwi_sort_by_counting(crew, &range, &survey);
        }
    }
    if (finishable && lwi_only_nans_intrude(sorter, &range, &survey)) {
        lwi_sort_alone(crew, 0, lwi_set_nans_aside(sorter, range));
        return LW_OK;
    }
    bool sorted = false;
    if (lwi_numbers_suffice(sorter, &range, &survey)) {
        LWI_TRY(try_shortcuts(crew, &range, &survey, &sorted));
    }
    return sorted ? LW_OK
                  : lwi_sort_by_splitting(crew, &range, &survey, finisher_for(sorter, &range));
}

typedef struct settling {
    const lwi_sort_crew *crew;
    const lwi_sort_range *range;
} settling;

static void settle_piece(void *shared, int64_t task, int worker) {
    (void)worker;
    const settling *work = shared;
    lwi_settle(work->crew->sorter, lwi_crew_piece(work->crew, *work->range, task));
}

lw_status lwi_settle_with(const lwi_sort_crew *crew, const lwi_sort_range *range) {
    return lwi_crew_pass(crew, range, settle_piece, &(settling){crew, range});
}

lw_status lwi_sort_range_with(lwi_sort_crew crew, lwi_sort_range range) {
    crew.workers = lwi_sort_workers(crew.workers, range.count);
    bool ordered = false;
    LWI_TRY(lwi_check_order(&crew, &range, &ordered));
    if (ordered) {
        return lwi_settle_with(&crew, &range);
    }
    if (range.count > LWI_SORT_LARGE_LEAF) {
        return sort_after_survey(&crew, range);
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
