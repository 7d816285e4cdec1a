/* Merging, a piece of the output at a time.
 *
 * A piece first checks that its shares of the inputs are sorted. So its loops follow the true merge
 * path and need no bounds checks. They have no branches either, and several run interleaved,
 * because each step waits for the one before. A step gives one key, or a vector of keys that have
 * no values. Floats are merged as stretches of integers. */
#include "cpu/first_bad.h"
#include "cpu/items.h"
#include "cpu/pool.h"
#include "merge/merge.h"
#include "sort/network_rows.h"

/* Tuning. Streams of a constant length share their address registers. */
enum {
    STREAMS = 4,
    STREAM_LENGTH = 250,
    ROUND = STREAMS * STREAM_LENGTH,
    PIECE = 16 * ROUND,
    OUTPUTS_PER_THREAD = 2 * PIECE
};

typedef struct merger {
    const lwi_merge_job *job;
    lwi_first_bad unsorted;
} merger;

/* How many of the first `outputs` come from a: the merge path of Odeh and others (2012). */
LWI_INLINE int64_t split_at(const lwi_merge_job *job, lwi_key_kind kind, int64_t outputs) {
    int64_t low = lwi_max(0, outputs - job->b_count);
    for (int64_t length = lwi_min(outputs, job->a_count) - low; length > 0; length /= 2) {
        const int64_t stride = length - length / 2;
        low += stride & -(int64_t)lwi_merges_within(job, kind, low + stride - 1, outputs);
    }
    return low;
}

/* Whether each of keys begin..end is in order with the one before it. */
LWI_INLINE bool in_order(const void *keys, int64_t begin, int64_t end, lwi_key_kind kind,
                         lwi_key_order order) {
    unsigned descents = 0;
    for (int64_t i = lwi_max(begin, 1); i < end; i++) {
        const uint64_t earlier = lwi_number_at(keys, i - 1, kind, order);
        const uint64_t later = lwi_number_at(keys, i, kind, order);
        descents |= kind.size == 8 ? later < earlier : (uint32_t)later < (uint32_t)earlier;
    }
    return descents == 0;
}

LWI_INLINE uint64_t either(uint64_t takes_a, uint64_t a, uint64_t b) {
    return b ^ ((a ^ b) & (0 - takes_a));
}

/* Writes output `place`, when *taken of those before it came from a. */
LWI_INLINE void step(const lwi_merge_job *piece, int64_t place, int64_t *taken, uint8_t *from_a,
                     lwi_key_kind kind) {
    const uint64_t a = lwi_number_at(piece->a, *taken, kind, piece->order);
    const uint64_t b = lwi_number_at(piece->b, place - *taken, kind, piece->order);
    const uint64_t takes_a = a <= b;
    lwi_set_bits(piece->merged, kind.size, place, (a < b ? a : b) ^ piece->order.flip);
    from_a[place] = (uint8_t)takes_a;
    *taken += (int64_t)takes_a;
}

/* The same for a vector of outputs, when both inputs have a vector left. The lesser lanes of one
 * vector and the other's mirror image are those outputs, in bitonic order. */
LWI_INLINE void step_by_vector(const lwi_merge_job *piece, int64_t place, int64_t *taken,
                               int size) {
    const lw_type type = size == 8 ? LW_I64 : size == 4 ? LW_I32 : LW_I16;
    const int lanes = LWI_VECTOR_BYTES / size;
    const lwi_vector flip = lwi_splat(piece->order.flip ^ (uint64_t)1 << (8 * size - 1), size);
    const lwi_vector a = lwi_load((const char *)piece->a + *taken * size) ^ flip;
    const lwi_vector b = (lwi_vector)lwi_mirror_blocks(
        (lwi_u32s)(lwi_load((const char *)piece->b + (place - *taken) * size) ^ flip),
        LWI_VECTOR_BYTES / 2, size);
    *taken += lanes - __builtin_popcountll(lwi_less_bits(b, a, type));
    lwi_u32s sorted = (lwi_u32s)lwi_lesser(a, b, type);
    lwi_finish_lanes(type, &sorted, 1, lanes);
    lwi_store((char *)piece->merged + place * size, (lwi_vector)sorted ^ flip);
}

