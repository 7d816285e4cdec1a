/* Brute force on a GPU through a stored matrix, a batch of queries at a time. It moves more bytes
 * than the sieve or the exact tiles, but takes few launches, and its time hardly grows with k.
 *
 * A block selects from each query's row. In a row of scores, a bound on the kth least gives the
 * threshold, and the points that pass it are compared exactly. A query that passes too many is
 * listed, and gets a row of exact sums afterwards. Without codes, every query does. */
#include "knn/codes.cuh"
#include "knn/pair_sums.cuh"
#include "top_k/select.cuh"

/* Tuning. */
enum {
    SCORING_ACROSS = 2, /* a block takes this many tiles of queries, and of points */
    SCORING_THREADS = SCORING_ACROSS * SCORING_ACROSS * LWI_WARP,
    PAIRS_PER_CANDIDATE = 8 /* exact tiles do this many in the time of one candidate */
};

struct batch {
    lwi_metric metric;
    lwi_knn_search search; /* of the batch's queries */
    int keep;
    const void *points;
    int64_t count;
    void *matrix;
    int64_t pitch; /* of scores */
    lwi_coded_points coded;
    lwi_half_codes query_codes;
    lwi_query_list overflowed;
};

/* Within 64 columns, the place 16t + 4j + i is stored at 16j + 4t + i, so that lanes store side by
 * side. */
LWI_DEVICE uint32_t place_of_column(uint32_t column) {
    return (column & ~0x3cU) | (column & 0xcU) << 2 | (column & 0x30U) >> 2;
}

/* Scores as words, with any NaN last. */
LWI_DEVICE uint32_t word_of_score(float value) {
    return ordered(bits_of(value == value ? value : NAN));
}

LWI_DEVICE void store_scores(const batch &job, lwi_no_shared &) {
    const auto groups =
        unsigned(lwi_divide_up(job.search.query_count, SCORING_ACROSS * LWI_CODE_TILE));
    const int query_tile = int(blockIdx.x % groups) * SCORING_ACROSS + lwi_warp() % SCORING_ACROSS;
    const int tile = int(blockIdx.x / groups) * SCORING_ACROSS + lwi_warp() / SCORING_ACROSS;
    if (blockIdx.x == 0 && threadIdx.x == 0) {
        *job.overflowed.count = 0;
    }
    const int64_t first_query = int64_t(query_tile) * LWI_CODE_TILE;
    const int64_t first = int64_t(tile) * LWI_CODE_TILE;
    if (first_query >= job.search.query_count || first >= job.count) {
        return;
    }
    lwi_operand_stream stream =
        lwi_stream_from(job.query_codes.words, query_tile, job.coded.codes.words, tile,
                        lwi_code_steps(job.metric.dimensions));
    lwi_operands operands;
    lwi_load_operands(stream, 0, operands);
    float4 starts[4];
    lwi_load_starts(job.coded.codes, tile, starts);
    float scores[8][16];
    lwi_score_tile(stream, operands, starts, scores);
#pragma unroll
    for (int row = 0; row < 8; row++) {
        const int64_t query = first_query + 8 * row + lwi_lane() / 4;
        if (query < job.search.query_count) {
            uint32_t *own = static_cast<uint32_t *>(job.matrix) + query * job.pitch + first +
                            lwi_lane() % 4 * 4;
#pragma unroll
            for (int j = 0; j < 4; j++) {
                lwi_packet<uint32_t> words;
#pragma unroll
                for (int i = 0; i < 4; i++) {
                    words.items[i] = word_of_score(scores[row][4 * j + i]);
                }
                lwi_store_packet(own + 16 * j, words);
            }
        }
    }
}

template <typename Word>
LWI_DEVICE void store_picks(const batch &job, int64_t query, const lwi_pick<Word> *picks,
                            uint32_t count) {
    for (int64_t rank = threadIdx.x; rank < job.search.k; rank += blockDim.x) {
        const bool found = rank < count;
        lwi_store_neighbor(&job.metric, &job.search, query * job.search.k + rank,
                           found ? real_of(picks[rank].word) : 0,
                           found ? int64_t(picks[rank].place) : -1);
    }
}

