/* Searching a tree on a GPU: a warp for each query, so nothing diverges. */
#include "knn/tree_results.cuh"

enum {
    THREADS = 256,
    WARPS = THREADS / LWI_WARP,
    LEVELS = LWI_TREE_LEVELS - 1, /* nodes are wider here than on the CPU */
    MOST_TURNS = 8,               /* queries for a warp; those of a block share the cache */
    BLOCKS_PER_MULTIPROCESSOR = 32
};

template <typename Real>
struct alignas(2 * sizeof(Real)) axis {
    Real coordinate;
    Real weight;
};

/* A query in three dimensions, with squares and no weights. */
template <typename Real>
struct plain_query {
    static constexpr int dimensions = 3;
    Real coordinates[dimensions];

    __device__ plain_query(const lwi_metric &, const Real *given, axis<Real> *)
        : coordinates{given[0], given[1], given[2]} {}

    /* `nearest` gives a dimension's coordinate to compare with. */
    template <typename Nearest>
    __device__ Real sum(Nearest nearest) const {
        const auto term = [&](int i) {
            return lwi_term(coordinates[i] - nearest(i, coordinates[i]), Real(1), false);
        };
        return term(0) + term(1) + term(2);
    }
};

template <typename Real>
struct any_query {
    int dimensions;
    bool manhattan;
    const axis<Real> *axes;

    __device__ any_query(const lwi_metric &metric, const Real *given, axis<Real> *shared)
        : dimensions(metric.dimensions), manhattan(metric.kind == LW_MANHATTAN), axes(shared) {
        const auto *weights = static_cast<const Real *>(metric.weights);
        if (lwi_lane() < dimensions) {
            shared[lwi_lane()] = {given[lwi_lane()], weights != nullptr ? weights[lwi_lane()] : 1};
        }
        __syncwarp();
    }

    template <typename Nearest>
    __device__ Real sum(Nearest nearest) const {
        Real total = 0;
#pragma unroll 4
        for (int i = 0; i < dimensions; i++) {
            const axis<Real> own = axes[i];
            total += lwi_term(own.coordinate - nearest(i, own.coordinate), own.weight, manhattan);
        }
        return total;
    }
};

/* What no point of this lane's child of a node comes before. */
template <typename Real, typename Query>
LWI_DEVICE entry<Real> bound_child(const lwi_tree &tree, const Query &query, int level,
                                   uint32_t node) {
    const Real *box = node_start<Real>(tree, query.dimensions, level, node) + lwi_lane();
    const auto least = uint32_t(bits_of(__ldg(box + 2 * query.dimensions * LWI_WARP)));
    return {least, bits_of(query.sum([box](int i, Real coordinate) {
                return min(max(coordinate, __ldg(box + 2 * i * LWI_WARP)),
                           __ldg(box + (2 * i + 1) * LWI_WARP));
            }))};
}

template <typename Real, typename Query>
LWI_DEVICE entry<Real> measure_point(const lwi_tree &tree, const Query &query, uint32_t leaf,
                                     uint32_t self) {
    const Real *slot = leaf_lane<Real>(tree, query.dimensions, leaf);
    const auto point = uint32_t(bits_of(__ldg(slot + query.dimensions * LWI_WARP)));
    const Real sum = query.sum([slot](int i, Real) { return __ldg(slot + i * LWI_WARP); });
    return {point, point != self ? bits_of(sum) : ~word_of<Real>(0)};
}

template <typename Real, typename Keeper>
struct warp_shared {
    entry<Real> unvisited[LEVELS - 1][LWI_WARP]; /* the children of the nodes above */
    entry<Real> queue[Keeper::room];
    axis<Real> axes[LW_KNN_MAX_TREE_DIMENSIONS];
};

