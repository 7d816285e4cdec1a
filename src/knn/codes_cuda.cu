/* Making the GPU's codes. */
#include "knn/codes.cuh"

#include "cuda/packet.cuh"
#include "cuda/ptx.cuh"

enum { WARPS = 8, THREADS = WARPS * LWI_WARP, QUARTERS = 4 };

static_assert(int(LWI_FRAME_SAMPLES) == LWI_WARP);

/* Each sample's greatest centred coordinate, whose bits compare as it does. */
using sample_extents = unsigned long long[LWI_FRAME_SAMPLES];

struct frame_counters {
    sample_extents extents;
    uint32_t arrivals;
};

struct framing {
    lwi_metric metric;
    lwi_frame frame;
    const void *points;
    int64_t count;
    frame_counters *counters;
};

/* The median of the lanes' samples that are not NaN, or 0 if there are none. */
LWI_DEVICE double median_of_lanes(double sample) {
    const int valid = __popc(__ballot_sync(LWI_ALL_LANES, !isnan(sample)));
    int rank = 0;
#pragma unroll 8
    for (int other = 0; other < LWI_WARP; other++) {
        const double value = __shfl_sync(LWI_ALL_LANES, sample, other);
        rank += value < sample || (value == sample && other < lwi_lane()) ? 1 : 0;
    }
    const unsigned middle = __ballot_sync(LWI_ALL_LANES, !isnan(sample) && rank == valid / 2);
    return middle != 0 ? __shfl_sync(LWI_ALL_LANES, sample, __ffs(middle) - 1) : 0;
}

/* A warp for each dimension, and a lane for each sample. The last block sets the scale. */
LWI_DEVICE void find_frame(const framing &job, sample_extents (&extents)[WARPS]) {
    const int dimension = int(blockIdx.x) * WARPS + lwi_warp();
    const int lane = lwi_lane();
    double extent = 0;
    if (dimension < job.metric.dimensions) {
        const double sample = lwi_sample(&job.metric, job.points, job.count, lane, dimension);
        const double centre = median_of_lanes(sample);
        if (lane == 0) {
            lwi_set_centre(&job.metric, job.frame, dimension, centre);
        }
        __syncwarp();
        extent = fmax(0.0, fabs(lwi_centred(job.frame, sample, dimension)));
    }
    extents[lwi_warp()][lane] = bits_of(extent);
    __syncthreads();
    if (lwi_warp() != 0) {
        return;
    }
    unsigned long long greatest = 0;
    for (const sample_extents &of_warp : extents) {
        greatest = max(greatest, of_warp[lane]);
    }
    atomicMax(&job.counters->extents[lane], greatest);
    __syncwarp();
    const bool last = lane == 0 && lwi_arrive(&job.counters->arrivals, gridDim.x);
    __syncwarp();
    if (__any_sync(LWI_ALL_LANES, last)) {
        extent = real_of(uint64_t(atomicExch(&job.counters->extents[lane], 0ULL)));
        const double typical = median_of_lanes(lwi_usable_extent(extent));
        if (last) {
            *job.frame.scale = lwi_choose_scale(typical);
        }
    }
}

struct encoding {
    lwi_metric metric;
    lwi_frame frame;
    const void *rows;
    int64_t count;
    int64_t step; /* code i is of row i * step, modulo the count */
    bool queries; /* which are the product's rows, and negated */
    lwi_half_codes codes;
    int team = 1;         /* of warps that share a quarter of a tile */
    bool aligned = false; /* every four coordinates are */
};

struct row_coder {
    int64_t place;
    const void *row;
    double square;
    bool hole;
    bool wild;
};

