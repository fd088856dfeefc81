// Stack limits, device constructors and destructors, large variables, and calls during exit.
// The arguments name the cases to run.
#include <dlfcn.h>

#include "check.h"

static __device__ __attribute__((noinline)) int count_depth(int n) {
    volatile int frame[16];
    frame[n & 15] = 1;
    return n ? count_depth(n - 1) + frame[n & 15] : 0;
}

__global__ void recurse(int* out, int n) { *out = count_depth(n); }

// Each frame has at least 64 bytes.
static hipError_t run_recursion(int depth) {
    int* out;
    OK(hipMallocManaged((void**)&out, sizeof *out));
    recurse<<<1, 1>>>(out, depth);
    hipError_t status = hipDeviceSynchronize();
    REQUIRE(status || *out == depth);
    return status;
}

static void test_stack() {
    // HIP 5.2's header and library predate it.
    auto set_limit = (hipError_t (*)(int, size_t))dlsym(RTLD_DEFAULT, "hipDeviceSetLimit");
    size_t bytes;
    OK(hipDeviceGetLimit(&bytes, (hipLimit_t)0));
    REQUIRE(bytes == 1024);
    OK(run_recursion(5));
    OK(set_limit(0, 32760));
    OK(hipDeviceGetLimit(&bytes, (hipLimit_t)0));
    REQUIRE(bytes == 32768);
    OK(run_recursion(250));
    GIVES(hipErrorInvalidValue, set_limit(0, 1 << 30));
    OK(set_limit(0, 1024));
    GIVES(hipErrorLaunchFailure, run_recursion(100));
}

__attribute__((managed)) int construction_count, destruction_count;
__device__ int seed;
__device__ __attribute__((constructor)) void set_seed() { seed += 21; }
struct Counted {
    int value;
    __device__ Counted() : value(2 * seed) { construction_count++; }
};
__device__ Counted counted;
__device__ __attribute__((destructor)) void destroy_counted() { destruction_count += counted.value; }

__global__ void increment_counted() { counted.value++; }

static void test_constructors() {
    int value;
    OK(hipMemcpyFromSymbol(&value, (const void*)&counted, sizeof value));
    REQUIRE(value == 42 && construction_count == 1);
    increment_counted<<<1, 1>>>();
    OK(hipDeviceReset());
    REQUIRE(construction_count == 1 && destruction_count == 43);
    increment_counted<<<1, 1>>>();
    OK(hipMemcpyFromSymbol(&value, (const void*)&counted, sizeof value));
    REQUIRE(value == 43 && construction_count == 2);
}

// This follows the exit handler that unregisters the program's fat binary.
__attribute__((destructor)) static void print_destruction_count() {
    if (construction_count == 2) printf("destroyed %d\n", destruction_count);
}

constexpr size_t LARGE_COUNT = 300'000'000;
__device__ int large[LARGE_COUNT];

__global__ void increment_large(size_t index) { large[index] += 7; }

static void test_large_variable() {
    int last[2];
    increment_large<<<1, 1>>>(LARGE_COUNT - 1);
    OK(hipMemcpyFromSymbol(last, (const void*)large, sizeof last, sizeof large - sizeof last));
    REQUIRE(last[0] == 0 && last[1] == 7);
}

// It is constructed before the driver starts, so it is destroyed after the driver shuts down.
static struct Resources {
    void *device, *pinned;
    hipStream_t stream;
    hipEvent_t event;
    ~Resources() {
        if (!device) return;
        int status = hipStreamSynchronize(stream) | hipFree(device) | hipHostFree(pinned) | hipEventDestroy(event);
        printf("released %d\n", status | hipStreamDestroy(stream) | hipDeviceSynchronize());
    }
} resources;

static void test_shutdown() {
    OK(hipMalloc(&resources.device, 4));
    OK(hipHostMalloc(&resources.pinned, 4, 0));
    OK(hipStreamCreate(&resources.stream));
    OK(hipEventCreate(&resources.event));
}

int main(int argc, char** argv) {
    REQUIRE(argc > 1);
#define RUN(name) if (wanted(argv, #name)) test_##name()
    RUN(large_variable);
    RUN(constructors);
    RUN(shutdown);
    RUN(stack);
}
