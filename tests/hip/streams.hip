// Queued work that waits for the host, for other streams, or forever. The arguments name the cases to run.
#include <unistd.h>

#include <atomic>
#include <thread>

#include "check.h"

// HIP 5.2's header and library predate it.
#include <dlfcn.h>
static hipError_t launch_host_function(hipStream_t stream, void (*function)(void*), void* data) {
    return ((decltype(&launch_host_function))dlsym(RTLD_DEFAULT, "hipLaunchHostFunc"))(stream, function, data);
}

#define HOST_DEVICE static inline __attribute__((host, device))
HOST_DEVICE int load(int* flag) { return __atomic_load_n(flag, __ATOMIC_ACQUIRE); }
HOST_DEVICE void store(int* flag, int value) { __atomic_store_n(flag, value, __ATOMIC_RELEASE); }

__global__ void wait_then_set(int* awaited, int* flag) {
    while (!load(awaited)) continue;
    store(flag, 1);
}

__global__ void set_flag(int* flag) { store(flag, 1); }

// Answers each odd value with the next even one.
__global__ void play_ping_pong(int* ball, int round_count) {
    for (int round = 0; round < round_count; round++) {
        while (__atomic_fetch_add(ball, 0, __ATOMIC_ACQUIRE) != 2 * round + 1) continue;
        store(ball, 2 * round + 2);
    }
}

// Workgroup 0 waits for the host. Workgroup 1 waits for it while counting, so its state never repeats.
__global__ void relay(int* flags) {
    int group = __builtin_amdgcn_workgroup_id_x(), poll_count = 0;
    if (group == 0) {
        while (!load(&flags[0])) continue;
    } else {
        while (!load(&flags[1])) poll_count++;
        flags[3] = poll_count;
    }
    store(&flags[group + 1], 1);
}

static int* allocate_flags(bool is_managed = false) {
    int* flags;
    OK(is_managed ? hipMallocManaged((void**)&flags, 64) : hipHostMalloc((void**)&flags, 64, 0));
    return (int*)memset(flags, 0, 64);
}

static hipStream_t create_stream(unsigned flags = hipStreamNonBlocking) {
    hipStream_t stream;
    OK(hipStreamCreateWithFlags(&stream, flags));
    return stream;
}

static void wait_for_flag(void* flag) {
    while (!load((int*)flag)) std::this_thread::yield();
}

// The kernel's first launch follows the host function, which must not block it.
static void test_callback() {
    int* flags = allocate_flags();
    OK(launch_host_function(0, wait_for_flag, flags));
    set_flag<<<1, 1>>>(flags + 1);
    OK(hipGetLastError());
    REQUIRE(!load(flags + 1));
    store(flags, 1);
    OK(hipDeviceSynchronize());
    REQUIRE(flags[1]);
}

// The host launches a new kernel, allocates and frees while the first kernel waits for it.
static void test_host_write() {
    for (bool is_managed : {false, true}) {
        int *flags = allocate_flags(is_managed), *temporary;
        hipStream_t stream = create_stream();
        wait_then_set<<<1, 1, 0, stream>>>(flags, flags + 1);
        set_flag<<<1, 3 + is_managed, 0, stream>>>(flags + 2);
        OK(hipMallocAsync((void**)&temporary, 4, stream));
        set_flag<<<1, 1, 0, stream>>>(temporary);
        OK(hipMemcpyAsync(flags + 3, temporary, 4, hipMemcpyDefault, stream));
        OK(hipFreeAsync(temporary, stream));
        usleep(20000);
        REQUIRE(!load(flags + 1) && !load(flags + 2));
        store(flags, 1);
        OK(hipStreamSynchronize(stream));
        REQUIRE(flags[1] && flags[2] && flags[3]);
    }
}

static void test_polling() {
    int* ball = allocate_flags();
    play_ping_pong<<<1, 1>>>(ball, 50);
    GIVES(hipErrorNotReady, hipStreamQuery(0));
    for (int round = 0; round < 50; round++) {
        store(ball, 2 * round + 1);
        while (load(ball) != 2 * round + 2) std::this_thread::yield();
    }
    OK(hipDeviceSynchronize());

    int* flags = allocate_flags();
    relay<<<2, 1>>>(flags);
    usleep(20000);
    store(flags, 1);
    OK(hipDeviceSynchronize());
    REQUIRE(flags[2]);
}

