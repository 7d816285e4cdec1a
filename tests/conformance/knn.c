/* Drawn cases of every method and kind of search. */
#include "knn_oracle.h"
#include "ledger.h"
#include "scene.h"

#include <inttypes.h>

/* Mostly the exact distance of some pair, which lies on the boundary. */
static double draw_reach(trial *t, const parameters *p) {
    const int64_t rank = draw_size(t, 200);
    const int64_t query = draw_below(t, p->sets.query_count);
    const int64_t style = draw_below(t, 12);
    neighbor *found = room_for_neighbors(p);
    const int64_t count =
        p->sets.query_count > 0 ? true_neighbors(p, query, rank, INFINITY, found) : 0;
    const double met = count > 0 ? distance_of(&p->sets.space, found[count - 1].sum) : 1;
    free(found);
    return style == 0 ? 0 : style == 1 ? INFINITY : style == 2 ? nextafter(met, 0) : met;
}

static void draw_sizes(trial *t, parameters *p) {
    point_sets *sets = &p->sets;
    const int64_t dimensions = sets->space.dimensions;
    const bool listing = p->kind >= RADIUS;
    const bool prunes = p->options.method == LW_KNN_TREE && dimensions <= 8 && !listing;
    const int64_t work = affordable_differences(t->on);
    const int64_t pairs = listing ? work / greatest(dimensions, 32) : work / dimensions;
    const int64_t reachable = prunes ? 32 * pairs : pairs;
    const int64_t most = is_graph(p) ? (int64_t)sqrt((double)reachable)
                                     : least(work / 32, 1 << 21) / least(dimensions, 16);
    sets->count = unusually(t, 40) ? 0
                  : one_in(t, 2)   ? draw_size(t, most)
                                   : most / 8 + draw_below(t, most - most / 8) + 1;
    const int64_t most_queries = least(most, reachable / (sets->count + 1)) + 1;
    sets->query_count = is_graph(p)        ? sets->count
                        : unusually(t, 40) ? 0
                        : one_in(t, 2)     ? draw_size(t, most_queries)
                                           : 1 + draw_below(t, most_queries);
    const int64_t k = one_in(t, 4)       ? 1
                      : one_in(t, 6)     ? 129 + draw_size(t, 1200)
                      : unusually(t, 30) ? 0
                                         : draw_size(t, 130);
    p->k = least(k, 1 + least(work / 16, 1 << 22) / (sets->query_count + 1));
    note(t, " count=%" PRId64 " query_count=%" PRId64, sets->count, sets->query_count);
}

static void draw_cover(trial *t, parameters *p) {
    const int64_t count = p->sets.count;
    p->options.seed = random_bits(&t->choices);
    p->options.representatives = one_in(t, 3) ? 0 : draw_size(t, least(count + 2, 300));
    p->search.probes = one_in(t, 2) ? 1 : draw_size(t, 200);
    note(t, " representatives=%" PRId64 " probes=%" PRId64, p->options.representatives,
         p->search.probes);
    /* lw_knn keeps no index whose draw the oracle could read. */
    const bool must_choose = p->kind == ONCE && p->options.method == LW_KNN_ONE_SHOT;
    if (count > 0 && (draw_flag(t, "chosen", 3) || must_choose)) {
        p->options.representatives += p->options.representatives == 0;
        p->chosen = add_input(t, "chosen", LW_I64, p->options.representatives);
        for (int64_t i = 0; i < p->options.representatives; i++) {
            ((int64_t *)p->chosen->values)[i] = random_below(&t->data, count);
        }
    }
}

static void draw_search(trial *t, lw_knn_method method, search_kind kind) {
    static const char *const kinds[KIND_COUNT] = {"once", "query", "graph", "radius",
                                                  "radius_graph"};
    parameters *p = t->parameters;
    point_sets *sets = &p->sets;
    lw_knn_options_init(&p->options);
    lw_knn_search_options_init(&p->search);
    p->options.method = method;
    p->kind = kind;
    note(t, " %s", kinds[kind]);
    draw_space(t, sets, method == LW_KNN_TREE ? LW_KNN_MAX_TREE_DIMENSIONS : MOST_DIMENSIONS);
    draw_sizes(t, p);
    const lw_type type = sets->space.type;
    const int64_t dimensions = sets->space.dimensions;
    sets->points = add_input(t, "points", type, sets->count * dimensions);
    sets->queries =
        is_graph(p) ? sets->points : add_input(t, "queries", type, sets->query_count * dimensions);
    draw_points(t, sets);
    if (has_cover(p)) {
        draw_cover(t, p);
    }
    if (unusually(t, 5)) {
        p->search.max_distance = draw_reach(t, p);
        note(t, " max_distance=%.17g", p->search.max_distance);
    }
    if (kind >= RADIUS) {
        p->radius = draw_reach(t, p);
        note(t, " radius=%.17g", p->radius);
        return;
    }
    note(t, " k=%" PRId64, p->k);
    p->distances = add_output(t, "distances", type, sets->query_count * p->k);
    p->indices = add_output(t, "indices", LW_I64, sets->query_count * p->k);
}

static void *result_memory(const session *on, int64_t bytes) {
    void *memory = NULL;
    if (on->kind != DEVICE_ARRAYS) {
        return allocate((size_t)bytes);
    }
    REQUIRE_OK(lw_allocate(on->context, (size_t)bytes, &memory));
    return memory;
}

static void free_result(const session *on, void *memory) {
    on->kind == DEVICE_ARRAYS ? lw_free(on->context, memory) : free(memory);
}

