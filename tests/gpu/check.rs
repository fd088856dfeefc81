//! The GPU check: runs the test binaries and the HIP programs that lie beside it on an NVIDIA GPU, and times the kernel
//! suite against nvcc. `tests/outside/run gpu` packs all of them into one archive.

#[path = "../kernels/suite/mod.rs"]
mod suite;
mod test_binaries;
mod timings;

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Instant;

use clap::Parser;
use rayon::prelude::*;
use suite::Result;

/// Checks and times translated code on an NVIDIA GPU
#[derive(Parser)]
struct Check {
    /// The CUDA compiler
    #[arg(long, default_value = "nvcc")]
    nvcc: PathBuf,
    /// Use the CPU executor instead of a GPU. Costs are then instructions issued
    #[arg(long)]
    stand_in: bool,
    /// How many times larger than a test a timed problem is [default: 4096, or 4 with --stand-in]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=16_384))]
    scale: Option<u16>,
    /// Launches to take the best time of
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u8).range(1..))]
    repeats: u8,
    /// Run only the tests, programs and timings whose names contain this text
    #[arg(long, default_value = "")]
    filter: String,
    /// A file name in `tests/`, `programs` or `timings` [default: all]
    parts: Vec<String>,
}

fn main() -> ExitCode {
    Check::parse().run().map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// Returns a command that is killed after `seconds`, because a kernel that hangs never returns.
fn create_command(program: &Path, seconds: u32) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--signal=KILL", &seconds.to_string()]).arg(program);
    command
}

impl Check {
    fn run(&self) -> Result<()> {
        let directory = env::current_exe()?.with_file_name("");
        let mut parts = self.parts.clone();
        if parts.is_empty() {
            for entry in directory.join("tests").read_dir()? {
                parts.push(entry?.file_name().to_string_lossy().into());
            }
            parts.sort();
            parts.extend(["programs", "timings"].map(String::from));
        }
        let mut failure_count = 0;
        for part in parts {
            let start = Instant::now();
            let outcomes = match part.as_str() {
                "programs" => self.run_programs(&directory)?,
                "timings" => timings::time_kernels(self)?,
                name => test_binaries::run_tests(&directory.join("tests").join(name), self)?,
            };
            let failures: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).collect();
            failures.iter().for_each(|failure| println!("FAILED {failure}"));
            let (total, seconds) = (outcomes.len(), start.elapsed().as_secs());
            println!("{part}: {} of {total} passed in {seconds} s", total - failures.len());
            failure_count += failures.len() + usize::from(total == 0);
        }
        if failure_count == 0 { Ok(()) } else { Err(format!("{failure_count} checks failed").into()) }
    }

    fn get_device_name(&self) -> &'static str {
        if self.stand_in { "cpu" } else { "cuda" }
    }

    /// Runs each line of `programs/commands.txt` under `rdna2ptx exec`. Each program checks its own results.
    fn run_programs(&self, directory: &Path) -> Result<Vec<Outcome>> {
        let commands = std::fs::read_to_string(directory.join("programs/commands.txt"))?;
        let run_program = |line: &str| {
            let mut command = create_command(&directory.join("rdna2ptx"), 120);
            command.args(["exec", "--device", self.get_device_name(), "--"]).args(line.split(' '));
            command.current_dir(directory.join("programs")).env("RDNA2PTX_CACHE_MIB", "0");
            suite::tool(&mut command).map(drop).map_err(|error| format!("{line}: {error}"))
        };
        Ok(commands.par_lines().filter(|line| line.contains(&self.filter)).map(run_program).collect())
    }
}

/// The result of one test, program or timing. An error names it.
type Outcome = std::result::Result<(), String>;
