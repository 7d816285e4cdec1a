/* MIDI. The notes must be in order and in range, and start as before when written and read again.
 */
#include "formats.h"
#include "lanewise/follow/score.h"

static void put_event(uint64_t *state, buffer *track) {
    const int channel = (int)random_below(state, 3);
    const int key = 60 + (int)random_below(state, 5);
    const int value = (int)random_below(state, 128);
    print(track, "%s%c", ONE_OF(state, "", "", "\x81"), (int)random_below(state, 128));
    switch (random_below(state, 10)) {
    case 0:
        print(track, "\xff\x51\x03%c%c%c", 1 + channel, value, key);
        break;
    case 1:
        print(track, "\xff\x58\x04%c%c\x18\x08", 2 + channel, value % 4);
        break;
    case 2:
        print(
            track, "%s",
            ONE_OF(state, "\xff\x03\x04Oboe", "\xf0\x02\x7e\xf7", "\xc1\x05", "\xff\x21\x01\x02"));
        break;
    case 3:
        print(track, "%c%s%c", 0xb0 + channel, ONE_OF(state, "\x40", "\x40", "\x7b"), value);
        break;
    case 4:
    case 5:
        print(track, "%c%c%c", 0x80 + channel, key, value);
        break;
    default: /* the second has a running status */
        print(track, "%c%c%c\x10%c%c", 0x90 + channel, key, value, key + 1, value / 64);
    }
}

static void write_score(uint64_t *state, buffer *file) {
    const int tracks = 1 + (int)random_below(state, 3);
    append(file, "MThd\0\0\0\6", 8);
    append_number(file, LW_U16, tracks > 1, true);
    append_number(file, LW_U16, tracks, true);
    append_number(file, LW_U16, random_below(state, 4) ? 96 : 0xe728, true);
    for (int i = 0; i < tracks; i++) {
        buffer track = {0};
        append(&track, "\0\x90\x3c\x40", 4);
        while (random_below(state, 16) != 0) {
            put_event(state, &track);
        }
        append(&track, "\0\xff\x2f\0", 4);
        append(file, "MTrk", 4);
        append_number(file, LW_U32, (int)track.count, true);
        append(file, track.bytes, track.count);
        free(track.bytes);
    }
}

static void check_round_trip(const lw_note *notes, int64_t count) {
    const double tick = 0.0005;
    void *bytes = NULL;
    size_t size = 0;
    lw_score *score = NULL;
    CHECK(lw_midi_write(notes, count, &bytes, &size) == LW_OK);
    CHECK(lw_score_parse(bytes, size, &score) == LW_OK);
    int64_t count_again = 0;
    const lw_note *again = lw_score_notes(score, &count_again);
    CHECK(count_again == count);
    int64_t pitches = 0;
    for (int64_t i = 0; i < count; i++) {
        CHECK(fabs(again[i].start - notes[i].start) < tick);
        pitches += again[i].pitch - notes[i].pitch;
    }
    CHECK(pitches == 0);
    lw_score_destroy(score);
    free(bytes);
}

static bool read_score(const lwi_input *file, bool sound) {
    (void)sound;
    lw_score *score = NULL;
    if (!accepted(lw_score_parse(file->bytes, file->size, &score))) {
        return false;
    }
    int64_t count = 0;
    const lw_note *notes = lw_score_notes(score, &count);
    for (int64_t i = 0; i < count; i++) {
        int64_t bar = 0;
        double beat = 0;
        lw_score_locate(score, notes[i].start, &bar, &beat);
        CHECK(bar >= 1 && beat >= 1 && (i == 0 || notes[i].start >= notes[i - 1].start));
    }
    check_round_trip(notes, count);
    lw_score_destroy(score);
    return true;
}

const format midi_format = {"midi", write_score, read_score, 5000};
