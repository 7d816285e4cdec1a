/* What precedes a block's symbols. The host reads it for both devices, and takes no step that ends
 * beyond the limit. */
#include "bzip2/dec_header.h"

const uint16_t lwi_random_gaps[LWI_RANDOM_GAPS] = {
    619, 720, 127, 481, 931, 816, 813, 233, 566, 247, 985, 724, 205, 454, 863, 491, 741, 242, 949,
    214, 733, 859, 335, 708, 621, 574, 73,  654, 730, 472, 419, 436, 278, 496, 867, 210, 399, 680,
    480, 51,  878, 465, 811, 169, 869, 675, 611, 697, 867, 561, 862, 687, 507, 283, 482, 129, 807,
    591, 733, 623, 150, 238, 59,  379, 684, 877, 625, 169, 643, 105, 170, 607, 520, 932, 727, 476,
    693, 425, 174, 647, 73,  122, 335, 530, 442, 853, 695, 249, 445, 515, 909, 545, 703, 919, 874,
    474, 882, 500, 594, 612, 641, 801, 220, 162, 819, 984, 589, 513, 495, 799, 161, 604, 958, 533,
    221, 400, 386, 867, 600, 782, 382, 596, 414, 171, 516, 375, 682, 485, 911, 276, 98,  553, 163,
    354, 666, 933, 424, 341, 533, 870, 227, 730, 475, 186, 263, 647, 537, 686, 600, 224, 469, 68,
    770, 919, 190, 373, 294, 822, 808, 206, 184, 943, 795, 384, 383, 461, 404, 758, 839, 887, 715,
    67,  618, 276, 204, 918, 873, 777, 604, 560, 951, 160, 578, 722, 79,  804, 96,  409, 713, 940,
    652, 934, 970, 447, 318, 353, 859, 672, 112, 785, 645, 863, 803, 350, 139, 93,  354, 99,  820,
    908, 609, 772, 154, 274, 580, 184, 79,  626, 630, 742, 653, 282, 762, 623, 680, 81,  927, 626,
    789, 125, 411, 521, 938, 300, 821, 78,  343, 175, 128, 250, 170, 774, 972, 275, 999, 639, 495,
    78,  352, 126, 857, 956, 358, 619, 580, 124, 737, 594, 701, 612, 669, 112, 134, 694, 363, 992,
    809, 743, 168, 974, 944, 375, 748, 52,  600, 747, 642, 182, 862, 81,  344, 805, 988, 739, 511,
    655, 814, 334, 249, 515, 897, 955, 664, 981, 649, 113, 974, 459, 893, 228, 433, 837, 553, 268,
    926, 240, 102, 654, 459, 51,  686, 754, 806, 760, 493, 403, 415, 394, 687, 700, 946, 670, 656,
    610, 738, 392, 760, 799, 887, 653, 978, 321, 576, 617, 626, 502, 894, 679, 243, 440, 680, 879,
    194, 572, 640, 724, 926, 56,  204, 700, 707, 151, 457, 449, 797, 195, 791, 558, 945, 679, 297,
    59,  87,  824, 713, 663, 412, 693, 342, 606, 134, 108, 571, 364, 631, 212, 174, 643, 304, 329,
    343, 97,  430, 751, 497, 314, 983, 374, 822, 928, 140, 206, 73,  263, 980, 736, 876, 478, 430,
    305, 170, 514, 364, 692, 829, 82,  855, 953, 676, 246, 369, 970, 294, 750, 807, 827, 150, 790,
    288, 923, 804, 378, 215, 828, 592, 281, 565, 555, 710, 82,  896, 831, 547, 261, 524, 462, 293,
    465, 502, 56,  661, 821, 976, 991, 658, 869, 905, 758, 745, 193, 768, 550, 608, 933, 378, 286,
    215, 979, 792, 961, 61,  688, 793, 644, 986, 403, 106, 366, 905, 644, 372, 567, 466, 434, 645,
    210, 389, 550, 919, 135, 780, 773, 635, 389, 707, 100, 626, 958, 165, 504, 920, 176, 193, 713,
    857, 265, 203, 50,  668, 108, 645, 990, 626, 197, 510, 357, 358, 850, 858, 364, 936, 638};

