/* Matrices are cut into parts of rows and strips of columns, by their sizes alone. The parts'
 * results make a shorter matrix, which is reduced in turn. Several narrow rows are joined to make
 * one wide one. */
#include "cpu/convert.h"
#include "cpu/in_order.h"
#include "cpu/pool.h"
#include "reduce/products.h"
#include "reduce/strips.h"

enum {
    LEVELS = 2, /* of a part's tree above its leaves */
    TALL_PART = LWI_STRIP_ROWS * LWI_STRIP_ROWS * LWI_STRIP_ROWS,
    SHORT_PART = LWI_STRIP_ROWS * LWI_STRIP_ROWS,
    JOINED_BYTES = 1024,
    MOST_JOINED = TALL_PART / 2,
    FEWEST_FOLDED_ROWS = 4, /* after joining, since each lane then takes further work */
    FEWEST_SEARCHED_ROWS = 64,
    NUMBERED_ROWS = 248, /* whole steps whose numbers fit a byte, beside NO_ROW */
    NO_ROW = 0xff,
    TASK_BYTES = 64 << 10,
    THREAD_BYTES = 256 << 10,
};

/* Padded, because rows that are a page apart would share cache sets. */
typedef struct buffered_row {
    _Alignas(LWI_ALIGNMENT) char bytes[LWI_STRIP_BYTES + LWI_ALIGNMENT];
} buffered_row;

typedef struct fold_room {
    buffered_row levels[LEVELS][LWI_STRIP_ROWS];
    buffered_row widened[LWI_STRIP_ROWS];
    buffered_row joined;
} fold_room;

typedef struct place_room {
    buffered_row best;
    buffered_row numbers;
    int64_t rows[LWI_STRIP_BYTES];
} place_room;

typedef union room {
    fold_room fold;
    place_room place;
} room;

typedef struct plan {
    lwi_reduce_job job;
    bool places;
    bool last;    /* of equal winners */
    int64_t size; /* of an element */
    int64_t result_size;
    int64_t joined; /* rows that count as one */
    int64_t part_rows;
    int64_t parts; /* of a matrix */
    int64_t strip_columns;
    int64_t strips; /* of a part */
    int64_t pieces;
    int64_t task_pieces;
    uint64_t flip;
    lwi_value identity;
    lwi_fold_strip *fold;
    lwi_beat_strip *beat;
    char *results; /* a row for each part */
    room *rooms;
    const struct plan *twin; /* NULL, or one for the maxima of the same pieces */
} plan;

static lwi_strip some_rows(lwi_strip strip, int64_t first, int64_t most) {
    return (lwi_strip){strip.first + first * strip.pitch, lwi_min(most, strip.rows - first),
                       strip.pitch, strip.bytes};
}

static lwi_strip joined_rows(const plan *work, lwi_strip strip) {
    return (lwi_strip){strip.first, strip.rows / work->joined, strip.pitch * work->joined,
                       strip.bytes * work->joined};
}

static void widen(const plan *work, const char *elements, int64_t bytes, char *results) {
    if (work->size == work->result_size) {
        memcpy(results, elements, (size_t)bytes);
    } else {
        LWI_CPU(lwi_to_int64)
        (work->job.type, elements, bytes / work->size, (int64_t *)results);
    }
}

/* `widening` is how many times wider the results are than the strip's elements. */
static void fold_tree(const plan *work, fold_room *own, lwi_strip strip, int64_t widening,
                      lwi_value start, char *results) {
    if (strip.rows > LWI_STRIP_ROWS || widening > 1) {
        const bool leaf = strip.rows <= LWI_STRIP_ROWS;
        const bool top = strip.rows > SHORT_PART;
        const int64_t child_rows = leaf ? 1 : top ? SHORT_PART : LWI_STRIP_ROWS;
        buffered_row *children = leaf ? own->widened : own->levels[top];
        int64_t count = 0;
        for (; count * child_rows < strip.rows; count++) {
            const lwi_strip child = some_rows(strip, count * child_rows, child_rows);
            if (leaf) {
                widen(work, child.first, child.bytes, children[count].bytes);
            } else {
                fold_tree(work, own, child, widening, work->identity, children[count].bytes);
            }
        }
        strip = (lwi_strip){children->bytes, count, sizeof *children, strip.bytes * widening};
    }
    work->fold(work->flip, &strip, start, results);
}

