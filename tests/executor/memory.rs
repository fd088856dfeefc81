//! State spaces, variables and atomics.

use crate::harness::{Kernel, check, kernel};

#[test]
fn narrow_and_vector_accesses() {
    check(
        "st.u32 [%out+8], 0x8180; ld.s8 %d0, [%out+9] => ffffffffffffff81
        st.u32 [%out+8], 0x8180; ld.global.nc.L1::evict_last.u8 %r0, [%out+8] => 80
        st.v4.u16 [%out+8], {1, 2, 3, 4}; ld.relaxed.gpu.u64 %d0, [%out+8] => 4000300020001
        st.u64 [%out+8], 0x500000006; ld.v2.u32 {_, %r1}, [%out+8]; mov.b32 %r0, %r1 => 5",
    );
}

#[test]
fn atomics() {
    check(
        "st.u32 [%out+8], 5; atom.inc.u32 %r1, [%out+8], 5; ld.u32 %r0, [%out+8] => 0
        red.dec.u32 [%out+8], 5; ld.u32 %r0, [%out+8] => 5
        red.min.s32 [%out+8], -3; atom.exch.b32 %r0, [%out+8], 1 => fffffffd
        red.max.u64 [%out+8], -3; atom.cas.b64 %d1, [%out+8], -3, 9; ld.u64 %d0, [%out+8] => 9
        atom.cas.b16 %h1, [%out+8], 1, 9; ld.u16 %h0, [%out+8] => 0
        red.global.add.f32 [%out+8], 0f00000001; ld.u32 %r0, [%out+8] => 0
        .shared .f32 s; st.shared.u32 [s], 0; red.shared.add.f32 [s], 0f00000001; ld.shared.u32 %r0, [s] => 1
        red.add.f64 [%out+8], 0d0000000000000001; ld.u64 %d0, [%out+8] => 1
        mov.b32 %r1, 0x3c000001; red.add.noftz.f16x2 [%out+8], %r1; ld.u32 %r0, [%out+8] => 3c000001",
    );
    Kernel { grid: [5, 1, 1], ..kernel(50, "red.add.u32 [%out], %n;") }.gives(1, |_| (0..250).sum());
}

#[test]
fn one_generic_access_reaches_a_different_space_in_each_lane() {
    let body = ".shared .u32 s; .local .u32 l; st.shared.u32 [s], 100; st.local.u32 [l], %t; st.u32 [%mine], 200;
        bar.sync 0; cvta.shared.u64 %d0, s; cvta.local.u64 %d1, l;
        setp.ge.u32 %p0, %t, 10; @%p0 mov.u64 %d0, %d1; setp.ge.u32 %p0, %t, 20; @%p0 mov.u64 %d0, %mine;
        ld.u32 %r0, [%d0]; isspacep.local %p1, %d0; @%p1 add.u32 %r0, %r0, 1000; st.u32 [%mine], %r0;";
    kernel(32, body).each(|t| [100, 1000 + t, 200, 200][t as usize / 10]);
}

#[test]
fn initializers_hold_values_and_addresses() {
    let module = ".const .align 4 .u32 table[2][3] = {{1, 2}, {4, 5, 6}};
        .global .u64 pointers[] = {0, generic(table)+12};";
    let body = "mov.u64 %d0, table; mad.wide.u32 %d0, %t, 4, %d0; ld.const.u32 %r0, [%d0];
        ld.global.u64 %d1, [pointers+8]; ld.u32 %r1, [%d1]; mad.lo.u32 %r0, %r0, 10, %r1; st.u32 [%mine], %r0;";
    Kernel { module, ..kernel(6, body) }.each(|t| [14, 24, 4, 44, 54, 64][t as usize]);
}

#[test]
fn dynamic_shared_memory_follows_the_static() {
    let module = ".extern .shared .align 16 .b8 dynamic[];";
    let body = "mov.u32 %r1, dynamic; .shared .align 16 .b8 fixed[20]; mov.u32 %r0, fixed; sub.u32 %r0, %r1, %r0;
        mov.u32 %r2, %dynamic_smem_size; st.shared.u8 [dynamic+59999], 1; st.v2.u32 [%out], {%r0, %r2};";
    Kernel { module, shared: 60_000, ..kernel(1, body) }.gives(2, |word| [32, 60_000][word as usize]);
}

#[test]
fn nothing_starts_at_zero_or_holds_it() {
    let body = ".shared .u32 s; .local .u32 l; mov.u32 %r0, s; mov.u32 %r1, l; ld.shared.u32 %r2, [s];
        ld.local.u32 %r3, [l]; st.v4.u32 [%out], {%r0, %r1, %r2, %r3}; st.u32 [%out+16], %r9;";
    assert!(!kernel(1, body).run()[..5].contains(&0));
}
