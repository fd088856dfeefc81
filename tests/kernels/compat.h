// The part of CUDA that these kernels use, defined from clang's builtins so that no ROCm is needed.
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;

#define KERNEL extern "C" __global__ void

#ifndef __NVCC__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __launch_bounds__(n) __attribute__((amdgpu_flat_work_group_size(1, n)))
#define INLINE static inline __device__ __attribute__((always_inline))

struct alignas(16) float4 { float x, y, z, w; };
struct alignas(4) uchar4 { u8 x, y, z, w; };
struct dim3 { u32 x, y, z; };

#define XYZ(f) (dim3{f##_x(), f##_y(), f##_z()})
#define threadIdx XYZ(__builtin_amdgcn_workitem_id)
#define blockIdx XYZ(__builtin_amdgcn_workgroup_id)
#define blockDim XYZ(__builtin_amdgcn_workgroup_size)
#define gridDim grid_dim()

INLINE dim3 grid_dim() {
    const u32* hidden = (const u32*)__builtin_amdgcn_implicitarg_ptr();
#if CODE_OBJECT_VERSION >= 5
    return {hidden[0], hidden[1], hidden[2]};
#else
    dim3 items = XYZ(__builtin_amdgcn_grid_size);
    return {items.x / blockDim.x, items.y / blockDim.y, items.z / blockDim.z};
#endif
}

INLINE void __syncthreads() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// Warp functions act on groups of 32 lanes, so that a wave64 build computes the same.
INLINE u32 wave_lane() { return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)); }

template <class T> INLINE T __shfl_sync(u32, T value, u32 lane) {
    u32 source = (wave_lane() & ~31u) | (lane & 31);
    return __builtin_bit_cast(T, __builtin_amdgcn_ds_bpermute(source * 4, __builtin_bit_cast(int, value)));
}

template <class T> INLINE T __shfl_xor_sync(u32 mask, T value, u32 bits) {
    return __shfl_sync(mask, value, wave_lane() ^ bits);
}

template <class T> INLINE T __shfl_down_sync(u32 mask, T value, u32 delta) {
    u32 lane = wave_lane() & 31;
    return __shfl_sync(mask, value, lane + delta < 32 ? lane + delta : lane);
}

INLINE u32 __ballot_sync(u32, bool vote) { return __builtin_amdgcn_ballot_w64(vote) >> (wave_lane() & 32); }

template <class T> INLINE T atomicAdd(T* p, T value) {
    return __hip_atomic_fetch_add(p, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

template <class T> INLINE T atomicMax(T* p, T value) {
    return __hip_atomic_fetch_max(p, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

template <class T> INLINE T atomicCAS(T* p, T expected, T value) {
    __hip_atomic_compare_exchange_strong(p, &expected, value, __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                         __HIP_MEMORY_SCOPE_AGENT);
    return expected;
}

template <class T> INLINE T min(T a, T b) { return a < b ? a : b; }
template <class T> INLINE T max(T a, T b) { return a > b ? a : b; }
INLINE int abs(int x) { return __builtin_abs(x); }
INLINE int __popc(u32 x) { return __builtin_popcount(x); }
INLINE float fmaf(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
INLINE double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
INLINE float fmaxf(float a, float b) { return __builtin_fmaxf(a, b); }
INLINE float sqrtf(float x) { return __builtin_sqrtf(x); }
INLINE double sqrt(double x) { return __builtin_sqrt(x); }
INLINE float rsqrtf(float x) { return __builtin_amdgcn_rsqf(x); }
INLINE float __expf(float x) { return __builtin_amdgcn_exp2f(x * 1.44269504f); }
#endif
