/* Top-k where k is a large share of a long row, so that groups would rule out little.
 *
 * Vector partitions find a row's kth number, as in quickselect. A second pass lists the k keys up
 * to it, in their order, and a stable sort of those gives the answer. */
#include "top_k/host_top_k.h"

#include "cpu/items.h"
#include "cpu/pool.h"
#include "merge/keys.h"
#include "sort/host_partition.h"

/* Tuning. */
enum { BATCH = 1024, KEYS_PER_TASK = 1 << 15, KEYS_PER_THREAD = 1 << 15, SAMPLED_PIVOTS = 48 };

typedef struct listing {
    lwi_top_k_job job; /* with both outputs */
    int64_t rows_per_task;
    char *rooms;
    size_t room_bytes;
} listing;

/* The kth number, and how many of its copies are among the first k. */
typedef struct threshold {
    uint64_t number;
    int64_t copies;
} threshold;

/* Of three numbers, the one that is likely nearest the kth. */
LWI_INLINE uint64_t sampled_pivot(const char *numbers, int64_t count, int64_t k, int size) {
    const uint64_t a = lwi_bits_at(numbers, size, count / 4);
    const uint64_t b = lwi_bits_at(numbers, size, count / 2);
    const uint64_t c = lwi_bits_at(numbers, size, count - 1 - count / 4);
    const uint64_t lesser = a < b ? a : b;
    const uint64_t greater = a < b ? b : a;
    const uint64_t least = lesser < c ? lesser : c;
    const uint64_t greatest = greater < c ? c : greater;
    return 4 * k <= count ? least : 4 * k > 3 * count ? greatest : a ^ b ^ c ^ least ^ greatest;
}

/* Permutes the numbers. If samples keep misleading, it halves their range instead. */
LWI_INLINE threshold find_threshold(char *numbers, int64_t count, int64_t k, int size) {
    const uint64_t sign = (uint64_t)1 << (8 * size - 1);
    uint64_t low = 0;
    uint64_t high = lwi_all_bits(size);
    for (int turn = 0; low < high && count > 1; turn++) {
        uint64_t pivot =
            turn < SAMPLED_PIVOTS ? sampled_pivot(numbers, count, k, size) : low + (high - low) / 2;
        pivot += pivot == low;
        const int64_t lower =
            lwi_partition(size == 8 ? LW_I64 : LW_I32, numbers, count, sign, pivot ^ sign);
        if (k <= lower) {
            count = lower;
            high = pivot - 1;
        } else {
            numbers += lower * size;
            count -= lower;
            k -= lower;
            low = pivot;
        }
    }
    return (threshold){lwi_bits_at(numbers, size, 0), k};
}

/* Writes the positions of a row's first k keys, each as wide as a number, and a vector of litter.
 */
LWI_INLINE void list_positions(const lwi_key_rows *rows, int64_t row, threshold last, char *listed,
                               int size) {
    const lw_type type = size == 8 ? LW_I64 : LW_I32;
    const int lanes = LWI_VECTOR_BYTES / size;
    const lwi_vector sign = lwi_splat((uint64_t)1 << (8 * size - 1), size);
    const lwi_vector bound = lwi_splat(last.number, size) ^ sign;
    _Alignas(LWI_ALIGNMENT) char numbers[BATCH * sizeof(uint64_t)];
    for (int64_t begin = 0; begin < rows->shape.length; begin += BATCH) {
        const int count = (int)lwi_min(BATCH, lwi_round_up(rows->shape.length - begin, lanes));
        LWI_CPU(lwi_number_keys)(rows, row, begin, count, numbers);
        for (int64_t first = 0; first < count; first += lanes) {
            const lwi_vector some = lwi_load(numbers + first * size) ^ sign;
            uint64_t kept = lwi_less_bits(some, bound, type);
            for (uint64_t ties = lwi_equal_bits(some, bound, type); ties != 0 && last.copies > 0;
                 ties &= ties - 1) {
                kept |= ties & -ties;
                last.copies--;
            }
            lwi_store_kept(listed,
                           lwi_lane_numbers(size) | lwi_splat((uint64_t)(begin + first), size),
                           kept, size);
            listed += lwi_count_lanes(kept) * size;
        }
    }
}

