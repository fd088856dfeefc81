// A total and a maximum, by warp shuffles and then one atomic for each warp.
#include "compat.h"

KERNEL reduce_shuffle(const int* in, int* result, int n) {
    int sum = 0, largest = -2147483647 - 1;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        sum += in[i];
        largest = max(largest, in[i]);
    }
    for (int delta = 16; delta > 0; delta /= 2) {
        sum += __shfl_down_sync(~0u, sum, delta);
        largest = max(largest, __shfl_down_sync(~0u, largest, delta));
    }
    if (threadIdx.x % 32 == 0) {
        atomicAdd(&result[0], sum);
        atomicMax(&result[1], largest);
    }
}
