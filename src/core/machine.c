#include "core/machine.h"

#include "core/check.h"

#include <sched.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

static const char *const isa_names[] = {"baseline", "avx2", "avx512"};

const char *lw_isa_name(lw_isa isa) {
    return (unsigned)isa <= LW_ISA_AVX512 ? isa_names[isa] : NULL;
}

/* The features tested here are the ones that cmake/Library.cmake lets the compiler use, and the
 * CRC's carry-less multiplication. */
static lw_isa processor_isa(void) {
#if defined(__x86_64__)
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
        !__builtin_cpu_supports("bmi") || !__builtin_cpu_supports("bmi2") ||
        !__builtin_cpu_supports("pclmul")) {
        return LW_ISA_BASELINE;
    }
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
        !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl") ||
        !__builtin_cpu_supports("avx512vbmi") || !__builtin_cpu_supports("avx512vbmi2")) {
        return LW_ISA_AVX2;
    }
    return LW_ISA_AVX512;
#else
    return LW_ISA_BASELINE;
#endif
}

/* NULL if the variable is unset or empty. */
static const char *setting(const char *name) {
    const char *text = getenv(name);
    return text != NULL && text[0] != '\0' ? text : NULL;
}

lw_status lwi_choose_isa(lw_isa highest, lw_isa *isa) {
    LWI_TRY(lwi_check_range("max_isa", highest, LW_ISA_BASELINE, LW_ISA_AVX512));
    *isa = (lw_isa)lwi_min(highest, processor_isa());
    const char *name = setting("LANEWISE_ISA");
    if (name == NULL) {
        return LW_OK;
    }
    for (int named = 0; named < LWI_COUNT_OF(isa_names); named++) {
        if (strcasecmp(name, isa_names[named]) == 0) {
            *isa = (lw_isa)lwi_min(*isa, named);
            return LW_OK;
        }
    }
    return LWI_FAIL(LW_ERROR_ARGUMENT, "LANEWISE_ISA: \"%.40s\" is not baseline, avx2 or avx512",
                    name);
}

static int usable_cpus(void) {
    cpu_set_t mask;
    const long cpus = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask)
                                                                    : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)lwi_max(1, lwi_min(cpus, LW_MAX_THREADS));
}

lw_status lwi_choose_threads(int requested, int *threads) {
    LWI_TRY(lwi_check_range("threads", requested, 0, LW_MAX_THREADS));
    const char *text = setting("LANEWISE_THREADS");
    if (requested == 0 && text != NULL) {
        char *end = NULL;
        const long number = strtol(text, &end, 10);
        if (*end != '\0' || number < 0 || number > LW_MAX_THREADS) {
            return LWI_FAIL(LW_ERROR_ARGUMENT,
                            "LANEWISE_THREADS: \"%.40s\" is not a number from 0 to %d", text,
                            LW_MAX_THREADS);
        }
        requested = (int)number;
    }
    *threads = requested != 0 ? requested : usable_cpus();
    return LW_OK;
}