// Each kernel waits for a later launch, or a later fill, in another stream.
static void test_later_launch() {
    int* flags = (int*)on_device(allocate_flags(), 64);
    hipStream_t first = create_stream(), second = create_stream(0), third = create_stream();
    wait_then_set<<<1, 1, 0, first>>>(flags + 1, flags + 2);
    wait_then_set<<<1, 32, 0, second>>>(flags, flags + 1);
    usleep(20000);
    set_flag<<<1, 1, 0, third>>>(flags);
    OK(hipStreamSynchronize(first));
    wait_then_set<<<1, 1, 0, first>>>(flags + 3, flags + 4);
    OK(hipMemsetAsync(flags + 3, 1, 4, third));
    OK(hipStreamSynchronize(first));
    int* result = (int*)on_host(flags, 64);
    REQUIRE(result[2] && result[4]);
}

// A fill or a copy within the device does not block the host, even if its call is not asynchronous.
static void test_device_only() {
    int *flags = allocate_flags(), *source = (int*)on_device(nullptr, 4), *target = (int*)on_device(nullptr, 4);
    wait_then_set<<<1, 1>>>(flags, flags + 1);
    OK(hipMemset(source, 1, 4));
    OK(hipMemcpy(target, source, 4, hipMemcpyDeviceToDevice));
    store(flags, 1);
    REQUIRE(*(int*)on_host(target, 4) == 0x01010101);
}

// The default stream is ordered with blocking streams, and an event orders any two.
static void test_order() {
    int* flags = allocate_flags();
    hipStream_t blocking = create_stream(0), follower = create_stream(), independent = create_stream();
    hipEvent_t event;
    OK(hipEventCreate(&event));
    wait_then_set<<<1, 1, 0, blocking>>>(flags, flags + 1);
    set_flag<<<1, 1>>>(flags + 2);
    OK(hipEventRecord(event, 0));
    OK(hipStreamWaitEvent(follower, event, 0));
    set_flag<<<1, 1, 0, follower>>>(flags + 3);
    set_flag<<<1, 1, 0, independent>>>(flags + 4);
    OK(hipStreamSynchronize(independent));
    usleep(20000);
    GIVES(hipErrorNotReady, hipEventQuery(event));
    REQUIRE(!load(flags + 2) && !load(flags + 3) && load(flags + 4));
    store(flags, 1);
    OK(hipStreamSynchronize(follower));
    REQUIRE(flags[1] && flags[2] && flags[3]);
}

// One thread is blocked in a synchronize, but another can still write.
static void test_other_thread() {
    int* flags = allocate_flags();
    wait_then_set<<<1, 1>>>(flags, flags + 1);
    std::thread writer([=] { usleep(50000), store(flags, 1); });
    OK(hipDeviceSynchronize());
    writer.join();
    REQUIRE(flags[1]);
}

// Only the executor detects this.
static void test_deadlock() {
    int* flags = allocate_flags();
    wait_then_set<<<1, 1, 0, create_stream()>>>(flags, flags + 1);
    wait_then_set<<<1, 1, 0, create_stream()>>>(flags + 1, flags);
    std::thread([] { GIVES(hipErrorLaunchFailure, hipDeviceSynchronize()); }).join();
}

static void test_fault() {
    static std::atomic<int> failure_count;
    auto callback = [](hipStream_t, hipError_t status, void*) { failure_count += status == hipErrorLaunchFailure; };
    hipStream_t stream = create_stream();
    set_flag<<<1, 1, 0, stream>>>(nullptr);
    OK(hipStreamAddCallback(stream, callback, nullptr, 0));
    GIVES(hipErrorLaunchFailure, hipStreamSynchronize(stream));
    OK(hipStreamAddCallback(stream, callback, nullptr, 0));
    GIVES(hipErrorLaunchFailure, hipStreamSynchronize(stream));
    for (double start = seconds(); failure_count < 2 && seconds() - start < 5;) usleep(1000);
    REQUIRE(failure_count == 2);
}

static void test_exit() {
    OK(launch_host_function(0, [](void*) { usleep(20000), puts("finished"); }, nullptr));
}

int main(int argc, char** argv) {
    REQUIRE(argc > 1);
    alarm(60);
#define RUN(name) if (wanted(argv, #name)) test_##name()
    RUN(callback);
    RUN(host_write);
    RUN(polling);
    RUN(later_launch);
    RUN(device_only);
    RUN(order);
    RUN(other_thread);
    RUN(deadlock);
    RUN(fault);
    RUN(exit);
}
