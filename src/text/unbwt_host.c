/* The inverse transform on the CPU. Each step of a walk misses the cache, so a thread takes many
 * walks in turn, and asks for each one's next link a whole turn before it needs it. */
#include "text/unbwt.h"

#include "cpu/groups.h"
#include "cpu/pool.h"
#include "listrank/listrank.h"
#include "reduce/segments.h"

#include <stdatomic.h>
#include <string.h>

enum {
    LANES = 32,
    STRIP_BYTES = 7 * 64, /* an odd number of lines, so that lanes share no cache sets */
    /* More splitters cost more mispredictions, and fewer leave lanes idle at the end. */
    LEAST_SHIFT = 6,
    MOST_SHIFT = 10,
    WANTED_RUNS = 2048,
    /* A task links or walks one region, so threads that share a block cut it into smaller ones. */
    LEAST_REGION_SHIFT = 17,
    REGIONS_PER_THREAD = 2,
    PIECES_PER_TASK = 4096,
    BYTES_PER_THREAD = 32 << 10
};

static const uint32_t SPLITTER = 1U << 31;

/* Bytes of the output that lie together in the trace. Piece r starts at run r's splitter. */
typedef struct piece {
    const uint8_t *bytes;
    uint8_t *target; /* NULL if it is on another cycle */
    int64_t length;
    int64_t next; /* the piece that comes before it in the output */
} piece;

typedef struct walk {
    const uint8_t *input;
    uint32_t *links;
    int64_t (*first_rows)[LWI_BYTE_VALUES]; /* for each region */
    int64_t length;
    int64_t head;
    int region_shift;
    int shift; /* of a run */
    int64_t runs;
    piece *pieces;
    uint8_t *trace;
    _Atomic int64_t piece_count;
    _Atomic int64_t trace_bytes;
} walk;

static int shift_for(int64_t length) {
    int shift = LEAST_SHIFT;
    while (shift < MOST_SHIFT && length > (int64_t)WANTED_RUNS << shift) {
        shift++;
    }
    return shift;
}

static int region_shift_for(int64_t length, int threads) {
    int shift = LWI_REGION_SHIFT;
    while (threads > 1 && shift > LEAST_REGION_SHIFT &&
           length >> shift < (int64_t)REGIONS_PER_THREAD * threads) {
        shift--;
    }
    return shift;
}

static int64_t regions_of(const walk *w) {
    return ((w->length - 1) >> w->region_shift) + 1;
}

static int64_t first_run(const walk *w, int64_t region) {
    return lwi_min(w->runs, region << (w->region_shift - w->shift));
}

/* These bounds hold for shorter blocks too. */
static int64_t most_regions(int64_t length, int threads) {
    const int64_t whole = lwi_divide_up(length, LWI_REGION_ROWS);
    return threads > 1 ? lwi_max(whole, 2L * REGIONS_PER_THREAD * threads) : whole;
}

/* A lane wastes at most a strip when it stops. */
static int64_t most_strips(int64_t length, int64_t regions) {
    return length / STRIP_BYTES + regions * (LANES + 1);
}

/* Besides the runs' pieces and the strips', a lane has one when it starts and one when it moves. */
static int64_t most_pieces(int64_t length, int64_t regions) {
    const int64_t runs =
        lwi_min((length >> LEAST_SHIFT) + 1, lwi_max(WANTED_RUNS, (length >> MOST_SHIFT) + 1));
    return runs + most_strips(length, regions) + regions * 2 * LANES;
}

static size_t walk_scratch(int64_t longest, int64_t regions) {
    const int64_t bytes = regions * LWI_BYTE_VALUES * (int64_t)sizeof(int64_t) +
                          most_pieces(longest, regions) * (int64_t)sizeof(piece) +
                          most_strips(longest, regions) * STRIP_BYTES;
    return (size_t)lwi_round_up(bytes, LWI_ALIGNMENT);
}

size_t lwi_unbwt_region_scratch(int64_t longest) {
    return walk_scratch(longest, 1);
}

