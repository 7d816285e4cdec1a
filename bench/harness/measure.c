#include "harness/measure.h"

#include "cpu/pool.h"
#include "lanewise/move.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

static const struct {
    double enough_seconds; /* runs go on until they add up to this ... */
    int usual_runs;        /* ... and are this many, */
    double long_seconds;   /* or add up to this ... */
    int fewest_runs;       /* ... and are this many */
    double short_seconds;  /* a GPU call under this is timed in turns with its peer, */
    double turn_seconds;   /* of this length */
    int64_t generation_chunk;
    int64_t output_alignment;
    size_t spare_margin;
} tuning = {0.004, 5, 0.25, 3, 1e-4, 3e-4, 1 << 16, 256, 4096};

enum { MOST_RUNS = 201, TURNS = 15 };

static double now(void) {
    struct timespec time;
    (void)clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int compare_seconds(const void *left, const void *right) {
    const double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

static lw_status complete(bench_step *step, const bench_work *work) {
    if (step == NULL) {
        return LW_OK;
    }
    LWI_TRY(step(work));
    return lw_synchronize(work->context);
}

static double median_of(double *seconds, int count) {
    qsort(seconds, (size_t)count, sizeof seconds[0], compare_seconds);
    return seconds[count / 2];
}

static lw_status time_runs(const bench_peer *runner, const bench_work *work, double enough_seconds,
                           double *median) {
    LWI_TRY(complete(runner->prepare, work));
    LWI_TRY(complete(runner->reset, work));
    LWI_TRY(complete(runner->run, work));
    double seconds[MOST_RUNS];
    double total = 0;
    int runs = 0;
    while (runs < MOST_RUNS && (runs < tuning.usual_runs || total < enough_seconds) &&
           (runs < tuning.fewest_runs || total < tuning.long_seconds)) {
        LWI_TRY(complete(runner->reset, work));
        const double start = now();
        LWI_TRY(complete(runner->run, work));
        seconds[runs] = now() - start;
        total += seconds[runs++];
    }
    *median = median_of(seconds, runs);
    return complete(runner->finish, work);
}

lw_status bench_time(const bench_peer *runner, const bench_work *work, double *median) {
    return time_runs(runner, work, tuning.enough_seconds, median);
}

static lw_status reserve(lw_context *context, bench_buffer *buffer, size_t bytes) {
    if (bytes > buffer->bytes) {
        lw_free(context, buffer->memory);
        *buffer = (bench_buffer){0};
        LWI_TRY(lw_allocate(context, bytes, &buffer->memory));
        buffer->bytes = bytes;
    }
    return LW_OK;
}

static void generate_chunk(void *shared, int64_t chunk, int worker) {
    (void)worker;
    const bench_buffer *buffer = shared;
    const bench_recipe recipe = buffer->holds;
    const size_t element_size = lw_type_size(recipe.type);
    const int64_t end = lwi_min(recipe.count, (chunk + 1) * tuning.generation_chunk);
    for (int64_t index = chunk * tuning.generation_chunk; index < end; index++) {
        bench_store(buffer->memory, element_size, index, bench_element(&recipe, index));
    }
}

static lw_status generate_on_host(const bench_session *session, bench_buffer *buffer) {
    const int64_t chunks = lwi_divide_up(buffer->holds.count, tuning.generation_chunk);
    return lwi_parallel(session->context, lwi_workers(session->context, chunks, 1), chunks,
                        generate_chunk, buffer);
}

static lw_status generate(const bench_session *session, bench_buffer *buffer, bench_recipe recipe) {
    const size_t bytes = (size_t)recipe.count * lw_type_size(recipe.type);
    LWI_TRY(reserve(session->context, buffer, bytes));
    buffer->holds = recipe;
    if (session->info.device == LW_DEVICE_CPU) {
        return generate_on_host(session, buffer);
    }
    if (session->rivals != NULL) {
        return session->rivals->generate(&recipe, buffer->memory);
    }
    bench_buffer staged = {.holds = recipe};
    LWI_TRY(lwi_host_allocate(session->context, bytes, &staged.memory));
    lw_status status = generate_on_host(session, &staged);
    if (status == LW_OK) {
        status = lw_copy(session->context, staged.memory, bytes, buffer->memory);
    }
    lwi_host_free(session->context, staged.memory);
    return status;
}

static lw_status provide(const bench_session *session, bench_buffer *buffer, bench_recipe recipe) {
    const bench_recipe *held = &buffer->holds;
    const bool same = held->content == recipe.content && held->type == recipe.type &&
                      held->distribution == recipe.distribution && held->bits == recipe.bits &&
                      held->count == recipe.count && held->extent == recipe.extent;
    return same ? LW_OK : generate(session, buffer, recipe);
}

static lw_status provide_inputs(bench_session *session, const bench_result *result,
                                bench_work *work) {
    const bench_case *what = result->what;
    const int64_t count = result->count;
    const int bits = what->bits > 0 ? what->bits : 8 * (int)lw_type_size(what->type);
    bench_recipe recipe = {BENCH_NUMBERS, result->distribution, what->type, bits, count, count};
    LWI_TRY(provide(session, &session->input, recipe));
    const int64_t length = what->row_length > 0 ? what->row_length : count;
    *work = (bench_work){what, session->context, count, lw_rows(count / length, length, length),
                         .input = session->input.memory};
    if (what->extension != NULL && what->extension->make_side != NULL) {
        LWI_TRY(reserve(session->context, &session->side,
                        (size_t)(count + 1) * what->extension->side_size + tuning.spare_margin));
        session->side.holds.content = BENCH_NOTHING;
        work->side = session->side.memory;
        return what->extension->make_side(work, session->side.memory);
    }
    if (what->side == BENCH_NOTHING) {
        return LW_OK;
    }
    recipe.content = what->side;
    recipe.type = what->side == BENCH_FLAGS || what->side == BENCH_HEADS ? LW_U8 : LW_U32;
    if (what->side == BENCH_OFFSETS) {
        recipe.type = LW_I64;
        recipe.count = lwi_divide_up(count, BENCH_MEAN_SEGMENT) + 1;
    }
    LWI_TRY(provide(session, &session->side, recipe));
    work->side = session->side.memory;
    if (what->side == BENCH_OFFSETS) {
        work->shape = lw_segments(count, work->side, recipe.count - 1);
    }
    return LW_OK;
}

/* Both outputs lie in one poisoned buffer, so one comparison also finds unwritten elements. */
static lw_status provide_outputs(const bench_session *session, bench_buffer *buffer,
                                 bench_work *work) {
    const int64_t first = lwi_round_up((int64_t)bench_output_bytes(work), tuning.output_alignment);
    const int64_t words = (first + (int64_t)bench_side_output_bytes(work)) / 4;
    LWI_TRY(
        generate(session, buffer, (bench_recipe){BENCH_POISON, .type = LW_U32, .count = words}));
    work->output = buffer->memory;
    work->side_output = (char *)buffer->memory + first;
    return lw_synchronize(session->context);
}

static size_t input_bytes(const bench_work *work) {
    return (size_t)work->count * lw_type_size(work->what->type);
}

static lw_status copy_input(const bench_work *work) {
    return lw_copy(work->context, work->input, input_bytes(work), work->output);
}

/* A launch's cost drifts by a fifth within milliseconds, so short GPU calls take turns. */
static lw_status time_in_turns(const bench_peer *const runners[2], const bench_work works[2],
                               bench_result *result) {
    double seconds[2][TURNS];
    for (int turn = 0; turn < 2 * TURNS; turn++) {
        const int side = turn % 2;
        LWI_TRY(
            time_runs(runners[side], &works[side], tuning.turn_seconds, &seconds[side][turn / 2]));
    }
    result->seconds = median_of(seconds[0], TURNS);
    result->peer_seconds = median_of(seconds[1], TURNS);
    return LW_OK;
}

static lw_status measure_peer(bench_session *session, const bench_peer *ours,
                              const bench_peer *peer, bench_work work, bench_result *result) {
    const bench_work our_work = work;
    LWI_TRY(reserve(work.context, &session->spare, (size_t)work.count * 8 + tuning.spare_margin));
    work.spare = session->spare.memory;
    LWI_TRY(provide_outputs(session, &session->peer_output, &work));
    LWI_TRY(bench_time(peer, &work, &result->peer_seconds));
    result->peer = peer->name;

    const bool sums = work.what->operation == BENCH_SUM || work.what->operation == BENCH_SCAN;
    const bench_comparison comparison = {session->output.memory, work.output,
                                         session->output.holds.count,
                                         sums ? 1e-4F * sqrtf((float)work.shape.length) : 0};
    int64_t word = 0;
    LWI_TRY(session->rivals->compare(&comparison, &word));
    result->wrong_byte = word < comparison.words ? word * 4 : -1;
    if (session->info.device == LW_DEVICE_CPU || result->seconds > tuning.short_seconds) {
        return LW_OK;
    }
    return time_in_turns((const bench_peer *[]){ours, peer}, (bench_work[]){our_work, work},
                         result);
}

lw_status bench_measure(bench_session *session, bench_result *result) {
    result->peer = NULL;
    result->wrong_byte = -1;
    bench_work work;
    LWI_TRY(provide_inputs(session, result, &work));
    LWI_TRY(reserve(work.context, &session->output, input_bytes(&work)));
    work.output = session->output.memory;
    LWI_TRY(bench_time(&(bench_peer){.run = copy_input}, &work, &result->copy_seconds));
    LWI_TRY(provide_outputs(session, &session->output, &work));
    static const bench_extension none;
    const bench_extension *extension = work.what->extension != NULL ? work.what->extension : &none;
    const bench_peer ours = {
        .prepare = extension->prepare, .run = bench_run_ours, .finish = extension->finish};
    LWI_TRY(bench_time(&ours, &work, &result->seconds));
    if (session->info.device == LW_DEVICE_CUDA && extension->published.count == work.count) {
        result->peer = extension->published.name;
        result->peer_seconds = extension->published.seconds;
    }
    if (extension->alone) {
        return LW_OK;
    }
    const bench_peer *peer = session->rivals ? session->rivals->peer_for(result->what) : NULL;
    return peer == NULL ? LW_OK : measure_peer(session, &ours, peer, work, result);
}

void bench_release(bench_session *session) {
    lw_free(session->context, session->input.memory);
    lw_free(session->context, session->side.memory);
    lw_free(session->context, session->output.memory);
    lw_free(session->context, session->peer_output.memory);
    lw_free(session->context, session->spare.memory);
}
