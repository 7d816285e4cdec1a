/* Particles for the tests of neighbour lists, and an oracle that loops over every pair and shift.
 */
#ifndef SCENE_H
#define SCENE_H

#include "draw.h"
#include "lanewise/neighbors.h"

enum { AXES = LW_MAX_DIMENSIONS, MOST_SYSTEMS = 5, MOST_BLOCKS = 16 };

/* Particles on the host, as doubles that the chosen type holds exactly. */
typedef struct scene {
    lw_particles particles;
    double cutoff;
    lw_neighbor_options options;
    double *positions;
    int64_t offsets[MOST_SYSTEMS + 1];
    double cells[MOST_SYSTEMS * AXES * AXES];
    uint8_t periodic[MOST_SYSTEMS * AXES];
    /* For the oracle: each particle lies this many cells from one cell's worth of space, and a
     * pair's shift is within `reach` of what that implies. */
    int32_t *turns;
    int reach[MOST_SYSTEMS];
} scene;

/* Memory where the target wants its arrays. */
typedef struct stage {
    const session *on;
    const scene *shown;
    void *blocks[MOST_BLOCKS];
    int block_count;
    lw_neighbor_arrays arrays;
} stage;

void clear_stage(stage *own);
void *fetch_array(const session *on, const void *memory, int64_t bytes);
int64_t array_bytes(lw_type type, int64_t count);
lw_particles stage_particles(stage *own);
lw_status provide_all(void *user, const lw_neighbor_sizes *sizes, lw_neighbor_arrays *arrays);
double rounded_to(lw_type type, double value);
/* Searches, counts and measures again. Returns the number of pairs. */
int64_t check_scene(const session *on, const scene *shown);
scene new_scene(int axes, int64_t count, double cutoff);
void free_scene(scene *shown);

#endif