/* Merges keys without values until an input has less than a vector left. Returns the outputs. */
LWI_INLINE int64_t merge_vectors(lwi_merge_job piece, int64_t *of_a, lwi_key_kind kind) {
    const int lanes = LWI_VECTOR_BYTES / kind.size;
    const int64_t last_a = piece.a_count - lanes;
    const int64_t last_b = piece.b_count - lanes;
    const lwi_key_order order = piece.order;
    const uint64_t a_number = lwi_number_at(piece.a, last_a, kind, order);
    const uint64_t b_number = lwi_number_at(piece.b, last_b, kind, order);
    const int64_t safe = a_number <= b_number
                             ? last_a + lwi_bisect(piece.b, 0, last_b, a_number, false, kind, order)
                             : last_b + lwi_bisect(piece.a, 0, last_a, b_number, true, kind, order);
    const int64_t length = safe / STREAMS / lanes * lanes;
    int64_t taken[STREAMS] = {0};
    for (int64_t stream = 1; stream < STREAMS; stream++) {
        taken[stream] = split_at(&piece, kind, stream * length);
    }
    for (int64_t place = 0; place < length; place += lanes) {
#pragma GCC unroll STREAMS
        for (int64_t stream = 0; stream < STREAMS; stream++) {
            step_by_vector(&piece, place + stream * length, &taken[stream], kind.size);
        }
    }
    *of_a = taken[STREAMS - 1];
    int64_t place = STREAMS * length;
    for (; place <= safe; place += lanes) {
        step_by_vector(&piece, place, of_a, kind.size);
    }
    return place;
}

/* Neither input runs out before `count` outputs. The last round may overlap the one before. */
LWI_INLINE void interleave(lwi_merge_job piece, int64_t count, uint8_t *from_a, lwi_key_kind kind) {
    int64_t taken[STREAMS] = {0};
    for (int64_t place = 0; count < ROUND && place < count; place++) {
        step(&piece, place, &taken[0], from_a, kind);
    }
    for (int64_t done = 0; count >= ROUND && done < count; done += ROUND) {
        const int64_t first = lwi_min(done, count - ROUND);
        for (int64_t stream = 0; stream < STREAMS; stream++) {
            taken[stream] = split_at(&piece, kind, first + stream * STREAM_LENGTH);
        }
        for (int64_t place = first; place < first + STREAM_LENGTH; place++) {
#pragma GCC unroll STREAMS
            for (int64_t stream = 0; stream < STREAMS; stream++) {
                step(&piece, place + stream * STREAM_LENGTH, &taken[stream], from_a, kind);
            }
        }
    }
}

/* For values of up to 8 bytes. */
LWI_INLINE void move_words(lwi_merge_job piece, size_t count, const uint8_t *from_a, size_t size) {
    size_t taken = 0;
    for (size_t place = 0; place < count; place++) {
        uint64_t a = 0;
        uint64_t b = 0;
        memcpy(&a, (const char *)piece.a_values + taken * size, size);
        memcpy(&b, (const char *)piece.b_values + (place - taken) * size, size);
        const uint64_t takes_a = from_a[place];
        const uint64_t value = either(takes_a, a, b);
        memcpy((char *)piece.merged_values + place * size, &value, size);
        taken += takes_a;
    }
}

static void move_items(lwi_merge_job piece, size_t count, const uint8_t *from_a, size_t size) {
    const char *sources[] = {piece.b_values, piece.a_values};
    for (size_t place = 0; place < count; place++) {
        lwi_copy_item((char *)piece.merged_values + place * size, sources[from_a[place]], size);
        sources[from_a[place]] += size;
    }
}

