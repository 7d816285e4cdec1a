/* A container's memory limit is found in each layout of control groups. */
#include "core/host_memory.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#include <cmocka.h>

static void save(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
}

static uint64_t limit_for(const char *membership) {
    save("groups/membership", membership);
    return lwi_container_memory("groups/membership", "groups");
}

static void the_least_limit_above_counts(void **state) {
    (void)state;
    static const char *const folders[] = {"groups", "groups/job", "groups/job/step",
                                          "groups/memory"};
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        (void)mkdir(folders[i], 0700);
    }
    save("groups/memory.max", "9000000000\n");
    save("groups/job/memory.max", "5000000000\n");
    save("groups/job/step/memory.max", "max\n");
    save("groups/memory/memory.limit_in_bytes", "700000000\n");
    assert_int_equal(limit_for("0::/\n"), 9000000000);
    assert_int_equal(limit_for("0::/job/step\n"), 5000000000);
    assert_int_equal(limit_for("5:cpu,cpuacct:/job\n4:memory:/docker/1f\n0::/\n"), 700000000);
    assert_int_equal(limit_for("5:cpu,cpuacct:/job\n"), UINT64_MAX);
    assert_int_equal(lwi_container_memory("groups/absent", "groups"), UINT64_MAX);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_least_limit_above_counts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
