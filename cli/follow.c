/* lanewise follow. */
#include "follow.h"
#include "destination.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BLOCK_SAMPLES = 8192, MOST_ROWS = 640, ROW_BYTES = 160, STATUS_PERIOD = 8 };
enum { ROWS, PLOT, ACCOMPANIMENT, OUTPUTS };
_Static_assert((int)OUTPUTS <= CLI_MOST_OUTPUTS, "each output must be guarded");

static const char *output_paths[OUTPUTS] = {"-"};
static const char *method;
static const char *beta;
static const char *precision;
static const char *solo;
static const char *soundfont;
static const char *osc;

static const cli_option follow_options[] = {
    {"output", 'o', "FILE", &output_paths[ROWS], "write the rows there, whole or not at all"},
    {"plot", 0, "FILE.svg", &output_paths[PLOT], "draw the path and the tempo curve"},
    {"solo", 0, "TRACKS", &solo, "what the player plays: numbers or names, with commas"},
    {"accompaniment", 0, "FILE", &output_paths[ACCOMPANIMENT],
     "write the other tracks as MIDI, as played live"},
    {"osc", 0, "HOST:PORT", &osc, "send position, tempo, play and stop there"},
    {"soundfont", 0, "FILE", &soundfont, "learn the instruments' spectra from it"},
    {"method", 0, "NAME", &method, "default or remas"},
    {"beta", 0, "X", &beta, "of remas's divergence; default 1.5"},
    {"precision", 0, "NAME", &precision, "of remas: float (the default) or double"},
    {0},
};

typedef struct session {
    lw_score *score;
    lw_context *context;
    lw_follower *follower;
    lw_accompanist *accompanist;
    cli_audio audio;
    lwi_output *outputs;
    bool opened[OUTPUTS];
    bool shows_status;
    bool shows_rows;
    int64_t rows;
    lw_status rows_written;
    cli_plot plot;
} session;

static volatile sig_atomic_t stopped;

static void stop(int number) {
    if (stopped == number && number == SIGINT) {
        cli_remove_and_die(number);
    }
    stopped = number;
}

/* A rehearsal ends with Ctrl-C, and its files must then be complete. A second one gives up. */
static void catch_signals(void) {
    static const int endings[] = {SIGHUP, SIGINT, SIGTERM, SIGPIPE};
    for (int i = 0; i < LWI_COUNT_OF(endings); i++) {
        struct sigaction action;
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN) {
            action = (struct sigaction){.sa_handler = stop};
            (void)sigaction(endings[i], &action, NULL);
        }
    }
}

/* Puts a file's name before the message of a failure that the file caused. */
static lw_status blame(const char *name, lw_status status) {
    char message[256];
    (void)snprintf(message, sizeof message, "%s", status != LW_OK ? lw_last_error() : "");
    return status != LW_OK ? LWI_FAIL(status, "%s: %s", name, message) : LW_OK;
}

static lw_status read_score(const char *path, lw_score **score) {
    lwi_input input;
    lw_status status = lwi_open_input(path, &input);
    if (status == LW_OK) {
        status = blame(input.name, lw_score_parse(input.bytes, input.size, score));
    }
    lwi_close_input(&input);
    return status;
}

static lw_status read_options(lw_follower_options *options) {
    static const char *const methods[] = {"default", "remas", NULL};
    static const char *const precisions[] = {"float", "double", NULL};
    int method_index = LW_FOLLOW_DEFAULT;
    int is_double = 0;
    LWI_TRY(cli_choose("--method", method, methods, &method_index));
    LWI_TRY(cli_choose("--precision", precision, precisions, &is_double));
    lw_follower_options_init(options);
    options->method = (lw_follow_method)method_index;
    options->type = is_double ? LW_F64 : LW_F32;
    options->solo = solo;
    options->soundfont = soundfont;
    if (options->method != LW_FOLLOW_REMAS && (beta != NULL || precision != NULL)) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "--beta and --precision need --method remas");
    }
    if (output_paths[ACCOMPANIMENT] != NULL && solo == NULL) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "--accompaniment needs --solo");
    }
    if (beta != NULL) {
        char *end = NULL;
        options->beta = strtod(beta, &end);
        if (end == beta || *end != '\0') {
            return LWI_FAIL(LW_ERROR_ARGUMENT, "--beta is '%s', but must be a number", beta);
        }
    }
    return LW_OK;
}

static lw_status protect_input(const char *path) {
    struct stat input;
    if (path == NULL || stat(path, &input) != 0 || !S_ISREG(input.st_mode)) {
        return LW_OK;
    }
    for (int i = 0; i < OUTPUTS; i++) {
        struct stat output;
        if (output_paths[i] != NULL && stat(output_paths[i], &output) == 0 &&
            output.st_dev == input.st_dev && output.st_ino == input.st_ino) {
            return LWI_FAIL(LW_ERROR_ARGUMENT, "%s: is an input, and would be overwritten", path);
        }
    }
    return LW_OK;
}

