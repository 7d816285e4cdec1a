/* How distances between points are measured.
 *
 * With d = a[i] - b[i] and a weight w, dimension i's term is (w * d) * d, or w * |d| for Manhattan.
 * A pair's "sum" adds the terms in order of dimension. Every operation is rounded in the points'
 * type, so a sum has the same bits on every device and instruction set. The Euclidean distance is
 * the sum's correctly rounded root, and the other distances are the sum itself. */
#ifndef LANEWISE_METRIC_H
#define LANEWISE_METRIC_H

#include "context.h"

#ifdef __cplusplus
extern "C" {
#endif

#define LW_MAX_POINT_DIMENSIONS (1 << 20)

typedef enum lw_metric { LW_EUCLIDEAN, LW_SQEUCLIDEAN, LW_MANHATTAN } lw_metric;

/* What points are, and how they are compared. */
typedef struct lw_space {
    lw_type type;     /* of coordinates and distances: LW_F32 or LW_F64 */
    int dimensions;   /* 1 to LW_MAX_POINT_DIMENSIONS */
    lw_metric metric; /* LW_EUCLIDEAN is 0 */
    /* NULL, or a weight for each dimension, on the host. Each is rounded to `type`, and must then
     * be finite and not negative. */
    const double *weights;
} lw_space;

/* The RGB-D preset, for points whose first half is a position and whose second is a colour in 0..1:
 * (x, y, z, r, g, b) or (x, y, z, 1, r, g, b, 1). Position weighs 1 / (1 + color_weight) and colour
 * weighs color_weight. Writes `dimensions` weights, 6 or 8. */
LW_API lw_status lw_rgbd_weights(double color_weight, int dimensions, double *weights);

#ifdef __cplusplus
}
#endif
#endif
