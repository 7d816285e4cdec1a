/* The string sort, depth first, so that a small group's strings stay in cache until it is done.
 *
 * Groups are ranges of the output, sorted in place by their codes. All the threads sort a large one
 * and then share out its runs. The longest run is taken last, by a loop, which bounds the stack.
 *
 * Where there is room, an index carries its string's offset above it until the end, which halves
 * the cache misses. */
#include "cpu/first_bad.h"
#include "cpu/simd_bits.h"
#include "sort/host_sort.h"
#include "strings/string_sort.h"

/* Tuning. Counts are in strings. */
enum {
    FEW = 64,               /* up to this, counting the lesser codes beats a sort */
    FIRST_PARTING_BITS = 5, /* leaves most room for bytes, which often decide at once */
    PARTING_BITS = 7,
    FETCHED_AT_ONCE = 2 * FEW,
    FETCHED_AHEAD = 48,
    CACHED = 2048,
    LEAST_PIECE = 1024,
    MOST_PIECES = 256
};

/* The bytes that meet a pivot's at once, and those that a code may then need. */
enum { GLANCE = 32, GLANCE_ROOM = GLANCE + 8 };

/* Strings that agree in their first `depth` bytes. */
typedef struct group {
    int64_t begin;
    int64_t count;
    int64_t depth;
} group;

/* What an index holds besides its string's number. */
typedef struct cargo {
    bool offset;
    int shift;
} cargo;

typedef struct string_sorter {
    lwi_string_job job;
    uint64_t *codes;
    cargo carried;
    uint8_t terminators[GLANCE];
    lwi_sort_crew crew;
    lwi_first_bad bad;
    atomic_bool unsorted;
} string_sorter;

LWI_INLINE int64_t string_at(const lwi_string_job *job, int64_t place) {
    return job->index_size == 4 ? ((const uint32_t *)job->indices)[place]
                                : ((const int64_t *)job->indices)[place];
}

LWI_INLINE lwi_string span_at(const lwi_string_job *job, cargo carried, int64_t place,
                              int64_t depth) {
    if (carried.offset) {
        return (lwi_string){(((const int64_t *)job->indices)[place] >> carried.shift) + depth,
                            job->bytes};
    }
    lwi_string span;
    (void)lwi_find_string(job, string_at(job, place), depth, &span);
    return span;
}

static lwi_code_format format_for(const string_sorter *sorter, group strings) {
    return lwi_code_format_for(&sorter->job, 64,
                               strings.depth == 0 ? FIRST_PARTING_BITS : PARTING_BITS);
}

LWI_INLINE void prefetch_string(const lwi_string_job *job, cargo carried, int64_t place,
                                int64_t depth) {
    const int64_t string = string_at(job, place);
    const int64_t position =
        (carried.offset ? string >> carried.shift : lwi_string_offset(job, string)) + depth;
    lwi_prefetch(job->data, (uint64_t)position);
    lwi_prefetch(job->data, (uint64_t)(position + GLANCE - 1));
}

/* Out of line, which leaves its caller's loop more registers. */
static __attribute__((noinline)) uint64_t code_any_string(const lwi_string_job *job,
                                                          const lwi_code_format *format,
                                                          lwi_string string, lwi_string pivot) {
    return lwi_string_code(job, *format, string, pivot);
}

/* Most strings part from the pivot within a glance. `carries` is a constant. */
LWI_INLINE bool encode_as(const string_sorter *sorter, const lwi_code_format *given, group part,
                          lwi_string pivot, int64_t fetch_end, bool carries) {
    lwi_string_job job = sorter->job;
    const cargo carried = {carries, sorter->carried.shift};
    if (carries) { /* which the compiler cannot know */
        job.index_size = sizeof(int64_t);
        job.terminator &= UINT8_MAX;
    }
    const lwi_code_format format = *given;
    const int64_t last = pivot.begin + GLANCE <= job.bytes ? job.bytes - GLANCE_ROOM : -1;
    const uint8_t *head = job.data + pivot.begin;
    int64_t length = pivot.end - pivot.begin;
    if (job.terminator >= 0 && last >= 0) {
        length =
            __builtin_ctzll(lwi_equal_32_bytes(head, sorter->terminators) | (uint64_t)1 << GLANCE);
    }
    const int64_t limit = lwi_min(GLANCE, format.reach);
    const uint64_t stop = (uint64_t)1 << lwi_min(length, limit);
    uint64_t *restrict codes = sorter->codes;
    uint64_t in_some = 0;
    uint64_t in_all = UINT64_MAX;
    for (int64_t place = part.begin; place < part.begin + part.count; place++) {
        if (place + FETCHED_AHEAD < fetch_end) {
            prefetch_string(&job, carried, place + FETCHED_AHEAD, part.depth);
        }
        if (!carries && place + 2 * FETCHED_AHEAD < fetch_end) {
            lwi_prefetch(job.offsets, (uint64_t)(string_at(&job, place + 2 * FETCHED_AHEAD) *
                                                 lwi_lane_size(job.offset_type)));
        }
        const lwi_string string = span_at(&job, carried, place, part.depth);
        const int64_t left = carries ? GLANCE_ROOM : string.end - string.begin;
        int64_t shared = limit;
        if (string.begin <= last) {
            const uint32_t differ = ~lwi_equal_32_bytes(job.data + string.begin, head);
            shared = lwi_min(left, __builtin_ctzll(differ | stop));
        }
        uint64_t code = 0;
        if (__builtin_expect(shared < limit, 1)) {
            uint64_t word = 0;
            memcpy(&word, job.data + string.begin + shared, sizeof word);
            code = lwi_parting_code(&job, format, shared, word, carries ? 8 : left - shared,
                                    (head[shared] + 1) & -(shared < length));
        } else {
            code = code_any_string(&sorter->job, given, string, pivot);
        }
        codes[place] = code;
        in_some |= code;
        in_all &= code;
    }
    return in_some != in_all || lwi_undecided(format, in_all);
}

