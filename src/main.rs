//! The `rdna2ptx` command.

mod cli;

fn main() -> std::process::ExitCode {
    cli::main()
}
