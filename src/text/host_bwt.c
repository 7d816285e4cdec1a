/* Induced sorting (Nong, Zhang and Chan, 2009), and rotations through the least one. */
#include "text/text.h"

#include "cpu/groups.h"

#include <string.h>

static void induce(const int32_t *text, const int32_t *small, int32_t count, int32_t symbols,
                   const int32_t *ends, int32_t *next, int32_t *order) {
    memcpy(next, ends, 4 * (size_t)symbols);
    order[next[text[count - 1]]++] = count - 1;
    for (int32_t i = 0; i < count; i++) {
        if (order[i] > 0 && !small[order[i] - 1]) {
            order[next[text[order[i] - 1]]++] = order[i] - 1;
        }
    }
    memcpy(next, ends + 1, 4 * (size_t)symbols);
    for (int32_t i = count - 1; i >= 0; i--) {
        if (order[i] > 0 && small[order[i] - 1]) {
            order[--next[text[order[i] - 1]]] = order[i] - 1;
        }
    }
}

static bool is_valley(const int32_t *small, int32_t at) {
    return at > 0 && small[at] && !small[at - 1];
}

static void sort_suffixes(const int32_t *text, int32_t count, int32_t symbols, int32_t *order,
                          int32_t *spare) {
    int32_t *small = spare;
    int32_t *ends = small + count;
    int32_t *next = ends + symbols + 1;
    int32_t *names = next + symbols;
    small[count - 1] = 0;
    for (int32_t i = count - 2; i >= 0; i--) {
        small[i] = text[i] == text[i + 1] ? small[i + 1] : text[i] < text[i + 1];
    }
    memset(ends, 0, 4 * (size_t)(symbols + 1));
    for (int32_t i = 0; i < count; i++) {
        ends[text[i] + 1]++;
    }
    for (int32_t i = 0; i < symbols; i++) {
        next[i] = ends[i + 1] += ends[i];
    }
    memset(order, 0, 4 * (size_t)count);
    for (int32_t i = 1; i < count; i++) {
        if (is_valley(small, i)) {
            order[--next[text[i]]] = i;
        }
    }
    induce(text, small, count, symbols, ends, next, order);
    int32_t name = -1;
    for (int32_t i = 0, last = count; i < count; i++) {
        if (is_valley(small, order[i])) {
            int32_t a = last;
            int32_t b = order[i];
            bool same = false;
            while (!same && a < count && b < count && text[a] == text[b] && small[a] == small[b]) {
                same = a > last && is_valley(small, a);
                a++;
                b++;
            }
            last = order[i];
            names[last / 2] = name += !same;
        }
    }
    int32_t valleys = 0;
    for (int32_t i = 1; i < count; i++) {
        if (is_valley(small, i)) {
            names[valleys++] = names[i / 2];
        }
    }
    if (valleys > 0) {
        sort_suffixes(names, valleys, name + 1, order, names + valleys);
    }
    for (int32_t i = 1, found = 0; i < count; i++) {
        if (is_valley(small, i)) {
            names[found++] = i;
        }
    }
    memcpy(next, ends + 1, 4 * (size_t)symbols);
    memset(order + valleys, 0, 4 * (size_t)(count - valleys));
    for (int32_t i = valleys - 1; i >= 0; i--) {
        const int32_t start = names[order[i]];
        order[i] = 0;
        order[--next[text[start]]] = start;
    }
    induce(text, small, count, symbols, ends, next, order);
}

size_t lwi_bwt_block_scratch(int64_t longest) {
    return 32 * (size_t)longest + 4096;
}

lw_status lwi_suffix_array_host(lw_context *context, const void *untyped) {
    const lwi_suffix_job *job = untyped;
    if (job->count == 0) {
        return LW_OK;
    }
    void *scratch = NULL;
    LWI_TRY(lwi_host_scratch(context, lwi_bwt_block_scratch(job->count), &scratch));
    int32_t *text = scratch;
    int32_t *order = text + job->count;
    for (int64_t i = 0; i < job->count; i++) {
        text[i] = job->text[i];
    }
    sort_suffixes(text, (int32_t)job->count, 256, order, order + job->count);
    for (int64_t i = 0; i < job->count; i++) {
        if (lw_type_size(job->index_type) == 4) {
            ((int32_t *)job->suffixes)[i] = order[i];
        } else {
            ((int64_t *)job->suffixes)[i] = order[i];
        }
    }
    return LW_OK;
}

int64_t lwi_bwt_block(const lw_context *context, const uint8_t *input, int64_t length,
                      uint8_t *output, void *scratch) {
    (void)context;
    if (length == 0) {
        return 0;
    }
    int64_t least = 0;
    int64_t rival = 1;
    int64_t matched = 0;
    while (rival < length && matched < length) {
        const int gap = input[(least + matched) % length] - input[(rival + matched) % length];
        if (gap > 0) {
            least = lwi_max(least + matched + 1, rival);
            rival = least + 1;
        } else if (gap < 0) {
            rival += matched + 1;
        }
        matched = gap == 0 ? matched + 1 : 0;
    }
    const int64_t period = matched == length ? rival - least : length;
    const int64_t repeats = length / period;
    int32_t *text = scratch;
    int32_t *order = text + period;
    for (int64_t i = 0; i < period; i++) {
        text[i] = input[(least + i) % length];
    }
    sort_suffixes(text, (int32_t)period, 256, order, order + period);
    int64_t index = 0;
    for (int64_t i = 0; i < period; i++) {
        memset(output + i * repeats, text[(order[i] + period - 1) % period], (size_t)repeats);
        index = (order[i] + least) % period == 0 ? i * repeats : index;
    }
    return index;
}

lw_status lwi_bwt_host(lw_context *context, const void *untyped) {
    const lwi_bwt_job *job = untyped;
    const lw_shape *shape = &job->shape;
    void *scratch = NULL;
    LWI_TRY(lwi_host_scratch(context, lwi_bwt_block_scratch(shape->length), &scratch));
    for (int64_t block = 0; block < shape->groups; block++) {
        const int64_t begin = lwi_group_begin(shape, block);
        if (shape->kind == LW_SEGMENTS && (begin < 0 || shape->offsets[block + 1] < begin ||
                                           shape->offsets[block + 1] > shape->length)) {
            return lwi_bad_data(LWI_BAD_OFFSET, block);
        }
        job->indices[block] =
            lwi_bwt_block(context, job->input + begin, lwi_group_length(shape, block),
                          job->output + begin, scratch);
    }
    return LW_OK;
}
