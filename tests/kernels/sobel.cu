// Edge strength of an 8-bit image. Neighbouring bytes invite loads that are wide and unaligned.
#include "compat.h"

KERNEL sobel(const u8* __restrict__ in, short* __restrict__ slope, u8* __restrict__ edges, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < 1 || y < 1 || x >= width - 1 || y >= height - 1) return;
    const u8 *row = in + y * width + x, *above = row - width, *below = row + width;
    int dx = above[1] + 2 * row[1] + below[1] - above[-1] - 2 * row[-1] - below[-1];
    int dy = below[-1] + 2 * below[0] + below[1] - above[-1] - 2 * above[0] - above[1];
    slope[y * width + x] = dx;
    edges[y * width + x] = min(abs(dx) + abs(dy), 255);
}
