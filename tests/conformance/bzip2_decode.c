/* The bzip2 decoder. It must accept what libbz2 accepts and nothing else, and every target must
 * tell of a fault as one plain thread does, however it is fed. */
#include "bzip2_streams.h"
#include "draw.h"
#include "ledger.h"
#include "texts.h"

#include <inttypes.h>
#include <stdio.h>

#define REFUSED(words, call) REQUIRE_FAILURE(LW_ERROR_ARGUMENT, words, call)

typedef enum feeding { FROM_MEMORY, THROUGH_PIPE, IN_PIECES, FEEDINGS } feeding;

typedef struct pipe_ends {
    const buffer *file;
    uint64_t state;
    int64_t read;
    int64_t most_read;
    buffer written;
    int64_t most_written;
} pipe_ends;

static pipe_ends open_pipe(const buffer *file, uint64_t seed) {
    return (pipe_ends){
        .file = file, .state = seed, .most_read = INT64_MAX, .most_written = INT64_MAX};
}

static int64_t read_pipe(void *user, void *bytes, int64_t room) {
    pipe_ends *ends = user;
    const int64_t offer = 1 + random_below(&ends->state, 1 << random_below(&ends->state, 20));
    const int64_t count = least(least(room, offer), ends->file->count - ends->read);
    memcpy(bytes, ends->file->bytes + ends->read, (size_t)count);
    ends->read += count;
    return ends->read > ends->most_read ? -1 : count;
}

static bool write_pipe(void *user, const void *bytes, int64_t count) {
    pipe_ends *ends = user;
    append(&ends->written, bytes, count);
    return ends->written.count <= ends->most_written;
}

/* A copy of just this size, so that the sanitizer sees a read past its end. */
static lw_bzip2_input piece_of(const buffer *file, int64_t begin, int64_t count) {
    void *bytes = memcpy(allocate((size_t)count), file->bytes + begin, (size_t)count);
    return (lw_bzip2_input){.bytes = bytes, .count = count};
}

static lw_status feed_pieces(lw_context *context, const buffer *file, uint64_t state,
                             lw_bzip2_output *output, lw_bzip2_report *report) {
    lw_bzip2_decoder *decoder = NULL;
    lw_status status = lw_bzip2_decoder_create(context, NULL, &decoder);
    const int64_t longest = 1 + file->count / (1 << random_below(&state, 6));
    for (int64_t done = 0; status == LW_OK && !report->ended;) {
        const int64_t count = least(random_below(&state, longest + 1), file->count - done);
        const lw_bzip2_input input = piece_of(file, done, count);
        done += count;
        const int64_t most = random_below(&state, 1 << random_below(&state, 24));
        const int64_t before = output->count;
        status = lw_bzip2_decode(decoder, &input, done == file->count, most, output, report);
        free((void *)input.bytes);
        assert_in_range(output->count - before, 0, most);
        REQUIRE(status != LW_OK || report->needs_input || report->ended ||
                    output->count - before == most,
                "it stopped for no reason");
        if (report->ended) {
            int64_t unused = -1;
            const void *bytes = lw_bzip2_decoder_unused(decoder, &unused);
            assert_int_equal(unused, done - report->input_bytes);
            assert_memory_equal(bytes, file->bytes + report->input_bytes, (size_t)unused);
        }
    }
    lw_bzip2_decoder_destroy(decoder);
    return status;
}

static outcome decode(lw_context *context, const buffer *file, feeding fed, uint64_t seed) {
    outcome got = {0};
    pipe_ends ends = open_pipe(file, seed);
    lw_bzip2_output output = {.write = fed == THROUGH_PIPE ? write_pipe : NULL, .user = &ends};
    ends.read = fed == FROM_MEMORY ? file->count : random_below(&seed, file->count + 1) / 2;
    lw_bzip2_input input = piece_of(file, 0, ends.read);
    input.read = fed == THROUGH_PIPE ? read_pipe : NULL;
    input.user = &ends;
    const lw_status status = fed == IN_PIECES
                                 ? feed_pieces(context, file, seed, &output, &got.report)
                                 : lw_bzip2_decompress(context, &input, &output, NULL, &got.report);
    REQUIRE(status == (got.report.fault == LW_BZIP2_NO_FAULT ? LW_OK : LW_ERROR_DATA), "%s",
            lw_last_error());
    got.contents = ends.written;
    append(&got.contents, output.bytes, output.count);
    assert_int_equal(got.report.output_bytes, got.contents.count);
    assert_int_equal(got.report.ended, status == LW_OK);
    lw_bzip2_output_free(context, &output);
    free((void *)input.bytes);
    return got;
}

