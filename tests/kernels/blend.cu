// Blends packed RGBA pixels by their alpha.
#include "compat.h"

static __device__ u8 mix(u8 over, u8 under, u8 alpha) { return (over * alpha + under * (255 - alpha) + 127) / 255; }

KERNEL blend(const uchar4* layer, uchar4* image, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    uchar4 a = layer[i], b = image[i];
    image[i] = {mix(a.x, b.x, a.w), mix(a.y, b.y, a.w), mix(a.z, b.z, a.w), a.w > b.w ? a.w : b.w};
}
