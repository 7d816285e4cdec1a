/* Standard MIDI Files: every track's messages are listed, put in order of time, and played. */
#include "core/check.h"
#include "follow/midi.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Reading past the end gives zeros and sets `overrun`. */
typedef struct cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool overrun;
} cursor;

typedef struct midi_file {
    unsigned format;
    unsigned division;
    int last_port;
    lwi_message *messages;
    int64_t count;
} midi_file;

static cursor take(cursor *from, size_t size) {
    const size_t left = (size_t)(from->end - from->at);
    from->overrun |= size > left;
    const cursor taken = {from->at, from->at + (size < left ? size : left), false};
    from->at = taken.end;
    return taken;
}

static uint32_t take_number(cursor *from, size_t size) {
    uint32_t number = 0;
    for (cursor bytes = take(from, size); bytes.at < bytes.end; bytes.at++) {
        number = number << 8 | *bytes.at;
    }
    return number;
}

static uint32_t take_varying(cursor *from) {
    uint32_t number = 0;
    for (int i = 0; i < 4; i++) {
        const uint32_t byte = take_number(from, 1);
        number = number << 7 | (byte & 0x7f);
        if (byte < 0x80) {
            return number;
        }
    }
    from->overrun = true;
    return 0;
}

static void copy_name(cursor text, char *name) {
    int length = 0;
    for (; text.at < text.end && length < LWI_TRACK_NAME - 1; text.at++) {
        name[length++] = (char)(*text.at < ' ' ? ' ' : *text.at);
    }
    while (length > 0 && name[length - 1] == ' ') {
        length--;
    }
    name[length] = '\0';
}

/* Reads what follows the status, and returns whether it is well formed. */
static bool take_body(cursor *track, lwi_message *message, char *name) {
    if (message->status < MIDI_EXCLUSIVE) {
        const int kind = message->status & 0xf0;
        message->key = (uint8_t)take_number(track, 1);
        message->value = kind == MIDI_PROGRAM || kind == MIDI_PRESSURE ? 0 : take_number(track, 1);
        return (message->key | message->value) < 0x80;
    }
    message->key = message->status == MIDI_META ? (uint8_t)take_number(track, 1) : 0;
    cursor data = take(track, take_varying(track));
    if (message->key == MIDI_NAME && name[0] == '\0') {
        copy_name(data, name);
    } else if (message->key == MIDI_TEMPO || message->key == MIDI_METRE) {
        message->value = take_number(&data, message->key == MIDI_TEMPO ? 3 : 2);
    } else if (message->key == MIDI_PORT && data.at < data.end) {
        message->port = *data.at % MIDI_PORTS;
    }
    return !data.overrun && (message->status == MIDI_META || message->status == MIDI_EXCLUSIVE ||
                             message->status == MIDI_ESCAPE);
}

static lw_status list_track(midi_file *file, cursor track, int number, char *name) {
    uint8_t running = 0;
    uint8_t port = 0;
    for (int64_t tick = 0; track.at < track.end;) {
        tick += take_varying(&track);
        const bool has_status = track.at < track.end && *track.at >= 0x80;
        const uint8_t status = has_status ? (uint8_t)take_number(&track, 1) : running;
        running = status < MIDI_EXCLUSIVE ? status : running;
        lwi_message message = {tick, file->count, .track = number, .status = status, .port = port};
        if (status == 0 || !take_body(&track, &message, name) || track.overrun) {
            return LWI_FAIL(LW_ERROR_DATA, "track %d of the MIDI file is damaged", number);
        }
        port = message.port;
        file->last_port = (int)lwi_max(file->last_port, port);
        if (file->format == 0) {
            message.track = (status & 0x0f) + 1;
        }
        file->messages[file->count++] = message;
        if (status == MIDI_META && message.key == MIDI_END) {
            break;
        }
    }
    return LW_OK;
}

/* For a division in SMPTE time, where 29 stands for 29.97. */
static unsigned frames_a_second(unsigned division) {
    return 256 - (division >> 8);
}

