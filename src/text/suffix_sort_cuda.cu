/* Sorts the suffixes of a text, or the rotations of a batch of blocks, by refining groups.
 *
 * A round splits the large groups until their parts fit a tile, and then sorts the small ones. The
 * first rounds take their keys from the text. For the transform those usually do it all, because a
 * group whose rotations end in the same byte needs no order, and long repeats make such groups.
 *
 * Suffixes, and blocks whose comparisons would cost too much, go on by prefix doubling over the
 * groups that are still tied (Larsson and Sadakane, 2007), so no input takes more than n log n. */
#include "reduce/segments.h"
#include "sort/radix.cuh"
#include "text/large_groups.cuh"
#include "text/small_groups.cuh"
#include "text/text.h"

constexpr int THREADS = suffix_tuning::threads;
constexpr int WARPS = THREADS / LWI_WARP;

/* A thread for each block. */
LWI_DEVICE void measure_blocks(const suffix_sort &sort, lwi_no_shared &) {
    const int64_t index = int64_t(blockIdx.x) * THREADS + threadIdx.x;
    if (index >= sort.shape.groups) {
        return;
    }
    const int64_t begin = sort.shape.offsets[index];
    const int64_t end = sort.shape.offsets[index + 1];
    if (lwi_is_segment(begin, end, sort.shape.length)) {
        atomicMax(&sort.progress->longest, end - begin);
    } else {
        lwi_report(sort.problem, LWI_BAD_OFFSET, index);
        sort.progress->any_bad = 1;
    }
}

/* A warp compares all pairs of rotations. Equal ones keep their order, so the block's own is first.
 */
LWI_DEVICE void transform_tiny_block(const suffix_sort &sort, const text_block &block) {
    for (int position = lwi_lane(); position < block.length; position += LWI_WARP) {
        const uint64_t first_word = word_at(sort, block, position);
        int place = 0;
        for (int other = 0; other < block.length; other++) {
            uint64_t own = first_word;
            uint64_t others = word_at(sort, block, other);
            for (int depth = KEY_BYTES; own == others && other != position && depth < block.length;
                 depth += KEY_BYTES) {
                own = word_at(sort, block, advance(sort, block, position, depth));
                others = word_at(sort, block, advance(sort, block, other, depth));
            }
            place += others < own || (others == own && other < position) ? 1 : 0;
        }
        sort.last_bytes[block.offset + place] = *last_byte_of(sort, block, position);
        if (position == 0) {
            sort.indices[block.index] = place;
        }
    }
}

/* A warp makes each block one group. */
LWI_DEVICE void start_blocks(const suffix_sort &sort, lwi_no_shared &) {
    const int64_t index = int64_t(blockIdx.x) * WARPS + lwi_warp();
    if (index >= sort.shape.groups) {
        return;
    }
    const text_block block = block_at(sort, index);
    if (sort.rotates && lwi_lane() == 0) {
        sort.indices[index] = 0;
    }
    if (is_tiny(sort, block.length)) {
        transform_tiny_block(sort, block);
        return;
    }
    if (block.length > suffix_tuning::tile) {
        if (lwi_lane() == 0) {
            push_group(sort.next, {index, block.start, block.length, -1, 0, 0});
        }
        return;
    }
    for (int position = lwi_lane(); position < block.length; position += LWI_WARP) {
        const int64_t slot = block.start + position;
        store_index(sort, sort.order, slot, position);
        sort.marks[slot] = uint8_t(small_group_mark(block.length) | (position == 0 ? HEAD : 0));
        sort.depths[slot] = 0;
    }
}

/* The host's side of a sort. */
struct sort_run {
    lw_context *context;
    suffix_sort sort;
    sort_progress seen;
};

template <auto Kernel, int Resident = suffix_tuning::resident>
static lw_status launch(const sort_run &run, int64_t blocks) {
    return lwi_launch<Kernel, THREADS, Resident>(run.context, blocks, run.sort);
}

static lw_status clear(const sort_run &run, void *memory, size_t bytes) {
    return lwi_cuda_status(cudaMemsetAsync(memory, 0, bytes, run.context->gpu->stream));
}

