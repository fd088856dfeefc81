// Scales plane vectors to unit length: square root and division in double precision.
#include "compat.h"

KERNEL normalize_f64(double* x, double* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    double a = x[i], b = y[i], length = sqrt(fma(a, a, b * b));
    x[i] = a / length;
    y[i] = b / length;
}
