/* Questions that are asked of a score. */
#include "follow/score.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

lw_status lwi_zeroed(int64_t count, size_t size, void *memory) {
    void *block = calloc((size_t)lwi_max(count, 1), size);
    memcpy(memory, (void *)&block, sizeof block);
    if (block == NULL) {
        return LWI_FAIL(LW_ERROR_MEMORY, "cannot allocate %zu bytes", (size_t)count * size);
    }
    return LW_OK;
}

void lw_score_destroy(lw_score *score) {
    if (score != NULL) {
        free(score->notes);
        free(score->stretches);
        free(score->track_names);
        free(score);
    }
}

const lw_note *lw_score_notes(const lw_score *score, int64_t *count) {
    *count = score->note_count;
    return score->notes;
}

void lw_score_locate(const lw_score *score, double seconds, int64_t *bar, double *beat) {
    const double rounding = 1e-6; /* in bars; a bar's first note must not fall in the one before */
    seconds = fmin(fmax(seconds, 0), LW_MAX_SCORE_SECONDS);
    int64_t low = 0;
    for (int64_t high = score->stretch_count; high - low > 1;) {
        const int64_t middle = (low + high) / 2;
        *(score->stretches[middle].start <= seconds ? &low : &high) = middle;
    }
    const lwi_stretch *stretch = &score->stretches[low];
    const double bars = stretch->bars + (seconds - stretch->start) * stretch->bars_per_second;
    const double whole = floor(fmin(bars + rounding, (double)LW_MAX_COUNT));
    *bar = (int64_t)whole + 1;
    *beat = 1 + fmax(bars - whole, 0) * stretch->beats;
}

static bool names_track(const lw_score *score, int track, const char *word, size_t length) {
    char number[16];
    (void)snprintf(number, sizeof number, "%d", track);
    const char *name = score->track_names[track - 1];
    return (strlen(number) == length && strncmp(number, word, length) == 0) ||
           (length > 0 && strlen(name) == length && strncasecmp(name, word, length) == 0);
}

static lw_status no_such_track(const lw_score *score, const char *word, size_t length) {
    char list[160] = "";
    for (int track = 1; track <= score->track_count; track++) {
        const char *name = score->track_names[track - 1];
        const size_t used = strlen(list);
        if (name[0] != '\0') {
            (void)snprintf(list + used, sizeof list - used, ", %d is '%s'", track, name);
        }
    }
    return LWI_FAIL(LW_ERROR_ARGUMENT, "solo: there is no track '%.*s'; the tracks are 1 to %d%s",
                    (int)length, word, score->track_count, list);
}

static lw_status mark_tracks(const lw_score *score, const char *word, bool *marked) {
    for (;; word++) {
        word += strspn(word, " ");
        const size_t length = strcspn(word, ",");
        bool found = false;
        for (int track = 1; track <= score->track_count; track++) {
            if (names_track(score, track, word, length)) {
                marked[track] = found = true;
            }
        }
        if (!found) {
            return no_such_track(score, word, length);
        }
        word += length;
        if (*word == '\0') {
            return LW_OK;
        }
    }
}

lw_status lwi_select_part(const lw_score *score, const char *solo, bool others, lwi_part *part) {
    *part = (lwi_part){.end = score->end};
    bool *marked = NULL;
    LWI_TRY(lwi_zeroed(score->note_count, sizeof *part->notes, (void *)&part->notes));
    LWI_TRY(lwi_zeroed(score->track_count + 1, sizeof *marked, (void *)&marked));
    const lw_status status = solo != NULL ? mark_tracks(score, solo, marked) : LW_OK;
    for (int64_t i = 0; i < score->note_count; i++) {
        const lw_note *note = &score->notes[i];
        const bool in_solo = solo == NULL || marked[note->track];
        if (others ? !in_solo : in_solo && note->channel != LWI_PERCUSSION) {
            part->notes[part->count++] = *note;
        }
    }
    free(marked);
    if (status == LW_OK && !others && part->count == 0) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "solo: '%s' has no pitched notes", solo);
    }
    return status;
}
