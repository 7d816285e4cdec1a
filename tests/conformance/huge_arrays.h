/* Arrays of over 2^31 and 2^32 elements. They are made and checked where they lie, a window at a
 * time, because a trial's copies would not fit. Free them with lw_free. */
#ifndef HUGE_ARRAYS_H
#define HUGE_ARRAYS_H

#include "numbers.h"

enum { PERIOD = 251 };

static const int64_t past_31_bits = ((int64_t)1 << 31) + 3;
static const int64_t past_32_bits = ((int64_t)1 << 32) + 100003;

/* Skips the test unless huge arrays were asked for. So do the others that make an array. */
void *reserve(const session *on, int64_t bytes);
void *filled(const session *on, lw_type type, int64_t count, const void *value);
void *zeros(const session *on, lw_type type, int64_t count);

/* 0, 1, 2 and so on. */
uint32_t *rising_words(const session *on, int64_t count);
int64_t own_index(int64_t i);

uint8_t *periodic_bytes(const session *on, int64_t count);
int64_t periodic_byte(int64_t i);

/* How many of `count` periodic bytes are below `value`. */
int64_t bytes_below(int64_t count, int64_t value);

/* Place i once `count` periodic bytes are sorted, and the same for past_32_bits of them. */
int64_t sorted_periodic_byte(int64_t count, int64_t i);
int64_t sorted_byte(int64_t i);

void poke(const session *on, uint8_t *bytes, int64_t place, uint8_t value);
uint8_t peek(const session *on, const uint8_t *bytes, int64_t place);

/* Compares the bits in windows at the ends, around 2^31 and 2^32, and at random. */
void check_windows(const session *on, lw_type type, const void *array, int64_t count,
                   int64_t (*expected)(int64_t i));

#endif
