/* Sizes, types and shapes. */
#include "draw.h"

#include <inttypes.h>

int64_t size_in_octave(uint64_t *state, int octave) {
    const int64_t power = (int64_t)1 << octave;
    const int64_t beside = random_below(state, 3) - 1;
    switch (random_below(state, 4)) {
    case 0:
        return power + beside;
    case 1: /* tiles are often a small multiple of a power of two */
        return greatest(1, power * (9 + random_below(state, 7)) / 16 + beside);
    default:
        return greatest(1, power / 2 - 1 + random_below(state, power / 2 + 1));
    }
}

int64_t draw_size(trial *t, int64_t limit) {
    const int octaves = 64 - __builtin_clzll(limit | 1);
    return greatest(1, least(limit, size_in_octave(&t->choices, 1 + (int)draw_below(t, octaves))));
}

bool draw_flag(trial *t, const char *name, int odds) {
    const bool set = one_in(t, odds);
    if (set) {
        note(t, " %s", name);
    }
    return set;
}

lw_type draw_type(trial *t) {
    const uint64_t turn = t->on->seed % TYPE_COUNT + t->index;
    const lw_type type =
        (lw_type)(t->style == ROUNDING ? LW_F32 + turn % 2 : turn * 7 % TYPE_COUNT);
    note(t, " %s", lw_type_name(type));
    return type;
}

lw_type draw_index_type(trial *t) {
    const lw_type type = (lw_type)(LW_I32 + draw_below(t, 4));
    note(t, " index_type=%s", lw_type_name(type));
    return type;
}

lw_op draw_op(trial *t) {
    static const char *const names[] = {"sum", "product", "min", "max"};
    const lw_op op =
        t->style == ROUNDING || one_in(t, 5) ? LW_SUM : (lw_op)draw_below(t, COUNT_OF(names));
    note(t, " %s", names[op]);
    return op;
}

drawn_shape draw_rows(trial *t) {
    if (one_in(t, 2)) {
        note(t, " whole(%" PRId64 ")", t->count);
        return (drawn_shape){lw_whole(t->count), NULL, t->count};
    }
    int64_t length = draw_size(t, t->count / 2 + 1);
    const int64_t rows = t->count / length;
    if (unusually(t, 30)) {
        length = 0;
    }
    const int64_t pitch = length + (one_in(t, 2) ? 0 : draw_size(t, length / 2 + 3));
    note(t, " rows(%" PRId64 ", %" PRId64 ", %" PRId64 ")", rows, length, pitch);
    return (drawn_shape){lw_rows(rows, length, pitch), NULL,
                         rows * length == 0 ? 0 : (rows - 1) * pitch + length};
}

static void spoil_offsets(trial *t, int64_t *offsets, int64_t segments) {
    const int64_t place = draw_below(t, segments + 1);
    const int64_t backwards = place > 0 ? offsets[place - 1] - 1 : offsets[1] + 1;
    const int64_t bad[] = {-1, t->count + 1, backwards, INT64_MAX, INT64_MIN, (int64_t)1 << 32};
    offsets[place] = bad[draw_below(t, COUNT_OF(bad))];
    t->bad_array = "offsets";
    note(t, " offsets[%" PRId64 "]=%" PRId64, place, offsets[place]);
}

/* Segments have about equal lengths, or most are empty, or a few hold nearly everything. */
static drawn_shape draw_segments(trial *t) {
    const int64_t segments = unusually(t, 30) ? 0 : draw_size(t, t->count + 3);
    array *input = add_input(t, "offsets", LW_I64, segments + 1);
    int64_t *offsets = input->values;
    const int64_t giants = one_in(t, 3) ? 1 + draw_below(t, 4) : 0;
    const int64_t filled_one_in = one_in(t, 3) ? draw_size(t, 100) : 1;
    const int64_t usual = t->count / (segments + 1) * filled_one_in / (giants != 0 ? 8 : 1) + 1;
    offsets[0] = one_in(t, 3) ? draw_below(t, t->count / 4 + 1) : 0;
    for (int64_t s = 0; s < segments; s++) {
        const int64_t longest = draw_below(t, segments) < giants    ? t->count / giants
                                : draw_below(t, filled_one_in) == 0 ? 2 * usual
                                                                    : 0;
        offsets[s + 1] = least(t->count, offsets[s] + draw_below(t, longest + 1));
    }
    if (!one_in(t, 3)) {
        offsets[segments] = t->count;
    }
    note(t, " segments(%" PRId64 ", %" PRId64 "..%" PRId64 ", %" PRId64 ")", t->count, offsets[0],
         offsets[segments], segments);
    if (unusually(t, 8) && segments > 0) {
        spoil_offsets(t, offsets, segments);
    }
    return (drawn_shape){lw_segments(t->count, NULL, segments), input, t->count};
}

drawn_shape draw_shape(trial *t) {
    return one_in(t, 3) ? draw_segments(t) : draw_rows(t);
}

drawn_shape draw_matrix_columns(trial *t) {
    const int64_t columns = draw_size(t, t->count / 2 + 1);
    const int64_t matrices = one_in(t, 2) ? 1 : draw_size(t, greatest(1, t->count / columns));
    const int64_t rows = unusually(t, 30) ? 0 : t->count / (matrices * columns);
    note(t, " columns(%" PRId64 ", %" PRId64 ", %" PRId64 ")", matrices, rows, columns);
    return (drawn_shape){lw_columns(matrices, rows, columns), NULL, matrices * rows * columns};
}

drawn_shape draw_shape_or_columns(trial *t) {
    return one_in(t, 4) ? draw_matrix_columns(t) : draw_shape(t);
}

lw_shape placed_shape(const drawn_shape *drawn) {
    return drawn->offsets != NULL
               ? lw_segments(drawn->extent, drawn->offsets->memory, drawn->shape.groups)
               : drawn->shape;
}

range group_range(const drawn_shape *drawn, int64_t group) {
    if (drawn->offsets != NULL) {
        const int64_t *offsets = drawn->offsets->values;
        return (range){offsets[group], offsets[group + 1]};
    }
    const lw_shape shape = drawn->shape;
    const int64_t begin = group * (shape.kind == LW_COLUMNS ? shape.length : shape.pitch);
    return (range){begin, begin + shape.length};
}

int64_t element_place(const drawn_shape *drawn, int64_t i) {
    const lw_shape shape = drawn->shape;
    if (shape.kind != LW_COLUMNS) {
        return i;
    }
    const int64_t group = i / shape.length;
    return (group / shape.pitch * shape.length + i % shape.length) * shape.pitch +
           group % shape.pitch;
}

bool excused(trial *t) {
    for (int i = 0; i < t->array_count && t->bad_array != NULL; i++) {
        t->arrays[i].equality = UNDEFINED;
    }
    return t->bad_array != NULL;
}
