/* A hidden semi-Markov model, filtered forwards. Each hypothesis carries a Kalman filter of the
 * tempo, which says when its event should end; those that enter an event together are merged. */
#include "follow/tracker.h"

#include <math.h>

static const struct {
    float sound_gain; /* log-likelihood for a perfect match, in a hop */
    float onset_gain;
    float expected_onset; /* an onset that matches less than this counts against its event */
    float waiting_match;  /* the first note must match better than this */
    float first_variance; /* of the slowness */
    float drift;          /* its variance grows this much in a second of score */
    float rubato;         /* a length's deviation, as a share of it, */
    float jitter;         /* and in seconds */
    float freedom;        /* the chance of a length that has little to do with the tempo; */
    float fermata;        /* it grows with the square of the seconds */
    float free_stretch;   /* the middle of such a length's logarithm, */
    float free_scale;     /* and its spread */
    float skip;           /* the chance that an event is left out */
    float suggestion;     /* the weight of the coarse search's best event */
    float lag;            /* hops from an onset until it can be heard */
    float crossing;       /* an event is reported when it has begun with this probability */
    float overdue;        /* an event that was less likely than this to last so long */
    float faintest;       /* weight that is kept */
} beam_tuning = {
    .sound_gain = 4,
    .onset_gain = 6,
    .expected_onset = 0.1F,
    .waiting_match = 0.25F,
    .first_variance = 0.15F,
    .drift = 0.01F,
    .rubato = 0.12F,
    .jitter = 0.03F,
    .freedom = 0.03F,
    .fermata = 0.5F,
    .free_stretch = 0.4F,
    .free_scale = 0.6F,
    .skip = 0.003F,
    .suggestion = 1e-5F,
    .lag = 4,
    .crossing = 0.7F,
    .overdue = 0.1F,
    .faintest = 1e-9F,
};

/* How much of an onset shows in the rises, by age. */
static const float onset_shape[] = {0.5F, 1, 1, 0.6F, 0.3F};

static const float slowest = 1.2F; /* and its negative the fastest: 0.3 to 3.3 times the tempo */
static const float pause_seconds = 1;
static const float waiting_hazard = 0.01F;

static float event_length(const lwi_beam *beam, int32_t event) {
    return beam->events.times[event + 1] - beam->events.times[event];
}

/* A mixture of two log-logistic distributions of an event's length, at one age. */
typedef struct timing {
    float survival;
    float surprise; /* the logarithm of the age over the expected length */
    float noise;    /* the variance of that, were the tempo known */
    float in_tempo; /* the chance that an end now is one of the narrow distribution's */
} timing;

static timing time_event(const lwi_beam *beam, const lwi_hypothesis *hypothesis, float age) {
    const float scale_of_deviation = 0.55F;
    const float expected = event_length(beam, hypothesis->event) * expf(hypothesis->slowness);
    const float jitter = beam_tuning.jitter / expected;
    timing timed = {.surprise = logf(age * LWI_HOP_SECONDS / expected),
                    .noise = beam_tuning.rubato * beam_tuning.rubato + jitter * jitter};
    const float scale = scale_of_deviation * sqrtf(timed.noise + hypothesis->variance);
    const float strict = 1 / (1 + expf(lwi_lower(timed.surprise / scale, 40)));
    const float loose =
        1 / (1 + expf((timed.surprise - beam_tuning.free_stretch) / beam_tuning.free_scale));
    const float freedom =
        lwi_lower(0.5F, beam_tuning.freedom + beam_tuning.fermata * expected * expected);
    const float strict_share = (1 - freedom) * strict;
    const float loose_share = freedom * loose;
    const float strict_density = strict_share * (1 - strict) / scale;
    const float loose_density = loose_share * (1 - loose) / beam_tuning.free_scale;
    timed.survival = strict_share + loose_share;
    timed.in_tempo = strict_density / (strict_density + loose_density + 1e-30F);
    return timed;
}

static lwi_visit *visit(lwi_beam *beam, const lwi_ear *ear, int32_t event) {
    lwi_visit *visited = &beam->visits[event];
    if (visited->step != beam->step) {
        const lwi_match waiting = {beam_tuning.waiting_match, 0};
        *visited = (lwi_visit){
            beam->step, event == 0 ? waiting : lwi_match_event(&beam->events, event, ear->pitches),
            -1, 0};
    }
    return visited;
}