/* `exactly` is false against libbz2, which writes a block before it checks the CRC, and does not
 * find a fault at the same bit. */
static void compare(const outcome *got, outcome wanted, bool exactly) {
    const lw_bzip2_fault fault = wanted.report.fault;
    if (exactly || fault == LW_BZIP2_NO_FAULT || fault == LW_BZIP2_NOT_BZIP2) {
        assert_int_equal(got->report.fault, fault);
        assert_int_equal(got->contents.count, wanted.contents.count);
    } else {
        assert_in_range(got->report.fault, LW_BZIP2_TRUNCATED, LW_BZIP2_DAMAGED);
        assert_in_range(got->contents.count, 0, wanted.contents.count);
    }
    REQUIRE(memcmp(got->contents.bytes, wanted.contents.bytes, (size_t)got->contents.count) == 0,
            "the contents differ");
    assert_int_equal(got->report.streams, wanted.report.streams);
    assert_int_equal(got->report.input_bytes, wanted.report.input_bytes);
    assert_int_equal(got->report.trailing_garbage, wanted.report.trailing_garbage);
    free(wanted.contents.bytes);
}

/* Frees the file, and returns its fault. */
static lw_bzip2_fault check_file(const session *on, buffer file, uint64_t *state) {
    const feeding fed = (feeding)random_below(state, FEEDINGS);
    const outcome got = decode(on->context, &file, fed, random_bits(state));
    compare(&got, read_with_libbz2(&file), false);
    if (got.report.fault != LW_BZIP2_NO_FAULT) {
        lw_context_options options;
        lw_context_options_init(&options);
        options.threads = 1;
        options.max_isa = LW_ISA_BASELINE;
        lw_context *plain = NULL;
        REQUIRE_OK(lw_context_create(&options, &plain));
        compare(&got, decode(plain, &file, FROM_MEMORY, 0), true);
        lw_context_destroy(plain);
    }
    free(got.contents.bytes);
    free(file.bytes);
    return got.report.fault;
}

/* False if the session leaves the case out. */
static bool begin_case(const session *on, int64_t index, uint64_t *state) {
    char text[32];
    (void)snprintf(text, sizeof text, "case %" PRId64, index);
    set_current_case(text);
    *state = scramble(on->seed) + scramble((uint64_t)index);
    return index % on->every == 0 && (on->only_case < 0 || index == on->only_case);
}

static int64_t cases(const session *on, int64_t usual) {
    const int64_t small = on->tier == SMALL ? usual / 12 : usual;
    return on->rounds * (on->kind == SERIAL ? small / 2 : small);
}

static void append_text(buffer *file, uint64_t *state, int64_t count, int level) {
    uint8_t *text = allocate((size_t)count);
    const int64_t kind = random_below(state, TEXT_KINDS + 3);
    if (kind < TEXT_KINDS && count > 0) {
        text_kinds[kind].write(state, text, count);
    }
    /* Noise, or runs of bytes that equal their own counts, or the longest run's. */
    for (int64_t done = 0; kind >= TEXT_KINDS && done < count;) {
        static const uint8_t awkward[] = {0, 1, 2, 251};
        const bool noise = kind == TEXT_KINDS;
        const int64_t length = noise ? 1 : 1 + random_below(state, 8 << random_below(state, 10));
        memset(text + done, noise ? (int)random_bits(state) : awkward[random_below(state, 4)],
               (size_t)least(length, count - done));
        done += length;
    }
    append_compressed(file, text, count, level);
    free(text);
}

