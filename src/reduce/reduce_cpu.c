/* Sharing groups out among threads, for every kind of reduction.
 *
 * A task is a stretch of sharing.h's line, one piece long. A group longer than a piece is cut into
 * pieces from its own start, each reduced by the task in which it starts, and their totals are
 * joined at the end. None of this depends on the number of threads.
 *
 * A job's reductions take turns on data that is in the cache, so memory is read once. */
#include "cpu/items.h"
#include "cpu/pool.h"
#include "cpu/sharing.h"
#include "reduce/products.h"
#include "reduce/search.h"

enum {
    PIECE_BYTES = 128 << 10,
    BATCH_BYTES = 8 << 10,
    BYTES_PER_THREAD = 512 << 10,
    CACHED_BYTES = 768 << 10, /* prefetching only slows the reading of an array up to this size */
    GROUP_COST = 4,
    LEAST_CONTEST_ROWS = 3,
    SHORT_KEY_ROW_BYTES = 12 * LWI_VECTOR_BYTES, /* a longer row is better read only once */
    PIECES_SEARCHED_LATE = 8, /* with so many, only the winning piece is searched, at the end */
};

_Static_assert(PIECE_BYTES <= (int)LWI_MOST_LOCATED_BYTES, "a piece is located in one call");

typedef struct reduction {
    lw_op op;
    lw_type result_type;
    lwi_fold fold;
    int64_t size; /* of an element */
    const char *input;
    const char *end;
    lwi_value initial;
    char *output;
    /* A key has these in place of an output. */
    const lwi_key *key;
    const lw_column *columns;
    const lwi_search *search;
    /* What the pieces of long groups came to. */
    char *piece_totals;
    int64_t *piece_places;
} reduction;

typedef struct reduce_work {
    lw_shape shape;
    reduction *reductions;
    int reduction_count;
    int64_t piece;     /* in elements */
    int64_t batch;     /* in groups */
    int64_t *last_cut; /* for each task, the group starting in it that was cut, or -1 */
} reduce_work;

typedef struct outcome {
    lwi_value total;
    int64_t place; /* of a key's winner */
} outcome;

static bool is_cached(const reduction *r) {
    return r->end - r->input <= CACHED_BYTES;
}

static outcome find_winner(const reduction *r, const char *keys, int64_t count, const char *end) {
    const lwi_value best = r->fold.kernels->total(r->fold.flip, keys, count, end);
    return (outcome){best, r->search->run(keys, count, end, best, r->key->ties == LW_TIES_LAST)};
}

static int64_t search_from(const reduction *r, int64_t begin, int64_t count, lwi_value wanted) {
    return r->search->run(r->input + begin * r->size, count, r->end, wanted,
                          r->key->ties == LW_TIES_LAST);
}

static outcome total_of(const reduction *r, int64_t begin, int64_t count) {
    const char *input = r->input + begin * r->size;
    return (outcome){r->fold.kernels->total(r->fold.flip, input, count, r->end), 0};
}

/* Reduces 1 element to a piece of them. A key's outcome is sure to have only its place. */
static outcome reduce_run(const reduction *r, int64_t begin, int64_t count) {
    if (r->key == NULL) {
        return total_of(r, begin, count);
    }
    const char *input = r->input + begin * r->size;
    outcome winner = {{.u64 = 0}, -1};
    if (count * r->size >= LWI_LOCATE_BYTES) {
        winner.place = r->search->locate(r->fold.flip, input, count, r->key->ties == LW_TIES_LAST,
                                         is_cached(r));
    }
    return winner.place >= 0 ? winner : find_winner(r, input, count, r->end);
}

/* An empty group gets `empty`, or zero bytes if that is NULL. */
static void fetch_winners(lw_shape shape, lw_column column, const void *empty, int64_t first,
                          int64_t count, const int64_t *places) {
    const size_t size = column.value_size;
    for (int64_t i = 0; i < count; i++) {
        char *winner = (char *)column.winners + (size_t)(first + i) * size;
        if (places[i] >= 0) {
            const int64_t place = lwi_group_begin(&shape, first + i) + places[i];
            lwi_copy_item(winner, (const char *)column.values + (size_t)place * size, size);
        } else if (empty != NULL) {
            memcpy(winner, empty, size);
        } else {
            memset(winner, 0, size);
        }
    }
}

