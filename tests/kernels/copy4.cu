// A grid-stride copy, sixteen bytes at a time.
#include "compat.h"

KERNEL copy4(const float4* __restrict__ in, float4* __restrict__ out, u64 n) {
    u64 stride = (u64)gridDim.x * blockDim.x;
    for (u64 i = (u64)blockIdx.x * blockDim.x + threadIdx.x; i < n; i += stride) out[i] = in[i];
}
