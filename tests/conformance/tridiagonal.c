/* lw_solve_tridiagonal. A solution is right if it leaves a residual of a few roundings. */
#include "lanewise/tridiagonal.h"
#include "draw.h"

#include <float.h>
#include <inttypes.h>

typedef enum system_kind {
    DOMINANT,
    POISSON,        /* balanced inner rows */
    INSULATED_END,  /* and a balanced last row */
    ONE_WEAK_ROW,   /* dominant but for one zero on the diagonal */
    INDEFINITE,     /* symmetric */
    NAN_IN_D,       /* which must not reach another system */
    ZERO_ROW,       /* singular, like all from here on */
    FLOATING_BLOCK, /* some balanced rows that are cut off from the rest */
    KIND_COUNT
} system_kind;

typedef struct parameters {
    lw_tridiagonal_options options;
    int64_t length;
    int64_t systems;
    int64_t usual_kind;
    int64_t kind_count;
    int64_t odd_one_in;
    uint64_t kinds_seed;
    array *diagonals[4]; /* a, b, c and d */
    array *singular;
    array *x;
} parameters;

static system_kind kind_of(const parameters *p, int64_t system) {
    uint64_t state = p->kinds_seed + (uint64_t)system;
    const bool odd = p->odd_one_in != 0 && random_below(&state, p->odd_one_in) == 0;
    const system_kind kind = odd ? random_below(&state, p->kind_count) : p->usual_kind;
    return p->length < 3 && kind != ZERO_ROW ? DOMINANT : kind;
}

static int64_t place_of(const parameters *p, int64_t system, int64_t row) {
    return p->options.interleaved ? row * p->systems + system : system * p->length + row;
}

static double signed_draw(trial *t, double lowest, double highest) {
    const double size = lowest + (highest - lowest) * random_fraction(&t->data);
    return random_below(&t->data, 2) == 0 ? size : -size;
}

static void draw_system(trial *t, int64_t system) {
    const parameters *p = t->parameters;
    const system_kind kind = kind_of(p, system);
    const int64_t last = p->length - 1;
    const int64_t special = random_below(&t->data, last + (kind != FLOATING_BLOCK));
    const int64_t block_end = special + 1 + random_below(&t->data, greatest(0, last - special));
    double link = 0;
    for (int64_t row = 0; row <= last; row++) {
        double a = kind == INDEFINITE ? link : signed_draw(t, 0.25, 1);
        double b = kind == INDEFINITE ? signed_draw(t, 0, 1) : signed_draw(t, 2.01, 3);
        double c = link = signed_draw(t, 0.25, 1);
        if (kind == POISSON || kind == INSULATED_END) {
            a = c = -1;
            b = kind == INSULATED_END && row == last ? 1 : 2;
        } else if (kind == FLOATING_BLOCK) {
            const bool inside = row >= special && row <= block_end;
            a = row == special || row == block_end + 1 ? 0 : inside ? -3 : a;
            c = row == block_end ? 0 : inside ? -3 : c;
            b = inside ? -a - c : b;
        } else if (row == special && (kind == ZERO_ROW || kind == ONE_WEAK_ROW)) {
            b = 0;
            a = kind == ZERO_ROW ? 0 : a;
            c = kind == ZERO_ROW ? 0 : c;
        }
        const double d = kind == NAN_IN_D && row == special ? NAN : signed_draw(t, 0, 1);
        const double values[] = {row == 0 ? NAN : a, b, row == last ? NAN : c, d};
        for (int i = 0; i < 4; i++) {
            store(p->x->type, p->diagonals[i]->values, place_of(p, system, row),
                  (number){.f = values[i]});
        }
    }
}

