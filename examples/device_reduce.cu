// Finds each query's nearest point, with a block for each query, and checks it on the host.
//
//     nvcc -std=c++17 -Iinclude examples/device_reduce.cu -o device_reduce && ./device_reduce
//
// Exits with 77 if there is no GPU.
#include <lanewise/device/reduce.cuh>

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { POINTS = 5000, QUERIES = 64, THREADS = 100, SIDE = 1000, NO_GPU = 77 };

struct problem {
    int2 points[POINTS];
    int2 queries[QUERIES];
    int nearest[QUERIES];
};

static __host__ __device__ int squared_distance(int2 a, int2 b) {
    return (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y);
}

// Lowers `distance` to that of the nearest point from `begin` up to `end`, and returns that point.
static __host__ __device__ int search(const int2 *points, int begin, int end, int2 query,
                                      int &distance) {
    int nearest = -1;
    for (int i = begin; i < end; i++) {
        if (squared_distance(points[i], query) < distance) {
            distance = squared_distance(points[i], query);
            nearest = i;
        }
    }
    return nearest;
}

static __global__ void find_nearest(problem *data) {
    __shared__ lw_block_storage<int, int> storage;

    // Lower threads search earlier points, so a tie goes to the earliest point.
    const int begin = POINTS * threadIdx.x / blockDim.x;
    const int end = POINTS * (threadIdx.x + 1) / blockDim.x;
    int distance = INT_MAX;
    int nearest = search(data->points, begin, end, data->queries[blockIdx.x], distance);

    lw_team_key_value(lw_block(storage), lw_less(), distance, nearest);
    if (threadIdx.x == 0) {
        data->nearest[blockIdx.x] = nearest;
    }
}

static void check(cudaError_t error) {
    if (error != cudaSuccess) {
        fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(error));
        exit(EXIT_FAILURE);
    }
}

int main() {
    int gpus = 0;
    if (cudaGetDeviceCount(&gpus) != cudaSuccess || gpus == 0) {
        puts("no GPU");
        return NO_GPU;
    }
    static problem host;
    for (int2 &point : host.points) {
        point = {rand() % SIDE, rand() % SIDE};
    }
    for (int2 &query : host.queries) {
        query = {rand() % SIDE, rand() % SIDE};
    }

    problem *device = nullptr;
    check(cudaMalloc(&device, sizeof host));
    check(cudaMemcpy(device, &host, sizeof host, cudaMemcpyHostToDevice));
    find_nearest<<<QUERIES, THREADS>>>(device);
    check(cudaGetLastError());
    check(cudaMemcpy(&host, device, sizeof host, cudaMemcpyDeviceToHost));
    check(cudaFree(device));

    int right = 0;
    for (int i = 0; i < QUERIES; i++) {
        int distance = INT_MAX;
        right += host.nearest[i] == search(host.points, 0, POINTS, host.queries[i], distance);
    }
    printf("%d of %d nearest points are right\n", right, QUERIES);
    return right == QUERIES ? EXIT_SUCCESS : EXIT_FAILURE;
}
