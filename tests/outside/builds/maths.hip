// Calls into ROCm's device maths library. `maths.cl` has the same kernels.
#include "../../kernels/compat.h"

// The library's switches, which ROCm's driver would link in from the compiler's flags.
#define SWITCH(type, name, value) extern "C" __constant__ __attribute__((weak)) const type __oclc_##name = value;
SWITCH(bool, finite_only_opt, __FINITE_MATH_ONLY__)
SWITCH(bool, unsafe_math_opt, __FINITE_MATH_ONLY__)
SWITCH(bool, daz_opt, FLUSHES)
SWITCH(bool, correctly_rounded_sqrt32, true)
SWITCH(int, ISA_version, ISA_VERSION)

#define MATHS(T, F)                                                                                                    \
    extern "C" __device__ T __ocml_sin_##F(T), __ocml_exp_##F(T), __ocml_pow_##F(T, T), __ocml_erf_##F(T);             \
    KERNEL maths_##F(const T* in, T* out) {                                                                            \
        u32 at = 4 * (blockIdx.x * blockDim.x + threadIdx.x);                                                          \
        out[at] = __ocml_sin_##F(in[at]);                                                                              \
        out[at + 1] = __ocml_exp_##F(in[at + 1]);                                                                      \
        out[at + 2] = __ocml_pow_##F(in[at + 2], in[at + 3]);                                                          \
        out[at + 3] = __ocml_erf_##F(in[at + 3]);                                                                      \
    }
MATHS(float, f32)
MATHS(double, f64)

KERNEL products(const float* in, float* out) {
    u32 at = blockIdx.x * blockDim.x + threadIdx.x;
    out[at] = in[2 * at] * in[2 * at + 1];
}
