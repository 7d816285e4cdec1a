/* Float products taken one element at a time, as NumPy takes them.
 *
 * Vector kernels multiply stretches of an array apart, so one can overflow and meet another's zero,
 * making NaN of a product such as 0 x 1 x 2 x ... x 999. Where they give NaN, it is checked here.
 */
#ifndef LWI_IN_ORDER_H
#define LWI_IN_ORDER_H

#include "core/types.h"

#include <math.h>

static inline bool lwi_is_float_product(lw_op op, lw_type type) {
    return op == LW_PRODUCT && lwi_is_float(type);
}

static inline double lwi_float_at(lw_type type, const void *elements, int64_t index) {
    return type == LW_F32 ? ((const float *)elements)[index] : ((const double *)elements)[index];
}

static inline void lwi_set_float(lw_type type, void *elements, int64_t index, double value) {
    if (type == LW_F32) {
        ((float *)elements)[index] = (float)value;
    } else {
        ((double *)elements)[index] = value;
    }
}

static inline bool lwi_any_nan(lw_type type, const void *elements, int64_t count) {
    int found = 0;
    for (int64_t i = 0; i < count; i++) {
        found |= type == LW_F32 ? isnan(((const float *)elements)[i]) != 0
                                : isnan(((const double *)elements)[i]) != 0;
    }
    return found != 0;
}

#endif
