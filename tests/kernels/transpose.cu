// A transpose through a padded tile, so that both sides are read and written by rows.
#include "compat.h"

constexpr int TILE = 32, ROWS = 8;

KERNEL transpose(const float* in, float* out, int width, int height) {
    __shared__ float tile[TILE][TILE + 1];
    int left = blockIdx.x * TILE, top = blockIdx.y * TILE;
    int tx = threadIdx.x, ty = threadIdx.y;
    for (int j = 0; j < TILE; j += ROWS)
        if (left + tx < width && top + ty + j < height) tile[ty + j][tx] = in[(top + ty + j) * width + left + tx];
    __syncthreads();
    for (int j = 0; j < TILE; j += ROWS)
        if (top + tx < height && left + ty + j < width) out[(left + ty + j) * height + top + tx] = tile[tx][ty + j];
}
