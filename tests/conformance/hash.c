/* The hash tables. The oracle is a sorted pool of possible keys, with arrays beside it. */
#include "lanewise/hash.h"
#include "draw.h"
#include "lanewise/move.h"
#include "ledger.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct scene {
    const session *on;
    lw_context *context;
    uint64_t state;
    lw_type key_type;
    lw_type value_type;
    lw_hash_options options;
    uint64_t *pool; /* distinct keys, ascending in their type */
    int64_t pool_size;
    bool *present;
    uint64_t *held; /* each key's value or id */
    int64_t size;
    int64_t *picks;                                /* the latest batch, as places in the pool */
    enum { ANYWHERE, NEVER, AT_THE_END } last_key; /* where the pool's may be picked */
    bool skewed;                                   /* every batch is, and not just some */
    char text[160];
} scene;

static int compare_words(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Random, consecutive or widely spaced keys, and always 0 and -1. */
static void fill_pool(scene *s, int64_t wanted) {
    const uint64_t mask = low_bits(width_of(s->key_type));
    const uint64_t sign = is_signed(s->key_type) ? mask ^ mask >> 1 : 0;
    const int64_t pattern = random_below(&s->state, 3);
    const int64_t shift = pattern == 2 ? random_below(&s->state, width_of(s->key_type) - 10) : 0;
    s->pool = allocate((size_t)(wanted + 2) * sizeof *s->pool);
    for (int64_t i = 0; i < wanted + 2; i++) {
        const uint64_t key = pattern == 0 && i > 1 ? random_bits(&s->state) : (uint64_t)i << shift;
        s->pool[i] = ((i == 1 ? mask : key) & mask) ^ sign;
    }
    qsort(s->pool, (size_t)wanted + 2, sizeof *s->pool, compare_words);
    for (int64_t i = 0; i < wanted + 2; i++) {
        if (s->pool_size == 0 || (s->pool[i] ^ sign) != s->pool[s->pool_size - 1]) {
            s->pool[s->pool_size++] = s->pool[i] ^ sign;
        }
    }
}

static scene open_scene(const session *on, int64_t index, int64_t pool_size) {
    const double loads[] = {0.05, 0.6, 0.8, 0.95, 0.95};
    scene s = {on, on->context, scramble(on->seed + index), .key_type = LW_I32 + index % 4};
    s.value_type = index / 4 % 2 == 0 ? LW_I32 : LW_I64;
    lw_hash_options_init(&s.options);
    s.options.load = loads[random_below(&s.state, COUNT_OF(loads))];
    s.options.seed = index % 3 == 0 ? random_bits(&s.state) : 0;
    fill_pool(&s, pool_size);
    s.present = memset(allocate((size_t)s.pool_size), 0, (size_t)s.pool_size);
    s.held = allocate((size_t)s.pool_size * sizeof *s.held);
    (void)snprintf(s.text, sizeof s.text, "table %" PRId64 ": %s to %s, load %g, %" PRId64 " keys",
                   index, lw_type_name(s.key_type), lw_type_name(s.value_type), s.options.load,
                   s.pool_size);
    gpu_begin_case(s.state);
    return s;
}

static void close_scene(const scene *s) {
    free(s->pool);
    free(s->present);
    free(s->held);
    free(s->picks);
}

/* A trial whose first array is `count` keys of the pool, or for -1 all of them. */
static trial *open_batch(scene *s, const char *call, int64_t count) {
    trial *t = trial_new(s->on, s->text);
    t->choices = random_bits(&s->state);
    t->data = random_bits(&s->state);
    t->count = count < 0 ? s->pool_size : count;
    note(t, ": %s of %" PRId64, call, t->count);
    const array *keys = add_input(t, "keys", s->key_type, t->count);
    const bool skewed = one_in(t, 4) || s->skewed;
    free(s->picks);
    s->picks = allocate((size_t)t->count * sizeof *s->picks);
    for (int64_t i = 0; i < t->count; i++) {
        const int64_t pick = random_below(&s->state, s->pool_size - (s->last_key != ANYWHERE));
        s->picks[i] = count < 0 ? i : skewed ? pick >> random_below(&s->state, 20) : pick;
        if (s->last_key == AT_THE_END && i == t->count - 1) {
            s->picks[i] = s->pool_size - 1;
        }
        store_bits(s->key_type, keys->values, i, s->pool[s->picks[i]]);
    }
    return t;
}

static void close_batch(const scene *s, trial *t, lw_status status) {
    trial_check(t, s->context, status);
    trial_free(t);
}

static void hold(scene *s, int64_t pick, uint64_t value) {
    s->size += !s->present[pick];
    s->present[pick] = true;
    s->held[pick] = value;
}

static void forget(scene *s) {
    memset(s->present, 0, (size_t)s->pool_size);
    s->size = 0;
}

static void check_map(scene *s, const lw_map *map, int64_t count) {
    trial *t = open_batch(s, "find", count);
    const uint64_t missing = one_in(t, 2) ? random_bits(&s->state) : 0;
    const array *values = one_in(t, 8) ? NULL : add_output(t, "values", s->value_type, t->count);
    const array *found = one_in(t, 8) ? NULL : add_output(t, "found", LW_U8, t->count);
    for (int64_t i = 0; i < t->count; i++) {
        const int64_t pick = s->picks[i];
        if (values != NULL) {
            store_bits(s->value_type, values->values, i,
                       s->present[pick] ? s->held[pick] : missing);
        }
        if (found != NULL) {
            store_bits(LW_U8, found->values, i, s->present[pick]);
        }
    }
    trial_place(t);
    close_batch(s, t,
                lw_map_find(s->context, map, t->arrays[0].memory, t->count, memory_of(values),
                            memory_of(found), missing != 0 ? &missing : NULL));
    lw_hash_info info;
    REQUIRE_OK(lw_map_describe(map, &info));
    assert_int_equal(info.keys, s->size);
    REQUIRE((double)info.keys <= s->options.load * (double)info.slots, "the load is too high");
}

static trial *open_insertion(scene *s, int64_t count) {
    trial *t = open_batch(s, "insert", count);
    array *values = add_input(t, "values", s->value_type, t->count);
    draw_elements(t, values);
    for (int64_t i = 0; i < t->count; i++) {
        if (random_below(&s->state, 16) == 0) {
            store_bits(s->value_type, values->values, i, UINT64_MAX);
        }
        hold(s, s->picks[i], load_bits(s->value_type, values->values, i));
    }
    trial_place(t);
    return t;
}

static lw_status call_insert(const scene *s, const trial *t, lw_map *map) {
    return lw_map_insert(s->context, map, t->arrays[0].memory, t->arrays[1].memory, t->count);
}

static void insert(scene *s, lw_map *map, int64_t count) {
    trial *t = open_insertion(s, count);
    close_batch(s, t, call_insert(s, t, map));
}

static void erase(scene *s, lw_map *map, int64_t count) {
    trial *t = open_batch(s, "erase", count);
    for (int64_t i = 0; i < t->count; i++) {
        s->size -= s->present[s->picks[i]];
        s->present[s->picks[i]] = false;
    }
    trial_place(t);
    close_batch(s, t, lw_map_erase(s->context, map, t->arrays[0].memory, t->count));
}

static lw_map *new_map(const scene *s) {
    lw_map *map = NULL;
    REQUIRE_OK(
        lw_map_create(s->context, s->key_type, width_of(s->value_type) / 8, &s->options, &map));
    return map;
}

/* From 0 to `most`, and as often large as of any order of magnitude. */
static int64_t some(scene *s, int64_t most) {
    const int64_t count = random_below(&s->state, most + 1);
    return random_below(&s->state, 2) == 0 ? count : count >> random_below(&s->state, 12);
}

/* Plays scenes of every size, with batches of up to `most` keys. */
static void play(const session *on, void (*act)(scene *s, int64_t most)) {
    const int highest = on->tier == SMALL ? 15 : on->tier == NORMAL ? 18 : 19;
    int64_t index = 0;
    for (int octave = 3; octave <= highest; octave += 1 + (octave < 12)) {
        for (int i = 0; i < (octave < 12 ? 8 : octave < highest - 1 ? 2 : 1) * on->rounds; i++) {
            const int64_t most = ((int64_t)3 << octave) / 2;
            scene s = open_scene(on, index, index % 5 == 4 ? most >> octave / 2 : most);
            if (on->only_case == -1 || on->only_case == index) {
                act(&s, most);
            }
            close_scene(&s);
            index++;
        }
    }
}

static void act_on_map(scene *s, int64_t most) {
    lw_map *map = new_map(s);
    check_map(s, map, 5);
    insert(s, map, most);
    for (int step = 0; step < 5; step++) {
        check_map(s, map, some(s, most));
        const int64_t choice = random_below(&s->state, 12);
        if (choice < 6) {
            insert(s, map, some(s, most));
        } else if (choice < 10) {
            erase(s, map, some(s, most));
        } else if (choice == 10) {
            REQUIRE_OK(lw_map_reserve(s->context, map, some(s, most)));
        } else {
            REQUIRE_OK(lw_map_clear(s->context, map));
            forget(s);
        }
    }
    check_map(s, map, -1);
    lw_map_destroy(map);
}

static void maps(const session *on) {
    play(on, act_on_map);
}

/* Expects the ids that a batch gets, giving new keys theirs if it is inserted. */
static trial *open_numbering(scene *s, bool inserted, int64_t count) {
    trial *t = open_batch(s, inserted ? "insert" : "find", count);
    const array *ids = add_output(t, "ids", s->value_type, t->count);
    for (int64_t i = 0; i < t->count; i++) {
        const int64_t pick = s->picks[i];
        if (inserted && !s->present[pick]) {
            hold(s, pick, (uint64_t)s->size);
        }
        store_bits(s->value_type, ids->values, i, s->present[pick] ? s->held[pick] : UINT64_MAX);
    }
    trial_place(t);
    return t;
}

static lw_status call_numbering(const scene *s, const trial *t, lw_id_table *table) {
    return lw_id_table_insert(s->context, table, t->arrays[0].memory, t->count,
                              t->arrays[1].memory);
}

static void check_id_table(scene *s, const lw_id_table *table) {
    trial *t = open_numbering(s, false, -1);
    close_batch(
        s, t,
        lw_id_table_find(s->context, table, t->arrays[0].memory, t->count, t->arrays[1].memory));
    lw_hash_info info;
    REQUIRE_OK(lw_id_table_describe(table, &info));
    assert_int_equal(info.keys, s->size);
    t = trial_new(s->on, s->text);
    const array *keys = add_output(t, "keys by id", s->key_type, s->size);
    for (int64_t pick = 0; pick < s->pool_size; pick++) {
        if (s->present[pick]) {
            store_bits(s->key_type, keys->values, (int64_t)s->held[pick], s->pool[pick]);
        }
    }
    trial_place(t);
    close_batch(s, t, lw_copy(s->context, lw_id_table_keys(table), keys->bytes, keys->memory));
}

static void act_on_id_table(scene *s, int64_t most) {
    lw_id_table *table = NULL;
    REQUIRE_OK(lw_id_table_create(s->context, s->key_type, s->value_type, &s->options, &table));
    for (int step = 0; step < 2; step++) {
        trial *t = open_numbering(s, true, some(s, most));
        close_batch(s, t, call_numbering(s, t, table));
    }
    trial *t = open_numbering(s, true, some(s, most));
    REQUIRE_OK(lw_id_table_insert(s->context, table, t->arrays[0].memory, t->count, NULL));
    close_batch(
        s, t,
        lw_id_table_find(s->context, table, t->arrays[0].memory, t->count, t->arrays[1].memory));
    check_id_table(s, table);
    lw_id_table_destroy(table);
}

static void id_tables(const session *on) {
    play(on, act_on_id_table);
}

/* The first keys of these batches hold every key, or all but one. */
static void few_ids(const session *on) {
    for (int64_t index = 0; index < 2; index++) {
        scene s = open_scene(on, 5 * index, 10);
        lw_id_table *table = NULL;
        REQUIRE_OK(lw_id_table_create(s.context, s.key_type, s.value_type, &s.options, &table));
        for (int step = 0; step < 2; step++) {
            s.last_key = step == 0 ? NEVER : AT_THE_END;
            trial *t = open_numbering(&s, true, on->tier == LARGE ? 1 << 24 : 1 << 15);
            close_batch(&s, t, call_numbering(&s, t, table));
        }
        lw_id_table_destroy(table);
        close_scene(&s);
    }
}

/* Counts each key's pairs into `held`, and expects them grouped in the pool's order. */
static void check_multimap(scene *s, const lw_multimap *multimap, const array *given) {
    const int64_t count = length_of(given);
    int64_t *ends =
        memset(allocate((size_t)(s->pool_size + 1) * 8), 0, (size_t)(s->pool_size + 1) * 8);
    for (int64_t i = 0; i < count; i++) {
        ends[s->picks[i] + 1]++;
    }
    for (int64_t pick = 0; pick < s->pool_size; pick++) {
        s->held[pick] = (uint64_t)ends[pick + 1];
        ends[pick + 1] += ends[pick];
    }
    trial *t = trial_new(s->on, s->text);
    const array *grouped = add_output(t, "grouped values", given->type, count);
    for (int64_t i = 0; i < count; i++) {
        store_bits(given->type, grouped->values, ends[s->picks[i]]++,
                   load_bits(given->type, given->values, i));
    }
    trial_place(t);
    close_batch(s, t,
                lw_copy(s->context, lw_multimap_values(multimap), grouped->bytes, grouped->memory));

    t = open_batch(s, "find", -1);
    const array *starts = add_output(t, "starts", LW_I64, t->count);
    const array *lengths = add_output(t, "lengths", LW_I64, t->count);
    for (int64_t i = 0; i < t->count; i++) {
        store_bits(LW_I64, starts->values, i, s->held[i] != 0 ? ends[i] - s->held[i] : 0);
        store_bits(LW_I64, lengths->values, i, s->held[i]);
    }
    trial_place(t);
    close_batch(s, t,
                lw_multimap_find(s->context, multimap, t->arrays[0].memory, t->count,
                                 starts->memory, lengths->memory));
    free(ends);
}

static lw_multimap *new_multimap(const scene *s) {
    lw_multimap *multimap = NULL;
    REQUIRE_OK(lw_multimap_create(s->context, s->key_type, width_of(s->value_type) / 8, &s->options,
                                  &multimap));
    return multimap;
}

static lw_status call_multimap(const scene *s, const trial *t, lw_multimap *multimap) {
    return lw_multimap_assign(s->context, multimap, t->arrays[0].memory, t->arrays[1].memory,
                              t->count);
}

static void act_on_multimap(scene *s, int64_t most) {
    lw_multimap *multimap = new_multimap(s);
    check_multimap(s, multimap, &(const array){.type = s->value_type});
    for (int step = 0; step < 2; step++) {
        forget(s);
        trial *t = open_insertion(s, some(s, step == 0 ? most / 8 : most));
        trial_check(t, s->context, call_multimap(s, t, multimap));
        lw_hash_info info;
        REQUIRE_OK(lw_multimap_describe(multimap, &info));
        assert_int_equal(info.keys, s->size);
        check_multimap(s, multimap, &t->arrays[1]);
        trial_free(t);
    }
    lw_multimap_destroy(multimap);
}

static void multimaps(const session *on) {
    play(on, act_on_multimap);
}

/* A failed call must be right when it is repeated. Says whether the nth allocation was made. */
static bool survive(const session *on, int64_t nth, bool cancels) {
    enum { COUNT = 3000 };
    ledger book;
    const lw_context_options options = ledger_open(&book, on);
    scene s = open_scene(on, nth, COUNT);
    scene numbered = open_scene(on, nth, COUNT);
    REQUIRE_OK(lw_context_create(&options, &s.context));
    numbered.context = s.context;
    lw_map *map = new_map(&s);
    lw_id_table *table = NULL;
    lw_multimap *multimap = new_multimap(&s);
    REQUIRE_OK(lw_id_table_create(s.context, s.key_type, s.value_type, &s.options, &table));
    const int64_t target = book.made + nth;
    book.doomed = cancels ? -1 : target;
    for (int step = 0; step < 5; step++) {
        const int64_t count = step < 2 ? COUNT / 10 : COUNT;
        trial *t =
            step % 2 == 0 ? open_insertion(&s, count) : open_numbering(&numbered, true, count);
        lw_status status = LW_OK;
        for (int attempt = 0; attempt == 0 || (attempt == 1 && status != LW_OK); attempt++) {
            REQUIRE(attempt == 0 || status == (cancels ? LW_ERROR_CANCELLED : LW_ERROR_MEMORY),
                    "status %d: %s", status, lw_last_error());
            book.cancels = cancels && attempt == 0 && step == nth ? s.context : NULL;
            status = step == 4       ? call_multimap(&s, t, multimap)
                     : step % 2 == 0 ? call_insert(&s, t, map)
                                     : call_numbering(&s, t, table);
        }
        close_batch(&s, t, status);
        if (step == 2) {
            book.doomed = -1; /* staging host arrays for a check allocates too */
            check_map(&s, map, -1);
            book.doomed = cancels ? -1 : target;
        }
    }
    book.doomed = -1;
    check_id_table(&numbered, table);
    lw_map_destroy(map);
    lw_id_table_destroy(table);
    lw_multimap_destroy(multimap);
    ledger_close(&book, s.context);
    close_scene(&s);
    close_scene(&numbered);
    return book.made > target;
}

static void failures(const session *on) {
    int64_t nth = 0;
    while (survive(on, nth, false)) {
        nth++;
    }
    REQUIRE(nth > 5, "only %" PRId64 " allocations were failed", nth);
    for (int64_t step = 0; step < 5; step++) {
        (void)survive(on, step, true);
    }
}

static void require_dense(const scene *s, const lw_map *map) {
    lw_hash_info info;
    REQUIRE_OK(lw_map_describe(map, &info));
    const int64_t pairs = s->size * (width_of(s->key_type) + width_of(s->value_type)) / 8;
    REQUIRE((double)info.bytes <= 1.3 * (double)pairs + 2048, "%zu bytes hold %" PRId64 " of pairs",
            info.bytes, pairs);
}

static void dense_memory(const session *on) {
    for (int64_t index = 0; index < 8; index++) {
        const int64_t count = index < 5 ? 30 << 2 * index : 40000;
        scene s = open_scene(on, index, index % 2 == 0 ? count : count / 20);
        s.options.load = index % 3 == 0 ? 0.95 : 0.8;
        lw_map *map = new_map(&s);
        for (int step = 0; step < (index % 3 == 0 ? 8 : 1); step++) {
            insert(&s, map, index % 3 == 0 ? count / 8 : count);
            require_dense(&s, map);
        }
        lw_map_destroy(map);
        close_scene(&s);
    }
}

/* The library's hash for 32-bit keys and seed 0. */
static uint32_t code_of(uint32_t key) {
    key = (key ^ key >> 16) * 0x7feb352dU;
    key = (key ^ key >> 15) * 0x846ca68bU;
    return ~(key ^ key >> 16);
}

/* No odd code is sampled, so the table is made far too small, and placement fails several times. */
static void failed_placement(const session *on) {
    enum { COUNT = 1 << 16, KEYS = 3000 };
    ledger book;
    const lw_context_options options = ledger_open(&book, on);
    scene s = open_scene(on, 1, KEYS);
    uint32_t key = 0;
    for (int64_t i = 0; i < s.pool_size; i++) {
        while (code_of(++key) % 2 == 0) {
        }
        s.pool[i] = key;
    }
    REQUIRE_OK(lw_context_create(&options, &s.context));
    lw_id_table *table = NULL;
    lw_map *map = new_map(&s);
    trial *t = open_insertion(&s, COUNT + 1);
    const int64_t freed = book.made - book.live;
    close_batch(&s, t, call_insert(&s, t, map));
    REQUIRE(book.made - book.live >= freed + 2, "the table did not have to grow");
    check_map(&s, map, -1);
    lw_map_destroy(map);

    forget(&s);
    REQUIRE_OK(lw_id_table_create(s.context, s.key_type, s.value_type, &s.options, &table));
    t = open_numbering(&s, true, COUNT + 1);
    close_batch(&s, t, call_numbering(&s, t, table));
    lw_id_table_destroy(table);
    ledger_close(&book, s.context);
    close_scene(&s);
}

/* At a load of 0.08, so many keys make a table that is changed part by part, and that a GPU
 * searches by whole buckets. */
static int64_t large_count(const session *on) {
    if (on->kind == DEVICE_ARRAYS && gpu_is_stand_in && on->tier == SMALL) {
        skip_because("the stand-in is slow at this size; give --size normal");
    }
    return on->kind == DEVICE_ARRAYS ? 1 << 20 : 1 << 18;
}

static void number_afresh(scene *s, int64_t count) {
    forget(s);
    lw_id_table *table = NULL;
    REQUIRE_OK(lw_id_table_create(s->context, s->key_type, s->value_type, &s->options, &table));
    trial *t = open_numbering(s, true, count);
    close_batch(s, t, call_numbering(s, t, table));
    check_id_table(s, table);
    lw_id_table_destroy(table);
}

static void large_tables(const session *on) {
    const int64_t count = large_count(on);
    for (int64_t index = 1; index <= 2; index++) {
        scene s = open_scene(on, index, count);
        s.options.load = 0.08;
        lw_map *map = new_map(&s);
        REQUIRE_OK(lw_map_reserve(s.context, map, count - count / 2 * (index == 2)));
        for (int step = 0; step < 2; step++) {
            s.skewed = step == 0 && index == 1;
            insert(&s, map, count);
        }
        check_map(&s, map, -1);
        lw_map_destroy(map);
        number_afresh(&s, count);
        close_scene(&s);
    }
}

/* The keys' homes are in an eleventh of the table, so many go beyond their first bucket or part. */
static void crowded_parts(const session *on) {
    const int64_t count = large_count(on);
    scene s = open_scene(on, 5, count);
    s.options.load = 0.08;
    uint32_t key = 0;
    for (int64_t i = 0; i < s.pool_size; i++) {
        while (code_of(++key) > UINT32_MAX / 11) {
        }
        s.pool[i] = key;
    }
    lw_map *map = new_map(&s);
    REQUIRE_OK(lw_map_reserve(s.context, map, count));
    insert(&s, map, 2 * count);
    erase(&s, map, count / 2);
    check_map(&s, map, -1);
    REQUIRE_OK(lw_map_reserve(s.context, map, count));
    check_map(&s, map, -1);
    lw_map_destroy(map);
    number_afresh(&s, count);
    close_scene(&s);
}

/* Tables beyond a GPU's cache, with few searches and with enough to share their buckets. The
 * stand-in's cache is small, so there the tables can be full. */
static void searches_beyond_the_cache(const session *on) {
    const int64_t count = gpu_is_stand_in ? 50000 : 1 << 19;
    const int64_t sizes_of_words[] = {1, 2, 5, 7};
    for (int i = 0; i < COUNT_OF(sizes_of_words); i++) {
        scene s = open_scene(on, sizes_of_words[i], 2 * count);
        s.options.load = gpu_is_stand_in ? 0.95 : 0.05;
        lw_map *map = new_map(&s);
        REQUIRE_OK(lw_map_reserve(s.context, map, count + count / 4));
        insert(&s, map, 2 * count);
        check_map(&s, map, count / 16);
        check_map(&s, map, gpu_is_stand_in ? count : 12 * count + 1);
        lw_map_destroy(map);
        close_scene(&s);
    }
}

const test hash_tests[] = {{"hash.map", maps, EVERYWHERE},
                           {"hash.id_table", id_tables, EVERYWHERE},
                           {"hash.few_ids", few_ids, EACH_BACK_END},
                           {"hash.multimap", multimaps, EACH_BACK_END | HOST_ARRAYS},
                           {"hash.failures", failures, THREADED | CUDA},
                           {"hash.dense_memory", dense_memory, EACH_BACK_END},
                           {"hash.failed_placement", failed_placement, EACH_BACK_END},
                           {"hash.large_tables", large_tables, EACH_BACK_END},
                           {"hash.crowded_parts", crowded_parts, EACH_BACK_END},
                           {"hash.beyond_the_cache", searches_beyond_the_cache, DEVICE_ARRAYS},
                           {0}};
