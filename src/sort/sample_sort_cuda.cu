/* Sample sort: one or two levels group the keys into bins, and blocks sort a few bins at a time.
 *
 * Memory takes scattered writes at half its rate, because their ends fill only part of a sector,
 * while scattered reads cost little. So every pass writes whole tiles, and the next one gathers.
 * That also needs no histogram beforehand, and no block waits for another. */
#include "core/layout.h"
#include "sort/group.cuh"
#include "sort/leaf_plan.cuh"

struct sample_tuning {
    static constexpr int least_bins = 8;
    static constexpr int least_row_bins = 16;
    static constexpr int most_bins = PADDING_BIN;
    static constexpr int least_bin_keys = 1024;
    /* A leaf has room for this many mean bins, so that a sample hardly ever overfills one. */
    static constexpr double least_room = 3.3;
    static constexpr int usual_room = 5;
    static constexpr int samples_per_leaf = 28;
    static constexpr int samples_per_segment = 24;
    static constexpr int most_ranked_leaves = 4;
    /* The radix sort is faster below this many keys for each multiprocessor, and again from the
     * limit of one level to this many times that. It does best on 32-bit keys alone. */
    static constexpr int least_keys = 5120;
    static constexpr double two_levels_from = 2.5;
    static constexpr double two_levels_of_bare_words_from = 5.5;
    /* As a share of the keys and values. The whole workspace then stays under a tenth. */
    static constexpr double most_in_edges = 0.086;
};

struct sample_shape {
    int levels; /* 0 if the radix sort should do it */
    bool in_leaves;
    uint32_t rows;
    uint32_t tile_keys;
    uint32_t leaf_slots;
    uint32_t most_packed;
    uint32_t bin_keys;
    uint32_t bins[2];
    uint32_t tiles[2]; /* at most */
    uint32_t leaves;   /* at most */
};

static int64_t edges_of(const sample_shape &shape, int level) {
    return int64_t(shape.tiles[level]) * (shape.bins[level] + 1);
}

static void shape_one_level(int64_t count, int64_t multiprocessors, int64_t most_bins,
                            sample_shape &shape) {
    const int64_t share = lwi_round_up(lwi_divide_up(count, multiprocessors), TILE_THREADS);
    shape.levels = 1;
    shape.tile_keys = uint32_t(lwi_min(shape.tile_keys, share));
    shape.bins[0] = uint32_t(lwi_min(most_bins, count / sample_tuning::least_bin_keys));
    shape.tiles[0] = uint32_t(lwi_divide_up(count, shape.tile_keys));
    shape.leaves = uint32_t(count / RANKED_KEYS + shape.bins[0]);
    /* Leaves of one bin each would outnumber the blocks. */
    if (shape.bins[0] > multiprocessors * TILE_RESIDENT) {
        const auto two_bins = uint32_t(count / shape.bins[0] * 5 / 2);
        shape.most_packed =
            uint32_t(lwi_min(shape.leaf_slots, lwi_max(shape.most_packed, two_bins)));
    }
}

/* Fewer segments make longer runs, so there are only as many as the second level needs. */
static void shape_two_levels(int64_t count, sample_shape &shape) {
    using tuning = sample_tuning;
    const auto most_segment_keys =
        int64_t(shape.leaf_slots / tuning::least_room * tuning::most_bins);
    const auto balanced = int64_t(sqrt(double(count) / shape.bin_keys / 4));
    const int64_t segments =
        lwi_max(lwi_max(tuning::least_bins, balanced), count / most_segment_keys);
    if (segments > tuning::most_bins) {
        return;
    }
    const int64_t bins = lwi_min(tuning::most_bins, count / segments / shape.bin_keys * 3 / 2);
    const int64_t tiles = lwi_divide_up(count, shape.tile_keys);
    const int64_t most_cost = count + tiles * segments * least_run_cost(shape.tile_keys);
    shape.levels = 2;
    shape.bins[0] = uint32_t(segments);
    shape.bins[1] = uint32_t(bins);
    shape.tiles[0] = uint32_t(tiles);
    shape.tiles[1] = uint32_t(most_cost / shape.tile_keys + segments);
    shape.leaves = uint32_t(count / RANKED_KEYS + 2 * count / shape.most_packed + segments);
}

