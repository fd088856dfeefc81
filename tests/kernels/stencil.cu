// One step of the five-point heat equation, with clamped edges.
#include "compat.h"

KERNEL stencil(const float* __restrict__ in, float* __restrict__ out, int width, int height, float rate) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    float centre = in[y * width + x];
    float around = in[y * width + max(x - 1, 0)] + in[y * width + min(x + 1, width - 1)] +
                   in[max(y - 1, 0) * width + x] + in[min(y + 1, height - 1) * width + x];
    out[y * width + x] = fmaf(rate, fmaf(-4.0f, centre, around), centre);
}
