/* What calls allocate, and what they do when they cannot. */
#include "draw.h"
#include "lanewise/compact.h"
#include "lanewise/move.h"
#include "lanewise/reduce.h"
#include "lanewise/scan.h"
#include "lanewise/sort.h"
#include "ledger.h"

#include <inttypes.h>

/* Says whether the context and the call make an nth allocation. */
static bool survive_failure(trial *t, int64_t nth) {
    ledger book;
    const lw_context_options options = ledger_open(&book, t->on);
    book.doomed = nth;
    lw_context *context = NULL;
    lw_status status = lw_context_create(&options, &context);
    if (status == LW_OK) {
        status = t->operation->call(t, context);
    }
    const bool reached = book.made > nth;
    if (reached) {
        REQUIRE_FAILURE(LW_ERROR_MEMORY, "memory", status);
    }
    if (reached && context != NULL) {
        REQUIRE_OK(lw_synchronize(context));
        trial_check_failed(t, true);
        trial_reset(t);
        status = t->operation->call(t, context);
    }
    if (context != NULL) {
        trial_check(t, context, status);
        trial_reset(t);
    }
    ledger_close(&book, context);
    return reached;
}

static void fail_each_allocation(trial *t) {
    int64_t nth = 0;
    while (t->bad_array == NULL && survive_failure(t, nth)) {
        nth++;
    }
}

static void failed_allocations(const session *on) {
    for_every_operation(on, VARIED, on->kind == THREADED ? 2 : 1, parallel_count(on) / 2,
                        fail_each_allocation);
    for_every_operation(on, VARIED, 2, 1000, fail_each_allocation);
}

static size_t scratch_held(const lw_context *context) {
    lw_context_info info;
    REQUIRE_OK(lw_context_describe(context, &info));
    return info.scratch_held;
}

static void repeat_and_release(trial *t) {
    ledger book;
    const lw_context_options options = ledger_open(&book, t->on);
    lw_context *context = NULL;
    REQUIRE_OK(lw_context_create(&options, &context));
    const int64_t idle = book.live;
    REQUIRE_OK(t->operation->call(t, context));
    const int64_t warm = book.made;
    trial_run(t, context);
    REQUIRE(book.made == warm, "the same call again made %" PRId64 " allocations",
            book.made - warm);
    REQUIRE((scratch_held(context) != 0) == (book.live != idle),
            "scratch_held misses some scratch");

    REQUIRE_OK(lw_release_scratch(context));
    REQUIRE(book.live == idle && scratch_held(context) == 0, "some scratch was not released");
    trial_reset(t);
    trial_run(t, context);
    ledger_close(&book, context);
}

static void steady_state(const session *on) {
    for_every_operation(on, PLAIN, 1, parallel_count(on), repeat_and_release);
}

static void require_scratch(const session *on, const char *call, lw_status status, double limit) {
    REQUIRE(status == LW_OK, "%s: %s", call, lw_last_error());
    const double held = (double)scratch_held(on->context);
    REQUIRE(held <= limit, "%s holds %.0f bytes of scratch, and may hold %.0f", call, held, limit);
    REQUIRE_OK(lw_release_scratch(on->context));
}

/* Beyond inputs and outputs: 2% of the input, or for a sort 1.1 times its keys and values. */
static void scratch_limits(const session *on) {
    if (on->tier == SMALL) {
        skip_because("the limits are for large arrays");
    }
    const int64_t count = 1 << 24;
    const double bytes = 4.0 * (double)count;
    lw_context *context = on->context;
    trial *t = trial_new(on, "scratch for 2^24 elements");
    array *input = add_input(t, "input", LW_U32, count);
    const array *output = add_output(t, "output", LW_U32, count);
    const array *other = add_output(t, "other", LW_U32, count);
    draw_bytes(t, input);
    trial_place(t);
    const void *in = input->memory;
    void *out = output->memory;
    int64_t result = 0;
    const lw_shape whole = lw_whole(count);
    require_scratch(on, "reduce", lw_reduce(context, LW_SUM, LW_F32, in, whole, out, NULL),
                    0.02 * bytes);
    require_scratch(on, "argmin", lw_argmin(context, LW_F32, in, whole, LW_TIES_FIRST, &result),
                    0.02 * bytes);
    require_scratch(on, "scan", lw_scan(context, LW_SUM, LW_F32, in, whole, out, NULL),
                    0.02 * bytes);
    require_scratch(on, "scan of bytes", lw_scan(context, LW_SUM, LW_U8, in, whole, out, NULL),
                    0.02 * bytes / 4);
    require_scratch(on, "compact", lw_compact(context, LW_U32, in, in, count, out, &result, NULL),
                    0.02 * bytes);
    require_scratch(on, "sort", lw_sort(context, LW_U32, in, count, out, NULL), 1.1 * bytes);
    require_scratch(on, "sort_pairs",
                    lw_sort_pairs(context, LW_U32, in, 4, in, count, out, other->memory, NULL),
                    2.2 * bytes);
    require_scratch(on, "sort in place", lw_sort(context, LW_U64, out, count / 2, out, NULL),
                    1.1 * bytes);
    trial_free(t);
}

static void allocation_calls(const session *on) {
    ledger book;
    const lw_context_options options = ledger_open(&book, on);
    lw_context *context = NULL;
    REQUIRE_OK(lw_context_create(&options, &context));
    void *memory = &book;
    REQUIRE_OK(lw_allocate(context, 0, &memory));
    assert_null(memory);
    book.doomed = book.made;
    REQUIRE_FAILURE(LW_ERROR_MEMORY, "100 bytes", lw_allocate(context, 100, &memory));
    REQUIRE_FAILURE(LW_ERROR_ARGUMENT, "memory", lw_allocate(context, 100, NULL));
    REQUIRE_OK(lw_allocate(context, 100, &memory));
    lw_free(context, memory);
    lw_free(context, NULL);
    ledger_close(&book, context);

    REQUIRE_OK(lw_allocate(on->context, 1, &memory));
    assert_int_equal((uintptr_t)memory % 64, 0);
    lw_free(on->context, memory);
}

/* Around the sizes where staging starts, fills a buffer and goes round its ring. */
static void large_transfers(const session *on) {
    const size_t sizes[] = {512 << 10,     (512 << 10) + 1, 4 << 20,
                            (4 << 20) + 1, (16 << 20) + 1,  (37 << 20) + 5};
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        trial *t = trial_new(on, "a copy to the device and back");
        note(t, " of %zu bytes", sizes[i]);
        t->data += i;
        array *input = add_input(t, "input", LW_U8, (int64_t)sizes[i]);
        const array *output = add_output(t, "output", LW_U8, (int64_t)sizes[i]);
        draw_bytes(t, input);
        memcpy(output->values, input->values, sizes[i]);
        trial_place(t);
        void *between = NULL;
        REQUIRE_OK(lw_allocate(on->context, sizes[i], &between));
        REQUIRE_OK(lw_copy(on->context, input->memory, sizes[i], between));
        trial_check(t, on->context, lw_copy(on->context, between, sizes[i], output->memory));
        lw_free(on->context, between);
        trial_free(t);
    }
}

const test memory_tests[] = {{"memory.failed_allocations", failed_allocations, THREADED | CUDA},
                             {"memory.steady_state", steady_state, THREADED | CUDA},
                             {"memory.scratch_limits", scratch_limits, EACH_BACK_END},
                             {"memory.allocation_calls", allocation_calls, EACH_BACK_END},
                             {"memory.large_transfers", large_transfers, HOST_ARRAYS},
                             {0}};
