/* Brute force on a GPU through a stored matrix, a batch of queries at a time. It moves more bytes
 * than the sieve or the exact tiles, but takes few launches, and its time hardly grows with k.
 *
 * A block selects from each query's row. In a row of scores, a bound on the kth least gives the
 * threshold, and the points that pass it are compared exactly. A query that passes too many is
 * listed with a bit for each, and gets a row of sums from tiles afterwards. Without codes, every
 * query does. For a k that is too large for a block, top-k takes those rows instead. */
#include "knn/codes.cuh"
#include "knn/pair_sums.cuh"
#include "knn/tile.cuh"
#include "top_k/select.cuh"

/* Tuning. */
enum {
    SCORING_ACROSS = 2, /* a block takes this many tiles of queries, and of points */
    SCORING_THREADS = SCORING_ACROSS * SCORING_ACROSS * LWI_WARP,
    PART_KEEP = 512,
    PAIRS_PER_WANTED = 4 /* with fewer, tiles find all sums anyway */
};

/* A query's own block compares a few of its points, and up to some share of them. */
static constexpr struct {
    double share = 0.015;
    double share_dimensions = 3.3; /* divided by the dimensions, it pays for the row of sums */
    double cached_bytes = 45e6;    /* of points. From beyond the L2 cache they cost more. */
    double uncached_cost = 3;
} compared;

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
    uint32_t most_compared; /* by a query's own block */
    lwi_wanted_pairs overflowed;
};

/* Within 64 columns, the place 16t + 4j + i is stored at 16j + 4t + i, so that lanes store side by
 * side. */
LWI_DEVICE uint32_t place_of_column(uint32_t column) {
    return (column & ~0x3cU) | (column & 0xcU) << 2 | (column & 0x30U) >> 2;
}

