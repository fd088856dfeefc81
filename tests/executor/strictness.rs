//! Each thing that the executor refuses.

use rdna2ptx::device::{Cpu, Device};

use crate::harness::{HEADER, Kernel, kernel};

#[test]
fn a_fault_names_its_line_block_and_thread() {
    let faulty = Kernel { grid: [3, 1, 1], ..kernel(40, "setp.eq.u32 %p0, %n, 113;\n@%p0 trap;") };
    let line = 1 + faulty.text().lines().position(|line| line.contains("trap")).unwrap();
    faulty.fails(&format!("trap, at line {line} `@%p0 trap;`, in block [2, 0, 0], thread [33, 0, 0]"));
}

#[test]
fn bad_accesses() {
    for (body, message) in [
        ("ld.u32 %r0, [%out+2];", "is misaligned"),
        ("ld.v4.u32 {%r0, %r1, %r2, %r3}, [%out+8];", "load of 16 bytes"),
        ("st.u8 [%out+4096], 0;", "out of range of the 4096 global bytes"),
        ("ld.u8 %r0, [%out+-1];", "out of range"),
        ("ld.global.u8 %r0, [0];", "no such memory"),
        (".shared .u32 s; ld.shared.u32 %r0, [s+4];", "out of range of the 4 shared bytes"),
        (".shared .u32 s; ld.shared.u32 %r0, [0];", "out of range"),
        (".shared .u32 s; mov.u64 %d0, s; ld.u32 %r0, [%d0];", "no such memory"),
        (".shared .u32 s; cvta.shared.u64 %d0, s; ld.global.u32 %r0, [%d0];", "no such memory"),
        (".local .u32 l; st.local.u32 [l+4], 0;", "out of range of the 4 local bytes"),
        (".local .u32 l; cvta.local.u64 %d0, l; red.add.u32 [%d0], 1;", "not in global or shared"),
        ("ld.param.v2.u64 {%d0, %d1}, [out];", "leaves the 8 bytes of parameter `out`"),
        ("mov.u64 %d0, out; ld.param.u32 %r0, [%d0+8];", "out of range of the 8 param bytes"),
    ] {
        kernel(1, body).fails(message);
    }
    Kernel { module: ".const .u32 c;", ..kernel(1, "cvta.const.u64 %d0, c; st.u32 [%d0], 1;") }.fails("read-only");
}

#[test]
fn threads_that_disagree() {
    let matrix = "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%r0, %r1}, {0}, {0}, {0, 0};";
    for (threads, body, message) in [
        (32, "@%p0 bra.uni END; END:", "`.uni`"),
        (32, "@%p0 ret.uni;", "`.uni`"),
        (2, "t: .branchtargets A, B; brx.idx.uni %t, t; A: B:", "`.uni`"),
        (32, "t: .branchtargets A; brx.idx %t, t; A:", "index 1 is past the 1 targets"),
        (32, "bar.warp.sync 0xffff;", "not in its member mask 0x0000ffff"),
        (32, "@%p0 bra A; bar.sync 0; bra B; A: bar.sync 0; B:", "different aligned barriers"),
        (64, "setp.lt.u32 %p0, %t, 32; @%p0 bra A; bar.sync 0; bra B; A: bar.sync 0; B:", "different aligned"),
        (32, "bar.sync 16;", "below 16"),
        (32, "bar.sync 0, 33;", "multiple of 32"),
        (31, matrix, "all 32 threads"),
    ] {
        kernel(threads, &format!("setp.eq.u32 %p0, %t, 0; {body}")).fails(message);
    }
}

#[test]
fn deadlocks() {
    for (body, message) in [
        ("@%p0 bar.warp.sync -1; @!%p0 barrier.sync 0;", "never come"),
        ("@%p0 vote.sync.any.pred %p1, %p0, -1; @!%p0 bar.warp.sync -1;", "never come"),
        ("shr.u32 %r0, %t, 5; bar.sync %r0;", "never come"),
        ("SPIN: bra SPIN;", "can never end"),
        ("SPIN: bar.sync 0; ld.volatile.u32 %r0, [%out]; setp.eq.u32 %p1, %r0, 0; @%p1 bra SPIN;", "can never end"),
    ] {
        let body = format!("setp.eq.u32 %p0, %t, 0; {body}");
        let stuck = Kernel { grid: [2, 1, 1], ..kernel(64, &body) };
        stuck.fails(message);
        assert!(
            stuck.scheduled().all(|result| result.is_err_and(|error| error.to_string().contains(message))),
            "{body}"
        );
    }
}

