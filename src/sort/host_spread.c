/* Sorting keys without values that fit in the second-level cache, on one thread.
 *
 * One counting sort spreads them over cells that hold a few each, and a small network finishes all
 * the cells at once. Cells that turn out too large for it are sorted again. If there are many
 * of those, as clusters and repeated keys make, neighbouring cells are joined into leaves instead.
 */
#include "sort/host_network.h"
#include "sort/host_sort.h"
#include "sort/host_split.h"

enum {
    KEYS_PER_CELL = 4,
    MOST_CROWDING = 3, /* so the table is smaller than the keys */
    SCALE_BITS = 20,
    GROUP = 8,
    /* Stretches are cut so that any two neighbours exceed a small leaf. */
    MOST_STRETCHES = 2 * LWI_SORT_SPREAD_BYTES / sizeof(uint32_t) / LWI_SORT_SMALL_LEAF + 1,
    KEYS_PER_LARGE_CELL = LWI_SORT_SMALL_LEAF / 2 /* with fewer, leaves cost less */
};

typedef struct stretch {
    uint32_t begin;
    uint32_t end;
} stretch;

typedef struct spread {
    const lwi_sorter *sorter;
    lwi_sort_range range;
    lwi_key_scale scale;
    int cells;
    uint32_t *table; /* each cell's count, and then its next place */
    char *target;
} spread;

/* The room is best, because it is in the cache. Failing that, the range's other sides are free. */
static bool find_space(spread *work, char *room) {
    const lwi_sorter *sorter = work->sorter;
    const lwi_sort_range *range = &work->range;
    const size_t table_bytes =
        (size_t)lwi_round_up(work->cells, LWI_SORT_MOST_LANES) * sizeof(uint32_t);
    const char *keys = lwi_keys_at(sorter, range->side, range->begin);
    char *output = lwi_keys_at(sorter, LWI_IN_OUTPUT, range->begin);
    work->table = (uint32_t *)room;
    if (table_bytes + (size_t)range->count * sorter->key_size <= sorter->room_bytes) {
        work->target = room + table_bytes;
    } else {
        char *scratch = lwi_keys_at(sorter, LWI_IN_SCRATCH, range->begin);
        work->target = keys == output ? scratch : output;
        if (table_bytes > sorter->room_bytes) {
            if (keys == output || keys == scratch) {
                return false;
            }
            work->table = (uint32_t *)scratch;
        }
    }
    memset(work->table, 0, table_bytes);
    return true;
}

/* As in host_split.c, a group's places are taken before its keys are stored. */
LWI_INLINE void move_keys(const spread *work, const uint32_t *cells, const char *keys, size_t count,
                          size_t size) {
    uint32_t *table = work->table;
    char *target = work->target;
    const size_t to_next_range = work->range.followed ? (size_t)work->range.count * size : 0;
    size_t i = 0;
    for (; i + GROUP <= count; i += GROUP) {
        lwi_prefetch(keys + i * size, to_next_range);
        size_t places[GROUP];
#pragma GCC unroll 8
        for (size_t turn = 0; turn < GROUP; turn++) {
            places[turn] = table[cells[i + turn]]++;
            lwi_prefetch(target, places[turn] * size);
        }
#pragma GCC unroll 8
        for (size_t turn = 0; turn < GROUP; turn++) {
            memcpy(target + places[turn] * size, keys + (i + turn) * size, size);
        }
    }
    for (; i < count; i++) {
        memcpy(target + (size_t)table[cells[i]]++ * size, keys + i * size, size);
    }
}

static void pass_over_keys(const spread *work, bool moves) {
    const lwi_sorter *sorter = work->sorter;
    const lwi_sort_range *range = &work->range;
    const size_t size = sorter->key_size;
    _Alignas(LWI_ALIGNMENT) uint32_t cells[LWI_SORT_BATCH];
    for (int64_t done = 0; done < range->count; done += LWI_SORT_BATCH) {
        const int count = (int)lwi_min(LWI_SORT_BATCH, range->count - done);
        const char *keys = lwi_keys_at(sorter, range->side, range->begin + done);
        lwi_find_buckets(sorter, range, &work->scale, keys, count, cells);
        if (!moves) {
            /* The keys are in the cache already, so it is the target that is fetched. */
            lwi_tally(cells, count, work->table, 0, work->target + (size_t)done * size, size);
        } else if (size == sizeof(uint32_t)) {
            move_keys(work, cells, keys, (size_t)count, sizeof(uint32_t));
        } else {
            move_keys(work, cells, keys, (size_t)count, sizeof(uint64_t));
        }
    }
}

static int cut_into_leaves(const spread *work, stretch *leaves) {
    const uint32_t *ends = work->table;
    int count = 0;
    uint32_t begin = 0;
    for (int cell = 0; begin < work->range.count; cell++) {
        for (int length = work->cells - 1 - cell; length > 0; length /= 2) {
            const int stride = length - length / 2;
            cell += ends[cell + stride] - begin <= LWI_SORT_SMALL_LEAF ? stride : 0;
        }
        leaves[count] = (stretch){begin, ends[cell]};
        count += ends[cell] > begin;
        begin = ends[cell];
    }
    return count;
}

/* Moves the keys to the output, and lists the stretches there that are still to be sorted. */
static int spread_keys(const spread *work, stretch *unsorted) {
    const lwi_sorter *sorter = work->sorter;
    const lwi_sort_range *range = &work->range;
    char *output = lwi_keys_at(sorter, LWI_IN_OUTPUT, range->begin);
    uint32_t large[MOST_STRETCHES];
    const int too_many = (int)(range->count / KEYS_PER_LARGE_CELL) + 1;
    pass_over_keys(work, false);
    const int count = sorter->kernels->place_cells(work->table, work->cells, large, too_many);
    pass_over_keys(work, true);
    if (count == too_many) {
        if (output != work->target) {
            memcpy(output, work->target, (size_t)range->count * sorter->key_size);
        }
        return cut_into_leaves(work, unsorted);
    }
    sorter->kernels->sort_nearby(work->target, range->count, sorter->key_size, range->order,
                                 range->floats, output);
    for (int i = 0; i < count; i++) {
        unsorted[i] =
            (stretch){large[i] == 0 ? 0 : work->table[large[i] - 1], work->table[large[i]]};
    }
    return count;
}

bool lwi_sort_by_spreading(const lwi_sort_crew *crew, const lwi_sort_range *range,
                           const lwi_key_survey *survey) {
    const lwi_sorter *sorter = crew->sorter;
    spread work = {.sorter = sorter, .range = *range};
    const double crowding = lwi_choose_scale(sorter, range, survey, SCALE_BITS, &work.scale);
    if (crowding > MOST_CROWDING) {
        return false;
    }
    work.cells = (int)((double)range->count * crowding / KEYS_PER_CELL);
    work.cells = (int)lwi_min(work.cells, (int64_t)work.scale.last_cell + 1);
    lwi_aim_scale(&work.scale, work.cells, 1);
    if (!find_space(&work, crew->rooms)) {
        return false;
    }
    stretch unsorted[MOST_STRETCHES];
    const int count = spread_keys(&work, unsorted);
    lwi_sort_range part = *range;
    part.side = LWI_IN_OUTPUT;
    part.depth++;
    for (int i = 0; i < count; i++) {
        part.begin = range->begin + unsorted[i].begin;
        part.count = unsorted[i].end - unsorted[i].begin;
        lwi_sort_alone(crew, 0, part);
    }
    return true;
}
