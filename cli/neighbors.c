/* lanewise neighbors. Frames go to the library in batches. All are counted before anything is
 * written, so that a bad cell late in the file leaves no partial table. */
#include "lanewise/neighbors.h"
#include "core/refusals.h"
#include "destination.h"
#include "io/number.h"
#include "io/xyz.h"
#include "progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { AXES = 3, BATCH_ATOMS = 1 << 16, BATCH_FRAMES = 4096, BATCH_PAIRS = 1 << 22 };
enum { PAIR_BYTES = sizeof(double) + sizeof(int32_t[2 + AXES]) };

/* Counting on a GPU saves enough to start CUDA from this many atoms for each CPU thread. */
enum { GPU_PAYS_FROM = 4 << 20 };

static struct { const char *cutoff, *half, *count; } given;

static const cli_option options[] = {
    {"cutoff", 'r', "R", &given.cutoff, "list the pairs closer than this; required"},
    {"half", 0, NULL, &given.half, "list each pair once, and not in both directions"},
    {"count", 0, NULL, &given.count, "print only each frame's number of pairs"},
    {0},
};

typedef struct neighbors_job {
    lw_context *host;
    lw_context *gpu; /* NULL if the host searches too */
    lwi_input file;
    lwi_xyz xyz;
    double cutoff;
    int64_t *frame_pairs;

    /* The batch in hand. */
    int64_t first_frame;
    int64_t frames;
    int64_t atom_starts[BATCH_FRAMES + 1];
    bool listing; /* and not only counting */
    lw_neighbor_sizes sizes;
    lw_neighbor_arrays arrays;
    void *memory;
    size_t bytes;
} neighbors_job;

static lw_status provide(void *user, const lw_neighbor_sizes *sizes, lw_neighbor_arrays *arrays) {
    neighbors_job *job = user;
    const size_t ends = (size_t)job->atom_starts[job->frames] + 1;
    const size_t pairs = job->listing ? (size_t)sizes->pairs : 0;
    const size_t bytes = ends * sizeof(int64_t) + pairs * PAIR_BYTES;
    if (bytes > job->bytes) {
        lw_free(job->host, job->memory);
        job->memory = NULL;
        job->bytes = 0;
        LWI_TRY(lw_allocate(job->host, bytes, &job->memory));
        job->bytes = bytes;
    }
    arrays->offsets = job->memory;
    if (job->listing) {
        double *distances = (double *)(arrays->offsets + ends);
        int32_t *indices = (int32_t *)(distances + pairs);
        arrays->distances = distances;
        arrays->first = indices;
        arrays->second = indices + pairs;
        arrays->shifts = indices + 2 * pairs;
    }
    job->arrays = *arrays;
    return LW_OK;
}

static lw_status search_batch(neighbors_job *job) {
    const int64_t first = job->first_frame;
    lw_particles particles;
    lw_particles_init(&particles);
    particles.count = job->atom_starts[job->frames];
    particles.positions = job->xyz.positions + job->xyz.offsets[first] * AXES;
    particles.systems = job->frames;
    particles.offsets = job->atom_starts;
    particles.cells = job->xyz.cells + first * AXES * AXES;
    particles.periodic = job->xyz.periodic + first * AXES;
    lw_neighbor_options search;
    lw_neighbor_options_init(&search);
    search.half = given.half != NULL;
    search.index_type = LW_I32;
    /* Without a provider, the pairs need not fit in memory. */
    const bool only_total = given.count != NULL && job->frames == 1;
    return lw_find_neighbors(job->gpu != NULL ? job->gpu : job->host, &particles, job->cutoff,
                             &search, only_total ? NULL : provide, job, &job->sizes);
}