static void *advanced(const void *array, int64_t items, size_t size) {
    return array == NULL ? NULL : (char *)array + (size_t)items * size;
}

/* What is left of a merge after some of each input. */
static lwi_merge_job skip(lwi_merge_job job, int64_t of_a, int64_t of_b) {
    const size_t key_size = (size_t)job.kind.size;
    job.a = advanced(job.a, of_a, key_size);
    job.b = advanced(job.b, of_b, key_size);
    job.merged = advanced(job.merged, of_a + of_b, key_size);
    job.a_values = advanced(job.a_values, of_a, job.value_size);
    job.b_values = advanced(job.b_values, of_b, job.value_size);
    job.merged_values = advanced(job.merged_values, of_a + of_b, job.value_size);
    job.a_count -= of_a;
    job.b_count -= of_b;
    return job;
}

static void move_values(const lwi_merge_job *piece, size_t count, const uint8_t *from_a) {
    if (piece->value_size == 4) {
        move_words(*piece, count, from_a, 4);
    } else if (piece->value_size == 8) {
        move_words(*piece, count, from_a, 8);
    } else if (piece->value_size != 0) {
        move_items(*piece, count, from_a, piece->value_size);
    }
}

/* Outputs the first `of_a` or `of_b`, of which one is 0. */
static void copy_run(lwi_merge_job job, int64_t of_a, int64_t of_b) {
    const size_t count = (size_t)(of_a + of_b);
    if (count != 0) {
        memcpy(job.merged, of_a != 0 ? job.a : job.b, count * (size_t)job.kind.size);
    }
    if (count != 0 && job.value_size != 0) {
        memcpy(job.merged_values, of_a != 0 ? job.a_values : job.b_values, count * job.value_size);
    }
}

/* Merges sorted integers, neither input empty, until one runs out. Returns what is left. */
LWI_INLINE lwi_merge_job merge_overlap(lwi_merge_job piece, lwi_key_kind kind) {
    const lwi_key_order order = piece.order;
    const uint64_t last_a = lwi_number_at(piece.a, piece.a_count - 1, kind, order);
    const uint64_t last_b = lwi_number_at(piece.b, piece.b_count - 1, kind, order);
    const int64_t of_a = lwi_bisect(piece.a, 0, piece.a_count, last_b, true, kind, order);
    const int64_t of_b = lwi_bisect(piece.b, 0, piece.b_count, last_a, false, kind, order);
    if (of_a == 0 || of_b == 0) {
        copy_run(piece, of_a, of_b);
    } else {
        uint8_t from_a[PIECE];
        interleave(piece, of_a + of_b, from_a, kind);
        move_values(&piece, (size_t)(of_a + of_b), from_a);
    }
    return skip(piece, of_a, of_b);
}

LWI_INLINE void merge_integers_as(lwi_merge_job piece, lwi_key_kind kind) {
    if (kind.size > 1 && LWI_VECTOR_BYTES > 16 && piece.value_size == 0 &&
        lwi_min(piece.a_count, piece.b_count) >= LWI_VECTOR_BYTES / kind.size) {
        int64_t of_a = 0;
        const int64_t outputs = merge_vectors(piece, &of_a, kind);
        piece = skip(piece, of_a, outputs - of_a);
    }
    if (piece.a_count != 0 && piece.b_count != 0) {
        piece = merge_overlap(piece, kind);
    }
    copy_run(piece, piece.a_count, piece.b_count);
}

static void merge_integers(const lwi_merge_job *piece) {
    switch (piece->kind.size) {
    case 1:
        merge_integers_as(*piece, (lwi_key_kind){1, false});
        break;
    case 2:
        merge_integers_as(*piece, (lwi_key_kind){2, false});
        break;
    case 4:
        merge_integers_as(*piece, (lwi_key_kind){4, false});
        break;
    default:
        merge_integers_as(*piece, (lwi_key_kind){8, false});
    }
}

