/* The loops of host_kernels.h for one kind of key, written for the compiler to vectorise.
 *
 * The includer defines KIND (a suffix for names), KEY (an unsigned type of the key's size), NUMBER
 * (the same, but of 32 bits at least) and FLOAT (true or false). This file undefines them. */

#define TYPED(name) LWI_JOIN(name, KIND)
#define SIGN ((NUMBER)1 << (8 * sizeof(NUMBER) - 1))
#define INFINITE ((NUMBER)lwi_infinity_bits(sizeof(NUMBER)))

typedef KEY TYPED(key) __attribute__((may_alias));

LWI_INLINE NUMBER TYPED(lesser)(NUMBER a, NUMBER b) {
    return a < b ? a : b;
}

LWI_INLINE NUMBER TYPED(greater)(NUMBER a, NUMBER b) {
    return a > b ? a : b;
}

LWI_INLINE NUMBER TYPED(number_of)(NUMBER bits, lwi_key_order order) {
    if (!FLOAT) {
        return (bits ^ (NUMBER)order.flip) & (NUMBER)order.mask;
    }
    return sizeof(KEY) == 4 ? lwi_order_f32((uint32_t)bits, order)
                            : (NUMBER)lwi_order_f64(bits, order);
}

static uint64_t TYPED(number)(const void *key, lwi_key_order order) {
    return TYPED(number_of)(*(const TYPED(key) *)key, order);
}

static lwi_key_survey TYPED(survey)(const void *untyped, int64_t count, lwi_key_order order) {
    const TYPED(key) *keys = untyped;
    NUMBER low = ~(NUMBER)0;
    NUMBER high = 0;
    NUMBER gap = INFINITE - 1;
    NUMBER nan = 0;
    NUMBER negative_zero = 0;
    for (int64_t i = 0; i < count; i++) {
        const NUMBER number = TYPED(number_of)(keys[i], order);
        const NUMBER magnitude = keys[i] & ~SIGN;
        const NUMBER is_nan = -(NUMBER)(FLOAT && magnitude > INFINITE);
        low = TYPED(lesser)(low, number);
        high = TYPED(greater)(high, number & ~is_nan);
        if (FLOAT) {
            gap = TYPED(lesser)(gap, magnitude - 1);
            nan |= is_nan;
            negative_zero |= -(NUMBER)((keys[i] ^ SIGN) == 0);
        }
    }
    return (lwi_key_survey){low, high, FLOAT ? gap : 0, nan != 0, negative_zero != 0};
}

static void TYPED(mark_descents)(const void *untyped, int count, lwi_key_order order,
                                 uint8_t *restrict marks) {
    const TYPED(key) *keys = untyped;
    for (ptrdiff_t i = 0; i < count; i++) {
        marks[i] = TYPED(number_of)(keys[i + 1], order) < TYPED(number_of)(keys[i], order);
    }
}

LWI_INLINE void TYPED(scale_as)(const TYPED(key) * keys, int count, lwi_key_scale scale,
                                uint32_t *restrict words, bool clamps, bool logarithmic) {
    const NUMBER low = (NUMBER)scale.low;
    const NUMBER gap = (NUMBER)scale.gap;
    uint32_t addend = 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        NUMBER number = TYPED(number_of)(keys[i], scale.order);
        if (FLOAT) {
            number -= TYPED(lesser)(TYPED(greater)(number, SIGN - gap), SIGN + gap) - SIGN;
        }
        if (clamps) {
            number = TYPED(lesser)(TYPED(greater)(number, low), (NUMBER)scale.high);
        }
        const NUMBER offset = (number - low) >> scale.shift;
        const uint32_t cell = logarithmic ? lwi_logarithmic_cell(offset) : (uint32_t)offset;
        words[i] = (cell * scale.multiplier + addend) >> scale.fraction_bits;
        addend += scale.step;
    }
}

static void TYPED(scale)(const void *keys, int count, const lwi_key_scale *scale, uint32_t *words) {
    if (scale->logarithmic) {
        TYPED(scale_as)(keys, count, *scale, words, true, true);
    } else if (scale->clamps) {
        TYPED(scale_as)(keys, count, *scale, words, true, false);
    } else {
        TYPED(scale_as)(keys, count, *scale, words, false, false);
    }
}

static void TYPED(restore)(const uint32_t *restrict words, int count, uint64_t low,
                           lwi_key_order order, void *untyped) {
    TYPED(key) *keys = untyped;
    for (ptrdiff_t i = 0; i < count; i++) {
        const NUMBER number = (NUMBER)low + words[i];
        const NUMBER flipped = number ^ (NUMBER)order.flip;
        const NUMBER from_below = (SIGN - number) | (SIGN & ~flipped);
        const NUMBER from_above = (number - SIGN) | (SIGN & ~flipped);
        keys[i] = (KEY)(!FLOAT          ? flipped
                        : number < SIGN ? from_below
                        : number > SIGN ? from_above
                                        : 0);
    }
}

static const lwi_key_kernels TYPED(kernels) = {TYPED(number), TYPED(survey), TYPED(mark_descents),
                                               TYPED(scale), TYPED(restore)};

#undef INFINITE
#undef SIGN
#undef TYPED
#undef FLOAT
#undef NUMBER
#undef KEY
#undef KIND
