#include "job.h"

#include "progress.h"

#include <stdio.h>
#include <string.h>

/* What using a GPU costs: starting and ending CUDA, and a byte's trip from the file to it and back.
 */
static const struct {
    double start_seconds;
    double seconds_per_byte;
} gpu_cost = {0.35, 0.2e-9};

static struct {
    const char *column, *axis, *separator, *decimal, *header, *totals, *skip_missing, *floats;
} given;

const cli_option cli_input_options[] = {
    {"column", 'c', "NAME", &given.column, "a column's name, or its number from 1"},
    {"axis", 0, "N", &given.axis, "an array's axis to work along, from 0, or all"},
    {"skip-missing", 0, NULL, &given.skip_missing, "leave out rows whose cell is empty or NA"},
    {"float", 0, NULL, &given.floats, "read a table's integers as float64"},
    {0},
};

const cli_option cli_table_options[] = {
    {"separator", 0, "CHAR", &given.separator, "a character, tab or space; default: detected"},
    {"decimal", 0, "MARK", &given.decimal, ". or , and then thousands may be grouped"},
    {"header", 0, NULL, &given.header, "the first row names the columns; default: detected"},
    {"no-header", 0, NULL, &given.header, "the first row is data"},
    {"totals", 0, "WHAT", &given.totals, "keep or skip a last row labelled Total"},
    {0},
};

static const char *first_given(const cli_option *option) {
    for (; option->name != NULL; option++) {
        if (*option->value != NULL) {
            return option->argument != NULL ? option->name : *option->value;
        }
    }
    return NULL;
}

const char *cli_given_input_option(void) {
    const char *name = first_given(cli_input_options);
    return name != NULL ? name : first_given(cli_table_options);
}

static lw_status parse_separator(const char *name, char *separator) {
    if (strcmp(name, "tab") == 0 || strcmp(name, "\\t") == 0) {
        *separator = '\t';
    } else if (strcmp(name, "space") == 0) {
        *separator = ' ';
    } else if (strlen(name) == 1 && strchr("\"\r\n", name[0]) == NULL) {
        *separator = name[0];
    } else {
        return LWI_FAIL(LW_ERROR_ARGUMENT,
                        "--separator is '%s', but must be one character, tab or space", name);
    }
    return LW_OK;
}

lw_status cli_table_format(lwi_table_options *options) {
    static const char *const marks[] = {".", ",", NULL};
    static const char *const actions[] = {"keep", "skip", NULL};
    int mark = -1;
    int action = -1;
    LWI_TRY(cli_choose("--decimal", given.decimal, marks, &mark));
    LWI_TRY(cli_choose("--totals", given.totals, actions, &action));
    *options = (lwi_table_options){.column = given.column,
                                   .skip_missing = given.skip_missing != NULL,
                                   .floats = given.floats != NULL};
    if (mark >= 0) {
        options->decimal = marks[mark][0];
    }
    if (action >= 0) {
        options->totals = action == 0 ? LWI_YES : LWI_NO;
    }
    if (given.header != NULL) {
        options->header = strcmp(given.header, "header") == 0 ? LWI_YES : LWI_NO;
    }
    if (given.column != NULL && given.column[0] == '\0') {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "--column is empty");
    }
    return given.separator == NULL ? LW_OK : parse_separator(given.separator, &options->separator);
}

static lw_status take_array_column(const char *name, lwi_ndarray *array) {
    if (array->rank != 2) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "--column needs an array with 2 axes, and %s has %d",
                        name, array->rank);
    }
    int number = 0;
    LWI_TRY(cli_integer("--column", given.column, 1, (int)lwi_min(array->extents[1], INT_MAX),
                        &number));
    array->data = (const char *)array->data +
                  (size_t)((number - 1) * array->strides[1]) * lw_type_size(array->type);
    array->rank = 1;
    return LW_OK;
}

