/* Chooses among the GPU's ways of brute force. All give the same bits, so only time is at stake.
 *
 * Sums are found exactly, or only for the pairs that pass the filter. Either way, the nearest are
 * selected from a stored matrix, or kept in lists as the points stream by. Costs are microseconds
 * that were fitted to an H200, and leave out what the ways being compared share. */
#include "knn/codes.cuh"
#include "top_k/select.cuh"

/* The waits are the same on any GPU. The rest is work, which a smaller one takes longer over. */
static constexpr struct {
    double tile_dimension = 0.04; /* of a lone tile */
    double filter_launches = 22;
    double second_sieve = 35;
    double top_k_launches = 70;
    double selected_point = 0.26e-3; /* of a lone row */
} waits;

static constexpr struct {
    double multiprocessors = 132;
    double term = 0.1e-6; /* in exact tiles, beyond the tensor cores' */
    double filtered_query = 2e-3;
    double twice_sieved_query = 0.4e-3;
    double encoded_term = 2.2e-6;
    double compared_term = 1.2e-6; /* of a pair that passes */
    double staged_term = 0.012e-6; /* of any pair in a sparse tile */
    double sparse_term = 0.45e-6;
    double scored_term = 0.0055e-6;
    double sieved_pair = 0.55e-6;
    double stored_score = 2.7e-6;
    double marked_pair = 11e-6; /* its score, its bit and its NaN */
    double stored_sum = 1.1e-6;
    double sieved_queries = 2500; /* that the sieve's stages take at once */
    double tiled_queries = 1e5;
} work;

enum { LEAST_DIMENSIONS = 2, LEAST_POINTS = 64 };

struct sizes {
    double points;
    double queries;
    double dimensions;
    double k; /* 0 for a radius */
    double slowness;
};

static sizes sizes_of(const lw_context *context, const lwi_brute_job &job) {
    const bool nearest = job.search.task == LWI_NEAREST;
    return {double(job.count), double(job.search.query_count), double(job.metric.dimensions),
            nearest ? double(lwi_min(job.search.k, job.count)) : 0,
            work.multiprocessors / context->gpu->multiprocessors};
}

/* Whether k is more than a block can select. */
static bool is_vast(const sizes &of) {
    return of.k > lwi_most_selected(LWI_WIDE_SELECTION);
}

/* For a dimension of the pairs that pass, which are compared one by one or in sparse tiles. */
static double cost_of_passes(const sizes &of) {
    const double passes = of.k > 1 ? 1.4 * of.k + 3 : 1.5;
    const double tiled = of.points * work.staged_term + passes * work.sparse_term;
    const double compared = passes * work.compared_term;
    return of.queries * (is_vast(of)                ? tiled
                         : passes <= LWI_FEW_PASSES ? compared
                                                    : fmin(tiled, compared));
}

/* What the filter costs in any number of dimensions. */
static double cost_of_filter(const lwi_brute_job &job, const sizes &of) {
    const double queries = of.queries * of.slowness;
    const double by_warps = queries * work.filtered_query;
    const double by_lanes = waits.second_sieve + queries * work.twice_sieved_query;
    return waits.filter_launches + (lwi_sieves_twice(job) ? fmin(by_warps, by_lanes) : by_warps) +
           (is_vast(of) ? queries * of.points * work.marked_pair : 0);
}

/* If the job has codes already, whether to use them. Reading one costs a quarter of making it. */
static bool repays_codes(const lwi_brute_job &job, const sizes &of) {
    const auto [points, queries, dimensions, k, slowness] = of;
    const double encoded = queries + (job.codes == nullptr ? points : points / 4);
    const double saved =
        queries * points * work.term - encoded * work.encoded_term - cost_of_passes(of);
    return queries > LWI_FEW_QUERIES &&
           dimensions * (saved * slowness + waits.tile_dimension) > cost_of_filter(job, of);
}

/* Lists are slow to fill, and the sieve compares a sample and then several times k in each stage.
 */
static double cost_of_lists(const sizes &of, bool filtered) {
    const auto [points, queries, dimensions, k, slowness] = of;
    if (filtered) {
        const double stages = k * (2.8 + k / 180) + dimensions * (0.63 + 0.017 * k);
        return 15 + stages * fmax(1, queries * slowness / work.sieved_queries);
    }
    return queries <= LWI_FEW_QUERIES
               ? k * (0.6 + k / 200) * (1 + dimensions / 128)
               : 25 + 0.3 * dimensions +
                     40 * (k - 1) * fmax(1, queries * slowness / work.tiled_queries);
}

/* It scores every pair again, but needs no warp for each query. */
static double cost_of_sieving_twice(const sizes &of) {
    const double pair = of.dimensions * work.scored_term + work.sieved_pair;
    return waits.second_sieve +
           of.slowness * of.queries *
               (of.points * pair + work.twice_sieved_query - work.filtered_query);
}

static lw_status search_by_lists(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_brute_job *>(untyped);
    lwi_warp_collection of = {};
    LWI_TRY(lwi_start_warp_collection(context, job.metric, job.search, job.count, &of));
    return job.codes != nullptr ? lwi_search_by_sieve(context, job, of)
                                : lwi_search_exactly(context, job, of, {});
}

static lwi_brute_way choose(const lw_context *context, const lwi_brute_job *job) {
    const sizes of = sizes_of(context, *job);
    const bool filtered = lwi_can_filter(&lwi_brute_cuda, job) && repays_codes(*job, of);
    if (of.k == 0) {
        return {filtered, search_by_lists};
    }
    if (is_vast(of) || (!filtered && of.k > lwi_most_selected(LWI_NARROW_SELECTION) &&
                        lwi_is_better_sorted(job->count, int64_t(of.k)))) {
        return {filtered, nullptr};
    }
    /* A block selects from a whole row, whereas top-k spreads long ones over the GPU. */
    const double pairs = of.points * of.queries;
    const double batches =
        ceil(pairs * double(lw_type_size(job->metric.type)) / LWI_MOST_MATRIX_BYTES);
    const double rows = batches * of.points * waits.selected_point;
    const bool spreads = !filtered && of.points * waits.selected_point > waits.top_k_launches;
    const double stored = pairs * of.slowness * (filtered ? work.stored_score : work.stored_sum) +
                          (spreads ? batches * waits.top_k_launches : rows);
    const double listed = filtered && lwi_sieves_twice(*job) ? cost_of_sieving_twice(of)
                                                             : cost_of_lists(of, filtered);
    if (!lwi_is_long(&job->search, job->count) && listed < stored &&
        (filtered || !lwi_takes_columns(job->search, job->count))) {
        return {filtered, search_by_lists};
    }
    return {filtered, spreads ? nullptr : lwi_search_by_matrix};
}

const lwi_brute_device lwi_brute_cuda = {choose,
                                         lwi_encode_points_cuda,
                                         lwi_fill_rows_cuda,
                                         lwi_code_bytes_cuda,
                                         LEAST_DIMENSIONS,
                                         LEAST_POINTS,
                                         LWI_MOST_MATRIX_BYTES / sizeof(float)};
