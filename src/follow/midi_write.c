#include "core/check.h"
#include "follow/midi.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* At MIDI's default tempo a quarter note lasts half a second. */
enum { DIVISION = 1000, TICKS_PER_SECOND = 2 * DIVISION, MOST_TRACKS = 0xffff };
enum { HEADER_BYTES = 14, TRACK_BYTES = 17, MOST_NOTE_BYTES = 17 };

static uint8_t *put_number(uint8_t *at, uint32_t number, int size) {
    while (size-- > 0) {
        *at++ = (uint8_t)(number >> 8 * size);
    }
    return at;
}

static uint8_t *put_varying(uint8_t *at, uint32_t number) {
    for (int shift = 21; shift > 0; shift -= 7) {
        if (number >> shift != 0) {
            *at++ = (uint8_t)(number >> shift | 0x80);
        }
    }
    return put_number(at, number & 0x7f, 1);
}

static int compare_by_track(const void *first, const void *second) {
    const int difference =
        ((const lwi_message *)first)->track - ((const lwi_message *)second)->track;
    return difference != 0 ? difference : lwi_compare_messages(first, second);
}

/* The program + 1 that each channel of each port has been given, or 0. */
typedef uint8_t port_programs[MIDI_PORTS][LWI_CHANNELS];

/* A note-on's value has the program above the velocity. */
static uint32_t program_of(const lwi_message *message) {
    return message->value >> 8;
}

/* Takes the first port on which the track changes no other track's instrument. */
static uint32_t take_port(const lwi_message *first, int track, port_programs taken) {
    uint8_t wanted[LWI_CHANNELS] = {0};
    for (; first->track == track; first++) {
        if (first->status >= MIDI_NOTE_ON) {
            wanted[first->status & 0x0f] = (uint8_t)(program_of(first) + 1);
        }
    }
    for (uint32_t port = 0; port < MIDI_PORTS; port++) {
        uint8_t merged[LWI_CHANNELS];
        bool clashes = false;
        for (int channel = 0; channel < LWI_CHANNELS; channel++) {
            const uint8_t held = taken[port][channel];
            clashes |= held != 0 && wanted[channel] != 0 && held != wanted[channel];
            merged[channel] = held | wanted[channel];
        }
        if (!clashes) {
            memcpy(taken[port], merged, sizeof merged);
            return port;
        }
    }
    return 0;
}

/* Writes the messages of one track, and moves *next past them. */
static uint8_t *put_track(uint8_t *at, int track, uint32_t port, const lwi_message **next) {
    uint8_t *length = put_number(at, MIDI_TRACK_CHUNK, 4);
    at = length + 4;
    if (port != 0) {
        at = put_number(put_number(at, MIDI_META << 16 | MIDI_PORT << 8 | 1, 4), port, 1);
    }
    uint32_t programs[LWI_CHANNELS] = {0}; /* + 1 */
    for (int64_t tick = 0; (*next)->track == track; ++*next) {
        const lwi_message *message = *next;
        const unsigned channel = message->status & 0x0fU;
        const uint32_t program = program_of(message);
        at = put_varying(at, (uint32_t)(message->tick - tick));
        tick = message->tick;
        if (message->status >= MIDI_NOTE_ON && programs[channel] != program + 1) {
            programs[channel] = program + 1;
            at = put_varying(put_number(at, (MIDI_PROGRAM | channel) << 8 | program, 2), 0);
        }
        at = put_number(at, (uint32_t)message->status << 8 | message->key, 2);
        at = put_number(at, message->value, 1);
    }
    at = put_number(at, MIDI_META << 16 | MIDI_END << 8, 4);
    put_number(length, (uint32_t)(at - length - 4), 4);
    return at;
}

static lw_status check_notes(const lw_note *notes, int64_t count, int *tracks) {
    for (int64_t i = 0; i < count; i++) {
        const lw_note *note = &notes[i];
        const bool timely =
            note->start >= 0 && note->end >= note->start && note->end <= LW_MAX_SCORE_SECONDS;
        if (!timely || note->track < 1 || note->track > MOST_TRACKS || note->velocity == 0 ||
            note->channel >= LWI_CHANNELS || (note->program | note->pitch | note->velocity) > 127) {
            return LWI_FAIL(LW_ERROR_ARGUMENT, "notes: note %lld has a field out of range",
                            (long long)i);
        }
        *tracks = (int)lwi_max(*tracks, note->track);
    }
    return LW_OK;
}

lw_status lw_midi_write(const lw_note *notes, int64_t count, void **bytes, size_t *size) {
    LWI_TRY(lwi_check_pointer("bytes", (void *)bytes));
    *bytes = NULL;
    LWI_TRY(lwi_check_pointer("size", size));
    LWI_TRY(lwi_check_range("count", count, 0, INT32_MAX / MOST_NOTE_BYTES));
    LWI_TRY(count > 0 ? lwi_check_pointer("notes", notes) : LW_OK);
    int tracks = 1;
    LWI_TRY(check_notes(notes, count, &tracks));
    lwi_message *messages = NULL; /* the last, of track 0, ends the list */
    LWI_TRY(lwi_zeroed(2 * count + 1, sizeof *messages, (void *)&messages));
    for (int64_t i = 0; i < count; i++) {
        const lw_note *note = &notes[i];
        const int64_t start = llround(note->start * TICKS_PER_SECOND);
        const int64_t end = lwi_max(start + 1, llround(note->end * TICKS_PER_SECOND));
        const uint32_t value = (uint32_t)note->program << 8 | note->velocity;
        messages[i] =
            (lwi_message){end, i, 0, note->track, MIDI_NOTE_OFF | note->channel, note->pitch, 0};
        messages[count + i] = (lwi_message){
            start, count + i, value, note->track, MIDI_NOTE_ON | note->channel, note->pitch, 0};
    }
    qsort(messages, 2 * (size_t)count, sizeof *messages, compare_by_track);
    const int64_t room = HEADER_BYTES + (int64_t)tracks * TRACK_BYTES + count * MOST_NOTE_BYTES;
    const lw_status status = lwi_zeroed(room, 1, (void *)bytes);
    if (status == LW_OK) {
        uint8_t *at = put_number(put_number(*bytes, MIDI_HEADER_CHUNK, 4), 6, 4);
        at = put_number(put_number(put_number(at, 1, 2), (uint32_t)tracks, 2), DIVISION, 2);
        const lwi_message *next = messages;
        port_programs taken = {{0}};
        for (int track = 1; track <= tracks; track++) {
            at = put_track(at, track, take_port(next, track, taken), &next);
        }
        *size = (size_t)(at - (uint8_t *)*bytes);
    }
    free(messages);
    return status;
}
