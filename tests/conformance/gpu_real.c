/* Streams and graphs, which need a real GPU. */
#include "lanewise/hash.h"
#include "lanewise/move.h"
#include "lanewise/neighbors.h"
#include "lanewise/reduce.h"
#include "lanewise/sort.h"
#include "trial.h"

#include <cuda_runtime_api.h>
#include <unistd.h>

#define REQUIRE_CUDA(call) require_cuda(#call, call)

const bool gpu_is_stand_in = false;

void gpu_begin_case(uint64_t seed) {}

static void require_cuda(const char *call, cudaError_t error) {
    REQUIRE(error == cudaSuccess, "%s: %s", call, cudaGetErrorString(error));
}

typedef struct queue {
    cudaStream_t stream;
    lw_context *context;
} queue;

static queue open_queue(const session *on) {
    queue opened = {0};
    REQUIRE_CUDA(cudaStreamCreateWithFlags(&opened.stream, cudaStreamNonBlocking));
    lw_context_options options = on->options;
    options.stream = opened.stream;
    REQUIRE_OK(lw_context_create(&options, &opened.context));
    return opened;
}

static void close_queue(queue opened) {
    lw_context_destroy(opened.context);
    REQUIRE_CUDA(cudaStreamDestroy(opened.stream));
}

static void run_beside_another(trial *t) {
    trial *trials[] = {t, trial_draw(t->on, t->operation, PLAIN, t->index + 1, t->count)};
    const queue queues[] = {open_queue(t->on), open_queue(t->on)};
    /* The first round allocates, which stalls the device; later ones overlap. */
    for (int round = 0; round < 4; round++) {
        for (int i = 0; i < 2; i++) {
            REQUIRE_OK(t->operation->call(trials[i], queues[i].context));
        }
    }
    for (int i = 0; i < 2; i++) {
        trial_check(trials[i], queues[i].context, LW_OK);
    }
    close_queue(queues[0]);
    close_queue(queues[1]);
    trial_free(trials[1]);
}

static void two_streams(const session *on) {
    for_every_operation(on, PLAIN, 1, parallel_count(on), run_beside_another);
}

static void CUDART_CB stall(void *unused) {
    usleep(20000);
}

