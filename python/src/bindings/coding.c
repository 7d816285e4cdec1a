/* Move-to-front and Huffman coding. */
#include "functions.h"
#include "lanewise/huffman.h"
#include "lanewise/mtf.h"

static const int64_t table_length = 256;
static const py_dims table_shape = {&table_length, 1};

enum { DEFAULT_MAX_LENGTH = 15 };

typedef lw_status byte_transform(lw_context *context, const uint8_t *input, int64_t count,
                                 uint8_t *output);

static PyObject *transform_bytes(py_call *call, byte_transform *transform) {
    const py_array *data = lwi_py_bytes(call, ARG_DATA);
    py_array *output = lwi_py_output(
        call, (py_output){.model = data, .element = LW_U8, .outer = dims_of(data), .out = ARG_OUT});
    if (lwi_py_begin(call)) {
        lwi_py_end(call, transform(call->context, data->data, data->count, output->data));
    }
    return lwi_py_result(call, output);
}

const char lwi_py_mtf_doc[] =
    "mtf(data, *, out=None, device=None)\n--\n\n"
    "Return the move-to-front transform of bytes, as uint8.\n\n"
    "Each byte is replaced with its place in a list that starts as 0, 1, ..., 255, and then\n"
    "moves to the list's front.";

PyObject *lwi_py_mtf(py_call *call) {
    return transform_bytes(call, lw_mtf);
}

const char lwi_py_unmtf_doc[] =
    "unmtf(data, *, out=None, device=None)\n--\n\n"
    "Return the bytes, as uint8, whose move-to-front transform is `data`.";

PyObject *lwi_py_unmtf(py_call *call) {
    return transform_bytes(call, lw_unmtf);
}

const char lwi_py_huffman_table_doc[] =
    "huffman_table(counts, max_length=15, *, device=None)\n--\n\n"
    "Return (lengths, codes), the best prefix code for bytes that occur `counts` times.\n\n"
    "Each array has 256 elements, and bincount(data, 256) gives the counts. No code is longer\n"
    "than `max_length`, which is 8 to 32. A byte that does not occur has length 0.";

PyObject *lwi_py_huffman_table(py_call *call) {
    const py_array *counts = lwi_py_input(call, ARG_COUNTS, OFFSETS);
    lwi_py_expect_shape(call, counts, table_shape, (py_dims){0});
    const int max_length = (int)lwi_py_integer(call, ARG_MAX_LENGTH, DEFAULT_MAX_LENGTH, 8, 32);
    py_array *table[] = {lwi_py_output(call, (py_output){counts, LW_U8, .outer = table_shape}),
                         lwi_py_output(call, (py_output){counts, LW_U32, .outer = table_shape})};
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_huffman_table(call->context, counts->data, max_length, table[0]->data,
                                          table[1]->data));
    }
    return lwi_py_results(call, table, 2);
}

/* Reads integers as an unsigned `element`. They are converted unless that would change one. */
static const py_array *read_unsigned(py_call *call, py_parameter parameter, lw_type element) {
    py_array *array = lwi_py_input(call, parameter, NUMBERS);
    if (call->failed || array->element == (int)element) {
        return array;
    }
    double lowest = 0;
    double highest = 0;
    if (array->count > 0 && array->element > LW_U64) {
        lwi_py_fail(call, PyExc_TypeError, parameter, "must hold integers");
    } else if (array->count > 0) {
        lwi_py_find_range(call, array, &lowest, &highest);
    }
    if (lowest < 0 || highest > (element == LW_U8 ? UINT8_MAX : UINT32_MAX)) {
        lwi_py_fail(call, PyExc_ValueError, parameter, "holds a number that is outside %s",
                    lw_type_name(element));
    }
    if (!call->failed) {
        lwi_py_cast(call, array, element);
        lwi_py_arrange(call, array, (py_move){0}, DENSE);
    }
    return array;
}

static const void *read_table_part(py_call *call, py_parameter parameter, lw_type element) {
    if (parameter == ARG_CODES && call->given[ARG_CODES] == NULL) {
        return NULL;
    }
    const py_array *part = read_unsigned(call, parameter, element);
    lwi_py_expect_shape(call, part, table_shape, (py_dims){0});
    return part->data;
}

const char lwi_py_huffman_encode_doc[] =
    "huffman_encode(data, lengths, codes=None, *, device=None)\n--\n\n"
    "Return (words, offsets): every 4,096 bytes coded as a block that decodes on its own.\n\n"
    "Block k is the uint32 words[offsets[k]:offsets[k + 1]]. Byte b's code is the lowest\n"
    "lengths[b] bits of codes[b]; by default, the canonical code for those lengths.";

PyObject *lwi_py_huffman_encode(py_call *call) {
    const py_array *data = lwi_py_bytes(call, ARG_DATA);
    const uint8_t *lengths = read_table_part(call, ARG_LENGTHS, LW_U8);
    const uint32_t *codes = read_table_part(call, ARG_CODES, LW_U32);
    const int64_t offset_count = lw_huffman_blocks(data->count) + 1;
    py_array *offsets = lwi_py_output(call, (py_output){data, LW_I64, .outer = {&offset_count, 1}});
    int64_t word_count = 0;
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_huffman_encode(call->context, data->data, data->count, lengths, codes,
                                           NULL, 0, offsets->data, &word_count));
    }
    py_array *words = lwi_py_output(call, (py_output){data, LW_U32, .outer = {&word_count, 1}});
    int64_t *used = lwi_py_unread_word(call);
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_huffman_encode(call->context, data->data, data->count, lengths, codes,
                                           words->data, word_count, offsets->data, used));
    }
    return lwi_py_results(call, (py_array *[]){words, offsets}, 2);
}

const char lwi_py_huffman_decode_doc[] =
    "huffman_decode(words, offsets, count, lengths, codes=None, *, out=None, device=None)\n--\n\n"
    "Return the `count` bytes, as uint8, that huffman_encode coded with this table.\n\n"
    "A slice of the offsets decodes those blocks alone. A damaged block is a ValueError.";

PyObject *lwi_py_huffman_decode(py_call *call) {
    const py_array *words = read_unsigned(call, ARG_WORDS, LW_U32);
    lwi_py_expect_shape(call, words, (py_dims){&words->count, 1}, (py_dims){0});
    const int64_t count = lwi_py_integer(call, ARG_HOW_MANY, 0, 0, LW_MAX_COUNT);
    const int64_t offset_count = lw_huffman_blocks(count) + 1;
    const py_array *offsets = lwi_py_input(call, ARG_OFFSETS, OFFSETS);
    lwi_py_expect_shape(call, offsets, (py_dims){&offset_count, 1}, (py_dims){0});
    const uint8_t *lengths = read_table_part(call, ARG_LENGTHS, LW_U8);
    const uint32_t *codes = read_table_part(call, ARG_CODES, LW_U32);
    py_array *output =
        lwi_py_output(call, (py_output){words, LW_U8, .outer = {&count, 1}, .out = ARG_OUT});
    call->must_wait = true;
    if (lwi_py_begin(call)) {
        lwi_py_end(call, lw_huffman_decode(call->context, words->data, words->count, offsets->data,
                                           lengths, codes, output->data, count));
    }
    return lwi_py_result(call, output);
}
