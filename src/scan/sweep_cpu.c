/* Each vector is scanned by doubling (Hillis and Steele, 1986), and then joined to the carry. The
 * carry grows by the vector's own total, so only one operation a vector waits for the one before. A
 * reverse scan turns each vector round on the way in and out. */
#include "scan/sweep.h"

/* The first three are constants. */
typedef struct kernel {
    lw_op op;
    lw_type type;
    bool segmented;
    lwi_sweep_options options;
} kernel;

/* All in the scan's order. */
typedef struct state {
    lwi_vector carry;     /* in every lane, of the total's type */
    lwi_vector inclusive; /* the previous vector's results */
    lwi_vector unflagged; /* the previous vector's lanes that were not heads */
} state;

LWI_INLINE lwi_vector carry_as_operands(kernel k, lwi_vector carry) {
    if (lwi_total_type(k.op, k.type) == k.type) {
        return carry;
    }
    return lwi_splat((lwi_value){.f32 = (float)((lwi_f64s)carry)[0]}.u32, 4);
}

LWI_INLINE lwi_vector last_as_carry(kernel k, lwi_vector scanned) {
    const lwi_vector last = lwi_splat_last(scanned, lwi_lane_size(k.type));
    if (lwi_total_type(k.op, k.type) == k.type) {
        return last;
    }
    return lwi_splat((lwi_value){.f64 = ((lwi_f32s)last)[0]}.u64, 8);
}

/* Joins what came before to the lanes where `open` is set. */
LWI_INLINE lwi_vector extend(kernel k, lw_type type, lwi_vector open, lwi_vector before,
                             lwi_vector vector) {
    if (k.segmented) {
        before = lwi_select(open, before, lwi_neutral(k.op, type));
    }
    return lwi_combine(k.op, type, before, vector);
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
        scanned = extend(k, k.type, ~continuing, initial, scanned);
    }
    lwi_vector open = continuing; /* no segment starts among the lanes that this one has summed */
#pragma GCC unroll 6
    for (int level = __builtin_ctz(size); level < __builtin_ctz(LWI_VECTOR_BYTES); level++) {
        const lwi_vector before = lwi_shift_up(scanned, lwi_neutral(k.op, k.type), 1 << level);
        scanned = extend(k, k.type, open, before, scanned);
        open &= lwi_shift_up(open, ~(lwi_vector){0}, 1 << level);
    }
    const lwi_vector inclusive = extend(k, k.type, open, carry_as_operands(k, s->carry), scanned);
    s->carry = extend(k, lwi_total_type(k.op, k.type), lwi_splat_last(open, size), s->carry,
                      last_as_carry(k, scanned));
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
    for (; vectors > 0; vectors--, at += step) {
        lwi_prefetch(run.input + at * size, (uint64_t)ahead);
        const lwi_vector unflagged =
            k.segmented ? lwi_unflagged(run.heads + at, size) : ~(lwi_vector){0};
        const lwi_vector results = scan_vector(k, s, lwi_load(run.input + at * size), unflagged);
        if (stream) {
            lwi_stream_cells(run.output + at * size, results);
        } else {
            lwi_store(run.output + at * size, results);
        }
    }
}

/* Scans less than a vector. The identity fills the other lanes, so they pass the carry on. */
LWI_INLINE void scan_rest(kernel k, state *s, lwi_run_to_scan run, int64_t at, int64_t count) {
    const int size = lwi_lane_size(k.type);
    const lwi_vector padding =
        lwi_to_operands(k.op, k.type, k.options.flip, lwi_neutral(k.op, k.type));
    const lwi_vector elements = lwi_select(
        lwi_first_bytes(count * size), lwi_load_part(run.input + at * size, count * size), padding);
    lwi_vector unflagged = ~(lwi_vector){0};
    if (k.segmented) {
        const lwi_vector heads = lwi_load_part(run.heads + at, count);
        unflagged = lwi_unflagged((const uint8_t *)&heads, size);
    }
    lwi_store_part(run.output + at * size, scan_vector(k, s, elements, unflagged), count * size);
}

LWI_INLINE lwi_value scan_run(kernel k, lwi_run_to_scan run, lwi_value carry) {
    const lw_type total_type = lwi_total_type(k.op, k.type);
    const int64_t lanes = LWI_VECTOR_BYTES / lwi_lane_size(k.type);
    const int64_t rest = run.count % lanes;
    state s = {.carry = lwi_value_to_operands(k.op, total_type, k.options.flip, carry),
               .unflagged = ~(lwi_vector){0}};
    s.inclusive = carry_as_operands(k, s.carry);
    scan_vectors(k, &s, run, k.options.reverse ? run.count - lanes : 0, run.count / lanes);
    if (rest != 0) {
        scan_rest(k, &s, run, k.options.reverse ? 0 : run.count - rest, rest);
    }
    if (k.segmented && k.options.reverse && run.heads[0] != 0) {
        return lwi_as_total(k.op, k.type, k.options.initial);
    }
    return lwi_last_result(k.op, total_type, k.options.flip, s.carry);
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