static buffer drawn_file(uint64_t *state, int octave) {
    buffer file = {0};
    do {
        const int level = random_below(state, 2) == 0 ? 1 : 1 + (int)random_below(state, 9);
        append_text(&file, state, size_in_octave(state, octave), level);
        octave = (int)random_below(state, octave + 1);
    } while (random_below(state, 3) == 0);
    return file;
}

static void drawn_texts(const session *on) {
    const int octaves = on->tier == SMALL ? 16 : on->tier == NORMAL ? 19 : 22;
    uint64_t state = 0;
    for (int64_t index = 0; index < on->rounds * (int64_t)octaves; index++) {
        if (begin_case(on, index, &state)) {
            const buffer file = drawn_file(&state, (int)(index % octaves));
            assert_int_equal(check_file(on, file, &state), LW_BZIP2_NO_FAULT);
        }
    }
}

/* More blocks than a round takes, with empty streams among them. */
static void many_streams(const session *on) {
    uint64_t state = on->seed;
    buffer file = {0};
    for (int stream = 0; stream < (gpu_is_stand_in ? 6 : 400); stream++) {
        append_text(&file, &state, random_below(&state, 4) * 25, 1);
    }
    assert_int_equal(check_file(on, file, &state), LW_BZIP2_NO_FAULT);
}

static void mutations(const session *on) {
    uint64_t state = 0;
    for (int64_t index = 0; index < cases(on, 320); index++) {
        if (!begin_case(on, index, &state)) {
            continue;
        }
        buffer file = drawn_file(&state, (int)random_below(&state, 13));
        const int64_t at =
            random_below(&state, index % 3 == 0 ? least(file.count, 60) : file.count);
        switch (random_below(&state, 8)) {
        case 0:
            file.count = at;
            break;
        case 1:
            memmove(file.bytes + at, file.bytes + at + 1, (size_t)(--file.count - at));
            break;
        case 2:
            memset(file.bytes + at, (int)random_below(&state, 2) * 255, (size_t)(file.count - at));
            break;
        default:
            file.bytes[at] ^= (uint8_t)(1 << random_below(&state, 8));
        }
        check_file(on, file, &state);
    }
}

static void ends_of_files(const session *on) {
    static const struct {
        const char *after;
        int count; /* of its bytes, or if negative, of the stream's that are cut */
        lw_bzip2_fault fault;
    } ends[] = {{"\0\0\0\0\0", 5, LW_BZIP2_NO_FAULT}, {"BZh0", 4, LW_BZIP2_NO_FAULT},
                {"x", 1, LW_BZIP2_NO_FAULT},          {"BZ", 2, LW_BZIP2_TRUNCATED},
                {"BZh9x", 5, LW_BZIP2_DAMAGED},       {"", -1, LW_BZIP2_TRUNCATED},
                {"", -8, LW_BZIP2_TRUNCATED},         {"", -12, LW_BZIP2_TRUNCATED},
                {"", -25, LW_BZIP2_TRUNCATED},        {"", -1000, LW_BZIP2_TRUNCATED}};
    uint64_t state = on->seed;
    for (int i = 0; i < COUNT_OF(ends); i++) {
        buffer file = {0};
        append_compressed(&file, "the contents", 12, 9);
        append(&file, ends[i].after, greatest(0, ends[i].count));
        file.count = greatest(0, file.count + least(0, ends[i].count));
        assert_int_equal(check_file(on, file, &state), ends[i].fault);
    }
}

static forged_block with_lengths(int alphabet, int length, const uint16_t *symbols, int64_t count) {
    forged_block block = {.alphabet = alphabet, .tables = 2, .symbols = symbols, .count = count};
    memset(block.lengths, length, sizeof block.lengths);
    return block;
}

static lw_bzip2_fault check_forged(const session *on, const forged_block *block, int copies,
                                   int level) {
    buffer file = {0};
    uint64_t state = on->seed + (uint64_t)block->count;
    append_forged(&file, block, copies, level);
    return check_file(on, file, &state);
}