static void fetch_all_winners(const reduce_work *work, const reduction *r, int64_t first,
                              int64_t count, const int64_t *places) {
    if (r->key->winners != NULL) {
        const lw_column keys = {r->input, (size_t)r->size, r->key->winners};
        fetch_winners(work->shape, keys, &r->initial, first, count, places);
    }
    for (int column = 0; column < r->key->column_count; column++) {
        fetch_winners(work->shape, r->columns[column], NULL, first, count, places);
    }
}

static void write_outcome(const reduce_work *work, const reduction *r, int64_t group,
                          outcome reduced) {
    if (r->key != NULL) {
        if (r->key->indices != NULL) {
            r->key->indices[group] = reduced.place;
        }
        fetch_all_winners(work, r, group, 1, &reduced.place);
        return;
    }
    const lwi_value initial = lwi_as_total(r->op, r->result_type, r->initial);
    lwi_value result = r->fold.kernels->join(r->fold.flip, initial, reduced.total);
    if (lwi_total_type(r->op, r->result_type) != r->result_type) {
        result = (lwi_value){.f32 = (float)result.f64};
    }
    const int64_t size = lwi_lane_size(r->result_type);
    memcpy(r->output + group * size, &result, (size_t)size);
}

/* Whether a key's winners in so many of these groups are best found together, in one pass. */
static bool suits_contest(const lw_shape *shape, const reduction *r, int64_t count) {
    const int64_t bytes = shape->length * r->size;
    return r->key != NULL && shape->kind == LW_ROWS && r->size > 1 && count >= LEAST_CONTEST_ROWS &&
           bytes > LWI_VECTOR_BYTES && bytes <= LWI_LONGEST_CONTEST_BYTES;
}

/* Says whether it found the winners. */
static bool hold_contest(const reduce_work *work, const reduction *r, int64_t first,
                         int64_t count) {
    const lw_shape *shape = &work->shape;
    if (!suits_contest(shape, r, count)) {
        return false;
    }
    const lwi_batch batch = {r->input + first * shape->pitch * r->size,
                             r->end,
                             NULL,
                             count,
                             shape->length,
                             shape->pitch};
    int64_t unwanted[LWI_BATCH_GROUPS];
    int64_t *places = r->key->indices != NULL ? r->key->indices + first : unwanted;
    if (!LWI_CPU(lwi_hold_contest)(r->key->type, r->fold.flip, &batch, r->key->ties == LW_TIES_LAST,
                                   is_cached(r), places)) {
        return false;
    }
    fetch_all_winners(work, r, first, count, places);
    return true;
}

/* Writes every group's results as if long ones were empty, and says whether there are any. */
static bool reduce_short_groups(const reduce_work *work, const reduction *r, int64_t first,
                                int64_t count) {
    const lw_shape *shape = &work->shape;
    lwi_batch batch = {r->input, r->end, NULL, count, shape->length, shape->pitch};
    if (shape->kind == LW_SEGMENTS) {
        batch.offsets = shape->offsets + first;
    } else if (shape->length * r->size <=
               (r->key != NULL ? SHORT_KEY_ROW_BYTES : LWI_SHORT_BYTES)) {
        batch.input += first * shape->pitch * r->size;
    } else {
        return true;
    }
    if (r->key == NULL) {
        char *results = r->output + first * lwi_lane_size(r->result_type);
        return r->fold.kernels->batch(r->fold.flip, &batch, r->initial, results);
    }
    char bests[LWI_BATCH_GROUPS * sizeof(lwi_value)];
    int64_t unwanted[LWI_BATCH_GROUPS];
    int64_t *places = r->key->indices != NULL ? r->key->indices + first : unwanted;
    const bool any_long = r->fold.kernels->batch(r->fold.flip, &batch, r->initial, bests);
    r->search->batch(&batch, bests, r->key->ties == LW_TIES_LAST, places);
    fetch_all_winners(work, r, first, count, places);
    return any_long;
}

/* Groups longer than a piece are left for later. */
static void reduce_groups(const reduce_work *work, int64_t first, int64_t end) {
    for (; first < end; first += work->batch) {
        const int64_t count = lwi_min(work->batch, end - first);
        for (int i = 0; i < work->reduction_count; i++) {
            const reduction *r = &work->reductions[i];
            if (hold_contest(work, r, first, count) ||
                !reduce_short_groups(work, r, first, count)) {
                continue;
            }
            for (int64_t group = first; group < first + count; group++) {
                const int64_t length = lwi_group_length(&work->shape, group);
                const bool is_long =
                    work->shape.kind == LW_ROWS || length * r->size > LWI_SHORT_BYTES;
                if (is_long && length <= work->piece) {
                    const int64_t begin = lwi_group_begin(&work->shape, group);
                    write_outcome(work, r, group, reduce_run(r, begin, length));
                }
            }
        }
    }
}

