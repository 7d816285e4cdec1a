/* Drawing a trial's parameters and data. Each choice is noted in the trial's description. */
#ifndef DRAW_H
#define DRAW_H

#include "trial.h"

/* A size from about half of 2^octave to just above it, often beside a round number. */
int64_t size_in_octave(uint64_t *state, int octave);

static inline int64_t draw_below(trial *t, int64_t limit) {
    return random_below(&t->choices, limit);
}
static inline bool one_in(trial *t, int odds) {
    return draw_below(t, odds) == 0;
}

/* Never in a plain trial. */
static inline bool unusually(trial *t, int odds) {
    return one_in(t, odds) && t->style == VARIED;
}

/* From 1 to `limit`, with every order of magnitude as likely. */
int64_t draw_size(trial *t, int64_t limit);

bool draw_flag(trial *t, const char *name, int odds);

/* Consecutive cases go through all the types. */
lw_type draw_type(trial *t);
lw_type draw_index_type(trial *t);
lw_op draw_op(trial *t);

/* A shape whose offsets, if it has any, are one of the trial's arrays, and sometimes bad. */
typedef struct drawn_shape {
    lw_shape shape;
    const array *offsets;
    int64_t extent; /* elements that an array of this shape holds */
} drawn_shape;

drawn_shape draw_rows(trial *t);
drawn_shape draw_matrix_columns(trial *t);
drawn_shape draw_shape(trial *t);
drawn_shape draw_shape_or_columns(trial *t);
lw_shape placed_shape(const drawn_shape *drawn);

typedef struct range {
    int64_t begin;
    int64_t end;
} range;

/* Columns count as if they lay one after another, and element_place says where they do lie. */
range group_range(const drawn_shape *drawn, int64_t group);
int64_t element_place(const drawn_shape *drawn, int64_t i);

/* Whether the trial's data is bad, in which case its outputs are marked undefined. */
bool excused(trial *t);

/* Elements from one of many distributions, sometimes with a few extreme values among them. */
void draw_elements(trial *t, array *input);

/* The same, except that sums and products of floats are exact in any order. */
void draw_operands(trial *t, array *input, lw_op op);
number draw_initial(trial *t, lw_op op, lw_type type);
equality equality_for(lw_op op);

void draw_bytes(trial *t, array *input);

/* Bytes that are non-zero at some density, scattered or in runs. */
void draw_flags(trial *t, uint8_t *flags, int64_t count);

/* A position, often at an end. */
int64_t random_place(trial *t, int64_t count);

#endif
