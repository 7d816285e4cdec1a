#include "harness/linear.h"

#include "core/context.h"
#include "lanewise/listrank.h"
#include "lanewise/move.h"
#include "lanewise/sparse.h"
#include "lanewise/tridiagonal.h"

enum { ROW_ENTRIES = 16, BAND = 64, MOST_ELEMENTS = 1 << 26 };

/* Writes `words` 32-bit words of the second input on the host. */
static lw_status make_words(const bench_work *work, void *side, int64_t words,
                            void (*write)(int64_t count, uint32_t *words)) {
    void *memory = NULL;
    LWI_TRY(lwi_host_allocate(work->context, (size_t)words * sizeof(uint32_t), &memory));
    write(work->count, memory);
    const lw_status status = lw_copy(work->context, memory, (size_t)words * sizeof(uint32_t), side);
    lwi_host_free(work->context, memory);
    return status;
}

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

/* The indices, near the diagonal, and then the offsets. The input is both the values and x. */
static void write_matrix(int64_t count, uint32_t *words) {
    for (int64_t entry = 0; entry < count; entry++) {
        words[entry] =
            (uint32_t)lwi_min(entry / ROW_ENTRIES + (int64_t)(bench_hash(entry) % BAND), count - 1);
    }
    for (int64_t row = 0; row <= lwi_divide_up(count, ROW_ENTRIES); row++) {
        words[count + row] = (uint32_t)lwi_min(row * ROW_ENTRIES, count);
    }
}

static lw_status make_matrix(const bench_work *work, void *side) {
    const int64_t words = work->count + lwi_divide_up(work->count, ROW_ENTRIES) + 1;
    return make_words(work, side, words, write_matrix);
}

static lw_status multiply(const bench_work *work) {
    const lw_csr matrix = {.rows = lwi_divide_up(work->count, ROW_ENTRIES),
                           .columns = work->count,
                           .entries = work->count,
                           .type = work->what->type,
                           .index_type = LW_U32,
                           .offset_type = LW_U32,
                           .values = work->input,
                           .indices = work->side,
                           .offsets = (const uint32_t *)work->side + work->count};
    return lw_spmv(work->context, &matrix, work->input, work->output, NULL);
}

const bench_extension bench_spmv = {.run = multiply,
                                    .make_side = make_matrix,
                                    .side_size = 2 * sizeof(uint32_t),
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
    return make_words(work, side, work->count, write_list);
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
