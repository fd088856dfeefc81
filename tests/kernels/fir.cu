// A filter over 16-bit samples, with its taps in constant memory and its window in dynamic shared memory.
#include "compat.h"

constexpr int TAPS = 9;
__constant__ int taps[TAPS] = {-3, 0, 19, 64, 96, 64, 19, 0, -3};

KERNEL fir(const short* in, short* out, int n) {
    extern __shared__ short window[];
    int first = blockIdx.x * blockDim.x, t = threadIdx.x;
    for (int i = t; i < blockDim.x + TAPS - 1; i += blockDim.x) window[i] = first + i < n ? in[first + i] : 0;
    __syncthreads();
    int sum = 0;
    for (int k = 0; k < TAPS; k++) sum += taps[k] * window[t + k];
    if (first + t < n) out[first + t] = max(-32768, min(sum >> 8, 32767));
}
