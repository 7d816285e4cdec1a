/* From a request to the measurements that it asks for. */
#include "harness/measure.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct schedule {
    const bench_request *request;
    int64_t sizes[BENCH_MAX_SIZES];
    int size_count;
    int wrong_results;
} schedule;

enum { ITEM_ROOM = 64 };

/* Takes the first item off a list, which is NULL after its last. */
static bool next_item(const char **list, char item[ITEM_ROOM]) {
    if (*list == NULL) {
        return false;
    }
    const size_t length = strcspn(*list, ",");
    (void)snprintf(item, ITEM_ROOM, "%.*s", (int)length, *list);
    *list = (*list)[length] == ',' ? *list + length + 1 : NULL;
    return true;
}

static bool matches(const char *pattern, const char *name) {
    return strcmp(pattern, "all") == 0 || fnmatch(pattern, name, 0) == 0;
}

static bool listed(const char *patterns, const char *name) {
    char pattern[ITEM_ROOM];
    while (next_item(&patterns, pattern)) {
        if (matches(pattern, name)) {
            return true;
        }
    }
    return false;
}

static const char *case_name(int index) {
    return bench_cases[index].name;
}

static const char *distribution_name(int index) {
    return bench_distribution_names[index];
}

static lw_status check_patterns(const char *patterns, const char *kind, const char *(*name)(int),
                                int count) {
    char pattern[ITEM_ROOM];
    while (next_item(&patterns, pattern)) {
        char names[1024] = "";
        bool found = false;
        for (int index = 0; index < count; index++) {
            found = found || matches(pattern, name(index));
            const size_t used = strlen(names);
            (void)snprintf(names + used, sizeof names - used, " %s", name(index));
        }
        if (!found) {
            return LWI_FAIL(LW_ERROR_ARGUMENT, "no %s '%s' among:%s", kind, pattern, names);
        }
    }
    return LW_OK;
}

static lw_status parse_sizes(schedule *plan) {
    char item[ITEM_ROOM];
    for (const char *list = plan->request->sizes; next_item(&list, item);) {
        char *end = NULL;
        double size = strtod(item, &end);
        if (*end == '^') {
            size = round(pow(size, strtod(end + 1, &end)));
        }
        if (*end != '\0' || !(size >= 1 && size <= INT32_MAX)) {
            return LWI_FAIL(LW_ERROR_ARGUMENT,
                            "the size '%s' is not a count below 2^31, such as 5000, 3e6 or 2^20",
                            item);
        }
        if (plan->size_count == BENCH_MAX_SIZES) {
            return LWI_FAIL(LW_ERROR_ARGUMENT, "more than %d sizes", BENCH_MAX_SIZES);
        }
        plan->sizes[plan->size_count++] = (int64_t)size;
    }
    return LW_OK;
}

static bool wanted(const bench_request *request, const bench_result *result) {
    if (result->count == 0 || (request->cases && !listed(request->cases, result->what->name))) {
        return false;
    }
    const bench_extension *extension = result->what->extension;
    if (extension != NULL && extension->most_elements != 0 &&
        result->count > extension->most_elements) {
        return false;
    }
    if (request->distributions != NULL) {
        return listed(request->distributions, distribution_name(result->distribution));
    }
    return result->distribution == BENCH_UNIFORM || result->what->data_dependent;
}

static lw_status run_case(bench_session *session, schedule *plan, const bench_case *what,
                          int64_t size) {
    const bench_request *request = plan->request;
    const int64_t whole_rows = what->row_length > 0 ? size - size % what->row_length : size;
    for (int distribution = 0; distribution < BENCH_DISTRIBUTION_COUNT; distribution++) {
        bench_result result = {what, (bench_distribution)distribution, .count = whole_rows};
        if (!wanted(request, &result)) {
            continue;
        }
        LWI_TRY(bench_measure(session, &result));
        plan->wrong_results += result.wrong_byte >= 0;
        if (request->text != NULL) {
            bench_write_text(&result, request->text);
        }
        if (request->tsv != NULL && result.wrong_byte < 0) {
            bench_write_tsv(session, &result, request->tsv);
        }
    }
    return LW_OK;
}

lw_status bench_run(lw_context *context, const bench_request *request) {
    schedule plan = {.request = request};
    LWI_TRY(parse_sizes(&plan));
    LWI_TRY(check_patterns(request->cases, "case", case_name, bench_case_count));
    LWI_TRY(check_patterns(request->distributions, "distribution", distribution_name,
                           BENCH_DISTRIBUTION_COUNT));
    bench_session session = {.context = context, .rivals = request->rivals};
    LWI_TRY(lw_context_describe(context, &session.info));
    bench_name_hardware(&session);
    if (request->text != NULL) {
        bench_write_heading(&session, request->text);
    }
    lw_status status = LW_OK;
    for (int size = 0; size < plan.size_count; size++) {
        for (int index = 0; index < bench_case_count && status == LW_OK; index++) {
            status = run_case(&session, &plan, &bench_cases[index], plan.sizes[size]);
        }
    }
    bench_release(&session);
    if (status == LW_OK && plan.wrong_results > 0) {
        return LWI_FAIL(LW_ERROR_DATA, "%d results differ from the peer's", plan.wrong_results);
    }
    return status;
}
