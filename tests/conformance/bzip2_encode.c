/* The bzip2 encoder. libbz2 must read what it writes, and must not write much less. */
#include "draw.h"
#include "lanewise/bzip2.h"
#include "ledger.h"
#include "texts.h"

#include <bzlib.h>
#include <inttypes.h>
#include <stdio.h>

#define REFUSED(words, call) REQUIRE_FAILURE(LW_ERROR_ARGUMENT, words, call)

enum { LEVEL_1_BLOCK = 99981 };

typedef struct sample {
    uint8_t *bytes;
    int64_t count;
    int level;
} sample;

/* Both ends of a pipe that gives uneven amounts, and may fail or cancel after some bytes. */
typedef struct pipe_ends {
    const sample *data;
    uint64_t state;
    int64_t read;
    bool drained;
    int64_t most_read;
    lw_context *cancels; /* instead of failing to read */
    uint8_t *written;
    int64_t written_count;
    int64_t most_written;
} pipe_ends;

static int64_t room_for(int64_t count) {
    return count + count / 50 + 1000;
}

static pipe_ends open_pipe(const sample *data, uint64_t seed) {
    const int64_t room = room_for(data->count);
    return (pipe_ends){.data = data,
                       .state = seed,
                       .most_read = INT64_MAX,
                       .written = allocate((size_t)room),
                       .most_written = room};
}

static int64_t read_pipe(void *user, void *bytes, int64_t room) {
    pipe_ends *ends = user;
    if (ends->read >= ends->most_read && ends->cancels != NULL) {
        lw_cancel(ends->cancels);
        ends->most_read = INT64_MAX;
    }
    if (ends->read >= ends->most_read || ends->drained) {
        return -1;
    }
    const int64_t offer = 1 + random_below(&ends->state, 1 << random_below(&ends->state, 20));
    const int64_t count = least(least(room, offer), ends->data->count - ends->read);
    memcpy(bytes, ends->data->bytes + ends->read, (size_t)count);
    ends->read += count;
    ends->drained = count == 0;
    return count;
}

static bool write_pipe(void *user, const void *bytes, int64_t count) {
    pipe_ends *ends = user;
    if (ends->written_count + count > ends->most_written) {
        return false;
    }
    memcpy(ends->written + ends->written_count, bytes, (size_t)count);
    ends->written_count += count;
    return true;
}

static lw_bzip2_options at_level(int level) {
    lw_bzip2_options options;
    lw_bzip2_options_init(&options);
    options.level = level;
    return options;
}

static lw_status compress_memory(lw_context *context, const sample *data, lw_bzip2_output *output) {
    const lw_bzip2_options options = at_level(data->level);
    const lw_bzip2_input input = {.bytes = data->bytes, .count = data->count};
    return lw_bzip2_compress(context, &input, output, &options);
}

static lw_status compress_pipe(lw_context *context, pipe_ends *ends) {
    const lw_bzip2_options options = at_level(ends->data->level);
    const lw_bzip2_input input = {ends->data->bytes, ends->read, read_pipe, ends};
    lw_bzip2_output output = {.write = write_pipe, .user = ends};
    return lw_bzip2_compress(context, &input, &output, &options);
}

static lw_status feed_pieces(lw_bzip2_encoder *encoder, const sample *data, uint64_t state,
                             lw_bzip2_output *output) {
    const int64_t longest = 1 + data->count / (1 << random_below(&state, 8));
    lw_status status = LW_OK;
    bool last = false;
    for (int64_t done = 0; status == LW_OK && !last;) {
        const sample piece = {data->bytes + done,
                              least(random_below(&state, longest + 1), data->count - done), 0};
        done += piece.count;
        last = done == data->count && random_below(&state, 2) == 0;
        pipe_ends ends = {.data = &piece, .state = random_bits(&state), .most_read = INT64_MAX};
        const bool piped = random_below(&state, 3) == 0;
        ends.read = piped ? random_below(&state, piece.count + 1) : piece.count;
        const lw_bzip2_input input = {piece.bytes, ends.read, piped ? read_pipe : NULL, &ends};
        status = lw_bzip2_encode(encoder, &input, last, output);
    }
    return status;
}

static lw_status compress_pieces(lw_context *context, const sample *data, uint64_t seed,
                                 lw_bzip2_output *output) {
    const lw_bzip2_options options = at_level(data->level);
    lw_bzip2_encoder *encoder = NULL;
    lw_status status = lw_bzip2_encoder_create(context, &options, &encoder);
    if (status == LW_OK) {
        status = feed_pieces(encoder, data, seed, output);
    }
    lw_bzip2_encoder_destroy(encoder);
    return status;
}

