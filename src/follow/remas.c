#include "follow/remas.h"

#include "core/check.h"

#include <stdlib.h>

#ifdef LWI_WITH_CUDA
#define BANDS_ON_GPU lwi_remas_bands_cuda
#else
#define BANDS_ON_GPU NULL
#endif

static const struct {
    double first_silence; /* the silence filter's probabilities */
    double staying;
    double first_rest_factor; /* until the first sound */
    int pause_hops;
} tuning = {0.75, 0.8, 0.9, LW_FOLLOW_RATE / LW_FOLLOW_HOP};

lw_status lwi_remas_bands_host(lw_context *context, const void *untyped) {
    (void)context;
    const lwi_bands_job *job = untyped;
    lwi_transform(job->fft, job->frame);
    double values[LWI_REMAS_BANDS];
    double squares = 0;
    for (int band = 0; band < LWI_REMAS_BANDS; band++) {
        const double power = lwi_band_power(job->type, job->fft->spectrum, job->edges[band], 0, 1);
        values[band] = lwi_floored(sqrt(power));
        squares += values[band] * values[band];
    }
    for (int band = 0; band < LWI_REMAS_BANDS; band++) {
        lwi_set_real(job->type, job->bands, band, values[band] / sqrt(squares));
    }
    return LW_OK;
}

static double edge_bin(double pitch) {
    return 440 * exp2((pitch - 69) / 12) * LWI_REMAS_FFT / LW_FOLLOW_RATE;
}

static void find_edges(lwi_band *edges) {
    for (int band = 0; band < LWI_REMAS_BANDS; band++) {
        const int pitch = LWI_REMAS_LOWEST_PITCH + band;
        const double first = ceil(edge_bin(pitch - 0.5));
        const double last = fmin(0.5 * LWI_REMAS_FFT, fmax(first, floor(edge_bin(pitch + 0.5))));
        edges[band] = (lwi_band){(int16_t)first, (int16_t)last};
    }
}

/* From a frame to each unit's cost. */
static lw_status weigh(lwi_remas *remas, const float *frame, lwi_quiet_evidence *evidence) {
    static const lwi_backends bands = {
        {lwi_remas_bands_host, lwi_remas_bands_host, lwi_remas_bands_host}, BANDS_ON_GPU};
    remas->bands.frame = frame;
    remas->costs.evidence = evidence;
    const lwi_array input =
        lwi_elements("frame", (void *)&remas->bands.frame, LWI_READ, LWI_REMAS_FRAME, LW_F32);
    const lwi_array output =
        lwi_items("evidence", (void *)&remas->costs.evidence, LWI_WRITE, 1, sizeof *evidence);
    lw_context *context = remas->context;
    LWI_TRY(lwi_run(context, &bands, &remas->bands, &input, 1));
    LWI_TRY(lwi_run(context, LWI_BACKENDS(lwi_beta_divergence), &remas->divergence, NULL, 0));
    return lwi_run(context, LWI_BACKENDS(lwi_unit_costs), &remas->costs, &output, 1);
}

static lw_status step_dtw(lwi_remas *remas, int64_t *frame) {
    remas->dtw.position = frame;
    const lwi_array output =
        lwi_elements("position", (void *)&remas->dtw.position, LWI_WRITE, 1, LW_I64);
    return lwi_run(remas->context, LWI_BACKENDS(lwi_dtw_step), &remas->dtw, &output, 1);
}

static lw_status prepare_divergence(lwi_remas *remas, lw_type type, double beta) {
    lw_context *context = remas->context;
    const size_t units = (size_t)remas->units.count;
    const size_t bytes = units * LWI_REMAS_BANDS * lw_type_size(type);
    lwi_divergence_job *job = &remas->divergence;
    *job = (lwi_divergence_job){
        type, beta, 1, (int64_t)units, LWI_REMAS_BANDS, .spectra = remas->bands.bands};
    LWI_TRY(lw_allocate(context, bytes, &job->weights));
    LWI_TRY(lw_allocate(context, units * sizeof(double), (void **)&job->constants));
    LWI_TRY(lw_allocate(context, units * lw_type_size(type), &job->output));
    lwi_divergence_job once = *job;
    once.frames = 0;
    once.bases = remas->units.bases;
    const lwi_array bases = lwi_items("bases", (void *)&once.bases, LWI_READ, 1, bytes);
    return lwi_run(context, LWI_BACKENDS(lwi_beta_divergence), &once, &bases, 1);
}

lw_status lwi_prepare_remas(lwi_remas *remas, lw_context *context, const lwi_part *part,
                            const float *powers, const lw_follower_options *options) {
    static const float silence[LWI_REMAS_FRAME];
    const lw_type type = options->type;
    const size_t size = lw_type_size(type);
    const lwi_units *units = &remas->units;
    remas->context = context;
    remas->silence = tuning.first_silence;
    remas->tempo = 1;
    remas->bands = (lwi_bands_job){type, .fft = &remas->fft};
    find_edges(remas->bands.edges);
    LWI_TRY(lwi_list_units(part, remas->bands.edges, powers, type, &remas->units));
    LWI_TRY(lwi_prepare_fft(&remas->fft, context->gpu != NULL ? context : NULL, type,
                            LWI_REMAS_FRAME, LWI_REMAS_FFT));
    LWI_TRY(lw_allocate(context, LWI_REMAS_BANDS * size, &remas->bands.bands));
    LWI_TRY(prepare_divergence(remas, type, options->beta));
    remas->costs = (lwi_costs_job){type, units->count, .distortions = remas->divergence.output};
    LWI_TRY(lwi_upload(context, units->frame_counts, (size_t)units->count * sizeof(int32_t),
                       (void *)&remas->costs.frame_counts));
    LWI_TRY(lw_allocate(context, (size_t)units->count * size, &remas->costs.costs));
    remas->dtw = (lwi_dtw_job){type, units->length, .costs = remas->costs.costs};
    LWI_TRY(lwi_upload(context, units->of_frames, (size_t)units->length * sizeof(int32_t),
                       (void *)&remas->dtw.units));
    LWI_TRY(
        lw_allocate(context, LW_DTW_ROWS * ((size_t)units->length + 1) * size, &remas->dtw.state));
    /* One run of every stage makes the context take its scratch memory now. */
    lwi_quiet_evidence evidence;
    LWI_TRY(weigh(remas, silence, &evidence));
    return step_dtw(remas, &remas->frame);
}

