/* The parts of `lanewise follow`. */
#ifndef CLI_FOLLOW_H
#define CLI_FOLLOW_H

#include "command.h"
#include "io/output.h"
#include "lanewise_follow.h"

extern const cli_command cli_follow;

/* follow_audio.c */

/* An open source of interleaved samples. */
typedef struct cli_audio {
    const char *name;
    int rate;
    int channels;
    bool live;
    /* Waits for some frames, at most *frames, which is then 0 at the end. */
    lw_status (*read)(struct cli_audio *audio, float *samples, int64_t *frames);
    void (*close)(void); /* or NULL */
} cli_audio;

extern const cli_option cli_audio_options[];

/* A file, raw samples on standard input for "-", or the microphone for NULL. */
lw_status cli_open_audio(const char *path, cli_audio *audio);

/* follow_osc.c */

lw_status cli_open_osc(const char *address);
void cli_send_osc(const lw_position *position, const lw_cue *cue);

/* Says stop, if it has said play. */
void cli_close_osc(void);

/* follow_plot.c */

enum { CLI_PLOT_POINTS = 8192 };

/* Evenly spaced positions, fewer as the performance grows. It starts as zeros. */
typedef struct cli_plot {
    int64_t seen;
    int halvings;
    int count;
    lw_position points[CLI_PLOT_POINTS];
} cli_plot;

void cli_add_to_plot(cli_plot *plot, const lw_position *position);
lw_status cli_write_plot(const cli_plot *plot, lwi_output *output);

#endif
