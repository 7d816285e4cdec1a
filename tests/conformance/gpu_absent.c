#include "suite.h"
const bool gpu_is_stand_in = false;
void gpu_begin_case(uint64_t seed) {}
