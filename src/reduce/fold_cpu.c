#include "reduce/fold.h"

/* A leaf adds 16 vectors in each chain, as many terms as pairwise summation adds in sequence. The
 * 16-bit lanes of a widening sum of bytes hold a leaf and no more. Where nothing rounds or
 * overflows, a leaf may have any length. */
enum {
    CHAINS = 4,
    STEP_BYTES = CHAINS * LWI_VECTOR_BYTES,
    LEAF_STEPS = LWI_SHORT_BYTES / STEP_BYTES,
    STREAMS_BYTES = 32 << 10,
    ONE_CHAIN_BYTES = 12 * LWI_VECTOR_BYTES,
    PREFETCH_BYTES = 8 << 10,
    TREE_DEPTH = 40,
};

typedef lwi_vector leaf_function(uint64_t flip, const char *input, int64_t bytes, const char *end);

/* All but `flip` is constant. A widening kernel's flip is 1 for signed elements and otherwise 0. */
typedef struct kernel {
    lw_op op;
    lw_type type;
    bool widening;
    leaf_function *leaf; /* fold_leaf, compiled once */
    uint64_t flip;
} kernel;

LWI_INLINE lw_type twice_as_wide(lw_type integer) {
    return (lw_type)(integer + LW_I16 - LW_I8);
}

LWI_INLINE lw_type result_type(kernel k) {
    return k.widening ? LW_I64 : k.type;
}

/* The lanes in which a leaf accumulates. */
LWI_INLINE lw_type leaf_type(kernel k) {
    return k.widening && k.op == LW_SUM ? twice_as_wide(k.type) : result_type(k);
}

/* Combines neighbouring integers exactly, into lanes twice as wide. A bias makes signed ones
 * unsigned while they are taken apart. */
LWI_INLINE lwi_vector join_neighbors(kernel k, lw_type type, lwi_vector vector) {
    const int size = lwi_lane_size(type);
    const lw_type wide = twice_as_wide(type);
    const uint64_t bias = k.flip * lwi_sign_bit(type);
    const lwi_vector biased = vector ^ lwi_splat(bias, size);
    const lwi_vector low = biased & lwi_splat(lwi_low_bits(8L * size), 2 * size);
    const lwi_vector high = size == 1   ? (lwi_vector)((lwi_u16s)biased >> 8)
                            : size == 2 ? (lwi_vector)((lwi_u32s)biased >> 16)
                                        : (lwi_vector)((lwi_u64s)biased >> 32);
    if (k.op == LW_SUM) {
        const lwi_vector sum = lwi_combine(LW_SUM, wide, low, high);
        return lwi_combine(LW_SUM, wide, sum, lwi_splat(-2 * bias, 2 * size));
    }
    const lwi_vector unbias = lwi_splat(-bias, 2 * size);
    return lwi_combine(LW_PRODUCT, wide, lwi_combine(LW_SUM, wide, low, unbias),
                       lwi_combine(LW_SUM, wide, high, unbias));
}

LWI_INLINE lwi_vector widen(kernel k, lw_type from, lw_type to, lwi_vector vector) {
    if (from <= LW_I8 && to > LW_I8) {
        vector = join_neighbors(k, LW_I8, vector);
    }
    if (from <= LW_I16 && to > LW_I16) {
        vector = join_neighbors(k, LW_I16, vector);
    }
    if (from <= LW_I32 && to > LW_I32) {
        vector = join_neighbors(k, LW_I32, vector);
    }
    return vector;
}

LWI_INLINE lwi_vector to_leaf(kernel k, lwi_vector elements) {
    return widen(k, k.type, leaf_type(k), lwi_to_operands(k.op, k.type, k.flip, elements));
}

LWI_INLINE lwi_vector leaf_to_result(kernel k, lwi_vector leaf) {
    return widen(k, leaf_type(k), result_type(k), leaf);
}