/* Takes a batch that starts at `first_frame` and has at most `most_frames`. */
static void choose_batch(neighbors_job *job, int64_t most_frames) {
    const int64_t first = job->first_frame;
    const int64_t *offsets = job->xyz.offsets + first;
    const int64_t limit = lwi_min(most_frames, job->xyz.frames - first);
    int64_t pairs = 0;
    job->frames = 0;
    do {
        pairs += job->listing ? job->frame_pairs[first + job->frames] : 0;
        job->frames++;
        job->atom_starts[job->frames] = offsets[job->frames] - offsets[0];
    } while (job->frames < limit && offsets[job->frames + 1] - offsets[0] <= BATCH_ATOMS &&
             pairs <= BATCH_PAIRS);
}

/* The library's message numbers systems within the batch, which would mislead. */
static lw_status blame_frame(const neighbors_job *job) {
    static const char batch_words[] = "cell: that of system 0";
    char cause[256];
    (void)snprintf(cause, sizeof cause, "%s", lw_last_error());
    const bool of_cell = strncmp(cause, batch_words, strlen(batch_words)) == 0;
    return LWI_FAIL(LW_ERROR_DATA, "%s: line %" PRId64 ": %s%s", job->file.name,
                    job->xyz.lines[job->first_frame] + of_cell, of_cell ? "the lattice" : "",
                    cause + (of_cell ? strlen(batch_words) : 0));
}

static lw_status count_frames(neighbors_job *job) {
    lwi_progress *progress = cli_begin_stage("counting");
    progress->total = job->xyz.frames;
    int64_t most_frames = BATCH_FRAMES;
    for (job->first_frame = 0; job->first_frame < job->xyz.frames;) {
        choose_batch(job, most_frames);
        const lw_status status = search_batch(job);
        if ((status == LW_ERROR_DATA || status == LW_ERROR_MEMORY) && job->frames > 1) {
            most_frames = job->frames / 2; /* closes in on the frame at fault */
            continue;
        }
        LWI_TRY(status == LW_ERROR_DATA ? blame_frame(job) : status);
        for (int64_t frame = 0; frame < job->frames; frame++) {
            const int64_t *atoms = job->atom_starts + frame;
            job->frame_pairs[job->first_frame + frame] =
                job->frames == 1 ? job->sizes.pairs
                                 : job->arrays.offsets[atoms[1]] - job->arrays.offsets[atoms[0]];
        }
        job->first_frame += job->frames;
        progress->done = job->first_frame;
    }
    return LW_OK;
}

static size_t room_for_rows(const void *items, int64_t begin, int64_t end) {
    enum { COLUMNS = 4 + AXES, LONGEST_NUMBER = 25 };
    (void)items;
    return (size_t)(end - begin) * COLUMNS * LONGEST_NUMBER + LWI_NUMBER_ROOM;
}

static char *format_counts(const void *items, int64_t begin, int64_t end, char *text) {
    for (int64_t frame = begin; frame < end; frame++) {
        text = lwi_format_element(LW_I64, items, frame, text);
        *text++ = '\n';
    }
    return text;
}

static char *format_pairs(const void *items, int64_t begin, int64_t end, char *text) {
    const neighbors_job *job = items;
    const int32_t *first = job->arrays.first;
    const int32_t *second = job->arrays.second;
    int64_t frame = 0;
    for (int64_t pair = begin; pair < end; pair++) {
        while (first[pair] >= job->atom_starts[frame + 1]) {
            frame++;
        }
        const int32_t *shift = job->arrays.shifts + pair * AXES;
        const int64_t start = job->atom_starts[frame];
        const int64_t row[] = {job->first_frame + frame,
                               first[pair] - start,
                               second[pair] - start,
                               shift[0],
                               shift[1],
                               shift[2]};
        for (int column = 0; column < LWI_COUNT_OF(row); column++) {
            text = lwi_format_element(LW_I64, row, column, text);
            *text++ = '\t';
        }
        text = lwi_format_element(LW_F64, job->arrays.distances, pair, text);
        *text++ = '\n';
    }
    return text;
}

