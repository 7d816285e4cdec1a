/* The inside of a map, on which the other tables are built. Arrays are on the map's device. */
#ifndef LWI_HASH_MAP_H
#define LWI_HASH_MAP_H

#include "hash/table.h"
#include "lanewise/hash.h"

struct lw_map {
    lw_context *owner;
    lw_type key_type;
    double load;
    lwi_table table;
    int64_t size;
    int64_t buried;  /* erased slots, which only evictions and rebuilding reuse */
    bool overflowed; /* some key may be beyond its nests */
};

static inline lw_type lwi_value_carrier(const lw_map *map) {
    return map->table.value_size == 4 ? LW_U32 : LW_U64;
}

lw_status lwi_map_start(lw_context *context, lw_type key_type, size_t value_size,
                        const lw_hash_options *options, lw_map *map);

/* Checks a call's count, and that its context works where the map is. */
lw_status lwi_map_check(const lw_context *context, const lw_map *map, int64_t count);

/* Runs a step on any number of keys. The caller sets `step`, the arrays and the values. */
lw_status lwi_map_apply(lw_context *context, lw_map *map, lwi_table_job job);
lw_status lwi_map_search(lw_context *context, const lw_map *map, lwi_table_job job);

/* Seldom too low a guess at how many keys the first batch of these would add. */
lw_status lwi_map_estimate(lw_context *context, const lw_map *map, const void *keys, int64_t count,
                           int64_t *estimate);

/* Moves the pairs to a new table that has room for `count`. On failure nothing has changed. */
lw_status lwi_map_rebuild(lw_context *context, lw_map *map, int64_t count);

lw_status lwi_map_empty(lw_context *context, lw_map *map);

#endif
