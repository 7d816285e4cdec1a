/* Where `lanewise follow` gets its samples. */
#include "core/libraries.h"
#include "follow.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *rate;
static const char *channels;
static const char *encoding;

const cli_option cli_audio_options[] = {
    {"rate", 0, "HZ", &rate, "of raw samples (default 44100) or the microphone"},
    {"channels", 0, "N", &channels, "of raw samples or the microphone; default 1"},
    {"encoding", 0, "NAME", &encoding, "of raw samples: s16 (the default), s32 or f32"},
    {0},
};

enum { S16, S32, F32, RAW_BYTES = 1 << 16 };

static struct {
    int encoding;
    bool begun;
    size_t held; /* the start of a frame */
    char bytes[RAW_BYTES];
} raw;

static float decode(const char *bytes) {
    union {
        int16_t s16;
        int32_t s32;
        float f32;
    } sample;
    if (raw.encoding == S16) {
        memcpy(&sample, bytes, sizeof sample.s16);
        return (float)sample.s16 * 0x1p-15F;
    }
    memcpy(&sample, bytes, sizeof sample);
    return raw.encoding == S32 ? (float)sample.s32 * 0x1p-31F : sample.f32;
}

static lw_status read_raw(cli_audio *audio, float *samples, int64_t *frames) {
    const size_t sample_bytes = raw.encoding == S16 ? 2 : 4;
    const size_t frame_bytes = sample_bytes * (size_t)audio->channels;
    const size_t wanted = (size_t)lwi_min(RAW_BYTES, *frames * (int64_t)frame_bytes);
    *frames = 0;
    while (raw.held < frame_bytes || (!raw.begun && raw.held < strlen("RIFF"))) {
        const ssize_t got = read(STDIN_FILENO, raw.bytes + raw.held, wanted - raw.held);
        if (got == 0 && raw.held % frame_bytes != 0) {
            return LWI_FAIL(LW_ERROR_DATA, "%s: is cut short inside a sample", audio->name);
        }
        if (got <= 0) {
            return got == 0 || errno == EINTR ? LW_OK : lwi_file_error(audio->name);
        }
        raw.held += (size_t)got;
    }
    if (!raw.begun && memcmp(raw.bytes, "RIFF", strlen("RIFF")) == 0) {
        return LWI_FAIL(LW_ERROR_DATA, "%s: is a WAV file, not raw samples; name it as /dev/stdin",
                        audio->name);
    }
    raw.begun = true;
    *frames = (int64_t)(raw.held / frame_bytes);
    const size_t used = (size_t)*frames * frame_bytes;
    for (size_t i = 0; i < used / sample_bytes; i++) {
        samples[i] = decode(raw.bytes + i * sample_bytes);
    }
    raw.held -= used;
    memmove(raw.bytes, raw.bytes + used, raw.held);
    return LW_OK;
}

#ifdef LWI_WITH_SNDFILE
#include <sndfile.h>

#define EACH_SNDFILE_FUNCTION(X)                                                                   \
    X(sf_open_fd) X(sf_readf_float) X(sf_error) X(sf_strerror) X(sf_command) X(sf_close)

static struct { EACH_SNDFILE_FUNCTION(LWI_POINTER_TO) } sndfile;
static SNDFILE *file;
static int64_t frames_missing;

static lw_status read_file(cli_audio *audio, float *samples, int64_t *frames) {
    *frames = sndfile.sf_readf_float(file, samples, *frames);
    frames_missing -= *frames;
    if (sndfile.sf_error(file) != SF_ERR_NO_ERROR) {
        return LWI_FAIL(LW_ERROR_DATA, "%s: is damaged or cut short (%s)", audio->name,
                        sndfile.sf_strerror(file));
    }
    if (*frames == 0 && frames_missing > 0) {
        return LWI_FAIL(LW_ERROR_DATA, "%s: is cut short", audio->name);
    }
    return LW_OK;
}

static void close_file(void) {
    (void)sndfile.sf_close(file);
}

/* A recorder that wrote to a pipe leaves a size near the greatest, which promises nothing. */
enum { UNKNOWN_SIZE = 0x7fff0000 };