/* A group with a wild point says nothing of its other points. */
template <int Threads>
LWI_DEVICE float find_threshold(const batch &job, int64_t query,
                                const uint32_t (&minima)[LWI_THREAD_GROUPS], float &shared) {
    uint32_t tame[LWI_THREAD_GROUPS];
#pragma unroll
    for (int group = 0; group < LWI_THREAD_GROUPS; group++) {
        tame[group] = minima[group] != word_of_score(-INFINITY) ? minima[group] : UINT32_MAX;
    }
    const float score = unordered(lwi_bound_minima<Threads>(tame, job.keep));
    if (threadIdx.x == 0) {
        const lwi_precision precision = lwi_half_precision(job.metric.dimensions);
        const double scale = *job.coded.frame.scale;
        const float half_square = job.query_codes.half_squares[query];
        const double sum = lwi_scored_sum(&job.metric, precision, scale, half_square, score);
        shared =
            lwi_threshold(&job.metric, precision, scale, half_square, fmin(sum, job.search.limit));
    }
    __syncthreads();
    return shared;
}

template <typename T, int Threads>
struct score_selection : lwi_selection<word_of<T>, Threads> {
    float threshold;
    few_terms<T> terms;
};

/* Turns picks of scores into picks of sums. */
template <typename T, int Threads>
LWI_DEVICE void compare_picks(const batch &job, int64_t query, uint32_t count,
                              score_selection<T, Threads> &shared) {
    const auto *coordinates =
        static_cast<const T *>(lwi_row(&job.metric, job.search.queries, query));
    const auto *points = static_cast<const T *>(job.points);
    const auto point_in = [&](uint32_t slot) {
        return lwi_coded_point(job.coded, place_of_column(shared.picks[slot].place));
    };
    if (Threads == LWI_WARP && count <= FEW_POINTS) {
        const int64_t point = threadIdx.x < count ? point_in(threadIdx.x) : 0;
        const T sum = sum_by_warp(job.metric, coordinates, points, point, int(count), shared.terms);
        shared.picks[threadIdx.x] = {uint32_t(point), bits_of(sum)};
        return;
    }
    for (uint32_t slot = threadIdx.x; slot < count; slot += Threads) {
        const int64_t point = point_in(slot);
        const T sum =
            sum_by_packets(job.metric, coordinates, points + point * job.metric.dimensions);
        shared.picks[slot] = {uint32_t(point), bits_of(sum)};
    }
}

template <typename T, int Threads>
LWI_DEVICE void select_by_scores(const batch &job, score_selection<T, Threads> &shared) {
    const int64_t query = blockIdx.x;
    const lwi_plain_row<uint32_t> row = {static_cast<const uint32_t *>(job.matrix) +
                                         query * job.pitch};
    const auto length = uint32_t(job.pitch);
    uint32_t minima[LWI_THREAD_GROUPS];
    lwi_find_minima<Threads>(row, length, minima);
    const float threshold = find_threshold<Threads>(job, query, minima, shared.threshold);
    /* A hole's threshold is NaN, and adding 0 turns -0 into +0. */
    const lwi_pick<uint32_t> worst = {UINT32_MAX,
                                      isnan(threshold) ? 0 : word_of_score(threshold + 0.0F)};
    const uint32_t count = lwi_add_picks(row, 0, length, minima, worst, 0, shared);
    if (count > lwi_min(shared.room, job.count / PAIRS_PER_CANDIDATE + 2 * job.keep + LWI_WARP)) {
        if (threadIdx.x == 0) {
            job.overflowed.numbers[atomicAdd(job.overflowed.count, 1)] = int32_t(query);
        }
        return;
    }
    compare_picks(job, query, count, shared);
    __syncthreads();
    lwi_sort_picks(shared, count);
    store_picks(job, query, shared.picks, count);
}

