//! The quality of our code beside nvcc's on the kernel suite.
//!
//! `tests/outside/run bench [BUILD...] [KERNEL...]` supplies ptxas, nvdisasm and the wave64 build, and runs this. The
//! PTX and SASS of both sides stay in `target/tmp/quality` to be read, with a chart.

mod chart;
mod sass;
#[path = "../../tests/kernels/suite/mod.rs"]
mod suite;

use std::fs;
use std::process::ExitCode;

use rdna2ptx::device::Cpu;
use rdna2ptx::{Options, translate};
use sass::Sass;
use suite::{Build, Kernel, Result};

const SM: u32 = 90;
const FILES: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/quality");
const BUILDS: [&str; 4] = ["gfx1030", "gfx1100", "gfx1200", "wave64"];
const COLUMNS: [&str; 7] = ["issued", "no promise", "SASS", "whole SASS", "registers", "ptxas time", "no promise"];

/// The kernels that spend their time in a loop, each with an instruction that marks the work of its source's trips.
const HOT_LOOPS: [(&str, &str); 16] = [
    ("copy4", "STG"),
    ("particles", "FSETP"),
    ("matmul", "FFMA"),
    ("reduce_shared", "LDG"),
    ("reduce_shuffle", "LDG"),
    ("scan", "BAR."),
    ("histogram", "ATOMS"),
    ("nbody", "MUFU"),
    ("softmax", "STG"),
    ("hash_set", "ATOMG"),
    ("spmv", "FFMA"),
    ("mandelbrot", "FSETP"),
    ("binary_search", "LDG"),
    ("median", "LDL"),
    ("hash64", "LDG"),
    ("horner_f64", "DFMA"),
];

/// One PTX instruction stands for a whole integer division, so what this kernel issues says nothing of its cost.
const HIDES_WORK: &str = "divide_int";

type Ratios = [f64; COLUMNS.len()];

fn main() -> ExitCode {
    // Cargo passes `--bench`.
    let words: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let (builds, names): (Vec<_>, Vec<_>) = words.into_iter().partition(|word| BUILDS.contains(&&**word));
    let wanted = BUILDS.into_iter().filter(|build| builds.is_empty() || builds.iter().any(|name| name == build));
    let errors =
        wanted.filter_map(|build| code_quality(build, &names).err()).inspect(|error| eprintln!("error: {error}"));
    ExitCode::from(errors.count().min(1) as u8)
}

fn code_quality(build: &str, names: &[String]) -> Result<()> {
    fs::create_dir_all(FILES)?;
    let print =
        |name: &str, ratios: Ratios| println!("{name:28}{}", ratios.map(|ratio| format!("{ratio:12.2}")).concat());
    println!("\n{:28}{}", format!("{build} / nvcc, sm_{SM}"), COLUMNS.map(|column| format!("{column:>12}")).concat());
    let mut rows = Vec::new();
    for kernel in suite::select(names)? {
        let code = match build {
            "gfx1030" => kernel.code,
            "gfx1100" => kernel.gfx1100,
            "gfx1200" => kernel.gfx1200,
            _ => {
                let folder =
                    std::env::var("WAVE64").map_err(|_| "WAVE64 must name a build; tests/outside/run sets it")?;
                fs::read(format!("{folder}/{}.co", kernel.name))?.leak()
            }
        };
        let ratios = measure(build, &kernel.with_code(code)).map_err(|error| format!("{}: {error}", kernel.name))?;
        print(kernel.name, ratios);
        rows.push((kernel.name, ratios));
    }
    let means = |without: &str| {
        let column =
            |index: usize| rows.iter().filter(|row| row.0 != without).map(|row| row.1[index]).collect::<Vec<_>>();
        std::array::from_fn(|index| suite::geometric_mean(&column(index)))
    };
    print("geometric mean", means(""));
    print(&format!("the same without {HIDES_WORK}"), means(HIDES_WORK));
    let bars: Vec<_> = rows.iter().map(|&(name, ratios)| (name, [ratios[0], ratios[2]])).collect();
    Ok(fs::write(format!("{FILES}/{build}.svg"), chart::draw(&bars))?)
}

/// Ours over nvcc's, for each column.
fn measure(build: &str, kernel: &Kernel) -> Result<Ratios> {
    let (case, name) = (kernel.benchmark(1), kernel.name);
    let issued = |build| {
        Result::Ok(kernel.check(Box::new(Cpu::new()), build, &case)?.issued.ok_or("nothing was counted")? as f64)
    };
    let (nvcc_issued, nvcc) =
        (issued(Build::Ptx(kernel.nvcc_ptx))?, Sass::assemble(&format!("{name}.nvcc"), kernel.nvcc_ptx)?);
    let assemble = |side: &str, options: &Options| {
        Sass::assemble(&format!("{name}.{build}{side}"), &translate(&kernel.code_object()?, options)?.ptx)
    };
    let plain = Options { sm: SM, ..Options::default() };
    // The promises that the launcher makes for this case.
    let promised = Options {
        block: Some(case.block),
        align: 16,
        disjoint: true,
        dynamic_lds: Some(case.shared),
        observers: rdna2ptx::Observers::None,
        ..plain.clone()
    };
    let (ours, unpromised) = (assemble("", &promised)?, assemble(".no-promise", &plain)?);
    if ours.spilled > nvcc.spilled {
        println!("{name} spills {} bytes, and nvcc's build {}", ours.spilled, nvcc.spilled);
    }
    let whole = ours.size() / nvcc.size();
    let hot = |marker| Some(ours.per_trip(marker)? / nvcc.per_trip(marker)?);
    let sass = HOT_LOOPS.iter().find(|hot| hot.0 == name).map_or(Some(whole), |&(_, marker)| hot(marker));
    Ok([
        issued(Build::Specialized { optimize: true })? / nvcc_issued,
        issued(Build::Standalone { optimize: true })? / nvcc_issued,
        sass.unwrap_or(whole),
        whole,
        ours.registers / nvcc.registers,
        ours.seconds / nvcc.seconds,
        unpromised.seconds / nvcc.seconds,
    ])
}

/// The CPU time of all the programs that have been run.
fn children_seconds() -> Result<f64> {
    // Fields 16 and 17, counted from the end of field 2, which is a name that may hold spaces.
    let stat = fs::read_to_string("/proc/self/stat")?;
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    fields.skip(13).take(2).map(|ticks| Ok(ticks.parse::<f64>()? / 100.0)).sum()
}
