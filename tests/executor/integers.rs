//! Integer and bit instructions at their edges.

use crate::harness::{check, kernel};

#[test]
fn arithmetic() {
    check(
        "add.sat.s32 %r0, 0x7fffffff, 1 => 7fffffff
        sub.sat.s32 %r0, -2, 0x7fffffff => 80000000
        add.u64 %d0, 0xffffffff, 1 => 100000000
        add.u16x2 %r0, 0x0001ffff, 0x00010001 => 20000
        mul.hi.s32 %r0, -2, 3 => ffffffff
        mul.hi.u32 %r0, -2, 3 => 2
        mul.hi.u64 %d0, -1, -1 => fffffffffffffffe
        mul.hi.s64 %d0, -1, -1 => 0
        mul.hi.s16 %h0, -32768, 4 => fffe
        mul.wide.s16 %r0, -2, 3 => fffffffa
        mul.wide.s32 %d0, -2, 3 => fffffffffffffffa
        mad.wide.u32 %d0, -1, 2, 0x100000000 => 2fffffffe
        mad.hi.sat.s32 %r0, 0x40000000, 8, 0x7fffffff => 7fffffff
        mul24.lo.s32 %r0, 0x01ffffff, 5 => fffffffb
        mul24.hi.u32 %r0, 0xff800000, 0x800000 => 40000000
        mad24.lo.u32 %r0, 0x1000002, 3, 4 => a
        sad.s32 %r0, -3, 4, 10 => 11
        div.s32 %r0, -7, 2 => fffffffd
        rem.s32 %r0, -7, 2 => ffffffff
        div.s64 %d0, 0x8000000000000000, -1 => 8000000000000000
        div.u16 %h0, 0xffff, 2 => 7fff
        abs.s32 %r0, 0x80000000 => 80000000
        neg.s16 %h0, 1 => ffff
        min.s64 %d0, -1, 1 => ffffffffffffffff
        max.u16 %h0, -1, 1 => ffff
        min.relu.s32 %r0, -5, 3 => 0
        max.s16x2 %r0, 0xffff0005, 0x0001fffe => 10005
        dp4a.s32.u32 %r0, 0xff020304, 0xff010101, 1000 => 2f2
        dp2a.hi.u32.s32 %r0, 0x00020003, 0xff050000, 0 => d
        vabsdiff4.u32.u32.u32 %r0, 0x0a00ff01, 0x03050002, 0 => 705ff01
        vabsdiff4.u32.s32.s32.add %r0, 0xff01, 0x0103, 10 => e",
    );
}

#[test]
fn carry_chains() {
    check(
        "add.cc.u32 %r1, -1, 1; addc.cc.u32 %r1, -1, 0; addc.u32 %r0, 5, 0 => 6
        add.cc.u64 %d1, -1, 1; addc.u64 %d0, 5, 0 => 6
        sub.cc.u32 %r1, 0, 1; subc.cc.u32 %r1, 0, 0; subc.u32 %r0, 5, 0 => 4
        sub.cc.u32 %r1, 1, 1; subc.u32 %r0, 5, 0 => 5
        mad.lo.cc.u32 %r1, -1, -1, -1; madc.hi.u32 %r0, -1, -1, 0 => ffffffff",
    );
}

/// ptxas turns `sub.cc` into an addition of the complement, and `addc` reads that carry as it is.
#[test]
fn a_borrow_leaves_the_carry_clear() {
    check(
        "sub.cc.u32 %r1, 0, 1; addc.u32 %r0, 0, 0 => 0
        sub.cc.u32 %r1, 1, 1; addc.u32 %r0, 0, 0 => 1",
    );
}

