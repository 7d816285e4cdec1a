/* The loops of host_kernels.h for one kind of key, written for the compiler to vectorise. They
 * compare ranks, which are numbers less SIGN, because AVX2 has only signed comparisons.
 *
 * The includer defines KIND (a suffix for names), KEY (an unsigned type of the key's size), NUMBER
 * (the same, but of 32 bits at least), RANK (NUMBER's signed type) and FLOAT (true or false). This
 * file undefines them. */

#define TYPED(name) LWI_JOIN(name, KIND)
#define TOP_BIT (8 * sizeof(NUMBER) - 1)
#define SIGN ((NUMBER)1 << TOP_BIT)
#define HIGHEST ((RANK)~SIGN)

typedef KEY TYPED(key) __attribute__((may_alias));

LWI_INLINE RANK TYPED(lesser)(RANK a, RANK b) {
    return a < b ? a : b;
}

LWI_INLINE RANK TYPED(greater)(RANK a, RANK b) {
    return a > b ? a : b;
}

LWI_INLINE RANK TYPED(magnitude)(NUMBER bits) {
    return (RANK)bits & HIGHEST;
}

/* All ones for a NaN, and otherwise 0. Masks vectorise where branches would not. */
LWI_INLINE RANK TYPED(nan)(NUMBER bits) {
    return FLOAT ? ((RANK)lwi_infinity_bits(sizeof(NUMBER)) - TYPED(magnitude)(bits)) >> TOP_BIT
                 : 0;
}

LWI_INLINE RANK TYPED(with_sign)(RANK magnitude, NUMBER bits, lwi_key_order order) {
    const RANK negative = (RANK)(bits ^ (NUMBER)order.flip) >> TOP_BIT;
    return (magnitude ^ negative) - negative;
}

/* Of anything but a NaN. */
LWI_INLINE RANK TYPED(rank)(NUMBER bits, lwi_key_order order) {
    return FLOAT
               ? TYPED(with_sign)(TYPED(magnitude)(bits), bits, order)
               : (RANK)((bits & (NUMBER)order.mask) ^ (NUMBER)(lwi_order_integer(0, order) ^ SIGN));
}

LWI_INLINE RANK TYPED(nan_last)(RANK rank, NUMBER bits) {
    return rank ^ ((rank ^ HIGHEST) & TYPED(nan)(bits));
}

static void TYPED(ranks)(const void *untyped, int count, lwi_key_order order, int64_t *ranks) {
    const TYPED(key) *keys = untyped;
    for (int i = 0; i < count; i++) {
        ranks[i] = TYPED(nan_last)(TYPED(rank)(keys[i], order), keys[i]);
    }
}

/* Integers go as two halves at once, because each comparison waits for the one before. */
static lwi_key_survey TYPED(survey)(const void *untyped, int64_t count, lwi_key_order order) {
    const TYPED(key) *keys = untyped;
    const int64_t half = FLOAT ? 0 : count / 2;
    RANK low[2] = {HIGHEST, HIGHEST};
    RANK high[2] = {~HIGHEST, ~HIGHEST};
    RANK gap = (RANK)lwi_infinity_bits(sizeof(NUMBER)) - 1;
    RANK nan = 0;
    RANK negative_zero = 0;
    for (int64_t i = 0; i < count - half; i++) {
        const NUMBER bits = keys[i];
        const RANK rank = TYPED(rank)(bits, order) & ~TYPED(nan)(bits);
        low[0] = TYPED(lesser)(low[0], rank);
        high[0] = TYPED(greater)(high[0], rank);
        if (FLOAT) {
            const RANK below = TYPED(magnitude)(bits) - 1;
            gap = TYPED(lesser)(gap, below & HIGHEST);
            nan |= TYPED(nan)(bits);
            negative_zero |= below & (RANK)bits;
        } else {
            low[1] = TYPED(lesser)(low[1], TYPED(rank)(keys[half + i], order));
            high[1] = TYPED(greater)(high[1], TYPED(rank)(keys[half + i], order));
        }
    }
    return (lwi_key_survey){.low = (NUMBER)TYPED(lesser)(low[0], low[1]) ^ SIGN,
                            .high = (NUMBER)TYPED(greater)(high[0], high[1]) ^ SIGN,
                            .gap = FLOAT ? (uint64_t)gap : 0,
                            .nan = nan != 0,
                            .negative_zero = negative_zero < 0};
}

static void TYPED(mark_descents)(const void *untyped, int count, lwi_key_order order,
                                 uint8_t *restrict marks) {
    const TYPED(key) *keys = untyped;
    for (ptrdiff_t i = 0; i < count; i++) {
        const RANK before = TYPED(nan_last)(TYPED(rank)(keys[i], order), keys[i]);
        const RANK after = TYPED(nan_last)(TYPED(rank)(keys[i + 1], order), keys[i + 1]);
        marks[i] = after < before;
    }
}