/* Merges by the first two moments. */
static void enter(lwi_beam *beam, const lwi_ear *ear, lwi_hypothesis entrant) {
    if (entrant.event >= beam->events.count || entrant.weight < beam_tuning.faintest) {
        return;
    }
    lwi_visit *visited = visit(beam, ear, entrant.event);
    if (visited->newcomer < 0) {
        visited->newcomer = beam->count;
        beam->hypotheses[beam->count++] = entrant;
        return;
    }
    lwi_hypothesis *merged = &beam->hypotheses[visited->newcomer];
    merged->weight += entrant.weight;
    const float share = entrant.weight / merged->weight;
    const float apart = entrant.slowness - merged->slowness;
    merged->slowness += share * apart;
    merged->variance += share * (entrant.variance - merged->variance + (1 - share) * apart * apart);
}

/* Ages a hypothesis by a hop, and passes on the weight with which its event ends. */
static void branch(lwi_beam *beam, const lwi_ear *ear, lwi_hypothesis *old) {
    lwi_hypothesis next = {old->event + 1, 0, 0, old->slowness, old->variance, 1};
    old->age += old->age < INT32_MAX;
    float hazard = old->event == 0 ? waiting_hazard : 0;
    if (old->event > 0 && next.event < beam->events.count) {
        const timing timed = time_event(beam, old, (float)old->age + 0.5F);
        hazard = 1 - lwi_lower(timed.survival / old->survival, 1);
        old->survival = timed.survival;
        const float gain = old->variance / (old->variance + timed.noise);
        const float change = gain * timed.surprise;
        next.slowness += timed.in_tempo * change;
        next.slowness = lwi_lower(-lwi_lower(-next.slowness, slowest), slowest);
        next.variance +=
            timed.in_tempo * ((1 - timed.in_tempo) * change * change - gain * old->variance);
        next.variance += beam_tuning.drift * event_length(beam, old->event);
        next.variance = lwi_lower(next.variance, beam_tuning.first_variance);
    }
    next.weight = old->weight * hazard;
    old->weight -= next.weight;
    enter(beam, ear, next);
    next.event++;
    next.weight *= beam_tuning.skip;
    enter(beam, ear, next);
}

static void observe(lwi_beam *beam, const lwi_ear *ear) {
    for (int i = 0; i < beam->count; i++) {
        lwi_hypothesis *hypothesis = &beam->hypotheses[i];
        const lwi_match match = visit(beam, ear, hypothesis->event)->match;
        /* A player who rests or has paused explains the room's hum as well as one yet to begin. */
        const bool paused =
            (hypothesis->survival < beam_tuning.overdue || ear->presence <= LWI_AUDIBLE) &&
            (float)hypothesis->age * LWI_HOP_SECONDS > pause_seconds;
        const float sound = paused ? fmaxf(match.sound, beam_tuning.waiting_match) : match.sound;
        float evidence = beam_tuning.sound_gain * ear->novelty * sound;
        if (hypothesis->event > 0 && hypothesis->age < LWI_COUNT_OF(onset_shape)) {
            const float shape = onset_shape[hypothesis->age];
            evidence += beam_tuning.onset_gain * shape * (match.onset - beam_tuning.expected_onset);
        }
        hypothesis->weight *= expf(evidence);
    }
}

/* Scales the weights to sum to 1 and drops the faintest, until one more would fit. */
static void prune(lwi_beam *beam) {
    float total = 0;
    float most = 0;
    for (int i = 0; i < beam->count; i++) {
        total += beam->hypotheses[i].weight;
        most = beam->hypotheses[i].weight > most ? beam->hypotheses[i].weight : most;
    }
    float scale = 1 / total;
    float least = beam_tuning.faintest;
    do {
        int kept = 0;
        for (int i = 0; i < beam->count; i++) {
            beam->hypotheses[kept] = beam->hypotheses[i];
            beam->hypotheses[kept].weight *= scale;
            kept += beam->hypotheses[kept].weight >= least;
        }
        beam->count = kept;
        scale = 1;
        least *= 2;
    } while (beam->count >= LWI_BEAM_WIDTH && 2 * least < most / total);
    /* If too many are left, they are nearly equal. */
    beam->count = (int)lwi_min(beam->count, LWI_BEAM_WIDTH - 1);
}

