// Counts the Collatz steps from each number down to 1. tests/fixtures/build.sh compiles it into collatz.co.
#include "../tests/kernels/compat.h"

KERNEL collatz(const u32* numbers, u32* steps) {
    u32 count = 0;
    for (u32 n = numbers[threadIdx.x]; n > 1; count++) n = n % 2 ? 3 * n + 1 : n / 2;
    steps[threadIdx.x] = count;
}
