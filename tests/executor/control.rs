//! Branches, calls, reconvergence and waiting.

use rdna2ptx::device::Cpu;

use crate::harness::{Kernel, kernel};

#[test]
fn threads_reconverge_after_a_divergent_loop() {
    let body = "mov.u32 %r0, 0; LOOP: add.u32 %r0, %r0, 1; setp.le.u32 %p0, %r0, %t; @%p0 bra LOOP;
        activemask.b32 %r1; st.u32 [%mine], %r1; ret;";
    let (words, issued) = kernel(32, body).launch(Cpu::new()).unwrap();
    assert_eq!((&words[..32], issued), (&[u32::MAX; 32][..], 32 * 3 + 3));
}

#[test]
fn an_early_return_or_a_trap_does_not_prevent_reconvergence() {
    let body = "setp.lt.u32 %p0, %t, 16; @%p0 bra JOIN; setp.eq.u32 %p1, %t, 31; @%p1 bra END;
        setp.eq.u32 %p1, %t, 99; @%p1 bra BAD;
        JOIN: activemask.b32 %r1; st.u32 [%mine], %r1; END: ret; BAD: trap;";
    assert_eq!(kernel(32, body).run()[..31], [0x7fff_ffff; 31]);
}

#[test]
fn a_branch_is_uniform_among_the_threads_of_one_trip() {
    let body = "mov.u32 %r0, 0; mov.u32 %r1, 0;
        LOOP: and.b32 %r2, %r0, 1; setp.eq.u32 %p1, %r2, 0; @%p1 bra.uni EVEN; add.u32 %r1, %r1, 1;
        EVEN: add.u32 %r0, %r0, 1; setp.le.u32 %p0, %r0, %t; @%p0 bra LOOP; st.u32 [%mine], %r1;";
    kernel(40, body).each(|t| t.div_ceil(2));
}

#[test]
fn an_indexed_branch_sends_each_thread_its_own_way() {
    let body = "rem.u32 %r0, %t, 3; table: .branchtargets A, B, C; brx.idx %r0, table;
        A: mov.u32 %r1, 10; bra END; B: mov.u32 %r1, 20; bra END; C: mov.u32 %r1, 30; END: st.u32 [%mine], %r1;";
    kernel(33, body).each(|t| 10 + t % 3 * 10);
}

#[test]
fn recursion_keeps_each_frames_registers_and_locals() {
    let module = ".func (.param .u32 sum) triangle(.reg .u32 n) {
        .local .u32 kept; .reg .u32 r; .reg .pred p;
        st.local.u32 [kept], n; st.param.u32 [sum], 0; setp.eq.u32 p, n, 0; @p ret; sub.u32 n, n, 1;
        { .param .u32 inner; call (inner), triangle, (n); ld.param.u32 r, [inner]; }
        ld.local.u32 n, [kept]; add.u32 r, r, n; st.param.u32 [sum], r; ret; }";
    let body =
        "{ .param .u32 result; call (result), triangle, (%t); ld.param.u32 %r0, [result]; } st.u32 [%mine], %r0;";
    Kernel { module, ..kernel(40, body) }.each(|t| t * (t + 1) / 2);
}

#[test]
fn threads_call_different_functions_through_a_table() {
    let module = ".func (.reg .u32 y) twice(.reg .u32 x) { add.u32 y, x, x; }
        .func (.reg .u32 y) square(.reg .u32 x) { mul.lo.u32 y, x, x; }
        .global .u64 table[2] = {twice, square};";
    let body = "and.b32 %r0, %t, 1; mov.u64 %d0, table; mad.wide.u32 %d0, %r0, 8, %d0; ld.global.u64 %d0, [%d0];
        shape: .callprototype (.reg .u32 _) _ (.reg .u32 _); call (%r1), %d0, (%t), shape; st.u32 [%mine], %r1;";
    Kernel { module, ..kernel(32, body) }.each(|t| if t % 2 == 0 { 2 * t } else { t * t });
}

#[test]
fn scopes_hide_registers_and_labels() {
    let body = "mov.u32 %r0, 1; { .reg .u32 %r0; bra SKIP; trap; SKIP: mov.u32 %r0, 2; }
        { bra SKIP; trap; SKIP: st.u32 [%mine], %r0; } // a } in a comment\n .pragma \"nounroll }\";";
    kernel(1, body).each(|_| 1);
}

#[test]
fn a_lock_is_handed_round_a_warp() {
    let body = "SPIN: atom.acquire.gpu.cas.b32 %r0, [%out+4], 0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra SPIN;
        ld.u32 %r1, [%out]; add.u32 %r1, %r1, 1; st.u32 [%out], %r1; st.release.gpu.u32 [%out+4], 0;";
    Kernel { grid: [2, 1, 1], ..kernel(40, body) }.gives(1, |_| 80);
}

#[test]
fn resident_blocks_wait_for_one_another() {
    let body = "setp.ne.u32 %p0, %t, 0; @%p0 bra PAST; red.add.u32 [%out+4092], 1;
        SPIN: ld.volatile.u32 %r0, [%out+4092]; add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r0, 20; @%p0 bra SPIN;
        PAST: bar.sync 0; ld.volatile.u32 %r0, [%out+4092]; st.u32 [%mine], %r0;";
    Kernel { grid: [20, 1, 1], ..kernel(40, body) }.each(|_| 20);
}

#[test]
fn a_long_loop_without_stores_is_no_deadlock() {
    let body = "mov.u32 %r0, 0; LOOP: ld.volatile.u32 %r1, [%out]; add.u32 %r0, %r0, 1;
        setp.lt.u32 %p0, %r0, 50000; @%p0 bra LOOP; st.u32 [%out], %r0;";
    assert_eq!(kernel(1, body).run()[0], 50_000);
}

#[test]
fn threads_know_their_place_in_three_dimensions() {
    let body = "mov.u32 %r0, %ctaid.z; mov.u32 %r1, %ctaid.y; mad.lo.u32 %r0, %r0, 2, %r1;
        mov.u32 %r1, %tid.z; mad.lo.u32 %r0, %r0, 4, %r1; mov.u32 %r1, %tid.y; mad.lo.u32 %r0, %r0, 3, %r1;
        mad.lo.u32 %r0, %r0, 5, %t; mad.wide.u32 %d0, %r0, 4, %out; mov.u32 %r1, %lanemask_le; st.u32 [%d0], %r1;";
    let places = Kernel { grid: [1, 2, 3], block: [5, 3, 4], ..kernel(0, body) };
    places.gives(360, |index| u32::MAX >> (31 - index % 60 % 32));
}
