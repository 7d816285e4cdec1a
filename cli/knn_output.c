#include "io/array.h"
#include "io/number.h"
#include "knn.h"

#include <math.h>
#include <string.h>

/* The query that an entry belongs to. */
static int64_t query_of(const cli_neighbors_found *found, int64_t entry) {
    if (found->k > 0) {
        return entry / found->width;
    }
    int64_t low = 0;
    for (int64_t high = found->queries; high - low > 1;) {
        const int64_t middle = (low + high) / 2;
        *(found->arrays.offsets[middle] <= entry ? &low : &high) = middle;
    }
    return low;
}

static int64_t end_of_query(const cli_neighbors_found *found, int64_t query) {
    return found->k > 0 ? (query + 1) * found->width : found->arrays.offsets[query + 1];
}

static size_t room_for_entries(const void *items, int64_t begin, int64_t end) {
    enum { LONGEST_ROW = sizeof "1999999999\t1999999999\t-2.2250738585072014e-308\n" };
    (void)items;
    return (size_t)(end - begin) * LONGEST_ROW + LWI_NUMBER_ROOM;
}

static char *format_rows(const void *items, int64_t begin, int64_t end, char *text) {
    enum { LONGEST_QUERY = 16 };
    const cli_neighbors_found *found = items;
    const int64_t *indices = found->arrays.indices;
    for (int64_t query = query_of(found, begin); begin < end; query++) {
        char first[LWI_NUMBER_ROOM] = {0};
        const ptrdiff_t length = lwi_format_element(LW_I64, &query, 0, first) - first;
        first[length] = '\t';
        const int64_t stop = lwi_min(end, end_of_query(found, query));
        for (int64_t entry = begin; entry < stop && indices[entry] >= 0; entry++) {
            memcpy(text, first, LONGEST_QUERY);
            text = lwi_format_element(LW_I64, indices, entry, text + length + 1);
            *text++ = '\t';
            text = lwi_format_element(found->type, found->arrays.distances, entry, text);
            *text++ = '\n';
        }
        begin = stop;
    }
    return text;
}

/* An entry of -1 is a neighbour that is missing. */
static inline char *pack_record(const cli_neighbors_found *found, int64_t query, int64_t entry,
                                char *bytes) {
    const int64_t numbers[] = {query, entry < 0 ? -1 : found->arrays.indices[entry]};
    bytes = mempcpy(bytes, numbers, sizeof numbers);
    if (found->type == LW_F32) {
        const float *distances = found->arrays.distances;
        return mempcpy(bytes, &(float){entry < 0 ? INFINITY : distances[entry]}, sizeof(float));
    }
    const double *distances = found->arrays.distances;
    return mempcpy(bytes, &(double){entry < 0 ? INFINITY : distances[entry]}, sizeof(double));
}

static char *pack_lists(const void *items, int64_t begin, int64_t end, char *bytes) {
    const cli_neighbors_found *found = items;
    for (int64_t query = query_of(found, begin); begin < end; query++) {
        for (; begin < lwi_min(end, end_of_query(found, query)); begin++) {
            bytes = pack_record(found, query, begin, bytes);
        }
    }
    return bytes;
}

static char *pack_rows(const void *items, int64_t begin, int64_t end, char *bytes) {
    const cli_neighbors_found *found = items;
    for (int64_t query = begin / found->k; begin < end; query++) {
        for (int64_t rank = begin - query * found->k; rank < found->k && begin < end; rank++) {
            const int64_t entry = rank < found->width ? query * found->width + rank : -1;
            bytes = pack_record(found, query, entry, bytes);
            begin++;
        }
    }
    return bytes;
}

#define FIELDS(distance) "[('query', '<i8'), ('neighbor', '<i8'), ('distance', '" distance "')]"

lw_status cli_write_neighbors(lw_context *context, lwi_output *output,
                              const cli_neighbors_found *found) {
    static const char header[] = "query\tneighbor\tdistance\n";
    lwi_text_source source = {found, found->pairs, room_for_entries, format_rows};
    if (cli_writes_npy()) {
        const bool rows = found->k > 0;
        const int64_t shape[] = {rows ? found->queries : found->pairs, found->k};
        const size_t record_bytes = sizeof(int64_t[2]) + lw_type_size(found->type);
        source.count = rows ? found->queries * found->k : found->pairs;
        LWI_TRY(lwi_check_disk(output, (double)source.count * (double)record_bytes));
        LWI_TRY(lwi_write_npy_header(output, found->type == LW_F32 ? FIELDS("<f4") : FIELDS("<f8"),
                                     rows ? 2 : 1, shape));
        source.format = rows ? pack_rows : pack_lists;
    } else {
        LWI_TRY(lwi_write(output, header, strlen(header)));
    }
    return lwi_write_text(context, output, &source);
}
