// The older, newer and rarer spellings of what calls.c and program.hip do. Its argument is module.hip's code object.
#include <dlfcn.h>

#include "check.h"

// These are in headers that need ROCm's device library, or in no header of the versions at hand.
#define BY_ITEMS \
    hipFunction_t, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, size_t, hipStream_t, void**, void**, \
        hipEvent_t, hipEvent_t
#if HIP_VERSION_MAJOR >= 7
extern "C" {
#endif
hipError_t hipExtModuleLaunchKernel(BY_ITEMS, unsigned);
hipError_t hipHccModuleLaunchKernel(BY_ITEMS);
#if HIP_VERSION_MAJOR >= 7
hipError_t hipExtHostAlloc(void**, size_t, unsigned);
hipError_t hipGetDevicePropertiesR0000(void*, int);
hipError_t hipChooseDeviceR0000(int*, const void*);
}
#endif

__device__ int sum[2];

extern "C" __global__ __attribute__((amdgpu_flat_work_group_size(1, 256))) void add(char small, int large) {
    __shared__ volatile int tile[10];
    tile[9] = small + large;
    __atomic_fetch_add(&sum[0], tile[9], __ATOMIC_RELAXED);
}

static const void* const ADD = (const void*)add;

static void launches() {
    char small = 1;
    int large = 1000, expected = 0, got[2] = {7, 8};
    void *args[] = {&small, &large}, *address;
    size_t size;
    OK(hipMemcpyToSymbol((const void*)sum, got, sizeof got, 0, hipMemcpyHostToDevice));
    OK(hipGetSymbolAddress(&address, (const void*)sum));
    OK(hipGetSymbolSize(&size, (const void*)sum));
    REQUIRE(size == sizeof got && ((int*)on_host(address, size))[1] == 8);

    hipEvent_t start, end;
    float milliseconds;
    OK(hipEventCreate(&start));
    OK(hipEventCreate(&end));
    OK(hipLaunchKernel(ADD, 1, 1, args, 0, 0));
    OK(hipExtLaunchKernel(ADD, 2, 1, args, 0, 0, start, end, 0));
    OK(hipEventSynchronize(end));
    OK(hipEventElapsedTime(&milliseconds, start, end));
    OK(hipConfigureCall(1, 4));
    OK(hipSetupArgument(&large, 4, 4));
    OK(hipSetupArgument(&small, 1, 0));
    OK(hipLaunchByPtr(ADD));
    GIVES(hipErrorMissingConfiguration, hipLaunchByPtr(ADD));
#if HIP_VERSION_MAJOR >= 7
    hipLaunchConfig_t config = {.gridDim = 2, .blockDim = 4};
    OK(hipLaunchKernelExC(&config, ADD, args));
    OK(hipEventRecordWithFlags(end, 0, 0));
    expected = 8;
#endif
    OK(hipMemcpyFromSymbolAsync(got, (const void*)sum, 4, 0, hipMemcpyDeviceToHost, 0));
    OK(hipStreamSynchronize(0));
    REQUIRE(got[0] == 7 + 1001 * (expected + 1 + 2 + 4) && milliseconds > 0);
}

static void functions() {
    hipFuncAttributes a;
    OK(hipFuncGetAttributes(&a, ADD));
    REQUIRE(a.maxThreadsPerBlock == 256 && a.sharedSizeBytes == 40 && a.maxDynamicSharedSizeBytes == 65536 - 40);
    REQUIRE(a.binaryVersion == 103 && a.ptxVersion == 103 && !strcmp(hipKernelNameRefByPtr(ADD, 0), "add"));
    OK(hipFuncSetAttribute(ADD, hipFuncAttributeMaxDynamicSharedMemorySize, 65536 - 40));
    GIVES(hipErrorInvalidValue, hipFuncSetAttribute(ADD, hipFuncAttributeMaxDynamicSharedMemorySize, 65536));
    OK(hipFuncSetCacheConfig(ADD, hipFuncCachePreferEqual));
    OK(hipFuncSetSharedMemConfig(ADD, hipSharedMemBankSizeEightByte));

    int blocks[2], grid, threads;
    OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks[0], ADD, 64, 60000));
    OK(hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&blocks[1], ADD, 64, 60000, 0));
    OK(hipOccupancyMaxPotentialBlockSize(&grid, &threads, ADD, 0, 0));
    REQUIRE(blocks[0] == 1 && blocks[1] == 1 && threads == 256 && grid > 0);