/* Codes `part` of a group, whose strings may be `cached` already. Returns false if they are all
 * equal. */
static bool encode(const string_sorter *sorter, const lwi_code_format *format, group part,
                   int64_t pivot_place, bool cached) {
    const cargo carried = sorter->carried;
    const lwi_string pivot = span_at(&sorter->job, carried, pivot_place, part.depth);
    const int64_t fetch_end = cached ? 0 : part.begin + part.count;
    for (int64_t place = part.begin; place < lwi_min(part.begin + FETCHED_AHEAD, fetch_end);
         place++) {
        prefetch_string(&sorter->job, carried, place, part.depth);
    }
    if (carried.offset) {
        return encode_as(sorter, format, part, pivot, fetch_end, true);
    }
    return encode_as(sorter, format, part, pivot, fetch_end, false);
}

/* Prefetches the undecided strings from `first`, which starts a run. Returns where it stopped. */
static int64_t prefetch_runs(const string_sorter *sorter, lwi_code_format format, group coded,
                             int64_t first) {
    const lwi_string_job job = sorter->job;
    const uint64_t *codes = sorter->codes;
    const int64_t end = lwi_min(first + FETCHED_AT_ONCE, coded.begin + coded.count);
    int64_t wanted[FETCHED_AT_ONCE];
    int count = 0;
    bool ties_earlier = false;
    for (int64_t place = first; place < end; place++) {
        const bool ties_later = codes[place] == codes[lwi_min(place + 1, end - 1)];
        wanted[count] = place;
        count += (ties_earlier | ties_later) & lwi_undecided(format, codes[place]);
        ties_earlier = ties_later;
    }
    for (int i = 0; i < count; i++) {
        prefetch_string(&job, sorter->carried, wanted[i],
                        coded.depth + lwi_code_depth(format, codes[wanted[i]]));
    }
    return end;
}

static void sort_few(const string_sorter *sorter, group few) {
    const lwi_string_job *job = &sorter->job;
    const int count = (int)few.count;
    uint64_t *codes = sorter->codes + few.begin;
    int64_t ranks[FEW];
    ranks[0] = 0; /* the compiler cannot tell that there is always a string */
    int64_t places[FEW];
    int64_t strings[FEW];
    for (int i = 0; i < count; i++) {
        ranks[i] = (int64_t)(codes[i] ^ (uint64_t)INT64_MIN);
        strings[i] = string_at(job, few.begin + i);
    }
    LWI_CPU(lwi_sort_kernels).find_places(ranks, count, places);
    for (int i = 0; i < count; i++) {
        codes[places[i]] = (uint64_t)(ranks[i] ^ INT64_MIN);
        lwi_set_bits(job->indices, job->index_size, few.begin + places[i], (uint64_t)strings[i]);
    }
}

static lwi_sort_range range_of(group strings) {
    return (lwi_sort_range){strings.begin, strings.count, LWI_IN_INPUT, .order = {0, UINT64_MAX}};
}

static void sort_alone(const string_sorter *sorter, group strings, int worker, bool cached);

