/* Sorts the suffixes of a text, or the rotations of a batch of blocks, by refining groups.
 *
 * A round splits the large groups until their parts fit a tile, and then sorts the small ones. The
 * first rounds take their keys from the text. For the transform those usually do it all, because a
 * group whose rotations end in the same byte needs no order, and long repeats make such groups.
 *
 * Suffixes, and blocks whose comparisons would cost too much, go on by prefix doubling over the
 * groups that are still tied (Larsson and Sadakane, 2007), so no input takes more than n log n. */
#include "core/layout.h"
#include "reduce/segments.h"
#include "scan/scan.h"
#include "text/buckets.cuh"
#include "text/small_groups.cuh"
#include "text/text.h"

constexpr int THREADS = suffix_tuning::threads;
constexpr int WARPS = suffix_tuning::warps;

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
    const short_text text = short_text_of(sort, block);
    for (uint32_t position = lwi_lane(); position < text.length; position += LWI_WARP) {
        const uint64_t first_word = word_at(text, position);
        int place = 0;
        for (uint32_t other = 0; other < text.length; other++) {
            uint64_t own = first_word;
            uint64_t others = word_at(text, other);
            for (uint32_t depth = KEY_BYTES;
                 own == others && other != position && depth < text.length; depth += KEY_BYTES) {
                own = word_at(text, position + depth);
                others = word_at(text, other + depth);
            }
            place += others < own || (others == own && other < position) ? 1 : 0;
        }
        sort.last_bytes[block.offset + place] = last_byte(text, position);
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
            push_group(sort.next, {index, block.start, block.length, -1, 0, 0, 0});
        }
        return;
    }
    for (int position = lwi_lane(); position < block.length; position += LWI_WARP) {
        const int64_t slot = block.start + position;
        store_index(sort, sort.order, slot, position);
        sort.marks[slot] = uint8_t(small_group_mark(block.length) | (position == 0 ? HEAD : 0));
        sort.notes[slot] = 0;
    }
}

/* The host's side of a sort. */
struct sort_run {
    lw_context *context;
    suffix_sort sort;
    sort_progress seen;
    bool has_breaks;
};