static void find_likeliest(lwi_beam *beam) {
    float most = 0;
    for (int i = 0; i < beam->count; i++) {
        const lwi_hypothesis *hypothesis = &beam->hypotheses[i];
        lwi_visit *visited = &beam->visits[hypothesis->event];
        visited->weight += hypothesis->weight;
        if (visited->weight > most) {
            most = visited->weight;
            beam->event = hypothesis->event;
        }
    }
}

/* Sums over the hypotheses that put the player in one event now, rather than a lag ago. */
typedef struct forecast {
    float weight;
    float progress; /* in score seconds */
    float slowness;
} forecast;

enum { NEARBY = 4, FORECASTS = 2 * NEARBY + 2 };

static void look_ahead(const lwi_beam *beam, forecast *forecasts) {
    const float negligible = 1e-4F;
    for (int i = 0; i < beam->count; i++) {
        const lwi_hypothesis *hypothesis = &beam->hypotheses[i];
        const int place = hypothesis->event - beam->event + NEARBY;
        const bool counts = place == NEARBY || hypothesis->weight >= negligible;
        if (place < 0 || place > 2 * NEARBY || !counts) {
            continue;
        }
        const float age = (float)hypothesis->age + beam_tuning.lag;
        float staying = hypothesis->weight;
        if (hypothesis->event > 0 && hypothesis->event + 1 < beam->events.count) {
            staying *=
                lwi_lower(time_event(beam, hypothesis, age).survival / hypothesis->survival, 1);
        }
        forecasts[place].weight += staying;
        forecasts[place].progress += staying * age * LWI_HOP_SECONDS * expf(-hypothesis->slowness);
        forecasts[place].slowness += staying * hypothesis->slowness;
        forecasts[place + 1].weight += hypothesis->weight - staying;
        forecasts[place + 1].slowness += (hypothesis->weight - staying) * hypothesis->slowness;
    }
}

static void report(lwi_beam *beam, lw_position *position) {
    const float short_of_next = 0.012F; /* seconds; an event is not reached until it is believed */
    const float waver = 0.15F;          /* a smaller step back is not shown */
    const float fit_memory = 0.97F;
    const float good_fit = 0.4F;
    forecast forecasts[FORECASTS] = {0};
    look_ahead(beam, forecasts);
    float nearby = 0;
    for (int place = 0; place < FORECASTS; place++) {
        nearby += forecasts[place].weight;
    }
    int place = FORECASTS - 1;
    for (float later = forecasts[place].weight; later < beam_tuning.crossing * nearby;) {
        later += forecasts[--place].weight;
    }
    const int32_t event = beam->event + place - NEARBY;
    const float progress = forecasts[place].progress / forecasts[place].weight;
    const float length = event_length(beam, event);
    const double seconds = beam->events.times[event] + lwi_lower(progress, length - short_of_next);
    const float match = beam->event > 0 ? beam->visits[beam->event].match.sound : 0;
    /* A knock, or the microphone's own start, is an onset but not a first note. */
    if (event == 0 || (beam->reported == 0 && match < beam_tuning.waiting_match)) {
        beam->reported = 0;
    } else if (seconds > beam->reported || seconds < beam->reported - waver) {
        beam->reported = fmax(seconds, 1e-3);
    }
    beam->slowness = forecasts[place].slowness / forecasts[place].weight;
    beam->fit = fit_memory * beam->fit + (1 - fit_memory) * (match + 1e-9F);
    position->score_seconds = beam->reported;
    position->tempo = expf(-beam->slowness);
    position->confidence = lwi_lower(nearby, 1) * lwi_lower(beam->fit / good_fit, 1);
    position->playing = beam->reported > 0 && progress - length < pause_seconds * position->tempo;
}

void lwi_start_beam(lwi_beam *beam) {
    beam->count = 1;
    beam->hypotheses[0] = (lwi_hypothesis){0, 0, 1, 0, beam_tuning.first_variance, 1};
}

void lwi_suggest(lwi_beam *beam, int32_t event) {
    beam->hypotheses[beam->count++] = (lwi_hypothesis){
        event, 2, beam_tuning.suggestion, beam->slowness, beam_tuning.first_variance, 1};
}

void lwi_advance_beam(lwi_beam *beam, const lwi_ear *ear, lw_position *position) {
    beam->step++;
    for (int i = 0, count = beam->count; i < count; i++) {
        branch(beam, ear, &beam->hypotheses[i]);
    }
    observe(beam, ear);
    prune(beam);
    find_likeliest(beam);
    report(beam, position);
}
