#include "follow/tracker.h"

#include "follow/device.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Costs are in units of a perfect match of the sound for one step of the search. */
static const struct {
    float onset_gain; /* in a hop */
    float entry;      /* the rest are as in lwi_search_job */
    float skip;
    float jump;
    float far_jump;
    float far_seconds;
} search_tuning = {
    .onset_gain = 0.4F,
    .entry = 0.25F,
    .skip = 0.3F,
    .jump = 1.2F,
    .far_jump = 1.5F,
    .far_seconds = 30,
};

enum { SEARCH_PERIOD = 4, MARGIN = 2 };

static float *path_row(const lwi_tracker *tracker, int64_t search) {
    return tracker->paths + search % 2 * (MARGIN + tracker->beam.events.count + 1) + MARGIN;
}

static lw_status prepare_search(lwi_tracker *tracker) {
    lw_context *context = tracker->context;
    const lwi_events *events = &tracker->beam.events;
    const size_t entries = (size_t)events->count + 1;
    lwi_search_job *job = &tracker->search;
    *job = (lwi_search_job){.events.count = events->count,
                            .entry = search_tuning.entry,
                            .skip = search_tuning.skip,
                            .jump = search_tuning.jump,
                            .far_jump = search_tuning.far_jump,
                            .far_seconds = search_tuning.far_seconds};
    LWI_TRY(
        lwi_upload(context, events->times, entries * sizeof(float), (void *)&job->events.times));
    LWI_TRY(lwi_upload(context, events->first_voices, entries * sizeof(int32_t),
                       (void *)&job->events.first_voices));
    LWI_TRY(lwi_upload(context, events->voices,
                       (size_t)events->first_voices[events->count] * sizeof(lwi_voice),
                       (void *)&job->events.voices));
    const int64_t cells = 2 * (MARGIN + (int64_t)entries);
    float *paths = NULL;
    LWI_TRY(lwi_zeroed(cells, sizeof *paths, (void *)&paths));
    for (int64_t cell = 0; cell < cells; cell++) {
        paths[cell] = cell == MARGIN || cell == MARGIN + events->count ? 0 : INFINITY;
    }
    const lw_status status =
        lwi_upload(context, paths, (size_t)cells * sizeof *paths, (void *)&tracker->paths);
    free(paths);
    return status;
}

static lw_status search(lwi_tracker *tracker, int64_t *best) {
    lwi_search_job *job = &tracker->search;
    job->before = path_row(tracker, tracker->searches);
    job->after = path_row(tracker, tracker->searches + 1);
    job->here = (float)tracker->beam.reported;
    job->best = best;
    const lwi_array result = lwi_elements("best", (void *)&job->best, LWI_WRITE, 1, LW_I64);
    LWI_TRY(lwi_run(tracker->context, LWI_BACKENDS(lwi_search_events), job, &result, 1));
    tracker->searches++;
    memset(job->pitches, 0, sizeof job->pitches);
    return LW_OK;
}

lw_status lwi_prepare_tracker(lwi_tracker *tracker, lw_context *context, const lwi_part *part,
                              const float *powers) {
    lwi_beam *beam = &tracker->beam;
    tracker->context = context;
    lwi_prepare_ear(&tracker->ear, powers);
    LWI_TRY(lwi_list_events(part, &tracker->ear, &beam->events));
    LWI_TRY(lwi_zeroed(beam->events.count, sizeof(lwi_visit), (void *)&beam->visits));
    lwi_start_beam(beam);
    LWI_TRY(prepare_search(tracker));
    /* A search of silence changes nothing, and makes the context take its scratch memory now. */
    int64_t best = 0;
    return search(tracker, &best);
}

void lwi_release_tracker(lwi_tracker *tracker) {
    free(tracker->beam.events.times);
    free(tracker->beam.events.first_voices);
    free(tracker->beam.events.voices);
    free(tracker->beam.visits);
    lw_free(tracker->context, tracker->search.events.times);
    lw_free(tracker->context, tracker->search.events.first_voices);
    lw_free(tracker->context, tracker->search.events.voices);
    lw_free(tracker->context, tracker->paths);
}

lw_status lwi_track(lwi_tracker *tracker, const float *power, lw_position *position) {
    lwi_ear *ear = &tracker->ear;
    lwi_hear(ear, power, &tracker->beam.events, tracker->beam.event);
    lwi_advance_beam(&tracker->beam, ear, position);
    position->tuning = lwi_ear_tuning(ear);
    for (int pitch = 0; pitch < LWI_PITCHES; pitch++) {
        tracker->search.pitches[pitch].sound += ear->pitches[pitch].sound / SEARCH_PERIOD;
        tracker->search.pitches[pitch].onset +=
            ear->pitches[pitch].onset * search_tuning.onset_gain;
    }
    if (ear->frames % SEARCH_PERIOD == 0) {
        int64_t best = 0;
        LWI_TRY(search(tracker, &best));
        if (best > 0 && ear->presence > LWI_AUDIBLE) {
            lwi_suggest(&tracker->beam, (int32_t)best);
        }
    }
    return LW_OK;
}
