// The runtime's calls, as the headers of one HIP version declare them. Its argument is the folder of the fixtures.
#include <unistd.h>

#include "check.h"

// A call fails, and is then the last error.
#define FAILS(status, call) \
    do { \
        GIVES(status, call); \
        GIVES(status, hipPeekAtLastError()); \
        GIVES(status, hipGetLastError()); \
        OK(hipGetLastError()); \
    } while (0)

static int attribute(hipDeviceAttribute_t which) {
    int value = -1;
    OK(hipDeviceGetAttribute(&value, which, 0));
    return value;
}

static void errors(void) {
#define NAMED(error) REQUIRE(!strcmp(hipGetErrorName(error), #error) && strcmp(hipGetErrorString(error), ""));
#include "errors.inc"
    REQUIRE(!strcmp(hipGetErrorName(12345), "hipErrorUnknown"));
    hipGraph_t graph;
    for (int i = 0; i < 2; i++) FAILS(hipErrorNotSupported, hipGraphCreate(&graph, 0));
    FAILS(hipErrorInvalidDevice, hipSetDevice(1));
    FAILS(hipErrorInvalidValue, hipGetDevice(NULL));
    // Since HIP 7, an error outlasts calls that succeed.
    GIVES(hipErrorInvalidDevice, hipSetDevice(-1));
    OK(hipSetDevice(0));
    GIVES(HIP_VERSION_MAJOR >= 7 ? hipErrorInvalidDevice : hipSuccess, hipGetLastError());
#if HIP_VERSION_MAJOR >= 6
    // This one returns the status of the last call.
    GIVES(hipErrorInvalidDevice, hipSetDevice(-1));
    OK(hipSetDevice(0));
    OK(hipExtGetLastError());
    (void)hipGetLastError();
#endif
}

static void properties(void) {
    int version, count;
    OK(hipRuntimeGetVersion(&version));
    OK(hipGetDeviceCount(&count));
    REQUIRE(version / 10000000 == HIP_VERSION_MAJOR && count == 1);

    struct {
        hipDeviceProp_t p;
        char after[64];
    } filled;
    memset(&filled, 0xa5, sizeof filled);
    OK(hipGetDeviceProperties(&filled.p, 0));
    hipDeviceProp_t p = filled.p;
    REQUIRE(filled.after[0] == '\xa5' && filled.after[-1 + sizeof filled.after] == '\xa5');
    REQUIRE(!strcmp(p.gcnArchName, "gfx1030") && strstr(p.name, "gfx1030") && p.major == 10 && p.minor == 3);
    REQUIRE(p.warpSize == 32 && p.sharedMemPerBlock == 65536 && p.maxThreadsPerBlock == 1024);
    REQUIRE(p.maxGridSize[1] == 65535 && p.arch.hasDoubles && p.arch.has3dGrid && !p.arch.hasSurfaceFuncs);
    size_t free, total;
    OK(hipMemGetInfo(&free, &total));
    REQUIRE(total == p.totalGlobalMem && free <= total && p.multiProcessorCount > 0);

#define SAME(field, name) REQUIRE((long)p.field == attribute(hipDeviceAttribute##name))
    SAME(sharedMemPerBlock, MaxSharedMemoryPerBlock);
    SAME(regsPerBlock, MaxRegistersPerBlock);
    SAME(warpSize, WarpSize);
    SAME(maxThreadsPerBlock, MaxThreadsPerBlock);
    SAME(maxThreadsDim[2], MaxBlockDimZ);
    SAME(maxGridSize[0], MaxGridDimX);
    SAME(maxGridSize[2], MaxGridDimZ);
    SAME(clockRate, ClockRate);
    SAME(memoryClockRate, MemoryClockRate);
    SAME(memoryBusWidth, MemoryBusWidth);
    SAME(totalConstMem, TotalConstantMemory);
    SAME(major, ComputeCapabilityMajor);
    SAME(minor, ComputeCapabilityMinor);
    SAME(multiProcessorCount, MultiprocessorCount);
    SAME(l2CacheSize, L2CacheSize);
    SAME(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor);
    SAME(computeMode, ComputeMode);
    SAME(clockInstructionRate, ClockInstructionRate);
    SAME(concurrentKernels, ConcurrentKernels);
    SAME(pciDomainID, PciDomainID);
    SAME(pciBusID, PciBusId);
    SAME(pciDeviceID, PciDeviceId);
    SAME(maxSharedMemoryPerMultiProcessor, MaxSharedMemoryPerMultiprocessor);
    SAME(canMapHostMemory, CanMapHostMemory);
    SAME(integrated, Integrated);
    SAME(cooperativeLaunch, CooperativeLaunch);
    SAME(memPitch, MaxPitch);
    SAME(textureAlignment, TextureAlignment);
    SAME(isLargeBar, IsLargeBar);
    SAME(asicRevision, AsicRevision);
    SAME(managedMemory, ManagedMemory);
    SAME(concurrentManagedAccess, ConcurrentManagedAccess);
    SAME(pageableMemoryAccessUsesHostPageTables, PageableMemoryAccessUsesHostPageTables);
#if HIP_VERSION_MAJOR >= 6
    SAME(deviceOverlap, DeviceOverlap);
    SAME(asyncEngineCount, AsyncEngineCount);
    SAME(unifiedAddressing, UnifiedAddressing);
    SAME(streamPrioritiesSupported, StreamPrioritiesSupported);
    SAME(localL1CacheSupported, LocalL1CacheSupported);
    SAME(sharedMemPerMultiprocessor, SharedMemPerMultiprocessor);
    SAME(regsPerMultiprocessor, MaxRegistersPerMultiprocessor);
    SAME(sharedMemPerBlockOptin, SharedMemPerBlockOptin);
    SAME(maxBlocksPerMultiProcessor, MaxBlocksPerMultiProcessor);
    SAME(hostRegisterSupported, HostRegisterSupported);
    SAME(memoryPoolsSupported, MemoryPoolsSupported);
    void* found;
    OK(hipGetProcAddress("hipGetDeviceProperties", &found, 100 * HIP_VERSION_MAJOR, 0, NULL));
    REQUIRE(found == (void*)hipGetDeviceProperties);
    FAILS(hipErrorInvalidValue, hipGetProcAddress("malloc", &found, 600, 0, NULL));
#else
    REQUIRE(p.gcnArch == 1030);
#endif
}

