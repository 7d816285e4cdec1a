#include "harness/linear.h"

#include "core/context.h"
#include "lanewise/listrank.h"
#include "lanewise/move.h"
#include "lanewise/tridiagonal.h"

enum { MOST_ELEMENTS = 1 << 26 };

/* The diagonals a, b and c, one after another. The input is d. */
static lw_status make_diagonals(const bench_work *work, void *side) {
    const lw_type type = work->what->type;
    const double diagonals[] = {-1, 2.5, -0.75};
    for (int i = 0; i < LWI_COUNT_OF(diagonals); i++) {
        const lwi_value value = type == LW_F32 ? (lwi_value){.f32 = (float)diagonals[i]}
                                               : (lwi_value){.f64 = diagonals[i]};
        char *diagonal = (char *)side + (size_t)(i * work->count) * lw_type_size(type);
        LWI_TRY(lw_fill(work->context, type, &value, work->count, diagonal));
    }
    return LW_OK;
}

static lw_status solve(const bench_work *work) {
    const size_t bytes = (size_t)work->count * lw_type_size(work->what->type);
    const char *a = work->side;
    return lw_solve_tridiagonal(work->context, work->what->type, a, a + bytes, a + 2 * bytes,
                                work->input, work->shape.length, work->shape.groups, work->output,
                                NULL);
}

const bench_extension bench_tridiagonal = {.run = solve,
                                           .make_side = make_diagonals,
                                           .side_size = 3 * sizeof(double),
                                           .most_elements = MOST_ELEMENTS,
                                           .alone = true};

static void write_list(int64_t count, uint32_t *next) {
    uint64_t node = bench_shuffled(0, count);
    for (int64_t rank = 1; rank < count; rank++) {
        node = next[node] = (uint32_t)bench_shuffled(rank, count);
    }
    next[node] = UINT32_MAX;
}

static lw_status make_list(const bench_work *work, void *side) {
    const size_t bytes = (size_t)work->count * sizeof(uint32_t);
    void *memory = NULL;
    LWI_TRY(lwi_host_allocate(work->context, bytes, &memory));
    write_list(work->count, memory);
    const lw_status status = lw_copy(work->context, memory, bytes, side);
    lwi_host_free(work->context, memory);
    return status;
}

static lw_status rank_list(const bench_work *work) {
    return lw_list_rank(work->context, LW_U32, work->side, work->count,
                        (int64_t)bench_shuffled(0, work->count), work->output);
}

const bench_extension bench_list_rank = {.run = rank_list,
                                         .make_side = make_list,
                                         .side_size = sizeof(uint32_t),
                                         .most_elements = MOST_ELEMENTS,
                                         .alone = true};
