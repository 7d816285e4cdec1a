/* One warp's dot products of a tile of vectors, in any dimension. */
#ifndef LWI_VECTOR_DOTS_CUH
#define LWI_VECTOR_DOTS_CUH

#include "cuda/ptx.cuh"
#include "vector/vector.h"

struct dots_tuning {
    static constexpr int dot_bytes = 32;     /* that a lane has in flight of each array */
    static constexpr int staged_batches = 3; /* of those */
    static constexpr int long_rounds = 2;
    static constexpr int abreast = 4; /* vectors, if fewer fit the stage */
};

/* The elements of one long vector that a lane has in flight, and the blocks whose registers fit. */
template <typename T>
constexpr int LONG_ROWS = sizeof(T) == sizeof(float) ? 13 : 3;
template <typename T>
constexpr int LONG_RESIDENT = sizeof(T) == sizeof(float) ? 5 : 8;

enum { GAP_SHIFT = 20 };

/* How a warp's stage of shared memory holds vectors, and how its lanes share them. */
struct staging {
    int dimension;
    int vectors;
    int length;        /* of a tile, which is some stages */
    unsigned gap_rate; /* for each element, times 2^GAP_SHIFT */
    int team_bits;
    int team;  /* the lanes of one vector */
    int share; /* the axes of one lane */
};

template <typename T>
constexpr int DOT_ITEMS = dots_tuning::dot_bytes / sizeof(T);

/* Adds to dots[i] the product of the elements at i * stride, if that is below `left`. */
template <typename T>
LWI_DEVICE void add_products(const T *x, const T *y, int stride, int left,
                             T (&dots)[DOT_ITEMS<T>]) {
    T xs[DOT_ITEMS<T>];
    T ys[DOT_ITEMS<T>];
#pragma unroll
    for (int i = 0; i < DOT_ITEMS<T>; i++) {
        xs[i] = i * stride < left ? __ldg(x + i * stride) : 0;
        ys[i] = i * stride < left ? __ldg(y + i * stride) : 0;
    }
#pragma unroll
    for (int i = 0; i < DOT_ITEMS<T>; i++) {
        dots[i] += xs[i] * ys[i];
    }
}

/* Calls take(vector, square) for a whole tile of a constant dimension, whose addresses and limits
 * the compiler knows. */
template <int Dimension, int Rounds, typename T, typename Take>
LWI_DEVICE void short_squares(const T *x, Take take) {
    T dots[Rounds][DOT_ITEMS<T>] = {};
#pragma unroll
    for (int step = 0; step < Rounds * Dimension; step++) {
        const int round = step / Dimension;
        const T *mine =
            x + (round * LWI_WARP * DOT_ITEMS<T> + lwi_lane()) * Dimension + step % Dimension;
        add_products(mine, mine, LWI_WARP * Dimension, INT32_MAX, dots[round]);
    }
#pragma unroll
    for (int i = 0; i < Rounds * DOT_ITEMS<T>; i++) {
        take(i * LWI_WARP + lwi_lane(), dots[i / DOT_ITEMS<T>][i % DOT_ITEMS<T>]);
    }
}

/* Where only the sum matters, lanes take neighbouring elements, whatever their vectors. */
template <typename T>
LWI_DEVICE T tile_products(const T *x, const T *y, int elements) {
    constexpr int stretch = LWI_WARP * DOT_ITEMS<T>;
    T dots[DOT_ITEMS<T>] = {};
    int first = lwi_lane();
#pragma unroll 1
    for (; first + stretch - LWI_WARP < elements; first += stretch) {
        add_products(x + first, y + first, LWI_WARP, INT32_MAX, dots);
    }
    if (first < elements) {
        add_products(x + first, y + first, LWI_WARP, elements - first, dots);
    }
    T sum = 0;
#pragma unroll
    for (const T dot : dots) {
        sum += dot;
    }
    return sum;
}

template <typename T>
constexpr int STAGED_ITEMS = dots_tuning::staged_batches *DOT_ITEMS<T>;

/* A warp's products, with a gap after each vector if the dimension is a multiple of 4, which would
 * otherwise have bank conflicts. */
template <typename T>
struct stage {
    T products[STAGED_ITEMS<T> * LWI_WARP * 5 / 4];
};

