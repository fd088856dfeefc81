// A library with a kernel and a variable of its own, for plugins.c to load and unload.
#include "check.h"

static __device__ int calls;

static __global__ void count(int* out) { *out = ++calls; }

// Gives how often it has been called since it was loaded, or the launch's error negated.
extern "C" int call(int* device) {
    count<<<1, 1>>>(device);
    if (int error = hipGetLastError()) return -error;
    int result;
    OK(hipMemcpy(&result, device, sizeof result, hipMemcpyDeviceToHost));
    return result;
}
