// Gravity between all pairs, a tile of bodies at a time, with the approximate reciprocal square root.
#include "compat.h"

KERNEL nbody(const float4* bodies, float4* accelerations, int n) {
    extern __shared__ float4 tile[];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 self = bodies[min(i, n - 1)], sum = {0, 0, 0, 0};
    for (int base = 0; base < n; base += blockDim.x) {
        int count = min((int)blockDim.x, n - base);
        if (threadIdx.x < count) tile[threadIdx.x] = bodies[base + threadIdx.x];
        __syncthreads();
        for (int j = 0; j < count; j++) {
            float4 other = tile[j];
            float dx = other.x - self.x, dy = other.y - self.y, dz = other.z - self.z;
            float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.25f);
            float pull = other.w * inverse * inverse * inverse;
            sum.x += dx * pull;
            sum.y += dy * pull;
            sum.z += dz * pull;
        }
        __syncthreads();
    }
    if (i < n) accelerations[i] = sum;
}