#if HIP_VERSION_MAJOR >= 6
    hipFunction_t function;
    OK(hipGetFuncBySymbol(&function, ADD));
    REQUIRE(!strcmp(hipKernelNameRef(function), "add"));
#endif
}

static void module(const char* path) {
    static char image[1 << 16];
    FILE* file = fopen(path, "rb");
    REQUIRE(file && fread(image, 1, sizeof image, file) > 0);
    hipModule_t module;
#if HIP_VERSION_MAJOR >= 7
    OK(hipModuleLoadFatBinary(&module, image));
    OK(hipModuleUnload(module));
#endif
    OK(hipModuleLoadDataEx(&module, image, 0, nullptr, nullptr));
    hipFunction_t count;
    int *tally, one = 1, blocks, grid, threads;
    size_t size;
    void* args[] = {&one};
    OK(hipModuleGetFunction(&count, module, "count"));
    OK(hipModuleGetGlobal((void**)&tally, &size, module, "tally"));
    REQUIRE(size == 12 && tally[0] == 40 && !strcmp(hipKernelNameRef(count), "count"));

    // These count work-items, and a block that is larger than all of them shrinks.
    OK(hipHccModuleLaunchKernel(count, 64, 2, 1, 32, 1, 1, 0, 0, args, nullptr, nullptr, nullptr));
    OK(hipExtModuleLaunchKernel(count, 5, 1, 1, 64, 4, 1, 0, 0, args, nullptr, nullptr, nullptr, 0));
    OK(hipDeviceSynchronize());
    REQUIRE(tally[0] == 40 + 128 + 5 && tally[1] == 5);

    OK(hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&blocks, count, 1024, 0, 0));
    OK(hipModuleOccupancyMaxPotentialBlockSizeWithFlags(&grid, &threads, count, 0, 128, 0));
    REQUIRE(blocks == 2 && threads == 128);
    OK(hipModuleUnload(module));
    GIVES(hipErrorNotFound, hipMemGetAddressRange((void**)&tally, &size, tally));
}

static void allocations() {
    char* host[5] = {};
    unsigned flags;
    OK(hipHostAlloc((void**)&host[0], 1, hipHostMallocPortable));
    OK(hipMallocHost((void**)&host[1], 1));
    OK(hipMemAllocHost((void**)&host[2], 1));
    OK(hipExtMallocWithFlags((void**)&host[3], 8, hipMallocSignalMemory));
#if HIP_VERSION_MAJOR >= 7
    OK(hipExtHostAlloc((void**)&host[4], 1, 0));
#endif
    OK(hipHostGetFlags(&flags, host[0]));
    REQUIRE(flags == hipHostMallocPortable);
    for (char* byte : host) {
        if (byte) *byte = 1;
        OK(hipFreeHost(byte));
    }
    GIVES(hipErrorInvalidValue, hipExtMallocWithFlags((void**)&host[0], 8, 99));

    char *managed, own[8];
    OK(hipMallocManaged((void**)&managed, 100));
    OK(hipMemPrefetchAsync(managed, 100, hipCpuDeviceId, 0));
    OK(hipMemAdvise(managed, 100, hipMemAdviseSetReadMostly, 7));
    OK(hipMemAdvise(own, sizeof own, hipMemAdviseSetAccessedBy, 0));
    GIVES(hipErrorInvalidDevice, hipMemAdvise(managed, 100, hipMemAdviseSetPreferredLocation, 1));
    GIVES(hipErrorInvalidDevice, hipMemPrefetchAsync(managed, 100, 1, 0));
    GIVES(hipErrorInvalidValue, hipMemPrefetchAsync(managed + 1, 100, 0, 0));

    // An attribute fills no more than AMD's runtime does.
    bool is_managed[4] = {false, true, true, true};
    unsigned size[2] = {0, 9}, type;
    OK(hipPointerGetAttribute(is_managed, HIP_POINTER_ATTRIBUTE_IS_MANAGED, managed));
    OK(hipPointerGetAttribute(size, HIP_POINTER_ATTRIBUTE_RANGE_SIZE, managed));
    OK(hipPointerGetAttribute(&type, HIP_POINTER_ATTRIBUTE_MEMORY_TYPE, managed));
    REQUIRE(is_managed[0] && is_managed[1] && size[0] == 100 && size[1] == 9 && type == hipMemoryTypeHost);
}