static void start_walk(walk *w, uint32_t *links, int64_t length, int64_t head, int threads,
                       void *scratch) {
    const int shift = shift_for(length);
    const int64_t runs = ((length - 1) >> shift) + 1;
    *w = (walk){.links = links,
                .first_rows = scratch,
                .length = length,
                .head = head,
                .region_shift = region_shift_for(length, threads),
                .shift = shift,
                .runs = runs,
                .piece_count = runs};
    w->pieces = (piece *)(w->first_rows + regions_of(w));
    w->trace = (uint8_t *)(w->pieces + most_pieces(length, regions_of(w)));
}

static int64_t splitter_of(const walk *w, int64_t run) {
    return lwi_splitter(run, w->shift, w->length, w->head);
}

static void link_rows(lwi_region *region, const uint8_t *bytes, int64_t count) {
    uint32_t *links = region->links;
    for (int64_t row = 0; row < count; row++) {
        uint32_t *next = &region->next[bytes[row]];
        const uint32_t link = *next;
        *next = link + LWI_LINK_STEP;
        links[row] = link;
    }
}

/* Marks a region's splitters, and leaves its counts in its table. */
static void close_region(const walk *w, int64_t number, const lwi_region *region) {
    for (int64_t run = first_run(w, number); run < first_run(w, number + 1); run++) {
        w->links[splitter_of(w, run)] |= SPLITTER;
    }
    for (int byte = 0; byte < LWI_BYTE_VALUES; byte++) {
        w->first_rows[number][byte] = region->next[byte] / LWI_LINK_STEP;
    }
}

static void sum_counts(const walk *w) {
    const int64_t regions = regions_of(w);
    int64_t rows = 0;
    for (int byte = 0; byte < LWI_BYTE_VALUES; byte++) {
        for (int64_t region = 0; region < regions; region++) {
            const int64_t count = w->first_rows[region][byte];
            w->first_rows[region][byte] = rows;
            rows += count;
        }
    }
}

/* One thread's walks. In a round, each lane fills a strip of the trace from its end. */
typedef struct lanes {
    int count;
    int64_t run; /* the next to start */
    int64_t end_run;
    uint8_t *strips;
    int64_t rows[LANES];
    int64_t pieces[LANES];
    int tops[LANES]; /* where in its strip each lane's piece ends */
} lanes;

static void close_piece(const walk *w, const lanes *all, int lane, int left, int64_t next) {
    const uint8_t *bytes = all->strips + (ptrdiff_t)lane * STRIP_BYTES + left;
    w->pieces[all->pieces[lane]] = (piece){bytes, NULL, all->tops[lane] - left, next};
}

/* A lane has met a splitter with `left` bytes of its strip free. It takes the next run, and
 * returns true, or else the last lane moves into its place. */
static bool meet_splitter(walk *w, lanes *all, int lane, int left) {
    close_piece(w, all, lane, left, all->rows[lane] >> w->shift);
    all->tops[lane] = left;
    if (all->run < all->end_run) {
        all->pieces[lane] = all->run;
        all->rows[lane] = splitter_of(w, all->run++);
        __builtin_prefetch(w->links + splitter_of(w, all->run));
        return true;
    }
    const int last = --all->count;
    if (lane < last) {
        all->pieces[lane] = atomic_fetch_add_explicit(&w->piece_count, 1, memory_order_relaxed);
        all->rows[lane] = all->rows[last];
        close_piece(w, all, last, left, all->pieces[lane]);
    }
    return false;
}

static inline __attribute__((always_inline)) void fill_strips(walk *w, lanes *all,
                                                              bool one_region) {
    const uint32_t *links = w->links;
    int64_t(*first_rows)[LWI_BYTE_VALUES] = w->first_rows;
    const int region_shift = w->region_shift;
    int64_t *end = all->rows + all->count;
    for (int left = STRIP_BYTES; left > 0 && end > all->rows; left--) {
        uint8_t *target = all->strips + left - 1;
        for (int64_t *row = all->rows; row < end;) {
            uint32_t link = links[*row];
            if (__builtin_expect(link >= SPLITTER, 0)) {
                if (!meet_splitter(w, all, (int)(row - all->rows), left)) {
                    end--;
                    continue;
                }
                link = links[*row] - SPLITTER;
            }
            const int64_t region = one_region ? 0 : *row >> region_shift;
            const int64_t next = first_rows[region][link % LWI_LINK_STEP] + link / LWI_LINK_STEP;
            __builtin_prefetch(links + next);
            *row++ = next;
            *target = (uint8_t)link;
            target += STRIP_BYTES;
        }
    }
}