static void fold_piece(const plan *work, fold_room *own, lwi_strip strip, char *results) {
    int64_t widening = work->result_size / work->size;
    if (work->joined > 1) {
        const lwi_strip wide = joined_rows(work, strip);
        const int64_t left = strip.rows - wide.rows * work->joined;
        char *buffer = own->joined.bytes;
        fold_tree(work, own, wide, widening, work->identity, buffer);
        widen(work, wide.first + wide.rows * wide.pitch, left * strip.bytes,
              buffer + wide.bytes * widening);
        const int64_t bytes = strip.bytes * widening;
        strip = (lwi_strip){buffer, work->joined + left, bytes, bytes};
        widening = 1;
    }
    fold_tree(work, own, strip, widening, work->parts == 1 ? work->job.initial : work->identity,
              results);
}

/* A number in the order of flipped elements, with NaN lowest and both zeros the same. */
LWI_INLINE int64_t score_at(const plan *work, const char *element) {
    const lw_type type = work->job.type;
    if (!lwi_is_float(type)) {
        const int64_t unused = 64 - 8 * work->size;
        return (int64_t)((lwi_read_value(type, element).u64 ^ work->flip) << unused);
    }
    const double number = lwi_float_at(type, element, 0);
    const int64_t bits = (lwi_value){.f64 = (work->flip != 0 ? -number : number) + 0.0}.i64;
    return isnan(number) ? INT64_MIN : bits < 0 ? bits ^ INT64_MAX : bits;
}

/* The best of some of a column's rows, which are listed `step` apart. */
static int64_t settle(const plan *work, const char *column, int64_t pitch, const int64_t *rows,
                      int64_t count, int64_t step) {
    int64_t winner = rows[0];
    int64_t least = score_at(work, column + winner * pitch);
    for (int64_t i = 1; i < count; i++) {
        const int64_t row = rows[i * step];
        const int64_t score = score_at(work, column + row * pitch);
        if (score < least || (score == least && (row > winner) == work->last)) {
            winner = row;
            least = score;
        }
    }
    return winner;
}

/* The first of equal winners is the one that is met first, so the last is found backwards. */
static void find_rows(const plan *work, place_room *own, lwi_strip strip, int64_t first_row,
                      int64_t *rows) {
    const int64_t lanes = strip.bytes / work->size;
    const int64_t step = work->last ? -1 : 1;
    if (work->last) {
        first_row += strip.rows - 1;
        strip.first += (strip.rows - 1) * strip.pitch;
        strip.pitch = -strip.pitch;
    }
    const lwi_vector worst = lwi_splat(work->identity.u64 ^ work->flip, (int)work->size);
    for (int64_t at = 0; at < strip.bytes; at += LWI_VECTOR_BYTES) {
        lwi_store(own->best.bytes + at, worst);
    }
    for (int64_t begin = 0; begin < strip.rows; begin += NUMBERED_ROWS) {
        memset(own->numbers.bytes, begin == 0 ? 0 : NO_ROW,
               (size_t)lwi_round_up(strip.bytes, LWI_VECTOR_BYTES));
        for (int row = 0; row < lwi_min(NUMBERED_ROWS, strip.rows - begin); row += LWI_STRIP_ROWS) {
            const lwi_strip some = some_rows(strip, begin + row, LWI_STRIP_ROWS);
            work->beat(work->flip, &some, row, own->best.bytes, own->numbers.bytes);
        }
        const int64_t size = work->size;
        for (int64_t lane = 0; lane < lanes; lane++) {
            const uint8_t number = (uint8_t)own->numbers.bytes[lane * size];
            rows[lane] = number != NO_ROW ? first_row + step * (begin + number) : rows[lane];
        }
    }
}