static lw_status read_progress(sort_run &run) {
    const lwi_gpu *gpu = run.context->gpu;
    LWI_TRY_CUDA(cudaMemcpyAsync(gpu->mailbox, run.sort.progress, sizeof run.seen,
                                 cudaMemcpyDefault, gpu->stream));
    LWI_TRY_CUDA(cudaStreamSynchronize(gpu->stream));
    memcpy(&run.seen, gpu->mailbox, sizeof run.seen);
    return lwi_check_cancelled(run.context);
}

static list_size &seen_size(sort_run &run, const group_list &list) {
    return run.seen.sizes[list.size - run.sort.progress->sizes];
}

/* Makes a list the current one, and starts it again empty. */
static lw_status take_list(sort_run &run, group_list &list) {
    const group_list taken = list;
    list = run.sort.current;
    run.sort.current = taken;
    seen_size(run, list) = {};
    return clear(run, list.size, sizeof *list.size);
}

static int64_t window_slots_for(const lw_context *context, const suffix_sort &sort, int64_t most) {
    const int64_t blocks = lwi_min(sort.shape.groups, sort.slots / suffix_tuning::tiny_block);
    const int64_t windows =
        lwi_max(int64_t(context->gpu->multiprocessors) * suffix_tuning::windows_per_multiprocessor,
                blocks / suffix_tuning::blocks_per_window);
    return lwi_min(most, lwi_round_up(sort.slots / windows + 1, LWI_PACKET_BYTES));
}

static lw_status place_windows(sort_run &run) {
    suffix_sort &sort = run.sort;
    sort.window_slots =
        window_slots_for(run.context, sort,
                         sort.step == 0 ? suffix_tuning::text_window : suffix_tuning::rank_window);
    sort.window_count = lwi_divide_up(sort.slots, sort.window_slots);
    return launch<find_windows>(run, lwi_divide_up(sort.window_count + 1, WARPS));
}

/* Splits the current groups, and their parts, until all are small or waiting. */
static lw_status split_large_groups(sort_run &run) {
    suffix_sort &sort = run.sort;
    for (sort.first_level = true; seen_size(run, sort.current).groups != 0;
         sort.first_level = false) {
        const list_size size = seen_size(run, sort.current);
        LWI_TRY(launch<sample_groups>(run, size.groups));
        LWI_TRY(launch<count_buckets>(run, size.chunks));
        LWI_TRY(launch<place_buckets>(run, size.groups));
        LWI_TRY(launch<move_to_buckets>(run, size.chunks));
        LWI_TRY(read_progress(run));
        LWI_TRY(take_list(run, sort.next));
    }
    return place_windows(run);
}

static lw_status sort_by_text(sort_run &run) {
    suffix_sort &sort = run.sort;
    sort.round = 1;
    LWI_TRY(read_progress(run));
    LWI_TRY(take_list(run, sort.next));
    LWI_TRY(split_large_groups(run));
    for (;; sort.round++) {
        LWI_TRY(launch<sort_small_groups>(run, sort.window_count));
        LWI_TRY(read_progress(run));
        if (run.seen.open_round != sort.round) {
            return LW_OK;
        }
    }
}

/* A round that splits nothing leaves only equal rotations tied. */
static lw_status sort_by_ranks(sort_run &run, int64_t longest) {
    suffix_sort &sort = run.sort;
    sort.rank_bits = 64 - __builtin_clzll(sort.rotates ? longest : 2 * longest);
    sort.ranks_per_key = int(lwi_min(64 / sort.rank_bits, suffix_tuning::most_ranks_per_key));
    sort.step = KEY_BYTES;
    LWI_TRY(place_windows(run));
    for (bool splits = true; splits; sort.step *= sort.ranks_per_key + 1) {
        const list_size large = seen_size(run, sort.waiting);
        if (large.groups == 0 && run.seen.tied_round < (sort.step == KEY_BYTES ? 1 : sort.round)) {
            break;
        }
        sort.round++;
        LWI_TRY(launch<rank_small_groups>(run, sort.window_count));
        if (large.groups != 0) {
            LWI_TRY(take_list(run, sort.waiting));
            LWI_TRY(launch<rank_large_groups>(run, large.chunks));
            LWI_TRY(split_large_groups(run));
        }
        LWI_TRY(launch<sort_small_groups>(run, sort.window_count));
        LWI_TRY(read_progress(run));
        splits = run.seen.split_round == sort.round;
    }
    return sort.rotates ? launch<write_hard_blocks>(run, sort.window_count) : LW_OK;
}

