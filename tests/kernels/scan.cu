// An inclusive prefix sum in each block, double-buffered in dynamic shared memory.
#include "compat.h"

KERNEL scan(const u32* in, u32* out, u32 n) {
    extern __shared__ u32 buffers[];
    u32 t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    u32 from = 0, to = blockDim.x;
    buffers[t] = i < n ? in[i] : 0;
    __syncthreads();
    for (u32 step = 1; step < blockDim.x; step *= 2) {
        buffers[to + t] = buffers[from + t] + (t >= step ? buffers[from + t - step] : 0);
        __syncthreads();
        from = to;
        to = blockDim.x - from;
    }
    if (i < n) out[i] = buffers[from + t];
}
