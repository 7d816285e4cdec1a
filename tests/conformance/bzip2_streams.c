#include "bzip2_streams.h"

#include "suite.h"

#include <bzlib.h>

enum { GROUP = 50, LONGEST_CODE = 20 };

static uint8_t *room_in(buffer *to, int64_t count) {
    if (to->bytes == NULL || to->count + count > to->capacity) {
        to->capacity = 2 * (to->count + count) + 1;
        uint8_t *bytes = allocate((size_t)to->capacity);
        if (to->bytes != NULL) {
            memcpy(bytes, to->bytes, (size_t)to->count);
        }
        free(to->bytes);
        to->bytes = bytes;
    }
    return to->bytes + to->count;
}

void append(buffer *to, const void *bytes, int64_t count) {
    uint8_t *end = room_in(to, count);
    if (count > 0) {
        memcpy(end, bytes, (size_t)count);
    }
    to->count += count;
}

void append_compressed(buffer *to, const void *text, int64_t count, int level) {
    unsigned room = (unsigned)(count + count / 50 + 1000);
    char *end = (char *)room_in(to, room);
    assert_int_equal(
        BZ2_bzBuffToBuffCompress(end, &room, (char *)text, (unsigned)count, level, 0, 0), BZ_OK);
    to->count += room;
}

/* Returns BZ_OK if the input runs out. */
static int read_stream(bz_stream *reader, buffer *contents) {
    enum { STEP = 1 << 16 };
    assert_int_equal(BZ2_bzDecompressInit(reader, 0, 0), BZ_OK);
    int status = BZ_OK;
    do {
        reader->next_out = (char *)room_in(contents, STEP);
        reader->avail_out = STEP;
        status = BZ2_bzDecompress(reader);
        contents->count += STEP - reader->avail_out;
    } while (status == BZ_OK && reader->avail_out == 0);
    BZ2_bzDecompressEnd(reader);
    return status;
}

outcome read_with_libbz2(const buffer *file) {
    outcome got = {0};
    lw_bzip2_report *report = &got.report;
    bz_stream reader = {.next_in = (char *)file->bytes, .avail_in = (unsigned)file->count};
    int status = BZ_OK;
    do {
        status = read_stream(&reader, &got.contents);
        if (status == BZ_STREAM_END) {
            report->streams++;
            report->input_bytes = file->count - reader.avail_in;
        }
    } while (status == BZ_STREAM_END && reader.avail_in > 0);
    report->trailing_garbage = status == BZ_DATA_ERROR_MAGIC && report->streams > 0;
    report->fault = status == BZ_STREAM_END || report->trailing_garbage ? LW_BZIP2_NO_FAULT
                    : status == BZ_DATA_ERROR_MAGIC                     ? LW_BZIP2_NOT_BZIP2
                    : status == BZ_OK                                   ? LW_BZIP2_TRUNCATED
                                                                        : LW_BZIP2_DAMAGED;
    return got;
}

typedef struct bit_writer {
    buffer *to;
    int spare; /* bits of the last byte */
} bit_writer;

static const uint64_t BLOCK_MARK = 0x314159265359;

static void put(bit_writer *out, uint64_t bits, int count) {
    while (count-- > 0) {
        if (out->spare == 0) {
            append(out->to, "", 1);
            out->spare = 8;
        }
        out->to->bytes[out->to->count - 1] |= (uint8_t)((bits >> count & 1) << --out->spare);
    }
}

static void put_map(bit_writer *out, int used) {
    const int rows = (used + 15) / 16;
    put(out, 0xffff0000 >> rows, 16);
    for (int row = 0; row < rows; row++) {
        put(out, 0xffff0000 >> least(16, used - 16 * row), 16);
    }
}

/* Taken in turn, each table is at its own rank the first time, and then last. */
static void put_selectors(bit_writer *out, const forged_block *block) {
    const int64_t listed = block->count / GROUP + 1 + block->spare_selectors;
    put(out, (uint64_t)block->tables, 3);
    put(out, (uint64_t)(listed + block->marks * (49 - __builtin_popcountll(BLOCK_MARK))), 15);
    for (int64_t group = 0; group < listed; group++) {
        put(out, ~UINT64_C(1), (int)least(group + 1, block->tables));
    }
    for (int mark = 0; mark < block->marks; mark++) {
        put(out, BLOCK_MARK << 1, 49);
    }
}

static void put_lengths(bit_writer *out, const forged_block *block, const uint8_t *lengths) {
    int length = lengths[0];
    put(out, (uint64_t)length, 5);
    for (int step = 0; step < block->idle_steps; step++) {
        put(out, 0xb, 4);
    }
    for (int symbol = 0; symbol < block->alphabet; symbol++) {
        while (length != lengths[symbol]) {
            put(out, length < lengths[symbol] ? 2 : 3, 2);
            length += length < lengths[symbol] ? 1 : -1;
        }
        put(out, 0, 1);
    }
}

static void put_block(bit_writer *out, const forged_block *block, uint32_t crc) {
    put(out, BLOCK_MARK, 48);
    put(out, crc, 32);
    put(out, block->randomised, 1);
    put(out, (uint64_t)block->row, 24);
    put_map(out, block->alphabet - 2);
    put_selectors(out, block);
    uint64_t codes[FORGED_TABLES][MOST_SYMBOLS] = {{0}};
    for (int table = 0; table < block->tables; table++) {
        put_lengths(out, block, block->lengths[table]);
        uint64_t code = 0;
        for (int length = 1; length <= LONGEST_CODE; length++, code *= 2) {
            for (int symbol = 0; symbol < block->alphabet; symbol++) {
                if (block->lengths[table][symbol] == length) {
                    codes[table][symbol] = code++;
                }
            }
        }
    }
    for (int64_t i = 0; i <= block->count; i++) {
        const int64_t table = i / GROUP % block->tables;
        const int symbol = i < block->count ? block->symbols[i] : block->alphabet - 1;
        put(out, codes[table][symbol], block->lengths[table][symbol]);
    }
}

static void put_stream(buffer *to, const forged_block *block, int copies, int level, uint32_t crc) {
    bit_writer out = {to, 0};
    put(&out, 0x425a6830 + (uint64_t)level, 32);
    uint32_t combined = 0;
    for (int copy = 0; copy < copies; copy++) {
        put_block(&out, block, crc);
        combined = (combined << 1 | combined >> 31) ^ crc;
    }
    put(&out, 0x177245385090, 48);
    put(&out, combined, 32);
}

uint32_t crc_of(const buffer *contents) {
    uint32_t table[256];
    for (uint32_t byte = 0; byte < 256; byte++) {
        table[byte] = byte << 24;
        for (int bit = 0; bit < 8; bit++) {
            table[byte] = table[byte] << 1 ^ (table[byte] >> 31) * 0x04c11db7;
        }
    }
    uint32_t crc = UINT32_MAX;
    for (int64_t i = 0; i < contents->count; i++) {
        crc = crc << 8 ^ table[crc >> 24 ^ contents->bytes[i]];
    }
    return ~crc;
}

void append_forged(buffer *to, const forged_block *block, int copies, int level) {
    buffer draft = {0};
    put_stream(&draft, block, 1, 9, 0);
    const outcome got = read_with_libbz2(&draft);
    put_stream(to, block, copies, level, crc_of(&got.contents));
    free(got.contents.bytes);
    free(draft.bytes);
}