template <bool Paired, int Rows, typename T>
LWI_DEVICE void stage_rows(const T *x, const T *y, unsigned first, int elements, unsigned gap_rate,
                           stage<T> &staged) {
    const int left = elements - int(first);
    x += first;
    y += first;
    T xs[Rows];
    T ys[Rows];
#pragma unroll
    for (int i = 0; i < Rows; i++) {
        xs[i] = i * LWI_WARP < left ? __ldg(x + i * LWI_WARP) : 0;
        ys[i] = !Paired ? xs[i] : i * LWI_WARP < left ? __ldg(y + i * LWI_WARP) : 0;
    }
    unsigned place = (first << GAP_SHIFT) + first * gap_rate;
#pragma unroll
    for (int i = 0; i < Rows; i++) {
        staged.products[(place >> GAP_SHIFT) + i * LWI_WARP] = xs[i] * ys[i];
        place += LWI_WARP * gap_rate;
    }
}

/* Two arrays go in halves, to have as many bytes in flight as one. */
template <typename T>
LWI_DEVICE void stage_products(const T *x, const T *y, int elements, unsigned gap_rate,
                               stage<T> &staged) {
    constexpr int half = STAGED_ITEMS<T> / 2;
    const unsigned lane = lwi_opaque(lwi_lane());
    __syncwarp();
    if (x == y) {
        stage_rows<false, 2 * half>(x, x, lane, elements, gap_rate, staged);
    } else {
#pragma unroll 1
        for (int row = 0; row < 2 * half; row += half) {
            stage_rows<true, half>(x, y, row * LWI_WARP + lane, elements, gap_rate, staged);
        }
    }
    __syncwarp();
}

template <typename T>
LWI_DEVICE T add_staged(const T *products, int count) {
    T sum = 0;
#pragma unroll 1
    for (; count >= 4; count -= 4, products += 4) {
        sum = sum + products[0] + products[1] + products[2] + products[3];
    }
#pragma unroll
    for (int i = 0; i < 3; i++) {
        sum += i < count ? products[i] : 0;
    }
    return sum;
}

/* Calls take(vector, dot) for each of `count` vectors that fit the stage. Going through shared
 * memory keeps the reads consecutive in every dimension. */
template <typename T, typename Take>
LWI_DEVICE void staged_dots(const staging &plan, const T *x, const T *y, int count,
                            stage<T> &staged, Take take) {
    const int dimension = plan.dimension;
    const int pitch = dimension + (plan.gap_rate != 0);
    stage_products(x, y, count * dimension, plan.gap_rate, staged);
    const int lane = lwi_lane();
    if (plan.team == 1) {
#pragma unroll 1
        for (int vector = lane; vector < count; vector += LWI_WARP) {
            take(vector, add_staged(staged.products + vector * pitch, dimension));
        }
        return;
    }
    const int vector = lane >> plan.team_bits;
    const int axis = (lane & (plan.team - 1)) * plan.share;
    T dot = add_staged(staged.products + vector * pitch + axis,
                       vector < count ? min(plan.share, dimension - axis) : 0);
#pragma unroll 1
    for (int gap = 1; gap < plan.team; gap *= 2) {
        dot += __shfl_xor_sync(LWI_ALL_LANES, dot, gap);
    }
    if (axis == 0 && vector < count) {
        take(vector, dot);
    }
}

/* The stages in a tile. Short vectors need several to have enough bytes in flight. */
__host__ __device__ constexpr int rounds_for(int dimension) {
    return dimension <= 2 ? 4 / dimension : dimension == 3 ? 1 : dots_tuning::long_rounds;
}

/* Calls take(vector, dot) for each of `count` long vectors, a few abreast. One alone would not keep
 * enough bytes in flight. */
