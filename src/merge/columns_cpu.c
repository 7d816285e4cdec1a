#include "cpu/pool.h"
#include "cpu/simd.h"
#include "merge/columns.h"

/* Tuning. */
enum { WORDS_PER_TASK = 1 << 14, ROWS_AHEAD = 32 };

static void pack_task(void *shared, int64_t task, int worker) {
    (void)worker;
    const lwi_word_columns packed = *(const lwi_word_columns *)shared;
    const int64_t end = lwi_min(packed.count, (task + 1) * WORDS_PER_TASK);
    for (int64_t place = task * WORDS_PER_TASK; place < end; place++) {
        if (!packed.rows_rise && place + ROWS_AHEAD < end) {
            const uint64_t row = lwi_bits_at(packed.rows, packed.row_size, place + ROWS_AHEAD);
            for (int i = 0; i < packed.field_count; i++) {
                lwi_prefetch(packed.fields[i].keys, row * (uint64_t)packed.fields[i].kind.size);
            }
        }
        lwi_pack_word(&packed, place);
    }
}

static void unpack_task(void *shared, int64_t task, int worker) {
    (void)worker;
    const lwi_word_columns packed = *(const lwi_word_columns *)shared;
    const int64_t end = lwi_min(packed.count, (task + 1) * WORDS_PER_TASK);
    for (int64_t place = task * WORDS_PER_TASK; place < end; place++) {
        lwi_unpack_word(&packed, place);
    }
}

lw_status LWI_CPU(lwi_convert_words)(lw_context *context, const void *job) {
    lwi_word_columns packed = *(const lwi_word_columns *)job;
    return lwi_parallel(context, lwi_workers(context, packed.count, WORDS_PER_TASK),
                        lwi_divide_up(packed.count, WORDS_PER_TASK),
                        packed.unpacks ? unpack_task : pack_task, &packed);
}
