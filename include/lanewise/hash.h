/* Cuckoo hash tables that work on whole arrays: a map, a table of dense ids and a multimap.
 *
 * Keys are LW_I32, LW_U32, LW_I64 or LW_U64, and values are any 4 or 8 bytes, aligned to their
 * size. Every key and value is legal, and a table grows as needed. Results are the same on every
 * device and for any number of threads.
 *
 * A table's memory belongs to the context that created it, which must outlive it. Calls may use any
 * context of the same device. Several may search a table at once, but a call that changes it must
 * be alone. On CUDA a search is asynchronous; a call that changes a table waits for the stream and
 * cannot be captured in a graph. A captured search must not run after its table has changed. */
#ifndef LANEWISE_HASH_H
#define LANEWISE_HASH_H

#include "context.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lw_map lw_map;
typedef struct lw_id_table lw_id_table;
typedef struct lw_multimap lw_multimap;

typedef struct lw_hash_options {
    size_t size;
    /* The greatest share of the slots in use, from 0.05 to 0.95; default 0.6. Lower is faster,
     * above all for missing keys. From 0.8 up, a map built by one call takes at most 1.3 times the
     * bytes of its pairs, and 2 KiB. At 0.95 that holds however it grows. */
    double load;
    /* Chooses the hash function, and changes no result; default 0. Give a random one if somebody
     * might craft keys that collide, to waste time. */
    uint64_t seed;
} lw_hash_options;

typedef struct lw_hash_info {
    int64_t keys; /* distinct ones */
    int64_t slots;
    size_t bytes; /* all that the table holds on its device */
    /* Some key found no room in its four buckets, so searches may look further. In a table of
     * thousands that suggests crafted keys. */
    bool overflowed;
} lw_hash_info;

LW_API void lw_hash_options_init(lw_hash_options *options);

/* Sets *map to an empty map, or to NULL on failure. */
LW_API lw_status lw_map_create(lw_context *context, lw_type key_type, size_t value_size,
                               const lw_hash_options *options, lw_map **map);

/* Work that uses the map on other contexts must have finished. NULL is ignored. */
LW_API void lw_map_destroy(lw_map *map);

LW_API lw_status lw_map_describe(const lw_map *map, lw_hash_info *info);

/* Gives each key its value. Where a key repeats, the last value wins. If the call runs out of
 * memory or is cancelled, each key is as before or has one of the values given for it. */
LW_API lw_status lw_map_insert(lw_context *context, lw_map *map, const void *keys,
                               const void *values, int64_t count);

/* Sets found[i] to 1 and values[i] to the value of keys[i]; or for a missing key, to 0 and to
 * *missing, one host value. Either output may be NULL. A NULL `missing` means zero bytes. */
LW_API lw_status lw_map_find(lw_context *context, const lw_map *map, const void *keys,
                             int64_t count, void *values, uint8_t *found, const void *missing);

/* Removes those of the keys that are present, and keeps the memory. */
LW_API lw_status lw_map_erase(lw_context *context, lw_map *map, const void *keys, int64_t count);

/* Removes every key, and keeps the memory. */
LW_API lw_status lw_map_clear(lw_context *context, lw_map *map);

/* Grows or shrinks the map to fit `count` keys, or those that it has if they are more. */
LW_API lw_status lw_map_reserve(lw_context *context, lw_map *map, int64_t count);

/* Sets *table to an empty table, or to NULL on failure. `id_type` is LW_I32 or LW_I64. */
LW_API lw_status lw_id_table_create(lw_context *context, lw_type key_type, lw_type id_type,
                                    const lw_hash_options *options, lw_id_table **table);
LW_API void lw_id_table_destroy(lw_id_table *table);
LW_API lw_status lw_id_table_describe(const lw_id_table *table, lw_hash_info *info);

/* Numbers the keys that are new 0, 1, 2... in order of first appearance, continuing from earlier
 * calls, and writes each key's id unless `ids` is NULL. For LW_I32, the keys held plus `count` must
 * be below 2^31. If the call runs out of memory or is cancelled, earlier ids are kept, but
 * lw_id_table_find may refuse the table until an insertion, even of no keys, has succeeded. */
LW_API lw_status lw_id_table_insert(lw_context *context, lw_id_table *table, const void *keys,
                                    int64_t count, void *ids);

/* Writes each key's id, or -1. */
LW_API lw_status lw_id_table_find(lw_context *context, const lw_id_table *table, const void *keys,
                                  int64_t count, void *ids);

/* The distinct keys in order of id, on the table's device. Valid until the next insertion. */
LW_API const void *lw_id_table_keys(const lw_id_table *table);

/* Sets *multimap to an empty one, or to NULL on failure. Its values have 1 to LW_MAX_VALUE_SIZE
 * bytes, at any alignment. */
LW_API lw_status lw_multimap_create(lw_context *context, lw_type key_type, size_t value_size,
                                    const lw_hash_options *options, lw_multimap **multimap);
LW_API void lw_multimap_destroy(lw_multimap *multimap);
LW_API lw_status lw_multimap_describe(const lw_multimap *multimap, lw_hash_info *info);

/* Replaces the contents by these pairs, all of them. After a failure the old ones remain. */
LW_API lw_status lw_multimap_assign(lw_context *context, lw_multimap *multimap, const void *keys,
                                    const void *values, int64_t count);

/* All the values, on the multimap's device: by ascending key, and then in the order given. Valid
 * until the next assignment. */
LW_API const void *lw_multimap_values(const lw_multimap *multimap);

/* The values of keys[i] are the lengths[i] from starts[i] in lw_multimap_values. Both are 0 for a
 * missing key. */
LW_API lw_status lw_multimap_find(lw_context *context, const lw_multimap *multimap,
                                  const void *keys, int64_t count, int64_t *starts,
                                  int64_t *lengths);

#ifdef __cplusplus
}
#endif
#endif