/* How many of the sorted keys have numbers up to `number`. It is nearly always none or all. */
static int64_t count_up_to(const lwi_merge_job *piece, const void *keys, int64_t count,
                           uint64_t number) {
    if (count == 0 || lwi_number_at(keys, 0, piece->kind, piece->order) > number) {
        return 0;
    }
    if (lwi_number_at(keys, count - 1, piece->kind, piece->order) <= number) {
        return count;
    }
    return lwi_bisect(keys, 0, count, number, true, piece->kind, piece->order);
}

/* Floats are four stretches: falling integers, zeros, rising integers and NaN. The keys are equal
 * within the second and the last, so there a's simply go first. */
static void merge_floats(lwi_merge_job rest) {
    const uint64_t all = rest.order.mask;
    const uint64_t zero = all ^ (all >> 1);
    const uint64_t ends[] = {zero - 1, zero, all - 1, all};
    for (int stretch = 0; rest.a_count + rest.b_count != 0; stretch++) {
        lwi_merge_job part = rest;
        part.a_count = count_up_to(&rest, rest.a, rest.a_count, ends[stretch]);
        part.b_count = count_up_to(&rest, rest.b, rest.b_count, ends[stretch]);
        if (stretch % 2 == 0) {
            part.order.flip = stretch == 0 ? all : 0;
            merge_integers(&part);
        } else {
            copy_run(part, part.a_count, 0);
            copy_run(skip(part, part.a_count, 0), 0, part.b_count);
        }
        rest = skip(rest, part.a_count, part.b_count);
    }
}

LWI_INLINE bool merge_as(const lwi_merge_job *job, int64_t begin, lwi_key_kind kind) {
    const lwi_key_order order = job->order;
    const int64_t end = lwi_min(begin + PIECE, job->a_count + job->b_count);
    const int64_t a_begin = split_at(job, kind, begin);
    const int64_t a_end = split_at(job, kind, end);
    if (a_end < a_begin || a_end - a_begin > end - begin ||
        !in_order(job->a, a_begin, a_end, kind, order) ||
        !in_order(job->b, begin - a_begin, end - a_end, kind, order)) {
        return false;
    }
    lwi_merge_job piece = skip(*job, a_begin, begin - a_begin);
    piece.a_count = a_end - a_begin;
    piece.b_count = end - begin - piece.a_count;
    if (kind.floating) {
        merge_floats(piece);
    } else {
        merge_integers(&piece);
    }
    return true;
}

static bool merge_from(const lwi_merge_job *job, int64_t begin) {
    switch (job->kind.floating ? -job->kind.size : job->kind.size) {
    case 1:
        return merge_as(job, begin, (lwi_key_kind){1, false});
    case 2:
        return merge_as(job, begin, (lwi_key_kind){2, false});
    case 4:
        return merge_as(job, begin, (lwi_key_kind){4, false});
    case 8:
        return merge_as(job, begin, (lwi_key_kind){8, false});
    case -4:
        return merge_as(job, begin, (lwi_key_kind){4, true});
    default:
        return merge_as(job, begin, (lwi_key_kind){8, true});
    }
}

static void merge_piece(void *shared, int64_t piece, int worker) {
    (void)worker;
    merger *work = shared;
    if (!merge_from(work->job, piece * PIECE)) {
        lwi_note_bad(&work->unsorted, 0);
    }
}

lw_status LWI_CPU(lwi_merge)(lw_context *context, const void *job) {
    merger work = {job, LWI_NONE_BAD};
    const int64_t count = work.job->a_count + work.job->b_count;
    LWI_TRY(lwi_parallel(context, lwi_workers(context, count, OUTPUTS_PER_THREAD),
                         lwi_divide_up(count, PIECE), merge_piece, &work));
    return lwi_report_bad(&work.unsorted, LWI_NOT_SORTED);
}
