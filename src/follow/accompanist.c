/* A clock in score time that chases the player's, and the notes that it passes. */
#include "core/check.h"
#include "follow/score.h"

#include <math.h>
#include <stdlib.h>

/* In score seconds, but for the speeds. */
static const struct {
    double tolerance; /* a wider gap is closed, */
    double catch_up;  /* in about this long */
    double lead;      /* the accompaniment waits when it is this far ahead */
    double jump;      /* a wider gap is not played through */
    double fastest;
} tuning = {0.05, 0.25, 0.03, 1.5, 5};

/* A note of the part that is sounding, and its entry in the record. */
typedef struct sounding {
    double score_end;
    int64_t played;
} sounding;

struct lw_accompanist {
    lwi_part part;
    double solo_start;
    int64_t next; /* note of the part */
    sounding *held;
    int64_t held_count;
    lw_note *played;
    int64_t played_count;
    int64_t played_room;
    double now; /* in the performance */
    lw_cue cue;
    bool catching_up;
};

static lw_status prepare(lw_accompanist *accompanist, const lw_score *score, const char *solo) {
    lwi_part solo_part;
    const lw_status status = lwi_select_part(score, solo, false, &solo_part);
    accompanist->solo_start = status == LW_OK ? solo_part.notes[0].start : 0;
    free(solo_part.notes);
    LWI_TRY(status);
    LWI_TRY(lwi_select_part(score, solo, true, &accompanist->part));
    accompanist->played_room = 2 * accompanist->part.count;
    LWI_TRY(lwi_zeroed(accompanist->part.count, sizeof(sounding), (void *)&accompanist->held));
    return lwi_zeroed(accompanist->played_room, sizeof(lw_note), (void *)&accompanist->played);
}

lw_status lw_accompanist_create(const lw_score *score, const char *solo,
                                lw_accompanist **accompanist) {
    LWI_TRY(lwi_check_pointer("accompanist", (void *)accompanist));
    *accompanist = NULL;
    LWI_TRY(lwi_check_pointer("score", score));
    LWI_TRY(lwi_zeroed(1, sizeof **accompanist, (void *)accompanist));
    const lw_status status = prepare(*accompanist, score, solo);
    if (status != LW_OK) {
        lw_accompanist_destroy(*accompanist);
        *accompanist = NULL;
    }
    return status;
}

void lw_accompanist_destroy(lw_accompanist *accompanist) {
    if (accompanist != NULL) {
        free(accompanist->part.notes);
        free(accompanist->held);
        free(accompanist->played);
        free(accompanist);
    }
}

/* Held notes last until now, and go on if they end after `score_seconds`. */
static void release_until(lw_accompanist *accompanist, double score_seconds) {
    int64_t kept = 0;
    for (int64_t i = 0; i < accompanist->held_count; i++) {
        const sounding note = accompanist->held[i];
        accompanist->played[note.played].end = accompanist->now;
        if (note.score_end > score_seconds) {
            accompanist->held[kept++] = note;
        }
    }
    accompanist->held_count = kept;
}

static lw_status start_notes(lw_accompanist *accompanist) {
    const lwi_part *part = &accompanist->part;
    for (; accompanist->next < part->count &&
           part->notes[accompanist->next].start <= accompanist->cue.score_seconds;
         accompanist->next++) {
        if (accompanist->played_count == accompanist->played_room) {
            const size_t bytes = 2 * (size_t)accompanist->played_room * sizeof(lw_note);
            lw_note *larger = realloc(accompanist->played, bytes);
            if (larger == NULL) {
                return LWI_FAIL(LW_ERROR_MEMORY, "cannot allocate %zu bytes", bytes);
            }
            accompanist->played = larger;
            accompanist->played_room *= 2;
        }
        lw_note note = part->notes[accompanist->next];
        accompanist->held[accompanist->held_count++] =
            (sounding){note.end, accompanist->played_count};
        note.start = note.end = accompanist->now;
        accompanist->played[accompanist->played_count++] = note;
    }
    return LW_OK;
}

static void jump_to(lw_accompanist *accompanist, double score_seconds) {
    const double just_missed = 0.15; /* a note that started this recently is still played */
    release_until(accompanist, INFINITY);
    accompanist->cue.score_seconds = score_seconds;
    accompanist->cue.jumped = true;
    accompanist->next = 0;
    while (accompanist->next < accompanist->part.count &&
           accompanist->part.notes[accompanist->next].start < score_seconds - just_missed) {
        accompanist->next++;
    }
}

/* What comes before the player's first note is played as written, up to that note. */
static void introduce(lw_accompanist *accompanist, double elapsed) {
    lw_cue *cue = &accompanist->cue;
    const double end = accompanist->solo_start - tuning.lead;
    const bool has_notes = accompanist->part.count > 0 && accompanist->part.notes[0].start < end;
    if (has_notes && cue->score_seconds < end) {
        cue->score_seconds = fmin(cue->score_seconds + elapsed, end);
    }
    cue->playing = has_notes && cue->score_seconds < end;
    cue->speed = cue->playing;
}

static void chase(lw_accompanist *accompanist, const lw_position *position, double elapsed) {
    lw_cue *cue = &accompanist->cue;
    const double target = position->score_seconds;
    const bool resumes = position->playing && !cue->playing;
    /* Should the follower wait short of a note, so must the accompaniment. */
    const double reached = fmin(cue->score_seconds + cue->speed * elapsed, target);
    cue->score_seconds = fmax(cue->score_seconds, reached);
    if (fabs(target - cue->score_seconds) > tuning.jump) {
        jump_to(accompanist, target);
    } else if (resumes) {
        cue->score_seconds = fmax(cue->score_seconds, target);
    }
    const double gap = target - cue->score_seconds;
    accompanist->catching_up = gap > (accompanist->catching_up ? 0 : tuning.tolerance);
    const double factor = 1 + (accompanist->catching_up || gap < 0 ? gap / tuning.catch_up : 0);
    cue->playing = position->playing;
    cue->speed = cue->playing ? fmin(fmax(position->tempo * factor, 0), tuning.fastest) : 0;
}

lw_status lw_accompanist_step(lw_accompanist *accompanist, const lw_position *position,
                              lw_cue *cue) {
    LWI_TRY(lwi_check_pointer("accompanist", accompanist));
    LWI_TRY(lwi_check_pointer("position", position));
    LWI_TRY(lwi_check_pointer("cue", cue));
    const double elapsed = position->performance_seconds - accompanist->now;
    if (!isfinite(elapsed + position->score_seconds + position->tempo) || elapsed < 0) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "position: is not finite, or is before the last one");
    }
    accompanist->now = position->performance_seconds;
    accompanist->cue.jumped = false;
    if (position->score_seconds > 0) {
        chase(accompanist, position, elapsed);
    } else {
        introduce(accompanist, elapsed);
    }
    *cue = accompanist->cue;
    release_until(accompanist, cue->playing ? cue->score_seconds : INFINITY);
    return cue->playing ? start_notes(accompanist) : LW_OK;
}

const lw_note *lw_accompanist_notes(const lw_accompanist *accompanist, int64_t *count) {
    *count = accompanist->played_count;
    return accompanist->played;
}
