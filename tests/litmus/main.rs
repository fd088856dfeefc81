//! Runs the litmus kernels of `generate.py`, and fails on an outcome that the C++ memory model forbids.
//!
//! `LITMUS_CASES` names another output of the generator, `LITMUS_FILTER` selects kernels by name or description, and
//! `LITMUS_TRANSLATOR` names another `rdna2ptx` command to translate with.

#[path = "../common/mod.rs"]
mod common;

use std::env;
use std::error::Error;
use std::process::Command;

use common::Hex;
use rdna2ptx::container::CodeObject;
use rdna2ptx::device::{Argument, Cpu, Launcher, Request};
use rdna2ptx::{Observers, Options, translate};
use serde::Deserialize;

const SCHEDULE_COUNT: u64 = 8;
/// A group runs one instance in each lane. On a GPU, many groups run at once to make rare outcomes likely.
const GPU_GROUP_COUNT: u32 = 256;
/// Each of a group's 64 lanes has four words of memory and four of results.
const GROUP_BYTES: usize = 64 * 4 * 4;
const UNWRITTEN: u32 = 0xeeee_eeee;

#[derive(Deserialize)]
struct Build {
    flags: String,
    code: Hex,
    kernels: Vec<Kernel>,
}

#[derive(Deserialize)]
struct Kernel {
    name: String,
    description: String,
    source: String,
    blocks_per_group: u32,
    block: u32,
    lane_count: usize,
    reaches_host: bool,
    allowed: Vec<Vec<u32>>,
}

fn translate_kernel(build: &Build, options: &Options) -> Result<String, Box<dyn Error>> {
    let Some(translator) = env::var_os("LITMUS_TRANSLATOR") else {
        return Ok(translate(&CodeObject::parse(&build.code.0)?, options)?.ptx);
    };
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, &build.code.0)?;
    let mut command = Command::new(translator);
    command.arg("translate").arg(file.path()).arg("--kernel").args(&options.kernel);
    Ok(String::from_utf8(command.args((!options.optimize).then_some("--no-opt")).output()?.stdout)?)
}

fn check_kernel(build: &Build, kernel: &Kernel, options: &Options) -> Result<(), Box<dyn Error>> {
    let ptx = translate_kernel(build, options)?;
    let group_count = if common::uses_gpu() { GPU_GROUP_COUNT } else { 1 };
    let (grid, block) = ([group_count * kernel.blocks_per_group, 1, 1], [kernel.block, 1, 1]);
    let size = group_count as usize * GROUP_BYTES;
    for seed in 1..=SCHEDULE_COUNT {
        let executor = Cpu::with_schedule(seed).with_budget(10_000_000);
        let has_host = kernel.reaches_host && options.observers == Observers::Host;
        let mut launcher =
            Launcher::new(common::open_device(if has_host { executor.with_polling_host() } else { executor }));
        launcher.set_observers(options.observers);
        launcher.set_disjoint(options.disjoint);
        let program = launcher.add_ptx(&ptx)?;
        let (memory, results) = (launcher.upload(&vec![0; size])?, launcher.upload(&vec![UNWRITTEN as u8; size])?);
        let args = &[Argument::Buffer(memory), Argument::Buffer(results), 0u32.into()];
        launcher.launch(program, &Request { kernel: &kernel.name, grid, block, shared: 0, args })?;
        let bytes = launcher.download(results, size)?;
        let words: Vec<_> = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        let mut outcomes = words.chunks(GROUP_BYTES / 4).flat_map(|group| group.chunks(4).take(kernel.lane_count));
        if let Some(outcome) = outcomes.find(|outcome| !kernel.allowed.iter().any(|x| outcome.starts_with(x))) {
            return Err(format!("schedule {seed} gives the forbidden outcome {outcome:x?}").into());
        }
    }
    Ok(())
}

/// Every other kernel is translated for the oldest target, which lacks the one-sided fences.
fn check_kernels(test_name: &str, promises_block: bool, options: Options) {
    let cases = env::var_os("LITMUS_CASES").map(|path| std::fs::read(path).unwrap());
    let builds: Vec<Build> = common::read_cases(cases.as_deref().unwrap_or(include_bytes!("cases.jsonl.gz")));
    let filter = env::var("LITMUS_FILTER").unwrap_or_default();
    let kernels: Vec<_> = (builds.iter().flat_map(|build| build.kernels.iter().map(move |kernel| (build, kernel))))
        .zip([75, 90].into_iter().cycle())
        .filter(|((_, kernel), _)| kernel.name == filter || kernel.description.contains(&filter))
        .collect();
    assert!(!kernels.is_empty(), "no kernel matches {filter:?}");
    let failures = common::run_cases(test_name, kernels.len(), |index| {
        let ((build, kernel), sm) = kernels[index];
        let block = promises_block.then_some([kernel.block, 1, 1]);
        let options = Options { sm, block, kernel: Some(kernel.name.clone()), ..options.clone() };
        check_kernel(build, kernel, &options).map_err(|error| error.to_string())
    });
    let describe = |(index, error): &(usize, String)| {
        let ((build, kernel), sm) = kernels[*index];
        format!("{} ({}; {}) for sm_{sm}: {error}\n", kernel.name, kernel.description, build.flags)
    };
    if let [(first, _), ..] = failures[..] {
        let (list, source) = (failures.iter().map(describe).collect::<String>(), &kernels[first].0.1.source);
        panic!("{} of {} kernels fail:\n{list}The first is:{source}", failures.len(), kernels.len());
    }
}

#[test]
fn without_promises() {
    check_kernels("without_promises", false, Options::default());
}

#[test]
fn without_other_observers() {
    check_kernels(
        "without_other_observers",
        true,
        Options { observers: Observers::None, align: 16, disjoint: true, ..Options::default() },
    );
}

#[test]
fn in_lockstep() {
    check_kernels(
        "in_lockstep",
        true,
        Options { observers: Observers::Kernels, optimize: false, ..Options::default() },
    );
}
