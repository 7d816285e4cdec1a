#include "lanewise/sort.h"
#include "cpu/pool.h"
#include "sort_lines.h"

static const struct {
    double seconds_per_byte; /* on one thread; decides when a GPU is worth starting */
    int64_t elements_per_thread;
    int64_t rows_per_thread; /* with fewer, the threads share each row instead */
} tuning = {1.2e-9, 1 << 15, 4};

static struct { const char *reverse, *numeric, *unique, *rows, *indices; } given;

static const cli_option options[] = {
    {"reverse", 'r', NULL, &given.reverse, "greatest first"},
    {"numeric-sort", 'n', NULL, &given.numeric, "compare lines by the numbers that start them"},
    {"unique", 'u', NULL, &given.unique, "print only the first of lines that compare equal"},
    {"rows", 0, NULL, &given.rows, "print a table's header and whole rows in that order"},
    {"indices", 0, NULL, &given.indices, "print the values' positions, from 0, in that order"},
    {0},
};

static lw_status sort_text(cli_job *job, lwi_output *output) {
    const char *option = given.rows != NULL      ? given.rows
                         : given.indices != NULL ? given.indices
                                                 : cli_given_input_option();
    if (option != NULL || cli_writes_npy()) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "%s is text, so %s%s needs --column", job->file.name,
                        option != NULL ? "--" : "", option != NULL ? option : "a .npy output");
    }
    const cli_line_order order = {given.numeric != NULL, given.reverse != NULL,
                                  given.unique != NULL};
    return cli_sort_lines(job, cli_more_paths(), order, output);
}

static lw_status describe(cli_job *job) {
    if (given.unique != NULL || *cli_more_paths() != NULL) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "%s only for lines, not for an array or a column",
                        given.unique != NULL ? "--unique is" : "several files are");
    }
    if (given.indices != NULL || given.rows != NULL) {
        job->result.type = LW_I64;
        job->result.boolean = false;
    }
    return LW_OK;
}

static lw_status sort_rows(lw_context *context, const cli_job *job, int64_t begin, int64_t end) {
    lw_sort_options order;
    lw_sort_options_init(&order);
    order.descending = given.reverse != NULL;
    const lw_type type = job->input->type;
    const int64_t length = job->shape.length;
    for (int64_t row = begin; row < end && length > 0; row++) {
        const size_t first = (size_t)(row * length);
        const char *keys = (const char *)job->input->data + first * lw_type_size(type);
        char *result = (char *)job->result.owned + first * lw_type_size(job->result.type);
        LWI_TRY(given.indices != NULL || given.rows != NULL
                    ? lw_argsort(context, type, keys, length, LW_I64, result, &order)
                    : lw_sort(context, type, keys, length, result, &order));
    }
    return LW_OK;
}

typedef struct shared_rows {
    const cli_job *job;
    int parts;
    _Atomic bool failed;
} shared_rows;

static void sort_part(void *shared, int64_t part, int worker) {
    (void)worker;
    shared_rows *rows = shared;
    const int64_t count = rows->job->shape.groups;
    lw_context_options one_thread;
    lw_context_options_init(&one_thread);
    one_thread.threads = 1;
    lw_context *context = NULL;
    if (lw_context_create(&one_thread, &context) != LW_OK ||
        sort_rows(context, rows->job, count * part / rows->parts,
                  count * (part + 1) / rows->parts) != LW_OK) {
        rows->failed = true;
    }
    lw_context_destroy(context);
}

static lw_status compute(lw_context *context, cli_job *job) {
    const int64_t count = job->shape.groups;
    shared_rows rows = {
        job, lwi_workers(context, count * job->shape.length, tuning.elements_per_thread), false};
    if (context == job->host && rows.parts > 1 && count >= rows.parts * tuning.rows_per_thread) {
        LWI_TRY(lwi_parallel(context, rows.parts, rows.parts, sort_part, &rows));
        return rows.failed ? LWI_FAIL(LW_ERROR_MEMORY, "there is too little memory to sort")
                           : LW_OK;
    }
    return sort_rows(context, job, 0, count);
}

static lw_status run_sort(const char *path) {
    if (given.rows != NULL && (given.indices != NULL || cli_writes_npy())) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "--rows prints text, so it cannot go with %s",
                        given.indices != NULL ? "--indices" : "a .npy output");
    }
    return cli_run_job(path, &(cli_operation){"sorting", .on_plain_text = sort_text,
                                              .writes_rows = given.rows != NULL,
                                              .seconds_per_byte = tuning.seconds_per_byte,
                                              .describe = describe, .compute = compute});
}

const cli_command cli_sort = {"sort",
                              CLI_ANY_FILES,
                              "Sort lines as LC_ALL=C sort does, or an array or a column by value",
                              {options, cli_output_options, cli_input_options, cli_table_options},
                              run_sort};
