/* A build without CUDA, where the GPU's targets are all skipped. */
#include "suite.h"

const test gpu_tests[] = {{0}};
const test pinned_tests[] = {{0}};
const bool gpu_is_stand_in = false;

void gpu_begin_case(uint64_t seed) {}