static void pointers(void) {
    char *device = on_device(NULL, 100), *pinned, *managed, own[64];
    OK(hipHostMalloc((void**)&pinned, 100, hipHostMallocMapped));
    OK(hipMallocManaged((void**)&managed, 100, hipMemAttachGlobal));
    hipPointerAttribute_t a[4];
    OK(hipPointerGetAttributes(&a[0], device + 99));
    OK(hipPointerGetAttributes(&a[1], pinned + 1));
    OK(hipPointerGetAttributes(&a[2], managed));
    REQUIRE(a[0].devicePointer == device + 99 && !a[0].hostPointer && a[1].hostPointer == pinned + 1);
    REQUIRE(!a[1].isManaged && a[2].isManaged && a[1].allocationFlags == hipHostMallocMapped);
#if HIP_VERSION_MAJOR >= 6
    OK(hipPointerGetAttributes(&a[3], own));
    REQUIRE(a[0].type == hipMemoryTypeDevice && a[1].type == hipMemoryTypeHost);
    REQUIRE(a[2].type == hipMemoryTypeManaged && a[3].type == hipMemoryTypeUnregistered);
#else
    FAILS(hipErrorInvalidValue, hipPointerGetAttributes(&a[3], own));
    REQUIRE(a[0].memoryType == hipMemoryTypeDevice && a[1].memoryType == hipMemoryTypeHost);
#endif
    void* start;
    size_t size;
    OK(hipMemGetAddressRange(&start, &size, device + 50));
    REQUIRE(start == device && size == 100);
    OK(hipPointerGetAttribute(&start, HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR, pinned + 7));
    REQUIRE(start == pinned);

    OK(hipHostRegister(own, sizeof own, 0));
    FAILS(hipErrorHostMemoryAlreadyRegistered, hipHostRegister(own + 8, 8, 0));
    OK(hipHostUnregister(own));
    FAILS(hipErrorHostMemoryNotRegistered, hipHostUnregister(own));
    FAILS(hipErrorInvalidValue, hipFree(device + 1));
    FAILS(hipErrorInvalidValue, hipMemset(device + 1, 0, 100));
    FAILS(hipErrorInvalidValue, hipMemcpy(pinned, device, 101, hipMemcpyDefault));
    FAILS(hipErrorInvalidMemcpyDirection, hipMemcpy(pinned, device, 1, 9));
    OK(hipFree(device));
    FAILS(hipErrorInvalidValue, hipFree(device));
    FAILS(hipErrorOutOfMemory, hipMalloc(&start, 1ull << 60));
    FAILS(hipErrorOutOfMemory, hipMalloc(&start, -1));
    OK(hipMalloc(&start, 0));
    OK(hipFree(start));
}

