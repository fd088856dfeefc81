//! Floating-point instructions: edges from the manual, and every rounding mode against software arithmetic.

use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use crate::harness::{check, kernel};

#[test]
fn arithmetic() {
    check(
        "add.rm.f32 %r0, 1.0, -1.0 => 80000000
        add.rp.f32 %r0, 1.0, 0f00000001 => 3f800001
        add.rz.f64 %d0, 1.0, 0d8000000000000001 => 3fefffffffffffff
        add.ftz.f32 %r0, 0f807fffff, 0f80000000 => 80000000
        add.sat.f32 %r0, 0f7fc00000, 1.0 => 0
        add.f32 %r0, 0f7fc00001, 1.0 => 7fffffff
        mul.rz.f32 %r0, 0f7f7fffff, 2.0 => 7f7fffff
        mul.ftz.f32 %r0, 0f00800000, 0.5 => 0
        fma.rn.f32 %r0, 0f3f800001, 0f3f800001, 0fbf800002 => 28800000
        div.rp.f64 %d0, 1.0, 3.0 => 3fd5555555555556
        rcp.rz.f32 %r0, 3.0 => 3eaaaaaa
        sqrt.rz.f64 %d0, 2.0 => 3ff6a09e667f3bcc
        sqrt.rp.f64 %d0, 2.0 => 3ff6a09e667f3bcd
        sqrt.rp.f64 %d0, 0d0000000000000001 => 1e60000000000000
        sqrt.rp.f32 %r0, 2.0 => 3fb504f4
        min.f32 %r0, 0.0, -0.0 => 80000000
        max.f32 %r0, 0f7fc00000, -1.0 => bf800000
        max.NaN.f32 %r0, 0f7fc00000, -1.0 => 7fffffff
        min.xorsign.abs.f32 %r0, -3.0, 2.0 => c0000000
        neg.f32 %r0, 0f7fc00001 => 7fffffff
        abs.f64 %d0, 0dfff8000000000001 => fff8000000000001
        copysign.f32 %r0, -1.0, 2.0 => c0000000
        testp.normal.f32 %p0, 0.0 => 1
        testp.subnormal.f64 %p0, 0d0000000000000001 => 1
        setp.ne.f32 %p0, 0f7fc00000, 1.0 => 0
        setp.ltu.f64 %p0, 0d7ff8000000000000, 1.0 => 1
        setp.eq.ftz.f32 %p0, 0f00000001, 0.0 => 1
        mov.b32 %r1, 0x3c007bff; add.f16x2 %r0, %r1, %r1 => 40007c00
        mov.b16 %h1, 0xbf80; fma.rn.relu.bf16 %h0, %h1, %h1, %h1 => 0
        mov.b32 %r1, 0x3c007e00; set.eq.u32.f16x2 %r0, %r1, %r1 => ffff0000",
    );
}

#[test]
fn conversions() {
    check(
        "cvt.rni.s32.f32 %r0, 2.5 => 2
        cvt.rmi.s32.f32 %r0, 0f80000001 => ffffffff
        cvt.rmi.ftz.s32.f32 %r0, 0f80000001 => 0
        cvt.rzi.u32.f32 %r0, -3.0 => 0
        cvt.rzi.s16.f32 %h0, 1e9 => 7fff
        cvt.rzi.s32.f32 %r0, 0f7fc00000 => 0
        cvt.rzi.u32.f64 %r0, 0d7ff8000000000000 => 80000000
        cvt.rzi.u64.f32 %d0, 0f7fc00000 => 8000000000000000
        cvt.rpi.f32.f32 %r0, -0.5 => 80000000
        cvt.rn.f32.u64 %r0, 0x8000008000000001 => 5f000001
        cvt.rz.f64.u64 %d0, -1 => 43efffffffffffff
        cvt.rm.f32.s32 %r0, -16777217 => cb800001
        cvt.rn.f16.f32 %h0, 65520.0 => 7c00
        cvt.rn.satfinite.f16.f32 %h0, 65520.0 => 7bff
        cvt.rn.f16x2.f32 %r0, 1.0, -2.0 => 3c00c000
        cvt.rna.tf32.f32 %r0, 0f3f801000 => 3f802000
        cvt.rn.satfinite.e4m3x2.f32 %h0, 1000.0, -1.0 => 7eb8
        mov.b16 %h1, 1; cvt.f32.f16 %r0, %h1 => 33800000
        cvt.rp.ftz.f16.f32 %h0, 0f00000001 => 1
        cvt.sat.f32.f32 %r0, 1.5 => 3f800000",
    );
}