/* Walks from one region's splitters. The lanes start at a splitter, with pieces of nothing. */
static void walk_region(void *shared, int64_t region, int worker) {
    (void)worker;
    walk *w = shared;
    lanes all;
    all.run = first_run(w, region);
    all.end_run = first_run(w, region + 1);
    all.count = (int)lwi_min(LANES, all.end_run - all.run);
    for (bool first = true; all.count > 0; first = false) {
        const int64_t fresh = atomic_fetch_add(&w->piece_count, all.count);
        for (int lane = 0; lane < all.count; lane++) {
            if (first) {
                all.rows[lane] = w->head;
            } else {
                close_piece(w, &all, lane, 0, fresh + lane);
            }
            all.pieces[lane] = fresh + lane;
            all.tops[lane] = STRIP_BYTES;
        }
        all.strips = w->trace + atomic_fetch_add(&w->trace_bytes, (int64_t)all.count * STRIP_BYTES);
        if (regions_of(w) == 1) {
            fill_strips(w, &all, true);
        } else {
            fill_strips(w, &all, false);
        }
    }
}

/* Lays the head's cycle at the end of the output, and returns its length. */
static int64_t place_pieces(const walk *w, uint8_t *output) {
    int64_t left = w->length;
    for (piece *at = &w->pieces[w->head >> w->shift]; at->target == NULL;
         at = &w->pieces[at->next]) {
        left -= at->length;
        at->target = output + left;
    }
    return w->length - left;
}

static void copy_pieces(void *shared, int64_t task, int worker) {
    (void)worker;
    const walk *w = shared;
    const piece *end = w->pieces + lwi_min(w->piece_count, (task + 1) * PIECES_PER_TASK);
    for (const piece *at = w->pieces + task * PIECES_PER_TASK; at < end; at++) {
        if (at->target != NULL) {
            memcpy(at->target, at->bytes, (size_t)at->length);
        }
    }
}

static void repeat_cycle(uint8_t *output, int64_t length, int64_t cycle) {
    if (cycle < length) {
        memmove(output, output + length - cycle, (size_t)cycle);
    }
    for (int64_t done = cycle; done < length; done *= 2) {
        memcpy(output + done, output, (size_t)lwi_min(done, length - done));
    }
}

void lwi_unbwt_region(const lwi_region *region, int64_t length, int64_t index, uint8_t *output,
                      void *scratch) {
    walk w;
    start_walk(&w, region->links, length, index, 1, scratch);
    close_region(&w, 0, region);
    sum_counts(&w);
    walk_region(&w, 0, 0);
    const int64_t cycle = place_pieces(&w, output);
    for (int64_t task = 0; task * PIECES_PER_TASK < w.piece_count; task++) {
        copy_pieces(&w, task, 0);
    }
    repeat_cycle(output, length, cycle);
}

static void link_region(void *shared, int64_t number, int worker) {
    (void)worker;
    const walk *w = shared;
    const int64_t begin = number << w->region_shift;
    lwi_region region;
    lwi_region_start(&region, w->links + begin);
    link_rows(&region, w->input + begin, lwi_min(1 << w->region_shift, w->length - begin));
    close_region(w, number, &region);
}

static size_t links_bytes(int64_t length) {
    return (size_t)lwi_round_up(length * (int64_t)sizeof(uint32_t), LWI_ALIGNMENT);
}

static size_t block_scratch(int64_t length, int threads) {
    return links_bytes(length) + walk_scratch(length, most_regions(length, threads));
}

static lw_status invert_on_all_threads(lw_context *context, const lwi_unbwt_job *job, int64_t block,
                                       char *scratch) {
    const int64_t begin = lwi_group_begin(&job->shape, block);
    const int64_t length = lwi_group_length(&job->shape, block);
    walk w;
    start_walk(&w, (uint32_t *)scratch, length, job->indices[block], context->threads,
               scratch + links_bytes(length));
    w.input = job->input + begin;
    LWI_TRY(lwi_parallel(context, context->threads, regions_of(&w), link_region, &w));
    sum_counts(&w);
    LWI_TRY(lwi_parallel(context, context->threads, regions_of(&w), walk_region, &w));
    const int64_t cycle = place_pieces(&w, job->output + begin);
    LWI_TRY(lwi_parallel(context, context->threads, lwi_divide_up(w.piece_count, PIECES_PER_TASK),
                         copy_pieces, &w));
    repeat_cycle(job->output + begin, length, cycle);
    return LW_OK;
}