static void rows(void) {
    char *wide, *narrow = on_device(NULL, 12), text[13] = {0};
    size_t pitch;
    OK(hipMallocPitch((void**)&wide, &pitch, 4, 3));
    OK(hipMemcpy2D(wide, pitch, "abcd efgh ijkl", 5, 4, 3, hipMemcpyHostToDevice));
    OK(hipMemset2DAsync(wide + 1, pitch, '.', 2, 2, 0));
    OK(hipMemcpy2DAsync(narrow, 4, wide, pitch, 4, 3, hipMemcpyDeviceToDevice, 0));
    OK(hipMemcpyAsync(text, narrow, 12, hipMemcpyDeviceToHost, 0));
    REQUIRE(!strcmp(text, "a..de..hijkl"));
    FAILS(hipErrorInvalidPitchValue, hipMemcpy2D(narrow, 3, wide, pitch, 4, 3, hipMemcpyDefault));
    OK(hipMemsetD32(narrow, 0x34333231, 3));
    OK(hipMemsetD16Async(narrow + 2, 0x7978, 2, 0));
    OK(hipMemsetD8(narrow + 11, '!', 1));
    OK(hipMemcpyDtoH(text, narrow, 12));
    REQUIRE(!strcmp(text, "12xyxy34123!"));
}

static void note_call(hipStream_t stream, hipError_t status, void* byte) { *(char*)byte += stream && !status; }

static void streams(void) {
    hipStream_t stream;
    hipEvent_t timed, untimed;
    int least, greatest, priority;
    unsigned flags;
    float milliseconds;
    char* byte;
    OK(hipDeviceGetStreamPriorityRange(&least, &greatest));
    OK(hipStreamCreateWithPriority(&stream, hipStreamNonBlocking, greatest - 5));
    OK(hipStreamGetPriority(stream, &priority));
    OK(hipStreamGetFlags(stream, &flags));
    REQUIRE(greatest < least && priority == greatest && flags == hipStreamNonBlocking);
    OK(hipEventCreate(&timed));
    OK(hipEventCreateWithFlags(&untimed, hipEventDisableTiming | hipEventReleaseToSystem));
    OK(hipEventQuery(timed));
    FAILS(hipErrorInvalidHandle, hipEventElapsedTime(&milliseconds, timed, timed));

    OK(hipHostMalloc((void**)&byte, 1, 0));
    OK(hipMemsetAsync(byte, 5, 1, stream));
    OK(hipStreamAddCallback(stream, note_call, byte, 0));
    OK(hipEventRecord(untimed, stream));
    while (hipStreamQuery(stream) == hipErrorNotReady) continue;
    OK(hipGetLastError());
    REQUIRE(*byte == 6);
    FAILS(hipErrorInvalidHandle, hipEventElapsedTime(&milliseconds, untimed, untimed));
    OK(hipStreamDestroy(stream));
    OK(hipEventDestroy(timed));
    FAILS(hipErrorInvalidHandle, hipStreamSynchronize(stream));
    FAILS(hipErrorInvalidHandle, hipEventRecord(timed, 0));
}

static hipModule_t load_from_memory(const char* path) {
    char* image = malloc(1 << 20);
    FILE* file = fopen(path, "rb");
    REQUIRE(file && fread(image, 1, 1 << 20, file) > 0 && !fclose(file));
    hipModule_t module;
    OK(hipModuleLoadData(&module, image));
    // The program need not keep it.
    memset(image, 0, 1 << 20);
    return module;
}

