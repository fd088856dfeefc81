// Looks values up through a table of pointers, which the loader must relocate.
#include "compat.h"

__device__ int squares[8] = {0, 1, 4, 9, 16, 25, 36, 49};
__device__ int primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};
__device__ int* sequences[3] = {squares, primes, primes + 4};
__constant__ int weights[4] = {1, -10, 100, -1000};

KERNEL tables(const u32* codes, int* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    u32 code = codes[i];
    out[i] = sequences[code % 3][code >> 8 & 3] * weights[code >> 16 & 3];
}