#[test]
fn bad_calls() {
    let module = ".func f() { call f; }";
    Kernel { module, ..kernel(1, "call f;") }.fails("stack overflows");
    Kernel { module, ..kernel(1, "call f, (%t);") }.fails("does not match");
    Kernel { module: ".extern .func __assertfail();", ..kernel(1, "call __assertfail;") }.fails("trap");
    kernel(1, "p: .callprototype _ (); call %out, p;").fails("not the address of a function");
}

#[test]
fn launches_past_the_limits() {
    let empty = kernel(64, "");
    Kernel { block: [1, 1, 65], ..empty }.fails("outside the limits");
    Kernel { block: [33, 32, 1], ..empty }.fails("more than 1024 threads");
    Kernel { grid: [1, 65_536, 1], ..empty }.fails("outside the limits");
    Kernel { grid: [0, 1, 1], ..empty }.fails("outside the limits");
    Kernel { attributes: ".reqntid 32, 2", ..empty }.fails("`.reqntid`");
    Kernel { attributes: ".maxntid 32", ..empty }.fails("`.maxntid`");
    Kernel { shared: 228 << 10, ..empty }.fails("bytes of shared memory");
    kernel(1, ".shared .b8 s[49153];").fails("48 KiB");
}

#[test]
fn text_that_is_not_understood() {
    for (body, message) in [
        ("frob.u32 %r0, 1;", "`frob.u32 %r0, 1;`: the instruction `frob` is not supported"),
        ("add.frob.u32 %r0, 1, 1;", "`.frob` is not supported"),
        ("add.rz.f16 %h0, %h0, %h0;", "`.rz` is not supported"),
        ("fma.f32 %r0, %r0, %r0, %r0;", "needs .rn"),
        ("cvt.sat.s32.u16 %r0, %h0;", "nothing can saturate"),
        ("add.u32 %r0, 1;", "too few operands"),
        ("add.u32 %r0, 1, 1, 1;", "too many operands"),
        ("add.u32 %r0, %d0, 1;", "`%d0` is .b64, which does not fit .u32"),
        (".reg .f32 f; add.u32 %r0, f, 1;", "does not fit"),
        ("add.u32 %r24, 1, 1;", "`%r24` is not defined"),
        ("ld.global.u32 %r0, [%r0];", "does not fit .u64"),
        ("bra NOWHERE;", "no label `NOWHERE`"),
        (".local .u32 l[2][];", "first length"),
        ("A: A:", "defined twice"),
        ("add.u32 %r0 1, 1;", "expected `,` or `;`"),
    ] {
        kernel(1, body).fails(message);
    }
}

#[test]
fn damaged_text_is_refused_or_accepted_but_never_panics() {
    let text = format!(
        "{HEADER}.global .u64 v[2] = {{1, generic(v)+8}}; /* c */ .func (.reg .b32 y) f(.param .b32 x) {{ ld.param.b32 y, [x]; }}
        .entry k(.param .align 8 .b8 p[8]) .maxntid 32 {{ .reg .b32 r<2>; .reg .pred q; .param .b32 a; L: mov.b32 r0, 0f3f800000;
        call (r1), f, (a); setp.lt.f32 q, r0, 1e-3; @!q bra L; st.global.v2.b32 [v+8], {{r0, r1}}; }}"
    );
    let verify = |text: &str| {
        let mut cpu = Cpu::new();
        cpu.load(text).and_then(|module| cpu.verify(module))
    };
    verify(&text).unwrap();
    let mut refused = 0;
    for at in 0..text.len() {
        let (before, after) = (&text[..at], &text[at + 1..]);
        let variants = ["", "é", "{", "}", "\"", "0", "-", "/*", ".", ";"].map(|new| format!("{before}{new}{after}"));
        refused += variants.iter().map(String::as_str).chain([before]).filter(|text| verify(text).is_err()).count();
    }
    assert!(refused > 5 * text.len());
}