/* A group of n >= 2 pieces that starts in task t uses n slots from 2t. The next group starts in
 * task t + n - 1 or later, so their slots never meet. */
static int64_t first_slot(int64_t starting_task) {
    return 2 * starting_task;
}

static bool searched_late(const reduce_work *work, int64_t length) {
    return length >= PIECES_SEARCHED_LATE * work->piece;
}

/* Reduces the group's piece that starts in this task, and says whether there is one. */
static bool reduce_piece(const reduce_work *work, int64_t group, int64_t task) {
    const int64_t length = lwi_group_length(&work->shape, group);
    const int64_t starting_task = lwi_line_position(&work->shape, GROUP_COST, group) / work->piece;
    const int64_t at = (task - starting_task) * work->piece;
    if (length <= work->piece || at >= length) {
        return false;
    }
    const int64_t slot = first_slot(starting_task) + task - starting_task;
    const int64_t begin = lwi_group_begin(&work->shape, group) + at;
    const int64_t count = lwi_min(work->piece, length - at);
    for (int i = 0; i < work->reduction_count; i++) {
        const reduction *r = &work->reductions[i];
        const int64_t size = lwi_lane_size(lwi_total_type(r->op, r->result_type));
        const bool placed = r->key != NULL && !searched_late(work, length);
        const outcome reduced = placed ? reduce_run(r, begin, count) : total_of(r, begin, count);
        const void *total =
            placed ? r->input + (begin + reduced.place) * size : (const char *)&reduced.total;
        memcpy(r->piece_totals + slot * size, total, (size_t)size);
        r->piece_places[slot] = at + reduced.place;
    }
    return true;
}

static void reduce_task(void *shared, int64_t task, int worker) {
    (void)worker;
    const reduce_work *work = shared;
    const int64_t first = lwi_first_group_from(&work->shape, GROUP_COST, task * work->piece);
    const int64_t end = lwi_first_group_from(&work->shape, GROUP_COST, (task + 1) * work->piece);
    if (first > 0) {
        (void)reduce_piece(work, first - 1, task);
    }
    reduce_groups(work, first, end);
    const bool cut = first < end && reduce_piece(work, end - 1, task);
    if (work->last_cut != NULL) {
        work->last_cut[task] = cut ? end - 1 : -1;
    }
}

static void join_pieces(const reduce_work *work, const reduction *r, int64_t starting_task) {
    const int64_t group = work->last_cut[starting_task];
    const int64_t length = lwi_group_length(&work->shape, group);
    const int64_t pieces = lwi_divide_up(length, work->piece);
    const lw_type type = lwi_total_type(r->op, r->result_type);
    const char *totals = r->piece_totals + first_slot(starting_task) * lwi_lane_size(type);
    const char *end = totals + pieces * lwi_lane_size(type);
    outcome joined = {.place = 0};
    if (r->key != NULL) {
        joined = find_winner(r, totals, pieces, end);
        joined.place = r->piece_places[first_slot(starting_task) + joined.place];
        if (searched_late(work, length)) {
            const int64_t begin = lwi_group_begin(&work->shape, group) + joined.place;
            joined.place +=
                search_from(r, begin, lwi_min(work->piece, length - joined.place), joined.total);
        }
    } else {
        const lwi_fold fold = LWI_CPU(lwi_choose_fold)(r->op, type, type);
        joined.total = fold.kernels->total(fold.flip, totals, pieces, end);
    }
    write_outcome(work, r, group, joined);
}

static void join_task(void *shared, int64_t task, int worker) {
    (void)worker;
    const reduce_work *work = shared;
    for (int i = 0; work->last_cut[task] >= 0 && i < work->reduction_count; i++) {
        join_pieces(work, &work->reductions[i], task);
    }
}

static lw_status make_room_for_pieces(lw_context *context, reduce_work *work, int64_t tasks) {
    const int64_t slots = first_slot(tasks);
    void *memory = NULL;
    LWI_TRY(lwi_host_scratch(
        context, (size_t)(tasks + 2 * slots * work->reduction_count) * sizeof(int64_t), &memory));
    work->last_cut = memory;
    for (int64_t i = 0; i < work->reduction_count; i++) {
        work->reductions[i].piece_places = work->last_cut + tasks + 2 * i * slots;
        work->reductions[i].piece_totals = (char *)(work->reductions[i].piece_places + slots);
    }
    return LW_OK;
}