static lw_status list_messages(cursor bytes, midi_file *file, lw_score *score) {
    if (take_number(&bytes, 4) != MIDI_HEADER_CHUNK) {
        return LWI_FAIL(LW_ERROR_DATA, "this is not a MIDI file");
    }
    cursor header = take(&bytes, take_number(&bytes, 4));
    file->format = take_number(&header, 2);
    const int tracks = (int)take_number(&header, 2);
    file->division = take_number(&header, 2);
    const unsigned ticks = file->division & (file->division < 0x8000 ? 0x7fff : 0xff);
    const unsigned frames = frames_a_second(file->division);
    const bool timed =
        file->division < 0x8000 || frames == 24 || frames == 25 || frames == 29 || frames == 30;
    if (bytes.overrun || header.overrun || ticks == 0 || !timed) {
        return LWI_FAIL(LW_ERROR_DATA, "the MIDI file's header is damaged or cut short");
    }
    if (file->format > 1) {
        return LWI_FAIL(LW_ERROR_DATA, "the MIDI file has type %u, not 0 or 1", file->format);
    }
    score->track_count = file->format == 0 ? LWI_CHANNELS : tracks;
    LWI_TRY(lwi_zeroed(score->track_count, LWI_TRACK_NAME, (void *)&score->track_names));
    /* No message is shorter than two bytes. */
    LWI_TRY(lwi_zeroed((bytes.end - bytes.at) / 2, sizeof(lwi_message), (void *)&file->messages));
    for (int number = 1; number <= tracks;) {
        const uint32_t kind = take_number(&bytes, 4);
        const cursor chunk = take(&bytes, take_number(&bytes, 4));
        if (bytes.overrun) {
            return LWI_FAIL(LW_ERROR_DATA, "the MIDI file is cut short in track %d", number);
        }
        if (kind == MIDI_TRACK_CHUNK) {
            char unused[LWI_TRACK_NAME] = "";
            char *name = file->format == 0 ? unused : score->track_names[number - 1];
            LWI_TRY(list_track(file, chunk, number++, name));
        }
    }
    if (take_number(&bytes, 4) == MIDI_TRACK_CHUNK) {
        return LWI_FAIL(LW_ERROR_DATA, "the MIDI file has more than the %d tracks that it promises",
                        tracks);
    }
    return LW_OK;
}

/* The notes that a channel is sounding at one pitch, oldest first, linked through player.next.
 * Numbers are a note's index + 1. */
typedef struct key_queue {
    int64_t first;
    int64_t last;
    int64_t down; /* the rest are held by the pedal alone */
    int64_t length;
} key_queue;

typedef struct channel_state {
    uint8_t program;
    bool pedal;
    key_queue keys[LWI_PITCHES];
} channel_state;

typedef struct player {
    lw_score *score;
    int64_t *next;
    double now;
    double quarter_seconds;
    double bar_quarters;
    channel_state *channels; /* those of each port in turn */
} player;

static void end_released(player *playing, key_queue *key) {
    for (; key->length > key->down; key->length--) {
        playing->score->notes[key->first - 1].end = playing->now;
        key->first = playing->next[key->first];
    }
}

static void start_note(player *playing, const lwi_message *message, channel_state *channel) {
    key_queue *key = &channel->keys[message->key];
    lw_score *score = playing->score;
    end_released(playing, key);
    score->notes[score->note_count++] = (lw_note){.start = playing->now,
                                                  .end = playing->now,
                                                  .track = message->track,
                                                  .channel = message->status & 0x0f,
                                                  .program = channel->program,
                                                  .pitch = message->key,
                                                  .velocity = (uint8_t)message->value};
    *(key->length == 0 ? &key->first : &playing->next[key->last]) = score->note_count;
    key->last = score->note_count;
    key->length++;
    key->down++;
}

static void release_channel(player *playing, channel_state *channel, bool keys_too,
                            bool despite_pedal) {
    for (int pitch = 0; pitch < LWI_PITCHES; pitch++) {
        key_queue *key = &channel->keys[pitch];
        key->down = keys_too ? 0 : key->down;
        if (despite_pedal || !channel->pedal) {
            end_released(playing, key);
        }
    }
}

static void play_control(player *playing, channel_state *channel, const lwi_message *message) {
    if (message->key == MIDI_PEDAL || message->key == MIDI_RESET_CONTROLS) {
        const bool was_down = channel->pedal;
        channel->pedal = message->key == MIDI_PEDAL && message->value >= 64;
        if (was_down && !channel->pedal) {
            release_channel(playing, channel, false, false);
        }
    } else if (message->key == MIDI_ALL_SOUND_OFF || message->key >= MIDI_ALL_NOTES_OFF) {
        release_channel(playing, channel, true, message->key == MIDI_ALL_SOUND_OFF);
    }
}

static void play_channel(player *playing, const lwi_message *message) {
    const int kind = message->status & 0xf0;
    channel_state *channel =
        &playing->channels[message->port * LWI_CHANNELS + (message->status & 0x0f)];
    if (kind == MIDI_NOTE_ON && message->value > 0) {
        start_note(playing, message, channel);
    } else if (kind == MIDI_NOTE_ON || kind == MIDI_NOTE_OFF) {
        key_queue *key = &channel->keys[message->key];
        key->down -= key->down > 0;
        if (!channel->pedal) {
            end_released(playing, key);
        }
    } else if (kind == MIDI_PROGRAM) {
        channel->program = message->key;
    } else if (kind == MIDI_CONTROL) {
        play_control(playing, channel, message);
    }
}

