/* What the CPU's two ways to find the top k share. */
#ifndef LWI_HOST_TOP_K_H
#define LWI_HOST_TOP_K_H

#include "top_k/top_k.h"

static inline size_t lwi_number_size(const lwi_key_rows *rows) {
    return rows->type == LW_I64 || rows->type == LW_U64 || rows->type == LW_F64 ? 8 : 4;
}

/* Writes the numbers of `count` keys from `begin` in a row. Past its end they are all ones. */
void LWI_CPU(lwi_number_keys)(const lwi_key_rows *rows, int64_t row, int64_t begin, int count,
                              char *numbers);

/* For at least one row, of fewer than 2^31 keys, and a k above 0. One thread reads each row. */
lw_status LWI_CPU(lwi_top_k_by_threshold)(lw_context *context, const lwi_top_k_job *job);

#endif
