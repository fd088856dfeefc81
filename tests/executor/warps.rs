//! Shuffles, votes, barriers and matrix instructions.

use crate::harness::kernel;

/// Runs lines that leave a result in `%r0`.
#[track_caller]
fn each(threads: u32, lines: &str, expected: impl Fn(u32) -> u32) {
    kernel(threads, &format!("{lines}; st.u32 [%mine], %r0;")).each(expected);
}

#[test]
fn shuffles_stay_within_their_segments() {
    each(32, "shfl.sync.up.b32 %r0, %t, 3, 0x1800, -1", |t| if t % 8 >= 3 { t - 3 } else { t });
    each(32, "shfl.sync.down.b32 %r0|%p0, %t, 3, 0x181f, -1; @!%p0 mov.u32 %r0, 99", |t| {
        if t % 8 < 5 { t + 3 } else { 99 }
    });
    each(64, "shfl.sync.bfly.b32 %r0, %t, 5, 31, -1", |t| t ^ 5);
    each(32, "shfl.sync.idx.b32 %r0, %t, 34, 0x101f, -1", |t| t & 16 | 2);
}

#[test]
fn absent_threads_have_arrived_and_vote_no() {
    let early = "setp.eq.u32 %p0, %t, 3; @%p0 st.u32 [%mine], 0xff7; @%p0 exit;";
    each(12, &format!("{early} bar.warp.sync -1; bar.sync 0; vote.sync.ballot.b32 %r0, !%p0, -1"), |_| 0xff7);
    each(12, "setp.lt.u32 %p0, %t, 12; vote.sync.all.pred %p1, %p0, -1; selp.u32 %r0, 1, 0, %p1", |_| 1);
}

#[test]
fn a_shuffle_from_an_absent_thread_gives_garbage() {
    let words = kernel(8, "shfl.sync.idx.b32 %r0, 7, 20, 31, -1; st.u32 [%mine], %r0;").run();
    assert!(words[..8].iter().all(|&word| word != 7 && word != 0));
}

#[test]
fn matches_and_reductions() {
    each(32, "and.b32 %r1, %t, 3; mov.b64 %d0, {0, %r1}; match.any.sync.b64 %r0, %d0, -1", |t| 0x1111_1111 << (t % 4));
    each(40, "shr.u32 %r1, %t, 4; match.all.sync.b32 %r0, %r1, -1", |t| if t < 32 { 0 } else { 0xff });
    each(32, "sub.u32 %r1, %t, 5; redux.sync.min.s32 %r0, %r1, -1", |_| -5i32 as u32);
    let halves = "and.b32 %r1, %t, 16; shl.b32 %r1, 0xffff, %r1; redux.sync.add.u32 %r0, %t, %r1";
    each(32, halves, |t| (t & 16..(t & 16) + 16).sum());
}

#[test]
fn diverged_threads_meet_at_different_instructions() {
    let fork = "and.b32 %r1, %t, 1; setp.eq.u32 %p0, %r1, 0; @%p0 bra EVEN;";
    let shuffles = "shfl.sync.bfly.b32 %r0, %t, 1, 31, -1; bra END; EVEN: shfl.sync.bfly.b32 %r0, 99, 1, 31, -1; END:";
    each(32, &format!("{fork} {shuffles}"), |t| if t % 2 == 0 { t + 1 } else { 99 });
    let barriers = "st.u32 [%mine], %t; barrier.sync 0; mov.u32 %r0, %t; bra END;
        EVEN: barrier.sync 0; ld.u32 %r0, [%mine+4]; END:";
    each(70, &format!("{fork} {barriers}"), |t| t | 1);
}

#[test]
fn barriers_reduce_over_the_block() {
    each(70, "setp.lt.u32 %p0, %t, 50; bar.red.popc.u32 %r0, 0, !%p0", |_| 20);
    each(70, "setp.eq.u32 %p0, %t, 69; bar.red.or.pred %p1, 1, %p0; selp.u32 %r0, 1, 0, %p1", |_| 1);
}

#[test]
fn a_producer_arrives_and_a_consumer_waits() {
    let lines = ".shared .u32 s; mov.u32 %r0, 5; setp.ge.u32 %p0, %t, 32; @%p0 bra PRODUCE;
        bar.sync 1, 64; ld.shared.u32 %r0, [s]; bra END; PRODUCE: st.shared.u32 [s], 5; bar.arrive 1, 64; END:";
    each(64, lines, |_| 5);
}

/// Checks each element of a 16 by 8 result that lanes hold in `%r0` to `%r3`.
#[track_caller]
fn product(lines: &str, element: impl Fn(u32, u32) -> u32) {
    let body = format!("{lines}; mad.wide.u32 %d0, %t, 16, %out; st.v4.u32 [%d0], {{%r0, %r1, %r2, %r3}};");
    kernel(32, &body).gives(128, |i| element(i / 16 + i % 4 / 2 * 8, i / 4 % 4 * 2 + i % 2));
}

#[test]
fn an_integer_product_of_matrices_loaded_by_rows() {
    // Byte `i` of shared memory holds `37 * i`. A is 16 rows of 32 bytes there, and B's 8 columns are A's first rows.
    let lines = ".shared .align 16 .b8 s[512]; mov.u32 %r4, s; mov.u32 %r5, %t;
        FILL: add.u32 %r6, %r4, %r5; mul.lo.u32 %r7, %r5, 37; st.shared.u8 [%r6], %r7; add.u32 %r5, %r5, 32;
        setp.lt.u32 %p0, %r5, 512; @%p0 bra FILL; bar.sync 0;
        and.b32 %r5, %t, 15; and.b32 %r6, %t, 16; mad.lo.u32 %r5, %r5, 32, %r6; add.u32 %r5, %r5, %r4;
        ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r10, %r11, %r12, %r13}, [%r5];
        mma.sync.aligned.m16n8k32.row.col.s32.s8.u8.s32 {%r0, %r1, %r2, %r3}, {%r10, %r11, %r12, %r13}, {%r10, %r12},
            {1, 1, 1, 1}";
    let byte = |row: u32, k: u32| (37 * (32 * row + k)) as u8;
    let term = |row, column, k| i32::from(byte(row, k) as i8) * i32::from(byte(column, k));
    product(lines, |row, column| (1 + (0..32).map(|k| term(row, column, k)).sum::<i32>()) as u32);
}

#[test]
fn a_half_precision_product() {
    // Each lane holds the pair (lane, 1) in every fragment, and twice that in the lower rows of A.
    let lines = "cvt.rn.f32.u32 %r4, %t; cvt.rn.f16x2.f32 %r4, 1.0, %r4; add.f16x2 %r5, %r4, %r4;
        mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%r0, %r1, %r2, %r3}, {%r4, %r5}, {%r4}, {0, 0, 0, 0}";
    let dot = |row: u32, column: u32| (0..4).map(|k| (4 * row + k) * (4 * column + k) + 1).sum::<u32>();
    product(lines, |row, column| (((1 + row / 8) * dot(row % 8, column)) as f32).to_bits());
}

#[test]
fn a_matrix_is_loaded_transposed() {
    let lines = ".shared .align 16 .b8 s[128]; mov.u32 %r4, s; mad.lo.u32 %r5, %t, 4, %r4;
        mad.lo.u32 %r6, %t, 0x20002, 0x10000; st.shared.u32 [%r5], %r6; bar.sync 0; mad.lo.u32 %r5, %t, 16, %r4;
        ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%r0}, [%r5]";
    each(32, lines, |t| (t % 4 * 16 + t / 4) * 0x1_0001 + 0x8_0000);
}