static void change_stretch(player *playing, const lwi_message *message) {
    enum { SHORTEST_BEAT_POWER = 8 };
    const double rounding = 1e-6;
    lw_score *score = playing->score;
    lwi_stretch stretch = score->stretches[score->stretch_count - 1];
    stretch.bars += (playing->now - stretch.start) * stretch.bars_per_second;
    stretch.start = playing->now;
    const int beats = (int)(message->value >> 8);
    const int power = (int)(message->value & 0xff);
    if (message->key == MIDI_TEMPO && message->value > 0) {
        playing->quarter_seconds = message->value * 1e-6;
    } else if (message->key == MIDI_METRE && beats > 0 && power <= SHORTEST_BEAT_POWER) {
        const double bar_quarters = ldexp(4.0 * beats, -power);
        if (beats != stretch.beats || bar_quarters != playing->bar_quarters) {
            stretch.bars = ceil(stretch.bars - rounding);
        }
        stretch.beats = beats;
        playing->bar_quarters = bar_quarters;
    }
    stretch.bars_per_second = 1 / (playing->bar_quarters * playing->quarter_seconds);
    score->stretches[score->stretch_count++] = stretch;
}

static double tick_seconds(unsigned division, double quarter_seconds) {
    if (division < 0x8000) {
        return quarter_seconds / division;
    }
    const unsigned frames = frames_a_second(division);
    return 1 / ((frames == 29 ? 29.97 : frames) * (division & 0xff));
}

static bool starts_stretch(const lwi_message *message) {
    return message->status == MIDI_META &&
           (message->key == MIDI_TEMPO || message->key == MIDI_METRE);
}

static lw_status play(const midi_file *file, player *playing) {
    lw_score *score = playing->score;
    int64_t notes = 0;
    int64_t stretches = 1;
    for (int64_t i = 0; i < file->count; i++) {
        notes += (file->messages[i].status & 0xf0) == MIDI_NOTE_ON;
        stretches += starts_stretch(&file->messages[i]);
    }
    LWI_TRY(lwi_zeroed(notes, sizeof(lw_note), (void *)&score->notes));
    LWI_TRY(lwi_zeroed(notes + 1, sizeof(int64_t), (void *)&playing->next));
    LWI_TRY(lwi_zeroed(stretches, sizeof(lwi_stretch), (void *)&score->stretches));
    const int channels = (file->last_port + 1) * LWI_CHANNELS;
    LWI_TRY(lwi_zeroed(channels, sizeof(channel_state), (void *)&playing->channels));
    playing->quarter_seconds = 0.5;
    playing->bar_quarters = 4;
    score->stretches[score->stretch_count++] = (lwi_stretch){.bars_per_second = 0.5, .beats = 4};
    int64_t stretch_tick = 0;
    for (int64_t i = 0; i < file->count; i++) {
        const lwi_message *message = &file->messages[i];
        playing->now = score->stretches[score->stretch_count - 1].start +
                       (double)(message->tick - stretch_tick) *
                           tick_seconds(file->division, playing->quarter_seconds);
        if (message->status < MIDI_EXCLUSIVE) {
            play_channel(playing, message);
        } else if (starts_stretch(message)) {
            change_stretch(playing, message);
            stretch_tick = message->tick;
        }
    }
    for (int channel = 0; channel < channels; channel++) {
        release_channel(playing, &playing->channels[channel], true, true);
    }
    return LW_OK;
}

static lw_status measure(lw_score *score) {
    bool pitched = false;
    for (int64_t i = 0; i < score->note_count; i++) {
        pitched |= score->notes[i].channel != LWI_PERCUSSION;
        score->end = fmax(score->end, score->notes[i].end);
    }
    if (score->end > LW_MAX_SCORE_SECONDS) {
        return LWI_FAIL(LW_ERROR_DATA, "the score lasts more than a day");
    }
    return pitched ? LW_OK : LWI_FAIL(LW_ERROR_DATA, "the score has no notes, percussion aside");
}

static lw_status parse(cursor bytes, midi_file *file, player *playing) {
    LWI_TRY(lwi_zeroed(1, sizeof(lw_score), (void *)&playing->score));
    LWI_TRY(list_messages(bytes, file, playing->score));
    qsort(file->messages, (size_t)file->count, sizeof(lwi_message), lwi_compare_messages);
    LWI_TRY(play(file, playing));
    return measure(playing->score);
}

lw_status lw_score_parse(const void *bytes, size_t size, lw_score **score) {
    LWI_TRY(lwi_check_pointer("score", (void *)score));
    *score = NULL;
    const uint8_t *first = size > 0 ? bytes : (const void *)"";
    LWI_TRY(lwi_check_pointer("bytes", first));
    midi_file file = {0};
    player playing = {0};
    const lw_status status = parse((cursor){first, first + size, false}, &file, &playing);
    if (status == LW_OK) {
        *score = playing.score;
    } else {
        lw_score_destroy(playing.score);
    }
    free(file.messages);
    free(playing.next);
    free(playing.channels);
    return status;
}
