// Inserts keys into an open-addressed table by compare-and-swap, and counts the new ones. 0 marks a free slot.
#include "compat.h"

KERNEL hash_set(const u32* keys, u32 n, u32* table, u32 mask, u32* distinct) {
    u32 i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    u32 key = keys[i];
    for (u32 slot = key * 2654435761u >> 8;; slot++) {
        u32 held = atomicCAS(&table[slot & mask], 0u, key);
        if (held == 0) atomicAdd(distinct, 1u);
        if (held == 0 || held == key) break;
    }
}
