/* Sorting by several columns: the job, and the words into which columns.c packs them. */
#ifndef LWI_COLUMNS_H
#define LWI_COLUMNS_H

#include "core/call.h"
#include "lanewise/merge.h"
#include "merge/keys.h"

LWI_BEGIN_C

typedef struct lwi_columns_job {
    lw_sort_column columns[LW_MAX_SORT_COLUMNS];
    int column_count;
    int64_t count;
    size_t value_size;
    const void *values;
    void *sorted_values;
    lw_type index_type;
    void *indices; /* NULL if they are not wanted */
} lwi_columns_job;

/* The first is a sequence of calls, for any device. The second leaves it all but a few rows. */
lwi_backend lwi_sort_columns_host;
lwi_backend lwi_sort_columns_cuda;

/* A column's numbers as some bits of a word. */
typedef struct lwi_word_field {
    lwi_key_kind kind;
    lwi_key_order order;
    int shift;
    const void *keys;
    void *sorted;
} lwi_word_field;

/* Neighbouring columns, which compare as one word of 4 or 8 bytes. */
typedef struct lwi_word_columns {
    lwi_word_field fields[sizeof(uint64_t)];
    int field_count;
    int word_size;
    void *words;
    int64_t count;
    int row_size;
    void *rows;     /* NULL, or the input position of each word's row */
    bool rows_rise; /* nothing is sorted yet, so packing writes `rows` instead of reading them */
    bool unpacks;
} lwi_word_columns;

/* Calls lwi_pack_word or lwi_unpack_word for each word of a lwi_word_columns. */
LWI_DECLARE_BACKENDS(lwi_convert_words);

LWI_SCALAR void lwi_pack_word(const lwi_word_columns *packed, int64_t place) {
    int64_t row = place;
    if (!packed->rows_rise) {
        row = (int64_t)lwi_bits_at(packed->rows, packed->row_size, place);
    } else if (packed->rows != NULL) {
        lwi_set_bits(packed->rows, packed->row_size, place, (uint64_t)place);
    }
    uint64_t word = 0;
    for (int i = 0; i < packed->field_count; i++) {
        const lwi_word_field *field = &packed->fields[i];
        word |= lwi_number_at(field->keys, row, field->kind, field->order) << field->shift;
    }
    lwi_set_bits(packed->words, packed->word_size, place, word);
}

/* A number gives its key back, except that of a zero or a NaN, which is read from its row. */
LWI_SCALAR void lwi_unpack_word(const lwi_word_columns *packed, int64_t place) {
    const uint64_t word = lwi_bits_at(packed->words, packed->word_size, place);
    for (int i = 0; i < packed->field_count; i++) {
        const lwi_word_field *field = &packed->fields[i];
        const uint64_t all = field->order.mask;
        const uint64_t middle = all ^ (all >> 1);
        const uint64_t number = word >> field->shift & all;
        uint64_t bits = number ^ field->order.flip;
        if (field->kind.floating && (number == middle || number == all)) {
            const uint64_t row = lwi_bits_at(packed->rows, packed->row_size, place);
            bits = lwi_bits_at(field->keys, field->kind.size, (int64_t)row);
        } else if (field->kind.floating) {
            bits = (number < middle ? 0 - number : number - middle) ^ field->order.flip;
        }
        if (field->sorted != NULL) {
            lwi_set_bits(field->sorted, field->kind.size, place, bits);
        }
    }
}

LWI_END_C
#endif
