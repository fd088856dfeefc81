// Escape times: a loop that each thread leaves at its own time. fmaf fixes every rounding.
#include "compat.h"

KERNEL mandelbrot(int* out, int width, int height, float step, int limit) {
    int px = blockIdx.x * blockDim.x + threadIdx.x;
    int py = blockIdx.y * blockDim.y + threadIdx.y;
    if (px >= width || py >= height) return;
    float cx = fmaf(px, step, -2.0f), cy = fmaf(py, step, -1.0f);
    float x = 0, y = 0;
    int i = 0;
    for (; i < limit && fmaf(x, x, y * y) <= 4.0f; i++) {
        float next = fmaf(x, x, fmaf(-y, y, cx));
        y = fmaf(2.0f * x, y, cy);
        x = next;
    }
    out[py * width + px] = i;
}
