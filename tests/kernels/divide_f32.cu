// Correctly rounded division and square root.
#include "compat.h"

KERNEL divide_f32(const float* a, const float* b, float* quotients, float* roots, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float x = a[i], y = b[i];
    quotients[i] = x / y;
    roots[i] = sqrtf(x);
}
