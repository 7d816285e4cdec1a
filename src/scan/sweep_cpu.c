/* Each vector is scanned by doubling (Hillis and Steele, 1986), and then joined to the carry. The
 * carry grows by the vector's own total, so only one operation a vector waits for the one before. A
 * reverse scan turns each vector round on the way in and out. */
#include "scan/sweep.h"

/* Floats are carried over a stretch of this many vectors, and doubles from stretch to stretch. */
enum { STRETCH_VECTORS = 32 };

/* The first three are constants. */
typedef struct kernel {
    lw_op op;
    lw_type type;
    bool segmented;
    lwi_sweep_options options;
} kernel;

/* In the scan's order. The first three have one value in every lane. */
typedef struct state {
    lwi_vector carry;     /* where the operator rounds, only what this stretch has added */
    lwi_vector total;     /* and then what came before the stretch, as doubles */
    lwi_vector base;      /* `total` in the elements' type */
    lwi_vector inclusive; /* the previous vector's results */
    lwi_vector unflagged; /* the previous vector's lanes that were not heads */
} state;

LWI_INLINE bool rounds(kernel k) {
    return lwi_rounds(k.op, k.type);
}

LWI_INLINE int input_size(kernel k) {
    return k.type == LW_I64 && k.op != LW_MIN ? k.options.input_size : lwi_lane_size(k.type);
}

LWI_INLINE lwi_vector load_elements(kernel k, const void *input) {
    const int from = input_size(k);
    if (from == lwi_lane_size(k.type)) {
        return lwi_load(input);
    }
    const lwi_u64s extended = (lwi_u64s)(from == 4   ? lwi_load_extended(input, 4, 8)
                                         : from == 2 ? lwi_load_extended(input, 2, 8)
                                                     : lwi_load_extended(input, 1, 8));
    return (lwi_vector)((extended ^ k.options.input_sign) - k.options.input_sign);
}

LWI_INLINE lwi_vector load_unflagged(kernel k, const void *heads, int64_t at) {
    const int size = lwi_lane_size(k.type);
    if (!k.segmented) {
        return ~(lwi_vector){0};
    }
    const lw_type integer = size == 8 ? LW_I64 : size == 4 ? LW_I32 : k.type;
    return lwi_equal(lwi_load_extended((const char *)heads + at, 1, size), (lwi_vector){0},
                     integer);
}

LWI_INLINE void start_stretch(kernel k, state *s) {
    const lwi_value single = {.f32 = (float)((lwi_f64s)s->total)[0]};
    s->base = k.type == LW_F32 ? lwi_splat(single.u32, 4) : s->total;
    s->carry = lwi_neutral(k.op, k.type);
}

LWI_INLINE void end_stretch(kernel k, state *s) {
    const lwi_value twice = {.f64 = ((lwi_f32s)s->carry)[0]};
    s->total =
        lwi_combine(k.op, LW_F64, s->total, k.type == LW_F32 ? lwi_splat(twice.u64, 8) : s->carry);
    start_stretch(k, s);
}

/* What came before, in the lanes where `open` is set. */
LWI_INLINE lwi_vector if_open(kernel k, lw_type type, lwi_vector open, lwi_vector before) {
    return k.segmented ? lwi_select(open, before, lwi_neutral(k.op, type)) : before;
}

LWI_INLINE lwi_vector extend(kernel k, lwi_vector open, lwi_vector before, lwi_vector vector) {
    return lwi_combine(k.op, k.type, if_open(k, k.type, open, before), vector);
}

/* Joins a scanned vector to the carry, and the carry to it. */
LWI_INLINE lwi_vector carry_through(kernel k, state *s, lwi_vector open, lwi_vector scanned) {
    const int size = lwi_lane_size(k.type);
    const lwi_vector before = rounds(k) ? lwi_combine(k.op, k.type, s->base, s->carry) : s->carry;
    const lwi_vector still_open = lwi_splat_last(open, size);
    s->carry = extend(k, still_open, s->carry, lwi_splat_last(scanned, size));
    s->total = if_open(k, LW_F64, still_open, s->total);
    s->base = if_open(k, k.type, still_open, s->base);
    return extend(k, open, before, scanned);
}

LWI_INLINE lwi_vector scan_vector(kernel k, state *s, lwi_vector elements, lwi_vector unflagged) {
    const int size = lwi_lane_size(k.type);
    const uint64_t flip = k.options.flip;
    const lwi_vector initial = lwi_value_to_operands(k.op, k.type, flip, k.options.initial);
    lwi_vector scanned = lwi_to_operands(k.op, k.type, flip, elements);
    lwi_vector continuing = unflagged;
    if (k.options.reverse) {
        /* Going backwards, a head is its segment's last element, and the next lane starts one. */
        scanned = lwi_reverse(scanned, size);
        unflagged = lwi_reverse(unflagged, size);
        continuing = lwi_shift_up(unflagged, s->unflagged, size);
        s->unflagged = unflagged;
    }
    if (k.segmented) {
        scanned = extend(k, ~continuing, initial, scanned);
    }
    lwi_vector open = continuing; /* no segment starts among the lanes that this one has taken in */
#pragma GCC unroll 6
    for (int level = __builtin_ctz(size); level < __builtin_ctz(LWI_VECTOR_BYTES); level++) {
        const lwi_vector neutral = lwi_neutral(k.op, k.type);
        scanned = extend(k, open, lwi_scan_partners(scanned, neutral, 1 << level, size), scanned);
        open &= lwi_scan_partners(open, ~(lwi_vector){0}, 1 << level, size);
    }
    const lwi_vector inclusive = carry_through(k, s, open, scanned);
    lwi_vector results = inclusive;
    if (k.options.exclusive) {
        results = lwi_shift_up(inclusive, s->inclusive, size);
        results = k.segmented ? lwi_select(continuing, results, initial) : results;
        s->inclusive = inclusive;
    }
    results = lwi_to_results(k.op, k.type, flip, results);
    return k.options.reverse ? lwi_reverse(results, size) : results;
}

