#include "bzip2/stream.h"

#include "bzip2/format.h"
#include "core/check.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

void lw_bzip2_options_init(lw_bzip2_options *options) {
    if (options != NULL) {
        *options = (lw_bzip2_options){
            .size = sizeof *options, .level = LWI_BZIP2_MAX_LEVEL, .max_size = INT64_MAX};
    }
}

lw_status lwi_bzip2_take_options(lw_bzip2_options *options, const lw_bzip2_options *given) {
    lw_bzip2_options_init(options);
    LWI_TRY(lwi_take_options(options, given));
    LWI_TRY(lwi_check_range("level", options->level, 1, LWI_BZIP2_MAX_LEVEL));
    return lwi_check_range("max_size", options->max_size, 0, INT64_MAX);
}

lw_status lwi_bzip2_check_ends(const lw_bzip2_input *input, const lw_bzip2_output *output) {
    LWI_TRY(lwi_check_pointer("input", input));
    LWI_TRY(lwi_check_count("input->count", input->count));
    if (input->count > 0) {
        LWI_TRY(lwi_check_pointer("input->bytes", input->bytes));
    }
    LWI_TRY(lwi_check_pointer("output", output));
    if (output->write != NULL) {
        return LW_OK;
    }
    if (output->capacity != 0) {
        LWI_TRY(lwi_check_pointer("output->bytes", output->bytes));
    }
    const uintptr_t source = (uintptr_t)input->bytes;
    if (input->count > 0 && source - (uintptr_t)output->bytes < (uintptr_t)output->capacity) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "output: overlaps input; they must be apart");
    }
    return lwi_check_range("output->count", output->count, 0, output->capacity);
}

lw_status lwi_bzip2_read(lw_bzip2_input *input, uint8_t *bytes, int64_t room, int64_t *stored) {
    *stored = lwi_min(room, input->count);
    if (*stored > 0) {
        memcpy(bytes, input->bytes, (size_t)*stored);
        input->bytes = (const uint8_t *)input->bytes + *stored;
        input->count -= *stored;
    }
    while (*stored < room && input->read != NULL) {
        const int64_t given = input->read(input->user, bytes + *stored, room - *stored);
        if (given < 0 || given > room - *stored) {
            return LWI_FAIL(LW_ERROR_CANCELLED, "input->read: failed, returning %" PRId64, given);
        }
        if (given == 0) {
            input->read = NULL;
        }
        *stored += given;
    }
    return LW_OK;
}

lw_status lwi_bzip2_reserve(lw_context *context, lw_bzip2_output *output, int64_t more) {
    if (more <= output->capacity - output->count) {
        return LW_OK;
    }
    const int64_t capacity = lwi_max(output->count + more, 2 * output->capacity);
    void *bytes = NULL;
    LWI_TRY(lwi_host_allocate(context, (size_t)capacity, &bytes));
    if (output->count > 0) {
        memcpy(bytes, output->bytes, (size_t)output->count);
    }
    lwi_host_free(context, output->bytes);
    output->bytes = bytes;
    output->capacity = capacity;
    return LW_OK;
}

lw_status lwi_bzip2_write(lw_context *context, lw_bzip2_output *output, const uint8_t *bytes,
                          int64_t count) {
    if (count == 0) {
        return LW_OK;
    }
    if (output->write != NULL) {
        return output->write(output->user, bytes, count)
                   ? LW_OK
                   : LWI_FAIL(LW_ERROR_CANCELLED, "output->write: failed");
    }
    LWI_TRY(lwi_bzip2_reserve(context, output, count));
    memcpy(output->bytes + output->count, bytes, (size_t)count);
    output->count += count;
    return LW_OK;
}

void lw_bzip2_output_free(lw_context *context, lw_bzip2_output *output) {
    if (context != NULL && output != NULL) {
        lwi_host_free(context, output->bytes);
        *output = (lw_bzip2_output){.write = output->write, .user = output->user};
    }
}

void lwi_keep_failure(lwi_failure *failure, lw_status status) {
    if (status != LW_OK && failure->status == LW_OK) {
        failure->status = status;
        (void)snprintf(failure->message, sizeof failure->message, "%s", lw_last_error());
    }
}

lw_status lwi_raise_failure(const lwi_failure *failure) {
    return failure->status == LW_OK ? LW_OK : LWI_FAIL(failure->status, "%s", failure->message);
}