/* Sorts the undecided runs among coded strings, except the longest, which it returns. */
static group sort_runs(const string_sorter *sorter, lwi_code_format format, group coded, int worker,
                       bool cached) {
    const uint64_t *codes = sorter->codes;
    const int64_t end = coded.begin + coded.count;
    int64_t fetched = cached ? end : 0;
    group longest = {0};
    for (int64_t begin = coded.begin, next = begin + 1; next < end; begin = next++) {
        while (next < end && codes[next] == codes[begin]) {
            next++;
        }
        if (next - begin == 1 || !lwi_undecided(format, codes[begin])) {
            continue;
        }
        group run = {begin, next - begin, coded.depth + lwi_code_depth(format, codes[begin])};
        if (run.count > coded.count / 2) {
            longest = run;
            continue;
        }
        if (next > fetched && run.count <= FEW) {
            fetched = prefetch_runs(sorter, format, coded, begin);
        }
        sort_alone(sorter, run, worker, next <= fetched);
    }
    return longest;
}

static void sort_alone(const string_sorter *sorter, group strings, int worker, bool cached) {
    while (strings.count > 1) {
        const lwi_code_format format = format_for(sorter, strings);
        if (!encode(sorter, &format, strings, strings.begin + strings.count / 2, cached)) {
            return;
        }
        if (strings.count <= FEW) {
            sort_few(sorter, strings);
        } else {
            lwi_sort_alone(&sorter->crew, worker, range_of(strings));
        }
        /* The strings have just been read. */
        cached = strings.count <= CACHED;
        strings = sort_runs(sorter, format, strings, worker, cached);
    }
}

/* A large group, cut where runs meet. A piece that is one long run waits for the whole crew. */
typedef struct shared_group {
    string_sorter *sorter;
    group whole;
    lwi_code_format format;
    int64_t length; /* of a piece, before the cuts are moved */
    int piece_count;
    int64_t cuts[2 * MOST_PIECES + 1];
    bool waits[2 * MOST_PIECES];
} shared_group;

static group even_piece(const shared_group *work, int64_t piece) {
    const int64_t skipped = piece * work->length;
    return (group){work->whole.begin + skipped, lwi_min(work->length, work->whole.count - skipped),
                   work->whole.depth};
}

static lw_status for_even_pieces(lw_context *context, shared_group *work, lwi_task *task) {
    work->length = lwi_max(LEAST_PIECE, lwi_divide_up(work->whole.count, MOST_PIECES));
    return lwi_parallel(context, lwi_workers(context, work->whole.count, 4 * LEAST_PIECE),
                        lwi_divide_up(work->whole.count, work->length), task, work);
}

/* Whether no string of a part of the input goes before the one ahead of it. */
static bool in_order(const lwi_string_job *job, group part) {
    const lwi_code_format format = lwi_code_format_for(job, 64, 64 - 8 - LWI_LENGTH_BITS);
    const uint64_t like_pivot = (uint64_t)format.reach << format.tail_bits ^ format.flip;
    for (int64_t string = lwi_max(part.begin, 1); string < part.begin + part.count; string++) {
        lwi_string earlier;
        lwi_string later;
        (void)lwi_find_string(job, string - 1, 0, &earlier);
        (void)lwi_find_string(job, string, 0, &later);
        if (lwi_string_code(job, format, later, earlier) < like_pivot) {
            return false;
        }
    }
    return true;
}

static void number_piece(void *shared, int64_t piece, int worker) {
    (void)worker;
    const shared_group *work = shared;
    const lwi_string_job job = work->sorter->job;
    const group part = even_piece(work, piece);
    const cargo carried = work->sorter->carried;
    lwi_write_positions((char *)job.indices + part.begin * job.index_size, (size_t)job.index_size,
                        part.begin, part.count);
    for (int64_t string = part.begin; string < part.begin + part.count; string++) {
        lwi_string span;
        if (!lwi_find_string(&job, string, 0, &span)) {
            lwi_note_bad(&work->sorter->bad, string);
            return;
        }
        if (carried.offset) {
            ((int64_t *)job.indices)[string] |= span.begin << carried.shift;
        }
    }
    if (!work->sorter->unsorted && !in_order(&job, part)) {
        work->sorter->unsorted = true;
    }
}

static void drop_offsets(void *shared, int64_t piece, int worker) {
    (void)worker;
    const shared_group *work = shared;
    const group part = even_piece(work, piece);
    const int64_t mask = (int64_t)lwi_low_bits(work->sorter->carried.shift);
    int64_t *indices = (int64_t *)work->sorter->job.indices + part.begin;
    for (int64_t i = 0; i < part.count; i++) {
        indices[i] &= mask;
    }
}

static void encode_piece(void *shared, int64_t piece, int worker) {
    (void)worker;
    const shared_group *work = shared;
    const group part = even_piece(work, piece);
    (void)encode(work->sorter, &work->format, part, work->whole.begin + work->whole.count / 2,
                 false);
}