static lw_status run_reductions(lw_context *context, const lw_shape *shape, reduction *reductions,
                                int reduction_count) {
    if (shape->groups == 0 || reduction_count <= 0) {
        return LW_OK;
    }
    int64_t size = 1;
    for (int i = 0; i < reduction_count; i++) {
        size = lwi_max(size, reductions[i].size);
    }
    reduce_work work = {*shape,           reductions, reduction_count, PIECE_BYTES / size,
                        LWI_BATCH_GROUPS, NULL};
    int64_t longest = shape->length;
    if (shape->kind == LW_SEGMENTS) {
        LWI_TRY(LWI_CPU(lwi_measure_groups)(context, shape, &longest));
    } else if (shape->length == 0) {
        work.shape.pitch = 0; /* there is no array to step through */
    }
    const int64_t line = lwi_line_position(shape, GROUP_COST, shape->groups);
    if (line <= work.piece) {
        reduce_groups(&work, 0, shape->groups);
        return LW_OK;
    }
    /* A contest reads its rows only once, so they need not stay in the cache. */
    const bool reread = !suits_contest(shape, &reductions[0], shape->groups);
    while (reread && work.batch > 1 && line / shape->groups * size * work.batch > BATCH_BYTES) {
        work.batch /= 2;
    }
    const int64_t tasks = lwi_divide_up(line, work.piece);
    if (longest > work.piece) {
        LWI_TRY(make_room_for_pieces(context, &work, tasks));
    }
    const int workers = lwi_workers(context, line * size * reduction_count, BYTES_PER_THREAD);
    LWI_TRY(lwi_parallel(context, workers, tasks, reduce_task, &work));
    int64_t cut = 0;
    for (int64_t task = 0; work.last_cut != NULL && task < tasks; task++) {
        cut += work.last_cut[task] >= 0;
    }
    return cut > 0 ? lwi_parallel(context, (int)lwi_min(workers, cut), tasks, join_task, &work)
                   : LW_OK;
}

/* Field by field, because building the struct and copying it would show in a small call. */
static void plan_reduction(reduction *r, lw_op op, lw_type type, lw_type result_type,
                           const void *input, const lw_shape *shape, void *output) {
    r->op = op;
    r->result_type = result_type;
    r->fold = LWI_CPU(lwi_choose_fold)(op, type, result_type);
    r->size = lwi_lane_size(type);
    r->input = input != NULL ? input : "";
    r->end = r->input + lwi_extent(*shape) * r->size;
    r->initial = lwi_identity(op, result_type);
    r->output = output;
    r->key = NULL;
}

static void plan_key(reduction *r, const lwi_key *key, const lw_column *columns,
                     const lw_shape *shape) {
    plan_reduction(r, key->op, key->type, key->type, key->keys, shape, NULL);
    r->key = key;
    r->columns = columns;
    r->search = LWI_CPU(lwi_choose_search)(key->type);
}

lw_status LWI_CPU(lwi_reduce)(lw_context *context, const void *untyped) {
    const lwi_reduce_job *job = untyped;
    reduction reductions[2];
    if (lwi_wants_places(job)) {
        const lwi_key key = lwi_key_of(job);
        plan_key(reductions, &key, NULL, &job->shape);
        return run_reductions(context, &job->shape, reductions, 1);
    }
    plan_reduction(reductions, job->op, job->type, job->result_type, job->input, &job->shape,
                   job->output);
    reductions->initial = job->initial;
    if (job->wanted == LWI_BOUNDS) {
        plan_reduction(&reductions[1], LW_MAX, job->type, job->type, job->input, &job->shape,
                       job->maxima);
    }
    LWI_TRY(run_reductions(context, &job->shape, reductions, job->wanted == LWI_BOUNDS ? 2 : 1));
    lwi_redo_nan_products(job);
    return LW_OK;
}

lw_status LWI_CPU(lwi_key_value)(lw_context *context, const void *untyped) {
    const lwi_key_value_job *job = untyped;
    reduction reductions[LW_MAX_KEYS];
    for (int i = 0; i < job->key_count; i++) {
        const lwi_key *key = &job->keys[i];
        plan_key(&reductions[i], key, job->columns + key->first_column, &job->shape);
    }
    return run_reductions(context, &job->shape, reductions, job->key_count);
}
