//! Times the kernel suite against nvcc's builds of the same sources, and checks the result of each timed launch.
//!
//! nvcc's side is compiled here, because a driver rejects PTX from a newer toolkit.

use std::process::Command;

use rayon::prelude::*;
use rdna2ptx::device::{Cpu, Cuda, Device, Launcher, Stats};

use crate::suite::{self, Build, Case, KERNELS, Kernel, Result};
use crate::{Check, Outcome};

/// A column's title, the code object, and how it is translated.
type Column = (&'static str, fn(&Kernel) -> &'static [u8], Build<'static>);

const COLUMNS: [Column; 5] = [
    ("gfx1030", |kernel| kernel.code, Build::Specialized { optimize: true }),
    ("gfx1100", |kernel| kernel.gfx1100, Build::Specialized { optimize: true }),
    ("gfx1200", |kernel| kernel.gfx1200, Build::Specialized { optimize: true }),
    ("no promise", |kernel| kernel.code, Build::Standalone { optimize: true }),
    ("lockstep", |kernel| kernel.code, Build::Specialized { optimize: false }),
];

pub fn time_kernels(check: &Check) -> Result<Vec<Outcome>> {
    let mut launcher = open_launcher(check)?;
    let (sm, unit) = (launcher.device().sm(), if check.stand_in { "instructions issued" } else { "microseconds" });
    println!("{}; nvcc's cost in {unit}, and ours as a multiple of it", launcher.device().name());
    println!("{:16}{:>12}{}", "kernel", "nvcc", COLUMNS.map(|column| format!("{:>12}", column.0)).concat());

    let scale = check.scale.unwrap_or(if check.stand_in { 4 } else { 4096 }).into();
    let prepare =
        |kernel| (kernel, compile_native(check, kernel, sm).map_err(|e| e.to_string()), kernel.benchmark(scale));
    let inputs: Vec<_> = KERNELS.par_iter().filter(|kernel| kernel.name.contains(&check.filter)).map(prepare).collect();
    let (mut ratios, mut outcomes) = (COLUMNS.map(|_| Vec::new()), Vec::new());
    for (kernel, ptx, case) in inputs {
        let mut time_kernel = || {
            let native = measure_cost(check, &mut launcher, kernel, Build::Ptx(&ptx.clone()?), &case)?;
            let mut line = format!("{:16}{native:12.1}", kernel.name);
            for ((title, get_code, build), ratios) in COLUMNS.into_iter().zip(&mut ratios) {
                let cost = measure_cost(check, &mut launcher, &kernel.with_code(get_code(kernel)), build, &case);
                ratios.push(cost.map_err(|error| format!("{title}: {error}"))? / native);
                line += &format!("{:12.2}", ratios[ratios.len() - 1]);
            }
            println!("{line}");
            Result::Ok(())
        };
        outcomes.push(time_kernel().map_err(|error| format!("{}, {case}: {error}", kernel.name)));
    }
    let means = ratios.map(|ratios| format!("{:12.2}", suite::geometric_mean(&ratios)));
    println!("{:28}{}", "geometric mean", means.concat());
    Ok(outcomes)
}

fn open_launcher(check: &Check) -> Result<Launcher<'static>> {
    let device: Box<dyn Device> = if check.stand_in { Box::new(Cpu::new()) } else { Box::new(Cuda::open()?) };
    Ok(Launcher::new(device))
}

/// Returns the lowest cost of `check.repeats` launches.
fn measure_cost(check: &Check, gpu: &mut Launcher<'_>, kernel: &Kernel, build: Build<'_>, case: &Case) -> Result<f64> {
    let (program, mut best) = (kernel.load(gpu, build, case)?, f64::INFINITY);
    for _ in 0..check.repeats {
        let Stats { microseconds, issued, .. } = case.run(gpu, program, kernel.name)?;
        best = best.min(microseconds.or(issued.map(|count| count as f64)).ok_or("no cost was measured")?);
    }
    Ok(best)
}

fn compile_native(check: &Check, kernel: &Kernel, sm: u32) -> Result<String> {
    let directory = tempfile::tempdir()?;
    let [header, source, ptx] = ["compat.h", "kernel.cu", "kernel.ptx"].map(|name| directory.path().join(name));
    std::fs::write(header, suite::COMPAT_HEADER)?;
    std::fs::write(&source, kernel.source)?;
    suite::tool(Command::new(&check.nvcc).args(["-ptx", &format!("-arch=sm_{sm}"), "-o"]).args([&ptx, &source]))?;
    Ok(std::fs::read_to_string(ptx)?)
}
