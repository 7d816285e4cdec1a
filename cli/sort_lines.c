#include "sort_lines.h"

#include "io/lines.h"
#include "lanewise/string_sort.h"
#include "progress.h"

#include <stdlib.h>
#include <string.h>

/* A line's time on one thread; decides when a GPU is worth starting. */
static const double seconds_per_line = 80e-9;

typedef struct line_sort {
    cli_line_order how;
    lwi_strings lines;
    lwi_strings keys; /* for a numeric sort */
    char *joined;     /* NULL, or several files' text, from malloc */
    size_t joined_room;
    void *order;
} line_sort;

/* Every file ends its last line. */
static lw_status append(line_sort *sort, const lwi_input *file) {
    size_t size = (size_t)sort->lines.size;
    if (sort->joined == NULL || size + file->size >= sort->joined_room) {
        sort->joined_room = size + size / 2 + file->size + 1;
        char *grown = realloc(sort->joined, sort->joined_room);
        if (grown == NULL) {
            return lwi_file_error(file->name);
        }
        sort->joined = grown;
    }
    memcpy(sort->joined + size, file->bytes, file->size);
    size += file->size;
    if (size > 0 && sort->joined[size - 1] != '\n') {
        sort->joined[size++] = '\n';
    }
    sort->lines = (lwi_strings){sort->joined, .size = (int64_t)size};
    return LW_OK;
}

static lw_status read_files(line_sort *sort, lwi_input *file, char *const *more_paths) {
    if (*more_paths == NULL) {
        sort->lines = (lwi_strings){file->bytes, .size = (int64_t)file->size};
        return LW_OK;
    }
    LWI_TRY(append(sort, file));
    for (; *more_paths != NULL; more_paths++) {
        lwi_close_input(file);
        LWI_TRY(lwi_open_input(*more_paths, file));
        if (lwi_is_npy(file)) {
            return LWI_FAIL(LW_ERROR_ARGUMENT, "%s is an array, which is sorted alone", file->name);
        }
        LWI_TRY(append(sort, file));
    }
    return LW_OK;
}

static lw_status find_order(lw_context *context, void *untyped) {
    const line_sort *sort = untyped;
    const lwi_strings *strings = sort->how.numeric ? &sort->keys : &sort->lines;
    lw_string_sort_options options;
    lw_string_sort_options_init(&options);
    options.descending = sort->how.reverse;
    options.terminator = sort->how.numeric ? -1 : '\n';
    return lw_argsort_strings(context, strings->bytes, strings->size, LW_I64, strings->starts,
                              strings->count, LW_I64, sort->order, &options);
}

/* With -u, lines that compare equal keep their input order, and the first is printed. */
static lw_status run_stages(line_sort *sort, cli_job *job, char *const *more_paths,
                            lwi_output *output) {
    LWI_TRY(read_files(sort, &job->file, more_paths));
    (void)cli_begin_stage("sorting");
    const lwi_strings *compared = sort->how.numeric ? &sort->keys : &sort->lines;
    LWI_TRY(lwi_find_lines(job->host, &sort->lines));
    if (sort->how.numeric) {
        LWI_TRY(lwi_make_numeric_keys(job->host, &sort->lines, !sort->how.unique, &sort->keys));
    }
    const double count = (double)compared->count;
    LWI_TRY(lw_allocate(job->host, (size_t)compared->count * sizeof(int64_t), &sort->order));
    const cli_work work = {find_order, sort, count * seconds_per_line,
                           (double)compared->size + count * sizeof(int64_t)};
    LWI_TRY(cli_run_on_device(job->host, &work));
    LWI_TRY(lw_release_scratch(job->host));
    cli_begin_writing(output);
    const lwi_ordered_lines sorted = {&sort->lines, sort->order,
                                      sort->how.unique ? compared : NULL};
    return lwi_write_lines(job->host, output, &sorted);
}

lw_status cli_sort_lines(cli_job *job, char *const *more_paths, cli_line_order order,
                         lwi_output *output) {
    line_sort sort = {.how = order};
    const lw_status status = run_stages(&sort, job, more_paths, output);
    lw_free(job->host, sort.order);
    lw_free(job->host, (void *)sort.keys.bytes);
    lw_free(job->host, sort.keys.starts);
    lw_free(job->host, sort.lines.starts);
    free(sort.joined);
    return status;
}