#[test]
fn shifts_and_fields() {
    check(
        "shl.b32 %r0, 1, 32 => 0
        shl.b64 %d0, 1, 63 => 8000000000000000
        shl.b16 %h0, 1, 16 => 0
        shr.s32 %r0, 0x80000000, 99 => ffffffff
        shr.u64 %d0, -1, 64 => 0
        shl.b16 %h1, 0xff00, 4; shr.u16 %h0, %h1, 4 => f00
        shf.l.wrap.b32 %r0, 0xf0000000, 1, 36 => 1f
        shf.r.clamp.b32 %r0, 1, 2, 36 => 2
        bfe.s32 %r0, 0x80, 4, 4 => fffffff8
        bfe.s32 %r0, 0x80000000, 40, 1 => ffffffff
        bfe.s32 %r0, -1, 4, 0 => 0
        bfe.u32 %r0, 0xf0000000, 0x11c, 8 => f
        bfi.b32 %r0, 0xff, 0, 28, 8 => f0000000
        bfi.b64 %d0, 0xff, 7, 64, 8 => 7
        bfi.b64 %d0, 0xff, 7, 256, 8 => 7
        bfe.u64 %d0, 0xff, 0, 257 => ff
        bfind.s32 %r0, -1 => ffffffff
        bfind.s64 %r0, -5 => 2
        bfind.shiftamt.u32 %r0, 0x10 => 1b
        clz.b32 %r0, 0 => 20
        clz.b64 %r0, 1 => 3f
        popc.b64 %r0, -1 => 40
        brev.b32 %r0, 3 => c0000000
        fns.b32 %r0, 0xaaaaaaaa, 3, 2 => 5
        fns.b32 %r0, 0xaaaaaaaa, 2, -1 => 1
        fns.b32 %r0, 0xaaaaaaaa, 2, 0 => ffffffff
        bmsk.clamp.b32 %r0, 4, 40 => fffffff0
        bmsk.wrap.b32 %r0, 33, 34 => 6
        szext.wrap.s32 %r0, 0x8, 36 => fffffff8
        szext.clamp.u32 %r0, -1, 36 => ffffffff
        prmt.b32 %r0, 0x33229100, 0x77665544, 0x7941 => 77ff4491
        prmt.b32.b4e %r0, 0x33221100, 0x77665544, 1 => 66770011
        lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x1a => 1a
        cnot.b32 %r0, 0 => 1",
    );
}

#[test]
fn comparisons_and_moves() {
    check(
        "setp.lt.s16 %p0, -1, 0 => 1
        setp.lo.u64 %p0, -1, 0 => 0
        setp.gt.and.s32 %p1|%p2, 1, 2, 1; xor.pred %p0, %p1, %p2 => 1
        set.eq.f32.u32 %r0, 3, 3 => 3f800000
        set.ne.u32.b64 %r0, 3, 4 => ffffffff
        slct.b32.f32 %r0, 1, 2, 0f80000000 => 1
        slct.b32.s32 %r0, 1, 2, -1 => 2
        mov.pred %p1, 0; selp.b64 %d0, 1, -2, %p1 => fffffffffffffffe
        mov.b64 {%h1, _, %h2, %h3}, 0x4444333322221111; mov.b32 %r0, {%h3, %h1} => 11114444
        cvt.s32.s8 %r0, 0x180 => ffffff80
        cvt.s8.u32 %d0, 0x180 => ffffffffffffff80
        cvt.sat.u8.s32 %r0, -5 => 0
        cvt.sat.s32.u64 %r0, -1 => 7fffffff
        cvt.pack.sat.s16.s32 %r0, 99999, -99999 => 7fff8000
        cvt.pack.sat.u4.s32.b32 %r0, 99, 3, 0xabc => abcf3",
    );
}

#[test]
fn a_guard_leaves_other_lanes_alone() {
    let body = "mov.u32 %r0, 7; setp.lt.u32 %p0, %t, 5; @!%p0 shl.b32 %r0, %t, %t; st.u32 [%mine], %r0;";
    kernel(45, body).each(|t| if t < 5 { 7 } else { t.unbounded_shl(t) });
}
