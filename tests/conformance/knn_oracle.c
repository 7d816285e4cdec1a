#include "knn_oracle.h"
#include "scene.h"

#include <inttypes.h>

int64_t true_neighbors(const parameters *p, int64_t query, int64_t k, double reach,
                       neighbor *found) {
    const point_sets *sets = &p->sets;
    const void *points = sets->points->values;
    const void *queries = sets->queries->values;
    bool *probed = NULL;
    if (p->options.method == LW_KNN_ONE_SHOT && p->list_of != NULL) {
        int64_t count = 0;
        for (int64_t list = 0; list < p->lists; list++) {
            found[count] = (neighbor){
                sum_between(&sets->space, queries, query, points, p->representatives[list]), list};
            count += isfinite(found[count].sum) != 0;
        }
        probed = memset(allocate((size_t)p->lists + 1), false, (size_t)p->lists + 1);
        for (count = keep_nearest(found, count, p->search.probes); count > 0; count--) {
            probed[found[count - 1].index] = true;
        }
    }
    int64_t count = 0;
    for (int64_t i = 0; i < sets->count; i++) {
        if ((probed == NULL || probed[p->list_of[i]]) && (i != query || !is_graph(p))) {
            const double sum = sum_between(&sets->space, queries, query, points, i);
            found[count] = (neighbor){sum, i};
            count += isfinite(sum) && (isinf(reach) || distance_of(&sets->space, sum) <= reach);
        }
    }
    free(probed);
    return keep_nearest(found, count, k);
}

neighbor *room_for_neighbors(const parameters *p) {
    return allocate((size_t)greatest(p->sets.count, p->lists) * sizeof(neighbor));
}

/* Every nth of `count` items is checked, where each costs that many differences. */
static int64_t checking_stride(const trial *t, int64_t count, int64_t cost) {
    const int64_t affordable = least(affordable_differences(t->on) / 4, 1 << 22) + (1 << 18);
    return 1 + count / greatest(4, affordable / (cost + 1));
}

/* The first of the nearest representatives, or `lists` for a hole. */
static int64_t true_list(const parameters *p, int64_t point) {
    const void *points = p->sets.points->values;
    neighbor best = {INFINITY, is_hole(&p->sets.space, points, point) ? p->lists : 0};
    for (int64_t list = 0; list < p->lists; list++) {
        const double sum =
            sum_between(&p->sets.space, points, point, points, p->representatives[list]);
        best = sum < best.sum ? (neighbor){sum, list} : best;
    }
    return best.index;
}

static void check_representatives(const parameters *p) {
    const point_sets *sets = &p->sets;
    if (p->chosen != NULL) {
        REQUIRE(p->lists == p->options.representatives, "there are %" PRId64 " lists", p->lists);
        assert_memory_equal(p->representatives, p->chosen->values, p->chosen->bytes);
        return;
    }
    int64_t solid = 0;
    for (int64_t i = 0; i < sets->count; i++) {
        solid += !is_hole(&sets->space, sets->points->values, i);
    }
    const int64_t asked = p->options.representatives;
    REQUIRE(asked > 0 ? p->lists == least(asked, solid) : (p->lists > 0) == (solid > 0),
            "%" PRId64 " points that are not holes have %" PRId64 " lists", solid, p->lists);
    for (int64_t list = 0; list < p->lists; list++) {
        const int64_t point = p->representatives[list];
        REQUIRE(point >= 0 && point < sets->count &&
                    !is_hole(&sets->space, sets->points->values, point),
                "list %" PRId64 " has the representative %" PRId64, list, point);
    }
}

