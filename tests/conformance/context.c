/* Making contexts: options, the environment and missing GPUs. */
#include "numbers.h"

#include <sched.h>
#include <stdio.h>

static lw_status describe_new(const lw_context_options *options, lw_context_info *info) {
    lw_context *context = (lw_context *)info;
    const lw_status status = lw_context_create(options, &context);
    REQUIRE((context != NULL) == (status == LW_OK), "the context must be NULL after a failure");
    if (status == LW_OK) {
        REQUIRE_OK(lw_context_describe(context, info));
    }
    lw_context_destroy(context);
    return status;
}

static lw_status describe_with(const char *variable, const char *value,
                               const lw_context_options *options, lw_context_info *info) {
    char before[64];
    (void)snprintf(before, sizeof before, "%s", getenv(variable) != NULL ? getenv(variable) : "");
    setenv(variable, value, 1);
    const lw_status status = describe_new(options, info);
    setenv(variable, before, 1);
    return status;
}

static void environment(const session *on) {
    lw_context_info info;
    REQUIRE_OK(describe_with("LANEWISE_ISA", lw_isa_name(on->options.max_isa), NULL, &info));
    assert_int_equal(info.isa, on->options.max_isa);
    REQUIRE_OK(describe_with("LANEWISE_ISA", "avx512", &on->options, &info));
    assert_int_equal(info.isa, on->options.max_isa);
    REQUIRE_FAILURE(LW_ERROR_ARGUMENT, "LANEWISE_ISA",
                    describe_with("LANEWISE_ISA", "sse9", NULL, &info));

    REQUIRE_OK(describe_with("LANEWISE_THREADS", "11", NULL, &info));
    assert_int_equal(info.threads, 11);
    REQUIRE_OK(describe_with("LANEWISE_THREADS", "11", &on->options, &info));
    assert_int_equal(info.threads, on->options.threads);
    const char *const bad[] = {"many", "-1", "2x", "99999"};
    for (int i = 0; i < COUNT_OF(bad); i++) {
        REQUIRE_FAILURE(LW_ERROR_ARGUMENT, "LANEWISE_THREADS",
                        describe_with("LANEWISE_THREADS", bad[i], NULL, &info));
    }
}

static void affinity(const session *on) {
    cpu_set_t all;
    cpu_set_t one;
    assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
    CPU_ZERO(&one);
    for (int cpu = 0; CPU_COUNT(&one) == 0; cpu++) {
        if (CPU_ISSET(cpu, &all)) {
            CPU_SET(cpu, &one);
        }
    }
    lw_context_info info;
    REQUIRE_OK(describe_with("LANEWISE_THREADS", "", NULL, &info));
    assert_int_equal(info.threads, CPU_COUNT(&all));
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    const lw_status status = describe_with("LANEWISE_THREADS", "", NULL, &info);
    assert_int_equal(sched_setaffinity(0, sizeof all, &all), 0);
    REQUIRE_OK(status);
    assert_int_equal(info.threads, 1);
}

static void refuse(lw_status status, const char *words, lw_context_options options) {
    lw_context_info info;
    REQUIRE_FAILURE(status, words, describe_new(&options, &info));
}

static void *allocate_nothing(void *user, size_t bytes) {
    return NULL;
}

static void bad_options(const session *on) {
    const size_t size = sizeof(lw_context_options);
    refuse(LW_ERROR_ARGUMENT, "options", (lw_context_options){0});
    refuse(LW_ERROR_ARGUMENT, "device", (lw_context_options){.size = size, .device = (lw_device)2});
    refuse(LW_ERROR_ARGUMENT, "threads", (lw_context_options){.size = size, .threads = -1});
    refuse(LW_ERROR_ARGUMENT, "threads",
           (lw_context_options){.size = size, .threads = LW_MAX_THREADS + 1});
    refuse(LW_ERROR_ARGUMENT, "max_isa", (lw_context_options){.size = size, .max_isa = (lw_isa)3});
    refuse(LW_ERROR_ARGUMENT, "host_allocator",
           (lw_context_options){.size = size, .host_allocator.allocate = allocate_nothing});
    REQUIRE_FAILURE(LW_ERROR_ARGUMENT, "context", lw_context_create(NULL, NULL));
    REQUIRE_FAILURE(LW_ERROR_ARGUMENT, "info", lw_context_describe(on->context, NULL));
    REQUIRE_FAILURE(LW_ERROR_ARGUMENT, "context", lw_synchronize(NULL));
    REQUIRE_FAILURE(LW_ERROR_ARGUMENT, "context", lw_release_scratch(NULL));
    REQUIRE_FAILURE(LW_ERROR_ARGUMENT, "stream", lw_set_stream(on->context, NULL));
    REQUIRE_FAILURE(LW_ERROR_ARGUMENT, "count", lw_gpu_count(NULL));
}

/* The first GPU that does not exist, which without a driver is number 0. */
static void missing_gpu(const session *on) {
    lw_context_options options = on->options;
    options.device = LW_DEVICE_CUDA;
    options.gpu = -1;
    const lw_status status = lw_gpu_count(&options.gpu);
    assert_int_equal(status, options.gpu == 0 ? LW_ERROR_NO_DEVICE : LW_OK);
    refuse(LW_ERROR_NO_DEVICE, "no CUDA device", options);
}

static void description(const session *on) {
    const bool cuda = (on->kind & CUDA) != 0;
    lw_context_info info;
    REQUIRE_OK(lw_context_describe(on->context, &info));
    assert_int_equal(info.device, on->options.device);
    assert_int_equal(info.gpu, cuda ? 0 : -1);
    assert_int_equal(info.gpu_name[0] != '\0', cuda);
    assert_int_equal(info.gpu_memory != 0, cuda);
    assert_int_equal(info.scratch_held, 0);
    assert_string_equal(lw_version(), LW_VERSION);
    for (lw_type type = LW_I8; type <= LW_F64; type++) {
        char name[16];
        (void)snprintf(name, sizeof name, "%s%d",
                       is_float(type)    ? "float"
                       : is_signed(type) ? "int"
                                         : "uint",
                       width_of(type));
        assert_string_equal(lw_type_name(type), name);
        assert_int_equal(8 * lw_type_size(type), width_of(type));
        for (lw_op op = LW_SUM; op <= LW_MAX; op++) {
            assert_int_equal(lw_widened(op, type), widened(op, type));
        }
    }
}

const test context_tests[] = {{"context.environment", environment, SERIAL},
                              {"context.affinity", affinity, SERIAL},
                              {"context.bad_options", bad_options, SERIAL},
                              {"context.missing_gpu", missing_gpu, SERIAL | DEVICE_ARRAYS},
                              {"context.description", description, SERIAL | DEVICE_ARRAYS},
                              {0}};