template <typename Real, typename Query, typename Keeper>
LWI_DEVICE void search_one(const lwi_tree_search_job &job, int32_t number,
                           warp_shared<Real, Keeper> &shared) {
    const lwi_tree &tree = job.tree;
    const Real *queries = static_cast<const Real *>(job.search.queries);
    const Query query(tree.metric, queries + int64_t(number) * tree.metric.dimensions, shared.axes);
    Keeper found = {{job, number, {LWI_NO_POINT, bits_of(Real(job.search.limit))}}};
    const uint32_t self = job.search.skip_self ? number : LWI_NO_POINT;
    int level = tree.levels - 1;
    uint32_t node = 0;
    entry<Real> child = bound_child<Real>(tree, query, level, node);
    int32_t visits = 0;
    while (true) {
        const auto leading = uint32_t(child.sum >> (8 * sizeof(Real) - 32));
        const uint32_t key =
            before(child, found.worst) ? (leading & ~(LWI_WARP - 1U)) | lwi_lane() : UINT32_MAX;
        const uint32_t nearest = least_word(key);
        if (nearest == UINT32_MAX) {
            if (++level == tree.levels) {
                break;
            }
            node /= LWI_WARP;
            child = shared.unvisited[level - 1][lwi_lane()];
            continue;
        }
        child.sum = key == nearest ? ~word_of<Real>(0) : child.sum;
        const uint32_t next = node * LWI_WARP + nearest % LWI_WARP;
        if (level == 0) {
            found.take(measure_point<Real>(tree, query, next, self), shared.queue);
            if (++visits == job.most_visits) {
                break;
            }
        } else {
            shared.unvisited[--level][lwi_lane()] = child;
            node = next;
            child = bound_child<Real>(tree, query, level, node);
        }
    }
    found.finish(shared.queue);
    if (job.visits != nullptr && lwi_lane() == 0) {
        job.visits[number] = visits;
    }
    __syncwarp();
}

struct search_arguments {
    lwi_tree_search_job job;
    int turns;
};

template <typename Real, typename Query, typename Keeper>
LWI_DEVICE void search_queries(const search_arguments &arguments,
                               warp_shared<Real, Keeper> (&shared)[WARPS]) {
    const lwi_tree_search_job &job = arguments.job;
    const uint32_t first = blockIdx.x * arguments.turns * WARPS;
    const uint32_t end = min(first + arguments.turns * WARPS, uint32_t(job.search.query_count));
    /* Through a shuffle, so that the compiler knows that the warp agrees. */
    const int warp = __shfl_sync(LWI_ALL_LANES, lwi_warp(), 0);
    for (uint32_t place = first + warp; place < end; place += WARPS) {
        search_one<Real, Query>(job, job.order != nullptr ? job.order[place] : int32_t(place),
                                shared[warp]);
    }
}

template <typename Real, typename Query, template <typename> class Keeper>
static lw_status launch_search(lw_context *context, const lwi_tree_search_job &job) {
    const int64_t queries = job.search.query_count;
    const int64_t warps =
        int64_t(context->gpu->multiprocessors) * BLOCKS_PER_MULTIPROCESSOR * WARPS;
    const auto turns = int(lwi_min(MOST_TURNS, lwi_divide_up(queries, warps)));
    constexpr int resident = sizeof(Real) == sizeof(float) ? 6 : 4;
    return lwi_launch<search_queries<Real, Query, Keeper<Real>>, THREADS, resident>(
        context, lwi_divide_up(queries, turns * WARPS), {job, turns});
}

template <typename Real, typename Query>
static lw_status search_with(lw_context *context, const lwi_tree_search_job &job) {
    const int64_t k = job.search.k;
    return job.search.task != LWI_NEAREST ? launch_search<Real, Query, keep_all>(context, job)
           : k == 1                       ? launch_search<Real, Query, keep_one>(context, job)
           : k <= LWI_WARP                ? launch_search<Real, Query, keep_few>(context, job)
                                          : launch_search<Real, Query, keep_many>(context, job);
}

lw_status lwi_tree_search_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_tree_search_job *>(untyped);
    if (job.tree.metric.type == LW_F64) {
        return search_with<double, any_query<double>>(context, job);
    }
    return lwi_is_plain(&job.tree.metric) ? search_with<float, plain_query<float>>(context, job)
                                          : search_with<float, any_query<float>>(context, job);
}

LWI_DEVICE void locate_queries(const lwi_tree_search_job &job, lwi_no_shared &) {
    const lwi_tree &tree = job.tree;
    const int64_t query = int64_t(blockIdx.x) * THREADS + threadIdx.x;
    if (query < job.search.query_count) {
        const int64_t size = tree.metric.type == LW_F32 ? sizeof(float) : sizeof(double);
        const char *coordinates =
            static_cast<const char *>(job.search.queries) + query * tree.metric.dimensions * size;
        uint32_t path = 1;
        for (int split = 0; split < tree.splits; split++) {
            path = lwi_descend(&tree, tree.metric.type, coordinates, path);
        }
        job.homes[query] = int32_t(path - (1U << tree.splits));
    }
}

lw_status lwi_tree_locate_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_tree_search_job *>(untyped);
    return lwi_launch<locate_queries, THREADS>(context,
                                               lwi_divide_up(job.search.query_count, THREADS), job);
}