static lw_status read_input(cli_job *job, const cli_operation *operation,
                            lwi_table_options options) {
    const char *name = job->file.name;
    job->input = &job->column.values;
    if (job->from_table) {
        options.keep_rows = operation->writes_rows;
        options.progress = cli_begin_stage("reading");
        return lwi_read_column(job->host, &job->file, &options, &job->column);
    }
    if (operation->writes_rows) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "--rows needs a text table, and %s is an array", name);
    }
    LWI_TRY(lwi_read_npy(&job->file, job->input));
    return given.column == NULL ? LW_OK : take_array_column(name, job->input);
}

/* Makes the axis to work along the last, and packs the input. */
static lw_status arrange_input(cli_job *job, const cli_operation *operation) {
    lwi_ndarray *input = job->input;
    const bool all = given.axis == NULL ? operation->whole_array : strcmp(given.axis, "all") == 0;
    if (all || input->rank == 0) {
        LWI_TRY(lwi_array_flatten(job->host, input));
    }
    int axis = -1;
    if (given.axis != NULL && !all) {
        LWI_TRY(cli_integer("--axis", given.axis, -input->rank, input->rank - 1, &axis));
    }
    const int last = input->rank - 1;
    job->axis = axis < 0 ? axis + input->rank : axis;
    if (operation->takes_columns && job->axis < last && input->strides[last] == 1 &&
        lwi_array_count(input) > 0) {
        LWI_TRY(lwi_array_pack(job->host, input));
        const int64_t rows = input->extents[job->axis];
        const int64_t columns = input->strides[job->axis];
        job->shape = lw_columns(lwi_array_count(input) / (rows * columns), rows, columns);
        lwi_array_move_axis(input, job->axis, last);
        return LW_OK;
    }
    lwi_array_move_axis(input, job->axis, last);
    int64_t rows = 1;
    for (int outer = 0; outer < last; outer++) {
        rows *= input->extents[outer];
    }
    job->shape = lw_rows(rows, input->extents[last], input->extents[last]);
    return lwi_array_pack(job->host, input);
}

static bool gpu_pays(const lw_context *host, const cli_work *work) {
    lw_context_info info;
    return lw_context_describe(host, &info) == LW_OK &&
           work->seconds / info.threads >
               gpu_cost.start_seconds + work->bytes * gpu_cost.seconds_per_byte;
}

/* The context serves every file, and lasts until the program ends, which frees its memory sooner.
 */
static lw_status run_on_gpu(const cli_work *work) {
    static lw_context *gpu;
    if (gpu == NULL) {
        LWI_TRY(cli_create_context(LW_DEVICE_CUDA, &gpu));
    }
    const lw_status status = work->run(gpu, work->data);
    if (status != LW_OK) {
        lw_context_destroy(gpu);
        gpu = NULL;
    }
    return status;
}

lw_status cli_run_on_device(lw_context *host, const cli_work *work) {
    cli_device device = CLI_AUTO;
    LWI_TRY(cli_chosen_device(&device));
    if (device == CLI_CUDA) {
        return run_on_gpu(work);
    }
    if (device == CLI_AUTO && gpu_pays(host, work)) {
        const lw_status status = run_on_gpu(work);
        if (status != LW_ERROR_NO_DEVICE && status != LW_ERROR_MEMORY) {
            return status;
        }
    }
    return work->run(host, work->data);
}

typedef struct job_work {
    cli_job *job;
    const cli_operation *operation;
} job_work;

static lw_status run_operation(lw_context *context, void *data) {
    const job_work *work = data;
    return work->operation->compute(context, work->job);
}

static lw_status compute(cli_job *job, const cli_operation *operation) {
    lwi_ndarray result = *job->input;
    result.owned = NULL;
    job->result = result;
    cli_end_progress(); /* there may be a warning */
    LWI_TRY(operation->describe(job));
    (void)cli_begin_stage(operation->stage);
    LWI_TRY(lwi_array_allocate(job->host, &job->result));
    const double bytes = (double)job->shape.length * (double)lw_type_size(job->input->type);
    const double seconds = job->shape.groups == 1 ? bytes * operation->seconds_per_byte : 0;
    return cli_run_on_device(
        job->host, &(cli_work){run_operation, &(job_work){job, operation}, seconds, bytes});
}