typedef struct cursor {
    const lwi_span *input;
    int64_t position;
} cursor;

static uint32_t take(cursor *from, int count) {
    const uint64_t bits = lwi_peek_bits(from->input, from->position);
    from->position += count;
    return (uint32_t)(bits >> (64 - count));
}

static bool read_map(cursor *from, lwi_block_header *header) {
    enum { SIDE = LWI_BZIP2_MAP_BITS, HIGHEST = 1 << (SIDE - 1) };
    memset(header->list, 0, sizeof header->list);
    int used = 0;
    const uint32_t rows = take(from, SIDE);
    for (int row = 0; row < SIDE; row++) {
        const uint32_t columns = (rows << row & HIGHEST) != 0 ? take(from, SIDE) : 0;
        for (int column = 0; column < SIDE; column++) {
            header->list[used] = (uint8_t)(row * SIDE + column);
            used += (columns << column & HIGHEST) != 0;
        }
    }
    header->last_symbol = used + 1;
    return used > 0;
}

/* All up to the selectors. */
static lwi_verdict read_opening(const lwi_span *input, int64_t limit, lwi_header_reader *reader,
                                lwi_block_header *header) {
    cursor from = {input, reader->position + LWI_BZIP2_MARK_BITS};
    reader->crc = take(&from, LWI_BZIP2_CRC_BITS);
    header->randomised = take(&from, 1) != 0;
    header->row = (int32_t)take(&from, LWI_BZIP2_ROW_BITS);
    const bool has_bytes = read_map(&from, header);
    header->tables = has_bytes ? (int)take(&from, LWI_BZIP2_TABLE_COUNT_BITS) : 0;
    const int listed = has_bytes ? (int)take(&from, LWI_BZIP2_SELECTOR_COUNT_BITS) : 0;
    if (from.position > limit) {
        return LWI_OVERRUN;
    }
    if (header->tables < LWI_BZIP2_MIN_TABLES || header->tables > LWI_BZIP2_MAX_TABLES ||
        listed == 0) {
        return LWI_BROKEN;
    }
    header->groups = (int32_t)lwi_min(listed, LWI_BZIP2_MAX_SELECTORS);
    reader->position = from.position;
    reader->listed = listed;
    reader->table_list = 0x543210;
    return LWI_SOUND;
}

/* A selector is its table's rank in a move-to-front list, in unary. */
static lwi_verdict read_selectors(const lwi_span *input, int64_t limit, lwi_header_reader *reader,
                                  lwi_block_header *restrict header) {
    enum { PER_PEEK = 56 / LWI_BZIP2_MAX_TABLES };
    while (reader->selectors_read < reader->listed) {
        int64_t position = reader->position;
        uint64_t bits = lwi_peek_bits(input, position);
        uint32_t list = reader->table_list;
        const int end = (int)lwi_min(reader->listed, reader->selectors_read + PER_PEEK);
        for (int group = reader->selectors_read; group < end; group++) {
            const int rank = __builtin_clzll(~bits | 1);
            if (rank >= header->tables) {
                return position + header->tables > limit ? LWI_OVERRUN : LWI_BROKEN;
            }
            bits <<= rank + 1;
            position += rank + 1;
            const uint32_t moved = (16U << 4 * rank) - 1;
            list = (list & ~moved) | (list << 4 & moved) | (list >> 4 * rank & 15);
            if (group < LWI_BZIP2_MAX_SELECTORS) {
                header->selectors[group] = list & 15;
            }
        }
        if (position > limit) {
            return LWI_OVERRUN;
        }
        reader->position = position;
        reader->table_list = list;
        reader->selectors_read = end;
    }
    return LWI_SOUND;
}

