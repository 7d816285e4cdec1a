/* What the MIDI reader and writer share. */
#ifndef LWI_FOLLOW_MIDI_H
#define LWI_FOLLOW_MIDI_H

#include "follow/score.h"

enum { MIDI_HEADER_CHUNK = 0x4d546864, MIDI_TRACK_CHUNK = 0x4d54726b };

enum midi_status {
    MIDI_NOTE_OFF = 0x80,
    MIDI_NOTE_ON = 0x90,
    MIDI_CONTROL = 0xb0,
    MIDI_PROGRAM = 0xc0,
    MIDI_PRESSURE = 0xd0,
    MIDI_EXCLUSIVE = 0xf0,
    MIDI_ESCAPE = 0xf7,
    MIDI_META = 0xff
};

enum midi_meta {
    MIDI_NAME = 0x03,
    MIDI_PORT = 0x21,
    MIDI_END = 0x2f,
    MIDI_TEMPO = 0x51,
    MIDI_METRE = 0x58
};
/* Each port has its own 16 channels. */
enum { MIDI_PORTS = 128 };

enum midi_control {
    MIDI_PEDAL = 64,
    MIDI_ALL_SOUND_OFF = 120,
    MIDI_RESET_CONTROLS = 121,
    MIDI_ALL_NOTES_OFF = 123 /* and those above it, which change the mode too */
};

typedef struct lwi_message {
    int64_t tick;
    int64_t order; /* among messages at one tick */
    uint32_t value;
    int32_t track;
    uint8_t status;
    uint8_t key; /* a pitch, a controller, a program or a kind of meta message */
    uint8_t port;
} lwi_message;

static inline int lwi_compare_messages(const void *first, const void *second) {
    const lwi_message *a = first;
    const lwi_message *b = second;
    const int64_t difference = a->tick != b->tick ? a->tick - b->tick : a->order - b->order;
    return (difference > 0) - (difference < 0);
}

#endif
