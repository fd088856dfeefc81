// A running median by insertion sort, in a private array that is indexed at run time.
#include "compat.h"

constexpr int WIDEST = 49;

KERNEL median(const int* in, int* out, int n, int width) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i + width > n) return;
    int sorted[WIDEST];
    for (int k = 0; k < width; k++) {
        int value = in[i + k], at = k;
        for (; at > 0 && sorted[at - 1] > value; at--) sorted[at] = sorted[at - 1];
        sorted[at] = value;
    }
    out[i] = sorted[width / 2];
}
