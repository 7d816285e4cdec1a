/* Relaxes a batch of 13-atom Lennard-Jones clusters, each a differently shaken icosahedron, with
 * each minimiser. All of them reach the global minimum, -44.326801. */
#include <lanewise.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { CLUSTERS = 8, ATOMS = 13, COORDINATES = CLUSTERS * ATOMS * 3 };

typedef double cluster[ATOMS][3];

static double cluster_energy(const cluster x, cluster gradient) {
    double energy = 0;
    for (int i = 0; i < ATOMS; i++) {
        gradient[i][0] = gradient[i][1] = gradient[i][2] = 0;
        for (int j = 0; j < i; j++) {
            const double d[] = {x[i][0] - x[j][0], x[i][1] - x[j][1], x[i][2] - x[j][2]};
            const double inverse_square = 1 / (d[0] * d[0] + d[1] * d[1] + d[2] * d[2]);
            const double sixth = inverse_square * inverse_square * inverse_square;
            const double pull = 24 * sixth * (1 - 2 * sixth) * inverse_square;
            energy += 4 * sixth * (sixth - 1);
            for (int axis = 0; axis < 3; axis++) {
                gradient[i][axis] += pull * d[axis];
                gradient[j][axis] -= pull * d[axis];
            }
        }
    }
    return energy;
}

static lw_status lennard_jones(void *user, const void *x, double *energies, void *gradient) {
    (void)user;
    for (int i = 0; i < CLUSTERS; i++) {
        energies[i] = cluster_energy(((const cluster *)x)[i], ((cluster *)gradient)[i]);
    }
    return LW_OK;
}

/* An atom at the centre, and twelve at the corners of three golden rectangles. */
static void place_icosahedron(cluster x) {
    const double half_edge = 0.58;
    const double golden_ratio = (1 + sqrt(5)) / 2;
    for (int corner = 0; corner < 12; corner++) {
        x[corner][corner / 4] = (corner & 1 ? 1 : -1) * half_edge;
        x[corner][(corner / 4 + 1) % 3] = (corner & 2 ? 1 : -1) * half_edge * golden_ratio;
    }
}

static void check(lw_status status) {
    if (status != LW_OK) {
        (void)fprintf(stderr, "lennard_jones: %s\n", lw_last_error());
        exit(EXIT_FAILURE);
    }
}

static bool relax(lw_context *context, lw_method method, const char *name) {
    const uint64_t seed = 1;
    const int64_t atoms = (int64_t)CLUSTERS * ATOMS;
    cluster x[CLUSTERS] = {0};
    double shake[COORDINATES];
    for (int i = 0; i < CLUSTERS; i++) {
        place_icosahedron(x[i]);
    }
    check(lw_random(context, LW_RANDOM_NORMAL, LW_F64, seed, 0, atoms, 3, shake, NULL));
    check(lw_axpy(context, LW_F64, COORDINATES, 0.05, shake, x, x));

    lw_minimize_options options;
    lw_minimize_options_init(&options);
    options.method = method;
    lw_minimum minima[CLUSTERS];
    check(lw_minimize(context, LW_F64, 3, lw_rows(CLUSTERS, ATOMS, ATOMS), lennard_jones, x, minima,
                      &options));

    bool right = true;
    printf("%-17s %.6f; steps:", name, minima[0].energy);
    for (int i = 0; i < CLUSTERS; i++) {
        printf(" %d", (int)minima[i].steps);
        right &= minima[i].outcome == LW_CONVERGED && fabs(minima[i].energy + 44.326801) < 1e-6;
    }
    printf("\n");
    return right;
}

int main(void) {
    lw_context *context = NULL;
    check(lw_context_create(NULL, &context));
    bool right = relax(context, LW_LBFGS, "L-BFGS");
    right &= relax(context, LW_FIRE, "FIRE");
    right &= relax(context, LW_NESTEROV, "Nesterov");
    right &= relax(context, LW_GRADIENT_DESCENT, "gradient descent");
    lw_context_destroy(context);
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
