/* A stable radix sort of positions, least significant byte first, and then one gather. */
#include "sort/sort.h"

#include <string.h>

typedef struct entry {
    uint64_t number;
    int64_t position;
} entry;

static uint64_t number_at(const lwi_sort_job *job, size_t size, int64_t position) {
    uint64_t bits = 0;
    memcpy(&bits, (const char *)job->keys + position * size, size);
    return job->type == LW_F32   ? lwi_order_f32((uint32_t)bits, job->order)
           : job->type == LW_F64 ? lwi_order_f64(bits, job->order)
                                 : lwi_order_integer(bits, job->order);
}

static void gather(void *target, const char *source, size_t size, const entry *order, int64_t count,
                   char *spare) {
    for (int64_t i = 0; i < count; i++) {
        const void *item =
            source != NULL ? source + order[i].position * size : (const void *)&order[i].position;
        memcpy(spare + i * size, item, size);
    }
    memcpy(target, spare, count * size);
}

lw_status LWI_CPU(lwi_sort)(lw_context *context, const void *untyped) {
    const lwi_sort_job *job = untyped;
    const size_t size = lw_type_size(job->type);
    if (job->count == 0) {
        return LW_OK;
    }
    void *memory = NULL;
    LWI_TRY(lwi_host_scratch(context, 2 * job->count * sizeof(entry), &memory));
    entry *from = memory;
    entry *to = from + job->count;
    for (int64_t i = 0; i < job->count; i++) {
        from[i] = (entry){number_at(job, size, i), i};
    }
    for (size_t shift = 0; shift < 8 * size; shift += 8) {
        LWI_TRY(lwi_check_cancelled(context));
        int64_t starts[257] = {0};
        for (int64_t i = 0; i < job->count; i++) {
            starts[(uint8_t)(from[i].number >> shift) + 1]++;
        }
        for (int digit = 0; digit < 256; digit++) {
            starts[digit + 1] += starts[digit];
        }
        for (int64_t i = 0; i < job->count; i++) {
            to[starts[(uint8_t)(from[i].number >> shift)]++] = from[i];
        }
        entry *const emptied = from;
        from = to;
        to = emptied;
    }
    if (job->sorted_keys != NULL) {
        gather(job->sorted_keys, job->keys, size, from, job->count, (char *)to);
    }
    if (job->value_size != 0) {
        gather(job->sorted_values, job->values, job->value_size, from, job->count, (char *)to);
    }
    return LW_OK;
}