static void copies() {
    hipStream_t stream;
    char *a, *b, *text;
    size_t pitch;
    OK(hipStreamCreate(&stream));
    OK(hipHostMalloc((void**)&text, 17, 0));
    strcpy(text, "abcdefghijklmnop");
    OK(hipMallocAsync((void**)&a, 16, stream));
    OK(hipMemAllocPitch((void**)&b, &pitch, 16, 2, 4));
    REQUIRE(pitch >= 16);

    OK(hipMemcpyHtoDAsync(a, text, 16, stream));
    OK(hipMemsetD32Async(a + 4, 0x34333231, 1, stream));
    OK(hipMemsetD8Async(a + 8, '-', 2, stream));
    OK(hipMemcpyDtoDAsync(b, a, 16, stream));
    OK(hipMemcpyPeerAsync(b + 10, 0, a, 0, 1, stream));
    OK(hipStreamSynchronize(stream));
    OK(hipMemcpyPeer(b + 11, 0, a + 4, 0, 1));
    OK(hipMemcpyDtoD(b + 12, a + 2, 1));
    OK(hipMemsetD16(b + 14, 0x7a79, 1));
    OK(hipMemset2D(b + 1, 2, '.', 1, 2));
    OK(hipFreeAsync(a, stream));
    OK(hipMemcpyDtoHAsync(text, b, 16, stream));
    GIVES(hipErrorInvalidDevice, hipMemcpyPeer(b, 1, b + 1, 0, 1));
    GIVES(hipErrorInvalidValue, hipFree(a));

    hipStreamCaptureStatus capture[3];
    unsigned long long id;
    memset(capture, 1, sizeof capture);
    OK(hipStreamIsCapturing(stream, &capture[0]));
    OK(hipStreamGetCaptureInfo(stream, &capture[1], &id));
    OK(hipStreamGetCaptureInfo_v2(stream, &capture[2], &id, nullptr, nullptr, nullptr));
    for (hipStreamCaptureStatus status : capture) REQUIRE(status == hipStreamCaptureStatusNone);
    REQUIRE(hipGetStreamDeviceId(stream) == 0);
#if HIP_VERSION_MAJOR >= 6
    int device = -1;
    OK(hipLaunchHostFunc(stream, [](void* text) { ((char*)text)[0] -= 'a' - 'A'; }, text));
    OK(hipStreamGetDevice(stream, &device));
    REQUIRE(device == 0);
#endif
    OK(hipStreamSynchronize(stream));
    REQUIRE(!strcmp(text + 1, ".c.1234--a1cnyz") && text[0] == (HIP_VERSION_MAJOR >= 6 ? 'A' : 'a'));
}

