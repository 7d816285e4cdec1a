/* Points from PLY, PCD, .fvecs, .bvecs, .ivecs and .npy files, and from text tables. */
#ifndef LWI_POINTS_H
#define LWI_POINTS_H

#include "io/table.h"

typedef struct lwi_point_options {
    /* Points are x, y and z, and then red, green and blue in 0..1. Arrays and tables must have
     * those six columns, or eight as lw_rgbd_weights takes them. */
    bool color;
    lwi_table_options table; /* its `columns` also choose among those of an array */
} lwi_point_options;

/* Gives a packed array with a row for each point, in the file's order and with its holes. The type
 * is LW_F32 for floats and for integers of 8 bits, and otherwise LW_F64. The data may lie in the
 * input. Damage gives LW_ERROR_DATA and a message with its place. Free `points->owned` whatever the
 * status. */
lw_status lwi_read_points(lw_context *context, const lwi_input *input,
                          const lwi_point_options *options, lwi_ndarray *points);

/* Whether the input is, or is named as, a PLY or PCD file. */
bool lwi_is_cloud(const lwi_input *input);

/* Converts a packed array to LW_F32 or LW_F64. */
lw_status lwi_convert_points(lw_context *context, lwi_ndarray *points, lw_type type);

#endif
