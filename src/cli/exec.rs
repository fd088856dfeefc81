//! `rdna2ptx exec`: a HIP program in; this process becomes that program, with our `libamdhip64` first on its path.

use std::env;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use rdna2ptx::Arch;

use super::value::parse_number;
use super::{Result, Stop, about};

const LIBRARY: &str = "libamdhip64.so";
const SONAMES: [u32; 3] = [5, 6, 7];
/// Where the library is, from the command's directory: after a build, and after an installation.
const PLACES: [&str; 2] = ["", "../lib/rdna2ptx"];

/// Run a HIP program that was built for AMD
#[derive(clap::Args)]
pub struct Exec {
    /// Where to run [default: an NVIDIA GPU if there is one, else the CPU executor]
    #[arg(long, value_parser = ["cpu", "cuda"])]
    device: Option<String>,
    /// The AMD processor to report [default: one that the program has code for]
    #[arg(long, value_name = "GFX", value_parser = parse_arch)]
    arch: Option<Arch>,
    /// Run on the CPU executor, interleaving threads as freely as PTX allows
    #[arg(long, value_name = "SEED", value_parser = parse_number::<u64>)]
    schedule: Option<u64>,
    /// Run the plain lockstep translation
    #[arg(long)]
    no_opt: bool,
    /// Name the device and each translation on standard error
    #[arg(short, long)]
    verbose: bool,
    /// The program, and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn parse_arch(name: &str) -> std::result::Result<Arch, String> {
    let all = || Arch::all().map(Arch::name).collect::<Vec<_>>().join(", ");
    Arch::from_name(name).ok_or_else(|| format!("the supported targets are {}", all()))
}

impl Exec {
    /// Returns only if the program could not be started.
    pub fn execute(self) -> Result<()> {
        if self.schedule.is_some() && self.device.as_deref() == Some("cuda") {
            return Err(Stop::Usage("--schedule needs --device cpu".into()));
        }
        let directory = runtime_directory()?;
        let mut path = env::join_paths([&directory]).map_err(about(&directory))?;
        // An empty entry would mean the current directory.
        if let Some(rest) = env::var_os("LD_LIBRARY_PATH").filter(|rest| !rest.is_empty()) {
            path.extend([":".into(), rest]);
        }
        let settings = [
            ("RDNA2PTX_DEVICE", self.device),
            ("RDNA2PTX_ARCH", self.arch.map(|arch| arch.to_string())),
            ("RDNA2PTX_SCHEDULE", self.schedule.map(|seed| seed.to_string())),
            ("RDNA2PTX_NO_OPT", self.no_opt.then(|| "1".into())),
            ("RDNA2PTX_VERBOSE", self.verbose.then(|| "1".into())),
        ];
        let given = settings.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let (program, args) = (&self.command[0], &self.command[1..]);
        let error = Command::new(program).args(args).env("LD_LIBRARY_PATH", path).envs(given).exec();
        Err(about(program.as_ref())(error))
    }
}

/// The directory that has the library under each of its names. Cargo makes only the first, so the others are made here.
fn runtime_directory() -> Result<PathBuf> {
    let command = env::current_exe()?;
    let places = PLACES.map(|place| command.with_file_name(place));
    let directory = places.iter().find(|place| place.join(LIBRARY).is_file()).ok_or_else(|| {
        Stop::Failed(format!(
            "`exec` needs the runtime library, {LIBRARY}, in {} or {}. `cargo install` leaves it out: in a checkout of \
             rdna2ptx, `src/install.sh` installs both, and `cargo build --release` builds both in target/release",
            places[0].display(),
            places[1].display()
        ))
    })?;
    for link in SONAMES.map(|major| directory.join(format!("{LIBRARY}.{major}"))) {
        let tolerate = |error: io::Error| if error.kind() == ErrorKind::AlreadyExists { Ok(()) } else { Err(error) };
        symlink(LIBRARY, &link).or_else(tolerate).map_err(about(&link))?;
    }
    Ok(directory.canonicalize()?)
}