template <typename T, int Threads>
LWI_DEVICE void select_by_sums(const batch &job, lwi_selection<word_of<T>, Threads> &shared) {
    const bool listed = job.overflowed.count != nullptr;
    const auto rows = listed ? *job.overflowed.count : uint32_t(job.search.query_count);
    for (uint32_t place = blockIdx.x; place < rows; place += gridDim.x) {
        const lwi_plain_row<word_of<T>> row = {static_cast<const word_of<T> *>(job.matrix) +
                                               place * job.count};
        lwi_select_least(row, uint32_t(job.count), job.keep, shared);
        store_picks(job, listed ? job.overflowed.numbers[place] : place, shared.picks, job.keep);
    }
}

template <typename T, int Threads>
static lw_status search_batch(lw_context *context, const batch &job) {
    constexpr int resident = lwi_resident_selections<T, Threads>;
    const int64_t queries = job.search.query_count;
    if (job.overflowed.count != nullptr) {
        constexpr int across = SCORING_ACROSS * LWI_CODE_TILE;
        LWI_TRY(lwi_encode_queries(context, job.metric, job.coded.frame, job.search.queries,
                                   queries, job.query_codes));
        LWI_TRY((lwi_launch<store_scores, SCORING_THREADS, 2>(
            context, lwi_divide_up(queries, across) * lwi_divide_up(job.count, across), job)));
        LWI_TRY(
            (lwi_launch<select_by_scores<T, Threads>, Threads, resident>(context, queries, job)));
    }
    const lwi_distances_job sums = {lwi_without_root(job.metric),
                                    job.search.queries,
                                    queries,
                                    job.points,
                                    job.count,
                                    job.matrix};
    LWI_TRY(lwi_fill_matrix(context, sums, job.overflowed));
    return lwi_launch<select_by_sums<T, Threads>, Threads, resident>(
        context, lwi_resident_blocks(context, queries, resident), job);
}

template <typename T>
static lw_status search_typed_batch(lw_context *context, const batch &job) {
    return lwi_selection_threads(context, job.search.query_count, job.count, job.keep) ==
                   LWI_NARROW_SELECTION
               ? search_batch<T, LWI_NARROW_SELECTION>(context, job)
               : search_batch<T, LWI_WIDE_SELECTION>(context, job);
}

static void take_memory(lwi_parts &parts, int64_t queries, bool coded, batch &job) {
    job.matrix =
        lwi_take_part<char>(parts, queries * job.pitch * int64_t(lw_type_size(job.metric.type)));
    if (coded) {
        job.query_codes = lwi_take_codes(parts, queries, job.metric.dimensions);
        job.overflowed = {lwi_take_part<int32_t>(parts, queries),
                          lwi_take_part<uint32_t>(parts, 1)};
    }
}

lw_status lwi_search_by_matrix(lw_context *context, const lwi_brute_job &brute) {
    const lwi_knn_search &all = brute.search;
    const bool coded = brute.codes != nullptr;
    batch job = {};
    job.metric = brute.metric;
    job.search = all;
    job.keep = int(lwi_min(all.k, brute.count));
    job.points = brute.points;
    job.count = brute.count;
    job.pitch = lwi_round_up(brute.count, LWI_CODE_TILE);
    job.coded = coded ? lwi_coded_points_of(brute) : lwi_coded_points{};
    const auto size = int64_t(lw_type_size(job.metric.type));
    const int64_t most =
        lwi_min(all.query_count, lwi_divide_up(LWI_MOST_MATRIX_BYTES, job.pitch * size));
    lwi_parts parts = {};
    take_memory(parts, most, coded, job);
    LWI_TRY(lwi_find_parts(context, parts));
    take_memory(parts, most, coded, job);
    for (int64_t first = 0; first < all.query_count; first += most) {
        job.search = lwi_some_queries(&job.metric, all, first, most);
        LWI_TRY(size == sizeof(float) ? search_typed_batch<float>(context, job)
                                      : search_typed_batch<double>(context, job));
    }
    return LW_OK;
}
