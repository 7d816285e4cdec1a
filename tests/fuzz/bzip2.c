/* bzip2, beside libbz2. */
#include "formats.h"

enum { MOST_CONTENTS = 1 << 18, FIRST_CRC_BIT = 80, MARK_BITS = 48, CRC_BITS = 32 };

static void write_streams(uint64_t *state, buffer *file) {
    do {
        uint8_t text[3000];
        const int64_t count = random_below(state, sizeof text) >> random_below(state, 8);
        const int64_t alphabet = 1 + (random_below(state, 256) >> random_below(state, 8));
        const int64_t longest = 1 + (random_below(state, 600) >> random_below(state, 12));
        for (int64_t done = 0; done < count;) {
            const int64_t run = least(1 + random_below(state, longest), count - done);
            memset(text + done, (int)random_below(state, 1 + random_below(state, alphabet)),
                   (size_t)run);
            done += run;
        }
        append_compressed(file, text, count, 1);
    } while (random_below(state, 4) == 0);
}

/* The file comes whole, or in pieces of a size that its last byte sets. */
static lw_bzip2_report decode(const lwi_input *file, lw_bzip2_output *output) {
    lw_bzip2_options options;
    lw_bzip2_options_init(&options);
    options.max_size = MOST_CONTENTS;
    lw_bzip2_decoder *decoder = NULL;
    CHECK(lw_bzip2_decoder_create(context_for(file), &options, &decoder) == LW_OK);
    const int64_t size = (int64_t)file->size;
    const int64_t piece = size % 2 == 0 ? size : 1 + (uint8_t)file->bytes[size - 1] * size / 256;
    lw_bzip2_report report;
    lw_status status = LW_OK;
    int64_t done = 0;
    do {
        const lw_bzip2_input next = {.bytes = file->bytes + done,
                                     .count = least(piece, size - done)};
        done += next.count;
        status = lw_bzip2_decode(decoder, &next, done == size, INT64_MAX, output, &report);
    } while (status == LW_OK && !report.ended && done < size);
    CHECK(accepted(status) == (report.fault == LW_BZIP2_NO_FAULT));
    lw_bzip2_decoder_destroy(decoder);
    return report;
}

/* Returns what libbz2 made of the file, or nothing if that is too much. */
static outcome compare(const buffer *file) {
    const lwi_input input = input_of("bzip2", file);
    lw_bzip2_output output = {0};
    const lw_bzip2_report got = decode(&input, &output);
    outcome wanted = {.report = got};
    if (got.fault != LW_BZIP2_TOO_LARGE) {
        wanted = read_with_libbz2(file);
        const bool sound = wanted.report.fault == LW_BZIP2_NO_FAULT;
        CHECK((got.fault == LW_BZIP2_NO_FAULT) == sound);
        CHECK(got.streams == wanted.report.streams);
        CHECK(got.trailing_garbage == wanted.report.trailing_garbage);
        CHECK(sound ? output.count == wanted.contents.count
                    : output.count <= wanted.contents.count);
        CHECK(output.count == 0 ||
              memcmp(output.bytes, wanted.contents.bytes, (size_t)output.count) == 0);
    }
    lw_bzip2_output_free(context_for(&input), &output);
    return wanted;
}

static void set_crc(buffer *file, int64_t place, uint32_t crc) {
    for (int bit = CRC_BITS - 1; bit >= 0 && place < 8 * file->count; bit--, place++) {
        uint8_t *byte = &file->bytes[place / 8];
        *byte ^= (*byte ^ -(crc >> bit & 1)) & 0x80 >> place % 8;
    }
}

/* Sets the CRCs of a stream of one block. A wrong one would hide what became of damaged data. */
static void repair(buffer *file, uint32_t crc) {
    set_crc(file, FIRST_CRC_BIT, crc);
    uint64_t bits = 0;
    for (int64_t place = 0; place < 8 * file->count; place++) {
        bits = bits << 1 | (file->bytes[place / 8] >> (7 - place % 8) & 1);
        if ((bits & low_bits(MARK_BITS)) == 0x177245385090) {
            set_crc(file, place + 1, crc);
            return;
        }
    }
}

static bool read_streams(const lwi_input *input, bool sound) {
    (void)sound;
    const int64_t size = (int64_t)input->size;
    buffer file = {memcpy(allocate(input->size), input->bytes, input->size), size, size};
    const outcome wanted = compare(&file);
    if (wanted.report.streams == 0 && wanted.contents.count > 0 &&
        wanted.contents.count <= MOST_CONTENTS) {
        repair(&file, crc_of(&wanted.contents));
        free(compare(&file).contents.bytes);
    }
    free(wanted.contents.bytes);
    free(file.bytes);
    return wanted.report.fault == LW_BZIP2_NO_FAULT;
}

const format bzip2_format = {"bzip2", write_streams, read_streams, 1500};