static void draw(trial *t) {
    static const char *const names[] = {"a", "b", "c", "d"};
    parameters *p = t->parameters;
    const lw_type type = t->index % 2 == 0 ? LW_F32 : LW_F64;
    lw_tridiagonal_options_init(&p->options);
    p->options.interleaved = draw_flag(t, "interleaved", 3);
    const int64_t count = t->count / 2;
    p->length = one_in(t, 5) ? count : draw_size(t, count + 1);
    p->length = one_in(t, 2) ? (p->length + 3) / 4 * 4 : p->length;
    p->systems = p->length == 0 ? draw_below(t, 3) : (count + p->length - 1) / p->length;
    /* A GPU gives a singular system one thread, so the longest are all regular. */
    const bool short_enough = p->length < 1 << 18;
    p->kind_count = t->style != VARIED ? NAN_IN_D : short_enough ? KIND_COUNT : ZERO_ROW;
    p->usual_kind = one_in(t, 2) ? DOMINANT : draw_below(t, p->kind_count);
    p->odd_one_in = one_in(t, 2) ? draw_size(t, 50) : 0;
    p->kinds_seed = random_bits(&t->choices);
    note(t, " %s length=%" PRId64 " systems=%" PRId64 " kind=%" PRId64 " others=1/%" PRId64,
         lw_type_name(type), p->length, p->systems, p->usual_kind, p->odd_one_in);
    for (int i = 0; i < 4; i++) {
        p->diagonals[i] = add_input(t, names[i], type, p->length * p->systems);
    }
    if (draw_flag(t, "flags", 2) && p->systems > 0 && t->style != ROUNDING) {
        p->singular = add_output(t, "singular", LW_U8, p->systems);
        p->singular->optional = true;
    }
    p->x = add_output(t, "x", type, p->length * p->systems);
    p->x->equality = UNDEFINED;
    p->x->replaces = unusually(t, 3) ? p->diagonals[3] : NULL;
    for (int64_t system = 0; system < p->systems && p->length > 0; system++) {
        draw_system(t, system);
        if (kind_of(p, system) >= ZERO_ROW && p->singular == NULL) {
            t->bad_array = "singular";
        }
    }
}

static lw_status call(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    lw_tridiagonal_options options = p->options;
    options.singular = memory_of(p->singular);
    return lw_solve_tridiagonal(context, p->x->type, p->diagonals[0]->memory,
                                p->diagonals[1]->memory, p->diagonals[2]->memory,
                                p->diagonals[3]->memory, p->length, p->systems, p->x->memory,
                                &options);
}

static double element(const parameters *p, const void *values, int64_t system, int64_t row) {
    return load(p->x->type, values, place_of(p, system, row)).f;
}

static void check_residual(const parameters *p, int64_t system) {
    double worst = 0;
    double scale = 0;
    for (int64_t row = 0; row < p->length; row++) {
        double residual = element(p, p->diagonals[3]->values, system, row);
        for (int64_t column = greatest(0, row - 1); column <= least(row + 1, p->length - 1);
             column++) {
            const double term = element(p, p->diagonals[column - row + 1]->values, system, row) *
                                element(p, p->x->actual, system, column);
            residual -= term;
            scale = fabs(term) > scale ? fabs(term) : scale;
        }
        REQUIRE(isfinite(residual), "system %" PRId64 " is not finite at row %" PRId64, system,
                row);
        worst = fabs(residual) > worst ? fabs(residual) : worst;
    }
    const double roundings = worst / (p->x->type == LW_F32 ? FLT_EPSILON : DBL_EPSILON);
    REQUIRE(roundings <= 64 * scale, "system %" PRId64 " of kind %d is off by %g roundings", system,
            kind_of(p, system), roundings / scale);
}

static void oracle(trial *t) {
    const parameters *p = t->parameters;
    for (int64_t system = 0; system < p->systems; system++) {
        const system_kind kind = p->length > 0 ? kind_of(p, system) : DOMINANT;
        if (p->singular != NULL) {
            store_bits(LW_U8, p->singular->values, system, kind >= ZERO_ROW);
        }
        if (kind < NAN_IN_D) {
            check_residual(p, system);
        }
        for (int64_t row = 0; kind >= NAN_IN_D && row < p->length; row++) {
            REQUIRE(isnan(element(p, p->x->actual, system, row)),
                    "system %" PRId64 " has a number at row %" PRId64, system, row);
        }
    }
}

const operation tridiagonal = {"tridiagonal", sizeof(parameters), draw, call, oracle, 1};

/* `rows` holds a, b, c, d and x in turn. */
static void check_known(const session *on, int length, const double *rows) {
    double x[3];
    REQUIRE_OK(lw_solve_tridiagonal(on->context, LW_F64, rows, rows + length, rows + 2L * length,
                                    rows + 3L * length, length, 1, x, NULL));
    for (int i = 0; i < length; i++) {
        const double wanted = rows[4 * length + i];
        REQUIRE(fabs(x[i] - wanted) <= 4 * DBL_EPSILON * wanted, "x[%d] is %.17g", i, x[i]);
    }
}