static void check_with_libbz2(const sample *data, const uint8_t *stream, int64_t bytes) {
    char *buffer = allocate((size_t)room_for(data->count));
    bz_stream reader = {.next_in = (char *)stream,
                        .avail_in = (unsigned)bytes,
                        .next_out = buffer,
                        .avail_out = (unsigned)data->count + 1};
    assert_int_equal(BZ2_bzDecompressInit(&reader, 0, 0), BZ_OK);
    assert_int_equal(BZ2_bzDecompress(&reader), BZ_STREAM_END);
    BZ2_bzDecompressEnd(&reader);
    REQUIRE(reader.avail_in == 0, "something follows the first stream");
    REQUIRE(reader.avail_out == 1 && memcmp(buffer, data->bytes, (size_t)data->count) == 0,
            "the contents differ");
    assert_int_equal(stream[3], '0' + data->level);

    unsigned theirs = (unsigned)room_for(data->count);
    assert_int_equal(BZ2_bzBuffToBuffCompress(buffer, &theirs, (char *)data->bytes,
                                              (unsigned)data->count, data->level, 0, 0),
                     BZ_OK);
    REQUIRE(bytes * 100 <= (int64_t)theirs * 101, "%" PRId64 " bytes, and libbz2's are %u", bytes,
            theirs);
    free(buffer);
}

typedef enum feeding { FROM_MEMORY, THROUGH_PIPE, IN_PIECES, FEEDINGS } feeding;

/* However it is fed, the target must write what one plain thread does. */
static void check_sample(const session *on, const sample *data, feeding fed, uint64_t seed) {
    lw_context_options options;
    lw_context_options_init(&options);
    options.threads = 1;
    options.max_isa = LW_ISA_BASELINE;
    lw_context *plain = NULL;
    lw_bzip2_output wanted = {0};
    REQUIRE_OK(lw_context_create(&options, &plain));
    REQUIRE_OK(compress_memory(plain, data, &wanted));
    check_with_libbz2(data, wanted.bytes, wanted.count);

    lw_bzip2_output output = {0};
    pipe_ends ends = open_pipe(data, seed);
    ends.read = seed % 2 == 0 ? 0 : random_below(&ends.state, data->count + 1);
    REQUIRE_OK(fed == FROM_MEMORY    ? compress_memory(on->context, data, &output)
               : fed == THROUGH_PIPE ? compress_pipe(on->context, &ends)
                                     : compress_pieces(on->context, data, seed, &output));
    assert_int_equal(fed == THROUGH_PIPE ? ends.written_count : output.count, wanted.count);
    REQUIRE(memcmp(fed == THROUGH_PIPE ? ends.written : output.bytes, wanted.bytes,
                   (size_t)wanted.count) == 0,
            "the bytes differ from one plain thread's");
    free(ends.written);
    lw_bzip2_output_free(on->context, &output);
    lw_bzip2_output_free(plain, &wanted);
    lw_context_destroy(plain);
}

static void write_noise(uint64_t *state, uint8_t *text, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        text[i] = (uint8_t)random_bits(state);
    }
}

/* Runs whose lengths lie around those at which their code changes. */
static void write_awkward_runs(uint64_t *state, uint8_t *text, int64_t count) {
    static const int lengths[] = {1, 4, 4, 16, 64, 255, 259, 510, 9000};
    for (int64_t done = 0; done < count;) {
        const int around = lengths[random_below(state, COUNT_OF(lengths) - (done % 16 != 0))];
        const int64_t length = least(around - 1 + random_below(state, 3), count - done);
        memset(text + done, (int)random_below(state, 4) * 85, (size_t)length);
        done += length;
    }
}

/* Runs one case, unless the session leaves it out. */
static void check_kind(const session *on, int64_t index, text_kind kind, int64_t count, int level) {
    if (index % on->every != 0 || (on->only_case >= 0 && index != on->only_case)) {
        return;
    }
    uint64_t state = on->seed + (uint64_t)index;
    const feeding fed = (feeding)random_below(&state, FEEDINGS);
    char text[128];
    (void)snprintf(text, sizeof text, "case %" PRId64 ": %" PRId64 " bytes of %s, level %d, fed %d",
                   index, count, kind.name, level, fed);
    set_current_case(text);
    const sample data = {allocate((size_t)count), count, level};
    if (count > 0) {
        kind.write(&state, data.bytes, count);
    }
    check_sample(on, &data, fed, random_bits(&state));
    free(data.bytes);
}

