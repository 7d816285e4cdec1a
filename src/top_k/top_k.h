/* Top-k is one sequence of steps for both devices (top_k.c). A back end gives it the steps. */
#ifndef LWI_TOP_K_H
#define LWI_TOP_K_H

#include "segmented/segmented.h"

LWI_BEGIN_C

typedef struct lwi_key_rows {
    lw_type type;
    lwi_key_order order;
    const void *keys;
    lw_shape shape;
} lwi_key_rows;

typedef struct lwi_top_k_job {
    lwi_key_rows rows;
    int64_t k;
    void *top_keys;   /* or NULL */
    int64_t *indices; /* or NULL */
} lwi_top_k_job;

/* k positions for each row. */
typedef struct lwi_picks {
    int64_t *positions;
    int64_t pitch;
} lwi_picks;

enum { LWI_LEAST_GROUP_BITS = 2, LWI_MOST_GROUP_BITS = 10 };

/* Rows are cut into groups of 2^group_bits keys. Numbers are those of key_order.h, in 32 bits if
 * the keys fit, with no gaps between rows. */
typedef struct lwi_top_k_step {
    lwi_top_k_job job;
    int group_bits;
    lwi_picks groups;    /* those that hold the top k, in rising order */
    void *numbers;       /* each group's least; or the chosen groups', padded with the last */
    lwi_picks picks;     /* among those numbers; or in the rows, if there are no groups */
    int64_t index_pitch; /* of the job's indices */
} lwi_top_k_step;

typedef lw_status lwi_top_k_stepper(lw_context *context, const lwi_top_k_step *step);

typedef struct lwi_top_k_device {
    lwi_backend *sort;
    lwi_top_k_stepper *find_minima;
    lwi_top_k_stepper *gather_groups;
    lwi_top_k_stepper *write_picks; /* to the job's outputs, whose indices may be the picks */
    int64_t few_keys;               /* up to this in all, it pays to sort short rows whole */
} lwi_top_k_device;

LWI_DECLARE_BACKENDS(lwi_top_k);

lw_status lwi_select_top_k(lw_context *context, const lwi_top_k_job *job,
                           const lwi_top_k_device *device);

LWI_SCALAR int64_t lwi_group_count(int64_t length, int group_bits) {
    return ((length - 1) >> group_bits) + 1;
}

/* The position in its row of the key at `place` among the chosen groups'. */
LWI_SCALAR int64_t lwi_position_of(const lwi_top_k_step *step, int64_t row, int64_t place) {
    if (step->groups.positions == NULL) {
        return place;
    }
    const int bits = step->group_bits;
    const int64_t group = step->groups.positions[row * step->groups.pitch + (place >> bits)];
    return group << bits | (place & ((1 << bits) - 1));
}

LWI_END_C
#endif