LWI_INLINE lwi_vector leaf_to_total(kernel k, lwi_vector leaf) {
    if (lwi_total_type(k.op, k.type) == k.type) {
        return leaf_to_result(k, leaf);
    }
    typedef double two_vectors __attribute__((vector_size(2 * LWI_VECTOR_BYTES)));
    const two_vectors doubles = __builtin_convertvector((lwi_f32s)leaf, two_vectors);
    return lwi_combine(k.op, LW_F64, lwi_load(&doubles),
                       lwi_load((const char *)&doubles + LWI_VECTOR_BYTES));
}

/* Bytes of a group before its last vector, which may be partial and is empty only if all are. */
LWI_INLINE int64_t before_last_vector(int64_t bytes) {
    return (bytes - (bytes != 0)) & -LWI_VECTOR_BYTES;
}

/* Folds a few vectors lane by lane. */
LWI_INLINE lwi_vector fold_short(kernel k, const char *input, int64_t bytes, const char *end) {
    const int64_t whole = before_last_vector(bytes);
    const lwi_vector last = lwi_load_before(input + whole, end);
    const lwi_vector padding = lwi_to_operands(k.op, k.type, k.flip, lwi_neutral(k.op, k.type));
    lwi_vector folded = to_leaf(k, lwi_select(lwi_first_bytes(bytes - whole), last, padding));
#pragma GCC unroll 1
    for (int64_t at = 0; at < whole; at += LWI_VECTOR_BYTES) {
        lwi_prefetch(input + at, PREFETCH_BYTES + LWI_VECTOR_BYTES);
        folded = lwi_combine(k.op, leaf_type(k), folded, to_leaf(k, lwi_load(input + at)));
    }
    return folded;
}

/* A chain's vector in one step. Chains that lie side by side are one stream, and prefetched. */
LWI_INLINE lwi_vector read_link(kernel k, const char *input, int64_t chain, int64_t apart,
                                bool one_stream) {
    if (one_stream && chain * LWI_VECTOR_BYTES % LWI_CACHE_LINE == 0) {
        lwi_prefetch(input + chain * apart, PREFETCH_BYTES);
    }
    return to_leaf(k, lwi_load(input + chain * apart));
}

/* Each chain folds `steps` vectors that are `advance` bytes apart, and starts `apart` bytes after
 * the one before. */
LWI_INLINE lwi_vector fold_chains(kernel k, const char *input, int64_t steps, int64_t advance,
                                  int64_t apart) {
    const lw_type type = leaf_type(k);
    const bool one_stream = advance == STEP_BYTES;
    const lwi_vector neutral = lwi_neutral(k.op, type);
    lwi_vector chains[CHAINS] = {neutral, neutral, neutral, neutral};
    const char *stop = input + steps * advance;
    /* A minimum of 8 bytes is slow enough that the chains would wait, so it joins pairs first. */
    if (k.op == LW_MIN && lwi_lane_size(type) == 8) {
#pragma GCC unroll 1
        for (; stop - input >= 2 * advance; input += 2 * advance) {
#pragma GCC unroll 4
            for (int64_t chain = 0; chain < CHAINS; chain++) {
                const lwi_vector pair =
                    lwi_combine(k.op, type, read_link(k, input, chain, apart, one_stream),
                                read_link(k, input + advance, chain, apart, one_stream));
                chains[chain] = lwi_combine(k.op, type, chains[chain], pair);
            }
        }
    }
#pragma GCC unroll 1
    for (; input != stop; input += advance) {
#pragma GCC unroll 4
        for (int64_t chain = 0; chain < CHAINS; chain++) {
            chains[chain] = lwi_combine(k.op, type, chains[chain],
                                        read_link(k, input, chain, apart, one_stream));
        }
    }
    return lwi_combine(k.op, type, lwi_combine(k.op, type, chains[0], chains[1]),
                       lwi_combine(k.op, type, chains[2], chains[3]));
}

