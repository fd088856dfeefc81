//! Checks the tables without building the translator: `cargo run -p rdna2ptx-isa-gen --example check isa`.

use std::path::PathBuf;
use std::process::ExitCode;

fn main() -> ExitCode {
    let paths: Vec<_> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let Err(report) = rdna2ptx_isa_gen::Isa::load(&paths) else { return ExitCode::SUCCESS };
    eprint!("{report}");
    ExitCode::FAILURE
}
