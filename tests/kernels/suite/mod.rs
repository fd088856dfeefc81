//! The kernel suite: every kernel with its builds, launch shapes, inputs and expected results.
//!
//! The tests, the benchmark and the GPU check all include this module.

// Each of the three uses a different part.
#![allow(dead_code)]

mod arithmetic;
mod case;
mod cooperative;
mod irregular;
mod regular;
mod setup;

use std::borrow::Cow;
use std::error::Error;
use std::path::Path;

use rdna2ptx::container::CodeObject;
use rdna2ptx::device::{Device, Launcher, ProgramId, Stats};
use rdna2ptx::{Observers, Options, translate};

pub use case::Case;
use setup::Setup;

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The header that every source includes.
pub const COMPAT_HEADER: &str = include_str!("../compat.h");

/// Calls a macro with every kernel and its blocks. The first block is the usual choice, which benchmarks use. The
/// others are no multiple of 32 wherever the kernel allows it.
macro_rules! with_kernels {
    ($callback:ident) => {
        $callback! {
            regular::saxpy: [256, 1, 1], [50, 1, 1], [1, 1, 1];
            regular::copy4: [128, 1, 1], [33, 1, 1];
            regular::stencil: [32, 8, 1], [7, 5, 1];
            regular::laplace3d: [8, 8, 4], [5, 3, 3];
            regular::sobel: [32, 8, 1], [13, 3, 1];
            regular::blend: [256, 1, 1], [100, 1, 1];
            regular::particles: [128, 1, 1], [45, 1, 1];
            cooperative::matmul: [16, 16, 1];
            cooperative::transpose: [32, 8, 1];
            cooperative::reduce_shared: [256, 1, 1], [100, 1, 1];
            cooperative::reduce_shuffle: [256, 1, 1], [96, 1, 1];
            cooperative::scan: [256, 1, 1], [77, 1, 1], [1024, 1, 1];
            cooperative::bitonic_sort: [128, 1, 1], [50, 1, 1];
            cooperative::histogram: [256, 1, 1], [70, 1, 1];
            cooperative::fir: [128, 1, 1], [37, 1, 1];
            cooperative::nbody: [64, 1, 1], [40, 1, 1];
            cooperative::softmax: [32, 4, 1], [32, 1, 1];
            irregular::compact: [256, 1, 1], [96, 1, 1];
            irregular::hash_set: [128, 1, 1], [31, 1, 1];
            irregular::spmv: [128, 1, 1], [63, 1, 1];
            irregular::mandelbrot: [16, 16, 1], [9, 5, 1];
            irregular::binary_search: [256, 1, 1], [65, 1, 1];
            irregular::median: [128, 1, 1], [20, 1, 1];
            irregular::tables: [256, 1, 1], [17, 1, 1];
            arithmetic::hash64: [128, 1, 1], [90, 1, 1];
            arithmetic::horner_f64: [256, 1, 1], [48, 1, 1];
            arithmetic::divide_f32: [256, 1, 1], [75, 1, 1];
            arithmetic::normalize_f64: [256, 1, 1], [60, 1, 1];
            arithmetic::divide_int: [128, 1, 1], [43, 1, 1];
        }
    };
}

macro_rules! table {
    ($($family:ident :: $name:ident: $($block:expr),+;)*) => {
        pub const KERNELS: &[Kernel] = &[$(Kernel {
            name: stringify!($name),
            source: include_str!(concat!("../", stringify!($name), ".cu")),
            nvcc_ptx: include_str!(concat!("../nvcc/", stringify!($name), ".ptx")),
            code: include_bytes!(concat!("../gfx1030/", stringify!($name), ".co")),
            gfx1100: include_bytes!(concat!("../gfx1100/", stringify!($name), ".co")),
            gfx1200: include_bytes!(concat!("../gfx1200/", stringify!($name), ".co")),
            blocks: &[$($block),+],
            make: $family::$name,
        }),*];
    };
}
with_kernels!(table);