static const text_kind noise = {"noise", write_noise};
static const text_kind awkward_runs = {"awkward runs", write_awkward_runs};

static bool is_slow(const session *on) {
    return gpu_is_stand_in || on->tier == SMALL;
}

static void drawn_texts(const session *on) {
    const int octaves = is_slow(on) ? 15 : on->tier == NORMAL ? 19 : 23;
    const int each = on->rounds * (is_slow(on) ? 1 : 3);
    uint64_t state = on->seed;
    for (int64_t index = 0; index < (int64_t)octaves * each; index++) {
        const int64_t which = random_below(&state, TEXT_KINDS + 3);
        const text_kind kind = which < TEXT_KINDS    ? text_kinds[which]
                               : which == TEXT_KINDS ? noise
                                                     : awkward_runs;
        const int level = index % 2 == 0 ? 1 : 1 + (int)random_below(&state, 9);
        check_kind(on, index, kind, size_in_octave(&state, (int)(index % octaves)), level);
    }
    check_kind(on, (int64_t)octaves * each, noise, 0, 9);
}

/* No two neighbours are equal, except in a last run of up to 300. */
static void write_block_end(uint64_t *state, uint8_t *text, int64_t count) {
    const int64_t run_start = least(count, LEVEL_1_BLOCK - random_below(state, 7));
    for (int64_t i = 0; i < run_start; i++) {
        text[i] = (uint8_t)(i % 2 * 128 + random_below(state, 128));
    }
    memset(text + run_start, 7, (size_t)(count - run_start));
}

static void ends_of_blocks(const session *on) {
    static const int beyond[] = {0, 1, 300, -1, 2, 3, 4, 5, 249, 254, 255};
    for (int i = 0; i < (is_slow(on) ? 1 : COUNT_OF(beyond)); i++) {
        const int64_t count = LEVEL_1_BLOCK + beyond[is_slow(on) ? on->seed % 3 : (uint64_t)i];
        check_kind(on, i, (text_kind){"a block's end", write_block_end}, count, 1);
    }
}

static void write_long_runs(uint64_t *state, uint8_t *text, int64_t count) {
    for (int64_t done = 0; done < count;) {
        const int64_t length = least(random_below(state, 200000), count - done);
        memset(text + done, (int)random_bits(state), (size_t)length);
        done += length;
    }
}

/* A block then spans several of the pieces in which either device takes its input. */
static void long_runs(const session *on) {
    const int64_t count = on->tier >= LARGE ? 150000000 : 5500000;
    for (int i = 0; i < (is_slow(on) ? 1 : 2); i++) {
        check_kind(on, i, (text_kind){"long runs", write_long_runs}, count, 1);
    }
}

/* A block of noise has the most selectors that there can be. */
static void full_block(const session *on) {
    if (is_slow(on)) {
        skip_because("it needs --size normal");
    }
    check_kind(on, 0, noise, 900000, 9);
}

/* Numbered rows, whose few kinds of group leave some of the first tables without any. */
static void write_rows(uint64_t *state, uint8_t *text, int64_t count) {
    for (int64_t done = 0, row = random_below(state, 100000); done < count; row++) {
        char line[64];
        const int length =
            snprintf(line, sizeof line, "%08" PRIx64 ": %" PRId64 "\n", row * 16, row % 7);
        memcpy(text + done, line, (size_t)least(length, count - done));
        done += length;
    }
}

static void regular_rows(const session *on) {
    uint64_t state = on->seed;
    for (int64_t i = 0; i < (int64_t)on->rounds * (is_slow(on) ? 1 : 6); i++) {
        const int64_t count = size_in_octave(&state, is_slow(on) ? 15 : 13 + (int)(i % 6));
        check_kind(on, i, (text_kind){"rows", write_rows}, count, 9);
    }
}

static sample some_runs(int64_t count) {
    uint64_t state = 1;
    const sample data = {allocate((size_t)count), count, 1};
    write_awkward_runs(&state, data.bytes, count);
    return data;
}

static void failing_ends(const session *on) {
    const sample data = some_runs(gpu_is_stand_in ? 20000 : 9000000);
    enum { READING, CANCELLING, WRITING, WAYS };
    static const char *const words[WAYS] = {"input->read", "cancel", "output->write"};
    for (int way = 0; way < WAYS; way++) {
        pipe_ends ends = open_pipe(&data, 2);
        ends.most_read = way == WRITING ? INT64_MAX : data.count / 2;
        ends.cancels = way == CANCELLING ? on->context : NULL;
        ends.most_written = way == WRITING ? 10 : ends.most_written;
        REQUIRE_FAILURE(LW_ERROR_CANCELLED, words[way], compress_pipe(on->context, &ends));
        free(ends.written);
    }
    check_sample(on, &(sample){data.bytes, 1000, 1}, THROUGH_PIPE, 0);
    free(data.bytes);
}

