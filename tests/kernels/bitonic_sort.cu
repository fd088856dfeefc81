// Sorts each run of 256 keys in shared memory.
#include "compat.h"

constexpr u32 RUN = 256;

KERNEL bitonic_sort(u32* keys) {
    __shared__ u32 run[RUN];
    keys += blockIdx.x * RUN;
    for (u32 i = threadIdx.x; i < RUN; i += blockDim.x) run[i] = keys[i];
    __syncthreads();
    for (u32 size = 2; size <= RUN; size *= 2) {
        for (u32 stride = size / 2; stride > 0; stride /= 2) {
            for (u32 pair = threadIdx.x; pair < RUN / 2; pair += blockDim.x) {
                u32 low = 2 * pair - (pair & (stride - 1));
                u32 a = run[low], b = run[low + stride];
                if ((a > b) == ((low & size) == 0)) {
                    run[low] = b;
                    run[low + stride] = a;
                }
            }
            __syncthreads();
        }
    }
    for (u32 i = threadIdx.x; i < RUN; i += blockDim.x) keys[i] = run[i];
}