#[derive(Clone, Copy)]
pub struct Kernel {
    pub name: &'static str,
    pub source: &'static str,
    pub nvcc_ptx: &'static str,
    /// The code object that runs: gfx1030's, unless it is replaced with one of the next two.
    pub code: &'static [u8],
    pub gfx1100: &'static [u8],
    pub gfx1200: &'static [u8],
    blocks: &'static [[u32; 3]],
    make: fn(&mut Setup) -> Case,
}

/// Which code runs.
#[derive(Clone, Copy)]
pub enum Build<'a> {
    /// The code object through the launcher, which makes every promise that it can.
    Specialized { optimize: bool },
    /// PTX translated beforehand with no promises.
    Standalone { optimize: bool },
    /// Another compiler's PTX.
    Ptx(&'a str),
}

impl Kernel {
    pub fn with_code(self, code: &'static [u8]) -> Self {
        Self { code, ..self }
    }

    /// A case for each block with aligned buffers, and again with buffers only as aligned as their type demands.
    pub fn cases(&self) -> impl Iterator<Item = Case> {
        let shapes = self.blocks.iter().flat_map(|&block| [(block, false), (block, true)]);
        (0..).zip(shapes).map(|(seed, (block, skewed))| (self.make)(&mut Setup::new(seed, block, 1)).skewed(skewed))
    }

    /// The usual launch, on about `scale` times the work of a test.
    pub fn benchmark(&self, scale: usize) -> Case {
        (self.make)(&mut Setup::new(0, self.blocks[0], scale))
    }

    /// The checked-in code object, or the one in the directory that `RDNA2PTX_KERNELS` names.
    pub fn code_object(&self) -> Result<CodeObject<'static>> {
        let bytes = match std::env::var_os("RDNA2PTX_KERNELS") {
            None => Cow::Borrowed(self.code),
            Some(directory) => {
                let path = Path::new(&directory).join(self.name).with_extension("co");
                std::fs::read(&path).map_err(|error| format!("{}: {error}", path.display()))?.into()
            }
        };
        Ok(CodeObject::parse(&bytes)?.into_owned())
    }

    pub fn load(&self, launcher: &mut Launcher<'_>, build: Build<'_>, case: &Case) -> Result<ProgramId> {
        Ok(match build {
            Build::Specialized { optimize } => {
                launcher.set_optimize(optimize);
                launcher.set_disjoint(true);
                launcher.set_observers(Observers::None);
                launcher.add_object(self.code_object()?)
            }
            Build::Standalone { optimize } => {
                let object = self.code_object()?;
                let options = Options { sm: launcher.device().sm(), optimize, ..Options::default() };
                let mut module = translate(&object, &options)?;
                // Code that uses every lane of a wave needs to be told of a block that does not fill one.
                let threads: u32 = case.block.iter().product();
                if module.kernels.iter().any(|launch| !threads.is_multiple_of(launch.block_multiple.max(1))) {
                    module = translate(&object, &Options { block: Some(case.block), ..options })?;
                }
                launcher.add_ptx(&module.ptx)?
            }
            Build::Ptx(ptx) => launcher.add_ptx(ptx)?,
        })
    }

    /// Runs a case on a fresh device, and compares its buffers with the host's.
    pub fn check(&self, device: Box<dyn Device>, build: Build<'_>, case: &Case) -> Result<Stats> {
        let mut launcher = Launcher::new(device);
        let program = self.load(&mut launcher, build, case)?;
        case.run(&mut launcher, program, self.name)
    }
}

/// The kernels named on the command line, or all of them.
pub fn select(names: &[String]) -> Result<Vec<&'static Kernel>> {
    if names.is_empty() {
        return Ok(KERNELS.iter().collect());
    }
    let find = |name| KERNELS.iter().find(|kernel| kernel.name == name).ok_or(format!("no kernel {name:?}").into());
    names.iter().map(find).collect()
}

pub fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}

/// Runs an outside tool, and gives what it printed on both streams.
pub fn tool(command: &mut std::process::Command) -> Result<String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = command.output().map_err(|error| format!("cannot run {name}: {error}"))?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() { Ok(text) } else { Err(format!("{name} failed: {text}").into()) }
}
