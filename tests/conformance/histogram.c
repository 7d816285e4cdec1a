/* lw_histogram and lw_bincount. */
#include "lanewise/histogram.h"
#include "draw.h"

#include <inttypes.h>

typedef struct parameters {
    double lower;
    double upper;
    int64_t bins;
    array *input;
    array *counts;
} parameters;

static void draw_bins(trial *t, lw_type type) {
    enum { MOST_BINS_OCTAVE = 18 };
    parameters *p = t->parameters;
    /* Bins that outgrow a cache or shared memory take other paths, whatever the count. */
    p->bins = one_in(t, 5) ? size_in_octave(&t->choices, MOST_BINS_OCTAVE - (int)draw_below(t, 5))
                           : draw_size(t, least(1 << MOST_BINS_OCTAVE, t->count + 300));
    note(t, " count=%" PRId64 " bins=%" PRId64, t->count, p->bins);
    p->input = add_input(t, "input", type, t->count);
    p->counts = add_output(t, "counts", LW_I64, p->bins);
}

static double edge(const parameters *p, int64_t bin) {
    return p->lower + (double)bin * ((p->upper - p->lower) / (double)p->bins);
}

/* Values on and beside edges are the ones that a scaled estimate puts in the wrong bin. */
static void move_to_edges(trial *t, int odds) {
    const parameters *p = t->parameters;
    const lw_type type = p->input->type;
    for (int64_t i = 0; i < t->count; i += odds) {
        const int64_t bin = random_below(&t->data, p->bins + 1);
        const double value = bin == p->bins ? p->upper : edge(p, bin);
        const number nearest = is_float(type)
                                   ? (number){.f = value}
                                   : (number){.i = (int64_t)fmin(fmax(value, -0x1p62), 0x1p62)};
        store_bits(type, p->input->values, i,
                   bits_of(type, nearest) + random_below(&t->data, 3) - 1);
    }
}

static void draw_histogram(trial *t) {
    parameters *p = t->parameters;
    const lw_type type = draw_type(t);
    draw_bins(t, type);
    const double scale = is_float(type) ? ldexp(1, (int)draw_below(t, 12) - 4)
                                        : ldexp(1, 1 + (int)draw_below(t, width_of(type)));
    if (one_in(t, 4)) {
        p->lower = (double)(one_in(t, 2) ? 0 : -draw_below(t, p->bins));
        p->upper = p->lower + (double)(p->bins * (1 + draw_below(t, 3)));
    } else {
        p->lower = one_in(t, 3) ? 0 : scale * (random_fraction(&t->choices) - 0.8);
        p->upper = p->lower + scale * (one_in(t, 2) ? 1 : 0.1 + random_fraction(&t->choices));
    }
    note(t, " range=%.17g..%.17g", p->lower, p->upper);
    draw_elements(t, p->input);
    if (draw_flag(t, "edges", 2)) {
        move_to_edges(t, 1 + (int)draw_below(t, 4));
    }
}

static lw_status call_histogram(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    return lw_histogram(context, p->input->type, p->input->memory, t->count, p->lower, p->upper,
                        p->bins, p->counts->memory);
}

static void histogram_oracle(trial *t) {
    const parameters *p = t->parameters;
    int64_t *counts = memset(p->counts->values, 0, p->counts->bytes);
    double *edges = allocate((size_t)p->bins * sizeof *edges);
    for (int64_t bin = 0; bin < p->bins; bin++) {
        edges[bin] = edge(p, bin);
    }
    for (int64_t i = 0; i < t->count; i++) {
        const double value = to_double(p->input->type, load(p->input->type, p->input->values, i));
        if (value >= p->lower && value <= p->upper) {
            int64_t bin = 0;
            for (int64_t left = p->bins; left > 1; left -= left / 2) {
                bin += edges[bin + left / 2] <= value ? left / 2 : 0;
            }
            counts[bin]++;
        }
    }
    free(edges);
}

const operation histogram = {"histogram",    sizeof(parameters), draw_histogram,
                             call_histogram, histogram_oracle,   1};

static void draw_bincount(trial *t) {
    const parameters *p = t->parameters;
    const lw_type type = (lw_type)(t->index % LW_F32);
    note(t, " %s", lw_type_name(type));
    draw_bins(t, type);
    draw_elements(t, p->input);
    const uint64_t highest = identity(LW_MIN, type).u;
    const bool all_fit = (uint64_t)p->bins > highest;
    const uint64_t modulus = all_fit ? highest + 1 : (uint64_t)p->bins;
    for (int64_t i = 0; i < t->count; i++) {
        store_bits(type, p->input->values, i, load_bits(type, p->input->values, i) % modulus);
    }
    if (unusually(t, 8) && t->count > 0 && (is_signed(type) || !all_fit)) {
        const uint64_t bad[] = {UINT64_MAX, modulus, (uint64_t)1 << 32};
        store_bits(type, p->input->values, random_place(t, t->count),
                   bad[draw_below(t, width_of(type) == 64 ? 3 : 2)]);
        t->bad_array = "input";
        note(t, " one without a bin");
    }
}

static lw_status call_bincount(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    return lw_bincount(context, p->input->type, p->input->memory, t->count, p->bins,
                       p->counts->memory);
}

static void bincount_oracle(trial *t) {
    const parameters *p = t->parameters;
    int64_t *counts = memset(p->counts->values, 0, p->counts->bytes);
    const int64_t count = excused(t) ? 0 : t->count;
    for (int64_t i = 0; i < count; i++) {
        counts[load_bits(p->input->type, p->input->values, i)]++;
    }
}

const operation bincount = {"bincount",    sizeof(parameters), draw_bincount,
                            call_bincount, bincount_oracle,    1};
