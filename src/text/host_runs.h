/* Scanning the part of a bucket that induces itself, for step 4 of host_suffixes.h.
 *
 * It is a queue of suffixes that start in runs of the bucket's byte. Each comes round again, a byte
 * earlier, until its run ends. Where runs are long, a waiting suffix's place in `before` holds the
 * number of copies that are known to precede it, which spares a look at the text in each round. */
#ifndef LWI_TEXT_HOST_RUNS_H
#define LWI_TEXT_HOST_RUNS_H

#include "text/host_spans.h"

/* Runs are long once they have lasted this many rounds, and at most one in this many then ends. */
enum { LONG_RUNS = 8 };

/* How many copies of `byte` come just before a position, as far as a byte can count. */
static uint8_t run_before(const uint8_t *text, int64_t position, int byte) {
    const lwi_vector copies = lwi_splat((uint64_t)byte, 1);
    const int64_t most = lwi_min(position, UINT8_MAX);
    int64_t length = 0;
    for (; length < most && length + LWI_VECTOR_BYTES <= position; length += LWI_VECTOR_BYTES) {
        const lwi_vector bytes = lwi_load(text + position - length - LWI_VECTOR_BYTES);
        const uint64_t others = ~lwi_equal_bits(bytes, copies, LW_U8) << (64 - LWI_VECTOR_BYTES);
        if (others != 0) {
            return (uint8_t)lwi_min(most, length + __builtin_clzll(others));
        }
    }
    while (length < most && text[position - 1 - length] == byte) {
        length++;
    }
    return (uint8_t)lwi_min(most, length);
}

/* Measures the runs that have no known copies left, and lists those that have ended. */
static int64_t measure_runs(const lwi_suffix_sort *sort, span tile, int byte, int16_t *ended) {
    int64_t count = 0;
    for (int64_t first = tile.begin; first < tile.end; first += LWI_VECTOR_BYTES) {
        const int64_t length = lwi_min(LWI_VECTOR_BYTES, tile.end - first);
        const lwi_vector runs = lwi_load_part(sort->before + first, length);
        for (uint64_t bits = lwi_equal_bits(runs, (lwi_vector){0}, LW_U8) & lwi_low_bits(length);
             bits != 0; bits &= bits - 1) {
            const int64_t place = first + __builtin_ctzll(bits);
            const int64_t position = lwi_index_at(sort->suffixes, sort->index_size, place);
            const uint8_t run = run_before(sort->text, position, byte);
            sort->before[place] = run;
            ended[count] = (int16_t)(place - tile.begin);
            count += run == 0;
        }
    }
    return count;
}

/* Adds places to the queue, and returns the lowest. */
static int64_t lengthen_queue(induction *work, int byte, bool backward, int64_t count) {
    const int64_t edge = edge_place(work, byte);
    work->edges[byte] += (backward ? -count : count) * work->sort->index_size;
    return backward ? edge - count : edge;
}

static void copy_runs(uint8_t *restrict target, const uint8_t *restrict runs, int64_t count,
                      uint8_t passed) {
    for (int64_t i = 0; i < count; i++) {
        target[i] = runs[i] - passed;
    }
}

LWI_INLINE void copy_lowered(char *restrict target, const char *restrict source, int64_t count,
                             int64_t by, int size) {
    for (int64_t i = 0; i < count; i++) {
        lwi_set_index(target, size, i, lwi_index_at(source, size, i) - by);
    }
}

/* While no run ends, each round is the whole queue again. Returns how many places that scans. */
static int64_t skip_rounds(induction *work, span queue, int byte) {
    const lwi_suffix_sort *sort = work->sort;
    const int size = sort->index_size;
    const int64_t count = length_of(queue);
    const int64_t stride = queue.backward ? -count : count;
    uint8_t *runs = sort->before + queue.begin;
    uint8_t rounds = UINT8_MAX;
    for (int64_t i = 0; i < count; i++) {
        rounds = runs[i] < rounds ? runs[i] : rounds;
    }
    for (int64_t done = 1; done <= rounds; done *= 2) {
        const int64_t copied = lwi_min(done, rounds + 1 - done) * count;
        char *source = address_of(sort, queue.backward ? queue.end - copied : queue.begin);
        if (size == 4) {
            copy_lowered(source + done * stride * size, source, copied, done, 4);
        } else {
            copy_lowered(source + done * stride * size, source, copied, done, 8);
        }
    }
    const int64_t scanned = rounds * count;
    copy_runs(runs + rounds * stride, runs, count, rounds);
    memset(queue.backward ? runs + count - scanned : runs, byte, (size_t)scanned);
    (void)lengthen_queue(work, byte, queue.backward, scanned);
    return scanned;
}

/* Queues again those of a tile's suffixes whose runs go on. */
static void pass_round(induction *work, span tile, int byte) {
    const lwi_suffix_sort *sort = work->sort;
    _Alignas(LWI_ALIGNMENT) char positions[TILE * sizeof(int64_t) + LWI_VECTOR_BYTES];
    uint8_t runs[TILE + LWI_VECTOR_BYTES];
    const span going_on = {tile.begin, tile.end, 1, false, true};
    const int64_t count = sort->index_size == 4 ? pick(work, going_on, positions, runs, 4)
                                                : pick(work, going_on, positions, runs, 8);
    const int64_t first = lengthen_queue(work, byte, tile.backward, count);
    memcpy(address_of(sort, first), positions, (size_t)(count * sort->index_size));
    copy_runs(sort->before + first, runs, count, 1);
    memset(sort->before + tile.begin, byte, (size_t)length_of(tile));
}

/* The places from `done` on that are filled. */
static span queue_of(const induction *work, span whole, int byte, int64_t done) {
    return within(whole, done, length_until(whole, edge_place(work, byte)) - done);
}

static void follow_runs(induction *work, span whole, int byte, int64_t done) {
    span queue = queue_of(work, whole, byte, done);
    memset(work->sort->before + queue.begin, 0, (size_t)length_of(queue));
    for (; length_of(queue) > 0; queue = queue_of(work, whole, byte, done)) {
        const span tile = within(queue, 0, TILE);
        int16_t ended[TILE];
        const int64_t endings = measure_runs(work->sort, tile, byte, ended);
        if (endings == 0 && length_of(tile) == length_of(queue)) {
            done += skip_rounds(work, queue, byte);
            continue;
        }
        pass_round(work, tile, byte);
        for (int64_t turn = 0; turn < endings; turn++) {
            const int64_t place = tile.begin + ended[tile.backward ? endings - 1 - turn : turn];
            scan_few(work, (span){place, place + 1, tile.limit, tile.backward, false});
        }
        done += length_of(tile);
    }
}

/* Scans a span of a byte's bucket, from `done` on, until the queue is empty. */
static void scan_growing(induction *work, span whole, int byte, int64_t done) {
    span queue = queue_of(work, whole, byte, done);
    for (int64_t rounds = 1; length_of(queue) > 0; rounds++) {
        const int64_t count = length_of(queue);
        scan(work, queue);
        done += count;
        queue = queue_of(work, whole, byte, done);
        if (rounds >= LONG_RUNS && (count - length_of(queue)) * LONG_RUNS <= count) {
            follow_runs(work, whole, byte, done);
            return;
        }
    }
}

#endif
