#include "suite.h"
#include <simt.h>
const bool gpu_is_stand_in = true;
void gpu_begin_case(uint64_t seed) {
    simt_seed(seed);
}