LWI_DEVICE void store_scores(const batch &job, lwi_no_shared &) {
    const auto groups =
        unsigned(lwi_divide_up(job.search.query_count, SCORING_ACROSS * LWI_CODE_TILE));
    const int query_tile = int(blockIdx.x % groups) * SCORING_ACROSS + lwi_warp() % SCORING_ACROSS;
    const int tile = int(blockIdx.x / groups) * SCORING_ACROSS + lwi_warp() / SCORING_ACROSS;
    if (blockIdx.x == 0 && threadIdx.x == 0) {
        *job.overflowed.queries.count = 0;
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
                    words.items[i] = lwi_word_of_score(scores[row][4 * j + i]);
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

LWI_DEVICE lwi_plain_row<uint32_t> scores_of(const batch &job, int64_t query) {
    return {static_cast<const uint32_t *>(job.matrix) + query * job.pitch};
}

/* The word of a query's threshold. No score in one of the thread's groups is below its minimum.
 *
 * The groups' minima bound the kth least closely only if they are many more than k. So for a large
 * k each part of the row bounds its share, which is fair because the codes are in scattered order.
 */
template <int Threads>
LWI_DEVICE uint32_t find_threshold(const batch &job, int64_t query,
                                   uint32_t (&minima)[LWI_THREAD_GROUPS], float &shared) {
    const int parts = Threads == LWI_WARP ? 1 : (job.keep + PART_KEEP - 1) / PART_KEEP;
    const auto part_length = uint32_t(job.pitch) / parts;
    uint32_t bound = 0;
    for (int part = 0; part < parts; part++) {
        const lwi_plain_row<uint32_t> words = {scores_of(job, query).bits + part * part_length};
        lwi_find_minima<Threads>(words, part_length, minima);
        /* A group with a wild point says nothing of its others. */
        uint32_t tame[LWI_THREAD_GROUPS];
#pragma unroll
        for (int group = 0; group < LWI_THREAD_GROUPS; group++) {
            tame[group] =
                minima[group] != lwi_word_of_score(-INFINITY) ? minima[group] : UINT32_MAX;
            minima[group] = parts == 1 ? minima[group] : 0;
        }
        bound = max(bound, lwi_bound_minima<Threads>(tame, (job.keep + parts - 1) / parts));
    }
    if (threadIdx.x == 0) {
        shared =
            lwi_threshold_from_score(job.metric, job.coded.frame,
                                     job.query_codes.half_squares[query], bound, job.search.limit);
    }
    __syncthreads();
    /* A hole's threshold is NaN, and adding 0 turns -0 into +0. */
    return isnan(shared) ? 0 : lwi_word_of_score(shared + 0.0F);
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

/* A block sets a row's bits: for all points, or for those with a score up to the threshold. */
template <int Threads>
LWI_DEVICE void mark_wanted(const batch &job, lwi_plain_row<uint32_t> row,
                            const uint32_t (&minima)[LWI_THREAD_GROUPS], uint32_t threshold,
                            bool all, uint32_t *bits) {
    for (int64_t word = threadIdx.x; word < job.overflowed.pitch; word += Threads) {
        bits[word] = all ? UINT32_MAX : 0;
    }
    __syncthreads();
    unsigned groups = 0;
#pragma unroll
    for (int group = 0; group < LWI_THREAD_GROUPS; group++) {
        groups |= unsigned(minima[group] <= threshold) << group;
    }
    lwi_read_groups<uint32_t, Threads>(
        row, 0, all ? 0 : uint32_t(job.pitch), groups, [&](int, uint32_t place, uint32_t word) {
            if (word <= threshold) {
                const int64_t point = lwi_coded_point(job.coded, place_of_column(place));
                atomicOr(bits + point / LWI_WARP, 1U << point % LWI_WARP);
            }
        });
}

/* For more nearest than a block can select: every query is listed, in order. */
LWI_DEVICE void mark_all_rows(const batch &job, float &shared) {
    const int64_t query = blockIdx.x;
    const lwi_plain_row<uint32_t> row = scores_of(job, query);
    uint32_t minima[LWI_THREAD_GROUPS] = {};
    const uint32_t threshold = find_threshold<LWI_WIDE_SELECTION>(job, query, minima, shared);
    if (threadIdx.x == 0) {
        job.overflowed.queries.numbers[query] = int32_t(query);
        atomicAdd(job.overflowed.queries.count, 1);
    }
    mark_wanted<LWI_WIDE_SELECTION>(job, row, minima, threshold, false,
                                    job.overflowed.bits + query * job.overflowed.pitch);
}

template <typename T, int Threads>
LWI_DEVICE void select_by_scores(const batch &job, score_selection<T, Threads> &shared) {
    const int64_t query = blockIdx.x;
    const lwi_plain_row<uint32_t> row = scores_of(job, query);
    const auto length = uint32_t(job.pitch);
    uint32_t minima[LWI_THREAD_GROUPS] = {};
    const lwi_pick<uint32_t> worst = {
        UINT32_MAX, find_threshold<Threads>(job, query, minima, shared.threshold)};
    const uint32_t count = lwi_add_picks(row, 0, length, minima, worst, 0, shared);
    if (count > min(shared.room, job.most_compared)) {
        const lwi_wanted_pairs &wanted = job.overflowed;
        if (threadIdx.x == 0) {
            wanted.queries.numbers[atomicAdd(wanted.queries.count, 1)] = int32_t(query);
        }
        mark_wanted<Threads>(job, row, minima, worst.word, count > job.count / PAIRS_PER_WANTED,
                             wanted.bits + query * wanted.pitch);
        return;
    }
    compare_picks(job, query, count, shared);
    __syncthreads();
    lwi_sort_picks(shared, count);
    store_picks(job, query, shared.picks, count);
}

template <typename T, int Threads>
LWI_DEVICE void select_by_sums(const batch &job, lwi_selection<word_of<T>, Threads> &shared) {
    const bool listed = job.overflowed.queries.count != nullptr;
    const auto rows = listed ? *job.overflowed.queries.count : uint32_t(job.search.query_count);
    for (uint32_t place = blockIdx.x; place < rows; place += gridDim.x) {
        const lwi_plain_row<word_of<T>> row = {static_cast<const word_of<T> *>(job.matrix) +
                                               place * job.count};
        lwi_select_least(row, uint32_t(job.count), job.keep, shared);
        store_picks(job, listed ? job.overflowed.queries.numbers[place] : place, shared.picks,
                    job.keep);
    }
}

/* For a k of 1, many queries and few points: a thread for each query, with a column of sums. */
template <typename T>
LWI_DEVICE void select_from_columns(const batch &job, lwi_no_shared &) {
    const int64_t queries = job.search.query_count;
    const int64_t query = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (query >= queries) {
        return;
    }
    T least = INFINITY;
    int nearest = -1;
#pragma unroll 16
    for (int point = 0; point < int(job.count); point++) {
        const T sum = __ldg(static_cast<const T *>(job.matrix) + point * queries + query);
        nearest = sum < least ? point : nearest;
        least = sum < least ? sum : least;
    }
    lwi_store_neighbor(&job.metric, &job.search, query, least, nearest);
}

template <typename T>
static lw_status search_by_columns(lw_context *context, const batch &job) {
    enum { THREADS = 128 };
    const int64_t queries = job.search.query_count;
    LWI_TRY(lwi_fill_matrix(context,
                            {lwi_without_root(job.metric), job.points, job.count,
                             job.search.queries, queries, job.matrix},
                            {}));
    return lwi_launch<select_from_columns<T>, THREADS>(context, lwi_divide_up(queries, THREADS),
                                                       job);
}

static lw_status fill_scores(lw_context *context, const batch &job) {
    constexpr int across = SCORING_ACROSS * LWI_CODE_TILE;
    const int64_t queries = job.search.query_count;
    LWI_TRY(lwi_encode_queries(context, job.metric, job.coded.frame, job.search.queries, queries,
                               job.query_codes));
    return lwi_launch<store_scores, SCORING_THREADS, 2>(
        context, lwi_divide_up(queries, across) * lwi_divide_up(job.count, across), job);
}

static lw_status fill_sums(lw_context *context, const batch &job, void *sums) {
    return lwi_fill_matrix(context,
                           {lwi_without_root(job.metric), job.search.queries,
                            job.search.query_count, job.points, job.count, sums},
                           job.overflowed);
}

template <typename T, int Threads>
static lw_status search_batch(lw_context *context, const batch &job) {
    constexpr int resident = lwi_resident_selections<T, Threads>;
    const int64_t queries = job.search.query_count;
    if (job.overflowed.queries.count != nullptr) {
        LWI_TRY(fill_scores(context, job));
        LWI_TRY(
            (lwi_launch<select_by_scores<T, Threads>, Threads, resident>(context, queries, job)));
    }
    LWI_TRY(fill_sums(context, job, job.matrix));
    return lwi_launch<select_by_sums<T, Threads>, Threads, resident>(
        context, lwi_resident_blocks(context, queries, resident), job);
}

template <typename T>
static lw_status search_typed_batch(lw_context *context, const batch &job) {
    if (job.overflowed.bits == nullptr && lwi_takes_columns(job.search, job.count)) {
        return search_by_columns<T>(context, job);
    }
    return lwi_selection_threads(context, job.search.query_count, job.count, job.keep) ==
                   LWI_NARROW_SELECTION
               ? search_batch<T, LWI_NARROW_SELECTION>(context, job)
               : search_batch<T, LWI_WIDE_SELECTION>(context, job);
}

/* Without codes there is only the matrix. */
static lw_status take_memory(lw_context *context, int64_t queries, bool coded, batch &job) {
    lwi_wanted_pairs &overflowed = job.overflowed;
    overflowed.pitch = lwi_round_up(job.count, LWI_BLOCK_POINTS) / LWI_WARP;
    const lwi_array_part parts[] = {
        {&job.matrix, queries * job.pitch * int64_t(lw_type_size(job.metric.type))},
        lwi_words_part(job.query_codes, queries, job.metric.dimensions),
        lwi_squares_part(job.query_codes, queries),
        LWI_PART(overflowed.queries.numbers, queries),
        LWI_PART(overflowed.queries.count, 1),
        LWI_PART(overflowed.bits, queries * overflowed.pitch)};
    return lwi_scratch_parts(context, parts, coded ? LWI_COUNT_OF(parts) : 1);
}

static batch start_batch(const lwi_brute_job &brute) {
    batch job = {};
    job.metric = brute.metric;
    job.search = brute.search;
    job.keep = int(lwi_min(brute.search.k, brute.count));
    job.points = brute.points;
    job.count = brute.count;
    job.pitch = lwi_round_up(brute.count, LWI_CODE_TILE);
    job.coded = brute.codes != nullptr ? lwi_coded_points_of(brute) : lwi_coded_points{};
    const double dimensions = brute.metric.dimensions;
    const double bytes = double(brute.count) * dimensions * double(lw_type_size(brute.metric.type));
    const double share = (compared.share + compared.share_dimensions / dimensions) /
                         (bytes < compared.cached_bytes ? 1 : compared.uncached_cost);
    job.most_compared = LWI_FEW_PASSES + uint32_t(fmin(share, 1) * double(brute.count));
    return job;
}

lw_status lwi_fill_rows_cuda(lw_context *context, const void *untyped) {
    const auto &brute = *static_cast<const lwi_brute_job *>(untyped);
    batch job = start_batch(brute);
    const int64_t queries = job.search.query_count;
    if (brute.codes != nullptr) {
        LWI_TRY(take_memory(context, queries, true, job));
        LWI_TRY(fill_scores(context, job));
        LWI_TRY((lwi_launch<mark_all_rows, LWI_WIDE_SELECTION, 4>(context, queries, job)));
    }
    return fill_sums(context, job, brute.rows);
}

lw_status lwi_search_by_matrix(lw_context *context, const void *untyped) {
    const auto &brute = *static_cast<const lwi_brute_job *>(untyped);
    const lwi_knn_search &all = brute.search;
    const bool coded = brute.codes != nullptr;
    batch job = start_batch(brute);
    const auto size = int64_t(lw_type_size(job.metric.type));
    const int64_t most =
        lwi_min(all.query_count, lwi_divide_up(LWI_MOST_MATRIX_BYTES, job.pitch * size));
    LWI_TRY(take_memory(context, most, coded, job));
    for (int64_t first = 0; first < all.query_count; first += most) {
        job.search = lwi_some_queries(&job.metric, all, first, most);
        LWI_TRY(size == sizeof(float) ? search_typed_batch<float>(context, job)
                                      : search_typed_batch<double>(context, job));
    }
    return LW_OK;
}