/* The old stream is held up, so that a call which did not wait for it would read the old value. */
static void set_stream(const session *on) {
    enum { COUNT = 1000 };
    const queue first = open_queue(on);
    cudaStream_t second = NULL;
    REQUIRE_CUDA(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
    void *numbers = NULL;
    REQUIRE_OK(lw_allocate(first.context, COUNT * sizeof(int32_t), &numbers));
    for (int32_t value = 1; value <= 3; value++) {
        int32_t sum = 0;
        REQUIRE_OK(lw_set_stream(first.context, first.stream));
        REQUIRE_CUDA(cudaLaunchHostFunc(first.stream, stall, NULL));
        REQUIRE_OK(lw_fill(first.context, LW_I32, &value, COUNT, numbers));
        REQUIRE_OK(lw_set_stream(first.context, second));
        REQUIRE_OK(lw_reduce(first.context, LW_SUM, LW_I32, numbers, lw_whole(COUNT), &sum, NULL));
        assert_int_equal(sum, value * COUNT);
    }
    lw_free(first.context, numbers);
    close_queue(first);
    REQUIRE_CUDA(cudaStreamDestroy(second));
}

static cudaGraphExec_t capture(const trial *t, queue in) {
    cudaGraph_t graph = NULL;
    REQUIRE_CUDA(cudaStreamBeginCapture(in.stream, cudaStreamCaptureModeGlobal));
    const lw_status status = t->operation->call(t, in.context);
    const cudaError_t ended = cudaStreamEndCapture(in.stream, &graph);
    REQUIRE_OK(status);
    REQUIRE_CUDA(ended);
    cudaGraphExec_t ready = NULL;
    REQUIRE_CUDA(cudaGraphInstantiateWithFlags(&ready, graph, 0));
    REQUIRE_CUDA(cudaGraphDestroy(graph));
    return ready;
}

/* Every replay has new data, or what the last one left in scratch would give the right answer. */
static void replay(trial *t, queue in, cudaGraphExec_t graph) {
    trial_redraw(t);
    REQUIRE_CUDA(cudaGraphLaunch(graph, in.stream));
    trial_check(t, in.context, LW_OK);
}

/* Those whose headers say that a graph cannot capture them. */
static bool waits_for_stream(const operation *called) {
    return strcmp(called->name, "argsort_strings") == 0 ||
           strcmp(called->name, "suffix_array") == 0 || strcmp(called->name, "bwt") == 0;
}

/* The capture must survive the refusal, and so must the context. */
static void refuse_capture(trial *t, queue in) {
    cudaGraph_t graph = NULL;
    REQUIRE_CUDA(cudaStreamBeginCapture(in.stream, cudaStreamCaptureModeGlobal));
    const lw_status status = t->operation->call(t, in.context);
    REQUIRE_CUDA(cudaStreamEndCapture(in.stream, &graph));
    REQUIRE_CUDA(cudaGraphDestroy(graph));
    REQUIRE_FAILURE(LW_ERROR_ARGUMENT, "graph", status);
    trial_run(t, in.context);
}

/* The capture is the context's first call, so it allocates. Then the scratch is outgrown and
 * released, and the graph must still have its own. */
static void capture_and_replay(trial *t) {
    const queue in = open_queue(t->on);
    if (waits_for_stream(t->operation)) {
        refuse_capture(t, in);
        close_queue(in);
        return;
    }
    cudaGraphExec_t graph = capture(t, in);
    trial_check_failed(t, false);
    replay(t, in, graph);
    replay(t, in, graph);
    trial *larger = trial_draw(t->on, t->operation, PLAIN, t->index, 2 * t->count);
    trial_run(larger, in.context);
    trial_free(larger);
    REQUIRE_OK(lw_release_scratch(in.context));
    replay(t, in, graph);
    REQUIRE_CUDA(cudaGraphExecDestroy(graph));
    close_queue(in);
}

static void graphs(const session *on) {
    for_every_operation(on, PLAIN, 1, 1000, capture_and_replay);
    for_every_operation(on, PLAIN, 2, parallel_count(on) / 2, capture_and_replay);
}

static void host_arrays_in_graph(const session *on) {
    const queue in = open_queue(on);
    int32_t numbers[] = {2, 1};
    cudaGraph_t graph = NULL;
    REQUIRE_CUDA(cudaStreamBeginCapture(in.stream, cudaStreamCaptureModeGlobal));
    const lw_status status = lw_sort(in.context, LW_I32, numbers, 2, numbers, NULL);
    REQUIRE_CUDA(cudaStreamEndCapture(in.stream, &graph));
    REQUIRE_CUDA(cudaGraphDestroy(graph));
    REQUIRE_FAILURE(LW_ERROR_ARGUMENT, "graph", status);
    REQUIRE_OK(lw_sort(in.context, LW_I32, numbers, 2, numbers, NULL));
    assert_int_equal(numbers[0], 1);
    close_queue(in);
}

static void waits_in_graph(const session *on) {
    const queue in = open_queue(on);
    void *memory = NULL;
    lw_particles particles;
    lw_particles_init(&particles);
    cudaGraph_t graph = NULL;
    REQUIRE_CUDA(cudaStreamBeginCapture(in.stream, cudaStreamCaptureModeGlobal));
    const lw_status allocated = lw_allocate(on->context, 1 << 22, &memory);
    lw_free(on->context, memory);
    const lw_status refused[] = {
        lw_synchronize(in.context), lw_release_scratch(in.context),
        lw_find_neighbors(in.context, &particles, 1, NULL, NULL, NULL, NULL)};
    REQUIRE_CUDA(cudaStreamEndCapture(in.stream, &graph));
    REQUIRE_CUDA(cudaGraphDestroy(graph));
    REQUIRE_OK(allocated);
    for (int i = 0; i < COUNT_OF(refused); i++) {
        REQUIRE_FAILURE(LW_ERROR_ARGUMENT, "waits", refused[i]);
    }
    close_queue(in);
}

static void maps_in_graph(const session *on) {
    const queue in = open_queue(on);
    lw_map *map = NULL;
    void *words = NULL;
    int32_t pair[] = {7, 1};
    REQUIRE_OK(lw_map_create(in.context, LW_I32, sizeof(int32_t), NULL, &map));
    REQUIRE_OK(lw_map_insert(in.context, map, pair, pair + 1, 1));
    pair[1] = 0;
    REQUIRE_OK(lw_allocate(in.context, sizeof pair, &words));
    REQUIRE_OK(lw_copy(in.context, pair, sizeof pair, words));
    cudaGraph_t graph = NULL;
    REQUIRE_CUDA(cudaStreamBeginCapture(in.stream, cudaStreamCaptureModeGlobal));
    const lw_status found =
        lw_map_find(in.context, map, words, 1, (int32_t *)words + 1, NULL, NULL);
    const lw_status erased = lw_map_erase(in.context, map, words, 1);
    REQUIRE_CUDA(cudaStreamEndCapture(in.stream, &graph));
    REQUIRE_OK(found);
    REQUIRE_FAILURE(LW_ERROR_ARGUMENT, "graph", erased);
    cudaGraphExec_t ready = NULL;
    REQUIRE_CUDA(cudaGraphInstantiateWithFlags(&ready, graph, 0));
    REQUIRE_CUDA(cudaGraphLaunch(ready, in.stream));
    REQUIRE_OK(lw_copy(in.context, words, sizeof pair, pair));
    assert_int_equal(pair[1], 1);
    REQUIRE_CUDA(cudaGraphExecDestroy(ready));
    REQUIRE_CUDA(cudaGraphDestroy(graph));
    lw_free(in.context, words);
    lw_map_destroy(map);
    close_queue(in);
}

static void more_than_the_gpu_has(const session *on) {
    lw_context_info info;
    REQUIRE_OK(lw_context_describe(on->context, &info));
    void *memory = NULL;
    REQUIRE_FAILURE(LW_ERROR_MEMORY, "GPU memory",
                    lw_allocate(on->context, 64 * info.gpu_memory, &memory));
    int32_t numbers[] = {2, 1};
    REQUIRE_OK(lw_sort(on->context, LW_I32, numbers, 2, numbers, NULL));
    assert_int_equal(numbers[0], 1);
}

const test gpu_tests[] = {{"known.two_streams", two_streams, DEVICE_ARRAYS},
                          {"streams.set_stream", set_stream, DEVICE_ARRAYS},
                          {"streams.graphs", graphs, DEVICE_ARRAYS},
                          {"streams.host_arrays_in_graph", host_arrays_in_graph, DEVICE_ARRAYS},
                          {"streams.waits_in_graph", waits_in_graph, DEVICE_ARRAYS},
                          {"hash.graph", maps_in_graph, DEVICE_ARRAYS},
                          {"memory.more_than_the_gpu_has", more_than_the_gpu_has, DEVICE_ARRAYS},
                          {0}};