/* Four coordinates from a multiple of 4. Those past the end are others of the row. */
template <typename T>
LWI_DEVICE void read_four(const encoding &job, const void *row, int first, T (&coordinates)[4]) {
    constexpr int items = LWI_PACKET_BYTES / sizeof(T);
    const int dimensions = job.metric.dimensions;
    if (job.aligned) {
#pragma unroll
        for (int i = 0; i < 4; i += items) {
            const uint4 bits =
                lwi_read_bits(static_cast<const T *>(row) + min(first, dimensions - 4) + i);
            memcpy(coordinates + i, &bits, sizeof bits);
        }
    } else {
#pragma unroll
        for (int i = 0; i < 4; i++) {
            coordinates[i] = __ldg(static_cast<const T *>(row) + min(first + i, dimensions - 1));
        }
    }
}

/* The halves of four dimensions, which are 0 past the end. */
template <typename T>
LWI_DEVICE uint2 encode_four(const encoding &job, double scale, int first,
                             const T (&coordinates)[4], row_coder &coder) {
    uint32_t halves[4];
    float square = 0;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const int dimension = min(first + i, job.metric.dimensions - 1);
        const auto moved = dimension == first + i
                               ? float(lwi_centred(job.frame, coordinates[i], dimension) * scale)
                               : 0;
        const bool in_range = fabsf(moved) <= LWI_GREATEST_HALF;
        coder.hole |= !isfinite(coordinates[i]);
        coder.wild |= !in_range;
        halves[i] = lwi_to_half(in_range ? moved : 0);
        square += lwi_from_half(halves[i]) * lwi_from_half(halves[i]);
    }
    coder.square += square;
    return {halves[1] << 16 | halves[0], halves[3] << 16 | halves[2]};
}

/* Points are placed so that each lane's 16 columns of a product are neighbours. */
LWI_DEVICE row_coder start_row(const encoding &job, int64_t tile, int eighth) {
    const int group = lwi_lane() / 4;
    const int64_t place =
        tile * LWI_CODE_TILE +
        (job.queries ? 8 * eighth + group : group / 2 * 16 + 2 * eighth + group % 2);
    return {place, lwi_row(&job.metric, job.rows, place * job.step % job.count), 0,
            place >= job.count, false};
}

/* A team's warps take turns at the steps of a quarter of a tile. */
template <typename T>
LWI_DEVICE void encode_quarters(const encoding &job, double (&squares)[WARPS][2][LWI_WARP / 4]) {
    const int member = lwi_warp() % job.team;
    const int64_t quarter = int64_t(blockIdx.x) * (WARPS / job.team) + lwi_warp() / job.team;
    const int64_t tile = quarter / QUARTERS;
    const bool exists = tile * LWI_CODE_TILE < job.count;
    const int part = int(quarter % QUARTERS);
    row_coder coders[] = {start_row(job, tile, 2 * part), start_row(job, tile, 2 * part + 1)};
    const double scale = job.queries ? -*job.frame.scale : *job.frame.scale;
    const int steps = lwi_code_steps(job.metric.dimensions);
    const int offset = lwi_lane() % 4 * 4;
    T next[2][4];
    read_four(job, coders[0].row, member * LWI_CODE_STEP + offset, next[0]);
    read_four(job, coders[1].row, member * LWI_CODE_STEP + offset, next[1]);
    for (int step = member; step < steps && exists; step += job.team) {
        const int first = step * LWI_CODE_STEP + offset;
        T coordinates[2][4];
        memcpy(coordinates, next, sizeof next);
        read_four(job, coders[0].row, first + job.team * LWI_CODE_STEP, next[0]);
        read_four(job, coders[1].row, first + job.team * LWI_CODE_STEP, next[1]);
        const uint2 low = encode_four(job, scale, first, coordinates[0], coders[0]);
        const uint2 high = encode_four(job, scale, first, coordinates[1], coders[1]);
        job.codes.words[(tile * steps + step) * LWI_STEP_WORDS + part * LWI_WARP + lwi_lane()] =
            job.queries ? make_uint4(low.x, high.x, low.y, high.y)
                        : make_uint4(low.x, low.y, high.x, high.y);
    }
#pragma unroll
    for (int i = 0; i < 2; i++) {
        /* NaN outweighs minus infinity, which outweighs a number. */
        double square = coders[i].hole ? NAN : coders[i].wild ? -INFINITY : coders[i].square;
        square += __shfl_xor_sync(LWI_ALL_LANES, square, 1);
        square += __shfl_xor_sync(LWI_ALL_LANES, square, 2);
        if (lwi_lane() % 4 == 0) {
            squares[lwi_warp()][i][lwi_lane() / 4] = square;
        }
    }
    __syncthreads();
    const int own = lwi_lane() % 4;
    if (exists && member == 0 && own < 2) {
        double square = 0;
        for (int other = 0; other < job.team; other++) {
            square += squares[lwi_warp() + other][own][lwi_lane() / 4];
        }
        job.codes.half_squares[own == 0 ? coders[0].place : coders[1].place] = float(square / 2);
    }
}