void cli_begin_writing(lwi_output *output) {
    output->progress = cli_begin_stage("writing");
    if (output->temporary[0] == '\0') {
        cli_end_progress(); /* the results may reach the terminal, perhaps through a pipe */
    }
}

static lw_status write_result(cli_job *job, const cli_operation *operation, lwi_output *output) {
    cli_begin_writing(output);
    if (operation->writes_rows) {
        return lwi_write_rows(job->host, output, &job->column, job->result.data);
    }
    if (job->result.rank == job->input->rank) {
        lwi_array_move_axis(&job->result, job->result.rank - 1, job->axis);
        LWI_TRY(lwi_array_pack(job->host, &job->result));
    }
    return cli_writes_npy() ? lwi_write_npy(output, &job->result)
                            : lwi_write_values(job->host, output, &job->result);
}

static lw_status run_stages(cli_job *job, const char *path, const cli_operation *operation,
                            lwi_output *output) {
    cli_device device = CLI_AUTO;
    LWI_TRY(cli_chosen_device(&device));
    LWI_TRY(cli_create_context(LW_DEVICE_CPU, &job->host));
    lwi_table_options options;
    LWI_TRY(cli_table_format(&options));
    if (strcmp(path, "-") != 0) {
        (void)cli_begin_stage("reading"); /* standard input may be someone typing */
    }
    LWI_TRY(lwi_open_input(path, &job->file));
    job->from_table = !lwi_is_npy(&job->file);
    if (job->from_table && given.column == NULL && operation->on_plain_text != NULL) {
        return operation->on_plain_text(job, output);
    }
    LWI_TRY(read_input(job, operation, options));
    LWI_TRY(arrange_input(job, operation));
    LWI_TRY(compute(job, operation));
    return write_result(job, operation, output);
}

lw_status cli_run_job(const char *path, const cli_operation *operation) {
    lwi_output *output = NULL;
    LWI_TRY(cli_open_output(&output));
    cli_job job = {0};
    const lw_status status = lwi_close_output(output, run_stages(&job, path, operation, output));
    cli_end_progress();
    lw_free(job.host, job.result.owned);
    lw_free(job.host, job.column.values.owned);
    lw_free(job.host, job.column.rows);
    lw_context_destroy(job.host);
    lwi_close_input(&job.file);
    return status;
}

static bool overflows(const lwi_ndarray *column, lw_op op, bool reverse) {
    __extension__ __int128 total = op == LW_PRODUCT;
    const int64_t count = column->extents[0];
    const bool is_signed = column->type == LW_I64;
    for (int64_t i = 0; i < count; i++) {
        const int64_t bits = ((const int64_t *)column->data)[reverse ? count - 1 - i : i];
        __extension__ const __int128 value = is_signed ? (__int128)bits : (__int128)(uint64_t)bits;
        if (op == LW_SUM) {
            total += value;
        } else if (__builtin_mul_overflow(total, value, &total)) {
            return true;
        }
        if (is_signed ? total != (int64_t)total : total != (uint64_t)total) {
            return true;
        }
    }
    return false;
}

void cli_widen_result(cli_job *job, lw_op op, bool reverse) {
    const bool arithmetic = op == LW_SUM || op == LW_PRODUCT;
    job->result.type = lw_widened(op, job->input->type);
    job->result.boolean = job->input->boolean && !arithmetic;
    if (arithmetic && job->from_table && job->input->type != LW_F64 &&
        overflows(job->input, op, reverse)) {
        (void)fprintf(stderr,
                      "lanewise: warning: the %s passes 64 bits and wraps around; give --float for "
                      "a rounded one\n",
                      op == LW_SUM ? "sum" : "product");
    }
}