LWI_INLINE void list_row(const lwi_top_k_job *job, int64_t row, char *room, int size) {
    const lwi_key_rows *rows = &job->rows;
    LWI_CPU(lwi_number_keys)(rows, row, 0, (int)rows->shape.length, room);
    list_positions(rows, row, find_threshold(room, rows->shape.length, job->k, size), room, size);
    const size_t key_size = lw_type_size(rows->type);
    const char *keys = (const char *)rows->keys + (size_t)(row * rows->shape.pitch) * key_size;
    char *top_keys = (char *)job->top_keys + (size_t)(row * job->k) * key_size;
    int64_t *indices = job->indices + row * job->k;
    for (int64_t pick = 0, k = job->k; pick < k; pick++) {
        const size_t position = lwi_bits_at(room, size, pick);
        indices[pick] = (int64_t)position;
        lwi_copy_item(top_keys + (size_t)pick * key_size, keys + position * key_size, key_size);
    }
}

static void list_rows(void *shared, int64_t task, int worker) {
    const listing *work = shared;
    char *room = work->rooms + (size_t)worker * work->room_bytes;
    const int64_t end = lwi_min(work->job.rows.shape.groups, (task + 1) * work->rows_per_task);
    for (int64_t row = task * work->rows_per_task; row < end; row++) {
        if (lwi_number_size(&work->job.rows) == 8) {
            list_row(&work->job, row, room, 8);
        } else {
            list_row(&work->job, row, room, 4);
        }
    }
}

lw_status LWI_CPU(lwi_top_k_by_threshold)(lw_context *context, const lwi_top_k_job *job) {
    const lw_shape shape = job->rows.shape;
    const int64_t picks = shape.groups * job->k;
    const int64_t row_bytes = shape.length * (int64_t)lwi_number_size(&job->rows);
    listing work = {*job, lwi_divide_up(KEYS_PER_TASK, shape.length),
                    .room_bytes =
                        (size_t)lwi_round_up(row_bytes + LWI_VECTOR_BYTES, LWI_ALIGNMENT)};
    const int64_t tasks = lwi_divide_up(shape.groups, work.rows_per_task);
    const int workers =
        (int)lwi_min(tasks, lwi_workers(context, shape.groups * shape.length, KEYS_PER_THREAD));
    const size_t index_bytes = job->indices == NULL ? (size_t)picks * sizeof *job->indices : 0;
    const size_t key_bytes =
        job->top_keys == NULL ? (size_t)picks * lw_type_size(job->rows.type) : 0;
    void *memory = NULL;
    LWI_TRY(lwi_host_scratch(context, (size_t)workers * work.room_bytes + index_bytes + key_bytes,
                             &memory));
    work.rooms = memory;
    char *spare = work.rooms + (size_t)workers * work.room_bytes;
    work.job.indices = job->indices != NULL ? job->indices : (int64_t *)spare;
    work.job.top_keys = job->top_keys != NULL ? job->top_keys : spare + index_bytes;
    LWI_TRY(lwi_parallel(context, workers, tasks, list_rows, &work));
    const lwi_segmented_job sort = {{.type = job->rows.type,
                                     .order = job->rows.order,
                                     .count = picks,
                                     .keys = work.job.top_keys,
                                     .sorted_keys = work.job.top_keys,
                                     .value_size = sizeof *job->indices,
                                     .values = work.job.indices,
                                     .sorted_values = work.job.indices},
                                    lw_rows(shape.groups, job->k, job->k)};
    return LWI_CPU(lwi_segmented_sort)(context, &sort);
}
