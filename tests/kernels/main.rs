//! Runs the kernel suite: every way to build each kernel, on every case and several schedules.
//!
//! nvcc's PTX of the same sources checks the executor and the host references, and shares no code with the translator.

#[path = "../common/mod.rs"]
mod common;
mod launcher;
#[macro_use]
mod suite;

use rdna2ptx::device::Cpu;
use suite::{Build, KERNELS, Kernel};

fn named(name: &str) -> Kernel {
    *KERNELS.iter().find(|kernel| kernel.name == name).unwrap()
}

fn check(kernel: Kernel, build: Build<'_>) {
    for (index, case) in (0..).zip(kernel.cases()) {
        for seed in [None, Some(2 * index + 1), Some(2 * index + 2)] {
            if let Err(error) = kernel.check(common::open_with_schedule(seed), build, &case) {
                panic!("{}, {case}, schedule {seed:?}: {error}", kernel.name);
            }
        }
    }
}

macro_rules! tests {
    ($($family:ident :: $name:ident: $($block:expr),+;)*) => {$(
        mod $name {
            use super::*;
            tests!($name, nvcc, code, Build::Ptx(named(stringify!($name)).nvcc_ptx));
            tests!($name, specialized, code, Build::Specialized { optimize: true });
            tests!($name, specialized_lockstep, code, Build::Specialized { optimize: false });
            tests!($name, standalone, code, Build::Standalone { optimize: true });
            tests!($name, standalone_lockstep, code, Build::Standalone { optimize: false });
            tests!($name, gfx1100, gfx1100, Build::Specialized { optimize: true });
            tests!($name, gfx1200, gfx1200, Build::Standalone { optimize: true });
        }
    )*};
    ($name:ident, $test:ident, $code:ident, $build:expr) => {
        #[test]
        fn $test() {
            let kernel = named(stringify!($name));
            check(kernel.with_code(kernel.$code), $build);
        }
    };
}
with_kernels!(tests);

#[test]
fn every_source_is_in_the_suite() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kernels")).unwrap();
    let mut sources: Vec<_> =
        files.filter_map(|file| file.unwrap().file_name().to_str()?.strip_suffix(".cu").map(String::from)).collect();
    let mut listed: Vec<_> = KERNELS.iter().map(|kernel| kernel.name).collect();
    sources.sort();
    listed.sort();
    assert_eq!(sources, listed);
}

#[test]
fn a_wrong_result_is_noticed() {
    let saxpy = &KERNELS[0];
    let wrong = saxpy.nvcc_ptx.replace("fma.rn.f32", "// ").replace("st.global.f32", "// ");
    let error = saxpy.check(Box::new(Cpu::new()), Build::Ptx(&wrong), &saxpy.benchmark(1)).err().unwrap();
    assert!(error.to_string().starts_with("argument 3["), "{error}");
}
