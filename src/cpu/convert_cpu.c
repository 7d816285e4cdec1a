#include "cpu/convert.h"

/* A case of a switch on `type`. The compiler vectorises the loop. */
#define CONVERT(type, element)                                                                     \
    case type:                                                                                     \
        for (int64_t i = 0; i < count; i++) {                                                      \
            buffer[i] = (__typeof__(*buffer))((const element *)input)[i];                          \
        }                                                                                          \
        return buffer

#define CONVERT_NARROW_INTEGERS                                                                    \
    CONVERT(LW_I8, int8_t);                                                                        \
    CONVERT(LW_U8, uint8_t);                                                                       \
    CONVERT(LW_I16, int16_t);                                                                      \
    CONVERT(LW_U16, uint16_t);                                                                     \
    CONVERT(LW_I32, int32_t);                                                                      \
    CONVERT(LW_U32, uint32_t)

const int64_t *LWI_CPU(lwi_to_int64)(lw_type type, const void *restrict input, int64_t count,
                                     int64_t *restrict buffer) {
    switch (type) {
        CONVERT_NARROW_INTEGERS;
    default:
        return input;
    }
}

const double *LWI_CPU(lwi_to_double)(lw_type type, const void *restrict input, int64_t count,
                                     double *restrict buffer) {
    switch (type) {
        CONVERT_NARROW_INTEGERS;
        CONVERT(LW_I64, int64_t);
        CONVERT(LW_U64, uint64_t);
        CONVERT(LW_F32, float);
    default:
        return input;
    }
}
