/* Arrays of any rank, as files hold them. */
#ifndef LWI_ARRAY_H
#define LWI_ARRAY_H

#include "io/output.h"

enum { LWI_MAX_RANK = 64 };

typedef struct lwi_ndarray {
    lw_type type;
    bool boolean; /* the type is LW_I8 and the elements are 0 or 1 */
    bool swapped; /* the bytes are in the other order than this machine's */
    int rank;
    int64_t extents[LWI_MAX_RANK];
    int64_t strides[LWI_MAX_RANK]; /* in elements */
    const void *data;
    void *owned; /* from lw_allocate; NULL if the data lies in the input */
} lwi_ndarray;

int64_t lwi_array_count(const lwi_ndarray *array);

/* Sets the strides for C order, in which the last axis is contiguous. */
void lwi_array_set_strides(lwi_ndarray *array);

/* Gives an array whose type and extents are set new memory of its own, in C order. */
lw_status lwi_array_allocate(lw_context *context, lwi_ndarray *array);

/* Changes an axis's place among the others, without moving data. */
void lwi_array_move_axis(lwi_ndarray *array, int from, int to);

/* Copies the data if it is not aligned, in this machine's byte order and in C order already. */
lw_status lwi_array_pack(lw_context *context, lwi_ndarray *array);

/* Packs the array and gives it one axis. */
lw_status lwi_array_flatten(lw_context *context, lwi_ndarray *array);

/* Writes a packed array's elements one a line, each in the fewest digits that read back exactly. */
lw_status lwi_write_values(lw_context *context, lwi_output *output, const lwi_ndarray *array);

bool lwi_is_npy(const lwi_input *input);

/* Describes the array in a NumPy .npy file, without copying it. */
lw_status lwi_read_npy(const lwi_input *input, lwi_ndarray *array);

/* Writes what comes before the elements. `description` is NumPy's of their type, as Python source
 * of under 100 bytes. */
lw_status lwi_write_npy_header(lwi_output *output, const char *description, int rank,
                               const int64_t *extents);

/* Writes a packed array. */
lw_status lwi_write_npy(lwi_output *output, const lwi_ndarray *array);

#endif
