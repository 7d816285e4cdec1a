/* Dividing systems into tiles, on every device.
 *
 * Tiles count from the start of their system, so its sums do not depend on where it lies. Each
 * system has consecutive slots, one for each tile and at least one. Segment s has them from
 * offsets[s] / length + s, which needs no scan and leaves a few slots idle. */
#ifndef LWI_VECTOR_TILES_H
#define LWI_VECTOR_TILES_H

#include "reduce/segments.h"

typedef struct lwi_tiling {
    lw_shape shape;
    int64_t length;     /* of a tile, in vectors */
    int64_t most_slots; /* that one system uses; each of them then takes several tiles */
    int64_t row_slots;
    int64_t slots;
} lwi_tiling;

typedef struct lwi_system {
    int64_t number;
    int64_t begin;
    int64_t end;
    int64_t first_slot;
    int64_t slots; /* 0 if its offsets are bad */
} lwi_system;

LWI_SCALAR int64_t lwi_slots_for(const lwi_tiling *tiling, int64_t vectors) {
    return lwi_min(tiling->most_slots, lwi_max(1, lwi_divide_up(vectors, tiling->length)));
}

LWI_SCALAR lwi_tiling lwi_tile(lw_shape shape, int64_t length, int64_t most_slots) {
    lwi_tiling tiling = {shape, length, most_slots, 0, 0};
    tiling.row_slots = lwi_slots_for(&tiling, shape.length);
    tiling.slots = shape.kind == LW_ROWS || shape.groups == 0
                       ? shape.groups * tiling.row_slots
                       : shape.length / length + shape.groups;
    return tiling;
}

LWI_SCALAR bool lwi_is_system(lw_shape shape, int64_t number) {
    return shape.kind == LW_ROWS ||
           lwi_is_segment(shape.offsets[number], shape.offsets[number + 1], shape.length);
}

LWI_SCALAR lwi_system lwi_system_at(const lwi_tiling *tiling, int64_t number) {
    const lw_shape shape = tiling->shape;
    lwi_system system = {number, 0, 0, 0, 0};
    if (shape.kind == LW_ROWS) {
        system.begin = number * shape.pitch;
        system.end = system.begin + shape.length;
        system.first_slot = number * tiling->row_slots;
        system.slots = tiling->row_slots;
    } else if (lwi_is_system(shape, number)) {
        system.begin = shape.offsets[number];
        system.end = shape.offsets[number + 1];
        system.first_slot = system.begin / tiling->length + number;
        system.slots = lwi_slots_for(tiling, system.end - system.begin);
    }
    return system;
}

/* Finds the system that uses a slot, or returns false if the slot is idle. */
LWI_SCALAR bool lwi_find_system(const lwi_tiling *tiling, int64_t slot, lwi_system *system) {
    const lw_shape shape = tiling->shape;
    int64_t low = 0;
    if (shape.kind == LW_ROWS) {
        low = shape.groups == 1 ? 0 : slot / tiling->row_slots;
    } else {
        for (int64_t high = shape.groups; high - low > 1;) {
            const int64_t middle = (low + high) / 2;
            const bool later = shape.offsets[middle] >= (slot - middle + 1) * tiling->length;
            low = later ? low : middle;
            high = later ? middle : high;
        }
    }
    *system = lwi_system_at(tiling, low);
    return slot >= system->first_slot && slot < system->first_slot + system->slots;
}

#endif
