/* Moving a thread's few consecutive rows between memory and its registers. */
#ifndef LWI_TRIDIAGONAL_PART_CUH
#define LWI_TRIDIAGONAL_PART_CUH

#include "cuda/packet.cuh"
#include "tridiagonal/tridiagonal.h"

namespace {

enum { PART_ROWS = 8 };

template <typename T>
struct part_rows {
    T a[PART_ROWS];
    T b[PART_ROWS];
    T c[PART_ROWS];
    T d[PART_ROWS];
};

struct part_place {
    int64_t row;
    int64_t at;
    int count; /* of rows that exist */
};

LWI_DEVICE part_place place_part(const lwi_tridiagonal_job &job, int64_t system, int64_t row) {
    return {row, lwi_row_place(&job, system, row),
            int(lwi_max(0, lwi_min(PART_ROWS, job.length - row)))};
}

/* Whether every part starts and ends on a packet's boundary. */
bool has_whole_packets(const lwi_tridiagonal_job &job) {
    const auto address = [](const void *array) { return reinterpret_cast<uintptr_t>(array); };
    const uintptr_t bits = address(job.a) | address(job.b) | address(job.c) | address(job.d) |
                           address(job.x) | job.length * lw_type_size(job.type);
    return !job.interleaved && bits % LWI_PACKET_BYTES == 0;
}

template <typename T>
LWI_DEVICE void load_packets(const void *array, const part_place &place, T (&items)[PART_ROWS]) {
    constexpr int WIDTH = LWI_PACKET_BYTES / sizeof(T);
#pragma unroll
    for (int i = 0; i < PART_ROWS; i += WIDTH) {
        if (i < place.count) {
            const auto packet =
                lwi_load_packet<WIDTH>(static_cast<const T *>(array) + place.at + i);
#pragma unroll
            for (int item = 0; item < WIDTH; item++) {
                items[i + item] = packet.items[item];
            }
        }
    }
}

template <typename T>
LWI_DEVICE void load_items(const void *array, const part_place &place, int64_t stride,
                           T (&items)[PART_ROWS]) {
    const T *item = static_cast<const T *>(array) + place.at;
#pragma unroll
    for (int i = 0; i < PART_ROWS; i++, item += stride) {
        items[i] = i < place.count ? *item : items[i];
    }
}

/* Past its end, a system goes on as the identity. */
template <typename T>
LWI_DEVICE part_rows<T> load_part(const lwi_tridiagonal_job &job, bool packets,
                                  const part_place &place) {
    part_rows<T> rows = {};
#pragma unroll
    for (T &diagonal : rows.b) {
        diagonal = 1;
    }
    if (packets) {
        load_packets(job.a, place, rows.a);
        load_packets(job.b, place, rows.b);
        load_packets(job.c, place, rows.c);
        load_packets(job.d, place, rows.d);
    } else {
        load_items(job.a, place, lwi_row_stride(&job), rows.a);
        load_items(job.b, place, lwi_row_stride(&job), rows.b);
        load_items(job.c, place, lwi_row_stride(&job), rows.c);
        load_items(job.d, place, lwi_row_stride(&job), rows.d);
    }
    const int last = place.row + PART_ROWS >= job.length ? place.count - 1 : -1;
    rows.a[0] = place.row == 0 ? 0 : rows.a[0];
#pragma unroll
    for (int i = 0; i < PART_ROWS; i++) {
        rows.c[i] = i == last ? 0 : rows.c[i];
    }
    return rows;
}

/* Single elements of consecutive rows would each be a separate write, so a warp transposes them. */
template <typename T>
LWI_DEVICE void store_transposed(T *x, int64_t at, int count, const T (&items)[PART_ROWS],
                                 T *solved) {
#pragma unroll
    for (int i = 0; i < PART_ROWS; i++) {
        solved[threadIdx.x * (PART_ROWS + 1) + i] = items[i];
    }
    __syncwarp();
    const int row = lwi_lane() % PART_ROWS;
    const int64_t place_and_count = at * (2 * PART_ROWS) + count;
#pragma unroll
    for (int turn = 0; turn < PART_ROWS; turn++) {
        const int owner = (turn * LWI_WARP + lwi_lane()) / PART_ROWS;
        const uint64_t owners = __shfl_sync(LWI_ALL_LANES, place_and_count, owner);
        if (row < int(owners % (2 * PART_ROWS))) {
            x[owners / (2 * PART_ROWS) + row] =
                solved[(lwi_warp() * LWI_WARP + owner) * (PART_ROWS + 1) + row];
        }
    }
}

template <typename T>
LWI_DEVICE void store_part(const lwi_tridiagonal_job &job, bool packets, int64_t at, int count,
                           const T (&items)[PART_ROWS], T *solved) {
    constexpr int WIDTH = LWI_PACKET_BYTES / sizeof(T);
    T *x = static_cast<T *>(job.x);
    if (packets) {
#pragma unroll
        for (int i = 0; i < PART_ROWS; i += WIDTH) {
            lwi_packet<T> packet;
            memcpy(&packet, &items[i], sizeof packet);
            if (i < count) {
                lwi_store_packet(x + at + i, packet);
            }
        }
    } else if (job.interleaved) {
#pragma unroll
        for (int i = 0; i < PART_ROWS; i++) {
            if (i < count) {
                x[at + i * job.systems] = items[i];
            }
        }
    } else {
        store_transposed(x, at, count, items, solved);
    }
}

} // namespace

#endif
