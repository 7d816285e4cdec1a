/* The conformance suite's targets and tests. It uses the library's public interface alone. */
#ifndef SUITE_H
#define SUITE_H

#include <lanewise/context.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Fails the test with a message, as printf would format it, unless the condition holds. */
#define REQUIRE(condition, ...) ((condition) ? (void)0 : fail_at(__FILE__, __LINE__, __VA_ARGS__))
#define REQUIRE_OK(call) REQUIRE((call) == LW_OK, "%s: %s", #call, lw_last_error())
#define REQUIRE_FAILURE(status, words, call)                                                       \
    require_failure(__FILE__, __LINE__, status, words, call)

typedef enum size_tier { SMALL, NORMAL, LARGE, HUGE_ARRAYS } size_tier;

typedef enum target_kind {
    SERIAL = 1,        /* an instruction set on one thread */
    THREADED = 2,      /* the same on more threads than there are cores */
    DEVICE_ARRAYS = 4, /* CUDA */
    HOST_ARRAYS = 8,   /* CUDA, with some or all of a call's arrays on the host */
    CPU = SERIAL | THREADED,
    CUDA = DEVICE_ARRAYS | HOST_ARRAYS,
    EACH_BACK_END = THREADED | DEVICE_ARRAYS,
    EVERYWHERE = CPU | CUDA
} target_kind;

/* One test on one target. */
typedef struct session {
    target_kind kind;
    size_tier tier;
    lw_context_options options;
    lw_context *context; /* made with `options` */
    uint64_t seed;
    int rounds;        /* multiplies the number of drawn cases */
    int every;         /* divides the index of each drawn case that runs */
    int64_t only_case; /* -1 for all */
    bool verbose;
} session;

/* A list of tests ends with zeros. */
typedef struct test {
    const char *name;
    void (*run)(const session *on);
    target_kind where;
} test;

extern const test hash_tests[], hash_known_tests[];
extern const test known_answer_tests[], float_tests[], sort_pattern_tests[], huge_tests[],
    argument_tests[], memory_tests[], context_tests[], thread_tests[];
extern const test huge_order_tests[], huge_number_tests[];
extern const test split_tests[], sharing_tests[];
extern const test merge_tests[], string_tests[];
extern const test random_tests[], vector_tests[], minimize_tests[];

extern const test neighbor_tests[];

/* The gpu_*.c files, which differ between the programs, define these. */
extern const test gpu_tests[], pinned_tests[];
extern const bool gpu_is_stand_in;
void gpu_begin_case(uint64_t seed);

_Noreturn void fail_at(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
_Noreturn void skip_because(const char *reason);

/* The call must have given `wanted`, with `words` in its message. */
void require_failure(const char *file, int line, lw_status wanted, const char *words,
                     lw_status given);

/* The text that a failure or a crash prints, to say which case was running. */
void set_current_case(const char *text);

/* Never NULL. */
void *allocate(size_t bytes);

static inline int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}
static inline int64_t greatest(int64_t a, int64_t b) {
    return a > b ? a : b;
}

#endif
