//! What lies behind the parsers: translating a code object, and running the result.

use std::{env, fs, path::Path};

use fastrand::Rng;
use rdna2ptx::container::{ArgKind, CodeObject};
use rdna2ptx::device::{Argument, Cpu, Device, DeviceError, LaunchError, Launcher, Request};
use rdna2ptx::{Options, translate};

use crate::harness;
use crate::mutate::pick;

/// An executor on which any program ends soon.
pub fn executor(rng: &mut Rng) -> Cpu {
    (if rng.bool() { Cpu::new() } else { Cpu::with_schedule(rng.u64(..)) }).with_budget(20_000)
}

/// One kernel is refused for a reason of its own, or gives valid PTX. `FUZZ_KEEP` names a folder to leave that in.
pub fn translate_and_run(rng: &mut Rng, object: CodeObject<'_>, kernel: usize) -> &'static str {
    let Some(kernel) = object.kernels.get(kernel).cloned() else { return "without kernels" };
    let block = kernel.required_block.unwrap_or([kernel.max_block_size.min(*pick(rng, &[7, 32, 70])), 1, 1]);
    let options = Options {
        kernel: Some(kernel.name.clone()),
        sm: *pick(rng, &[75, 90, 120]),
        block: rng.bool().then_some(block),
        optimize: rng.u8(..4) != 0,
        annotate: rng.bool(),
        ..Options::default()
    };
    let ptx = match translate(&object, &options) {
        Ok(module) => module.ptx,
        Err(error) if error.to_string().contains("a fault of rdna2ptx") => panic!("{error}"),
        Err(_) => return "refused by the translator",
    };
    if let Some(folder) = env::var_os("FUZZ_KEEP") {
        fs::write(Path::new(&folder).join(format!("{}.ptx", harness::seed())), &ptx).unwrap();
    }
    let mut cpu = Cpu::new();
    match cpu.load(&ptx) {
        Err(error) if error.to_string().contains("cannot allocate") => return "too large to load",
        module => cpu.verify(module.unwrap()).unwrap(),
    }

    let mut launcher = Launcher::new(Box::new(executor(rng)));
    let memory: Vec<u8> = (0..4096).flat_map(|_| rng.u32(..64).to_le_bytes()).collect();
    let buffer = Argument::Buffer(launcher.upload(&memory).unwrap());
    let argument = |arg: &rdna2ptx::container::Arg| match arg.kind {
        ArgKind::Buffer => buffer.clone(),
        _ => Argument::Value((0..arg.size).map(|at| if at == 0 { 5 } else { 0 }).collect()),
    };
    let args: Vec<_> = kernel.explicit_args().map(argument).collect();
    let program = match launcher.add_ptx(&ptx) {
        // A damaged file may claim more zeroed data than the cap on memory allows.
        Err(LaunchError::Device(DeviceError::OutOfMemory(_))) => return "stopped at run time",
        added => added.unwrap(),
    };
    let request = Request { kernel: &kernel.name, grid: [2, 1, 1], block, shared: 0, args: &args };
    let Err(error) = launcher.launch(program, &request) else { return "run" };
    // AMD's machine has no such rules, but that atomics are aligned, so no program can be to blame for breaking them.
    let message = error.to_string();
    let ours = ["`.uni`", "member mask", "at different"].iter().any(|rule| message.contains(rule));
    assert!(!ours && (!message.contains("is misaligned") || message.contains("the atomic")), "{message}");
    "stopped at run time"
}
