// Prints the number of devices, and the status of that query.
#include "check.h"

int main(void) {
    int count = -1;
    hipError_t status = hipGetDeviceCount(&count);
    printf("%d %s\n", count, hipGetErrorName(status));
}
