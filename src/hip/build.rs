//! Links the library with HIP's symbol versions, and with a build id for the cache to key on.

use std::error::Error;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

const VERSIONS: &str = "4.2 4.3 4.4 4.5 5.0 5.1 5.2 5.3 5.5 5.6 6.0 6.1 6.2 6.3 6.4 6.5 7.1 7.2";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(symbol_versions)");
    if env::var("CARGO_CFG_TARGET_OS")? != "linux" {
        return Ok(());
    }
    println!("cargo::rustc-link-arg=-Wl,--build-id=sha1,-z,nodelete");

    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    let script = out.join("versions.map");
    fs::write(&script, VERSIONS.split(' ').map(|version| format!("hip_{version} {{}};\n")).collect::<String>())?;
    let argument = format!("-Wl,--version-script={}", script.display());

    // rustc passes a version script of its own. LLD, its default on x86-64, takes a second one, and GNU ld does not.
    let mut probe = Command::new(env::var("RUSTC")?);
    probe.args(["-", "--crate-type=cdylib", "--target", &env::var("TARGET")?, &format!("-Clink-arg={argument}")]);
    probe.args(env::var("CARGO_ENCODED_RUSTFLAGS")?.split_terminator('\x1f'));
    probe.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    if probe.arg("-o").arg(out.join("probe.so")).stdin(Stdio::null()).output()?.status.success() {
        println!("cargo::rustc-cdylib-link-arg={argument}");
        println!("cargo::rustc-cfg=symbol_versions");
    } else {
        println!("cargo::warning=this linker cannot give libamdhip64 its symbol versions, so programs will warn of it");
    }
    Ok(())
}