/* Codes that are incomplete or too many, and last columns that are no transform. */
static void forged_codes(const session *on) {
    enum { MOST = 6000 };
    uint16_t symbols[MOST];
    uint64_t state = 0;
    for (int64_t index = 0; index < cases(on, 96); index++) {
        if (!begin_case(on, index, &state)) {
            continue;
        }
        const int alphabet = 3 + (int)random_below(&state, 1 << random_below(&state, 9));
        const int64_t count = 1 + random_below(&state, MOST >> random_below(&state, 8));
        forged_block block = with_lengths(alphabet, 0, symbols, count);
        block.tables = 2 + (int)random_below(&state, FORGED_TABLES - 1);
        block.randomised = index % 3 == 0;
        block.row = (int)random_below(&state, count + 1);
        for (int table = 0; table < block.tables; table++) {
            const int64_t fitting = 64 - __builtin_clzll((uint64_t)alphabet - 1);
            const int64_t shortest =
                index % 8 == 7 ? fitting - 1 : fitting + random_below(&state, 21 - fitting);
            for (int symbol = 0; symbol < alphabet; symbol++) {
                block.lengths[table][symbol] =
                    (uint8_t)(shortest + random_below(&state, 21 - shortest));
            }
        }
        for (int64_t i = 0; i < count; i++) {
            const bool ends_run = i % 5 == 4 && alphabet > 3;
            symbols[i] = (uint16_t)(ends_run ? 2 : random_below(&state, alphabet - 1));
        }
        check_forged(on, &block, 1 + (int)(index % 2), 1);
    }
}

static void rare_headers(const session *on) {
    const uint16_t symbols[] = {2, 3, 0, 2, 4, 1, 3};
    forged_block block = with_lengths(6, 20, symbols, COUNT_OF(symbols));
    block.spare_selectors = 32766;
    assert_int_equal(check_forged(on, &block, 2, 9), LW_BZIP2_NO_FAULT);
    block = with_lengths(6, 3, symbols, COUNT_OF(symbols));
    block.idle_steps = 5000;
    assert_int_equal(check_forged(on, &block, 1, 9), LW_BZIP2_NO_FAULT);
    block.spare_selectors = -1;
    assert_int_equal(check_forged(on, &block, 1, 9), LW_BZIP2_DAMAGED);
}

/* Past 4 MiB, a block is refused rather than kept until it ends. */
static void endless_header(const session *on) {
    enum { AMONG_STEPS = 40 };
    const uint16_t symbols[] = {2};
    forged_block block = with_lengths(4, 2, symbols, 1);
    block.idle_steps = 100;
    uint64_t state = on->seed;
    for (int too_long = 0; too_long < 2; too_long++) {
        buffer file = {0};
        append_forged(&file, &block, 1, 9);
        const uint8_t steps = file.bytes[AMONG_STEPS];
        for (file.count = AMONG_STEPS; file.count < (too_long ? 5 << 20 : 5000);) {
            append(&file, &steps, 1);
        }
        assert_int_equal(check_file(on, file, &state),
                         too_long ? LW_BZIP2_DAMAGED : LW_BZIP2_TRUNCATED);
    }
}

/* One byte, `length` times, as digits. */
static forged_block one_run(int64_t length, uint16_t *symbols) {
    int64_t count = 0;
    for (; length > 0; length = (length - 1) / 2) {
        symbols[count++] = (uint16_t)((length - 1) % 2);
    }
    return with_lengths(3, 2, symbols, count);
}

static void lengths_of_blocks(const session *on) {
    static const struct {
        int64_t length;
        int level;
        lw_bzip2_fault fault;
    } blocks[] = {
        {100000, 1, LW_BZIP2_NO_FAULT}, {100001, 1, LW_BZIP2_DAMAGED},
        {900001, 9, LW_BZIP2_DAMAGED},  {INT64_MAX, 9, LW_BZIP2_DAMAGED},
        {0, 9, LW_BZIP2_DAMAGED},       {64, 9, LW_BZIP2_DAMAGED}, /* a count is missing */
        {900000, 9, LW_BZIP2_NO_FAULT}};
    for (int i = 0; i < COUNT_OF(blocks) - gpu_is_stand_in; i++) {
        uint16_t symbols[64];
        forged_block block = one_run(blocks[i].length, symbols);
        block.randomised = blocks[i].length == 900000;
        assert_int_equal(check_forged(on, &block, 1, blocks[i].level), blocks[i].fault);
    }
}

