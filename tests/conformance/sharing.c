/* Threads that search one index and one table at once, each on its own context. */
#include "lanewise/bzip2.h"
#include "lanewise/hash.h"
#include "lanewise/knn.h"
#include "suite.h"

#include <pthread.h>

enum { SHARERS = 4, MOST_KEYS = 70000, METHODS = 3 };

/* Key i is 3i and has the value i. Point i is at i. */
typedef struct shared {
    int64_t count;
    int32_t keys[MOST_KEYS];
    int32_t numbers[MOST_KEYS];
    float points[MOST_KEYS];
    lw_map *map;
    lw_id_table *table;
    lw_knn_index *indexes[METHODS];
} shared;

typedef struct sharer {
    pthread_t thread;
    const shared *all;
    lw_context *context;
    int64_t first; /* of the points that it asks for */
    bool right;
    int32_t found[MOST_KEYS];
} sharer;

static bool finds_keys(sharer *own, bool in_map) {
    const shared *all = own->all;
    memset(own->found, 0, sizeof own->found);
    const lw_status status =
        in_map ? lw_map_find(own->context, all->map, all->keys, all->count, own->found, NULL, NULL)
               : lw_id_table_find(own->context, all->table, all->keys, all->count, own->found);
    return status == LW_OK &&
           memcmp(own->found, all->numbers, (size_t)all->count * sizeof(int32_t)) == 0;
}

static bool finds_points(const sharer *own, const lw_knn_index *index) {
    enum { MOST_QUERIES = 200 };
    const int64_t queries = least(MOST_QUERIES, own->all->count / 100);
    float distances[MOST_QUERIES];
    int64_t indices[MOST_QUERIES];
    bool right = lw_knn_query(own->context, index, own->all->points + own->first, queries, 1,
                              distances, indices, NULL) == LW_OK;
    for (int64_t i = 0; i < queries && right; i++) {
        right = indices[i] == own->first + i && distances[i] == 0;
    }
    return right;
}

static bool codes_keys(const sharer *own) {
    const lw_bzip2_input input = {.bytes = own->all->keys, .count = 4 * own->all->count};
    lw_bzip2_options options;
    lw_bzip2_options_init(&options);
    options.level = 1;
    lw_bzip2_output packed = {0};
    lw_bzip2_output plain = {0};
    const bool right =
        lw_bzip2_compress(own->context, &input, &packed, &options) == LW_OK &&
        lw_bzip2_decompress(own->context,
                            &(lw_bzip2_input){.bytes = packed.bytes, .count = packed.count}, &plain,
                            NULL, NULL) == LW_OK &&
        plain.count == input.count && memcmp(plain.bytes, input.bytes, (size_t)input.count) == 0;
    lw_bzip2_output_free(own->context, &packed);
    lw_bzip2_output_free(own->context, &plain);
    return right;
}

static void *share(void *argument) {
    sharer *own = argument;
    own->right = finds_keys(own, true) && finds_keys(own, false);
    for (int method = 0; method < METHODS; method++) {
        own->right &= finds_points(own, own->all->indexes[method]);
    }
    own->right &= codes_keys(own);
    return NULL;
}

static void build_shared(lw_context *context, shared *all) {
    for (int32_t i = 0; i < all->count; i++) {
        all->keys[i] = 3 * i;
        all->numbers[i] = i;
        all->points[i] = (float)i;
    }
    REQUIRE_OK(lw_map_create(context, LW_I32, sizeof(int32_t), NULL, &all->map));
    REQUIRE_OK(lw_map_insert(context, all->map, all->keys, all->numbers, all->count));
    REQUIRE_OK(lw_id_table_create(context, LW_I32, LW_I32, NULL, &all->table));
    REQUIRE_OK(lw_id_table_insert(context, all->table, all->keys, all->count, NULL));
    for (int method = 0; method < METHODS; method++) {
        lw_knn_options options;
        lw_knn_options_init(&options);
        options.method = (lw_knn_method)(LW_KNN_BRUTE + method);
        REQUIRE_OK(lw_knn_create(context, (lw_space){LW_F32, .dimensions = 1}, all->points,
                                 all->count, &options, &all->indexes[method]));
    }
}

static void shared_searches(const session *on) {
    shared *all = allocate(sizeof *all);
    sharer *sharers = allocate(SHARERS * sizeof *sharers);
    all->count = on->kind == DEVICE_ARRAYS && gpu_is_stand_in ? 500 : MOST_KEYS;
    build_shared(on->context, all);
    for (sharer *own = sharers; own < sharers + SHARERS; own++) {
        own->all = all;
        own->first = (own - sharers) * all->count / SHARERS;
        REQUIRE_OK(lw_context_create(&on->options, &own->context));
        assert_int_equal(pthread_create(&own->thread, NULL, share, own), 0);
    }
    int right = 0;
    for (sharer *own = sharers; own < sharers + SHARERS; own++) {
        pthread_join(own->thread, NULL);
        lw_context_destroy(own->context);
        right += own->right;
    }
    for (int method = 0; method < METHODS; method++) {
        lw_knn_destroy(all->indexes[method]);
    }
    lw_id_table_destroy(all->table);
    lw_map_destroy(all->map);
    free(sharers);
    free(all);
    assert_int_equal(right, SHARERS);
}

const test sharing_tests[] = {{"threads.shared_searches", shared_searches, EACH_BACK_END}, {0}};