/* Each thread takes whole blocks, except that all share a block that would keep one too long. */
typedef struct batch {
    const lwi_unbwt_job *job;
    int64_t longest_alone;
    int64_t blocks_per_task;
    char *scratch;
    size_t worker_bytes;
} batch;

static void invert_short_blocks(void *shared, int64_t task, int worker) {
    const batch *work = shared;
    const lwi_unbwt_job *job = work->job;
    char *scratch = work->scratch + (size_t)worker * work->worker_bytes;
    const int64_t end = lwi_min(job->shape.groups, (task + 1) * work->blocks_per_task);
    for (int64_t block = task * work->blocks_per_task; block < end; block++) {
        const int64_t begin = lwi_group_begin(&job->shape, block);
        const int64_t length = lwi_group_length(&job->shape, block);
        if (length > 0 && length <= work->longest_alone) {
            lwi_region region;
            lwi_region_start(&region, (uint32_t *)scratch);
            link_rows(&region, job->input + begin, length);
            lwi_unbwt_region(&region, length, job->indices[block], job->output + begin,
                             scratch + links_bytes(length));
        }
    }
}

static lw_status check_blocks(const lwi_unbwt_job *job) {
    const lw_shape *shape = &job->shape;
    for (int64_t block = 0; shape->kind == LW_SEGMENTS && block < shape->groups; block++) {
        if (!lwi_is_segment(shape->offsets[block], shape->offsets[block + 1], shape->length)) {
            return lwi_bad_data(LWI_BAD_OFFSET, block);
        }
    }
    for (int64_t block = 0; block < shape->groups; block++) {
        const int64_t length = lwi_group_length(shape, block);
        if (length > 0 && (uint64_t)job->indices[block] >= (uint64_t)length) {
            return lwi_bad_data(LWI_BAD_ROTATION, block);
        }
    }
    return LW_OK;
}

lw_status lwi_unbwt_host(lw_context *context, const void *untyped) {
    const lwi_unbwt_job *job = untyped;
    const lw_shape *shape = &job->shape;
    LWI_TRY(check_blocks(job));
    int64_t longest = 0;
    for (int64_t block = 0; block < shape->groups; block++) {
        longest = lwi_max(longest, lwi_group_length(shape, block));
    }
    if (longest == 0) {
        return LW_OK;
    }
    const int64_t bytes = lwi_extent(*shape);
    const int64_t fair_share = lwi_max(2 << LEAST_REGION_SHIFT, bytes / 2);
    const int64_t longest_alone = lwi_min(longest, lwi_min(fair_share, LWI_REGION_ROWS));
    batch work = {job, longest_alone, lwi_divide_up(BYTES_PER_THREAD, bytes / shape->groups + 1),
                  NULL, block_scratch(longest_alone, 1)};
    const int64_t tasks = lwi_divide_up(shape->groups, work.blocks_per_task);
    const int workers = (int)lwi_min(tasks, lwi_workers(context, bytes, BYTES_PER_THREAD));
    const size_t shared_bytes =
        longest > longest_alone ? block_scratch(longest, context->threads) : 0;
    const int64_t most = lwi_max(workers * (int64_t)work.worker_bytes, (int64_t)shared_bytes);
    void *scratch = NULL;
    LWI_TRY(lwi_host_scratch(context, (size_t)most, &scratch));
    work.scratch = scratch;
    LWI_TRY(lwi_parallel(context, workers, tasks, invert_short_blocks, &work));
    for (int64_t block = 0; longest > longest_alone && block < shape->groups; block++) {
        if (lwi_group_length(shape, block) > longest_alone) {
            LWI_TRY(invert_on_all_threads(context, job, block, scratch));
        }
    }
    return LW_OK;
}
