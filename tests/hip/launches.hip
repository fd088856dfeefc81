// Prints the microseconds that a repeated launch takes the host, for a kernel with ten arguments.
#include "check.h"

__global__ void nothing(int*, int*, int*, int*, int, int, float, double, long, char) {}

int main() {
    const int launches = 20000;
    int* data = (int*)on_device(nullptr, 4);
    hipStream_t stream;
    OK(hipStreamCreate(&stream));
    double best = 1e9;
    for (int round = 0; round < 20; round++) {
        double start = seconds();
        for (int i = 0; i < launches; i++) nothing<<<1, 32, 0, stream>>>(data, data, data, data, i, i, 1, 2, 3, 4);
        double taken = seconds() - start;
        best = taken < best ? taken : best;
        OK(hipGetLastError());
        OK(hipStreamSynchronize(stream));
    }
    printf("%.2f\n", best / launches * 1e6);
}
