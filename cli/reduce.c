#include "lanewise/reduce.h"
#include "job.h"

enum { ARGMIN = LW_MAX + 1, ARGMAX };

static const char *op_name;
static int op = LW_SUM;

static const cli_option options[] = {
    {"op", 0, "NAME", &op_name, "sum (the default), product, min, max, argmin or argmax"},
    {0},
};

static lw_status describe(cli_job *job) {
    if (job->shape.length == 0 && op != LW_SUM && op != LW_PRODUCT) {
        return LWI_FAIL(LW_ERROR_DATA, "%s: there are no values to take the %s of", job->file.name,
                        op_name);
    }
    job->result.rank--;
    if (op >= ARGMIN) {
        job->result.type = LW_I64;
        job->result.boolean = false;
    } else {
        cli_widen_result(job, (lw_op)op, false);
    }
    return LW_OK;
}

static lw_status compute(lw_context *context, cli_job *job) {
    const lwi_ndarray *input = job->input;
    if (op >= ARGMIN) {
        return (op == ARGMIN ? lw_argmin : lw_argmax)(context, input->type, input->data, job->shape,
                                                      LW_TIES_FIRST, job->result.owned);
    }
    lw_reduce_options widened;
    lw_reduce_options_init(&widened);
    widened.widen = true;
    return lw_reduce(context, (lw_op)op, input->type, input->data, job->shape, job->result.owned,
                     &widened);
}

static lw_status run_reduce(const char *path) {
    static const char *const names[] = {"sum", "product", "min", "max", "argmin", "argmax", NULL};
    LWI_TRY(cli_choose("--op", op_name, names, &op));
    return cli_run_job(path,
                       &(cli_operation){"reducing", .whole_array = true, .takes_columns = true,
                                        .describe = describe, .compute = compute});
}

const cli_command cli_reduce = {"reduce",
                                true,
                                "Print a sum, product, minimum or maximum, or its index from 0",
                                {options, cli_output_options, cli_input_options, cli_table_options},
                                run_reduce};
