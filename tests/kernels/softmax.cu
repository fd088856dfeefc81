// Softmax with one warp for each row: butterfly shuffles and the approximate exponential.
#include "compat.h"

KERNEL softmax(const float* in, float* out, int rows, int columns) {
    int row = blockIdx.x * blockDim.y + threadIdx.y;
    if (row >= rows) return;
    in += row * columns;
    out += row * columns;
    float largest = -3.4e38f, sum = 0;
    for (int i = threadIdx.x; i < columns; i += 32) largest = fmaxf(largest, in[i]);
    for (int bit = 16; bit > 0; bit /= 2) largest = fmaxf(largest, __shfl_xor_sync(~0u, largest, bit));
    for (int i = threadIdx.x; i < columns; i += 32) sum += __expf(in[i] - largest);
    for (int bit = 16; bit > 0; bit /= 2) sum += __shfl_xor_sync(~0u, sum, bit);
    float scale = 1 / sum;
    for (int i = threadIdx.x; i < columns; i += 32) out[i] = __expf(in[i] - largest) * scale;
}
