// Finds each query in a sorted array: a divergent loop with two exits.
#include "compat.h"

KERNEL binary_search(const int* sorted, int size, const int* queries, int* found, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    int query = queries[i], low = 0, high = size;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (sorted[middle] == query) {
            found[i] = middle;
            return;
        }
        if (sorted[middle] < query) low = middle + 1;
        else high = middle;
    }
    found[i] = -1;
}
