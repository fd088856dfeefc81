// Keeps the values above a threshold, in any order. Each warp reserves its places with one atomic.
#include "compat.h"

KERNEL compact(const int* in, int n, int threshold, int* out, u32* count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    u32 lane = threadIdx.x % 32;
    int value = i < n ? in[i] : threshold;
    u32 kept = __ballot_sync(~0u, value > threshold);
    u32 base = 0;
    if (lane == 0 && kept) base = atomicAdd(count, (u32)__popc(kept));
    base = __shfl_sync(~0u, base, 0);
    if (value > threshold) out[base + __popc(kept & ((1u << lane) - 1))] = value;
}