static void cut_between_runs(shared_group *work) {
    const uint64_t *codes = work->sorter->codes;
    const lwi_key_kind kind = {sizeof *codes, false};
    const lwi_key_order order = {0, UINT64_MAX};
    const int64_t end = work->whole.begin + work->whole.count;
    const int64_t fair = work->sorter->job.count / (8 * (int64_t)work->sorter->crew.workers);
    const int64_t waits_from = lwi_max(LWI_SORT_SHARED_FROM, lwi_min(fair, LWI_SORT_LONGEST_TASK));
    int pieces = 0;
    work->cuts[0] = work->whole.begin;
    while (work->cuts[pieces] < end) {
        const int64_t probe = lwi_min(work->cuts[pieces] + work->length, end) - 1;
        const int64_t first =
            lwi_bisect(codes, work->cuts[pieces], probe, codes[probe], false, kind, order);
        const int64_t next = lwi_bisect(codes, probe, end, codes[probe], true, kind, order);
        const bool waits = next - first >= waits_from && lwi_undecided(work->format, codes[probe]);
        if (waits) {
            work->waits[pieces] = false;
            work->cuts[++pieces] = first;
        }
        work->waits[pieces] = waits;
        work->cuts[++pieces] = next;
    }
    work->piece_count = pieces;
}

static group cut_piece(const shared_group *work, int64_t piece) {
    return (group){work->cuts[piece], work->cuts[piece + 1] - work->cuts[piece], work->whole.depth};
}

static void finish_piece(void *shared, int64_t piece, int worker) {
    const shared_group *work = shared;
    const string_sorter *sorter = work->sorter;
    if (!work->waits[piece]) {
        sort_alone(sorter, sort_runs(sorter, work->format, cut_piece(work, piece), worker, false),
                   worker, false);
    }
}

static lw_status sort_together(lw_context *context, string_sorter *sorter, group strings) {
    shared_group work;
    work.sorter = sorter;
    while (strings.count > 1) {
        work.whole = strings;
        work.format = format_for(sorter, strings);
        LWI_TRY(for_even_pieces(context, &work, encode_piece));
        LWI_TRY(lwi_sort_range_with(sorter->crew, range_of(strings)));
        cut_between_runs(&work);
        LWI_TRY(lwi_parallel(context, sorter->crew.workers, work.piece_count, finish_piece, &work));
        strings.count = 0;
        for (int piece = 0; piece < work.piece_count; piece++) {
            if (!work.waits[piece]) {
                continue;
            }
            group run = cut_piece(&work, piece);
            run.depth += lwi_code_depth(work.format, sorter->codes[run.begin]);
            if (run.count > work.whole.count / 2) {
                strings = run;
            } else {
                LWI_TRY(sort_together(context, sorter, run));
            }
        }
    }
    return LW_OK;
}

lw_status LWI_CPU(lwi_sort_strings)(lw_context *context, const void *untyped) {
    string_sorter sorter = {.job = *(const lwi_string_job *)untyped, .bad = LWI_NONE_BAD};
    const lwi_string_job *job = &sorter.job;
    if (job->count == 0) {
        return LW_OK;
    }
    memset(sorter.terminators, job->terminator, sizeof sorter.terminators);
    const int index_bits = lwi_bit_length((uint64_t)job->count);
    if (job->terminator >= 0 && job->index_size == sizeof(int64_t) &&
        index_bits + lwi_bit_length((uint64_t)job->bytes) < 64) {
        sorter.carried = (cargo){true, index_bits};
    }
    void *codes = NULL;
    LWI_TRY(lwi_host_scratch(context, (size_t)job->count * sizeof *sorter.codes, &codes));
    sorter.codes = codes;
    const lwi_sort_job pairs = {.type = LW_U64,
                                .count = job->count,
                                .keys = codes,
                                .sorted_keys = codes,
                                .value_size = (size_t)job->index_size,
                                .values = job->indices,
                                .sorted_values = job->indices};
    lwi_sorter pair_sorter;
    LWI_TRY(
        lwi_prepare_sort(context, &pairs, &LWI_CPU(lwi_sort_kernels), &pair_sorter, &sorter.crew));
    shared_group all;
    all.sorter = &sorter;
    all.whole = (group){.count = job->count};
    LWI_TRY(for_even_pieces(context, &all, number_piece));
    LWI_TRY(lwi_report_bad(&sorter.bad, LWI_BAD_OFFSET));
    if (sorter.unsorted && job->count <= LEAST_PIECE) {
        sort_alone(&sorter, all.whole, 0, true);
    } else if (sorter.unsorted) {
        LWI_TRY(sort_together(context, &sorter, all.whole));
    }
    return sorter.carried.offset ? for_even_pieces(context, &all, drop_offsets) : LW_OK;
}