static lw_status start(session *run, const char *score_path) {
    lw_follower_options options;
    cli_device device = CLI_AUTO;
    const char *audio_path = cli_more_paths()[0];
    if (strcmp(score_path, "-") == 0 || (audio_path != NULL && cli_more_paths()[1] != NULL)) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "give a MIDI file, and then at most one audio file");
    }
    LWI_TRY(protect_input(score_path));
    LWI_TRY(protect_input(audio_path));
    LWI_TRY(protect_input(soundfont));
    LWI_TRY(read_options(&options));
    LWI_TRY(cli_chosen_device(&device));
    LWI_TRY(read_score(score_path, &run->score));
    LWI_TRY(lw_accompanist_create(run->score, solo, &run->accompanist));
    /* A CPU is far ahead of any player, so `auto` never waits for CUDA to start. */
    LWI_TRY(cli_create_context(device == CLI_CUDA ? LW_DEVICE_CUDA : LW_DEVICE_CPU, &run->context));
    LWI_TRY(cli_open_audio(audio_path, &run->audio));
    options.sample_rate = run->audio.rate;
    options.channels = run->audio.channels;
    LWI_TRY(lw_follower_create(run->context, run->score, &options, &run->follower));
    LWI_TRY(osc != NULL ? cli_open_osc(osc) : LW_OK);
    run->outputs = cli_guarded_outputs();
    if (run->audio.live) {
        catch_signals();
    }
    for (int i = 0; i < OUTPUTS; i++) {
        if (output_paths[i] != NULL) {
            LWI_TRY(lwi_open_output(output_paths[i], &run->outputs[i]));
            run->opened[i] = true;
        }
    }
    run->shows_status = run->audio.live && isatty(STDERR_FILENO);
    run->shows_rows = !run->shows_status || !isatty(run->outputs[ROWS].descriptor);
    return LW_OK;
}

static void show_status(const lw_position *position) {
    (void)fprintf(stderr, "\rbar %lld  beat %d  tempo %.0f%%  A = %.0f Hz  %s\033[K",
                  (long long)position->bar, (int)position->beat, 100 * position->tempo,
                  position->tuning,
                  !position->playing           ? "waiting"
                  : position->confidence < 0.5 ? "unsure"
                                               : "following");
}

static lw_status report(session *run, const lw_position *positions, int64_t count) {
    static char text[(MOST_ROWS + 1) * ROW_BYTES];
    char *end = text;
    if (run->rows == 0) {
        end = stpcpy(end, "performance_seconds\tscore_seconds\tbar\tbeat\ttempo\tconfidence\n");
    }
    for (const lw_position *position = positions; position < positions + count; position++) {
        lw_cue cue;
        LWI_TRY(lw_accompanist_step(run->accompanist, position, &cue));
        if (osc != NULL) {
            cli_send_osc(position, &cue);
        }
        if (run->rows++ % STATUS_PERIOD == 0 && run->shows_status) {
            show_status(position);
        }
        cli_add_to_plot(&run->plot, position);
        end += snprintf(end, ROW_BYTES, "%.6f\t%.4f\t%lld\t%.3f\t%.3f\t%.3f\n",
                        position->performance_seconds, position->score_seconds,
                        (long long)position->bar, position->beat, position->tempo,
                        position->confidence);
    }
    run->rows_written =
        run->shows_rows ? lwi_write(&run->outputs[ROWS], text, (size_t)(end - text)) : LW_OK;
    return run->rows_written;
}

static lw_status listen(session *run) {
    static float samples[BLOCK_SAMPLES];
    static lw_position positions[MOST_ROWS]; /* enough at the lowest rate */
    while (!stopped) {
        int64_t frames = BLOCK_SAMPLES / run->audio.channels;
        int64_t count = 0;
        LWI_TRY(run->audio.read(&run->audio, samples, &frames));
        if (frames == 0) {
            break;
        }
        LWI_TRY(blame(run->audio.name,
                      lw_follower_push(run->follower, samples, frames, positions, &count)));
        LWI_TRY(count > 0 ? report(run, positions, count) : LW_OK);
    }
    return run->rows == 0 ? report(run, positions, 0) : LW_OK;
}

static lw_status write_accompaniment(session *run) {
    int64_t count = 0;
    const lw_note *notes = lw_accompanist_notes(run->accompanist, &count);
    void *bytes = NULL;
    size_t size = 0;
    LWI_TRY(lw_midi_write(notes, count, &bytes, &size));
    const lw_status status = lwi_write(&run->outputs[ACCOMPANIMENT], bytes, size);
    free(bytes);
    return status;
}

static lw_status write_files(session *run, lw_status status) {
    if (status == LW_OK && run->opened[PLOT]) {
        status = cli_write_plot(&run->plot, &run->outputs[PLOT]);
    }
    if (status == LW_OK && run->opened[ACCOMPANIMENT]) {
        status = write_accompaniment(run);
    }
    for (int i = OUTPUTS - 1; i >= 0; i--) {
        status = i == ROWS && status == LW_OK ? run->rows_written : status;
        status = run->opened[i] ? lwi_close_output(&run->outputs[i], status) : status;
    }
    return status;
}

static lw_status run_follow(const char *score_path) {
    static session run;
    lw_status status = start(&run, score_path);
    status = status == LW_OK ? listen(&run) : status;
    /* A live performance cannot be had again, so what was heard of it is kept. */
    const bool keeps =
        run.audio.live && run.rows > 0 && (status == LW_ERROR_DEVICE || status == LW_ERROR_DATA);
    const lw_status written = write_files(&run, keeps ? LW_OK : status);
    if (run.shows_status) {
        (void)fputc('\n', stderr);
    }
    cli_close_osc();
    if (run.audio.close != NULL) {
        run.audio.close();
    }
    lw_accompanist_destroy(run.accompanist);
    lw_follower_destroy(run.follower);
    lw_context_destroy(run.context);
    lw_score_destroy(run.score);
    if (stopped == SIGPIPE) {
        cli_remove_and_die(SIGPIPE);
    }
    return written != LW_OK ? written : status;
}

const cli_command cli_follow = {"follow",
                                CLI_SCORE_AND_AUDIO,
                                "Follow a performance through its MIDI score",
                                {follow_options, cli_audio_options},
                                .run = run_follow};
