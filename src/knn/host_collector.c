#include "knn/host_collector.h"

#include <string.h>

lw_status lwi_start_collection(lw_context *context, const lwi_metric *metric,
                               const lwi_knn_search *search, int64_t count, bool rising,
                               lwi_collection *collection) {
    const bool nearest = search->task == LWI_NEAREST;
    *collection = (lwi_collection){metric,
                                   search,
                                   lwi_tile_kernels_for(context, metric->type),
                                   nearest ? lwi_min(search->k, count) : 0,
                                   rising,
                                   NULL};
    if (!nearest) {
        const size_t bytes = (size_t)search->query_count * sizeof(int64_t);
        void *counts = search->offsets;
        if (search->task == LWI_LIST_WITHIN) {
            LWI_TRY(lwi_host_scratch(context, bytes, &counts));
        }
        collection->counts = memset(counts, 0, bytes);
    }
    return LW_OK;
}

static inline bool precedes(lwi_found a, lwi_found b) {
    return (a.sum < b.sum) | ((a.sum == b.sum) & (a.point < b.point));
}

static inline void replace_top(lwi_found *heap, int64_t size, lwi_found found) {
    int64_t place = 0;
    for (int64_t child = 1; child < size; child = 2 * place + 1) {
        child += precedes(heap[child], heap[lwi_min(child + 1, size - 1)]);
        if (!precedes(found, heap[child])) {
            break;
        }
        heap[place] = heap[child];
        place = child;
    }
    heap[place] = found;
}

static inline void offer(lwi_collector *collector, lwi_found found) {
    lwi_found *heap = collector->heap;
    if (collector->size < collector->of->keep) {
        int64_t place = collector->size++;
        for (; place > 0 && precedes(heap[(place - 1) / 2], found); place = (place - 1) / 2) {
            heap[place] = heap[(place - 1) / 2];
        }
        heap[place] = found;
    } else if (precedes(found, heap[0])) {
        replace_top(heap, collector->size, found);
    }
}

/* The greatest value of the type below a sum. */
static double next_below(lw_type type, double sum) {
    lwi_value value = type == LW_F32 ? (lwi_value){.f32 = (float)sum} : (lwi_value){.f64 = sum};
    if (type == LW_F32) {
        value.i32--;
    } else {
        value.i64--;
    }
    return sum > 0 ? lwi_read_real(type, &value, 0) : -1;
}

static void tighten(lwi_collector *collector, double bound) {
    collector->bound = bound < collector->bound ? bound : collector->bound;
}

void lwi_collect(lwi_collector *collector, const void *sums, int64_t count, int64_t first,
                 const int64_t *numbers) {
    const lwi_collection *of = collector->of;
    const lwi_knn_search *search = of->search;
    const lw_type type = of->metric->type;
    int32_t hits[LWI_LONGEST_RUN];
    int64_t found = of->kernels->list_hits(sums, count, collector->bound, lwi_few_hits(of), hits);
    if (found == 0) {
        return;
    }
    if (found > lwi_few_hits(of)) {
        tighten(collector, of->kernels->find_cut(sums, count, of->keep));
        found = of->kernels->list_hits(sums, count, collector->bound, count, hits);
    }
    int64_t place = 0;
    if (search->task != LWI_NEAREST) {
        place = __atomic_fetch_add(&of->counts[collector->query], found, __ATOMIC_RELAXED);
        if (search->task == LWI_COUNT_WITHIN) {
            return;
        }
        place += search->offsets[collector->query];
    }
    for (int64_t i = 0; i < found; i++) {
        const int64_t point = numbers != NULL ? numbers[first + hits[i]] : first + hits[i];
        const double sum = lwi_read_real(type, sums, hits[i]);
        if (search->task == LWI_NEAREST) {
            offer(collector, (lwi_found){sum, point});
        } else {
            lwi_write_real(type, search->sums, place + i, sum);
            search->members[place + i] = (int32_t)point;
        }
    }
    if (search->task == LWI_NEAREST && collector->size == of->keep) {
        const double worst = collector->heap[0].sum;
        tighten(collector, of->rising ? next_below(type, worst) : worst);
    }
}

void lwi_merge_collector(lwi_collector *collector, const lwi_collector *other) {
    for (int64_t i = 0; i < other->size; i++) {
        offer(collector, other->heap[i]);
    }
}

void lwi_finish_collector(lwi_collector *collector) {
    const lwi_collection *of = collector->of;
    const int64_t k = of->keep > 0 ? of->search->k : 0;
    for (int64_t rank = k - 1; rank >= 0; rank--) {
        lwi_found found = {0, -1};
        if (rank < collector->size) {
            found = collector->heap[0];
            replace_top(collector->heap, rank, collector->heap[rank]);
        }
        lwi_store_neighbor(of->metric, of->search, collector->query * k + rank, found.sum,
                           found.point);
    }
}