/* For the WAV files whose cut does not reach the log. Writers miscount the header a little. */
static bool riff_promises_more(int descriptor, off_t file_size) {
    enum { SLACK = 64, RF64_SIZE_AT = 20 };
    char head[RF64_SIZE_AT + sizeof(int64_t)];
    uint32_t size = 0;
    int64_t wide_size = 0;
    if (pread(descriptor, head, sizeof head, 0) != sizeof head) {
        return false;
    }
    memcpy(&size, head + 4, sizeof size);
    memcpy(&wide_size, head + RF64_SIZE_AT, sizeof wide_size);
    return (memcmp(head, "RIFF", 4) == 0 && size < UNKNOWN_SIZE && size > file_size + SLACK) ||
           (memcmp(head, "RF64", 4) == 0 && wide_size > file_size + SLACK);
}

/* libsndfile takes a WAV or Ogg file that stops early for a shorter one, and only notes it in its
 * log. */
static bool log_shows_a_cut(void) {
    char log[16384] = "";
    (void)sndfile.sf_command(file, SFC_GET_LOG_INFO, log, sizeof log);
    const char *data = strstr(log, "\ndata : ");
    char *rest = log;
    const long long size = data != NULL ? strtoll(strchr(data, ':') + 1, &rest, 10) : 0;
    return (size > 0 && size < UNKNOWN_SIZE &&
            strncmp(rest, " (should", strlen(" (should")) == 0) ||
           strstr(log, "lacks an end-of-stream") != NULL;
}

/* Without a header that counts its frames, an MP3 file's length is only an estimate. */
static bool mp3_states_length(int descriptor) {
    unsigned char head[64] = {0};
    off_t start = 0;
    if (pread(descriptor, head, sizeof head, 0) > 0 && memcmp(head, "ID3", 3) == 0) {
        start = 10 + (head[6] << 21 | head[7] << 14 | head[8] << 7 | head[9]);
    }
    return pread(descriptor, head, sizeof head, start) > 0 &&
           (memmem(head, sizeof head, "Xing", 4) || memmem(head, sizeof head, "Info", 4));
}

static lw_status open_file(cli_audio *audio) {
    static const char *const names[] = {EACH_SNDFILE_FUNCTION(LWI_NAME_OF) NULL};
    LWI_TRY(lwi_load_library("libsndfile.so.1", "libsndfile1", names, &sndfile));
    const int descriptor = open(audio->name, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        return lwi_file_error(audio->name);
    }
    SF_INFO info = {0};
    file = sndfile.sf_open_fd(descriptor, SFM_READ, &info, SF_TRUE);
    if (file == NULL) {
        return LWI_FAIL(LW_ERROR_DATA, "%s: is not audio, or is cut short (%s)", audio->name,
                        sndfile.sf_strerror(NULL));
    }
    *audio = (cli_audio){audio->name,    info.samplerate, info.channels,
                         !info.seekable, read_file,       close_file};
    const int format = info.format & SF_FORMAT_TYPEMASK;
    const bool counted = info.seekable && info.frames != SF_COUNT_MAX &&
                         (format != SF_FORMAT_MPEG || mp3_states_length(descriptor));
    enum { MP3_SLACK = 4 * 1152 }; /* encoders disagree about what the count includes */
    frames_missing = counted ? info.frames - (format == SF_FORMAT_MPEG ? MP3_SLACK : 0) : 0;
    struct stat facts;
    if (!info.seekable || fstat(descriptor, &facts) != 0) {
        return LW_OK;
    }
    if (log_shows_a_cut() || riff_promises_more(descriptor, facts.st_size) ||
        (format == SF_FORMAT_OGG && !counted)) {
        return LWI_FAIL(LW_ERROR_DATA, "%s: is cut short", audio->name);
    }
    enum { LONGEST_EMPTY_FILE = 16384 };
    if (info.frames == 0 && facts.st_size > LONGEST_EMPTY_FILE) {
        return LWI_FAIL(LW_ERROR_DATA,
                        "%s: its header counts no samples; the recording was not finished",
                        audio->name);
    }
    return LW_OK;
}
#else
static lw_status open_file(cli_audio *audio) {
    (void)audio;
    return lwi_built_without("libsndfile1-dev");
}
#endif

