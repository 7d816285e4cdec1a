#include "core/base.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

static _Thread_local char message[1024];

const char *lw_version(void) {
    return LW_VERSION;
}

const char *lw_last_error(void) {
    return message;
}

/* A program may link several libraries that each hold lanewise. They all write to the one whose
 * lw_last_error it calls. */
void lwi_set_message(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf((char *)lw_last_error(), sizeof message, format, arguments);
    va_end(arguments);
}

lw_status lwi_bad_data(lwi_problem problem, int64_t number) {
    switch (problem) {
    case LWI_BAD_OFFSET:
        lwi_set_message("offsets: segment %" PRId64 " runs backwards or leaves the array", number);
        break;
    case LWI_BAD_INDEX:
        lwi_set_message("indices: the index at position %" PRId64 " is out of range", number);
        break;
    case LWI_BAD_LINK:
        lwi_set_message("next: the link of node %" PRId64 " is neither a node nor -1", number);
        break;
    case LWI_BROKEN_LIST:
        lwi_set_message("next: the list from node %" PRId64 " has a cycle or misses some nodes",
                        number);
        break;
    case LWI_SINGULAR:
        lwi_set_message("a, b, c: system %" PRId64 " is singular", number);
        break;
    case LWI_BAD_ROWS:
        lwi_set_message("offsets: must run from 0 to %" PRId64 " and never decrease", number);
        break;
    case LWI_NOT_SORTED:
        lwi_set_message("a, b: one of them is not sorted in the direction of the merge");
        break;
    case LWI_BAD_BIN:
        lwi_set_message("input: the element at position %" PRId64 " has no bin", number);
        break;
    case LWI_BAD_ID:
        lwi_set_message("ids: the id at position %" PRId64 " has no bucket", number);
        break;
    case LWI_BAD_SPLITTER:
        lwi_set_message("splitters: the one at position %" PRId64 " is out of order", number);
        break;
    case LWI_OUTPUT_FULL:
        lwi_set_message("capacity: the output needs room for %" PRId64 " elements", number);
        break;
    case LWI_BAD_ROTATION:
        lwi_set_message("indices: the index of block %" PRId64 " is out of range", number);
        break;
    case LWI_BAD_SYMBOL:
        lwi_set_message("input: the byte at position %" PRId64 " has no code", number);
        break;
    case LWI_BAD_CODES:
        lwi_set_message("lengths, codes: a code is too long, or is a prefix of another");
        break;
    case LWI_BAD_BLOCK:
        lwi_set_message("words: block %" PRId64 " is damaged", number);
        break;
    }
    return LW_ERROR_DATA;
}