static lw_status write_pairs(neighbors_job *job, lwi_output *output, lwi_progress *progress) {
    static const char header[] = "frame\ti\tj\tsx\tsy\tsz\tdistance\n";
    int64_t most_pairs = 0;
    for (int64_t frame = 0; frame < job->xyz.frames; frame++) {
        most_pairs = lwi_max(most_pairs, job->frame_pairs[frame]);
    }
    LWI_TRY(lwi_check_pairs_fit(job->host, "cutoff", most_pairs, PAIR_BYTES));
    LWI_TRY(lwi_write(output, header, strlen(header)));
    job->listing = true;
    progress->total = job->xyz.frames;
    for (job->first_frame = 0; job->first_frame < job->xyz.frames;) {
        choose_batch(job, BATCH_FRAMES);
        LWI_TRY(search_batch(job));
        const lwi_text_source source = {job, job->sizes.pairs, room_for_rows, format_pairs};
        LWI_TRY(lwi_write_text(job->host, output, &source));
        job->first_frame += job->frames;
        progress->done = job->first_frame;
    }
    return LW_OK;
}

static lw_status open_gpu(neighbors_job *job, cli_device device) {
    lw_context_info host;
    LWI_TRY(lw_context_describe(job->host, &host));
    const bool pays =
        given.count != NULL && job->xyz.offsets[job->xyz.frames] / host.threads >= GPU_PAYS_FROM;
    if (device == CLI_CPU || (device == CLI_AUTO && !pays)) {
        return LW_OK;
    }
    const lw_status status = cli_create_context(LW_DEVICE_CUDA, &job->gpu);
    return device == CLI_AUTO ? LW_OK : status;
}

static lw_status run_stages(neighbors_job *job, const char *path, lwi_output *output) {
    cli_device device = CLI_AUTO;
    LWI_TRY(cli_chosen_device(&device));
    LWI_TRY(cli_create_context(LW_DEVICE_CPU, &job->host));
    LWI_TRY(lwi_open_input(path, &job->file));
    LWI_TRY(lwi_read_xyz(&job->file, cli_begin_stage("reading"), &job->xyz));
    LWI_TRY(open_gpu(job, device));
    void *memory = NULL;
    LWI_TRY(lw_allocate(job->host, (size_t)job->xyz.frames * sizeof(int64_t), &memory));
    job->frame_pairs = memory;
    LWI_TRY(count_frames(job));
    lwi_progress *progress = cli_begin_stage("writing");
    if (output->temporary[0] == '\0') {
        cli_end_progress(); /* the results may reach the terminal */
    }
    const lwi_text_source counts = {job->frame_pairs, job->xyz.frames, room_for_rows,
                                    format_counts};
    return given.count != NULL ? lwi_write_text(job->host, output, &counts)
                               : write_pairs(job, output, progress);
}

static lw_status parse_cutoff(double *cutoff) {
    if (given.cutoff == NULL) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "give --cutoff, in the file's unit of length");
    }
    char *end = NULL;
    *cutoff = strtod(given.cutoff, &end);
    return *end == '\0' && *cutoff > 0
               ? LW_OK
               : LWI_FAIL(LW_ERROR_ARGUMENT, "--cutoff is '%s', but must be a positive number",
                          given.cutoff);
}

static lw_status run_neighbors(const char *path) {
    neighbors_job job = {0};
    LWI_TRY(parse_cutoff(&job.cutoff));
    if (cli_writes_npy()) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "neighbors writes text, so -o cannot name a .npy file");
    }
    lwi_output *output = NULL;
    LWI_TRY(cli_open_output(&output));
    const lw_status status = lwi_close_output(output, run_stages(&job, path, output));
    cli_end_progress();
    lw_free(job.host, job.memory);
    lw_free(job.host, job.frame_pairs);
    lw_context_destroy(job.gpu);
    lw_context_destroy(job.host);
    lwi_free_xyz(&job.xyz);
    lwi_close_input(&job.file);
    return status;
}

const cli_command cli_neighbors = {
    "neighbors",
    CLI_XYZ_FILE,
    "List the pairs of atoms within a cutoff, in each frame of an XYZ file",
    {options, cli_output_options},
    run_neighbors};
