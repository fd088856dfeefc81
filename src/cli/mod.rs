//! The command line: arguments in; library calls, files, messages and an exit status out.

mod argument;
mod array;
mod disasm;
#[cfg(target_os = "linux")]
mod exec;
mod input;
mod inspect;
mod interrupt;
mod isa;
mod names;
mod output;
mod run;
mod terminal;
mod translate;
mod value;

use std::fmt::Display;
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Translates AMD RDNA machine code into NVIDIA PTX, and runs it.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Threads to use [default: one for each core]
    #[arg(short, long, global = true, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

#[derive(Subcommand)]
enum Command {
    Translate(translate::Translate),
    Run(run::Run),
    Disasm(disasm::Disasm),
    Inspect(inspect::Inspect),
    Isa(isa::Isa),
    #[cfg(target_os = "linux")]
    Exec(exec::Exec),
}

/// Why a command stops early.
#[derive(Debug)]
enum Stop {
    /// A refused input or a failed run.
    Failed(String),
    /// Options that make no sense together, or for this file.
    Usage(String),
    /// Whoever read standard output has seen enough.
    ClosedPipe,
}

type Result<T> = std::result::Result<T, Stop>;

impl<E: std::error::Error> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.to_string())
    }
}

/// Turns an error into one that names the file it is about.
fn about<E: Display>(path: &Path) -> impl Fn(E) -> Stop {
    move |error| Stop::Failed(format!("{}: {error}", path.display()))
}

pub fn main() -> ExitCode {
    let (message, status) = match Cli::parse().execute() {
        Ok(()) | Err(Stop::ClosedPipe) => return ExitCode::SUCCESS,
        Err(Stop::Failed(message)) => (message, 1),
        Err(Stop::Usage(message)) => (message, 2),
    };
    terminal::error(message);
    ExitCode::from(status)
}

impl Cli {
    fn execute(self) -> Result<()> {
        // A thread that waits for its kernels takes on other work, on the same stack.
        let pool = rayon::ThreadPoolBuilder::new().stack_size(16 << 20);
        pool.num_threads(self.jobs.map_or(0, NonZeroUsize::get)).build()?.install(|| match self.command {
            Command::Translate(command) => command.execute(),
            Command::Run(command) => command.execute(),
            Command::Disasm(command) => command.execute(),
            Command::Inspect(command) => command.execute(),
            Command::Isa(command) => command.execute(),
            #[cfg(target_os = "linux")]
            Command::Exec(command) => command.execute(),
        })
    }
}