/* A minimum may take an element twice. So its loads can be aligned, none straddling two cache
 * lines, with unaligned ones overlapping them at each end. */
LWI_INLINE lwi_vector fold_overlapping(kernel k, const char *input, int64_t bytes) {
    const int64_t skipped = (int64_t)(-(uintptr_t)input % LWI_VECTOR_BYTES);
    const int64_t steps = (bytes - skipped - 1) / STEP_BYTES;
    const lwi_vector ends =
        lwi_combine(k.op, k.type, to_leaf(k, lwi_load(input)),
                    fold_chains(k, input + bytes - STEP_BYTES, 1, STEP_BYTES, LWI_VECTOR_BYTES));
    return lwi_combine(k.op, k.type, ends,
                       fold_chains(k, input + skipped, steps, STEP_BYTES, LWI_VECTOR_BYTES));
}

LWI_INLINE lwi_vector fold_leaf(kernel k, const char *input, int64_t bytes, const char *end) {
    const int64_t steps = bytes / STEP_BYTES;
    if (k.op == LW_MIN) {
        return steps > 0 ? fold_overlapping(k, input, bytes) : fold_short(k, input, bytes, end);
    }
    const lwi_vector folded = fold_chains(k, input, steps, STEP_BYTES, LWI_VECTOR_BYTES);
    if (bytes % STEP_BYTES == 0) {
        return folded;
    }
    return lwi_combine(k.op, leaf_type(k), folded,
                       fold_short(k, input + steps * STEP_BYTES, bytes % STEP_BYTES, end));
}

LWI_INLINE bool has_leaf_limit(kernel k) {
    return lwi_rounds(k.op, k.type) || leaf_type(k) != result_type(k);
}

/* In a long sum or product each chain reads a quarter of its own, because a core fetches several
 * streams from memory faster than one. Leaves are joined pairwise: `pending` holds a subtree for
 * each set bit of the number of leaves so far. */
LWI_INLINE lwi_vector fold_tree(kernel k, const char *input, int64_t bytes, const char *end) {
    const lw_type type = lwi_total_type(k.op, result_type(k));
    const int64_t steps = bytes / STEP_BYTES;
    const int64_t leaf_steps = has_leaf_limit(k) ? LEAF_STEPS : steps;
    lwi_vector pending[TREE_DEPTH];
    int depth = 0;
    for (int64_t leaf = 0; leaf * leaf_steps < steps; leaf++) {
        const int64_t first = leaf * leaf_steps;
        const int64_t count = lwi_min(leaf_steps, steps - first);
        lwi_vector tree = leaf_to_total(
            k, bytes >= STREAMS_BYTES
                   ? fold_chains(k, input + first * LWI_VECTOR_BYTES, count, LWI_VECTOR_BYTES,
                                 steps * LWI_VECTOR_BYTES)
                   : k.leaf(k.flip, input + first * STEP_BYTES, count * STEP_BYTES, end));
        for (int64_t earlier = leaf; depth > 0 && (earlier & 1); earlier >>= 1) {
            tree = lwi_combine(k.op, type, pending[--depth], tree);
        }
        pending[depth++] = tree;
    }
    lwi_vector total = lwi_neutral(k.op, type);
    if (bytes % STEP_BYTES != 0) {
        total =
            leaf_to_total(k, k.leaf(k.flip, input + steps * STEP_BYTES, bytes % STEP_BYTES, end));
    }
#pragma GCC unroll 1
    while (depth > 0) {
        total = lwi_combine(k.op, type, pending[--depth], total);
    }
    return total;
}

