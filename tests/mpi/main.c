/* usage: mpirun -n RANKS mpi_test cpu|cuda
 * The C interface, in tiny rounds, on several threads, and with one rank failing. */
#include "cases.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SKIPPED = 77, FEW = 400, MANY = 100000, TINY_MESSAGE = 251, THREADS = 3 };

static mpi_case *const cases[] = {sort_case, fold_case, knn_case, neighbor_case, minimize_case};
enum { CASES = sizeof cases / sizeof *cases };

void require(bool holds, const char *text, const char *file, int line) {
    if (!holds) {
        (void)fprintf(stderr, "%s:%d: %s\nlast error: %s\n", file, line, text, lw_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
        abort();
    }
}

static void require_failure(lw_status status, lw_status expected, const char *text) {
    char first[256];
    (void)snprintf(first, sizeof first, "%s", lw_last_error());
    MPI_Bcast(first, sizeof first, MPI_CHAR, 0, MPI_COMM_WORLD);
    REQUIRE(status == expected);
    REQUIRE(strcmp(first, lw_last_error()) == 0 && strstr(first, text) != NULL);
}

/* Shares grow with the rank, and with over two ranks the second has nothing. */
static setting divide(setting on, int64_t count) {
    int64_t bounds[2];
    for (int side = 0; side < 2; side++) {
        const int64_t rank = on.ranks > 2 && on.rank + side == 1 ? 2 : on.rank + side;
        bounds[side] = count * rank * rank / on.ranks / on.ranks;
    }
    on.count = count;
    on.first = bounds[0];
    on.own = bounds[1] - bounds[0];
    return on;
}

static void run_cases(setting on, int cuda_aware, int64_t round_bytes, int case_count) {
    lw_mpi_options options;
    lw_mpi_options_init(&options);
    options.threads = THREADS;
    options.cuda_aware = cuda_aware;
    options.round_bytes = round_bytes;
    REQUIRE_OK(lw_mpi_create(MPI_COMM_WORLD, &options, &on.group));
    for (int number = 0; number < case_count; number++) {
        REQUIRE_OK(cases[number](&on));
    }
    lw_mpi_destroy(on.group);
}

typedef struct ledger {
    int made;
    int live;
    int doomed; /* the allocation that fails, or -1 */
} ledger;

typedef struct lender {
    ledger *book;
    lw_context *source;
} lender;

static void *lend(void *user, size_t bytes) {
    const lender *from = user;
    void *memory = NULL;
    if (from->book->made++ != from->book->doomed) {
        REQUIRE_OK(lw_allocate(from->source, bytes + 1, &memory));
        from->book->live++;
    }
    return memory;
}

static void take_back(void *user, void *memory) {
    const lender *from = user;
    from->book->live--;
    lw_free(from->source, memory);
}

/* Fails each of the last rank's allocations in turn. */
static void fail_allocations(setting on, lw_context_options options, mpi_case *run) {
    ledger book = {0, 0, -1};
    lender lenders[] = {{&book, on.reference}, {&book, on.context}};
    options.host_allocator = (lw_allocator){lend, take_back, &lenders[0]};
    options.device_allocator = (lw_allocator){lend, take_back, &lenders[1]};
    REQUIRE_OK(lw_context_create(&options, &on.context));
    int failures = 0;
    for (;; failures++) {
        book.doomed = on.rank == on.ranks - 1 ? book.made + failures : -1;
        const lw_status status = run(&on);
        if (status == LW_OK) {
            break;
        }
        require_failure(status, LW_ERROR_MEMORY, "(on rank");
        REQUIRE_OK(lw_release_scratch(on.context));
    }
    REQUIRE(failures > 0 || (run == sort_case && on.ranks == 1));
    if (run == sort_case || run == fold_case) {
        book.doomed = book.made;
        REQUIRE_OK(run(&on));
    }
    lw_context_destroy(on.context);
    REQUIRE(book.live == 0);
}

static void refuse_on_one_rank(setting on) {
    const bool last = on.rank == on.ranks - 1;
    int32_t keys[] = {2, 1};
    int32_t sorted[3];
    require_failure(
        lw_mpi_sort(on.context, on.group, LW_I32, last ? NULL : keys, 2, sorted, 2, NULL),
        LW_ERROR_ARGUMENT, "keys:");
    require_failure(lw_mpi_sort(on.context, on.group, LW_I32, keys, 2, sorted, 2 + last, NULL),
                    LW_ERROR_ARGUMENT, "sorted_count:");
    require_failure(
        lw_mpi_sort(on.context, on.group, LW_I32, keys, 2, last ? keys : sorted, 2, NULL),
        LW_ERROR_ARGUMENT, "overlaps");
    require_failure(
        lw_mpi_scan(last ? NULL : on.context, on.group, LW_SUM, LW_I32, keys, 2, keys, NULL),
        LW_ERROR_ARGUMENT, "context:");
    require_failure(last ? lw_mpi_agree(on.group, lw_allocate(NULL, 1, NULL)) : sort_case(&on),
                    LW_ERROR_ARGUMENT, "memory:");
    lw_cancel(last ? on.context : NULL);
    require_failure(knn_case(&on), LW_ERROR_CANCELLED, "cancelled");
    REQUIRE(keys[0] == 2 && keys[1] == 1);

    lw_mpi_options options;
    lw_mpi_options_init(&options);
    options.threads = -(int)last;
    require_failure(lw_mpi_create(MPI_COMM_WORLD, &options, &on.group), LW_ERROR_ARGUMENT,
                    "threads:");
    require_failure(lw_mpi_create(MPI_COMM_NULL, NULL, &on.group), LW_ERROR_ARGUMENT,
                    "communicator:");
    REQUIRE(on.group == NULL);
}

static void run_all(setting on, lw_context_options options) {
    const int64_t tiny = (int64_t)TINY_MESSAGE * on.ranks;
    on = divide(on, FEW);
    run_cases(on, 0, tiny, CASES);
    if (options.device == LW_DEVICE_CPU) {
        run_cases(divide(on, MANY), -1, 0, 2);
    }
#ifdef LWI_SIMT
    run_cases(on, 1, tiny, CASES); /* any MPI can read the stand-in's device memory */
#endif
    REQUIRE_OK(lw_mpi_create(MPI_COMM_WORLD, NULL, &on.group));
    refuse_on_one_rank(on);
    for (int number = 0; number < CASES; number++) {
        fail_allocations(divide(on, FEW / 4), options, cases[number]);
    }
    lw_mpi_destroy(on.group);
}

int main(int count, char **arguments) {
    int provided = 0;
    setting on = {0};
    MPI_Init_thread(&count, &arguments, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &on.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &on.ranks);
    REQUIRE(count == 2);
    lw_context_options options;
    lw_context_options_init(&options);
    options.threads = THREADS;
    REQUIRE_OK(lw_context_create(&options, &on.reference));
    options.device = strcmp(arguments[1], "cuda") == 0 ? LW_DEVICE_CUDA : LW_DEVICE_CPU;
    const lw_status status = lw_context_create(&options, &on.context);
    REQUIRE(status == LW_OK || status == LW_ERROR_NO_DEVICE);
    if (status == LW_OK) {
        run_all(on, options);
    }
    lw_context_destroy(on.context);
    lw_context_destroy(on.reference);
    MPI_Finalize();
    return status == LW_OK ? 0 : SKIPPED;
}