#[test]
fn approximations_keep_their_special_cases() {
    check(
        "rcp.approx.f32 %r0, -0.0 => ff800000
        rsqrt.approx.ftz.f32 %r0, 0f80000001 => ff800000
        lg2.approx.f32 %r0, -1.0 => 7fffffff
        ex2.approx.f32 %r0, 0fff800000 => 0
        sin.approx.f32 %r0, -0.0 => 80000000
        tanh.approx.f32 %r0, 0f00000005 => 5
        div.approx.f32 %r0, -1e38, 0f7f000000 => 80000000
        rcp.approx.ftz.f64 %d0, 0d40080000ffffffff => 3fd5555500000000
        rsqrt.approx.ftz.f64 %d0, -1.0 => 7fffffff00000000",
    );
}

/// Three scrambled words for each thread, with exponents near enough for sums to cancel.
fn inputs(t: u32) -> [u32; 3] {
    let a = t.wrapping_mul(0x9e37_79b9);
    [a, a.wrapping_mul(0x85eb_ca6b) & 0x83ff_ffff ^ a & 0x7c00_0000, a.wrapping_mul(0xc2b2_ae35)]
}

/// Compares lines that compute `%r0` from `%r1` to `%r3` with `expected`, which is absent for a NaN.
#[track_caller]
fn sweep(lines: &str, nan: u32, expected: impl Fn([u128; 3]) -> Option<u128>) {
    let body = format!(
        "mul.lo.u32 %r1, %t, 0x9e3779b9; mul.lo.u32 %r2, %r1, 0x85ebca6b; lop3.b32 %r2, 0x7c000000, %r1, %r2, 0xca;
        mul.lo.u32 %r3, %r1, 0xc2b2ae35; mov.b32 {{%h1, %h2}}, %r1; cvt.u16.u32 %h3, %r3;
        {lines}; st.u32 [%mine], %r0;"
    );
    for (got, t) in kernel(1024, &body).run().into_iter().zip(0..) {
        let wanted = expected(inputs(t).map(u128::from)).map_or(nan, |bits| bits as u32);
        assert_eq!(got, wanted, "{lines} of {:x?}", inputs(t));
    }
}

fn bits(value: impl Float) -> Option<u128> {
    (!value.is_nan()).then(|| value.to_bits())
}

#[test]
fn every_rounding_mode_matches_software_arithmetic() {
    let modes = [Round::NearestTiesToEven, Round::TowardZero, Round::TowardNegative, Round::TowardPositive];
    for (name, mode) in ["rn", "rz", "rm", "rp"].into_iter().zip(modes) {
        let single = |operation: &str, operands: &str, f: &dyn Fn([Single; 3]) -> Single| {
            let lines = format!("{operation}.{name}.f32 %r0, {operands}");
            sweep(&lines, 0x7fff_ffff, |words| bits(f(words.map(Single::from_bits))));
        };
        single("add", "%r1, %r2", &|[a, b, _]| a.add_r(b, mode).value);
        single("sub", "%r1, %r3", &|[a, _, c]| a.sub_r(c, mode).value);
        single("mul", "%r1, %r3", &|[a, _, c]| a.mul_r(c, mode).value);
        single("div", "%r1, %r3", &|[a, _, c]| a.div_r(c, mode).value);
        single("fma", "%r1, %r3, %r2", &|[a, b, c]| a.mul_add_r(c, b, mode).value);
        sweep(&format!("cvt.{name}.f16.f32 %r0, %r1"), 0x7fff, |[a, ..]| {
            bits(FloatConvert::<Half>::convert_r(Single::from_bits(a), mode, &mut false).value)
        });
        sweep(&format!("mov.b64 %d0, {{%r2, %r1}}; cvt.{name}.f32.f64 %r0, %d0"), 0x7fff_ffff, |[a, b, _]| {
            bits(FloatConvert::<Single>::convert_r(Double::from_bits(a << 32 | b), mode, &mut false).value)
        });
        sweep(&format!("mov.b64 %d0, {{%r2, %r1}}; cvt.{name}.f32.u64 %r0, %d0"), 0, |[a, b, _]| {
            bits(Single::from_u128_r(a << 32 | b, mode).value)
        });
    }
}

#[test]
fn half_precision_fma_rounds_once() {
    fn fused<F: Float>([a, _, c]: [u128; 3]) -> Option<u128> {
        let [x, y, z] = [a, a >> 16, c].map(|word| F::from_bits(word & 0xffff));
        bits(x.mul_add(y, z).value)
    }
    sweep("fma.rn.f16 %h0, %h1, %h2, %h3; cvt.u32.u16 %r0, %h0", 0x7fff, fused::<Half>);
    sweep("fma.rn.bf16 %h0, %h1, %h2, %h3; cvt.u32.u16 %r0, %h0", 0x7fff, fused::<BFloat>);
}
