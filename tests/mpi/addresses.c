/* The vectors' choice of each key's rank, for more ranks than a test can start. */
#include "mpi/steps.h"

#include <stdio.h>

enum { KEYS = 5 * LWI_TIE_STRIDE + 7, MOST_RANKS = 300, DISTINCT = 50 };

/* Both ends of the range, so that some splitter has the highest number. */
static uint64_t number_of(int64_t step, int size) {
    return step < DISTINCT / 2 ? (uint64_t)step
                               : lwi_all_bits(size) - (uint64_t)(DISTINCT - 1 - step);
}

static int count_wrong(lw_context *context, lw_type type, int ranks) {
    const int size = (int)lw_type_size(type);
    static uint64_t keys[KEYS];
    static lwi_address addresses[KEYS];
    static lwi_splitter splitters[MOST_RANKS];
    for (int i = 0; i < KEYS; i++) {
        lwi_set_bits(keys, size, i, number_of(i * 37 % DISTINCT, size));
    }
    for (int rank = 1; rank < ranks; rank++) {
        const int place = rank * DISTINCT * 6 / ranks;
        splitters[rank - 1] =
            (lwi_splitter){number_of(place / 6, size), place % 6 * LWI_TIE_STRIDE};
    }
    const lwi_address_job job = {
        type,      lwi_kind_of(type), lwi_order_of(type, false), keys, KEYS, ranks,
        splitters, addresses};
    const lwi_backends backends = {{LWI_CPU_BACKENDS(lwi_address_keys)}, NULL};
    int wrong = lwi_run(context, &backends, &job, NULL, 0) != LW_OK;
    for (int i = 0; i < KEYS; i++) {
        const uint64_t number = lwi_bits_at(keys, size, i);
        int passed = 0;
        for (const lwi_splitter *next = splitters; next < splitters + ranks - 1; next++) {
            passed += number > next->number || (number == next->number && i >= next->ties_from);
        }
        wrong += addresses[i] != passed;
    }
    return wrong;
}

int main(void) {
    static const int sizes[] = {2, 3, 16, 17, 33, 64, 100, 128, 255, 256, MOST_RANKS};
    int wrong = 0;
    for (lw_isa isa = LW_ISA_BASELINE; isa <= LW_ISA_AVX512; isa++) {
        lw_context_options options;
        lw_context_options_init(&options);
        options.max_isa = isa;
        lw_context *context = NULL;
        wrong += lw_context_create(&options, &context) != LW_OK;
        for (int size = 0; size < LWI_COUNT_OF(sizes); size++) {
            for (lw_type type = LW_U8; type <= LW_U64; type += 2) {
                wrong += count_wrong(context, type, sizes[size]);
            }
        }
        lw_context_destroy(context);
    }
    (void)printf("%d keys went to the wrong rank\n", wrong);
    return wrong != 0;
}
