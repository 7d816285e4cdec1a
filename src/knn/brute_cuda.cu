/* Chooses among the GPU's ways of brute force. All give the same bits, so only time is at stake.
 *
 * Sums are found exactly, or only for the pairs that pass the filter. Either way, the nearest are
 * selected from a stored matrix, or kept in lists as the points stream by. Costs are microseconds
 * that were fitted to an H200, and leave out what the ways being compared share. */
#include "knn/codes.cuh"
#include "top_k/select.cuh"

/* The waits are the same on any GPU. The rest is work, which a smaller one takes longer over. */
static constexpr struct {
    double tile_dimension = 0.1; /* of a lone tile */
    double filter_launches = 22;
    double top_k_launches = 70;
    double selected_point = 0.26e-3; /* of a lone row */
} waits;

static constexpr struct {
    double multiprocessors = 132;
    double term = 0.1e-6; /* in exact tiles, beyond the tensor cores' */
    double filtered_query = 2e-3;
    double encoded_term = 2.6e-6;
    double compared_term = 1.2e-6; /* of a pair that passes */
    double stored_score = 2.7e-6;
    double stored_sum = 1.1e-6;
    double sieved_queries = 2500; /* that the sieve's stages take at once */
    double tiled_queries = 1e5;
} work;

enum { LEAST_DIMENSIONS = 2, LEAST_POINTS = 64, LEAST_SIEVED_POINTS = 2048 };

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

/* If the job has codes already, whether to use them. Reading one costs a quarter of making it. */
static bool repays_codes(const lw_context *context, const lwi_brute_job *job) {
    const auto [points, queries, dimensions, k, slowness] = sizes_of(context, *job);
    if (queries <= LWI_FEW_QUERIES || (k == 0 && points < LEAST_SIEVED_POINTS)) {
        return false;
    }
    const double encoded = queries + (job->codes == nullptr ? points : points / 4);
    const double passes = queries * (1.5 * k + 3);
    const double saved =
        queries * points * work.term - encoded * work.encoded_term - passes * work.compared_term;
    return dimensions * (saved * slowness + waits.tile_dimension) >
           waits.filter_launches + queries * work.filtered_query * slowness;
}

/* Lists are slow to fill, and the sieve compares a sample and then several times k in each stage.
 */
static double cost_of_lists(const sizes &of, bool filtered) {
    const auto [points, queries, dimensions, k, slowness] = of;
    if (filtered) {
        const double stages = k * (2 + k / 250) + dimensions * (0.45 + 0.012 * k);
        return 15 + stages * fmax(1, queries * slowness / work.sieved_queries);
    }
    return queries <= LWI_FEW_QUERIES
               ? k * (0.6 + k / 200) * (1 + dimensions / 128)
               : 25 + 0.3 * dimensions +
                     40 * (k - 1) * fmax(1, queries * slowness / work.tiled_queries);
}

enum way { BY_LISTS, BY_MATRIX, BY_TOP_K };

static way choose_way(const lw_context *context, const lwi_brute_job &job, bool filtered) {
    const sizes of = sizes_of(context, job);
    if (of.k == 0) {
        return BY_LISTS;
    }
    if (of.k > lwi_most_selected(LWI_WIDE_SELECTION) ||
        (!filtered && of.k > lwi_most_selected(LWI_NARROW_SELECTION) &&
         lwi_is_better_sorted(job.count, int64_t(of.k)))) {
        return BY_TOP_K;
    }
    /* A block selects from a whole row, whereas top-k spreads long ones over the GPU. */
    const double pairs = of.points * of.queries;
    const double batches =
        ceil(pairs * double(lw_type_size(job.metric.type)) / LWI_MOST_MATRIX_BYTES);
    const double rows = batches * of.points * waits.selected_point;
    const bool spreads = !filtered && of.points * waits.selected_point > waits.top_k_launches;
    const double stored =
        pairs * of.slowness * (filtered ? work.stored_score : work.stored_sum) +
        (spreads ? ceil(pairs / LWI_MOST_ROW_ENTRIES) * waits.top_k_launches : rows);
    if (!lwi_is_long(&job.search, job.count) && cost_of_lists(of, filtered) < stored) {
        return BY_LISTS;
    }
    return spreads ? BY_TOP_K : BY_MATRIX;
}

static bool takes_rows(const lw_context *context, const lwi_brute_job *job) {
    return choose_way(context, *job,
                      lwi_can_filter(&lwi_brute_cuda, job) && repays_codes(context, job)) ==
           BY_TOP_K;
}

static lw_status search(lw_context *context, const void *untyped) {
    lwi_brute_job job = *static_cast<const lwi_brute_job *>(untyped);
    const bool filtered = job.codes != nullptr && repays_codes(context, &job);
    job.codes = filtered ? job.codes : nullptr;
    if (choose_way(context, job, filtered) == BY_MATRIX) {
        return lwi_search_by_matrix(context, job);
    }
    lwi_warp_collection of = {};
    LWI_TRY(lwi_start_warp_collection(context, job.metric, job.search, job.count, &of));
    return filtered ? lwi_search_by_sieve(context, job, of)
                    : lwi_search_exactly(context, job, of, {});
}

const lwi_brute_device lwi_brute_cuda = {
    lwi_encode_points_cuda, search,           lwi_code_bytes_cuda, takes_rows,
    repays_codes,           LEAST_DIMENSIONS, LEAST_POINTS};
