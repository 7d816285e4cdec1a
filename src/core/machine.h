/* What the processor and the environment allow a context. */
#ifndef LWI_MACHINE_H
#define LWI_MACHINE_H

#include "core/base.h"

/* The best instruction set that the processor, LANEWISE_ISA and `highest` all allow. */
lw_status lwi_choose_isa(lw_isa highest, lw_isa *isa);

/* `requested` unless it is 0; then LANEWISE_THREADS, or the CPUs in the affinity mask. */
lw_status lwi_choose_threads(int requested, int *threads);

#endif