LWI_INLINE void TYPED(scale_as)(const TYPED(key) * keys, int count, lwi_key_scale scale,
                                uint32_t *restrict words, bool clamps, bool logarithmic,
                                bool numbered) {
    const RANK low = (RANK)((NUMBER)scale.low ^ SIGN);
    const uint32_t position_mask = ((uint32_t)1 << scale.position_bits) - 1;
    const RANK high = (RANK)((NUMBER)scale.high ^ SIGN);
#pragma GCC unroll 2
    for (int i = 0; i < count; i++) {
        const NUMBER bits = keys[i];
        RANK rank =
            FLOAT ? TYPED(with_sign)(TYPED(greater)(TYPED(magnitude)(bits) - (RANK)scale.gap, 0),
                                     bits, scale.order)
                  : TYPED(rank)(bits, scale.order);
        if (clamps) {
            rank = TYPED(lesser)(TYPED(greater)(TYPED(nan_last)(rank, bits), low), high);
        }
        const NUMBER offset = ((NUMBER)rank - (NUMBER)low) >> scale.shift;
        const uint32_t cell = logarithmic ? lwi_logarithmic_cell(offset) : (uint32_t)offset;
        words[i] = numbered ? cell << scale.position_bits | ((uint32_t)i & position_mask)
                            : cell * scale.multiplier >> LWI_SCALE_FRACTION_BITS;
    }
}

LWI_INLINE void TYPED(scale)(const void *keys, int count, const lwi_key_scale *scale,
                             uint32_t *words, bool numbered) {
    if (scale->logarithmic) {
        TYPED(scale_as)(keys, count, *scale, words, true, true, numbered);
    } else if (scale->clamps) {
        TYPED(scale_as)(keys, count, *scale, words, true, false, numbered);
    } else {
        TYPED(scale_as)(keys, count, *scale, words, false, false, numbered);
    }
}

static void TYPED(find_cells)(const void *keys, int count, const lwi_key_scale *scale,
                              uint32_t *words) {
    TYPED(scale)(keys, count, scale, words, true);
}

static void TYPED(find_buckets)(const void *keys, int count, const lwi_key_scale *scale,
                                uint32_t *words) {
    TYPED(scale)(keys, count, scale, words, false);
}

static void TYPED(restore)(const uint32_t *restrict words, int count, uint64_t low,
                           lwi_key_order order, void *untyped) {
    TYPED(key) *keys = untyped;
    for (ptrdiff_t i = 0; i < count; i++) {
        const NUMBER number = (NUMBER)low + words[i];
        if (FLOAT) {
            const RANK rank = (RANK)(number ^ SIGN);
            const NUMBER magnitude = rank < 0 ? -(NUMBER)rank : (NUMBER)rank;
            keys[i] = (KEY)(magnitude | (((NUMBER)rank ^ (NUMBER)order.flip) & -magnitude & SIGN));
        } else {
            keys[i] = (KEY)(number ^ (NUMBER)order.flip);
        }
    }
}

/* Each vector is written at both ends of the gap between the parts. The odd keys go first, so that
 * the gap is always whole vectors, and no store reaches across it. */
static int64_t TYPED(partition)(const void *untyped, int64_t count, lwi_key_order order,
                                int64_t pivot, void *parts) {
    typedef LWI_VECTOR_OF(RANK) ranks;
    const int64_t lanes = LWI_VECTOR_BYTES / sizeof(KEY);
    const TYPED(key) *keys = untyped;
    TYPED(key) *target = parts;
    int64_t lower = 0;
    int64_t i = 0;
    for (; i < count % lanes; i++) {
        target[lower] = target[count - 1 - i + lower] = keys[i];
        lower += TYPED(rank)(keys[i], order) < pivot;
    }
#pragma GCC unroll 4
    for (; i < count; i += lanes) {
        const lwi_vector vector = lwi_load(keys + i);
        const ranks below = ((ranks)vector ^ TYPED(rank)(0, order)) < (RANK)pivot;
        const uint64_t bits = lwi_mask_bits((lwi_vector)below, sizeof(KEY));
        const lwi_vector parted = lwi_part_lanes(vector, bits, sizeof(KEY));
        lwi_store(target + lower, parted);
        lwi_store(target + (count - lanes - i + lower), parted);
        lower += __builtin_popcountll(bits);
    }
    return lower;
}

static bool TYPED(count_copies)(const void *untyped, int count, const uint64_t *wanted,
                                int wanted_count, uint32_t *copies) {
    const TYPED(key) *keys = untyped;
    int total = 0;
    for (int first = 0; first < wanted_count; first += LWI_COPIES_AT_ONCE) {
        KEY found[LWI_COPIES_AT_ONCE] = {0};
        for (int i = 0; i < count; i++) {
            for (int k = 0; k < LWI_COPIES_AT_ONCE; k++) {
                found[k] += keys[i] == (KEY)wanted[first + k];
            }
        }
        for (int k = 0; k < LWI_COPIES_AT_ONCE && first + k < wanted_count; k++) {
            copies[first + k] = (uint32_t)found[k];
            total += (int)found[k];
        }
    }
    return total == count;
}

static const lwi_key_kernels TYPED(kernels) = {
    .ranks = TYPED(ranks),
    .survey = TYPED(survey),
    .mark_descents = TYPED(mark_descents),
    .find_cells = TYPED(find_cells),
    .find_buckets = TYPED(find_buckets),
    .restore = TYPED(restore),
    .partition = !FLOAT && sizeof(KEY) >= 4 && LWI_VECTOR_BYTES > 16 ? TYPED(partition) : NULL,
    .count_copies = !FLOAT && sizeof(KEY) >= 2 ? TYPED(count_copies) : NULL,
};

#undef HIGHEST
#undef SIGN
#undef TOP_BIT
#undef TYPED
#undef FLOAT
#undef RANK
#undef NUMBER
#undef KEY
#undef KIND
