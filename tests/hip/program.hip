// A HIP program as a user would write one, built by clang for AMD alone.
#include <thread>
#include <vector>

#include "check.h"

#define THREAD __builtin_amdgcn_workitem_id_x()
#define THREADS __builtin_amdgcn_workgroup_size_x()
#define ITEM (__builtin_amdgcn_workgroup_id_x() * THREADS + THREAD)

static __device__ void barrier() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

__constant__ int weights[3] = {1, 1, 1};
__device__ unsigned long long total = 1000;
__attribute__((managed)) int launches = 40;

struct Ramp {
    char step;
    double start;
};

__global__ void ramp(int* out, Ramp ramp, int count) {
    if (ITEM < count) out[ITEM] = int(ramp.start) + ramp.step * ITEM;
}

// Each element becomes a weighted sum of itself and the next two in its workgroup.
__global__ void smooth(int* data) {
    extern __shared__ int tile[];
    tile[THREAD] = data[ITEM];
    barrier();
    int sum = 0;
    for (int i = 0; i < 3; i++) sum += weights[i] * tile[(THREAD + i) % THREADS];
    data[ITEM] = sum;
}

template <typename T> __global__ void accumulate(const T* data) {
    __atomic_fetch_add(&total, data[ITEM], __ATOMIC_RELAXED);
    if (ITEM == 0) launches++;
}

// Reverses `count` words through dynamic LDS.
__global__ void reverse(int* data, int count) {
    extern __shared__ int tile[];
    for (int i = THREAD; i < count; i += THREADS) tile[i] = data[i];
    barrier();
    for (int i = THREAD; i < count; i += THREADS) data[i] = tile[count - 1 - i];
}

__global__ void untranslatable() { asm volatile(".long 0xffffffff"); }

static void pipeline() {
    const int count = 960, block = 96, new_weights[2] = {-2, 5};
    hipStream_t producer, consumer;
    hipEvent_t start, ready, end;
    OK(hipStreamCreateWithFlags(&producer, hipStreamNonBlocking));
    OK(hipStreamCreateWithFlags(&consumer, hipStreamNonBlocking));
    for (hipEvent_t* event : {&start, &ready, &end}) OK(hipEventCreate(event));
    int *data = (int*)on_device(nullptr, count * sizeof(int)), *pinned;
    OK(hipHostMalloc(&pinned, count * sizeof(int)));

    OK(hipEventRecord(start, producer));
    OK(hipMemcpyToSymbolAsync((const void*)weights, new_weights, sizeof new_weights, 4, hipMemcpyDefault, producer));
    ramp<<<4, 256, 0, producer>>>(data, Ramp{3, 7.5}, count);
    smooth<<<count / block, block, block * sizeof(int), producer>>>(data);
    OK(hipEventRecord(ready, producer));
    OK(hipStreamWaitEvent(consumer, ready, 0));
    accumulate<<<count / 64, 64, 0, consumer>>>(data);
    OK(hipGetLastError());
    OK(hipMemcpyAsync(pinned, data, count * sizeof(int), hipMemcpyDeviceToHost, consumer));
    OK(hipEventRecord(end, consumer));
    OK(hipEventSynchronize(end));

    unsigned long long expected = 1000, sum;
    for (int i = 0; i < count; i++) {
        auto at = [&](int step) { return 7 + 3 * (i - i % block + (i + step) % block); };
        REQUIRE(pinned[i] == at(0) - 2 * at(1) + 5 * at(2));
        expected += pinned[i];
    }
    float milliseconds;
    OK(hipEventElapsedTime(&milliseconds, start, end));
    OK(hipMemcpyFromSymbol(&sum, (const void*)&total, sizeof sum));
    REQUIRE(milliseconds > 0 && sum == expected && launches == 41);
    printf("total %llu\n", sum);

    for (hipEvent_t event : {start, ready, end}) OK(hipEventDestroy(event));
    for (hipStream_t stream : {producer, consumer}) OK(hipStreamDestroy(stream));
    OK(hipFree(data));
    OK(hipHostFree(pinned));
}

// Kernels reach managed, pinned and registered memory, with ever more LDS, up to all that a workgroup can have.
static void shared_with_the_host() {
    const int most = 16384;
    std::vector<int> own(most);
    int *managed, *pinned, *mapped;
    OK(hipMallocManaged(&managed, most * sizeof(int)));
    OK(hipHostMalloc(&pinned, most * sizeof(int)));
    OK(hipHostRegister(own.data(), most * sizeof(int), hipHostRegisterMapped));
    OK(hipHostGetDevicePointer((void**)&mapped, own.data(), 0));
    for (int round = 1; round <= 12; round++) {
        int count = most * round / 12;
        int* host = round % 3 == 0 ? managed : round % 3 == 1 ? pinned : own.data();
        for (int i = 0; i < count; i++) host[i] = i;
        reverse<<<1, 128, count * sizeof(int)>>>(host == own.data() ? mapped : host, count);
        OK(hipGetLastError());
        OK(hipDeviceSynchronize());
        for (int i = 0; i < count; i++) REQUIRE(host[i] == count - 1 - i);
    }
    OK(hipHostUnregister(own.data()));
}

static void threads() {
    auto work = [](char step) {
        int* data = (int*)on_device(nullptr, 400);
        for (int start = 0; start < 20; start++) {
            ramp<<<2, 50, 0, hipStreamPerThread>>>(data, Ramp{step, double(start)}, 100);
            int last;
            OK(hipMemcpyWithStream(&last, data + 99, 4, hipMemcpyDefault, hipStreamPerThread));
            REQUIRE(last == start + 99 * step);
        }
    };
    std::vector<std::thread> all;
    for (char step = 1; step <= 4; step++) all.emplace_back(work, step);
    for (auto& thread : all) thread.join();
}

int main() {
    REQUIRE(launches == 40);
    hipDeviceProp_t device;
    OK(hipGetDeviceProperties(&device, 0));
    printf("%s\n", device.gcnArchName);

    untranslatable<<<1, 1>>>();
    GIVES(hipErrorNoBinaryForGpu, hipGetLastError());
    pipeline();
    shared_with_the_host();
    threads();

    // A reset gives variables their first values again.
    unsigned long long sum;
    OK(hipDeviceReset());
    OK(hipMemcpyFromSymbol(&sum, (const void*)&total, sizeof sum));
    REQUIRE(sum == 1000);
}