static void count_in(hipModule_t module) {
    hipFunction_t add, peek;
    int amount = 5, *out = on_device(NULL, 4), *counter, seven = 7;
    size_t size = sizeof out;
    void *each[] = {&amount}, *block[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &out, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size,
                                          HIP_LAUNCH_PARAM_END};
    OK(hipModuleGetFunction(&add, module, "_Z3addi"));
    OK(hipModuleGetFunction(&peek, module, "_Z4peekPi"));
    FAILS(hipErrorNotFound, hipModuleGetFunction(&peek, module, "peek"));
    OK(hipModuleLaunchKernel(add, 2, 1, 1, 3, 5, 1, 0, 0, each, NULL));
    OK(hipModuleLaunchKernel(peek, 1, 1, 1, 1, 1, 1, 0, 0, NULL, block));
    REQUIRE(*(int*)on_host(out, 4) == 1150);
    OK(hipModuleGetGlobal((void**)&counter, &size, module, "counter"));
    OK(hipMemcpyHtoD(counter, &seven, size));
    OK(hipModuleLaunchKernel(peek, 1, 1, 1, 1, 1, 1, 0, 0, NULL, block));
    REQUIRE(*(int*)on_host(out, 4) == 7 && size == 4);

    FAILS(hipErrorInvalidConfiguration, hipModuleLaunchKernel(add, 0, 1, 1, 1, 1, 1, 0, 0, each, NULL));
    FAILS(hipErrorInvalidConfiguration, hipModuleLaunchKernel(add, 1, 1, 1, 1025, 1, 1, 0, 0, each, NULL));
    FAILS(hipErrorInvalidConfiguration, hipModuleLaunchKernel(add, 1, 1, 1, 1, 1, 1, 65537, 0, each, NULL));
    FAILS(hipErrorInvalidValue, hipModuleLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, 0, NULL, NULL));

    int few, many, grid, threads, most;
    OK(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(&many, add, 256, 0));
    OK(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(&few, add, 256, 65536));
    OK(hipModuleOccupancyMaxPotentialBlockSize(&grid, &threads, add, 0, 512));
    OK(hipFuncGetAttribute(&most, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, add));
    REQUIRE(0 < few && few < many && 256 * many <= attribute(hipDeviceAttributeMaxThreadsPerMultiProcessor));
    REQUIRE(threads == 512 && grid >= attribute(hipDeviceAttributeMultiprocessorCount) && most == 1024);

    OK(hipModuleLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, 0, each, NULL));
    OK(hipModuleUnload(module));
    FAILS(hipErrorInvalidDeviceFunction, hipModuleLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, 0, each, NULL));
}

static void modules(void) {
    hipModule_t module;
    const char* files[] = {"counter.co", "plain.bundle", "ccob2.bundle", "ccob3.bundle"};
    for (int i = 0; i < 4; i++) count_in(load_from_memory(files[i]));
    OK(hipModuleLoad(&module, "ccob3.bundle"));
    count_in(module);
    FAILS(hipErrorFileNotFound, hipModuleLoad(&module, "absent.co"));
    FAILS(hipErrorInvalidImage, hipModuleLoadData(&module, "This is no code object."));
    FAILS(hipErrorNoBinaryForGpu, hipModuleLoad(&module, "cdna.co"));
}

// After a kernel has failed, no call may pretend that all is well.
static void fault(void) {
    hipFunction_t good;
    void *null = NULL, *args[] = {&null};
    OK(hipModuleGetFunction(&good, load_from_memory("unknown.co"), "good"));
    (void)hipModuleLaunchKernel(good, 1, 1, 1, 1, 1, 1, 0, 0, args, NULL);
    GIVES(hipErrorLaunchFailure, hipDeviceSynchronize());
    GIVES(hipErrorLaunchFailure, hipMalloc(&null, 1));
}

int main(int argc, char** argv) {
    REQUIRE(argc == 2 && !chdir(argv[1]));
    errors();
    pointers();
    rows();
    streams();
    modules();
    properties();
    fault();
}
