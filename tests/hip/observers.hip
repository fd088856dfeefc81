// A kernel without an acquire releases data to each kind of observer. The arguments name the cases to run.
#include <unistd.h>

#include "check.h"

__global__ void publish(int* data, int* flag) {
    *data = 42;
    __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
}

__global__ void consume(int* data, int* flag, int* result) {
    while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE)) continue;
    *result = *data;
}

static int* words;
static hipStream_t streams[2];

static void launch_publish() { publish<<<1, 1, 0, streams[0]>>>(words, words + 1); }

static void launch_consume(hipStream_t stream) { consume<<<1, 1, 0, stream>>>(words, words + 1, words + 2); }

static void check_result(hipStream_t stream) {
    int result = 0;
    OK(hipStreamSynchronize(stream));
    OK(hipMemcpy(&result, words + 2, sizeof result, hipMemcpyDeviceToHost));
    REQUIRE(result == 42);
}

// Pinned memory that the kernel cannot reach costs it nothing.
static void test_alone() {
    void* unrelated;
    OK(hipHostMalloc(&unrelated, 64, 0));
    launch_publish();
    launch_consume(streams[0]);
    check_result(streams[0]);
}

static void test_later() {
    launch_publish();
    launch_consume(streams[1]);
    check_result(streams[1]);
}

static void test_earlier() {
    launch_consume(streams[1]);
    launch_publish();
    check_result(streams[1]);
}

static void test_host() {
    int* pinned;
    OK(hipHostMalloc((void**)&pinned, 64, 0));
    pinned[0] = pinned[1] = 0;
    publish<<<1, 1, 0, streams[0]>>>(pinned, pinned + 1);
    while (!__atomic_load_n(pinned + 1, __ATOMIC_ACQUIRE)) usleep(100);
    REQUIRE(pinned[0] == 42);
}

int main(int argc, char** argv) {
    REQUIRE(argc > 1);
    alarm(60);
    OK(hipMalloc((void**)&words, 64));
    OK(hipMemset(words, 0, 64));
    OK(hipDeviceSynchronize());
    for (hipStream_t& stream : streams) OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
#define RUN(name) if (wanted(argv, #name)) test_##name()
    RUN(alone);
    RUN(later);
    RUN(earlier);
    RUN(host);
}