template <auto Kernel>
static lw_status launch(const sort_run &run, int64_t blocks) {
    return lwi_launch<Kernel, THREADS, suffix_tuning::resident>(run.context, blocks, run.sort);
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

/* The most slots for one block, if every multiprocessor is to have work. */
static int64_t share_of_slots(const lw_context *context, const suffix_sort &sort) {
    const int spans = context->gpu->multiprocessors * suffix_tuning::spans_per_multiprocessor;
    return lwi_round_up(sort.slots / spans + 1, WARP_MARKS);
}

/* Lists the spans that hold slots with a mark, and runs a kernel on them. */
template <auto Kernel>
static lw_status launch_on_spans(sort_run &run, uint32_t sought) {
    suffix_sort &sort = run.sort;
    const int64_t windows = lwi_divide_up(sort.slots, sort.window_slots);
    sort.sought = sought;
    sort.span_items =
        int(lwi_min(share_of_slots(run.context, sort),
                    sort.step == 0 ? suffix_tuning::text_span : suffix_tuning::rank_span));
    LWI_TRY(clear(run, sort.queue, sizeof *sort.queue));
    LWI_TRY(launch<list_spans>(run, lwi_divide_up(windows, WARPS)));
    return launch<Kernel>(run, lwi_resident_blocks(run.context, windows, suffix_tuning::resident));
}

static int64_t break_cells(const suffix_sort &sort) {
    return first_cell_of(sort.shape.groups, sort.slots);
}

static lw_status list_breaks(sort_run &run) {
    const suffix_sort &sort = run.sort;
    const int64_t cells = break_cells(sort);
    if (!run.has_breaks) {
        LWI_TRY_CUDA(cudaMemsetAsync(sort.next_breaks, UINT8_MAX, cells * sizeof(uint32_t),
                                     run.context->gpu->stream));
        run.has_breaks = true;
    }
    LWI_TRY(launch<find_breaks>(run, lwi_divide_up(cells, THREADS)));
    lwi_scan_job scan = {};
    scan.op = LW_MIN;
    scan.type = scan.result_type = LW_U32;
    scan.reverse = true;
    scan.input = scan.output = sort.next_breaks;
    scan.rows = 1;
    scan.length = scan.pitch = scan.output_pitch = cells;
    scan.initial.u32 = NO_BREAK;
    return lwi_scan_cuda(run.context, &scan);
}

static lw_status finish_pass(sort_run &run) {
    LWI_TRY(read_progress(run));
    return run.seen.period_pass == run.sort.pass ? list_breaks(run) : LW_OK;
}

/* Splits the current groups, and their parts, until all are small or waiting. */
static lw_status split_large_groups(sort_run &run) {
    suffix_sort &sort = run.sort;
    for (sort.first_level = true; seen_size(run, sort.current).groups != 0;
         sort.first_level = false) {
        const list_size size = seen_size(run, sort.current);
        sort.pass++;
        if (sort.compares && sort.step == 0 && !sort.first_level) {
            LWI_TRY(launch<sign_groups>(run, size.chunks));
        }
        LWI_TRY(launch<sample_groups>(run, size.groups));
        LWI_TRY(launch<count_buckets>(run, size.chunks));
        LWI_TRY(launch<place_buckets>(run, size.groups));
        LWI_TRY(launch<move_to_buckets>(run, size.chunks));
        LWI_TRY(finish_pass(run));
        LWI_TRY(take_list(run, sort.next));
    }
    return LW_OK;
}

template <round_kind Kind>
static lw_status sort_round(sort_run &run, uint32_t sought) {
    suffix_sort &sort = run.sort;
    sort.pass++;
    LWI_TRY(launch_on_spans<sort_small_groups<Kind>>(run, sought));
    uint32_t *const written = sort.next_notes;
    sort.next_notes = sort.notes;
    sort.notes = written;
    return finish_pass(run);
}

/* Leaves every group at least KEY_BYTES deep. */
static lw_status sort_by_text(sort_run &run) {
    suffix_sort &sort = run.sort;
    LWI_TRY(read_progress(run));
    LWI_TRY(take_list(run, sort.next));
    LWI_TRY(split_large_groups(run));
    LWI_TRY(sort.compares ? sort_round<FIRST_ROUND>(run, STALE)
                          : sort_round<DOUBLING_ROUND>(run, STALE));
    while (run.seen.open_pass == sort.pass) {
        LWI_TRY(sort_round<PIVOT_ROUND>(run, OPEN));
    }
    return LW_OK;
}

/* A round that splits nothing leaves only equal rotations tied. */
static lw_status sort_by_ranks(sort_run &run, int64_t longest) {
    suffix_sort &sort = run.sort;
    sort.rank_bits = 64 - __builtin_clzll(sort.rotates ? longest : 2 * longest);
    sort.ranks_per_key = int(lwi_min(64 / sort.rank_bits, suffix_tuning::most_ranks_per_key));
    sort.step = KEY_BYTES;
    uint32_t earlier_passes = 0; /* than the last round's */
    while (run.seen.tied_pass > earlier_passes || seen_size(run, sort.waiting).groups != 0) {
        earlier_passes = sort.pass;
        LWI_TRY(launch_on_spans<rank_small_groups>(run, STALE));
        LWI_TRY(take_list(run, sort.waiting));
        LWI_TRY(launch<rank_large_groups>(run, seen_size(run, sort.current).chunks));
        LWI_TRY(split_large_groups(run));
        LWI_TRY(sort_round<DOUBLING_ROUND>(run, TIED));
        if (run.seen.split_pass <= earlier_passes) {
            break;
        }
        sort.step *= sort.ranks_per_key + 1;
    }
    return sort.rotates ? launch_on_spans<write_hard_blocks>(run, 0) : LW_OK;
}

static lw_status allocate(sort_run &run) {
    suffix_sort &sort = run.sort;
    const int64_t groups = sort.slots / suffix_tuning::tile;
    const int64_t chunks = sort.slots / suffix_tuning::chunk + groups;
    const int64_t splitters = chunks * suffix_tuning::splitters_per_chunk;
    const int64_t words = sort.wide ? 2 * sort.slots : sort.slots;
    group_list *const lists[LISTS] = {&sort.current, &sort.next, &sort.waiting};
    uint32_t *order = nullptr;
    const lwi_array_part parts[] = {
        LWI_PART(sort.progress, 1),
        LWI_PART(sort.states, sort.shape.groups),
        LWI_PART(sort.marks, sort.slots),
        LWI_PART(sort.buckets, sort.slots), /* Those before this one start as zeros. */
        LWI_PART(sort.notes, words),
        LWI_PART(sort.next_notes, words),
        LWI_PART(order, sort.rotates ? words : 0),
        LWI_PART(sort.breaks, sort.rotates ? break_cells(sort) : 0),
        LWI_PART(sort.next_breaks, sort.rotates ? break_cells(sort) : 0),
        LWI_PART(sort.splitters, splitters),
        LWI_PART(sort.cursors, 2 * splitters),
        LWI_PART(sort.bucket_heads, 2 * splitters),
        LWI_PART(sort.spans, lwi_divide_up(sort.slots, sort.window_slots)),
        LWI_PART(sort.queue, 1),
        LWI_PART(sort.current.groups, groups),
        LWI_PART(sort.current.owners, chunks),
        LWI_PART(sort.next.groups, groups),
        LWI_PART(sort.next.owners, chunks),
        LWI_PART(sort.waiting.groups, groups),
        LWI_PART(sort.waiting.owners, chunks),
    };
    LWI_TRY(lwi_scratch_parts(run.context, parts, LWI_COUNT_OF(parts)));
    for (int i = 0; i < LISTS; i++) {
        lists[i]->size = &sort.progress->sizes[i];
    }
    sort.ranks = sort.notes;
    sort.spare = sort.next_notes;
    sort.order = sort.rotates ? order : sort.order;
    return clear(run, sort.progress, uintptr_t(sort.buckets) - uintptr_t(sort.progress));
}

static lw_status sort_blocks(lw_context *context, const suffix_sort &described) {
    sort_run run = {context, described, {}, false};
    suffix_sort &sort = run.sort;
    sort.problem = context->gpu->problem;
    sort.window_slots = int(lwi_min(share_of_slots(context, sort), suffix_tuning::window));
    LWI_TRY(allocate(run));
    int64_t longest = sort.shape.length;
    if (sort.shape.kind == LW_SEGMENTS) {
        LWI_TRY(launch<measure_blocks>(run, lwi_divide_up(sort.shape.groups, THREADS)));
        LWI_TRY(read_progress(run));
        if (run.seen.any_bad != 0) {
            return LW_OK; /* The next wait reports it. */
        }
        longest = int64_t(run.seen.longest);
    }
    sort.compares = sort.rotates && !sort.wide && longest <= INT32_MAX;
    LWI_TRY(launch<start_blocks>(run, lwi_divide_up(sort.shape.groups, WARPS)));
    if (is_tiny(sort, longest)) {
        return LW_OK;
    }
    LWI_TRY(sort_by_text(run));
    return !sort.compares || run.seen.any_hard != 0 ? sort_by_ranks(run, longest) : LW_OK;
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
