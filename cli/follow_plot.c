/* The path through the score and the tempo curve, as SVG. */
#include "follow.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { LEFT = 70, WIDTH = 800, RIGHT = 30, HEIGHT = 640, MOST_TICKS = 8 };

typedef struct panel {
    const char *title;
    const char *colour;
    int top;
    int height;
    bool shows_tempo;
} panel;

void cli_add_to_plot(cli_plot *plot, const lw_position *position) {
    if (plot->seen++ % ((int64_t)1 << plot->halvings) != 0) {
        return;
    }
    if (plot->count == CLI_PLOT_POINTS) {
        plot->count /= 2;
        plot->halvings++;
        for (ptrdiff_t i = 0; i < plot->count; i++) {
            plot->points[i] = plot->points[2 * i];
        }
    }
    plot->points[plot->count++] = *position;
}

/* 1, 2 or 5 times a power of ten. */
static double tick_step(double span) {
    const double least = span / MOST_TICKS;
    const double power = pow(10, floor(log10(least)));
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

static double value_of(const panel *shown, const lw_position *point) {
    return shown->shows_tempo ? point->tempo : point->score_seconds;
}

static void draw_axes(FILE *svg, const panel *shown, double duration, double highest) {
    const int bottom = shown->top + shown->height;
    for (int tick = 0; tick * tick_step(duration) <= duration; tick++) {
        const double seconds = tick * tick_step(duration);
        const double x = LEFT + WIDTH * seconds / duration;
        (void)fprintf(svg,
                      "<path d='M%.1f %dV%d' stroke='#ddd'/>"
                      "<text x='%.1f' y='%d' text-anchor='middle'>%g</text>\n",
                      x, shown->top, bottom, x, bottom + 16, seconds);
    }
    for (int tick = 0; tick * tick_step(highest) <= highest; tick++) {
        const double value = tick * tick_step(highest);
        const double y = bottom - shown->height * value / highest;
        (void)fprintf(svg,
                      "<path d='M%d %.1fh%d' stroke='#ddd'/>"
                      "<text x='%d' y='%.1f' text-anchor='end'>%g</text>\n",
                      LEFT, y, WIDTH, LEFT - 6, y + 4, value);
    }
    (void)fprintf(svg, "<text x='%d' y='%d'>%s</text>\n", LEFT, shown->top - 8, shown->title);
}

static void draw_panel(FILE *svg, const cli_plot *plot, const panel *shown) {
    double duration = 1;
    double highest = 1;
    for (int i = 0; i < plot->count; i++) {
        duration = fmax(duration, plot->points[i].performance_seconds);
        highest = fmax(highest, 1.05 * value_of(shown, &plot->points[i]));
    }
    draw_axes(svg, shown, duration, highest);
    (void)fprintf(svg, "<polyline fill='none' stroke='%s' points='", shown->colour);
    for (int i = 0; i < plot->count; i++) {
        const lw_position *point = &plot->points[i];
        (void)fprintf(svg, "%.1f,%.1f ", LEFT + WIDTH * point->performance_seconds / duration,
                      shown->top + shown->height * (1 - value_of(shown, point) / highest));
    }
    (void)fputs("'/>\n", svg);
}

lw_status cli_write_plot(const cli_plot *plot, lwi_output *output) {
    static const panel path = {"score seconds", "#1560a8", 30, 360, false};
    static const panel tempo = {"tempo (1 is as written)", "#b8470b", 440, 150, true};
    char *text = NULL;
    size_t size = 0;
    FILE *svg = open_memstream(&text, &size);
    if (svg == NULL) {
        return lwi_file_error(output->name);
    }
    (void)fprintf(svg,
                  "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d' font-size='13' "
                  "font-family='sans-serif'>\n<rect width='100%%' height='100%%' fill='white'/>\n"
                  "<text x='%d' y='%d' text-anchor='middle'>performance seconds</text>\n",
                  LEFT + WIDTH + RIGHT, HEIGHT, LEFT + WIDTH / 2, HEIGHT - 10);
    draw_panel(svg, plot, &path);
    draw_panel(svg, plot, &tempo);
    (void)fputs("</svg>\n", svg);
    const lw_status status =
        fclose(svg) == 0 ? lwi_write(output, text, size) : lwi_file_error(output->name);
    free(text);
    return status;
}
