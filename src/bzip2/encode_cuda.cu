/* The encoder on CUDA, in steps. While the GPU codes one window of input, a second thread fetches
 * the next and a third delivers the last one's output. Input that fills no block is copied to just
 * before the next window. */
#include "bzip2/encode_gpu.cuh"
#include "cuda/aside.h"

#include <pthread.h>
#include <sched.h>

extern "C" {
#include "cpu/pool.h"
}

namespace {

enum {
    WINDOW_BYTES_A_MULTIPROCESSOR = 1 << 20,
    MOST_WINDOW_BYTES = 128 << 20, /* keeps a window's bits countable in 32 */
    FIRST_WINDOW_DIVISOR = 8,      /* the GPU is idle until the first window is there */
    LONE_WINDOW_DIVISOR = 3,       /* less is fetched sooner than a second window would start up */
    PIECE_BYTES = 8 << 20          /* that pass through the host's memory at a time */
};

enum role { CODE, FETCH, DELIVER, ROLES };

struct window_buffer {
    uint8_t *input;
    lwi_bzip2_window window;
    uint8_t *output;
    int64_t output_end; /* in bits; 0 for no blocks */
};

struct pipeline {
    lw_context *context;
    const lwi_bzip2_encode_job *job;
    int32_t fresh_begin; /* where fetched input starts in a buffer */
    int64_t window_bytes;
    bool alone; /* the input is known to be short, so there is one window and one buffer */
    window_buffer buffers[2];
    uint8_t *pieces[ROLES];
    int64_t piece_bytes;

    /* A step codes window `step`, counted from 0, and sets `windows` on fetching the last. */
    int64_t step;
    int64_t windows;
    role roles[ROLES];
    int first_bit; /* of the next window's output */

