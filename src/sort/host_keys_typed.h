/* The loops of host_kernels.h for one kind of key, written for the compiler to vectorise. They
 * compare ranks, which are numbers less SIGN, because AVX2 has only signed comparisons.
 *
 * The includer defines KIND (a suffix for names), KEY (an unsigned type of the key's size), NUMBER
 * (the same, but of 32 bits at least), RANK (NUMBER's signed type), FLOAT (true or false) and for
 * floats REAL (their type). This file undefines them. */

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
                            : cell * scale.multiplier >> scale.fraction_bits;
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

#if FLOAT
typedef REAL TYPED(value) __attribute__((may_alias));

/* A NaN goes to the last cell. */
LWI_INLINE void TYPED(scale_values)(const TYPED(value) * values, int count, lwi_key_scale scale,
                                    uint32_t *restrict buckets) {
    const REAL origin = (REAL)scale.origin;
    const REAL slope = (REAL)scale.slope;
    const REAL last = (REAL)scale.last_cell;
#pragma GCC unroll 2
    for (int i = 0; i < count; i++) {
        REAL cell = (values[i] - origin) * slope;
        cell = cell < last ? cell : last;
        cell = cell > 0 ? cell : 0;
        buckets[i] = (uint32_t)(int32_t)cell * scale.multiplier >> scale.fraction_bits;
    }
}
#endif

static void TYPED(find_buckets)(const void *keys, int count, const lwi_key_scale *scale,
                                uint32_t *words) {
#if FLOAT
    if (scale->slope != 0) {
        TYPED(scale_values)(keys, count, *scale, words);
        return;
    }
#endif
    TYPED(scale)(keys, count, scale, words, false);
}

LWI_INLINE KEY TYPED(key_of)(NUMBER number, lwi_key_order order) {
    if (!FLOAT) {
        return (KEY)(number ^ (NUMBER)order.flip);
    }
    const RANK rank = (RANK)(number ^ SIGN);
    const NUMBER magnitude = rank < 0 ? -(NUMBER)rank : (NUMBER)rank;
    return (KEY)(magnitude | (((NUMBER)rank ^ (NUMBER)order.flip) & -magnitude & SIGN));
}

static void TYPED(restore)(const uint32_t *restrict words, int count, uint64_t low,
                           lwi_key_order order, void *untyped) {
    TYPED(key) *keys = untyped;
    for (ptrdiff_t i = 0; i < count; i++) {
        keys[i] = TYPED(key_of)((NUMBER)low + words[i], order);
    }
}

static void TYPED(find_own_words)(const void *untyped, int count, uint64_t low, lwi_key_order order,
                                  void *restrict room) {
    const TYPED(key) *keys = untyped;
    TYPED(key) *words = room;
    for (ptrdiff_t i = 0; i < count; i++) {
        words[i] = (KEY)((NUMBER)TYPED(rank)(keys[i], order) - ((NUMBER)low ^ SIGN));
    }
}

static void TYPED(restore_own)(const void *restrict room, int count, uint64_t low,
                               lwi_key_order order, void *untyped) {
    const TYPED(key) *words = room;
    TYPED(key) *keys = untyped;
    for (ptrdiff_t i = 0; i < count; i++) {
        keys[i] = TYPED(key_of)((NUMBER)low + words[i], order);
    }
}

static int64_t TYPED(partition)(void *keys, int64_t count, lwi_key_order order, uint64_t pivot) {
    const lw_type type = sizeof(KEY) == 2 ? LW_I16 : sizeof(KEY) == 4 ? LW_I32 : LW_I64;
    const uint64_t sign = (uint64_t)1 << (8 * sizeof(KEY) - 1);
    /* Floats above zero compare as signed integers, and so do the rest once their magnitudes are
     * inverted. */
    const bool inverts = FLOAT && pivot <= sign;
    const uint64_t flip = !FLOAT ? sign : inverts ? sign - 1 : 0;
    return lwi_partition(type, keys, count, order.flip ^ flip, (pivot - inverts) ^ sign);
}

static int64_t TYPED(move_nans_last)(void *untyped, int64_t count) {
    TYPED(key) *keys = untyped;
    const int64_t lanes = LWI_VECTOR_BYTES / sizeof(KEY);
    int64_t rest = count;
    for (int64_t end = count; end > 0; end -= lanes) {
        const int64_t first = lwi_max(0, end - lanes);
        const lwi_vector some =
            end >= lanes ? lwi_load(keys + first) : lwi_load_part(keys, end * (int64_t)sizeof(KEY));
        uint64_t nans =
            lwi_equal_bits(some, some, sizeof(KEY) == 4 ? LW_F32 : LW_F64) ^ lwi_low_bits(lanes);
        while (nans != 0) {
            const int lane = 63 - __builtin_clzll(nans);
            const KEY nan = keys[first + lane];
            keys[first + lane] = keys[--rest];
            keys[rest] = nan;
            nans ^= (uint64_t)1 << lane;
        }
    }
    return rest;
}

static bool TYPED(count_copies)(const void *untyped, int count, const uint64_t *wanted,
                                int wanted_count, uint32_t *copies) {
    enum { LANES = LWI_VECTOR_BYTES / sizeof(KEY) };
    const TYPED(key) *keys = untyped;
    int total = 0;
    for (int first = 0; first < wanted_count; first += LWI_COPIES_AT_ONCE) {
        lwi_vector found[LWI_COPIES_AT_ONCE] = {0};
        for (int i = 0; i + LANES <= count; i += LANES) {
#pragma GCC unroll 4
            for (int k = 0; k < LWI_COPIES_AT_ONCE; k++) {
                found[k] = lwi_count_equal(found[k], lwi_load(keys + i),
                                           lwi_splat(wanted[first + k], sizeof(KEY)), sizeof(KEY));
            }
        }
        for (int k = 0; k < LWI_COPIES_AT_ONCE && first + k < wanted_count; k++) {
            KEY lanes[LANES];
            KEY sum = 0;
            lwi_store(lanes, found[k]);
            for (int lane = 0; lane < LANES; lane++) {
                sum += lanes[lane];
            }
            copies[first + k] = (uint32_t)sum;
            total += (int)sum;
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
    .find_own_words = sizeof(KEY) > 1 ? TYPED(find_own_words) : NULL,
    .restore_own = sizeof(KEY) == 2 || sizeof(KEY) == 8 ? TYPED(restore_own) : NULL,
    .partition = (sizeof(KEY) == 4 ? LWI_VECTOR_BYTES >= 32
                                   : sizeof(KEY) > 1 && LWI_VECTOR_BYTES == 64)
                     ? TYPED(partition)
                     : NULL,
    .move_nans_last = FLOAT ? TYPED(move_nans_last) : NULL,
    .count_copies = !FLOAT && sizeof(KEY) >= 2 ? TYPED(count_copies) : NULL,
};

#undef HIGHEST
#undef SIGN
#undef TOP_BIT
#undef TYPED
#undef REAL
#undef FLOAT
#undef RANK
#undef NUMBER
#undef KEY
#undef KIND
