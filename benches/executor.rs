//! Prints how many warp instructions a second the CPU executor issues on one core, and how fast it loads a module.

use std::error::Error;
use std::fmt::Write;
use std::time::Instant;

use rdna2ptx::device::{Cpu, Device, Dispatch};

const HEADER: &str = ".version 8.0\n.target sm_80\n.address_size 64\n";
const BLOCK: u32 = 256;

/// A name, the number of blocks, the trips of the loop, and its body.
const KERNELS: [(&str, u32, u32, &str); 6] = [
    (
        "streaming",
        4096,
        1,
        "ld.global.f32 %f0, [%rd0]; ld.global.f32 %f1, [%rd0+4]; fma.rn.f32 %f0, %f0, %f2, %f1; st.global.f32 [%rd0], %f0;",
    ),
    (
        "32-bit hashing",
        64,
        1000,
        "mul.lo.u32 %r2, %r0, 0x85ebca6b; mul.hi.u32 %r3, %r0, 0xc2b2ae35; shr.u32 %r4, %r2, 13; xor.b32 %r2, %r2, %r4;
         add.u32 %r0, %r2, %r3;",
    ),
    (
        "64-bit hashing",
        64,
        1000,
        "shr.u64 %rd2, %rd1, 31; xor.b64 %rd1, %rd1, %rd2; mul.lo.u64 %rd1, %rd1, 0x94d049bb133111eb; add.u64 %rd1, %rd1, %rd0;",
    ),
    (
        "shared tiles",
        64,
        500,
        "st.shared.f32 [%r1], %f0; bar.sync 0; ld.shared.f32 %f1, [tile+4]; ld.shared.f32 %f3, [%r1];
         fma.rn.f32 %f0, %f1, %f2, %f3; mul.f32 %f0, %f0, %f2; bar.sync 0;",
    ),
    (
        "divergent branches",
        64,
        500,
        "and.b32 %r2, %r0, 1; setp.eq.u32 %p1, %r2, 0; @%p1 bra EVEN; mad.lo.u32 %r0, %r0, 3, 1; bra DONE;
         EVEN: shr.u32 %r0, %r0, 1; DONE:",
    ),
    (
        "shuffles and f64",
        64,
        500,
        "shfl.sync.bfly.b32 %r2, %r0, 1, 31, -1; add.u32 %r0, %r0, %r2; fma.rn.f64 %fd0, %fd0, 0.5, 1.0;
         mul.f64 %fd0, %fd0, 0.75;",
    ),
];

fn entry(name: &str, trips: u32, body: &str) -> String {
    format!(
        ".entry {name}(.param .u64 data) {{
        .reg .b32 %r<5>, %i; .reg .b64 %rd<3>; .reg .f32 %f<4>; .reg .f64 %fd0; .reg .pred %p<2>;
        .shared .align 4 .b8 tile[1024];
        mov.u32 %r1, %tid.x; mov.u32 %r2, %ctaid.x; mad.lo.u32 %r0, %r2, {BLOCK}, %r1;
        ld.param.u64 %rd0, [data]; mul.wide.u32 %rd1, %r0, 4; add.u64 %rd0, %rd0, %rd1;
        mov.u32 %r2, tile; mad.lo.u32 %r1, %r1, 4, %r2;
        mov.f32 %f0, 1.0; mov.f32 %f2, 1.0; mov.f64 %fd0, 1.0; mov.u32 %i, 0;
        LOOP: {body}
        add.u32 %i, %i, 1; setp.lt.u32 %p0, %i, {trips}; @%p0 bra LOOP;
        ret;\n}}\n"
    )
}

/// Millions of instructions a second: the best of three launches.
fn rate(mut cpu: Cpu, blocks: u32, ptx: &str) -> Result<f64, Box<dyn Error>> {
    let (module, zeros) = (cpu.load(ptx)?, vec![0; 4 * (blocks * BLOCK + 1) as usize]);
    let data = cpu.alloc(zeros.len())?;
    cpu.write(data, &zeros)?;
    let params = &[data.to_le_bytes().to_vec()];
    let dispatch = Dispatch { entry: "k", grid: [blocks, 1, 1], block: [BLOCK, 1, 1], shared: 0, params };
    let mut best = 0f64;
    for _ in 0..3 {
        let start = Instant::now();
        let issued = cpu.launch(module, &dispatch)?.issued.unwrap_or(0);
        best = best.max(issued as f64 / start.elapsed().as_secs_f64() / 1e6);
    }
    Ok(best)
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("{:20} {:>8} {:>10}   (millions of warp instructions a second)", "kernel", "plain", "scheduled");
    for (name, blocks, trips, body) in KERNELS {
        let ptx = format!("{HEADER}{}", entry("k", trips, body));
        let (plain, scheduled) = (rate(Cpu::new(), blocks, &ptx)?, rate(Cpu::with_schedule(1), blocks / 8, &ptx)?);
        println!("{name:20} {plain:8.1} {scheduled:10.1}");
    }

    let (mut large, body) = (HEADER.to_string(), "mad.lo.u32 %r0, %r1, %r2, 12345;\n".repeat(1000));
    for index in 0..1000 {
        write!(large, "{}", entry(&format!("k{index}"), 1, &body))?;
    }
    let (mut cpu, start) = (Cpu::new(), Instant::now());
    let module = cpu.load(&large)?;
    println!("loading {} lines: {:.0?}", large.lines().count(), start.elapsed());
    let start = Instant::now();
    cpu.verify(module)?;
    println!("decoding all of them: {:.0?}", start.elapsed());
    Ok(())
}
