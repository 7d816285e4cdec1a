#include "cpu/simd_tables.h"

#define SET_BELOW(bits, place) __builtin_popcount((bits) & ((1 << (place)) - 1))
#define CLEAR_BYTE(bits, place) (__builtin_popcount(bits) + (place)-SET_BELOW(bits, place))
#define PLACE(bits, place)                                                                         \
    ((uint64_t)(place) << 8 * ((bits) >> (place)&1 ? SET_BELOW(bits, place)                        \
                                                   : CLEAR_BYTE(bits, place)))
#define ROW(bits)                                                                                  \
    (PLACE(bits, 1) | PLACE(bits, 2) | PLACE(bits, 3) | PLACE(bits, 4) | PLACE(bits, 5) |          \
     PLACE(bits, 6) | PLACE(bits, 7))
#define ROWS_4(bits) ROW(bits), ROW((bits) + 1), ROW((bits) + 2), ROW((bits) + 3)
#define ROWS_16(bits) ROWS_4(bits), ROWS_4((bits) + 4), ROWS_4((bits) + 8), ROWS_4((bits) + 12)
#define ROWS_64(bits)                                                                              \
    ROWS_16(bits), ROWS_16((bits) + 16), ROWS_16((bits) + 32), ROWS_16((bits) + 48)
#define PAIR_ROWS_4(bits) ROW(bits), ROW((bits) + 0x3), ROW((bits) + 0xc), ROW((bits) + 0xf)

const uint64_t lwi_set_places[256] = {ROWS_64(0), ROWS_64(64), ROWS_64(128), ROWS_64(192)};

const uint64_t lwi_set_pair_places[16] = {PAIR_ROWS_4(0x00), PAIR_ROWS_4(0x30), PAIR_ROWS_4(0xc0),
                                          PAIR_ROWS_4(0xf0)};
