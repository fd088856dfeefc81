// Hashes rows of 64-bit words with multiplies, rotates and shifts.
#include "compat.h"

static __device__ u64 mix(u64 x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

KERNEL hash64(const u64* words, u64* hashes, u32 rows, u32 length, u64 seed) {
    u32 row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    u64 hash = seed;
    for (u32 i = 0; i < length; i++) hash = (hash << 23 | hash >> 41) + mix(hash ^ words[(u64)i * rows + row]);
    hashes[row] = hash;
}