static void device() {
    hipDeviceProp_t p;
    int device = -1, chosen = -1, peers = -1, major, minor, versions[2];
    OK(hipInit(0));
    OK(hipDeviceGet(&device, 0));
    OK(hipGetDeviceProperties(&p, device));
    OK(hipChooseDevice(&chosen, &p));
    OK(hipDeviceCanAccessPeer(&peers, 0, 0));
    OK(hipDeviceComputeCapability(&major, &minor, 0));
    OK(hipDriverGetVersion(&versions[0]));
    OK(hipRuntimeGetVersion(&versions[1]));
    REQUIRE(device == 0 && chosen == 0 && peers == 0 && major == 10 && minor == 3 && versions[0] == versions[1]);

    char name[8], bus[13], expected[13];
    size_t bytes;
    hipUUID uuid;
    OK(hipDeviceGetName(name, sizeof name, 0));
    OK(hipDeviceGetPCIBusId(bus, sizeof bus, 0));
    OK(hipDeviceTotalMem(&bytes, 0));
    OK(hipDeviceGetUuid(&uuid, 0));
    snprintf(expected, sizeof expected, "%04x:%02x:%02x.0", p.pciDomainID, p.pciBusID, p.pciDeviceID);
    REQUIRE(!strcmp(name, "gfx1030") && !strcmp(bus, expected) && bytes == p.totalGlobalMem);
    GIVES(hipErrorInvalidValue, hipDeviceGetPCIBusId(bus, sizeof bus - 1, 0));

    unsigned flags;
    hipFuncCache_t cache;
    OK(hipSetDeviceFlags(hipDeviceScheduleYield | hipDeviceMapHost));
    GIVES(hipErrorInvalidValue, hipSetDeviceFlags(hipDeviceScheduleYield | hipDeviceScheduleSpin));
    OK(hipGetDeviceFlags(&flags));
    OK(hipDeviceSetCacheConfig(hipFuncCachePreferNone));
    OK(hipDeviceGetCacheConfig(&cache));
    OK(hipDeviceGetLimit(&bytes, (hipLimit_t)0));
    REQUIRE(flags == hipDeviceScheduleYield && cache == hipFuncCachePreferNone && bytes == 1024);
#if HIP_VERSION_MAJOR >= 6
    const char* words[2];
    void* found;
    OK(hipGetDevicePropertiesR0600(&p, 0));
    OK(hipChooseDeviceR0600(&chosen, &p));
    OK(hipDeviceSetLimit(hipLimitStackSize, bytes));
    GIVES(hipErrorInvalidValue, hipDeviceSetLimit(hipLimitStackSize, 1 << 30));
    GIVES(hipErrorInvalidValue, hipExtGetLastError());
    OK(hipDrvGetErrorName(hipErrorNotReady, &words[0]));
    OK(hipDrvGetErrorString(hipErrorNotReady, &words[1]));
    REQUIRE(!strcmp(words[0], "hipErrorNotReady") && !strcmp(words[1], hipGetErrorString(hipErrorNotReady)));
    REQUIRE(!memcmp(&uuid, &p.uuid, sizeof uuid));
    OK(hipGetProcAddress("hipMemset", &found, 507, 2, nullptr));
    REQUIRE(found == dlsym(RTLD_DEFAULT, "hipMemset_spt"));
#endif
#if HIP_VERSION_MAJOR >= 7
    // The older struct is smaller, and also starts with the name.
    hipDeviceProp_t old = {};
    OK(hipGetDevicePropertiesR0000(&old, 0));
    OK(hipChooseDeviceR0000(&chosen, &old));
    REQUIRE(!strcmp(old.name, p.name) && chosen == 0);
#endif
}

static void contexts() {
    hipCtx_t made, primary, current, popped;
    int device = -1, active = 0;
    OK(hipCtxCreate(&made, 0, 0));
    OK(hipDevicePrimaryCtxRetain(&primary, 0));
    OK(hipDevicePrimaryCtxGetState(0, nullptr, &active));
    OK(hipCtxSetCurrent(primary));
    OK(hipCtxPushCurrent(made));
    OK(hipCtxGetCurrent(&current));
    OK(hipCtxGetDevice(&device));
    OK(hipCtxSynchronize());
    OK(hipCtxPopCurrent(&popped));
    REQUIRE(made && current == made && popped == made && device == 0 && active);
    GIVES(hipErrorInvalidContext, hipCtxPushCurrent(nullptr));
    OK(hipCtxDestroy(made));
    OK(hipDevicePrimaryCtxRelease(0));
}

int main(int argc, char** argv) {
    // A program may be using CUDA too, in a context of its own.
    void* cuda = strcmp(getenv("RDNA2PTX_DEVICE"), "cuda") ? nullptr : dlopen("libcuda.so", RTLD_NOW);
    size_t own = 0x11;
    if (cuda) OK(((int (*)(size_t))dlsym(cuda, "cuCtxPushCurrent_v2"))(own));
    launches();
    functions();
    module(argv[1]);
    allocations();
    copies();
    device();
    contexts();
    if (cuda) OK(((int (*)(size_t*))dlsym(cuda, "cuCtxPopCurrent_v2"))(&own));
    REQUIRE(own == 0x11);
}
