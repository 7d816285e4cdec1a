/* Which suffixes rise, for surveys that give each task a stretch of the text and go through it
 * backwards, a block at a time. For files named *_cpu.c. */
#ifndef LWI_TEXT_HOST_SLOPES_H
#define LWI_TEXT_HOST_SLOPES_H

#include "text/host_bytes.h"
#include "text/host_suffixes.h"

enum { BLOCK = 64, TALLIED_BYTES = 1 << 30 /* by counters of 32 bits */ };

typedef struct survey {
    const lwi_suffix_sort *sort;
    lwi_padded_text text;
    int64_t stretch; /* a multiple of BLOCK */
} survey;

static void start_survey(survey *work, const lwi_suffix_sort *sort, int64_t tasks) {
    work->sort = sort;
    work->stretch = lwi_round_up(lwi_divide_up(sort->count, tasks), BLOCK);
    lwi_pad_text(&work->text, sort->text, sort->count);
}

static int64_t stretch_end(const survey *work, int64_t task) {
    return lwi_min((task + 1) * work->stretch, lwi_round_up(work->sort->count, BLOCK));
}

static bool rises_at(const survey *work, int64_t position) {
    if (position >= work->sort->count) {
        return false;
    }
    const int64_t last = position + lwi_text_match(&work->text, position, position + 1,
                                                   work->sort->count - position);
    const uint8_t *pair = lwi_text_at(&work->text, last);
    return pair[0] < pair[1];
}

/* A bit for each of a block's suffixes. */
typedef struct slopes {
    uint64_t rises;
    uint64_t level; /* its first two bytes are equal */
} slopes;

/* Bit 0 of `later_rises` is for the suffix after the block. */
LWI_INLINE slopes block_slopes(const uint8_t *bytes, uint64_t later_rises) {
    uint64_t rises = 0;
    uint64_t level = 0;
    for (int i = 0; i < BLOCK; i += LWI_VECTOR_BYTES) {
        const lwi_vector here = lwi_load(bytes + i);
        const lwi_vector next = lwi_load(bytes + i + 1);
        rises |= lwi_below_bits(here, next) << i;
        level |= lwi_equal_bits(here, next, LW_U8) << i;
    }
    rises |= level & later_rises << 63;
    for (uint64_t reach = 1, flat = level; reach < BLOCK; reach *= 2) {
        rises |= flat & rises >> reach;
        flat &= flat >> reach;
    }
    return (slopes){rises, level};
}

#endif