/* With 256 codes of 8 bits, a block's symbols can spell any bytes but 255. */
static buffer spelling(const buffer *bytes, int repeats, int copies) {
    const int64_t count = bytes->count * repeats;
    uint16_t *symbols = allocate((size_t)count * sizeof *symbols);
    for (int64_t i = 0; i < count; i++) {
        symbols[i] = bytes->bytes[i % bytes->count];
    }
    const forged_block block = with_lengths(256, 8, symbols, count);
    buffer file = {0};
    append_forged(&file, &block, copies, 9);
    free(symbols);
    return file;
}

static void check_spelling(const session *on, const buffer *bytes, int repeats, int copies) {
    uint64_t state = on->seed + (uint64_t)(bytes->count * repeats);
    assert_int_equal(check_file(on, spelling(bytes, repeats, copies), &state), LW_BZIP2_NO_FAULT);
}

/* If each false mark cost a round, or a search of the rest, the stuffed ones would seem to hang. */
static void false_marks(const session *on) {
    const buffer marks = {(uint8_t *)"1AY&SY\x17rE8P\x90", 12, 0};
    const buffer block_mark = {marks.bytes, 6, 0};
    buffer stream = {0};
    append_compressed(&stream, "hidden", 6, 9);
    check_spelling(on, &marks, 1, gpu_is_stand_in ? 2 : 150);
    check_spelling(on, &stream, 2, 2);
    if (!gpu_is_stand_in) {
        check_spelling(on, &block_mark, on->tier == SMALL ? 1000 : 100000, 2);
        check_spelling(on, &stream, on->tier == SMALL ? 100 : 10000, 2);
    }
    free(stream.bytes);
}

/* Frees the file, which is sound. Nothing says that its last piece is the last. */
static void check_trickle(const session *on, buffer file, int64_t piece) {
    lw_bzip2_options options;
    lw_bzip2_options_init(&options);
    options.one_stream = true;
    lw_bzip2_decoder *decoder = NULL;
    REQUIRE_OK(lw_bzip2_decoder_create(on->context, &options, &decoder));
    lw_bzip2_output output = {0};
    outcome got = {0};
    for (int64_t done = 0; done < file.count; done += piece) {
        const lw_bzip2_input input = {.bytes = file.bytes + done,
                                      .count = least(piece, file.count - done)};
        REQUIRE_OK(lw_bzip2_decode(decoder, &input, false, INT64_MAX, &output, &got.report));
        assert_int_equal(got.report.ended, done + piece >= file.count);
    }
    append(&got.contents, output.bytes, output.count);
    compare(&got, read_with_libbz2(&file), true);
    free(got.contents.bytes);
    lw_bzip2_output_free(on->context, &output);
    lw_bzip2_decoder_destroy(decoder);
    free(file.bytes);
}

/* If each false mark had its block opened again, this would seem to hang. */
static void trickled_marks(const session *on) {
    const buffer marks = {(uint8_t *)"1AY&SY\x17rE8P\x90", 12, 0};
    check_trickle(on, spelling(&marks, gpu_is_stand_in ? 100 : 30000, 2), 7);
    const uint16_t symbols[] = {2, 3, 0, 2, 4, 1, 3};
    forged_block block = with_lengths(6, 3, symbols, COUNT_OF(symbols));
    block.tables = 3;
    block.marks = 20;
    block.idle_steps = 8;
    for (int piece = 1; piece < 24; piece += gpu_is_stand_in ? 11 : 1) {
        buffer file = {0};
        append_forged(&file, &block, 2, 9);
        check_trickle(on, file, piece);
    }
}

static bool count_fills(void *user, const void *bytes, int64_t count) {
    const uint8_t *filled = bytes;
    *(int64_t *)user += count;
    return filled[0] == UINT8_MAX && memcmp(filled, filled + 1, (size_t)count - 1) == 0;
}