template <bool Paired, typename T, typename Take>
LWI_DEVICE void long_dots(const T *x, const T *y, int dimension, int count, Take take) {
    constexpr int abreast = dots_tuning::abreast / (1 + Paired);
    constexpr int rows = LONG_ROWS<T>;
#pragma unroll 1
    for (int done = 0; done < count; done += abreast) {
        T dots[abreast] = {};
#pragma unroll 1
        for (int first = lwi_lane(); first < dimension; first += LWI_WARP * rows) {
            T xs[abreast][rows];
            T ys[abreast][rows];
#pragma unroll
            for (int vector = 0; vector < abreast; vector++) {
                const int at = min(done + vector, count - 1) * dimension + first;
#pragma unroll
                for (int i = 0; i < rows; i++) {
                    const bool inside = i * LWI_WARP < dimension - first;
                    xs[vector][i] = inside ? __ldg(x + at + i * LWI_WARP) : 0;
                    ys[vector][i] = Paired && inside ? __ldg(y + at + i * LWI_WARP) : xs[vector][i];
                }
            }
#pragma unroll
            for (int vector = 0; vector < abreast; vector++) {
                T sum = 0;
#pragma unroll
                for (int i = 0; i < rows; i++) {
                    sum = fma(xs[vector][i], ys[vector][i], sum);
                }
                dots[vector] += sum;
            }
        }
        T own = 0;
#pragma unroll
        for (int vector = 0; vector < abreast; vector++) {
#pragma unroll
            for (int gap = 1; gap < LWI_WARP; gap *= 2) {
                dots[vector] += __shfl_xor_sync(LWI_ALL_LANES, dots[vector], gap);
            }
            own = vector == lwi_lane() ? dots[vector] : own;
        }
        if (lwi_lane() < min(abreast, count - done)) {
            take(done + lwi_lane(), own);
        }
    }
}

/* Calls take(vector, dot) for a whole tile of one dimension. */
template <typename T, typename Take>
LWI_DEVICE void paired_products(const T *x, const T *y, Take take) {
    constexpr int stretch = LWI_WARP * DOT_ITEMS<T>;
#pragma unroll 1
    for (int first = lwi_lane(); first < rounds_for(1) * stretch; first += stretch) {
        T dots[DOT_ITEMS<T>] = {};
        add_products(x + first, y + first, LWI_WARP, INT32_MAX, dots);
#pragma unroll
        for (int i = 0; i < DOT_ITEMS<T>; i++) {
            take(first + i * LWI_WARP, dots[i]);
        }
    }
}

template <typename T, typename Take>
LWI_DEVICE void short_dots(const staging &plan, const T *x, const T *y, int count, stage<T> &staged,
                           Take take) {
    const int dimension = plan.dimension;
    const bool whole_squares = x == y && count == plan.length;
    if (whole_squares && dimension == 3) {
        short_squares<3, rounds_for(3)>(x, take);
    } else if (whole_squares && dimension == 2) {
        short_squares<2, rounds_for(2)>(x, take);
    } else if (whole_squares && dimension == 1) {
        short_squares<1, rounds_for(1)>(x, take);
    } else if (dimension == 1 && count == plan.length) {
        paired_products(x, y, take);
    } else {
#pragma unroll 1
        for (int done = 0; done < count; done += plan.vectors) {
            staged_dots(plan, x + done * dimension, y + done * dimension,
                        min(plan.vectors, count - done), staged,
                        [&](int vector, T dot) { take(done + vector, dot); });
        }
    }
}

/* Calls take(vector, dot) for each of a tile's vectors, in some lane. */
template <bool Long, typename T, typename Take>
LWI_DEVICE void tile_dots(const staging &plan, const T *x, const T *y, int count, stage<T> &staged,
                          Take take) {
    if constexpr (!Long) {
        short_dots(plan, x, y, count, staged, take);
    } else if (x == y) {
        long_dots<false>(x, x, plan.dimension, count, take);
    } else {
        long_dots<true>(x, y, plan.dimension, count, take);
    }
}

/* Long vectors have kernels of their own, or the compiler would be short of registers for them. */
static inline bool is_long(const staging &plan) {
    return plan.vectors < dots_tuning::abreast;
}

static inline staging plan_staging(lwi_vectors vectors) {
    const int dimension = vectors.dimension;
    const int most = LWI_WARP * (dots_tuning::dot_bytes / int(lw_type_size(vectors.type)));
    staging plan = {};
    plan.dimension = dimension;
    plan.vectors = int(lwi_max(1, lwi_min(most, dots_tuning::staged_batches * most / dimension)));
    plan.gap_rate = dimension % 4 == 0 ? unsigned(lwi_divide_up(1 << GAP_SHIFT, dimension)) : 0;
    while (2 * plan.vectors << plan.team_bits <= LWI_WARP) {
        plan.team_bits++;
    }
    plan.team = 1 << plan.team_bits;
    plan.share = int(lwi_divide_up(dimension, plan.team)) | 1;
    plan.length = plan.vectors * rounds_for(dimension);
    if (is_long(plan) && plan.length % dots_tuning::abreast != 0) {
        plan.length = plan.vectors * dots_tuning::abreast;
    }
    return plan;
}

#endif
