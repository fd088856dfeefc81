// A sum for each block, by a tree in shared memory. The block may have any size up to 256.
#include "compat.h"

KERNEL __launch_bounds__(256) reduce_shared(const float* in, float* sums, u32 n) {
    __shared__ float partial[256];
    u32 t = threadIdx.x;
    float sum = 0;
    for (u32 i = blockIdx.x * blockDim.x + t; i < n; i += gridDim.x * blockDim.x) sum += in[i];
    partial[t] = sum;
    __syncthreads();
    for (u32 half = 128; half > 0; half /= 2) {
        if (t < half && t + half < blockDim.x) partial[t] += partial[t + half];
        __syncthreads();
    }
    if (t == 0) sums[blockIdx.x] = partial[0];
}