    pthread_mutex_t copying;
    lwi_failure failures[ROLES];
};

lw_status upload(pipeline *line, uint8_t *device, const void *host, int64_t bytes) {
    pthread_mutex_lock(&line->copying);
    const lw_status status = lwi_gpu_upload_aside(line->context, device, host, size_t(bytes));
    pthread_mutex_unlock(&line->copying);
    return status;
}

lw_status download(pipeline *line, uint8_t *host, const uint8_t *device, int64_t bytes) {
    pthread_mutex_lock(&line->copying);
    const lw_status status = lwi_gpu_download_aside(line->context, host, device, size_t(bytes));
    pthread_mutex_unlock(&line->copying);
    return status;
}

/* Uploads up to `room` bytes: straight from the caller's memory if some is left. */
lw_status fetch_piece(pipeline *line, uint8_t *device, int64_t room, int64_t *stored) {
    lwi_bzip2_flow *flow = line->job->flow;
    for (lw_bzip2_input &input : flow->inputs) {
        if (input.count > 0) {
            const auto *bytes = static_cast<const uint8_t *>(input.bytes);
            *stored = lwi_min(room, input.count);
            input.bytes = bytes + *stored;
            input.count -= *stored;
            return upload(line, device, bytes, *stored);
        }
    }
    uint8_t *piece = line->pieces[FETCH];
    LWI_TRY(lwi_bzip2_take(flow, piece, lwi_min(room, line->piece_bytes), stored));
    return upload(line, device, piece, *stored);
}

lw_status fetch(pipeline *line, int64_t index) {
    const lwi_bzip2_flow *flow = line->job->flow;
    window_buffer &buffer = line->buffers[index % 2];
    const int64_t room =
        line->window_bytes / (index == 0 && !line->alone ? FIRST_WINDOW_DIVISOR : 1);
    int64_t fresh = 0;
    while (fresh < room && lwi_bzip2_input_left(flow) != 0) {
        int64_t stored = 0;
        LWI_TRY(lwi_check_cancelled(line->context));
        LWI_TRY(fetch_piece(line, buffer.input + line->fresh_begin + fresh, room - fresh, &stored));
        fresh += stored;
    }
    const bool ended = lwi_bzip2_input_left(flow) == 0;
    buffer.window.end = int32_t(line->fresh_begin + fresh);
    buffer.window.last = ended && line->job->last;
    line->windows = ended ? index + 1 : line->windows;
    return LW_OK;
}

lw_status code(pipeline *line, int64_t index) {
    lw_context *context = line->context;
    const int level = line->job->level;
    lwi_bzip2_flow *flow = line->job->flow;
    window_buffer &buffer = line->buffers[index % 2];
    const lwi_bzip2_window &window = buffer.window;
    const int64_t bound = lwi_bzip2_window_bound(level, line->fresh_begin - window.begin,
                                                 window.end - line->fresh_begin);
    lwi_bzip2_blocks blocks = {};
    LWI_TRY(lwi_bzip2_cut_cuda(context, level, window, bound, &blocks));
    flow->consumed += blocks.input_end - window.begin;
    if (!line->alone) {
        window_buffer &next = line->buffers[(index + 1) % 2];
        const int32_t kept = window.end - blocks.input_end;
        next.window.begin = line->fresh_begin - kept;
        LWI_TRY_CUDA(cudaMemcpyAsync(next.input + next.window.begin,
                                     window.bytes + blocks.input_end, kept,
                                     cudaMemcpyDeviceToDevice, context->gpu->stream));
    }
    buffer.output_end = 0;
    if (blocks.count == 0) {
        return lwi_gpu_wait(context);
    }
    buffer.output_end = line->first_bit;
    LWI_TRY(lwi_bzip2_code_cuda(context, level, blocks, buffer.output, &buffer.output_end,
                                &flow->tail->crc));
    line->first_bit = int(buffer.output_end % 8);
    return LW_OK;
}

lw_status deliver(pipeline *line, int64_t index) {
    const window_buffer &buffer = line->buffers[index % 2];
    const lwi_bzip2_flow *flow = line->job->flow;
    lw_bzip2_output *output = flow->output;
    if (output->write == nullptr && buffer.output_end > 0) {
        const int64_t bytes = lwi_divide_up(buffer.output_end, 8);
        LWI_TRY(lwi_bzip2_reserve(line->context, output, bytes));
        uint8_t *target = output->bytes + output->count;
        LWI_TRY(download(line, target, buffer.output, bytes));
        output->count += lwi_bzip2_join(flow->tail, target, buffer.output_end);
        return LW_OK;
    }
    uint8_t *piece = line->pieces[DELIVER];
    for (int64_t done = 0; done * 8 < buffer.output_end; done += line->piece_bytes) {
        const int64_t bits = lwi_min(buffer.output_end - done * 8, line->piece_bytes * 8);
        LWI_TRY(download(line, piece, buffer.output + done, lwi_divide_up(bits, 8)));
        LWI_TRY(
            lwi_bzip2_write(line->context, output, piece, lwi_bzip2_join(flow->tail, piece, bits)));
    }
    return LW_OK;
}

lw_status play_role(pipeline *line, role part) {
    LWI_TRY_CUDA(cudaSetDevice(line->context->gpu->ordinal));
    return part == CODE    ? code(line, line->step)
           : part == FETCH ? fetch(line, line->step + 1)
                           : deliver(line, line->step - 1);
}

void play(void *shared, int64_t task, int /*worker*/) {
    auto *line = static_cast<pipeline *>(shared);
    lwi_keep_failure(&line->failures[task], play_role(line, line->roles[task]));
}

lw_status run_steps(pipeline *line) {
    lw_context *context = line->context;
    const int scratch_used = context->gpu->scratch.used;
    for (line->step = -1; line->step <= line->windows; line->step++) {
        const bool wanted[ROLES] = {line->step >= 0 && line->step < line->windows,
                                    line->step + 1 < line->windows, line->step >= 1};
        int tasks = 0;
        for (int part = 0; part < ROLES; part++) {
            line->roles[tasks] = role(part);
            tasks += int(wanted[part]);
        }
        LWI_TRY(lwi_parallel(context, context->threads, tasks, play, line));
        context->gpu->scratch.used = scratch_used;
        for (const lwi_failure &failure : line->failures) {
            LWI_TRY(lwi_raise_failure(&failure));
        }
    }
    return LW_OK;
}

lw_status take_memory(pipeline *line) {
    lw_context *context = line->context;
    const int level = line->job->level;
    const lwi_bzip2_flow *flow = line->job->flow;
    const int64_t left = lwi_bzip2_input_left(flow);
    const int64_t full = lwi_min(
        int64_t(context->gpu->multiprocessors) * WINDOW_BYTES_A_MULTIPROCESSOR, MOST_WINDOW_BYTES);
    const bool alone = left >= 0 && left <= full / LONE_WINDOW_DIVISOR;
    const int64_t most_kept =
        alone ? 0
              : (lwi_bzip2_longest_block(level) / LWI_BZIP2_LONGEST_TOKEN_CODE + 1) *
                    int64_t(LWI_BZIP2_LONGEST_TOKEN);
    line->alone = alone;
    line->window_bytes = alone ? left : full;
    line->fresh_begin =
        int32_t(LWI_BZIP2_WINDOW_MARGIN + lwi_round_up(most_kept, LWI_GPU_ALIGNMENT));
    const int64_t packed =
        lwi_bzip2_packed_bound(level, lwi_bzip2_window_bound(level, most_kept, line->window_bytes));
    const int64_t input_bytes = line->fresh_begin + line->window_bytes + LWI_BZIP2_WINDOW_MARGIN;
    const lwi_array_part parts[] = {
        LWI_PART(line->buffers[0].input, input_bytes),
        LWI_PART(line->buffers[0].output, packed),
        LWI_PART(line->buffers[1].input, input_bytes),
        LWI_PART(line->buffers[1].output, packed),
    };
    LWI_TRY(lwi_scratch_parts(context, parts, alone ? 2 : 4));
    for (window_buffer &buffer : line->buffers) {
        buffer.window = {buffer.input, line->fresh_begin, 0, false};
    }
    line->piece_bytes = lwi_min(packed, PIECE_BYTES);
    const bool through_host[ROLES] = {false, left < 0, flow->output->write != nullptr};
    for (int part = FETCH; part < ROLES; part++) {
        void *memory = nullptr;
        LWI_TRY(lwi_host_scratch(context, through_host[part] ? line->piece_bytes : 0, &memory));
        line->pieces[part] = static_cast<uint8_t *>(memory);
    }
    return LW_OK;
}

} // namespace

lw_status lwi_bzip2_encode_cuda(lw_context *context, const void *job) {
    pipeline line = {};
    line.context = context;
    line.job = static_cast<const lwi_bzip2_encode_job *>(job);
    line.windows = INT64_MAX;
    line.first_bit = line.job->flow->tail->bits;
    line.copying = PTHREAD_MUTEX_INITIALIZER;
    LWI_TRY(take_memory(&line));
    /* Earlier calls may still be using the scratch memory that the side stream is about to fill. */
    LWI_TRY(lwi_gpu_wait(context));
    return run_steps(&line);
}