#ifdef LWI_WITH_PORTAUDIO
#include <portaudio.h>

// clang-format off
#define EACH_PORTAUDIO_FUNCTION(X) \
    X(Pa_Initialize) X(Pa_Terminate) X(Pa_GetErrorText) X(Pa_GetDefaultInputDevice) \
    X(Pa_GetDeviceInfo) X(Pa_OpenStream) X(Pa_StartStream) X(Pa_ReadStream)
// clang-format on

static struct { EACH_PORTAUDIO_FUNCTION(LWI_POINTER_TO) } portaudio;
static PaStream *stream;

static lw_status read_microphone(cli_audio *audio, float *samples, int64_t *frames) {
    (void)audio;
    *frames = lwi_min(*frames, LW_FOLLOW_HOP / 4);
    const PaError error = portaudio.Pa_ReadStream(stream, samples, (unsigned long)*frames);
    /* After an overflow a few samples are missing, which the follower survives. */
    if (error != paNoError && error != paInputOverflowed) {
        return LWI_FAIL(LW_ERROR_DEVICE, "the microphone was lost (%s)",
                        portaudio.Pa_GetErrorText(error));
    }
    return LW_OK;
}

static void close_microphone(void) {
    (void)portaudio.Pa_Terminate();
}

static PaError start_microphone(cli_audio *audio) {
    const PaDeviceIndex device = portaudio.Pa_GetDefaultInputDevice();
    const PaDeviceInfo *info = portaudio.Pa_GetDeviceInfo(device);
    if (info == NULL) {
        return paDeviceUnavailable;
    }
    audio->rate = rate != NULL ? audio->rate : (int)info->defaultSampleRate;
    const PaStreamParameters input = {device, audio->channels, paFloat32,
                                      info->defaultLowInputLatency, NULL};
    const PaError error = portaudio.Pa_OpenStream(
        &stream, &input, NULL, audio->rate, paFramesPerBufferUnspecified, paNoFlag, NULL, NULL);
    return error != paNoError ? error : portaudio.Pa_StartStream(stream);
}

static lw_status open_microphone(cli_audio *audio) {
    static const char *const names[] = {EACH_PORTAUDIO_FUNCTION(LWI_NAME_OF) NULL};
    LWI_TRY(lwi_load_library("libportaudio.so.2", "libportaudio2", names, &portaudio));
    PaError error = portaudio.Pa_Initialize();
    if (error == paNoError) {
        audio->name = "the microphone";
        audio->read = read_microphone;
        audio->close = close_microphone;
        error = start_microphone(audio);
    }
    if (error != paNoError) {
        return LWI_FAIL(LW_ERROR_NO_DEVICE, "cannot open a microphone (%s); name an audio file",
                        portaudio.Pa_GetErrorText(error));
    }
    return LW_OK;
}
#else
static lw_status open_microphone(cli_audio *audio) {
    (void)audio;
    return lwi_built_without("portaudio19-dev");
}
#endif

lw_status cli_open_audio(const char *path, cli_audio *audio) {
    static const char *const encodings[] = {"s16", "s32", "f32", NULL};
    *audio = (cli_audio){"standard input", LW_FOLLOW_RATE, 1, true, read_raw, NULL};
    if (path != NULL && strcmp(path, "-") != 0) {
        if (rate != NULL || channels != NULL || encoding != NULL) {
            return LWI_FAIL(LW_ERROR_ARGUMENT,
                            "a file states its own --rate, --channels and --encoding");
        }
        audio->name = path;
        return open_file(audio);
    }
    LWI_TRY(rate != NULL ? cli_integer("--rate", rate, 1000, 768000, &audio->rate) : LW_OK);
    LWI_TRY(channels != NULL ? cli_integer("--channels", channels, 1, 1024, &audio->channels)
                             : LW_OK);
    LWI_TRY(cli_choose("--encoding", encoding, encodings, &raw.encoding));
    return path == NULL ? open_microphone(audio) : LW_OK;
}