/* Each length is the one before it, changed by steps of one: 10 adds, 11 subtracts and 0 ends. */
static lwi_verdict read_lengths(const lwi_span *input, int64_t limit,
                                lwi_header_reader *restrict reader, int alphabet) {
    if (reader->length == 0) {
        cursor from = {input, reader->position};
        const int first = (int)take(&from, LWI_BZIP2_FIRST_LENGTH_BITS);
        if (from.position > limit) {
            return LWI_OVERRUN;
        }
        reader->position = from.position;
        reader->length = first;
    }
    while (reader->lengths_read < alphabet) {
        if (reader->length < 1 || reader->length > LWI_BZIP2_MAX_CODE_LENGTH) {
            return LWI_BROKEN;
        }
        const int step = (int)(lwi_peek_bits(input, reader->position) >> 62);
        const int changes = step >> 1;
        if (reader->position + 1 + changes > limit) {
            return LWI_OVERRUN;
        }
        reader->lengths[reader->lengths_read] = (uint8_t)reader->length;
        reader->lengths_read += 1 - changes;
        reader->length += changes * (5 - 2 * step);
        reader->position += 1 + changes;
    }
    reader->lengths_read = 0;
    reader->length = 0;
    return LWI_SOUND;
}

static void make_code(const uint8_t *lengths, int alphabet, lwi_code *code) {
    uint16_t next[LWI_BZIP2_MAX_CODE_LENGTH + 1] = {0};
    for (int symbol = 0; symbol < alphabet; symbol++) {
        next[lengths[symbol]]++;
    }
    int64_t end = 0;
    uint16_t placed = 0;
    for (int length = 0; length <= LWI_BZIP2_MAX_CODE_LENGTH; length++) {
        const uint16_t count = next[length];
        end += (int64_t)count * (LWI_CODE_SPACE >> length);
        code->ends[length] = (int32_t)lwi_min(end, LWI_CODE_SPACE);
        code->firsts[length] = next[length] = placed;
        placed += count;
    }
    for (int symbol = 0; symbol < alphabet; symbol++) {
        code->symbols[next[lengths[symbol]]++] = (uint16_t)symbol;
    }
}

/* After LWI_OVERRUN, a call with a higher limit goes on from where this one stopped. */
static lwi_verdict continue_header(const lwi_span *input, int64_t limit, lwi_header_reader *reader,
                                   lwi_block_header *header) {
    lwi_verdict verdict =
        reader->listed == 0 ? read_opening(input, limit, reader, header) : LWI_SOUND;
    verdict = verdict == LWI_SOUND ? read_selectors(input, limit, reader, header) : verdict;
    while (verdict == LWI_SOUND && reader->tables_read < header->tables) {
        verdict = read_lengths(input, limit, reader, header->last_symbol + 1);
        if (verdict == LWI_SOUND) {
            make_code(reader->lengths, header->last_symbol + 1,
                      &header->codes[reader->tables_read++]);
        }
    }
    return verdict;
}

void lwi_read_block_header(const lwi_span *input, lwi_candidate *candidate,
                           lwi_block_header *header) {
    lwi_header_reader reader = {.position = candidate->start};
    candidate->verdict = continue_header(input, candidate->limit, &reader, header);
    candidate->crc = reader.crc;
    header->symbols_start = reader.position;
}

bool lwi_block_overruns(const lwi_span *input, int64_t limit, lwi_block_scout *scout) {
    const lwi_block_header *header = &scout->header;
    const lwi_verdict verdict = continue_header(input, limit, &scout->reader, &scout->header);
    while (verdict == LWI_SOUND && scout->symbols_read < header->groups * LWI_BZIP2_GROUP) {
        const int table = header->selectors[scout->symbols_read / LWI_BZIP2_GROUP];
        const lwi_code *code = &header->codes[table];
        const int32_t bits = (int32_t)(lwi_peek_bits(input, scout->reader.position) >>
                                       (64 - LWI_BZIP2_MAX_CODE_LENGTH));
        const int length = lwi_code_length(code, bits, 1);
        if (scout->reader.position + length > limit) {
            return true;
        }
        if (lwi_code_symbol(code, bits, length) >= header->last_symbol) {
            return false;
        }
        scout->reader.position += length;
        scout->symbols_read++;
    }
    return verdict == LWI_OVERRUN;
}