LWI_INLINE lwi_value fold_total(kernel k, const char *input, int64_t count, const char *end) {
    const lw_type type = lwi_total_type(k.op, result_type(k));
    const int64_t bytes = count * lwi_lane_size(k.type);
    const bool one_leaf =
        k.op == LW_MIN || bytes < (has_leaf_limit(k) ? LWI_SHORT_BYTES : STREAMS_BYTES);
    lwi_vector total = one_leaf ? leaf_to_total(k, k.leaf(k.flip, input, bytes, end))
                                : fold_tree(k, input, bytes, end);
#pragma GCC unroll 6
    for (int level = __builtin_ctz(lwi_lane_size(type)); level < __builtin_ctz(LWI_VECTOR_BYTES);
         level++) {
        total = lwi_combine(k.op, type, lwi_shift_up(total, total, 1 << level), total);
    }
    return lwi_last_result(k.op, type, k.flip, total);
}

LWI_INLINE lwi_value join_totals(kernel k, lwi_value a, lwi_value b) {
    const lw_type type = lwi_total_type(k.op, result_type(k));
    return lwi_last_result(k.op, type, k.flip,
                           lwi_combine(k.op, type, lwi_value_to_operands(k.op, type, k.flip, a),
                                       lwi_value_to_operands(k.op, type, k.flip, b)));
}

LWI_INLINE lwi_vector fold_group(kernel k, const char *input, int64_t bytes, const char *end) {
    if (__builtin_expect(bytes > ONE_CHAIN_BYTES, 0)) {
        return leaf_to_result(k, k.leaf(k.flip, input, bytes, end));
    }
    lwi_prefetch(input, PREFETCH_BYTES);
    return leaf_to_result(k, fold_short(k, input, bytes, end));
}

/* Folds each row into a slot, and returns the bytes in one: the least power of two that holds a
 * row, up to a vector. */
LWI_INLINE int64_t rows_to_slots(kernel k, lwi_batch batch, char *slots) {
    const int size = lwi_lane_size(k.type);
    const int64_t bytes = batch.length * size;
    const int64_t pitch = batch.pitch * size;
    int64_t slot = lwi_lane_size(result_type(k));
    while (slot < bytes && slot < LWI_VECTOR_BYTES) {
        slot *= 2;
    }
    if (slot == bytes && slot == pitch) {
        for (int64_t at = 0; at < batch.count * slot; at += LWI_VECTOR_BYTES) {
            const lwi_vector rows = lwi_load_before(batch.input + at, batch.end);
            lwi_prefetch(batch.input + at, PREFETCH_BYTES);
            lwi_store(slots + at, leaf_to_result(k, to_leaf(k, rows)));
        }
        return slot;
    }
    for (int64_t row = 0; row < batch.count; row++) {
        lwi_store(slots + row * slot, fold_group(k, batch.input + row * pitch, bytes, batch.end));
    }
    return slot;
}

LWI_INLINE bool segments_to_slots(kernel k, lwi_batch batch, lwi_vector *slots) {
    const int size = lwi_lane_size(k.type);
    bool any_long = false;
    for (int64_t segment = 0; segment < batch.count; segment++) {
        const char *input = batch.input + batch.offsets[segment] * size;
        const int64_t bytes = (batch.offsets[segment + 1] - batch.offsets[segment]) * size;
        const bool is_long = bytes > LWI_SHORT_BYTES;
        any_long |= is_long;
        slots[segment] = fold_group(k, input, is_long ? 0 : bytes, batch.end);
    }
    return any_long;
}

/* Each group becomes a slot of lanes. Joining all neighbouring lanes then halves every slot at
 * once, so that no step works on less than a full vector. */
