// Loads and unloads HIP libraries, also while another thread launches. They are builds of plugin.hip.
#include <dlfcn.h>
#include <pthread.h>

#include "check.h"

// Gives the results of two calls in a fresh load of a library, as two digits.
static int call_twice(const char* name) {
    void* library = dlopen(name, RTLD_NOW);
    REQUIRE(library);
    int (*call)(int*) = (int (*)(int*))dlsym(library, "call"), *device = on_device(NULL, 4), first = call(device);
    int result = first < 0 ? first : 10 * first + call(device);
    REQUIRE(!dlclose(library));
    return result;
}

static void* repeat(void* name) {
    for (int i = 0; i < 30; i++) REQUIRE(call_twice(name) == 12);
    return NULL;
}

int main(void) {
    REQUIRE(call_twice("gfx1100.so") == 12 && call_twice("gfx1010.so") == 12);
    hipDeviceProp_t device;
    OK(hipGetDeviceProperties(&device, 0));
    REQUIRE(!strcmp(device.gcnArchName, "gfx1100") && call_twice("gfx1010.so") == -hipErrorNoBinaryForGpu);

    pthread_t other;
    REQUIRE(!pthread_create(&other, NULL, repeat, "gfx1101.so"));
    repeat("gfx1100.so");
    REQUIRE(!pthread_join(other, NULL));
}
