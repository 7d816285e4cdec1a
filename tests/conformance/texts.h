/* Texts that are hard for suffix sorting in different ways. */
#ifndef TEXTS_H
#define TEXTS_H

#include "numbers.h"

typedef struct text_kind {
    const char *name;
    void (*write)(uint64_t *state, uint8_t *text, int64_t count);
} text_kind;

enum { VERSIONS = 10, TABLES, TEXT_KINDS };

extern const text_kind text_kinds[TEXT_KINDS];

#endif
