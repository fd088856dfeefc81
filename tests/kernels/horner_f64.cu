// Evaluates a polynomial in double precision.
#include "compat.h"

KERNEL horner_f64(const double* coefficients, int degree, const float* x, double* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    double at = x[i], sum = coefficients[degree];
    for (int k = degree - 1; k >= 0; k--) sum = fma(sum, at, coefficients[k]);
    y[i] = sum;
}