/* Each block is 900,000 bytes of 255, which expand to 46 MB. */
static void huge_blocks(const session *on) {
    enum { COPIES = 6, EXPANDED = 900000 / 5 * 259 };
    if (on->tier == SMALL) {
        skip_because("it needs --size normal");
    }
    uint16_t symbols[64] = {256};
    const int64_t digits = one_run(899999, symbols + 1).count;
    const forged_block block = with_lengths(258, 9, symbols, 1 + digits);
    buffer file = {0};
    append_forged(&file, &block, COPIES, 9);
    lw_context_options plain = on->options;
    plain.threads = 2;
    lw_context *context = NULL;
    REQUIRE_OK(lw_context_create(&plain, &context));
    int64_t written = 0;
    lw_bzip2_output output = {.write = count_fills, .user = &written};
    const lw_bzip2_input input = {.bytes = file.bytes, .count = file.count};
    lw_bzip2_options options;
    lw_bzip2_options_init(&options);
    options.max_size = (int64_t)COPIES * EXPANDED - 1;
    lw_bzip2_report report;
    REQUIRE_FAILURE(LW_ERROR_DATA, "max_size",
                    lw_bzip2_decompress(context, &input, &output, &options, &report));
    assert_int_equal(report.fault, LW_BZIP2_TOO_LARGE);
    assert_int_equal(written, (int64_t)(COPIES - 1) * EXPANDED);
    lw_context_info info;
    REQUIRE_OK(lw_context_describe(context, &info));
    REQUIRE(on->kind == HOST_ARRAYS || info.scratch_held < 2 * (size_t)EXPANDED,
            "it holds %zu bytes", info.scratch_held);
    lw_context_destroy(context);
    free(file.bytes);
}

static void one_stream_and_exact_size(const session *on) {
    buffer file = {0};
    append_compressed(&file, "first", 5, 9);
    const int64_t first = file.count;
    append_compressed(&file, "second", 6, 9);
    lw_bzip2_options options;
    lw_bzip2_options_init(&options);
    options.one_stream = true;
    options.max_size = 5;
    lw_bzip2_decoder *decoder = NULL;
    REQUIRE_OK(lw_bzip2_decoder_create(on->context, &options, &decoder));
    lw_bzip2_output output = {0};
    for (int64_t done = 1; done <= file.count; done++) {
        const lw_bzip2_input input = {.bytes = file.bytes + done - 1, .count = 1};
        lw_bzip2_report report;
        REQUIRE_OK(lw_bzip2_decode(decoder, &input, false, INT64_MAX, &output, &report));
        assert_int_equal(report.ended, done >= first);
        assert_int_equal(report.needs_input, done < first);
    }
    int64_t unused = 0;
    assert_memory_equal(lw_bzip2_decoder_unused(decoder, &unused), file.bytes + first,
                        (size_t)(file.count - first));
    assert_int_equal(unused, file.count - first);
    assert_int_equal(output.count, 5);
    assert_memory_equal(output.bytes, "first", 5);
    lw_bzip2_output_free(on->context, &output);
    lw_bzip2_decoder_destroy(decoder);
    free(file.bytes);
}

static void failing_ends(const session *on) {
    uint64_t state = 1;
    buffer file = {0};
    for (int stream = 0; stream < (gpu_is_stand_in ? 1 : 200); stream++) {
        append_text(&file, &state, 100, 1);
    }
    for (int writing = 0; writing < 2; writing++) {
        pipe_ends ends = open_pipe(&file, 2);
        *(writing ? &ends.most_written : &ends.most_read) = 10;
        const lw_bzip2_input input = {.read = read_pipe, .user = &ends};
        lw_bzip2_output output = {.write = write_pipe, .user = &ends};
        REQUIRE_FAILURE(LW_ERROR_CANCELLED, writing ? "output->write" : "input->read",
                        lw_bzip2_decompress(on->context, &input, &output, NULL, NULL));
        free(ends.written.bytes);
    }
    assert_int_equal(check_file(on, file, &state), LW_BZIP2_NO_FAULT);
}