static void known_answers(const session *on) {
    check_known(on, 1, (double[]){0, 4, 0, 8, 2});
    check_known(on, 2, (double[]){0, 1, 2, 3, 1, 0, 4, 7, 1, 2});
    check_known(on, 3, (double[]){0, 1, 1, 0, 1, 2, 1, 1, 0, 2, 6, 8, 1, 2, 3});
    check_known(on, 3, (double[]){NAN, 1, 1, 0, 1, 2, 1, 1, NAN, 2, 6, 8, 1, 2, 3});
    check_known(on, 2, (double[]){0, 1, 1e-20, 1, 1, 0, 1, 2, 1, 1});
    /* The reciprocal of this diagonal overflows. */
    check_known(on, 1, (double[]){0, 0x1p-1060, 0, 0x1p-1059, 2});
    /* And this one's is below the normal floats. */
    const float great[] = {0, 0x1p127F, 0x1p126F};
    float x = 0;
    REQUIRE_OK(lw_solve_tridiagonal(on->context, LW_F32, great, great + 1, great, great + 2, 1, 1,
                                    &x, NULL));
    REQUIRE(x == 0.5F, "x is %g", x);
}

/* A matrix with ones on all three diagonals is singular just when its length is 2 modulo 3. The
 * rows' scales, which differ hugely, change neither that nor the solution. */
static void long_systems(const session *on) {
    enum { LONGEST = (1 << 18) + 2 }; /* a GPU's second group of tiles then has just one */
    static const int lengths[] = {4500, 4501, 4502, LONGEST};
    double *scales = allocate(2 * sizeof(double[LONGEST]));
    double *x = scales + LONGEST;
    for (size_t turn = 0; turn < sizeof lengths / sizeof *lengths; turn++) {
        const int length = lengths[turn];
        for (int i = 0; i < length; i++) {
            scales[i] = ldexp(1, i * 37 % 201 - 100);
            x[i] = scales[i] * (i == 0 || i == length - 1 ? 2 : 3);
        }
        uint8_t singular = 2;
        lw_tridiagonal_options options;
        lw_tridiagonal_options_init(&options);
        options.singular = &singular;
        REQUIRE_OK(lw_solve_tridiagonal(on->context, LW_F64, scales, scales, scales, x, length, 1,
                                        x, &options));
        REQUIRE(singular == (length % 3 == 2), "length %d has flag %d", length, singular);
        for (int i = 0; i < length; i++) {
            REQUIRE(singular ? isnan(x[i]) : fabs(x[i] - 1) < 1e-9, "x[%d] of %d is %.17g", i,
                    length, x[i]);
        }
    }
    free(scales);
}

static void bad_arguments(const session *on) {
    const double in[2] = {1, 0};
    double x[2];
    lw_context *context = on->context;
    REQUIRE_FAILURE(LW_ERROR_ARGUMENT, "type",
                    lw_solve_tridiagonal(context, LW_I64, in, in, in, in, 1, 1, x, NULL));
    REQUIRE_FAILURE(LW_ERROR_ARGUMENT, "length",
                    lw_solve_tridiagonal(context, LW_F64, in, in, in, in, -1, 1, x, NULL));
    REQUIRE_FAILURE(
        LW_ERROR_ARGUMENT, "systems",
        lw_solve_tridiagonal(context, LW_F64, in, in, in, in, LW_MAX_COUNT, LW_MAX_COUNT, x, NULL));
    REQUIRE_FAILURE(LW_ERROR_DATA, "system 1 is singular",
                    lw_solve_tridiagonal(context, LW_F64, in, in, in, in, 1, 2, x, NULL));
    REQUIRE(x[0] == 1 && isnan(x[1]), "the solutions are %g and %g", x[0], x[1]);
}

const test tridiagonal_tests[] = {{"tridiagonal.known_answers", known_answers, EACH_BACK_END},
                                  {"tridiagonal.long_systems", long_systems, EACH_BACK_END},
                                  {"tridiagonal.bad_arguments", bad_arguments, EACH_BACK_END},
                                  {0}};
