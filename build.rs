//! Generates the decoder and the PTX instruction constants from the tables in `isa/`.

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, fs};

use rdna2ptx_isa_gen::Isa;

fn generate() -> Result<(), Box<dyn Error>> {
    let isa = Isa::load(&[PathBuf::from("isa")])?;
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    fs::write(out.join("decoder.rs"), isa.decoder())?;
    fs::write(out.join("operations.rs"), isa.operations())?;
    Ok(())
}

fn main() -> ExitCode {
    println!("cargo::rerun-if-changed=isa");
    generate().map_or_else(
        |error| {
            eprint!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