LWI_INLINE bool fold_batch(kernel k, const lwi_batch *batch, lwi_value initial, char *results) {
    const lw_type type = result_type(k);
    const int size = lwi_lane_size(type);
    lwi_vector slots[LWI_BATCH_GROUPS + 1];
    int64_t slot = LWI_VECTOR_BYTES;
    bool any_long = false;
    if (batch->offsets != NULL) {
        any_long = segments_to_slots(k, *batch, slots);
    } else {
        slot = rows_to_slots(k, *batch, (char *)slots);
    }
    for (; slot > size; slot /= 2) {
        const int64_t vectors = lwi_divide_up(batch->count * slot, LWI_VECTOR_BYTES);
        slots[vectors] = (lwi_vector){0};
        for (int64_t pair = 0; 2 * pair < vectors; pair++) {
            const lwi_vector even = lwi_unzip(slots[2 * pair], slots[2 * pair + 1], false, size);
            const lwi_vector odd = lwi_unzip(slots[2 * pair], slots[2 * pair + 1], true, size);
            slots[pair] = lwi_unzipped(lwi_combine(k.op, type, even, odd));
        }
    }
    const lwi_vector start = lwi_value_to_operands(k.op, type, k.flip, initial);
    const int64_t bytes = batch->count * size;
    for (int64_t at = 0; at < bytes; at += LWI_VECTOR_BYTES) {
        const lwi_vector joined = lwi_combine(k.op, type, start, lwi_load((char *)slots + at));
        const lwi_vector finished = lwi_to_results(k.op, type, k.flip, joined);
        if (bytes - at < LWI_VECTOR_BYTES) {
            lwi_store_part(results + at, finished, bytes - at);
            break;
        }
        lwi_store(results + at, finished);
    }
    return any_long;
}

#define DEFINE_KERNELS(name, op, type, widening)                                                   \
    static __attribute__((noinline))                                                               \
    lwi_vector name##_leaf(uint64_t flip, const char *input, int64_t bytes, const char *end) {     \
        return fold_leaf((kernel){op, type, widening, NULL, flip}, input, bytes, end);             \
    }                                                                                              \
    static lwi_value name##_total(uint64_t flip, const char *input, int64_t count,                 \
                                  const char *end) {                                               \
        return fold_total((kernel){op, type, widening, name##_leaf, flip}, input, count, end);     \
    }                                                                                              \
    static lwi_value name##_join(uint64_t flip, lwi_value a, lwi_value b) {                        \
        return join_totals((kernel){op, type, widening, name##_leaf, flip}, a, b);                 \
    }                                                                                              \
    static bool name##_batch(uint64_t flip, const lwi_batch *batch, lwi_value initial,             \
                             char *results) {                                                      \
        return fold_batch((kernel){op, type, widening, name##_leaf, flip}, batch, initial,         \
                          results);                                                                \
    }
#define DEFINE_PLAIN(name, op, type) DEFINE_KERNELS(name, op, type, false)
#define DEFINE_WIDENING(name, op, type) DEFINE_KERNELS(name, op, type, true)
#define ENTRY(name, op, type) [op][type] = {name##_total, name##_join, name##_batch},
#define FOR_WIDENING_KERNELS(DEFINE)                                                               \
    DEFINE(wide_sum_i8, LW_SUM, LW_I8)                                                             \
    DEFINE(wide_sum_i16, LW_SUM, LW_I16)                                                           \
    DEFINE(wide_sum_i32, LW_SUM, LW_I32)                                                           \
    DEFINE(wide_product_i8, LW_PRODUCT, LW_I8)                                                     \
    DEFINE(wide_product_i16, LW_PRODUCT, LW_I16)                                                   \
    DEFINE(wide_product_i32, LW_PRODUCT, LW_I32)

LWI_FOR_KERNELS(DEFINE_PLAIN)
FOR_WIDENING_KERNELS(DEFINE_WIDENING)

lwi_fold LWI_CPU(lwi_choose_fold)(lw_op op, lw_type type, lw_type result) {
    static const lwi_fold_kernels plain[][LWI_TYPE_COUNT] = {LWI_FOR_KERNELS(ENTRY)};
    static const lwi_fold_kernels widening[][LWI_TYPE_COUNT] = {FOR_WIDENING_KERNELS(ENTRY)};
    if (result != type) {
        return (lwi_fold){&widening[op][lwi_kernel_type(type)], lwi_is_signed_integer(type)};
    }
    return (lwi_fold){&plain[lwi_kernel_op(op)][lwi_kernel_type(type)], lwi_order_flip(op, type)};
}
