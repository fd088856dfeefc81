// What the programs here share. Each checks its own results, and exits with 1 at the first that is wrong.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <hip/hip_runtime_api.h>

#define REQUIRE(holds) \
    do { \
        if (!(holds)) fprintf(stderr, "%s:%d: wrong: %s\n", __FILE__, __LINE__, #holds), exit(1); \
    } while (0)

// HIP, rocRAND and rocSPARSE all return 0 for success.
#define GIVES(status, call) \
    do { \
        int got_ = (call); \
        if (got_ != (status)) fprintf(stderr, "%s:%d: %s gave %d\n", __FILE__, __LINE__, #call, got_), exit(1); \
    } while (0)
#define OK(call) GIVES(0, call)

static inline void* on_device(const void* bytes, size_t size) {
    void* device;
    OK(hipMalloc(&device, size));
    if (bytes) OK(hipMemcpy(device, bytes, size, hipMemcpyHostToDevice));
    return device;
}

static inline void* on_host(const void* device, size_t size) {
    void* bytes = malloc(size);
    OK(hipMemcpy(bytes, device, size, hipMemcpyDeviceToHost));
    return bytes;
}

static inline double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

// Whether the command line names this part of the program, or names none.
static inline int wanted(char** argv, const char* part) {
    for (char** name = argv + 1; *name; name++)
        if (!strcmp(*name, part)) return 1;
    return !argv[1];
}