/* Nothing can take rows over, so none may be long enough for a segment of over MOST_RUNS tiles. */
static void shape_rows(int64_t length, int64_t multiprocessors, int64_t most_bins, bool one_level,
                       sample_shape &shape) {
    using tuning = sample_tuning;
    const int64_t rows = shape.rows;
    const int64_t share = lwi_divide_up(rows * length, multiprocessors);
    const int64_t tiles =
        lwi_divide_up(length, lwi_min(shape.tile_keys, lwi_round_up(share, TILE_THREADS)));
    shape.tile_keys = uint32_t(lwi_round_up(lwi_divide_up(length, tiles), LWI_WARP));
    if (length <= shape.leaf_slots) {
        shape.levels = 1;
        shape.in_leaves = true;
        shape.leaves = 1;
    } else if (one_level) {
        const int64_t bin_keys =
            lwi_max(tuning::least_bin_keys, shape.most_packed / tuning::usual_room);
        shape.levels = 1;
        shape.bins[0] =
            uint32_t(lwi_min(most_bins, lwi_max(tuning::least_row_bins, length / bin_keys)));
        shape.tiles[0] = uint32_t(tiles);
        shape.leaves = uint32_t(length / RANKED_KEYS + shape.bins[0]);
    } else if (tiles <= MOST_RUNS - LWI_WARP) {
        shape_two_levels(length, shape);
        shape.levels = rows * shape.bins[0] <= UINT16_MAX ? shape.levels : 0;
    }
    shape.tiles[0] *= shape.rows;
    shape.tiles[1] *= shape.rows;
    shape.leaves *= shape.rows;
}

template <typename Number, typename Item>
static sample_shape choose_shape(const lw_context *context, const sort_work &sort) {
    using tuning = sample_tuning;
    const int64_t multiprocessors = context->gpu->multiprocessors;
    const int64_t blocks = multiprocessors * TILE_RESIDENT;
    sample_shape shape = {};
    shape.rows = uint32_t(sort.rows);
    shape.tile_keys = group_shared<Number, Item>::slots;
    shape.leaf_slots = leaf_shared<Number, Item>::slots;
    shape.bin_keys = shape.leaf_slots / tuning::usual_room;
    shape.most_packed =
        uint32_t(lwi_min(shape.leaf_slots, sort.rows * sort.count / blocks * 3 / 2));
    const int64_t most_bins = lwi_min(tuning::most_bins, 2 * blocks);
    const double fullness =
        double(sort.count) * tuning::least_room / double(most_bins * shape.leaf_slots);
    if (sort.rows > 1) {
        shape_rows(sort.count, multiprocessors, most_bins, fullness <= 1, shape);
        return shape;
    }
    const bool bare_words = sizeof(Number) == 4 && sort.values.size == 0;
    if (fullness <= 1 && sort.count >= multiprocessors * tuning::least_keys) {
        shape_one_level(sort.count, multiprocessors, most_bins, shape);
    } else if (fullness >=
               (bare_words ? tuning::two_levels_of_bare_words_from : tuning::two_levels_from)) {
        shape_two_levels(sort.count, shape);
    }
    const size_t edge_bytes = (edges_of(shape, 0) + edges_of(shape, 1)) * sizeof(uint32_t);
    const double data_bytes =
        double(sort.count) *
        double((sort.narrowed ? sizeof(uint64_t) : sizeof(Number)) + sort.values.size);
    return double(edge_bytes) <= data_bytes * tuning::most_in_edges ? shape : sample_shape{};
}

template <typename Number>
struct sample_workspace {
    sort_control *control;
    segment *segments;
    divider<Number> *dividers;
    uint32_t *edges[2];
    tile_task *tiles;
    tile_task *leaves;
    size_t bytes;
};

template <typename Number>
static sample_workspace<Number> lay_out(const sample_shape &shape, void *memory) {
    sample_workspace<Number> space = {};
    const int64_t segments =
        shape.in_leaves ? 0 : shape.rows * (shape.levels == 2 ? 1 + shape.bins[0] : 1);
    const lwi_array_part parts[] = {LWI_PART(space.control, 1),
                                    LWI_PART(space.segments, segments),
                                    LWI_PART(space.dividers, segments),
                                    LWI_PART(space.edges[0], edges_of(shape, 0)),
                                    LWI_PART(space.edges[1], edges_of(shape, 1)),
                                    LWI_PART(space.tiles, shape.tiles[1]),
                                    LWI_PART(space.leaves, shape.leaves)};
    space.bytes = lwi_place_parts(memory, parts, LWI_COUNT_OF(parts));
    return space;
}

template <auto Kernel>
static lw_status launch_tiles(lw_context *context, int64_t blocks,
                              const lwi_arguments_of<Kernel> &arguments) {
    return lwi_launch<Kernel, TILE_THREADS, TILE_RESIDENT>(context, blocks, arguments);
}

