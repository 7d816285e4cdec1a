/* Sharing columns among threads, for reductions and scans.
 *
 * A block takes some neighbouring columns and a part of their rows. Its threads are teams that each
 * span those columns, and take the rows in rotation, so that a block reads in the order of memory.
 */
#ifndef LWI_COLUMNS_CUH
#define LWI_COLUMNS_CUH

#include "reduce/least.cuh"

#include <math.h>

enum { LWI_COLUMN_THREADS = 256 };

struct lwi_column_grid {
    int width; /* columns of a block */
    int teams;
    int64_t tiles;
    int64_t parts;
    int64_t part_rows;
};

/* A thread's share. */
struct lwi_column_share {
    bool works;
    int team;
    int64_t part;
    int64_t group;
    int64_t top; /* the place of the column's first element */
};

static inline void lwi_set_column_width(lwi_column_grid *grid, const lw_shape &shape,
                                        int64_t width) {
    grid->width = int(width);
    grid->teams = LWI_COLUMN_THREADS / grid->width;
    grid->tiles = lwi_divide_up(shape.groups, width);
}

/* For a shape with some columns, and threads that take `thread_rows` in a turn. */
static inline lwi_column_grid lwi_plan_columns(const lw_context *context, const lw_shape &shape,
                                               int thread_rows, int resident) {
    constexpr int threads = LWI_COLUMN_THREADS;
    constexpr int undivided_turns = 4; /* take no longer than a second launch */
    const int64_t blocks = lwi_resident_blocks(context, INT32_MAX, resident);
    /* A team is a whole row or some warps, and wider if the blocks still fill the GPU, or if the
     * rows are too few for so many teams. */
    int64_t width = shape.pitch;
    if (width > threads / 2) {
        width = LWI_WARP;
        while (width < threads && shape.groups >= 2 * width * blocks) {
            width *= 2;
        }
    }
    const int64_t most_teams = lwi_max(1, lwi_divide_up(shape.length, thread_rows));
    lwi_column_grid grid = {0, 0, 0, 1, shape.length};
    lwi_set_column_width(&grid, shape, lwi_max(width, threads / most_teams));
    if (most_teams <= undivided_turns * grid.teams || 2 * grid.tiles > blocks) {
        return grid;
    }
    /* Parts can make up the blocks, so wide teams may spare the sectors that two would share. */
    while (width < threads / 2 && 8 * width <= shape.pitch) {
        width *= 2;
    }
    lwi_set_column_width(&grid, shape, width);
    /* No more parts than each has rows, or their totals would be the greater work. */
    const int64_t rows = lwi_max(lwi_divide_up(shape.length, blocks / grid.tiles),
                                 int64_t(sqrt(double(shape.length))));
    grid.part_rows = lwi_round_up(rows, int64_t(grid.teams) * thread_rows);
    grid.parts = lwi_divide_up(shape.length, grid.part_rows);
    return grid;
}

LWI_DEVICE lwi_column_share lwi_find_column(const lwi_column_grid &grid, const lw_shape &shape) {
    const unsigned team = threadIdx.x / grid.width;
    const unsigned part = blockIdx.x / unsigned(grid.tiles);
    const int64_t group =
        (blockIdx.x - part * grid.tiles) * grid.width + (threadIdx.x - team * grid.width);
    const int64_t column = shape.groups == shape.pitch ? group : group % shape.pitch;
    return {int(team) < grid.teams && group < shape.groups, int(team), part, group,
            (group - column) * shape.length + column};
}

#endif
