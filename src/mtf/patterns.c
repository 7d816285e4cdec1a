#include "mtf/patterns.h"

#define FROM(rank, place) ((place) == 0 ? (rank) : (place) - ((place) <= (rank)))
#define FROM_4(rank, place)                                                                        \
    FROM(rank, place), FROM(rank, (place) + 1), FROM(rank, (place) + 2), FROM(rank, (place) + 3)
#define FROM_16(rank, place)                                                                       \
    FROM_4(rank, place), FROM_4(rank, (place) + 4), FROM_4(rank, (place) + 8),                     \
        FROM_4(rank, (place) + 12)
#define ROW(rank)                                                                                  \
    { FROM_16(rank, 0), FROM_16(rank, 16), FROM_16(rank, 32), FROM_16(rank, 48) }
#define ROWS_4(rank) ROW(rank), ROW((rank) + 1), ROW((rank) + 2), ROW((rank) + 3)
#define ROWS_16(rank) ROWS_4(rank), ROWS_4((rank) + 4), ROWS_4((rank) + 8), ROWS_4((rank) + 12)

_Alignas(64) const uint8_t lwi_mtf_patterns[64][64] = {ROWS_16(0), ROWS_16(16), ROWS_16(32),
                                                       ROWS_16(48)};