static void allocations(const session *on) {
    const sample data = some_runs(3000);
    for (int64_t doomed = 0, made = 1; doomed <= made; doomed++) {
        ledger book;
        const lw_context_options options = ledger_open(&book, on);
        lw_context *context = NULL;
        REQUIRE_OK(lw_context_create(&options, &context));
        const int64_t before = book.made;
        book.doomed = before + doomed;
        lw_bzip2_output output = {0};
        const lw_status status = compress_pieces(context, &data, 1, &output);
        made = book.made - before;
        assert_int_equal(status, doomed < made ? LW_ERROR_MEMORY : LW_OK);
        if (status == LW_OK) {
            book.doomed = book.made;
            output.count = 0;
            REQUIRE_OK(compress_memory(context, &data, &output));
            check_with_libbz2(&data, output.bytes, output.count);
        }
        lw_bzip2_output_free(context, &output);
        ledger_close(&book, context);
    }
    free(data.bytes);
}

static void bad_arguments(const session *on) {
    lw_context *context = on->context;
    const lw_bzip2_input input = {.bytes = "abc", .count = 3};
    lw_bzip2_output output = {0};
    for (int level = 0; level <= 10; level += 10) {
        const lw_bzip2_options options = at_level(level);
        REFUSED("level", lw_bzip2_compress(context, &input, &output, &options));
    }
    REFUSED("context", lw_bzip2_compress(NULL, &input, &output, NULL));
    REFUSED("input", lw_bzip2_compress(context, NULL, &output, NULL));
    REFUSED("output", lw_bzip2_compress(context, &input, NULL, NULL));
    REFUSED("input->bytes",
            lw_bzip2_compress(context, &(lw_bzip2_input){.count = 1}, &output, NULL));
    REFUSED("input->count",
            lw_bzip2_compress(context, &(lw_bzip2_input){.count = -1}, &output, NULL));
    REFUSED("output->count",
            lw_bzip2_compress(context, &input, &(lw_bzip2_output){.count = 1}, NULL));
    assert_null(output.bytes);

    lw_bzip2_encoder *encoder = NULL;
    REFUSED("encoder", lw_bzip2_encode(NULL, &input, true, &output));
    REQUIRE_OK(lw_bzip2_encoder_create(context, NULL, &encoder));
    REFUSED("input", lw_bzip2_encode(encoder, NULL, true, &output));
    REQUIRE_OK(lw_bzip2_encode(encoder, &input, true, &output));
    const lw_bzip2_input own = {.bytes = output.bytes, .count = output.count};
    REFUSED("overlaps", lw_bzip2_compress(context, &own, &output, NULL));
    REFUSED("ended", lw_bzip2_encode(encoder, &input, true, &output));
    lw_bzip2_encoder_destroy(encoder);

    REQUIRE_OK(lw_bzip2_encoder_create(context, NULL, &encoder));
    lw_cancel(context);
    REQUIRE_FAILURE(LW_ERROR_CANCELLED, "cancel", lw_bzip2_encode(encoder, &input, false, &output));
    REFUSED("failed", lw_bzip2_encode(encoder, &input, true, &output));
    lw_bzip2_encoder_destroy(encoder);
    lw_bzip2_output_free(context, &output);
}

const test bzip2_encode_tests[] = {
    {"bzip2.encode.drawn_texts", drawn_texts, CPU | HOST_ARRAYS},
    {"bzip2.encode.ends_of_blocks", ends_of_blocks, THREADED | HOST_ARRAYS},
    {"bzip2.encode.long_runs", long_runs, CPU | HOST_ARRAYS},
    {"bzip2.encode.regular_rows", regular_rows, THREADED | HOST_ARRAYS},
    {"bzip2.encode.full_block", full_block, THREADED | HOST_ARRAYS},
    {"bzip2.encode.failing_ends", failing_ends, CPU | HOST_ARRAYS},
    {"bzip2.encode.allocations", allocations, THREADED | HOST_ARRAYS},
    {"bzip2.encode.bad_arguments", bad_arguments, THREADED | HOST_ARRAYS},
    {0}};
