/* Following a block as its bits come. */
#ifndef LWI_BZIP2_DEC_HEADER_H
#define LWI_BZIP2_DEC_HEADER_H

#include "bzip2/dec_block.h"

/* How far a header has been read. Start with zeros, and the position of the block's mark. */
typedef struct lwi_header_reader {
    int64_t position;
    uint32_t crc;
    int listed; /* selectors; 0 until they are reached */
    int selectors_read;
    uint32_t table_list; /* a nibble for each, as the selectors move them to the front */
    int tables_read;
    int lengths_read;
    int length; /* 0 before a table's first */
    uint8_t lengths[LWI_BZIP2_MAX_ALPHABET];
} lwi_header_reader;

/* Finds out whether a block has ended, at a cost that is linear however often it is asked. */
typedef struct lwi_block_scout {
    int64_t start;
    int32_t symbols_read;
    lwi_header_reader reader;
    lwi_block_header header;
} lwi_block_scout;

static inline void lwi_start_scout(lwi_block_scout *scout, int64_t start) {
    scout->start = start;
    scout->symbols_read = 0;
    scout->reader = (lwi_header_reader){.position = start};
}

/* False if the block ends, or breaks its header or its codes, within a limit that never falls. */
bool lwi_block_overruns(const lwi_span *input, int64_t limit, lwi_block_scout *scout);

#endif
