/* lanewise: data-parallel primitives with the same answers on the CPU and on NVIDIA GPUs.
 * The rules that every call keeps are at the top of lanewise/context.h. */
#ifndef LANEWISE_H
#define LANEWISE_H

#include "lanewise/bzip2.h"
#include "lanewise/compact.h"
#include "lanewise/context.h"
#include "lanewise/distances.h"
#include "lanewise/hash.h"
#include "lanewise/histogram.h"
#include "lanewise/huffman.h"
#include "lanewise/knn.h"
#include "lanewise/listrank.h"
#include "lanewise/merge.h"
#include "lanewise/metric.h"
#include "lanewise/minimize.h"
#include "lanewise/move.h"
#include "lanewise/mtf.h"
#include "lanewise/neighbors.h"
#include "lanewise/random.h"
#include "lanewise/reduce.h"
#include "lanewise/runs.h"
#include "lanewise/scan.h"
#include "lanewise/segmented_sort.h"
#include "lanewise/sort.h"
#include "lanewise/sparse.h"
#include "lanewise/split.h"
#include "lanewise/string_sort.h"
#include "lanewise/text.h"
#include "lanewise/top_k.h"
#include "lanewise/tridiagonal.h"
#include "lanewise/types.h"
#include "lanewise/vector.h"

#endif
