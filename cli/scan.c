#include "lanewise/scan.h"
#include "job.h"

static struct { const char *op, *exclusive, *reverse; } given;
static int op = LW_SUM;

static const cli_option options[] = {
    {"op", 0, "NAME", &given.op, "sum (the default), product, min or max"},
    {"exclusive", 0, NULL, &given.exclusive, "leave each value out of its own result"},
    {"reverse", 'r', NULL, &given.reverse, "run from the end"},
    {0},
};

static lw_status describe(cli_job *job) {
    cli_widen_result(job, (lw_op)op, given.reverse != NULL);
    /* An exclusive minimum or maximum starts with int8's limit, which is not a truth value. */
    job->result.boolean &= given.exclusive == NULL;
    return LW_OK;
}

static lw_status compute(lw_context *context, cli_job *job) {
    lw_scan_options scan;
    lw_scan_options_init(&scan);
    scan.exclusive = given.exclusive != NULL;
    scan.reverse = given.reverse != NULL;
    scan.widen = true;
    return lw_scan(context, (lw_op)op, job->input->type, job->input->data, job->shape,
                   job->result.owned, &scan);
}

static lw_status run_scan(const char *path) {
    static const char *const names[] = {"sum", "product", "min", "max", NULL};
    LWI_TRY(cli_choose("--op", given.op, names, &op));
    return cli_run_job(path,
                       &(cli_operation){"scanning", .describe = describe, .compute = compute});
}

const cli_command cli_scan = {"scan",
                              true,
                              "Print running sums, products, minima or maxima",
                              {options, cli_output_options, cli_input_options, cli_table_options},
                              run_scan};