/* Lays the arrays out from `scratch`, which may be NULL, and returns their size. Those that must
 * start as zeros come before `buckets`. */
static size_t lay_out(const lw_context *context, suffix_sort &sort, char *scratch) {
    size_t bytes = 0;
    const auto take = [&](auto *&array, int64_t count) {
        const size_t offset = reserve(bytes, size_t(count) * sizeof *array);
        void *memory = scratch != nullptr ? scratch + offset : nullptr;
        array = static_cast<decltype(+array)>(memory);
    };
    const auto take_indices = [&](void *&array) {
        uint32_t *words = nullptr;
        take(words, sort.wide ? 2 * sort.slots : sort.slots);
        array = words;
    };
    const int64_t groups = sort.slots / suffix_tuning::tile;
    const int64_t chunks = sort.slots / suffix_tuning::chunk + groups;
    const int64_t splitters = chunks * suffix_tuning::splitters_per_chunk;
    take(sort.progress, 1);
    take(sort.costs, sort.shape.groups);
    take(sort.marks, sort.slots);
    take(sort.buckets, sort.slots);
    take_indices(sort.spare);
    take_indices(sort.ranks);
    if (sort.rotates) {
        take_indices(sort.order);
    }
    take(sort.splitters, splitters);
    take(sort.cursors, 2 * splitters);
    take(sort.bucket_heads, 2 * splitters);
    take(sort.windows,
         sort.slots / window_slots_for(context, sort, suffix_tuning::rank_window) + 2);
    group_list *const lists[LISTS] = {&sort.current, &sort.next, &sort.waiting};
    for (int i = 0; i < LISTS; i++) {
        take(lists[i]->groups, groups);
        take(lists[i]->owners, chunks);
        lists[i]->size = scratch != nullptr ? &sort.progress->sizes[i] : nullptr;
    }
    sort.depths = static_cast<uint32_t *>(sort.ranks);
    return bytes;
}

static lw_status sort_blocks(lw_context *context, const suffix_sort &described) {
    sort_run run = {context, described, {}};
    suffix_sort &sort = run.sort;
    void *scratch = nullptr;
    LWI_TRY(lwi_gpu_scratch(context, lay_out(context, sort, nullptr), &scratch));
    lay_out(context, sort, static_cast<char *>(scratch));
    sort.problem = context->gpu->problem;
    LWI_TRY(
        clear(run, scratch, reinterpret_cast<char *>(sort.buckets) - static_cast<char *>(scratch)));
    int64_t longest = sort.shape.length;
    if (sort.shape.kind == LW_SEGMENTS) {
        LWI_TRY(launch<measure_blocks>(run, lwi_divide_up(sort.shape.groups, THREADS)));
        LWI_TRY(read_progress(run));
        if (run.seen.any_bad != 0) {
            return LW_OK; /* The next wait reports it. */
        }
        longest = int64_t(run.seen.longest);
    }
    LWI_TRY(launch<start_blocks>(run, lwi_divide_up(sort.shape.groups, WARPS)));
    if (is_tiny(sort, longest)) {
        return LW_OK;
    }
    LWI_TRY(sort_by_text(run));
    return !sort.rotates || run.seen.any_hard != 0 ? sort_by_ranks(run, longest) : LW_OK;
}

lw_status lwi_suffix_array_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_suffix_job *>(untyped);
    suffix_sort sort = {};
    sort.text = job.text;
    sort.shape = lw_whole(job.count);
    sort.slots = job.count;
    sort.wide = lw_type_size(job.index_type) == sizeof(int64_t);
    sort.order = job.suffixes;
    return job.count != 0 ? sort_blocks(context, sort) : LW_OK;
}

lw_status lwi_bwt_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_bwt_job *>(untyped);
    const lw_shape &shape = job.shape;
    suffix_sort sort = {};
    sort.text = job.input;
    sort.shape = shape;
    sort.slots = shape.kind == LW_ROWS ? shape.groups * shape.length : shape.length;
    sort.rotates = true;
    sort.last_bytes = job.output;
    sort.indices = job.indices;
    sort.wide = shape.length > lwi_index_reach(LW_U32);
    const int scratch_used = context->gpu->scratch.used;
    const lw_status status = shape.groups != 0 ? sort_blocks(context, sort) : LW_OK;
    context->gpu->scratch.used = scratch_used;
    return status;
}