static void place_piece(const plan *work, place_room *own, lwi_strip strip, int64_t first_row,
                        int64_t *places) {
    const lwi_strip wide = joined_rows(work, strip);
    if (work->joined == 1) {
        find_rows(work, own, strip, first_row, places);
        return;
    }
    /* Each lane of the wide rows gives a candidate, and the rows left over are candidates too. */
    const int64_t columns = strip.bytes / work->size;
    const int64_t joined = wide.rows > 0 ? work->joined : 0;
    const int64_t left = strip.rows - wide.rows * joined;
    if (joined > 0) {
        find_rows(work, own, wide, 0, own->rows);
    }
    for (int64_t i = 0; i < joined + left; i++) {
        for (int64_t *row = own->rows + i * columns; row < own->rows + (i + 1) * columns; row++) {
            *row = (i < joined ? *row : wide.rows - 1) * joined + i;
        }
    }
    for (int64_t column = 0; column < columns; column++) {
        places[column] = first_row + settle(work, strip.first + column * work->size, strip.pitch,
                                            own->rows + column, joined + left, columns);
    }
}

static void piece_task(void *shared, int64_t task, int worker) {
    const plan *work = shared;
    const lw_shape shape = work->job.shape;
    const int64_t end = lwi_min(work->pieces, (task + 1) * work->task_pieces);
    for (int64_t piece = task * work->task_pieces; piece < end; piece++) {
        const int64_t part = piece / work->strips;
        const int64_t column = piece % work->strips * work->strip_columns;
        const int64_t row = part % work->parts * work->part_rows;
        const int64_t first = (part / work->parts * shape.length + row) * shape.pitch + column;
        const lwi_strip strip = {(const char *)work->job.input + first * work->size,
                                 lwi_min(work->part_rows, shape.length - row),
                                 shape.pitch * work->size,
                                 lwi_min(work->strip_columns, shape.pitch - column) * work->size};
        const int64_t at = (part * shape.pitch + column) * work->result_size;
        room *own = &work->rooms[worker];
        if (work->places) {
            place_piece(work, &own->place, strip, row, (int64_t *)(work->results + at));
            continue;
        }
        for (const plan *each = work; each != NULL; each = each->twin) {
            fold_piece(each, &own->fold, strip, each->results + at);
        }
    }
}

static void settle_task(void *shared, int64_t task, int worker) {
    (void)worker;
    const plan *work = shared;
    const lwi_reduce_job *job = &work->job;
    const int64_t columns = job->shape.pitch;
    const int64_t end = lwi_min(job->shape.groups, (task + 1) * SHORT_PART);
    for (int64_t group = task * SHORT_PART; group < end; group++) {
        const int64_t before = group - group % columns;
        const int64_t first = before * job->shape.length + group % columns;
        const int64_t *rows = (const int64_t *)work->results + before * work->parts;
        ((int64_t *)job->output)[group] =
            settle(work, (const char *)job->input + first * work->size, columns * work->size,
                   rows + group % columns, work->parts, columns);
    }
}

