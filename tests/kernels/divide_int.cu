// Integer division: signed, unsigned, 64-bit and by a constant. AMD has no instruction for any.
#include "compat.h"

KERNEL divide_int(const int* a, const int* b, int* quotients, u32* divisors, u64* residues, u64 modulus, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    quotients[i] = a[i] / b[i] + a[i] % 7;
    u32 x = a[i], y = b[i];
    residues[i] = (u64)x * y % modulus;
    while (y != 0) {
        u32 rest = x % y;
        x = y;
        y = rest;
    }
    divisors[i] = x;
}