/* Scans `vectors` whole vectors, the first of them at element `at`. */
LWI_INLINE void scan_vectors(kernel k, state *s, lwi_run_to_scan run, int64_t at, int64_t vectors) {
    const int size = lwi_lane_size(k.type);
    const int64_t step = (k.options.reverse ? -LWI_VECTOR_BYTES : LWI_VECTOR_BYTES) / size;
    const int64_t ahead = k.options.reverse ? -k.options.prefetch : k.options.prefetch;
    const bool stream =
        k.options.stream && ((uintptr_t)run.output + (uintptr_t)(at * size)) % LWI_CELL_BYTES == 0;
    for (; vectors > 0; at += step) {
        const char *input = run.input + at * input_size(k);
        lwi_prefetch(input, (uint64_t)ahead);
        const lwi_vector results =
            scan_vector(k, s, load_elements(k, input), load_unflagged(k, run.heads, at));
        if (stream) {
            lwi_stream_cells(run.output + at * size, results);
        } else {
            lwi_store(run.output + at * size, results);
        }
        vectors--;
        if (rounds(k) && __builtin_expect(vectors % STRETCH_VECTORS == 0, 0)) {
            end_stretch(k, s);
        }
    }
}

/* Scans less than a vector. The identity fills the other lanes, so they pass the carry on. */
LWI_INLINE void scan_rest(kernel k, state *s, lwi_run_to_scan run, int64_t at, int64_t count) {
    const int size = lwi_lane_size(k.type);
    const lwi_vector input = lwi_load_part(run.input + at * input_size(k), count * input_size(k));
    const lwi_vector heads = k.segmented ? lwi_load_part(run.heads + at, count) : (lwi_vector){0};
    const lwi_vector padding =
        lwi_to_operands(k.op, k.type, k.options.flip, lwi_neutral(k.op, k.type));
    const lwi_vector elements =
        lwi_select(lwi_first_bytes(count * size), load_elements(k, &input), padding);
    const lwi_vector results = scan_vector(k, s, elements, load_unflagged(k, &heads, 0));
    lwi_store_part(run.output + at * size, results, count * size);
    if (rounds(k)) {
        end_stretch(k, s);
    }
}

LWI_INLINE kernel reading(kernel k, int size) {
    k.options.input_size = size;
    return k;
}

/* Forward sums are the commonest scans, and get loops that need not test the input's size. */
LWI_INLINE void scan_whole_vectors(kernel k, state *s, lwi_run_to_scan run) {
    const int size = lwi_lane_size(k.type);
    const int64_t lanes = LWI_VECTOR_BYTES / size;
    const int64_t vectors = run.count / lanes;
    if (k.op != LW_SUM || k.segmented || k.options.reverse) {
        scan_vectors(k, s, run, k.options.reverse ? run.count - lanes : 0, vectors);
    } else if (input_size(k) == size) {
        scan_vectors(reading(k, size), s, run, 0, vectors);
    } else if (input_size(k) == 4) {
        scan_vectors(reading(k, 4), s, run, 0, vectors);
    } else if (input_size(k) == 2) {
        scan_vectors(reading(k, 2), s, run, 0, vectors);
    } else {
        scan_vectors(reading(k, 1), s, run, 0, vectors);
    }
}

LWI_INLINE lwi_value scan_run(kernel k, lwi_run_to_scan run, lwi_value carry) {
    const lw_type total_type = lwi_total_type(k.op, k.type);
    const int64_t lanes = LWI_VECTOR_BYTES / lwi_lane_size(k.type);
    const int64_t rest = run.count % lanes;
    const lwi_vector start = lwi_value_to_operands(k.op, total_type, k.options.flip, carry);
    state s = {.carry = start, .total = start, .inclusive = start, .unflagged = ~(lwi_vector){0}};
    if (rounds(k)) {
        start_stretch(k, &s);
        s.inclusive = s.base;
    }
    scan_whole_vectors(k, &s, run);
    if (rest != 0) {
        scan_rest(k, &s, run, k.options.reverse ? 0 : run.count - rest, rest);
    }
    if (k.segmented && k.options.reverse && run.heads[0] != 0) {
        return lwi_as_total(k.op, k.type, k.options.initial);
    }
    return lwi_last_result(k.op, total_type, k.options.flip, rounds(k) ? s.total : s.carry);
}

#define DEFINE_KERNEL(name, op, type)                                                              \
    static lwi_value name(const lwi_sweep_options *options, const lwi_run_to_scan *run,            \
                          lwi_value carry) {                                                       \
        return run->heads != NULL ? scan_run((kernel){op, type, true, *options}, *run, carry)      \
                                  : scan_run((kernel){op, type, false, *options}, *run, carry);    \
    }
#define ENTRY(name, op, type) [op][type] = (name),

LWI_FOR_KERNELS(DEFINE_KERNEL)

lwi_sweep *LWI_CPU(lwi_choose_sweep)(lw_op op, lw_type type) {
    static lwi_sweep *const sweeps[][LWI_TYPE_COUNT] = {LWI_FOR_KERNELS(ENTRY)};
    return sweeps[lwi_kernel_op(op)][lwi_kernel_type(type)];
}
