// Calls into libclc's maths. `maths.hip` has the same kernels.

#define MATHS(T, F)                                                                                                    \
    kernel void maths_##F(global const T##4* in, global T##4* out) {                                                   \
        T##4 x = in[get_global_id(0)];                                                                                 \
        out[get_global_id(0)] = (T##4)(sin(x.s0), exp(x.s1), pow(x.s2, x.s3), erf(x.s3));                              \
    }
MATHS(float, f32)
MATHS(double, f64)

kernel void products(global const float2* in, global float* out) {
    float2 pair = in[get_global_id(0)];
    out[get_global_id(0)] = pair.x * pair.y;
}