/* Each allocation fails in turn. Once none does, the same call again makes none. */
static void allocations(const session *on) {
    buffer file = {0};
    append_compressed(&file, "the contents", 12, 9);
    for (int64_t doomed = 0, made = 1; doomed <= made; doomed++) {
        ledger book;
        const lw_context_options options = ledger_open(&book, on);
        lw_context *context = NULL;
        REQUIRE_OK(lw_context_create(&options, &context));
        const int64_t before = book.made;
        book.doomed = before + doomed;
        lw_bzip2_output output = {0};
        lw_bzip2_report report = {0};
        const lw_status status = feed_pieces(context, &file, 1, &output, &report);
        made = book.made - before;
        assert_int_equal(status, doomed < made ? LW_ERROR_MEMORY : LW_OK);
        for (int again = 0; status == LW_OK && again < 2; again++) {
            book.doomed = again == 0 ? -1 : book.made;
            free(decode(context, &file, THROUGH_PIPE, 1).contents.bytes);
        }
        lw_bzip2_output_free(context, &output);
        ledger_close(&book, context);
    }
    free(file.bytes);
}

static void bad_arguments(const session *on) {
    lw_context *context = on->context;
    const lw_bzip2_input input = {.bytes = "BZx", .count = 3};
    lw_bzip2_output output = {0};
    lw_bzip2_options options;
    lw_bzip2_options_init(&options);
    options.max_size = -1;
    lw_bzip2_decoder *decoder = NULL;
    REFUSED("max_size", lw_bzip2_decompress(context, &input, &output, &options, NULL));
    REFUSED("max_size", lw_bzip2_decoder_create(context, &options, &decoder));
    REFUSED("context", lw_bzip2_decompress(NULL, &input, &output, NULL, NULL));
    REFUSED("input", lw_bzip2_decompress(context, NULL, &output, NULL, NULL));
    REFUSED("output", lw_bzip2_decompress(context, &input, NULL, NULL, NULL));
    REFUSED("decoder", lw_bzip2_decode(NULL, &input, true, 0, &output, NULL));
    lw_cancel(context);
    REQUIRE_FAILURE(LW_ERROR_CANCELLED, "cancel",
                    lw_bzip2_decompress(context, &input, &output, NULL, NULL));
    REQUIRE_OK(lw_bzip2_decoder_create(context, NULL, &decoder));
    REFUSED("max_length", lw_bzip2_decode(decoder, &input, true, -1, &output, NULL));
    REQUIRE_FAILURE(LW_ERROR_DATA, "not bzip2",
                    lw_bzip2_decode(decoder, &input, false, 0, &output, NULL));
    REFUSED("failed", lw_bzip2_decode(decoder, &input, true, 0, &output, NULL));
    lw_bzip2_decoder_destroy(decoder);
}

const test bzip2_decode_tests[] = {
    {"bzip2.decode.drawn_texts", drawn_texts, CPU | HOST_ARRAYS},
    {"bzip2.decode.many_streams", many_streams, CPU | HOST_ARRAYS},
    {"bzip2.decode.mutations", mutations, CPU | HOST_ARRAYS},
    {"bzip2.decode.ends_of_files", ends_of_files, THREADED | HOST_ARRAYS},
    {"bzip2.decode.forged_codes", forged_codes, THREADED | HOST_ARRAYS},
    {"bzip2.decode.rare_headers", rare_headers, THREADED | HOST_ARRAYS},
    {"bzip2.decode.endless_header", endless_header, THREADED},
    {"bzip2.decode.lengths_of_blocks", lengths_of_blocks, THREADED | HOST_ARRAYS},
    {"bzip2.decode.false_marks", false_marks, CPU | HOST_ARRAYS},
    {"bzip2.decode.trickled_marks", trickled_marks, THREADED | HOST_ARRAYS},
    {"bzip2.decode.huge_blocks", huge_blocks, THREADED | HOST_ARRAYS},
    {"bzip2.decode.one_stream_and_exact_size", one_stream_and_exact_size, THREADED | HOST_ARRAYS},
    {"bzip2.decode.failing_ends", failing_ends, CPU | HOST_ARRAYS},
    {"bzip2.decode.allocations", allocations, THREADED | HOST_ARRAYS},
    {"bzip2.decode.bad_arguments", bad_arguments, THREADED | HOST_ARRAYS},
    {0}};
