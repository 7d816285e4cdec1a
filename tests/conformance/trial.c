#include "trial.h"
#include "lanewise/move.h"

#include <inttypes.h>
#include <stdio.h>

/* Inputs have no margin after them, so that the sanitizers see a read past the end. */
enum { FILLER = 0xa5, MARGIN_BYTES = 256, MISALIGNMENT_BYTES = 64 };

void note(trial *t, const char *format, ...) {
    const size_t used = strlen(t->text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(t->text + used, sizeof t->text - used, format, arguments);
    va_end(arguments);
}

array *add_input(trial *t, const char *name, lw_type type, int64_t count) {
    REQUIRE(t->array_count < TRIAL_MAX_ARRAYS, "raise TRIAL_MAX_ARRAYS");
    array *added = &t->arrays[t->array_count++];
    added->name = name;
    added->type = type;
    added->bytes = (size_t)count * (width_of(type) / 8);
    added->values = allocate(added->bytes);
    return added;
}

array *add_output(trial *t, const char *name, lw_type type, int64_t count) {
    array *added = add_input(t, name, type, count);
    added->is_output = true;
    memset(added->values, FILLER, added->bytes);
    return added;
}

static array *replacement_of(trial *t, const array *input) {
    for (array *output = t->arrays; output < t->arrays + t->array_count; output++) {
        if (output->replaces == input) {
            return output;
        }
    }
    return NULL;
}

static void place_array(trial *t, array *placed, bool on_device, bool misaligned) {
    const size_t size = width_of(placed->type) / 8;
    const size_t skew =
        misaligned ? size * random_below(&t->choices, (int64_t)(MISALIGNMENT_BYTES / size)) : 0;
    const size_t margin = placed->is_output ? MARGIN_BYTES : 0;
    placed->place.offset = margin + skew;
    placed->place.bytes = margin + skew + placed->bytes + margin;
    placed->place.on_device = on_device;
    void *block = NULL;
    if (on_device) {
        REQUIRE_OK(
            lw_allocate(t->on->context, placed->place.bytes + (placed->place.bytes == 0), &block));
        placed->place.fetched = allocate(placed->place.bytes);
    } else {
        block = allocate(placed->place.bytes);
        placed->place.fetched = block;
    }
    placed->place.block = block;
    placed->memory = placed->bytes != 0 || misaligned ? (char *)block + placed->place.offset : NULL;
    if (skew != 0 || (t->on->kind == HOST_ARRAYS && on_device)) {
        note(t, " [%s +%zu bytes%s]", placed->name, skew, on_device ? " on the device" : "");
    }
}

void trial_place(trial *t) {
    const bool misaligned = random_below(&t->choices, 2) == 0;
    const bool mixed = t->on->kind == HOST_ARRAYS && random_below(&t->choices, 2) == 0;
    for (array *next = t->arrays; next < t->arrays + t->array_count; next++) {
        if (replacement_of(t, next) != NULL) {
            continue;
        }
        const bool on_device =
            t->on->kind == DEVICE_ARRAYS || (mixed && random_below(&t->choices, 2) == 0);
        place_array(t, next, on_device, misaligned && random_below(&t->choices, 4) != 0);
        if (next->replaces != NULL) {
            next->replaces->memory = next->memory;
            note(t, " [%s in place]", next->name);
        }
    }
    set_current_case(t->text);
    if (t->on->verbose) {
        print_message("%s\n", t->text);
    }
    trial_reset(t);
}

static const void *initial_values(const array *of) {
    return of->replaces != NULL ? of->replaces->values : of->is_output ? NULL : of->values;
}

void trial_reset(trial *t) {
    for (array *next = t->arrays; next < t->arrays + t->array_count; next++) {
        char *image = next->place.fetched;
        if (image == NULL) {
            continue;
        }
        memset(image, FILLER, next->is_output ? next->place.bytes : next->place.offset);
        if (initial_values(next) != NULL) {
            memcpy(image + next->place.offset, initial_values(next), next->bytes);
        }
        if (next->place.on_device) {
            REQUIRE_OK(lw_copy(t->on->context, image, next->place.bytes, next->place.block));
        }
    }
}

trial *trial_new(const session *on, const char *name) {
    trial *t = allocate(sizeof *t);
    *t = (trial){.on = on, .choices = on->seed, .data = ~on->seed};
    note(t, "%s", name);
    return t;
}

static void draw_call(trial *t) {
    t->choices = scramble(t->on->seed + t->index);
    memset(t->parameters, 0, t->operation->parameter_bytes);
    gpu_begin_case(t->choices);
    t->operation->draw(t);
}

trial *trial_draw(const session *on, const operation *drawn, trial_style style, int64_t index,
                  int64_t count) {
    trial *t = trial_new(on, drawn->name);
    t->operation = drawn;
    t->style = style;
    t->index = index;
    t->count = count;
    t->data = scramble(t->data + index);
    t->parameters = allocate(drawn->parameter_bytes);
    note(t, " case %" PRId64 ":", index);
    draw_call(t);
    trial_place(t);
    return t;
}

void trial_redraw(trial *t) {
    for (; t->array_count > 0; t->array_count--) {
        free(t->arrays[t->array_count - 1].values);
    }
    draw_call(t);
    trial_reset(t);
}

void trial_free(trial *t) {
    for (array *next = t->arrays; next < t->arrays + t->array_count; next++) {
        if (next->place.on_device) {
            lw_free(t->on->context, next->place.block);
        }
        free(next->place.fetched);
        free(next->values);
    }
    free(t->parameters);
    free(t);
}

static bool is_filler(const char *bytes, size_t count) {
    return count == 0 || (bytes[0] == (char)FILLER && memcmp(bytes, bytes + 1, count - 1) == 0);
}

static void compare(const array *checked, const void *expected, equality rule) {
    if (rule == UNDEFINED || memcmp(checked->actual, expected, checked->bytes) == 0) {
        return;
    }
    const lw_type type = checked->type;
    const int64_t length = length_of(checked);
    int64_t first = 0;
    int64_t wrong = 0;
    for (int64_t i = 0; i < length; i++) {
        if (load_bits(type, checked->actual, i) == load_bits(type, expected, i)) {
            continue;
        }
        const double a = load(type, checked->actual, i).f;
        const double b = load(type, expected, i).f;
        const bool alike = is_float(type) && rule != SAME_BITS &&
                           ((isnan(a) && isnan(b)) || (rule == ANY_NAN_OR_ZERO && a == b));
        if (!alike && wrong++ == 0) {
            first = i;
        }
    }
    REQUIRE(wrong == 0,
            "%s[%" PRId64 "] is %.17g (%#" PRIx64 "), not %.17g (%#" PRIx64 "); %" PRId64
            " of %" PRId64 " are wrong",
            checked->name, first, to_double(type, load(type, checked->actual, first)),
            load_bits(type, checked->actual, first), to_double(type, load(type, expected, first)),
            load_bits(type, expected, first), wrong, length);
}

/* Sets each array's `actual`, and checks the margins and the inputs. */
static void fetch(trial *t) {
    set_current_case(t->text);
    for (array *next = t->arrays; next < t->arrays + t->array_count; next++) {
        char *image = next->place.fetched;
        if (image == NULL) {
            continue;
        }
        if (next->place.on_device) {
            REQUIRE_OK(lw_copy(t->on->context, next->place.block, next->place.bytes, image));
        }
        const size_t end = next->place.offset + next->bytes;
        REQUIRE(is_filler(image, next->place.offset), "a write before %s", next->name);
        REQUIRE(is_filler(image + end, next->place.bytes - end), "a write after %s", next->name);
        next->actual = image + next->place.offset;
        if (!next->is_output) {
            compare(next, next->values, SAME_BITS);
        }
    }
}

/* With every array on the device, bad data is reported by the next wait, and only by that one. */
static lw_status await(const trial *t, lw_context *context, lw_status status) {
    if (t->on->kind == DEVICE_ARRAYS) {
        REQUIRE(status == LW_OK, "the call gave status %d: %s", status, lw_last_error());
    }
    if (status == LW_OK) {
        status = lw_synchronize(context);
    }
    REQUIRE(status == LW_OK || status == LW_ERROR_DATA, "status %d: %s", status, lw_last_error());
    if (status != LW_OK) {
        REQUIRE_OK(lw_synchronize(context));
    }
    return status;
}

void trial_check(trial *t, lw_context *context, lw_status status) {
    set_current_case(t->text);
    status = await(t, context, status);
    fetch(t);
    if (t->operation != NULL) {
        t->operation->oracle(t);
    }
    if (t->bad_array == NULL) {
        REQUIRE(status == LW_OK, "good data was refused: %s", lw_last_error());
    } else {
        REQUIRE(status == LW_ERROR_DATA, "bad %s went unreported", t->bad_array);
        REQUIRE(strstr(lw_last_error(), t->bad_array) != NULL, "\"%s\" does not name %s",
                lw_last_error(), t->bad_array);
    }
    for (array *next = t->arrays; next < t->arrays + t->array_count; next++) {
        if (next->is_output) {
            compare(next, next->values, next->equality);
        }
    }
}

void trial_run(trial *t, lw_context *context) {
    trial_check(t, context, t->operation->call(t, context));
}

void trial_check_failed(trial *t, bool started) {
    fetch(t);
    for (array *next = t->arrays; next < t->arrays + t->array_count; next++) {
        if (next->replaces != NULL) {
            compare(next, next->replaces->values, SAME_BITS);
        } else if (next->is_output && !started) {
            REQUIRE(is_filler(next->actual, next->bytes), "a refused call wrote %s", next->name);
        }
    }
}