static lw_status encode_rows(lw_context *context, encoding job) {
    enum { WARPS_TO_FILL = 64 }; /* a multiprocessor */
    const int64_t quarters = lwi_divide_up(job.count, LWI_CODE_TILE) * QUARTERS;
    while (2 * job.team <= lwi_min(WARPS, lwi_code_steps(job.metric.dimensions)) &&
           quarters * job.team < WARPS_TO_FILL * context->gpu->multiprocessors) {
        job.team *= 2;
    }
    job.aligned = job.metric.dimensions % 4 == 0 && lwi_is_aligned(job.rows, LWI_PACKET_BYTES);
    const int64_t blocks = lwi_divide_up(quarters * job.team, WARPS);
    return job.metric.type == LW_F32
               ? lwi_launch<encode_quarters<float>, THREADS, 4>(context, blocks, job)
               : lwi_launch<encode_quarters<double>, THREADS, 3>(context, blocks, job);
}

lw_status lwi_encode_queries(lw_context *context, const lwi_metric &metric, lwi_frame frame,
                             const void *queries, int64_t count, lwi_half_codes codes) {
    return encode_rows(context, {metric, frame, queries, count, 1, true, codes});
}

/* Returns the bytes. Without memory it only counts them. */
static int64_t place_codes(void *memory, int64_t count, int dimensions, lwi_half_codes &codes) {
    void *frame = nullptr;
    const lwi_array_part parts[] = {{&frame, lwi_frame_bytes(dimensions)},
                                    lwi_words_part(codes, count, dimensions),
                                    lwi_squares_part(codes, count)};
    return lwi_place_parts(memory, parts, LWI_COUNT_OF(parts));
}

lwi_coded_points lwi_coded_points_of(const lwi_brute_job &job) {
    lwi_half_codes codes = {};
    place_codes(job.codes, job.count, job.metric.dimensions, codes);
    const int64_t step = lwi_scattering_step(job.count);
    return {lwi_frame_at(job.codes, job.metric.dimensions), codes, job.count, step,
            double(step) / double(job.count)};
}

size_t lwi_code_bytes_cuda(int64_t count, int dimensions) {
    lwi_half_codes codes = {};
    return size_t(place_codes(nullptr, count, dimensions, codes));
}

lw_status lwi_encode_points_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_brute_job *>(untyped);
    const lwi_coded_points coded = lwi_coded_points_of(job);
    void *counters = nullptr;
    LWI_TRY(lwi_gpu_persistent(context, LWI_COUNTERS, sizeof(frame_counters), &counters));
    LWI_TRY((lwi_launch<find_frame, THREADS>(context, lwi_divide_up(job.metric.dimensions, WARPS),
                                             {job.metric, coded.frame, job.points, job.count,
                                              static_cast<frame_counters *>(counters)})));
    return encode_rows(
        context, {job.metric, coded.frame, job.points, job.count, coded.step, false, coded.codes});
}
