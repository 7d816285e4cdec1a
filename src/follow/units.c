/* ReMAS's view of a score. */
#include "follow/remas.h"

#include <stdlib.h>
#include <string.h>

enum { PARTIALS = 12 };

static const double basis_floor = 0.005;

static int64_t frame_at(const lwi_units *units, double seconds) {
    return llround((seconds - units->start) * LW_FOLLOW_RATE / LW_FOLLOW_HOP);
}

/* Finds or adds a chord in a table of unit numbers, in which 0 is a free slot. */
static int32_t find_unit(lwi_units *units, lwi_chord chord, int32_t *table, uint64_t slots) {
    const uint64_t golden = 0x9e3779b97f4a7c15;
    if ((chord.pitches[0] | chord.pitches[1]) == 0) {
        return 0;
    }
    uint64_t hash = chord.pitches[0];
    hash = (hash ^ hash >> 32) * golden + chord.pitches[1];
    uint64_t slot = ((hash ^ hash >> 32) * golden >> 32) % slots;
    while (table[slot] != 0 && memcmp(&units->chords[table[slot]], &chord, sizeof chord) != 0) {
        slot = (slot + 1) % slots;
    }
    if (table[slot] == 0) {
        units->chords[units->count] = chord;
        table[slot] = (int32_t)units->count++;
    }
    return table[slot];
}

static void assign_units(const lwi_part *part, lwi_units *units, int32_t *table, uint64_t slots) {
    int64_t ends[LWI_PITCHES] = {0};
    int64_t next = 0;
    int64_t next_change = 0;
    int32_t unit = 0;
    units->count = 1;
    for (int64_t frame = 0; frame < units->length; frame++) {
        for (; next < part->count && frame_at(units, part->notes[next].start) <= frame; next++) {
            const lw_note *note = &part->notes[next];
            const int64_t end = lwi_max(frame + 1, frame_at(units, note->end));
            ends[note->pitch] = lwi_max(ends[note->pitch], end);
            units->onsets[frame] = true;
        }
        if (units->onsets[frame] || frame == next_change) {
            lwi_chord chord = {0};
            next_change = units->length;
            for (int pitch = 0; pitch < LWI_PITCHES; pitch++) {
                if (ends[pitch] > frame) {
                    chord.pitches[pitch / 64] |= (uint64_t)1 << pitch % 64;
                    next_change = lwi_min(next_change, ends[pitch]);
                }
            }
            unit = find_unit(units, chord, table, slots);
        }
        units->of_frames[frame] = unit;
        units->frame_counts[unit]++;
    }
}

typedef double band_row[LWI_REMAS_BANDS];

/* One pitch's magnitude in each band. */
static void describe_pitch(int pitch, const lwi_band *edges, const float *powers, double *bands) {
    for (int partial = 1; powers == NULL && partial <= PARTIALS; partial++) {
        const long band = lround(pitch + 12 * log2(partial)) - LWI_REMAS_LOWEST_PITCH;
        if (band >= 0 && band < LWI_REMAS_BANDS) {
            bands[band] += 1.0 / partial;
        }
    }
    for (int band = 0; powers != NULL && band < LWI_REMAS_BANDS; band++) {
        for (int bin = edges[band].first_bin;
             bin <= lwi_min(edges[band].last_bin, LWI_REMAS_BINS - 1); bin++) {
            bands[band] += powers[pitch * LWI_REMAS_BINS + bin];
        }
        bands[band] = sqrt(bands[band]);
    }
}

static void normalize(double *bands) {
    double squares = 0;
    for (int band = 0; band < LWI_REMAS_BANDS; band++) {
        squares += bands[band] * bands[band];
    }
    const double scale = squares > 0 ? 1 / sqrt(squares) : 0;
    for (int band = 0; band < LWI_REMAS_BANDS; band++) {
        bands[band] *= scale;
    }
}

static void make_basis(lwi_chord chord, band_row *pitches, double *basis) {
    for (int pitch = 0; pitch < LWI_PITCHES; pitch++) {
        const bool sounds = chord.pitches[pitch / 64] >> pitch % 64 & 1;
        for (int band = 0; sounds && band < LWI_REMAS_BANDS; band++) {
            basis[band] += pitches[pitch][band];
        }
    }
    normalize(basis);
    for (int band = 0; band < LWI_REMAS_BANDS; band++) {
        basis[band] += basis_floor;
    }
    normalize(basis);
}

static lw_status make_bases(const lwi_band *edges, const float *powers, lw_type type,
                            lwi_units *units) {
    band_row *pitches = NULL;
    LWI_TRY(lwi_zeroed(units->count * LWI_REMAS_BANDS, lw_type_size(type), (void *)&units->bases));
    LWI_TRY(lwi_zeroed(LWI_PITCHES, sizeof *pitches, (void *)&pitches));
    for (int pitch = 0; pitch < LWI_PITCHES; pitch++) {
        describe_pitch(pitch, edges, powers, pitches[pitch]);
    }
    for (int64_t unit = 0; unit < units->count; unit++) {
        band_row basis = {0};
        make_basis(units->chords[unit], pitches, basis);
        for (int band = 0; band < LWI_REMAS_BANDS; band++) {
            lwi_set_real(type, units->bases, unit * LWI_REMAS_BANDS + band, basis[band]);
        }
    }
    free(pitches);
    return LW_OK;
}

lw_status lwi_list_units(const lwi_part *part, const lwi_band *edges, const float *powers,
                         lw_type type, lwi_units *units) {
    units->start = part->notes[0].start;
    units->length = frame_at(units, part->end) + 1;
    const int64_t most = lwi_min(2 * part->count, units->length) + 1;
    int32_t *table = NULL;
    LWI_TRY(lwi_zeroed(units->length, sizeof(int32_t), (void *)&units->of_frames));
    LWI_TRY(lwi_zeroed(units->length, sizeof(bool), (void *)&units->onsets));
    LWI_TRY(lwi_zeroed(most, sizeof(lwi_chord), (void *)&units->chords));
    LWI_TRY(lwi_zeroed(most, sizeof(int32_t), (void *)&units->frame_counts));
    LWI_TRY(lwi_zeroed(2 * most, sizeof(int32_t), (void *)&table));
    assign_units(part, units, table, 2 * (uint64_t)most);
    free(table);
    return make_bases(edges, powers, type, units);
}

void lwi_release_units(lwi_units *units) {
    free(units->of_frames);
    free(units->onsets);
    free(units->chords);
    free(units->frame_counts);
    free(units->bases);
}