static lw_status provide(void *user, int64_t pairs, lw_knn_arrays *arrays) {
    const trial *t = user;
    parameters *p = t->parameters;
    REQUIRE(pairs >= 0 && pairs <= p->sets.count * p->sets.query_count, "%" PRId64 " pairs", pairs);
    p->pairs = pairs;
    *arrays = p->found =
        (lw_knn_arrays){result_memory(t->on, array_bytes(LW_I64, p->sets.query_count + 1)),
                        result_memory(t->on, array_bytes(p->sets.space.type, pairs)),
                        result_memory(t->on, array_bytes(LW_I64, pairs))};
    return LW_OK;
}

static void forget_call(const trial *t) {
    parameters *p = t->parameters;
    free(p->representatives);
    free(p->list_of);
    free_result(t->on, p->found.offsets);
    free_result(t->on, p->found.distances);
    free_result(t->on, p->found.indices);
    p->representatives = p->list_of = NULL;
    p->found = (lw_knn_arrays){0};
}

static lw_status search_index(const trial *t, lw_context *context, const lw_knn_index *index) {
    const parameters *p = t->parameters;
    const void *queries = p->sets.queries->memory;
    switch (p->kind) {
    case QUERY:
        return lw_knn_query(context, index, queries, p->sets.query_count, p->k,
                            p->distances->memory, p->indices->memory, &p->search);
    case GRAPH:
        return lw_knn_graph(context, index, p->k, p->distances->memory, p->indices->memory,
                            &p->search);
    case RADIUS:
        return lw_knn_radius(context, index, queries, p->sets.query_count, p->radius, provide,
                             (void *)t, &p->search);
    default:
        return lw_knn_radius_graph(context, index, p->radius, provide, (void *)t, &p->search);
    }
}

static lw_status call(const trial *t, lw_context *context) {
    parameters *p = t->parameters;
    const point_sets *sets = &p->sets;
    p->options.chosen = memory_of(p->chosen);
    forget_call(t);
    lw_knn_index *index = NULL;
    lw_status status = LW_OK;
    if (p->kind != ONCE || has_cover(p)) {
        status = lw_knn_create(context, sets->space, sets->points->memory, sets->count, &p->options,
                               &index);
    }
    if (status == LW_OK && has_cover(p) && sets->count > 0) {
        lw_knn_info info;
        REQUIRE_OK(lw_knn_describe(index, &info));
        read_cover(t, &info.cover);
    }
    if (status == LW_OK) {
        status = p->kind != ONCE
                     ? search_index(t, context, index)
                     : lw_knn(context, sets->space, sets->points->memory, sets->count,
                              sets->queries->memory, sets->query_count, p->k, p->distances->memory,
                              p->indices->memory, &p->options, &p->search);
    }
    lw_knn_destroy(index);
    return status;
}

static void oracle(trial *t) {
    const parameters *p = t->parameters;
    neighbor *found = room_for_neighbors(p);
    (p->kind >= RADIUS ? check_lists : expect_nearest)(t, found);
    free(found);
    forget_call(t);
}

/* A trial's `count` is the method, and its number chooses the kind of search. */
static void draw_any(trial *t) {
    draw_search(t, (lw_knn_method)t->count, (search_kind)(t->index % KIND_COUNT));
}

static const operation any_search = {"knn", sizeof(parameters), draw_any, call, oracle, 1};

static void drawn_cases(const session *on, lw_knn_method method, int64_t cases) {
    const bool slow = (on->kind & CUDA) != 0 && gpu_is_stand_in && method >= LW_KNN_BALL_COVER;
    cases = cases * on->rounds / (on->kind == HOST_ARRAYS || slow ? 2 : 1);
    for (int64_t index = 0; index < cases; index++) {
        if (on->only_case == -1 ? index % on->every == 0 : on->only_case == index) {
            trial *t = trial_draw(on, &any_search, VARIED, index, method);
            trial_run(t, on->context);
            trial_free(t);
        }
    }
}

static void drawn_auto(const session *on) {
    drawn_cases(on, LW_KNN_AUTO, 10);
}

static void drawn_brute(const session *on) {
    drawn_cases(on, LW_KNN_BRUTE, 30);
}

static void drawn_tree(const session *on) {
    drawn_cases(on, LW_KNN_TREE, 40);
}

static void drawn_ball_cover(const session *on) {
    drawn_cases(on, LW_KNN_BALL_COVER, 20);
}

static void drawn_one_shot(const session *on) {
    drawn_cases(on, LW_KNN_ONE_SHOT, 15);
}

static lw_status attempt_search(lw_context *context, void *drawn) {
    trial *t = drawn;
    trial_reset(t);
    const lw_status status = call(t, context);
    if (status == LW_OK) {
        trial_check(t, context, status);
    }
    return status;
}

/* The cases go through the kinds of search in turn, so more rounds give every method every kind. */
static void failed_allocations(const session *on) {
    session small = *on;
    small.tier = SMALL;
    const int each = 2 * on->rounds;
    for (int index = 0; index < each * (LW_KNN_ONE_SHOT + 1); index++) {
        trial *t = trial_draw(&small, &any_search, PLAIN, index, index / each);
        ledger_fail_each(on, attempt_search, t);
        trial_free(t);
    }
}

const test knn_tests[] = {{"knn.auto", drawn_auto, EVERYWHERE},
                          {"knn.brute", drawn_brute, EVERYWHERE},
                          {"knn.tree", drawn_tree, EVERYWHERE},
                          {"knn.ball_cover", drawn_ball_cover, EVERYWHERE},
                          {"knn.one_shot", drawn_one_shot, EVERYWHERE},
                          {"knn.failed_allocations", failed_allocations, EACH_BACK_END},
                          {0}};
