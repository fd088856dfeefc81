// Launch shapes that CUDA cannot express: partial workgroups, large grids, and blocks that the kernel overrides.
// The arguments are shapes.co and locals.co of tests/fixtures.
#include <algorithm>
#include <vector>

#include "check.h"

#if HIP_VERSION_MAJOR >= 7
extern "C"
#endif
hipError_t hipExtModuleLaunchKernel(hipFunction_t, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, size_t,
                                    hipStream_t, void**, void**, hipEvent_t, hipEvent_t, unsigned);

static hipFunction_t load_function(const char* path, const char* name) {
    hipModule_t module;
    hipFunction_t function;
    OK(hipModuleLoad(&module, path));
    OK(hipModuleGetFunction(&function, module, name));
    return function;
}

// `describe` stores the size of each work-item's workgroup, as OpenCL's library computes it.
static void test_partial_workgroups(hipFunction_t describe, dim3 items, dim3 block) {
    size_t count = items.x * items.y * items.z;
    std::vector<unsigned> expected(count + 1);
    void *out = on_device(expected.data(), 4 * expected.size()), *args[] = {&out};
    OK(hipExtModuleLaunchKernel(describe, items.x, items.y, items.z, block.x, block.y, block.z, 0, 0, args,
                                nullptr, nullptr, nullptr, 0));
    auto get_size = [](unsigned id, unsigned total, unsigned full) { return std::min(full, total - id / full * full); };
    for (size_t i = 0; i < count; i++)
        expected[i] = get_size(i % items.x, items.x, block.x) * get_size(i / items.x % items.y, items.y, block.y) *
                      get_size(i / items.x / items.y, items.z, block.z);
    REQUIRE(!memcmp(on_host(out, 4 * expected.size()), expected.data(), 4 * expected.size()));
}

__global__ void sum_ids(unsigned long long* sums) {
    __atomic_fetch_add(&sums[0], __builtin_amdgcn_workgroup_id_y(), __ATOMIC_RELAXED);
    __atomic_fetch_add(&sums[1], __builtin_amdgcn_workgroup_id_z(), __ATOMIC_RELAXED);
}

static void test_large_grid() {
    unsigned long long zeros[2] = {}, *sums = (unsigned long long*)on_device(zeros, sizeof zeros);
    sum_ids<<<dim3(1, 1, 70000), 1>>>(sums);
    OK(hipGetLastError());
    sums = (unsigned long long*)on_host(sums, sizeof zeros);
    REQUIRE(sums[0] == 0 && sums[1] == 70000ull * 69999 / 2);
}

// The kernel requires workgroups of 5, and five workgroups of 1 have as many work-items.
static void test_required_block(hipFunction_t locals) {
    int expected[] = {444, 333, 222, 111, 0}, lds_bytes = 20;
    void *out = on_device(nullptr, sizeof expected), *args[] = {&out, &lds_bytes, &lds_bytes};
    OK(hipModuleLaunchKernel(locals, 5, 1, 1, 1, 1, 1, 0, 0, args, nullptr));
    REQUIRE(!memcmp(on_host(out, sizeof expected), expected, sizeof expected));
}

int main(int argc, char** argv) {
    REQUIRE(argc == 3);
    hipFunction_t describe = load_function(argv[1], "describe");
    test_partial_workgroups(describe, 100, 64);
    test_partial_workgroups(describe, dim3(19, 7, 5), dim3(8, 4, 3));
    test_large_grid();
    test_required_block(load_function(argv[2], "locals"));
}