template <typename Number, typename Item>
static lw_status sort_in_levels(lw_context *context, const sort_work &sort) {
    const sample_shape shape = choose_shape<Number, Item>(context, sort);
    const auto space = lay_out<Number>(shape, sort.workspace);
    const auto count = uint32_t(sort.count);
    tile_pass pass = {};
    pass.source = sort.buffers[INPUT];
    pass.format = key_format_of(sort.type, sort.order);
    pass.value_size = sort.values.size;
    pass.outcome = sort.outcome;
    pass.signs = sort.type == LW_I32 ? UINT32_MAX : 0;
    const row_layout rows = {shape.rows, count, uint32_t(sort.pitch),
                             uint32_t(shape.tiles[0] / sort.rows), shape.tile_keys};
    const bool may_leave = shape.levels == 2 && rows.count == 1;
    int64_t segments = 0;
    for (int level = 0; level < shape.levels && !shape.in_leaves; level++) {
        const uint32_t row_segments = level == 0 ? 1 : shape.bins[0];
        const uint32_t first = level * rows.count;
        const bool last = level == shape.levels - 1;
        const uint32_t bins = shape.bins[level];
        const uint32_t stride = last ? shape.leaf_slots / sample_tuning::samples_per_leaf
                                     : count / (bins * sample_tuning::samples_per_segment);
        segments = int64_t(rows.count) * row_segments;
        pass.narrows_keys = sort.narrowed && level == 0;
        LWI_TRY(launch_tiles<plan_segments<Number>>(
            context, segments,
            {pass, rows, row_segments, bins, stride, shape.bin_keys, space.tiles, space.control,
             sort.earlier, may_leave && !last, space.segments, space.segments + first,
             space.dividers + first}));
        /* Each table is laid out for its reader. */
        const edge_table written = level == 0 ? edge_table{space.edges[0], 1, shape.tiles[0]}
                                              : edge_table{space.edges[1], bins + 1, 1};
        pass.target = sort.buffers[last ? FIRST_SPARE : SECOND_SPARE];
        pass.tasks = level == 0 ? nullptr : space.tiles;
        pass.queue = &space.control->queues[level];
        LWI_TRY((launch_tiles<group_tiles<Number, Item>>(
            context, lwi_resident_blocks(context, shape.tiles[level], TILE_RESIDENT),
            {pass, written, bins, rows, space.dividers + first,
             last ? space.segments + first : nullptr, sort.buffers[OUTPUT], sort.widens})));
        pass.source = pass.target;
        pass.read = written;
    }
    pass.target = sort.buffers[OUTPUT];
    pass.widens = sort.widens;
    pass.widens_keys = sort.narrowed;
    pass.tasks = space.leaves;
    pass.queue = &space.control->queues[LEAVES];
    const uint32_t most_ranked =
        may_leave ? sample_tuning::most_ranked_leaves * shape.leaf_slots : UINT32_MAX;
    if (shape.in_leaves) {
        LWI_TRY(launch_tiles<plan_row_leaves>(context, lwi_divide_up(rows.count, TILE_THREADS),
                                              {rows, space.leaves, pass.queue}));
    } else {
        LWI_TRY(launch_tiles<plan_leaves>(context, segments,
                                          {space.segments + size_t(shape.levels - 1) * rows.count,
                                           shape.bins[shape.levels - 1], shape.leaf_slots,
                                           shape.most_packed, most_ranked, space.leaves, pass.queue,
                                           sort.outcome}));
    }
    return launch_tiles<sort_leaves<Number, Item>>(
        context, lwi_resident_blocks(context, shape.leaves, TILE_RESIDENT), pass);
}

/* Calls body with zeros of the job's Number and Item. */
template <typename Body>
static auto with_job_types(const sort_work &sort, Body body) {
    if (lw_type_size(sort.type) == 8) {
        return body(uint64_t(), uint64_t());
    }
    // NOLINTNEXTLINE(bugprone-branch-clone): the branches differ in their types
    return sort.values.size == 8 ? body(uint32_t(), uint64_t()) : body(uint32_t(), uint32_t());
}

sample_sort_needs lwi_sample_sort_needs(const lw_context *context, const sort_work &sort) {
    const value_format values = sort.values;
    const bool words =
        values.size == 0 || ((values.size == 4 || values.size == 8) && values.unit == values.size);
    if (lw_type_size(sort.type) < 4 || !words ||
        __builtin_popcountll(sort.order.mask) <= NARROW_BITS ||
        sort.any_in_place != sort.all_in_place) {
        return {};
    }
    return with_job_types(sort, [&](auto number, auto item) {
        const sample_shape shape = choose_shape<decltype(number), decltype(item)>(context, sort);
        return sample_sort_needs{
            shape.levels, shape.levels == 0 ? 0 : lay_out<decltype(number)>(shape, nullptr).bytes,
            shape.in_leaves};
    });
}

lw_status lwi_sample_sort(lw_context *context, const sort_work &sort) {
    return with_job_types(sort, [&](auto number, auto item) {
        return sort_in_levels<decltype(number), decltype(item)>(context, sort);
    });
}
