/* A team (see encode_plan.h) of one CPU thread, for files named *_cpu.c. */
#ifndef LWI_BZIP2_ENCODE_TEAM_H
#define LWI_BZIP2_ENCODE_TEAM_H

#include "bzip2/format.h"
#include "cpu/simd.h"

#define TEAM_FUNCTION static inline
#define TEAM_STEP static /* a function too long to copy into each caller */
#define TEAM_UNROLL _Pragma("GCC unroll 50")

enum { TEAM_SIZE = 1, TEAM_CHORES = 1 };

typedef char team_space;

TEAM_FUNCTION int team_member(void) {
    return 0;
}

/* Chores are serial jobs, of which the team can do TEAM_CHORES at once. */
TEAM_FUNCTION int team_first_chore(void) {
    return 0;
}

TEAM_FUNCTION void team_sync(void) {}

TEAM_FUNCTION void team_add(uint32_t *sum, uint32_t value) {
    *sum += value;
}

/* The sum of the earlier members' values. All then see *total. */
TEAM_FUNCTION uint32_t team_scan(const team_space *space, uint32_t value, uint32_t *total) {
    (void)space;
    *total = value;
    return 0;
}

TEAM_FUNCTION int highest_bit(uint32_t word) {
    return 31 - __builtin_clz(word);
}

typedef const uint16_t *symbol_group;

TEAM_FUNCTION symbol_group load_group(const uint16_t *symbols, int index) {
    return symbols + (ptrdiff_t)index * LWI_BZIP2_GROUP;
}

/* Volatile, or the compiler saves a group's symbols on the stack between two loops over them. */
TEAM_FUNCTION int group_symbol(const symbol_group *group, int place) {
    return ((const volatile uint16_t *)*group)[place];
}

/* It writes zeros to the end of the last byte, and anything in the eight bytes after. */
typedef struct bit_writer {
    uint8_t *next;
    uint64_t bits;
    uint64_t count; /* of the low `bits` that belong at `next` */
} bit_writer;

/* Up to 56 bits. */
LWI_INLINE void put_bits(bit_writer *writer, uint64_t bits, int count) {
    writer->bits = writer->bits << count | bits;
    writer->count += (uint64_t)count;
    /* With a count of 0 this stores stale bits, all past the end. */
    const uint64_t word = __builtin_bswap64(writer->bits << (-writer->count % 64));
    memcpy(writer->next, &word, sizeof word);
    writer->next += writer->count / 8;
    writer->count %= 8;
}

LWI_INLINE void put_two(bit_writer *writer, uint64_t first, int first_count, uint64_t second,
                        int second_count) {
    put_bits(writer, first << second_count | second, first_count + second_count);
}

/* Finishes what was put, and moves on. A lone member writes everything in order. */
TEAM_FUNCTION void seek_bit(const bit_writer *writer, uint32_t position) {
    (void)writer;
    (void)position;
}

#endif
