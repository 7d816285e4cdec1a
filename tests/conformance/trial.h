/* A trial is one call: its arrays, placed for a target, and what they should hold afterwards.
 *
 * An operation says how to draw a call's parameters and data, make the call, and work out the
 * answer. That is all that the drawn cases and the tests of the common contracts need. */
#ifndef TRIAL_H
#define TRIAL_H

#include "numbers.h"

enum { TRIAL_MAX_ARRAYS = 64, TRIAL_TEXT_BYTES = 2048 };

typedef enum equality {
    SAME_BITS,
    ANY_NAN,         /* every NaN is alike */
    ANY_NAN_OR_ZERO, /* and so are both zeros */
    UNDEFINED
} equality;

typedef struct array {
    const char *name; /* as the library's messages give it */
    lw_type type;     /* LW_U8 for items of other sizes */
    size_t bytes;
    bool is_output;
    bool optional;          /* NULL is allowed */
    struct array *replaces; /* NULL, or the input whose memory this output is */
    equality equality;

    /* On the host. An output's `values` are those expected, and start as the filler that its memory
     * starts with, so that whatever the oracle does not write must be left alone. */
    void *values;
    const void *actual; /* an output after the call */

    void *memory; /* what the library is given */
    struct {
        char *block; /* the array, what misaligns it, and an output's margins */
        size_t bytes;
        size_t offset;
        bool on_device;
        char *fetched;
    } place;
} array;

typedef enum trial_style {
    VARIED,
    PLAIN,   /* valid data, not in place, no array empty */
    ROUNDING /* plain, and a sum of floats that rounds */
} trial_style;

typedef struct operation operation;

typedef struct trial {
    const session *on;
    const operation *operation;
    trial_style style;
    int64_t index;
    int64_t count; /* roughly how many elements to use */
    /* Scalars and sizes come from `choices` alone, so that new data fits the same call. */
    uint64_t choices;
    uint64_t data;
    void *parameters;
    const char *bad_array; /* NULL, or the name that an LW_ERROR_DATA must give */
    array arrays[TRIAL_MAX_ARRAYS];
    int array_count;
    char text[TRIAL_TEXT_BYTES];
} trial;

struct operation {
    const char *name;
    size_t parameter_bytes; /* zeroed for `draw` */
    void (*draw)(trial *t);
    lw_status (*call)(const trial *t, lw_context *context);
    void (*oracle)(trial *t); /* runs after the call; may read `actual` where there is a choice */
    int weight;               /* how many more cases than usual its options call for */
};

extern const operation *const operations[]; /* ends with NULL */

void run_drawn_cases(const session *on, const operation *drawn);

/* Draws `each` trials of every operation, and checks and frees each. */
void for_every_operation(const session *on, trial_style style, int each, int64_t count,
                         void (*check)(trial *t));

/* Enough elements for several threads or several blocks. */
int64_t parallel_count(const session *on);

/* A drawn trial, with its arrays in place. */
trial *trial_draw(const session *on, const operation *drawn, trial_style style, int64_t index,
                  int64_t count);

/* Draws new data for the same call and puts it in the same memory. */
void trial_redraw(trial *t);

/* An empty trial, for a test that adds arrays, calls trial_place and makes the call itself. */
trial *trial_new(const session *on, const char *name);
void trial_place(trial *t);

/* Puts the inputs and the outputs' filler back. */
void trial_reset(trial *t);

/* Waits for a call that returned `status`, then checks status, inputs, outputs and margins. */
void trial_check(trial *t, lw_context *context, lw_status status);
void trial_run(trial *t, lw_context *context);

/* Checks what a failed call must leave: the inputs, and unless `started`, the outputs too. */
void trial_check_failed(trial *t, bool started);

void trial_free(trial *t);

/* Adds to the description that a failure prints. */
void note(trial *t, const char *format, ...) __attribute__((format(printf, 2, 3)));

array *add_input(trial *t, const char *name, lw_type type, int64_t count);
array *add_output(trial *t, const char *name, lw_type type, int64_t count);

static inline void *memory_of(const array *optional) {
    return optional != NULL ? optional->memory : NULL;
}

static inline int64_t length_of(const array *of) {
    return (int64_t)of->bytes / (width_of(of->type) / 8);
}

#endif