void read_cover(const trial *t, const lw_knn_cover *cover) {
    parameters *p = t->parameters;
    const int64_t count = p->sets.count;
    p->lists = cover->lists;
    p->representatives = fetch_array(t->on, cover->representatives, array_bytes(LW_I64, p->lists));
    check_representatives(p);
    int64_t *offsets = fetch_array(t->on, cover->offsets, array_bytes(LW_I64, p->lists + 1));
    int64_t *order = fetch_array(t->on, cover->permutation, array_bytes(LW_I64, count));
    p->list_of = memset(allocate((size_t)count * sizeof(int64_t)), -1, count * sizeof(int64_t));
    REQUIRE(offsets[0] == 0, "the first list starts at %" PRId64, offsets[0]);
    const int64_t stride = checking_stride(t, count, p->lists * p->sets.space.dimensions);
    for (int64_t list = 0; list <= p->lists; list++) {
        const int64_t end = list < p->lists ? offsets[list + 1] : count;
        REQUIRE(offsets[list] <= end && end <= count, "list %" PRId64 " has bad offsets", list);
        for (int64_t place = offsets[list]; place < end; place++) {
            const int64_t point = order[place];
            REQUIRE(point >= 0 && point < count && p->list_of[point] == -1 &&
                        (place == offsets[list] || point > order[place - 1]),
                    "permutation[%" PRId64 "] is %" PRId64, place, point);
            p->list_of[point] = list;
            REQUIRE(place % stride != 0 || list == true_list(p, point),
                    "point %" PRId64 " is in list %" PRId64 ", not %" PRId64, point, list,
                    true_list(p, point));
        }
    }
    free(offsets);
    free(order);
}

static int64_t query_stride(const trial *t, int64_t listed) {
    enum { SORTING_COST = 64 };
    const point_sets *sets = &((const parameters *)t->parameters)->sets;
    return checking_stride(t, sets->query_count,
                           sets->count * (sets->space.dimensions + 4) + SORTING_COST * listed);
}

/* Rows that it cannot afford to work out are taken on trust. */
void expect_nearest(const trial *t, neighbor *found) {
    const parameters *p = t->parameters;
    const lw_space *space = &p->sets.space;
    memcpy(p->distances->values, p->distances->actual, p->distances->bytes);
    memcpy(p->indices->values, p->indices->actual, p->indices->bytes);
    const int64_t stride = query_stride(t, least(p->k, p->sets.count));
    for (int64_t query = p->sets.query_count - 1; query >= 0; query -= stride) {
        const int64_t count = true_neighbors(p, query, p->k, p->search.max_distance, found);
        expect_row(space, found, count, query, p->k, p->distances, p->indices);
    }
}

void check_lists(const trial *t, neighbor *found) {
    const parameters *p = t->parameters;
    const lw_space *space = &p->sets.space;
    const int64_t queries = p->sets.query_count;
    REQUIRE(p->found.offsets != NULL, "the provider was not called");
    int64_t *offsets = fetch_array(t->on, p->found.offsets, array_bytes(LW_I64, queries + 1));
    void *distances = fetch_array(t->on, p->found.distances, array_bytes(space->type, p->pairs));
    int64_t *indices = fetch_array(t->on, p->found.indices, array_bytes(LW_I64, p->pairs));
    REQUIRE(offsets[0] == 0 && offsets[queries] == p->pairs, "the offsets miss some pairs");
    const double reach = fmin(p->radius, p->search.max_distance);
    const int64_t stride = query_stride(t, p->pairs / (queries + 1));
    for (int64_t query = queries - 1; query >= 0; query -= stride) {
        const int64_t count = true_neighbors(p, query, INT64_MAX, reach, found);
        const int64_t first = offsets[query];
        REQUIRE(offsets[query + 1] - first == count,
                "query %" PRId64 " has %" PRId64 " neighbours, not %" PRId64, query,
                offsets[query + 1] - first, count);
        for (int64_t rank = 0; rank < count; rank++) {
            const double distance = load(space->type, distances, first + rank).f;
            REQUIRE(indices[first + rank] == found[rank].index &&
                        distance == distance_of(space, found[rank].sum),
                    "neighbour %" PRId64 " of query %" PRId64 " is %" PRId64
                    " at %.17g, not %" PRId64 " at %.17g",
                    rank, query, indices[first + rank], distance, found[rank].index,
                    distance_of(space, found[rank].sum));
        }
    }
    free(offsets);
    free(distances);
    free(indices);
}