void lwi_release_remas(lwi_remas *remas) {
    const void *arrays[] = {
        remas->bands.bands,       remas->divergence.weights, remas->divergence.constants,
        remas->divergence.output, remas->costs.frame_counts, remas->costs.costs,
        remas->dtw.units,         remas->dtw.state};
    for (int i = 0; i < LWI_COUNT_OF(arrays); i++) {
        lw_free(remas->context, (void *)arrays[i]);
    }
    lwi_release_fft(&remas->fft);
    lwi_release_units(&remas->units);
}

/* A step of the two-state Viterbi filter. */
static bool is_silent(lwi_remas *remas, lwi_quiet_evidence evidence) {
    const double factor = remas->dtw.step == 0 ? tuning.first_rest_factor : 1;
    const double quiet = 1 / (1 + exp(factor * evidence.rest - evidence.best_sounding));
    const double leaving = 1 - tuning.staying;
    const double sounded = 1 - remas->silence;
    const double silence = quiet * fmax(tuning.staying * remas->silence, leaving * sounded);
    const double sound = (1 - quiet) * fmax(leaving * remas->silence, tuning.staying * sounded);
    remas->silence = silence / (silence + sound);
    return silence > sound;
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The median of the slopes between anchors. */
static double median_slope(const lwi_anchor *anchors, int count) {
    double slopes[LWI_ANCHORS * (LWI_ANCHORS - 1) / 2];
    size_t pairs = 0;
    for (int a = 0; a < count; a++) {
        for (int b = 0; b < a; b++) {
            slopes[pairs++] = (double)(anchors[a].frame - anchors[b].frame) /
                              (double)(anchors[a].hop - anchors[b].hop);
        }
    }
    qsort(slopes, pairs, sizeof *slopes, compare_doubles);
    return slopes[pairs / 2];
}

/* An onset is clear when the position steps onto it for the first time. */
static void note_onset(lwi_remas *remas, int64_t frame) {
    const int64_t latest = (remas->anchor_count + LWI_ANCHORS - 1) % LWI_ANCHORS;
    const int64_t known = remas->anchor_count > 0 ? remas->anchors[latest].frame : -1;
    for (int64_t onset = frame; onset > lwi_max(known, frame - LWI_DTW_REACH); onset--) {
        if (remas->units.onsets[onset]) {
            remas->anchors[remas->anchor_count++ % LWI_ANCHORS] = (lwi_anchor){remas->hops, onset};
            const int count = (int)lwi_min(remas->anchor_count, LWI_ANCHORS);
            remas->tempo = count > 1 ? median_slope(remas->anchors, count) : 1;
            return;
        }
    }
}

lw_status lwi_step_remas(lwi_remas *remas, const float *frame, lw_position *position) {
    lwi_quiet_evidence evidence;
    LWI_TRY(weigh(remas, frame, &evidence));
    remas->hops++;
    remas->silent_hops++;
    const bool paths_left = remas->dtw.step <= LWI_DTW_REACH * (remas->dtw.length - 1);
    if (!is_silent(remas, evidence) && paths_left) {
        LWI_TRY(step_dtw(remas, &remas->frame));
        remas->dtw.step++;
        remas->silent_hops = 0;
        note_onset(remas, remas->frame);
    }
    const bool started = remas->dtw.step > 0;
    const double seconds = (double)remas->frame * LW_FOLLOW_HOP / LW_FOLLOW_RATE;
    position->score_seconds = started ? remas->units.start + seconds : 0;
    position->tempo = remas->tempo;
    position->confidence = 1 - remas->silence;
    position->tuning = 440;
    position->playing = started && remas->silent_hops < tuning.pause_hops;
    return LW_OK;
}

lw_status lwi_inspect_remas(const lwi_remas *remas, lw_remas_stage stage, void *values,
                            int64_t *count) {
    LWI_TRY(lwi_check_range("stage", stage, LW_REMAS_BANDS, LW_REMAS_PATHS));
    const size_t size = lw_type_size(remas->dtw.type);
    const size_t row = (size_t)lwi_dtw_row(&remas->dtw, remas->dtw.step > 0) * size;
    const void *arrays[] = {remas->bands.bands, remas->divergence.output, remas->costs.costs,
                            (const char *)remas->dtw.state + row};
    const int64_t counts[] = {LWI_REMAS_BANDS, remas->units.count, remas->units.count,
                              remas->units.length};
    *count = counts[stage];
    return values != NULL ? lw_copy(remas->context, arrays[stage], (size_t)*count * size, values)
                          : LW_OK;
}
