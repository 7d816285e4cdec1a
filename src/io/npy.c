/* NumPy's .npy format, versions 1 to 3: a magic string, the version, the header's length, a Python
 * dictionary with the keys descr, fortran_order and shape, and then the elements. */
#include "io/array.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char magic[] = "\x93NUMPY";
static const char type_codes[][3] = {"i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"};

enum { MAGIC_SIZE = 6, LENGTH_PLACE = 8, HEADER_ALIGNMENT = 64 };

bool lwi_is_npy(const lwi_input *input) {
    return input->size >= MAGIC_SIZE && memcmp(input->bytes, magic, MAGIC_SIZE) == 0;
}

/* The text after a key and its colon; empty if there is no such key. */
static const char *value_of(const char *header, const char *key) {
    const char *found = strstr(header, key);
    return found == NULL ? "" : found + strlen(key) + strspn(found + strlen(key), "'\": ");
}

static lw_status parse_type(const char *name, const char *text, lwi_ndarray *array) {
    if (text[0] == '[') {
        return LWI_FAIL(LW_ERROR_DATA, "%s: the array has named fields; save one of them", name);
    }
    const char *code = text + strspn(text, "<>|=");
    const int length = (int)strcspn(code, "'\"");
    array->boolean = code[0] == 'b' && code[1] == '1';
    for (int type = 0; type < LWI_COUNT_OF(type_codes) && length == 2; type++) {
        if (array->boolean || strncmp(code, type_codes[type], 2) == 0) {
            array->type = array->boolean ? LW_I8 : (lw_type)type;
            array->swapped = text[0] == '>';
            return LW_OK;
        }
    }
    return LWI_FAIL(LW_ERROR_DATA,
                    "%s: the element type '%.*s' is not supported; use bool, integers, float32 or "
                    "float64",
                    name, (int)lwi_min(length, 16), code);
}

/* Extents of 0 are left out of the product, so that no part of the shape can overflow. */
static bool parse_shape(const char *text, lwi_ndarray *array) {
    if (*text++ != '(') {
        return false;
    }
    int64_t product = 1;
    while (*(text += strspn(text, " ,L")) != ')') {
        char *end = NULL;
        const int64_t extent = strtoll(text, &end, 10);
        if (end == text || extent < 0 || array->rank == LWI_MAX_RANK ||
            __builtin_mul_overflow(product, lwi_max(extent, 1), &product) ||
            product > INT64_MAX / (int64_t)sizeof(double)) {
            return false;
        }
        array->extents[array->rank++] = extent;
        text = end;
    }
    return true;
}

static lw_status parse_header(const char *name, const char *header, lwi_ndarray *array) {
    LWI_TRY(parse_type(name, value_of(header, "descr"), array));
    const char *order = value_of(header, "fortran_order");
    const bool fortran = strncmp(order, "True", 4) == 0;
    if (!fortran && strncmp(order, "False", 5) != 0) {
        return LWI_FAIL(LW_ERROR_DATA, "%s: the .npy header has no valid fortran_order", name);
    }
    if (!parse_shape(value_of(header, "shape"), array)) {
        return LWI_FAIL(LW_ERROR_DATA, "%s: the .npy header has no valid shape", name);
    }
    lwi_array_set_strides(array);
    for (int axis = 0; fortran && axis < array->rank; axis++) {
        array->strides[axis] = axis == 0 ? 1 : array->strides[axis - 1] * array->extents[axis - 1];
    }
    return LW_OK;
}

lw_status lwi_read_npy(const lwi_input *input, lwi_ndarray *array) {
    *array = (lwi_ndarray){0};
    const int version = input->size > MAGIC_SIZE ? input->bytes[MAGIC_SIZE] : 1;
    if (version < 1 || version > 3) {
        return LWI_FAIL(LW_ERROR_DATA, "%s: .npy version %d is not known", input->name, version);
    }
    const size_t header_place = LENGTH_PLACE + (version == 1 ? 2 : 4);
    uint32_t header_size = 0;
    if (input->size >= header_place) {
        memcpy(&header_size, input->bytes + LENGTH_PLACE, header_place - LENGTH_PLACE);
    }
    const size_t data_place = header_place + header_size;
    if (input->size < data_place) {
        return LWI_FAIL(LW_ERROR_DATA, "%s: the file ends inside its .npy header", input->name);
    }
    char *header = strndup(input->bytes + header_place, header_size);
    if (header == NULL) {
        return lwi_file_error(input->name);
    }
    const lw_status status = parse_header(input->name, header, array);
    free(header);
    LWI_TRY(status);
    const size_t promised = (size_t)lwi_array_count(array) * lw_type_size(array->type);
    if (promised != input->size - data_place) {
        return LWI_FAIL(LW_ERROR_DATA,
                        "%s: the header promises %zu bytes of data, but the file holds %zu",
                        input->name, promised, input->size - data_place);
    }
    array->data = input->bytes + data_place;
    return LW_OK;
}

lw_status lwi_write_npy_header(lwi_output *output, const char *description, int rank,
                               const int64_t *extents) {
    enum { HEADER_PLACE = LENGTH_PLACE + 2, EXTENT_ROOM = 24 };
    char header[4 * HEADER_ALIGNMENT + LWI_MAX_RANK * EXTENT_ROOM] = {0};
    char *end = header + HEADER_PLACE;
    end += sprintf(end, "{'descr': %s, 'fortran_order': False, 'shape': (", description);
    for (int axis = 0; axis < rank; axis++) {
        end += sprintf(end, "%" PRId64 ",", extents[axis]);
    }
    end += sprintf(end, "), }");
    const size_t size = (size_t)lwi_round_up(end + 1 - header, HEADER_ALIGNMENT);
    memset(end, ' ', (size_t)(header + size - end));
    header[size - 1] = '\n';
    const uint16_t length = (uint16_t)(size - HEADER_PLACE);
    memcpy(header, magic, sizeof magic);
    header[MAGIC_SIZE] = 1;
    memcpy(header + LENGTH_PLACE, &length, sizeof length);
    return lwi_write(output, header, size);
}

lw_status lwi_write_npy(lwi_output *output, const lwi_ndarray *array) {
    const size_t element_size = lw_type_size(array->type);
    char description[sizeof "'<f8'"];
    (void)snprintf(description, sizeof description, "'%c%.2s'", element_size == 1 ? '|' : '<',
                   array->boolean ? "b1" : type_codes[array->type]);
    LWI_TRY(lwi_write_npy_header(output, description, array->rank, array->extents));
    return lwi_write(output, array->data, (size_t)lwi_array_count(array) * element_size);
}