static plan make_plan(const lwi_reduce_job *job) {
    const bool places = lwi_wants_places(job);
    const lw_shape shape = job->shape;
    const lw_type lane_type = places ? job->type : job->result_type;
    const int64_t lane_size = lwi_lane_size(lane_type);
    plan work = {.job = *job,
                 .places = places,
                 .last = job->wanted == LWI_LAST_PLACES,
                 .size = lwi_lane_size(job->type),
                 .result_size = lwi_lane_size(job->result_type),
                 .joined = lwi_min(MOST_JOINED, JOINED_BYTES / (shape.pitch * lane_size)),
                 .flip = lwi_order_flip(job->op, lane_type),
                 .identity = lwi_identity(job->op, lane_type),
                 .fold = LWI_CPU(lwi_choose_strip_fold)(job->op, lane_type),
                 .beat = LWI_CPU(lwi_choose_strip_beat)(lane_type),
                 .results = job->output};
    const int64_t fewest = places ? FEWEST_SEARCHED_ROWS : FEWEST_FOLDED_ROWS;
    work.joined = lwi_max(1, lwi_min(work.joined, shape.length / fewest));
    const bool tall = work.joined > 1 || work.result_size > work.size || places;
    work.part_rows = tall ? TALL_PART * work.joined : SHORT_PART;
    work.parts = lwi_max(1, lwi_divide_up(shape.length, work.part_rows));
    work.strips = lwi_divide_up(shape.pitch, LWI_STRIP_BYTES / lane_size);
    work.strip_columns = lwi_divide_up(shape.pitch, work.strips);
    work.strips = lwi_divide_up(shape.pitch, work.strip_columns);
    work.pieces = shape.groups / shape.pitch * work.parts * work.strips;
    const int64_t piece_rows = lwi_max(1, lwi_min(shape.length, work.part_rows));
    work.task_pieces = lwi_divide_up(TASK_BYTES, piece_rows * work.strip_columns * work.size);
    return work;
}

/* The job that reduces a plan's parts. */
static lwi_reduce_job next_stage(const plan *work) {
    lwi_reduce_job next = work->job;
    next.wanted = LWI_TOTALS;
    next.type = next.result_type;
    next.input = work->results;
    next.shape.length = work->parts;
    return next;
}

static lw_status reduce_in_stages(lw_context *context, const lwi_reduce_job *job) {
    const lw_shape shape = job->shape;
    plan plans[2];
    plan *work = plans;
    *work = make_plan(job);
    const int plan_count = job->wanted == LWI_BOUNDS ? 2 : 1;
    if (plan_count == 2) {
        lwi_reduce_job greatest = *job;
        greatest.op = LW_MAX;
        greatest.initial = lwi_identity(LW_MAX, job->type);
        greatest.output = job->maxima;
        plans[1] = make_plan(&greatest);
        work->twin = &plans[1];
    }
    const int64_t tasks = lwi_divide_up(work->pieces, work->task_pieces);
    const int workers = (int)lwi_min(
        tasks, lwi_workers(context, shape.groups * shape.length * work->size, THREAD_BYTES));
    const int64_t room_bytes = workers * (int64_t)sizeof(room);
    const int64_t result_bytes =
        work->parts > 1 ? shape.groups * work->parts * work->result_size : 0;
    LWI_TRY(lwi_host_scratch(context, (size_t)(room_bytes + plan_count * result_bytes),
                             (void *)&work->rooms));
    for (int i = 0; work->parts > 1 && i < plan_count; i++) {
        plans[i].results = (char *)work->rooms + room_bytes + i * result_bytes;
    }
    LWI_TRY(lwi_parallel(context, workers, tasks, piece_task, work));
    if (work->parts > 1 && work->places) {
        return lwi_parallel(context, workers, lwi_divide_up(shape.groups, SHORT_PART), settle_task,
                            work);
    }
    for (int i = 0; work->parts > 1 && i < plan_count; i++) {
        const lwi_reduce_job next = next_stage(&plans[i]);
        LWI_TRY(reduce_in_stages(context, &next));
    }
    return LW_OK;
}

static void fill_results(const lwi_reduce_job *job, lwi_value value, char *results) {
    const size_t size = lw_type_size(job->result_type);
    for (int64_t group = 0; results != NULL && group < job->shape.groups; group++) {
        memcpy(results + group * size, &value, size);
    }
}

lw_status LWI_CPU(lwi_reduce_columns)(lw_context *context, const void *untyped) {
    const lwi_reduce_job *job = untyped;
    if (job->shape.groups == 0 || job->shape.length == 0) {
        fill_results(job, job->initial, job->output);
        fill_results(job, lwi_identity(LW_MAX, job->type), job->maxima);
        return LW_OK;
    }
    LWI_TRY(reduce_in_stages(context, job));
    lwi_redo_nan_products(job);
    return LW_OK;
}
